"""A wide table, whose headers name groups or species: which of its columns are data.

The others describe its rows, as a year or an elevation does. They stand at its ends, so the search goes
inwards from each, and stops at the first column that could be data.
"""

import re

import numpy as np

from ..core.arrays import Array
from .questions import VOUCH, flag
from .sheet import Column, Sheet, headers

_DESCRIBES = re.compile(
    r"(\w+ )?(site|plot|sample|station|group|clinic|hospital|transect|replicate|rep|block|visit|subject"
    r"|patient|id|date|day|week|month|year|time|age|depth|elev(ation)?|altitude|area|distance|length"
    r"|lat(itude)?|lon(gitude)?|temp(erature)?|ph|salinity|moisture|rainfall|effort)"
    r"( (c?m|c|ha|id|no|number|code))?"
)
_NAMED = "has the name of something that describes a row"
_MOST_AT_AN_END = 20  # columns that describe the rows
_LEAST_MEASUREMENT = 50  # a column never below this, and twice all the others together, measures something
_YEARS = 1900, 2100  # counts seldom all fall in so narrow a range
_ENOUGH_ROWS = 5  # for a column not to rise, or to repeat evenly, by chance


def _why_not_counts(column: Column, inner: Array, at_left: bool) -> str:
    """For a column at one end. `inner` has the columns of numbers further in."""
    values = column.numbers
    rows, others = inner.shape
    levels, times = np.unique(values, return_counts=True)
    blocks = len(levels) > 1 and np.array_equal(levels, 1 + np.arange(len(levels))) and np.ptp(times) == 0
    reasons = {
        _NAMED: _DESCRIBES.fullmatch(column.name),
        "seems to have years": rows > 1 and _YEARS[0] <= values.min() and values.max() <= _YEARS[1],
        "has each row's number of species": min(rows, others) > 2
        and np.all(values == np.sum(inner > 0, axis=1)),
        "has the number of the columns after it": at_left and others > 2 and np.all(values == others),
        "seems to number the rows": at_left
        and (column.explained or (rows >= _ENOUGH_ROWS and np.all(np.diff(values) > 0))),
        "seems to number blocks of rows": at_left and rows >= _ENOUGH_ROWS and blocks,
        "outweighs all the rest in every row": np.all(
            values >= np.maximum(_LEAST_MEASUREMENT, 2 * np.nansum(inner, axis=1))
        ),
    }
    return next((reason for reason, holds in reasons.items() if holds), "")


def _not_counts(table: Sheet, columns: list[Column]) -> dict[Column, str]:
    before_the_last = table.columns[: table.columns.index(columns[-1])]
    numeric = set(columns)
    texts = [
        k
        for k, own in enumerate(before_the_last)
        if own not in numeric and own.role != "ignored" and own.codes.any()
    ]
    apart = numeric.intersection(table.columns[: max(texts, default=0)])
    reasons = {column: "stands apart from the counts" for column in columns if column in apart}
    block = columns[len(apart) :]
    values = np.transpose([column.numbers for column in block])
    for step, least_left in (1, 1), (-1, 2):
        for k, column in enumerate(block[::step][:-least_left][:_MOST_AT_AN_END]):
            reason = _why_not_counts(column, values[:, ::step][:, k + 1 :], at_left=step > 0)
            if not reason:
                break
            reasons[column] = reason
    return reasons


def assign_across(table: Sheet, role: str, *, counts: bool, any_word: bool = False) -> None:
    """Give the role to each column with a number in it, so that a typo cannot turn data into text.

    With `any_word`, a header among the others is not doubted for its name alone.
    """
    unnamed_rows = all(column.role in ("", "ignored") for column in table.columns)
    free = table.having("") if counts and unnamed_rows else table.unexplained()  # 1, 2, … may then be counts
    numeric = [k for k, column in enumerate(free) if column.numeric]
    if not numeric:
        raise table.ask(f"no column has numbers, as a wide table must; {table.describe()}")
    columns = []
    for k, column in enumerate(free[numeric[0] :], numeric[0]):
        lost = counts and column.gaps.all() and (k < numeric[-1] or column.codes.any())
        if column.numeric or lost:
            columns.append(column)
    reasons = _not_counts(table, columns) if counts else {}
    named = {column: _NAMED for column in columns if not any_word and _DESCRIBES.fullmatch(column.name)}
    reasons = named | reasons
    if reasons and not table.vouched:
        doubted = [column for column in columns if column in reasons]
        readings = {
            flag("ignore", *headers(doubted)): "leaves them out",
            VOUCH: "every column of numbers is data",
        }
        raise doubted[0].ask(f"it {reasons[doubted[0]]}, so it may not be data", readings)
    for column in columns:
        column.role = role
