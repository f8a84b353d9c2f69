"""Line integrals of a density f on the positive quadrant, in t = log(y/x).

    at a fixed x:      ∫ f(x, y) dy = ∫ f(x, xeᵗ) xeᵗ dt
    at a fixed sum s:  ∫ f(x, s − x) dx = ∫ f(x, y) xy/s dt

Next to an axis f is taken for a power, which is an exponential in t and has a closed integral.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ..core.arrays import Array, Integers
from ..marginals.given_density import Density, infinite_moment, nowhere_positive, sound
from ..numerics.quadrature import gauss_panels, integrate_rows

_AXIS = 70.0  # nearer to an axis than this log-ratio, a power law takes over
_NEAR_AXIS = 0.9  # that power is read off between this share of the log-ratio and the whole
#: Panel edges in t, closest at the diagonal, where a density may have a ridge.
_POSITIVE_RATIOS = np.array([0.003, 0.03, 0.2, 0.5, 1, 1.7, 2.7, 4.5, 8, 15, 30, _AXIS])
_RATIOS = np.r_[-_POSITIVE_RATIOS, 0, _POSITIVE_RATIOS]
#: Panel edges in log(y/bulk), closest where the second moment lies.
_SIZES = np.r_[-12, -8, -5.5, -4, -3:2.1:0.5, 3, 5, 9]
_SCAN_STEP = 0.04  # in log s: the scan then meets any feature that is wider than a few per cent
_SCAN_MARGIN = 100  # a peak within this many steps of the scan's start may belong to the origin
_NEGLIGIBLE = 1e-14  # of the peak of the second moment: the density counts as 0 from there on
_ROWS_AT_A_TIME = 200  # at a step in the density, each integral takes many panels

#: A function of t and of the row that it belongs to.
_Integrand = Callable[[Array, Integers], Array]


def _integral_past(f: _Integrand, rows: int, end: float) -> Array:
    """The integral past an end, of a function that decays exponentially there."""
    inner, outer = f(np.tile([_NEAR_AXIS * end, end], (rows, 1)), np.arange(rows)[:, None]).T
    decays = (inner > outer) & (outer > 0)
    with np.errstate(all="ignore"):
        # The value at the end over the rate of decay, from two points a tenth of the way apart.
        return np.where(decays, outer * 0.1 * abs(end) / np.log(inner / outer), 0)


class Plane:
    """A density. Its second moment lies near the size `bulk`, and nothing of it past `top`."""

    def __init__(self, density: Density, scale: float) -> None:
        self.density = density
        # Scan the quadrant, with a row for each sum s and a column for each t.
        s = scale * np.exp(np.arange(-45, 60, _SCAN_STEP))[:, None]
        t = np.sinh(np.linspace(-3, 3, 101))
        share = special.expit(t)
        x, y = s * share, s * share[::-1]
        values = density(x, y)
        with np.errstate(all="ignore"):
            moment = np.nan_to_num(np.abs(values) * x * y * s * s, posinf=0)  # s²f, per unit of log s and t
        if not moment.max() > 0:
            sound("density", values, x, y)  # a NaN has a better message
            raise nowhere_positive("density", scale)

        by_sum = moment.sum(axis=1)
        peak = by_sum.argmax()
        last = np.flatnonzero(by_sum > _NEGLIGIBLE * by_sum.max())[-1]
        if last == len(s) - 1:
            sound("density", np.fmin(values, 0), x, y)  # and so has a negative value
            raise infinite_moment("density")
        if peak < _SCAN_MARGIN:
            raise ValueError(
                "density must have a finite second moment near 0, or scale is far above its jumps"
            )
        self.bulk = float(s[peak, 0]) / 2
        self.top = 1.5 * float(s[last, 0])
        self._second = _SCAN_STEP * float(np.trapezoid(moment, t).sum())  # ∫ s² ρ, roughly
        self._require_integrable_at_axis()
        self.symmetric = bool(np.abs(moment - moment[:, ::-1]).max() <= 1e-10 * moment.max())

    def _require_integrable_at_axis(self) -> None:
        f = self._partner_density(np.array([self.bulk]), 0)
        near, nearer = f(np.array([-_NEAR_AXIS, -1]) * _AXIS, np.zeros(2, dtype=int))
        if nearer >= 0.999 * near > 0:
            raise ValueError(
                "density must be integrable next to the axes, but it grows like 1/y or faster. Independent "
                "groups have their jumps on the axes, and no density: use Independent"
            )

    def _at(self, x: Array, y: Array) -> Array:
        x, y = np.broadcast_arrays(x, y)
        inside = x + y < self.top
        values = np.zeros(x.shape)
        values[inside] = self.density(x[inside], y[inside])
        return sound("density", values, x, y)

    def _edges(self, log_x: Array) -> Array:
        """A row of edges in t for each x, which see both the diagonal and the bulk."""
        at_sizes = np.r_[math.log(self.bulk) + _SIZES, math.log(self.top)] - log_x[:, None]
        at_top = at_sizes[:, -1:]
        edges = np.c_[at_sizes, np.tile(_RATIOS, (len(log_x), 1))]
        return np.sort(np.maximum(np.minimum(edges, at_top), -_AXIS))

    def _partner_density(self, x: Array, group: int) -> _Integrand:
        """The density per unit of t, where `group` has the jump x[row]."""

        def f(t: Array, row: Integers) -> Array:
            y = x[row] * np.exp(t)
            values = self._at(x[row], y) if group == 0 else self._at(y, x[row])
            return values * y

        return f

    def _integrals(self, f: _Integrand, edges: Array, size: Array) -> Array:
        """An integral for each size, as accurate as its part in the second moment asks."""
        atol = 1e-13 * self._second / size / size / np.maximum(size, self.bulk)

        def block(rows: Integers) -> Array:
            return integrate_rows(lambda t, k: f(t, rows[k]), edges[rows], rtol=1e-11, atol=atol[rows])[0]

        blocks = np.array_split(np.arange(len(size)), 1 + len(size) // _ROWS_AT_A_TIME)
        return np.concatenate([block(rows) for rows in blocks])

    def marginal_density(self, x: Array, group: int) -> Array:
        f = self._partner_density(x, group)
        return self._integrals(f, self._edges(np.log(x)), x) + _integral_past(f, len(x), -_AXIS)

    def sum_density(self, s: Array, power: int = 0) -> Array:
        """The density of the sum, with each jump weighted by ((x − y)/s)^power."""

        def f(t: Array, row: Integers) -> Array:
            x, y = s[row] * special.expit(-t), s[row] * special.expit(t)
            return self._at(x, y) * x * (y / s[row]) * np.tanh(t / 2) ** power

        # The power takes over sooner than for the marginal, so the two disagree if f is no power there.
        edges = _NEAR_AXIS * _RATIOS
        inside = self._integrals(f, np.tile(edges, (len(s), 1)), s)
        at_axes = _integral_past(f, len(s), edges.min()) + _integral_past(f, len(s), edges.max())
        return inside + at_axes

    def rule(self, log_x: Array, group: int, log_y: Array, order: int) -> tuple[Array, Array]:
        """Gauss nodes in t for each x, on panels that also end at `log_y`, and their masses."""
        edges = self._edges(log_x)
        at_y = (log_y - log_x[:, None]).clip(-_AXIS, edges[:, -1:])
        t, widths = gauss_panels(np.sort(np.c_[edges, at_y]), order)
        f = self._partner_density(np.exp(log_x), group)
        masses = f(t, np.arange(len(log_x))[:, None]) * widths
        masses[:, 0] += _integral_past(f, len(log_x), -_AXIS)  # what lies next to the axis
        return t, masses
