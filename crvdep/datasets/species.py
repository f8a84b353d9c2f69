"""A user's table of species, and which way it lies."""

from typing import TYPE_CHECKING, NoReturn, Unpack

from ..core.arguments import one_of
from ..posterior.fitting.limits import MOST_OBSERVATIONS
from .abundances import Abundances
from .covariates import GROUP_NAMES
from .grid import File
from .layout import Layout, read_sheet
from .long import long_table
from .names import Names, listed, plain
from .questions import Reading, flag
from .roles import assign_given, assign_usual, called, require
from .sheet import Sheet
from .wide import wide_table

if TYPE_CHECKING:
    import pandas

_NAMES = {"species": ("species", "taxon", "otu id"), "group": GROUP_NAMES}
_COUNT_NAMES = "count", "abundance", "n"
_FEW_NUMBERS = 3  # columns, as many as a long table has, or as lead the counts of a wide one


def _among_counts(sheet: Sheet) -> list[int]:
    """Columns of numbers after the first few, in a table that is mostly such. Their names are mere words."""
    numeric = [k for k in sheet.free() if sheet.has_only_numbers(k)]
    many = len(numeric) > 2 * _FEW_NUMBERS
    most = 2 * len(numeric) > len(sheet.headers)
    return numeric[_FEW_NUMBERS:] if many and most else []


def _assign_names(sheet: Sheet, role: str) -> None:
    """A usual name counts only in a column that could name things; and of two, text goes before numbers."""
    columns = called(sheet, _NAMES[role])
    if role in sheet.roles or not columns:
        return
    candidates = [k for k in columns if not sheet.has_only_numbers(k)]
    if not candidates:
        candidates = sorted(set(columns).difference(_among_counts(sheet)))
    assign_usual(sheet, role, _NAMES[role], among=candidates)


def _ask_which_way(sheet: Sheet, cause: str) -> NoReturn:
    numeric = sheet.free_numbers()
    readings = []
    if numeric:
        examples = listed(sheet.headers_of(numeric[:3]))
        readings.append(Reading(flag("groups-in", "rows"), f"the species are {examples}, …"))
        readings.append(Reading(flag("groups-in", "columns"), f"the groups are {examples}, …"))
    texts = [k for k in sheet.free() if not sheet.has_numbers(k)]
    could_be_species = [k for k in texts if sheet.has_repeats(k)]
    if not could_be_species and not numeric:
        could_be_species = texts
    readings += [sheet.to_assign("species", k, "each row is an observation") for k in could_be_species]
    sheet.ask(f"{cause}, so it does not show which way it lies; {sheet.describe_headers()}", readings)


def _has_a_row_for_each_group(sheet: Sheet, said_species: bool) -> bool:
    """For a table with columns for the group and the species: whether the latter really have counts."""
    species = sheet.roles["species"]
    if not all(map(sheet.has_only_numbers, species)) or sheet.has_repeats(sheet.roles["group"][0]):
        return False
    if len(species) > 1:
        return True
    if not said_species:
        name = sheet.headers[species[0]]
        in_rows = flag("groups-in", "rows")
        readings = [
            Reading(in_rows, "it has the counts of a species of that name"),
            Reading(f"{in_rows} {flag('ignore', name)}", "it has neither"),
            Reading(flag("species", name), "it has the codes of species"),
        ]
        sheet.ask("these numbers may be counts, or the codes of species", readings, species[0])
    return False


def _has_a_column_for_each_group(sheet: Sheet) -> bool:
    """For a table with a column for the species, and none for the group."""
    numeric = sheet.free_numbers()
    species = {tuple(parts) for parts in sheet.cells[:, sheet.roles["species"]].tolist()}
    if len(species) < len(sheet.rows) or len(numeric) < 2:
        return False
    if len(numeric) <= _FEW_NUMBERS and any(plain(sheet.headers[k]) in _COUNT_NAMES for k in numeric):
        return False
    # pandas names both axes in one column, and the user has left out the row with the second name.
    if any(plain(value) in GROUP_NAMES for value in sheet.where_values):
        _ask_which_way(sheet, "its first column is headed by both the species and the sites")
    return True


