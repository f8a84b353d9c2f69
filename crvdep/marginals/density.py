"""A Lévy measure from a plain function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..numerics.arguments import NON_NEGATIVE, Range, store
from ..numerics.estimate import AccuracyError, Array
from ..numerics.functions import Density, infinite_moment, nowhere_positive
from ..numerics.quadrature import graded
from .axis import Axis
from .base import Marginal
from .table import Table

SCALE = Range(1e-30, 1e30)
_WINDOW = 46.0  # the search covers twenty powers of ten on each side of the scale
_EXACT = 30.0  # floats thin out near a finite end, so beyond this z a power law takes over
_NEGLIGIBLE = 1e-13


class _Intensity:
    """The mass per unit of an `Axis` coordinate, also where the size rounds to an end of the support."""

    def __init__(self, density: Density, axis: Axis) -> None:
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
    axis = Axis(*support, scale)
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


@dataclass(frozen=True, eq=False)
class Tabulated(Marginal):
    """The marginal that a family has computed for itself."""

    _table: Table

    def __repr__(self) -> str:
        return f"<marginal with mean {self.table.moments[1]:.6g} and second moment {self.m2:.6g}>"

    @property
    def table(self) -> Table:
        return self._table


@dataclass(frozen=True, eq=False, init=False)
class MarginalFromDensity(Tabulated):
    """A marginal Lévy measure, from its density.

    The density may be singular at either end of its support. Its second moment must be finite, and
    it may grow at 0 no faster than x^-1.99. Far below its typical size, it goes on as a power law.

    Parameters
    ----------
    density : function of x
        Written for arrays, which is faster, or for one number.
    support : (float, float)
        It is called only between these, of which the second may be infinite.
    scale : float in [1e-30, 1e30]
        The size of a typical jump, to within fifteen powers of ten. A peak narrower than 0.1% of its
        position can be missed, unless `scale` points at it.

    Examples
    --------
    >>> beta_process = MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))
    >>> round(beta_process.moment(2), 12)
    0.333333333333
    """

    function: Callable[..., Any]
    support: tuple[float, float]
    scale: float

    def __init__(
        self, density: Callable[..., Any], *, support: tuple[float, float] = (0, math.inf), scale: float = 1
    ) -> None:
        problem = f"support must be a pair (low, high) with 0 <= low < high <= inf, got {support!r}"
        if np.shape(support) != (2,):
            raise ValueError(problem)
        low = NON_NEGATIVE.real("support[0]", support[0])
        high = math.inf if support[1] == math.inf else NON_NEGATIVE.real("support[1]", support[1])
        if not low < high:
            raise ValueError(problem)
        store(self, function=density, support=(low, high), scale=SCALE.real("scale", scale))
        task = (Density(density, "density"), self.support, self.scale, 0.02)
        try:
            store(self, _table=density_table(*task, rtol=1e-12))
        except AccuracyError:  # rounding noise in the formula; every error estimate grows to match
            store(self, _table=density_table(*task, rtol=1e-9))

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "density")
        return f"MarginalFromDensity({name}, support={self.support}, scale={self.scale})"

    def _density(self, x: Array) -> Array:
        inside, values = (self.support[0] < x) & (x < self.support[1]), np.zeros(x.shape)
        values[inside] = Density(self.function, "density")(x[inside])
        return values
