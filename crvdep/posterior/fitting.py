"""From data to the posterior of the index, with `a` and the scale of the prior taken from the data too."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import special

from ..measures.curve import Bounds, IndexCurve
from ..measures.scale import match_moments
from ..models.base import Model, checked
from ..models.compound import Compound
from ..numerics.arguments import NON_NEGATIVE, POSITIVE, paired
from ..numerics.estimate import AccuracyError, Array, RuledOut
from ..numerics.progress import progress
from .counts import poisson_posterior
from .index import IndexPosterior, index_posterior
from .lifetimes import life_table
from .species import species_posterior
from .survival import survival_posterior

_A = (1e-3, 1e4)
_STEP, _MOST_FITS = 0.03, 80  # the last step of a search, in logarithms and logits; and its length at most
_EVENTS_PER_A = 4  # a prior that is centred on the data must weigh little beside them
_MOST_INTERVALS, _EVENTS_PER_CELL = 4, 5


def _peak(height: Callable[[Array], float], start: Sequence[float], bounds: Any, label: str) -> Array:
    """Where a dear and slightly noisy function is highest, by quadratic models in a trust region."""
    heights: list[float] = []
    failures: list[tuple[Array, Exception]] = []
    usual = 12 * len(start)
    ticks: Any = progress(itertools.count(), label, total=usual + 1, weight=lambda k: k < usual)

    def depth(x: Array) -> float:
        next(ticks)
        try:
            if not math.isfinite(value := height(x)):
                raise RuledOut(f"the log evidence is {value}")
        except (AccuracyError, RuledOut) as error:
            failures.append((x.copy(), error))
            return 10 - min(heights) if heights else math.inf  # a cliff would spoil the quadratic model
        heights.append(value)
        return -value

    options = {"initial_tr_radius": 0.7, "final_tr_radius": _STEP, "maxfev": _MOST_FITS}
    with contextlib.closing(ticks):
        found = scipy.optimize.minimize(depth, start, method="COBYQA", bounds=bounds, options=options)
    for x, error in failures:
        if not heights or np.abs(x - found.x).max() < 4 * _STEP:
            raise AccuracyError(f"a cannot be fitted, since the search ends where {error}") from error
    if not found.success:
        raise AccuracyError(f"the evidence showed no peak in {_MOST_FITS} fits; choose a yourself")
    return found.x


def _log_evidence(result: Any) -> float:
    return float(getattr(result, "log_evidence", result))


def _rounded(log_a: float) -> float:
    """Three digits, so that the a which is printed is the a which was used."""
    return float(f"{math.exp(log_a):.3g}")


def fit_a(model: Model, fit: Callable[[Model], Any], *, bounds: Bounds = _A) -> Model:
    """The same model, with the `a` that maximises the evidence.

    The search starts at the model's own `a`, takes about ten fits, and ends within about 3% of a local
    maximum. If the evidence rises all the way to one of `bounds`, the result has that `a`.

    Parameters
    ----------
    model : Model
    fit : function
        Takes a model to a posterior, or to a log evidence.
    bounds : (float, float)
        The least and the greatest `a`: by default, 0.001 and 10,000.

    Returns
    -------
    Model
        Its `a` is rounded to three digits.

    Raises
    ------
    ValueError
        If `bounds` is not a rising pair.
    AccuracyError
        If `fit` fails beside the best `a` that was found, or the search finds no peak.

    See Also
    --------
    fit_species : Fits `a` together with the index, for species.
    fit_counts : The same for counts.
    fit_survival : The same for censored times.

    Examples
    --------
    >>> from crvdep import Independent, poisson_posterior
    >>> model = fit_a(Independent(), lambda model: poisson_posterior(model, [4, 7], [1, 1]))
    >>> print(round(model.a))
    6
    """
    ends = np.log(POSITIVE.array("bounds", bounds))
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise ValueError(f"bounds must be a pair (low, high) with low < high, got {bounds!r}")

    def height(x: Array) -> float:
        return _log_evidence(fit(replace(model, a=math.exp(x[0]))))

    (log_a,) = _peak(height, [np.clip(math.log(checked(model).a), *ends)], [ends], "Fitting a")
    return replace(model, a=_rounded(log_a))


@dataclass(frozen=True, eq=False)
class Fit:
    """What `fit_species`, `fit_counts` and `fit_survival` return.

    Attributes
    ----------
    index : IndexPosterior
        Under a uniform prior, given `a`. Its `log_evidence` compares families.
    a : float
        As it was given or fitted: before the jumps are scaled to the data.
    model : Model
        The prior at the posterior mean of the index, on the scale of the data.
    posterior : SpeciesPosterior, PoissonPosterior or SurvivalPosterior
        Of the groups, under `model`.
    notes : tuple of str
        What to know before trusting the numbers.

    See Also
    --------
    fit_species : Makes one for species, and shows its use.
    fit_counts : The same for counts.
    fit_survival : The same for censored times.
    """

    index: IndexPosterior
    a: float
    model: Model
    posterior: Any
    notes: tuple[str, ...]


def _with_mean(model: Model, mean: float | None) -> Model:
    """The same model with its jumps scaled, so that a group's total mass has this mean."""
    if mean is None:
        return model
    first, second = (model.marginal.moment(k) for k in (1, 2))
    return match_moments(model, mean=mean, sd=mean * math.sqrt(second / model.a) / first)


