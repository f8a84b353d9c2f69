"""A fit of species within one family, as a density in the unknowns and the exposures together."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError, RuledOut
from ...numerics.logarithms import exp, log_sum
from ...numerics.special import log_gamma_quantile
from ..fitting.average import in_blocks
from ..fitting.prior import FamilyPrior, Priors, log_normal
from ..latent.nodes import Latent
from ..numerics.importance import Johnson, PointValues
from ..numerics.laplace import laplace, skewed
from .exposures import ROUGH
from .franchise import MOST_OBSERVATIONS, Franchise
from .partition import FURTHEST, Partition

_FRANCHISE = 300  # observations, below which that route is the quicker one
# A hierarchy's tails in log u fall by a power. Below these they are hopeless, and troublesome.
_POWERS = 3, 10
_NODE_ERROR = 0.02  # in the log evidence


class Shares:
    """A table of counts, in which every species was seen."""

    promise = 0.0  # it has one version

    def __init__(self, counts: Integers) -> None:
        self.counts = counts
        self.partition = Partition(counts)
        self.power = np.count_nonzero(counts) - len(self.partition.observed)

    @cached_property
    def franchise(self) -> Franchise:
        return Franchise(self.counts)

    def __call__(self, prior: FamilyPrior) -> "_ByExposures":
        observations = self.counts.sum()
        if prior.middle.latent().hierarchy:
            if observations <= (_FRANCHISE if self.power > _POWERS[1] else MOST_OBSERVATIONS):
                return _ByFranchise(self, prior)
            if self.power < _POWERS[0]:
                raise AccuracyError(
                    f"with about one species a group, it takes {MOST_OBSERVATIONS:,} observations at most"
                )
        return _ByExposures(self, prior)


class _ByExposures:
    """A point has the scores of the index and of σ, then a, then log u.

    Given u, a is close to Gamma(k, ψ). To measure it from there straightens the posterior.
    """

    def __init__(self, shares: Shares, prior: FamilyPrior) -> None:
        self.shares = shares
        self.partition = partition = shares.partition
        self.prior = prior
        self.unknowns = 1 + prior.free_sigma + (prior.a is None)
        self.order = ROUGH
        self.bias = 0.0
        size = len(partition.copies) + 2 * len(partition.n) + partition.patterns.q.size / 30
        self.cost = 0.02 + size / 1500 if prior.batched else 20 + size / 20

    def _prior_of_a(self, priors: Priors, a: Array) -> tuple[Array, Array]:
        """The spread, and the log-density of log a."""
        spread = np.sqrt(priors.m2 / a) / priors.m1
        return spread, (np.log(spread / 2) - spread) * (self.prior.a is None)

    def _batches(self, points: Array) -> Iterator[tuple[Integers, Priors, Latent, Array]]:
        """Some of the rows, their priors and latent value, and the log-density of their scores."""
        scores = points[:, : 1 + self.prior.free_sigma]
        for rows, priors, latent in self.prior.batches(scores):
            yield rows, priors, latent, log_normal(scores[rows])

    def _found(self, points: Array, priors: Priors, latent: Latent, slope: bool) -> PointValues:
        partition = self.partition
        x = points[:, self.unknowns :]
        log_u = partition.log_exposures(x.clip(-FURTHEST, FURTHEST))
        terms = partition.terms(partition.jumps(latent, log_u, self.order), log_u, slope)
        k = partition.k
        a = np.full(len(x), self.prior.a or np.nan)
        log_jacobian = np.where(np.abs(x).max(axis=1) < FURTHEST, 0, -np.inf)
        if self.prior.a is None:
            a = k / terms.psi * np.exp(points[:, self.unknowns - 1] / math.sqrt(k))
            log_jacobian -= math.log(k) / 2
        spread, log_prior = self._prior_of_a(priors, a)
        found = {
            "a": a,
            "spread": spread,
            "log_u": x,
            "means": a[:, None] * terms.unseen / partition.n.clip(1),
        }
        found["height"] = (
            partition.found(terms._replace(seen=np.zeros(0)), a)["height"] + log_prior + log_jacobian
        )
        if slope:
            pull = a if self.prior.a else (k + (spread - 1) / 2) / terms.psi  # a moves with ψ
            loads = partition.copies @ terms.seen + pull[:, None] * terms.unseen
            found["slope"] = (partition.n - loads)[:, partition.observed]
        return found

    @np.errstate(all="ignore")  # far out, where there is no density
    def _at(self, points: Array, slope: bool, rng: np.random.Generator) -> PointValues:
        self.rng = rng
        found: PointValues = {}
        for rows, priors, latent, log_prior in self._batches(points):
            own = self._found(points[rows], priors, latent, slope) | priors._asdict()
            own["height"] = np.fmax(own["height"] + log_prior, -np.inf)
            for name, values in own.items():
                found.setdefault(name, np.zeros((len(points), *values.shape[1:])))[rows] = values
        return found

    def __call__(self, points: Array, slope: bool = False) -> PointValues:
        return in_blocks(
            lambda rows, rng: self._at(rows, slope, rng), points, self.partition.block, self.cost
        )

    def _guess(self) -> Array:
        n = self.partition.n[self.partition.observed]
        a = self.prior.a or self.partition.k / math.e
        x = np.log(n / (a * self.prior.middle.marginal.m1))
        return np.r_[0, [-1] * self.prior.free_sigma, [0] * (self.prior.a is None), x]

    def start(self, relative: Johnson | None) -> Johnson:
        peak = laplace(self, self._guess(), self.unknowns)
        if peak is None:
            raise RuledOut("the data are impossible, or too unlikely for floats, in the middle of the family")
        while True:
            coarse = self(peak.mean[None])["height"][0]
            self.order += 2
            self.bias = 2 * abs(self(peak.mean[None])["height"][0] - coarse)
            if not self.bias > _NODE_ERROR or self.order > 12:
                self.order -= 2
                return skewed(self, peak)


class _ByFranchise(_ByExposures):
    """A point has the score of the index, then log a, then the score of T under a gamma law."""

    def _found(self, points: Array, priors: Priors, latent: Latent, slope: bool) -> PointValues:
        assert latent.hierarchy
        alpha, rate = latent.hierarchy
        franchise = self.shares.franchise
        a = np.full(len(points), self.prior.a) if self.prior.a else exp(points[:, -2])
        # The data multiply the density of a small T by this power of it, at least.
        more = min(float(self.shares.power), 1.0)
        log_t = log_gamma_quantile(a + more, special.ndtr(points[:, -1]))
        log_c = log_t + np.log(alpha).ravel()
        log_terms = franchise.log_terms(a[:, None], log_c)
        log_total = log_sum(log_terms, 1)
        new_species = np.vecdot(
            np.exp(log_terms - log_total[:, None]), 1 / (1 + franchise.tables / a[:, None])
        )
        spread, log_prior = self._prior_of_a(priors, a)
        return {
            "height": log_total + log_prior + log_normal(points[:, -1:]) + more * (np.log(a) - log_t),
            "slope": points[:, :0],
            "a": a,
            "spread": spread,
            "log_u": franchise.exposures(log_c, rate, self.rng),
            "means": franchise.opening(log_c) * new_species[:, None],
        }

    def start(self, relative: Johnson | None) -> Johnson:
        guess = np.r_[0, [math.log(self.partition.k / 2)] * (self.prior.a is None), 0]
        peak = laplace(self, guess, len(guess))
        assert peak is not None
        return skewed(self, peak)
