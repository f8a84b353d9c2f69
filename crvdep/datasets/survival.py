"""A user's times to an event."""

import re
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from ..numerics.estimate import Array
from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS, MOST_OBSERVATIONS
from . import subjects
from .grid import File
from .numerals import rough_value
from .questions import Reading, flag
from .sheet import MISSING, Layout, Names, Sheet, listed, read_sheet, same_code, several

_USUAL = {
    "time": ("time", "days", "weeks", "months", "years"),
    "event": ("event", "status"),
    "group": ("group", "arm", "treatment"),
}
_EVENT, _CENSORED = ("true", "yes", "event", "dead", "died"), ("false", "no", "censored", "alive")
_MOST_CODES = 6  # in a column that could be the event


class Trial(NamedTuple):
    time: Array
    event: NDArray[np.bool_]
    group: NDArray[np.str_]


def _usual_meaning(code: str) -> bool | None:
    if code.casefold() in _EVENT or rough_value(code) == 1:
        return True
    return False if code.casefold() in _CENSORED or rough_value(code) == 0 else None


def _header_casts_doubt(header: str) -> bool:
    """It speaks of censoring, or gives a coding other than the usual one."""
    coding = re.findall(r"\b(\d)\s*(?:=|:|-|if|for)?\s*([^\W\d_]+)", header.casefold())
    coding += [(code, word) for word, code in re.findall(r"([^\W\d_]+)\s*[=:]\s*(\d)\b", header.casefold())]
    if coding:
        return any(_usual_meaning(word) != (code == "1") for code, word in coding)
    return bool(re.search(r"ce?ns|alive|surviv", header.casefold()))


def _events(sheet: Sheet, column: int, event_value: Names | None) -> NDArray[np.bool_]:
    cells, codes = sheet.cells[:, column].tolist(), sheet.distinct(column)
    wanted = several(event_value)
    for code in set(codes).intersection(MISSING):
        sheet.ask("the event is missing", [sheet.to_drop(column, code)], column, cells.index(code))
    readings = [
        Reading(flag("event-value", code), "and every other code is censoring") for code in sorted(codes)
    ]
    if wanted:
        matches = {
            text: [code for code in codes if same_code(code.casefold(), text.casefold())] for text in wanted
        }
        for text in (text for text, own in matches.items() if not own):
            sheet.ask(
                f"no row has the event {text!r}; the codes are {listed(sorted(codes))}", readings, column
            )
        events = {code for own in matches.values() for code in own}
    elif None in map(_usual_meaning, codes):
        sheet.ask(
            f"its codes are {listed(sorted(codes))}, and not 0 and 1; say which is the event",
            readings,
            column,
        )
    elif _header_casts_doubt(sheet.headers[column]) and not any(
        code.isalpha() and code.casefold() in _EVENT[2:] for code in codes
    ):
        sheet.ask("its name suggests that 1 may not be the event", readings, column)
    else:
        events = set(filter(_usual_meaning, codes))
    censored = [code for code in codes if code not in events]
    said = [listed(sorted(own)) or "in no row" for own in (events, censored)]
    sheet.remarks.append(f"An event is {said[0]}, and censoring {said[1]}.")
    return np.array([cell in events for cell in cells])


def survival_in(
    sheet: Sheet,
    time: str | None = None,
    event: str | None = None,
    group: str | None = None,
    count: str | None = None,
    event_value: Names | None = None,
) -> Trial:
    sheet.take({"time": time, "event": event, "group": group, "count": count}, _USUAL)
    free = [k for k in sheet.free() if not sheet.is_row_names(k)]
    kinds = {k: len(sheet.distinct(k)) for k in free}
    numeric = sorted(filter(sheet.has_numbers, free), key=lambda k: -kinds[k])
    few = sorted((k for k in free if kinds[k] > 1), key=lambda k: (sheet.has_numbers(k), kinds[k]))
    times = sheet.numbers([sheet.require("time", "the time for which each subject was followed", numeric)])[
        :, 0
    ]
    column = sheet.require("event", "the events", [k for k in few if kinds[k] <= _MOST_CODES])
    groups = sheet.labels([sheet.require("group", "the groups", [k for k in few if kinds[k] <= MOST_GROUPS])])
    events = _events(sheet, column, event_value)

    subjects.refuse_late_entry(sheet, times)
    if count is None:
        subjects.refuse_frequencies(sheet, times, events.astype(float), groups)
        subjects.refuse_repeated_subjects(sheet, groups)
    copies = np.ones(len(times)) if count is None else sheet.numbers(sheet.uses["count"], whole=True)[:, 0]
    sheet.limit("groups", len(set(groups)), MOST_GROUPS)
    sheet.limit("events", copies[events].sum(), MOST_EVENTS)
    sheet.limit("subjects", copies.sum(), MOST_OBSERVATIONS)
    rows = np.repeat(np.arange(len(times)), copies.astype(int))
    return Trial(times[rows], events[rows], np.array(groups)[rows])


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
        The columns' names, if they are not these or the others that the manual lists.
    count : str, optional
        A column with the number of subjects that each row stands for.
    event_value : str or number, or several, optional
        The code of an event; every other is censoring. By default 1, true or yes, against 0, false or no.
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
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("arm,weeks,status\nA,6,2\nB,9.5,1\n")
    ...     print(*read_survival(path, event_value=2))
    [6.  9.5] [ True False] ['A' 'B']
    """
    return survival_in(read_sheet(path, **layout), time, event, group, count, event_value)
