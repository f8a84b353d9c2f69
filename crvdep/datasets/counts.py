"""A user's counts with their exposures."""

import re
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Array
from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS
from .grid import File
from .numerals import rough_value
from .questions import Reading, flag
from .sheet import Layout, Sheet, read_sheet
from .subjects import refuse_a_repeated_name
from .totals import refuse_a_row_of_totals

_USUAL = {
    "count": ("count", "counts", "events", "failures", "cases", "deaths"),
    "exposure": ("exposure", "time", "hours", "population", "expected", "person years"),
    "group": ("group", "arm", "treatment", "site", "hospital"),
}


class EventCounts(NamedTuple):
    groups: tuple[str, ...]
    counts: NDArray[np.int_]
    exposure: Array


def _groups(sheet: Sheet) -> list[str]:
    """With no column of names, the rows are numbered."""
    if "group" not in sheet.uses:
        free = sheet.free()
        texts = [k for k in free if not np.isfinite(sheet.rough(k)).all()]
        unique = [k for k in texts or free if len(sheet.distinct(k)) == len(sheet.rows)]
        if texts and not unique:
            readings = [*sheet.offers("group", texts), sheet.to_ignore(texts, "each row is a group")]
            sheet.ask("no column is called 'group', and those with names repeat them", readings)
        if not texts and not (unique and (len(free) == 1 or sheet.is_row_names(unique[0]))):
            sheet.remarks.append("No column names the groups, so they are numbered.")
            return [str(k + 1) for k in range(len(sheet.rows))]
        sheet.use("group", unique[0])
    groups = sheet.labels(sheet.uses["group"])
    refuse_a_repeated_name(sheet, "group", groups, "each row is a group")
    return groups


def counts_in(
    sheet: Sheet, group: str | None = None, count: str | None = None, exposure: str | float | None = None
) -> EventCounts:
    common = np.nan if exposure is None or str(exposure) in sheet.headers else rough_value(str(exposure))
    given = {
        "group": group,
        "count": count,
        "exposure": None if exposure is None or common > 0 else str(exposure),
    }
    sheet.take(given, {role: names for role, names in _USUAL.items() if role != "exposure" or not common > 0})
    numeric = [k for k in sheet.free() if sheet.has_numbers(k) and not sheet.is_row_names(k)]
    counts = sheet.numbers([sheet.require("count", "the numbers of events", numeric)], whole=True)[:, 0]
    header = sheet.headers[sheet.uses["count"][0]]
    if count is None and re.search(r"\bper\b|%|/ ?10", header):
        sheet.ask(
            "its name suggests rates, and a fit needs counts",
            [Reading(flag("count", header), "they are counts")],
            sheet.uses["count"][0],
        )
    if common > 0:
        sizes = np.full(len(counts), common)
    else:
        equal = Reading(flag("exposure", "1"), "it is the same for all")
        column = sheet.require("exposure", "the time or the size in which the events came", numeric, [equal])
        sizes = sheet.numbers([column])[:, 0]
        for place in np.flatnonzero(sizes == 0)[:1].tolist():
            sheet.ask(
                "an exposure must be above 0",
                [sheet.to_drop(column, sheet.cells[place, column])],
                column,
                place,
            )
    groups = _groups(sheet)
    lines = counts[:, None] if common > 0 else np.c_[counts, sizes]
    column = sheet.uses.get("group", sheet.uses["count"])[0]
    refuse_a_row_of_totals(sheet, column, lines, sheet.cells[:, column].tolist())
    sheet.limit("groups", len(groups), MOST_GROUPS)
    sheet.limit("events", counts.sum(), MOST_EVENTS)
    return EventCounts(tuple(groups), counts.astype(int), sizes)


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
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "wards.csv")
    ...     _ = path.write_text("Ward;Falls;Exposure\nNA;3;1,5\n007;0;2\n")
    ...     read_counts(path, count="Falls")
    EventCounts(groups=('NA', '007'), counts=array([3, 0]), exposure=array([1.5, 2. ]))
    """
    return counts_in(read_sheet(path, **layout), group, count, exposure)
