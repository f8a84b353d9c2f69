"""Gamma processes on a common base that is itself a gamma process.

A jump t of the base has intensity e⁻ᵗ/t dt. Given t, the groups' jumps are independent Gamma(αt, rate αb).
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..core.arguments import Range, store
from ..core.arrays import Array
from ..core.estimate import Estimate
from ..marginals.base import Marginal
from ..marginals.counts import Counts, count_edges
from ..marginals.gamma import RATE
from ..marginals.hierarchical import DEEPEST, HierarchicalGamma, hierarchical_table, shape_quantile
from ..marginals.kernels import GammaKernel
from ..numerics.logarithms import log, softplus
from ..numerics.quadrature import gauss_panels, graded, integrate
from ..numerics.special import log_gamma_quantile
from .base import Model
from .latent.base import Latent, Line, Nodes

ALPHA = Range(1e-4, 1e5)

_E_FOLDS = 40  # an integral stops where its integrand has fallen by this many, which is below rounding
_FAR_PANEL = 0.7  # in log t: past the data there is only e⁻ᵗ to follow, so each panel doubles t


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
        # The leader fixes the law of the shape k = αt. Below −DEEPEST, log x stands for a log log x.
        log_rate = math.log(self._rate)
        log_w = np.maximum(log_x, -DEEPEST) + log_rate - 1 / self.alpha
        leader_excess = np.maximum(-log_x / DEEPEST - 1, 0)
        log_k = (shape_quantile()(np.arcsinh(log_w), u[:, 0]) - leader_excess)[:, None]
        # The others are Gamma(k). For a tiny k their logarithm is (log u)/k, which may pass −DEEPEST too.
        uniforms = u[:, 1:].clip(1e-16)
        log_y = log_gamma_quantile(np.exp(log_k.clip(-100)), uniforms) - log_rate
        excess = np.log(-np.log(uniforms)) - log_k - math.log(DEEPEST)
        return np.where(excess > 0, -DEEPEST * (1 + excess), log_y)

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array:
        base_mass = rng.gamma(t, size=(size, 1))
        return rng.gamma(self.alpha * base_mass, 1 / self._rate, (size, self.d))

    def latent(self) -> Latent:
        return Latent(self._nodes, summed=self._kernel, lined=True)

    def _kernel(self, log_t: Array) -> GammaKernel:
        return GammaKernel(self.alpha * np.exp(log_t), -math.log(self._rate))

    def _nodes(self, counts: Counts) -> Nodes:
        # A latent value t brings no event with chance e^(−t·load), and each event adds at most a power of t.
        log_e = log(counts.exposure / self._rate)
        greatest_load = self.alpha * softplus(log_e + counts.slack).sum()
        least_load = self.alpha * softplus(log_e - counts.slack).sum()
        start = -math.log1p(greatest_load)
        stop = math.log((2 * sum(counts.shape) + 50) / (1 + least_load))
        # The rate of jumps with any events at all falls only as e^(−t), so the nodes must go further.
        far = np.arange(stop, math.log(_E_FOLDS) + _FAR_PANEL, _FAR_PANEL)[1:]
        edges = np.r_[count_edges(counts.most, start, stop, _E_FOLDS), far]

        def at(log_t: Array) -> tuple[Array, GammaKernel]:
            return -np.exp(log_t), self._kernel(log_t)

        places, widths = gauss_panels(edges, counts.order)
        return Line(places, widths, at).nodes(self.d)

    def scaled(self, factor: float) -> Self:
        return replace(self, rate=self.rate / factor)

    def tie_ratio(self, i: int, j: int) -> Estimate:
        # 1/(1 + a·E[1/(1 + αG)]), with G ~ Gamma(a) and the mean written as a Laplace integral.
        edges = graded(1 / (1 + self.alpha * (1 + self.a)), _E_FOLDS)
        mean = integrate(lambda s: np.exp(-s - self.a * np.log1p(self.alpha * s)), edges)
        return Estimate(1 / (1 + self.a * mean), mean.error / mean + 1e-15)
