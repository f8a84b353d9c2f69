"""The law of one group's jump v at each node, as Poisson counts see it.

At the exposure u a jump has the *load* uv, and brings a Poisson number q of events with that mean. A jump
that brings none is a *miss*. Sizes and exposures are logarithms. The last axis is that of the nodes, and a
batch of priors or of exposures lies before it.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...numerics.laws import binomial, log_gamma_draws
from ...numerics.logarithms import LOG_ZERO, exp, log, softplus
from ...numerics.special import log_pochhammer
from ..numerics.power_series import log_series
from .patterns import Patterns

Parameter = Array | float


class Kernel(Protocol):
    def log_chances(self, log_u: Array, patterns: Patterns) -> Array:
        """Of each pattern, shape (patterns, batch, nodes). `log_u` has a row for each group."""

    def loads(self, log_u: Array, patterns: Patterns, weights: Array) -> Array:
        """E[uv] given each pattern, summed over the nodes with `weights`; shape (batch, patterns, groups)."""

    def draw(
        self, node: Integers, q: Array, log_u: Array, rng: np.random.Generator, copies: Parameter
    ) -> Array:
        """log v given q, with a row for each `node`; or for q = 0, that of a sum of so many `copies`."""

    def log_laplace(self, s: Complex) -> Complex:
        """log E[e^(−sv)], with a new axis for the nodes."""

    def cumulant_series(self, s: Array, size: int) -> Array:
        """The coefficients of z^q in log E[e^((z − s)v)] for q < size, on a new first axis."""


def _over_groups(matrix: Array, terms: Array) -> Array:
    """A matrix product along the first axis of `terms`. The matrix may be sparse."""
    groups, *rest = terms.shape
    product = matrix @ terms.reshape(groups, math.prod(rest))
    return product.reshape(len(product), *rest)


def _over_nodes(weights: Array, terms: Array) -> Array:
    """The sum of products, from (patterns, batch, nodes) and (groups, batch, nodes).

    Its shape is (batch, patterns, groups).
    """
    return np.moveaxis(weights, 0, -2) @ np.moveaxis(terms, 0, -1)


def as_column(values: Array, like: Array) -> Array:
    """Along the first axis, with as many axes as `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 1))


def _at_nodes(values: Parameter, node: Integers) -> Parameter:
    return values[node, None] if isinstance(values, np.ndarray) else values


@dataclass(frozen=True, eq=False)
class GammaKernel:
    """A gamma law with shape α and scale θ.

    The count is negative binomial: its chance is (α)_q/q! · p^q (1 − p)^α, with p = uθ/(1 + uθ).
    """

    shape: Parameter
    log_scale: Parameter

    def log_chances(self, log_u: Array, patterns: Patterns) -> Array:
        log_odds = log_u[..., None] + self.log_scale
        log_miss = -softplus(log_odds)  # log(1 − p)
        counts, occurrences = patterns.occurrences
        counts = as_column(counts, log_odds)
        log_binomials = log_pochhammer(self.shape, counts) - special.gammaln(counts + 1)
        logs = _over_groups(patterns.q, log_odds + log_miss) + _over_groups(occurrences, log_binomials)
        logs += self.shape * log_miss.sum(axis=0)
        return logs

    def loads(self, log_u: Array, patterns: Patterns, weights: Array) -> Array:
        """The mean load is (α + q)·p."""
        p = special.expit(log_u[..., None] + self.log_scale + np.zeros(weights.shape[-1]))
        return _over_nodes(weights, self.shape * p) + patterns.q * _over_nodes(weights, p)

    def draw(
        self, node: Integers, q: Array, log_u: Array, rng: np.random.Generator, copies: Parameter
    ) -> Array:
        log_rate = np.logaddexp(-_at_nodes(self.log_scale, node), log_u)
        return log_gamma_draws(_at_nodes(self.shape, node) * copies + q, rng) - log_rate

    def log_laplace(self, s: Complex) -> Complex:
        return -self.shape * special.log1p(s[..., None] * np.exp(self.log_scale))

    def cumulant_series(self, s: Array, size: int) -> Array:
        """Term q ≥ 1 is α/q times the q-th power of the tilted scale."""
        scale = np.exp(self.log_scale)
        tilted = scale / (1 + s[..., None] * scale)
        terms = [-self.shape * np.log1p(s[..., None] * scale), self.shape * tilted]
        for q in range(2, size):
            terms.append(terms[-1] * (tilted * ((q - 1) / q)))
        return np.array(terms)


@dataclass(frozen=True, eq=False)
class PointKernel:
    """One size x, which the group keeps with the chance p. Then the count is Poisson."""

    log_x: Array
    p: Parameter = 1.0

    def _log_miss(self, load: Array) -> Array:
        """log(1 − p + p·e^(−load)). For p = 1 that form would round to log 0."""
        return np.where(self.p < 1, np.log1p(self.p * np.expm1(-load) * (self.p < 1)), -load)

    def _kept_given_miss(self, load: Array) -> Array:
        return special.expit(special.logit(self.p) - load)

    def log_chances(self, log_u: Array, patterns: Patterns) -> Array:
        log_load = log_u[..., None] + self.log_x.clip(LOG_ZERO)
        load = exp(log_load)
        log_miss = self._log_miss(load)
        logs = _over_groups(patterns.q, log_load)
        logs += _over_groups(patterns.present, np.log(self.p) - load - log_miss)
        logs += log_miss.sum(axis=0)
        logs -= as_column(patterns.log_factorials, logs)
        return logs

    def loads(self, log_u: Array, patterns: Patterns, weights: Array) -> Array:
        load = exp(log_u[..., None] + self.log_x)
        given_miss = _over_nodes(weights, load * self._kept_given_miss(load))
        return np.where(patterns.q > 0, _over_nodes(weights, load), given_miss)

    def draw(
        self, node: Integers, q: Array, log_u: Array, rng: np.random.Generator, copies: Parameter
    ) -> Array:
        log_x = self.log_x[node, None]
        kept = np.where(q > 0, 1, self._kept_given_miss(exp(log_x + log_u)))
        return log_x + log(binomial(copies, kept, rng))

    def log_laplace(self, s: Complex) -> Complex:
        load = s[..., None] * np.exp(self.log_x)
        # SciPy's log1p keeps its digits for complex numbers, and NumPy's does not.
        return special.log1p(self.p * special.expm1(-load)) if np.any(self.p < 1) else -load

    def cumulant_series(self, s: Array, size: int) -> Array:
        x = np.exp(self.log_x)
        load = s[..., None] * x
        if np.all(self.p == 1):  # a constant has no cumulant beyond its mean
            return np.array(np.broadcast_arrays(-load, x, *[0] * (size - 2)))
        kept = self._kept_given_miss(load)
        terms = log_series(np.array([kept * (x**q / math.factorial(q)) for q in range(size)]))
        terms[0] = self._log_miss(load)
        return terms