def _fit(
    posterior_of: Callable[[Model], Any],
    family: Callable[..., Model],
    definition: str,
    a: float | None,
    fixed: dict[str, Any],
    *,
    start: float,
    most: float,
    mean: float | None = None,
) -> Fit:
    if fixed["d"] < 2:
        raise ValueError(f"dependence needs at least 2 groups, got {fixed['d']}")
    bounds, notes = fixed.pop("bounds", None), []

    def fit(model: Model) -> Any:
        return posterior_of(_with_mean(model, mean))

    if a is None:
        curve, ends = IndexCurve(family, definition, bounds, fixed), np.log([_A[0], most])

        def height(x: Array) -> float:
            # The density of the index's logit: its peak stands for the average over the index.
            index = curve.reach[0] + np.ptp(curve.reach) * special.expit(x[1])
            model = replace(curve.model_at(float(curve.place(curve.parameter(index)))), a=math.exp(x[0]))
            return _log_evidence(fit(model)) + special.log_expit([x[1], -x[1]]).sum()

        log_a, _ = _peak(height, [np.clip(math.log(start), *ends), 0.5], [ends, (-12, 12)], "Fitting a")
        a = _rounded(log_a)
        if np.abs(log_a - ends).min() < _STEP:
            notes.append(f"the evidence still rises at a = {a:g}, the limit of the search; try other values")
    index = index_posterior(family, fit, definition=definition, bounds=bounds, a=a, **fixed)
    return Fit(index, float(a), _with_mean(index.model, mean), fit(index.model), tuple(notes))


def fit_species(
    counts: ArrayLike,
    family: Callable[..., Model] = Compound,
    *,
    definition: str,
    a: float | None = None,
    **fixed: Any,
) -> Fit:
    """The posterior of the index for a table of species, under a uniform prior.

    Parameters
    ----------
    counts : array or data frame, shape (d, k)
        A row for each group, as from `crvdep.datasets.read_species`.
    family : class or function
        As for `index_posterior`. It gets `d` from the data.
    definition : {"talk", "published"}
    a : float, optional
        By default, the value that maximises the evidence together with the index. It is then held fixed.
    **fixed
        Further arguments of the family, such as `marginal`, and `bounds` for its parameter.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If `counts` is not a table with two groups or more, or is all 0.
    AccuracyError
        If `a` or the posterior of the index cannot be found.

    See Also
    --------
    crvdep.species_posterior : The groups, under a model of your choice.
    crvdep.index_posterior : Any prior on the index.

    Examples
    --------
    >>> from crvdep import Additive
    >>> fit = fit_species([[9, 4, 1], [8, 5, 0]], Additive, definition="published", a=1)
    >>> print(fit.index.mean > 0.5)
    True
    """
    table = NON_NEGATIVE.array("counts", counts, whole=True)
    if table.ndim != 2 or not table.any():
        raise ValueError(f"counts must be a table of groups by species, not all 0, got shape {table.shape}")
    # One Dirichlet process shows about a·log(1 + n/a) species in n observations.
    start, seen, sizes = 1.0, np.count_nonzero(table), table.sum(axis=1)
    for _ in range(20):
        start = seen / np.log1p(sizes / start).sum()
    return _fit(
        lambda model: species_posterior(model, counts),
        family,
        definition,
        a,
        dict(d=len(table), **fixed),
        start=start,
        most=_A[1],
    )


def _scale(events: Array, exposure: Array) -> dict[str, float]:
    """The search for a, and the prior mean: the average of the rates, with half a pooled event in each."""
    if not events.any():
        raise ValueError("there are no events, so the data give the prior no scale")
    mean = np.mean((events + 0.5) / (exposure + 0.5 * exposure.sum() / events.sum()))
    return {"mean": float(mean), "start": 2.0, "most": max(1.0, events.sum() / _EVENTS_PER_A)}


