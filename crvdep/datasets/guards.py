"""Signs, in a column that would be passed over, that the rows are not what the reader takes them for.

Each guard looks at one column, and raises the question that it brings up. A name alone seldom stops a table:
the column's values must bear it out.
"""

import re
from collections.abc import Callable

import numpy as np

from ..core.arrays import Integers
from .names import LIKE_A_TOTAL, SUMMARY, plain
from .questions import Readings
from .sheet import UNNAMED, Column, Sheet, repeats

_SUBJECT = re.compile(
    r"(.* )?(p?id|u?subj\w*|pat(ient)? ?id|patient|participant|person|animal|mouse)( no| number)?"
)
_FREQUENCY = re.compile(r"n( (of )?(pat|subj|obs).*)?|num(ber)?|counts?|cases|freq(uency)?")
_WEIGHT = re.compile(r"(.* )?(weights?|wg?t|wght|s?ipt?w|ipcw|sw)")
_MIXES = re.compile(r"(.* )?(units?|uom)|variable|param(eter|cd)?|analyte|measure|metric|trait|endpoint")
_UNIT = re.compile(
    r"(?i)(sec|second|min|minute|hour|day|week|month|year)s?|([kmcnµμud]?(g|m|l|s|mol)|lbs?|oz)(/\w+)?"
)
_SIZES = {"S", "M", "L"}  # which are spelt as three units are

_HEAVY = 5  # sampling weights reach below this, and bodies do not
_MOST_ROWS_EACH = 6  # on average. A column with more rows for each value names centres, not subjects
_REPEATED = 0.2  # the share of the rows that must repeat a value, if the column's name says nothing
_MOST_KINDS = 6  # of rows, in a column that could choose one row for each name
_LEAST_TABULATED = 6  # rows. Fewer look like a table of frequencies too easily
_OTHER_SCALE = 10  # two kinds of rows whose medians have a greater ratio hardly measure one thing


def _codes(table: Sheet, *roles: str) -> list[Integers]:
    return [column.codes for role in roles for column in table.having(role)]


def ways_to_keep_one(table: Sheet, *keys: Integers) -> Readings:
    """The conditions that leave no key twice."""
    readings: Readings = {}
    for column in table.unexplained():
        if len(column.levels) <= _MOST_KINDS and not repeats(*keys, column.codes).any():
            readings |= column.to_keep()
    return readings


def summaries(column: Column, most: float = 1) -> None:
    """A row such as Total or Mean, or at `most` so many."""
    if column.table.vouched:
        return
    for text in dict.fromkeys(column.cells[np.isnan(column.numbers)]):
        if SUMMARY.fullmatch(plain(text)) and np.sum(at := column.cells == text) <= most:
            column.refuse(at, LIKE_A_TOTAL, column.to_drop(at), unless="it is data")


def subtotals(column: Column) -> None:
    """Where rows are added up, each group may have one."""
    summaries(column, most=np.inf)


def several_subjects(column: Column) -> None:
    """Subjects show as a column with many values, each in few rows and in one group."""
    table = column.table
    again = repeats(column.codes) & ~column.gaps
    if table.having("count") or not again.any():
        return
    subjects = len(column.known_levels)
    (groups,) = _codes(table, "group")
    again_in_its_group = repeats(column.codes, groups)[again]
    nested = again_in_its_group.all() and subjects > len(np.unique(groups))
    like_subjects = nested and again.mean() >= _REPEATED and len(again) <= _MOST_ROWS_EACH * subjects
    if like_subjects or _SUBJECT.fullmatch(column.name):
        fault = "is also in an earlier row, so a subject seems to have several rows; give each one row"
        column.refuse(again, fault, ways_to_keep_one(table, column.codes), unless="it does not name subjects")


def _on_other_scales(values: Column, kinds: Column) -> bool:
    known = np.isfinite(values.numbers) & ~kinds.gaps
    medians = [np.median(values.numbers[known & (kinds.codes == k)]) for k in np.unique(kinds.codes[known])]
    return max(medians, default=0) > _OTHER_SCALE * min(medians, default=0) > 0


def mixed_variables(column: Column) -> None:
    """Two units or two variables in one column. Their names show it, or their sizes."""
    kinds = column.known_levels
    if len(kinds) < 2 or column.numeric > 0.5:
        return
    few = len(kinds) <= min(len(column.codes) / 2, _MOST_KINDS)
    apart = few and any(_on_other_scales(values, column) for values in column.table.having("value"))
    units = all(map(_UNIT.fullmatch, kinds)) and not _SIZES.issuperset(kinds)
    if apart or units or _MIXES.fullmatch(column.name):
        cause = "the rows seem to have several units or variables; convert them, or keep one"
        raise column.ask(cause, column.to_keep(), unless="the rows all measure one thing, in one unit")


def frequencies(column: Column) -> None:
    """A table of frequencies has each time or value in several rows, yet no row twice."""
    table = column.table
    values = column.numbers[np.isfinite(column.numbers)]
    mostly_numbers = 2 * len(values) > np.sum(~column.gaps)
    if table.having("count") or not mostly_numbers or values.min() < 0:
        return
    if not values.any() or np.all(column.numbers == 1):  # zeros count nothing, and ones change nothing
        return
    whole = not np.any(values % 1)
    once_each = not repeats(*_codes(table, "group", "species", "time", "event", "value")).any()
    if table.having("species"):  # then the rows hardly are individuals; and counts are often 1
        likely: object = whole and (once_each or values.min() <= 1)
    else:
        tabulated = repeats(*_codes(table, "time", "value")).mean() >= 0.5 and len(values) >= _LEAST_TABULATED
        weights = _WEIGHT.fullmatch(column.name) and values.min() < _HEAVY
        counted = once_each and tabulated and whole and values.max() > 2  # 0, 1, 2 may be codes
        likely = _FREQUENCY.fullmatch(column.name) or weights or counted
    if likely and not whole:
        raise column.ask("weights cannot be fitted", unless="each row is one observation")
    if likely:
        readings = column.to_be("count", "each row stands for so many")
        raise column.ask(
            "it may say how many observations a row stands for", readings, unless="each row is one"
        )


def unnamed_numbers(column: Column) -> None:
    """Only row names go without a header. Elsewhere, a stray separator may have shifted the row."""
    if column.header.startswith(UNNAMED):
        fault = f"stands in a column that has no name in row {column.table.header_row}"
        column.refuse(np.isfinite(column.numbers), fault, unless="if the column is no data")


def refuse_headings(table: Sheet) -> None:
    """A row with text in its first cell, and nothing else."""
    first, *rest = table.columns
    filled = np.array([column.codes > 0 for column in table.columns])  # the empty text has the code 0
    alone = filled[0] & np.isnan(first.numbers) & ~filled[1:].any(axis=0)
    if len(rest) > 1 and alone.any():  # with two columns, such a row just has a gap
        readings = first.to_drop(alone)
        if alone[0] and plain(first.cells[0]) in ("site", "group"):  # pandas names both axes in one column
            readings = {f"{flags} --groups-in rows": "it names the rows below" for flags in readings}
        raise first.ask("this row has one cell, as a note or a heading would", readings, alone)


#: For a table whose rows should each be one subject.
OF_SUBJECTS = frequencies, several_subjects, summaries


def guard(table: Sheet, *guards: Callable[[Column], None]) -> None:
    for each in guards:
        for column in table.unexplained():
            each(column)
