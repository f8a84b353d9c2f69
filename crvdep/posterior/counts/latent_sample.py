"""Draws of all the latent values of one set, weighted by the exact likelihood of the counts.

The values come from a Poisson process that is tilted toward the data. By Mecke's formula one more value, as a
rule the largest, is not drawn but summed over the large nodes. So each draw has a row of weights, and a sharp
likelihood seldom misses them all.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.cauchy import CauchyIntegral, saddle
from ...numerics.laws import poisson, sobol
from ...numerics.logarithms import log, log_sum
from .moments import Problem

_QUASI = 12  # the largest values are quasi-random, and the rest plainly random
_TOGETHER = 5  # chances under one logarithm; one that counts is far above 1e-60, so they do not underflow


class Batch(NamedTuple):
    """Draws of how many latent values each node has, with a log-weight for each choice of `last`."""

    copies: Array
    log_weights: Array
    #: The part of those that owes nothing to the counts.
    log_prior: Array
    #: For each group, the tilted law of its count from the drawn values, and how much more it may be.
    laws: list[tuple[Array, Array]]


class LatentSample:
    """The latent values of one set, at nodes in falling order of size, and the likelihood of the counts."""

    def __init__(self, problem: Problem, order: int) -> None:
        self.problem, self.nodes = problem, problem.latent.nodes(problem.counts(order))
        sizes = np.exp(
            [k.log_moments(np.array([-np.inf]), np.ones(1, int))[0, 0] for k in self.nodes.kernels]
        )
        log_sizes = log(sizes.sum(axis=0))
        self.order = np.argsort(-log_sizes)[: np.isfinite(log_sizes).sum()]
        self.log_sizes, self.sizes = log_sizes[self.order], sizes[:, self.order]
        self.log_means = (self.nodes.log_masses[self.order] + math.log(problem.t)).clip(-1e200, 680)
        self.kernels = [self.log_kernel(i, 0) for i in range(len(problem.n))]
        self.saddles: list[float] = []
        self.circles: list[CauchyIntegral] = []
        self.narrow(-math.inf, math.inf)

    def narrow(self, low: float, high: float) -> None:
        """Only nodes with these log-sizes may be the last value. Any choice leaves the weights unbiased."""
        self.span = low, high
        #: Those nodes, and the place for no last value, which serves the draws that have none of them.
        self.last = np.flatnonzero(np.r_[(low <= self.log_sizes) & (self.log_sizes <= high), True])

    def bands(self, width: float) -> Integers:
        return np.floor(self.log_sizes / width).astype(int)

    def log_kernel(self, i: int, shift: float) -> Array:
        """A row for each node, and a last one for no value at all."""
        q = np.arange(self.problem.n[i] + 3)
        logs = self.nodes.kernels[i].log_moments(log(self.problem.e[i : i + 1] + shift), q)[0].T[self.order]
        return np.r_[logs, log(1.0 * (q == 0))[None]]

    def aim(self, typical: Array) -> None:
        """Put each group's circle where latent values like these have their saddle point."""
        n, e = self.problem.n, self.problem.e
        guesses = np.log(e + (n + 1) / (self.sizes @ typical).clip(1e-300))
        self.use(
            [saddle(k[:-1], typical, *rest) for k, *rest in zip(self.kernels, guesses, n + 1, strict=True)]
        )

    def use(self, saddles: list[float]) -> None:
        self.saddles, self.circles = (
            saddles,
            [CauchyIntegral(*x) for x in zip(self.kernels, saddles, strict=True)],
        )

    def first_tilt(self) -> Array:
        """An exponential tilt under which the expected number of events is the observed one."""
        events, wanted = self.problem.e @ self.sizes, math.log(self.problem.n.sum() + 1)

        def excess(s: float) -> float:
            return float(log_sum(self.log_means + log(events) - s * events, 0)) - wanted

        if not excess(0) > 0:  # too few are left to the last value, and to the rounds that follow
            return np.zeros(len(events))
        return -events * scipy.optimize.brentq(excess, 0, 1) if excess(1) < 0 else -events

    def batch(self, tilt: Array, size: int, seed: int) -> Batch:
        rng, means = np.random.default_rng(seed), np.exp(self.log_means + tilt)
        ends, times = np.cumsum(means), np.cumsum(-np.log(sobol(size, _QUASI, seed)), axis=1)
        copies = np.c_[poisson(np.clip(ends - times[:, -1:], 0, means), rng), np.zeros(size)]
        np.add.at(copies, (np.arange(size)[:, None], np.searchsorted(ends, times)), 1)
        copies[:, -1] = 0  # times beyond the total mass bring no value
        rows = (np.exp(self.log_means) * np.expm1(tilt)).sum() - copies[:, :-1] @ tilt
        # The values share the role of the last one in proportion to their squares.
        large = self.last[:-1]
        squares = np.exp(2 * (self.log_sizes[large] - self.log_sizes[0]).clip(-300))
        drawn = (copies[:, large] @ squares)[:, None]
        last = np.c_[
            self.log_means[large] + np.log(squares) - np.log(squares + drawn), log(1.0 * (drawn == 0))
        ]
        laws = [circle.sums(copies) for circle in self.circles]
        log_prior = rows[:, None] + last
        return Batch(copies, log_prior + self.log_likelihood(copies, [x for x, _ in laws]), log_prior, laws)

    def most_weight(self, batch: Batch) -> float:
        """An upper bound on the log of the total weight, had rounding hidden none."""
        upper = self.log_likelihood(batch.copies, [lower + extra for lower, extra in batch.laws])
        return float(log_sum((batch.log_prior + upper).ravel(), 0))

    @property
    def cost(self) -> float:
        """Roughly, the operations that one draw takes."""
        terms = float(np.sum(self.problem.n + 5))
        return len(self.sizes) * len(self.last) + 10 * terms + len(self.log_sizes) * (3 + terms / 100)

    def chances(self, i: int, laws: Array) -> Array:
        """The tilted chance of a group's count, for each draw and each last value."""
        n = self.problem.n[i]
        return laws[:, n::-1].copy() @ self.circles[i].laws[self.last, : n + 1].T

    def log_likelihood(self, copies: Array, laws: list[Array]) -> Array:
        scales = np.sum([circle.log_sums for circle in self.circles], axis=0)
        total = (copies @ scales - self.problem.n @ [c.log_radius for c in self.circles])[:, None]
        total = total + scales[self.last]
        for start in range(0, len(laws), _TOGETHER):
            total += log(math.prod(self.chances(i, laws[i]) for i in range(len(laws))[start:][:_TOGETHER]))
        return total

    @cached_property
    def _shifted(self) -> list[list[CauchyIntegral]]:
        return [
            [CauchyIntegral(self.log_kernel(i, w), x) for w in self.problem.shifts]
            for i, x in enumerate(self.saddles)
        ]

    def averages(self, batch: Batch, rng: np.random.Generator) -> Array:
        """The posterior means of μ, μ² and e^(−wμ), with a column for each group."""
        if not np.isfinite(batch.log_weights).any():
            return np.zeros((2 + len(self.problem.shifts), len(self.circles)))
        # Most draws have little weight. A systematic sample of those stands in for them.
        weights, columns = special.softmax(batch.log_weights), []
        chance = np.minimum(weights.sum(axis=1) * len(weights) / 2, 1)
        (kept,) = np.nonzero(np.diff(np.floor(np.cumsum(np.r_[rng.random(), chance]))))
        weights, copies = weights[kept] / chance[kept, None], batch.copies[kept]
        weights /= weights.sum()
        for i, circle in enumerate(self.circles):
            laws = batch.laws[i][0][kept]
            n, others = self.problem.n[i], weights / self.chances(i, laws).clip(1e-300)
            outside = others @ circle.laws[self.last]
            more = [np.sum(laws[:, n + k :: -1] * outside[:, : n + k + 1]) for k in (1, 2)]
            column = list(more * np.cumprod((n + np.array([1, 2])) * math.exp(-circle.log_radius)))
            for moved in self._shifted[i]:
                loss = moved.log_sums - circle.log_sums
                rest = moved.sums(copies)[0][:, n::-1] * np.exp(copies @ loss)[:, None]
                last = moved.laws[self.last, : n + 1] * np.exp(loss[self.last, None])
                column.append(np.sum(rest * (others @ last)))
            columns.append(column)
        return np.transpose(columns)
