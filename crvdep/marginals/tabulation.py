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
from ..numerics.interpolation import panel_points
from ..numerics.quadrature import graded
from .given_density import Density, infinite_moment, nowhere_positive, sound
from .stretch import Stretch
from .table import Table

SCALE = Range(1e-30, 1e30)
_WINDOW = 46.0  # the fine panels cover twenty powers of ten on each side of the scale
_MARGIN = 5  # in log x: a bulk this close to the start of the scan may lie below it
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


class _Intensity:
    """The mass per unit of a `Stretch` coordinate, also where the size rounds to an end of the support.

    Floats resolve the sizes from z = `first` to `last`. Outside, the log-intensity goes on in straight lines.
    """

    def __init__(self, density: Callable[[Array], Array], name: str, axis: Stretch) -> None:
        self.density = density
        self.name = name
        self.axis = axis
        self.bounded = axis.high < math.inf
        self.length = axis.high - axis.low if self.bounded else axis.unit
        self.first = math.log(axis.low / self.length) - _RESOLVED if axis.low else -math.inf
        self.last = _RESOLVED + math.log1p(-axis.low / axis.high) if self.bounded else math.inf
        self.lower_slope = self.slope(self.first + 1) if axis.low else 0.0
        self.upper_slope = self.slope(self.last - 1) if self.bounded else 0.0

    def sizes(self, z: Array) -> Array:
        z = np.clip(z, self.first, self.last)
        return self.axis.low + self.length * (special.expit(z) if self.bounded else np.exp(z))

    def _coordinate(self, x: Array) -> Array:
        """To its last digits, which those of log x would not give next to an end."""
        return np.log((x - self.axis.low) / (self.axis.high - x if self.bounded else self.length))

    def slope(self, z: float) -> float:
        """The rate at which the intensity grows around z; 0 where it is not positive."""
        x = self.sizes(z + np.array([-1, 1]))
        rise = np.diff(np.log(self.density(x) * self.axis.dx_dz(x))) / np.diff(self._coordinate(x))
        return np.nan_to_num(rise, posinf=0, neginf=0).item()

    def __call__(self, z: Array, *, scanning: bool = False) -> Array:
        x = self.sizes(z)
        values = self.density(x) if scanning else sound(self.name, self.density(x), x)
        slope = np.where(z < max(self.first + _RESOLVED / 2, 0), self.lower_slope, self.upper_slope)
        return values * self.axis.dx_dz(x) * np.exp(slope * (z - self._coordinate(x)))

    def start(self, bulk: float) -> tuple[float, float]:
        """Where the table starts, and the σ of the power law below it."""
        low = self.axis.low
        if low:
            start, sigma = min(bulk, self.first), -self.lower_slope
        else:
            start, sigma = bulk - _WINDOW, -self.slope(bulk - _WINDOW)
            if abs(sigma) < _SMALL_SIGMA and abs(sigma + self.slope(start + 5)) > _SLOPE_NOISE:
                start, sigma = bulk - _DEEP_START, -self.slope(bulk - _DEEP_START)
        if self(np.array(start)) == 0:
            return start, -1.0  # any σ < 0 will do for a power law with no mass
        if low and sigma > -_LEAST_DECAY:
            raise ValueError(f"{self.name} must have finite mass away from 0, but not so near {low:g}")
        if low:
            return start - _E_FOLDS / min(-sigma, 1), sigma
        if sigma > _MOST_SIGMA:
            raise ValueError(
                f"{self.name} must be less singular at 0 than x^-1.99, or its small jumps have no sum that "
                f"can be computed; it behaves like x^{-1 - sigma:.3g}. If that changes further in, lower "
                "scale"
            )
        return start, sigma if abs(sigma) > _SLOPE_NOISE else 0.0

    def end(self, z: Array, values: Array, moment: Array) -> float:
        """Where the table ends, from a scan of the intensity and of the second moment's."""
        last = np.flatnonzero(moment)[-1]
        died_away = moment[last] <= _NEGLIGIBLE * moment.max()
        if last < len(z) - 1:
            # NaN is forgiven only once the density has died away, where it comes from 0·∞.
            return z[last] if died_away and values[last + 1] != 0 else z[last + 1]
        if self.upper_slope < -_LEAST_DECAY:
            return self.last + _E_FOLDS / min(-self.upper_slope, 1)
        if not died_away:
            raise infinite_moment(self.name)
        return z[last]


@np.errstate(all="ignore")  # far from the bulk, anything may overflow
def density_table(
    density: Callable[[Array], Array], name: str, axis: Stretch, width: float, rtol: float
) -> Table:
    """Find where a density lives, and tabulate it on panels that start at this `width` in log x."""
    intensity = _Intensity(density, name, axis)
    scale = axis.unit
    centre = float(axis.coordinate(np.log(scale))) if axis.low < scale < axis.high else 0.0
    # The panels crowd at the scale, which may point at a narrow peak, and widen far from it.
    widening = _WINDOW + graded(0.5, _E_FOLDS / _LEAST_DECAY, ratio=1.2)
    offsets = np.r_[graded(1e-7, width), np.arange(0, _WINDOW, width), widening]
    offsets = np.union1d(-offsets, offsets)

    z = centre + panel_points(offsets[(offsets >= -_WINDOW) & (offsets < _HIGHEST)])[:, 1:].ravel()
    x = intensity.sizes(z)
    values = intensity(z, scanning=True)
    moment = np.nan_to_num(np.nan_to_num(values, posinf=0) * x * x)
    if moment.min() < 0 or not moment.any():
        intensity(z)  # which refuses a negative value or a NaN
        raise nowhere_positive(name, scale)
    bulk, typical = z[moment.argmax()], x[moment.argmax()]
    end = intensity.end(z, values, moment)
    start, sigma = intensity.start(bulk)
    if bulk < z[0] + _MARGIN:
        raise ValueError(f"scale must be near the size of a typical jump, about {typical:.0e}, got {scale:g}")
    second_moment = np.trapezoid(moment, z)

    def floor(z: Array) -> Array:
        """Too little to matter to the second moment above the bulk, or to the mean below it."""
        x = np.maximum(intensity.sizes(z), 1e-200 * typical)
        return 1e-3 * rtol * second_moment / (x * np.maximum(x, typical))

    return Table(intensity, np.clip(centre + offsets, start, end), axis, sigma, rtol=rtol, floor=floor)


def users_table(function: Callable[..., ArrayLike], support: tuple[float, float], scale: float) -> Table:
    """The table of a density of which nothing is known."""
    problem = f"support must be a pair (low, high) with 0 <= low < high <= inf, got {support!r}"
    if np.shape(support) != (2,):
        raise ValueError(problem)
    low = NON_NEGATIVE.real("support[0]", support[0])
    high = math.inf if support[1] == math.inf else NON_NEGATIVE.real("support[1]", support[1])
    if low >= high:
        raise ValueError(problem)
    axis = Stretch(low, high, SCALE.real("scale", scale))
    try:
        return density_table(Density(function), "density", axis, _FINE_PANEL, rtol=1e-12)
    except AccuracyError:  # rounding noise in the formula; every error estimate grows to match
        return density_table(Density(function), "density", axis, _FINE_PANEL, rtol=1e-9)
