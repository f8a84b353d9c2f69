"""Signs that a row is not one subject, followed from time 0. Each stops the reading."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, Booleans
from .names import MISSING, plain
from .repeats import first_two_places, ways_to_keep_one
from .sheet import Sheet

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
_LEAST_TABULATED = 6  # rows. Fewer look like a table of frequencies too easily


def _repeated_subject(sheet: Sheet, column: int, groups: Sequence[str]) -> str | None:
    """Subjects show as a column with many values, each in few rows and in one group."""
    cells = sheet.texts(column)
    pairs = [(cell, group) for cell, group in zip(cells, groups, strict=True) if cell not in MISSING]
    rows_of = Counter(cell for cell, _ in pairs)
    n_subjects = len(rows_of)
    if not n_subjects < len(pairs) <= _MOST_ROWS_EACH * n_subjects:
        return None
    no_gaps = len(pairs) == len(cells)
    nested_in_groups = len(set(pairs)) == n_subjects > len(set(groups))
    often_repeated = n_subjects <= (1 - _REPEATED) * len(cells)
    if _SUBJECT.fullmatch(plain(sheet.headers[column])) or (no_gaps and nested_in_groups and often_repeated):
        return next(subject for subject, rows in rows_of.items() if rows > 1)
    return None


def refuse_repeated_subjects(sheet: Sheet, groups: Sequence[str]) -> None:
    for column in sheet.free():
        subject = _repeated_subject(sheet, column, groups)
        if subject is None:
            continue
        cells = sheet.texts(column)
        first, second = first_two_places(cells, subject)
        readings = [*ways_to_keep_one(sheet, cells), sheet.to_ignore([column], "it does not name subjects")]
        cause = f"{subject!r} is also in row {sheet.rows[first]}, so a subject seems to have several rows"
        sheet.ask(cause, readings, column, second)


def _could_be_entry(name: str, entry: Array, time: Array) -> bool:
    """Its name says so; or it is always before the time, and could not be so by chance."""
    if not entry.any() or entry.min() < 0:
        return False
    if _START.search(name) and np.all(entry <= time):
        return True
    out_of_order_if_unrelated = np.searchsorted(np.sort(time), entry, side="right").sum() / len(time)
    return bool(np.all(entry < time) and out_of_order_if_unrelated >= _BY_CHANCE)


def _could_be_exit(name: str, end: Array, time: Array) -> bool:
    return bool(_STOP.search(name) and np.all(end >= time) and np.any(end > time))


def refuse_late_entry(sheet: Sheet, time: Array) -> None:
    for column in sheet.unexplained():
        known = np.isfinite(sheet.rough(column))
        if 2 * known.sum() < len(known):
            continue
        values = sheet.rough(column)[known]
        name = plain(sheet.headers[column])
        is_entry = _could_be_entry(name, values, time[known])
        is_exit = _could_be_exit(name, values, time[known])
        if not (is_entry or is_exit):
            continue
        readings = [sheet.to_ignore([column], "it is something else")]
        if is_exit and not time[known].any():
            readings.insert(0, sheet.to_assign("time", column, "it is the time"))
        side = "before" if is_entry else "after"
        cause = (
            f"it is always {side} the time, as with late entry or start and stop times. These cannot be "
            "fitted, since every subject must be at risk from time 0"
        )
        sheet.ask(cause, readings, column)


def refuse_mixed_units(sheet: Sheet) -> None:
    for column in sheet.unexplained():
        units = sheet.distinct(column)
        if len(units) > 1 and all(_UNIT.fullmatch(plain(unit)) for unit in units):
            readings = [*sheet.to_keep(column), sheet.to_ignore([column], "the times are all in one unit")]
            sheet.ask("the times seem to be in several units; convert them to one", readings, column)


def _is_tabulated(time: Array, event: Booleans, groups: Sequence[str]) -> bool:
    """A table of frequencies has each time in several rows, yet no row twice."""
    times_repeat = 2 * len(set(time)) <= len(time)
    rows_differ = len(set(zip(time, event, groups, strict=True))) == len(time)
    return times_repeat and rows_differ and len(time) >= _LEAST_TABULATED


def refuse_frequencies(sheet: Sheet, time: Array, event: Booleans, groups: Sequence[str]) -> None:
    tabulated = _is_tabulated(time, event, groups)
    for column in sheet.unexplained():
        values = sheet.rough(column)
        if not np.all(values >= 0) or np.all(values == 1):
            continue
        whole = not np.any(values % 1)
        header = sheet.headers[column].casefold().replace("_", " ").strip()
        called_frequency = _FREQUENCY.fullmatch(header)
        like_weights = _WEIGHT.fullmatch(header) and values.min() < _HEAVY
        like_frequencies = tabulated and whole and values.max() > 2  # 0, 1 and 2 may be codes
        if not (called_frequency or like_weights or like_frequencies):
            continue
        ignore = sheet.to_ignore([column], "each row is one subject")
        if not whole:
            sheet.ask("weights cannot be fitted", [ignore], column)
        count = sheet.to_assign("count", column, "each row stands for so many subjects")
        sheet.ask("it may say how many subjects a row stands for", [count, ignore], column)
