"""The latent value of a jump that some groups have in common: which groups, and its size.

A subset S of weight w acts as one group, with the Lévy measure w·ρ₁ and the pooled exposure Σ_S uᵢ. It brings
only patterns q that vanish outside S, at the rate of Σqᵢ events times the multinomial coefficient of q.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import scipy
from scipy import special

from ...core.arguments import store
from ...core.arrays import Array, Booleans, Integers
from ...marginals.base import Marginal
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from .base import BlockParts, Latent, Nodes, Own, Sampler
from .counts import Counts, PatternRates
from .events import events_of
from .kernels import PointKernel


@dataclass(frozen=True, eq=False)
class Subsets(Latent):
    """Each row of `members` is a subset, whose jumps have its weight times the marginal."""

    nodes: Callable[[Counts], Nodes] = field(init=False, repr=False)
    sampled: bool = field(default=False, init=False)
    summed: None = field(default=None, init=False)
    lined: bool = field(default=False, init=False)
    marginal: Marginal
    weights: Array
    members: Array | Booleans

    def __post_init__(self) -> None:
        used = self.weights > 0
        store(self, nodes=self._nodes, weights=self.weights[used], members=self.members[used] > 0)

    @property
    def _log_members(self) -> Array:
        """0 for a member, and −∞ for any other group."""
        return log(1.0 * self.members)

    def _nodes(self, counts: Counts) -> Nodes:
        log_x, log_masses = events_of(self.marginal, counts).rule
        kernels = [PointKernel(np.add.outer(column, log_x).ravel()) for column in self._log_members.T]
        return Nodes(np.add.outer(np.log(self.weights), log_masses).ravel(), kernels)

    def blocks(self) -> BlockParts | None:
        is_common = np.all(self.members, axis=1)
        if is_common.all():
            one_block = np.zeros(self.members.shape[1], int)
            return BlockParts(self.marginal, one_block, own=self.weights.sum()[None], common=0.0)
        others = self.members[~is_common]
        if (others.sum(axis=0) != 1).any():  # they are not a partition of the groups
            return None
        return BlockParts(
            self.marginal,
            block_of=others.argmax(axis=0),
            own=self.weights[~is_common],
            common=self.weights[is_common].sum(),
        )

    def split(self, counts: Counts) -> tuple[Nodes, Own | None]:
        d = self.members.shape[1]
        blocks = self.blocks()
        if blocks is None or len(blocks.own) < d or np.ptp(blocks.own) > 0:
            return super().split(counts)
        # Each group is a block, and all have the same weight.
        log_x, log_masses = events_of(self.marginal, counts).rule
        common = Nodes(log_masses + log(blocks.common), [PointKernel(log_x)] * d)
        own_events = events_of(self.marginal, counts._replace(resolution=np.inf))
        return common, Own(own_events, blocks.own[0])

    def pooled(self, log_e: Array) -> Array:
        """A subset acts as one group with the sum of its exposures."""
        return log_sum(log_e[..., None, :] + self._log_members, -1)

    def rates(self, counts: Counts) -> PatternRates:
        q = np.indices(counts.shape)
        degree = q.sum(axis=0)
        pooled = self.pooled(log(counts.exposure))
        by_degree = events_of(self.marginal, counts).log_rates(pooled[:, None], np.arange(degree.max() + 1))
        log_rates = np.full(counts.shape, -np.inf)
        for weight, members, subset_rates in zip(self.weights, self.members, by_degree, strict=True):
            ruled_out = q[~members].any(axis=0)
            from_subset = np.where(ruled_out, -np.inf, subset_rates[degree] + np.log(weight))
            log_rates = np.logaddexp(log_rates, from_subset)
        log_multinomial = special.gammaln(degree + 1) - special.gammaln(q + 1).sum(axis=0)
        psi = float(self.weights @ np.exp(by_degree[:, 0]))
        return PatternRates(psi, log_rates + log_multinomial)

    def holders(self, present: "Booleans | Array | scipy.sparse.csr_array") -> tuple[Integers, Integers]:
        """Each pattern with each subset that could have brought it, from the groups that it is present in."""
        present_outside = present @ (1.0 - self.members.T)
        pattern, subset = np.nonzero(present_outside == 0)
        return pattern, subset

    def sampler(self, counts: Counts, t: float) -> Sampler:
        events = events_of(self.marginal, counts)
        log_members = self._log_members

        def draw(
            log_e: Array, q: Integers, rows: Integers, size: int, rng: np.random.Generator
        ) -> tuple[Array, Array]:
            pooled = self.pooled(log_e)
            degree = q.sum(axis=1)
            pattern, subset = self.holders(q > 0)
            log_rates = np.full((len(q), len(pooled)), -np.inf)
            log_rates[pattern, subset] = events.log_rates(pooled[subset], degree[pattern])
            holder = choose(log_rates + np.log(self.weights), rows, rng)
            jumps = log_members[holder]
            unseen = np.full((size, len(log_e)), -np.inf)
            for k, weight in enumerate(self.weights):
                held = holder == k
                jumps[held] += events.draw_jumps(degree[rows[held]], pooled[k], rng)[:, None]
                totals = events.draw_totals(t * weight, np.zeros(size, int), pooled[k], rng)
                unseen = np.logaddexp(unseen, totals[:, None] + log_members[k])
            return jumps, unseen

        return draw
