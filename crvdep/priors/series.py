"""The series that takes an index to a parameter.

Let u be the logit of the published index within its reach, and x that of the parameter within its bounds.
Then x is nearly linear in u. It is a Chebyshev series in s = asinh(u / WIDTH), which spends its terms where
the index moves, and a straight line in u beyond the two cuts at which the series ends. A smooth family has
one piece of series, and each kink adds more.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from numpy.polynomial import Chebyshev
from scipy import special

from ..core.arrays import Array

WIDTH = 3.0  # near π, the distance from the real axis at which x(u) is singular
_NEARLY_ONE = 0.05  # a slope at a cut that is this close to 1 is on its way there
_INVERSE_POINTS = 4096  # on each piece: so many that solving for each x would gain nothing
_AT_BOUND = 30  # this far in u beyond a cut, a slope has reached its limit at the bound


@dataclass(frozen=True)
class Logits:
    """The coordinates u and x. They rise together: `first` is the bound whose index is least."""

    talk: bool
    reach: tuple[float, float]
    first: float
    last: float

    def u(self, index: Array) -> Array:
        low, high = self.reach
        logit = np.log(index - low) - np.log(high - index)
        if not self.talk:
            return logit
        # The published index is 1 − (1 − WID)², and its differences factorise.
        return logit + np.log((1 - index) + (1 - low)) - np.log((1 - index) + (1 - high))

    def index_and_slope(self, u: Array) -> tuple[Array, Array]:
        """The index, and its derivative in u."""
        low, high = self.reach
        span = (high - low) * (2 - low - high if self.talk else 1)  # in the published index
        rise, rest = span * special.expit([u, -u])
        slope = rise * rest / span
        if not self.talk:
            return low + rise, slope
        q = np.sqrt((1 - high) ** 2 + rest)  # 1 − WID
        return low + rise / (1 - low + q), slope / (2 * q)

    def x(self, parameter: float | Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.abs(parameter - self.first)) - np.log(np.abs(self.last - parameter))

    def parameter(self, x: float | Array) -> Array:
        """Measured from the nearer bound, which keeps its digits and never passes either."""
        step = (self.last - self.first) * special.expit(-np.abs(x))
        return np.where(x < 0, self.first + step, self.last - step)


@dataclass(frozen=True, eq=False)
class IndexSeries:
    """The parameter as a function of the index, and back. Each piece gives x on its own range of s."""

    logits: Logits
    pieces: list[Chebyshev]
    error: float

    @cached_property
    def edges(self) -> Array:
        """Of the pieces, in s."""
        return np.r_[self.pieces[0].domain[0], [piece.domain[1] for piece in self.pieces]]

    @cached_property
    def cuts(self) -> Array:
        """In u."""
        return WIDTH * np.sinh(self.edges[[0, -1]])

    @cached_property
    def tails(self) -> Array:
        """dx/du beyond the cuts. Wherever the index has a slope at a bound, the limit is exactly 1."""
        dx_ds = [self.pieces[end].deriv()(self.edges[end]) for end in (0, -1)]
        slopes = dx_ds / np.hypot(WIDTH, self.cuts)
        return np.where(abs(slopes - 1) < _NEARLY_ONE, 1, slopes)

    def _x(self, u: Array) -> Array:
        inner = np.clip(u, *self.cuts)
        s = np.arcsinh(inner / WIDTH)
        holder = np.searchsorted(self.edges[1:-1], s)
        x = np.piecewise(s, [holder == k for k in range(len(self.pieces))], list(self.pieces))
        return x + (u - inner) * np.where(u < inner, *self.tails)

    def x(self, index: Array) -> Array:
        """Infinite at an end of the reach and beyond. `export.py` writes this in other languages."""
        with np.errstate(divide="ignore"):
            return self._x(self.logits.u(np.clip(index, *self.logits.reach)))

    @cached_property
    def _u(self) -> "scipy.interpolate.PchipInterpolator":
        """u(x), as a rising spline through points of the series and of its tails."""
        walls = np.r_[self.cuts[0] - _AT_BOUND, self.cuts[1] + _AT_BOUND]
        edges = np.union1d(self.edges, np.arcsinh(walls / WIDTH))
        u = WIDTH * np.sinh(np.linspace(edges[:-1], edges[1:], _INVERSE_POINTS, endpoint=False).T.ravel())
        x, distinct = np.unique(np.maximum.accumulate(self._x(u)), return_index=True)
        return scipy.interpolate.PchipInterpolator(x, u[distinct])

    def index_and_slope(self, parameter: Array) -> tuple[Array, Array]:
        """The index, and its absolute derivative in the parameter."""
        logits = self.logits
        x = logits.x(parameter)
        inner = x.clip(self._u.x[0], self._u.x[-1])
        index, dindex_du = logits.index_and_slope(self._u(inner))
        dparameter_dx = abs(logits.last - logits.first) * special.expit(inner) * special.expit(-inner)
        index = np.where(x == inner, index.clip(*logits.reach), np.where(x < inner, *logits.reach))
        return index, dindex_du * self._u(inner, 1) / dparameter_dx
