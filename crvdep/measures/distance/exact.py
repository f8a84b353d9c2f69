"""The distance d_W itself, and the lower bound that encloses it with the intensity bound."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, cast

import numpy as np
import scipy
from numpy.polynomial import Polynomial

from ...core.arguments import UNIT
from ...core.arrays import Array
from ...core.estimate import AccuracyError, Estimate, clamp, root, scaled
from ...models.base import Model, checked
from ...models.validation import formula_error
from ...numerics.refinement import Refined, refine
from ..levy_cost import cost
from .compound_poisson import SumOnLattice
from .laplace import SumOfJumps, quantile_gap

#: From a model, the greatest aP₀(A) and a fineness, to W² as a function of aP₀(A).
Route = Callable[[Model, float, int], Callable[[float], float]]

# The least error of each route, as a share of a·d·M₂: what a finer lattice does not show.
_INVERSION_FLOOR = 4e-8  # aliasing in the Fourier series
_ATOMIC_FLOOR = 3e-5  # atoms of the law that fall between nodes
_SAMPLED_FLOOR = 5e-4  # noise that two clouds share by chance
_ROUGHEST = 0.01  # with fewer than two digits, a distance is refused
_GOAL = 2.5  # refinement stops at this many floors, which makes the 1e-7 that is promised
_LATTICES = (10, 16, 32, 64, 128)
_MANY_JUMPS = 10, 200  # make a narrow law, which the first lattice would miss, and then the second
_NEARLY_NORMAL = 1e-3  # of a·d·M₂: laws too narrow for any lattice are this close to normal ones
_LONE_JUMPS = 1e-10  # two at once are then too rare to count, so the masses are the jumps
_DEVIATIONS, _LARGEST_JUMPS = 18, 6  # the width of a lattice holds this many of each, so nothing wraps round
_QUANTILES = 64  # points on a survival curve, for each step of the lattice


def _moment_cost(model: Model) -> Estimate:
    spread = model.spread()
    across, kept = (model.d - 1) * spread, math.sqrt(1 - (1 - 1 / model.d) * spread / model.marginal.m2)
    value = 2 * across / (1 + kept)
    tolerance = max(model.tolerance, 100 * model.marginal.table.rtol)
    slack = getattr(spread, "error", 0) + formula_error(model) * model.marginal.m2
    return Estimate(value, tolerance * abs(value) + (model.d - 1) * slack / kept)


def moment_bound(model: Model) -> Estimate:
    r"""A lower bound on :math:`d_W` from second moments alone: :math:`\sqrt{aL}`.

    .. math::

        L = 2dM_2 - 2\sqrt{M_2\,(dM_2 + d(d-1)M_{11})}

    :math:`M_{11}` is :math:`\int v_i v_j\,\rho`, averaged over pairs. L is the squared distance between
    normal laws with the same covariances, so the bound becomes exact as `a` grows.

    Parameters
    ----------
    model : Model

    Returns
    -------
    Estimate

    See Also
    --------
    crv_distance : The distance that it bounds.
    intensity_bound : An upper bound.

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
    mean, second, across = model.marginal.m1, model.marginal.m2, (d - 1) * model.spread()
    top = table.landmarks[-2]
    laws = [
        SumOfJumps(lambda x: model.tail_of_sum(d * x), (mean, second - across / d), top, most, steps),
        SumOfJumps(lambda x: table.tail(np.log(x)), (mean, second), top, most, steps),
    ]

    def squared_distance(t: float) -> float:
        curves = [law.survival(t, _QUANTILES * steps + 1) for law in laws]
        fine, coarse = (quantile_gap(*((x[::k], p[::k]) for x, p in curves)) for k in (1, 2))
        return t * across + d * (4 * fine - coarse) / 3  # Richardson's extrapolation

    return squared_distance


def _atoms(tail: Callable[[Array], Array], second: float, marks: Array, steps: int) -> tuple[Array, Array]:
    """Sizes and masses that stand in for a measure with this tail and this second moment."""
    edges = np.exp(np.arange(marks[0], marks[-1] + 1 / steps, 1 / steps))
    sizes, masses = (edges[1:] + edges[:-1]) / 2, np.maximum(-np.diff(tail(edges)), 0)
    return sizes * math.sqrt(second / (masses @ sizes**2)), masses


