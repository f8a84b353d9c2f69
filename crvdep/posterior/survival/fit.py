"""The fit of right-censored times, averaged over the number of intervals on which the hazard is constant."""

import reprlib
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import NON_NEGATIVE, Range, precision, store
from ...core.arrays import Array, Integers, Seed
from ...core.estimate import Estimate
from ..counts.rates import Rates
from ..drawing import PriorAndData
from ..fitting.averaged import Averaged, mean_and_sd
from ..fitting.check import ALL, REPLICATED, Statistic
from ..fitting.fit import Families, Fit, fitted
from ..fitting.likelihood import Likelihood
from ..fitting.limits import require_events, require_groups
from ..fitting.pool import Draws, Found, Pool
from ..fitting.study import Columns, Findings, Panels, Variables, estimates, interval
from .follow_up import at_risk, horizon, kaplan_meier, nested_edges, plain_summary, risk_sets
from .lifetimes import LifeTable, Subjects, life_table, subjects_of
from .posterior import SurvivalPosterior

_SMALL = 0.05  # a survival below this has the absolute error of this one
_AT_RISK = 10  # Kaplan–Meier is compared while so many are
_STEPS = 50  # of the grid on which it is: so many among the events, and as many among all the times


class AveragedHazards(Averaged, SurvivalPosterior):
    """It lives on the finest intervals that have weight."""

    #: The edges of each version, and the posterior weight of each number of intervals.
    cuts: list[Array]
    intervals: dict[int, float]
    hazard_error: Array

    def _kept(self, version: int, draws: Array) -> Array:
        return _on_finest(draws, self.cuts[version], self.edges, 1)

    def sample(self, size: int, *, rng: Seed = None) -> Array:
        return self._sample(self.hazard.shape, self._kept, size, rng)

    def _masses(self, size: int, rng: np.random.Generator) -> Iterator[Array]:
        return iter(np.moveaxis(self.sample(size, rng=rng) * np.diff(self.edges), 2, 0))

    def _spent(self, times: Array) -> Array:
        """The time in each interval, up to each of `times`; shape (intervals, len(times))."""
        return (times - self.edges[:-1, None]).clip(0, np.diff(self.edges)[:, None])

    def surviving(self, times: Array, groups: int | slice = slice(None)) -> Draws:
        """The chance of outliving each time, shape (draws, groups, len(times))."""
        return self.draws.of(np.exp(-self.draws.values[:, groups] @ self._spent(times)))

    def restricted_mean(self, time: float) -> Draws:
        """The area under each curve up to this time: on each interval, that under an exponential."""
        spent = self._spent(np.array([time]))[:, 0]
        masses = self.draws.values * spent
        at_start = np.exp(masses - np.cumsum(masses, axis=2))
        return self.draws.of(at_start * special.exprel(-masses) @ spent)


def _on_finest(masses: Array, edges: Array, finest: Array, power: int | Integers) -> Array:
    """From powers of the masses, shape (n, intervals, d), to those of the hazards, shape (n, d, finest)."""
    hazards = masses.swapaxes(1, 2) / np.diff(edges) ** power
    return hazards[..., np.searchsorted(edges, finest[1:]) - 1]


def _known(values: Array) -> list[Estimate | None]:
    return [None if np.isnan(value) else Estimate(value) for value in values]


