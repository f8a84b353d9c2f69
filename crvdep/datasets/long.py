"""A table of species with a row for each observation, or for each count."""

from collections import Counter

import numpy as np

from ..posterior.fitting.limits import MOST_GROUPS
from .questions import Reading, flag
from .sheet import MISSING, Sheet, plain
from .subjects import ways_to_keep_one
from .totals import refuse_a_row_of_totals
from .wide import Abundances, require_size

_ABSENCE = {"absent", "absence", "not detected", "false", "no"}


def _refuse_a_part_of_the_name(sheet: Sheet, species: list[str]) -> None:
    """An epithet alone would merge the species of several genera."""
    epithets = all(name.islower() and " " not in name for name in set(species))
    first = sheet.uses["species"][0]
    for k in sheet.spare():
        beside = (
            k == first - 1
            and epithets
            and all(name.istitle() and " " not in name for name in sheet.distinct(k))
        )
        if beside or plain(sheet.headers[k]) == "genus":
            genera = Counter(name for name, _ in set(zip(species, sheet.cells[:, k], strict=True)))
            name, times = genera.most_common(1)[0]
            if times > 1:
                both = Reading(
                    flag("species", sheet.headers[k], sheet.headers[first]), "they name a species together"
                )
                cause = (
                    f"the species {name!r} has {times} different values here, so it may be several species"
                )
                sheet.ask(cause, [both, sheet.to_ignore([k], "it is one")], k)


def _refuse_absences(sheet: Sheet, complete: bool) -> None:
    """In a `complete` list of every species at every site, something must tell the absent ones."""
    for k in sheet.spare():
        codes = sheet.distinct(k)
        if len(codes) <= 4 and (_ABSENCE.intersection(map(plain, codes)) or (complete and len(codes) == 2)):
            readings = [*sheet.to_keep(k), sheet.to_ignore([k], "every row is a sighting")]
            sheet.ask("some rows may record that a species was absent", readings, k)


def _refuse_unnamed_counts(sheet: Sheet, once_each: bool) -> None:
    """If no site has a species twice, the rows hardly are individuals; and counts are often 1."""
    doubtful = []
    for k in sheet.spare():
        values = sheet.rough(k)[~np.isin(sheet.cells[:, k], MISSING)]
        numbers = values[np.isfinite(values)]  # a count may have an X or a >100 among its cells
        whole = 2 * len(numbers) > len(values) and np.all(numbers >= 0) and not np.any(numbers % 1)
        if whole and numbers.max() > 0 and np.any(values != 1) and (once_each or numbers.min() <= 1):
            doubtful.append(k)
    if doubtful:
        readings = [
            *sheet.offers("count", doubtful),
            sheet.to_ignore(doubtful, "each row is one observation"),
        ]
        sheet.ask("no column is called 'count', but this one could have counts", readings, doubtful[0])


def long_table(sheet: Sheet, add_up: bool) -> Abundances:
    """With `add_up`, a species may have several counts at one site."""
    few = [k for k in sheet.free() if len(sheet.distinct(k)) <= MOST_GROUPS and not sheet.is_row_names(k)]
    site = sheet.require("group", "the groups", few)
    pairs = list(zip(sheet.labels([site]), sheet.labels(sheet.uses["species"]), strict=True))
    groups, species = (
        {name: k for k, name in enumerate(dict.fromkeys(names))} for names in zip(*pairs, strict=True)
    )
    require_size(sheet, len(groups), len(species))
    _refuse_a_part_of_the_name(sheet, [name for _, name in pairs])

    pair, times = Counter(pairs).most_common(1)[0]
    if "count" not in sheet.uses:
        _refuse_unnamed_counts(sheet, once_each=times == 1)
        _refuse_absences(sheet, complete=times == 1 and len(pairs) == len(groups) * len(species) > 3)
        amounts = np.ones(len(pairs))
    else:
        amounts = sheet.numbers(sheet.uses["count"], whole=True)[:, 0]
        if amounts.all():
            _refuse_absences(sheet, complete=False)
        if times > 1 and not add_up:
            first = pairs.index(pair)
            added = Reading(flag("count", sheet.headers[sheet.uses["count"][0]]), "adds them up")
            cause = f"{pair[1]!r} at {pair[0]!r} also has a count in row {sheet.rows[first]}"
            sheet.ask(
                cause,
                [added, *ways_to_keep_one(sheet, list(map(repr, pairs)))],
                None,
                pairs.index(pair, first + 1),
            )
        if times > 1:
            sheet.remarks.append("Several counts of one species in one group are added up.")

    counts = np.zeros((len(groups), len(species)))
    np.add.at(counts, ([groups[name] for name, _ in pairs], [species[name] for _, name in pairs]), amounts)
    if "count" in sheet.uses:
        refuse_a_row_of_totals(sheet, site, counts, list(groups))
        if len(sheet.uses["species"]) == 1:
            refuse_a_row_of_totals(sheet, sheet.uses["species"][0], counts.T, list(species))
    return Abundances(list(groups), list(species), counts, {})
