"""The gamma and generalised gamma Lévy measures."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arguments import POSITIVE, Range, store
from ..core.arrays import Array
from ..core.estimate import Estimate
from ..numerics.logarithms import softplus
from .base import Marginal, with_error
from .counts import Counts
from .events import Events, GammaEvents
from .stretch import Stretch
from .table import Table

SIGMA = Range(0, 0.95)
RATE = Range(1e-12, 1e12)


@lru_cache(maxsize=32)
def _table(sigma: float, rate: float) -> Table:
    # A table, not a special function: SciPy has no incomplete gamma function of negative order.
    def intensity(z: Array) -> Array:
        return rate**sigma * np.exp(-sigma * z - np.exp(z)) / special.gamma(1 - sigma)

    edges = np.r_[np.arange(-46, -8, 0.25), np.arange(-8, 6.6, 0.0625)]
    return Table(intensity, edges, Stretch(unit=1 / rate), sigma)


def _tilted_stable(sigma: float, c: float, size: int, rng: np.random.Generator) -> Array:
    """Draws with Laplace exponent c((1 + u)^σ − 1), from Kanter's formula for the stable law."""
    kept = np.empty(0)
    while len(kept) < size:
        n = int(math.exp(c) * (size - len(kept))) + 8
        angle = np.pi * rng.uniform(1e-16, 1, n)
        log_x = np.log(np.sin(sigma * angle)) + np.log(c / np.sin(angle)) / sigma
        log_x += (1 / sigma - 1) * np.log(np.sin((1 - sigma) * angle) / rng.exponential(size=n))
        kept = np.r_[kept, np.exp(log_x[log_x < np.log(rng.exponential(size=n))])]
    return kept[:size]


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
    >>> round(GeneralizedGamma(0.25).moment(2), 12)  # 1 − σ
    0.75
    """

    sigma: float
    rate: float = 1.0

    smooth = True

    def __post_init__(self) -> None:
        store(self, sigma=SIGMA.real("sigma", self.sigma))
        if self.sigma and np.array_equal(self.rate, 0):
            raise ValueError(
                f"rate must be a number in {RATE}, got 0: that is the σ-stable measure, whose second "
                "moment is infinite, so it has no Wasserstein distance"
            )
        store(self, rate=RATE.real("rate", self.rate))

    @property
    def table(self) -> Table:
        return _table(self.sigma, self.rate)

    def density(self, x: ArrayLike) -> Any:
        x = POSITIVE.array("x", x)
        values = np.exp(-(1 + self.sigma) * np.log(x) - self.rate * x) / special.gamma(1 - self.sigma)
        return with_error(values, 1e-12)

    def _moment(self, p: float) -> Estimate:
        value = math.gamma(p - self.sigma) / math.gamma(1 - self.sigma) * self.rate ** (self.sigma - p)
        return Estimate(value, 1e-14 * value)

    def laplace(self, log_u: Array) -> tuple[Array, Array]:
        sigma, y = self.sigma, log_u - math.log(self.rate)
        load = softplus(y)
        psi, tau = load * special.exprel(sigma * load), (1 - sigma) * np.exp(sigma * load - 2 * softplus(-y))
        return self.rate**sigma * psi, self.rate**sigma * tau

    def scaled(self, factor: float) -> Self:
        return replace(self, rate=self.rate / factor)

    def events(self, counts: Counts) -> Events:
        return GammaEvents(self, counts, self.sigma, self.rate)

    def draw_masses(self, t: Array, size: int, rng: np.random.Generator) -> Array | None:
        if self.sigma == 0:
            return rng.gamma(t, 1 / self.rate, (size, len(t)))
        # A stable draw x survives with chance e⁻ˣ. Cutting t into pieces keeps that chance above 1/e.
        strength = t * self.rate**self.sigma / self.sigma
        if self.sigma < 0.05 or strength.max() > 1e6:
            return None
        out = np.zeros((size, len(t)))
        for column, total in zip(out.T, strength, strict=True):
            pieces = math.ceil(total)
            for start in range(0, size * pieces, 2**17):
                owner = np.arange(start, min(start + 2**17, size * pieces)) // pieces
                np.add.at(column, owner, _tilted_stable(self.sigma, total / pieces, len(owner), rng))
        return out / self.rate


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
    >>> print(Gamma(rate=2).moment(2))
    0.25
    """

    sigma: float = field(default=0.0, init=False, repr=False)
