"""A name that stands in several rows where it should have one, and the conditions that would leave it one."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TypeVar

from .questions import Reading
from .sheet import Sheet

Key = TypeVar("Key", bound=Hashable)
_MOST_KINDS = 6  # of rows, in a column that could choose one for each name


def most_repeated(keys: Sequence[Key]) -> Key | None:
    """None if they are all different."""
    key, times = Counter(keys).most_common(1)[0]
    return key if times > 1 else None


def first_two_places(keys: Sequence[Key], key: Key) -> tuple[int, int]:
    first = keys.index(key)
    return first, keys.index(key, first + 1)


def ways_to_keep_one(sheet: Sheet, keys: Sequence[Hashable]) -> list[Reading]:
    """The conditions that leave no key twice."""
    readings = []
    for column in sheet.free():
        if len(sheet.distinct(column)) > _MOST_KINDS:
            continue
        pairs = set(zip(keys, sheet.texts(column), strict=True))
        if len(pairs) == len(keys):
            readings += sheet.to_keep(column)
    return readings


def refuse_a_repeated_name(
    sheet: Sheet, role: str, names: list[str], if_ignored: str, others: Sequence[Reading] = ()
) -> None:
    """For a table in which each group, or each species, must have one row."""
    name = most_repeated(names)
    if name is None:
        return
    column = sheet.roles[role][0]
    first, second = first_two_places(names, name)
    readings = [*ways_to_keep_one(sheet, names), *others, sheet.to_ignore([column], if_ignored)]
    cause = f"{name!r} is also in row {sheet.rows[first]}; give each {role} one row"
    sheet.ask(cause, readings, column, second)
