"""The fit of right-censored times, averaged over the number of intervals on which the hazard is constant."""

import reprlib
from collections.abc import Hashable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import NON_NEGATIVE, Range, precision, store
from ...core.arrays import Array, Integers
from ...core.estimate import Estimate
from ..counts.likelihood import Counts
from ..counts.study import MassStudy, mean_and_sd
from ..fitting.average import Candidate
from ..fitting.check import ALL, REPLICATED, Statistic
from ..fitting.fit import Fit
from ..fitting.fitted import Families, Fitted, family_priors
from ..fitting.limits import require_events, require_groups
from ..fitting.study import Columns, Findings, Panels, Variables, unknowns_behind
from ..fitting.weighted import Summary, Weighted
from .follow_up import horizon, kaplan_meier, nested_edges, plain_summary, risk_sets
from .lifetimes import Subjects, life_table, subjects_of
from .posterior import SurvivalPosterior, log_density_factor, on_finest

_SMALL = 0.05  # a survival below this has the absolute error of this one
_AT_RISK = 10  # Kaplan–Meier is compared while so many are
_STEPS = 50  # of the grid on which it is: so many among the events, and as many among all the times


def _known(values: Array) -> list[Estimate | None]:
    return [None if np.isnan(value) else Estimate(value) for value in values]


def _survival_columns(draws: Weighted) -> Columns:
    return {"survival": draws.mean().estimates(), "sd": draws.sd().estimates(), **draws.interval()}


def _choices(
    subjects: Subjects, edges: Array, at: float | None, reference: Hashable
) -> tuple[float, Hashable]:
    """The horizon and the reference group, checked."""
    at = horizon(subjects, edges[0]) if at is None else Range(edges[0], edges[-1], "(]").real("at", at)
    if reference is not None and reference not in subjects.groups:
        raise ValueError(
            f"reference must be one of the groups {reprlib.repr(subjects.groups)}, got {reference!r}"
        )
    return at, subjects.groups[0] if reference is None else reference


