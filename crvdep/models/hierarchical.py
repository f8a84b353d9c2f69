"""Gamma processes on a common base that is itself a gamma process.

A jump t of the base has intensity e⁻ᵗ/t dt. Given t, the groups' jumps are independent Gamma(αt, rate αb).
"""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from ..core.arguments import Range, store
from ..core.arrays import Array
from ..core.estimate import Estimate
from ..marginals.base import Marginal
from ..marginals.gamma import RATE
from ..marginals.hierarchical import DEEPEST, HierarchicalGamma, hierarchical_table, shape_quantile
from ..numerics.quadrature import graded, integrate
from ..numerics.special import log_gamma_quantile
from .base import Model

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

ALPHA = Range(1e-4, 1e5)

_E_FOLDS = 40  # an integral stops where its integrand has fallen by this many, which is below rounding


@dataclass(frozen=True, repr=False)
class Hierarchical(Model):
    """Given a gamma process μ₀, the groups are independent gamma processes with base αμ₀ and rate α·b.

    Normalised, this is a hierarchical Dirichlet process with top concentration a, whose lower
    concentration is the *random* α·Gamma(a, 1). To match a fixed lower concentration c on average, take
    α = c/a; the match is close when a is large. The marginal is not gamma, and cannot be chosen.

    Parameters
    ----------
    alpha : float in [1e-4, 1e5]
        Near 0 the groups are independent; as it grows they become equal.
    rate : float in [1e-12, 1e12]
        The number b, which divides every jump. A group's total mass has mean a/b, and the index ignores it.
    d, a
        As for `Model`.

    See Also
    --------
    Compound : Shares its jumps too, and has gamma marginals.

    References
    ----------
    Catalano and Del Sole (2025). Hierarchical random measures without tables. arXiv:2505.02653.

    Examples
    --------
    >>> from crvdep import Hierarchical, correlation
    >>> round(correlation(Hierarchical(3)), 9)  # α/(1 + α)
    0.75
    """

    alpha: float
    rate: float = 1.0
    marginal: Marginal = field(init=False)

    tolerance = 1e-11
    symmetric = True
    _tested = True
    bounds = (ALPHA.low, ALPHA.high)

    def __post_init__(self) -> None:
        alpha = ALPHA.real("alpha", self.alpha)
        rate = RATE.real("rate", self.rate)
        store(self, alpha=alpha, rate=rate, marginal=HierarchicalGamma(alpha, rate))
        super().__post_init__()

    @property
    def _rate(self) -> float:
        """The rate of each group's gamma process."""
        return self.alpha * self.rate

    def tail_of_sum(self, s: Array) -> Array:
        # The sum is one group with d times the shape.
        return hierarchical_table(self.d * self.alpha, self._rate).tail(np.log(s))

    def cross_moment(self, i: int, j: int) -> float:
        return 1 / self.rate**2

    def spread(self) -> float:
        return 1 / self.alpha / self.rate**2

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        # The leader fixes the law of the shape k = αt. Below −DEEPEST, k ∝ 1/|log x| falls by the excess.
        log_rate = math.log(self._rate)
        log_w = np.maximum(log_x, -DEEPEST) + log_rate - 1 / self.alpha
        leader_excess = np.maximum(-log_x / DEEPEST - 1, 0)
        log_k = (shape_quantile()(np.arcsinh(log_w), u[:, 0]) - leader_excess)[:, None]
        # The others are Gamma(k). For a tiny k their logarithm is (log u)/k, which may pass −DEEPEST too.
        uniforms = u[:, 1:].clip(1e-16)
        shapes = np.exp(log_k.clip(-100))  # a clipped one has an excess, so its quantile is not used
        log_y = log_gamma_quantile(shapes, uniforms) - log_rate
        excess = np.log(-np.log(uniforms)) - log_k - math.log(DEEPEST)
        return np.where(excess > 0, -DEEPEST * (1 + excess), log_y)

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array:
        base_mass = rng.gamma(t, size=(size, 1))
        return rng.gamma(self.alpha * base_mass, 1 / self._rate, (size, self.d))

    def latent(self) -> "Latent":
        from ..posterior.latent.families import hierarchical_latent

        return hierarchical_latent(self.alpha, self._rate)

    def scaled(self, factor: float) -> Self:
        return replace(self, rate=self.rate / factor)

    def tie_ratio(self, i: int, j: int) -> Estimate:
        # 1/(1 + a·E[1/(1 + αG)]), with G ~ Gamma(a) and the mean written as a Laplace integral.
        edges = graded(1 / (1 + self.alpha * (1 + self.a)), _E_FOLDS)
        mean = integrate(lambda s: np.exp(-s - self.a * np.log1p(self.alpha * s)), edges)
        return Estimate(1 / (1 + self.a * mean), mean.error / mean + 1e-15)
