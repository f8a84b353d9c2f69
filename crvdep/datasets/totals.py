"""A row or a column that is the sum of the others."""

from collections.abc import Sequence

import numpy as np

from ..numerics.estimate import Array
from .sheet import Sheet, plain

_LEAST = 5  # a smaller sum is too often a coincidence


def total_among(lines: Array, names: Sequence[str]) -> int | None:
    """Its place among the rows of `lines`. One that is called a total may also hold what the table lacks."""
    rest = lines.sum(axis=0) - lines
    large = lines.sum(axis=1) >= _LEAST
    parts = np.count_nonzero(lines.any(axis=1)) - 1
    exact = (
        large
        & (parts > 1)
        & np.isclose(lines, rest, rtol=0.002 * np.any(lines % 1, axis=0), atol=0).all(axis=1)
    )
    called = np.array([plain(name) == "total" for name in names]) & (lines >= 0.98 * rest).all(axis=1)
    found = np.flatnonzero(exact | called)
    return int(found[-1]) if len(found) else None


def refuse_a_row_of_totals(sheet: Sheet, column: int, lines: Array, names: Sequence[str]) -> None:
    """The user settles it by choosing rows on the column that names them."""
    if column not in sheet.filtered and (k := total_among(lines, names)) is not None:
        place = int(np.argmax(sheet.cells[:, column] == names[k]))
        text = sheet.cells[place, column]
        readings = [sheet.to_drop(column, text, "it is a total"), sheet.to_drop(column, "", "it is data")]
        sheet.ask(f"{names[k]!r} looks like the sum of the other rows", readings, None, place)
