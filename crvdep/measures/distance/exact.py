"""The distance d_W itself, and the lower bound that encloses it with the intensity bound.

A set A enters only through t = aP₀(A). With F the law of the mean of its d masses, and G that of one of them,

    W²(t) = (d − 1) t (M₂ − M₁₁) + d ∫₀¹ (F⁻¹(p) − G⁻¹(p))² dp,   tL ≤ W²(t) ≤ tW*².

F and G come from their Laplace transforms or by FFT, on finer and finer lattices. d_W² is the greatest W²(t).
"""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import scipy
from numpy.polynomial import Polynomial

from ...core.arguments import UNIT
from ...core.arrays import Array
from ...core.estimate import AccuracyError, Estimate, clamp, root, scaled
from ...marginals.atomic import AtomicTable
from ...marginals.table import HUGE, LARGE, TINY, UTMOST
from ...models.base import Model, checked
from ...models.validation import formula_error
from ...numerics.refinement import Refined, refine
from ..levy_cost import cost
from .compound_poisson import SumOnLattice
from .laplace import SumOfJumps, quantile_gap

# The least error of each route, as a share of a·d·M₂: what a finer lattice does not show.
_INVERSION_FLOOR = 4e-8  # aliasing in the Fourier series
_ATOMIC_FLOOR = 3e-5  # atoms of the law that fall between nodes
_SAMPLED_FLOOR = 5e-4  # noise that two clouds share by chance

_GOAL = 2.5  # refinement stops at this many floors, which makes the 1e-7 that is promised
_ROUGHEST = 0.01  # with fewer than two digits, a distance is refused
_NEARLY_NORMAL = 1e-3  # of a·d·M₂: laws too narrow for any lattice are this close to normal ones
_LONE_JUMPS = 1e-10  # two at once are then too rare to count, so the masses are the jumps

_LATTICES = (10, 16, 32, 64, 128)  # the steps of each, in the order in which they are tried
_MANY_JUMPS = (10, 200)  # make a narrow law, which the first lattice would miss, and then the second
_QUANTILES = 64  # points on a survival curve, for each step of the lattice
_DEVIATIONS = 18  # the window of an FFT holds this many standard deviations,
_LARGEST_JUMPS = 6  # and this many of the largest jumps, so that nothing wraps round
_CELLS = 2**12  # in that window, for each step of the lattice
_SAMPLED_CELLS = 2**15  # in all: more would only resolve the noise
_CLOUD_SIZE = 2**16  # keeps that noise near `_SAMPLED_FLOOR`


#: From a model, the greatest t and the steps of a lattice, to W² as a function of t.
_Route = Callable[[Model, float, int], Callable[[float], float]]


def _moment_cost(model: Model) -> Estimate:
    """L, in a form that does not cancel near exchangeability."""
    d = model.d
    m2 = model.marginal.m2
    spread = model.spread()
    across = (d - 1) * spread
    sd_ratio = math.sqrt(1 - (1 - 1 / d) * spread / m2)  # of the mean of the masses, to one of them
    value = 2 * across / (1 + sd_ratio)

    tolerance = max(model.tolerance, 100 * model.marginal.table.rtol)
    spread_error = getattr(spread, "error", 0) + formula_error(model) * m2
    return Estimate(value, tolerance * abs(value) + (d - 1) * spread_error / sd_ratio)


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
    >>> from crvdep import Compound, moment_bound
    >>> round(moment_bound(Compound(1)), 10)
    0.7320508076
    """
    return root(scaled(_moment_cost(checked(model)), model.a))


def _tails(model: Model) -> list[tuple[Callable[[Array], Array], float]]:
    """The tail and the second moment of the mean of a jump's coordinates, and of one coordinate."""
    d, marginal = model.d, model.marginal
    return [
        (lambda x: model.tail_of_sum(d * x), marginal.m2 - (1 - 1 / d) * model.spread()),
        (lambda x: marginal.table.tail(np.log(x)), marginal.m2),
    ]


def _cost_by_inversion(model: Model, most: float, steps: int) -> Callable[[float], float]:
    """W²(t) for t up to `most`, by inverting Laplace transforms."""
    typical = model.marginal.m2 / model.marginal.m1
    top = math.exp(model.marginal.table.landmarks[UTMOST])
    laws = [SumOfJumps(tail, m2, typical, top, most, steps) for tail, m2 in _tails(model)]
    across = (model.d - 1) * model.spread()

    def squared_distance(t: float) -> float:
        mean_mass, one_mass = (law.survival(t, _QUANTILES * steps + 1) for law in laws)
        fine = quantile_gap(mean_mass, one_mass)
        coarse = quantile_gap(mean_mass[:, ::2], one_mass[:, ::2])
        return t * across + model.d * (4 * fine - coarse) / 3  # Richardson's extrapolation

    return squared_distance


