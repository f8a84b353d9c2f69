"""A row or a column that sums up others: a total, a subtotal or a mean."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Array
from .questions import Reading
from .sheet import AS_IT_STANDS, Sheet, plain

_LEAST = 5  # a smaller sum is too often a coincidence
_ODDS = 20  # against a coincidence anywhere in the table, for a line whose name gives no hint
_HINT = re.compile(r"total|\b(sum|mean|average)\b")


def _sums_the_lines_before(lines: Array) -> NDArray[np.bool_]:
    """Whether each is the sum of a run of two or more lines that ends just before it."""
    running = np.cumsum(np.r_[0 * lines[:1], lines], axis=0)
    filled = np.r_[0, np.cumsum(lines.any(axis=1))]
    starts = {(row.round(6) + 0.0).tobytes(): k for k, row in enumerate(running)}
    found = [starts.get((row.round(6) + 0.0).tobytes(), k) for k, row in enumerate(running[:-1] - lines)]
    return filled[:-1] - filled[found] > 1


def total_among(lines: Array, names: Sequence[str]) -> int | None:
    """Its place among the rows of `lines`. One that is called a total may also hold what the table lacks."""
    rest = lines.sum(axis=0) - lines
    rounding = 0.002 * np.any(lines % 1, axis=0)
    whole = np.all(np.abs(lines - rest) <= rounding * rest, axis=1) & (lines.any(axis=1).sum() > 2)
    called = np.array([plain(name) == "total" for name in names]) & np.all(lines >= 0.98 * rest, axis=1)

    # A count of about n meets a given value with a chance of about 1/(1 + 2√n).
    telling = np.log1p(2 * np.sqrt(lines)).sum(axis=1) > np.log(_ODDS * len(lines))
    hinted = np.array([bool(_HINT.search(plain(name))) for name in names])
    part = _sums_the_lines_before(lines) | _sums_the_lines_before(lines[::-1])[::-1]
    mean = np.all(np.abs(lines - rest / max(len(lines) - 1, 1)) <= 0.5, axis=1)
    large = lines.sum(axis=1) >= _LEAST
    found = np.flatnonzero(called | large & (whole | part & (telling | hinted) | mean & hinted))
    return int(found[0]) if len(found) else None


def refuse_a_row_of_totals(sheet: Sheet, column: int, lines: Array, names: Sequence[str]) -> None:
    if not sheet.vouched and (k := total_among(lines, names)) is not None:
        place = int(np.argmax(sheet.cells[:, column] == names[k]))
        readings = [
            sheet.to_drop(column, sheet.cells[place, column], "it is one"),
            Reading(AS_IT_STANDS, "it is data"),
        ]
        sheet.ask(f"{names[k]!r} looks like the sum or the mean of other rows", readings, None, place)
