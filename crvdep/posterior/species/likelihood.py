"""A fit of species within one family, as a density in the unknowns and the exposures together."""

import math
from functools import cached_property, partial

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
from .franchise import MOST_CUSTOMERS, Franchise
from .partition import FURTHEST, Partition, typical_exposures

_FRANCHISE = 300  # observations, below which that route is the quicker one
_TROUBLESOME = 10  # up to this `tail_power` of the partition, a hierarchy's tails are hard to sample,
_HOPELESS = 3  # and below this one they cannot be
_NODE_ERROR = 0.02  # in the log evidence


class SpeciesLikelihood:
    """A table of counts, in which every species was seen."""

    promise = 0.0  # it has one version

    def __init__(self, counts: Integers) -> None:
        self.counts = counts
        self.partition = Partition(counts)

    @cached_property
    def franchise(self) -> Franchise:
        return Franchise(self.counts)

    def __call__(self, prior: FamilyPrior) -> list["ByExposures"]:
        observations = self.counts.sum()
        if prior.middle.latent().hierarchy:
            if observations <= (_FRANCHISE if self.partition.tail_power > _TROUBLESOME else MOST_CUSTOMERS):
                return [_ByFranchise(self, prior)]
            if self.partition.tail_power < _HOPELESS:
                raise AccuracyError(
                    f"with about one species a group, it takes {MOST_CUSTOMERS:,} observations at most"
                )
        return [ByExposures(self.partition, prior)]


class ByExposures:
    """A point has the scores of the index and of σ, then a, then log u.

    Given u, a is close to Gamma(k, ψ). To measure it from there straightens the posterior.
    """

    def __init__(self, partition: Partition, prior: FamilyPrior) -> None:
        self.partition = partition
        self.prior = prior
        #: The coordinates before log u.
        self.unknowns = 1 + prior.free_sigma + (prior.a is None)
        self.order = ROUGH
        self.bias = 0.0
        size = len(partition.copies) + 2 * len(partition.n) + partition.patterns.q.size / 30
        self.cost = 0.02 + size / 1500 if prior.batched else 20 + size / 20

    def _prior_of_a(self, priors: Priors, a: Array) -> tuple[Array, Array]:
        """The spread s, and the log-density of log a: e^(−s)·s/2, since s ∝ 1/√a is Exponential(1)."""
        spread = np.sqrt(priors.m2 / a) / priors.m1
        return spread, (np.log(spread / 2) - spread) * (self.prior.a is None)

    def _batch(
        self, points: Array, priors: Priors, latent: Latent, slope: bool, rng: np.random.Generator
    ) -> PointValues:
        """At points that share a latent value. The height lacks the prior of their scores."""
        partition = self.partition
        x = points[:, self.unknowns :]
        inside = latent.reach(x) < FURTHEST
        log_u = partition.log_exposures(x * inside)
        terms = partition.terms(partition.jumps(latent, log_u, self.order), log_u, slope)
        k = partition.k
        a = np.full(len(x), self.prior.a or np.nan)
        log_jacobian = np.where(inside.all(axis=1), 0, -np.inf)
        if self.prior.a is None:
            a = k / terms.psi * np.exp(points[:, self.unknowns - 1] / math.sqrt(k))
            log_jacobian -= math.log(k) / 2
        spread, log_prior = self._prior_of_a(priors, a)
        found = {
            "height": partition.log_integrand(terms, a) + log_prior + log_jacobian,
            "a": a,
            "spread": spread,
            "log_u": x,
            "means": a[:, None] * terms.unseen / partition.n.clip(1),  # the chances of a new species
        }
        if slope:
            pull = a if self.prior.a else (k + (spread - 1) / 2) / terms.psi  # −∂height/∂ψ, as a moves with ψ
            found["slope"] = (partition.n - partition.loads(terms, pull))[:, partition.observed]
        return found

    @np.errstate(all="ignore")  # far out, where there is no density
    def _block(self, points: Array, rng: np.random.Generator, slope: bool) -> PointValues:
        scores = points[:, : 1 + self.prior.free_sigma]
        found: PointValues = {}
        for rows, priors, latent in self.prior.batches(scores):
            batch = self._batch(points[rows], priors, latent, slope, rng) | priors._asdict()
            batch["height"] = np.fmax(batch["height"] + log_normal(scores[rows]), -np.inf)
            for name, values in batch.items():
                found.setdefault(name, np.zeros((len(points), *values.shape[1:])))[rows] = values
        return found

    def __call__(self, points: Array, slope: bool = False) -> PointValues:
        return in_blocks(partial(self._block, slope=slope), points, self.partition.block, self.cost)

    def point_of(self, score: float, latent: Latent, a: float, x: Array) -> Array:
        """That of a prior with this score of the index and this latent value, where σ is fixed."""
        log_u = self.partition.log_exposures(x[None])
        psi, _ = self.partition.jumps(latent, log_u, self.order).unseen(log_u)
        k = self.partition.k
        return np.r_[score, math.sqrt(k) * np.log(a * psi / k)[: self.unknowns - 1], x]

    def guess(self) -> Array:
        a = self.prior.a or self.partition.k / math.e
        x = typical_exposures(self.prior.middle, a, self.partition.n[self.partition.observed])
        return np.r_[0, [-1] * self.prior.free_sigma, [0] * (self.prior.a is None), x]

    def start(self, relative: Johnson | None) -> Johnson:
        peak = laplace(self, self.guess(), self.unknowns)
        if peak is None:
            raise RuledOut("the data are impossible, or too unlikely for floats, in the middle of the family")
        while True:  # to the lowest order of the latent rule that is right at the peak
            coarse = self(peak.mean[None])["height"][0]
            self.order += 2
            self.bias = 2 * abs(self(peak.mean[None])["height"][0] - coarse)
            if not self.bias > _NODE_ERROR or self.order > 12:
                self.order -= 2
                return skewed(self, peak)


