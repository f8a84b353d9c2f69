"""The tail, its inverse and the partial moments of a measure with a density, tabulated once."""

import math
from collections.abc import Callable
from dataclasses import astuple
from functools import cached_property

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array, Integers
from ..numerics.interpolation import integral_through, panel_points, resolve, through
from ..numerics.logarithms import log
from ..numerics.quadrature import integrate_rows
from .stretch import Stretch

# Shares of the second moment, from below and from above, at which quadrature panels start.
_SHARES_BELOW = np.array([1e-15, 1e-10, 1e-6, 1e-4, 3e-3, 0.03, 0.15, 0.4])
_SHARES_ABOVE = np.array([0.3, 0.08, 0.01, 3e-4, 1e-6, 1e-10, 1e-17])


def _last_under(f: Callable[[Array], Array], points: Array, levels: Array) -> Array:
    """For each level, the last of the points where a rising f is under it, or else the first of them."""
    stride = 32
    start = stride * np.maximum(np.searchsorted(f(points[::stride]), levels) - 1, 0)
    near = points[np.minimum(start[:, None] + np.arange(stride), len(points) - 1)]
    return near[np.arange(len(levels)), np.maximum((f(near) < levels[:, None]).sum(axis=1) - 1, 0)]


class _Sums(dict[int, "scipy.interpolate.PPoly"]):
    """For each power p, the integral of xᵖ times the intensity. Many tables are asked for only one.

    Each sum runs from its own small end, so that far tails keep their relative accuracy.
    """

    def __init__(self, edges: Array, intensity: Array, size: Array) -> None:
        self.edges, self.intensity, self.size = edges, intensity, size

    def __missing__(self, p: int) -> "scipy.interpolate.PPoly":
        return self.setdefault(p, integral_through(self.edges, self.intensity * self.size**p))


