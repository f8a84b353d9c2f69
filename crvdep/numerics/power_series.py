"""Power series whose coefficients are not negative, in logarithms: their exponentials and products."""

import itertools
import math
from typing import Any

import numpy as np
import scipy

from ..core.arrays import Array
from ..core.estimate import AccuracyError
from .laws import choose
from .logarithms import log, log_sum

_E_FOLDS = 45  # a term this far below the largest is lost in rounding, even ten thousand of them
_FLAT = 100  # e-folds from 1 within which `_flat_line` takes its factors
_PIECE = 300  # two factors that each span this many e-folds have a product that does not underflow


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

    alone = powers.sum(axis=1) == powers.T
    if not alone.any(axis=1).all():
        raise AccuracyError(
            "the counts are too unlikely under this prior for floats; check a and the exposures"
        )
    start = [-np.max(logs[own] / powers[own, i]) for i, own in enumerate(alone)]
    return scipy.optimize.root(miss, start, jac=True, method="lm", options={"xtol": 1e-5, "ftol": 1e-4}).x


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


def _flat_line(weighted: Array) -> Array:
    """Where the factors are of like size, floats can hold every term that counts: ten times as fast."""
    m, log_m, scale = np.ones(len(weighted) + 1), np.zeros(len(weighted) + 1), 0.0
    for n in range(1, len(m)):
        m[n] = weighted[-n:] @ m[:n] / n
        log_m[n] = scale + math.log(m[n])
        if m[n] > 1e50:
            scale, m[: n + 1] = log_m[n], (m[: n + 1] / m[n]).clip(1e-200)
    return log_m


def log_exp_line(log_c: Array) -> Array:
    """The same in one variable, where every coefficient can keep its digits. c[0] is not used."""
    weighted, log_m = log_c[:0:-1] + np.log(np.arange(len(log_c) - 1, 0, -1)), np.zeros(len(log_c))
    powers = np.arange(len(log_c))
    long = len(log_c) > 2 and np.isfinite(weighted).all()
    slope = (weighted[0] - weighted[-1]) / (len(weighted) - 1) if long else 0.0
    if np.all(np.abs(level := weighted - slope * powers[:0:-1]) < _FLAT):
        return _flat_line(np.exp(level)) + slope * powers
    for n in range(1, len(log_c)):
        terms = weighted[-n:] + log_m[:n]
        top = terms.max()
        log_m[n] = top + math.log(np.exp(terms[terms > top - _E_FOLDS] - top).sum() / n)
    return log_m


def draw_patterns(log_c: Array, log_m: Array, n: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    """Panjer's recursion backwards: split each row of n into powers q, with the chance of their term in m[n].

    The result is the row that each q came from, and the q themselves.
    """
    weighted = log_c + log(np.indices(log_c.shape).sum(axis=0))
    weighted.flat[0] = -np.inf
    left = np.ravel_multi_index(n.T, log_c.shape)
    owners, patterns = [left[:0]], [left[:0]]
    while (state := left.max(initial=0)) > 0:  # from the top down, so that no state comes twice
        here, (rows,) = np.unravel_index(state, log_c.shape), np.nonzero(left == state)
        terms = weighted[tuple(slice(k + 1) for k in here)] + log_m[tuple(slice(k, None, -1) for k in here)]
        q = np.unravel_index(choose(terms.reshape(1, -1), 0 * rows, rng), terms.shape)
        owners.append(rows)
        patterns.append(np.ravel_multi_index(q, log_c.shape))
        left[rows] -= patterns[-1]
    return np.concatenate(owners), np.transpose(np.unravel_index(np.concatenate(patterns), log_c.shape))


def _pieces(logs: Array) -> list[tuple[int, float, Array]]:
    """Runs over which floats can hold a sequence and its products: the start, the scale and the values."""
    starts = np.r_[0, 1 + np.nonzero(np.diff(logs // _PIECE))[0]]
    runs = np.split(logs, starts[1:])
    return [(start, run.max(), np.exp(run - run.max())) for start, run in zip(starts, runs, strict=True)]


def log_convolve(a: Array, b: Array) -> Array:
    """The logarithms of the coefficients of a product, from the finite logarithms of its factors'."""
    longer = max(a, b, key=len)
    slope = (longer[-1] - longer[0]) / len(longer)  # a change of variable, which makes the runs long
    a, b = (x - slope * np.arange(len(x)) for x in (a, b))
    out = np.full(len(a) + len(b) - 1, -np.inf)
    for (i, first, x), (j, second, y) in itertools.product(_pieces(a), _pieces(b)):
        part = out[i + j : i + j + len(x) + len(y) - 1]
        np.logaddexp(part, np.log(np.convolve(x, y)) + first + second, out=part)
    return out + slope * np.arange(len(out))


def log_series(a: Array) -> Array:
    """The coefficients of log(1 + a₁z + a₂z² + …), for many short series along the first axis."""
    slopes = np.zeros(a.shape)  # q times each coefficient
    for q in range(1, len(a)):
        slopes[q] = q * a[q] - np.einsum("j...,j...->...", slopes[1:q], a[q - 1 : 0 : -1])
    return (slopes.T / np.arange(len(a)).clip(1)).T


def exp_series(c: Array) -> Array:
    """The coefficients of exp(c₁z + c₂z² + …), for many short series along the first axis."""
    slopes = (c.T * np.arange(len(c))).T
    a = np.ones(c.shape)
    for q in range(1, len(c)):
        a[q] = np.einsum("j...,j...->...", slopes[1 : q + 1], a[q - 1 :: -1]) / q
    return a
