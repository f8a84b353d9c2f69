"""The laws from which a collapsed step draws its particles. A point is the prior's unknowns, then log u."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...numerics.logarithms import log_sum, softplus
from ..fitting.prior import log_normal
from ..numerics.importance import Johnson
from ..numerics.laplace import LogDensity, centred, laplace
from ..species.franchise import exposures_given
from ..species.partition import FURTHEST, Partition

_NEAR = 2.0  # the search for a peak stops when a step would gain less log-density. The weights allow for it
_FEW = 8  # coordinates. With more, the proposal moves from the peak toward the mean
# In log u, a peak of variance v may have far longer tails. So these shares of the draws get v + stretch·v².
_STRETCHES = np.array([0.0, 3.0, 60.0, 1000.0])
_SHARES = np.array([0.6, 0.22, 0.12, 0.06])
# A hierarchy's concentration c comes from a grid, where log c has Cauchy's law about −1.5 with the scale 3.
# Since log u is about 1/c, the grid ends where u is out of reach.
_C = np.exp(np.arange(-FURTHEST, 10, 1 / 3))
_CHANCES = special.softmax(-np.log1p(((np.log(_C) + 1.5) / 3) ** 2))


class AboutPeak:
    """A mixture of ever wider laws about the peak of a density. So many `unknowns` come before log u."""

    def __init__(self, density: LogDensity, start: Array, unknowns: int, rng: np.random.Generator) -> None:
        peak = laplace(density, start, unknowns, _NEAR)
        if peak is None:
            raise AccuracyError(
                "the clusters are too unlikely under this prior for floats; try less dependence"
            )
        if len(start) > _FEW:
            peak = centred(density, peak, unknowns, rng)
        covariance = peak.root @ peak.root.T
        in_log_u = np.pad(covariance[unknowns:, unknowns:], (unknowns, 0))
        self.unknowns = unknowns
        self.mean = peak.mean
        self.roots = np.linalg.cholesky(covariance + _STRETCHES[:, None, None] * (in_log_u @ in_log_u))
        #: The sinh of a normal variable, which has heavy tails.
        self.standard = Johnson(0 * peak.mean, np.eye(len(peak.mean)), 0 * peak.mean)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        standard = self.standard.draw(rng.standard_normal((size, len(self.mean))))
        stretch = np.searchsorted(_SHARES.cumsum()[:-1], rng.random(size))
        return self.mean + np.vecdot(self.roots[stretch], standard[:, None])

    def log_density(self, points: Array) -> Array:
        standard = np.linalg.solve(self.roots, (points - self.mean).T).swapaxes(1, 2)
        each = self.standard.log_density(np.concatenate(standard)).reshape(len(_SHARES), -1)
        log_factors = np.log(_SHARES) - np.linalg.slogdet(self.roots).logabsdet
        return log_sum(each + log_factors[:, None], 0)


@lru_cache(maxsize=4)
def _log_betas(sizes: tuple[int, ...]) -> Array:
    """Σᵢ log B(nᵢ, c), at each c of the grid."""
    return special.betaln(np.array(sizes)[:, None], _C).sum(axis=0)


class ByConcentration:
    """For a hierarchy. Given its concentration c, the law of u is exact: see `exposures_given`.

    Groups with few clusters allow a tiny c. Then log u is about 1/c, and no law about a peak comes near it.
    So a share of the points get standard normal scores for the unknowns, a c from the grid, and u from that
    law. The rest come from the `other` proposal. `rates` has the rate for each row of scores.
    """

    def __init__(
        self, other: AboutPeak, partition: Partition, rates: Callable[[Array], Array | float]
    ) -> None:
        self.other = other
        self.unknowns = other.unknowns
        self.sizes = partition.n[partition.observed]
        self.rates = rates
        self.share = 1 / (2 + partition.tail_power)  # any would do; a steeper tail holds less

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        scores = rng.standard_normal((size, self.unknowns))
        log_u = exposures_given(rng.choice(_C, size, p=_CHANCES), self.sizes, self.rates(scores), rng)
        own = rng.random((size, 1)) < self.share
        return np.where(own, np.c_[scores, log_u], self.other.draw(size, rng))

    def log_density(self, points: Array) -> Array:
        scores, log_u = np.hsplit(points, [self.unknowns])
        x = log_u - np.log(self.rates(scores))
        # Given c, the density of xᵢ is (1 + e⁻ˣ)⁻ⁿ (1 + eˣ)⁻ᶜ / B(n, c).
        by_c = np.log(_CHANCES) - np.outer(softplus(x).sum(axis=1), _C) - _log_betas(tuple(self.sizes))
        own = log_normal(scores) - softplus(-x) @ self.sizes + log_sum(by_c, 1)
        return np.logaddexp(np.log(self.share) + own, np.log1p(-self.share) + self.other.log_density(points))
