"""Composite Gauss–Legendre quadrature against a tabulated measure, for the kernels of Poisson counts.

The integrands are x^q e^(−ex) ρ(dx). The panels are narrow from x = 1/e, where the kernels begin to bend, to
past the last peak at x = q/e, and widen on both sides. They also break at the measure's landmarks and kinks.
"""

import math
from typing import Protocol

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...marginals.table import Table
from ...numerics.logarithms import log
from ...numerics.quadrature import gauss_panels
from .counts import Counts, count_edges
from .rule_kernel import RuleKernel

_STEEP = 20  # where a density falls by this factor within a panel, the table has lost its relative accuracy
_RETREAT = 3  # in z, over the order: how far the rule stays inside that point
_E_FOLDS = 36  # of the mean, below the first bend of a kernel: e⁻³⁶ is rounding
_MOST_SIGMA = 0.96  # with more, those e-folds reach jumps that floats do not hold
_PAST_PEAK = 1.5, 40  # the kernel of q events is negligible beyond e·x = 1.5q + 40
_KINK_WIDTH = 1e-9  # a table halves its panels this far only at a kink
_KINK_GAP = 1e-6  # narrow panels that lie closer together mark the same kink
_FAINT_LANDMARKS = 4  # the lowest, which hold too little of the second moment to need an edge


class FiniteSizes(Protocol):
    sizes: Array
    masses: Array


def _first_bend(table: Table, counts: Counts, marks: Array) -> float:
    """The coordinate at which a kernel begins to bend, or the middle of the measure if that is lower."""
    middle = marks[len(marks) // 2]
    if not counts.exposure.any():
        return middle
    axis = table.axis
    log_offset = -counts.slack - np.log(counts.exposure.sum())  # 1/e, from the start of the support
    bend = float(axis.coordinate(np.logaddexp(log(axis.low), log_offset)))
    if axis.low:
        bend = max(bend, table.edges[0])
    return min(middle, bend)


def _past_last_peak(table: Table, counts: Counts) -> float:
    """On a half-line, the coordinate beyond which every group's kernels are negligible."""
    smallest = math.exp(table.landmarks[0])

    def log_reach(events: int, exposure: float) -> float:
        if not exposure:
            return table.landmarks[-1]
        return math.log(smallest + np.polyval(_PAST_PEAK, events) / exposure) + counts.slack

    log_x = max(log_reach(*group) for group in zip(counts.shape, counts.exposure, strict=True))
    return float(table.axis.coordinate(np.array(log_x)))


def _table_end(table: Table, marks: Array, order: int) -> float:
    """How far out the table keeps its digits. It moves with the order, so a result that leans on it fails."""
    values = table.intensity(table.edges)
    past_bulk = table.edges[:-1] >= marks[-1]
    gentle = values[1:] > values[:-1] / _STEEP
    first_steep = np.argmax(np.append(past_bulk & ~gentle, True))  # the last edge, if no panel is steep
    end = table.edges[first_steep]
    retreat = min(_RETREAT, 8 * (end - marks[-2]))  # from order 8 on, it stays out of the bulk
    return end - retreat / order


def _kinks(table: Table) -> Array:
    narrow = table.edges[:-1][np.diff(table.edges) < _KINK_WIDTH]
    return narrow[np.diff(narrow, prepend=-np.inf) > _KINK_GAP]


def rule_edges(table: Table, counts: Counts) -> Array:
    """Panel edges on the table's axis: narrow panels from `start` to `stop`, and wider ones up to `end`."""
    if round(table.sigma, 6) > _MOST_SIGMA:
        raise AccuracyError(
            f"the marginal grows as x^(−1−σ) near 0, with σ = {table.sigma:.3g}, so part of its mass lies in "
            f"jumps too small for floats; a posterior needs σ ≤ {_MOST_SIGMA}"
        )
    marks = table.landmark_coordinates()
    start = _first_bend(table, counts, marks)
    if table.axis.high < math.inf:
        # On an interval, q events push a jump to within about 1/q of the upper end.
        stop = max(start, 0) + math.log(sum(counts.shape)) + 2
        end = table.edges[-1]
    else:
        stop = _past_last_peak(table, counts)
        end = min(max(stop, marks[-1]), _table_end(table, marks, counts.order))
    # The rate, in z, at which the mean of the small jumps dies away, or their mass if that is finite.
    decay = 1 - table.sigma if table.sigma >= 0 else min(-table.sigma, 1)
    below = max(start - marks[0], 0) + _E_FOLDS / decay
    above = max(end - stop, 1)
    edges = count_edges(counts.most, start, min(stop, end), below, above)
    return np.unique(np.r_[edges, marks[_FAINT_LANDMARKS:], _kinks(table)].clip(max=end))


def rule(table: Table | FiniteSizes, counts: Counts) -> tuple[Array, Array]:
    """The logarithms of the nodes and of their masses. Finitely many sizes are their own rule."""
    if not isinstance(table, Table):
        return np.log(table.sizes), np.log(table.masses)
    z, weights = gauss_panels(rule_edges(table, counts), counts.order)
    log_masses = table.log_intensity(z) + np.log(weights)
    positive = log_masses > -np.inf
    return table.axis.log_size(z[positive]), log_masses[positive]


def rule_kernel(table: Table, edges: Array, order: int, log_x: Array, log_chances: Array) -> RuleKernel:
    """Laws of a jump that the counts see through these panels on the table's axis."""
    return RuleKernel(log_x, log_chances, edges, order, table.axis.coordinate, table.axis.log_size)
