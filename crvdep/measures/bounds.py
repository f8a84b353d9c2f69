"""The distance between Lévy measures, and the bounds on d_W that it gives."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from ..models.base import Model
from ..models.cloud import Cloud
from ..models.compound import PHI, Compound
from ..numerics.arguments import Range, instance
from ..numerics.estimate import Estimate, average, root, scaled
from .line import atomic_gap, log_edges, quick_gap, smooth_gap

KEPT_MASS = Range(1e-9, 1e12)


def checked(model: Model, name: str = "model") -> Model:
    return instance(name, model, Model, "Compound(2)")


def _smooth_cost(model: Model, across: float, r: float = math.inf, log_cut: float = -math.inf) -> Estimate:
    """The cost `across` of projecting onto the diagonal, plus that of moving along it."""
    total = model.d * model.marginal.m2
    tolerance = max(model.tolerance, 10 * model.marginal.table.rtol)
    atol = 20 * tolerance * math.sqrt(across * total)
    gap = None
    if model.marginal.smooth and r == math.inf and across > 1e-3 * total:
        gap = quick_gap(model, atol / model.d)
    if gap is None:
        gap = smooth_gap(model, atol / model.d, r, log_cut)
    cost = across + model.d * gap
    return Estimate(cost, model.d * gap.error + 2 * tolerance * math.sqrt(cost * total))


def _cloud_cost(model: Model, cloud: Cloud, r: float) -> Estimate:
    points, masses = cloud.largest(r)
    across = model.d * float(masses @ points.var(axis=1))
    along = scaled(atomic_gap(points.mean(axis=1), masses, model.marginal.table, r), model.d)
    return Estimate(across + along, along.error)


def cost(model: Model) -> Estimate:
    """W*² between ρ and its exchangeable counterpart."""
    across = (model.d - 1) * model.spread()
    return _smooth_cost(model, across) if across > 0 else Estimate(0.0)


def levy_distance(model: Model) -> Estimate:
    r"""The distance :math:`W_*(\rho, \rho^{\mathrm{ex}})` from a Lévy measure to the diagonal.

    :math:`W_*` is the quadratic transport distance in which the origin may give and take any mass
    (Figalli and Gigli). It does not depend on a. For a number in [0, 1], use `wid`.

    Examples
    --------
    >>> from crvdep import Independent
    >>> round(levy_distance(Independent()), 10)
    1.1141595963
    """
    return root(cost(checked(model)))


def intensity_bound(model: Model) -> Estimate:
    r"""The talk's upper bound on :math:`d_W`, which is :math:`\sqrt{a}\,W_*(\rho, \rho^{\mathrm{ex}})`.

    Examples
    --------
    >>> round(intensity_bound(Compound(2, a=3)), 10)
    1.0498702873
    """
    return scaled(levy_distance(model), math.sqrt(model.a))


def compound_k(phi: ArrayLike) -> Any:
    r"""The constant in :math:`d_W^2 \le 4aK(\phi)`, for two groups with unit gamma marginals.

    :math:`K(\phi) = W_*^2(\rho_\phi, \rho^{\mathrm{ex}})/4`. A number gives an `Estimate`, and an
    array gives an array of the same shape.

    Examples
    --------
    >>> compound_k([1, 10]).round(10)
    array([0.14264132, 0.02345999])
    """
    phis = PHI.array("phi", phi)
    values = [scaled(cost(Compound(value)), 0.25) for value in phis.flat]
    return np.reshape(values, phis.shape) if phis.ndim else values[0]


def _log_cut(model: Model, r: float) -> float:
    """log(U₊⁻¹(r)/d), or the size below which jumps no longer count."""

    def surplus(log_x: float) -> float:
        return float(model.tail_of_sum(np.array([model.d * math.exp(log_x)]))[0]) - r

    low, high = log_edges(model)[[0, -1]]
    # U(s) ≤ U₊(s) ≤ d·U(s/d) keeps the search away from sizes where U₊ has few digits.
    low = max(low, float(model.marginal.table.log_inverse(np.array(2 * r))) - math.log(model.d))
    if surplus(low) <= 0:
        return low
    return high if surplus(high) >= 0 else optimize.brentq(surplus, low, high, xtol=1e-14)


def deep_cloud(model: Model, r: float, size: int, seed: int = 0) -> Cloud:
    """A cloud that reaches every jump of ρ_r."""
    table = model.marginal.table
    smallest = table.log_inverse(np.array(r)) - math.log(model.d)
    return model.cloud(size, depth=max(r, float(table.tail(smallest))), seed=seed)


def truncated_distance(model: Model, r: float) -> Estimate:
    r"""The term :math:`\sqrt{r}\,W(\rho_r/r, \rho^{\mathrm{ex}}_r/r)` of the talk's limit.

    :math:`\rho_r` keeps the jumps of largest sum, up to mass r in [1e-9, 1e12]. The result rises with
    r to `levy_distance`.

    Examples
    --------
    >>> round(truncated_distance(Compound(1), r=1), 8)
    0.73478202
    """
    r = KEPT_MASS.real("r", r)
    if checked(model).spread() == 0:
        return Estimate(0.0)
    log_cut = _log_cut(model, r)
    across = model.off_diagonal(model.d * math.exp(log_cut))
    if across is None:
        return root(average([_cloud_cost(model, deep_cloud(model, r, 2**15, seed), r) for seed in range(12)]))
    return root(_smooth_cost(model, across, r, log_cut))
