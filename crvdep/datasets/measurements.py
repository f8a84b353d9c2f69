"""A user's measurements in groups, for a mixture."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from ..models.validation import MOST_POSTERIOR_GROUPS
from ..posterior.mixture.data import MOST_COLUMNS, MOST_OBSERVATIONS
from .cells import read_labels, read_numbers
from .grid import File
from .layout import Layout, read_sheet
from .names import MISSING, Names, listed
from .roles import assign_given, assign_usual, require
from .sheet import Sheet
from .totals import refuse_a_summary_row

if TYPE_CHECKING:
    import pandas

_GROUP_NAMES = "group", "arm", "treatment", "site", "hospital"
_VALUE_NAMES = "value", "y", "measurement"


class Observations(NamedTuple):
    y: "pandas.DataFrame"
    group: np.ndarray


def _drop_gaps(sheet: Sheet, columns: Sequence[int]) -> list[str]:
    """Leave out the rows that lack a value, and say which."""
    gaps = np.isin(sheet.cells[:, columns], list(MISSING)).any(axis=1)
    if not gaps.any():
        return []
    if gaps.all():
        sheet.refuse(f"no row has a value in each of {listed(sheet.headers_of(columns))}")
    rows = ", ".join(map(str, sheet.rows[gaps][:10])) + ", …" * int(gaps.sum() > 10)
    note = f"{gaps.sum():,} of {len(sheet.rows):,} rows lack a value and are left out: row {rows}"
    sheet.cells = sheet.cells[~gaps]
    sheet.rows = sheet.rows[~gaps]
    sheet.remarks.append(f"{note}.")
    return [note]


def measurements_in(sheet: Sheet, value: Names | None = None, group: str | None = None) -> Observations:
    import pandas

    assign_given(sheet, {"value": value, "group": group})
    assign_usual(sheet, "value", _VALUE_NAMES)
    assign_usual(sheet, "group", _GROUP_NAMES)
    require(sheet, "value", "the measurements", sheet.free_numbers())
    repeating = [
        k
        for k in sheet.free_data()
        if len(sheet.distinct(k)) <= min(len(sheet.rows) - 1, MOST_POSTERIOR_GROUPS)
    ]
    naming_column = require(sheet, "group", "the groups' names", repeating)
    columns = sheet.roles["value"]
    if len(set(columns)) < len(columns):
        sheet.refuse("value names one column twice")
    sheet.limit("columns of values", len(columns), MOST_COLUMNS)
    sheet.limit("rows", len(sheet.rows), MOST_OBSERVATIONS)

    notes = _drop_gaps(sheet, columns)
    values = read_numbers(sheet, columns, signed=True)
    groups = read_labels(sheet, [naming_column])
    refuse_a_summary_row(sheet, naming_column, groups)
    sheet.limit("groups", len(set(groups)), MOST_POSTERIOR_GROUPS)
    y = pandas.DataFrame(values, pandas.Index(sheet.rows, name="row"), sheet.headers_of(columns))
    y.attrs["notes"] = notes
    return Observations(y, np.array(groups))


def read_measurements(
    path: File, *, value: Names | None = None, group: str | None = None, **layout: Unpack[Layout]
) -> Observations:
    r"""The values `y` and the `group` of each, in a table with a row for each observation.

    Further columns are passed over. Rows that lack a value are left out, with a warning that names them.

    Parameters
    ----------
    path : str or path
        Of a text file, or a workbook.
    value : str, or several of them, optional
        The columns of measurements, if there is none called "value".
    group : str, optional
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
    data = measurements_in(read_sheet(path, **layout), value, group)
    for note in data.y.attrs["notes"]:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return data
