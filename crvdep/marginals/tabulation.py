"""Finding where a density lives, and making its table."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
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
_EXACT = 30.0  # floats thin out near a finite end, so beyond this z a power law takes over
_NEGLIGIBLE = 1e-13  # of the peak of the second moment: there the table may end
_FINE_PANEL = 0.02  # in log x; the points of such panels see a peak that is 0.1% wide


class _Intensity:
    """The mass per unit of an `Stretch` coordinate, also where the size rounds to an end of the support."""

    def __init__(self, density: Density, axis: Stretch) -> None:
        self.density, self.axis = density, axis
        low, high, bounded = axis.low, axis.high, axis.high < math.inf
        self.first = math.log(low / (high - low if bounded else axis.unit)) - _EXACT if low else -math.inf
        self.last = _EXACT + math.log1p(-low / high) if bounded else math.inf
        self.slopes = [0.0, 0.0]
        self.slopes = [self.slope(z) if math.isfinite(z) else 0.0 for z in (self.first + 1, self.last - 1)]

    def sizes(self, z: Array) -> Array:
        low, high, z = self.axis.low, self.axis.high, np.clip(z, self.first, self.last)
        if high == math.inf:
            return low + self.axis.unit * np.exp(z)
        offset = (high - low) * special.expit(-np.abs(z))
        return np.where(z < 0, low + offset, high - offset)

    def _at(self, z: Array, density: Callable[[Array], Array]) -> tuple[Array, Array]:
        """The coordinate of the float nearest to z, and the intensity there."""
        x, low, high = self.sizes(z), self.axis.low, self.axis.high
        with np.errstate(all="ignore"):
            if high == math.inf:
                return np.log((x - low) / self.axis.unit), density(x) * (x - low)
            return np.log((x - low) / (high - x)), density(x) * (x - low) * ((high - x) / (high - low))

    def slope(self, z: float) -> float:
        """The rate at which the intensity grows around z; 0 where it is not positive."""
        places, values = self._at(z + np.array([-1.0, 1.0]), self.density.raw)
        if not (np.all(values > 0) and np.isfinite(values).all()):
            return 0.0
        return float(np.diff(np.log(values))[0] / np.diff(places)[0])

    def __call__(self, z: Array, *, raw: bool = False) -> Array:
        nearest, values = self._at(z, self.density.raw if raw else self.density)
        middle = np.clip(0, self.first + _EXACT / 2, self.last)
        with np.errstate(all="ignore"):
            return values * np.exp(np.where(z < middle, *self.slopes) * (z - nearest))


def _small_end(intensity: _Intensity, bulk: float) -> tuple[float, float]:
    """Where the table starts, and the σ of the power law below it."""
    name = intensity.density.name
    if intensity.axis.low:
        start, sigma = min(bulk, intensity.first), -intensity.slopes[0]
        if intensity(np.array(start)) == 0:
            return start, -1.0
        if sigma > -1e-6:
            raise ValueError(
                f"{name} must have finite mass away from 0, but not so near {intensity.axis.low:g}"
            )
        return start - 40 / min(-sigma, 1), sigma
    start = bulk - _WINDOW
    sigma = -intensity.slope(start)
    if abs(sigma) < 0.2 and abs(sigma + intensity.slope(start + 5)) > 1e-9:  # a logarithm, slow to settle
        start = bulk - 300
        sigma = -intensity.slope(start)
    if sigma > 0.99:
        raise ValueError(
            f"{name} must be less singular at 0 than x^-1.99, or its small jumps have no sum that can be "
            f"computed; it behaves like x^{-1 - sigma:.3g}. If that changes further in, lower scale"
        )
    return start, -1.0 if intensity(np.array(start)) == 0 else (sigma if abs(sigma) > 1e-9 else 0.0)


def _large_end(intensity: _Intensity, z: Array, peak: float) -> float:
    """Where the table ends: past the last positive value on the scan z, which starts at the bulk."""
    axis, values = intensity.axis, intensity(z, raw=True)
    intensity.density.require(~(values < 0), intensity.density.raw(x := intensity.sizes(z)), x)
    last = np.nonzero((values > 0) & np.isfinite(values))[0][-1]
    small = values[last] * x[last] ** 2 <= _NEGLIGIBLE * peak
    if last == len(z) - 1 and axis.high < math.inf:
        if intensity.slopes[1] > -1e-6:
            raise infinite_moment(intensity.density.name)
        return max(z[last], intensity.last) + 40 / min(-intensity.slopes[1], 1)
    if last == len(z) - 1 and not small:
        raise infinite_moment(intensity.density.name)
    # NaN is forgiven only once the density has died away, where it comes from 0·∞.
    return z[last if small and (last == len(z) - 1 or values[last + 1] != 0) else last + 1]


def density_table(
    density: Density, support: tuple[float, float], scale: float, width: float, rtol: float
) -> Table:
    """Find where a density lives, and tabulate it on panels that start at this `width` in log x."""
    axis = Stretch(*support, scale)
    intensity = _Intensity(density, axis)
    centre = float(axis.coordinate(np.log(scale))) if support[0] < scale < support[1] else 0.0
    close = graded(1e-7, width)
    fine = centre + np.r_[-close, close, np.arange(-_WINDOW, _WINDOW, width)]
    z = np.union1d(fine, centre + np.arange(-_WINDOW, _WINDOW, width / 8))
    values, x = intensity(z, raw=True), intensity.sizes(z)
    weight = np.where(np.isfinite(values), values, 0) * x * x
    if not weight.max() > 0:
        density(x)
        raise nowhere_positive(density.name, scale)
    bulk, size = z[weight.argmax()], x[weight.argmax()]
    if axis.high == math.inf and bulk > centre + _WINDOW - 5:
        raise infinite_moment(density.name)
    start, sigma = _small_end(intensity, bulk)
    if bulk < centre - _WINDOW + 5:
        raise ValueError(f"scale must be near the size of a typical jump, about {size:.0e}, got {scale:g}")
    beyond = np.arange(z[-1], centre + 150, 8 * width) if axis.high == math.inf else z[:0]
    end = _large_end(intensity, np.r_[z[z >= bulk], beyond], weight.max())
    coarse = np.r_[
        z[0] - graded(0.5, max(z[0] - start, 1), 1.2), z[-1] + graded(0.5, max(end - z[-1], 1), 1.2)
    ]
    second = np.trapezoid(weight, z)

    def floor(z: Array) -> Array:
        x = np.maximum(intensity.sizes(z), 1e-200 * size)
        return 1e-3 * rtol * second / (x * np.maximum(x, size))

    edges = np.clip(np.r_[fine, coarse, bulk, start, end], start, end)
    return Table(intensity, edges, axis, sigma, rtol=rtol, floor=floor)


def checked_support(support: Any) -> tuple[float, float]:
    problem = f"support must be a pair (low, high) with 0 <= low < high <= inf, got {support!r}"
    if np.shape(support) != (2,):
        raise ValueError(problem)
    low = NON_NEGATIVE.real("support[0]", support[0])
    high = math.inf if support[1] == math.inf else NON_NEGATIVE.real("support[1]", support[1])
    if not low < high:
        raise ValueError(problem)
    return low, high


def users_table(density: Callable[..., Any], support: Any, scale: Any) -> Table:
    """The table of a density of which nothing is known."""
    task = (Density(density, "density"), checked_support(support), SCALE.real("scale", scale), _FINE_PANEL)
    try:
        return density_table(*task, rtol=1e-12)
    except AccuracyError:  # rounding noise in the formula; every error estimate grows to match
        return density_table(*task, rtol=1e-9)
