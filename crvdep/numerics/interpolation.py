"""Adaptive piecewise Chebyshev interpolation, handed over to SciPy for evaluation and integration.

On each panel f ≈ Σ cₖ Tₖ, up to degree 10. A panel is halved until its last two cₖ are negligible.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from ..core.arrays import Array
from ..core.estimate import EPSILON, AccuracyError

DEGREE = 10  # SciPy holds powers of x, which lose digits as the degree grows
# Chebyshev points with both ends, so that no discontinuity hides between two panels.
POINTS = (1 + chebyshev.chebpts2(DEGREE + 1)) / 2
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * POINTS - 1, DEGREE)).T
_TOO_ROUGH = "a function is too rough to tabulate; check that it is finite and not noisy"


def _shifted_chebyshev(k: int) -> list[int]:
    """The coefficients of Tₖ(2x − 1), for k > 0."""
    return [(-1) ** (k + j) * 4**j * math.comb(k + j, 2 * j) * k // (k + j) for j in range(DEGREE + 1)]


_TO_POWERS = np.vstack([np.eye(1, DEGREE + 1), *map(_shifted_chebyshev, range(1, DEGREE + 1))])


def panel_points(edges: Array) -> Array:
    return edges[:-1, None] + np.diff(edges)[:, None] * POINTS


def through(edges: Array, values: Array) -> "scipy.interpolate.PPoly":
    """The piecewise polynomial that takes these values at `panel_points(edges)`."""
    powers = (values @ _TO_CHEBYSHEV) @ _TO_POWERS  # in this order: their product is ill-conditioned
    scales = np.vander(np.diff(edges), DEGREE + 1, increasing=True)
    return scipy.interpolate.PPoly((powers / scales).T[::-1], edges)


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
    left = edges[:-1]
    width = np.diff(edges)
    done_left = []
    done_values = []
    while len(left):
        most -= len(left)
        if most < 0:
            raise AccuracyError(_TOO_ROUGH)
        values = f(left[:, None] + width[:, None] * POINTS)
        if not np.isfinite(values).all():
            raise AccuracyError(_TOO_ROUGH)

        misfit = np.abs(values @ _TO_CHEBYSHEV[:, -2:]).max(axis=1)
        # Rounding the argument moves a steep function. This also ends the halving at a discontinuity.
        argument_error = np.maximum(4 * EPSILON * (1 + np.abs(left)), rtol / 100)
        noise = argument_error * np.ptp(values, axis=1) / width
        done = misfit <= rtol * np.abs(values).max(axis=1) + atol(left) + noise
        done_left.append(left[done])
        done_values.append(values[done])

        left = left[~done]
        half = width[~done] / 2
        left = np.concatenate([left, left + half])
        width = np.concatenate([half, half])
    left, order = np.unique(np.concatenate(done_left), return_index=True)
    return np.append(left, edges[-1]), np.concatenate(done_values)[order]


def tabulate(
    f: Callable[[Array], Array], edges: Array, *, rtol: float = 0.0, atol: float = 0.0
) -> "scipy.interpolate.PPoly":
    """A fast stand-in for f between the least and the greatest of `edges`."""
    return through(*resolve(f, edges, rtol=rtol, atol=lambda _: atol))
