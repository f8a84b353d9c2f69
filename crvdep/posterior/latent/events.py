"""One group's jumps, as Poisson counts see them. Exposures and sizes are logarithms.

At the exposure e, jumps bring q ≥ 1 events at the rate e^q·c(q), with c(q) = ∫ x^q e^(−ex)/q! ρ₁(dx). So the
count is compound Poisson, and Panjer's recursion gives its law. Given the count, the mass μ is the sum of the
jumps that brought events, and of a random measure with intensity e^(−ex) ρ₁, whose jumps brought none.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...marginals.base import Marginal
from ...marginals.gamma import GeneralizedGamma
from ...numerics.laws import choose, log_gamma_draws, poisson
from ...numerics.logarithms import log, log_sum, softplus
from ...numerics.special import log_pochhammer
from ..numerics.overrelaxation import log_gamma_at, opposite_levels
from ..numerics.power_series import draw_patterns, log_exp_line
from .counts import Counts, log_hit
from .kernels import PointKernel, loads
from .rule import rule

_BLOCK = 2**20  # values in memory at a time
# Caps on logarithms. Floats end at e⁷⁰⁹, and these leave room for the factors and the sums that follow.
_MOST_LOG_MEAN = 690
_MOST_LOG_SIZE = 600

_Numbers = TypeVar("_Numbers", Array, Complex)


@dataclass(frozen=True)
class Events:
    """By a quadrature rule that is good for `counts`."""

    #: Its table is built only if the rule is needed.
    marginal: Marginal
    counts: Counts

    #: Whether the rates owe nothing to the rule.
    closed: ClassVar[bool] = False

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        return rule(self.marginal.table, self.counts)

    def _blocks(self, size: int) -> list[Integers]:
        """The rows of a (size, nodes) array, in runs that fit in memory."""
        log_x, _ = self.rule
        return np.array_split(np.arange(size), 1 + size * len(log_x) // _BLOCK)

    def log_rates(self, log_e: Array, q: Integers | int) -> Array:
        """log c(q) for q ≥ 1, and log ψ(e) for q = 0. The arguments broadcast."""
        log_x, log_masses = self.rule
        log_e, events = np.broadcast_arrays(log_e, q)
        log_integrals = np.empty(events.size)
        for rows in self._blocks(events.size):
            load = loads(log_e.flat[rows], log_x)
            powers = events.flat[rows]
            terms = powers[:, None] * log_x - load
            terms[powers == 0] = log_hit(-load[powers == 0])
            log_integrals[rows] = log_sum(terms + log_masses, 1)
        return log_integrals.reshape(events.shape) - special.gammaln(events + 1)

    def log_law(self, t: float, log_e: float, size: int) -> Array:
        """log E[μⁿ e^(−eμ)/n!] + tψ(e) for each n < size, where μ is the sum of the jumps of t·ρ₁.

        The factor e^(−tψ) is left out, since it can be vast and would take the digits of the ratios.
        """
        log_rates = self.log_rates(np.array(log_e), np.arange(size))
        return log_exp_line(log_rates + math.log(t))

    def log_laplace(self, s: Complex) -> Complex:
        """−ψ(s), the logarithm of the Laplace transform of the sum of the jumps."""
        x, masses = np.exp(self.rule)
        return special.expm1(-s[..., None] * x) @ masses

    def series(self, s: Array, size: int) -> Array:
        """The first Taylor coefficients of −ψ(s − z), along a new first axis: −ψ(s), c(1), c(2), …"""
        log_x, log_masses = self.rule
        load = s[..., None] * np.exp(log_x)
        minus_psi = np.exp(log_masses) * np.expm1(-load)
        rates = [np.exp(log_masses + q * log_x - load - math.lgamma(q + 1)) for q in range(1, size)]
        return np.sum([minus_psi, *rates], axis=-1)

    def draw_jumps(self, q: Integers, log_e: float, rng: np.random.Generator) -> Array:
        """A jump that has brought each of these numbers of events."""
        log_x, log_masses = self.rule
        distinct, rows = np.unique(q, return_inverse=True)
        log_likelihoods = PointKernel(log_x).log_moments(np.array([log_e]), distinct)[0]
        return log_x[choose(log_likelihoods + log_masses, rows, rng)]

    def jump_quantiles(self, q: Integers, log_e: Array, levels: Array) -> Array:
        """Quantiles of the same law, where each has an exposure of its own."""
        log_x, log_masses = self.rule
        below = special.softmax(log_masses + q[:, None] * log_x - loads(log_e, log_x), axis=1).cumsum(axis=1)
        return log_x[np.sum(below[:, :-1] <= levels[:, None], axis=1)]

    def opposite(self, q: Integers, log_e: Array, log_x: Array, rng: np.random.Generator) -> Array:
        """Uniform levels for `jump_quantiles`. A closed form takes them from the far side of these jumps."""
        return rng.random(len(q))

    def draw_unseen(self, t: Array, log_e: float, rng: np.random.Generator) -> Array:
        """For each t, the sum of the jumps of t·ρ₁ that brought no event: a Poisson number at each node."""
        log_x, log_masses = self.rule
        log_means = (log_masses - loads(log_e, log_x)).clip(max=_MOST_LOG_MEAN)
        log_unit = min(-log_e, log_x.max())  # the largest jumps that go unseen, so that sums do not underflow
        sizes = np.exp(np.minimum(log_x - log_unit, _MOST_LOG_SIZE))
        sums = []
        for rows in self._blocks(len(t)):
            copies = poisson(np.exp(log_means + log(t[rows, None])), rng)
            sums.append(copies @ sizes)
        return log(np.concatenate(sums)) + log_unit

    def draw_totals(self, t: float, n: Integers, log_e: float, rng: np.random.Generator) -> Array:
        """μ given each of these counts: the jumps that brought no event, and those that brought them."""
        log_totals = self.draw_unseen(np.full(len(n), t), log_e, rng)
        log_rates = self.log_rates(np.array(log_e), np.arange(n.max(initial=0) + 1)) + math.log(t)
        owner, q = draw_patterns(log_rates, log_exp_line(log_rates), n[:, None], rng)
        np.logaddexp.at(log_totals, owner, self.draw_jumps(q[:, 0], log_e, rng))
        return log_totals


@dataclass(frozen=True)
class GammaEvents(Events):
    """The closed forms of the generalised gamma measure. An exposure e raises its rate from b to b + e.

    c(q) = Γ(q − σ) (b + e)^(σ − q) / (q! Γ(1 − σ)), and ψ(e) = ((b + e)^σ − b^σ)/σ. At σ = 0 the mass is
    gamma, and the count is negative binomial.
    """

    sigma: float
    rate: float

    closed = True

    def _log_rate_ratio(self, log_e: Array | float) -> Array:
        """log(1 + e/b), and exactly 0 at e = 0."""
        log_ratio = np.subtract(log_e, math.log(self.rate))
        return np.where(log_e > -np.inf, softplus(log_ratio), 0)

    def _log_gamma_draws(self, shape: Array, log_e: float, rng: np.random.Generator) -> Array:
        """At the rate b + e."""
        return log_gamma_draws(shape, rng) - np.logaddexp(math.log(self.rate), log_e)

    def log_rates(self, log_e: Array, q: Integers | int) -> Array:
        sigma = self.sigma
        log_b = math.log(self.rate)
        log_ratio = self._log_rate_ratio(log_e)
        events = np.maximum(q, 1)  # ψ takes the place of q = 0
        log_constant = special.gammaln(events - sigma) - special.gammaln(events + 1) - math.lgamma(1 - sigma)
        log_c = log_constant - (q - sigma) * (log_b + log_ratio)
        growth = special.exprel(np.minimum(sigma * log_ratio, _MOST_LOG_SIZE))
        log_psi = sigma * log_b + log(log_ratio * growth)
        return np.where(q > 0, log_c, log_psi)

    def log_law(self, t: float, log_e: float, size: int) -> Array:
        if self.sigma:
            return super().log_law(t, log_e, size)
        n = np.arange(size)
        log_binomial = log_pochhammer(t, n) - special.gammaln(n + 1)
        return log_binomial - n * math.log(self.rate) - n * self._log_rate_ratio(log_e)

    def log_laplace(self, s: _Numbers) -> _Numbers:
        log_ratio = special.log1p(s / self.rate)
        if self.sigma:
            return -(self.rate**self.sigma) * special.expm1(self.sigma * log_ratio) / self.sigma
        return -log_ratio

    def series(self, s: Array, size: int) -> Array:
        q = np.arange(1, size).reshape(-1, *[1] * s.ndim)
        constant = special.gamma(q - self.sigma) / special.gamma(q + 1) / math.gamma(1 - self.sigma)
        rates = constant * (self.rate + s) ** (self.sigma - q)
        return np.concatenate([[self.log_laplace(s)], rates])

    def draw_jumps(self, q: Integers, log_e: float, rng: np.random.Generator) -> Array:
        return self._log_gamma_draws(q.astype(float) - self.sigma, log_e, rng)

    def jump_quantiles(self, q: Integers, log_e: Array, levels: Array) -> Array:
        return log_gamma_at(q - self.sigma, levels) - np.logaddexp(math.log(self.rate), log_e)

    def opposite(self, q: Integers, log_e: Array, log_x: Array, rng: np.random.Generator) -> Array:
        return opposite_levels(q - self.sigma, np.exp(log_x + np.logaddexp(math.log(self.rate), log_e)), rng)

    def draw_unseen(self, t: Array, log_e: float, rng: np.random.Generator) -> Array:
        if self.sigma:
            return super().draw_unseen(t, log_e, rng)
        return self._log_gamma_draws(t, log_e, rng)

    def draw_totals(self, t: float, n: Integers, log_e: float, rng: np.random.Generator) -> Array:
        if self.sigma:
            return super().draw_totals(t, n, log_e, rng)
        return self._log_gamma_draws(t + n.astype(float), log_e, rng)


def events_of(marginal: Marginal, counts: Counts) -> Events:
    """A subclass with a density of its own does not get the closed forms."""
    if isinstance(marginal, GeneralizedGamma) and type(marginal).density is GeneralizedGamma.density:
        return GammaEvents(marginal, counts, marginal.sigma, marginal.rate)
    return Events(marginal, counts)
