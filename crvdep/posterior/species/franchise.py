"""Species under a hierarchy of gamma processes, for any number of groups: the Chinese restaurant franchise.

Given the mass T of the base, the groups are Dirichlet processes of concentration c = αT. Each group seats its
observations of a species at some tables. The data meet T only through the number H of all the tables, so the
evidence is a sum over H of integrals over T. For k species, with (x)_n the rising factorial, it is

    Σ_H W(H) aᵏ/(a)_H ∫ Gamma(T; a) c^H / Πᵢ (c)_nᵢ dT.

W(H) sums Π_j Γ(h_j) Πᵢ |s(q_ij, h_ij)| over the numbers h_ij of tables that add up to H. There h_j = Σᵢ h_ij,
and s are the Stirling numbers of the first kind.
"""

import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON, Estimate
from ...models.base import Model
from ...numerics.laws import choose, log_gamma_draws
from ...numerics.logarithms import log, log_sum
from ...numerics.quadrature import gauss_panels, graded
from ...numerics.special import log_gamma_density, log_pochhammer
from ..numerics.power_series import log_convolve
from ..numerics.sums import Tree
from .integrand import FURTHEST

MOST_OBSERVATIONS = 10_000  # the work grows as their square
_E_FOLDS = 45  # the fall at which a term is far below rounding
_UPPER_REACH = 6  # in log T: the upper tail falls like e^(−T), so it is short
_ORDER = 10  # Gauss nodes to a panel
_ROUGH_ORDER = 7  # the same, for the rule whose gap from that one is the error
_LEAST = -300  # a log-concentration below which a group is one atom


class Prediction(NamedTuple):
    log_evidence: Estimate
    #: Each group's chance of each species next, and last that of a new one.
    chances: Array
    error: float


def applies(model: Model, table: Integers) -> bool:
    return model.latent().summed is not None and table.sum() <= MOST_OBSERVATIONS


def _log_stirling(wanted: set[int]) -> dict[int, Array]:
    """log |s(q, h)| for h = 1, …, q and each q wanted, by |s(q + 1, h)| = q |s(q, h)| + |s(q, h − 1)|."""
    rows = {}
    row = np.zeros(1)
    for q in range(1, max(wanted) + 1):
        if q in wanted:
            rows[q] = row
        row = np.logaddexp(np.r_[row + math.log(q), -np.inf], np.r_[-np.inf, row])
    return rows


@lru_cache(maxsize=1)  # a fit tries many priors on one table
def _seatings(columns: tuple[tuple[int, ...], ...]) -> Tree:
    """log W, from each species' positive counts. A leaf is a species' number of tables beyond the fewest."""
    stirling = _log_stirling({q for column in columns for q in column})
    leaves = {}
    for column in set(columns):
        log_ways = reduce(log_convolve, [stirling[q] for q in column])
        tables = len(column) + np.arange(len(log_ways))
        leaves[column] = log_ways + special.gammaln(tables)
    return Tree.of([leaves[column] for column in columns])


