"""Adaptive Gauss quadrature that evaluates all its panels, of all its integrals, in one call.

On each panel ∫ f ≈ Σ wₖ f(xₖ). The gap to Lobatto's rule estimates the error, and a panel is halved until
that is small. SciPy's adaptive rules call the integrand point by point or panel by panel, and that overhead
would be most of the cost.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arrays import Array, Integers
from ..core.estimate import AccuracyError, Estimate

ORDER = 12  # exact to degree 23, so that a smooth panel is seldom halved
_PANEL_SHARE = 1 / 8  # of an integral's tolerance: only a few panels come near theirs
_NARROWEST = 1e-13  # relative width at which a panel's nodes begin to coincide
_INSET = 1e-13  # of Lobatto's end nodes, since the integrand may have no value on an edge
_legendre = cache(special.roots_legendre)


@cache  # not at import, since the roots load scipy.linalg
def _gauss_and_lobatto() -> tuple[Array, Array]:
    """Nodes on (0, 1), and weights for Gauss's value and for its gap to Lobatto's.

    Lobatto's rule sees the ends of a panel, and its nodes alternate with Gauss's, so a step cannot hide.
    """
    gauss, gauss_weights = special.roots_legendre(ORDER)
    inner, inner_weights = special.roots_jacobi(ORDER - 1, 1, 1)
    end_weight = 2 / (ORDER * (ORDER + 1))
    nodes = np.r_[gauss, inner, -1 + _INSET, 1 - _INSET]
    value = np.r_[gauss_weights, np.zeros(ORDER + 1)]
    gap = np.r_[gauss_weights, -inner_weights / (1 - inner**2), -end_weight, -end_weight]
    return (nodes + 1) / 2, np.stack([value, gap], axis=1) / 2


def integrate_rows(
    f: Callable[[Array, Integers], Array], edges: ArrayLike, *, rtol: float = 1e-12, atol: Array | float = 0.0
) -> tuple[Array, Array]:
    """One integral for each row of `edges`, from its least entry to its greatest, and their errors.

    `f(x, row)` gets a matrix of points and a column that says which integral each line belongs to.
    The edges must let the first panels see every peak.
    """
    nodes, weights = _gauss_and_lobatto()
    edges = np.sort(edges, axis=1)
    count = len(edges)
    row, panel = np.nonzero(edges[:, 1:] > edges[:, :-1])
    left = edges[row, panel]
    width = edges[row, panel + 1] - left
    total = np.zeros(count)
    error = np.zeros(count)
    most_panels = 20_000 + 200 * count  # noise would double them without end
    while len(row):
        values = f(left[:, None] + width[:, None] * nodes, row[:, None])
        value, gap = (values @ weights).T * width
        gap = np.abs(gap)

        tolerance = atol + rtol * np.abs(total + np.bincount(row, value, count))
        accurate = gap <= tolerance[row] * _PANEL_SHARE + 1e-300  # underflow leaves no digits to refine
        done = accurate | (width <= _NARROWEST * (1 + np.abs(left)))
        total += np.bincount(row[done], value[done], count)
        error += np.bincount(row[done], gap[done], count)
        if done.all():
            break

        row = row[~done]
        left = left[~done]
        half = width[~done] / 2
        if len(row) > most_panels or not np.isfinite(value).all():
            raise AccuracyError(
                "an integral did not converge; check that the model's functions are finite and "
                "piecewise smooth, or try less extreme parameters"
            )
        row = np.r_[row, row]
        left = np.r_[left, left + half]
        width = np.r_[half, half]
    return total, error


def integrate(
    f: Callable[[Array], Array], edges: ArrayLike, *, rtol: float = 1e-12, atol: float = 0.0
) -> Estimate:
    """The integral of an elementwise function between the least and the greatest of `edges`."""
    total, error = integrate_rows(lambda x, _: f(x), np.asarray(edges)[None], rtol=rtol, atol=atol)
    return Estimate(total[0], error[0])


def gauss_panels(edges: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights of a Gauss rule on each panel between sorted edges (along the last axis)."""
    nodes, weights = _legendre(order)
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    points = edges[..., :-1, None] + half * (nodes + 1)
    return points.reshape(shape), (half * weights).reshape(shape)


def graded(first: float, last: float, ratio: float = 2.0) -> Array:
    """Edges 0, first, first·ratio, … that reach `last`: for a function that varies fastest near 0."""
    steps = np.ceil(np.log(last / first) / np.log(ratio))
    return np.r_[0, first * ratio ** np.arange(max(1, steps + 1))]


def gauss_rows(edges: Array, order: int) -> tuple[Integers, Array, Array]:
    """A Gauss rule for each row of `edges`, all in one list: the row of each node, the node, and its weight.

    Edges that coincide make no panel, so rows may differ in their number of nodes.
    """
    edges = np.sort(edges)
    row, panel = np.nonzero(np.diff(edges))
    nodes, weights = gauss_panels(np.c_[edges[row, panel], edges[row, panel + 1]], order)
    return row.repeat(order), nodes.ravel(), weights.ravel()
