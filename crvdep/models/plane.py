"""Line integrals of a density on the positive quadrant, in the logarithm of y/x."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ..core.arrays import Array, Integers
from ..marginals.given_density import Density, infinite_moment, nowhere_positive
from ..numerics.quadrature import gauss_panels, integrate_rows

_AXIS = 70.0  # nearer to an axis than this log-ratio, a power law takes over
_HALF = np.array([0.003, 0.03, 0.2, 0.5, 1, 1.7, 2.7, 4.5, 8, 15, 30, _AXIS])
_RATIOS = np.r_[-_HALF, 0, _HALF]
_SIZES = np.r_[-12, -8, -5.5, -4, -3:2.1:0.5, 3, 5, 9]


def _beyond(f: Callable[[Array, Integers], Array], count: int, end: float) -> Array:
    """The integral past an end, of a function that decays exponentially there."""
    inner, outer = f(np.tile([0.9 * end, end], (count, 1)), np.arange(count)[:, None]).T
    decays = (inner > outer) & (outer > 0)
    with np.errstate(all="ignore"):
        return np.where(decays, outer * 0.1 * abs(end) / np.log(inner / outer), 0)


class Plane:
    """A density. Its second moment lies near the size `bulk`, and nothing of it past `top`."""

    def __init__(self, density: Density, scale: float) -> None:
        self.density = density
        s = scale * np.exp(np.arange(-45, 60, 0.04))[:, None]
        t = np.sinh(np.linspace(-3, 3, 101))
        share = special.expit(t)
        x, y = s * share, s * share[::-1]
        values = density.raw(x, y)
        with np.errstate(all="ignore"):
            weight = np.nan_to_num(np.abs(values) * x * y * s * s, posinf=0)
        if not weight.max() > 0:
            density(x, y)
            raise nowhere_positive(density.name, scale)
        profile = weight.sum(axis=1)
        peak, last = profile.argmax(), np.nonzero(profile > 1e-14 * profile.max())[0][-1]
        if last == len(s) - 1:
            density.require(~(values < 0), values, x, y)
            raise infinite_moment(density.name)
        self.bulk, self.top = float(s[peak, 0]) / 2, 1.5 * float(s[last, 0])
        if peak < 100:
            raise ValueError(
                "density must have a finite second moment near 0, or scale is far above its jumps"
            )
        self._second = 0.04 * float(np.trapezoid(weight, t).sum())
        near, nearer = self._partner(np.array([self.bulk]), 0)(
            np.array([-0.9, -1]) * _AXIS, np.zeros(2, dtype=int)
        )
        if nearer >= 0.999 * near > 0:
            raise ValueError(
                "density must be integrable next to the axes, but it grows like 1/y or faster. Independent "
                "groups have their jumps on the axes, and no density: use Independent"
            )
        self.symmetric = bool(np.abs(weight - weight[:, ::-1]).max() <= 1e-10 * weight.max())

    def at(self, x: Array, y: Array, group: int = 0) -> Array:
        """The density, where `group` has the jump x."""
        x, y = np.broadcast_arrays(*((y, x) if group else (x, y)))
        inside, values = x + y < self.top, np.zeros(x.shape)
        values[inside] = self.density(x[inside], y[inside])
        return values

    def edges(self, log_x: Array) -> Array:
        """Edges in log(y/x) that see both the diagonal and the bulk."""
        sizes = np.r_[math.log(self.bulk) + _SIZES, math.log(self.top)] - log_x[:, None]
        edges = np.c_[sizes, np.tile(_RATIOS, (len(log_x), 1))]
        return np.sort(np.maximum(np.minimum(edges, sizes[:, -1:]), -_AXIS))

    def _partner(self, x: Array, group: int) -> Callable[[Array, Integers], Array]:
        return lambda t, row: self.at(x[row], y := x[row] * np.exp(t), group) * y

    def _within(self, f: Callable[[Array, Integers], Array], edges: Array, size: Array) -> Array:
        """An integral for each size, a few at a time: at a step in the density each takes many panels."""
        atol = 1e-13 * self._second / size / size / np.maximum(size, self.bulk)

        def block(rows: Integers) -> Array:
            return integrate_rows(lambda t, k: f(t, rows[k]), edges[rows], rtol=1e-11, atol=atol[rows])[0]

        return np.concatenate([*map(block, np.array_split(np.arange(len(size)), 1 + len(size) // 200))])

    def axis_doubt(self, x: Array, group: int) -> Array:
        """How far `across` may be off because, next to the axis, the density is not a power."""
        f, near = self._partner(x, group), -0.9 * _AXIS
        between = self._within(f, np.tile([-_AXIS, near], (len(x), 1)), x)
        return 10 * np.abs(_beyond(f, len(x), near) - between - _beyond(f, len(x), -_AXIS))

    def across(self, x: Array, group: int) -> Array:
        """The marginal density of one group."""
        f = self._partner(x, group)
        return self._within(f, self.edges(np.log(x)), x) + _beyond(f, len(x), -_AXIS)

    def along(self, s: Array, power: int = 0) -> Array:
        """The density of the sum, with each jump weighted by ((x − y)/s)^power."""

        def integrand(t: Array, row: Integers) -> Array:
            x, y = s[row] * special.expit(-t), s[row] * special.expit(t)
            return self.at(x, y) * x * (y / s[row]) * np.tanh(t / 2) ** power

        total = self._within(integrand, np.tile(_RATIOS, (len(s), 1)), s)
        return total + sum(_beyond(integrand, len(s), end) for end in (-_AXIS, _AXIS))

    def histograms(self, log_x: Array, group: int) -> tuple[Array, Array]:
        """Fine cells in log(y/x) for each x, and their masses."""
        coarse = self.edges(log_x)
        steps = np.arange(0, coarse.shape[1] - 0.99, 1 / 32)
        edges = np.array([np.interp(steps, np.arange(len(row)), row) for row in coarse])
        f, rows = self._partner(np.exp(log_x), group), np.arange(len(log_x))[:, None]
        masses = f((edges[:, 1:] + edges[:, :-1]) / 2, rows) * np.diff(edges)
        masses[:, 0] += _beyond(f, len(log_x), -_AXIS)
        return edges, masses

    def rule(self, log_x: Array, group: int, log_y: Array, order: int) -> tuple[Array, Array]:
        """Gauss nodes in log(y/x) for each x, on panels that also end at `log_y`, and their masses."""
        own = self.edges(log_x)
        t, weights = gauss_panels(
            np.sort(np.c_[own, (log_y - log_x[:, None]).clip(-_AXIS, own[:, -1:])]), order
        )
        f = self._partner(np.exp(log_x), group)
        masses = f(t, np.arange(len(log_x))[:, None]) * weights
        masses[:, 0] += _beyond(f, len(log_x), -_AXIS)
        return t, masses
