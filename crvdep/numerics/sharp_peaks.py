"""Many integrals of e^ℓ(y) on one rule, where some of the ℓ have a peak that is narrower than the rule.

Such an ℓ is smooth, and only large. So it is interpolated by a polynomial through the nodes nearest its peak,
and the exponential of that is summed on a grid of its own. The work does not grow with the sharpness.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from ..core.arrays import Array, Integers

#: The nodes must resolve a peak of this many events.
RESOLUTION = 12
_WIDEST = 0.22  # a wider peak is too far from a normal one for the grid
_SPACINGS = 1.4  # and one that spans this many nodes needs no grid
_STENCIL = np.arange(-4, 5)
_GRID = np.linspace(-5.6, 5.6, 15)  # in the peak's widths
_NEWTON_STEPS = 3


class Peaks(NamedTuple):
    """The sharp rows, each with a grid about its peak and the logarithms of its terms there."""

    rows: Integers
    places: Array
    log_terms: Array
    #: The nodes near each peak, and the weights with which they interpolate at each place of its grid.
    nodes: Integers
    interpolation: Array


def sharp_peaks(y: Array, logs: Array, tops: Integers) -> Peaks:
    """For rows of ℓ at the nodes y, whose greatest values are in the columns `tops`."""
    middle = tops.clip(-_STENCIL[0], len(y) - 1 - _STENCIL[-1])
    three = middle[:, None] + np.arange(-1, 2)
    slopes = np.diff(np.take_along_axis(logs, three, axis=1)) / np.diff(y[three])
    curvature = 2 * (slopes[:, 0] - slopes[:, 1]) / (y[middle + 1] - y[middle - 1])
    spacing = (y[middle + _STENCIL[-1]] - y[middle + _STENCIL[0]]) / (len(_STENCIL) - 1)
    sharp = curvature * np.minimum(_SPACINGS * spacing, _WIDEST) ** 2 > 1
    rows = np.flatnonzero(sharp & (middle == tops))
    middle = middle[rows]
    nodes = middle[:, None] + _STENCIL

    distinct, which = np.unique(middle, return_inverse=True)
    offsets = y[distinct[:, None] + _STENCIL] - y[distinct, None]
    to_coefficients = np.linalg.inv(polynomial.polyvander(offsets, len(_STENCIL) - 1))[which]
    top = logs[rows, middle]
    coefficients = np.einsum("rjk,rk->jr", to_coefficients, logs[rows[:, None], nodes] - top[:, None])

    peak, bend = np.zeros(len(rows)), curvature[rows]
    first, second = (polynomial.polyder(coefficients, m) for m in (1, 2))
    for _ in range(_NEWTON_STEPS):
        bend = np.maximum(-polynomial.polyval(peak, second, tensor=False), curvature[rows] / 2)
        peak += polynomial.polyval(peak, first, tensor=False) / bend
        peak = peak.clip(y[middle - 1] - y[middle], y[middle + 1] - y[middle])

    width = bend[:, None] ** -0.5
    grid = peak[:, None] + width * _GRID
    powers = polynomial.polyvander(grid, len(_STENCIL) - 1)
    heights = np.einsum("rgj,jr->rg", powers, coefficients)
    heights = np.minimum(heights, heights[:, [len(_GRID) // 2]] + 1)  # a polynomial may rise again far out
    log_terms = top[:, None] + heights + np.log(width * (_GRID[1] - _GRID[0]))
    return Peaks(rows, y[middle, None] + grid, log_terms, nodes, powers @ to_coefficients)
