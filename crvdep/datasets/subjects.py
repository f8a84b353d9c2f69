"""Signs that a row is not one group, or one subject followed from time 0. Each stops the reading."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array
from .questions import Reading, flag
from .sheet import MISSING, Sheet, plain

# A name alone never stops a table: the column's values must bear it out.
_SUBJECT = re.compile(r"(.* )?(p?id|u?subj\w*|pat(ient)? ?id|patient|person|animal)( no| number)?")
_START = re.compile(r"start|entry|\benter|begin|trunc|\bt ?0\b|^(time ?[01]?|left|l|from|delay)$")
_STOP = re.compile(r"stop|\bend\b|exit|^time ?2$")
_FREQUENCY = re.compile(r"n( (of )?(pat|subj|obs).*)?|num(ber)?|counts?|cases|freq(uency)?|weights?")
_WEIGHT = re.compile(r"(.* )?(weights?|wg?t|wght|s?ipt?w|ipcw|sw)")
_UNIT = re.compile(r"(hour|day|week|month|year)s?")
_HEAVY = 5  # sampling weights reach below this, and bodies do not
_MOST_ROWS_EACH = 6  # on average. A column with more rows for each value names centres, not subjects
_REPEATED = 0.2  # the share of the rows that must repeat a value, if the column's name says nothing
_BY_CHANCE = 8  # rows that would be out of order if the columns were unrelated, when none is
_MOST_KINDS = 6  # of rows, in a column that could choose one for each subject


def ways_to_keep_one(sheet: Sheet, keys: Sequence[str]) -> list[Reading]:
    """The conditions that leave no key twice."""
    readings = []
    for k in sheet.free():
        if len(sheet.distinct(k)) <= _MOST_KINDS and len(
            set(zip(keys, sheet.cells[:, k], strict=True))
        ) == len(keys):
            readings += sheet.to_keep(k)
    return readings


def refuse_a_repeated_name(
    sheet: Sheet, role: str, names: list[str], if_ignored: str, others: Sequence[Reading] = ()
) -> None:
    """For a table in which each group, or each species, must have one row."""
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        column = sheet.uses[role][0]
        first = names.index(name)
        readings = [*ways_to_keep_one(sheet, names), *others, sheet.to_ignore([column], if_ignored)]
        cause = f"{name!r} is also in row {sheet.rows[first]}; give each {role} one row"
        sheet.ask(cause, readings, column, names.index(name, first + 1))


def refuse_repeated_subjects(sheet: Sheet, groups: Sequence[str]) -> None:
    """Subjects show as a column with many values, each in few rows and in one group."""
    for k in sheet.free():
        pairs = [
            (cell, group)
            for cell, group in zip(sheet.cells[:, k], groups, strict=True)
            if cell not in MISSING
        ]
        rows = Counter(cell for cell, _ in pairs)
        if len(rows) == len(pairs) or len(pairs) > _MOST_ROWS_EACH * len(rows):
            continue
        nested = len(set(pairs)) == len(rows) > len(set(groups)) and len(rows) <= (1 - _REPEATED) * len(
            groups
        )
        if _SUBJECT.fullmatch(plain(sheet.headers[k])) or (nested and len(pairs) == len(groups)):
            cells = sheet.cells[:, k].tolist()
            name = next(cell for cell, times in rows.items() if times > 1)
            first = cells.index(name)
            readings = [*ways_to_keep_one(sheet, cells), sheet.to_ignore([k], "it does not name subjects")]
            cause = f"{name!r} is also in row {sheet.rows[first]}, so a subject seems to have several rows"
            sheet.ask(cause, readings, k, cells.index(name, first + 1))


def _always_before(early: Array, late: Array) -> bool:
    """Whether that is so, and could not be by chance."""
    out_of_order = np.searchsorted(np.sort(late), early, side="right").sum() / len(late)
    return bool(np.all(early < late) and out_of_order >= _BY_CHANCE)


def refuse_late_entry(sheet: Sheet, time: Array) -> None:
    for k in sheet.spare():
        other, name = sheet.rough(k), plain(sheet.headers[k])
        known = np.isfinite(other)
        if 2 * known.sum() < len(known):
            continue
        other, own = other[known], time[known]
        starts = (
            other.any()
            and other.min() >= 0
            and ((_START.search(name) and np.all(other <= own)) or _always_before(other, own))
        )
        stops = _STOP.search(name) and np.all(other >= own) and np.any(other > own)
        if starts or stops:
            what = "before" if starts else "after"
            readings = [sheet.to_ignore([k], "it is something else")]
            if stops and not own.any():
                readings.insert(0, Reading(flag("time", sheet.headers[k]), "it is the time"))
            sheet.ask(
                f"it is always {what} the time, as with late entry or start and stop times. These cannot be "
                "fitted, since every subject must be at risk from time 0",
                readings,
                k,
            )


def refuse_mixed_units(sheet: Sheet) -> None:
    for k in sheet.spare():
        units = sheet.distinct(k)
        if len(units) > 1 and all(map(_UNIT.fullmatch, map(plain, units))):
            readings = [*sheet.to_keep(k), sheet.to_ignore([k], "the times are all in one unit")]
            sheet.ask("the times seem to be in several units; convert them to one", readings, k)


def refuse_frequencies(sheet: Sheet, time: Array, event: Array, groups: Sequence[str]) -> None:
    """A table of frequencies has each time in several rows, yet no row twice."""
    size = len(time)
    tabulated = 2 * len(set(time)) <= size == len(set(zip(time, event, groups, strict=True))) > 5
    for k in sheet.spare():
        values = sheet.rough(k)
        if not np.all(values >= 0) or np.all(values == 1):
            continue
        whole = not np.any(values % 1)
        header = sheet.headers[k].casefold().replace("_", " ").strip()
        weights = _WEIGHT.fullmatch(header) and values.min() < _HEAVY
        if _FREQUENCY.fullmatch(header) or weights or (tabulated and whole and values.max() > 2):
            readings = [
                Reading(flag("count", sheet.headers[k]), "each row stands for so many subjects")
            ] * whole
            cause = "it may say how many subjects a row stands for" if whole else "weights cannot be fitted"
            sheet.ask(cause, [*readings, sheet.to_ignore([k], "each row is one subject")], k)
