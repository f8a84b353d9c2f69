"""The latent value of a jump that some groups have in common: which groups, and its size."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import NON_NEGATIVE, UNIT, store
from ...core.arrays import Array, Integers
from ...marginals.base import Marginal
from ...marginals.counts import Counts, PatternRates
from ...marginals.kernels import PointKernel
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from .base import BLOCK, Latent, Nodes, Own, Patterns, Sampler, in_blocks, log_factorials


class BlockParts(NamedTuple):
    """Each group's mass is that of its block, plus one that is common to all."""

    marginal: Marginal
    block_of: Integers
    #: The multiples of the marginal that each block has, and that the common part has.
    own: Array
    common: float


@dataclass(frozen=True, eq=False)
class Subsets(Latent):
    """Each row of `members` is a subset, whose jumps have its weight times the marginal."""

    nodes: Callable[[Counts], Nodes] = field(init=False, repr=False)
    sampled: bool = field(default=False, init=False)
    summed: None = field(default=None, init=False)
    lined: bool = field(default=False, init=False)
    marginal: Marginal
    weights: Array
    members: Any

    def __post_init__(self) -> None:
        used = self.weights > 0
        store(self, nodes=self._nodes, weights=self.weights[used], members=self.members[used] > 0)

    def _nodes(self, counts: Counts) -> Nodes:
        log_x, log_masses = self.marginal.events(counts).rule
        kernels = [PointKernel(np.add.outer(log(1.0 * inside), log_x).ravel()) for inside in self.members.T]
        return Nodes(np.add.outer(np.log(self.weights), log_masses).ravel(), kernels)

    def blocks(self) -> BlockParts | None:
        common = self.members.all(axis=1)
        if common.all():
            return BlockParts(
                self.marginal, np.zeros(self.members.shape[1], int), self.weights.sum()[None], 0.0
            )
        if (self.members[~common].sum(axis=0) != 1).any():
            return None
        block_of = self.members[~common].argmax(axis=0)
        return BlockParts(self.marginal, block_of, self.weights[~common], self.weights[common].sum())

    def split(self, counts: Counts) -> tuple[Nodes, Own | None]:
        blocks, d = self.blocks(), self.members.shape[1]
        if blocks is None or len(blocks.own) < d or np.ptp(blocks.own) > 0:
            return super().split(counts)
        log_x, log_masses = self.marginal.events(counts).rule
        common = Nodes(log_masses + log(blocks.common), [PointKernel(log_x)] * d)
        return common, Own(self.marginal.events(counts._replace(resolution=np.inf)), blocks.own[0])

    def pooled(self, log_e: Array) -> Array:
        """A subset acts as one group with the sum of its exposures."""
        return log_sum(log_e[..., None, :] + log(1.0 * self.members), -1)

    def rates(self, counts: Counts) -> PatternRates:
        q, events = np.indices(counts.shape), self.marginal.events(counts)
        degree, logs = q.sum(axis=0), np.full(counts.shape, -np.inf)
        own = events.log_rates(self.pooled(log(counts.exposure))[:, None], np.arange(degree.max() + 1))
        for weight, inside, rates in zip(self.weights, self.members, own, strict=True):
            logs = np.logaddexp(
                logs, np.where(q[~inside].any(axis=0), -np.inf, rates[degree] + np.log(weight))
            )
        multinomial = special.gammaln(degree + 1) - special.gammaln(q + 1).sum(axis=0)
        return PatternRates(float(self.weights @ np.exp(own[:, 0])), logs + multinomial)

    def holders(self, present: Any) -> tuple[Integers, Integers]:
        """Each pattern with each subset that could have brought it, from the groups that it is present in."""
        pattern, subset = np.nonzero(present @ (1.0 * ~self.members.T) == 0)
        return pattern, subset

    def patterns(self, counts: Counts, q: Integers) -> Callable[[Array], Patterns]:
        events, degree, (pattern, subset) = self.marginal.events(counts), q.sum(axis=1), self.holders(q > 0)
        multinomial, each = special.gammaln(degree + 1) - log_factorials(q), np.arange(len(pattern))
        gather = scipy.sparse.csr_array((np.ones(len(each)), (pattern, each)), (len(q), len(each)))

        def at(log_u: Array) -> Patterns:
            pooled = self.pooled(log_u)
            none, one = (events.log_rates(pooled, k) + np.log(self.weights) for k in (0, 1))
            here, above = (events.log_rates(pooled[:, subset], degree[pattern] + k) for k in (0, 1))
            log_rates = np.full((len(q), len(log_u)), -np.inf)
            np.logaddexp.at(log_rates, pattern, (here + np.log(self.weights[subset])).T)
            log_mean = above + np.log((degree[pattern] + 1) * self.weights[subset]) - log_rates[pattern].T
            inside = log_u[:, None] + log(1.0 * self.members)
            terms = np.exp(np.minimum(log_mean[..., None] + inside[:, subset], 600)).transpose(1, 0, 2)
            means = (gather @ terms.reshape(len(each), log_u.size)).reshape(len(q), *log_u.shape)
            unseen = np.exp(np.minimum(one[..., None] + inside, 600)).sum(axis=1)
            return Patterns(
                np.exp(none).sum(axis=1), log_rates.T + multinomial, means.transpose(1, 0, 2), unseen
            )

        return in_blocks(at, BLOCK // ((len(each) + len(self.weights)) * q.shape[1]))

    def sampler(self, counts: Counts, t: float) -> Sampler:
        events, inside = self.marginal.events(counts), log(1.0 * self.members)

        def draw(
            log_e: Array, q: Integers, rows: Integers, size: int, rng: np.random.Generator
        ) -> tuple[Array, Array]:
            pooled, degree, (pattern, subset) = self.pooled(log_e), q.sum(axis=1), self.holders(q > 0)
            chances = np.full((len(q), len(pooled)), -np.inf)
            chances[pattern, subset] = events.log_rates(pooled[subset], degree[pattern])
            holder = choose(chances + np.log(self.weights), rows, rng)
            jumps, unseen = inside[holder], np.full((size, len(log_e)), -np.inf)
            for k, weight in enumerate(self.weights):
                jumps[holder == k] += events.draw_jumps(degree[rows[holder == k]], pooled[k], rng)[:, None]
                totals = events.draw_totals(t * weight, np.zeros(size, int), pooled[k], rng)
                unseen = np.logaddexp(unseen, totals[:, None] + inside[k])
            return jumps, unseen

        return draw


def subset_latent(marginal: Marginal, weights: ArrayLike, members: ArrayLike) -> Latent:
    """For `Model.latent`, where each jump is the same in some groups and absent from the rest.

    Parameters
    ----------
    marginal : Marginal
    weights : array, shape (k,)
        The jumps of a subset have the marginal times its weight as their Lévy measure. So the weights of a
        group's subsets sum to 1.
    members : array, shape (k, d)
        A row of zeros and ones for each subset.

    Returns
    -------
    Latent

    Raises
    ------
    ValueError
        If `members` does not have a row for each weight.

    See Also
    --------
    gamma_latent : For jumps that each group rescales.

    Examples
    --------
    The subsets of `Additive(0.3)`:

    >>> from crvdep import Gamma
    >>> latent = subset_latent(Gamma(), [0.7, 0.7, 0.3], [[1, 0], [0, 1], [1, 1]])
    """
    weights, members = (
        NON_NEGATIVE.array("weights", weights),
        UNIT.array("members", 1 * np.array(members), whole=True),
    )
    if members.ndim != 2 or weights.shape != members.shape[:1]:
        raise ValueError(f"members must have a row for each weight, got {members.shape} and {weights.shape}")
    return Subsets(marginal, weights * members.any(axis=1), members)
