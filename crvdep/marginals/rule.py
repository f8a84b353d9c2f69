"""Quadrature against a tabulated measure, for the kernels of Poisson counts."""

import math
from typing import Any

import numpy as np

from ..core.arrays import Array
from ..numerics.logarithms import log
from ..numerics.quadrature import gauss_panels
from .counts import Counts, count_edges
from .kernels import RuleKernel
from .table import Table

_STEEP = 20  # where a density falls by this factor within a panel, the table has lost its relative accuracy
_RETREAT = 3  # in z, over the order: how far the rule stays inside that point
_E_FOLDS = 36  # of the mean, below the first bend of a kernel: e⁻³⁶ is rounding
_PAST_PEAK = 1.5, 40  # the kernel of q events is negligible beyond e·x = 1.5q + 40
_CROWDED, _APART = 1e-9, 1e-6  # panels this narrow mark a kink, and kinks this far apart are two


def _table_end(table: Table, marks: Array, order: int) -> float:
    """How far out the table keeps its digits. It moves with the order, so a result that leans on it fails."""
    values = table.intensity(table.edges)
    steep = (table.edges[:-1] >= marks[-1]) & ~(values[1:] > values[:-1] / _STEEP)
    end = table.edges[np.argmax(np.append(steep, True))]
    return end - min(_RETREAT, 8 * (end - marks[-2])) / order


def rule_edges(table: Table, counts: Counts) -> Array:
    """Panel edges on the table's axis."""
    axis = table.axis
    exposure, shape, order, slack, _ = counts
    marks = axis.coordinate(table.landmarks).clip(*table.edges[[0, -1]])
    start = marks[len(marks) // 2]
    if exposure.any():
        bend = axis.coordinate(np.logaddexp(log(axis.low), -slack - np.log(exposure.sum())))
        start = min(start, max(float(bend), table.edges[0] if axis.low else -math.inf))
    decay = 1 - table.sigma if table.sigma >= 0 else min(-table.sigma, 1)
    below = max(start - marks[0], 0) + _E_FOLDS / decay
    if axis.high < math.inf:
        stop, end = max(start, 0) + math.log(sum(shape)) + 2, table.edges[-1]
    else:
        least = math.exp(table.landmarks[0])
        needed = max(
            math.log(least + np.polyval(_PAST_PEAK, size) / e) + slack if e else table.landmarks[-1]
            for size, e in zip(shape, exposure, strict=True)
        )
        stop = float(axis.coordinate(np.array(needed)))
        end = min(max(stop, marks[-1]), _table_end(table, marks, order))
    edges = count_edges(counts.most, start, min(stop, end), below, max(end - stop, 1))
    crowded = table.edges[:-1][np.diff(table.edges) < _CROWDED]
    kinks = crowded[np.diff(crowded, prepend=-np.inf) > _APART]
    return np.unique(np.r_[edges, marks[4:], kinks].clip(max=end))


def rule(table: Any, counts: Counts) -> tuple[Array, Array]:
    """The logarithms of the nodes and of their masses. Finitely many sizes are their own rule."""
    if not isinstance(table, Table):
        return np.log(table.sizes), np.log(table.masses)
    z, weights = gauss_panels(rule_edges(table, counts), counts.order)
    log_masses = table.log_intensity(z) + np.log(weights)
    return table.axis.log_size(z[log_masses > -np.inf]), log_masses[log_masses > -np.inf]


def rule_kernel(table: Table, edges: Array, order: int, log_x: Array, log_chances: Array) -> RuleKernel:
    """Laws of a jump that the counts see through these panels on the table's axis."""
    return RuleKernel(log_x, log_chances, edges, order, table.axis.coordinate, table.axis.log_size)
