"""The gamma and generalised gamma Lévy measures."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arguments import POSITIVE, Range, store
from ..core.arrays import Array
from ..core.estimate import Estimate
from ..numerics.logarithms import softplus
from .base import Marginal, with_error
from .stretch import Stretch
from .table import Table
from .tilted_stable import draw_tilted_stable

SIGMA = Range(0, 0.95)
RATE = Range(1e-12, 1e12)
_LEAST_EXACT_SIGMA = 0.05  # an exact draw takes about t/σ pieces, so below this the series of jumps serves
_MOST_PIECES = 1e6  # in one exact draw; beyond it too, the series serves


@lru_cache(maxsize=32)
def _table(sigma: float, rate: float) -> Table:
    # A table, not a special function: SciPy has no incomplete gamma function of negative order.
    def intensity(z: Array) -> Array:
        return rate**sigma * np.exp(-sigma * z - np.exp(z)) / special.gamma(1 - sigma)

    power_law = np.arange(-46, -8, 0.25)  # in z = log bx; further down, e^(−bx) is 1 to the last digit
    decay = np.arange(-8, 6.6, 0.0625)  # further up, it underflows
    return Table(intensity, np.r_[power_law, decay], Stretch(unit=1 / rate), sigma)


def stable_strength(marginal: "GeneralizedGamma", t: Array) -> Array:
    """The c for which b times the sum of the jumps of t·ρ₁ has the Laplace exponent c((1 + u)^σ − 1)."""
    return t * marginal.rate**marginal.sigma / marginal.sigma


@dataclass(frozen=True)
class GeneralizedGamma(Marginal):
    r"""The Lévy measure :math:`x^{-1-\sigma} e^{-bx} / \Gamma(1-\sigma)\,dx`.

    Parameters
    ----------
    sigma : float in [0, 0.95]
        The larger it is, the more of the mass lies in small jumps. 0 gives `Gamma`.
    rate : float in [1e-12, 1e12]
        The rate b. At 0 the measure would be σ-stable, which has no second moment.

    Raises
    ------
    ValueError
        If `rate` is 0.

    See Also
    --------
    Marginal : Its methods.

    Examples
    --------
    >>> from crvdep import GeneralizedGamma
    >>> round(GeneralizedGamma(0.25).moment(2), 12)  # 1 − σ
    0.75
    """

    sigma: float
    rate: float = 1.0

    smooth = True

    def __post_init__(self) -> None:
        store(self, sigma=SIGMA.real("sigma", self.sigma))
        if self.sigma and np.array_equal(self.rate, 0):  # not yet checked, so it may be an array
            raise ValueError(
                f"rate must be a number in {RATE}, got 0: that is the σ-stable measure, whose second "
                "moment is infinite, so it has no Wasserstein distance"
            )
        store(self, rate=RATE.real("rate", self.rate))

    @property
    def table(self) -> Table:
        return _table(self.sigma, self.rate)

    def density(self, x: ArrayLike) -> Estimate | Array:
        x = POSITIVE.array("x", x)
        values = np.exp(-(1 + self.sigma) * np.log(x) - self.rate * x) / special.gamma(1 - self.sigma)
        return with_error(values, 1e-12)

    def _moment(self, p: float) -> Estimate:
        value = math.gamma(p - self.sigma) / math.gamma(1 - self.sigma) * self.rate ** (self.sigma - p)
        return Estimate(value, 1e-14 * value)

    def laplace(self, log_u: Array) -> tuple[Array, Array]:
        sigma = self.sigma
        log_v = log_u - math.log(self.rate)  # v = u/b, the argument at unit rate
        log1p_v = softplus(log_v)
        psi = log1p_v * special.exprel(sigma * log1p_v)  # ((1 + v)^σ − 1)/σ
        tau = (1 - sigma) * np.exp(sigma * log1p_v - 2 * softplus(-log_v))  # (1 − σ) v² (1 + v)^(σ − 2)
        return self.rate**sigma * psi, self.rate**sigma * tau

    def scaled(self, factor: float) -> Self:
        return replace(self, rate=self.rate / factor)

    def draw_masses(self, t: Array, size: int, rng: np.random.Generator) -> Array | None:
        if self.sigma == 0:
            return rng.gamma(t, 1 / self.rate, (size, len(t)))
        strengths = stable_strength(self, t)
        if self.sigma < _LEAST_EXACT_SIGMA or strengths.max() > _MOST_PIECES:
            return None
        masses = draw_tilted_stable(self.sigma, np.tile(strengths, size), rng)
        return masses.reshape(size, len(t)) / self.rate


@dataclass(frozen=True)
class Gamma(GeneralizedGamma):
    r"""The Lévy measure :math:`e^{-bx}/x\,dx` of the gamma process.

    Normalised, a gamma process is a Dirichlet process.

    Parameters
    ----------
    rate : float in [1e-12, 1e12]
        The rate b.

    See Also
    --------
    GeneralizedGamma : With more of the mass in small jumps.
    Marginal : Its methods.

    Examples
    --------
    >>> from crvdep import Gamma
    >>> print(Gamma(rate=2).moment(2))
    0.25
    """

    sigma: float = field(default=0.0, init=False, repr=False)


def is_gamma(marginal: Marginal) -> TypeGuard[GeneralizedGamma]:
    """Whether it is a generalised gamma measure. A subclass with a density of its own is not."""
    return type(marginal).density is GeneralizedGamma.density
