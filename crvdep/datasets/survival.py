"""A user's times to an event."""

import re
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Array, Booleans
from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS, MOST_OBSERVATIONS
from . import guards
from .cells import read_copies, read_labels, read_numbers
from .grid import File
from .layout import Layout, rows_with
from .names import Names, listed
from .questions import flag
from .reading import reading
from .roles import Role, assign_given, assign_usual, require
from .sheet import Column, headers

_TIME = Role(
    "time", ("time", "days", "weeks", "months", "years"), "the time for which each subject was followed"
)
_GROUP = Role("group", ("group", "arm", "treatment"), "the groups", MOST_GROUPS)
_STATUS = Role("event", ("event", "status"), "the events", 6)  # with at most so many codes
_SPELLED_OUT = re.compile(r"(?i)event|dead|died|censored|alive")  # unlike 1 or yes, these cannot be reversed
_OF_CENSORING = re.compile(r"(?i)ce?ns|alive|living|surviv|free")
_OF_OUTCOMES = re.compile(r"(?i)\bcensor|\b(alive|dead|died)\b")
_EVENT = re.compile(r"(?i)1([.,]0*)?|true|yes|event|dead|died")
_CENSORED = re.compile(r"(?i)0([.,]0*)?|false|no|censored|alive")
_WORD = r"([^\W\d_]+(?:[- ]free)?)"
_LINK = r"\s*(?:[=:-]|if\b|for\b)\s*"  # between a code and its meaning, as in "1 = died" or "1 if died"
# R calls a start and a stop `time` and `time2`, and a left end of an interval is often `l`.
_START = re.compile(r"start|entry|\benter|begin|trunc|\bt ?0\b|^(time ?[01]?|left|l|from|delay)$")
_STOP = re.compile(r"stop|\bend\b|exit|^time ?2$")
_BY_CHANCE = 8  # rows out of order that unrelated columns would expect. None then has a chance of about e⁻⁸
_BUT_FOR_SLIPS = 0.98  # the share of entries that must come before their times


class Trial(NamedTuple):
    time: Array
    event: Booleans
    group: NDArray[np.str_]


def _legend(text: str, link: str) -> list[tuple[str, str]]:
    """The codes and their meanings, from "died = 1", or else from "1 = died" with `link` for the =."""
    # A code that a link follows begins a pair of its own, so "status: 1 = died" has no "status: 1".
    meaning_first = re.findall(rf"{_WORD}\s*[=:-]\s*([01])\b(?!{_LINK})", text)
    return [pair[::-1] for pair in meaning_first] or re.findall(rf"\b([01]){link}{_WORD}", text)


def _may_be_reversed(column: Column) -> bool:
    """An unusual coding is given; or the header speaks of censoring, and no coding is spelt out."""
    notes = column.table.notes.casefold()
    relevant = column.name in notes or _OF_OUTCOMES.search(notes)
    legend = _legend(column.header, rf"(?:{_LINK}|\s*)") or (_legend(notes, _LINK) if relevant else [])
    usual = all((_EVENT if code == "1" else _CENSORED).fullmatch(meaning) for code, meaning in legend)
    spelled_out = any(_SPELLED_OUT.fullmatch(meaning) for _, meaning in legend)
    return not usual or (bool(_OF_CENSORING.search(column.header)) and not spelled_out)


def _events(column: Column, event_value: Names | None) -> Booleans:
    if column.gaps.any():
        raise column.ask("the event is missing", column.to_drop(column.gaps), column.gaps)
    codes = sorted(column.levels)
    if event_value is None:
        readings = {flag("event-value", code): "and every other code is censoring" for code in codes}
        if not all(_EVENT.fullmatch(code) or _CENSORED.fullmatch(code) for code in codes):
            raise column.ask(
                f"its codes are {listed(codes)}, and not 0 and 1; say which is the event", readings
            )
        if _may_be_reversed(column) and not any(map(_SPELLED_OUT.fullmatch, codes)):
            raise column.ask("its name, or a note, suggests that 1 may not be the event", readings)
        event_value = [code for code in codes if _EVENT.fullmatch(code)]
    events = rows_with(column, event_value, fold=True)

    def codes_in(rows: Booleans) -> str:
        return listed(sorted(set(column.cells[rows]))) or "in no row"

    column.table.remarks.append(f"An event is {codes_in(events)}, and censoring {codes_in(~events)}.")
    return events


