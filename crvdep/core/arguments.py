"""Checks on arguments. Each error names the argument, the value received and the range allowed."""

import contextlib
import itertools
import math
import numbers
import reprlib
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import Array
from .estimate import EPSILON


@dataclass(frozen=True)
class Range:
    """The finite numbers from `low` to `high`; `ends` says which of the two belong to it."""

    low: float = -math.inf
    high: float = math.inf
    ends: str = "[]"

    def __str__(self) -> str:
        left = self.ends[0] if math.isfinite(self.low) else "("
        right = self.ends[1] if math.isfinite(self.high) else ")"
        return f"{left}{self.low:g}, {self.high:g}{right}"

    def holds(self, x: Any) -> Any:
        above = x > self.low if self.ends[0] == "(" else x >= self.low
        below = x < self.high if self.ends[1] == ")" else x <= self.high
        return above & below & (abs(x) <= sys.float_info.max)

    def real(self, name: str, value: Any, kind: str = "a number") -> float:
        if isinstance(value, float) and self.low < value < self.high:  # a sweep makes thousands of models
            return float(value)
        if isinstance(value, (np.ndarray, np.generic)) and value.ndim == 0:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
            raise TypeError(f"{name} must be {kind} in {self}, got {reprlib.repr(value)}")
        if not self.holds(value):
            raise ValueError(f"{name} must be {kind} in {self}, got {value}")
        return float(value)

    def integer(self, name: str, value: Any) -> int:
        if type(value) is int and self.holds(value):
            return value
        if not self.real(name, value, "an integer").is_integer():
            raise ValueError(f"{name} must be an integer in {self}, got {value}")
        return int(value)

    def integers(self, name: str, values: Any) -> tuple[int, ...] | None:
        """A flat sequence of whole numbers, or None for numbers in another shape."""
        plain = type(values) in (list, tuple) and set(map(type, values)) == {int}
        if plain and self.holds(min(values)) and self.holds(max(values)):
            return tuple(values)
        array = self.array(name, values, whole=True)
        return tuple(map(int, array)) if array.ndim == 1 else None

    def array(self, name: str, values: Any, *, whole: bool = False) -> Array:
        """Numbers of any shape, as floats. An error names the first entry at fault."""
        check = self.integer if whole else self.real
        if np.ma.is_masked(values):
            values = np.ma.filled(values.astype(float), np.nan)
        # A list goes entry by entry: NumPy would turn True into 1, and 1 beside "2" into "1".
        array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
        if array.dtype == object and set(map(type, array.flat)) <= {int, float, np.int64, np.float64}:
            with contextlib.suppress(OverflowError):  # the entry is named below
                array = array.astype(float)
        if array.dtype.kind in "iuf":
            array = array.astype(float, copy=False)
            good = self.holds(array) & (not whole or array == np.rint(array))
        else:
            good = np.zeros(array.shape, dtype=bool)
        if not good.all():
            for place in np.argwhere(~good):
                check(f"{name}{place.tolist() or ''}", array[tuple(place)])
        return array.astype(float, copy=False)


REAL = Range()
POSITIVE = Range(0, ends="(]")
NON_NEGATIVE = Range(0)
UNIT = Range(0, 1)


def one_of(name: str, value: Any, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {reprlib.repr(value)}")
    return value


def instance(name: str, value: Any, kind: type, example: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be an instance of {kind.__name__}, such as {example}, got {value!r}")
    return value


def precision(values: Any) -> float:
    """The relative spacing of the floats in which these numbers came: wider for float32 than for float64."""
    dtype = np.asarray(values).dtype
    return max(float(np.finfo(dtype).eps), EPSILON) if dtype.kind == "f" else EPSILON


def missing(label: Any) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA."""
    try:
        return label is None or bool(label != label)
    except TypeError:  # NA is neither equal nor unequal to itself
        return True


def labels_of(values: Any, axis: str = "index") -> list[Any]:
    """The "index" or the "columns" of a Series or a data frame. Other arguments have no labels."""
    labels = getattr(values, axis, ())
    return [] if callable(labels) else list(labels)  # a list's `index` is a method


def same_order(name: str, labels: list[Any], other: str, others: list[Any]) -> None:
    """Refuse the same labels in two orders: to pair by position and to pair by label would differ."""
    if len(labels) != len(others):
        return
    one, two = ([None if missing(label) else label for label in side] for side in (labels, others))
    if one != two and Counter(one) == Counter(two):
        k = next(k for k in range(len(one)) if one[k] != two[k])
        raise ValueError(
            f"{name} and {other} have the same labels in another order: {labels[k]!r} and {others[k]!r} at "
            f"position {k}. Put them in one order to pair them by label, or use .to_numpy() to pair them by "
            "position"
        )


def paired(axis: str = "index", /, **arguments: Any) -> None:
    """Check arguments whose rows, or "columns", go together by position: `paired(counts=n, exposure=e)`."""
    labels = {name: labels_of(values, axis) for name, values in arguments.items()}
    for one, other in itertools.combinations(labels, 2):
        same_order(one, labels[one], other, labels[other])


def store(frozen: object, **fields: Any) -> None:
    """Keep checked values on a frozen dataclass."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
