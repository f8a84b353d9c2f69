"""Which column has which role: the one that the user named, or else the one with a usual name."""

from collections.abc import Mapping
from typing import NamedTuple

from .names import Names, several
from .questions import Readings
from .sheet import IGNORED, Column, Sheet, offers


class Role(NamedTuple):
    name: str
    #: Its usual headers. The first wins over the rest.
    usual: tuple[str, ...]
    meaning: str
    #: The most distinct values in a column of labels; 0 for a column of numbers.
    levels: int = 0


def assign_given(table: Sheet, given: Mapping[str, Names | None]) -> None:
    for role, names in given.items():
        if role not in ("species", "value") and len(several(names)) > 1:
            raise ValueError(f"{role} must name one column, got {names!r}")
        for name in several(names):
            (column,) = table.named(role, name)
            if column.role not in ("", IGNORED):
                raise column.ask(f"it cannot be both the {column.role} and the {role}")
            column.role = role


def assign_usual(table: Sheet, *roles: Role, among: list[Column] | None = None) -> None:
    """Give each open role to the column that has one of its usual names. Labels are text, if they can be."""
    for name, usual, _, levels in roles:
        called = [column for column in among or table.columns if column.name in usual and not column.role]
        if table.having(name) or not called:
            continue
        called = [column for column in called if levels and column.numeric < 1] or called
        first, *rivals = called = [column for column in called if column.name == usual[0]] or called
        if rivals:
            cause = f"the columns {first.header!r} and {rivals[0].header!r} could both be the {name}"
            raise table.ask(cause, offers(name, called))
        first.role = name


def candidates(table: Sheet, role: Role) -> list[Column]:
    """Numbers come with the most varied first; and labels with text first, and then the fewest values."""
    sizes = {column: len(column.levels) for column in table.unexplained()}
    if not role.levels:
        return sorted((column for column in sizes if column.numeric), key=lambda column: -sizes[column])
    # Numbers that label groups repeat themselves.
    most_numbers = min(role.levels, max(len(table.rows) / 2, 2))
    labels = [
        column for column in sizes if 1 < sizes[column] <= (most_numbers if column.numeric else role.levels)
    ]
    return sorted(labels, key=lambda column: (column.numeric > 0, sizes[column]))


def require(table: Sheet, role: Role, others: Readings | None = None) -> list[Column]:
    """The columns that have the role. If none has, the error offers the candidates and the other readings."""
    if columns := table.having(role.name):
        return columns
    cause = f"no column is called {role.name!r}, so say which has {role.meaning}; {table.describe()}"
    raise table.ask(cause, offers(role.name, candidates(table, role)) | (others or {}))
