"""Power series whose coefficients are not negative, in logarithms: their exponentials and products.

The coefficients of Σ m[n] zⁿ = exp(Σ c[q] z^q) follow Panjer's recursion,

    |n| m[n] = Σ |q| c[q] m[n − q],  over 0 < q ≤ n,

where n and q may be vectors of powers, and |n| is the sum of n. No term is negative, so nothing cancels.
"""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache, reduce

import numpy as np
import scipy

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...numerics.laws import categorical
from ...numerics.logarithms import log, log_sum

TOO_UNLIKELY = "the counts are too unlikely under this prior for floats; check a and the exposures"
_E_FOLDS = 45  # a term this far below the largest is lost in rounding, even ten thousand of them
_UNDERFLOW = 1e-290  # a smaller coefficient may have lost terms that count
_RUN = 300  # two factors that each span this many e-folds have a product that does not underflow


def _product_places(shape: tuple[int, ...]) -> Integers:
    """For each pair of terms of a flattened table, the place of their product, or its size if outside."""
    size = math.prod(shape)
    powers = np.indices(shape).reshape(len(shape), size)
    inside = np.all(powers[:, :, None] + powers[:, None] < np.reshape(shape, (-1, 1, 1)), axis=0)
    places = np.add.outer(np.arange(size), np.arange(size))
    return np.where(inside, places, size).ravel()


def _panjer(c: Array) -> Array:
    """m from c, by the recursion over the leading axes. Each product is a convolution over the others."""
    if c.ndim == 0:
        return np.exp(c)
    leading = 1 + int(np.argmax(np.cumprod(c.shape) ** 2 >= c.size))  # about the root of the size
    outer, inner = c.shape[:leading], c.shape[leading:]
    size = math.prod(inner)
    places = _product_places(inner)
    weighted = c.reshape(*outer, size) * np.indices(outer).sum(axis=0)[..., None]

    m = np.zeros(weighted.shape)
    origin, *powers = np.ndindex(outer)
    m[origin] = _panjer(c[origin]).ravel()
    for n in powers:
        below = tuple(slice(k + 1) for k in n)
        earlier = m[below].reshape(-1, size)[::-1].copy()  # a reversed view would not go to BLAS
        products = weighted[below].reshape(-1, size).T @ earlier
        m[n] = np.bincount(places, products.ravel(), size + 1)[:size] / sum(n)
    return m.reshape(c.shape)


def _saddle(log_c: Array, focus: Array) -> Array:
    """log z at which the series, read as a compound Poisson law, has its mean Σ q c[q] z^q at `focus`."""
    present = np.isfinite(log_c)
    powers = np.argwhere(present).astype(float)
    logs = log_c[present]
    log_weighted = (log(powers) + logs[:, None]).T.copy()

    def residual_and_jacobian(log_z: Array) -> tuple[Array, Array]:
        terms = log_weighted + powers @ log_z
        log_means = log_sum(terms, 1)
        return log_means - np.log(focus), np.exp(terms - log_means[:, None]) @ powers

    # For each variable, the terms that hold no other. The search starts where the greatest of them is 1.
    alone = powers.sum(axis=1) == powers.T
    if not alone.any(axis=1).all():
        raise AccuracyError(TOO_UNLIKELY)
    start = [-np.max(logs[pure] / powers[pure, i]) for i, pure in enumerate(alone)]
    rough = {"xtol": 1e-5, "ftol": 1e-4}  # the saddle only sets a scale
    return scipy.optimize.root(residual_and_jacobian, start, jac=True, method="lm", options=rough).x


def log_exp_series(log_c: Array, focus: Array) -> Array:
    """The logarithms of the coefficients of exp(Σ c[q] z^q), with c[0] = 0.

    The variables are rescaled so that floats hold the coefficients near the powers `focus`. Far from
    there they may underflow to −∞.
    """
    tilt = np.tensordot(_saddle(log_c, focus), np.indices(log_c.shape), 1)
    longest_first = np.argsort(log_c.shape)[::-1]
    with np.errstate(over="ignore", invalid="ignore"):  # the caller checks what it needs
        c = np.exp(log_c + tilt)
        log_scale = -c.sum() / 2  # the first coefficient is as far below 1 as their sum is above
        c.flat[0] = log_scale
        m = _panjer(c.transpose(longest_first)).transpose(np.argsort(longest_first))
        return log(np.where(m > _UNDERFLOW, m, 0)) - log_scale - tilt


