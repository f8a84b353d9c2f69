"""A kernel with any law at each node, by product integration.

Each law comes as a quadrature rule of its own. On Gauss panels that all the laws share, every integrand f is
nearly a polynomial, so E f(v) = Σⱼ f(xⱼ) E ℓⱼ(v), where ℓⱼ is the Lagrange polynomial of the shared point xⱼ.
The weights E ℓⱼ(v) are computed once, and then each exposure is one matrix product.
"""

import math

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...marginals.table import Table
from ...numerics.laws import binomial, categorical
from ...numerics.logarithms import LOG_ZERO, exp, log, log_sum
from ...numerics.quadrature import gauss_panels
from ..numerics.power_series import log_series
from .kernels import Parameter, as_column
from .patterns import Patterns

_MOST_LOG_EXPOSURE = 600  # jumps of the size 1/u must be floats, since the weights are not logarithms
_FEW_COPIES = 16  # so many draws stand for any more from one node


class RuleKernel:
    def __init__(self, table: Table, edges: Array, order: int, log_x: Array, log_masses: Array) -> None:
        """A node has a row of log-sizes, with masses that sum to 1. `edges` lie on the table's axis."""
        self.log_x = log_x
        self.log_masses = log_masses
        z = table.axis.coordinate(log_x)
        masses = np.exp(log_masses)
        #: The chance of no jump, or of one below the panels.
        self.absent = np.sum(masses * (z <= edges[0]), axis=1)
        node, point = np.nonzero((z > edges[0]) & (masses > 0))
        masses = masses[node, point]
        z = np.minimum(z[node, point], edges[-1])
        panel = np.searchsorted(edges, z) - 1
        within = 2 * (z - edges[panel]) / np.diff(edges)[panel] - 1  # the place in its panel, from −1 to 1
        polynomials = legendre.legvander(within, order - 1).T
        # ℓⱼ is 1 at its Gauss point and 0 at the others, so its Legendre coefficients are column j of this.
        to_lagrange = np.linalg.inv(legendre.legvander(special.roots_legendre(order)[0], order - 1))
        panels = len(edges) - 1
        cell = node * panels + panel

        def weights(masses: Array) -> Array:
            """E ℓⱼ(v), from the Legendre moments in each panel; shape (shared points, nodes)."""
            moments = [np.bincount(cell, masses * values, len(log_x) * panels) for values in polynomials]
            return (np.transpose(moments) @ to_lagrange).reshape(len(log_x), -1).T.copy()

        self.log_points = table.axis.log_size(gauss_panels(edges, order)[0])
        self.points = exp(self.log_points)
        self.weights = weights(masses)
        #: For E[v f(v)]. Far down a panel spans many powers of ten, and only the integrand over v is smooth.
        self.size_biased = weights(masses * np.exp(table.axis.log_size(z)))

    def log_laplace(self, s: np.ndarray) -> np.ndarray:
        """The smaller of two complementary chances has the more digits."""
        load = s[..., None] * self.points
        hit = -special.expm1(-load) / self.points @ self.size_biased
        miss = self.absent + np.exp(-load) @ self.weights
        with np.errstate(invalid="ignore", divide="ignore"):  # some weights are negative
            return np.where(abs(hit) < 0.5, special.log1p(-hit), np.log(miss))

    def _group_log_chances(self, log_u: Array, counts: Array) -> Array:
        """Of each of these counts in one group, shape (counts, batch, nodes)."""
        if log_u.max() > _MOST_LOG_EXPOSURE:
            raise AccuracyError("the posterior reaches jumps that are too small for floats; raise a")
        log_u, column = np.unique(log_u, return_inverse=True)  # a grid repeats each many times
        log_load = log_u[:, None] + self.log_points
        events = counts[:, None, None]
        terms = (events - 1) * log_load - exp(log_load)  # the weights hold one power of v
        top = terms.max(axis=-1, keepdims=True)
        sums = np.tensordot(np.exp(terms - top), self.size_biased, 1).clip(0)  # some weights are negative
        logs = log(sums).clip(LOG_ZERO) + top + log_u[:, None] - special.gammaln(events + 1)
        logs[counts == 0] = np.fmax(self.log_laplace(np.exp(log_u)), LOG_ZERO)
        return logs[:, column]

    def log_chances(self, log_u: Array, patterns: Patterns) -> Array:
        logs = np.zeros((len(patterns.q), *log_u.shape[1:], len(self.absent)))
        for log_exposure, (counts, place) in zip(log_u, patterns.by_group, strict=True):
            logs += self._group_log_chances(log_exposure, counts)[place]
        return logs

    def loads(self, log_u: Array, patterns: Patterns, weights: Array) -> Array:
        """The mean load is q + 1 times the chance of q + 1 over that of q."""
        loads = []
        for log_exposure, (counts, place) in zip(log_u, patterns.by_group, strict=True):
            distinct, row = np.unique(np.r_[counts, counts + 1], return_inverse=True)
            here, above = np.split(self._group_log_chances(log_exposure, distinct)[row], 2)
            means = as_column(counts + 1, here) * exp(above - here) * (here > LOG_ZERO / 2)  # if q can be
            loads.append(np.moveaxis(np.vecdot(weights, means[place]), 0, -1))
        return np.stack(loads, axis=-1)

    def cumulant_series(self, s: Array, size: int) -> Array:
        """The logarithm of the series whose term q is E[v^q e^(−sv)]/q!."""
        log_miss = np.fmax(self.log_laplace(s), LOG_ZERO)
        x = self.points
        tilt = np.exp(-s[..., None] * x)
        moments = [tilt * x ** (q - 1) / math.factorial(q) @ self.size_biased for q in range(1, size)]
        terms = log_series(np.array([exp(log_miss), *moments]) / exp(log_miss))
        terms[0] = log_miss
        return terms

    def draw(
        self, node: Integers, q: Array, log_u: Array, rng: np.random.Generator, copies: Parameter
    ) -> Array:
        node, log_u, copies, q = np.broadcast_arrays(node[:, None], log_u, copies, q)
        # Each distinct (node, q, u) has one law: that of the node, weighted by x^q e^(−ux).
        laws, law = np.unique(np.c_[node.ravel(), q.ravel(), log_u.ravel()], axis=0, return_inverse=True)
        node = laws[:, 0].astype(int)
        _, events, log_u = laws.T[..., None]
        log_x = self.log_x[node].clip(LOG_ZERO)
        log_weights = self.log_masses[node] + events * log_x - exp(log_u + log_x)

        # Most copies may be of no jump at all, so the number of the others is drawn first.
        log_present = np.where(log_x > LOG_ZERO, log_weights, -np.inf)
        log_total = log_sum(log_present, 1).clip(LOG_ZERO)
        p_present = exp(log_total - log_sum(log_weights, 1).clip(LOG_ZERO)).clip(max=1)
        jumps = binomial(copies.ravel(), p_present[law], rng)

        drawn = np.minimum(jumps, _FEW_COPIES).astype(int)
        owner = np.repeat(np.arange(len(law)), drawn)
        log_sums = np.full(len(law), -np.inf)
        np.logaddexp.at(log_sums, owner, log_x[law[owner], categorical(log_present, law[owner], rng)])

        # Of more jumps, a multiple of the drawn sum has the variance, and a constant makes up the mean.
        factor = np.sqrt(jumps.clip(1) / drawn.clip(1))
        log_mean = log_sum(log_present + log_x, 1) - log_total
        log_constant = log_mean[law] + log(jumps - factor * drawn)
        return np.logaddexp(log_sums + np.log(factor), log_constant).reshape(q.shape)
