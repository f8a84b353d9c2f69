"""Species under a hierarchy of gamma processes, for any number of groups: the Chinese restaurant franchise.

The base has the mass T ~ Gamma(a, 1). Given T, the groups are Dirichlet processes of concentration c = αT.
Group i has nᵢ observations, and seats those of a species at some tables. The data meet T only through the
number H of all the tables, so the evidence is a sum over H of integrals over T. For k species, with (x)_n the
rising factorial, it is

    Σ_H W(H) aᵏ/(a)_H ∫ Gamma(T; a) c^H / Πᵢ (c)_nᵢ dT.

Gamma(T; a) is the density of T. W(H) sums Π_j Γ(h_j) Πᵢ |s(q_ij, h_ij)| over the numbers h_ij of tables that
add up to H. There q_ij counts species j in group i, h_j = Σᵢ h_ij, and s are Stirling's numbers of the first
kind.
"""

import math

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON, Estimate
from ...numerics.laws import log_gamma_draws
from ...numerics.logarithms import exp, log_sum
from ...numerics.quadrature import gauss_panels, graded
from ...numerics.special import log_gamma_density, log_pochhammer
from ..numerics.power_series import log_rising_product
from ..numerics.sums import Tree
from .exposures import Integral

MOST_CUSTOMERS = 10_000  # observations, in the franchise's words; the work grows as their square
#: Past this log u one atom holds a group's mass, but for a chance of about 1/log u. A larger u gives the
#: same shares.
SATURATED = 1e6

_E_FOLDS = 45  # the fall at which a term is far below rounding
_ORDERS = 7, 10  # Gauss nodes to a panel. The gap between the two rules is the error


def exposures_given(c: Array, sizes: Integers, rate: Array | float, rng: np.random.Generator) -> Array:
    """A draw of log u for each c, whatever the species.

    The exposure uᵢ is a Gamma(nᵢ, 1) variable over the group's total mass, which is Gamma(c, rate).
    """
    sizes, c = np.broadcast_arrays(sizes, c[:, None])
    return log_gamma_draws(sizes, rng) - log_gamma_draws(c, rng) + np.log(rate)


class Franchise:
    def __init__(self, counts: Integers) -> None:
        """Every species was seen."""
        self.counts = counts
        self.n = counts.sum(axis=1)
        #: A species has at least one table in each group that saw it.
        self.fewest = np.count_nonzero(counts, axis=0)
        # For each species, Πᵢ |s(q_ij, h_ij)| summed over the h_ij with one total.
        ways = [log_rising_product(tuple(sorted(q[q > 0].tolist()))) for q in counts.T]
        # Leaf j has the log-weights of h_j − fewest[j] = 0, 1, …
        leaves = [x + special.gammaln(h + np.arange(len(x))) for x, h in zip(ways, self.fewest, strict=True)]
        #: Its `logs` are log W(H), for each H among the `tables`.
        self.tree = Tree.of(leaves)
        self.tables = self.fewest.sum() + np.arange(len(self.tree.logs))

    def log_terms(self, a: Array | float, log_c: Array) -> Array:
        """The summand but for Gamma(T; a), with a row for each c and a column for each H."""
        sizes = self.n[self.n > 0]
        # (c)_n = c (1 + c)_(n−1). The first factors cancel against c^H, so a tiny c does no harm.
        log_rising = log_pochhammer(1 + exp(log_c)[:, None], sizes - 1).sum(axis=1, keepdims=True)
        log_factors = self.tree.logs + len(self.fewest) * np.log(a) - log_pochhammer(a, self.tables)
        return log_factors + np.outer(log_c, self.tables - len(sizes)) - log_rising

    def opening(self, log_c: Array) -> Array:
        """The chance that each group's next observation opens a table."""
        return 1 / (1 + self.n * exp(-log_c[:, None]))

    def exposures(self, log_c: Array, rate: Array | float, rng: np.random.Generator) -> Array:
        return np.minimum(exposures_given(exp(log_c), self.n[self.n > 0], rate, rng), SATURATED)

    def _edges(self, alpha: float, a: float) -> Array:
        """Panels in log T.

        At each H the log-density is a line of slope ≥ a, less the convex T + Σᵢ log (1 + c)_(nᵢ−1).
        """

        def bend(log_t: float) -> float:
            """A bound on both the slope and the curvature of that convex function."""
            c = alpha * math.exp(log_t)
            return math.exp(log_t) + c * np.log1p(self.n / c).sum()

        # No peak lies above T = a + Σnᵢ. Go down from there by three of their widths 1/√bend, or at most 1.
        steps = [math.log(a + self.n.sum())]
        while bend(steps[-1]) > a:  # below that, no H has its peak
            steps.append(steps[-1] - 3 / math.sqrt(9 + bend(steps[-1])))
        # Widening panels go well into the tails, which end by falling as Tᵃ and e⁻ᵀ. Empty ones are cut off.
        below = steps[-1] - graded(1 / math.sqrt(1 + a), 2 * _E_FOLDS / min(a, 1), 1.5)
        above = steps[0] + graded(1 / math.sqrt(a + self.n.sum()), 6, 1.4)
        edges = np.unique(np.r_[below, steps, above])
        heights = self.log_terms(a, edges + math.log(alpha)).max(axis=1) + log_gamma_density(a, edges)
        log_masses = heights + np.log(np.gradient(edges))
        high = np.flatnonzero(log_masses > log_masses.max() - _E_FOLDS)
        return edges[max(high[0] - 1, 0) : high[-1] + 2]

    def integrate(self, alpha: float, a: float) -> Integral:
        """It gives chances for each group and species, a new one last. Its points are nodes in log c."""
        edges = self._edges(alpha, a)
        by_order = []
        for order in _ORDERS:
            log_t, weights = gauss_panels(edges, order)
            log_c = log_t + math.log(alpha)
            log_terms = self.log_terms(a, log_c) + (log_gamma_density(a, log_t) + np.log(weights))[:, None]
            log_total = log_sum(log_terms.ravel(), 0)
            joint = np.exp(log_terms - log_total)
            by_order.append((log_total, self.opening(log_c).T @ joint))
        # opens[i, H] is the chance that there are H tables and that group i's next observation opens one.
        (rough_total, rough_opens), (_, opens) = by_order
        # A new table serves a species that has h tables with chance h/(a + H), and a new one with a/(a + H).
        per_table = opens / (a + self.tables)
        by_species = zip(self.tree.leaf_chances(per_table), self.fewest, strict=True)
        at_new_table = np.transpose([law @ (fewest + np.arange(law.shape[1])) for law, fewest in by_species])
        at_old_table = self.counts * ((1 - opens.sum(axis=1)) / self.n.clip(1))[:, None]
        chances = np.c_[at_old_table + at_new_table, a * per_table.sum(axis=1)]
        # The size of the logarithms that cancel, and the slope √a at which a rounded log T moves Gamma(T; a).
        magnitude = abs(log_total) + self.tables[-1] * math.log(2 + a + self.n.sum()) + a**0.5
        rounding = 1e-10 + 32 * EPSILON * magnitude  # a floor and a factor for safety, neither derived
        gap = np.abs(opens - rough_opens).sum(axis=1).max()
        error = gap + np.abs(chances.sum(axis=1) - 1).max() + rounding
        log_evidence = Estimate(float(log_total), abs(log_total - rough_total) + rounding)
        return Integral(log_evidence, chances, error, log_c, log_sum(log_terms, 1))
