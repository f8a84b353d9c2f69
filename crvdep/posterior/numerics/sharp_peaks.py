"""Many integrals ∫ e^ℓ(y) dy on one rule, where some of the ℓ have a peak that is narrower than the rule.

Such an ℓ is smooth, and only large. So it is interpolated by a polynomial through the nodes nearest its peak,
and the exponential of that is summed by the trapezoid rule on a grid of its own. The work does not grow with
the sharpness.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers

#: The nodes must resolve the peak of a Poisson likelihood with this count.
RESOLUTION = 12
_WIDEST = 0.22  # a wider peak is too far from a normal one for the grid
_SPACINGS = 1.4  # and one that spans this many nodes needs no grid
_STENCIL = np.arange(-4, 5)  # degree 8, since a large ℓ needs a small relative error
_DEGREE = len(_STENCIL) - 1
_DERIVATIVE = np.diag(np.arange(1.0, _DEGREE + 1), -1)  # of a row of coefficients
_GRID = np.linspace(-5.6, 5.6, 15)  # in the peak's widths: the tails beyond hold 2e-8 of a normal law
_NEWTON_STEPS = 3  # from the nearest node, and the grid need not be centred exactly


class Peaks(NamedTuple):
    """The sharp rows, each with a grid about its peak and the logarithms of its terms there."""

    rows: Integers
    places: Array
    log_terms: Array
    #: The nodes near each peak, and the weights with which they interpolate at each place of its grid.
    nodes: Integers
    interpolation: Array


def _sharp_rows(y: Array, logs: Array, tops: Integers) -> tuple[Integers, Array]:
    """The rows with a narrow peak and a whole stencil about it, and −ℓ″ there from three nodes."""
    middle = tops.clip(-_STENCIL[0], len(y) - 1 - _STENCIL[-1])
    three = middle[:, None] + np.arange(-1, 2)
    slopes = np.diff(np.take_along_axis(logs, three, axis=1)) / np.diff(y[three])
    curvature = 2 * (slopes[:, 0] - slopes[:, 1]) / (y[middle + 1] - y[middle - 1])
    spacing = (y[middle + _STENCIL[-1]] - y[middle + _STENCIL[0]]) / _DEGREE
    sharp = curvature * np.minimum(_SPACINGS * spacing, _WIDEST) ** 2 > 1
    rows = np.flatnonzero(sharp & (middle == tops))
    return rows, curvature[rows]


def _powers(x: Array) -> Array:
    """1, x, x², … along a new last axis."""
    return np.vander(x.ravel(), _DEGREE + 1, increasing=True).reshape(*x.shape, -1)


def _inverse_vandermonde(y: Array, middle: Integers) -> Array:
    """For each middle node, the matrix from values on its stencil to coefficients in y − y[middle]."""
    distinct, which = np.unique(middle, return_inverse=True)
    offsets = y[distinct[:, None] + _STENCIL] - y[distinct, None]
    return np.linalg.inv(_powers(offsets)).astype(float)[which]


def _summits(coefficients: Array, rough_curvature: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """The peak of each polynomial between `low` and `high`, by Newton's method, and its curvature."""
    first = coefficients @ _DERIVATIVE
    second = first @ _DERIVATIVE
    peak = np.zeros(len(low))
    for _ in range(_NEWTON_STEPS):
        powers = _powers(peak)
        curvature = np.maximum(-np.vecdot(powers, second), rough_curvature / 2)
        peak += np.vecdot(powers, first) / curvature
        peak = peak.clip(low, high)
    return peak, curvature


def sharp_peaks(y: Array, logs: Array, tops: Integers) -> Peaks | None:
    """For rows of ℓ at the nodes y, which are greatest in the columns `tops`. None if none is sharp."""
    rows, rough_curvature = _sharp_rows(y, logs, tops)
    if not len(rows):
        return None
    middle = tops[rows]
    nodes = middle[:, None] + _STENCIL
    top = logs[rows, middle]
    to_coefficients = _inverse_vandermonde(y, middle)
    coefficients = np.einsum("rjk,rk->rj", to_coefficients, logs[rows[:, None], nodes] - top[:, None])

    low, high = y[middle - 1] - y[middle], y[middle + 1] - y[middle]
    peak, curvature = _summits(coefficients, rough_curvature, low, high)
    width = curvature[:, None] ** -0.5
    grid = peak[:, None] + width * _GRID

    powers = _powers(grid)
    heights = np.einsum("rgj,rj->rg", powers, coefficients)
    heights = np.minimum(heights, heights[:, [len(_GRID) // 2]] + 1)  # a polynomial may rise again far out
    log_terms = top[:, None] + heights + np.log(width * (_GRID[1] - _GRID[0]))
    return Peaks(rows, y[middle, None] + grid, log_terms, nodes, powers @ to_coefficients)
