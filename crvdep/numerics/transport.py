"""Optimal transport between weighted points, by POT's network simplex, with an error from duality.

The cost is the least Σ πᵢⱼ cᵢⱼ, with cᵢⱼ = |xᵢ − yⱼ|², over plans π whose margins are p and q. If potentials
have uᵢ + vⱼ ≤ cᵢⱼ, a plan is within its duality gap Σ πᵢⱼ (cᵢⱼ − uᵢ − vⱼ) of the least.
"""

import math
import warnings

import numpy as np
import scipy

from ..core.arrays import Array
from ..core.estimate import EPSILON, AccuracyError, Estimate

MOST_ITERATIONS = 10**9  # at its own cap, POT would stop short on a large problem
MOST_ROUNDS = 40  # of `transport_cost`, each of which must halve the gap
_GAP = 1e-9  # the relative duality gap at which a plan is good enough
_ROUNDING = 8 * EPSILON  # of a reduced cost, relative to its terms


def _solve(p: Array, q: Array, costs: Array) -> tuple["scipy.sparse.coo_array", Array, Array]:
    """POT's plan and the two potentials."""
    import ot

    # POT's tolerances are absolute, so it gets a problem of unit size. A power of two changes no digit.
    mass, cost = np.ldexp(1.0, np.frexp([p.sum(), costs.max()])[1])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the log's code says the same
        plan, log = ot.emd(p / mass, q / mass, costs / cost, MOST_ITERATIONS, log=True)
    if log["result_code"] != 1:
        raise AccuracyError(f"POT did not converge ({log['warning']}); use fewer points")
    return scipy.sparse.coo_array(plan) * mass, cost * log["u"], cost * log["v"]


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
    so they are cut off and POT looks again, until the gap is below `atol` or lost in rounding.
    """
    costs = scipy.spatial.distance.cdist(x, y, "sqeuclidean")
    cap = last_gap = math.inf
    rounding = 0.0
    results = []
    for _ in range(MOST_ROUNDS):
        plan, u, v = _solve(p, q, costs.clip(max=cap))
        value = math.fsum(plan.data * ((x[plan.row] - y[plan.col]) ** 2).sum(axis=1))
        gap = plan.data @ costs[plan.coords]

        reduced = _reduced(costs, u, v)
        least = reduced.min(axis=1)
        reduced -= least[:, None]
        reduced_gap = plan.data @ reduced[plan.coords]
        correction = p @ np.abs(least)
        if reduced_gap + correction < gap / 2:  # or the potentials are noise
            rounding += _ROUNDING * (gap + correction)
            costs, gap = reduced, reduced_gap
        del reduced  # it is as large as the costs

        results.append((gap, value))
        if gap <= _GAP * value + atol or gap > last_gap / 2:
            break
        last_gap = gap
        cap = 2 * gap / min(plan.data.min(), 1)
    gap, value = min(results)
    return Estimate(value, gap + rounding + (x.shape[1] + 4) * EPSILON * value)
