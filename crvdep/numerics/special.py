"""Gamma-function ratios and gamma quantiles, in the ranges where the plain formulas lose their digits."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array
from .interpolation import tabulate
from .logarithms import log

_LOGIT_RANGE = 37.0  # no double in (0, 1) from a random generator lies beyond


def _stirling(x: Any) -> Any:
    y = 1 / (x * x)
    return (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x


def log_rising(x: float, p: Any) -> Any:
    """log(Γ(x + p) / (Γ(x) xᵖ)) for Re p ≥ 0, to full accuracy however large x is."""
    if x < 30:
        return special.loggamma(x + p) - math.lgamma(x) - p * math.log(x)
    return (x + p - 0.5) * special.log1p(p / x) - p + _stirling(x + p) - _stirling(x)


def log_pochhammer(x: Any, q: Any) -> Array:
    """log(x(x + 1)…(x + q − 1)) for x ≥ 0 and whole q ≥ 0, to full accuracy however large x is."""
    small, large = np.minimum(x, 30), np.maximum(x, 30)
    plain = log(small) + special.gammaln(small + np.maximum(q, 1)) - special.gammaln(small + 1)
    stirling = (large + q - 0.5) * np.log1p(q / large) - q + _stirling(large + q) - _stirling(large)
    return np.where(q == 0, 0.0, np.where(x < 30, plain, stirling + q * np.log(large)))


def log_gamma_density(shape: float, log_t: Array) -> Array:
    """The log-density of log T for T ~ Gamma(shape). Written about its mode, it keeps its digits."""
    x = log_t - math.log(shape)
    if shape < 30:
        return shape * log_t - np.exp(log_t) - math.lgamma(shape)
    return shape * (x - np.expm1(x)) + math.log(shape / (2 * math.pi)) / 2 - _stirling(shape)


def _log_quantile(shape: Array | float, logit: Array) -> Array:
    shape, logit = np.broadcast_arrays(shape, logit)
    result = (special.log_expit(logit) + special.gammaln(shape + 1)) / shape
    large = result >= -36
    for side, inverse in ((logit < 0, special.gammaincinv), (logit >= 0, special.gammainccinv)):
        result[side & large] = np.log(
            inverse(shape[side & large], special.expit(-np.abs(logit[side & large])))
        )
    return result


@lru_cache(maxsize=64)
def _quantile_table(shape: float) -> "scipy.interpolate.PPoly":
    edges = np.linspace(-_LOGIT_RANGE, _LOGIT_RANGE, 17)
    return tabulate(lambda logit: _log_quantile(shape, logit), edges, rtol=1e-9, atol=1e-9)


def log_gamma_quantile(shape: Array | float, u: Array) -> Array:
    """The logarithm of the Gamma(shape) quantile, also where the quantile itself underflows."""
    logit = np.clip(special.logit(u), -_LOGIT_RANGE, _LOGIT_RANGE)
    return _log_quantile(shape, logit) if isinstance(shape, np.ndarray) else _quantile_table(shape)(logit)
