"""The integral of `hierarchy.py` over the mass T of the base, by quadrature, for a fit of any size.

In log T the integrand is nearly that of a gamma law. Gauss and Hermite's rule takes their ratio, in that
law's normal score.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.logarithms import log_sum
from ...numerics.special import log_gamma_quantile, log_pochhammer

_SCORES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(12)
_CERTAIN = 1e10  # a greater t fixes T no better than this does, and its terms would cancel
_STEPS = 8  # of Newton's method. It comes from above, where the function is nearly straight


def _peak(alpha: Array, t: Array, rate: Array, n: Integers) -> tuple[Array, Array]:
    """The T at which t and the expected tables add up to rate·T, and the curvature in log T there."""
    # The tables are Σ c/(c + j) over 0 ≤ j < n. The terms with j > 0 are an integral from ½ to n − ½.
    later = n[n > 0] - 1
    mass = (t + n.sum()) / rate
    for _ in range(_STEPS):
        c = alpha * mass
        tables = np.sum(1 + c * np.log1p(later / (c + 0.5)), axis=1, keepdims=True)
        curvature = t + np.sum(1 + c / (c + 0.5) * c / (c + later + 0.5) * later, axis=1, keepdims=True)
        mass *= curvature / (curvature + rate * mass - t - tables)
    return mass, curvature


def over_the_base(alpha: Array, b: Array, t: Array, n: Integers, e: Array) -> tuple[Array, Array]:
    """For parameters in columns: the log-weight of the counts, and the posterior means of μ and μ²."""
    alpha = alpha * np.maximum(t / _CERTAIN, 1)  # so that αt stays
    t = np.minimum(t, _CERTAIN)
    rate = 1 + alpha * np.log1p(e / b).sum(axis=1, keepdims=True)
    peak, shape = _peak(alpha, t, rate, n)
    log_gamma = log_gamma_quantile(shape, special.ndtr(_SCORES))
    log_mass = log_gamma + np.log(peak / shape)
    concentration = alpha * np.exp(log_mass)
    log_integrand = t * log_mass - rate * concentration / alpha - special.gammaln(t)
    log_integrand += log_pochhammer(concentration[..., None], n[n > 0]).sum(axis=2)
    log_law = shape * log_gamma - np.exp(log_gamma) - special.gammaln(shape)
    terms = log_integrand - log_law + np.log(_WEIGHTS / _WEIGHTS.sum())
    log_weight = log_sum(terms, 1) - np.sum(n * np.log(b + e) + special.gammaln(n + 1), axis=1)
    # Given T, a group's mass is Gamma(αT + n) at the rate b + e.
    events = concentration[..., None] + n
    rates = (b + e)[:, None]
    moments = [events / rates, events * (events + 1) / rates**2]
    # Over the scores j, for each prior p, power k and group i.
    return log_weight, np.einsum("pj,kpji->pki", special.softmax(terms, axis=1), moments)
