"""The series that takes an index to a parameter.

With u the logit of the published index within its reach, and x that of the parameter within its bounds, x is
nearly linear in u. It is a Chebyshev series in s = asinh(u / WIDTH), which spends its terms where the index
moves, and a straight line in u beyond the ends of that series. A curve that no series follows has many
cubic pieces.

A method that takes `xp` computes with that library, whose tensors then stand in for arrays.
"""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np
import scipy
from numpy.polynomial import Chebyshev
from scipy import special

from ..core.arrays import Array

WIDTH = 3.0  # near π, the distance from the real axis at which x(u) is singular
_NEARLY_ONE = 0.05  # a slope at an end of the series that is this close to 1 is on its way there
_INVERSE_POINTS = 4096  # so many that solving for each x would gain nothing
_LEAST_POINTS = 256  # of those, on any one piece
_AT_BOUND = 30  # this far in x beyond the series, a slope has reached its limit at the bound


@dataclass(frozen=True)
class Logits:
    """The coordinates u and x. They rise together: x starts from the bound whose index is least."""

    talk: bool
    reach: tuple[float, float]
    first: float
    last: float

    def u(self, index: Array, xp: ModuleType = np) -> Array:
        low, high = self.reach
        logit = xp.log(index - low) - xp.log(high - index)
        if not self.talk:
            return logit
        # The published index is 1 − (1 − WID)², and its differences factorise.
        return logit + xp.log(((1 - index) + (1 - low)) / ((1 - index) + (1 - high)))

    @property
    def _span(self) -> float:
        """The length of the reach, in the published index."""
        low, high = self.reach
        return (high - low) * (2 - low - high if self.talk else 1)

    def _q(self, u: Array) -> Array:
        """1 − WID."""
        return np.sqrt((1 - self.reach[1]) ** 2 + self._span * special.expit(-u))

    def index(self, u: Array) -> Array:
        low, high = self.reach
        rise = self._span * special.expit(u)
        if self.talk:
            rise = rise / (1 - low + self._q(u))
        return np.where(u == np.inf, high, np.minimum(low + rise, high))

    def index_slope(self, u: Array) -> Array:
        """The derivative of the index in u."""
        published_slope = self._span * special.expit(u) * special.expit(-u)
        return published_slope / (2 * self._q(u)) if self.talk else published_slope

    def x(self, parameter: float | Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.abs(parameter - self.first)) - np.log(np.abs(self.last - parameter))

    def parameter(self, x: float | Array, xp: ModuleType = np) -> Array:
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
    #: Of the pieces, in s; and a row of coefficients for each piece.
    edges: Array
    terms: Array
    error: float

    @cached_property
    def pieces(self) -> list[Chebyshev]:
        return [Chebyshev(terms, self.edges[k : k + 2]).trim() for k, terms in enumerate(self.terms)]

    @cached_property
    def cuts(self) -> list[float]:
        """The values of u at which the straight lines take over."""
        return (WIDTH * np.sinh(self.edges[[0, -1]])).tolist()

    @cached_property
    def tails(self) -> list[float]:
        """The slopes of those lines. Wherever the index has a slope at a bound, the limit is exactly 1."""
        slopes = [float(_slope(self.pieces[end], self.edges[end])) for end in (0, -1)]
        return [1.0 if abs(slope - 1) < _NEARLY_ONE else slope for slope in slopes]

    def _sum(self, s: Array) -> Array:
        """x, from the piece that holds each s."""
        holder = np.searchsorted(self.edges[1:-1], s)
        return np.piecewise(s, [holder == k for k in range(len(self.pieces))], list(self.pieces))

    def _differentiable_sum(self, s: Array, xp: ModuleType) -> Array:
        """The same for tensors: a mask picks the piece, and Tⱼ(y) is cos(j·arccos y).

        PyTensor takes minutes to differentiate a deep recurrence, and fails to compile some indexing.
        """
        walls = np.r_[-1e9, self.edges[1:-1], 1e9]
        mask = (s[..., None] > walls[:-1]) & (s[..., None] <= walls[1:])
        left = xp.sum(mask * self.edges[:-1], axis=-1)
        right = xp.sum(mask * self.edges[1:], axis=-1)
        coefficients = xp.sum(mask[..., None] * self.terms, axis=-2)

        y = (2 * s - left - right) / (right - left)
        interior = abs(y) < 1  # at ±1, arccos has no derivative
        safe_y = xp.where(interior, y, 0.0)
        angle = xp.where(interior, xp.arccos(safe_y), np.pi * (y < 0))
        degrees = np.arange(float(self.terms.shape[1]))
        return xp.sum(coefficients * xp.cos(angle[..., None] * degrees), axis=-1)

    def x(self, index: Array, xp: ModuleType = np) -> Array:
        """A vast number at an end of the reach and beyond. `export.py` writes this in other languages."""
        low, high = self.logits.reach
        # The branch that is not taken must be finite too, or the gradient is NaN.
        u = self.logits.u(xp.where((index <= low) | (index >= high), (low + high) / 2, index), xp)
        inner_u = xp.clip(u, *self.cuts)
        s = xp.arcsinh(inner_u / WIDTH)
        x = self._sum(s) if xp is np else self._differentiable_sum(s, xp)
        x = x + (u - inner_u) * xp.where(u < inner_u, *self.tails)
        return xp.where(index <= low, -1e4, xp.where(index >= high, 1e4, x))

    def parameter(self, index: Array, xp: ModuleType = np) -> Array:
        return self.logits.parameter(self.x(index, xp), xp)

    @cached_property
    def _inverse(self) -> "scipy.interpolate.CubicHermiteSpline":
        """u(x), as a rising cubic spline through points of the series."""
        count = max(_INVERSE_POINTS // len(self.pieces), _LEAST_POINTS)
        tables = []
        for piece in self.pieces:
            s = np.linspace(piece.domain[0], piece.domain[1], count)
            tables.append([s, piece(s), _slope(piece, s)])
        s, x, dx_du = np.hstack(tables)

        # Neighbouring pieces share a point, but for rounding.
        rise = np.diff(np.maximum.accumulate(x), prepend=-np.inf)
        distinct = rise > 1e-13 * (1 + np.abs(x))
        x = x[distinct]
        u = WIDTH * np.sinh(s[distinct])
        du_dx = 1 / dx_du[distinct]

        # A cubic rises if neither slope is over three times its secant's.
        secant = np.r_[np.inf, np.diff(u) / np.diff(x), np.inf]
        steepest = 3 * np.minimum(secant[:-1], secant[1:])
        return scipy.interpolate.CubicHermiteSpline(x, u, np.minimum(du_dx, steepest))

    def _u(self, x: Array) -> tuple[Array, Array]:
        """u, and its derivative in x."""
        low, high = self._inverse.x[[0, -1]]
        inner_x = np.clip(x, low, high)
        line_slope = 1 / np.where(x < inner_x, *self.tails)
        u = self._inverse(inner_x) + (x - inner_x) * line_slope
        du_dx = np.where(x == inner_x, self._inverse(inner_x, 1), line_slope)
        return u, du_dx

    def index(self, parameter: Array) -> Array:
        u, _ = self._u(self.logits.x(parameter))
        return self.logits.index(u)

    def slope(self, parameter: Array) -> Array:
        """The absolute derivative of the index in the parameter."""
        low, high = self._inverse.x[[0, -1]]
        x = np.nan_to_num(self.logits.x(parameter), neginf=low - _AT_BOUND, posinf=high + _AT_BOUND)
        u, du_dx = self._u(x)
        with np.errstate(all="ignore"):
            return self.logits.index_slope(u) * du_dx / self.logits.parameter_slope(x)