def log_exp_line(log_c: Array) -> Array:
    """`log_exp_series` in one variable, where every coefficient keeps its digits. c[0] is not used."""
    log_weighted = log_c[:0:-1] + np.log(np.arange(len(log_c) - 1, 0, -1))
    log_m = np.zeros(len(log_c))
    for n in range(1, len(log_m)):
        terms = log_weighted[-n:] + log_m[:n]
        top = terms.max()
        log_m[n] = top + math.log(np.exp(terms[terms > top - _E_FOLDS] - top).sum() / n)
    return log_m


def draw_patterns(
    log_c: Array, log_m: Array, n: Integers, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Panjer's recursion backwards: split each row of n into powers q, with the chance of their term in m[n].

    The result is the row that each q came from, and the q themselves.
    """
    log_weighted = log_c + log(np.indices(log_c.shape).sum(axis=0))
    remaining = np.ravel_multi_index(tuple(n.T), log_c.shape)
    owners, patterns = [remaining[:0]], [n[:0]]
    while remaining.any():  # powers are held as places in the flat table, which subtract as they do
        state = remaining.max()  # from the top down, so that no state comes twice
        rows = np.flatnonzero(remaining == state)
        below = tuple(slice(k + 1) for k in np.unravel_index(state, log_c.shape))
        terms = log_weighted[below] + np.flip(log_m[below])
        q = np.unravel_index(categorical(terms.reshape(1, -1), 0 * rows, rng), terms.shape)
        owners.append(rows)
        patterns.append(np.transpose(q))
        remaining[rows] -= np.ravel_multi_index(q, log_c.shape)
    return np.concatenate(owners), np.concatenate(patterns)


def _runs(logs: Array, slope: float) -> Iterator[tuple[int, float, Array]]:
    """Runs over which floats can hold a tilted sequence and its products, as (start, log-scale, values)."""
    logs = logs - slope * np.arange(len(logs))
    levels = (logs.max() - logs) // _RUN
    for start, stop in itertools.pairwise([0, *np.flatnonzero(levels[1:] != levels[:-1]) + 1, len(logs)]):
        yield start, logs[start], np.exp(logs[start:stop] - logs[start])


def log_convolve(a: Array, b: Array) -> Array:
    """The logarithms of the coefficients of a product, from the finite logarithms of its factors'."""
    longer = max(a, b, key=len)
    slope = (longer[-1] - longer[0]) / len(longer)  # a change of variable, which makes the runs long
    result = np.full(len(a) + len(b) - 1, -np.inf)
    for (i, log_scale_x, x), (j, log_scale_y, y) in itertools.product(_runs(a, slope), _runs(b, slope)):
        product = np.log(np.convolve(x, y)) + log_scale_x + log_scale_y
        part = result[i + j : i + j + len(product)]
        np.logaddexp(part, product, out=part)
    return result + slope * np.arange(len(result))


@lru_cache(maxsize=256)
def _log_stirling(q: int) -> Array:
    """The coefficients of (z + 1)(z + 2)…(z + q − 1), which are Stirling's numbers of the first kind."""
    logs = np.r_[0, np.full(q - 1, -np.inf)]
    for j in range(1, q):
        logs[: j + 1] = np.logaddexp(logs[: j + 1] + math.log(j), np.r_[-np.inf, logs[:j]])
    return logs


@lru_cache(maxsize=256)  # a fit tries many priors on the same counts
def log_rising_product(counts: tuple[int, ...]) -> Array:
    """The coefficients of Π z(z + 1)…(z + q − 1) over positive counts q, from its lowest power."""
    return reduce(log_convolve, map(_log_stirling, counts), np.zeros(1))


def log_series(a: Array) -> Array:
    """The coefficients of log(1 + a₁z + a₂z² + …), for many short series along the first axis."""
    weighted = np.zeros(a.shape)  # q times each coefficient
    for q in range(1, len(a)):
        weighted[q] = q * a[q] - np.einsum("j...,j...->...", weighted[1:q], a[q - 1 : 0 : -1])
    return (weighted.T / np.arange(len(a)).clip(1)).T


def exp_series(c: Array) -> Array:
    """The coefficients of exp(c₁z + c₂z² + …), for many short series along the first axis."""
    weighted = (c.T * np.arange(len(c))).T
    a = np.ones(c.shape)
    for q in range(1, len(c)):
        a[q] = np.einsum("j...,j...->...", weighted[1 : q + 1], a[q - 1 :: -1]) / q
    return a
