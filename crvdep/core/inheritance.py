"""A closed form may be inherited only while the methods that it rests on are."""

from collections.abc import Iterable, Mapping


def changed(cls: type, parent: type, names: Iterable[str]) -> list[str]:
    return [name for name in names if getattr(cls, name) is not getattr(parent, name)]


def drop_stale(cls: type, root: type, rests_on: Mapping[str, Iterable[str]]) -> None:
    """Give `cls` the generic route of `root` wherever it inherits a shortcut and replaces its ground.

    A method that the parent left generic is no ground: to supply it describes the same thing more fully.
    """
    for parent in (base for base in cls.__bases__ if issubclass(base, root)):
        for name, grounds in rests_on.items():
            inherited = name not in vars(cls) and not changed(cls, parent, [name])
            if inherited and changed(cls, parent, grounds) and changed(parent, root, grounds):
                setattr(cls, name, vars(root)[name])
