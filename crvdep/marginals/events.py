"""One group's jumps, as Poisson counts see them. Exposures and sizes are logarithms."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import special

from ..core.arrays import Array, Complex, Integers
from ..numerics.laws import choose, log_gamma_draws, poisson
from ..numerics.logarithms import log, log_sum, softplus
from ..numerics.power_series import draw_patterns, log_exp_line
from ..numerics.special import log_pochhammer
from .counts import Counts, log_hit
from .kernels import PointKernel
from .rule import rule

_BLOCK = 2**20  # values in memory at a time


@dataclass(frozen=True)
class Events:
    """By a quadrature rule that is good for `counts`."""

    #: Its table is built only if the rule is needed.
    marginal: Any
    counts: Counts

    #: Whether the rates owe nothing to the rule.
    closed: ClassVar[bool] = False

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        return rule(self.marginal.table, self.counts)

    def _blocks(self, size: int) -> list[Integers]:
        return np.array_split(np.arange(size), 1 + size * len(self.rule[0]) // _BLOCK)

    def log_rates(self, log_e: Array, q: Any) -> Array:
        """log ∫ x^q e^(−ex)/q! ρ₁(dx) for q ≥ 1, and log ψ(e) for q = 0. The arguments broadcast."""
        (log_x, log_masses), (log_e, q) = self.rule, np.broadcast_arrays(log_e, q)
        out = np.empty(q.size)
        for rows in self._blocks(q.size):
            load, powers = np.exp(np.minimum(log_e.flat[rows][:, None] + log_x, 700)), q.flat[rows]
            terms = powers[:, None] * log_x - load
            terms[powers == 0] = log_hit(-load[powers == 0])
            out[rows] = log_sum(terms + log_masses, 1)
        return out.reshape(q.shape) - special.gammaln(q + 1)

    def log_law(self, t: float, log_e: float, size: int) -> Array:
        """log E[μⁿ e^(−eμ)/n!] + tψ(e) for each n < size, where μ is the sum of the jumps of t·ρ₁.

        The factor e^(−tψ) is left out, since it can be vast and would take the digits of the ratios.
        """
        rates = self.log_rates(np.array(log_e), np.arange(size))
        return log_exp_line(rates + math.log(t))

    def log_laplace(self, s: Complex) -> Complex:
        """−ψ(s), the logarithm of the Laplace transform of the sum of the jumps."""
        x, masses = np.exp(self.rule)
        return special.expm1(-s[..., None] * x) @ masses

    def series(self, s: Array, size: int) -> Array:
        """The first Taylor coefficients of −ψ(s − z), along a new first axis."""
        log_x, log_masses = self.rule
        load = s[..., None] * np.exp(log_x)
        rates = [np.exp(log_masses + q * log_x - load - math.lgamma(q + 1)) for q in range(1, size)]
        return np.sum([np.exp(log_masses) * np.expm1(-load), *rates], axis=-1)

    def draw_jumps(self, q: Integers, log_e: float, rng: np.random.Generator) -> Array:
        """A jump that has brought each of these numbers of events."""
        (log_x, log_masses), (distinct, rows) = self.rule, np.unique(q, return_inverse=True)
        logs = PointKernel(log_x).log_moments(np.array([log_e]), distinct)[0]
        return log_x[choose(logs + log_masses, rows, rng)]

    def draw_unseen(self, t: Array, log_e: float, rng: np.random.Generator) -> Array:
        """For each t, the sum of the jumps of t·ρ₁ that brought no event."""
        log_x, log_masses = self.rule
        log_means = (log_masses - np.exp(np.minimum(log_e + log_x, 700))).clip(max=690)
        unit = min(-log_e, log_x.max())
        sizes = np.exp(np.minimum(log_x - unit, 600))
        copies = (poisson(np.exp(log_means + log(t[rows, None])), rng) for rows in self._blocks(len(t)))
        return log(np.concatenate([block @ sizes for block in copies])) + unit

    def draw_totals(self, t: float, n: Integers, log_e: float, rng: np.random.Generator) -> Array:
        """μ given each of these counts: the jumps that brought no event, and those that brought them."""
        out = self.draw_unseen(np.full(len(n), t), log_e, rng)
        rates = self.log_rates(np.array(log_e), np.arange(n.max(initial=0) + 1)) + math.log(t)
        owner, q = draw_patterns(rates, log_exp_line(rates), n[:, None], rng)
        np.logaddexp.at(out, owner, self.draw_jumps(q[:, 0], log_e, rng))
        return out


@dataclass(frozen=True)
class GammaEvents(Events):
    """The closed forms of the generalised gamma measure."""

    sigma: float
    rate: float

    closed = True

    def _load(self, log_e: Any) -> Any:
        return np.where(log_e > -np.inf, softplus(log_e - math.log(self.rate)), 0)

    def log_rates(self, log_e: Array, q: Any) -> Array:
        sigma, load, some = self.sigma, self._load(log_e), np.maximum(q, 1)
        logs = special.gammaln(some - sigma) - special.gammaln(some + 1) - math.lgamma(1 - sigma)
        log_psi = sigma * math.log(self.rate) + log(load * special.exprel(np.minimum(sigma * load, 600)))
        return np.where(q > 0, logs - (q - sigma) * (math.log(self.rate) + load), log_psi)

    def log_law(self, t: float, log_e: float, size: int) -> Array:
        if self.sigma:
            return super().log_law(t, log_e, size)
        n = np.arange(size)
        return log_pochhammer(t, n) - special.gammaln(n + 1) - n * math.log(self.rate) - n * self._load(log_e)

    def log_laplace(self, s: Any) -> Any:
        load = special.log1p(s / self.rate)
        return (
            -(self.rate**self.sigma) * special.expm1(self.sigma * load) / self.sigma if self.sigma else -load
        )

    def series(self, s: Array, size: int) -> Array:
        q = np.arange(1, size).reshape(-1, *[1] * s.ndim)
        constant = special.gamma(q - self.sigma) / special.gamma(q + 1) / math.gamma(1 - self.sigma)
        return np.concatenate([[self.log_laplace(s)], constant * (self.rate + s) ** (self.sigma - q)])

    def draw_jumps(self, q: Integers, log_e: float, rng: np.random.Generator) -> Array:
        return log_gamma_draws(q - self.sigma, rng) - np.logaddexp(math.log(self.rate), log_e)

    def draw_unseen(self, t: Array, log_e: float, rng: np.random.Generator) -> Array:
        if self.sigma:
            return super().draw_unseen(t, log_e, rng)
        return log_gamma_draws(t, rng) - np.logaddexp(math.log(self.rate), log_e)

    def draw_totals(self, t: float, n: Integers, log_e: float, rng: np.random.Generator) -> Array:
        if self.sigma:
            return super().draw_totals(t, n, log_e, rng)
        return log_gamma_draws(t + n, rng) - np.logaddexp(math.log(self.rate), log_e)
