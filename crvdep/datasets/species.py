"""A user's table of species, and which way it lies."""

from typing import TYPE_CHECKING, Unpack

import numpy as np

from ..core.arguments import one_of
from ..core.arrays import Array
from ..posterior.fitting.limits import MOST_GROUPS, MOST_OBSERVATIONS, MOST_SPECIES
from . import guards
from .cells import Labels, numbered, read_copies, read_labels, read_numbers
from .grid import File
from .layout import Layout
from .names import Names, listed, plain
from .questions import flag
from .reading import reading
from .roles import Role, assign_usual, require
from .sheet import UNNAMED, Column, Sheet, headers, offers, repeats
from .totals import refuse_totals
from .wide import assign_counts

if TYPE_CHECKING:
    import pandas

_SPECIES = Role("species", ("species", "taxon", "otu id"), "the species", MOST_SPECIES)
_GROUP = Role(
    "group", ("site", "plot", "sample", "station", "group", "clinic", "hospital"), "the groups", MOST_GROUPS
)
_COUNT = Role("count", ("count", "abundance", "n"), "the counts")
_FEW_NUMBERS = 3  # columns, as many as a long table has, or as lead the counts of a wide one
_ABSENCE = {"absent", "absence", "not detected", "false", "no"}
_LEAST_COMPLETE = 4  # rows. A shorter list has every species at every site too easily
_OBSERVATIONS = "each row is an observation"


def _could_be_species(table: Sheet) -> list[Column]:
    return [column for column in table.unexplained() if not column.numeric]


def _which_way(table: Sheet, said_species: bool) -> str | None:
    """Whether the groups are in the "rows" or the "columns" of a wide table; None for a long one."""
    species, groups = table.having("species"), table.having("group")
    numeric = [column for column in table.unexplained() if column.numeric]
    if not species and groups and numeric:
        return "rows"
    if not species:
        examples = listed(headers(numeric[:3]))
        ways = {
            flag("groups-in", "rows"): f"the species are {examples}, …",
            flag("groups-in", "columns"): "those are the groups",
        }
        texts = [column for column in _could_be_species(table) if not numeric or repeats(column.codes).any()]
        cause = f"its headers do not show which way it lies; {table.describe()}"
        raise table.ask(cause, (ways if numeric else {}) | offers("species", texts, _OBSERVATIONS))
    if groups:
        counts = all(column.numeric == 1 for column in species) and not repeats(groups[0].codes).any()
        if counts and not said_species:
            as_codes = species[0].to_be("species", "they are codes")
            readings = {flag("groups-in", "rows"): "they are counts"} | as_codes
            raise species[0].ask("these numbers may be counts, or the codes of species", readings)
        return "rows" if counts and len(species) > 1 else None
    long = len(numeric) <= _FEW_NUMBERS and any(column.name in _COUNT.usual for column in numeric)
    again = repeats(*(column.codes for column in species))
    return None if long or len(numeric) < 2 or again.any() else "columns"


def _column_of_names(table: Sheet) -> Column | None:
    """The first column if it has text; or text that follows row names; or else R's row names."""
    free = table.having("")[:2]
    for column in free:
        if column.numeric < 1:
            return column
        if not column.explained:
            break
    return free[0] if free and free[0].header.startswith(UNNAMED) else None


def _row_names(table: Sheet, role: Role) -> Labels:
    if not table.having(role.name):
        if not (names := _column_of_names(table)):
            return numbered(table, role)
        names.role = role.name
    labels = read_labels(table.having(role.name), role)
    again = repeats(labels.codes)
    if again.any():
        readings = guards.ways_to_keep_one(table, labels.codes)
        if role is _GROUP:
            readings |= offers("species", _could_be_species(table) or table.unexplained()[:3], _OBSERVATIONS)
        fault = f"is also in an earlier row; give each {role.name} one row"
        labels.columns[0].refuse(again, fault, readings, unless=f"each row is a {role.name} of its own")
    return labels


