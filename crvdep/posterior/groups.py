"""A column of labels, as the groups in order and each row's place among them."""

import reprlib
from collections.abc import Hashable
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import missing
from ..core.arrays import Integers


def _is_date(values: object) -> bool:
    """NumPy's dates and durations must stay as they are: in nanoseconds they would become integers."""
    return isinstance(values, (np.ndarray, np.generic)) and values.dtype.kind in "mM"


def entries(name: str, values: ArrayLike) -> list[object]:
    """A column, as a list of Python's own objects."""
    if isinstance(values, (list, tuple)) and any(isinstance(x, tuple) for x in values):
        return list(values)  # NumPy would spread the tuples over columns
    as_array = np.ma.asarray if np.ma.is_masked(values) else np.asarray
    column = as_array(values, dtype=object)
    if column.ndim != 1:
        raise ValueError(f"{name} must be a list with an entry for each subject, got {reprlib.repr(values)}")
    if type(values) is np.ndarray and _is_date(values):
        return list(values)
    return [x.item() if isinstance(x, np.generic) and not _is_date(x) else x for x in column.tolist()]


def _is_label(label: object) -> bool:
    if isinstance(label, tuple):
        return all(map(_is_label, label))
    if isinstance(label, (str, bytes)):
        return bool(label.strip())
    return isinstance(label, Hashable) and not missing(label)


def _in_order(labels: set[Hashable]) -> list[Hashable]:
    """Sorted, numbers before names. Labels with no order of their own go as defined, or by their text."""
    by_text = sorted(labels, key=repr)
    try:
        return sorted(by_text, key=lambda label: (isinstance(label, str), label))
    except TypeError:
        kind = type(by_text[0])
        members: list[Hashable] = [x for x in kind if x in labels] if issubclass(kind, Enum) else []
        return members + [label for label in by_text if label not in members]


def groups_of(group: ArrayLike, d: int | None) -> tuple[tuple[Hashable, ...], Integers]:
    """The labels in order, and each subject's place among them."""
    labels = entries("group", group)
    for row, label in enumerate(labels):
        if not _is_label(label):
            raise ValueError(
                f"group[{row}] must be a name or a number, or another hashable label that is not missing, "
                f"got {label!r}"
            )
    used = set(labels)
    dtype = getattr(group, "dtype", None)
    categories = getattr(dtype, "categories", None)
    if categories is not None:
        # A category with no subject is a group only where the model has room for every category.
        order = [label for label in categories.tolist() if label in used or len(categories) == d]
    else:
        order = _in_order(used)
    if d is not None and len(order) != d:
        raise ValueError(f"group must have d = {d} different labels, got {len(order)}: {reprlib.repr(order)}")
    places = {label: k for k, label in enumerate(order)}
    return tuple(order), np.array([places[label] for label in labels], dtype=int)