@dataclass(frozen=True, eq=False)
class SurvivalStudy:
    groups: tuple[Hashable, ...]
    subjects: Subjects
    life_tables: list[LifeTable]
    at: float | None
    reference: Hashable

    def __post_init__(self) -> None:
        start, stop = self.life_tables[0].edges[[0, -1]]
        if self.at is None:
            at = horizon(self.subjects, start)
        else:
            at = Range(start, stop, "(]").real("at", self.at)
        reference = self.groups[0] if self.reference is None else self.reference
        if reference not in self.groups:
            raise ValueError(
                f"reference must be one of the groups {reprlib.repr(self.groups)}, got {reference!r}"
            )
        store(self, at=at, reference=reference)

    def describe(self) -> str:
        events, size = self.subjects.event.sum(), len(self.subjects.event)
        return f"{events:,.0f} events in {size:,} subjects of {len(self.groups)} groups"

    def versions(self) -> dict[str, Likelihood]:
        versions: dict[str, Likelihood] = {}
        for _, edges, events, exposure in self.life_tables:
            widths = np.diff(edges)
            log_constant = special.gammaln(events + 1).sum() - events.sum(axis=0) @ np.log(widths)
            versions[f" with {len(widths)} intervals"] = Rates(
                events.T, exposure.T, widths / widths.sum(), log_constant
            )
        return versions

    def posterior(self, pool: Pool, log_evidence: Estimate) -> AveragedHazards:
        cuts = [table.edges for table in self.life_tables]
        edges = cuts[max(pool.versions)]
        powers = np.array([1, 2])[:, None, None]
        versions = np.take(pool.versions, pool.owner)
        moments = (
            _on_finest(own, cuts[k], edges, powers) for k, own in zip(versions, pool.known, strict=True)
        )
        (hazard, sd), errors = pool.means(pool.weights, moments, mean_and_sd)
        weights = np.bincount(versions, pool.weights, len(cuts))
        intervals = {len(own) - 1: float(weight) for own, weight in zip(cuts, weights, strict=True)}

        # The curves come from the posterior's own draws, so they are filled in last.
        posterior = AveragedHazards(self.groups, edges, hazard, sd, hazard, sd, log_evidence, 0.0)
        store(posterior, _source=PriorAndData(pool), cuts=cuts, intervals=intervals, hazard_error=errors[0])
        curves = posterior.surviving(edges)
        survival, error = curves.mean()
        error = max(np.max(errors[0] / hazard), np.max(error / survival.clip(_SMALL)))
        store(posterior, survival=survival, survival_sd=curves.sd().value, error=float(error))
        return posterior

    def findings(self, posterior: AveragedHazards) -> Findings:
        at = np.array([self.at], dtype=float)
        row = self.subjects.row
        survival = posterior.draws.of(posterior.surviving(at).values[..., 0])
        area = posterior.restricted_mean(at[0])
        columns: Columns = {
            "group": self.groups,
            "subjects": np.bincount(row).tolist(),
            "events": np.bincount(row, self.subjects.event).astype(int).tolist(),
            "at_risk": at_risk(self.subjects, at)[:, 0].tolist(),
            "survival": estimates(survival.mean()),
            "sd": estimates(survival.sd()),
            **interval(survival),
        }
        reference = [self.groups.index(self.reference)]
        others = {
            "survival_difference": survival.of(survival.values - survival.values[:, reference]),
            "restricted_mean": area,
            "restricted_mean_difference": area.of(area.values - area.values[:, reference]),
        }
        for name, draws in others.items():
            columns |= {name: estimates(draws.mean()), **interval(draws, f"{name}_")}

        time, event = self.subjects.time, self.subjects.event
        plain = np.array(
            [plain_summary(time[row == i], event[row == i], at[0]) for i in range(len(self.groups))]
        )
        for name, values in zip(("survival", "restricted_mean"), plain.T, strict=True):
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
        settings: dict[str, object] = {"edges": posterior.edges.tolist(), "intervals": posterior.intervals}
        settings |= {"at": self.at, "reference": self.reference}
        return Findings(columns, "survival", f"chance of no event\nby time {self.at:g}", printed, settings)

    def tables(self, posterior: AveragedHazards) -> dict[str, Columns]:
        edges = posterior.edges
        d = len(self.groups)
        curves = posterior.surviving(edges[1:])
        columns: Columns = {
            "group": [group for group in self.groups for _ in edges[1:]],
            "from": edges[:-1].tolist() * d,
            "to": edges[1:].tolist() * d,
            "hazard": estimates(Found(posterior.hazard, posterior.hazard_error)),
            "survival": estimates(curves.mean()),
            "sd": estimates(curves.sd()),
            **interval(curves),
        }
        return {"curves": columns}

    def statistics(self, posterior: AveragedHazards, rng: np.random.Generator) -> list[Statistic]:
        """The events are drawn again, step by step, among those who were at risk."""
        time, event, row = self.subjects[1:]
        levels = np.linspace(0, 1, _STEPS)
        grid = np.unique([np.quantile(own, levels, method="lower") for own in (time[event == 1], time)])
        risk = risk_sets(self.subjects, grid)
        spent = np.diff(posterior._spent(grid), prepend=0)
        hazards = posterior.draws.values[:REPLICATED]
        chances = -np.expm1(-hazards @ spent)
        deaths = rng.binomial(risk, chances)

        def gap(label: Hashable, rows: Integers) -> Statistic:
            """Each replicate is held to the curve that made it, and the data to the mean of those."""
            total = risk[rows].sum(axis=0)
            own = np.isin(row, rows)
            curves = np.cumprod(1 - np.sum(chances[:, rows] * risk[rows], axis=1) / total.clip(1), axis=1)
            replicated = np.cumprod(1 - deaths[:, rows].sum(axis=1) / total.clip(1), axis=1) - curves
            observed = kaplan_meier(time[own], event[own], grid) - curves.mean(axis=0)
            gaps = np.max(np.abs(np.r_[[observed], replicated]) * (total >= _AT_RISK), axis=1)
            return Statistic("the largest gap to Kaplan–Meier", label, gaps[0], gaps[1:], one_sided=True)

        large = np.flatnonzero(risk[:, 0] >= _AT_RISK)
        return [gap(ALL, np.arange(len(risk))), *(gap(self.groups[i], np.array([i])) for i in large)]

    def variables(self, posterior: AveragedHazards) -> Variables:
        at = np.array([self.at], dtype=float)
        return {
            **posterior.unknowns("index", "spread"),
            "hazard": (posterior.draws.values, {"group": self.groups, "until": posterior.edges[1:].tolist()}),
            "survival": (posterior.surviving(at).values[..., 0], {"group": self.groups}),
            "restricted_mean": (posterior.restricted_mean(at[0]).values, {"group": self.groups}),
        }

    def panels(self, posterior: AveragedHazards) -> Panels:
        from ..fitting.panels import height
        from .figure import plot_curves

        def curves(group: int, times: Array) -> Array:
            return posterior.surviving(times, group).values

        draw = partial(plot_curves, self.subjects, posterior.edges, self.at, curves)
        return Panels(height(len(self.groups)), draw)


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
) -> Fit[AveragedHazards]:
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
        If no family can be computed.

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
    cuts = nested_edges(subjects) if edges is None else [edges]
    tables = [life_table(subjects, own, precision(time)) for own in cuts]
    study = SurvivalStudy(subjects.groups, subjects, tables, at, reference)
    return fitted(study, family, definition, index_law, a, fixed)
