"""A closed form may be inherited only while the methods that it rests on are."""

from collections.abc import Iterable, Mapping


def changed(cls: type, parent: type, names: Iterable[str]) -> list[str]:
    """Those of the named methods in which `cls` differs from `parent`."""
    return [name for name in names if getattr(cls, name) is not getattr(parent, name)]


def drop_stale(cls: type, root: type, rests_on: Mapping[str, Iterable[str]]) -> None:
    """Give `cls` the generic method of `root` wherever it inherits a closed form and replaces its premises.

    `rests_on` names the premises of each closed form. A method that the parent left generic is no premise:
    to supply it describes the same thing more fully.
    """
    parents = [base for base in cls.__bases__ if issubclass(base, root)]
    for parent in parents:
        for name, premises in rests_on.items():
            inherited = name not in vars(cls) and not changed(cls, parent, [name])
            if inherited and changed(cls, parent, premises) and changed(parent, root, premises):
                setattr(cls, name, vars(root)[name])
