"""Species under a hierarchy of gamma processes, for any number of groups: the Chinese restaurant franchise.

Given the mass T of the base, the groups are Dirichlet processes of concentration c = αT. Each group seats its
observations of a species at some tables. The data meet T only through the number H of all the tables, so the
evidence is a sum over H of integrals over T.
"""

import math
from functools import lru_cache, reduce

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON, Estimate
from ...models.base import Model
from ...numerics.laws import choose, log_gamma_draws
from ...numerics.logarithms import log, log_sum
from ...numerics.power_series import log_convolve
from ...numerics.quadrature import gauss_panels, graded
from ...numerics.special import log_gamma_density, log_pochhammer
from ...numerics.sums import Tree

MOST_OBSERVATIONS = 10_000  # the work grows as their square
_E_FOLDS = 45
_ORDERS = 7, 10
_LEAST = -300  # a log-concentration below which a group is one atom


def applies(model: Model, table: Integers) -> bool:
    return model.latent().summed is not None and table.sum() <= MOST_OBSERVATIONS


@lru_cache(maxsize=1)  # a fit tries many priors on one table
def _seatings(columns: tuple[tuple[int, ...], ...]) -> Tree:
    """The log-weight of each number of tables beyond the fewest: Γ(h) times the seatings at h tables."""
    wanted, row, stirling = {q for column in columns for q in column}, np.zeros(1), {}
    for q in range(1, max(wanted) + 1):
        if q in wanted:
            stirling[q] = row
        row = np.logaddexp(np.r_[row + math.log(q), -np.inf], np.r_[-np.inf, row])
    ways = {column: reduce(log_convolve, map(stirling.__getitem__, column)) for column in set(columns)}
    return Tree.of([ways[own] + special.gammaln(len(own) + np.arange(len(ways[own]))) for own in columns])


class Franchise:
    """The joint law of H and log T, for a table in which every species was seen."""

    def __init__(self, model: Model, table: Integers) -> None:
        self.a, self.table, self.n = model.a, table, table.sum(axis=1)
        kernel = model.latent().summed(np.zeros(1))  # type: ignore[misc]
        self.alpha = float(kernel.shape[0])
        self.rate = math.exp(-kernel.log_scale)
        self.tree = _seatings(tuple(tuple(sorted(q[q > 0].tolist())) for q in table.T))
        self.fewest = np.count_nonzero(table, axis=0)
        self.tables = self.fewest.sum() + np.arange(len(self.tree.logs))
        self._logs = self.tree.logs + table.shape[1] * math.log(self.a) - log_pochhammer(self.a, self.tables)
        # Only the panels and the numbers of tables that have weight are kept.
        edges = self._edges()
        joint = self._log_density(edges, slice(None)) + np.log(np.gradient(edges))[:, None]
        heavy = joint > joint.max() - _E_FOLDS
        (rows,), (columns,) = np.nonzero(heavy.any(axis=1)), np.nonzero(heavy.any(axis=0))
        self.edges, self.kept = edges[max(rows[0] - 1, 0) : rows[-1] + 2], slice(columns[0], columns[-1] + 1)

    def _edges(self) -> Array:
        """Panels in log T. At each H the log-density is a line of slope ≥ a, less one convex function."""
        a, sizes = self.a, self.n[self.n > 0]

        def bend(log_t: float) -> float:
            """A bound on both the slope and the curvature of that function."""
            c = self.alpha * math.exp(log_t)
            return math.exp(log_t) + c * np.log1p(sizes / c).sum()

        edges = [math.log(a + sizes.sum())]
        while bend(edges[-1]) > a:  # below that, no H has its peak
            edges.append(edges[-1] - 3 / math.sqrt(9 + bend(edges[-1])))
        below = edges[-1] - graded(1 / math.sqrt(1 + a), 2 * _E_FOLDS / min(a, 1), 1.5)
        return np.unique(np.r_[below, edges, edges[0] + graded(1 / math.sqrt(a + sizes.sum()), 6, 1.4)])

    def _log_density(self, log_t: Array, kept: slice) -> Array:
        log_c, sizes = log_t + math.log(self.alpha), self.n[self.n > 0]
        rising = log_pochhammer(1 + np.exp(log_c)[:, None], sizes - 1).sum(axis=1)
        own = log_gamma_density(self.a, log_t) - rising
        return own[:, None] + np.outer(log_c, self.tables[kept] - len(sizes)) + self._logs[kept]

    def _joint(self, order: int) -> tuple[float, Array, Array]:
        """The log evidence, the nodes in c, and the posterior chance of each node and each kept H."""
        log_t, weights = gauss_panels(self.edges, order)
        joint = self._log_density(log_t, self.kept) + np.log(weights)[:, None]
        total = float(log_sum(joint.ravel(), 0))
        return total, self.alpha * np.exp(log_t.clip(_LEAST)), np.exp(joint - total)

    def predict(self) -> tuple[Estimate, Array, float]:
        """The log evidence; each group's chance of each species next, then of a new one; and their error."""
        found = []
        for order in _ORDERS:
            total, c, joint = self._joint(order)
            # The next observation joins one of the group's own, or else opens a table.
            each = 1 / (self.n[:, None] + c)
            found.append((total, each @ joint.sum(axis=1) * (self.n > 0), (c * each) @ joint))
        (rough, _, rough_opens), (total, joins, opens) = found
        per_table = np.zeros((len(self.n), len(self.tables)))
        per_table[:, self.kept] = opens / (self.a + self.tables[self.kept])
        leaves = zip(self.tree.spread(per_table), self.fewest, strict=True)
        share = self.table * joins[:, None] + np.transpose(
            [p @ (h + np.arange(p.shape[1])) for p, h in leaves]
        )
        chances = np.c_[share, self.a * per_table.sum(axis=1)]
        rounding = 1e-10 + 32 * EPSILON * (abs(total) + np.abs(self._logs).max() + math.sqrt(self.a))
        error = np.abs(opens - rough_opens).sum(axis=1).max() + np.abs(chances.sum(axis=1) - 1).max()
        return Estimate(total, abs(total - rough) + rounding), chances, float(error + rounding)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """The shares of the species, and last that of all the rest; shape (size, d, k + 1)."""
        _, c, joint = self._joint(_ORDERS[-1])
        node, extra = np.divmod(choose(log(joint).reshape(1, -1), np.zeros(size, int), rng), joint.shape[1])
        tables = self.fewest + np.transpose(self.tree.split(self.kept.start + extra, rng))
        base = special.softmax(log_gamma_draws(np.c_[tables, np.full(size, self.a)], rng), axis=1)
        groups = [np.r_[q, 0] + c[node, None] * base for q in self.table]
        return np.stack([special.softmax(log_gamma_draws(g, rng), axis=1) for g in groups], axis=1)

    def draw_log_masses(self, rng: np.random.Generator) -> Array:
        """One draw of the groups' total masses, at unit rate. Given c, the data say nothing of them."""
        _, c, joint = self._joint(_ORDERS[0])
        return log_gamma_draws(np.full(len(self.n), rng.choice(c, p=joint.sum(axis=1) / joint.sum())), rng)
