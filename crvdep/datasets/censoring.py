"""Which codes in a column are an event, and which are censoring."""

import re

import numpy as np

from ..core.arrays import Booleans
from .names import MISSING, Names, listed, plain, same_code, several
from .numerals import rough_value
from .questions import Reading, flag
from .sheet import Sheet

_EVENT_IN_ANY_COLUMN = "event", "dead", "died"
_EVENT = "true", "yes", *_EVENT_IN_ANY_COLUMN
_CENSORED = "false", "no", "censored", "alive"
_SPEAKS_OF_CENSORING = re.compile(r"ce?ns|alive|surviv")
_WORD = r"([^\W\d_]+)"


def _usually_an_event(code: str) -> bool | None:
    """None for a code that has no usual meaning."""
    if code.casefold() in _EVENT or rough_value(code) == 1:
        return True
    if code.casefold() in _CENSORED or rough_value(code) == 0:
        return False
    return None


def _legend(text: str, link: str) -> list[tuple[str, str]]:
    """The codes and their meanings, from "1 = died" or from "died = 1". `link` may stand for the first =."""
    code_first = re.findall(rf"\b([01])\s*{link}\s*{_WORD}", text.casefold())
    meaning_first = re.findall(rf"{_WORD}\s*[=:]\s*([01])\b", text.casefold())
    return code_first or [(code, meaning) for meaning, code in meaning_first]


def _may_be_reversed(header: str, notes: str) -> bool:
    """The header, or a note about it, gives an unusual coding; or it gives none, and speaks of censoring."""
    legend = _legend(header, "(?:=|:|-|if|for)?")
    if not legend and plain(header) in notes.casefold():
        legend = _legend(notes, "[=:]")
    if legend:
        return any(_usually_an_event(meaning) != (code == "1") for code, meaning in legend)
    return bool(_SPEAKS_OF_CENSORING.search(header.casefold()))


def _each_as_the_event(codes: list[str]) -> list[Reading]:
    return [Reading(flag("event-value", code), "and every other code is censoring") for code in codes]


def _given_events(sheet: Sheet, column: int, wanted: list[str]) -> set[str]:
    codes = sorted(sheet.distinct(column))
    events: set[str] = set()
    for text in wanted:
        matches = [code for code in codes if same_code(code.casefold(), text.casefold())]
        if not matches:
            cause = f"no row has the event {text!r}; the codes are {listed(codes)}"
            sheet.ask(cause, _each_as_the_event(codes), column)
        events.update(matches)
    return events


def _usual_events(sheet: Sheet, column: int) -> set[str]:
    codes = sorted(sheet.distinct(column))
    if any(_usually_an_event(code) is None for code in codes):
        cause = f"its codes are {listed(codes)}, and not 0 and 1; say which is the event"
        sheet.ask(cause, _each_as_the_event(codes), column)
    spelled_out = any(code.casefold() in _EVENT_IN_ANY_COLUMN for code in codes)
    if not spelled_out and _may_be_reversed(sheet.headers[column], sheet.notes):
        cause = "its name, or a note, suggests that 1 may not be the event"
        sheet.ask(cause, _each_as_the_event(codes), column)
    return {code for code in codes if _usually_an_event(code)}


def read_events(sheet: Sheet, column: int, event_value: Names | None) -> Booleans:
    cells = sheet.texts(column)
    for code in sheet.distinct(column):
        if code in MISSING:
            sheet.ask("the event is missing", [sheet.to_drop(column, code)], column, cells.index(code))
    wanted = several(event_value)
    events = _given_events(sheet, column, wanted) if wanted else _usual_events(sheet, column)

    event_codes = listed(sorted(events)) or "in no row"
    censoring_codes = listed(sorted(set(cells) - events)) or "in no row"
    sheet.remarks.append(f"An event is {event_codes}, and censoring {censoring_codes}.")
    return np.array([cell in events for cell in cells])
