"""Sums Σₖ e^ℓ(k) over even nodes, which stand for ∫ e^ℓ(k) dk even where a peak falls between them.

Such an ℓ is smooth, and only large. So it is interpolated by a polynomial through the nodes about its peak,
and Gauss and Hermite's rule integrates the exponential of that. The work does not grow with the sharpness.
"""

import numpy as np
from numpy.polynomial import hermite_e, polynomial
from scipy import special

from ...core.arrays import Array, Integers

#: The nodes must resolve the peak of a Poisson likelihood with this count.
RESOLUTION = 12
#: Degree 8, since a large ℓ needs a small relative error.
STENCIL = np.arange(-4, 5)
_TO_POWERS = np.linalg.inv(np.vander(STENCIL, increasing=True))
_DEGREES = np.arange(1, 9)[:, None]
_POINTS, _WEIGHTS = (x[:, None] for x in hermite_e.hermegauss(7))


class SharpPeaks:
    """Of the rows of ℓ, which are greatest in the columns `tops`, those with a deviation under one node."""

    def __init__(self, logs: Array, tops: Integers) -> None:
        middle = tops.clip(STENCIL[-1], logs.shape[1] - 1 - STENCIL[-1])
        flat = np.arange(len(logs)) * logs.shape[1] + middle
        before, top, after = logs.ravel()[flat + np.arange(-1, 2)[:, None]]
        bend = 2 * top - before - after  # −ℓ″, which is one over the variance
        (self.rows,) = np.nonzero((bend > 1) & (middle == tops))
        #: The stencil of each, in a column.
        self.nodes = middle[self.rows] + STENCIL[:, None]
        top = top[self.rows]
        coefficients = _TO_POWERS @ (logs[self.rows, self.nodes] - top)
        slopes = coefficients[1:] * _DEGREES  # those of ℓ′, and of −ℓ″
        curvatures = -slopes[1:] * _DEGREES[:-1]
        bend = bend[self.rows]
        peak = (after - before)[self.rows] / (2 * bend)  # that of a parabola
        for _ in range(2):  # Newton's method
            curvature = np.maximum(polynomial.polyval(peak, curvatures, tensor=False), bend / 2)
            peak = np.clip(peak + polynomial.polyval(peak, slopes, tensor=False) / curvature, -1, 1)
        #: The rule's points about each middle node, and the logarithms of their terms.
        self.places = peak + _POINTS / np.sqrt(curvature)
        heights = polynomial.polyval(self.places, coefficients, tensor=False)
        heights = np.minimum(heights, heights[len(_POINTS) // 2] + 1)  # a polynomial may rise again far out
        self.log_terms = top + heights + _POINTS**2 / 2 + np.log(_WEIGHTS) - np.log(curvature) / 2

    def weights(self) -> Array:
        """Those on each stencil that give the mean of a smooth function under e^ℓ."""
        chances = special.softmax(self.log_terms, axis=0)
        moments = np.einsum("gr,grj->jr", chances, polynomial.polyvander(self.places, len(STENCIL) - 1))
        return _TO_POWERS.T @ moments

    def draw(self, rows: Integers, rng: np.random.Generator) -> Array:
        """A fractional node for each of these rows, from the normal law with the mean and variance of e^ℓ."""
        which = np.searchsorted(self.rows, rows)
        chances = special.softmax(self.log_terms, axis=0)
        mean = np.sum(chances * self.places, axis=0)
        sd = np.sqrt(np.sum(chances * (self.places - mean) ** 2, axis=0))
        return self.nodes[STENCIL[-1], which] + rng.normal(mean[which], sd[which])
