"""Right-censored times, checked and reduced to events and exposure by group and interval."""

import reprlib
from collections.abc import Hashable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import REAL, UNIT, Range, missing, paired, precision
from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON

MOST_INTERVALS = 1000


class Subjects(NamedTuple):
    groups: tuple[Any, ...]
    time: Array
    event: Array
    #: The place of each one's group.
    row: Integers


class LifeTable(NamedTuple):
    """`events` and `exposure` have a row for each group. Exposure is time at risk, in interval lengths."""

    groups: tuple[Any, ...]
    edges: Array
    events: Array
    exposure: Array


def _entries(name: str, values: Any) -> list[Any]:
    if isinstance(values, (list, tuple)) and any(isinstance(x, tuple) for x in values):
        return list(values)  # NumPy would spread the tuples over columns
    column = (
        np.ma.asarray(values, dtype=object) if np.ma.is_masked(values) else np.asarray(values, dtype=object)
    )
    if column.ndim != 1:
        raise ValueError(f"{name} must be a list with an entry for each subject, got {reprlib.repr(values)}")
    # NumPy's dates stay as they are: in nanoseconds they would become integers.
    entries = values if type(values) is np.ndarray and values.dtype.kind in "mM" else column.tolist()
    return [x.item() if isinstance(x, np.generic) and x.dtype.kind not in "mM" else x for x in entries]


def _is_label(label: Any) -> bool:
    if isinstance(label, tuple):
        return all(map(_is_label, label))
    if isinstance(label, (str, bytes)):
        return bool(label.strip())
    return isinstance(label, Hashable) and not missing(label)


def _in_order(labels: set[Any]) -> list[Any]:
    """Sorted, numbers before names. Labels with no order of their own go as defined, or by their text."""
    by_text = sorted(labels, key=repr)
    try:
        return sorted(by_text, key=lambda label: (isinstance(label, str), label))
    except TypeError:
        kind = type(by_text[0])
        members = [member for member in kind if member in labels] if issubclass(kind, Enum) else []
        return members + [label for label in by_text if label not in members]


def _groups(group: Any, d: int | None) -> tuple[tuple[Any, ...], Integers]:
    """The labels in order, and each subject's place among them."""
    labels = _entries("group", group)
    for row, label in enumerate(labels):
        if not _is_label(label):
            raise ValueError(
                f"group[{row}] must be a name or a number, or another hashable label that is not missing, "
                f"got {label!r}"
            )
    used = set(labels)
    if (categories := getattr(getattr(group, "dtype", None), "categories", None)) is not None:
        order = [label for label in categories.tolist() if label in used or len(categories) == d]
    else:
        order = _in_order(used)
    if d is not None and len(order) != d:
        raise ValueError(f"group must have d = {d} different labels, got {len(order)}: {reprlib.repr(order)}")
    places = {label: k for k, label in enumerate(order)}
    return tuple(order), np.array([places[label] for label in labels], dtype=int)


def _on_edges(times: Array, ends: Array, spacing: float) -> Array:
    """Each time that is within rounding of an edge, moved onto it. `spacing` is that of the floats given."""
    widths, stored = np.diff(ends), 2 * spacing * np.abs(ends)
    for k in np.nonzero(widths <= stored[:-1] + stored[1:])[0]:
        raise ValueError(
            f"edges must rise by more than rounding, but edges[{k + 1}] is {ends[k + 1]} after {ends[k]}, "
            f"and time and edges hold {-np.log10(spacing):.0f} digits; drop one of the two, or use float64 "
            "and a nearer origin"
        )
    # Sums and differences lose more than storage does. The intervals give their scale, whatever the origin.
    reach = np.abs(times - ends[0]).max(initial=0)
    shorter = np.minimum(np.r_[reach, widths], np.r_[widths, np.inf])
    slack = stored + (1.5e-8 if spacing == EPSILON else 1e-5) * shorter
    nearest = np.searchsorted(ends[:-1] + widths / 2, times)
    edge = ends[nearest]
    with np.errstate(over="ignore"):
        # A float32 column that has since become float64 still shows it in every entry.
        widened = np.all(times == times.astype(np.float32)) & (times == edge.astype(np.float32))
    whole = (times % 1 == 0) & (edge % 1 == 0) & (np.abs(edge) < 2 / spacing)  # these were never rounded
    close = (np.abs(times - edge) <= slack[nearest]) | (widened & (times % 1 != 0))
    return np.where(close & ~whole, edge, times)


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
    if ends.ndim != 1 or not 2 <= len(ends) <= MOST_INTERVALS + 1:
        raise ValueError(f"edges must be a list of 2 to {MOST_INTERVALS + 1} times, got shape {ends.shape}")
    widths = np.diff(ends)
    for k in np.nonzero(widths <= 0)[0]:
        raise ValueError(f"edges must rise, but edges[{k + 1}] is {ends[k + 1]:g} after {ends[k]:g}")
    groups, times, seen, rows = subjects
    times = _on_edges(times, ends, max(spacing, precision(edges)))
    for k in np.nonzero(~Range(ends[0], ends[-1]).holds(times))[0]:
        raise ValueError(f"time[{k}] must lie within edges, from {ends[0]} to {ends[-1]}, got {times[k]}")
    last = np.maximum(np.searchsorted(ends, times) - 1, 0)
    events, leaving, exposure = np.zeros((3, len(groups), len(widths)))
    for total, values in ((events, seen), (leaving, 1), (exposure, (times - ends[last]) / widths[last])):
        np.add.at(total, (rows, last), values)
    exposure += leaving.sum(axis=1, keepdims=True) - leaving.cumsum(axis=1)
    for i, _ in np.argwhere((events > 0) & (exposure == 0)):
        raise ValueError(f"group {groups[i]!r} has events at time {ends[0]:g}, but no time at risk")
    return LifeTable(groups, ends.copy(), events, exposure)
