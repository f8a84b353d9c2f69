"""Importance sampling of all the latent values of one set, weighted by the exact likelihood of the counts.

The values are a Poisson process on nodes, with intensity λ. They are drawn with the intensity λe^θ, for a
tilt θ toward the data. A draw with the multiplicities N then has the weight

    exp(λ·(e^θ − 1) − N·θ) Πᵢ P(nᵢ | N).

By Mecke's formula one more value, the *last*, is not drawn but summed over the large nodes. So each draw has
a row of weights, and a sharp likelihood seldom misses them all. Each P(nᵢ | N) is a Cauchy integral.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...numerics.laws import poisson, sobol
from ...numerics.logarithms import log, log_sum
from ..latent.kernels import LOG_MOST_JUMPS, Kernel
from ..numerics.cauchy import CauchyIntegral, saddle
from .moments import Problem

_QUASI = 12  # so many of the largest values are quasi-random, and the rest plainly random
_TOGETHER = 5  # chances under one logarithm; one that counts is far above 1e-60, so they do not underflow


class Batch(NamedTuple):
    """Weighted draws, one to a row."""

    #: How many latent values each node has. A final column of zeros stands for no node.
    multiplicity: Array
    #: With a column for each choice of the last value.
    log_weights: Array
    #: The part of those that owes nothing to the counts.
    log_prior: Array
    #: For each group, a lower bound on the tilted law of its count from the drawn values.
    laws: list[Array]
    #: How much more each of those may be.
    law_errors: list[Array]


def effective_size(log_weights: Array) -> float:
    """Kish's effective number of draws, (Σw)²/Σw²."""
    log_total = log_sum(log_weights, 0).clip(-1e200)
    log_squares = log_sum(2 * log_weights, 0).clip(-1e200)
    return float(np.exp(2 * log_total - log_squares))


def too_few_draws(effective: float) -> AccuracyError:
    return AccuracyError(
        f"about {effective:.0f} draws carry all the weight of the posterior: the prior contradicts the "
        "counts too strongly, or they are too informative for this family's sampled route. Try "
        "match_moments, for a prior whose mean is nearer to the observed rates, or Additive or Hierarchical, "
        "which are exact"
    )


def _poisson_counts(intensity: Array, size: int, seed: int) -> Array:
    """Poisson counts at the nodes, and a final column of zeros.

    The nodes take turns on the time axis of a unit Poisson process, whose first arrivals are quasi-random.
    """
    ends = np.cumsum(intensity)
    arrivals = np.cumsum(-np.log(sobol(size, _QUASI, seed)), axis=1)
    time_left = np.clip(ends - arrivals[:, -1:], 0, intensity)
    counts = np.c_[poisson(time_left, np.random.default_rng(seed)), np.zeros(size)]
    np.add.at(counts, (np.arange(size)[:, None], np.searchsorted(ends, arrivals)), 1)
    counts[:, -1] = 0  # arrivals beyond the total mass bring no value
    return counts


def _mean_sizes(kernel: Kernel) -> Array:
    """A group's mean jump at each node."""
    no_exposure = np.array([-np.inf])
    return np.exp(kernel.log_moments(no_exposure, np.ones(1, int))[0, 0])


def _thinned(weights: Array, rng: np.random.Generator) -> tuple[Integers, Array]:
    """The rows that are kept, and their new weights. A systematic sample stands in for the light ones."""
    chance = np.minimum(weights.sum(axis=1) * len(weights) / 2, 1)
    ends = np.cumsum(np.r_[rng.random(), chance])
    kept = np.flatnonzero(np.diff(np.floor(ends)))
    new_weights = weights[kept] / chance[kept, None]
    return kept, new_weights / new_weights.sum()


