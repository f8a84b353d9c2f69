"""A table of species with a cell for each group and species. Its groups are the rows, or the columns."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..posterior.fitting.limits import MOST_GROUPS, MOST_SPECIES
from .questions import Reading, flag
from .sheet import AS_IT_STANDS, MISSING, Sheet, plain, twins
from .subjects import refuse_a_repeated_name
from .totals import refuse_a_row_of_totals, total_among

GROUP = "site", "plot", "sample", "station", "group", "clinic", "hospital"
_LEADING = 20  # columns, among which a table describes its rows
_TOWERING = 50  # a column never below this, and twice all the others together, measures something
_YEARS = 1900, 2100
_HAS_YEARS = "seems to have years"
_HAS_RICHNESS = "has each row's number of species"
_OUTWEIGHS = "outweighs all the rest in every row"
_ALSO_AT_THE_END = _HAS_YEARS, _HAS_RICHNESS, _OUTWEIGHS
_LONG_RISE = 5  # rows, over which a first column does not rise by chance


class Abundances(NamedTuple):
    groups: list[str]
    species: list[str]
    counts: Array
    #: The columns of text, each from a group to its cell.
    labels: dict[str, dict[str, str]]


def require_size(sheet: Sheet, groups: int, species: int) -> None:
    """Before any counts are read."""
    sheet.limit("groups", groups, MOST_GROUPS)
    sheet.limit("species", species, MOST_SPECIES)


def _row_names(sheet: Sheet, role: str) -> list[str]:
    """By default, the first column of text; or R's row names; or else the rows are numbered."""
    if role not in sheet.uses:
        free = sheet.free()
        leading = [
            k
            for k in free[:2]
            if not np.isfinite(sheet.rough(k)).all() and (k == free[0] or sheet.is_row_names(free[0]))
        ]
        if not (found := leading or [k for k in free[:1] if sheet.headers[k].startswith("Unnamed: ")]):
            sheet.remarks.append("No column names the rows, so they are numbered.")
            return [str(k + 1) for k in range(len(sheet.rows))]
        sheet.use(role, found[0])
    names = sheet.labels(sheet.uses[role])
    if len(set(names)) < len(names):
        texts = [k for k in sheet.free() if not sheet.has_numbers(k)] or sheet.free()[:3]
        observations = [
            Reading(flag("species", sheet.headers[k]), "each row is an observation") for k in texts
        ]
        others = observations if role == "group" else []
        refuse_a_repeated_name(sheet, role, names, f"each row is a {role} of its own", others)
    return names


def _describes_the_rows(sheet: Sheet, column: int, others: Array) -> str | None:
    """Why a column at one end seems not to have counts. `others` has the columns of numbers further in."""
    own = sheet.rough(column)
    levels, times = np.unique(own, return_counts=True)
    if plain(sheet.headers[column]) in GROUP:
        return "has the name of a column of groups"
    if len(own) > 1 and np.all((_YEARS[0] <= own) & (own <= _YEARS[1])):
        return _HAS_YEARS
    if len(own) > 2 and others.shape[1] > 2 and np.array_equal(own, np.count_nonzero(others, axis=1)):
        return _HAS_RICHNESS
    if np.all(own == others.shape[1]) and others.shape[1] > 2:
        return "has the number of the columns after it"
    if sheet.is_row_names(column) or (len(own) >= _LONG_RISE and np.all(np.diff(own) > 0)):
        return "seems to number the rows"
    if len(own) >= _LONG_RISE and np.array_equal(levels, 1 + np.arange(len(levels))) and not np.ptp(times):
        return "seems to number blocks of rows" if len(levels) > 1 else None
    if np.all(own >= np.maximum(_TOWERING, 2 * np.nansum(others, axis=1))):
        return _OUTWEIGHS
    return None


