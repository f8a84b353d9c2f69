"""The logarithm of a smooth function, with its error, from a few costly and perhaps noisy values.

Between two nodes it is a polynomial through the nearest ones, in Newton's form,

    Σₖ f[x₀, …, xₖ] (x − x₀)…(x − xₖ₋₁).

The next two terms estimate the error of truncation, and Lagrange's weights carry the errors of the values.
Each interval takes the degree at which these two errors have the least sum.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON

_NODES = 10  # a polynomial of degree 7 at most, and two more terms to judge it
_SAFETY = 2.0  # the next two terms are a guess at the error, not a bound
_UNKNOWN = 1e12  # stands for an infinite error, or slope, where there are too few values to tell
_ROUNDING = 16 * EPSILON  # even an exact value has come through several operations


class Band(NamedTuple):
    """A logarithm, and how much greater it may be."""

    value: Array
    #: Through the lack of values: the error of truncation or of extrapolation.
    truncation: Array
    #: Through the errors of the values.
    noise: Array


_Interpolant = Callable[[Array], Band]
_Floats = tuple[float, ...]


class Surrogate:
    """Local polynomials through values at x. A value is −inf where the function is 0, and NaN if unknown."""

    def __init__(self, known: dict[float, tuple[float, float]]) -> None:
        self.nodes = np.array(sorted(known))
        self.values, errors = np.array([known[x] for x in self.nodes]).T
        #: Whether each node has a finite value.
        self.good = np.isfinite(self.values)
        #: Whether each interval has such values at both ends.
        self.spanned = self.good[:-1] & self.good[1:]
        self._x = self.nodes[self.good]
        self._y = self.values[self.good]
        self._errors = errors[self.good] + _ROUNDING * np.abs(self._y)

    def interval(self, x: Array) -> Integers:
        return np.clip(np.searchsorted(self.nodes, x) - 1, 0, len(self.nodes) - 2)

    def __call__(self, x: Array) -> Band:
        band = np.empty((3, len(x)))
        intervals = self.interval(x)
        for k in np.unique(intervals):
            inside = intervals == k
            estimate = self._interpolate if self.spanned[k] else self._extrapolate
            band[:, inside] = estimate(k, x[inside])
        return Band(*band)

    def _interpolate(self, k: int, x: Array) -> Band:
        low, high = self.nodes[k : k + 2]
        distances = np.maximum(low - self._x, self._x - high)  # 0 for the two ends, which so come first
        near = np.argsort(distances, kind="stable")[:_NODES]
        nodes, values, errors = (tuple(column[near].tolist()) for column in (self._x, self._y, self._errors))
        return _best_interpolant(nodes, values, errors)(x)

    def _extrapolate(self, k: int, x: Array) -> Band:
        """Past the last value, a fall goes on and a rise stops. The error allows for the opposite."""
        value = np.full(len(x), -np.inf)
        if np.all(self.values[k : k + 2] == -np.inf):
            return Band(value, 0 * x, 0 * x)
        upper = value.copy()
        right = int(np.searchsorted(self._x, self.nodes[k], side="right"))
        for last, before in ((right - 1, right - 2), (right, right + 1)):
            if 0 <= last < len(self._x):
                rise, fall = self._slopes(last, before)
                distance = np.abs(x - self._x[last])
                value = np.maximum(value, self._y[last] - fall * distance)
                upper = np.maximum(upper, self._y[last] + self._errors[last] + rise * distance)
        error = upper - value + np.log(2)  # a factor of 2, so that a gain also covers the loss of it all
        return Band(value, error, 0 * x)

    def _slopes(self, last: int, before: int) -> tuple[float, float]:
        """The rise beyond the errors, and the fall, per unit of x from `before` to `last`."""
        if not 0 <= before < len(self._x):
            return _UNKNOWN, 0.0
        step = self._y[last] - self._y[before]
        width = abs(self._x[last] - self._x[before])
        noise = self._errors[[last, before]].sum()
        return max(step - noise, 0) / width, max(-step, 0) / width


@lru_cache(maxsize=256)  # a new value leaves most intervals their neighbours
def _best_interpolant(at: _Floats, logs: _Floats, log_errors: _Floats) -> _Interpolant:
    """Between the first two nodes, the polynomial of any degree, in x or in expit(x), with the least error.

    Far out, the function is either linear in x or tends to a limit, as a series in exp(−|x|).
    """
    nodes, values, errors = np.array([at, logs, log_errors])
    ends = nodes[:2]
    low, high = ends

    def arch(x: Array) -> Array:
        """0 at the ends, and 1 in the middle."""
        return 4 * (x - low) * (high - x) / (high - low) ** 2

    def line(x: Array) -> Band:
        return Band(np.interp(x, ends, values[:2]), _UNKNOWN * arch(x), np.interp(x, ends, errors[:2]))

    # An interpolant is judged at the middle of the interval, on either axis.
    expit_middle = np.clip(special.logit(special.expit(ends).mean()), low, high)
    middles = np.array([ends.mean(), expit_middle])

    def error(interpolant: _Interpolant) -> float:
        band = interpolant(middles)
        return np.sum([band.truncation, band.noise])

    with np.errstate(all="ignore"):
        in_x = _newton(nodes, values, errors, in_expit=False)
        in_expit = _newton(nodes, values, errors, in_expit=True)
        best = min([line, *in_x, *in_expit], key=error)  # a NaN never beats the first
    # On one axis the error can crowd toward an end, so an arch keeps it up across the interval.
    at_middle = best(middles).truncation.max()

    def interpolant(x: Array) -> Band:
        value, truncation, noise = best(x)
        return Band(value, np.maximum(truncation, at_middle * arch(x)), noise)

    return interpolant


def _newton(nodes: Array, values: Array, errors: Array, in_expit: bool) -> list[_Interpolant]:
    """The polynomials through the first 2, 3, … nodes."""
    nodes = special.expit(nodes) if in_expit else nodes
    # Row k gives f[x₀, …, xₖ] = Σⱼ yⱼ / Πᵢ(xⱼ − xᵢ), in which the identity matrix skips i = j.
    gaps = nodes[:, None] - nodes + np.eye(len(nodes))
    to_differences = np.tril(1 / np.cumprod(gaps, axis=1).T)
    differences = to_differences @ (values - values[0])

    # A rule of thumb: a term counts for more, the further its node lies. In x that is judged against the span
    # of the nodes before it. In expit(x), where a line in x becomes a logarithm with a singularity nearby, it
    # is judged against the interval itself. The first two terms are never used.
    spans = np.maximum.accumulate(nodes) - np.minimum.accumulate(nodes)
    inner_spans = spans[1] if in_expit else np.roll(spans, 1)
    term_sizes = _SAFETY * np.abs(differences) * spans / inner_spans

    def through_first(n: int, x: Array) -> Band:
        x = special.expit(x) if in_expit else x
        basis = np.ones((n + 2, len(x)))
        np.cumprod(x - nodes[: n + 1, None], axis=0, out=basis[1:])
        value = values[0] + differences[:n] @ basis[:n]
        truncation = term_sizes[n : n + 2] @ np.abs(basis[n:])
        lagrange = to_differences[:n, :n].T @ basis[:n]
        return Band(value, truncation, errors[:n] @ np.abs(lagrange))

    return [partial(through_first, n) for n in range(2, len(nodes) - 1)]
