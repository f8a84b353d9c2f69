"""Counts under a hierarchy of gamma processes, for any number of groups: one integral.

Given the mass T of the base, each mass is Gamma(c) at the rate b, with the concentration c = αT, and its
count is negative binomial. So the likelihood of T is e^(−λT) Πᵢ (c)_nᵢ, with λ = α Σ log(1 + eᵢ/b). With
G = (1 + λ)T, the weight of the counts is

    (1 + λ)^(−t) E[Πᵢ (c)_nᵢ] / Πᵢ nᵢ! (b + eᵢ)^nᵢ,     where G is Gamma(t).

The trapezoid rule takes this mean, in a variable u such that log G lies sinh(u) widths from its peak.
"""

import math

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON
from ...numerics.logarithms import log_sum
from ...numerics.special import log_pochhammer
from ..latent.nodes import Latent
from .moments import Moments, Problem

_NODES = 1024  # exact to rounding, also in the tail that a small survival needs, and fine enough for draws
_STEPS = 8  # of Newton's method. It comes from above, where the function is nearly straight


def _peak(t: Array, unit: Array, n: Integers) -> tuple[Array, Array]:
    """The G that equals t plus the expected tables at c = unit·G, and the width of the peak in log G."""
    # The tables are Σ c/(c + j) over 0 ≤ j < n. The terms with j > 0 are an integral from ½ to n − ½.
    least = t + np.sum(n > 0, axis=-1, keepdims=True)
    later = (n - 1).clip(0)
    peak = t + n.sum(axis=-1, keepdims=True)
    for _ in range(_STEPS):
        c = unit * peak
        excess = peak - least - np.sum(c * np.log1p(later / (c + 0.5)), axis=-1, keepdims=True)
        curvature = least + np.sum(c / (c + 0.5) * c / (c + later + 0.5) * later, axis=-1, keepdims=True)
        peak *= curvature / (curvature + excess)
    return peak, curvature**-0.5


class Concentration:
    """The posterior of c, on `size` nodes. Those and the groups lie on the last axis, after any batch."""

    def __init__(self, latent: Latent, t: Array, n: Integers, e: Array, size: int = _NODES) -> None:
        assert latent.hierarchy
        alpha, b = latent.hierarchy
        load = alpha * np.log1p(e / b).sum(axis=-1, keepdims=True)  # λ
        self.unit = unit = alpha / (1 + load)
        peak, width = _peak(t, unit, n)
        u, step = np.linspace(-math.log(size), math.log(size), size, retstep=True)
        x = np.log(peak / t) + np.minimum(width * np.sinh(u), 4)  # log(G/t); nothing lies further up
        self.nodes = c = unit * t * np.exp(x)
        # The log-density of x at 0, by Stirling's series where its terms would cancel.
        at_mode = np.where(
            t < 1000, t * np.log(t) - t - special.gammaln(t), np.log(t / math.tau) / 2 - 1 / 12 / t
        )
        terms = at_mode + t * (x - np.expm1(x)) + np.log(step * width * np.cosh(u))
        terms += log_pochhammer(c[..., None], n[..., None, :]).sum(axis=-1)
        self.log_chances = special.log_softmax(terms, axis=-1)

        # With no events, G keeps its prior, whose tail toward 0 may be too long for the rule.
        seen = n.any(axis=-1, keepdims=True)
        chances = np.exp(self.log_chances)
        mean = np.where(seen, np.vecdot(chances, c)[..., None], unit * t)
        variance = np.where(seen, np.vecdot(chances, (c - mean) ** 2)[..., None], unit * mean)
        log_mean = seen * log_sum(terms, -1)[..., None] - t * np.log1p(load)
        #: Given c, each group's mass is Gamma(c + n) at this rate.
        self.rates = b + e
        self.log_weight = log_mean[..., 0] - np.sum(n * np.log(self.rates) + special.gammaln(n + 1), axis=-1)
        #: Of each group's mass.
        self.mean = (mean + n) / self.rates
        self.sd = np.sqrt(mean + n + variance) / self.rates


def moments(problem: Problem) -> Moments:
    latent, t, n, e, shifts = problem
    c = Concentration(latent, np.array(t), n, e)
    # Given c, the mean of e^(−wμ) is rise^(−c − n).
    log_rise = np.log1p(np.array(shifts)[:, None] / c.rates)
    if n.any():
        log_shifted = log_sum(c.log_chances - c.nodes * log_rise[..., None], 2) - n * log_rise
    else:
        log_shifted = -t * np.log1p(c.unit * log_rise)
    rounding = 8 * EPSILON * (1000 + n.sum()) * np.log(2 + t + n.sum())
    return Moments(float(c.log_weight), c.mean, c.sd, log_shifted, rounding, rounding)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    latent, t, n, e, _ = problem
    c = Concentration(latent, np.array(t), n, e)
    draws = rng.choice(c.nodes, size, p=np.exp(c.log_chances)) if n.any() else rng.gamma(t, c.unit, size)
    return rng.gamma(draws[:, None] + n) / c.rates
