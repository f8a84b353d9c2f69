"""A wide table, whose headers name groups or species: which of its columns are data.

The others describe its rows, as a year or an elevation does. They stand at its ends, so the outermost
column on each side is examined. Once the user has left that out, the next takes its place.
"""

import re

import numpy as np

from .questions import VOUCH, flag
from .sheet import IGNORED, Column, Sheet, headers

_DESCRIBES = re.compile(
    r"(\w+ )?(site|plot|sample|station|group|clinic|hospital|transect|replicate|rep|block|visit|subject"
    r"|patient|id|date|day|week|month|year|time|age|depth|elev(ation)?|altitude|area|distance|length"
    r"|lat(itude)?|lon(gitude)?|temp(erature)?|ph|salinity|moisture|rainfall|effort)"
    r"( (c?m|c|ha|id|no|number|code))?"
)
_LEAST_MEASUREMENT = 50  # a column never below this, and twice all the others together, measures something
_YEARS = 1900, 2100  # counts seldom all fall in so narrow a range
_ENOUGH_ROWS = 5  # for a column not to rise, or to repeat evenly, by chance


def _doubt(columns: list[Column], reason: str) -> None:
    if columns and not columns[0].table.vouched:
        readings = {
            flag("ignore", *headers(columns)): "leaves them out",
            VOUCH: "every column of numbers is data",
        }
        raise columns[0].ask(f"it {reason}, so it may not be data", readings)


def doubt_names(columns: list[Column]) -> None:
    named = [column for column in columns if _DESCRIBES.fullmatch(column.name)]
    _doubt(named, "has the name of something that describes a row")


def _doubt_end(column: Column, others: list[Column], at_left: bool) -> None:
    doubt_names([column])
    values = column.numbers
    inner = np.transpose([other.numbers for other in others])
    levels, times = np.unique(values, return_counts=True)
    blocks = len(levels) > 1 and np.array_equal(levels, 1 + np.arange(len(levels))) and np.ptp(times) == 0
    long = len(values) >= _ENOUGH_ROWS
    signs = {
        "seems to have years": len(values) > 1 and _YEARS[0] <= values.min() and values.max() <= _YEARS[1],
        "has each row's number of species": min(inner.shape) > 2 and all(values == np.sum(inner > 0, axis=1)),
        "has the number of the columns after it": at_left and len(others) > 2 and all(values == len(others)),
        "seems to number the rows": at_left and (column.explained or (long and all(np.diff(values) > 0))),
        "seems to number blocks of rows": at_left and long and blocks,
        "outweighs all the rest in every row": all(
            values >= np.maximum(_LEAST_MEASUREMENT, 2 * np.nansum(inner, axis=1))
        ),
    }
    for reason in filter(signs.get, signs):
        _doubt([column], reason)


def numeric_columns(table: Sheet, among: list[Column]) -> list[Column]:
    """Each with a number in it, so that a typo cannot turn data into text."""
    if columns := [column for column in among if column.numeric]:
        return columns
    raise table.ask(f"no column has numbers, as a wide table must; {table.describe()}")


def assign_counts(table: Sheet, role: str, any_word: bool) -> None:
    """With `any_word`, a header among the others is not doubted for its name alone."""
    unnamed_rows = all(column.role in ("", IGNORED) for column in table.columns)
    free = table.having("") if unnamed_rows else table.unexplained()  # 1, 2, … may then be counts
    numeric = numeric_columns(table, free)
    first, last = free.index(numeric[0]), free.index(numeric[-1])
    for k, column in enumerate(free[first:], first):
        lost = column.gaps.all() and (k < last or column.codes.any())
        if column.numeric or lost:
            column.role = role
    columns = table.having(role)

    before = table.columns[: table.columns.index(columns[-1])]
    texts = [
        k for k, column in enumerate(before) if column.role not in (role, IGNORED) and column.codes.any()
    ]
    apart = [column for column in before[: max(texts, default=0)] if column.role == role]
    _doubt(apart, "stands apart from the counts")
    if not any_word:
        doubt_names(columns)
    if len(columns) > 1:
        _doubt_end(columns[0], columns[1:], at_left=True)
    if len(columns) > 2:
        _doubt_end(columns[-1], columns[:-1], at_left=False)
