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
_CLOUD_ENTRIES = 2**22  # the coordinates of all the points of a cloud: 32 MB
_LOG2_MOST_POINTS = 17  # several for each of the most atoms
_WORKING_EXPONENT = 400  # points near 2⁴⁰⁰ leave their squares room at both ends of the floats


def _cloud_size(d: int) -> int:
    """A power of two that suits the memory, but has a point for each group."""
    log2_affordable = np.log2(_CLOUD_ENTRIES / d)
    log2_least = np.ceil(np.log2(d))
    return 2 ** int(np.clip(log2_affordable, log2_least, _LOG2_MOST_POINTS))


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
    >>> from crvdep import Compound, discretize
    >>> points, masses = discretize(Compound(1), r=3, n=50)
    >>> points.shape, round(float(masses.sum()), 12)
    ((50, 2), 3.0)
    """
    r = KEPT_MASS.real("r", r)
    n = ATOMS.integer("n", n)
    cloud = deep_cloud(model, r, _cloud_size(checked(model).d)).largest(r)
    padding = r - cloud.masses.sum()
    if padding <= 1e-10 * r:  # rounding alone
        return cloud.merged(n)[0]
    points, masses = cloud.merged(n - 1)[0]
    origin = np.zeros((1, model.d))
    return np.r_[points, origin], np.r_[masses, padding]


def _sample(name: str, values: ArrayLike) -> Array:
    """A sample with one row for each point."""
    sample = REAL.array(name, values)
    if sample.ndim not in (1, 2) or not sample.size:
        raise ValueError(f"{name} must have shape (n, d) or (n,) and not be empty, got {sample.shape}")
    return sample.reshape(len(sample), -1)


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
    >>> from crvdep import empirical_distance
    >>> round(empirical_distance([[0, 0], [1, 1]], [[3, 4], [4, 5]]), 9)
    5.0
    """
    first = _sample("x", x)
    second = _sample("y", y)
    if first.shape[1] != second.shape[1]:
        raise ValueError(
            f"x and y must have the same number of columns, got {first.shape} and {second.shape}"
        )
    paired("columns", x=x, y=y)
    n = len(first)
    m = len(second)
    if n * m > MOST_PAIRS:
        raise ValueError(f"x and y may make at most {MOST_PAIRS:,} pairs, got {n:,} × {m:,}; use subsamples")

    # Scaling by a power of two changes no digit.
    _, exponent = math.frexp(max(np.abs(first).max(), np.abs(second).max()))
    shift = _WORKING_EXPONENT - exponent
    # Whole masses: a rounded 1/n would leave crumbs to be carried between far clusters.
    total = math.lcm(n, m)
    p = np.full(n, total / n)
    q = np.full(m, total / m)

    cost = transport_cost(np.ldexp(first, shift), p, np.ldexp(second, shift), q)
    distance = root(scaled(cost, 1 / total))
    with np.errstate(over="ignore"):  # Estimate refuses infinity
        return Estimate(*np.ldexp([distance, distance.error], -shift))
