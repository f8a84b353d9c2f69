"""A user's measurements in groups, for a mixture."""

import re
import warnings
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from ..core.arguments import one_of
from ..core.arrays import Booleans
from ..models.validation import MOST_POSTERIOR_GROUPS
from ..posterior.mixture.data import MOST_COLUMNS, MOST_MEASUREMENTS
from . import guards, numerals
from .cells import read_copies, read_labels, read_numbers
from .grid import File
from .layout import Layout
from .names import Names, listed, several
from .questions import flag
from .reading import reading
from .roles import Role, assign_usual, candidates, require
from .sheet import Column, Sheet, headers
from .wide import doubt_names, numeric_columns

if TYPE_CHECKING:
    import pandas

_VALUE = Role("value", ("value", "y", "measurement"), "the measurements")
_GROUP = Role(
    "group", ("group", "arm", "treatment", "site", "hospital"), "the groups' names", MOST_POSTERIOR_GROUPS
)
_SPEAKS_OF_LIMITS = re.compile(r"ce?ns|\b(b?lo[dq]|blq|bdl|nd)\b|detect|below|qualifier|^event$")
_MARKS_A_LIMIT = re.compile(
    r"(?i)[<>≤≥]=? ?([a-z]*)$|b?lo[dq]$|blq$|bdl$|n\.?d\.?$|below|(left.|right.)?censored|no[nt].detect"
)


class Observations(NamedTuple):
    y: "pandas.DataFrame"
    group: np.ndarray


def _limits(column: Column) -> None:
    marks = column.levels
    hinted = _SPEAKS_OF_LIMITS.search(column.name) or any(map(_MARKS_A_LIMIT.match, marks[:4]))
    if 1 < len(marks) <= 4 and hinted:
        raise column.ask(
            "it seems to mark values as censored, or as below a limit. A mixture takes each value as exact, "
            "and to leave those rows out would bias it; for censored times, fit survival",
            unless="every value is exact",
        )


def _notes_on_gaps(table: Sheet, gaps: Booleans, fate: str) -> list[str]:
    if not gaps.any():
        return []
    note = f"{gaps.sum():,} of {len(gaps):,} rows lack a value {fate}: {table.rows_at(gaps)}"
    table.remarks.append(f"{note}.")
    return [note]


def _from_columns(table: Sheet, left_out: list[str]) -> Observations:
    """A column for each group. `left_out` are values, as of a heap."""
    import pandas

    for column in table.having(""):  # row names too
        guards.summaries(column)
    guards.guard(table, guards.mixed_variables, _limits)
    if not (columns := table.having("value")):
        doubt_names(columns := numeric_columns(table, table.unexplained()))
        for column in columns:
            column.role = "value"
    groups = read_labels(columns, _GROUP, across=True)
    values = read_numbers(columns, signed=True, gaps=True).T
    group, row = np.nonzero(np.isfinite(values) & ~np.isin(values, numerals.values(left_out, ".")))
    table.limit("values", len(row), MOST_MEASUREMENTS)
    y = pandas.DataFrame({"value": values[group, row]}, table.rows[row])
    marked = np.any([column.gaps & (column.codes > 0) for column in columns], axis=0)
    y.attrs["notes"] = _notes_on_gaps(table, marked, "in some group")
    return Observations(y, np.take(groups.names, group))


def _from_rows(table: Sheet) -> Observations:
    import pandas

    assign_usual(table, _VALUE)
    labels = candidates(table, _GROUP)
    if table.having("value") or any(column.numeric == 0 for column in labels):
        assign_usual(table, _GROUP)  # or else Treatment may head one group's values
    wide = {} if table.having("group") else {flag("groups-in", "columns"): "each column is a group"}
    if wide and not table.having("value") and not labels:
        raise table.ask(f"no column names the groups; {table.describe()}", wide)
    columns = require(table, _VALUE, wide)
    naming = require(table, _GROUP)
    table.limit("columns of values", len(columns), MOST_COLUMNS)
    guards.guard(table, guards.mixed_variables, _limits)  # first, since a limit may leave a gap
    gaps = np.any([column.gaps for column in columns], axis=0)
    if gaps.all():
        raise table.ask(f"no row has a value in each of {listed(headers(columns))}")
    notes = _notes_on_gaps(table, gaps, "and are left out")
    table.keep(~gaps)

    groups = read_labels(naming, _GROUP)
    copies = read_copies(table)
    table.limit("observations", copies.sum(), MOST_MEASUREMENTS)
    y = pandas.DataFrame(read_numbers(columns, signed=True), table.rows, headers(columns))
    y.attrs["notes"] = notes
    guards.guard(table, *guards.OF_SUBJECTS)
    rows = np.repeat(np.arange(len(y)), copies.astype(int))
    return Observations(y.iloc[rows], np.take(groups.names, groups.codes[rows]))


def read_measurements(
    path: File,
    *,
    value: Names | None = None,
    group: str | None = None,
    count: str | None = None,
    groups_in: str | None = None,
    **layout: Unpack[Layout],
) -> Observations:
    r"""The values `y` and the `group` of each, in a table with a row for each observation.

    Further columns are passed over, unless they suggest frequencies, several units or variables, limits of
    detection, or several rows for one subject. Rows that lack a value are left out, with a warning.

    Parameters
    ----------
    path : str or path
        Of a text file, or a workbook.
    value : str, or several of them, optional
        The columns of measurements, if there is none called "value".
    group : str, optional
    count : str, optional
        A column with the number of observations that each row stands for.
    groups_in : {"columns"}, optional
        For a table with a column for each group, of any length. `value` then chooses among those.
    **layout
        `where`, `ignore`, `header`, `sheet`, `encoding`, `decimal` and `thousands`, as for `read_species`.

    Returns
    -------
    Observations
        A named tuple of `y`, a data frame whose index has the rows' numbers in the file, and `group`.

    Raises
    ------
    ValueError
        If a cell is wrong, or the file has two readings. The message names the cause, and each reading.

    See Also
    --------
    crvdep.fit_mixture : Takes both.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from crvdep.datasets import read_measurements
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "lakes.csv")
    ...     _ = path.write_text("Lake;Celsius\nNorth;-1,5\nSouth;4\nSouth;6\n")
    ...     y, group = read_measurements(path, value="Celsius", group="Lake")
    >>> print(y["Celsius"].tolist(), group)
    [-1.5, 4.0, 6.0] ['North' 'South' 'South']
    """
    left_out = []
    if groups_in is not None:
        one_of("groups_in", groups_in, ("columns",))
        if group is not None or count is not None:
            raise ValueError(
                "group and count name columns of a table with a row for each value; drop groups_in"
            )
        layout["where"] = where = dict(layout.get("where") or {})
        left_out = several(where.pop("value!", None))
    with reading(path, layout, {"value": value, "group": group, "count": count}, MOST_MEASUREMENTS) as table:
        y, groups = _from_columns(table, left_out) if groups_in else _from_rows(table)
    for note in y.attrs["notes"]:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return Observations(y.rename_axis("row"), groups)
