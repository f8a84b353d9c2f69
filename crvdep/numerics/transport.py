"""Optimal transport between weighted points, by POT's network simplex, with an error from duality.

The cost is the least Σ πᵢⱼ cᵢⱼ, with cᵢⱼ = |xᵢ − yⱼ|², over plans π whose margins are p and q. If potentials
have uᵢ + vⱼ ≤ cᵢⱼ, a plan is within its duality gap Σ πᵢⱼ (cᵢⱼ − uᵢ − vⱼ) of the least.
"""

import math
import sys
import warnings
from typing import NamedTuple

import numpy as np
import scipy

from ..core.arrays import Array, Integers
from ..core.estimate import EPSILON, AccuracyError, Estimate

MOST_ITERATIONS = 10**9  # at its own cap, POT would stop short on a large problem
MOST_ROUNDS = 40  # of `transport_cost`, each of which must halve the gap
GAP = 1e-9  # the relative duality gap at which a plan is good enough
_ROUNDING = 8 * EPSILON  # of a reduced cost, relative to its terms


class _Plan(NamedTuple):
    """Route k carries the mass `flow[k]` from the point `i[k]` to the point `j[k]`."""

    i: Integers
    j: Integers
    flow: Array

    def cost(self, costs: Array) -> float:
        return float(self.flow @ costs[self.i, self.j])

    def misplaced(self, p: Array, q: Array) -> float:
        """The mass by which its margins miss p and q."""
        sent = np.bincount(self.i, self.flow, len(p))
        received = np.bincount(self.j, self.flow, len(q))
        return np.abs(np.r_[sent - p, received - q]).sum()


def _squares(x: Array, y: Array) -> Array:
    return scipy.spatial.distance.cdist(x, y, "sqeuclidean")


def _unit(size: float) -> float:
    """POT's tolerances are absolute, so it gets a problem of unit size. A power of two changes no digit."""
    return 2.0 ** math.frexp(size)[1]


def _solve(p: Array, q: Array, costs: Array, cap: float) -> tuple[_Plan, Array, Array]:
    """POT's plan and the two potentials, for costs cut off at `cap`."""
    import ot

    mass_unit = _unit(p.sum())
    cost_unit = _unit(cap)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the log's code says the same
        matrix, log = ot.emd(
            p / mass_unit, q / mass_unit, np.minimum(costs, cap) / cost_unit, MOST_ITERATIONS, log=True
        )
    if log["result_code"] != 1:
        raise AccuracyError(f"POT did not converge ({log['warning']}); use fewer points")
    i, j = np.nonzero(matrix)
    return _Plan(i, j, mass_unit * matrix[i, j]), cost_unit * log["u"], cost_unit * log["v"]


def _reduced(costs: Array, u: Array, v: Array) -> Array:
    """cᵢⱼ − uᵢ − vⱼ to its own last digits, however much cancels: Knuth's two-sum finds what u + v loses."""
    total = u[:, None] + v
    part = total - v
    lost = v - (total - part)
    lost += u[:, None] - part
    return costs - total - lost


def transport_cost(x: Array, p: Array, y: Array, q: Array, *, atol: float = 0.0) -> Estimate:
    """The least quadratic cost of carrying masses p at the points x to masses q at the points y.

    POT sees costs only to a share of the largest. Taking potentials from the costs changes no optimal plan,
    and leaves costs ≥ 0 whose total under a plan is its duality gap. Those far above the gap are of no use,
    so they are cut off and POT looks again. The error is the last gap, with rounding and the cost of any
    mass that the plan misplaces. It misplaces none if p and q are whole numbers with one sum.

    A gap below `atol` is good enough.
    """
    costs = _squares(x, y)
    largest = float(costs.max())
    cap = largest
    best = (math.inf, 0.0, 0.0)  # the least gap, with the value and the slack of its plan
    rounding = 0.0
    for _ in range(MOST_ROUNDS):
        plan, u, v = _solve(p, q, costs, cap)
        sources, targets = x[plan.i], y[plan.j]
        value = math.fsum(plan.flow * ((sources - targets) ** 2).sum(axis=1))
        gap = plan.cost(costs)

        reduced = _reduced(costs, u, v)
        least = reduced.min(axis=1)
        reduced -= least[:, None]
        reduced_gap = plan.cost(reduced)
        correction = float(p @ np.abs(least))
        if reduced_gap + correction < gap / 2:  # or the potentials are noise
            rounding += _ROUNDING * (gap + correction)
            costs = reduced
            gap = reduced_gap
        del reduced  # it is as large as the costs

        underflow = sys.float_info.min if np.any(sources != targets) else 0.0
        slack = 2 * plan.misplaced(p, q) * largest + underflow
        stalled = gap > best[0] / 2
        best = min(best, (gap, value, slack))
        if gap <= GAP * value + atol or stalled:
            break
        cap = min(2 * gap / min(plan.flow.min(), 1), float(costs.max()))
    gap, value, slack = best
    return Estimate(value, gap + slack + rounding + (x.shape[1] + 4) * EPSILON * value)