def _bookkeeping(sheet: Sheet, columns: list[int], named_by: list[int]) -> dict[int, str]:
    """The columns of numbers that seem not to be counts, each with the reason."""
    numeric = set(columns)
    texts = [k for k in sheet.free() if k not in numeric and any(sheet.cells[:, k])]
    last_text = max((k for k in [*named_by, *texts] if k < columns[-1]), default=-1)
    doubts = {k: "stands apart from the counts" for k in columns if k < last_text}
    rest = [k for k in columns if k not in doubts]
    values = np.transpose([sheet.rough(k) for k in rest])
    for place, k in enumerate(rest[: min(len(rest) - 1, _LEADING)]):
        if (reason := _describes_the_rows(sheet, k, values[:, place + 1 :])) is None:
            break
        doubts[k] = reason
    for place in reversed(range(max(len(rest) - _LEADING, 2), len(rest))):
        if (reason := _describes_the_rows(sheet, rest[place], values[:, :place])) not in _ALSO_AT_THE_END:
            break
        doubts[rest[place]] = str(reason)
    return doubts


def _columns_of_counts(sheet: Sheet, role: str, named_by: list[int]) -> list[int]:
    """Those with a number in them, so that a typo cannot turn counts into text."""
    columns = [k for k in sheet.free() if k not in sheet.filtered or len(sheet.distinct(k)) > 1]
    columns = [k for k in columns if sheet.has_numbers(k) and not (named_by and sheet.is_row_names(k))]
    if not columns:
        texts = sheet.offers("species", sheet.free())
        sheet.ask("no column has counts. If each row is an observation, which column has the species?", texts)
    # Among the counts, a column with nothing but gaps or errors is a species whose counts were lost.
    inside = (k for k in sheet.free() if k > columns[0] and (k < columns[-1] or any(sheet.cells[:, k])))
    lost = [k for k in inside if all(cell in MISSING or cell.startswith("#") for cell in sheet.cells[:, k])]
    columns = sorted({*columns, *lost})
    if not sheet.vouched and (doubts := _bookkeeping(sheet, columns, named_by)):
        first = next(iter(doubts))
        readings = [
            sheet.to_ignore(doubts, "not counts"),
            Reading(AS_IT_STANDS, "every column of numbers has counts"),
        ]
        if not named_by:
            readings.insert(
                0,
                Reading(
                    flag("group" if role == "species" else "species", sheet.headers[first]),
                    "it names the rows",
                ),
            )
        sheet.ask(f"it {doubts[first]}, so it may not have counts", readings, first)
    return columns


def wide_table(sheet: Sheet, groups_in: str) -> Abundances:
    in_rows, in_columns = ("group", "species") if groups_in == "rows" else ("species", "group")
    row_names = _row_names(sheet, in_rows)
    named_by = sheet.uses.get(in_rows, [])
    if in_columns not in sheet.uses:
        sheet.use(in_columns, *_columns_of_counts(sheet, in_columns, named_by))
    columns = sheet.uses[in_columns]
    headers = [sheet.headers[k] for k in columns]
    groups, species = (row_names, headers) if groups_in == "rows" else (headers, row_names)
    require_size(sheet, len(groups), len(species))

    name, times = Counter(headers).most_common(1)[0]
    if times > 1:
        sheet.refuse(
            f"this {in_columns} has two columns; add them up, or delete one", columns[headers.index(name)]
        )
    if (pair := twins(headers)) is not None and not sheet.vouched:
        cause = f"it is {pair[0]!r} but for case or form, so one {in_columns} may have two columns"
        sheet.ask(cause, [Reading(AS_IT_STANDS, "they are two")], columns[headers.index(pair[1])])
    counts = sheet.numbers(columns, whole=True)
    if not sheet.vouched and (place := total_among(counts.T, headers)) is not None:
        readings = [sheet.to_ignore([columns[place]], "it is a total"), Reading(AS_IT_STANDS, "it is data")]
        sheet.ask("it looks like the sum or the mean of other columns", readings, columns[place])
    column = (named_by or columns)[0]
    refuse_a_row_of_totals(sheet, column, counts, sheet.cells[:, column].tolist())

    if groups_in == "columns":
        return Abundances(groups, species, counts.T, {})
    texts = [k for k in sheet.free() if not sheet.is_row_names(k)]
    return Abundances(
        groups,
        species,
        counts,
        {sheet.headers[k]: dict(zip(groups, sheet.cells[:, k], strict=True)) for k in texts},
    )