class Table:
    """A Lévy measure given by its mass per unit of an `Stretch` coordinate z.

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
        self.axis, self.sigma, self.rtol = axis, sigma, rtol
        self._fill(*resolve(intensity, edges, rtol=rtol, atol=floor))

    def scaled(self, factor: float) -> "Table":
        """The table of jumps `factor` times as large: the same intensity on a stretched axis."""
        other = object.__new__(Table)
        other.axis, other.sigma, other.rtol = (
            Stretch(*(factor * x for x in astuple(self.axis))),
            self.sigma,
            self.rtol,
        )
        other._fill(self.edges, self.intensity(panel_points(self.edges)))
        return other

    def _fill(self, edges: Array, values: Array) -> None:
        self.edges = edges
        self.intensity = through(self.edges, values)
        self._first = float(values[0, 0])
        size = np.exp(self.axis.log_size(panel_points(self.edges)))
        self._above = _Sums(-edges[::-1], values[::-1, ::-1], size[::-1, ::-1])
        self._below = _Sums(edges, values, size)
        self._last_tail = float(self._above[0](-self.edges[0]))
        self.mass = float(self.tail(np.array(-math.inf)))

    @cached_property
    def moments(self) -> dict[int, float]:
        return {p: float(np.exp(self.log_moment_below(p, np.array(math.inf)))) for p in (1, 2)}

    def _inside(self, z: Array) -> Array:
        return np.minimum(np.maximum(z, self.edges[0]), self.edges[-1])

    def tail_at(self, z: Array) -> Array:
        """U at a coordinate, which keeps its digits next to an end of the support."""
        tail = np.maximum(self._above[0](-self._inside(z)), 0.0)
        if self._first > 0 and np.count_nonzero(z < self.edges[0]):
            depth = np.maximum(self.edges[0] - z, 0)
            with np.errstate(over="ignore"):
                return tail + self._first * (
                    np.expm1(self.sigma * depth) / self.sigma if self.sigma else depth
                )
        return tail

    def tail(self, log_x: Array) -> Array:
        """U(x)."""
        return self.tail_at(self.axis.coordinate(log_x))

    def log_intensity(self, z: Array) -> Array:
        """The logarithm of the mass per unit of z."""
        inside = log(np.maximum(self.intensity(self._inside(z)), 0) * (z <= self.edges[-1]))
        return inside + self.sigma * np.maximum(self.edges[0] - z, 0)

    def log_moment_below(self, p: int, log_x: Array) -> Array:
        """log ∫₀ˣ vᵖ ρ(dv), for p = 1 or 2."""
        z = self.axis.coordinate(log_x)
        start = self.axis.log_size(self.edges[:1])[0]
        depth = np.maximum(self.edges[0] - z, 0)
        outside = log(self._first / (p - self.sigma)) + p * start - (p - self.sigma) * depth
        return np.logaddexp(outside, log(np.maximum(self._below[p](self._inside(z)), 0)))

    def moment_above(self, p: int, log_x: Array) -> Array:
        """∫ₓ^∞ vᵖ ρ(dv), for p = 1 or 2."""
        z = self.axis.coordinate(log_x)
        above = self._above[p](-self._inside(z))
        if (deep := z < self.edges[0]).any():
            return np.where(deep, self.moments[p] - np.exp(self.log_moment_below(p, log_x)), above)
        return above

    def moment(self, p: float) -> float:
        """∫ xᵖ ρ(dx), for p > σ."""
        if p in self.moments:
            return self.moments[int(p)]
        log_x = self.axis.log_size(panel_points(self.edges))
        log_values = self.log_intensity(panel_points(self.edges)) + p * log_x
        values = np.exp(log_values - log_values.max())
        total = through(self.edges, values).integrate(*self.edges[[0, -1]]) + values[0, 0] / (p - self.sigma)
        if self.axis.high == math.inf and values[-1, -1] > 1e-10 * total:
            raise ValueError(f"p must be small enough for the moment to be finite, got {p:g}")
        return float(total * np.exp(log_values.max()))

    @cached_property
    def grid(self) -> Array:
        """Coordinates close enough for a cubic to follow the tail, from large sizes to small."""
        parts = 32 if len(self.edges) < 1500 else 8
        steps = np.arange(parts * (len(self.edges) - 1) + 1) / parts
        return np.interp(steps, np.arange(len(self.edges)), self.edges)[::-1]

    @cached_property
    def _inverse(self) -> "scipy.interpolate.PPoly":
        log_r = np.maximum.accumulate(log(self.tail_at(self.grid)))
        rising = (np.diff(np.maximum(log_r, -690), prepend=-690) > 1e-14).nonzero()[0]
        return scipy.interpolate.PchipInterpolator(log_r[rising], self.grid[rising])

    def _coordinate_at(self, r: Array, polish: bool) -> Array:
        log_r = np.minimum(np.maximum(log(r), self._inverse.x[0]), self._inverse.x[-1])
        z = self._inverse(log_r)
        if polish:
            with np.errstate(all="ignore"):
                step = (self.tail_at(z) - r) / self.intensity(z)
            z = z + np.where(np.abs(step) < 1e-3, step, 0)
        if (deep := r >= self._last_tail).any():
            with np.errstate(all="ignore"):
                excess = (r - self._last_tail) / self._first
                depth = special.log1p(self.sigma * excess) / self.sigma if self.sigma else excess
            z = np.where(deep & (r < self.mass), self.edges[0] - depth, z)
        return z

    def log_inverse(self, r: Array, *, polish: bool = False) -> Array:
        """log U⁻¹(r): to about eight digits, or to all of them with a Newton step."""
        return np.where(r < self.mass, self.axis.log_size(self._coordinate_at(r, polish)), -math.inf)

    def excess(self, log_x: Array) -> Array:
        """∫ₓ^∞ U(v) dv."""
        return self.moment_above(1, log_x) - np.exp(log_x) * self.tail(np.maximum(log_x, -700))

    def integrated_inverse(self, r: Array) -> Array:
        """G(r) = ∫₀ʳ U⁻¹. It is the least of ry + excess(y), so an error in y = U⁻¹(r) is squared."""
        log_y = self.log_inverse(r, polish=True)
        return r * np.exp(log_y) + self.excess(log_y)

    @cached_property
    def landmarks(self) -> Array:
        """Log-sizes that split the second moment; outside them it is lost in rounding."""
        log_x, second = self.axis.log_size(self.grid), self.moments[2]
        low = _last_under(lambda t: np.exp(self.log_moment_below(2, t)) / second, log_x[::-1], _SHARES_BELOW)
        high = _last_under(lambda t: self.moment_above(2, t) / second, log_x, _SHARES_ABOVE)
        return np.union1d(low, high)

    def integrate_near(self, log_f: Callable[[Array], Array], log_c: Array) -> Array:
        """∫ f(x/c) ρ(dx) for each c, where f bends near 1 and is O(x) at 0. `log_f` takes log(x/c)."""
        centres, back = np.unique(log_c, return_inverse=True)

        def integrand(z: Array, row: Integers) -> Array:
            return np.exp(self.log_intensity(z) + log_f(np.minimum(self.axis.log_size(z) - centres[row], 50)))

        marks = np.append(self.axis.coordinate(self.landmarks).clip(*self.edges[[0, -1]]), self.edges[-1])
        bend = np.minimum(self.axis.coordinate(centres), marks[-1])[:, None]
        bend = np.where(np.isfinite(bend), bend, marks[0])
        deepest = np.minimum(bend, marks[0]) - 40 / (1 - max(self.sigma, 0))
        edges = np.c_[bend + np.array([-24, -8, -3, 0, 2, 5]), deepest, np.tile(marks, (len(centres), 1))]
        return integrate_rows(integrand, edges, rtol=1e-10)[0][back].reshape(log_c.shape)

    def levels(self, u: Array, depth: float) -> tuple[Array, Array]:
        """Turn uniforms into tail levels r, with the weight dr/du of each.

        The levels crowd where the second moment lies. If `depth` is positive, half of them are
        instead spread evenly over (0, depth), to reach the small jumps.
        """
        z = self.grid[::4]
        r = np.maximum.accumulate(self.tail_at(z))
        chance = np.sqrt(-np.diff(r) * np.diff(z)) * np.exp(self.axis.log_size(z[1:]))
        cdf = np.r_[0, np.cumsum(chance)] / chance.sum()
        if depth > 0:
            depth = min(depth, self.mass)
            knots = np.union1d(r, [depth])
            r, cdf = knots, (np.interp(knots, r, cdf) + np.minimum(knots / depth, 1)) / 2
        cell = np.clip(np.searchsorted(cdf, u, side="right") - 1, 0, len(r) - 2)
        slope = np.diff(r)[cell] / np.diff(cdf)[cell]
        return r[cell] + slope * (u - cdf[cell]), slope
