"""A row or a column that sums up others: a total, a subtotal or a mean. Either kind is called a line.

Line k is the sum of the run of lines from j to k − 1 if S_j = S_k − line_k, where S_k is the sum of the lines
before k. So one dictionary of these running sums finds every subtotal.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, Booleans
from .names import plain
from .questions import as_it_stands
from .sheet import Sheet

_LEAST = 5  # a smaller sum is too often a coincidence
_ODDS = 20  # against a coincidence anywhere in the table, for a line whose name gives no hint
_ROUNDING = 0.002  # relative, of a sum of fractions that are printed to three or four digits
_NEARLY_ALL = 0.98  # of the rest, which a line that is called a total must hold
_HINT = re.compile(r"total|\b(sum|mean|average)\b")


def _key(line: Array) -> bytes:
    """Equal for sums that differ by rounding alone. Adding 0 turns −0 into 0."""
    return (line.round(6) + 0.0).tobytes()


def _sums_the_lines_before(lines: Array) -> Booleans:
    """Whether each is the sum of a run of two or more lines that ends just before it."""
    sums_before = np.cumsum(np.r_[0 * lines[:1], lines], axis=0)
    line_with_sum = {_key(total): j for j, total in enumerate(sums_before)}
    sums_at_start = sums_before[:-1] - lines
    starts = [line_with_sum.get(_key(total), k) for k, total in enumerate(sums_at_start)]
    nonzero_before = np.r_[0, np.cumsum(lines.any(axis=1))]
    nonzero_in_run = nonzero_before[:-1] - nonzero_before[starts]
    return nonzero_in_run > 1


def total_among(lines: Array, names: Sequence[str]) -> int | None:
    """Its place among the rows of `lines`. One that is called a total may also hold what the table lacks."""
    rest = lines.sum(axis=0) - lines
    called_total = np.array([plain(name) == "total" for name in names])
    declared = called_total & np.all(lines >= _NEARLY_ALL * rest, axis=1)

    rounding = _ROUNDING * np.any(lines % 1, axis=0)
    equals_the_rest = np.all(np.abs(lines - rest) <= rounding * rest, axis=1)
    total = equals_the_rest & (lines.any(axis=1).sum() > 2)  # of two equal lines, neither is a total

    # A count of about n meets a given value with a chance of about 1/(1 + 2√n).
    log_odds = np.log1p(2 * np.sqrt(lines)).sum(axis=1)
    no_coincidence = log_odds > np.log(_ODDS * len(lines))
    hinted = np.array([bool(_HINT.search(plain(name))) for name in names])
    sums_a_run = _sums_the_lines_before(lines) | _sums_the_lines_before(lines[::-1])[::-1]
    subtotal = sums_a_run & (no_coincidence | hinted)

    mean_of_rest = rest / max(len(lines) - 1, 1)
    mean = hinted & np.all(np.abs(lines - mean_of_rest) <= 0.5, axis=1)  # it may be rounded to a count

    large = lines.sum(axis=1) >= _LEAST
    places = np.flatnonzero(declared | (large & (total | subtotal | mean)))
    return int(places[0]) if len(places) else None


def refuse_a_row_of_totals(sheet: Sheet, column: int, lines: Array, names: Sequence[str]) -> None:
    """The names of the lines are cells of `column`."""
    total = None if sheet.vouched else total_among(lines, names)
    if total is None:
        return
    name = names[total]
    place = sheet.texts(column).index(name)
    readings = [sheet.to_drop(column, name, "it is one"), as_it_stands("it is data")]
    sheet.ask(f"{name!r} looks like the sum or the mean of other rows", readings, place=place)


def refuse_a_summary_row(sheet: Sheet, column: int, names: list[str]) -> None:
    """Among measurements, only its name gives such a row away. It is alone in its group."""
    lone = [name for name, size in Counter(names).items() if size == 1 and _HINT.search(plain(name))]
    if lone and not sheet.vouched:
        readings = [sheet.to_drop(column, lone[0], "it is one"), as_it_stands("it is data")]
        sheet.ask(
            f"{lone[0]!r} looks like the sum or the mean of other rows", readings, place=names.index(lone[0])
        )


def refuse_a_column_of_totals(sheet: Sheet, columns: Sequence[int], counts: Array) -> None:
    total = None if sheet.vouched else total_among(counts.T, sheet.headers_of(columns))
    if total is None:
        return
    readings = [sheet.to_ignore([columns[total]], "it is a total"), as_it_stands("it is data")]
    sheet.ask("it looks like the sum or the mean of other columns", readings, columns[total])
