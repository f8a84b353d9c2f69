"""Given the partition, move the exposures u, and an unknown prior too, with the jumps integrated out.

The exposures come from a few weighted particles about their peak, one of which is the present u. The mean of
those weights estimates the probability of the partition without bias, so a Metropolis step between two priors
may compare such estimates and is still exact.
"""

import math

import numpy as np

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...numerics.laws import choose
from ...numerics.logarithms import log_sum
from ..numerics.importance import Johnson
from ..numerics.laplace import laplace
from ..species.exposures import ROUGH
from ..species.partition import FURTHEST, Integrand, Partition, typical_exposures
from .prior import Hyperprior, Prior

_PARTICLES = 24  # with fewer, the noise of the estimate holds a chain at its prior
# A peak of variance v may have far longer tails, so some particles get the variance v·(1 + stretch·v).
_STRETCHES = np.array([0.0, 3.0, 60.0, 1000.0])
_SHARES = np.array([0.6, 0.22, 0.12, 0.06])
_NEAR = 1.0  # to the peak, in its height. The weights make up for the rest
_PROPOSALS = 3  # of a prior, to share the cost of the present one's estimate


class _Stretched:
    """The proposal for the exposures: a mixture of ever wider laws about their peak."""

    def __init__(self, peak: Johnson) -> None:
        covariance = peak.root @ peak.root.T
        self.mean = peak.mean
        self.roots = np.linalg.cholesky(covariance + _STRETCHES[:, None, None] * (covariance @ covariance))
        self.standard = Johnson(0 * peak.mean, np.eye(len(peak.mean)), peak.skewness)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        standard = self.standard.draw(rng.standard_normal((size, len(self.mean))))
        stretch = np.searchsorted(_SHARES.cumsum()[:-1], rng.random(size))
        return self.mean + np.vecdot(self.roots[stretch], standard[:, None])

    def log_density(self, x: Array) -> Array:
        standard = np.linalg.solve(self.roots, (x - self.mean).T).swapaxes(1, 2)
        each = self.standard.log_density(np.concatenate(standard)).reshape(len(_SHARES), -1)
        log_factors = np.log(_SHARES) - np.linalg.slogdet(self.roots).logabsdet
        return log_sum(each + log_factors[:, None], 0)


def _particles(
    partition: Partition, prior: Prior, present: Array | None, rng: np.random.Generator
) -> tuple[float, Array | None]:
    """The estimate of the log-probability of the partition, and one particle by its weight."""
    integrand = Integrand(partition, prior.model.latent(), prior.a, ROUGH)
    # A start at `present` would bias the estimate.
    start = typical_exposures(prior.model, prior.a, partition.n[partition.observed])
    peak = laplace(integrand, start, near=_NEAR)
    if peak is None:
        return -math.inf, present
    proposal = _Stretched(peak)
    x = proposal.draw(_PARTICLES, rng)
    if present is not None:
        x[0] = present
    x = x[np.abs(x).max(axis=1) <= FURTHEST]
    if not len(x):
        return -math.inf, present
    log_weights = integrand(x)["height"] - proposal.log_density(x)
    (chosen,) = choose(log_weights[None], np.zeros(1, dtype=int), rng)
    return float(log_sum(log_weights, 0)), x[chosen]


def collapsed_step(
    counts: Integers, prior: Prior, log_u: Array, hyperprior: Hyperprior | None, rng: np.random.Generator
) -> tuple[Prior, Array]:
    """`counts` has a row for each group, and `log_u` an entry for each group with data."""
    partition = Partition(counts)
    log_evidence, moved = _particles(partition, prior, log_u, rng)
    if moved is None or log_evidence == -math.inf:
        return prior, log_u
    if hyperprior is None:
        return prior, moved
    for _ in range(_PROPOSALS):
        other, log_ratio = hyperprior.propose(prior, counts.shape[1], rng)
        if log_ratio == -math.inf:
            continue
        try:
            other_evidence, other_u = _particles(partition, other, None, rng)
        except AccuracyError:  # its jumps spread over more sizes than floats hold
            continue
        if other_u is not None and log_ratio + other_evidence - log_evidence > -rng.standard_exponential():
            prior = other
            log_evidence = other_evidence
            moved = other_u
    return prior, moved
