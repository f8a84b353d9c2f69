"""The series that takes an index to a parameter.

With u the logit of the published index within its reach, and x that of the parameter within its bounds, x is
nearly linear in u. It is a Chebyshev series in s = asinh(u / WIDTH), which spends its terms where the index
moves, and a straight line in u beyond the ends of that series. Only a kink calls for a second piece.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.polynomial import Chebyshev
from scipy import special

from ..core.arrays import Array

WIDTH = 3.0  # near π, the distance from the real axis at which x(u) is singular


@dataclass(frozen=True)
class Logits:
    """The coordinates u and x. They rise together: x starts from the bound whose index is least."""

    talk: bool
    reach: tuple[float, float]
    first: float
    last: float

    def u(self, index: Any, xp: Any = np) -> Any:
        low, high = self.reach
        u = xp.log(index - low) - xp.log(high - index)
        # The published index is 1 − (1 − WID)², and its differences factorise.
        return u + xp.log(((1 - index) + (1 - low)) / ((1 - index) + (1 - high))) if self.talk else u

    @property
    def _span(self) -> float:
        low, high = self.reach
        return (high - low) * (2 - low - high if self.talk else 1)

    def _q(self, u: Array) -> Array:
        return np.sqrt((1 - self.reach[1]) ** 2 + self._span * special.expit(-u))

    def index(self, u: Array) -> Array:
        low, high = self.reach
        rise = self._span * special.expit(u) / (1 - low + self._q(u) if self.talk else 1)
        return np.where(u == np.inf, high, np.minimum(low + rise, high))

    def index_slope(self, u: Array) -> Array:
        """The derivative of the index in u."""
        return self._span * special.expit(u) * special.expit(-u) / (2 * self._q(u) if self.talk else 1)

    def x(self, parameter: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(np.abs(parameter - self.first)) - np.log(np.abs(self.last - parameter))

    def parameter(self, x: Any, xp: Any = np) -> Any:
        """Measured from the nearer bound, which keeps its digits and never passes either."""
        odds = xp.exp(xp.where(x < 0, x, -x))
        step = (self.last - self.first) * odds / (1 + odds)
        return xp.where(x < 0, self.first + step, self.last - step)

    def parameter_slope(self, x: Array) -> Array:
        """The absolute derivative of the parameter in x."""
        return abs(self.last - self.first) * special.expit(x) * special.expit(-x)


def _slope(piece: Chebyshev, s: Array) -> Array:
    """dx/du."""
    return piece.deriv()(s) / (WIDTH * np.cosh(s))


@dataclass(frozen=True, eq=False)
class IndexSeries:
    """The parameter as a function of the index, and back. Each piece gives x on its own range of s."""

    logits: Logits
    pieces: tuple[Chebyshev, ...]

    @cached_property
    def edges(self) -> Array:
        """Of the pieces, in s."""
        return np.array([piece.domain[0] for piece in self.pieces] + [self.pieces[-1].domain[1]])

    @cached_property
    def terms(self) -> Array:
        """A row of coefficients for each piece."""
        most = max(map(len, self.pieces))
        return np.array([np.pad(piece.coef, (0, most - len(piece))) for piece in self.pieces])

    @cached_property
    def cuts(self) -> list[float]:
        """The values of u at which the straight lines take over."""
        return (WIDTH * np.sinh(self.edges[[0, -1]])).tolist()

    @cached_property
    def tails(self) -> list[float]:
        """The slopes of those lines. Wherever the index has a slope at a bound, the limit is exactly 1."""
        slopes = [float(_slope(self.pieces[k], self.edges[k])) for k in (0, -1)]
        return [1.0 if abs(slope - 1) < 0.05 else slope for slope in slopes]

    def _sum(self, s: Any, xp: Any) -> Any:
        if xp is np:
            k = np.searchsorted(self.edges[1:-1], s)
            return np.piecewise(s, [k == j for j in range(len(self.pieces))], list(self.pieces))
        # PyTensor takes minutes to differentiate a deep recurrence, and fails to compile some indexing.
        # So a mask picks the piece, and Tⱼ(y) is cos(j·arccos y).
        walls = np.r_[-1e9, self.edges[1:-1], 1e9]
        mask = (s[..., None] > walls[:-1]) & (s[..., None] <= walls[1:])
        left, right = (xp.sum(mask * ends, axis=-1) for ends in (self.edges[:-1], self.edges[1:]))
        y = (2 * s - left - right) / (right - left)
        angle = xp.where(abs(y) < 1, xp.arccos(xp.where(abs(y) < 1, y, 0.0)), np.pi * (y < 0))
        waves = xp.cos(angle[..., None] * np.arange(float(self.terms.shape[1])))
        return xp.sum(xp.sum(mask[..., None] * self.terms, axis=-2) * waves, axis=-1)

    def parameter(self, index: Any, xp: Any = np) -> Any:
        """`source.py` writes this in other languages."""
        logits, (low, high) = self.logits, self.logits.reach
        # The branch that is not taken must be finite too, or the gradient is NaN.
        u = logits.u(xp.where((index <= low) | (index >= high), (low + high) / 2, index), xp)
        inner = xp.clip(u, *self.cuts)
        x = self._sum(xp.arcsinh(inner / WIDTH), xp) + (u - inner) * xp.where(u < inner, *self.tails)
        inside = logits.parameter(x, xp)
        return xp.where(index <= low, logits.first, xp.where(index >= high, logits.last, inside))

    @cached_property
    def _inverse(self) -> "scipy.interpolate.CubicHermiteSpline":
        """u(x), through so many points of the series that solving for each x would gain nothing."""
        grids = [
            (p, np.linspace(p.domain[0], p.domain[1], max(4096 // len(self.pieces), 256)))
            for p in self.pieces
        ]
        s, x, slope = np.hstack([[s, piece(s), _slope(piece, s)] for piece, s in grids])
        # Neighbouring pieces share a point, but for rounding.
        rises = np.diff(np.maximum.accumulate(x), prepend=-np.inf) > 1e-13 * (1 + np.abs(x))
        x, u, slope = x[rises], WIDTH * np.sinh(s[rises]), 1 / slope[rises]
        secant = np.r_[np.inf, np.diff(u) / np.diff(x), np.inf]
        # A cubic rises if neither slope is over three times its secant's.
        return scipy.interpolate.CubicHermiteSpline(
            x, u, np.minimum(slope, 3 * np.minimum(secant[:-1], secant[1:]))
        )

    def _u(self, x: Array) -> tuple[Array, Array]:
        """u, and its derivative in x."""
        inner = np.clip(x, *self._inverse.x[[0, -1]])
        steepness = 1 / np.where(x < inner, *self.tails)
        u = self._inverse(inner) + (x - inner) * steepness
        return u, np.where(x == inner, self._inverse(inner, 1), steepness)

    def index(self, parameter: Array) -> Array:
        return self.logits.index(self._u(self.logits.x(parameter))[0])

    def slope(self, parameter: Array) -> Array:
        """The absolute derivative of the index in the parameter."""
        # At a bound it is a limit, which the straight line has reached long before.
        low, high = self._inverse.x[[0, -1]]
        x = np.nan_to_num(self.logits.x(parameter), neginf=low - 30, posinf=high + 30)
        u, steepness = self._u(x)
        with np.errstate(all="ignore"):
            return self.logits.index_slope(u) * steepness / self.logits.parameter_slope(x)
