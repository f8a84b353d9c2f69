"""A user's density, which may be written for arrays or for one number at a time."""

import contextlib
import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array


class InfiniteMoment(ValueError):
    """A density has no second moment."""


def infinite_moment(name: str) -> ValueError:
    return InfiniteMoment(
        f"{name} must have a finite second moment, but its large jumps do not thin out fast enough. Like "
        "the σ-stable measure, it has no Wasserstein distance, or none that can be computed: temper it with "
        "a factor such as exp(-x). If it ends, make it 0 there; if it falls off further out, raise scale"
    )


def nowhere_positive(name: str, scale: float) -> ValueError:
    return ValueError(
        f"{name} must be positive somewhere, but was 0 at every point tried around scale = {scale:g}; set "
        "scale to the size of a typical jump"
    )


def sound(name: str, values: Array, *points: Array) -> Array:
    """The values at these points, if a density can have them."""
    bad = ~np.isfinite(values) | (values < 0)
    if bad.any():
        worst = values[bad].argmin()
        where = ", ".join(f"{x[bad][worst]:.6g}" for x in points)
        raise ValueError(
            f"{name} must be a number in [0, inf) everywhere, got {values[bad][worst]:.6g} at ({where}). "
            "Outside its support it must be 0, and a formula that cancels may need expm1 or log1p"
        )
    return values


@dataclass(frozen=True)
class Density:
    """It takes arrays of one shape, and gives any values: far from its bulk, a sound formula may overflow."""

    function: Callable[..., ArrayLike]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"density must be a function, got {reprlib.repr(self.function)}")

    def _at(self, *point: float) -> ArrayLike:
        try:
            return self.function(*point)
        except (ArithmeticError, ValueError):  # how `math` says what NumPy says with NaN
            return math.nan

    def __call__(self, *points: Array) -> Array:
        columns = [x.flatten() for x in points]
        values = np.empty(())
        with np.errstate(all="ignore"):
            with contextlib.suppress(TypeError, ValueError):
                values = np.asarray(self.function(*columns))
            if values.shape != columns[0].shape:
                values = np.array(list(map(self._at, *(x.tolist() for x in columns))))
        if values.dtype.kind == "c":  # a fractional power of a negative number
            values = np.where(values.imag == 0, values.real, np.nan)
        if values.dtype.kind not in "biuf" or values.ndim != 1:
            raise TypeError(f"density must return one number for each point, got {reprlib.repr(values[0])}")
        return values.astype(float).reshape(points[0].shape)
