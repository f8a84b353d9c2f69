"""Which column has which role: the one that the user named, or else the one with a usual name."""

from collections.abc import Iterable, Mapping, Sequence

from .names import Names, listed, plain, several
from .questions import Reading
from .sheet import Sheet


def assign_given(sheet: Sheet, given: Mapping[str, Names | None]) -> None:
    for role, names in given.items():
        if names is None:
            continue
        if role not in ("species", "value") and len(several(names)) != 1:
            raise ValueError(f"{role} must name one column, got {names!r}")
        columns = [sheet.column_named(role, name) for name in several(names)]
        sheet.assign(role, *columns)


def called(sheet: Sheet, names: Sequence[str]) -> list[int]:
    """The free columns that have one of these names."""
    return [k for k in sheet.free() if plain(sheet.headers[k]) in names]


def assign_usual(sheet: Sheet, role: str, names: Sequence[str], among: Sequence[int] | None = None) -> None:
    """Give an open role to the column that has one of its usual names. The first name wins over the rest."""
    if role in sheet.roles:
        return
    candidates = called(sheet, names) if among is None else among
    preferred = [k for k in candidates if plain(sheet.headers[k]) == names[0]]
    columns = preferred or candidates
    if len(columns) > 1:
        one, other = sheet.headers_of(columns[:2])
        cause = f"the columns {one!r} and {other!r} could both be the {role}"
        sheet.ask(cause, offers(sheet, role, columns))
    if columns:
        sheet.assign(role, columns[0])


def offers(sheet: Sheet, role: str, columns: Iterable[int]) -> list[Reading]:
    """Each column for the role, with a few of its values."""
    return [sheet.to_assign(role, k, f"it has {listed(sheet.distinct(k)[:3])}") for k in columns]


def require(
    sheet: Sheet, role: str, meaning: str, candidates: Iterable[int], others: Sequence[Reading] = ()
) -> int:
    """The column that has the role. If none has, the error offers the candidates and the other readings."""
    if role not in sheet.roles:
        cause = f"no column is called {role!r}, so say which has {meaning}; {sheet.describe_headers()}"
        sheet.ask(cause, [*offers(sheet, role, candidates), *others])
    return sheet.roles[role][0]
