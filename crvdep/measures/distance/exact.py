"""The distance d_W itself, and the lower bound that encloses it with the intensity bound.

A set A enters only through t = aP₀(A). With F the law of the mean of its d masses, and G that of one of them,

    W²(t) = (d − 1) t (M₂ − M₁₁) + d ∫₀¹ (F⁻¹(p) − G⁻¹(p))² dp,   tL ≤ W²(t) ≤ tW*².

F and G come from their Laplace transforms or by FFT, on finer and finer lattices. d_W² is the greatest W²(t).
"""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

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


class _Route(NamedTuple):
    """A way to compute W²."""

    #: From a model, the greatest t and the steps of a lattice, to W² as a function of t.
    method: Callable[[Model, float, int], Callable[[float], float]]
    lattices: Sequence[int]
    floor: float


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


def _cost_by_inversion(model: Model, most: float, steps: int) -> Callable[[float], float]:
    """W²(t) for t up to `most`, by inverting Laplace transforms."""
    d = model.d
    table = model.marginal.table
    m1 = model.marginal.m1
    m2 = model.marginal.m2
    across = (d - 1) * model.spread()
    log_top = table.landmarks[UTMOST]
    mean_mass = SumOfJumps(lambda x: model.tail_of_sum(d * x), (m1, m2 - across / d), log_top, most, steps)
    one_mass = SumOfJumps(lambda x: table.tail(np.log(x)), (m1, m2), log_top, most, steps)
    points = _QUANTILES * steps + 1

    def squared_distance(t: float) -> float:
        x, p = mean_mass.survival(t, points)
        y, q = one_mass.survival(t, points)
        fine = quantile_gap((x, p), (y, q))
        coarse = quantile_gap((x[::2], p[::2]), (y[::2], q[::2]))
        return t * across + d * (4 * fine - coarse) / 3  # Richardson's extrapolation

    return squared_distance


def _atoms(tail: Callable[[Array], Array], m2: float, log_range: Array, steps: int) -> tuple[Array, Array]:
    """Sizes and masses that stand in for a measure with this tail and this second moment."""
    low, high = log_range
    edges = np.exp(np.arange(low, high + 1 / steps, 1 / steps))
    sizes = (edges[1:] + edges[:-1]) / 2
    masses = np.maximum(-np.diff(tail(edges)), 0)
    stretch = math.sqrt(m2 / (masses @ sizes**2))
    return sizes * stretch, masses


def _cost_by_lattice(model: Model, most: float, steps: int) -> Callable[[float], float]:
    """W²(t) by FFT, for a model whose jumps are finitely many, sampled, or of nearly one size."""
    d = model.d
    table = model.marginal.table
    m2 = model.marginal.m2
    across = (d - 1) * model.spread()
    cells = _CELLS * steps

    # The sizes and masses of the mean of a jump's coordinates, and of one coordinate.
    mean_jumps = model.mean_jumps()
    if mean_jumps is not None and isinstance(table, AtomicTable):
        marginal_jumps = table.sizes, table.masses
        log_largest = table.landmarks[-1]
    elif model.sampled:
        # Both laws come from one sample, so that most of its noise cancels. It has none in the far tail.
        points, masses = model.series().cloud(_CLOUD_SIZE, seed=steps)
        mean_jumps = points.mean(axis=1), masses
        marginal_jumps = points.ravel(), np.repeat(masses / d, d)
        across = d * float(masses @ points.var(axis=1))
        log_largest = table.landmarks[LARGE]
        cells = _SAMPLED_CELLS
    else:
        log_range = table.landmarks[[TINY, UTMOST]] - [math.log(d), 0]
        mean_jumps = _atoms(lambda x: model.tail_of_sum(d * x), m2 - across / d, log_range, 8 * steps)
        marginal_jumps = _atoms(lambda x: table.tail(np.log(x)), m2, log_range, 8 * steps)
        log_largest = table.landmarks[HUGE]

    width = _DEVIATIONS * math.sqrt(most * m2) + _LARGEST_JUMPS * math.exp(log_largest)
    mean_mass = SumOnLattice(*mean_jumps, width, cells)
    one_mass = SumOnLattice(*marginal_jumps, width, cells)

    def squared_distance(t: float) -> float:
        # The two laws have one mean, so it is enough to compare their deviations from it.
        return t * across + d * quantile_gap(mean_mass.survival(t), one_mass.survival(t))

    return squared_distance


