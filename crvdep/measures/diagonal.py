"""Monotone transport along the diagonal: from the summed jump to d times the marginal jump.

With U₊ the tail of the summed jump and U that of the marginal, its cost for one coordinate is the gap

    ∫₀ʳ (U₊⁻¹(t)/d − U⁻¹(t))² dt.

Here are three ways to compute it. They use G(r) = ∫₀ʳ U⁻¹(t) dt and excess(x) = ∫ₓ^∞ U(u) du, and call a
value of a tail a level.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from ..core.arrays import Array
from ..core.estimate import EPSILON, Estimate, clamp
from ..marginals.table import Table
from ..models.base import Model
from ..numerics.interpolation import tabulate
from ..numerics.logarithms import LOG_TINY
from ..numerics.quadrature import graded, integrate

_BELOW_LANDMARKS = 20  # G is needed this far, in log size, below the marginal's own small jumps
_LEVEL_MARGIN = 10  # in log level: U₊ may be d times U, and d is at most 10,000
_TRAPEZOID_STEPS = (16, 32, 64)  # nodes for each unit of t; the first serves d ≤ 10
_SHORT_RANGE = 1e-3  # of x: over so little, Simpson's rule is exact to rounding


def log_edges(model: Model) -> Array:
    """Quadrature edges in log(s/d) that cover every summed jump that matters."""
    landmarks = model.marginal.table.landmarks
    return np.concatenate([landmarks[:1] - math.log(model.d), landmarks])


def _log_size_range(table: Table) -> Array:
    """The least and the greatest log U⁻¹(r) at which G is needed."""
    return table.landmarks[[0, -1]] - [_BELOW_LANDMARKS, 0]


@lru_cache(maxsize=32)
def _tabulated_g(table: Table) -> Callable[[Array], Array]:
    """G, over every level that a summed jump can have. One interpolant serves all models."""
    high, low = table.tail(_log_size_range(table))
    edges = np.linspace(math.log(low) - _LEVEL_MARGIN, math.log(high) + _LEVEL_MARGIN, 64)
    interpolant = tabulate(lambda log_r: table.integrated_inverse(np.exp(log_r)), edges, rtol=table.rtol)
    least, most = np.exp(edges[[0, -1]])

    def g(level: Array) -> Array:
        inside = np.minimum(np.maximum(level, least), most)  # faster than np.clip
        return interpolant(np.log(inside))

    return g


def _direct_g(table: Table, level: Array) -> Array:
    """G for a smooth table that serves too few models to repay an interpolant, or even its own inverse.

    G(r) is the least of ry + excess(y), so two Newton steps from the table's edges find y well enough.
    They are taken in z, the table's own coordinate.
    """
    low, high = table.axis.coordinate(_log_size_range(table))
    inner_edges = table.edges[(low < table.edges) & (table.edges < high)]
    knots = np.concatenate([[high], inner_edges[::-1], [low]])
    tails = table.tail_at(knots)

    log_r = np.log(np.clip(level, tails[0], tails[-1]))
    z = np.interp(log_r, np.log(tails), knots)
    for _ in range(2):
        tail = table.tail_at(z)
        z += (np.log(tail) - log_r) * tail / table.intensity(z)

    log_y = table.axis.log_size(z)
    return level * np.exp(log_y) + table.excess(log_y)


@lru_cache(maxsize=256)
def _trapezoid(table: Table, d: int, steps: int) -> tuple[Array, Array, Array]:
    """The nodes x = c·exp(t − e⁻ᵗ) of a double exponential rule, two rows of weights, and excess(x).

    The first row gives 2∫ dx, and the second its change from the rule with every other node.
    """
    landmarks = table.landmarks
    t = np.arange(-5 * steps, 8 * steps) / steps
    log_centre = landmarks[len(landmarks) // 2] - math.log(d) / 2
    log_x = log_centre + t - np.exp(-t)

    rule = 2 * np.exp(log_x) * (1 + np.exp(-t)) / steps
    signs = (-1.0) ** np.arange(len(t))
    weights = np.array([rule, rule * signs])

    inside = (log_x > landmarks[0] - math.log(d)) & (log_x < landmarks[-1])
    return np.exp(log_x[inside]), weights[:, inside], table.excess(log_x[inside])


def quick_gap(model: Model, atol: float) -> Estimate | None:
    """The gap 2∫ (xA + excess(x) − G(A)) dx, with A = U₊(d·x), by the trapezoid rule.

    This takes about a hundred nodes. None means that the rule did not settle. Near exchangeability
    the three terms cancel, so `smooth_gap` serves there.
    """
    table = model.marginal.table
    g = partial(_direct_g, table) if model.marginal.slowly_varying else _tabulated_g(table)

    for steps in _TRAPEZOID_STEPS:
        x, weights, excess = _trapezoid(table, model.d, steps)
        level = model.tail_of_sum(model.d * x)
        value, change = weights.dot(x * level + excess - g(level)).tolist()
        if abs(change) <= atol:
            return Estimate(value, abs(change))
    return None


def _area_between(table: Table, log_x: Array, level: Array, r: float, log_floor: float) -> Array:
    """∫_y^x (A − U(u)) du, for the level A and y = U⁻¹(A). Below exp(`log_floor`), U stays at r."""
    x = np.exp(log_x)
    log_ends = np.stack([table.log_inverse(level, polish=True), np.maximum(log_x, log_floor)])
    y, floored_x = np.exp(log_ends)
    tail_y, tail_x = table.tail(np.maximum(log_ends, LOG_TINY))
    excess_y, excess_x = table.excess(log_ends)
    below_floor = tail_x * (floored_x - x)
    area = level * (x - y) - excess_y + excess_x + below_floor

    # Over a short range Simpson's rule keeps the digits that the differences above lose.
    tail_middle = np.minimum(table.tail(np.log((x + y) / 2)), r)
    simpson = (x - y) * (level - (tail_y + 4 * tail_middle + tail_x) / 6)
    rounding = 10 * table.rtol * (excess_x + level * x)
    short = np.abs(y - x) < _SHORT_RANGE * x
    agrees = np.abs(simpson - area) < rounding  # it does not across a kink
    return np.where(short & agrees, simpson, area)


def smooth_gap(
    model: Model, atol: float, r: float = math.inf, log_cut: float = -math.inf, target: Table | None = None
) -> Estimate:
    """The gap from the two tails, with no inverse of U₊ and no cancellation.

    With A = U₊(d·x) and y = U⁻¹(A), it is 2∫ dx ∫_y^x (A − U(u)) du. The inner integral is never
    negative, and an error in A or y moves it only to second order. `log_cut` is log(U₊⁻¹(r)/d), and
    `target` is the measure with tail U, if that is not the model's own marginal.
    """
    table = target or model.marginal.table
    edges = np.r_[log_edges(model), table.landmarks]
    if not model.marginal.smooth or target:
        edges = np.r_[edges, edges.min() - graded(1, 16)]  # below the least jump U is flat, but not 0

    log_floor = -math.inf
    rtol = 0.0
    if r < math.inf:
        # Each truncated tail has a kink where it reaches r, and below both the two agree.
        log_floor = float(table.log_inverse(np.array(r), polish=True))
        lowest = max(edges.min(), min(log_floor, log_cut))
        edges = np.maximum(np.r_[edges, log_floor, log_cut], lowest)
        # The largest jumps may all lie on the diagonal, and then `atol` is far below the rounding in the gap.
        rtol = 1e-10

    def integrand(log_x: Array) -> Array:
        x = np.exp(log_x)
        level = np.minimum(model.tail_of_sum(model.d * x), r)
        return 2 * x * _area_between(table, log_x, level, r, log_floor)

    return integrate(integrand, edges, rtol=rtol, atol=atol)


def _squares_of_largest(table: Table, r: float) -> float:
    """∫₀ʳ U⁻¹(t)² dt."""
    if r >= table.mass:
        return table.moments[2]
    log_y = table.log_inverse(np.array(r), polish=True)
    mass_at_y = r - table.tail(log_y)  # the part of an atom that makes up r
    return float(table.moment_above(2, log_y) + np.exp(2 * log_y) * mass_at_y)


def atomic_gap(means: Array, masses: Array, table: Table, r: float = math.inf) -> Estimate:
    """The gap when s/d takes the values `means` with these masses, which add up to r at most."""
    falling = np.argsort(-means)
    means = means[falling]
    masses = masses[falling]

    # The square is expanded. Each atom meets the part of U⁻¹ over its own range of levels.
    g = table.integrated_inverse(np.cumsum(masses))
    product = float(means @ np.diff(g, prepend=0))
    source_squares = float(masses @ means**2)
    target_squares = _squares_of_largest(table, r)
    gap = source_squares - 2 * product + target_squares

    rounding = 5 * table.rtol + EPSILON * math.sqrt(len(means))
    error = rounding * (source_squares + target_squares)
    return clamp(Estimate(gap, error), 0, math.inf, "the cost along the diagonal")