class SurvivalStudy(MassStudy):
    """Its draws are on the finest intervals with weight. `intervals` has the weight of each number."""

    posterior: SurvivalPosterior

    def __init__(
        self,
        posterior: SurvivalPosterior,
        subjects: tuple,
        intervals: dict[int, float],
        hazard_error: Array,
        at: float | None,
        reference: Hashable,
    ) -> None:
        self.posterior = posterior
        self.subjects = Subjects(*subjects)
        self.groups = posterior.groups
        self.intervals = intervals
        self.hazard_error = hazard_error
        self.at, self.reference = _choices(self.subjects, posterior.edges, at, reference)

    def _spent(self, times: ArrayLike) -> Array:
        """The time in each interval, up to a time or to each of several."""
        edges = self.posterior.edges
        return np.subtract.outer(times, edges[:-1]).clip(0, np.diff(edges)).T

    def surviving(self, times: ArrayLike, groups: int | slice = slice(None)) -> Weighted:
        return self.rates.of(np.exp(-self.rates.values[:, groups] @ self._spent(times)))

    def restricted_mean(self) -> Weighted:
        """The area under each curve up to the horizon: on each interval, that under an exponential."""
        spent = self._spent(self.at)
        masses = self.rates.values * spent
        at_start = np.exp(masses - np.cumsum(masses, axis=2))
        return self.rates.of(at_start * special.exprel(-masses) @ spent)

    def describe(self) -> str:
        events, size = self.subjects.event.sum(), len(self.subjects.event)
        return f"{events:,.0f} events in {size:,} subjects of {len(self.groups)} groups"

    def findings(self) -> Findings:
        _, time, event, row = self.subjects
        survival = self.surviving(self.at)
        columns: Columns = {
            "group": self.groups,
            "subjects": np.bincount(row).tolist(),
            "events": np.bincount(row, event).astype(int).tolist(),
            "at_risk": np.bincount(row, time >= self.at).astype(int).tolist(),
            **_survival_columns(survival),
        }
        area = self.restricted_mean()
        reference = [self.groups.index(self.reference)]
        others = {
            "survival_difference": survival.of(survival.values - survival.values[:, reference]),
            "restricted_mean": area,
            "restricted_mean_difference": area.of(area.values - area.values[:, reference]),
        }
        for name, draws in others.items():
            columns |= {name: draws.mean().estimates(), **draws.interval(f"{name}_")}

        start = self.posterior.edges[0]
        plain = [plain_summary(time[row == i], event[row == i], start, self.at) for i in np.unique(row)]
        for name, values in zip(("survival", "restricted_mean"), np.transpose(plain), strict=True):
            columns[f"{name}_kaplan_meier"] = _known(values)
            columns[f"{name}_difference_kaplan_meier"] = _known(values - values[reference])

        def headers(name: str, header: str) -> dict[str, str]:
            ends = "" if name == "survival" else f"{name}_"
            return {name: header, f"{ends}low": "low", f"{ends}high": "high", f"{name}_kaplan_meier": "KM"}

        sizes = {"subjects": "subjects", "events": "events", "at_risk": "at risk"}
        versus = f"and its difference from group {self.reference}"
        printed = [
            (
                "The groups borrow from each other, so they tend to differ less than by Kaplan–Meier (KM).\n"
                f"The chance of no event by time {self.at:g}, {versus}, with 95% intervals:",
                {"group": "group", **sizes}
                | headers("survival", "survival")
                | headers("survival_difference", "difference"),
            ),
            (
                f"The mean time without an event up to {self.at:g}, {versus}:",
                {"group": "group"}
                | headers("restricted_mean", "mean time")
                | headers("restricted_mean_difference", "difference"),
            ),
        ]
        settings: dict[str, object] = {"edges": self.posterior.edges.tolist(), "intervals": self.intervals}
        settings |= {"at": self.at, "reference": self.reference}
        return Findings(columns, "survival", f"chance of no event\nby time {self.at:g}", printed, settings)

    def tables(self) -> dict[str, Columns]:
        edges = self.posterior.edges.tolist()
        d = len(self.groups)
        columns: Columns = {
            "group": [group for group in self.groups for _ in edges[1:]],
            "from": edges[:-1] * d,
            "to": edges[1:] * d,
            "hazard": Summary(self.posterior.hazard, self.hazard_error).estimates(),
        }
        return {"curves": columns | _survival_columns(self.surviving(edges[1:]))}

    def statistics(self, rng: np.random.Generator) -> list[Statistic]:
        """The events are drawn again, step by step, among those who were at risk."""
        _, time, event, row = self.subjects
        levels = np.linspace(0, 1, _STEPS)
        grid = np.unique([np.quantile(times, levels, method="lower") for times in (time[event == 1], time)])
        risk = risk_sets(self.subjects, grid)
        spent = np.diff(self._spent(grid), prepend=0)
        hazards = self.rates.values[:REPLICATED]
        chances = -np.expm1(-hazards @ spent)
        deaths = rng.binomial(risk, chances)

        def gap(label: Hashable, rows: Integers) -> Statistic:
            """Each replicate is held to the curve that made it, and the data to the mean of those."""
            total = risk[rows].sum(axis=0)
            members = np.isin(row, rows)
            curves = np.cumprod(1 - np.sum(chances[:, rows] * risk[rows], axis=1) / total.clip(1), axis=1)
            replicated = np.cumprod(1 - deaths[:, rows].sum(axis=1) / total.clip(1), axis=1) - curves
            observed = kaplan_meier(time[members], event[members], grid) - curves.mean(axis=0)
            gaps = np.max(np.abs(np.r_[[observed], replicated]) * (total >= _AT_RISK), axis=1)
            return Statistic("the largest gap to Kaplan–Meier", label, gaps, one_sided=True)

        large = np.flatnonzero(risk[:, 0] >= _AT_RISK)
        return [gap(ALL, np.arange(len(risk))), *(gap(self.groups[i], np.array([i])) for i in large)]

    def variables(self) -> Variables:
        unknowns = unknowns_behind(self.posterior, self.chosen)
        by_group: dict = {"group": self.groups}
        return unknowns | {
            "hazard": (self.rates.values, by_group | {"until": self.posterior.edges[1:].tolist()}),
            "survival": (self.surviving(self.at).values, by_group),
            "restricted_mean": (self.restricted_mean().values, by_group),
        }

    def panels(self) -> Panels:
        from ..fitting.panels import height
        from .figure import plot_curves

        draw = partial(plot_curves, self.subjects, self.posterior.edges, self.at, self.surviving)
        return Panels(height(len(self.groups)), draw)


