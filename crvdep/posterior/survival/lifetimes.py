"""Right-censored times, checked and reduced to events and exposure by group and interval."""

from collections.abc import Hashable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import REAL, UNIT, paired, precision
from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON
from ..groups import entries, groups_of

MOST_INTERVALS = 1000  # each is a posterior to compute
_SLACK = 1.5e-8  # of an interval, within which a time is on its edge: half the digits of a float64
_COARSE_SLACK = 1e-5  # the same for shorter floats
_TIED = 3  # events for each of their distinct times, from which those times are coarse,
_FEWEST_TIED = 10  # if there are so many events
_MOST_AT_START = 0.05  # of the subjects. More events at the start show that coarse times were rounded down


class Subjects(NamedTuple):
    groups: tuple[Hashable, ...]
    time: Array
    event: Array
    #: The place of each one's group.
    row: Integers

    def tally(self, column: Integers, columns: int, values: np.ndarray | int) -> Array:
        """Sums over the subjects, by their group and their `column`."""
        table = np.zeros((len(self.groups), columns))
        np.add.at(table, (self.row, column), values)
        return table


class LifeTable(NamedTuple):
    """`events` and `exposure` have a row for each group. Exposure is time at risk, in interval lengths."""

    groups: tuple[Hashable, ...]
    edges: Array
    events: Array
    exposure: Array


def _require_rising(edges: Array, spacing: float) -> None:
    """`spacing` is the relative spacing of the floats given."""
    if edges.ndim != 1 or not 2 <= len(edges) <= MOST_INTERVALS + 1:
        raise ValueError(f"edges must be a list of 2 to {MOST_INTERVALS + 1} times, got shape {edges.shape}")
    for k, (before, edge) in enumerate(pairwise(edges), 1):
        if edge <= before:
            raise ValueError(f"edges must rise, but edges[{k}] is {edge:g} after {before:g}")
        if edge - before <= 2 * spacing * (abs(before) + abs(edge)):
            raise ValueError(
                f"edges must rise by more than rounding, but edges[{k}] is {edge} after {before}, and time "
                f"and edges hold {-np.log10(spacing):.0f} digits; drop one of the two, or use float64 and a "
                "nearer origin"
            )


def _on_edges(times: Array, edges: Array, spacing: float) -> Array:
    """The times, with each that is within rounding of an edge moved onto it."""
    widths = np.diff(edges)
    # Sums and differences lose more than storage does. The intervals give their scale, whatever the origin.
    longest = np.abs(times - edges[0]).max(initial=0)
    shorter_side = np.minimum(np.r_[longest, widths], np.r_[widths, np.inf])
    share = _SLACK if spacing == EPSILON else _COARSE_SLACK
    slack = 2 * spacing * np.abs(edges) + share * shorter_side

    midpoints = edges[:-1] + widths / 2
    nearest = np.searchsorted(midpoints, times)
    edge = edges[nearest]
    close = np.abs(times - edge) <= slack[nearest]
    whole = times % 1 == 0
    with np.errstate(over="ignore"):
        # A float32 column that has since become float64 still shows it in every entry.
        if np.all(times == times.astype(np.float32)):
            close |= (times == edge.astype(np.float32)) & ~whole
    never_rounded = whole & (edge % 1 == 0) & (np.abs(edge) < 2 / spacing)
    return np.where(close & ~never_rounded, edge, times)


def subjects_of(time: ArrayLike, event: ArrayLike, group: ArrayLike, d: int | None = None) -> Subjects:
    times = REAL.array("time", entries("time", time))
    flags = [int(x) if isinstance(x, bool) else x for x in entries("event", event)]
    seen = UNIT.array("event", flags, whole=True)
    groups, rows = groups_of(group, d)
    if not len(times) == len(seen) == len(rows):
        raise ValueError(
            f"time, event and group must have the same length, got {len(times)}, {len(seen)} and {len(rows)}"
        )
    paired(time=time, event=event, group=group)
    return Subjects(groups, times, seen, rows)


def coarse_steps(subjects: Subjects, start: float) -> tuple[Array, Array]:
    """Where the events' times are coarse, the two ends of the step that each of them closes; or else none."""
    events = subjects.time[subjects.event == 1]
    stops = np.unique(events[events > start])
    if len(events) < max(_TIED * len(stops), _FEWEST_TIED):
        return np.zeros(0), np.zeros(0)
    at_start = np.count_nonzero(events == start)
    if at_start >= max(_MOST_AT_START * len(subjects.time), _FEWEST_TIED):
        raise ValueError(
            f"{at_start:,} events are at time {start:g}, so the times seem to be rounded down; give each "
            "event the end of the step in which it happened, as by adding 1 to the whole years"
        )
    gaps = np.diff(stops, prepend=start, append=np.inf)
    return stops - np.minimum(gaps[:-1], gaps[1:]), stops


def _within_steps(subjects: Subjects, start: float) -> Array:
    """The times, with each coarse event at its mean place in its step, which is a little before the middle.

    At the end of the step it would bring too much time at risk.
    """
    starts, stops = coarse_steps(subjects, start)
    coarse = (subjects.event == 1) & np.isin(subjects.time, stops)
    step = np.searchsorted(stops, subjects.time[coarse])
    at_risk = len(subjects.time) - np.searchsorted(np.sort(subjects.time), stops)
    # The mean place of an exponential time within a step, at the step's own hazard.
    chance = np.bincount(step) / (at_risk + 1)
    hazard = -np.log1p(-chance)
    share_of_step = 1 / hazard - 1 / np.expm1(hazard)
    times = subjects.time.copy()
    times[coarse] = (starts + share_of_step * (stops - starts))[step]
    return times


def life_table(subjects: Subjects, edges: ArrayLike, spacing: float) -> LifeTable:
    """`spacing` is the `precision` in which the times were given."""
    ends = REAL.array("edges", edges)
    spacing = max(spacing, precision(edges))
    _require_rising(ends, spacing)
    times = _on_edges(subjects.time, ends, spacing)
    outside = (times < ends[0]) | (times > ends[-1])
    if outside.any():
        k = outside.argmax()
        raise ValueError(f"time[{k}] must lie within edges, from {ends[0]} to {ends[-1]}, got {times[k]}")

    times = _within_steps(subjects._replace(time=times), ends[0])
    widths = np.diff(ends)
    last_interval = (np.searchsorted(ends, times) - 1).clip(0)
    totals = partial(subjects.tally, last_interval, len(widths))
    events = totals(subjects.event)
    leaving = totals(1)
    passing_through = leaving.sum(axis=1, keepdims=True) - leaving.cumsum(axis=1)
    share_of_last = (times - ends[last_interval]) / widths[last_interval]
    exposure = totals(share_of_last) + passing_through

    never_at_risk = np.any((events > 0) & (exposure == 0), axis=1)
    if never_at_risk.any():
        label = subjects.groups[never_at_risk.argmax()]
        raise ValueError(f"group {label!r} has events at time {ends[0]:g}, but no time at risk")
    return LifeTable(subjects.groups, ends.copy(), events, exposure)
