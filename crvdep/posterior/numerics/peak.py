"""Quadrature for an integral over all of Rᵐ, whose integrand has one peak and tails that may be long.

Rays from the peak cut the space into sectors. In the sector between the rays r₁, …, rₘ,

    x = peak + Σ sinh(τₖ) rₖ,    dx = |det r| Π cosh(τₖ) dτ,

which makes even a power tail fall exponentially. Each cell of a grid in τ gets a product of Gauss rules.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...numerics.quadrature import gauss_panels

#: The logarithm of the integrand at each row.
LogDensity = Callable[[Array], Array]
#: Points, and the logarithms of their weights.
Rule = tuple[Array, Array]

TAILS_TOO_LONG = "the tails of the posterior are too long for floats; raise a"

_FURTHEST = 1e9  # beyond this the integrand has lost its digits
_E_FOLDS = 22  # the fall at which a tail is cut, for seven digits
_DEEPEST = 1e4  # stands for a greater or an infinite fall
_ORDER_SAVED = 0.75  # the share of its order that a cell at the cut can do without
_FULL_ORDER = 2  # e-folds below the greatest cell within which no order is saved
_PANEL = 0.9  # in τ: each panel reaches about 2.5 times as far as the last
_RAY_LENGTH = 1.5  # in the peak's least width, so that the first panel resolves it
#: The integrands here bend where a coordinate is near its peak, or two are near each other.
_RAYS = {1: [[1], [-1]], 2: [[1, 0], [1, 1], [0, 1], [-1, 0], [-1, -1], [0, -1]]}


def profiles(
    log_f: LogDensity, centre: Array, rays: Array, e_folds: float, power: Array | float = 1
) -> tuple[Array, Array]:
    """Steps τ, and the fall at centre + sinh(τ)·ray for each ray. It is NaN where the tail has ended.

    The volume that a ray stands for grows as this `power` of the distance.
    """
    top = log_f(centre[None])[0]
    if top == -math.inf:
        raise AccuracyError("the data are too unlikely under this prior for floats; try less dependence")
    lengths = np.abs(rays).max(axis=1)
    falls = [np.zeros(len(rays))]
    going = np.ones(len(rays), dtype=bool)
    tau = 0.0
    while going.any():
        tau += _PANEL
        distance = math.sinh(tau)
        fall = np.full(len(rays), np.nan)
        fall[going] = np.minimum(top - log_f(centre + distance * rays[going]), _DEEPEST)
        falls.append(fall)
        going &= fall < e_folds + power * tau
        going &= distance * lengths < _FURTHEST
    return _PANEL * np.arange(len(falls), dtype=float), np.transpose(falls)


class _Cell(NamedTuple):
    #: The sides of its sector.
    rays: Array
    #: τ at the corner nearest the peak.
    corner: Array
    #: The logarithm of the integrand in τ, at the corner where it is greatest.
    height: float


def _cells(log_f: LogDensity, centre: Array, rays: Array) -> list[_Cell]:
    """The cells of every sector, out to where the tails along its sides end."""
    m = len(centre)
    taus, falls = profiles(log_f, centre, rays, _E_FOLDS)
    panels = np.isfinite(falls).sum(axis=1) - 1
    cells = []
    for first in range(len(rays)):
        sides = (first + np.arange(m)) % len(rays)  # the rays go round in order, so neighbours bound a sector
        shape = panels[sides] + 1
        corners = taus[np.indices(shape).reshape(m, -1).T]
        heights = log_f(centre + np.sinh(corners) @ rays[sides]) + corners.sum(axis=1)
        by_cell = np.lib.stride_tricks.sliding_window_view(heights.reshape(shape), (2,) * m)
        for place in np.ndindex(*panels[sides]):
            cells.append(_Cell(rays[sides], taus[list(place)], by_cell[place].max()))
    return cells


def _cell_rule(cell: _Cell, centre: Array, order: int) -> Array:
    """A row for each point: the logarithm of its weight, then its coordinates."""
    m = len(centre)
    nodes, weights = gauss_panels(np.array([0, _PANEL]), order)
    grid = np.indices((order,) * m).reshape(m, -1).T
    tau = cell.corner + nodes[grid]
    log_weights = np.log(weights[grid] * np.cosh(tau)).sum(axis=1) + np.linalg.slogdet(cell.rays)[1]
    return np.c_[log_weights, centre + np.sinh(tau) @ cell.rays]


def sector_rule(log_f: LogDensity, centre: Array, curvature: Array) -> Callable[[int], dict[int, Rule]]:
    """For m = 1 or 2: a function from an order to parts of a rule, by the order that each part needs."""
    greatest_curvature = np.linalg.eigvalsh(curvature)[-1]
    rays = np.array(_RAYS[len(centre)]) * min(1, _RAY_LENGTH / math.sqrt(greatest_curvature))
    cells = _cells(log_f, centre, rays)
    top = max(cell.height for cell in cells)
    cells = [cell for cell in cells if cell.height > top - _E_FOLDS]
    # Far out, a cell that still has half the e-folds of the peak shows a tail that the rule would cut off.
    remote = [cell for cell in cells if math.sinh(cell.corner.max()) > _FURTHEST / 100]
    if any(cell.height > top - _E_FOLDS / 2 for cell in remote):
        raise AccuracyError(TAILS_TOO_LONG)

    def rule(order: int) -> dict[int, Rule]:
        parts = defaultdict(list)
        for cell in cells:
            saved = _ORDER_SAVED * max(top - cell.height - _FULL_ORDER, 0) / _E_FOLDS
            needed = math.ceil(order * (1 - saved))
            parts[needed].append(_cell_rule(cell, centre, needed))
        tables = {needed: np.vstack(rows) for needed, rows in parts.items()}
        return {needed: (table[:, 1:], table[:, 0]) for needed, table in tables.items()}

    return rule