def _cost_by_lattice(model: Model, most: float, steps: int) -> Callable[[float], float]:
    """The same, for a model whose jumps are finitely many, sampled, or of nearly one size."""
    d, table, second = model.d, cast(Any, model.marginal.table), model.marginal.m2
    jumps: list[Any]
    across, largest, cells = (d - 1) * model.spread(), table.landmarks[-1], 2**12 * steps
    if model.mean_jumps() is not None:
        jumps = [model.mean_jumps(), (table.sizes, table.masses)]
    elif model.sampled:
        # Both laws come from one sample, so that most of its noise cancels. It has none in the far tail.
        points, masses = model.series().cloud(2**16, seed=steps)
        jumps = [(points.mean(axis=1), masses), (points.ravel(), np.repeat(masses / d, d))]
        across, largest, cells = d * float(masses @ points.var(axis=1)), table.landmarks[-4], 2**15
    else:
        largest, marks = table.landmarks[-3], table.landmarks[[2, -2]] - [math.log(d), 0]
        jumps = [
            _atoms(lambda x: model.tail_of_sum(d * x), second - across / d, marks, 8 * steps),
            _atoms(lambda x: table.tail(np.log(x)), second, marks, 8 * steps),
        ]
    width = _DEVIATIONS * math.sqrt(most * second) + _LARGEST_JUMPS * math.exp(largest)
    laws = [SumOnLattice(sizes, masses, width, cells) for sizes, masses in jumps]
    # The two laws have one mean, so it is enough to compare their deviations from it.
    return lambda t: t * across + d * quantile_gap(*(law.survival(t) for law in laws))


def _routes(model: Model, t: float) -> list[tuple[Route, Sequence[int], float]]:
    """The routes to try, each with its lattices and the least error that it can claim."""
    atomic = _cost_by_lattice, _LATTICES[1:], _ATOMIC_FLOOR
    if model.mean_jumps() is not None:
        return [atomic]
    if model.sampled:
        return [(_cost_by_lattice, _LATTICES[1:], _SAMPLED_FLOOR)]
    floor, skipped = max(_INVERSION_FLOOR, model.tolerance), bisect(_MANY_JUMPS, _jumps(model, t))
    if model.marginal.smooth:
        return [(_cost_by_inversion, _LATTICES[skipped:], floor)]
    # An end to the marginal's support puts kinks in the law, which slow the inversion or defeat it.
    return [(_cost_by_inversion, _LATTICES[max(skipped, 1) :], floor), atomic]


def _argmax(f: Callable[[float], float], low: float, high: float, noise: float) -> float:
    """Where a smooth function is greatest on a short interval. The right end, if it rises throughout."""
    points = np.linspace(low, high, 5)[[0, 1, 3, 4]]
    values = [f(t) for t in points]
    slope = Polynomial.fit(points, values, 3).deriv()(np.linspace(low, high, 20))
    if slope.min() * (high - low) > -noise:
        return high
    inner = scipy.optimize.minimize_scalar(
        lambda t: -f(t), bounds=(low, high), options={"xatol": 1e-6 * high}
    ).x
    return max([inner, *points], key=f)


def _along(
    route: Route, lattices: Sequence[int], model: Model, shortest: float, t: float, goal: float
) -> Refined[float]:
    """The greatest W² of the sets with aP₀(A) from `shortest` to t."""
    on = cache(lambda steps: cache(route(model, t, steps)))

    def at(mass: float) -> Refined[float]:
        return refine(lambda steps: on(steps)(mass), lattices, lambda _: goal, lambda a, b: abs(a - b))

    whole = at(t)
    if shortest == t:
        return whole
    # The search needs only a lattice that sees the rise over its interval to two digits.
    noise = max(goal, whole.error, whole.value * (1 - shortest / t) / 100)
    coarse = next(f for f in map(on, lattices) if abs(f(t) - whole.value) <= noise)
    best = _argmax(coarse, shortest, t, goal)
    return whole if best == t else max(whole, at(best))


def _jumps(model: Model, t: float) -> float:
    """About how many jumps make up the masses of a set."""
    return t * model.d * model.marginal.m1**2 / model.marginal.m2


