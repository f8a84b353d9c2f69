"""Counts under a hierarchy of gamma processes, for any number of groups, in closed form.

Given the mass T of the base, each mass is Gamma(αT) at the rate b, and its count is negative binomial. So the
likelihood of T is e^(−λT) Πᵢ (αT)_nᵢ, with λ = α Σ log(1 + eᵢ/b). That product is a polynomial, and its power
H counts the *tables*. Given H, the posterior of T is Gamma(t + H) at the rate 1 + λ.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...core.estimate import EPSILON
from ...numerics.laws import choose
from ...numerics.logarithms import log_sum
from ...numerics.special import log_pochhammer
from ..numerics.power_series import log_rising_product
from .moments import Moments, Problem


class Tables:
    """The posterior of H, and the weight of the counts."""

    def __init__(self, problem: Problem) -> None:
        latent, t, n, e, _ = problem
        assert latent.hierarchy
        alpha, b = map(float, latent.hierarchy)
        log_ways = log_rising_product(tuple(n[n > 0].tolist()))
        tables = np.count_nonzero(n) + np.arange(len(log_ways))
        load = alpha * np.log1p(e / b).sum()  # λ
        terms = log_ways + log_pochhammer(t, tables) + tables * (np.log(alpha) - np.log1p(load))
        log_total = log_sum(terms, 0)
        self.log_chances = terms - log_total
        #: The shape and the rate of T, for each H.
        self.shape = t + tables
        self.rate = 1 + load
        self.log_weight = log_total - t * np.log1p(load) - np.sum(n * np.log(b + e) + special.gammaln(n + 1))
        self.alpha = alpha
        #: Given T, each group's mass is Gamma(αT + n) at this rate.
        self.mass_rates = b + e


def applies(problem: Problem) -> bool:
    return problem.latent.hierarchy is not None


def moments(problem: Problem) -> Moments:
    _, t, n, _, shifts = problem
    tables = Tables(problem)
    chances = np.exp(tables.log_chances)
    unit = tables.alpha / tables.rate  # given H, αT is this times a standard gamma variable
    mean_shape = chances @ tables.shape
    shape_variance = chances @ (tables.shape - mean_shape) ** 2
    events = unit * mean_shape + n
    sd = np.sqrt(events + unit**2 * (mean_shape + shape_variance)) / tables.mass_rates

    # Given T, the mean of e^(−wμ) is rise^(−αT − n).
    log_rise = np.log1p(np.array(shifts)[:, None] / tables.mass_rates)
    by_tables = tables.log_chances - tables.shape * np.log1p(unit * log_rise)[..., None]
    log_shifted = log_sum(by_tables, 2) - n * log_rise
    rounding = 8 * EPSILON * (1 + n.sum()) * np.log(2 + t + n.sum())
    return Moments(tables.log_weight, events / tables.mass_rates, sd, log_shifted, rounding, rounding)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    tables = Tables(problem)
    h = choose(tables.log_chances[None], np.zeros(size, int), rng)
    base = rng.gamma(tables.shape[h]) / tables.rate
    return rng.gamma(tables.alpha * base[:, None] + problem.n) / tables.mass_rates
