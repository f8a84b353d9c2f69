"""A user's table of species, and which way it lies."""

from typing import TYPE_CHECKING, Unpack

import numpy as np

from ..core.arguments import one_of
from ..posterior.fitting.limits import MOST_OBSERVATIONS
from .grid import File
from .long import long_table
from .questions import Reading, flag
from .sheet import Layout, Names, Sheet, listed, plain, read_sheet
from .wide import GROUP, Abundances, wide_table

if TYPE_CHECKING:
    import pandas

_SPECIES = "species", "taxon", "otu id"
_COUNT = "count", "abundance", "n"


def _among_counts(sheet: Sheet) -> set[int]:
    """Columns of numbers after the first few, in a table that is mostly such. Their names are mere words."""
    numeric = [k for k in sheet.free() if np.isfinite(sheet.rough(k)).all()]
    return set(numeric[3:]) if len(numeric) > 6 and 2 * len(numeric) > len(sheet.headers) else set()


def _take_usual(sheet: Sheet, usual: dict[str, tuple[str, ...]]) -> None:
    """A usual name counts only in a column that could name things; and of two, text goes before numbers."""
    for role, names in usual.items():
        called = [k for k in sheet.free() if plain(sheet.headers[k]) in names]
        if role in sheet.uses or not called:
            continue
        texts = [k for k in called if not np.isfinite(sheet.rough(k)).all()]
        mere_words = set(called).difference(texts) if texts else _among_counts(sheet).intersection(called)
        sheet.ignored |= mere_words
        sheet.take({}, {role: names})
        sheet.ignored -= mere_words


def _ask_which_way(sheet: Sheet, cause: str) -> None:
    free = sheet.free()
    texts = [k for k in free if not sheet.has_numbers(k)]
    numeric = [sheet.headers[k] for k in free if sheet.has_numbers(k) and not sheet.is_row_names(k)]
    repeating = [k for k in texts if len(sheet.distinct(k)) < len(sheet.rows)]
    readings = []
    if numeric:
        readings.append(Reading(flag("groups-in", "rows"), f"the species are {listed(numeric[:3])}, …"))
        readings.append(Reading(flag("groups-in", "columns"), f"the groups are {listed(numeric[:3])}, …"))
    if repeating or not numeric:
        readings += [
            Reading(flag("species", sheet.headers[k]), "each row is an observation")
            for k in repeating or texts
        ]
    sheet.ask(
        f"{cause}, so it does not show which way it lies; {sheet.naming()}",
        readings,
    )


def _table(sheet: Sheet, groups_in: str | None, said_species: bool, said_count: bool) -> Abundances:
    if groups_in is not None:
        if said_count:
            raise ValueError(
                "count is for a table with a row for each count, and groups_in for one with a cell for each"
            )
        _take_usual(sheet, {"group": GROUP} if groups_in == "rows" else {"species": _SPECIES})
        return wide_table(sheet, groups_in)

    _take_usual(sheet, {"species": _SPECIES, "group": GROUP})
    if "species" not in sheet.uses:
        if said_count:
            sheet.require("species", "the species", sheet.free())
        if "group" not in sheet.uses:
            _ask_which_way(sheet, "no column is called 'site' or 'species'")
        return wide_table(sheet, "rows")

    species = sheet.uses["species"]
    coded = all(np.isfinite(sheet.rough(k)).all() for k in species)
    if "group" in sheet.uses:
        one_row_each = len(sheet.distinct(sheet.uses["group"][0])) == len(sheet.rows)
        if coded and one_row_each and len(species) > 1:
            return wide_table(sheet, "rows")
        if coded and one_row_each and not said_species:
            name = sheet.headers[species[0]]
            readings = [
                Reading(flag("groups-in", "rows"), "it has the counts of a species of that name"),
                Reading(f"{flag('groups-in', 'rows')} {flag('ignore', name)}", "it has neither"),
                Reading(flag("species", name), "it has the codes of species"),
            ]
            sheet.ask("these numbers may be counts, or the codes of species", readings, species[0])
    else:
        numeric = [k for k in sheet.free() if sheet.has_numbers(k) and not sheet.is_row_names(k)]
        once_each = len(set(map(tuple, sheet.cells[:, species].tolist()))) == len(sheet.rows)
        counted = said_count or (len(numeric) < 4 and any(plain(sheet.headers[k]) in _COUNT for k in numeric))
        if once_each and len(numeric) > 1 and not counted:
            if set(map(plain, sheet.conditions)).intersection(GROUP):  # pandas names both axes in one column
                _ask_which_way(sheet, "its first column is headed by both the species and the sites")
            return wide_table(sheet, "columns")
    sheet.take({}, {"count": _COUNT})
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
    sheet.take({"group": group, "species": species, "count": count}, {})
    table = _table(sheet, groups_in, species is not None, count is not None)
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
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "woods.csv")
    ...     _ = path.write_text("tree,north,south\noak,2,0\nash,0,1\n")
    ...     read_species(path, groups_in="columns").to_dict("index")
    {'north': {'oak': 2, 'ash': 0}, 'south': {'oak': 0, 'ash': 1}}
    """
    return species_in(read_sheet(path, **layout), group, species, count, groups_in)
