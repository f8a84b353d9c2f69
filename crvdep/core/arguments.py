"""Checks on arguments. Each error names the argument, the value received and the range allowed."""

import contextlib
import itertools
import math
import numbers
import reprlib
import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Booleans
from .estimate import EPSILON

T = TypeVar("T")


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool)


def _as_array(values: object) -> np.ndarray:
    """An array of numbers if every entry is plainly one. Otherwise it keeps the entries as they came."""
    if np.ma.is_masked(values) and hasattr(values, "astype"):
        values = np.ma.filled(values.astype(float), np.nan)
    # A list goes entry by entry: NumPy would turn True into 1, and 1 beside "2" into "1".
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.dtype == object and set(map(type, array.flat)) <= {int, float, np.int64, np.float64}:
        with contextlib.suppress(OverflowError):  # the caller names the entry
            return array.astype(float)
    return array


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

    @overload
    def holds(self, x: float) -> bool: ...
    @overload
    def holds(self, x: Array) -> Booleans: ...
    def holds(self, x: float | Array) -> bool | Booleans:
        above = x > self.low if self.ends[0] == "(" else x >= self.low
        below = x < self.high if self.ends[1] == ")" else x <= self.high
        finite = (x >= -sys.float_info.max) & (x <= sys.float_info.max)
        return above & below & finite

    def _number(self, name: str, value: object, kind: str) -> float:
        """A number of the range, not yet converted: a large integer keeps its digits."""
        if isinstance(value, (np.ndarray, np.generic)) and value.ndim == 0:
            value = value.item()
        if not _is_number(value):
            raise TypeError(f"{name} must be {kind} in {self}, got {reprlib.repr(value)}")
        if not self.holds(value):
            raise ValueError(f"{name} must be {kind} in {self}, got {value}")
        return value

    def real(self, name: str, value: object) -> float:
        if isinstance(value, float) and self.low < value < self.high:  # a sweep makes thousands of models
            return float(value)
        return float(self._number(name, value, "a number"))

    def integer(self, name: str, value: object) -> int:
        if type(value) is int and self.holds(value):
            return value
        number = self._number(name, value, "an integer")
        if not float(number).is_integer():
            raise ValueError(f"{name} must be an integer in {self}, got {value}")
        return int(number)

    def integers(self, name: str, values: object) -> tuple[int, ...] | None:
        """A flat sequence of whole numbers, or None for numbers in another shape."""
        if type(values) is list or type(values) is tuple:
            all_ints = set(map(type, values)) == {int}
            if all_ints and self.holds(min(values)) and self.holds(max(values)):
                return tuple(values)
        array = self.array(name, values, whole=True)
        return tuple(map(int, array)) if array.ndim == 1 else None

    def array(self, name: str, values: object, *, whole: bool = False) -> Array:
        """Numbers of any shape, as floats. An error names the first entry at fault."""
        array = _as_array(values)
        if array.dtype.kind in "iuf":
            array = array.astype(float, copy=False)
            passed = self.holds(array)
            if whole:
                passed &= array == np.rint(array)
        else:
            passed = np.zeros(array.shape, dtype=bool)
        if not passed.all():
            check = self.integer if whole else self.real
            for place in np.argwhere(~passed):
                check(f"{name}{place.tolist() or ''}", array[tuple(place)])
        return array.astype(float, copy=False)


REAL = Range()
POSITIVE = Range(0, ends="(]")
NON_NEGATIVE = Range(0)
UNIT = Range(0, 1)


def one_of(name: str, value: object, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {reprlib.repr(value)}")
    return value


def instance(name: str, value: T, kind: type, example: str) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be an instance of {kind.__name__}, such as {example}, got {value!r}")
    return value


def precision(values: ArrayLike) -> float:
    """The relative spacing of the floats in which these numbers came: wider for float32 than for float64."""
    dtype = np.asarray(values).dtype
    return max(float(np.finfo(dtype).eps), EPSILON) if dtype.kind == "f" else EPSILON


def missing(label: object) -> bool:
    """Whether this is None, NaN, NaT or pandas' NA."""
    try:
        return label is None or bool(label != label)
    except TypeError:  # NA is neither equal nor unequal to itself
        return True


def labels_of(values: object, axis: str = "index") -> list[Any]:
    """The "index" or the "columns" of a Series or a data frame. Other arguments have no labels."""
    labels = getattr(values, axis, ())
    return [] if callable(labels) else list(labels)  # a list's `index` is a method


def same_order(name: str, labels: Sequence[Hashable], other: str, others: Sequence[Hashable]) -> None:
    """Refuse the same labels in two orders: to pair by position and to pair by label would differ."""
    if len(labels) != len(others):
        return
    one = [None if missing(label) else label for label in labels]
    two = [None if missing(label) else label for label in others]
    if one != two and Counter(one) == Counter(two):
        k = next(k for k in range(len(one)) if one[k] != two[k])
        raise ValueError(
            f"{name} and {other} have the same labels in another order: {labels[k]!r} and {others[k]!r} at "
            f"position {k}. Put them in one order to pair them by label, or use .to_numpy() to pair them by "
            "position"
        )


def paired(axis: str = "index", /, **arguments: object) -> None:
    """Check arguments whose rows, or "columns", go together by position: `paired(counts=n, exposure=e)`."""
    labels = {name: labels_of(values, axis) for name, values in arguments.items()}
    for one, other in itertools.combinations(labels, 2):
        same_order(one, labels[one], other, labels[other])


def name_of(function: object) -> str:
    """What to call a function in a message. A partial goes by the name of what it wraps."""
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__)


def spelled(value: object) -> str:
    """An argument as it would be typed, where the repr of a function or of a SciPy law gives an address."""
    if hasattr(value, "dist") and hasattr(value, "args") and hasattr(value, "kwds"):
        arguments = [*map(spelled, value.args), *(f"{key}={spelled(x)}" for key, x in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return name_of(value) if " at 0x" in text else text


def store(frozen: object, **fields: object) -> None:
    """Keep checked values on a frozen dataclass."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