class Franchise:
    """The joint law of H and log T, for a table in which every species was seen."""

    def __init__(self, model: Model, table: Integers) -> None:
        self.a = model.a
        self.table = table
        self.n = table.sum(axis=1)
        kernel_at = model.latent().summed
        assert kernel_at is not None
        unit_kernel = kernel_at(np.zeros(1))  # at T = 1
        self.alpha = float(np.ravel(unit_kernel.shape)[0])
        self.rate = math.exp(-unit_kernel.log_scale)

        self.tree = _seatings(tuple(tuple(sorted(q[q > 0].tolist())) for q in table.T))
        #: A species has at least one table in each group that saw it.
        self.fewest = np.count_nonzero(table, axis=0)
        #: The values of H, and the logarithm of the factor before the integral at each.
        self.tables = self.fewest.sum() + np.arange(len(self.tree.logs))
        species = table.shape[1]
        self._log_factors = self.tree.logs + species * math.log(self.a) - log_pochhammer(self.a, self.tables)
        self.edges, self.kept = self._with_weight(self._all_edges())

    def _all_edges(self) -> Array:
        """Panels in log T. At each H the log-density is a line of slope ≥ a, less one convex function."""
        a = self.a
        sizes = self.n[self.n > 0]

        def bend(log_t: float) -> float:
            """A bound on both the slope and the curvature of that function."""
            c = self.alpha * math.exp(log_t)
            return math.exp(log_t) + c * np.log1p(sizes / c).sum()

        # Down from the highest peak, in steps of three widths of a peak, and of at most 1.
        edges = [math.log(a + sizes.sum())]
        while bend(edges[-1]) > a:  # below that, no H has its peak
            edges.append(edges[-1] - 3 / math.sqrt(9 + bend(edges[-1])))
        below = edges[-1] - graded(1 / math.sqrt(1 + a), 2 * _E_FOLDS / min(a, 1), 1.5)
        above = edges[0] + graded(1 / math.sqrt(a + sizes.sum()), _UPPER_REACH, 1.4)
        return np.unique(np.r_[below, edges, above])

    def _with_weight(self, edges: Array) -> tuple[Array, slice]:
        """Those of the edges, and of the values of H, that have any weight."""
        log_terms = self._log_density(edges, slice(None)) + np.log(np.gradient(edges))[:, None]
        heavy = log_terms > log_terms.max() - _E_FOLDS
        rows = np.flatnonzero(heavy.any(axis=1))
        columns = np.flatnonzero(heavy.any(axis=0))
        return edges[max(rows[0] - 1, 0) : rows[-1] + 2], slice(columns[0], columns[-1] + 1)

    def _log_density(self, log_t: Array, kept: slice) -> Array:
        """With a row for each log T, and a column for each kept H."""
        log_c = log_t + math.log(self.alpha)
        sizes = self.n[self.n > 0]
        # (c)_n = c (1 + c)_(n−1). The first factors cancel against c^H, so a tiny c does no harm.
        log_rising = log_pochhammer(1 + np.exp(log_c)[:, None], sizes - 1).sum(axis=1)
        log_powers = np.outer(log_c, self.tables[kept] - len(sizes))
        in_t_alone = log_gamma_density(self.a, log_t) - log_rising
        return in_t_alone[:, None] + log_powers + self._log_factors[kept]

    def _joint(self, order: int) -> tuple[float, Array, Array]:
        """The log evidence, the nodes in c, and the posterior chance of each node and each kept H."""
        log_t, weights = gauss_panels(self.edges, order)
        log_terms = self._log_density(log_t, self.kept) + np.log(weights)[:, None]
        log_total = float(log_sum(log_terms.ravel(), 0))
        c = self.alpha * np.exp(log_t.clip(_LEAST))
        return log_total, c, np.exp(log_terms - log_total)

    def _next_seat(self, order: int) -> tuple[float, Array, Array]:
        """The log evidence, and two chances for each group's next observation.

        It joins a given earlier one, with chance 1/(n + c); or it opens a table, jointly with each kept H.
        """
        log_total, c, joint = self._joint(order)
        each = 1 / (self.n[:, None] + c)
        joins = each @ joint.sum(axis=1) * (self.n > 0)
        opens = (c * each) @ joint
        return log_total, joins, opens

    def log_evidence(self) -> float:
        return self._joint(_ROUGH_ORDER)[0]

    def predict(self) -> Prediction:
        log_total, joins, opens = self._next_seat(_ORDER)
        # A new table serves a species that has h tables with chance h/(a + H), and a new one with a/(a + H).
        per_table = np.zeros((len(self.n), len(self.tables)))
        per_table[:, self.kept] = opens / (self.a + self.tables[self.kept])
        by_species = zip(self.tree.spread(per_table), self.fewest, strict=True)
        at_new_table = np.transpose([law @ (fewest + np.arange(law.shape[1])) for law, fewest in by_species])
        seen = self.table * joins[:, None] + at_new_table
        chances = np.c_[seen, self.a * per_table.sum(axis=1)]

        rough_total, _, rough_opens = self._next_seat(_ROUGH_ORDER)
        magnitude = abs(log_total) + np.abs(self._log_factors).max() + math.sqrt(self.a)
        rounding = 1e-10 + 32 * EPSILON * magnitude
        rule_error = np.abs(opens - rough_opens).sum(axis=1).max()
        imbalance = np.abs(chances.sum(axis=1) - 1).max()
        log_evidence = Estimate(log_total, abs(log_total - rough_total) + rounding)
        return Prediction(log_evidence, chances, float(rule_error + imbalance + rounding))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """The shares of the species, and last that of all the rest; shape (size, d, k + 1)."""
        _, c, joint = self._joint(_ORDER)
        cell = choose(log(joint).reshape(1, -1), np.zeros(size, int), rng)
        node, column = np.divmod(cell, joint.shape[1])
        tables = self.fewest + np.transpose(self.tree.split(self.kept.start + column, rng))
        base = _dirichlet(np.c_[tables, np.full(size, self.a)], rng)
        groups = [_dirichlet(np.r_[q, 0] + c[node, None] * base, rng) for q in self.table]
        return np.stack(groups, axis=1)

    def draw_log_exposures(self, rng: np.random.Generator) -> Array:
        """One draw of log u, for the groups with data. Given c, the data say nothing of the total masses."""
        _, c, joint = self._joint(_ROUGH_ORDER)
        concentration = rng.choice(c, p=joint.sum(axis=1) / joint.sum())
        observed = self.n > 0
        log_masses = log_gamma_draws(np.full(len(self.n), concentration), rng)[observed] - math.log(self.rate)
        return np.minimum(log_gamma_draws(self.n[observed], rng) - log_masses, FURTHEST)


def _dirichlet(shapes: Array, rng: np.random.Generator) -> Array:
    """A draw for each row. It goes by logarithms, since a shape may be tiny."""
    return special.softmax(log_gamma_draws(shapes, rng), axis=1)
