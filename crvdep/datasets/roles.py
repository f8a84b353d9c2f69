"""Which column has which role: the one that the user named, or else the one with a usual name."""

from collections.abc import Mapping
from typing import NamedTuple

from .names import Names, several
from .questions import Readings
from .sheet import Column, Sheet, offers


class Role(NamedTuple):
    #: Its usual headers. The first wins over the rest.
    names: tuple[str, ...]
    meaning: str
    #: The most distinct values in a column of labels; 0 for a column of numbers.
    levels: int = 0


def assign_given(table: Sheet, given: Mapping[str, Names | None]) -> None:
    for role, names in given.items():
        if role not in ("species", "value") and len(several(names)) > 1:
            raise ValueError(f"{role} must name one column, got {names!r}")
        for name in several(names):
            (column,) = table.named(role, name)
            if column.role not in ("", "ignored"):
                raise column.ask(f"it cannot be both the {column.role} and the {role}")
            column.role = role


def assign_usual(table: Sheet, roles: Mapping[str, Role], among: list[Column] | None = None) -> None:
    """Give each open role to the column that has one of its usual names. Labels are text, if they can be."""
    for role, (names, _, levels) in roles.items():
        called = [column for column in among or table.columns if column.name in names and not column.role]
        if table.having(role) or not called:
            continue
        called = [column for column in called if levels and column.numeric < 1] or called
        first, *rivals = [column for column in called if column.name == names[0]] or called
        if rivals:
            cause = f"the columns {first.header!r} and {rivals[0].header!r} could both be the {role}"
            raise table.ask(cause, offers(role, [first, *rivals]))
        first.role = role


def candidates(table: Sheet, role: Role) -> list[Column]:
    """Numbers come with the most varied first; and labels with text first, and then the fewest values."""
    sizes = {column: len(column.levels) for column in table.unexplained()}
    if not role.levels:
        return sorted((column for column in sizes if column.numeric), key=lambda column: -sizes[column])
    most = {column: max(len(table.rows) / 2, 2) if column.numeric else len(table.rows) for column in sizes}
    labels = [column for column in sizes if 1 < sizes[column] <= min(role.levels, most[column])]
    return sorted(labels, key=lambda column: (column.numeric > 0, sizes[column]))


def require(
    table: Sheet, roles: Mapping[str, Role], role: str, others: Readings | None = None
) -> list[Column]:
    """The columns that have the role. If none has, the error offers the candidates and the other readings."""
    if not table.having(role):
        cause = f"no column is called {role!r}, so say which has {roles[role].meaning}; {table.describe()}"
        raise table.ask(cause, offers(role, candidates(table, roles[role])) | (others or {}))
    return table.having(role)
