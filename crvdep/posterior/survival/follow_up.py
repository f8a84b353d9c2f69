"""What censored times show without a model: who is at risk, Kaplan–Meier, and where to cut the time axis."""

import itertools
import math

import numpy as np

from ...core.arrays import Array, Integers
from .lifetimes import Subjects

FEWEST_EVENTS = 10  # pooled, in an interval
_MOST_HALVINGS = 6
_SHARE_LEFT = 0.2  # of all the subjects, at risk at the horizon
_FEWEST_LEFT, _SIZEABLE = 5, 20  # and so many in each group that began with so many


def at_risk(subjects: Subjects, times: Array) -> Array:
    """The number in each group that is followed to each time or beyond, shape (d, len(times))."""
    own = (np.sort(subjects.time[subjects.row == i]) for i in range(len(subjects.groups)))
    return np.array([len(followed) - np.searchsorted(followed, times) for followed in own])


def risk_sets(subjects: Subjects, grid: Array) -> Integers:
    """The number at risk on the step up to each time of a grid. One who is censored within it counts half."""
    step = np.searchsorted(grid, subjects.time)
    leaving, within = np.zeros((2, len(subjects.groups), len(grid) + 1), dtype=int)
    np.add.at(leaving, (subjects.row, step), 1)
    np.add.at(within, (subjects.row, step), (subjects.event == 0) & ~np.isin(subjects.time, grid))
    at_start = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1]
    return (at_start - within // 2)[:, :-1]


def kaplan_meier(time: Array, event: Array, times: Array) -> Array:
    """Its value at each of `times`."""
    steps, deaths = np.unique(time[event == 1], return_counts=True)
    risk = len(time) - np.searchsorted(np.sort(time), steps)
    return np.r_[1, np.cumprod(1 - deaths / risk)][np.searchsorted(steps, times, side="right")]


def nested_edges(subjects: Subjects) -> list[Array]:
    """1, 2, 4, … intervals. Each is cut at the median of its events, if both parts keep enough of them."""
    events = np.sort(subjects.time[subjects.event == 1])
    cuts = [np.array([0, subjects.time.max()])]
    for _ in range(_MOST_HALVINGS):
        places = np.r_[0, np.searchsorted(events, cuts[-1][1:], side="right")]
        medians = [_median_cut(events[start:stop]) for start, stop in itertools.pairwise(places)]
        finer = np.union1d(cuts[-1], [median for median in medians if median is not None])
        if len(finer) == len(cuts[-1]):
            break
        cuts.append(finer)
    return cuts


def _median_cut(events: Array) -> float | None:
    """Tied events stay together."""
    times, ties = np.unique(events, return_counts=True)
    before = np.cumsum(ties)
    smaller = np.minimum(before, len(events) - before) * (times > 0)
    return times[smaller.argmax()] if smaller.max(initial=0) >= FEWEST_EVENTS else None


def horizon(subjects: Subjects, start: float) -> float:
    """The latest round time at which enough are still at risk."""
    time = subjects.time
    latest = np.quantile(time, 1 - _SHARE_LEFT, method="lower")
    for i in np.flatnonzero(np.bincount(subjects.row) >= _SIZEABLE):
        latest = min(latest, np.sort(time[subjects.row == i])[-_FEWEST_LEFT])
    if latest <= start:
        return float(time.max())
    decimals = 1 - math.floor(math.log10(latest - start))
    return round(math.floor(latest * 10.0**decimals + 1e-9) / 10.0**decimals, decimals)