def _cost_by_lattice(model: Model, most: float, steps: int) -> Callable[[float], float]:
    """W²(t) by FFT, for a model whose jumps are finitely many, sampled, or of nearly one size."""
    d, table = model.d, model.marginal.table
    across = (d - 1) * model.spread()
    cells = _CELLS * steps

    # The sizes and masses of the mean of a jump's coordinates, and of one coordinate.
    if (mean_jumps := model.mean_jumps()) and isinstance(table, AtomicTable):
        jumps = [mean_jumps, (table.sizes, table.masses)]
        largest = table.sizes[0]
    elif model.sampled:
        # Both laws come from one sample, so that most of its noise cancels. It has none in the far tail.
        points, masses = model.series().cloud(_CLOUD_SIZE, seed=steps)
        jumps = [(points.mean(axis=1), masses), (points.ravel(), np.repeat(masses / d, d))]
        across = d * masses @ points.var(axis=1)
        largest = math.exp(table.landmarks[LARGE])
        cells = _SAMPLED_CELLS
    else:
        step = 1 / (8 * steps)
        edges = np.exp(np.arange(table.landmarks[TINY] - math.log(d), table.landmarks[UTMOST] + step, step))
        jumps = []
        for tail, m2 in _tails(model):
            masses = np.maximum(-np.diff(tail(edges)), 0)
            jumps.append((edges[1:] * math.sqrt(m2 / (masses @ edges[1:] ** 2)), masses))
        largest = math.exp(table.landmarks[HUGE])

    width = _DEVIATIONS * math.sqrt(most * model.marginal.m2) + _LARGEST_JUMPS * largest
    mean_mass, one_mass = (SumOnLattice(*own, width, cells) for own in jumps)
    return lambda t: t * across + d * quantile_gap(mean_mass.survival(t), one_mass.survival(t))


def _routes(model: Model, jumps: float) -> list[tuple[_Route, Sequence[int], float]]:
    """The routes to try for masses of about so many jumps, each with its lattices and its floor."""
    if model.mean_jumps() or model.sampled:
        return [(_cost_by_lattice, _LATTICES[1:], _ATOMIC_FLOOR if model.mean_jumps() else _SAMPLED_FLOOR)]
    floor = max(_INVERSION_FLOOR, model.tolerance)
    first = bisect(_MANY_JUMPS, jumps)
    if model.marginal.smooth:
        return [(_cost_by_inversion, _LATTICES[first:], floor)]
    # An end to the marginal's support puts kinks in the law, which slow the inversion or defeat it.
    return [
        (_cost_by_inversion, _LATTICES[max(first, 1) :], floor),
        (_cost_by_lattice, _LATTICES[1:], _ATOMIC_FLOOR),
    ]


def _supremum(
    route: _Route, lattices: Sequence[int], model: Model, low: float, high: float, atol: float
) -> Refined[float]:
    """The greatest W²(t) for t from `low` to `high`."""
    on_lattice = cache(lambda steps: cache(route(model, high, steps)))

    def refined(t: float) -> Refined[float]:
        return refine(lambda steps: on_lattice(steps)(t), lattices, lambda _: atol, lambda x, y: abs(x - y))

    at_high = refined(high)
    if low == high:
        return at_high
    # The search needs only a lattice that sees the rise over its interval to two digits.
    noise = max(atol, at_high.error, at_high.value * (1 - low / high) / 100)
    coarse = next(f for f in map(on_lattice, lattices) if abs(f(high) - at_high.value) <= noise)
    points = np.linspace(low, high, 5)[[0, 1, 3, 4]]  # Chebyshev's four
    cubic = Polynomial.fit(points, [coarse(t) for t in points], 3)
    _, slopes = cubic.deriv().linspace(20)
    if slopes.min() * (high - low) > -atol:
        return at_high
    peak = scipy.optimize.minimize_scalar(
        lambda t: -coarse(t), bounds=(low, high), options={"xatol": 1e-6 * high}
    )
    return max(at_high, refined(max([peak.x, *points], key=coarse)))


def _beyond_normal(model: Model) -> float:
    """About the most that skewness adds to the moment bound: a quantile moves by less than a large jump."""
    table = model.marginal.table
    large = table.moment_above(2, table.landmarks) < 0.02 * model.marginal.m2
    return model.d * math.exp(2 * table.landmarks[large][0])


def _squared_distance(model: Model, t: float, *, supremum: bool) -> Estimate:
    """W²(t), or its supremum up to t."""
    lower = scaled(_moment_cost(model), t)
    upper = scaled(cost(model), t)
    scale = t * model.d * model.marginal.m2
    enclosure = abs(upper - lower) + upper.error + lower.error
    if enclosure <= _INVERSION_FLOOR * scale:
        return Estimate((lower + upper) / 2, enclosure)
    jumps = scale * (model.marginal.m1 / model.marginal.m2) ** 2  # about how many make up the masses
    if jumps < _LONE_JUMPS:
        return Estimate(upper, upper.error + _GOAL * _INVERSION_FLOOR * scale)

    # A set with less mass than this falls short of the lower bound for the whole space.
    least_t = t * min(lower / upper, 0.999) if supremum else t
    results = []
    for route, lattices, floor in _routes(model, jumps):
        value, error, settled = _supremum(route, lattices, model, least_t, t, (_GOAL - 1) * floor * scale)
        results.append(Estimate(value, error + (floor + formula_error(model)) * scale))
        if settled or (route is _cost_by_lattice and error <= _ROUGHEST * scale):
            # An inversion that did not settle may be biased, so it stands only if the FFT confirms it.
            confirmed = [result for result in results if abs(result - value) <= result.error / 2]
            return clamp(min(confirmed, key=lambda x: x.error), lower, upper, "the squared distance")

    skewness = _beyond_normal(model)
    if skewness <= _NEARLY_NORMAL * scale:
        return Estimate(lower, lower.error + skewness)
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
    >>> from crvdep import Compound, set_distance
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
    >>> from crvdep import Compound, crv_distance
    >>> round(crv_distance(Compound(1)) ** 2, 6)
    0.549404
    """
    return root(_squared_distance(checked(model), model.a, supremum=True))
