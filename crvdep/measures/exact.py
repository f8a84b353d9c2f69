"""The distance d_W itself, and the lower bound that encloses it with the intensity bound."""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial
from scipy import optimize

from ..models.base import Model
from ..numerics.arguments import UNIT
from ..numerics.estimate import AccuracyError, Estimate, root, scaled
from ..numerics.laplace import SumOfJumps, quantile_gap
from .bounds import checked, cost


def _moment_cost(model: Model) -> Estimate:
    across = (model.d - 1) * model.spread()
    value = 2 * across / (1 + math.sqrt(1 - across / (model.d * model.marginal.m2)))
    return Estimate(value, model.tolerance * value / 10)


def moment_bound(model: Model) -> Estimate:
    r"""A lower bound on :math:`d_W` from second moments alone: :math:`\sqrt{aL}`.

    :math:`L = 2dM_2 - 2\sqrt{M_2\,(dM_2 + d(d-1)M_{11})}` is the squared distance between normal laws
    with the same covariances, so the bound becomes exact as a grows.

    Examples
    --------
    >>> from crvdep import Compound
    >>> round(moment_bound(Compound(1)), 10)
    0.7320508076
    """
    return root(scaled(_moment_cost(checked(model)), model.a))


def _cost_by_inversion(model: Model, most: float, steps: int) -> Callable[[float], float]:
    """t ↦ W² between the masses of a set with aP₀(A) = t and their exchangeable counterpart."""
    d, table = model.d, model.marginal.table
    mean, second, across = model.marginal.moment(1), model.marginal.m2, (d - 1) * model.spread()
    top = table.landmarks[-2]
    laws = [
        SumOfJumps(lambda x: model.tail_of_sum(d * x), (mean, second - across / d), top, most, steps),
        SumOfJumps(lambda x: table.tail(np.log(x)), (mean, second), top, most, steps),
    ]

    def squared_distance(t: float) -> float:
        curves = [law.survival(t, 2049 if steps == 16 else 4097) for law in laws]
        fine, coarse = (quantile_gap(*((x[::k], p[::k]) for x, p in curves)) for k in (1, 2))
        return t * across + d * (4 * fine - coarse) / 3  # Richardson's extrapolation

    return squared_distance


def _argmax(f: Callable[[float], float], low: float, high: float, noise: float) -> float:
    """Where a smooth function is greatest on a short interval. The right end, if it rises throughout."""
    points = low + (high - low) * np.array([0, 0.25, 0.75, 1])
    values = [f(t) for t in points]
    slope = Polynomial.fit(points, values, 3).deriv()(np.linspace(low, high, 20))
    if slope.min() * (high - low) > -noise:
        return high
    inner = optimize.minimize_scalar(lambda t: -f(t), bounds=(low, high), options={"xatol": 1e-6 * high}).x
    return max([inner, *points], key=f)


def _squared_distance(model: Model, t: float, *, supremum: bool) -> Estimate:
    least, most = scaled(_moment_cost(model), t), scaled(cost(model), t)
    total = t * model.d * model.marginal.m2
    enclosure = abs(most - least) + most.error + least.error
    if enclosure <= 4e-8 * total:
        return Estimate((least + most) / 2, enclosure)
    jumps = t * model.d * model.marginal.moment(1) ** 2 / model.marginal.m2
    if jumps < 1e-10:  # two at once are too rare to count, so the masses are the jumps
        return Estimate(most, most.error + 1e-7 * total)
    # Many jumps make a narrow law, which needs a finer lattice.
    lattices = (32, 64, 128) if jumps > 200 else (16, 32, 64, 128)
    coarse = _cost_by_inversion(model, t, lattices[0])
    if supremum:
        # A set with less mass than this falls short of the lower bound for the whole space.
        t = _argmax(coarse, t * min(least / most, 0.999), t, 1e-7 * total)
    previous = coarse(t)
    for steps in lattices[1:]:
        value = _cost_by_inversion(model, t, steps)(t)
        error = abs(value - previous) + max(4e-8, model.tolerance) * total
        if (
            error <= max(1e-7, 3 * model.tolerance) * total
            and least - error <= value <= most + most.error + error
        ):
            return Estimate(min(max(value, least), most), min(error, enclosure))
        previous = value
    raise AccuracyError(
        f"the law of the masses of {model} is too rough to invert; moment_bound and intensity_bound "
        "still enclose the distance"
    )


def set_distance(model: Model, base_mass: float) -> Estimate:
    r"""The Wasserstein distance of :math:`(\mu_1(A), \dots, \mu_d(A))` from its exchangeable counterpart.

    The set A matters only through `base_mass`, which is :math:`P_0(A)` in [0, 1].
    """
    t = checked(model).a * UNIT.real("base_mass", base_mass)
    return root(_squared_distance(model, t, supremum=False))


def crv_distance(model: Model) -> Estimate:
    r"""The distance :math:`d_W` from exchangeability: the supremum of `set_distance` over all sets.

    It needs no sampling. Its square is right to :math:`10^{-7}\,a\,d\,M_2`. It lies between
    `moment_bound` and `intensity_bound`, which are much faster.

    Examples
    --------
    >>> from crvdep import Compound
    >>> round(crv_distance(Compound(1)) ** 2, 6)
    0.549404
    """
    return root(_squared_distance(checked(model), model.a, supremum=True))