def _effective_jumps(model: Model, t: float) -> float:
    """About how many jumps make up the masses of a set."""
    return t * model.d * model.marginal.m1**2 / model.marginal.m2


def _routes(model: Model, t: float) -> list[_Route]:
    """The routes to try, in order."""
    atomic = _Route(_cost_by_lattice, _LATTICES[1:], _ATOMIC_FLOOR)
    if model.mean_jumps() is not None:
        return [atomic]
    if model.sampled:
        return [_Route(_cost_by_lattice, _LATTICES[1:], _SAMPLED_FLOOR)]
    floor = max(_INVERSION_FLOOR, model.tolerance)
    skipped = bisect(_MANY_JUMPS, _effective_jumps(model, t))
    if model.marginal.smooth:
        return [_Route(_cost_by_inversion, _LATTICES[skipped:], floor)]
    # An end to the marginal's support puts kinks in the law, which slow the inversion or defeat it.
    skipped = max(skipped, 1)
    return [_Route(_cost_by_inversion, _LATTICES[skipped:], floor), atomic]


def _argmax(f: Callable[[float], float], low: float, high: float, noise: float) -> float:
    """Where a smooth function is greatest on a short interval. The right end, if it rises throughout."""
    points = np.linspace(low, high, 5)[[0, 1, 3, 4]]  # Chebyshev's four
    cubic = Polynomial.fit(points, [f(t) for t in points], 3)
    slopes = cubic.deriv()(np.linspace(low, high, 20))
    if slopes.min() * (high - low) > -noise:
        return high
    peak = scipy.optimize.minimize_scalar(lambda t: -f(t), bounds=(low, high), options={"xatol": 1e-6 * high})
    return max([peak.x, *points], key=f)


def _supremum(route: _Route, model: Model, low: float, high: float, atol: float) -> Refined[float]:
    """The greatest W²(t) for t from `low` to `high`."""

    @cache
    def on_lattice(steps: int) -> Callable[[float], float]:
        return cache(route.method(model, high, steps))

    def refined(t: float) -> Refined[float]:
        return refine(
            lambda steps: on_lattice(steps)(t),
            route.lattices,
            lambda _: atol,
            lambda new, old: abs(new - old),
        )

    at_high = refined(high)
    if low == high:
        return at_high
    # The search needs only a lattice that sees the rise over its interval to two digits.
    rise = at_high.value * (1 - low / high)
    noise = max(atol, at_high.error, rise / 100)
    coarse = next(f for f in map(on_lattice, route.lattices) if abs(f(high) - at_high.value) <= noise)
    best = _argmax(coarse, low, high, atol)
    return at_high if best == high else max(at_high, refined(best))


def _beyond_normal(model: Model) -> float:
    """About the most that skewness adds to the moment bound: a quantile moves by less than a large jump."""
    table = model.marginal.table
    large = table.moment_above(2, table.landmarks) < 0.02 * model.marginal.m2
    log_large_jump = table.landmarks[large][0]
    return model.d * math.exp(2 * log_large_jump)


def _squared_distance(model: Model, t: float, *, supremum: bool) -> Estimate:
    """W²(t), or its supremum up to t."""
    lower = scaled(_moment_cost(model), t)
    upper = scaled(cost(model), t)
    scale = t * model.d * model.marginal.m2
    enclosure = abs(upper - lower) + upper.error + lower.error
    if enclosure <= _INVERSION_FLOOR * scale:
        return Estimate((lower + upper) / 2, enclosure)
    if _effective_jumps(model, t) < _LONE_JUMPS:
        return Estimate(upper, upper.error + _GOAL * _INVERSION_FLOOR * scale)

    # A set with less mass than this falls short of the lower bound for the whole space.
    least_t = t * min(lower / upper, 0.999) if supremum else t
    results: list[Estimate] = []
    for route in _routes(model, t):
        atol = (_GOAL - 1) * route.floor * scale
        value, error, settled = _supremum(route, model, least_t, t, atol)
        results.append(Estimate(value, error + (route.floor + formula_error(model)) * scale))
        if settled or (route.method is _cost_by_lattice and error <= _ROUGHEST * scale):
            # An inversion that did not settle may be biased, so it stands only if the FFT confirms it.
            confirmed = [result for result in results if abs(result - value) <= result.error / 2]
            best = min(confirmed, key=lambda result: result.error)
            return clamp(best, lower, upper, "the squared distance")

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
