"""What the laws of an index or a parameter are given: points, sizes, and the values of a user's function."""

import numbers

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import REAL, Range
from ..core.arrays import Array, Seed
from ..numerics.laws import generator

Size = int | tuple[int, ...] | None

_SIZES = Range(0, 1e8)


def real_points(x: ArrayLike, name: str = "x") -> Array:
    """Where to evaluate a function. Infinity is a fair question, and becomes a huge number; NaN is not."""
    if np.asarray(x).dtype.kind == "f":
        x = np.asarray(x, float).clip(-1e308, 1e308)
    return REAL.array(name, x)


def uniforms(size: Size, rng: Seed) -> Array:
    shape = () if size is None else _SIZES.array("size", size, whole=True).astype(int)
    return generator(rng).random(shape)


def number_and_error(value: object) -> tuple[float, float] | None:
    """What a user's function returned, with its error if it has one. None if it is not one real number."""
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return None
    return float(value), getattr(value, "error", 0.0)
