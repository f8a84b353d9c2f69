"""The distance between Lévy measures, and the bounds on d_W that it gives."""

import contextlib
import math
from typing import overload

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..core.arguments import Range
from ..core.arrays import Array
from ..core.estimate import Estimate, root, scaled
from ..models.base import Model, checked, replicates
from ..models.cloud import Cloud
from ..models.compound import PHI, Compound
from .diagonal import log_edges
from .levy_cost import cost, sampled_cost, smooth_cost
from .two_models import planar_cost

KEPT_MASS = Range(1e-9, 1e12)
_ATOMS = Range(10, 5000)
_CLOUD_SIZE = 2**14  # the points in each replicate of a truncated measure that has no formula


def _equal(model: Model, other: Model) -> bool:
    # Equality sees only the fields of a dataclass: a plain subclass may keep more, and arrays have no ==.
    with contextlib.suppress(ValueError):
        return "__dataclass_fields__" in vars(type(model)) and model == other
    return False


def _cost_between(model: Model, other: Model, atoms: int) -> Estimate:
    """W*² between the Lévy measures of two models."""
    atoms = _ATOMS.integer("atoms", atoms)
    if checked(other, "other").d != model.d:
        raise ValueError(f"model and other must have the same d, got {model.d} and {other.d}")
    if model is other or _equal(model, other):
        return Estimate(0.0)

    directions = [(model, other), (other, model)]
    if model.mean_jumps() is None and other.mean_jumps() is not None:
        directions.reverse()  # of two measures on the diagonal, one with atoms is better as the source
    for source, target in directions:
        if target.spread() == 0:
            return cost(source, target.marginal)

    if model.d != 2:
        raise ValueError(f"d must be 2 unless model or other is exchangeable, got {model.d}")
    return planar_cost(model, other, atoms)


def levy_distance(model: Model, other: Model | None = None, *, atoms: int = 2000) -> Estimate:
    r"""The distance :math:`W_*` from a Lévy measure to the diagonal, or to another Lévy measure.

    .. math::

        W_*^2(\rho, \rho') = \inf_\gamma \int \lVert v - v' \rVert^2 \, \gamma(dv, dv')

    Away from the origin, the marginals of γ are ρ and ρ′. The origin may give and take any mass. The
    distance does not depend on a.

    Parameters
    ----------
    model : Model
    other : Model, optional
        By default, the exchangeable model with the same marginal. If either is exchangeable, the distance
        has the accuracy of the index, for any d. Otherwise d must be 2, and POT gives the square to about
        0.002·M₂. That error is absolute, so it swamps the distance between near twins.
    atoms : int in [10, 5000]
        The number of points that stand in for each measure in POT.

    Returns
    -------
    Estimate

    Raises
    ------
    ValueError
        If the two models differ in d, or if d > 2 and neither is exchangeable.

    See Also
    --------
    wid : The index made from this distance, which is 1 where the distance is 0.
    intensity_bound : The bound that it gives on the distance between the random measures.

    References
    ----------
    Figalli and Gigli (2010). A new transportation distance between non-negative measures, with applications
    to gradient flows with Dirichlet boundary conditions. Journal de Mathématiques Pures et Appliquées 94,
    107–130.

    Catalano, Lavenant, Lijoi and Prünster (2021). A Wasserstein index of dependence for random measures.
    arXiv:2109.06646.

    Examples
    --------
    >>> from crvdep import Independent, levy_distance
    >>> round(levy_distance(Independent()), 10)
    1.1141595963
    """
    model = checked(model)
    if other is None:
        return root(cost(model))
    return root(_cost_between(model, other, atoms))


def intensity_bound(model: Model, other: Model | None = None, *, atoms: int = 2000) -> Estimate:
    r"""The talk's upper bound on :math:`d_W`, which is :math:`\sqrt{a}\,W_*(\rho, \rho^{\mathrm{ex}})`.

    Between two models with the same a, whose jumps have means m and m′, it is
    :math:`\sqrt{aW_*^2 + a^2\lVert m - m'\rVert^2}`.

    Parameters
    ----------
    model : Model
    other : Model, optional
        By default, the exchangeable model with the same marginal. `levy_distance` gives the accuracy.
    atoms : int in [10, 5000]
        The number of points that stand in for each measure in POT.

    Returns
    -------
    Estimate

    Raises
    ------
    ValueError
        If the two models differ in a or in d, or if d > 2 and neither is exchangeable.

    See Also
    --------
    crv_distance : The distance that it bounds.
    moment_bound : A lower bound.

    References
    ----------
    Catalano, Lijoi and Prünster (2021). Measuring dependence in the Wasserstein distance for Bayesian
    nonparametric models. The Annals of Statistics 49(5).

    Examples
    --------
    >>> from crvdep import Compound, intensity_bound
    >>> round(intensity_bound(Compound(2, a=3)), 10)
    1.0498702873
    """
    if other is None:
        return scaled(levy_distance(model), math.sqrt(model.a))
    if checked(model).a != checked(other, "other").a:
        raise ValueError(f"model and other must have the same a, got {model.a:g} and {other.a:g}")

    # a‖m − m′‖², in which all d coordinates are alike.
    gap = abs(model.marginal.m1 - other.marginal.m1)
    gap_error = model.marginal.m1.error + other.marginal.m1.error
    weight = model.a * model.d
    shift = weight * gap**2
    shift_error = weight * gap_error * (2 * gap + gap_error)

    transport = _cost_between(model, other, atoms)
    total = Estimate(transport + shift, transport.error + shift_error)
    return root(scaled(total, model.a))


