"""The distance between two Lévy measures in the plane, neither of which lies on the diagonal."""

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..models.base import Model
from ..models.cloud import Cloud
from ..numerics.transport import guided_cost, rough_potential, transport_cost

_POINTS = 2**16
_FEW_ATOMS = 500  # with more, it pays to solve a coarser problem first
_SLACK = 0.003  # the duality gap that will do, as a share of the error that the atoms bring anyway


def _atoms(model: Model, count: int, fold: bool) -> tuple[Cloud, float]:
    """Centroids that stand in for ρ, and the error in W*² that they may bring."""
    fine, other = (model.series().cloud(_POINTS, seed=seed) for seed in (0, 1))
    # Two samples show their noise in what they give to smooth functions of the jump.
    one, two = (
        np.array([v * v, w * w, v * w, np.maximum(v, w) ** 2]) @ masses
        for (v, w), masses in ((cloud.points.T, cloud.masses) for cloud in (fine, other))
    )
    noise = 2 * np.abs(one - two).sum()
    # The smallest jumps join the origin: their mass can be so large that it would drown the rest in POT.
    squares = fine.points[:, 0] ** 2 + fine.points[:, 1] ** 2
    order = np.argsort(squares)
    moments = np.cumsum((fine.masses * squares)[order])
    first = np.searchsorted(moments, 1e-5 * moments[-1])
    points, masses = fine.points[order[first:]], fine.masses[order[first:]]
    cloud, scatter = Cloud(np.sort(points, axis=1) if fold else points, masses).merged(count)
    return cloud, scatter + noise + 2e-5 * moments[-1] * (first > 0)


def _balanced(one: Cloud, two: Cloud) -> tuple[Array, Array, Array, Array]:
    """Each side gets a last atom at the origin that can give or take all of the other."""
    (x, p), (y, q), origin = one, two, np.zeros((1, 2))
    return np.r_[x, origin], np.r_[p, q.sum()], np.r_[y, origin], np.r_[q, p.sum()]


def planar_cost(model: Model, other: Model, atoms: int) -> Estimate:
    """W*², by POT."""
    # Between symmetric measures no mass need cross the diagonal, so half the plane is enough.
    fold = model.symmetric and other.symmetric
    (one, first), (two, second) = (_atoms(m, atoms, fold) for m in (model, other))
    (x, p, y, q), atol = _balanced(one, two), _SLACK * (first + second)
    cost = None
    if (count := min(len(x), len(y))) > _FEW_ATOMS:
        coarse = _balanced(one.merged(count // 6)[0], two.merged(count // 6)[0])
        cost = guided_cost(x, p, y, q, rough_potential(*coarse, y), atol)
    if cost is None:
        cost = transport_cost(x, p, y, q, atol=atol)
    return Estimate(cost, cost.error + first + second)
