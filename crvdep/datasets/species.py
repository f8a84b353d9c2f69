"""A user's table of species: a row for each site, or a row for each observation."""

import re
import reprlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..numerics.estimate import Array
from ..posterior.fitting.limits import MOST_GROUPS, MOST_OBSERVATIONS, MOST_SPECIES
from .sheet import TOTAL, File, Sheet, is_number, plain, read_sheet

if TYPE_CHECKING:
    import pandas

_PLACES = (
    "site",
    "plot",
    "sample",
    "station",
    "quadrat",
    "transect",
    "stand",
    "trap",
    "location",
    "clinic",
    "hospital",
    "centre",
    "center",
)
_SITE = (*(place + end for place in _PLACES for end in ("", "s", "id", " id", " name", " code")), "group")
_SPECIES = ("species", "species name", "species code", "scientific name", "taxon", "taxa", "sp", "spp", "otu")
_COUNT = ("count", "counts", "n", "abundance", "individuals", "number", "freq", "frequency")
#: Headers under which whole numbers describe a site, and count no species.
_COVARIATE = re.compile(
    r"x|y|n|no|date|day|time|block|rep|row|index|unnamed \d+|alt( m)?|lat|long?|temp( c)?|count|number|"
    r"(.* )?(id|year|yr|month|week|season|visit|replicate|treatment|habitat|zone|age|effort|richness|"
    r"abundance|individuals|elev|elevation|altitude|depth|area|slope|aspect|distance|latitude|longitude|utm|"
    r"easting|northing|ph|temperature|rainfall|precipitation|moisture|salinity|cover)( .*)?"
)
_LIKE_A_SITE = re.compile(rf"({'|'.join(_PLACES)})[ ._-]?\w{{1,3}}|[xps]?\d+", re.IGNORECASE)
_LIKE_A_SPECIES = re.compile(r"[A-Z][a-z]+[ ._][a-z]{2}.*|(?i:sp|species|otu|asv)[ ._]?\d+")


class _Table(NamedTuple):
    sites: list[str]
    species: list[str]
    counts: Array
    labels: dict[str, dict[str, str]]


def _mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(name)) for name in names) > len(names)


def _check_size(sheet: Sheet, sites: Sequence[str], species: Sequence[object]) -> None:
    sheet.limit("groups", len(sites), MOST_GROUPS)
    sheet.limit("species", len(species), MOST_SPECIES)


def _from_observations(sheet: Sheet, name: int) -> _Table:
    site, count = sheet.find(_SITE), sheet.find(_COUNT)
    if site is None:
        sheet.refuse(
            "the rows are species, but no column is called 'site'. If the columns are sites, transpose the "
            "table; if each row is an observation, call the column of its site 'site'",
            name,
        )
    for k, header in enumerate(sheet.headers if count is None else []):
        if k not in (site, name) and (header or k) and any(map(is_number, set(sheet.columns[k]))):
            sheet.refuse("call this column 'count' if it has counts, or else delete it", k)
    pairs = list(zip(sheet.labels(site), sheet.labels(name), strict=True))
    sites, species = ({x: k for k, x in enumerate(dict.fromkeys(sheet.columns[c]))} for c in (site, name))
    _check_size(sheet, list(sites), list(species))
    first: dict[tuple[str, str], int] = {}
    for place, pair in enumerate(pairs if count is not None else []):
        if (earlier := first.setdefault(pair, place)) != place:
            cause = f"{pair[1]!r} at {pair[0]!r} also has a count in row {sheet.rows[earlier]}"
            sheet.refuse(f"{cause}; add them up, or delete one", None, place)
    counts = np.zeros((len(sites), len(species)))
    cells = [sites[x] for x, _ in pairs], [species[x] for _, x in pairs]
    np.add.at(counts, cells, 1 if count is None else sheet.numbers(count, whole=True))
    return _Table(list(sites), list(species), counts, {})


