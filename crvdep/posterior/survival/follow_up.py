"""What censored times show without a model: who is at risk, Kaplan–Meier, and where to cut the time axis."""

import math
from functools import partial

import numpy as np
import scipy

from ...core.arrays import Array, Integers
from .lifetimes import Subjects, coarse_steps

_FEWEST_EVENTS = 4  # pooled, for each interval on average: fewer say little about its hazard
_OF_EVENTS = 2 / 3  # their weight in the cuts. At a half, an interval runs well into a long plateau
_MOST_HALVINGS = 6  # 64 intervals, each of which is a posterior to compute
_SHARE_LEFT = 0.2  # of all the subjects, at risk at the horizon: later, the curves rest on few
_FEWEST_LEFT = 5  # at risk there in each sizeable group, for the same reason
_SIZEABLE = 20  # a smaller group would pull the horizon in for all


def risk_sets(subjects: Subjects, grid: Array) -> Integers:
    """The number at risk on the step up to each time of a grid. One who is censored within it counts half."""
    tally = partial(subjects.tally, np.searchsorted(grid, subjects.time), len(grid))
    at_start = np.cumsum(tally(1)[:, ::-1], axis=1)[:, ::-1]
    censored_within = tally((subjects.event == 0) & ~np.isin(subjects.time, grid))
    return (at_start - censored_within // 2).astype(int)


def kaplan_meier(time: Array, event: Array, times: Array) -> Array:
    censored = scipy.stats.CensoredData.right_censored(time, event == 0)
    return scipy.stats.ecdf(censored).sf.evaluate(times)


def plain_summary(time: Array, event: Array, start: float, at: float) -> tuple[float, float]:
    """Kaplan–Meier's survival at `at`, and the area under it from `start`; NaN past the follow-up."""
    knots = np.r_[start, np.unique(time[time < at]), at]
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
    for i in np.flatnonzero(np.bincount(subjects.row) >= _SIZEABLE):
        latest = min(latest, np.sort(subjects.time[subjects.row == i])[-_FEWEST_LEFT])
    if latest <= start:
        return float(subjects.time.max())
    decimals = 1 - math.floor(math.log10(latest - start))  # two digits of the span
    scale = 10.0**decimals
    rounded_down = math.floor(latest * scale + 1e-9) / scale  # a time that is round but for rounding stays
    return round(rounded_down, decimals)
