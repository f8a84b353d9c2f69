"""Quadrature for an integral over all of Rᵐ, whose integrand has one peak and tails that may be long."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy

from ..core.arrays import Array
from ..core.estimate import AccuracyError
from .quadrature import gauss_panels

#: The logarithm of the integrand at each row.
LogDensity = Callable[[Array], Array]
#: The same, and its gradients.
Slope = Callable[[Array], tuple[Array, Array]]
#: Points, and the logarithms of their weights.
Rule = tuple[Array, Array]

_STEP = 1e-4  # of a difference of gradients
_FLAT = 0.02  # the least curvature; a flatter top is found by the rules themselves
_FURTHEST = 1e9  # beyond this the integrand has lost its digits
_E_FOLDS = 22  # the fall at which a tail is cut, for seven digits
_THRIFT = 0.75  # the share of its order that a cell at the cut can do without
_PANEL = 0.9  # in the arcsinh of the distance
#: The integrands here bend where a coordinate is near its peak, or two are near each other.
_RAYS = {1: [[1], [-1]], 2: [[1, 0], [1, 1], [0, 1], [-1, 0], [-1, -1], [0, -1]]}


def curvature_at(slope: Slope, x: Array, least: float = _FLAT) -> Array:
    """Minus the Hessian, with no eigenvalue below `least`."""
    gradients = slope(x + _STEP * np.eye(len(x) + 1, len(x), -1))[1]
    rows = (gradients[0] - gradients[1:]) / _STEP
    values, vectors = np.linalg.eigh((rows + rows.T) / 2)
    return (vectors * np.maximum(values, least)) @ vectors.T


def find_peak(slope: Slope, start: Array) -> Array:
    def depth(x: Array) -> tuple[float, Array]:
        value, gradient = slope(x[None])
        return -max(value[0], -1e300), -gradient[0]

    hess, options = partial(curvature_at, slope, least=-math.inf), {"gtol": 1e-2, "maxiter": 100}
    return scipy.optimize.minimize(depth, start, jac=True, hess=hess, method="trust-exact", options=options).x


def profiles(
    log_f: LogDensity, centre: Array, rays: Array, e_folds: float, power: Any = 1
) -> tuple[Array, Array]:
    """Steps τ, and the fall at centre + sinh(τ)·ray for each ray. It is NaN where the tail has ended.

    The volume that a ray stands for grows as this `power` of the distance.
    """
    top, falls, going = log_f(centre[None])[0], [np.zeros(len(rays))], np.ones(len(rays), dtype=bool)
    for tau in itertools.count(_PANEL, _PANEL):
        falls.append(np.full(len(rays), np.nan))
        falls[-1][going] = np.minimum(top - log_f(centre + math.sinh(tau) * rays[going]), 1e4)
        going &= (falls[-1] < e_folds + power * tau) & (math.sinh(tau) * np.abs(rays).max(axis=1) < _FURTHEST)
        if not going.any():
            break
    return _PANEL * np.arange(len(falls), dtype=float), np.transpose(falls)


def sector_rule(log_f: LogDensity, centre: Array, curvature: Array) -> Callable[[int], dict[int, Rule]]:
    """For m = 1 or 2: a function from an order to parts of a rule, by the order that each part needs.

    Each sector between two rays has a product rule, in the arcsinh of the distance along each.
    """
    m = len(centre)
    rays = np.array(_RAYS[m]) * min(1, 1.5 / math.sqrt(np.linalg.eigvalsh(curvature)[-1]))
    taus, falls = profiles(log_f, centre, rays, _E_FOLDS)
    panels = np.isfinite(falls).sum(axis=1) - 1
    cells = []
    for sides in ([(k + j) % len(rays) for j in range(m)] for k in range(len(rays))):
        corners = np.indices(panels[sides] + 1).reshape(m, -1).T
        heights = log_f(centre + np.sinh(taus[corners]) @ rays[sides]) + taus[corners].sum(axis=1)
        heights = np.lib.stride_tricks.sliding_window_view(heights.reshape(panels[sides] + 1), (2,) * m)
        cells += [(sides, place, heights[place].max()) for place in np.ndindex(*panels[sides])]
    top = max(height for *_, height in cells)
    cells = [cell for cell in cells if cell[2] > top - _E_FOLDS]
    if any(math.sinh(taus[max(place)]) > _FURTHEST / 100 and x > top - _E_FOLDS / 2 for _, place, x in cells):
        raise AccuracyError("the tails of the posterior are too long for floats; raise a")

    def rule(order: int) -> dict[int, Rule]:
        parts = defaultdict(list)
        for sides, place, height in cells:
            own = math.ceil(order * (1 - _THRIFT * max(top - height - 2, 0) / _E_FOLDS))
            nodes, weights = gauss_panels(np.array([0, _PANEL]), own)
            grid = np.indices((own,) * m).reshape(m, -1).T
            tau = taus[list(place)] + nodes[grid]
            logs = np.log(weights[grid] * np.cosh(tau)).sum(axis=1) + np.linalg.slogdet(rays[sides])[1]
            parts[own].append(np.c_[logs, centre + np.sinh(tau) @ rays[sides]])
        return {own: (np.vstack(rows)[:, 1:], np.vstack(rows)[:, 0]) for own, rows in parts.items()}

    return rule
