"""Finding where a density lives, and making its table.

A scan around the given scale finds the bulk, where x² times the intensity is greatest. Far below the bulk,
the slope of the log-intensity gives the σ of the power law x^(−1−σ) that continues the table to 0. Above it,
the table ends where the density does, or where the second moment has died away.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arguments import NON_NEGATIVE, Range
from ..core.arrays import Array
from ..core.estimate import AccuracyError
from ..numerics.quadrature import graded
from .given_density import Density, infinite_moment, nowhere_positive
from .stretch import Stretch
from .table import Table

SCALE = Range(1e-30, 1e30)
_WINDOW = 46.0  # the search covers twenty powers of ten on each side of the scale
_MARGIN = 5  # in log x: a bulk this close to an end of the search may lie beyond it
_HIGHEST = 150  # in log x above the scale: the second moment must have died away by then
_DEEP_START = 300  # in log x below the bulk: where a table starts if its σ is slow to settle
_RESOLVED = 30.0  # floats thin out near a finite end, so beyond this z a power law takes over
_E_FOLDS = 40  # of that power law, after which its mass is lost in rounding
_LEAST_DECAY = 1e-6  # a power law that falls more slowly toward a finite end has infinite mass
_SLOPE_NOISE = 1e-9  # slopes this close are equal
_SMALL_SIGMA = 0.2  # below this, a slope that drifts may come from a factor such as log x
_MOST_SIGMA = 0.99  # at 1 the small jumps have no sum
_NEGLIGIBLE = 1e-13  # of the peak of the second moment: there the table may end
_FINE_PANEL = 0.02  # in log x; the points of such panels see a peak that is 0.1% wide
_SCAN_POINTS = 8  # to a panel


class _Intensity:
    """The mass per unit of a `Stretch` coordinate, also where the size rounds to an end of the support.

    Floats resolve the sizes from z = `first` to `last`. Outside, the log-intensity goes on in straight lines.
    """

    def __init__(self, density: Density, axis: Stretch) -> None:
        self.density = density
        self.axis = axis
        bounded = axis.high < math.inf
        length = axis.high - axis.low if bounded else axis.unit
        self.first = math.log(axis.low / length) - _RESOLVED if axis.low else -math.inf
        self.last = _RESOLVED + math.log1p(-axis.low / axis.high) if bounded else math.inf
        self.lower_slope = self.slope(self.first + 1) if math.isfinite(self.first) else 0.0
        self.upper_slope = self.slope(self.last - 1) if math.isfinite(self.last) else 0.0

    def sizes(self, z: Array) -> Array:
        low, high = self.axis.low, self.axis.high
        z = np.clip(z, self.first, self.last)
        if high == math.inf:
            return low + self.axis.unit * np.exp(z)
        from_nearer_end = (high - low) * special.expit(-np.abs(z))
        return np.where(z < 0, low + from_nearer_end, high - from_nearer_end)

    def _at_nearest_float(self, z: Array, density: Callable[[Array], Array]) -> tuple[Array, Array]:
        """The coordinate of the size that z rounds to, and the intensity there: the density times dx/dz."""
        low, high = self.axis.low, self.axis.high
        x = self.sizes(z)
        with np.errstate(all="ignore"):
            if high == math.inf:
                nearest = np.log((x - low) / self.axis.unit)
                values = density(x) * (x - low)
            else:
                nearest = np.log((x - low) / (high - x))
                values = density(x) * (x - low) * ((high - x) / (high - low))
        return nearest, values

    def slope(self, z: float) -> float:
        """The rate at which the intensity grows around z; 0 where it is not positive."""
        places, values = self._at_nearest_float(z + np.array([-1.0, 1.0]), self.density.raw)
        if not (np.all(values > 0) and np.isfinite(values).all()):
            return 0.0
        return float(np.diff(np.log(values))[0] / np.diff(places)[0])

    def __call__(self, z: Array, *, raw: bool = False) -> Array:
        nearest, values = self._at_nearest_float(z, self.density.raw if raw else self.density)
        middle = np.clip(0, self.first + _RESOLVED / 2, self.last)
        slope = np.where(z < middle, self.lower_slope, self.upper_slope)
        with np.errstate(all="ignore"):
            return values * np.exp(slope * (z - nearest))


def _start_above_zero(intensity: _Intensity, bulk: float) -> tuple[float, float]:
    """Where the table starts, and the σ of the power law below it, for a support that stays away from 0."""
    start = min(bulk, intensity.first)
    if intensity(np.array(start)) == 0:
        return start, -1.0  # any σ < 0 will do for a power law with no mass
    sigma = -intensity.lower_slope
    if sigma > -_LEAST_DECAY:
        raise ValueError(
            f"{intensity.density.name} must have finite mass away from 0, but not so near "
            f"{intensity.axis.low:g}"
        )
    return start - _E_FOLDS / min(-sigma, 1), sigma


def _start_near_zero(intensity: _Intensity, bulk: float) -> tuple[float, float]:
    """The same for a support that reaches 0."""
    start = bulk - _WINDOW
    sigma = -intensity.slope(start)
    if abs(sigma) < _SMALL_SIGMA:
        drift = sigma + intensity.slope(start + 5)
        if abs(drift) > _SLOPE_NOISE:
            start = bulk - _DEEP_START
            sigma = -intensity.slope(start)
    if sigma > _MOST_SIGMA:
        raise ValueError(
            f"{intensity.density.name} must be less singular at 0 than x^-1.99, or its small jumps have no "
            f"sum that can be computed; it behaves like x^{-1 - sigma:.3g}. If that changes further in, "
            "lower scale"
        )
    if intensity(np.array(start)) == 0:
        return start, -1.0
    return start, sigma if abs(sigma) > _SLOPE_NOISE else 0.0


def _end(intensity: _Intensity, z: Array, peak: float) -> float:
    """Where the table ends: past the last positive value on the scan z, which starts at the bulk."""
    density = intensity.density
    values = intensity(z, raw=True)
    x = intensity.sizes(z)
    density.require(~(values < 0), density.raw(x), x)
    last = np.flatnonzero((values > 0) & np.isfinite(values))[-1]
    died_away = values[last] * x[last] ** 2 <= _NEGLIGIBLE * peak

    if last < len(z) - 1:
        # NaN is forgiven only once the density has died away, where it comes from 0·∞.
        forgiven = died_away and values[last + 1] != 0
        return z[last] if forgiven else z[last + 1]
    if intensity.axis.high < math.inf:
        decay = -intensity.upper_slope
        if decay < _LEAST_DECAY:
            raise infinite_moment(density.name)
        return max(z[last], intensity.last) + _E_FOLDS / min(decay, 1)
    if not died_away:
        raise infinite_moment(density.name)
    return z[last]


def _widening(length: float) -> Array:
    """Edges from 0 to past `length`, for the stretches outside the scan, where a density changes slowly."""
    return graded(0.5, max(length, 1), ratio=1.2)


def density_table(
    density: Density, support: tuple[float, float], scale: float, width: float, rtol: float
) -> Table:
    """Find where a density lives, and tabulate it on panels that start at this `width` in log x."""
    low, high = support
    axis = Stretch(low, high, scale)
    intensity = _Intensity(density, axis)

    # The scan. Its panels crowd at the scale, which may point at a narrow peak.
    centre = float(axis.coordinate(np.log(scale))) if low < scale < high else 0.0
    crowded = graded(1e-7, width)
    fine_edges = centre + np.r_[-crowded, crowded, np.arange(-_WINDOW, _WINDOW, width)]
    z = np.union1d(fine_edges, centre + np.arange(-_WINDOW, _WINDOW, width / _SCAN_POINTS))
    x = intensity.sizes(z)
    values = intensity(z, raw=True)
    moment_density = np.where(np.isfinite(values), values, 0) * x * x
    peak = moment_density.max()
    if not peak > 0:
        density(x)  # a negative value or a NaN has a better message
        raise nowhere_positive(density.name, scale)
    bulk = z[moment_density.argmax()]
    typical = x[moment_density.argmax()]

    # The two ends.
    if high == math.inf and bulk > centre + _WINDOW - _MARGIN:
        raise infinite_moment(density.name)
    start, sigma = _start_above_zero(intensity, bulk) if low else _start_near_zero(intensity, bulk)
    if bulk < centre - _WINDOW + _MARGIN:
        raise ValueError(f"scale must be near the size of a typical jump, about {typical:.0e}, got {scale:g}")
    upper_scan = z[z >= bulk]
    if high == math.inf:
        upper_scan = np.r_[upper_scan, np.arange(z[-1], centre + _HIGHEST, 8 * width)]
    end = _end(intensity, upper_scan, peak)

    second_moment = np.trapezoid(moment_density, z)

    def floor(z: Array) -> Array:
        """Too little to matter to the second moment above the bulk, or to the mean below it."""
        x = np.maximum(intensity.sizes(z), 1e-200 * typical)
        return 1e-3 * rtol * second_moment / (x * np.maximum(x, typical))

    lower_edges = z[0] - _widening(z[0] - start)
    upper_edges = z[-1] + _widening(end - z[-1])
    edges = np.clip(np.r_[fine_edges, lower_edges, upper_edges, bulk, start, end], start, end)
    return Table(intensity, edges, axis, sigma, rtol=rtol, floor=floor)


def checked_support(support: tuple[float, float]) -> tuple[float, float]:
    problem = f"support must be a pair (low, high) with 0 <= low < high <= inf, got {support!r}"
    if np.shape(support) != (2,):
        raise ValueError(problem)
    low = NON_NEGATIVE.real("support[0]", support[0])
    high = math.inf if support[1] == math.inf else NON_NEGATIVE.real("support[1]", support[1])
    if not low < high:
        raise ValueError(problem)
    return low, high


def users_table(function: Callable[..., ArrayLike], support: tuple[float, float], scale: float) -> Table:
    """The table of a density of which nothing is known."""
    density = Density(function, "density")
    support = checked_support(support)
    scale = SCALE.real("scale", scale)
    try:
        return density_table(density, support, scale, _FINE_PANEL, rtol=1e-12)
    except AccuracyError:  # rounding noise in the formula; every error estimate grows to match
        return density_table(density, support, scale, _FINE_PANEL, rtol=1e-9)
