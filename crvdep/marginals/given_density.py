"""A user's density, which may be written for arrays or for one number at a time."""

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Booleans

_NEAR_ZERO = 1e-3  # a negative value this small may look like rounding
_NEAR_ZERO_PENALTY = 9  # in e-folds: how much further from 1 a message goes to quote a clearer value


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
    """Calling it gives an array of values, and refuses those that no density can have."""

    function: Callable[..., ArrayLike]
    name: str
    #: Whether the function is known to take arrays, so that its errors are its own.
    arrays: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"{self.name} must be a function, got {reprlib.repr(self.function)}")

    def _at(self, *point: float) -> ArrayLike:
        try:
            return self.function(*point)
        except (ArithmeticError, ValueError):  # how `math` says what NumPy says with NaN
            return math.nan

    def _evaluate(self, columns: list[Array]) -> Array:
        """In one call if the function takes arrays, or else point by point."""
        try:
            values = np.asarray(self.function(*columns))
            if values.shape == columns[0].shape:
                return values
        except (TypeError, ValueError):
            if self.arrays:
                raise
        points = zip(*(column.tolist() for column in columns), strict=True)
        return np.array([self._at(*point) for point in points])

    def raw(self, *points: Array) -> Array:
        """The values, whatever they are: far from its bulk, a sound formula may overflow."""
        shape = np.broadcast_shapes(*(x.shape for x in points))
        columns = [np.broadcast_to(x, shape).flatten() for x in points]
        with np.errstate(all="ignore"):
            values = self._evaluate(columns)
        if values.dtype.kind == "c":  # a fractional power of a negative number
            values = np.where(values.imag == 0, values.real, np.nan)
        if values.dtype.kind not in "biuf" or values.shape != columns[0].shape:
            raise TypeError(
                f"{self.name} must return one number for each point, got {reprlib.repr(values[0])}"
            )
        return values.astype(float).reshape(shape)

    def __call__(self, *points: Array) -> Array:
        values = self.raw(*points)
        self.require(np.isfinite(values) & (values >= 0), values, *points)
        return values

    def require(self, good: Booleans, values: Array, *points: Array) -> None:
        """Refuse the density unless all its values are good. The message quotes the easiest to check."""
        if good.all():
            return
        bad_values = values[~good]
        bad_points = [np.broadcast_to(x, good.shape)[~good] for x in points]
        distance_from_one = sum(np.abs(np.log(x + 1e-300)) for x in bad_points)
        near_zero = np.abs(bad_values) < _NEAR_ZERO
        quoted = np.argmin(distance_from_one + _NEAR_ZERO_PENALTY * near_zero)
        where = ", ".join(f"{x[quoted]:.6g}" for x in bad_points)
        raise ValueError(
            f"{self.name} must be a number in [0, inf) everywhere, "
            f"got {bad_values[quoted]:.6g} at ({where}). Outside its support it must be 0, and a "
            "formula that cancels may need expm1 or log1p"
        )
