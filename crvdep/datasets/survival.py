"""A user's times to an event."""

from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Array, Booleans
from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS, MOST_OBSERVATIONS
from . import subjects
from .cells import read_column, read_labels
from .censoring import read_events
from .grid import File
from .layout import Layout, read_sheet
from .names import Names, plain
from .questions import Reading, as_it_stands, flag
from .roles import assign_given, assign_usual, require
from .sheet import Sheet

_TIME_NAMES = "time", "days", "weeks", "months", "years"
_EVENT_NAMES = "event", "status"
_GROUP_NAMES = "group", "arm", "treatment"
_MOST_CODES = 6  # in a column that could be the event


class Trial(NamedTuple):
    time: Array
    event: Booleans
    group: NDArray[np.str_]


def _times(sheet: Sheet) -> Array:
    most_varied_first = sorted(sheet.free_numbers(), key=lambda k: -len(sheet.distinct(k)))
    column = require(sheet, "time", "the time for which each subject was followed", most_varied_first)
    return read_column(sheet, column)


def _factors(sheet: Sheet, most_levels: int) -> list[int]:
    """The free columns with few values: text before numbers, and then the fewest first."""
    levels = {k: len(sheet.distinct(k)) for k in sheet.free_data()}
    factors = [k for k in levels if 1 < levels[k] <= most_levels]
    return sorted(factors, key=lambda k: (sheet.has_numbers(k), levels[k]))


def _groups(sheet: Sheet) -> list[str]:
    column = require(sheet, "group", "the groups", _factors(sheet, MOST_GROUPS))
    groups = read_labels(sheet, [column])
    last = groups[-1]
    if not sheet.vouched and plain(last) == "total" and groups.count(last) == 1:
        readings = [sheet.to_drop(column, last), as_it_stands("it is a subject")]
        sheet.ask("it looks like a row of totals", readings, place=-1)
    return groups


def survival_in(
    sheet: Sheet,
    time: str | None = None,
    event: str | None = None,
    group: str | None = None,
    count: str | None = None,
    event_value: Names | None = None,
) -> Trial:
    uncensored = str(event) == "1" and "1" not in sheet.headers
    assign_given(
        sheet, {"time": time, "event": None if uncensored else event, "group": group, "count": count}
    )
    assign_usual(sheet, "time", _TIME_NAMES)
    if not uncensored:
        assign_usual(sheet, "event", _EVENT_NAMES)
    assign_usual(sheet, "group", _GROUP_NAMES)

    times = _times(sheet)
    if uncensored:
        groups = _groups(sheet)
        events = np.full(len(times), True)
    else:
        everybody = Reading(flag("event", "1"), "every subject had the event")
        event_column = require(sheet, "event", "the events", _factors(sheet, _MOST_CODES), [everybody])
        groups = _groups(sheet)
        events = read_events(sheet, event_column, event_value)

    subjects.refuse_mixed_units(sheet)
    subjects.refuse_late_entry(sheet, times)
    if count is None:
        subjects.refuse_frequencies(sheet, times, events, groups)
        subjects.refuse_repeated_subjects(sheet, groups)
        frequencies = np.ones(len(times))
    else:
        frequencies = read_column(sheet, sheet.roles["count"][0], whole=True)

    sheet.limit("groups", len(set(groups)), MOST_GROUPS)
    sheet.limit("events", frequencies[events].sum(), MOST_EVENTS)
    sheet.limit("subjects", frequencies.sum(), MOST_OBSERVATIONS)
    row_of_subject = np.repeat(np.arange(len(times)), frequencies.astype(int))
    return Trial(times[row_of_subject], events[row_of_subject], np.array(groups)[row_of_subject])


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
    >>> from crvdep.datasets import read_survival
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "trial.csv")
    ...     _ = path.write_text("arm,weeks,status\nA,6,2\nB,9.5,1\n")
    ...     print(*read_survival(path, event_value=2))
    [6.  9.5] [ True False] ['A' 'B']
    """
    return survival_in(read_sheet(path, **layout), time, event, group, count, event_value)
