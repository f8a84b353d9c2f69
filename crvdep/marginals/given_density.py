"""A user's density, which may be written for arrays or for one number at a time."""

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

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


@dataclass(frozen=True)
class Density:
    function: Callable[..., Any]
    name: str
    #: Whether the function is known to take arrays, so that its errors are its own.
    arrays: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"{self.name} must be a function, got {reprlib.repr(self.function)}")

    def _at(self, *point: float) -> Any:
        try:
            return self.function(*point)
        except (ArithmeticError, ValueError):  # how `math` says what NumPy says with NaN
            return math.nan

    def raw(self, *points: Array) -> Array:
        """The values, whatever they are: far from its bulk, a sound formula may overflow."""
        shape = np.broadcast_shapes(*(x.shape for x in points))
        flat = [np.broadcast_to(x, shape).flatten() for x in points]
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(self.function(*flat))
            except (TypeError, ValueError):
                if self.arrays:
                    raise
                values = np.empty(0)
            if values.shape != flat[0].shape:
                values = np.array(
                    [self._at(*point) for point in zip(*(x.tolist() for x in flat), strict=True)]
                )
        if values.dtype.kind == "c":  # a fractional power of a negative number
            values = np.where(values.imag == 0, values.real, np.nan)
        if values.dtype.kind not in "biuf" or values.shape != flat[0].shape:
            raise TypeError(
                f"{self.name} must return one number for each point, got {reprlib.repr(values[0])}"
            )
        return values.astype(float).reshape(shape)

    def __call__(self, *points: Array) -> Array:
        values = self.raw(*points)
        self.require(np.isfinite(values) & (values >= 0), values, *points)
        return values

    def require(self, good: Any, values: Array, *points: Array) -> None:
        if not good.all():
            # Of the places at fault, one near 1, and not within rounding of 0, is the easiest to check.
            places = [np.broadcast_to(x, good.shape)[~good] for x in points]
            k = np.argmin(
                sum(np.abs(np.log(x + 1e-300)) for x in places) + 9 * (np.abs(values[~good]) < 1e-3)
            )
            where = ", ".join(f"{x[k]:.6g}" for x in places)
            raise ValueError(
                f"{self.name} must be a number in [0, inf) everywhere, "
                f"got {values[~good][k]:.6g} at ({where}). Outside its support it must be 0, and a "
                "formula that cancels may need expm1 or log1p"
            )
