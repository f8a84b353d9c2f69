"""Adaptive piecewise polynomials, handed over to SciPy for evaluation and integration."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev
from scipy.interpolate import PPoly

from .estimate import EPSILON, AccuracyError, Array

DEGREE = 10
# Chebyshev points with both ends, so that no jump hides between two panels.
POINTS = (1 + chebyshev.chebpts2(DEGREE + 1)) / 2
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * POINTS - 1, DEGREE)).T
_TO_POWERS = np.array(
    [
        np.pad(Chebyshev.basis(k, domain=[0, 1]).convert(kind=Polynomial).coef, (0, DEGREE - k))
        for k in range(DEGREE + 1)
    ]
)


def panel_points(edges: Array) -> Array:
    return edges[:-1, None] + np.diff(edges)[:, None] * POINTS


def through(edges: Array, values: Array) -> PPoly:
    """The piecewise polynomial that takes these values at `panel_points(edges)`."""
    # Two products, in this order: their combination is ill-conditioned.
    powers = (values @ _TO_CHEBYSHEV) @ _TO_POWERS / np.diff(edges)[:, None] ** np.arange(DEGREE + 1)
    return PPoly(powers.T[::-1], edges)


def resolve(
    f: Callable[[Array], Array],
    edges: Array,
    *,
    rtol: float,
    atol: Callable[[Array], Array | float],
    most: int = 200_000,
) -> tuple[Array, Array]:
    """Halve panels, `most` in all, until a polynomial fits f on each. Gives the edges, and f on each."""
    edges = np.unique(edges)
    left, width = edges[:-1], np.diff(edges)
    lefts, samples = [], []
    while len(left):
        most -= len(left)
        if most < 0 or not np.isfinite(values := f(left[:, None] + width[:, None] * POINTS)).all():
            raise AccuracyError("a function is too rough to tabulate; check that it is finite and not noisy")
        misfit = np.abs(values @ _TO_CHEBYSHEV[:, -2:]).max(axis=1)
        # Rounding the argument moves a steep function. This also ends the halving at a jump.
        noise = np.maximum(4 * EPSILON * (1 + np.abs(left)), rtol / 100) * np.ptp(values, axis=1) / width
        done = misfit <= rtol * np.abs(values).max(axis=1) + atol(left) + noise
        lefts.append(left[done])
        samples.append(values[done])
        left, width = left[~done], width[~done] / 2
        left, width = np.r_[left, left + width], np.r_[width, width]
    left, order = np.unique(np.concatenate(lefts), return_index=True)
    return np.r_[left, edges[-1]], np.concatenate(samples)[order]


def tabulate(f: Callable[[Array], Array], edges: Array, *, rtol: float = 0.0, atol: float = 0.0) -> PPoly:
    """A fast stand-in for f between the least and the greatest of `edges`."""
    return through(*resolve(f, edges, rtol=rtol, atol=lambda _: atol))
