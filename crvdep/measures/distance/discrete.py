"""Transport between finitely many atoms, by POT."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import REAL, Range, paired
from ...core.arrays import Array
from ...core.estimate import Estimate, root, scaled
from ...models.base import Model, checked
from ...numerics.transport import transport_cost
from ..bounds import KEPT_MASS, deep_cloud

ATOMS = Range(2, 20_000)
MOST_PAIRS = 25_000_000  # about 1.3 GB


def discretize(model: Model, r: float, n: int) -> tuple[Array, Array]:
    """Points and masses that approximate the jumps of largest sum up to mass r.

    Each point is the centroid of a cell, and the cells are smallest where that saves most transport
    cost. The result is the same at every call. A measure with less mass than r is padded at the origin.

    Parameters
    ----------
    model : Model
    r : float in [1e-9, 1e12]
        The mass to keep.
    n : int in [2, 20000]
        The number of points; fewer come back only if the measure has fewer.

    Returns
    -------
    points : ndarray, shape (n, d)
    masses : ndarray, shape (n,)
        They add up to r; divide by r for POT.

    See Also
    --------
    truncated_distance : The distance from these jumps to the diagonal, without a solver.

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


def empirical_distance(x: ArrayLike, y: ArrayLike) -> Estimate:
    r"""The Wasserstein distance of order two between two samples, by POT.

    .. math::

        W^2 = \min_\gamma \sum_{k, l} \gamma_{kl} \lVert x_k - y_l \rVert^2

    The rows of γ ≥ 0 sum to 1/n, and its columns to 1/m. As an estimate of the distance between the laws
    of the samples, W is noisy and biased.

    Parameters
    ----------
    x : array, shape (n, d) or (n,)
    y : array, shape (m, d) or (m,)
        n·m may be at most 25 million, which takes 1.3 GB. Columns are paired by position: data frames
        with the same columns in another order are refused.

    Returns
    -------
    Estimate
        Exact for the samples. Its error is the measured duality gap, with rounding: about 1e-9 of the
        distance or less, wherever the points lie.

    Raises
    ------
    ValueError
        If a sample is empty, the columns do not match, or there are too many pairs.

    See Also
    --------
    set_distance : The distance between the laws, with no noise or bias.
    sample_vector : Samples from a model.

    References
    ----------
    Villani (2009). Optimal Transport: Old and New. Springer.

    Examples
    --------
    >>> round(empirical_distance([[0, 0], [1, 1]], [[3, 4], [4, 5]]), 9)
    5.0
    """
    samples = []
    for name, values in (("x", x), ("y", y)):
        sample = REAL.array(name, values)
        if sample.ndim not in (1, 2) or not sample.size:
            raise ValueError(f"{name} must have shape (n, d) or (n,) and not be empty, got {sample.shape}")
        samples.append(sample.reshape(len(sample), -1))
    first, second = samples
    if first.shape[1] != second.shape[1]:
        raise ValueError(
            f"x and y must have the same number of columns, got {first.shape} and {second.shape}"
        )
    paired("columns", x=x, y=y)
    n, m = len(first), len(second)
    if n * m > MOST_PAIRS:
        raise ValueError(f"x and y may make at most {MOST_PAIRS:,} pairs, got {n:,} × {m:,}; use subsamples")
    # A power of two changes no digit, and this one leaves the squares room at both ends of the floats.
    shift = 400 - math.frexp(max(np.abs(first).max(), np.abs(second).max()))[1]
    # Whole masses: a rounded 1/n would leave crumbs to be carried between far clusters.
    total = math.lcm(n, m)
    p, q = np.full(n, total / n), np.full(m, total / m)
    cost = transport_cost(np.ldexp(first, shift), p, np.ldexp(second, shift), q)
    distance = root(scaled(cost, 1 / total))
    with np.errstate(over="ignore"):  # Estimate refuses infinity
        return Estimate(*np.ldexp([distance, distance.error], -shift))