def _inferred_groups_in(sheet: Sheet, said_species: bool, said_count: bool) -> str | None:
    """Whether the groups are in the "rows" or the "columns" of a wide table; None for a long one."""
    if said_count:
        require(sheet, "species", "the species", sheet.free())
    if "species" not in sheet.roles:
        if "group" not in sheet.roles:
            _ask_which_way(sheet, "no column is called 'site' or 'species'")
        return "rows"
    if "group" in sheet.roles:
        return "rows" if _has_a_row_for_each_group(sheet, said_species) else None
    return "columns" if not said_count and _has_a_column_for_each_group(sheet) else None


def _table(sheet: Sheet, groups_in: str | None, said_species: bool, said_count: bool) -> Abundances:
    if groups_in is None:
        _assign_names(sheet, "species")
        _assign_names(sheet, "group")
        groups_in = _inferred_groups_in(sheet, said_species, said_count)
    elif said_count:
        raise ValueError(
            "count is for a table with a row for each count, and groups_in for one with a cell for each"
        )
    else:
        _assign_names(sheet, "group" if groups_in == "rows" else "species")

    if groups_in is not None:
        return wide_table(sheet, groups_in)
    assign_usual(sheet, "count", _COUNT_NAMES)
    return long_table(sheet, add_up=said_count)


def species_in(
    sheet: Sheet,
    group: str | None = None,
    species: Names | None = None,
    count: str | None = None,
    groups_in: str | None = None,
) -> "pandas.DataFrame":
    import pandas

    if groups_in is not None:
        one_of("groups_in", groups_in, ("rows", "columns"))
    if groups_in == "columns" and group is not None:
        raise ValueError(
            "group names a column of names, but with groups_in='columns' the names are in the header"
        )
    assign_given(sheet, {"group": group, "species": species, "count": count})
    table = _table(sheet, groups_in, said_species=species is not None, said_count=count is not None)
    sheet.limit("observations", table.counts.sum(), MOST_OBSERVATIONS)
    frame = pandas.DataFrame(table.counts.astype(int), index=table.groups, columns=table.species)
    frame.attrs["labels"] = table.labels
    return frame.rename_axis(index="group", columns="species")


def read_species(
    path: File,
    *,
    group: str | None = None,
    species: Names | None = None,
    count: str | None = None,
    groups_in: str | None = None,
    **layout: Unpack[Layout],
) -> "pandas.DataFrame":
    r"""The counts in a table, with a row for each group and a column for each species.

    The file may have a cell for each group and species, either way round, or a row for each observation or
    count. Where it has two readings, the error gives the keywords for each. Names are text, in the order of
    the file. The limits are 300 groups, 20,000 species and ten million observations.

    Parameters
    ----------
    path : str or path
        Of a text file, or a workbook: xlsx, xls or ods.
    group, count : str, optional
        The columns' names, if they are not site and count, or the others that the manual lists. Once `count`
        is named, several counts of one species in one group are added up.
    species : str or several, optional
        The columns that together name a species; or, if the groups are in the rows, those with its counts.
    groups_in : {"rows", "columns"}, optional
        For a table with a cell for each group and species.
    **layout
        `where` keeps the rows whose cells have some text, as in `{"year": "2024"}`, or one of a list; a
        final ! turns it round, as in `{"site!": "All"}`. `ignore` names columns to pass over, and `""` among
        them vouches for the rest of the table. `header`, `sheet`, `encoding`, `decimal` and `thousands` are
        as in pandas, but by default titles above the header are passed over.

    Returns
    -------
    pandas.DataFrame
        If the file has a row for each group, `attrs["labels"]` has each column of text, such as a habitat,
        as a dictionary from group to text.

    Raises
    ------
    ValueError
        If a cell is wrong, or the file has two readings. The message names the cause, and each reading.

    See Also
    --------
    crvdep.fit_species : Takes this table.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from crvdep.datasets import read_species
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "woods.csv")
    ...     _ = path.write_text("tree,north,south\noak,2,0\nash,0,1\n")
    ...     read_species(path, groups_in="columns").to_dict("index")
    {'north': {'oak': 2, 'ash': 0}, 'south': {'oak': 0, 'ash': 1}}
    """
    return species_in(read_sheet(path, **layout), group, species, count, groups_in)
