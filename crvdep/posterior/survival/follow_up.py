"""What censored times show without a model: who is at risk, Kaplan–Meier, and where to cut the time axis."""

import math

import numpy as np

from ...core.arrays import Array, Integers
from .lifetimes import Subjects, coarse_steps

_FEWEST_EVENTS = 4  # pooled, for each interval on average: fewer say little about its hazard
_OF_EVENTS = 2 / 3  # their weight in the cuts. At a half, an interval runs well into a long plateau
_MOST_HALVINGS = 6  # 64 intervals, each of which is a posterior to compute
_SHARE_LEFT = 0.2  # of all the subjects, at risk at the horizon: later, the curves rest on few
_FEWEST_LEFT = 5  # at risk there in each sizeable group, for the same reason
_SIZEABLE = 20  # a smaller group would pull the horizon in for all


def _sorted_times(subjects: Subjects, group: int) -> Array:
    return np.sort(subjects.time[subjects.row == group])


def _reaching(sorted_times: Array, times: Array) -> Integers:
    """How many of the former are at or beyond each of the latter."""
    return len(sorted_times) - np.searchsorted(sorted_times, times)


def at_risk(subjects: Subjects, times: Array) -> Array:
    """The number in each group that is followed to each time or beyond, shape (d, len(times))."""
    return np.array([_reaching(_sorted_times(subjects, i), times) for i in range(len(subjects.groups))])


def risk_sets(subjects: Subjects, grid: Array) -> Integers:
    """The number at risk on the step up to each time of a grid. One who is censored within it counts half."""
    cell = subjects.row, np.searchsorted(grid, subjects.time)
    leaving = np.zeros((len(subjects.groups), len(grid) + 1), dtype=int)
    np.add.at(leaving, cell, 1)
    censored_within = np.zeros_like(leaving)
    np.add.at(censored_within, cell, (subjects.event == 0) & ~np.isin(subjects.time, grid))
    at_start = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1]
    return (at_start - censored_within // 2)[:, :-1]


def kaplan_meier(time: Array, event: Array, times: Array) -> Array:
    """Π (1 − deaths / at risk), over the event times up to each of `times`."""
    event_times, deaths = np.unique(time[event == 1], return_counts=True)
    risk = _reaching(np.sort(time), event_times)
    survival = np.r_[1, np.cumprod(1 - deaths / risk)]
    return survival[np.searchsorted(event_times, times, side="right")]


def plain_summary(time: Array, event: Array, start: float, at: float) -> tuple[float, float]:
    """Kaplan–Meier's survival at `at`, and the area under it from `start`; NaN past the follow-up."""
    knots = np.r_[start, np.unique(time[(event == 1) & (time < at)]), at]
    curve = kaplan_meier(time, event, knots)
    if at > time.max() and curve[-1] > 0:
        return math.nan, math.nan
    return curve[-1], curve[:-1] @ np.diff(knots)


def nested_edges(subjects: Subjects) -> list[Array]:
    """1, 2, 4, … intervals, cut at quantiles of a blend of two laws: the events', and the uniform one.

    The first resolves the hazard where it is high, and the second cuts off a long stretch with no events.
    """
    events = np.sort(subjects.time[subjects.event == 1])
    end = subjects.time.max()
    knots = np.r_[0, np.repeat(events, 2), end]
    of_events = np.repeat(np.linspace(0, 1, len(events) + 1), 2)
    blend = _OF_EVENTS * of_events + (1 - _OF_EVENTS) * knots / end
    starts, stops = coarse_steps(subjects, 0)
    halvings = min(int(math.log2(max(len(events) / _FEWEST_EVENTS, 1))), _MOST_HALVINGS)
    nested = {}
    for k in range(halvings + 1):
        cuts = np.interp(np.linspace(0, 1, 2**k + 1), blend, knots)
        # A cut within a coarse step moves to its end.
        step = np.searchsorted(stops, cuts)
        within_a_step = cuts > np.r_[starts, np.inf][step]
        edges = np.unique(np.where(within_a_step, np.r_[stops, end][step], cuts))
        nested[len(edges)] = edges  # a halving that adds no cut replaces the one before
    return list(nested.values())


def horizon(subjects: Subjects, start: float) -> float:
    """The latest round time at which enough are still at risk."""
    latest = np.quantile(subjects.time, 1 - _SHARE_LEFT, method="lower")
    for i in np.flatnonzero(np.bincount(subjects.row) >= _SIZEABLE).tolist():
        latest = min(latest, _sorted_times(subjects, i)[-_FEWEST_LEFT])
    if latest <= start:
        return float(subjects.time.max())
    decimals = 1 - math.floor(math.log10(latest - start))  # two digits of the span
    scale = 10.0**decimals
    rounded_down = math.floor(latest * scale + 1e-9) / scale  # a time that is round but for rounding stays
    return round(rounded_down, decimals)