def _site_column(sheet: Sheet) -> int:
    """The column that names the sites, unless the table seems to lie the other way."""
    site = sheet.find(_SITE)
    if site is None and sheet.headers[0]:
        sheet.refuse(
            "the first row must call one column 'site', with a row for each site and a column for each "
            f"species, got {reprlib.repr(sheet.headers)}"
        )
    names, headers = sheet.columns[site or 0], sheet.headers[1:]
    signs = _mostly(_LIKE_A_SITE, headers), _mostly(_LIKE_A_SPECIES, names)
    if (any if site is None else all)(signs) and not _mostly(_LIKE_A_SPECIES, headers):
        sheet.refuse(
            f"the rows ({names[0]!r}, …) look like species and the columns ({headers[-1]!r}, …) like sites. "
            "Transpose the table" + (", or write 'site' in its first cell if it is right" * (site is None))
        )
    return site or 0


def _species_columns(sheet: Sheet, others: list[int]) -> list[int]:
    """Those with a number in them, so that a typo cannot turn a species into a label."""
    found = [k for k in others if any(map(is_number, sheet.columns[k]))]
    first: dict[str, int] = {}
    for k in found:
        header = sheet.headers[k]
        if TOTAL.fullmatch(key := plain(header)) or _COVARIATE.fullmatch(key) or key in _SITE:
            sheet.refuse("these numbers do not seem to count a species; delete the column, or rename it", k)
        if first.setdefault(header.casefold(), k) != k:
            sheet.refuse("this species has two columns; add them up, or delete one", k)
    if not found:
        sheet.refuse("no column has counts, and none is called 'species'")
    for k in sorted(set(others).difference(found)):
        if found[0] < k < found[-1] and any(sheet.columns[k]):
            before = sheet.headers[max(j for j in found if j < k)]
            sheet.refuse(
                f"text stands between columns of numbers. If {before!r} is a species, move this column to "
                "the front; if not, delete that one",
                k,
            )
    return found


def _from_sites(sheet: Sheet) -> _Table:
    site = _site_column(sheet)
    # A first column without a name has R's row names.
    others = [k for k, header in enumerate(sheet.headers) if k != site and (header or k)]
    sites = sheet.labels(site, once="give each site one row, or call the column of species 'species'")
    columns = _species_columns(sheet, others)
    _check_size(sheet, sites, columns)
    counts = np.column_stack([sheet.numbers(k, whole=True) for k in columns])
    for lines, column, place in ((counts, None, -1), (counts.T, columns[-1], None)):
        if len(lines) > 2 and lines[-1].sum() >= 10 and np.array_equal(lines[-1], lines[:-1].sum(axis=0)):
            sheet.refuse("this is the sum of the others; delete it, or move it if it is data", column, place)
    labels = {
        sheet.headers[k]: dict(zip(sites, sheet.columns[k], strict=True))
        for k in sorted(set(others).difference(columns))
    }
    return _Table(sites, [sheet.headers[k] for k in columns], counts, labels)


def read_species(path: File) -> "pandas.DataFrame":
    r"""The counts in a CSV file, with a row for each group and a column for each species.

    The file has a column called site (or plot, sample, group, …), and one of two layouts:

    - a row for each site and a column for each species. Columns of text, such as a habitat, go to
      `attrs["labels"]`, each as a dictionary from site to text;
    - a row for each observation, with a column called species and perhaps one called count.

    Names are text, in the order of the file. The limits are 300 groups, 20,000 species and ten million
    observations.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    ValueError
        If the file is ambiguous or a cell is wrong. The message names the row and the cause.

    See Also
    --------
    crvdep.fit_species : Takes this table.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "woods.csv")
    ...     _ = path.write_text("site,species\nnorth,oak\nnorth,oak\nsouth,ash\n")
    ...     read_species(path).to_dict("index")
    {'north': {'oak': 2, 'ash': 0}, 'south': {'oak': 0, 'ash': 1}}
    """
    import pandas

    sheet = read_sheet(path)
    name = sheet.find(_SPECIES)
    table = _from_sites(sheet) if name is None else _from_observations(sheet, name)
    if name is not None and len(table.sites) == len(sheet.rows) and all(map(is_number, table.species)):
        sheet.refuse("this may be a count or the code of a species; give it the species' name", name)
    sheet.limit("observations", table.counts.sum(), MOST_OBSERVATIONS)
    frame = pandas.DataFrame(table.counts.astype(int), index=table.sites, columns=table.species)
    frame.attrs["labels"] = table.labels
    return frame.rename_axis(index="group", columns="species")
