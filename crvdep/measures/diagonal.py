"""Transport along the diagonal: from the summed jump to d times the marginal jump.

Its cost is the gap ∫₀ʳ (U₊⁻¹(t)/d − U⁻¹(t))² dt.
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
from ..numerics.quadrature import graded, integrate
from ..numerics.refinement import refine


def log_edges(model: Model) -> Array:
    """Quadrature edges in log(s/d) that cover every summed jump that matters."""
    marks = model.marginal.table.landmarks
    return np.concatenate([marks[:1] - math.log(model.d), marks])


@lru_cache(maxsize=32)
def _tabulated_g(table: Table) -> Callable[[Array], Array]:
    """G, over every level that a summed jump can have. One interpolant serves all models."""
    high, low = table.tail(table.landmarks[[0, -1]] + [-20, 0])
    edges = np.linspace(math.log(low) - 10, math.log(high) + 10, 64)
    g = tabulate(lambda t: table.integrated_inverse(np.exp(t)), edges, rtol=table.rtol)
    least, most = np.exp(edges[[0, -1]])
    return lambda level: g(np.log(np.minimum(np.maximum(level, least), most)))


def _direct_g(table: Table, level: Array) -> Array:
    """G for a smooth table that serves too few models to repay an interpolant, or even its own inverse.

    G(r) is the least of ry + excess(y), so two Newton steps from the table's edges find y well enough.
    """
    low, high = table.axis.coordinate(table.landmarks[[0, -1]] + [-20, 0])
    knots = np.concatenate([[high], table.edges[(low < table.edges) & (table.edges < high)][::-1], [low]])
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
    """Nodes x = c·exp(t − e⁻ᵗ), weights for the rule and its gap to the half as fine, and excess(x)."""
    marks = table.landmarks
    t = np.arange(-5 * steps, 8 * steps) / steps
    log_x = marks[len(marks) // 2] - math.log(d) / 2 + t - np.exp(-t)
    weights = 2 * np.exp(log_x) * (1 + np.exp(-t)) / steps * [np.ones(len(t)), (-1.0) ** np.arange(len(t))]
    inside = (log_x > marks[0] - math.log(d)) & (log_x < marks[-1])
    return np.exp(log_x[inside]), weights[:, inside], table.excess(log_x[inside])


def quick_gap(model: Model, atol: float) -> Estimate | None:
    """The gap 2∫ (xA + excess(x) − G(A)) dx, with A = U₊(dx), by the trapezoid rule.

    This takes about a hundred nodes. None means that the rule did not settle. Near exchangeability
    the three terms cancel, so `smooth_gap` serves there.
    """
    table = model.marginal.table
    g = partial(_direct_g, table) if model.marginal.slowly_varying else _tabulated_g(table)

    def trapezoid(steps: int) -> Estimate:
        x, weights, excess = _trapezoid(table, model.d, steps)
        level = model.tail_of_sum(model.d * x)
        value, change = weights.dot(x * level + excess - g(level)).tolist()
        return Estimate(value, abs(change))

    found = refine(trapezoid, (16, 32, 64), lambda _: atol)
    return found.value if found.settled else None


def smooth_gap(
    model: Model, atol: float, r: float = math.inf, log_cut: float = -math.inf, target: Table | None = None
) -> Estimate:
    """The gap from the two tails, with no inverse of U₊ and no cancellation.

    With A = U₊(dx) and y = U⁻¹(A), it is 2∫ dx ∫_y^x (A − U(u)) du. The inner integral is never
    negative, and an error in A or y moves it only to second order. `log_cut` is log(U₊⁻¹(r)/d), and
    `target` is the measure with tail U, if that is not the model's own marginal.
    """
    table, d = target or model.marginal.table, model.d
    edges = np.r_[log_edges(model), table.landmarks]
    if not model.marginal.smooth or target:
        edges = np.r_[edges, edges.min() - graded(1, 16)]  # U has not died out where its jumps have
    log_floor = -math.inf
    if r < math.inf:
        log_floor = float(table.log_inverse(np.array(r), polish=True))
        edges = np.maximum(np.r_[edges, log_floor, log_cut], max(edges.min(), min(log_floor, log_cut)))

    def integrand(log_x: Array) -> Array:
        x = np.exp(log_x)
        level = np.minimum(model.tail_of_sum(d * x), r)
        both = np.stack([table.log_inverse(level, polish=True), np.maximum(log_x, log_floor)])
        size, tail, excess = np.exp(both), table.tail(np.maximum(both, -700)), table.excess(both)
        inner = level * (x - size[0]) - excess[0] + excess[1] + tail[1] * (size[1] - x)
        # Over a short range Simpson's rule keeps the digits that the differences above lose.
        middle = np.minimum(table.tail(np.log((x + size[0]) / 2)), r)
        simpson = (x - size[0]) * (level - (tail[0] + 4 * middle + tail[1]) / 6)
        rounding = 10 * table.rtol * (excess[1] + level * x)
        short = (np.abs(size[0] - x) < 1e-3 * x) & (np.abs(simpson - inner) < rounding)
        return 2 * x * np.where(short, simpson, inner)

    # The largest jumps may all lie on the diagonal, and then `atol` is far below the rounding in the gap.
    return integrate(integrand, edges, rtol=0 if r == math.inf else 1e-10, atol=atol)


def atomic_gap(means: Array, masses: Array, table: Table, r: float = math.inf) -> Estimate:
    """The gap when s/d takes the values `means` with these masses, which add up to r at most."""
    order = np.argsort(-means)
    means, masses = means[order], masses[order]
    first = table.integrated_inverse(np.cumsum(masses))
    second = table.moments[2]
    if r < table.mass:
        log_y = table.log_inverse(np.array(r), polish=True)
        second = float(table.moment_above(2, log_y) + np.exp(2 * log_y) * (r - table.tail(log_y)))
    own = float(masses @ means**2)
    value = own - 2 * float(means @ np.diff(first, prepend=0)) + second
    error = (5 * table.rtol + EPSILON * math.sqrt(len(means))) * (own + second)
    return clamp(Estimate(value, error), 0, math.inf, "the cost along the diagonal")
