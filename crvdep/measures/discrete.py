"""Lévy measures as finitely many atoms, for a discrete transport solver."""

import numpy as np

from ..models.base import Model
from ..numerics.arguments import Range
from ..numerics.estimate import Array
from .bounds import KEPT_MASS, checked, deep_cloud

ATOMS = Range(2, 20_000)


def discretize(model: Model, r: float, n: int) -> tuple[Array, Array]:
    """Points and masses that approximate ρ_r, the jumps of largest sum up to mass r.

    Each point is the centroid of a cell, and the cells are smallest where that saves most transport
    cost. The result is the same at every call. A measure with less mass than r is padded at the origin.

    Parameters
    ----------
    model : Model
    r : float in [1e-9, 1e12]
    n : int in [2, 20000]
        The number of points; fewer come back only if the measure has fewer.

    Returns
    -------
    points : ndarray, shape (n, d)
    masses : ndarray, shape (n,)
        They add up to r; divide by r for POT.

    Examples
    --------
    >>> from crvdep import Compound
    >>> points, masses = discretize(Compound(1), r=3, n=50)
    >>> points.shape, round(float(masses.sum()), 12)
    ((50, 2), 3.0)
    """
    r, n = KEPT_MASS.real("r", r), ATOMS.integer("n", n)
    size = 2 ** int(np.clip(np.log2(2**22 / checked(model).d), np.ceil(np.log2(model.d)), 17))
    cloud = deep_cloud(model, r, size).largest(r)
    missing = r - cloud.masses.sum()
    if missing <= 1e-10 * r:
        return cloud.merged(n)[0]
    points, masses = cloud.merged(n - 1)[0]
    return np.r_[points, np.zeros((1, model.d))], np.r_[masses, missing]
