"""The tail, its inverse and the partial moments of a measure with a density, tabulated once.

The intensity λ(z), the mass per unit of a coordinate z, is a Chebyshev interpolant on adaptive panels. The
tail U = ∫ λ dz and the moments ∫ xᵖ λ dz are integrals of such polynomials. Below the first edge z₀ the
intensity goes on as λ(z₀) e^(σ(z₀ − z)), whose integrals have closed forms. U⁻¹ is a monotone cubic in log U.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array, Integers
from ..numerics.interpolation import panel_points, resolve, through
from ..numerics.logarithms import LOG_TINY, log
from ..numerics.quadrature import integrate_rows
from .stretch import Stretch

# Shares of the second moment, from below and from above, at which quadrature panels start.
_SHARES_BELOW = np.array([1e-15, 1e-10, 1e-6, 1e-4, 3e-3, 0.03, 0.15, 0.4])
_SHARES_ABOVE = np.array([0.3, 0.08, 0.01, 3e-4, 1e-6, 1e-10, 1e-17])
# Places among those landmarks, which lose a few where shares fall together.
TINY = 2  # with 1e-6 of the second moment below it
BULK = 5  # with 3% below it
LARGE = -4  # with 3e-4 above it
HUGE = -3  # with 1e-6 above it
UTMOST = -2  # with 1e-10 above it

_FINE_GRID = 32  # points to a panel, for the inverse of the tail
_COARSE_GRID = 8  # the same where the panels are many, and so narrow already
_MANY_PANELS = 1500
_LEAST_LOG_TAIL = -690  # a smaller tail is about to underflow, and is not inverted
_MOST_NEWTON_STEP = 1e-3  # in z; the cubic is closer than this, so a longer step means a flat tail
_MOST_AT_END = 1e-10  # of a moment: an integrand that is larger at the last edge has not converged
_AROUND_BEND = np.array([-24, -8, -3, 0, 2, 5])  # edges in z, for a function of x that bends at 0
_E_FOLDS = 40  # of the mean, below which an integral is lost in rounding
_MOST_LOG_LOAD = 50  # past this log ux, e⁻ᵘˣ is 0


class _Sums(dict[int, "scipy.interpolate.PPoly"]):
    """For each power p, the integral of xᵖ times the intensity. Many tables are asked for only one.

    Each sum runs from its own small end, so that far tails keep their relative accuracy.
    """

    def __init__(self, edges: Array, intensity: Array, size: Array) -> None:
        self.edges = edges
        self.intensity = intensity
        self.size = size

    def __missing__(self, p: int) -> "scipy.interpolate.PPoly":
        return self.setdefault(p, through(self.edges, self.intensity * self.size**p).antiderivative())


class Table:
    """A Lévy measure given by its mass per unit of a `Stretch` coordinate z.

    Below the table that intensity goes on as e^(−σz), so sizes far below the smallest float keep
    their exact law. For that reason sizes go in and out as logarithms.

    `floor(z)` is an intensity small enough to need no more digits.
    """

    def __init__(
        self,
        intensity: Callable[[Array], Array],
        edges: Array,
        axis: Stretch,
        sigma: float,
        *,
        rtol: float = 1e-13,
        floor: Callable[[Array], Array | float] = lambda _: 1e-290,
    ) -> None:
        self.axis = axis
        self.sigma = sigma
        self.rtol = rtol
        self.edges, values = resolve(intensity, edges, rtol=rtol, atol=floor)
        self.intensity = through(self.edges, values)
        self._first = float(values[0, 0])  # λ(z₀)
        size = np.exp(self.axis.log_size(panel_points(self.edges)))
        self._above = _Sums(-self.edges[::-1], values[::-1, ::-1], size[::-1, ::-1])  # a function of −z
        self._below = _Sums(self.edges, values, size)
        self._last_tail = float(self._above[0](-self.edges[0]))  # U(z₀)
        self.mass = float(self.tail(np.array(-math.inf)))

    def scaled(self, factor: float) -> "Table":
        """The table of jumps `factor` times as large: the same panels on a stretched axis."""
        axis = Stretch(factor * self.axis.low, factor * self.axis.high, factor * self.axis.unit)
        return Table(self.intensity, self.edges, axis, self.sigma, rtol=self.rtol, floor=lambda _: math.inf)

    @cached_property
    def moments(self) -> dict[int, float]:
        return {p: float(np.exp(self.log_moment_below(p, np.array(math.inf)))) for p in (1, 2)}

    def _inside(self, z: Array) -> Array:
        return np.minimum(np.maximum(z, self.edges[0]), self.edges[-1])

    def _depth(self, z: Array) -> Array:
        """How far z lies below the first edge."""
        return np.maximum(self.edges[0] - z, 0)

    def log_tail_at(self, z: Array) -> Array:
        """log U at these coordinates, kept finite."""
        return np.log(self.tail_at(z).clip(1e-300, 1e300))

    def tail_at(self, z: Array) -> Array:
        """U at a coordinate, which keeps its digits next to an end of the support."""
        tail = np.maximum(self._above[0](-self._inside(z)), 0.0)
        if self._first > 0 and np.count_nonzero(z < self.edges[0]):
            depth = self._depth(z)
            with np.errstate(over="ignore"):
                power_law = np.expm1(self.sigma * depth) / self.sigma if self.sigma else depth
                return tail + self._first * power_law
        return tail

    def tail(self, log_x: Array) -> Array:
        """U(x)."""
        return self.tail_at(self.axis.coordinate(log_x))

    def log_intensity(self, z: Array) -> Array:
        """The logarithm of the mass per unit of z."""
        inside = np.maximum(self.intensity(self._inside(z)), 0) * (z <= self.edges[-1])
        return log(inside) + self.sigma * self._depth(z)

    def log_moment_below(self, p: int, log_x: Array) -> Array:
        """log ∫₀ˣ vᵖ ρ(dv), for p = 1 or 2."""
        z = self.axis.coordinate(log_x)
        log_start = self.axis.log_size(self.edges[:1])[0]
        decay = p - self.sigma
        log_power_law = log(self._first / decay) + p * log_start - decay * self._depth(z)
        tabulated = np.maximum(self._below[p](self._inside(z)), 0)
        return np.logaddexp(log_power_law, log(tabulated))

    def moment_above(self, p: int, log_x: Array) -> Array:
        """∫ₓ^∞ vᵖ ρ(dv), for p = 1 or 2."""
        z = self.axis.coordinate(log_x)
        above = self._above[p](-self._inside(z))
        deep = z < self.edges[0]
        if deep.any():
            return np.where(deep, self.moments[p] - np.exp(self.log_moment_below(p, log_x)), above)
        return above

    def moment(self, p: float) -> float:
        """∫ xᵖ ρ(dx), for p > σ."""
        if p in self.moments:
            return self.moments[int(p)]
        z = panel_points(self.edges)
        log_values = self.log_intensity(z) + p * self.axis.log_size(z)
        log_peak = log_values.max()
        values = np.exp(log_values - log_peak)
        total = through(self.edges, values).integrate(*self.edges[[0, -1]]) + values[0, 0] / (p - self.sigma)
        if self.axis.high == math.inf and values[-1, -1] > _MOST_AT_END * total:
            raise ValueError(f"p must be small enough for the moment to be finite, got {p:g}")
        return float(total * np.exp(log_peak))

    @cached_property
    def grid(self) -> Array:
        """Coordinates close enough for a cubic to follow the tail, from large sizes to small."""
        count = len(self.edges)
        parts = _FINE_GRID if count < _MANY_PANELS else _COARSE_GRID
        steps = np.arange(parts * (count - 1) + 1) / parts
        return np.interp(steps, np.arange(count), self.edges)[::-1]

    @cached_property
    def _inverse(self) -> "scipy.interpolate.PPoly":
        """z against log U, through the points of the grid where U rises by more than rounding."""
        log_r = np.maximum.accumulate(log(self.tail_at(self.grid)))
        rise = np.diff(np.maximum(log_r, _LEAST_LOG_TAIL), prepend=_LEAST_LOG_TAIL)
        rising = rise > 1e-14
        return scipy.interpolate.PchipInterpolator(log_r[rising], self.grid[rising])

    def log_inverse(self, r: Array, *, polish: bool = False) -> Array:
        """log U⁻¹(r): to about eight digits, or to all of them with a Newton step."""
        log_r = np.minimum(np.maximum(log(r), self._inverse.x[0]), self._inverse.x[-1])
        z = self._inverse(log_r)
        if polish:
            with np.errstate(all="ignore"):
                newton_step = (self.tail_at(z) - r) / self.intensity(z)
            z = z + np.where(np.abs(newton_step) < _MOST_NEWTON_STEP, newton_step, 0)
        deep = r >= self._last_tail
        if deep.any():
            with np.errstate(all="ignore"):
                power_law = (r - self._last_tail) / self._first
                depth = special.log1p(self.sigma * power_law) / self.sigma if self.sigma else power_law
            z = np.where(deep & (r < self.mass), self.edges[0] - depth, z)
        return np.where(r < self.mass, self.axis.log_size(z), -math.inf)

    def excess(self, log_x: Array) -> Array:
        """∫ₓ^∞ U(v) dv."""
        return self.moment_above(1, log_x) - np.exp(log_x) * self.tail(np.maximum(log_x, LOG_TINY))

    def integrated_inverse(self, r: Array) -> Array:
        """G(r) = ∫₀ʳ U⁻¹. It is the least of ry + excess(y), so an error in y = U⁻¹(r) is squared."""
        log_y = self.log_inverse(r)
        return r * np.exp(log_y) + self.excess(log_y)

    @cached_property
    def landmarks(self) -> Array:
        """Log-sizes that split the second moment; outside them it is lost in rounding."""
        # The sums start at 0, so each share has a point before it.
        rising, falling = self.grid[::-1], self.grid
        low = np.searchsorted(self._below[2](rising), _SHARES_BELOW * self.moments[2])
        high = np.searchsorted(self._above[2](-falling), _SHARES_ABOVE * self.moments[2])
        return np.unique(self.axis.log_size(np.r_[rising[low - 1], falling[high - 1]]))

    def landmark_coordinates(self) -> Array:
        return self._inside(self.axis.coordinate(self.landmarks))

    def laplace(self, log_u: Array) -> tuple[Array, Array]:
        """∫ (1 − e⁻ᵘˣ) ρ and ∫ (ux)² e⁻ᵘˣ ρ."""
        distinct, rows = np.unique(log_u, return_inverse=True)
        marks = np.append(self.landmark_coordinates(), self.edges[-1])
        bend = np.minimum(self.axis.coordinate(-distinct), marks[-1])[:, None]  # where ux = 1
        bend = np.where(np.isfinite(bend), bend, marks[0])  # that may lie below the support
        deepest = np.minimum(bend, marks[0]) - _E_FOLDS / (1 - max(self.sigma, 0))
        edges = np.c_[bend + _AROUND_BEND, deepest, np.tile(marks, (len(distinct), 1))]

        def integral(p: int, log_kernel: Callable[[Array], Array]) -> Array:
            def integrand(z: Array, row: Integers) -> Array:
                log_ux = np.minimum(self.axis.log_size(z) + distinct[row], _MOST_LOG_LOAD)
                return np.exp(self.log_intensity(z) + p * log_ux + log_kernel(np.exp(log_ux)))

            return integrate_rows(integrand, edges, rtol=1e-10)[0][rows].reshape(log_u.shape)

        return integral(1, lambda ux: np.log(special.exprel(-ux))), integral(2, np.negative)
