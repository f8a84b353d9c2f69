"""A user's times to an event."""

import re
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Array
from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS, MOST_OBSERVATIONS
from . import subjects
from .grid import File
from .numerals import rough_value
from .questions import Reading, flag
from .sheet import AS_IT_STANDS, MISSING, Layout, Names, Sheet, listed, plain, read_sheet, same_code, several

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


def _other_coding(text: str, sign: str) -> bool | None:
    """Whether the text gives 0 and 1 other meanings than the usual ones; None if it gives them none."""
    word = r"([^\W\d_]+)"
    coding = re.findall(rf"\b([01])\s*{sign}\s*{word}", text.casefold())
    coding = coding or [pair[::-1] for pair in re.findall(rf"{word}\s*[=:]\s*([01])\b", text.casefold())]
    return any(_usual_meaning(meaning) != (code == "1") for code, meaning in coding) if coding else None


def _casts_doubt(header: str, notes: str) -> bool:
    """The header speaks of censoring; or it, or a note about it, gives another coding."""
    stated = _other_coding(header, "(?:=|:|-|if|for)?")
    if stated is None and plain(header) in notes.casefold():
        stated = _other_coding(notes, "[=:]")
    return bool(re.search(r"ce?ns|alive|surviv", header.casefold())) if stated is None else stated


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
    elif _casts_doubt(sheet.headers[column], sheet.notes) and not any(
        code.isalpha() and code.casefold() in _EVENT[2:] for code in codes
    ):
        sheet.ask("its name, or a note, suggests that 1 may not be the event", readings, column)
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
    uncensored = str(event) == "1" and "1" not in sheet.headers
    given = {"time": time, "event": None if uncensored else event, "group": group, "count": count}
    sheet.take(given, {role: names for role, names in _USUAL.items() if role != "event" or not uncensored})
    free = [k for k in sheet.free() if not sheet.is_row_names(k)]
    kinds = {k: len(sheet.distinct(k)) for k in free}
    numeric = sorted(filter(sheet.has_numbers, free), key=lambda k: -kinds[k])
    few = sorted((k for k in free if kinds[k] > 1), key=lambda k: (sheet.has_numbers(k), kinds[k]))
    times = sheet.numbers([sheet.require("time", "the time for which each subject was followed", numeric)])[
        :, 0
    ]
    if not uncensored:
        everybody = Reading(flag("event", "1"), "every subject had the event")
        sheet.require("event", "the events", [k for k in few if kinds[k] <= _MOST_CODES], [everybody])
    groups = sheet.labels([sheet.require("group", "the groups", [k for k in few if kinds[k] <= MOST_GROUPS])])
    if not sheet.vouched and plain(groups[-1]) == "total" and groups.count(groups[-1]) == 1:
        readings = [
            sheet.to_drop(sheet.uses["group"][0], groups[-1]),
            Reading(AS_IT_STANDS, "it is a subject"),
        ]
        sheet.ask("it looks like a row of totals", readings, None, -1)
    events = np.full(len(times), True) if uncensored else _events(sheet, sheet.uses["event"][0], event_value)

    subjects.refuse_mixed_units(sheet)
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
        The columns' names, if they are not these or the others that the manual lists. If nobody was
        censored, `event` may be "1".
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
