"""Gamma-function ratios and gamma quantiles, in the ranges where the plain formulas lose their digits."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special
from scipy.interpolate import PPoly

from .estimate import Array
from .interpolation import tabulate

_LOGIT_RANGE = 37.0  # no double in (0, 1) from a random generator lies beyond


def _stirling(x: Any) -> Any:
    y = 1 / (x * x)
    return (1 / 12 - y * (1 / 360 - y * (1 / 1260 - y * (1 / 1680 - y / 1188)))) / x


def log_rising(x: float, p: Any) -> Any:
    """log(Γ(x + p) / (Γ(x) xᵖ)) for Re p ≥ 0, to full accuracy however large x is."""
    if x < 30:
        return special.loggamma(x + p) - math.lgamma(x) - p * math.log(x)
    return (x + p - 0.5) * special.log1p(p / x) - p + _stirling(x + p) - _stirling(x)


@lru_cache(maxsize=64)
def _quantile_table(shape: float) -> PPoly:
    def exact(logit: Array) -> Array:
        series = (special.log_expit(logit) + special.gammaln(shape + 1)) / shape
        lower = special.gammaincinv(shape, special.expit(np.minimum(logit, 0)))
        upper = special.gammainccinv(shape, special.expit(-np.maximum(logit, 0)))
        return np.where(series < -36, series, np.log(np.where(logit < 0, lower, upper) + 1e-300))

    return tabulate(exact, np.linspace(-_LOGIT_RANGE, _LOGIT_RANGE, 17), rtol=1e-9, atol=1e-9)


def log_gamma_quantile(shape: float, u: Array) -> Array:
    """The logarithm of the Gamma(shape) quantile, also where the quantile itself underflows."""
    return _quantile_table(shape)(np.clip(special.logit(u), -_LOGIT_RANGE, _LOGIT_RANGE))


def log(x: Any) -> Any:
    """The logarithm, with log 0 = −∞ and no warning: an absent jump is an ordinary value here."""
    with np.errstate(divide="ignore"):
        return np.log(x)


def softplus(x: Array) -> Array:
    """log(1 + eˣ), several times as fast as `numpy.logaddexp`."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 700)))
