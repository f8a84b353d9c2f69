"""Counts where each mass is that of a block plus a common one, for any number of groups.

Given how many of each block's events came from the common mass, all the masses are independent. The sum over
those numbers is a product of polynomials, which is taken in pairs.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...marginals.events import Events
from ...models.latent.base import log_factorials
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from ...numerics.sums import Tree
from .moments import DRAW_ORDER, Moments, Problem, from_logs, settle


class _Pooled:
    """A block acts as one group with the sums of its counts and exposures."""

    def __init__(self, problem: Problem, order: int) -> None:
        self.blocks, self.t = problem.latent.blocks(), problem.t
        self.n, self.e = (np.bincount(self.blocks.block_of, x) for x in (problem.n, problem.e))
        self.n = self.n.astype(int)
        self.events: Events = self.blocks.marginal.events(problem.counts(order))

    def own(self, shift: float = 0) -> list[Array]:
        parts = zip(self.blocks.own, log(self.e + shift), self.n, strict=True)
        return [self.events.log_law(self.t * weight, log_e, n + 3) for weight, log_e, n in parts]

    def log_quiet(self, shift: float = 0) -> Array:
        """The −tψ that the laws leave out: for each block, and last for the common mass."""
        psi = np.exp(self.events.log_rates(log(np.r_[self.e, self.e.sum()] + shift), 0))
        return -self.t * np.r_[self.blocks.own, self.blocks.common] * psi

    def common(self, shift: float = 0) -> Array:
        """log E[Sᵐ e^(−eS)] for the common mass S, without its −tψ."""
        m = np.arange(self.n.sum() + 3)
        law = self.events.log_law(self.t * self.blocks.common, log(self.e.sum() + shift), len(m))
        return law + special.gammaln(m + 1)

    def tree(self, own: list[Array]) -> Tree:
        """Its leaves are the numbers of each block's events that came from the common mass."""
        return Tree.of([_from_common(law, n) for law, n in zip(own, self.n, strict=True)])


def _from_common(law: Array, n: int) -> Array:
    return law[n::-1] - special.gammaln(np.arange(n + 1) + 1)


def applies(problem: Problem) -> bool:
    return problem.latent.blocks() is not None


def moments(problem: Problem) -> Moments:
    def at(order: int) -> Moments:
        pooled = _Pooled(problem, order)
        own, n, block_of = pooled.own(), pooled.n, pooled.blocks.block_of
        tree = pooled.tree(own) if pooled.blocks.common else None

        def weights(laws: list[Array], outside: list[Array] | None, more: int) -> Array:
            if outside is None:
                return np.array([law[k + more] for law, k in zip(laws, n, strict=True)])
            parts = zip(laws, n + more, outside, strict=True)
            return np.array([log_sum(_from_common(law, k) + rest[: k + 1], 0) for law, k, rest in parts])

        def outside(shift: float) -> list[Array] | None:
            return None if tree is None else tree.outside(pooled.common(shift))

        rest = outside(0)
        logs = np.array([weights(own, rest, more) for more in range(3)])
        shifted = np.reshape([weights(pooled.own(w), outside(w), 0) for w in problem.shifts], (-1, len(n)))
        unseen = pooled.log_quiet()
        for row, w in zip(shifted, problem.shifts, strict=True):
            change = pooled.log_quiet(w) - unseen
            row += change[:-1] + change[-1]
        log_weight = unseen.sum() + (
            (logs[0].sum() if tree is None else logs[0, 0]) + log_factorials(n) - log_factorials(problem.n)
        )
        return from_logs(log_weight, n[block_of], logs[:, block_of], (shifted - logs[0])[:, block_of])

    return at(0) if _Pooled(problem, 0).events.closed else settle(at)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    pooled = _Pooled(problem, 2 * DRAW_ORDER)
    blocks, events = pooled.blocks, pooled.events
    common, taken = np.zeros(size), [np.zeros(size, dtype=int)] * len(pooled.n)
    if blocks.common:
        tree = pooled.tree(pooled.own())
        totals = choose((tree.logs + pooled.common()[:-2])[None], taken[0], rng)
        common = np.exp(events.draw_totals(problem.t * blocks.common, totals, log(pooled.e.sum()), rng))
        taken = tree.split(totals, rng)
    parts = zip(blocks.own, pooled.n, taken, log(pooled.e), strict=True)
    own = [events.draw_totals(problem.t * weight, n - k, log_e, rng) for weight, n, k, log_e in parts]
    return (np.exp(own) + common)[blocks.block_of].T