def _beyond_normal(model: Model) -> float:
    """About the most that skewness adds to the moment bound: a quantile moves by less than a large jump."""
    table = model.marginal.table
    large = table.moment_above(2, table.landmarks) < 0.02 * model.marginal.m2
    return model.d * math.exp(2 * table.landmarks[large][0])


def _squared_distance(model: Model, t: float, *, supremum: bool) -> Estimate:
    least, most = scaled(_moment_cost(model), t), scaled(cost(model), t)
    total = t * model.d * model.marginal.m2
    enclosure = abs(most - least) + most.error + least.error
    if enclosure <= _INVERSION_FLOOR * total:
        return Estimate((least + most) / 2, enclosure)
    if _jumps(model, t) < _LONE_JUMPS:
        return Estimate(most, most.error + _GOAL * _INVERSION_FLOOR * total)
    # A set with less mass than this falls short of the lower bound for the whole space.
    shortest = t * min(least / most, 0.999) if supremum else t
    tried: list[Estimate] = []
    for route, lattices, floor in _routes(model, t):
        value, error, settled = _along(route, lattices, model, shortest, t, (_GOAL - 1) * floor * total)
        tried.append(Estimate(value, error + (floor + formula_error(model)) * total))
        if settled or (route is _cost_by_lattice and error <= _ROUGHEST * total):
            # An inversion that did not settle may be biased, so it stands only if the FFT confirms it.
            confirmed = [x for x in tried if abs(x - value) <= x.error / 2]
            return clamp(min(confirmed, key=lambda x: x.error), least, most, "the squared distance")
    if (skew := _beyond_normal(model)) <= _NEARLY_NORMAL * total:
        return Estimate(least, least.error + skew)
    raise AccuracyError(
        f"the law of the masses of {model} is too rough to invert; moment_bound and intensity_bound "
        "still enclose the distance"
    )


def set_distance(model: Model, base_mass: float) -> Estimate:
    r"""The Wasserstein distance of :math:`(\mu_1(A), \dots, \mu_d(A))` from its exchangeable counterpart.

    The counterpart is :math:`(\mu_1(A), \dots, \mu_1(A))`, and the distance is of order two.

    Parameters
    ----------
    model : Model
    base_mass : float in [0, 1]
        :math:`P_0(A)`, which is all that matters of the set.

    Returns
    -------
    Estimate
        With the accuracy of `crv_distance`.

    Raises
    ------
    AccuracyError
        If the law of the masses is too rough to compute.

    See Also
    --------
    crv_distance : The supremum over all sets.

    References
    ----------
    Catalano, Lijoi and Prünster (2021). Measuring dependence in the Wasserstein distance for Bayesian
    nonparametric models. The Annals of Statistics 49(5).

    Examples
    --------
    >>> from crvdep import Compound
    >>> round(set_distance(Compound(1, a=2), base_mass=0.5) ** 2, 6)
    0.549404
    """
    t = checked(model).a * UNIT.real("base_mass", base_mass)
    return root(_squared_distance(model, t, supremum=False))


def crv_distance(model: Model) -> Estimate:
    r"""The distance :math:`d_W` from exchangeability.

    .. math::

        d_W = \sup_A W\big(\mu(A), \mu^{\mathrm{ex}}(A)\big)

    Parameters
    ----------
    model : Model

    Returns
    -------
    Estimate
        Its square is right to :math:`10^{-7}\,a\,d\,M_2` where the index comes from quadrature and the
        marginal is smooth; for other models, see its `.error`.

    Raises
    ------
    AccuracyError
        If the law of the masses is too rough to compute. The two bounds still hold.

    See Also
    --------
    set_distance : The distance on one set.
    moment_bound : A lower bound, which is much faster.
    intensity_bound : An upper bound, also fast.

    References
    ----------
    Catalano, Lijoi and Prünster (2021). Measuring dependence in the Wasserstein distance for Bayesian
    nonparametric models. The Annals of Statistics 49(5).

    Examples
    --------
    >>> from crvdep import Compound
    >>> round(crv_distance(Compound(1)) ** 2, 6)
    0.549404
    """
    return root(_squared_distance(checked(model), model.a, supremum=True))
