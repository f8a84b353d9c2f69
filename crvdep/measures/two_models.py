"""The distance between two Lévy measures in the plane, neither of which lies on the diagonal.

Each measure is sampled, and merged into centroids xₖ with masses pₖ, or yₗ with masses qₗ. With one more atom
on each side for the origin, W*² is the least Σ γₖₗ ‖xₖ − yₗ‖² over the couplings γ of p and q.
"""

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..models.base import Model
from ..models.cloud import Cloud
from ..numerics.transport import transport_cost

_CLOUD_SIZE = 2**16  # many points for each centroid
_NEGLIGIBLE = 1e-5  # the share of ∫‖v‖² ρ that the smallest jumps may take with them to the origin
_DUALITY_GAP = 0.003  # what will do, as a share of the error that the atoms bring anyway


def _quadratic_moments(cloud: Cloud) -> Array:
    v, w = cloud.points.T
    return np.array([v * v, w * w, v * w, np.maximum(v, w) ** 2]) @ cloud.masses


def _without_smallest(cloud: Cloud) -> tuple[Cloud, float]:
    """The cloud without its smallest jumps, and the error in W*² that this may bring.

    Their mass can be so large that it would drown the rest in POT.
    """
    squares = cloud.points[:, 0] ** 2 + cloud.points[:, 1] ** 2
    rising = np.argsort(squares)
    moment_below = np.cumsum((cloud.masses * squares)[rising])
    dropped = np.searchsorted(moment_below, _NEGLIGIBLE * moment_below[-1])
    kept = rising[dropped:]
    error = 2 * _NEGLIGIBLE * moment_below[-1] if dropped else 0.0
    return Cloud(cloud.points[kept], cloud.masses[kept]), error


def _centroids(model: Model, count: int, fold: bool) -> tuple[Cloud, float]:
    """Atoms that stand in for ρ, and the error in W*² that they may bring."""
    sample = model.series().cloud(_CLOUD_SIZE, seed=0)
    replicate = model.series().cloud(_CLOUD_SIZE, seed=1)
    noise = 2 * np.abs(_quadratic_moments(sample) - _quadratic_moments(replicate)).sum()

    sample, truncation = _without_smallest(sample)
    if fold:
        sample = Cloud(np.sort(sample.points, axis=1), sample.masses)
    centroids, merging = sample.merged(count)
    return centroids, merging + noise + truncation


def _with_origin(cloud: Cloud, other: Cloud) -> Cloud:
    """The cloud with a last atom at the origin, which can give or take all of the other."""
    points = np.r_[cloud.points, np.zeros((1, 2))]
    masses = np.r_[cloud.masses, other.masses.sum()]
    return Cloud(points, masses)


def planar_cost(model: Model, other: Model, atoms: int) -> Estimate:
    """W*², by POT."""
    # Between symmetric measures no mass need cross the diagonal, so half the plane is enough.
    fold = model.symmetric and other.symmetric
    source, source_error = _centroids(model, atoms, fold)
    target, target_error = _centroids(other, atoms, fold)
    x, p = _with_origin(source, target)
    y, q = _with_origin(target, source)
    cost = transport_cost(x, p, y, q, atol=_DUALITY_GAP * (source_error + target_error))
    return Estimate(cost, cost.error + source_error + target_error)
