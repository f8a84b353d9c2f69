"""A kernel with any law at each node, by product integration.

Each law comes as a quadrature rule of its own. On Gauss panels that all the laws share, every integrand f is
nearly a polynomial, so E f(v) = Σⱼ f(xⱼ) E ℓⱼ(v), where ℓⱼ is the Lagrange polynomial of the shared point xⱼ.
The weights E ℓⱼ(v) are computed once, and then each exposure is one matrix product.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...core.estimate import AccuracyError
from ...numerics.laws import binomial, choose, log_gamma_draws
from ...numerics.logarithms import log, log_sum
from ...numerics.quadrature import gauss_panels
from ..numerics.power_series import log_series
from .kernels import FACTOR_FLOOR, LOG_TINY, LOG_ZERO, Copies, Factors, loads

_MOST_LOG_EXPOSURE = 600  # the sums over the shared points are not logarithms
_MOST_LOG_LOAD = 300  # of a mean load, so that its products with other numbers are finite
_FEW_COPIES = 16  # more jumps than this from one node are drawn as their sum
_LOG_EMPTY = -1e300  # stands for the logarithm of an empty sum, so that differences are not NaN


class _SharedRule(NamedTuple):
    """The weights have a row for each shared point, and a column for each law."""

    log_x: Array
    #: For E f(v).
    weights: Array
    #: For E[v f(v)]. Far down a panel spans many powers of ten, and only the integrand over v is smooth.
    size_biased: Array
    #: The chance of no jump, or of one below the panels.
    absent: Array


@dataclass(frozen=True, eq=False)
class RuleKernel:
    """At each node a quadrature rule of its own: rows of log-sizes, and of log-chances that sum to 1."""

    log_x: Array
    log_chances: Array
    #: The shared panels, in a coordinate with these maps from and to the log-size.
    edges: Array
    order: int
    coordinate: Callable[[Array], Array]
    log_size: Callable[[Array], Array]

    @cached_property
    def _shared(self) -> _SharedRule:
        edges = self.edges
        laws = len(self.log_x)
        panels = len(edges) - 1
        z = self.coordinate(self.log_x)
        chances = np.exp(self.log_chances)
        absent = np.sum(chances * (z <= edges[0]), axis=1)

        law, point = np.nonzero((z > edges[0]) & (chances > 0))
        z = np.minimum(z[law, point], edges[-1])
        chances = chances[law, point]
        panel = np.searchsorted(edges, z) - 1
        cell = law * panels + panel
        within_panel = 2 * (z - edges[panel]) / np.diff(edges)[panel] - 1
        polynomials = legendre.legvander(within_panel, self.order - 1).T
        gauss_points, _ = special.roots_legendre(self.order)
        to_lagrange = np.linalg.inv(legendre.legvander(gauss_points, self.order - 1))

        def shared_weights(masses: Array) -> Array:
            legendre_moments = [np.bincount(cell, masses * values, laws * panels) for values in polynomials]
            lagrange_moments = np.transpose(legendre_moments) @ to_lagrange
            return lagrange_moments.reshape(laws, -1).T.copy()

        shared_z, _ = gauss_panels(edges, self.order)
        weights = shared_weights(chances)
        size_biased = shared_weights(chances * np.exp(self.log_size(z)))
        return _SharedRule(self.log_size(shared_z), weights, size_biased, absent)

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        log_x, weights, size_biased, absent = self._shared
        if log_e.max() > _MOST_LOG_EXPOSURE:
            raise AccuracyError("the posterior reaches jumps that are too small for floats; raise a")
        load = loads(log_e, log_x)
        terms = np.maximum(q - 1, 0)[:, None] * log_x - load[:, None]  # the weights hold one power of v
        largest = terms.max(axis=2, keepdims=True)
        sums = np.exp(terms - largest).reshape(-1, len(log_x)) @ size_biased
        sums = sums.reshape(len(log_e), len(q), -1).clip(0)  # some weights are negative
        logs = log(sums) + largest - special.gammaln(q[:, None] + 1)

        # At q = 0, the smaller of two complementary chances has the more digits.
        hit = np.exp(log_e)[:, None] * (special.exprel(-load) @ size_biased)
        miss = (absent + np.exp(-load) @ weights).clip(0)
        log_miss = np.where(hit < 0.5, np.log1p(-hit.clip(0, 0.5)), log(miss))
        logs[:, q == 0] = log_miss[:, None]
        return logs

    def factors(self, q: Integers) -> Factors:
        """A feature for each distinct q. The mean load is e(q + 1) times the next moment over this one."""
        distinct, rows = np.unique(q, return_inverse=True)
        with_next = np.union1d(distinct, distinct + 1)
        place = np.searchsorted(with_next, distinct)

        def at(log_e: Array) -> tuple[Array, Array]:
            logs = self.log_moments(log_e, with_next).clip(FACTOR_FLOOR)
            log_ratios = logs[:, place + 1] - logs[:, place]
            log_means = log_ratios + (log_e[:, None] + np.log(distinct + 1))[..., None]
            return logs[:, place], np.exp(log_means.clip(LOG_TINY, _MOST_LOG_LOAD))

        return Factors(np.eye(len(distinct))[rows], np.zeros(()), at)

    def draw_groups(self, node: Integers, q: Integers, log_e: Array, rng: np.random.Generator) -> Array:
        return np.transpose([self.draw(node, own, e, rng) for own, e in zip(q.T, log_e, strict=True)])

    def log_laplace(self, s: Complex, node: Integers) -> Complex:
        x = np.exp(self._shared.log_x.clip(LOG_TINY))
        laplace_minus_one = special.expm1(-s[..., None] * x) / x @ self._shared.size_biased[:, node]
        return special.log1p(laplace_minus_one).T

    def series(self, s: Array, size: int) -> Array:
        log_x, weights, size_biased, absent = self._shared
        x = np.exp(log_x.clip(LOG_TINY))
        tilt = np.exp(-s[..., None] * x)
        laplace_minus_one = np.expm1(-s[..., None] * x) / x @ size_biased
        near_one = laplace_minus_one > -0.5
        laplace = np.where(near_one, 1 + laplace_minus_one, (absent + tilt @ weights).clip(1e-300))
        moments = [tilt * x ** (q - 1) / math.factorial(q) @ size_biased / laplace for q in range(1, size)]
        terms = log_series(np.array([laplace, *moments]))
        terms[0] = np.where(near_one, np.log1p(laplace_minus_one.clip(-0.5)), np.log(laplace))
        return terms

    def draw(
        self, node: Integers, q: Integers | int, log_e: float, rng: np.random.Generator, copies: Copies = 1
    ) -> Array:
        if np.ndim(copies) == 0:
            return self._draw_one(node, q, log_e, rng, present=False)
        return self._draw_sums(node, copies, log_e, rng)

    def _draw_one(
        self, node: Integers, q: Integers | int, log_e: float, rng: np.random.Generator, *, present: bool
    ) -> Array:
        """One size from each node's own rule, under the weight v^q e^(−ev); not 0, if it is `present`."""
        laws = len(self.log_x)
        pairs, rows = np.unique(node + laws * q, return_inverse=True)
        events, law = np.divmod(pairs, laws)
        log_x = self.log_x[law]
        log_weights = self.log_chances[law] + events[:, None] * log_x.clip(LOG_ZERO) - np.exp(log_e + log_x)
        if present:
            log_weights[log_x == -np.inf] = -np.inf
        return log_x[rows, choose(log_weights, rows, rng)]

    def _draw_sums(self, node: Integers, copies: Copies, log_e: float, rng: np.random.Generator) -> Array:
        """Sums of jumps that brought no event: a few one by one, and many from a gamma law."""
        law, rows = np.unique(node, return_inverse=True)
        log_x = self.log_x[law]
        log_weights = self.log_chances[law] - np.exp(log_e + log_x)
        log_miss = log_sum(log_weights, 1).clip(_LOG_EMPTY)[rows]
        log_present = np.where(log_x > -np.inf, log_weights, -np.inf)

        def log_moment(p: int) -> Array:
            return log_sum(log_present + p * log_x.clip(LOG_ZERO), 1).clip(_LOG_EMPTY)[rows]

        log_m0, log_m1, log_m2 = map(log_moment, range(3))
        jumps = binomial(
            np.asarray(copies), np.exp(log_m0 - log_miss).clip(max=1), rng
        )  # those that are not 0
        log_sums = np.full(len(node), -np.inf)

        # The gamma law has the mean and the variance of the sum.
        many = jumps > _FEW_COPIES
        log_mean = (log_m1 - log_m0)[many]
        log_moment_ratio = (log_m2 + log_m0 - 2 * log_m1)[many]
        relative_variance = np.expm1(log_moment_ratio.clip(1e-14, 600))  # positive and finite
        shape = jumps[many] / relative_variance
        log_sums[many] = log_gamma_draws(shape, rng) + log_mean + np.log(jumps[many] / shape)

        owner = np.repeat(np.arange(len(node)), np.where(many, 0, jumps).astype(int))
        np.logaddexp.at(log_sums, owner, self._draw_one(node[owner], 0, log_e, rng, present=True))
        return log_sums
