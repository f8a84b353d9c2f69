"""A user's counts with their exposures."""

import re
from typing import NamedTuple, Unpack

import numpy as np

from ..core.arrays import Array, Integers
from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS
from .cells import read_column, read_labels, row_numbers
from .grid import File
from .layout import Layout, read_sheet
from .numerals import rough_value
from .questions import Reading, flag
from .repeats import refuse_a_repeated_name
from .roles import assign_given, assign_usual, offers, require
from .sheet import Sheet
from .totals import refuse_a_row_of_totals

_COUNT_NAMES = "count", "counts", "events", "failures", "cases", "deaths"
_EXPOSURE_NAMES = "exposure", "time", "hours", "population", "expected", "person years"
_GROUP_NAMES = "group", "arm", "treatment", "site", "hospital"
_RATE = re.compile(r"\bper\b|%|/ ?10")


class EventCounts(NamedTuple):
    groups: tuple[str, ...]
    counts: Integers
    exposure: Array


def _column_of_names(sheet: Sheet) -> int | None:
    """The first column of text with no repeats. Numbers serve only as row names, or if nothing is left."""
    free = sheet.free()
    texts = [k for k in free if not sheet.has_only_numbers(k)]
    unique = [k for k in texts or free if not sheet.has_repeats(k)]
    if texts and not unique:
        readings = [*offers(sheet, "group", texts), sheet.to_ignore(texts, "each row is a group")]
        sheet.ask("no column is called 'group', and those with names repeat them", readings)
    if unique and (texts or len(free) == 1 or sheet.is_row_names(unique[0])):
        return unique[0]
    return None


def _groups(sheet: Sheet) -> list[str]:
    if "group" not in sheet.roles:
        column = _column_of_names(sheet)
        if column is None:
            sheet.remarks.append("No column names the groups, so they are numbered.")
            return row_numbers(sheet)
        sheet.assign("group", column)
    groups = read_labels(sheet, sheet.roles["group"])
    refuse_a_repeated_name(sheet, "group", groups, "each row is a group")
    return groups


def _counts(sheet: Sheet, named_by_user: bool) -> Array:
    column = require(sheet, "count", "the numbers of events", sheet.free_numbers())
    counts = read_column(sheet, column, whole=True)
    if not named_by_user and _RATE.search(sheet.headers[column]):
        confirm = sheet.to_assign("count", column, "they are counts")
        sheet.ask("its name suggests rates, and a fit needs counts", [confirm], column)
    return counts


def _common_exposure(sheet: Sheet, exposure: str | float | None) -> float | None:
    """The exposure of every group, if the user gave a positive number that names no column."""
    if exposure is None or str(exposure) in sheet.headers:
        return None
    value = rough_value(str(exposure))
    return value if value > 0 else None


def _exposures(sheet: Sheet) -> Array:
    equal = Reading(flag("exposure", "1"), "it is the same for all")
    meaning = "the time or the size in which the events came"
    column = require(sheet, "exposure", meaning, sheet.free_numbers(), [equal])
    exposures = read_column(sheet, column)
    if not exposures.all():
        place = int(exposures.argmin())
        drop = sheet.to_drop(column, sheet.cells[place, column])
        sheet.ask("an exposure must be above 0", [drop], column, place)
    return exposures


def counts_in(
    sheet: Sheet, group: str | None = None, count: str | None = None, exposure: str | float | None = None
) -> EventCounts:
    common_exposure = _common_exposure(sheet, exposure)
    assign_given(sheet, {"group": group, "count": count})
    if exposure is not None and common_exposure is None:
        assign_given(sheet, {"exposure": str(exposure)})
    assign_usual(sheet, "count", _COUNT_NAMES)
    if common_exposure is None:
        assign_usual(sheet, "exposure", _EXPOSURE_NAMES)
    assign_usual(sheet, "group", _GROUP_NAMES)

    counts = _counts(sheet, named_by_user=count is not None)
    if common_exposure is None:
        exposures = _exposures(sheet)
        numbers_in_file = np.c_[counts, exposures]
    else:
        exposures = np.full(len(counts), common_exposure)
        numbers_in_file = counts[:, None]
    groups = _groups(sheet)

    naming_column = sheet.roles.get("group", sheet.roles["count"])[0]
    refuse_a_row_of_totals(sheet, naming_column, numbers_in_file, sheet.texts(naming_column))
    sheet.limit("groups", len(groups), MOST_GROUPS)
    sheet.limit("events", counts.sum(), MOST_EVENTS)
    return EventCounts(tuple(groups), counts.astype(int), exposures)


def read_counts(
    path: File,
    *,
    group: str | None = None,
    count: str | None = None,
    exposure: str | float | None = None,
    **layout: Unpack[Layout],
) -> EventCounts:
    r"""The `groups`, `counts` and `exposure` in a table with a row for each group.

    Further columns are passed over. The limits are 300 groups and a million events.

    Parameters
    ----------
    path : str or path
        Of a text file, or a workbook.
    group, count, exposure : str, optional
        The columns' names, if they are not these or the others that the manual lists. With no column of
        names, the groups are numbered. `exposure` may be one number for all.
    **layout
        `where`, `ignore`, `header`, `sheet`, `encoding`, `decimal` and `thousands`, as for `read_species`.

    Returns
    -------
    EventCounts
        A named tuple of `groups`, `counts` and `exposure`.

    Raises
    ------
    ValueError
        If a cell is wrong, or the file has two readings. The message names the cause, and each reading.

    See Also
    --------
    crvdep.fit_counts : Takes the last two.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from crvdep.datasets import read_counts
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wards.csv")
    ...     _ = path.write_text("Ward;Falls;Exposure\nNA;3;1,5\n007;0;2\n")
    ...     read_counts(path, count="Falls")
    EventCounts(groups=('NA', '007'), counts=array([3, 0]), exposure=array([1.5, 2. ]))
    """
    return counts_in(read_sheet(path, **layout), group, count, exposure)
