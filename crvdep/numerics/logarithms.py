"""Sums and products of numbers that are held as their logarithms: log Σ eˣ = m + log Σ eˣ⁻ᵐ, m = max x."""

from collections.abc import Sequence
from typing import overload

import numpy as np

from ..core.arrays import Array

#: Stands for log 0 where −∞ would give NaN. Sums and multiples of it are still floats.
LOG_ZERO = -1e200
#: A smaller number is about to underflow.
LOG_TINY = -700
_UNDERFLOW = 1e-250  # a sum below this may have lost terms that count


@overload
def log(x: float) -> float: ...
@overload
def log(x: np.ndarray | Sequence[float]) -> Array: ...
@np.errstate(divide="ignore")
def log(x: float | np.ndarray | Sequence[float]) -> float | Array:
    """The logarithm, with log 0 = −∞ and no warning: a weight of zero is an ordinary value here."""
    return np.log(x)


def exp(x: Array) -> Array:
    """The exponential, kept within floats with room for the sums that follow. Underflow is slow too."""
    return np.exp(np.minimum(np.maximum(x, LOG_TINY), 680))


def softplus(x: Array) -> Array:
    """log(1 + eˣ), several times as fast as `numpy.logaddexp`."""
    distance = np.minimum(np.abs(x), -LOG_TINY)  # an exponential is slow where it underflows
    return np.maximum(x, 0) + np.log1p(np.exp(-distance))


def log_sum(terms: Array, axis: int) -> Array:
    """log Σ exp(terms), several times as fast as SciPy's `logsumexp`."""
    top = terms.max(axis=axis, keepdims=True, initial=LOG_ZERO)
    return log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis)


def log_product(a: Array, b: Array) -> Array:
    """log(exp(a)ᵀ exp(b)): by one matrix product, and entry by entry where that underflows."""
    top_a = a.max(axis=0, initial=LOG_ZERO)
    top_b = b.max(axis=0, initial=LOG_ZERO)
    product = np.exp(a - top_a).T @ np.exp(b - top_b)
    result = log(product) + top_a[:, None] + top_b
    lost = product < _UNDERFLOW
    if lost.any():
        nonzero_terms = np.isfinite(a).T.astype(float) @ np.isfinite(b)
        lost &= nonzero_terms > 0
        for row in np.flatnonzero(lost.any(axis=1)):
            result[row, lost[row]] = log_sum(a[:, row, None] + b[:, lost[row]], 0)
    return result
