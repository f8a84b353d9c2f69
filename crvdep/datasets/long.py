"""A table of species with a row for each observation, or for each count."""

from collections import Counter

import numpy as np

from ..core.arrays import Array
from ..posterior.fitting.limits import MOST_GROUPS
from .abundances import Abundances, require_size
from .cells import read_column, read_labels
from .names import MISSING, plain
from .questions import Reading, flag
from .repeats import first_two_places, most_repeated, ways_to_keep_one
from .roles import offers, require
from .sheet import Sheet
from .totals import refuse_a_row_of_totals

_ABSENCE = {"absent", "absence", "not detected", "false", "no"}
_MOST_CODES = 4  # in a column that tells presence from absence
_LEAST_COMPLETE = 4  # rows. A shorter list has every species at every site too easily


def _could_be_the_genus(sheet: Sheet, column: int, species: list[str]) -> bool:
    """It is called so; or it has capitalised words, and comes just before species in lower case."""
    if plain(sheet.headers[column]) == "genus":
        return True
    if column != sheet.roles["species"][0] - 1:
        return False
    epithets = all(name.islower() and " " not in name for name in set(species))
    return epithets and all(name.istitle() and " " not in name for name in sheet.distinct(column))


def _refuse_a_part_of_the_name(sheet: Sheet, species: list[str]) -> None:
    """An epithet alone would merge the species of several genera."""
    for column in sheet.unexplained():
        if not _could_be_the_genus(sheet, column, species):
            continue
        full_names = dict.fromkeys(zip(species, sheet.texts(column), strict=True))
        name, genera = Counter(epithet for epithet, _ in full_names).most_common(1)[0]
        if genera > 1:
            both = sheet.headers_of([column, sheet.roles["species"][0]])
            readings = [
                Reading(flag("species", *both), "they name a species together"),
                sheet.to_ignore([column], "it is one"),
            ]
            cause = f"the species {name!r} has {genera} different values here, so it may be several species"
            sheet.ask(cause, readings, column)


def _refuse_absences(sheet: Sheet, complete: bool) -> None:
    """In a `complete` list of every species at every site, something must tell the absent ones."""
    for column in sheet.unexplained():
        codes = sheet.distinct(column)
        says_absent = len(codes) <= _MOST_CODES and any(plain(code) in _ABSENCE for code in codes)
        if says_absent or (complete and len(codes) == 2):
            readings = [*sheet.to_keep(column), sheet.to_ignore([column], "every row is a sighting")]
            sheet.ask("some rows may record that a species was absent", readings, column)


def _could_have_counts(sheet: Sheet, column: int, once_each: bool) -> bool:
    values = sheet.rough(column)[~np.isin(sheet.cells[:, column], MISSING)]
    numbers = values[np.isfinite(values)]  # a count may have an X or a >100 among its cells
    mostly_numbers = 2 * len(numbers) > len(values)
    if not mostly_numbers or np.any(numbers < 0) or np.any(numbers % 1):
        return False
    if numbers.max() == 0 or np.all(values == 1):
        return False
    # If no site has a species twice, the rows hardly are individuals; and counts are often 1.
    return once_each or numbers.min() <= 1


def _refuse_unnamed_counts(sheet: Sheet, once_each: bool) -> None:
    columns = [k for k in sheet.unexplained() if _could_have_counts(sheet, k, once_each)]
    if columns:
        readings = [*offers(sheet, "count", columns), sheet.to_ignore(columns, "each row is one observation")]
        sheet.ask("no column is called 'count', but this one could have counts", readings, columns[0])


def _refuse_a_second_count(sheet: Sheet, pairs: list[tuple[str, str]], repeated: tuple[str, str]) -> None:
    group, species = repeated
    first, second = first_two_places(pairs, repeated)
    add_up = sheet.to_assign("count", sheet.roles["count"][0], "adds them up")
    cause = f"{species!r} at {group!r} also has a count in row {sheet.rows[first]}"
    sheet.ask(cause, [add_up, *ways_to_keep_one(sheet, pairs)], place=second)


def _count_of_each_row(
    sheet: Sheet, pairs: list[tuple[str, str]], possible_pairs: int, add_up: bool
) -> Array:
    """`pairs` has each row's group and species."""
    repeated = most_repeated(pairs)
    if "count" not in sheet.roles:
        once_each = repeated is None
        _refuse_unnamed_counts(sheet, once_each)
        _refuse_absences(sheet, complete=once_each and len(pairs) == possible_pairs >= _LEAST_COMPLETE)
        return np.ones(len(pairs))

    counts = read_column(sheet, sheet.roles["count"][0], whole=True)
    if counts.all():  # or else the zeros record the absences
        _refuse_absences(sheet, complete=False)
    if repeated is not None:
        if not add_up:
            _refuse_a_second_count(sheet, pairs, repeated)
        sheet.remarks.append("Several counts of one species in one group are added up.")
    return counts


def _in_order_of_appearance(names: list[str]) -> tuple[list[str], list[int]]:
    """The distinct names, and the position among them of each name."""
    positions = {name: k for k, name in enumerate(dict.fromkeys(names))}
    return list(positions), [positions[name] for name in names]


def long_table(sheet: Sheet, add_up: bool) -> Abundances:
    """With `add_up`, a species may have several counts at one site."""
    candidates = [k for k in sheet.free_data() if len(sheet.distinct(k)) <= MOST_GROUPS]
    group_column = require(sheet, "group", "the groups", candidates)
    species_columns = sheet.roles["species"]
    group_of_row = read_labels(sheet, [group_column])
    species_of_row = read_labels(sheet, species_columns)
    groups, group_positions = _in_order_of_appearance(group_of_row)
    species, species_positions = _in_order_of_appearance(species_of_row)
    require_size(sheet, len(groups), len(species))
    _refuse_a_part_of_the_name(sheet, species_of_row)

    pairs = list(zip(group_of_row, species_of_row, strict=True))
    counts = np.zeros((len(groups), len(species)))
    count_of_row = _count_of_each_row(sheet, pairs, counts.size, add_up)
    np.add.at(counts, (group_positions, species_positions), count_of_row)
    if "count" in sheet.roles:
        refuse_a_row_of_totals(sheet, group_column, counts, groups)
        if len(species_columns) == 1:
            refuse_a_row_of_totals(sheet, species_columns[0], counts.T, species)
    return Abundances(groups, species, counts, labels={})
