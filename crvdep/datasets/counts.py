"""A user's counts with their exposures."""

import re
from typing import NamedTuple, Unpack

import numpy as np

from ..core.arrays import Array, Integers
from ..posterior.fitting.limits import MOST_EVENTS, MOST_GROUPS
from . import guards, numerals
from .cells import Labels, numbered, read_labels, read_numbers
from .grid import File
from .layout import Layout
from .questions import flag
from .reading import reading
from .roles import Role, assign_given, assign_usual, require
from .sheet import Column, Sheet, headers, repeats
from .totals import refuse_totals

_COUNT = Role("count", ("count", "counts", "events", "failures", "cases", "deaths"), "the numbers of events")
_EXPOSURE = Role(
    "exposure",
    ("exposure", "time", "hours", "population", "expected", "person years"),
    "the time or the size in which the events came",
)
_GROUP = Role("group", ("group", "arm", "treatment", "site", "hospital"), "the groups", MOST_GROUPS)
_RATE = re.compile(r"\bper\b|%|/ ?10")


class EventCounts(NamedTuple):
    groups: tuple[str, ...]
    counts: Integers
    exposure: Array


def _assign_names(table: Sheet, sum_rows: bool) -> None:
    """Text serves, and best with no repeats. Numbers serve only as row names, or if nothing else is left."""
    free = table.having("")
    texts = [column for column in free if column.numeric < 1 and column.codes.any()]
    if sum_rows and len(texts) != 1:
        require(table, _GROUP)
    names = texts or [column for column in free if column.explained or len(free) == 1]
    unique = [column for column in names if not repeats(column.codes).any()]
    for column in (unique or texts)[:1]:
        column.role = "group"


def _groups(table: Sheet, sum_rows: bool) -> Labels:
    if not table.having("group"):
        _assign_names(table, sum_rows)
    if not table.having("group"):
        return numbered(table, _GROUP)
    groups = read_labels(table.having("group"), _GROUP)
    if not sum_rows:
        ways = {"--sum-rows": "adds up the rows of each group"} | guards.ways_to_keep_one(table, groups.codes)
        groups.columns[0].refuse(
            repeats(groups.codes), "is also in an earlier row", ways, unless="each row is a group"
        )
    return groups


def _exposures(column: Column, groups: Labels) -> Array:
    """Summed over the rows of each group."""
    sums = np.bincount(groups.codes, read_numbers([column])[:, 0]).astype(float)
    empty = sums[groups.codes] == 0
    column.refuse(empty, "is no exposure, which must be above 0", column.to_drop(empty))
    return sums


def read_counts(
    path: File,
    *,
    group: str | None = None,
    count: str | None = None,
    exposure: str | float | None = None,
    sum_rows: bool = False,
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
    sum_rows : bool
        Whether to add up the rows of each group, if it has several.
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
    with reading(path, layout, {"count": count, "exposure": None, "group": group}) as table:
        (common,) = numerals.values([str(exposure)], ".")
        for_all = common > 0 and str(exposure) not in headers(table.columns)
        if not for_all:
            assign_given(table, {"exposure": None if exposure is None else str(exposure)})
            assign_usual(table, _EXPOSURE)
        assign_usual(table, _COUNT, _GROUP)
        (column,) = require(table, _COUNT)
        if count is None and _RATE.search(column.header):
            cause = "its name suggests rates, and a fit needs counts"
            raise column.ask(cause, column.to_be("count", "they are counts"))
        sizes = (
            [] if for_all else require(table, _EXPOSURE, {flag("exposure", "1"): "it is the same for all"})
        )
        groups = _groups(table, sum_rows)

        events = np.bincount(groups.codes, read_numbers([column], whole=True)[:, 0])
        exposures = _exposures(sizes[0], groups) if sizes else common * np.bincount(groups.codes)
        table.limit("events", events.sum(), MOST_EVENTS)
        guards.guard(table, guards.mixed_variables, guards.subtotals)
        refuse_totals(groups, np.transpose([events] if for_all else [events, exposures]))
        return EventCounts(tuple(groups.names), events.astype(int), exposures)