class _ByFranchise(ByExposures):
    """A point has the score of the index, then log a, then the score of T under a gamma law."""

    def __init__(self, likelihood: SpeciesLikelihood, prior: FamilyPrior) -> None:
        super().__init__(likelihood.partition, prior)
        self.likelihood = likelihood

    def _batch(
        self, points: Array, priors: Priors, latent: Latent, slope: bool, rng: np.random.Generator
    ) -> PointValues:
        assert latent.hierarchy
        alpha, rate = latent.hierarchy
        franchise = self.likelihood.franchise
        a = np.full(len(points), self.prior.a) if self.prior.a else exp(points[:, -2])
        # The data multiply the density of a small T by this power of it at least, so T ~ Gamma(a + tilt).
        tilt = min(float(self.partition.tail_power), 1.0)
        log_t = log_gamma_quantile(a + tilt, special.ndtr(points[:, -1]))
        log_c = log_t + np.log(alpha).ravel()
        log_terms = franchise.log_terms(a[:, None], log_c)
        log_total = log_sum(log_terms, 1)
        law_of_tables = np.exp(log_terms - log_total[:, None])
        new_species = np.vecdot(law_of_tables, 1 / (1 + franchise.tables / a[:, None]))  # at a new table
        spread, log_prior = self._prior_of_a(priors, a)
        return {
            "height": log_total + log_prior + log_normal(points[:, -1:]) + tilt * (np.log(a) - log_t),
            "slope": points[:, :0],
            "a": a,
            "spread": spread,
            "log_u": franchise.exposures(log_c, rate, rng),
            "means": franchise.opening(log_c) * new_species[:, None],
        }

    def start(self, relative: Johnson | None) -> Johnson:
        guess = np.r_[0, [math.log(self.partition.k / 2)] * (self.prior.a is None), 0]
        peak = laplace(self, guess, len(guess))
        assert peak is not None
        return skewed(self, peak)
