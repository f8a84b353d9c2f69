"""Columns of numbers in a wide table that are no counts, but describe its rows: a year, or an elevation.

They stand at the ends of the table. So the search goes inwards from each end, and stops at the first column
that could have counts.
"""

import numpy as np

from ..core.arrays import Array
from .names import plain
from .sheet import Sheet

GROUP_NAMES = "site", "plot", "sample", "station", "group", "clinic", "hospital"
_MOST_AT_AN_END = 20  # columns that describe the rows
_LEAST_MEASUREMENT = 50  # a column never below this, and twice all the others together, measures something
_YEARS = 1900, 2100  # counts seldom all fall in so narrow a range
_ENOUGH_ROWS = 5  # for a column not to rise, or to repeat evenly, by chance

_HAS_YEARS = "seems to have years"
_HAS_RICHNESS = "has each row's number of species"
_OUTWEIGHS = "outweighs all the rest in every row"
_ALSO_AT_THE_RIGHT = _HAS_YEARS, _HAS_RICHNESS, _OUTWEIGHS


def _numbers_blocks(values: Array) -> bool:
    """Whether the values are 1, 2, …, each equally often."""
    levels, times = np.unique(values, return_counts=True)
    consecutive = np.array_equal(levels, 1 + np.arange(len(levels)))
    return len(levels) > 1 and consecutive and times.min() == times.max()


def _why_not_counts(sheet: Sheet, column: int, inner: Array) -> str | None:
    """For a column at one end. `inner` has the columns of numbers further in."""
    values = sheet.rough(column)
    n_rows, n_inner = inner.shape
    earliest, latest = _YEARS
    if plain(sheet.headers[column]) in GROUP_NAMES:
        return "has the name of a column of groups"
    if n_rows > 1 and np.all((earliest <= values) & (values <= latest)):
        return _HAS_YEARS
    if n_rows > 2 and n_inner > 2 and np.array_equal(values, np.count_nonzero(inner, axis=1)):
        return _HAS_RICHNESS
    if n_inner > 2 and np.all(values == n_inner):
        return "has the number of the columns after it"
    if sheet.is_row_names(column) or (n_rows >= _ENOUGH_ROWS and np.all(np.diff(values) > 0)):
        return "seems to number the rows"
    if n_rows >= _ENOUGH_ROWS and _numbers_blocks(values):
        return "seems to number blocks of rows"
    if np.all(values >= np.maximum(_LEAST_MEASUREMENT, 2 * np.nansum(inner, axis=1))):
        return _OUTWEIGHS
    return None


def _before_the_last_text(sheet: Sheet, columns: list[int], named_by: list[int]) -> list[int]:
    """The columns of numbers that a column of text parts from the last of them."""
    other_columns = set(sheet.free()).difference(columns)
    texts = named_by + [k for k in other_columns if any(sheet.cells[:, k])]
    last_text = max((k for k in texts if k < columns[-1]), default=-1)
    return [k for k in columns if k < last_text]


def likely_covariates(sheet: Sheet, columns: list[int], named_by: list[int]) -> dict[int, str]:
    """Those of the columns that seem not to have counts, each with the reason. `named_by` name the rows."""
    reasons = dict.fromkeys(_before_the_last_text(sheet, columns, named_by), "stands apart from the counts")
    block = [k for k in columns if k not in reasons]
    values = np.transpose([sheet.rough(k) for k in block])

    # From the left, at least one column remains for the counts; from the right, two.
    for j in range(len(block) - 1)[:_MOST_AT_AN_END]:
        reason = _why_not_counts(sheet, block[j], values[:, j + 1 :])
        if reason is None:
            break
        reasons[block[j]] = reason
    for j in reversed(range(2, len(block))[-_MOST_AT_AN_END:]):
        reason = _why_not_counts(sheet, block[j], values[:, :j])
        if reason is None or reason not in _ALSO_AT_THE_RIGHT:
            break
        reasons[block[j]] = reason
    return reasons