def _unused_status(column: Column) -> None:
    """An event of "1" says that nobody was censored, but is easily given for the code of an event."""
    if column.name in _STATUS.usual and len(column.levels) > 1:
        cause = "it seems to have the events, yet an event of 1 says that nobody was censored"
        raise column.ask(cause, column.to_be("event", "it has the events"), unless="nobody was censored")


def _late_entry(column: Column) -> None:
    """A column of starts or of stops. Its name and its order show that, or an order too strict for chance."""
    known = np.isfinite(column.numbers)
    mostly_numbers = 2 * known.sum() > np.sum(~column.gaps)  # blanks do not count: they may be entries at 0
    if not mostly_numbers:
        return
    other, time = column.numbers[known], column.table.having("time")[0].numbers[known]
    # The rows expected to be out of order: for each, the share of all the times that it does not precede.
    out_of_order_if_unrelated = np.searchsorted(np.sort(time), other, side="right").mean()
    named = _START.search(column.name) and np.mean(other <= time) >= _BUT_FOR_SLIPS
    no_coincidence = np.all(other < time) and out_of_order_if_unrelated >= _BY_CHANCE
    before = other.any() and other.min() >= 0 and (named or no_coincidence)
    after = _STOP.search(column.name) and np.all(other >= time) and np.any(other > time)
    if before or after:
        # If all the times are 0, the starts were taken for them.
        readings = column.to_be("time", "it is the time") if after and not time.any() else {}
        raise column.ask(
            f"it comes {'before' if before else 'after'} the time, as with late entry or start and stop "
            "times. These cannot be fitted, since every subject must be at risk from time 0",
            readings,
            unless="it is something else",
        )


def read_survival(
    path: File,
    *,
    time: str | None = None,
    event: str | None = None,
    group: str | None = None,
    count: str | None = None,
    event_value: Names | None = None,
    **layout: Unpack[Layout],
) -> Trial:
    r"""The `time`, `event` and `group` in a table with a row for each subject.

    Further columns are passed over, unless they suggest late entry, frequencies, or several rows for one
    subject. The limits are 300 groups, a million events and ten million subjects.

    Parameters
    ----------
    path : str or path
        Of a text file, or a workbook.
    time, event, group : str, optional
        The columns' names, if they are not these or the others that the manual lists. If nobody was
        censored, `event` may be "1".
    count : str, optional
        A column with the number of subjects that each row stands for.
    event_value : str or number, or several, optional
        The code of an event; every other is censoring. By default 1, true, yes or dead, against 0, false,
        no or alive.
    **layout
        `where`, `ignore`, `header`, `sheet`, `encoding`, `decimal` and `thousands`, as for `read_species`.

    Returns
    -------
    Trial
        A named tuple of the arrays `time`, `event` and `group`.

    Raises
    ------
    ValueError
        If a cell is wrong, or the file has two readings. The message names the cause, and each reading.

    See Also
    --------
    crvdep.fit_survival : Takes these three.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from crvdep.datasets import read_survival
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("arm,weeks,status\nA,6,2\nB,9.5,1\n")
    ...     print(*read_survival(path, event_value=2))
    [6.  9.5] [ True False] ['A' 'B']
    """
    with reading(path, layout, {"time": time, "event": None, "group": group, "count": count}) as table:
        # The events get their column only here, since "1" may name none.
        uncensored = str(event) == "1" and "1" not in headers(table.columns)
        if not uncensored:
            assign_given(table, {"event": event})
            assign_usual(table, _STATUS)
        assign_usual(table, _TIME, _GROUP)
        time_columns = require(table, _TIME)
        if_none = {flag("event", "1"): "nobody was censored"}
        event_columns = [] if uncensored else require(table, _STATUS, if_none)
        groups = read_labels(require(table, _GROUP), _GROUP)

        events = _events(event_columns[0], event_value) if event_columns else np.full(len(table.rows), True)
        copies = read_copies(table)
        table.limit("events", copies[events].sum(), MOST_EVENTS)
        table.limit("subjects", copies.sum(), MOST_OBSERVATIONS)
        by_row = read_numbers(time_columns)[:, 0], events, np.array(groups.names)[groups.codes]
        guards.guard(table, guards.mixed_variables, _late_entry, *guards.OF_SUBJECTS)
        if uncensored:
            guards.guard(table, _unused_status)
        return Trial(*(np.repeat(values, copies.astype(int)) for values in by_row))
