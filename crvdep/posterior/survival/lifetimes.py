"""Right-censored times, checked and reduced to events and exposure by group and interval."""

import reprlib
from collections.abc import Hashable
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import REAL, UNIT, missing, paired, precision
from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON

MOST_INTERVALS = 1000  # each is a posterior to compute
_SLACK = 1.5e-8  # of an interval, within which a time is on its edge: half the digits of a float64
_COARSE_SLACK = 1e-5  # the same for shorter floats


class Subjects(NamedTuple):
    groups: tuple[Hashable, ...]
    time: Array
    event: Array
    #: The place of each one's group.
    row: Integers


class LifeTable(NamedTuple):
    """`events` and `exposure` have a row for each group. Exposure is time at risk, in interval lengths."""

    groups: tuple[Hashable, ...]
    edges: Array
    events: Array
    exposure: Array


def _is_date(values: object) -> bool:
    """NumPy's dates and durations must stay as they are: in nanoseconds they would become integers."""
    return isinstance(values, (np.ndarray, np.generic)) and values.dtype.kind in "mM"


def _entries(name: str, values: ArrayLike) -> list[object]:
    """A column, as a list of Python's own objects."""
    if isinstance(values, (list, tuple)) and any(isinstance(x, tuple) for x in values):
        return list(values)  # NumPy would spread the tuples over columns
    as_array = np.ma.asarray if np.ma.is_masked(values) else np.asarray
    column = as_array(values, dtype=object)
    if column.ndim != 1:
        raise ValueError(f"{name} must be a list with an entry for each subject, got {reprlib.repr(values)}")
    if type(values) is np.ndarray and _is_date(values):
        return list(values)
    return [x.item() if isinstance(x, np.generic) and not _is_date(x) else x for x in column.tolist()]


def _is_label(label: object) -> bool:
    if isinstance(label, tuple):
        return all(map(_is_label, label))
    if isinstance(label, (str, bytes)):
        return bool(label.strip())
    return isinstance(label, Hashable) and not missing(label)


def _in_order(labels: set[Hashable]) -> list[Hashable]:
    """Sorted, numbers before names. Labels with no order of their own go as defined, or by their text."""
    by_text = sorted(labels, key=repr)
    try:
        return sorted(by_text, key=lambda label: (isinstance(label, str), label))
    except TypeError:
        kind = type(by_text[0])
        members: list[Hashable] = (
            [member for member in kind if member in labels] if issubclass(kind, Enum) else []
        )
        return members + [label for label in by_text if label not in members]


def _groups(group: ArrayLike, d: int | None) -> tuple[tuple[Hashable, ...], Integers]:
    """The labels in order, and each subject's place among them."""
    labels = _entries("group", group)
    for row, label in enumerate(labels):
        if not _is_label(label):
            raise ValueError(
                f"group[{row}] must be a name or a number, or another hashable label that is not missing, "
                f"got {label!r}"
            )
    used = set(labels)
    dtype = getattr(group, "dtype", None)
    categories = getattr(dtype, "categories", None)
    if categories is not None:
        # A category with no subject is a group only where the model has room for every category.
        order = [label for label in categories.tolist() if label in used or len(categories) == d]
    else:
        order = _in_order(used)
    if d is not None and len(order) != d:
        raise ValueError(f"group must have d = {d} different labels, got {len(order)}: {reprlib.repr(order)}")
    places = {label: k for k, label in enumerate(order)}
    return tuple(order), np.array([places[label] for label in labels], dtype=int)


def _require_rising(ends: Array, spacing: float) -> None:
    """`spacing` is the relative spacing of the floats given."""
    if ends.ndim != 1 or not 2 <= len(ends) <= MOST_INTERVALS + 1:
        raise ValueError(f"edges must be a list of 2 to {MOST_INTERVALS + 1} times, got shape {ends.shape}")
    widths = np.diff(ends)
    if np.any(widths <= 0):
        k = np.argmax(widths <= 0)
        raise ValueError(f"edges must rise, but edges[{k + 1}] is {ends[k + 1]:g} after {ends[k]:g}")
    rounding = _storage_error(ends, spacing)
    too_close = widths <= rounding[:-1] + rounding[1:]
    if too_close.any():
        k = too_close.argmax()
        raise ValueError(
            f"edges must rise by more than rounding, but edges[{k + 1}] is {ends[k + 1]} after {ends[k]}, "
            f"and time and edges hold {-np.log10(spacing):.0f} digits; drop one of the two, or use float64 "
            "and a nearer origin"
        )


def _storage_error(ends: Array, spacing: float) -> Array:
    return 2 * spacing * np.abs(ends)


def _on_edges(times: Array, ends: Array, spacing: float) -> Array:
    """The times, with each that is within rounding of an edge moved onto it."""
    widths = np.diff(ends)
    # Sums and differences lose more than storage does. The intervals give their scale, whatever the origin.
    reach = np.abs(times - ends[0]).max(initial=0)
    shorter_side = np.minimum(np.r_[reach, widths], np.r_[widths, np.inf])
    share = _SLACK if spacing == EPSILON else _COARSE_SLACK
    slack = _storage_error(ends, spacing) + share * shorter_side

    midpoints = ends[:-1] + widths / 2
    nearest = np.searchsorted(midpoints, times)
    edge = ends[nearest]
    close = np.abs(times - edge) <= slack[nearest]
    whole = times % 1 == 0
    with np.errstate(over="ignore"):
        # A float32 column that has since become float64 still shows it in every entry.
        if np.all(times == times.astype(np.float32)):
            close |= (times == edge.astype(np.float32)) & ~whole
    never_rounded = whole & (edge % 1 == 0) & (np.abs(edge) < 2 / spacing)
    return np.where(close & ~never_rounded, edge, times)


def subjects_of(time: ArrayLike, event: ArrayLike, group: ArrayLike, d: int | None = None) -> Subjects:
    times = REAL.array("time", _entries("time", time))
    flags = [int(x) if isinstance(x, bool) else x for x in _entries("event", event)]
    seen = UNIT.array("event", flags, whole=True)
    groups, rows = _groups(group, d)
    if not len(times) == len(seen) == len(rows):
        raise ValueError(
            f"time, event and group must have the same length, got {len(times)}, {len(seen)} and {len(rows)}"
        )
    paired(time=time, event=event, group=group)
    return Subjects(groups, times, seen, rows)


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

    widths = np.diff(ends)
    last_interval = np.maximum(np.searchsorted(ends, times) - 1, 0)

    def totals(values: Array | int) -> Array:
        """Sums over the subjects, by their group and their last interval."""
        table = np.zeros((len(subjects.groups), len(widths)))
        np.add.at(table, (subjects.row, last_interval), values)
        return table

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
