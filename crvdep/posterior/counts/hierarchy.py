"""Counts under a hierarchy of gamma processes, for any number of groups, in closed form.

Given the mass T of the base, each mass is Gamma(αT) at the rate b, and its count is negative binomial. So the
likelihood of T is e^(−λT) Πᵢ (αT)_nᵢ, with λ = α Σ log(1 + eᵢ/b). That product is a polynomial, and its power
H counts the *tables*. Given H, the posterior of T is Gamma(t + H) at the rate 1 + λ.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON
from ...numerics.laws import choose
from ...numerics.logarithms import log_sum
from ...numerics.special import log_pochhammer
from ..numerics.power_series import log_rising_product
from .moments import Moments, Problem


class Tables:
    """The posterior of H."""

    def __init__(self, alpha: float, b: float, t: float, n: Integers, e: Array) -> None:
        log_ways = log_rising_product(tuple(n[n > 0].tolist()))
        tables = np.count_nonzero(n) + np.arange(len(log_ways))
        load = alpha * np.log1p(e / b).sum()
        terms = log_ways + log_pochhammer(t, tables) + tables * (np.log(alpha) - np.log1p(load))
        log_total = log_sum(terms, 0)
        self.log_chances = terms - log_total
        #: The shape and the rate of T, for each H.
        self.shape = t + tables
        self.rate = 1 + load
        self.log_weight = log_total - t * np.log1p(load) - np.sum(n * np.log(b + e) + special.gammaln(n + 1))
        chances = np.exp(self.log_chances)
        mean_shape = chances @ self.shape
        scatter = chances @ (self.shape - mean_shape) ** 2
        events = alpha * mean_shape / self.rate + n
        #: Of each group's mass, which given T is Gamma(αT + n) at the rate b + e.
        self.mean = events / (b + e)
        self.variance = (events + (alpha / self.rate) ** 2 * (mean_shape + scatter)) / (b + e) ** 2


def applies(problem: Problem) -> bool:
    return problem.latent.hierarchy is not None


def moments(problem: Problem) -> Moments:
    latent, t, n, e, shifts = problem
    assert latent.hierarchy
    alpha, b = map(float, latent.hierarchy)
    found = Tables(alpha, b, t, n, e)
    log_rise = np.log1p(np.array(shifts)[:, None] / (b + e))
    by_tables = found.log_chances - found.shape * np.log1p(alpha * log_rise / found.rate)[..., None]
    error = 8 * EPSILON * (1 + n.sum()) * np.log(2 + t + n.sum())
    log_shifted = log_sum(by_tables, 2) - n * log_rise
    return Moments(found.log_weight, found.mean, np.sqrt(found.variance), log_shifted, error, error)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    latent, t, n, e, _ = problem
    assert latent.hierarchy
    alpha, b = map(float, latent.hierarchy)
    found = Tables(alpha, b, t, n, e)
    base = rng.gamma(found.shape[choose(found.log_chances[None], np.zeros(size, int), rng)]) / found.rate
    return rng.gamma(alpha * base[:, None] + n) / (b + e)
