"""The exponential of a power series in several variables whose coefficients are not negative."""

import math

import numpy as np
from scipy import optimize

from .counts import log_sum
from .estimate import Array
from .special import log


def _panjer(c: Array) -> Array:
    """|k| m[k] = Σ |j| c[j] ∗ m[k − j] over the leading axes, where ∗ convolves the others."""
    if c.ndim == 0:
        return np.exp(c)
    split = 1 + int(np.argmax(np.cumprod(c.shape) ** 2 >= c.size))
    outer, inner = c.shape[:split], c.shape[split:]
    size = math.prod(inner)
    # Where the product of two inner terms belongs; the place `size` takes those that fall outside.
    powers = np.indices(inner).reshape(len(inner), size)
    fits = np.all(powers[:, :, None] + powers[:, None] < np.reshape(inner, (-1, 1, 1)), axis=0)
    place = np.where(fits, np.add.outer(np.arange(size), np.arange(size)), size).ravel()
    weighted = c.reshape(*outer, size) * np.indices(outer).sum(axis=0)[..., None]
    m = np.zeros(weighted.shape)
    m[(0,) * split] = _panjer(c[(0,) * split]).ravel()
    for k in list(np.ndindex(outer))[1:]:
        left = weighted[tuple(slice(i + 1) for i in k)].reshape(-1, size)
        right = m[tuple(slice(i, None, -1) for i in k)].reshape(-1, size)
        m[k] = np.bincount(place, (left.T @ right.copy()).ravel(), size + 1)[:size] / sum(k)
    return m.reshape(c.shape)


def _saddle(log_c: Array, focus: Array) -> Array:
    """log z at which the series, read as a compound Poisson law, has its mean at `focus`."""
    powers, logs = np.argwhere(np.isfinite(log_c)).astype(float), log_c[np.isfinite(log_c)]
    weighted = (log(powers) + logs[:, None]).T.copy()

    def miss(log_z: Array) -> tuple[Array, Array]:
        terms = weighted + powers @ log_z
        means = log_sum(terms, 1)
        return means - np.log(focus), np.exp(terms - means[:, None]) @ powers

    start = [-np.max(logs[own] / powers[own, i]) for i, own in enumerate(powers.sum(axis=1) == powers.T)]
    return optimize.root(miss, start, jac=True, method="lm", options={"xtol": 1e-5, "ftol": 1e-4}).x


def log_exp_series(log_c: Array, focus: Array) -> Array:
    """The logarithms of the coefficients of exp(Σ c[q] z^q), with c[0] = 0.

    The variables are rescaled so that floats hold the coefficients near the powers `focus`. Far from
    there they may underflow to −∞.
    """
    tilt = np.tensordot(_saddle(log_c, focus), np.indices(log_c.shape), 1)
    longest_first = np.argsort(log_c.shape)[::-1]
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks what it needs
        c = np.exp(log_c + tilt)
        c.flat[0] = scale = -c.sum() / 2
        m = _panjer(c.transpose(longest_first)).transpose(np.argsort(longest_first))
        return log(np.where(m > 1e-290, m, 0)) - scale - tilt
