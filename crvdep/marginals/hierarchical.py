"""The marginal of a gamma process whose base is itself a gamma process.

With y = αx, its mass per unit of log y is e⁻ʸ ν(y·e^(−1/α)), where ν(w) = ∫₀^∞ wᵏ/Γ(k + 1) dk is
Volterra's function. So one table of ν serves every α.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import special

from ..core.arrays import Array, Integers
from ..core.estimate import Estimate
from ..numerics.conditional import ConditionalQuantile
from ..numerics.interpolation import tabulate
from ..numerics.quadrature import graded, integrate_rows
from .base import Marginal, Tabulated
from .stretch import Stretch
from .table import Table

#: The tail grows like log log(1/x), so even log x overflows. Below −DEEPEST it is compressed:
#: the log-size −DEEPEST·(1 + excess) stands for log x = −DEEPEST·exp(excess).
DEEPEST = 1e6
_FLAT = 3.7  # past this log w, ν(w) is eʷ to the last digit
_LAST_E_FOLD = 650  # a table ends where its intensity is e⁻⁶⁵⁰, a little before it underflows


@cache
def _log_damped_volterra() -> "scipy.interpolate.PPoly":
    """log(e⁻ʷ ν(w)) against log w."""

    def exact(log_w: Array) -> Array:
        flat = log_w.ravel()

        def integrand(k: Array, row: Integers) -> Array:
            return np.exp(k * flat[row] - np.exp(flat[row]) - special.gammaln(k + 1))

        # For a small w, wᵏ falls off within k ≈ 1/|log w|.
        k_edges = graded(0.5, 128) / np.maximum(-flat[:, None], 1)
        integrals, _ = integrate_rows(integrand, k_edges, rtol=1e-14)
        return np.log(integrals).reshape(log_w.shape)

    negative = -graded(1, 4 * DEEPEST, ratio=1.3)
    positive = np.linspace(0, _FLAT, 12)
    return tabulate(exact, np.r_[negative, positive], atol=1e-13)


@lru_cache(maxsize=64)
def hierarchical_table(alpha: float, rate: float) -> Table:
    """The measure of Gamma(αt, rate) jumps, when t has the gamma Lévy measure."""
    decay = -math.expm1(-1 / alpha)  # e⁻ʸ ν(w) = e^(−decay·y) · e⁻ʷ ν(w)

    def intensity(log_y: Array) -> Array:
        log_w = np.minimum(log_y - 1 / alpha, _FLAT)
        return np.exp(_log_damped_volterra()(log_w) - decay * np.exp(log_y))

    def floor(log_y: Array) -> Array:
        return 1e-30 * np.exp(-log_y.clip(0))

    end = math.log(_LAST_E_FOLD / decay)
    deep = -np.geomspace(46, DEEPEST, 60)  # where the intensity is about 1/|log y|
    edges = np.r_[deep, np.arange(-46, -8, 1.0), np.arange(-8, end, 0.2), end]
    return Table(intensity, edges, Stretch(unit=1 / rate), sigma=0.0, rtol=1e-12, floor=floor)


@cache
def shape_quantile() -> ConditionalQuantile:
    """The law of log k, where k has density wᵏ/(ν(w) Γ(k + 1)), given arcsinh(log w)."""
    rows = np.arange(-math.asinh(2 * DEEPEST), math.asinh(24), 0.01)
    log_w = np.sinh(rows)[:, None]
    # For a small w, k is nearly exponential with rate |log w|. For a large one it is nearly Poisson(w).
    centre = np.where(log_w < 0, -np.log1p(np.abs(log_w)), log_w)
    deviation = np.exp(-log_w.clip(0) / 2)
    edges = centre + deviation * np.sinh(np.linspace(-3.6, 2.2, 600))  # the lower tail is the longer
    log_k = (edges[:, 1:] + edges[:, :-1]) / 2
    k = np.exp(log_k)
    log_density = log_k + log_w * k - special.gammaln(k + 1)
    return ConditionalQuantile(rows, log_k, special.softmax(log_density, axis=1) * np.diff(edges))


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

    def density(self, x: ArrayLike) -> Estimate | Array:
        return Tabulated(self.table).density(x)

    def _moment(self, p: float) -> Estimate:
        if p not in (1, 2):
            return super()._moment(p)
        value = (1 + (p - 1) / self.alpha) / self.rate**p
        return Estimate(value, 1e-15 * value)
