"""Sums and products of numbers that are held as their logarithms."""

from typing import Any

import numpy as np

from ..core.arrays import Array


def log(x: Any) -> Any:
    """The logarithm, with log 0 = −∞ and no warning: an absent jump is an ordinary value here."""
    with np.errstate(divide="ignore"):
        return np.log(x)


def softplus(x: Array) -> Array:
    """log(1 + eˣ), several times as fast as `numpy.logaddexp`."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.minimum(np.abs(x), 700)))


def log_sum(terms: Array, axis: int) -> Array:
    """Several times as fast as SciPy's `logsumexp`, which would be most of the cost of a posterior."""
    top = terms.max(axis=axis, keepdims=True).clip(-1e300)
    return log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis)


def log_product(a: Array, b: Array) -> Array:
    """log(exp(a)ᵀ exp(b)): by one matrix product, and entry by entry where that underflows."""
    top_a, top_b = (x.max(axis=0).clip(-1e300) for x in (a, b))
    product = np.exp(a - top_a).T @ np.exp(b - top_b)
    result = log(product) + top_a[:, None] + top_b
    if (lost := product < 1e-250).any():
        lost &= np.isfinite(a).T.astype(float) @ np.isfinite(b) > 0
        for row in np.nonzero(lost.any(axis=1))[0]:
            result[row, lost[row]] = log_sum(a[:, row, None] + b[:, lost[row]], 0)
    return result