@overload
def compound_k(phi: float) -> Estimate: ...
@overload
def compound_k(phi: ArrayLike) -> Estimate | Array: ...
def compound_k(phi: ArrayLike) -> Estimate | Array:
    r"""The constant in :math:`d_W^2 \le 4aK(\varphi)`, for two compound groups with unit gamma marginals.

    .. math::

        K(\varphi) = \tfrac14 W_*^2(\rho_\varphi, \rho^{\mathrm{ex}})

    The talk does not define K. This is the value that its intensity bound gives.

    Parameters
    ----------
    phi : float or array, in [1e-6, 1e8]
        The shape of the scores.

    Returns
    -------
    Estimate or ndarray
        An array for an array, in the same shape.

    See Also
    --------
    Compound : The model.
    intensity_bound : The bound for any model.

    References
    ----------
    Catalano, Lijoi and Prünster (2021). Measuring dependence in the Wasserstein distance for Bayesian
    nonparametric models. The Annals of Statistics 49(5).

    Examples
    --------
    >>> from crvdep import compound_k
    >>> compound_k([1, 10]).round(10)
    array([0.14264132, 0.02345999])
    """
    phis = PHI.array("phi", phi)
    values = [scaled(cost(Compound(value)), 0.25) for value in phis.flat]
    return np.reshape(values, phis.shape) if phis.ndim else values[0]


def _log_cut(model: Model, r: float) -> float:
    """log(U₊⁻¹(r)/d), or the size below which jumps no longer count."""

    def surplus(log_x: float) -> float:
        summed_jump = np.array([model.d * math.exp(log_x)])
        return float(model.tail_of_sum(summed_jump)[0]) - r

    low, high = log_edges(model)[[0, -1]]
    # U(s) ≤ U₊(s) ≤ d·U(s/d) keeps the search away from sizes where U₊ has few digits.
    log_marginal_cut = float(model.marginal.table.log_inverse(np.array(2 * r)))
    low = max(low, log_marginal_cut - math.log(model.d))
    if surplus(low) <= 0:
        return low
    if surplus(high) >= 0:
        return high
    return scipy.optimize.brentq(surplus, low, high, xtol=1e-14)


def deep_cloud(model: Model, r: float, size: int) -> Cloud:
    """A cloud that reaches every jump of ρ_r."""
    series = checked(model).series()
    return series.cloud(size, series.reach(model.marginal.table, r))


def truncated_distance(model: Model, r: float) -> Estimate:
    r"""The term :math:`\sqrt{r}\,W(\rho_r/r, \rho^{\mathrm{ex}}_r/r)` of the talk's limit.

    :math:`\rho_r` keeps the jumps of largest sum, up to mass r. W is the Wasserstein distance of order two.

    Parameters
    ----------
    model : Model
    r : float in [1e-9, 1e12]
        The mass to keep. A measure with less is padded at the origin.

    Returns
    -------
    Estimate

    See Also
    --------
    levy_distance : The limit, to which this rises with r.
    discretize : Points and masses for the truncated measure.

    References
    ----------
    Catalano, Lijoi and Prünster (2021). Measuring dependence in the Wasserstein distance for Bayesian
    nonparametric models. The Annals of Statistics 49(5).

    Examples
    --------
    >>> from crvdep import Compound, truncated_distance
    >>> round(truncated_distance(Compound(1), r=1), 8)
    0.73478202
    """
    r = KEPT_MASS.real("r", r)
    if checked(model).spread() == 0:
        return levy_distance(model)
    if not model.sampled and model.mean_jumps() is None:
        log_cut = _log_cut(model, r)
        across = model.off_diagonal(model.d * math.exp(log_cut))
        if across is not None:
            return root(smooth_cost(model, across, r, log_cut))
    depth = model.series().reach(model.marginal.table, r)
    clouds = replicates(model, _CLOUD_SIZE, depth)
    return root(sampled_cost(model, clouds, model.marginal, r))