def _wide(table: Sheet, groups_in: str, any_word: bool) -> tuple[Labels, Labels, Array]:
    down, across = (_GROUP, _SPECIES) if groups_in == "rows" else (_SPECIES, _GROUP)
    rows = _row_names(table, down)
    if not table.having(across.name):
        assign_counts(table, across.name, any_word)
    columns = read_labels(table.having(across.name), across, across=True)
    counts = read_numbers(columns.columns, whole=True)
    return (rows, columns, counts) if groups_in == "rows" else (columns, rows, counts.T)


def _genus(column: Column) -> None:
    """An epithet alone would merge the species of several genera."""
    table = column.table
    epithets = table.having("species")[0]
    just_before = table.columns.index(epithets) - table.columns.index(column) == 1
    words = just_before and all(x.isalpha() and x.islower() for x in epithets.levels)
    if column.name == "genus" or (words and all(x.isalpha() and x.istitle() for x in column.levels)):
        merged = repeats(epithets.codes) & ~repeats(epithets.codes, column.codes)
        readings = {flag("species", column.header, epithets.header): "they name a species together"}
        fault = f"has several values of {column.header!r}, so it may be several species"
        epithets.refuse(merged, fault, readings | column.to_be("ignore", "it is one"))


def _absences(column: Column, complete: bool) -> None:
    """In a `complete` list of every species at every site, something must tell the absent ones."""
    codes = column.levels
    if (len(codes) <= 4 and _ABSENCE.intersection(map(plain, codes))) or (complete and len(codes) == 2):
        cause = "some rows may record that a species was absent"
        raise column.ask(cause, column.to_keep(), unless="every row is a sighting")


def _long(table: Sheet, add_up: bool) -> tuple[Labels, Labels, Array]:
    """With `add_up`, a species may have several counts at one site."""
    assign_usual(table, _COUNT)
    groups, species = (read_labels(require(table, role), role) for role in (_GROUP, _SPECIES))
    guards.guard(table, _genus, guards.frequencies, guards.subtotals)
    copies = read_copies(table)
    counts = np.zeros((len(groups.names), len(species.names)))
    np.add.at(counts, (groups.codes, species.codes), copies)
    again = repeats(groups.codes, species.codes)
    complete = not table.having("count") and not again.any() and len(again) == counts.size >= _LEAST_COMPLETE
    if copies.all():  # or else the zeros record the absences
        guards.guard(table, lambda column: _absences(column, complete))
    if table.having("count") and again.any():
        (column,) = table.having("count")
        if not add_up:
            ways = guards.ways_to_keep_one(table, groups.codes, species.codes)
            cause = "this species also has a count for this group in an earlier row"
            raise column.ask(cause, column.to_be("count", "adds them up") | ways, again)
        table.remarks.append("Several counts of one species in one group are added up.")
    return groups, species, counts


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
    import pandas

    if groups_in is not None:
        one_of("groups_in", groups_in, ("rows", "columns"))
        if count is not None or (groups_in == "columns" and group is not None):
            raise ValueError(
                "count, or a column of groups, does not go with this groups_in; drop one of them"
            )
    with reading(path, layout, {"group": group, "species": species, "count": count}) as table:
        # Among many columns of counts, a header is a mere word.
        numeric = [column for column in table.columns if column.numeric == 1]
        many = len(numeric) > max(2 * _FEW_NUMBERS, len(table.columns) / 2)
        words = set(numeric[_FEW_NUMBERS:] if many else [])
        roles = {"rows": [_GROUP], "columns": [_SPECIES], None: [_SPECIES, _GROUP]}[groups_in]
        assign_usual(table, *roles, among=[column for column in table.columns if column not in words])
        way = groups_in or (None if count else _which_way(table, said_species=species is not None))
        groups, names, counts = (
            _wide(table, way, groups_in is not None) if way else _long(table, count is not None)
        )
        table.limit("observations", counts.sum(), MOST_OBSERVATIONS)
        if way or table.having("count"):
            refuse_totals(groups, counts)
            refuse_totals(names, counts.T)
        frame = pandas.DataFrame(counts.astype(int), groups.names, names.names)
        described = table.unexplained() if way == "rows" else []
        frame.attrs["labels"] = {x.header: dict(zip(groups.names, x.cells, strict=True)) for x in described}
        return frame.rename_axis(index="group", columns="species")
