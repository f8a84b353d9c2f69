"""Gamma-function ratios and gamma quantiles, in the ranges where the plain formulas lose their digits.

For a large x, the leading terms of Stirling's series are cancelled on paper:

    log Γ(x) = (x − ½) log x − x + ½ log 2π + 1/(12x) − 1/(360x³) + …
"""

import math
from functools import lru_cache
from typing import TypeVar

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array, Complex, Integers
from .interpolation import tabulate

Number = TypeVar("Number", float, Array, Complex)

_LARGE = 30  # from here, five terms of Stirling's series are exact to rounding
_VAST = 1e4  # from here, a difference of log-gammas has lost five digits
_LOG_SMALL = -36  # below this quantile t, the chance is t^shape/Γ(shape + 1) to rounding
_LOGIT_RANGE = 37.0  # no double in (0, 1) from a random generator lies beyond


def _stirling(x: Number) -> Number:
    """The series from 1/(12x) on."""
    y = 1 / (x * x)
    return (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x


def log_rising(x: float, p: Number) -> Number:
    """log(Γ(x + p) / (Γ(x) xᵖ)) for Re p ≥ 0, to full accuracy however large x is."""
    if x < _LARGE:
        return special.loggamma(x + p) - math.lgamma(x) - p * math.log(x)
    return (x + p - 0.5) * special.log1p(p / x) - p + _stirling(x + p) - _stirling(x)


def log_pochhammer(x: Array | float, q: Array | Integers | float) -> Array:
    """log(Γ(x + q)/Γ(x)) for x > 0, without the cancellation of a large x."""
    x = np.maximum(x, 1e-300)
    if x.max() < _VAST:
        return special.gammaln(x + q) - special.gammaln(x)
    # Each entry takes one formula, since a mixture of many rows spends much of its time here.
    log_gamma = special.gammaln(x)
    x, q = np.broadcast_arrays(x, q)
    vast = x >= _VAST
    logs = np.asarray(special.gammaln(np.where(vast, 1, x + q)) - log_gamma)
    x, q = x[vast], q[vast]
    logs[vast] = (x + q - 0.5) * np.log1p(q / x) + q * (np.log(x) - 1) - q / (x + q) / (12 * x)
    return logs


def log_gamma_density(shape: float, log_t: Array) -> Array:
    """The log-density of log T for T ~ Gamma(shape). Written about its mode, it keeps its digits."""
    if shape < _LARGE:
        return shape * log_t - np.exp(log_t) - math.lgamma(shape)
    x = log_t - math.log(shape)
    return shape * (x - np.expm1(x)) + math.log(shape / (2 * math.pi)) / 2 - _stirling(shape)


def _log_quantile(shape: Array | float, logit: Array) -> Array:
    shape, logit = np.broadcast_arrays(shape, logit)
    result = (special.log_expit(logit) + special.gammaln(shape + 1)) / shape
    ordinary = result >= _LOG_SMALL
    # Each side is inverted from its own tail, whose chance keeps its digits.
    for side, inverse in ((logit < 0, special.gammaincinv), (logit >= 0, special.gammainccinv)):
        chosen = side & ordinary
        tail = special.expit(-np.abs(logit[chosen]))
        result[chosen] = np.log(inverse(shape[chosen], tail))
    return result


@lru_cache(maxsize=64)
def _quantile_table(shape: float) -> "scipy.interpolate.PPoly":
    edges = np.linspace(-_LOGIT_RANGE, _LOGIT_RANGE, 17)
    return tabulate(lambda logit: _log_quantile(shape, logit), edges, rtol=1e-9, atol=1e-9)


def log_gamma_quantile(shape: Array | float, u: Array) -> Array:
    """The logarithm of the Gamma(shape) quantile, also where the quantile itself underflows."""
    logit = np.clip(special.logit(u), -_LOGIT_RANGE, _LOGIT_RANGE)
    return _log_quantile(shape, logit) if isinstance(shape, np.ndarray) else _quantile_table(shape)(logit)
