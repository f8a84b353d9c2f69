"""Counts where each mass is that of a block plus a common one, for any number of groups: a convolution.

Let block b have the mass M_b + S, and let k_b of its n_b events come from the common mass S. Given those
numbers the masses are independent, so the weight of the counts is

    Σ_k E[S^|k| e^(−|e|S)] Π_b E[M_b^(n_b − k_b) e^(−e_b M_b)] / ((n_b − k_b)! k_b!).

The sum over all k with one total is a coefficient in a product of polynomials, which is taken in pairs.
"""

from functools import partial

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from ..latent.base import log_factorials
from ..latent.events import Events, events_of
from ..numerics.sums import Tree
from .moments import DRAW_ORDER, Moments, Problem, from_logs, settle


class _Pooled:
    """A block acts as one group with the sums of its counts and exposures. A `shift` adds exposure."""

    def __init__(self, problem: Problem, order: int) -> None:
        blocks = problem.latent.blocks()
        assert blocks is not None
        self.blocks = blocks
        self.t = problem.t
        self.n = np.bincount(blocks.block_of, problem.n).astype(int)
        self.e = np.bincount(blocks.block_of, problem.e)
        self.events: Events = events_of(blocks.marginal, problem.counts(order))

    def own_laws(self, shift: float = 0) -> list[Array]:
        """log E[Mᵐ e^(−eM)/m!] for each block's own mass M, up to m = n + 2, without its −tψ."""
        parts = zip(self.blocks.own, log(self.e + shift), self.n, strict=True)
        return [self.events.log_law(self.t * weight, log_e, n + 3) for weight, log_e, n in parts]

    def common_moments(self, shift: float = 0) -> Array:
        """log E[Sᵐ e^(−eS)] for the common mass S, up to m = Σn + 2, without its −tψ."""
        m = np.arange(self.n.sum() + 3)
        law = self.events.log_law(self.t * self.blocks.common, log(self.e.sum() + shift), len(m))
        return law + special.gammaln(m + 1)

    def log_no_event(self, shift: float = 0) -> Array:
        """The −tψ that those leave out: for each block, and last for the common mass."""
        exposures = np.r_[self.e, self.e.sum()] + shift
        psi = np.exp(self.events.log_rates(log(exposures), 0))
        return -self.t * np.r_[self.blocks.own, self.blocks.common] * psi

    def tree(self, own_laws: list[Array]) -> Tree:
        """Its leaves are the numbers of each block's events that came from the common mass."""
        return Tree.of([_from_common(law, n) for law, n in zip(own_laws, self.n, strict=True)])


def _from_common(own_law: Array, n: int) -> Array:
    """A block's log-factor when k = 0, …, n of its n events came from the common mass."""
    return own_law[n::-1] - special.gammaln(np.arange(n + 1) + 1)


def _log_weights(own_laws: list[Array], outside: list[Array] | None, counts: Integers) -> Array:
    """For each block, the log-weight if it had this count.

    `outside` has, for each block and each k, the factor of the other blocks and the common mass, if any.
    """
    if outside is None:
        return np.array([law[n] for law, n in zip(own_laws, counts, strict=True)])
    parts = zip(own_laws, counts, outside, strict=True)
    return np.array([log_sum(_from_common(law, n) + rest[: n + 1], 0) for law, n, rest in parts])


def _moments_at(problem: Problem, order: int) -> Moments:
    pooled = _Pooled(problem, order)
    n = pooled.n
    own_laws = pooled.own_laws()
    tree = pooled.tree(own_laws) if pooled.blocks.common else None

    def outside(shift: float) -> list[Array] | None:
        return None if tree is None else tree.outside(pooled.common_moments(shift))

    unshifted = outside(0)
    logs = np.array([_log_weights(own_laws, unshifted, n + more) for more in range(3)])
    log_no_event = pooled.log_no_event()

    log_shifted = np.empty((len(problem.shifts), len(n)))
    for row, w in enumerate(problem.shifts):
        shifted = _log_weights(pooled.own_laws(w), outside(w), n)
        change = pooled.log_no_event(w) - log_no_event
        log_shifted[row] = shifted + (change[:-1] + change[-1]) - logs[0]

    # With a common mass each block's weight is that of all the counts. Without one it is a factor of that.
    log_pooled = logs[0].sum() if tree is None else logs[0, 0]
    log_by_group = log_pooled + log_factorials(n) - log_factorials(problem.n)
    log_weight = log_no_event.sum() + log_by_group
    block_of = pooled.blocks.block_of
    return from_logs(log_weight, n[block_of], logs[:, block_of], log_shifted[:, block_of])


def applies(problem: Problem) -> bool:
    return problem.latent.blocks() is not None


def moments(problem: Problem) -> Moments:
    if _Pooled(problem, order=0).events.closed:  # formulas, which need no nodes
        return _moments_at(problem, order=0)
    return settle(partial(_moments_at, problem))


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    """Draw how many events came from the common mass, split them among the blocks, and draw each mass."""
    pooled = _Pooled(problem, 2 * DRAW_ORDER)
    blocks = pooled.blocks
    zeros = np.zeros(size, dtype=int)
    if blocks.common:
        tree = pooled.tree(pooled.own_laws())
        log_chances = tree.logs + pooled.common_moments()[:-2]
        totals = choose(log_chances[None], zeros, rng)
        log_common = pooled.events.draw_totals(problem.t * blocks.common, totals, log(pooled.e.sum()), rng)
        common = np.exp(log_common)
        from_common = tree.split(totals, rng)
    else:
        common = np.zeros(size)
        from_common = [zeros] * len(pooled.n)
    log_own = [
        pooled.events.draw_totals(problem.t * weight, n - k, log_e, rng)
        for weight, n, k, log_e in zip(blocks.own, pooled.n, from_common, log(pooled.e), strict=True)
    ]
    return (np.exp(log_own) + common)[blocks.block_of].T