STUDY = SurvivalStudy


def fit_survival(
    time: ArrayLike,
    event: ArrayLike,
    group: ArrayLike,
    family: Families = None,
    *,
    definition: str,
    edges: ArrayLike | None = None,
    index_law: object = "uniform",
    a: float | None = None,
    at: float | None = None,
    reference: Hashable = None,
    **fixed: object,
) -> Fit[SurvivalPosterior]:
    """The index and the groups' survival curves, from right-censored times.

    The hazard is constant on each of some intervals. The fit averages over how many there are, and over the
    family, the index, the spread and the scale, so the posterior does not depend on the unit of time.

    Parameters
    ----------
    time, event, group : array, shape (n,)
        As for `survival_posterior`. Up to 300 groups and a million events.
    family, definition, index_law, a, **fixed
        As for `fit_species`.
    edges : rising array, optional
        By default 1, 2, 4, … up to 64 intervals, which are short where the events are dense, and
        also cut a long stretch with none. `posterior.edges` has the finest of them that carry weight.
    at : float, optional
        The horizon of the summary. By default, the latest time at which a fifth of the subjects are at risk,
        and five in each group of twenty or more, rounded down to two digits.
    reference : label, optional
        The group that the summary compares the others with. By default, the first.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If there are fewer than two groups or no events, or a time lies outside the edges.
    AccuracyError
        If a family cannot be weighed.

    See Also
    --------
    survival_posterior : The curves, under one model of your choice.
    crvdep.datasets.read_survival : Reads the data from a file.

    Examples
    --------
    >>> from crvdep import Additive, fit_survival
    >>> fit = fit_survival([1, 2, 3, 9], [1, 1, 1, 0], list("aabb"), Additive, definition="published", at=2)
    >>> print(fit.posterior.edges, fit.summary()["survival_difference"]["b"] > 0)
    [0. 9.] True
    """
    subjects = subjects_of(time, event, group)
    require_groups(len(subjects.groups))
    require_events(subjects.event.sum())
    if edges is None and not NON_NEGATIVE.array("time", subjects.time).any():
        raise ValueError("every time is 0, so nobody was at risk")
    partitions = nested_edges(subjects) if edges is None else [edges]
    tables = [life_table(subjects, partition, precision(time)) for partition in partitions]
    cuts = [table.edges for table in tables]
    _choices(subjects, cuts[0], at, reference)  # so that a bad one is refused before the work
    sets = []
    versions = []
    for _, ends, events, exposure in tables:
        widths = np.diff(ends)
        sets.append((widths / np.ptp(ends), events.T, exposure.T))
        versions.append(Counts(*sets[-1], log_density_factor(events, widths)))
    fitted = Fitted(family_priors(family, definition, index_law, a, len(subjects.groups), fixed), versions)
    finest = cuts[max(candidate.version for candidate in fitted.weighty)]
    powers = np.array([1, 2])[:, None, None]

    def hazard_moments(candidate: Candidate) -> Array:
        return on_finest(candidate.sample.found["means"], cuts[candidate.version], finest, powers)

    (hazard, sd), (hazard_error, _) = mean_and_sd(fitted.means(hazard_moments))
    version = fitted.means(lambda candidate: np.full(len(candidate.sample), candidate.version))
    weights = np.bincount(version.values, version.weights, len(cuts))
    intervals = {len(ends) - 1: float(weight) for ends, weight in zip(cuts, weights, strict=True)}
    # The curves come from the study's draws, so they are filled in last.
    posterior = SurvivalPosterior(subjects.groups, finest, hazard, sd, hazard, sd, fitted.log_evidence, 0.0)
    data = {
        "subjects": tuple(subjects),
        "intervals": intervals,
        "hazard_error": hazard_error,
        "at": at,
        "reference": reference,
    }
    fit = fitted.fit(fitted.keep_in(posterior, _sets=sets, _cuts=cuts), "survival", **data)
    assert isinstance(fit.study, SurvivalStudy)
    curves = fit.study.surviving(finest)
    survival, errors = curves.mean()
    survival /= survival[:, :1]  # which is 1 but for the rounding of the weights
    error = max(np.max(hazard_error / hazard), np.max(errors / survival.clip(_SMALL)))
    store(posterior, survival=survival, survival_sd=curves.sd().value, error=float(error))
    return fit
