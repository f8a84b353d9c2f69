"""Composite Gauss–Legendre quadrature against a tabulated measure, for the kernels of Poisson counts.

The integrands are x^q e^(−ux) ρ(dx). The panels are narrow from x = 1/u, where the kernels begin to bend, to
past the last peak at x = q/u, and widen on both sides. They also break at the measure's landmarks and kinks.
"""

import math

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...marginals.atomic import AtomicTable
from ...marginals.table import Table
from ...numerics.logarithms import log
from ...numerics.quadrature import gauss_panels, graded
from .nodes import Needs

#: How far the small jumps' mean falls below the first bend of a kernel, before the rule ends.
#: With more, σ = 0.95 would pass the end of floats.
E_FOLDS = 32

_MOST_SIGMA = 0.96  # of a marginal of one's own, for the same reason
_MOST_LOG_MASS = 650  # the last panel overshoots. Times more mass, a load's floor of e⁻⁷⁰⁰ would count
_PANEL = 2.5  # in standard deviations of the narrowest peak
_MOST_PANELS = 20_000  # every pattern is summed over all the nodes
_STEEP = 20  # where a density falls by this factor within a panel, the table has lost its relative accuracy
_RETREAT = 3  # in z, over the order: how far the rule stays inside that point
_KINK = 1e-9  # a table halves its panels this far only at a kink


def _table_end(table: Table, order: int) -> float:
    """How far out the table keeps its digits. It moves with the order, so a result that leans on it fails."""
    *_, bulk_end, last_landmark = table.landmark_coordinates()
    intensities = table.intensity(table.edges)
    steep = (table.edges[:-1] >= last_landmark) & (intensities[1:] <= intensities[:-1] / _STEEP)
    end = table.edges[np.argmax(np.append(steep, True))]
    return end - min(_RETREAT, 8 * (end - bulk_end)) / order  # from order 8 on, it stays out of the bulk


def _kinks(table: Table) -> Array:
    """The first edge of each cluster of very narrow panels."""
    narrow = table.edges[:-1][np.diff(table.edges) < _KINK]
    return narrow[np.diff(narrow, prepend=-np.inf) > 1000 * _KINK]


def rule_edges(table: Table, needs: Needs) -> Array:
    """Panel edges on the table's axis: narrow panels from `start` to `stop`, and wider ones up to `end`."""
    if round(table.sigma, 6) > _MOST_SIGMA:
        raise AccuracyError(
            f"the marginal grows as x^(−1−σ) near 0, with σ = {table.sigma:.3g}, so part of its mass lies in "
            f"jumps too small for floats; a posterior needs σ ≤ {_MOST_SIGMA}"
        )
    axis = table.axis
    landmarks = table.landmark_coordinates()
    # The kernels begin to bend at x = 1/Σu above the lower end of the support.
    first_bend = axis.coordinate(np.logaddexp(log(axis.low), -needs.high - math.log(needs.d)))
    start = min(max(first_bend, table.edges[0]) if axis.low else first_bend, np.median(landmarks))
    if axis.high < math.inf:  # q events push a jump to within about 1/q of the upper end
        stop = max(start, 0) + math.log(needs.most) + 2
        end = table.edges[-1]
    else:
        past_last_peak = np.logaddexp(table.landmarks[0], math.log(1.5 * needs.most + 40) - needs.low)
        limit = _table_end(table, needs.order)
        stop = min(axis.coordinate(past_last_peak), limit)
        end = min(max(stop, landmarks[-1]), limit)
    width = _PANEL * needs.width
    if stop - start > _MOST_PANELS * width:
        raise AccuracyError(f"the posterior spreads over {stop - start:.0f} e-folds of jump sizes; raise a")
    narrowing = start + 2 * np.log(np.arange(1, 1 / needs.width + 1))  # q events peak at start + log q
    middle = np.r_[narrowing, np.arange(narrowing[-1], float(stop), width)]
    decay = 1 - table.sigma if table.sigma >= 0 else min(-table.sigma, 1)  # of the small jumps' mean, or mass
    below = start - graded(1.5, max(start - landmarks[0], 0) + E_FOLDS / decay, ratio=1.8)
    above = stop + graded(0.5, max(end - stop, 1))
    bulk = landmarks[len(landmarks) // 4 :]
    return np.unique(np.r_[below, middle[middle < stop], above, bulk, _kinks(table)].clip(max=end))


def rule(table: Table | AtomicTable, needs: Needs) -> tuple[Array, Array]:
    """The logarithms of the nodes and of their masses. Finitely many sizes are their own rule."""
    if not isinstance(table, Table):
        return np.log(table.sizes), np.log(table.masses)
    z, weights = gauss_panels(rule_edges(table, needs), needs.order)
    log_masses = table.log_intensity(z) + np.log(weights)
    kept = (-np.inf < log_masses) & (log_masses < _MOST_LOG_MASS)
    return table.axis.log_size(z[kept]), log_masses[kept]