class LatentSample:
    """The latent values of one set, at nodes in falling order of size, and the likelihood of the counts."""

    def __init__(self, problem: Problem, order: int) -> None:
        self.problem = problem
        self.nodes = problem.latent.nodes(problem.counts(order))
        sizes = np.array([_mean_sizes(kernel) for kernel in self.nodes.kernels])
        log_sizes = log(sizes.sum(axis=0))
        #: The place in `nodes` of each node here. Those with no size are left out.
        self.by_size = np.argsort(-log_sizes)[: np.isfinite(log_sizes).sum()]
        #: The mean jump of each group at each node, and the logarithm of their sum over the groups.
        self.sizes = sizes[:, self.by_size]
        self.log_sizes = log_sizes[self.by_size]
        log_intensity = self.nodes.log_masses[self.by_size] + math.log(problem.t)
        self.log_intensity = log_intensity.clip(-1e200, LOG_MOST_JUMPS)
        self.log_kernels = [self._log_kernel(i, 0) for i in range(len(problem.n))]
        self.saddles: list[float] = []
        self.integrals: list[CauchyIntegral] = []
        self.restrict_last(-math.inf, math.inf)

    def _log_kernel(self, group: int, shift: float) -> Array:
        """log E[v^q e^(−ev)/q!] up to q = n + 2, with a row for each node and a final one for no node."""
        q = np.arange(self.problem.n[group] + 3)
        log_e = log(self.problem.e[group : group + 1] + shift)
        at_nodes = self.nodes.kernels[group].log_moments(log_e, q)[0].T[self.by_size]
        at_no_node = log(1.0 * (q == 0))
        return np.r_[at_nodes, at_no_node[None]]

    def restrict_last(self, low: float, high: float) -> None:
        """Only nodes with these log-sizes may be the last value. Every choice leaves the weights unbiased."""
        self.last_range = low, high
        within = (low <= self.log_sizes) & (self.log_sizes <= high)
        #: Those nodes, and the place for no node, which serves the draws that have none of them.
        self.last = np.flatnonzero(np.r_[within, True])

    def find_saddles(self, typical: Array) -> None:
        """Lay each group's Cauchy integral through the saddle point of multiplicities like these."""
        counts = self.problem.n + 1
        typical_masses = (self.sizes @ typical).clip(1e-300)
        guesses = np.log(self.problem.e + counts / typical_masses)
        groups = zip(self.log_kernels, guesses, counts, strict=True)
        self.set_saddles([saddle(logs[:-1], typical, guess, count) for logs, guess, count in groups])

    def set_saddles(self, saddles: list[float]) -> None:
        self.saddles = saddles
        self.integrals = [CauchyIntegral(logs, x) for logs, x in zip(self.log_kernels, saddles, strict=True)]

    @cached_property
    def _shifted_integrals(self) -> list[list[CauchyIntegral]]:
        """For each group and each shift."""
        return [
            [CauchyIntegral(self._log_kernel(group, w), log_saddle) for w in self.problem.shifts]
            for group, log_saddle in enumerate(self.saddles)
        ]

    @property
    def cost(self) -> float:
        """Roughly, the operations that one draw takes."""
        terms = float(np.sum(self.problem.n + 5))
        last_values = len(self.problem.n) * len(self.last)
        transforms = 10 * terms
        sums_over_nodes = len(self.log_sizes) * (3 + terms / 100)
        return last_values + transforms + sums_over_nodes

    def exponential_tilt(self) -> Array:
        """The tilt −s·e·v, with s in [0, 1], under which the expected number of events is as observed."""
        events = self.problem.e @ self.sizes
        log_observed = math.log(self.problem.n.sum() + 1)

        def excess(s: float) -> float:
            return float(log_sum(self.log_intensity + log(events) - s * events, 0)) - log_observed

        if not excess(0) > 0:  # a shortfall is left to the last value, and to the pilot rounds
            return np.zeros(len(events))
        s = scipy.optimize.brentq(excess, 0, 1) if excess(1) < 0 else 1
        return -events * s

    def batch(self, tilt: Array, size: int, seed: int) -> Batch:
        multiplicity = _poisson_counts(np.exp(self.log_intensity + tilt), size, seed)
        added_intensity = (np.exp(self.log_intensity) * np.expm1(tilt)).sum()
        log_ratio = added_intensity - multiplicity[:, :-1] @ tilt  # prior over proposal
        log_prior = log_ratio[:, None] + self._log_last(multiplicity)

        sums = [integral.sums(multiplicity) for integral in self.integrals]
        laws = [law for law, _ in sums]
        law_errors = [error for _, error in sums]
        log_weights = log_prior + self._log_likelihood(multiplicity, laws)
        return Batch(multiplicity, log_weights, log_prior, laws, law_errors)

    def _log_last(self, multiplicity: Array) -> Array:
        """Mecke's factor for each last value. The values share that role in proportion to their squares."""
        large = self.last[:-1]
        squares = np.exp(2 * (self.log_sizes[large] - self.log_sizes[0]).clip(-300))
        drawn_squares = (multiplicity[:, large] @ squares)[:, None]
        at_nodes = self.log_intensity[large] + np.log(squares) - np.log(squares + drawn_squares)
        at_no_node = log(1.0 * (drawn_squares == 0))
        return np.c_[at_nodes, at_no_node]

    def _chances(self, group: int, law: Array) -> Array:
        """The tilted chance of a group's count, for each draw and each last value."""
        n = self.problem.n[group]
        from_drawn = law[:, n::-1].copy()  # a product with a reversed view is slow
        from_last = self.integrals[group].laws[self.last, : n + 1]
        return from_drawn @ from_last.T

    def _log_likelihood(self, multiplicity: Array, laws: list[Array]) -> Array:
        """Of all the counts, for each draw and each last value."""
        # The Cauchy integrals give chances that are tilted and scaled. These terms undo that.
        log_scales = np.sum([integral.log_sums for integral in self.integrals], axis=0)
        log_radii = [integral.log_radius for integral in self.integrals]
        of_drawn = multiplicity @ log_scales - self.problem.n @ log_radii
        total = of_drawn[:, None] + log_scales[self.last]
        groups = range(len(laws))
        for start in groups[::_TOGETHER]:
            chances = (self._chances(i, laws[i]) for i in groups[start : start + _TOGETHER])
            total += log(math.prod(chances))
        return total

    def log_total_bound(self, batch: Batch) -> float:
        """An upper bound on the log of the total weight, had rounding hidden none."""
        upper_laws = [law + error for law, error in zip(batch.laws, batch.law_errors, strict=True)]
        log_weights = batch.log_prior + self._log_likelihood(batch.multiplicity, upper_laws)
        return float(log_sum(log_weights.ravel(), 0))

    def averages(self, batch: Batch, rng: np.random.Generator) -> Array:
        """The posterior means of μ, μ² and each e^(−wμ), with a column for each group."""
        if not np.isfinite(batch.log_weights).any():
            return np.zeros((2 + len(self.problem.shifts), len(self.problem.n)))
        kept, weights = _thinned(special.softmax(batch.log_weights), rng)
        multiplicity = batch.multiplicity[kept]
        return np.transpose(
            [self._group_averages(i, law[kept], multiplicity, weights) for i, law in enumerate(batch.laws)]
        )

    def _group_averages(self, group: int, law: Array, multiplicity: Array, weights: Array) -> list[float]:
        """Each is a ratio of weights: with more events, or more exposure, over that as observed."""
        n = self.problem.n[group]
        integral = self.integrals[group]
        others = weights / self._chances(group, law).clip(1e-300)  # the group's own factor is left out

        from_last = others @ integral.laws[self.last]
        ratios = [np.sum(law[:, n + more :: -1] * from_last[:, : n + more + 1]) for more in (1, 2)]
        factors = np.cumprod((n + np.array([1, 2])) * math.exp(-integral.log_radius))
        averages = list(ratios * factors)

        for shifted in self._shifted_integrals[group]:
            log_rescale = shifted.log_sums - integral.log_sums
            shifted_law, _ = shifted.sums(multiplicity)
            of_drawn = shifted_law[:, n::-1] * np.exp(multiplicity @ log_rescale)[:, None]
            of_last = shifted.laws[self.last, : n + 1] * np.exp(log_rescale[self.last, None])
            averages.append(np.sum(of_drawn * (others @ of_last)))
        return averages
