"""The law of one group's jump v at each of K nodes, as Poisson counts see it. All sizes are logarithms.

At the exposure e, the jump brings q events with chance e^q · E[v^q e^(−ev)/q!]. That expectation is called a
moment here, and e·v, the expected number of events, the load. A jump that brings no event is a miss.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...numerics.laws import binomial, log_gamma_draws
from ...numerics.logarithms import log, softplus
from ...numerics.special import log_pochhammer
from ..numerics.power_series import log_series

LOG_TINY = -700  # a logarithm below which a float has no digits
LOG_MOST_JUMPS = 680  # at one node, so that a float still holds the sum over the nodes
LOG_ZERO = -1e290  # stands for log 0 where a power multiplies it, since 0·∞ is NaN
FACTOR_FLOOR = -1e200  # the same in `Factors`, with room for the sums of a matrix product

#: How many jumps to add up at each node. Counts that may be vast are floats.
Copies = Array | Integers | int


class Factors(NamedTuple):
    """A kernel for fixed counts q and many exposures e, in a form that matrix products can sum.

    With `logs, means = at(log_e)`, each of shape (len(e), F, K), the log-moments are `fixed + features @
    logs`, and the mean of e·v under the weight v^q e^(−ev) is `features @ means`.
    """

    features: Array
    #: With no axes where it is 0.
    fixed: Array
    at: Callable[[Array], tuple[Array, Array]]


class Kernel(Protocol):
    def factors(self, q: Integers) -> Factors: ...

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        """log E[v^q e^(−ev)/q!], shape (len(log_e), len(q), K). At q = 0 it keeps its digits near 0."""

    def draw(
        self, node: Integers, q: Integers | int, log_e: float, rng: np.random.Generator, copies: Copies = 1
    ) -> Array:
        """log v under the weight v^q e^(−ev); or, for q = 0, the logarithm of a sum of `copies[k]` draws."""

    def draw_groups(self, node: Integers, q: Integers, log_e: Array, rng: np.random.Generator) -> Array:
        """`draw` for several groups at once, with a column of q and of the result for each exposure."""

    def log_laplace(self, s: Complex, node: Integers) -> Complex:
        """log E[e^(−sv)], shape (len(node), len(s))."""

    def series(self, s: Array, size: int) -> Array:
        """The first Taylor coefficients in z of log E[e^((z−s)v)], shape (size, *s.shape, K).

        They are the cumulants of the tilted law, over q!. Where s is too negative they are not finite.
        """


def loads(log_e: Array | float, log_x: Array) -> Array:
    """e·x, with a row for each exposure, and never infinite."""
    return np.exp(np.minimum(np.add.outer(log_e, log_x), -LOG_TINY))


@dataclass(frozen=True, eq=False)
class GammaKernel:
    """A gamma law at each node, with shape α and scale θ. One of the two may be a single number.

    The count is negative binomial: the moment is (α)_q/q! · θ^q · (1 + eθ)^(−α−q).
    """

    shape: Any  # an array or a float, and a caller knows which its own family has
    log_scale: Array | float

    def _log_binomial(self, q: Integers) -> Array:
        """log((α)_q/q!), with a row for each q."""
        return log_pochhammer(self.shape, q[:, None]) - special.gammaln(q[:, None] + 1)

    def factors(self, q: Integers) -> Factors:
        """The features are 1 and q."""

        def at(log_e: Array) -> tuple[Array, Array]:
            log_load = (log_e[:, None] + self.log_scale).clip(LOG_TINY)
            log1p_load = softplus(log_load) * (log_load > LOG_TINY)
            nodes = max(log_load.shape[1], np.size(self.shape))
            logs, means = np.empty((2, len(log_e), 2, nodes))
            logs[:, 0] = -self.shape * log1p_load
            logs[:, 1] = self.log_scale - log1p_load
            means[:, 1] = np.exp(log_load - log1p_load)  # the mean load is (α + q) · eθ/(1 + eθ)
            means[:, 0] = self.shape * means[:, 1]
            return logs.clip(FACTOR_FLOOR, out=logs), means

        distinct, rows = np.unique(q, return_inverse=True)
        features = np.c_[np.ones(len(q)), q]
        return Factors(features, self._log_binomial(distinct)[rows], at)

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        log_load = (log_e[:, None] + self.log_scale)[:, None]
        log1p_load = np.where(log_load > LOG_TINY, softplus(log_load), 0)
        return self._log_binomial(q) + q[:, None] * (self.log_scale - log1p_load) - self.shape * log1p_load

    def draw(
        self, node: Integers, q: Integers | int, log_e: float, rng: np.random.Generator, copies: Copies = 1
    ) -> Array:
        shapes, log_scales = np.broadcast_arrays(self.shape, self.log_scale)
        log_rate = np.logaddexp(-log_scales[node], log_e)
        return log_gamma_draws(shapes[node] * copies + q, rng) - log_rate

    def draw_groups(self, node: Integers, q: Integers, log_e: Array, rng: np.random.Generator) -> Array:
        shapes, log_scales = np.broadcast_arrays(self.shape, self.log_scale)
        log_rates = np.logaddexp(-log_scales[node, None], log_e)
        return log_gamma_draws(shapes[node, None] + q, rng) - log_rates

    def log_laplace(self, s: Complex, node: Integers) -> Complex:
        def column(values: Array | float) -> Array | float:
            return np.asarray(values)[node, None] if np.ndim(values) else values

        return -column(self.shape) * special.log1p(s * np.exp(column(self.log_scale)))

    def series(self, s: Array, size: int) -> Array:
        """Term q ≥ 1 is α/q times the q-th power of the tilted scale."""
        scale = np.exp(self.log_scale)
        load = s[..., None] * scale
        tilted_scale = scale / (1 + load)
        terms = np.empty((size, *np.broadcast_shapes(load.shape, np.shape(self.shape))))
        terms[0] = -self.shape * np.log1p(load)
        terms[1] = self.shape * tilted_scale
        for q in range(2, size):
            terms[q] = terms[q - 1] * (tilted_scale * ((q - 1) / q))
        return terms


@dataclass(frozen=True, eq=False)
class PointKernel:
    """At each node one size x, which the group gets with some chance p. A size of 0 is no jump.

    The moment is p · x^q e^(−ex)/q!, and 1 − p more at q = 0.
    """

    log_x: Array
    chance: float = 1.0

    def _log_miss(self, load: Array) -> Array:
        return np.log1p(self.chance * np.expm1(-load)) if self.chance < 1 else -load

    def _present_given_miss(self, load: Array) -> Array:
        """The chance that the group has the jump, given that it saw no event."""
        return special.expit(special.logit(self.chance) - load)

    def factors(self, q: Integers) -> Factors:
        """The features say whether q = 0 or q > 0."""

        def at(log_e: Array) -> tuple[Array, Array]:
            load = np.minimum(loads(log_e, self.log_x), -FACTOR_FLOOR)
            log_miss = self._log_miss(load)
            present = self.chance * np.exp(np.maximum(-load - log_miss, LOG_TINY))
            logs = np.stack([log_miss, -load], axis=1)
            means = np.stack([present * load, load], axis=1)
            return logs, means

        features = np.c_[q == 0, q > 0].astype(float)
        at_no_exposure = self.log_moments(np.array([-np.inf]), q)[0]
        return Factors(features, at_no_exposure, at)

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        load = loads(log_e, self.log_x)
        log_powers = q[:, None] * self.log_x.clip(LOG_ZERO)
        unexposed = log_powers - special.gammaln(q[:, None] + 1) + np.log(self.chance)
        no_jump = unexposed < LOG_ZERO / 10
        logs = np.where(no_jump, -np.inf, unexposed) - load[:, None]
        logs[:, q == 0] = self._log_miss(load)[:, None]
        return logs

    def draw(
        self, node: Integers, q: Integers | int, log_e: float, rng: np.random.Generator, copies: Copies = 1
    ) -> Array:
        log_x = self.log_x[node]
        present: Array | float = 1.0
        if self.chance < 1:
            present = np.where(q > 0, 1.0, self._present_given_miss(loads(log_e, log_x)))
        trials = copies + np.zeros_like(node)
        return log_x + log(binomial(trials, present, rng))

    def draw_groups(self, node: Integers, q: Integers, log_e: Array, rng: np.random.Generator) -> Array:
        log_x = self.log_x[node]
        present = (
            True if self.chance == 1 else rng.random(q.shape) < self._present_given_miss(loads(log_x, log_e))
        )
        return np.where(present | (q > 0), log_x[:, None], -np.inf)

    def log_laplace(self, s: Complex, node: Integers) -> Complex:
        load = s * np.exp(self.log_x[node, None])
        # Not `_log_miss`: SciPy's log1p keeps its digits for complex numbers, and NumPy's does not.
        return special.log1p(self.chance * special.expm1(-load)) if self.chance < 1 else -load

    def series(self, s: Array, size: int) -> Array:
        x = np.exp(self.log_x)
        load = s[..., None] * x
        if self.chance < 1:
            powers = np.array([x**q / math.factorial(q) for q in range(size)])
            moments = powers.reshape(size, *[1] * s.ndim, -1) * self._present_given_miss(load)
            terms = log_series(moments)
        else:  # a constant has no cumulant beyond its mean
            terms = np.zeros((size, *load.shape))
            terms[1] = x
        terms[0] = self._log_miss(load)
        return terms
