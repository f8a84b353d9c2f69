"""Optimal transport between weighted points, by POT."""

import math
import re
import sys
import warnings
from typing import Any

import numpy as np
import scipy

from ..core.arrays import Array
from ..core.estimate import EPSILON, AccuracyError, Estimate

MOST_ITERATIONS = 10**9
MOST_ROUNDS = 40
GAP = 1e-9  # the relative duality gap at which a plan is good enough
_ROUTES = 16  # that each point is offered in a round of `guided_cost`
_GUIDED_ROUNDS = 4


def _squares(x: Array, y: Array) -> Array:
    return scipy.spatial.distance.cdist(x, y, "sqeuclidean")


def _solve(p: Array, q: Array, costs: Array, cap: float) -> tuple[tuple, Array, Array, Array]:
    """The pairs in POT's plan, their masses, and the two potentials, for costs cut off at `cap`."""
    import ot

    # POT's tolerances are absolute, so it gets a problem of unit size. Powers of two change no digit.
    mass, unit = (2.0 ** math.frexp(size)[1] for size in (p.sum(), cap))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # it becomes the error below
        plan, log = ot.emd(p / mass, q / mass, np.minimum(costs, cap) / unit, MOST_ITERATIONS, log=True)
    if log["result_code"] != 1:
        raise AccuracyError(f"POT did not converge ({log['warning']}); use fewer points")
    pairs = np.nonzero(plan)
    return pairs, mass * plan[pairs], unit * log["u"], unit * log["v"]


def _reduced(costs: Array, u: Array, v: Array) -> Array:
    """cᵢⱼ − uᵢ − vⱼ to its own last digits, however much cancels: Knuth's two-sum finds what u + v loses."""
    total = u[:, None] + v
    part = total - v
    lost = v - (total - part)
    lost += u[:, None] - part
    return costs - total - lost


def _stray(i: Any, j: Any, flow: Array, p: Array, q: Array) -> float:
    """The mass that a plan misplaces."""
    return np.abs(np.r_[np.bincount(i, flow, len(p)) - p, np.bincount(j, flow, len(q)) - q]).sum()


def rough_potential(x: Array, p: Array, y: Array, q: Array, points: Array) -> Array:
    """The potential on the side of y of a small problem, extended to other points."""
    costs = _squares(x, y)
    u = _solve(p, q, costs, float(costs.max()))[2]
    return (_squares(x, points) - u[:, None]).min(axis=0)


def transport_cost(x: Array, p: Array, y: Array, q: Array, *, atol: float = 0.0) -> Estimate:
    """The least quadratic cost of carrying masses p at the points x to masses q at the points y.

    POT sees costs only to a share of the largest. Taking potentials from the costs changes no optimal plan,
    and leaves costs ≥ 0 whose total under a plan is its duality gap. Those far above the gap are of no use,
    so they are cut off and POT looks again. The error is the last gap, with rounding and the cost of any
    mass that the plan misplaces. It misplaces none if p and q are whole numbers with one sum.

    A gap below `atol` is good enough.
    """
    costs = _squares(x, y)
    cap = largest = float(costs.max())
    best, rounding = (math.inf, 0.0, 0.0), 0.0
    for _ in range(MOST_ROUNDS):
        (i, j), flow, u, v = _solve(p, q, costs, cap)
        value, gap = math.fsum(flow * ((x[i] - y[j]) ** 2).sum(axis=1)), flow @ costs[i, j]
        reduced = _reduced(costs, u, v)
        least = reduced.min(axis=1)
        reduced -= least[:, None]
        if (smaller := flow @ reduced[i, j]) + p @ np.abs(least) < gap / 2:  # or the potentials are noise
            rounding += 8 * EPSILON * (gap + p @ np.abs(least))
            costs, gap = reduced, smaller
        del reduced
        stray = _stray(i, j, flow, p, q)
        underflow = sys.float_info.min * np.any(x[i] != y[j])
        stalled = gap > best[0] / 2
        best = min(best, (gap, value, 2 * stray * largest + underflow))
        if gap <= GAP * value + atol or stalled:
            break
        cap = min(2 * gap / min(flow.min(), 1), float(costs.max()))
    gap, value, slack = best
    return Estimate(value, gap + slack + rounding + (x.shape[1] + 4) * EPSILON * value)


def guided_cost(x: Array, p: Array, y: Array, q: Array, guess: Array, atol: float) -> Estimate | None:
    """`transport_cost` to within `atol`, about ten times as fast, from a `guess` at the potential of y.

    POT gets only the routes that the potentials make cheapest, and the duality gap over all routes shows
    whether they were enough. The last point on each side must be able to take all the others opposite, so
    that there is always a plan. None means that the gap did not close, or that POT is too old.
    """
    import ot

    if [int(part) for part in re.findall(r"\d+", ot.__version__)[:3]] < [0, 9, 7]:  # no sparse costs
        return None
    costs = _squares(x, y)
    largest = float(costs.max())
    mass, unit = (2.0 ** math.frexp(size)[1] for size in (p.sum(), largest))
    reduced, offered = costs - guess, np.zeros(costs.shape, dtype=bool)
    reduced -= reduced.min(axis=1, keepdims=True)
    offered[-1] = offered[:, -1] = True
    for _ in range(_GUIDED_ROUNDS):
        for marks, prices in ((offered, reduced), (offered.T, reduced.T.copy())):
            np.put_along_axis(marks, prices.argpartition(_ROUTES)[:, :_ROUTES], True, axis=1)
        routes = offered.nonzero()
        sparse = scipy.sparse.coo_array((costs[routes] / unit, routes), costs.shape)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the result's code says the same
            plan, log = ot.emd(p / mass, q / mass, sparse, MOST_ITERATIONS, log=True)
        if log["result_code"] != 1:
            break
        i, j, flow = scipy.sparse.find(plan * mass)
        # The last points can be so heavy that they would magnify any rounding in their potentials.
        v = unit * (log["v"] - log["v"][-1])
        np.subtract(costs, v, out=reduced)
        u = reduced.min(axis=1)
        reduced -= u[:, None]
        if (gap := flow @ reduced[i, j]) <= atol:
            value = math.fsum(flow * costs[i, j])
            rounding = 8 * EPSILON * (value + p @ np.abs(u) + q @ np.abs(v))
            return Estimate(value, gap + rounding + 2 * _stray(i, j, flow, p, q) * largest)
    return None
