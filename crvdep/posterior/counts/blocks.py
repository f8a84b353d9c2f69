"""Counts where each mass is that of a block plus a common one, for any number of groups: a convolution.

Let block b have the mass M_b + S, and let k_b of its n_b events come from the common mass S. Given those
numbers the masses are independent, so the weight of the counts is

    Σ_k E[S^|k| e^(−|e|S)] Π_b E[M_b^(n_b − k_b) e^(−e_b M_b)] / ((n_b − k_b)! k_b!).

The sum over all k with one total is a coefficient in a product of polynomials, which is taken in pairs.
"""

import math
from functools import cached_property, partial

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import categorical
from ...numerics.logarithms import log_sum
from ...numerics.special import log_pochhammer
from ..latent import nodes
from ..latent.patterns import Patterns
from ..latent.subsets import GammaJumps, Subsets
from ..numerics.power_series import log_exp_line
from ..numerics.sums import Tree
from .moments import DRAW_ORDER, Moments, Problem, from_logs, log_exposure, settle
from .recursion import draw_given_counts


class _Mass:
    """The sum of the jumps of t·ρ₁, which acts as one group with the count n and the exposure e."""

    def __init__(self, jumps: nodes.Jumps, t: float, n: int, e: float) -> None:
        self.jumps = jumps
        self.t = t
        self.n = n
        self.e = e
        self.log_e = log_exposure(np.array([e]))
        #: If it is a gamma variable, its rate under the weight e^(−eμ).
        self.rate = jumps.rate + e if isinstance(jumps, GammaJumps) and not jumps.sigma else None
        #: tψ(e), which is kept apart from the weights lest it take the digits of their ratios.
        self.exponent = t * float(jumps.unseen(self.log_e)[0])

    def shifted(self, w: float) -> "_Mass":
        """With w more exposure, and weights that leave out the same exponent."""
        if not w:
            return self
        mass = _Mass(self.jumps, self.t, self.n, self.e + w)
        mass.log_m += self.exponent - mass.exponent
        return mass

    @cached_property
    def log_c(self) -> Array:
        """log(t·τ_q(e)/q!), the weights of Panjer's recursion."""
        q = np.arange(self.n + 3)
        rates = [self.jumps.rates(self.log_e, Patterns(part[:, None])).logs for part in nodes.blocks(q, 4000)]
        return np.concatenate(rates) - q * self.log_e + math.log(self.t)

    @cached_property
    def log_m(self) -> Array:
        """log E[μᵐ e^(−eμ)/m!] up to m = n + 2, plus the `exponent`."""
        if self.rate is None:
            return log_exp_line(self.log_c)
        m = np.arange(self.n + 3)
        return log_pochhammer(self.t, m) - special.gammaln(m + 1) - m * math.log(self.rate)

    def factor(self, n: int) -> Array:
        """A block's log-factor when k = 0, …, n of its n events came from the common mass."""
        return self.log_m[n::-1] - special.gammaln(np.arange(n + 1) + 1)

    @property
    def log_moments(self) -> Array:
        """`log_m` without the factorial."""
        return self.log_m + special.gammaln(np.arange(self.n + 3) + 1)

    def draw(self, n: Integers, rng: np.random.Generator) -> Array:
        """Given that it brought each of these numbers of events."""
        if self.rate is not None:
            return rng.gamma(self.t + n) / self.rate
        masses = draw_given_counts(self.jumps, self.t, self.log_e, self.log_c, self.log_m, n[:, None], rng)
        return masses.ravel()


def _masses(problem: Problem, order: int) -> tuple[Integers, list[_Mass], _Mass | None]:
    """Each group's block, the blocks' private masses, and the common one."""
    latent, t, n, e, _ = problem
    assert isinstance(latent, Subsets)
    subset = latent.blocks()
    assert subset is not None
    mass = partial(_Mass, latent.one_group(problem.needs(order)))
    subsets, block = np.unique(subset, return_inverse=True)
    private = map(mass, t * latent.weights[subsets], np.bincount(block, n).astype(int), np.bincount(block, e))
    common = np.delete(latent.weights, subsets).sum()
    return block, list(private), mass(t * common, n.sum(), e.sum()) if common else None


def _moments_at(problem: Problem, order: int) -> Moments:
    block, private, common = _masses(problem, order)
    tree = Tree.of([mass.factor(mass.n) for mass in private]) if common else None

    def log_weights(w: float) -> Array:
        """Had each block w more exposure and, by rows, 0, 1 and 2 more events."""
        masses = [mass.shifted(w) for mass in private]
        if not (common and tree):
            return np.transpose([mass.log_m[-3:] for mass in masses])
        return np.transpose(
            [
                [log_sum(mass.factor(n) + log_others[: n + 1], 0) for n in range(mass.n, mass.n + 3)]
                for mass, log_others in zip(masses, tree.outside(common.shifted(w).log_moments), strict=True)
            ]
        )

    logs = log_weights(0)
    log_shifted = np.reshape([log_weights(w)[0] - logs[0] for w in problem.shifts], (-1, len(private)))
    n = np.array([mass.n for mass in private])
    # With a common mass each block's weight is that of all the counts. Without one it is a factor of that.
    log_weight = logs[0, 0] - common.exponent if common else logs[0].sum()
    log_weight -= sum(mass.exponent for mass in private)
    log_weight += special.gammaln(n + 1).sum() - special.gammaln(problem.n + 1).sum()
    return from_logs(log_weight, n[block], logs[:, block], log_shifted[:, block])


def applies(problem: Problem) -> bool:
    return isinstance(problem.latent, Subsets) and problem.latent.blocks() is not None


def moments(problem: Problem) -> Moments:
    if getattr(problem.latent, "gamma", None):  # formulas, which need no nodes
        return _moments_at(problem, 1)
    return settle(partial(_moments_at, problem))


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    """Draw how many events came from the common mass, split them among the blocks, and draw each mass."""
    block, private, common = _masses(problem, DRAW_ORDER)
    if not common:
        return np.transpose([mass.draw(np.full(size, mass.n), rng) for mass in private])[:, block]
    tree = Tree.of([mass.factor(mass.n) for mass in private])
    totals = categorical((tree.logs + common.log_moments[:-2])[None], np.zeros(size, int), rng)
    parts = [mass.draw(mass.n - k, rng) for mass, k in zip(private, tree.split(totals, rng), strict=True)]
    return (np.array(parts) + common.draw(totals, rng))[block].T
