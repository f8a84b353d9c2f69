"""The marginal of a gamma process whose base is itself a gamma process.

With y = αx, its mass per unit of log y is e⁻ʸ ν(y·e^(−1/α)), where ν(w) = ∫₀^∞ wᵏ/Γ(k + 1) dk is
Volterra's function. So one table of ν serves every α.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import special

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..numerics.conditional import ConditionalQuantile
from ..numerics.interpolation import tabulate
from ..numerics.quadrature import graded, integrate_rows
from .base import Marginal, density_of
from .stretch import Stretch
from .table import Table

#: The tail grows like log log(1/x), so even log x overflows. Below −DEEPEST it is compressed.
DEEPEST = 1e6
_FLAT = 3.7  # past this log w, ν(w) is eʷ to the last digit


@cache
def _log_damped_volterra() -> "scipy.interpolate.PPoly":
    """log(e⁻ʷ ν(w)) against log w."""

    def exact(log_w: Array) -> Array:
        b = log_w.reshape(-1, 1)
        edges = graded(0.5, 128) / np.maximum(-b, 1)
        total, _ = integrate_rows(
            lambda k, row: np.exp(k * b[row, 0] - np.exp(b[row, 0]) - special.gammaln(k + 1)),
            edges,
            rtol=1e-14,
        )
        return np.log(total).reshape(log_w.shape)

    return tabulate(exact, np.r_[-graded(1, 4 * DEEPEST, 1.3), np.linspace(0, _FLAT, 12)], atol=1e-13)


@lru_cache(maxsize=64)
def hierarchical_table(alpha: float, rate: float) -> Table:
    """The measure of Gamma(αt, rate) jumps, when t has the gamma Lévy measure."""
    decay = -math.expm1(-1 / alpha)

    def intensity(z: Array) -> Array:
        return np.exp(_log_damped_volterra()(np.minimum(z - 1 / alpha, _FLAT)) - decay * np.exp(z))

    top = math.log(650 / decay)
    deep = -np.geomspace(46, DEEPEST, 60)
    edges = np.r_[deep, np.arange(-46, -8, 1.0), np.arange(-8, top, 0.2), top]
    return Table(
        intensity, edges, Stretch(unit=1 / rate), 0.0, rtol=1e-12, floor=lambda z: 1e-30 * np.exp(-z.clip(0))
    )


@cache
def shape_quantile() -> ConditionalQuantile:
    """The law of log k, where k has density wᵏ/(ν(w) Γ(k + 1)), given arcsinh(log w)."""
    rows = np.arange(-math.asinh(2 * DEEPEST), math.asinh(24), 0.01)
    b = np.sinh(rows)[:, None]
    centre, spread = np.where(b < 0, -np.log1p(np.abs(b)), b), np.exp(-b.clip(0) / 2)
    edges = centre + spread * np.sinh(np.linspace(-3.6, 2.2, 600))
    log_k = (edges[:, 1:] + edges[:, :-1]) / 2
    log_density = log_k + b * np.exp(log_k) - special.gammaln(np.exp(log_k) + 1)
    return ConditionalQuantile(rows, edges, special.softmax(log_density, axis=1) * np.diff(edges))


@dataclass(frozen=True)
class HierarchicalGamma(Marginal):
    """The marginal of `Hierarchical`. At unit rate it has mean 1 and second moment 1 + 1/α."""

    alpha: float
    rate: float = 1.0

    smooth = True
    slowly_varying = True

    @property
    def table(self) -> Table:
        return hierarchical_table(self.alpha, self.alpha * self.rate)

    def density(self, x: ArrayLike) -> Any:
        return density_of(self.table, x)

    def _moment(self, p: float) -> Estimate:
        if p not in (1, 2):
            return super()._moment(p)
        value = (1 + (p - 1) / self.alpha) / self.rate**p
        return Estimate(value, 1e-15 * value)