def fit_counts(
    counts: ArrayLike,
    exposure: ArrayLike,
    family: Callable[..., Model] = Compound,
    *,
    definition: str,
    a: float | None = None,
    **fixed: Any,
) -> Fit:
    """The posterior of the index for Poisson counts, whatever the unit of exposure.

    The jumps are scaled so that the prior mean of a rate is about the average of the observed rates. So `a`
    sets only the prior's relative spread, which is 1/√a for a gamma marginal.

    Parameters
    ----------
    counts : d whole numbers
    exposure : d positive numbers, or one for all groups
    family : class or function
        As for `index_posterior`. It gets `d` from the data.
    definition : {"talk", "published"}
    a : float, optional
        By default it is fitted, up to a quarter of the number of events, or to 1 if that is more.
    **fixed
        As for `fit_species`.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If there are fewer than two groups, no events, or not one exposure for each count.
    AccuracyError
        If `a` or the posterior of the index cannot be found.

    See Also
    --------
    crvdep.poisson_posterior : The rates, under a model of your choice.
    crvdep.datasets.read_counts : Reads the data from a file.

    Examples
    --------
    >>> from crvdep import Additive
    >>> fit = fit_counts([1, 30], [10, 10], Additive, definition="published", a=1)
    >>> print(fit.index.mean < 0.5)
    True
    """
    paired(counts=counts, exposure=exposure)
    n, e = NON_NEGATIVE.array("counts", counts, whole=True), POSITIVE.array("exposure", exposure)
    if n.ndim != 1 or e.shape not in ((), n.shape):
        raise ValueError(f"counts and exposure need an entry for each group, got {n.shape} and {e.shape}")
    e = np.broadcast_to(e, n.shape)
    found = _fit(
        lambda model: poisson_posterior(model, n, e),
        family,
        definition,
        a,
        dict(d=len(n), **fixed),
        **_scale(n, e),
    )
    note = "with one count a group, a high index and a large a look alike; the index is conditional on a"
    return replace(found, notes=(*found.notes, note))


def _edges(time: ArrayLike, event: ArrayLike, d: int) -> Array:
    """From 0 to the last time, in intervals with about equal numbers of events."""
    times, seen = NON_NEGATIVE.array("time", time), np.asarray(event) == 1
    if times.shape != seen.shape or not times[seen].any():
        raise ValueError("time and event must have the same length, and an event after time 0")
    size = np.clip(seen.sum() // (_EVENTS_PER_CELL * d), 1, _MOST_INTERVALS)
    inner = np.sort(times[seen])[np.arange(1, size) * seen.sum() // size - 1]
    return np.unique(np.r_[0, inner, times.max()])


def fit_survival(
    time: ArrayLike,
    event: ArrayLike,
    group: ArrayLike,
    family: Callable[..., Model] = Compound,
    *,
    definition: str,
    edges: ArrayLike | None = None,
    a: float | None = None,
    **fixed: Any,
) -> Fit:
    """The posterior of the index for right-censored times, whatever the unit of time.

    The prior mean of the hazard is constant, and is set as in `fit_counts`.

    Parameters
    ----------
    time, event, group : array, shape (n,)
        As for `survival_posterior`.
    family : class or function
        As for `index_posterior`. It gets `d` from the data.
    definition : {"talk", "published"}
    edges : rising array, optional
        By default, up to four intervals with about equal numbers of events, and five or more for each group
        on average. The result has them in `posterior.edges`.
    a : float, optional
        By default it is fitted, as in `fit_counts`.
    **fixed
        As for `fit_species`.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If there are fewer than two groups or no events, or a time lies outside the edges.
    AccuracyError
        If `a` or the posterior of the index cannot be found.

    See Also
    --------
    crvdep.survival_posterior : The curves, under a model of your choice.
    crvdep.datasets.read_survival : Reads the data from a file.

    Examples
    --------
    >>> from crvdep import Additive
    >>> fit = fit_survival([1, 2, 3, 9], [1, 1, 1, 0], list("aabb"), Additive, definition="published", a=1)
    >>> print(fit.posterior.edges)
    [0. 9.]
    """
    d = len(set(np.asarray(group, dtype=object).ravel()))
    ends = _edges(time, event, d) if edges is None else edges
    table = life_table(time, event, group, ends, d)
    # In units of the whole span, since a group's total mass is its cumulative hazard over that.
    at_risk = table.exposure @ np.diff(table.edges) / np.ptp(table.edges)
    return _fit(
        lambda model: survival_posterior(model, time, event, group, ends),
        family,
        definition,
        a,
        dict(d=d, **fixed),
        **_scale(table.events.sum(axis=1), at_risk),
    )
