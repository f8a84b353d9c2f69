"""Measurements in groups, checked, with the base measure that they get by default."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import REAL, instance, labels_of, missing, paired
from ...core.arrays import Array, Integers
from ..groups import groups_of
from .normal import NormalInverseWishart, Normals

MOST_OBSERVATIONS = 200_000  # the labels of all the draws then take some hundred megabytes
MOST_COLUMNS = 10  # a normal law in more has too many unknowns for a prior draw to find a cluster
_DECILES = 2.563  # the first and the last decile of a normal law lie so many standard deviations apart
_CLUSTER_WIDTH = 0.5  # of a column's spread: a cluster's standard deviation, by the prior's mean variance
_KAPPA = 0.1  # so that the clusters' means have 1.6 times a column's spread
_FURTHEST = 1e7  # in the base's widths; the square of more would swallow the scale in rounding
_COARSE = 5  # ties × step² over the scale. Near 2πe a cluster on one rounded value beats a smooth one
_FEWEST_TIES = 20  # fewer make no such cluster
_FEWEST_LEVELS = 6  # a coarse column with fewer is a category or a rating, and no measurement


class Measurements(NamedTuple):
    groups: tuple[Hashable, ...]
    #: The place of each observation's group among those.
    row: Integers
    columns: tuple[Hashable, ...]
    #: Shape (n, p). Values that were coarsely rounded are spread over their steps.
    y: Array
    base: NormalInverseWishart
    notes: tuple[str, ...]

    @property
    def normals(self) -> Normals:
        return Normals(self.base, np.median(self.y, axis=0))

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.row, minlength=len(self.groups))

    def counts(self, labels: np.ndarray) -> Integers:
        """Of a partition, with a row for each cluster and a column for each group."""
        d = len(self.groups)
        labels = labels.astype(int, copy=False)
        return np.bincount(labels * d + self.row, minlength=(labels.max() + 1) * d).reshape(-1, d)


def _values(y: ArrayLike) -> Array:
    try:
        values = REAL.array("y", y)
    except (TypeError, ValueError) as error:
        cells: np.ndarray = np.ma.filled(np.ma.asarray(y, dtype=object), np.nan)
        gaps = np.vectorize(missing, otypes=[bool])(cells)
        if cells.ndim not in (1, 2) or not gaps.any():
            raise
        rows = np.flatnonzero(gaps.reshape(len(cells), -1).any(axis=1))
        raise ValueError(
            f"y has a missing value in {len(rows):,} of its {len(cells):,} rows, first at position "
            f"{rows[0]}; leave those rows out of y and group, as with .dropna()"
        ) from error
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"y must have a number or a row of numbers for each observation, got shape {values.shape}"
        )
    values = values.reshape(len(values), -1)
    if len(values) > MOST_OBSERVATIONS or values.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"y may have {MOST_OBSERVATIONS:,} rows and {MOST_COLUMNS} columns at most, got shape "
            f"{values.shape}"
        )
    return values.copy()


def _column_names(y: ArrayLike, p: int) -> tuple[Hashable, ...]:
    if labels_of(y, "columns"):
        return tuple(labels_of(y, "columns"))
    if p > 1:
        return tuple(f"y[:, {j}]" for j in range(p))
    name = getattr(y, "name", None)
    return ("y" if name is None else name,)


def default_base(y: Array, columns: tuple[Hashable, ...]) -> NormalInverseWishart:
    """From the medians and the deciles, so that neither the units nor an outlier matter."""
    low, median, high = np.quantile(y, [0.1, 0.5, 0.9], axis=0, method="inverted_cdf")
    spread = (high - low) / _DECILES
    if len(y) < 10:  # the deciles are then the extremes, and one of those may be an outlier
        gaps = np.ma.masked_equal(np.abs(y - median), 0)
        spread = np.minimum(spread, 3 * np.ma.median(gaps, axis=0).filled(0))
    if not spread.all():
        j = int(spread.argmin())
        how = "is constant" if np.ptp(y[:, j]) == 0 else "has one value in most of its rows"
        raise ValueError(
            f"column {columns[j]!r} {how}, {median[j]:g}, so it has no spread to set the clusters' widths "
            "by; leave it out, or give a base"
        )
    p = y.shape[1]
    return NormalInverseWishart(median, _KAPPA, p + 3, 2 * np.diag((_CLUSTER_WIDTH * spread) ** 2))


def _rounding_step(values: Array, scale: float, name: Hashable) -> float:
    """The step of a column whose ties would each become a cluster, or else 0."""
    levels, ties = np.unique(values, return_counts=True)
    if len(levels) < 2 or ties.max() < _FEWEST_TIES:
        return 0.0
    # Each row speaks for the gap to the nearest other value, so that a few finer values do not hide the step.
    gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
    nearest = np.minimum(gaps[:-1], gaps[1:])
    voices = np.where(np.arange(len(ties)) == ties.argmax(), 0, ties)  # a heap, as at 0, tells of no step
    step = float(np.quantile(nearest, 0.5, weights=voices, method="inverted_cdf"))
    if ties.max() * step**2 < _COARSE * scale:
        return 0.0
    if len(levels) < _FEWEST_LEVELS:
        raise ValueError(
            f"column {name!r} takes only {len(levels)} values, so it has no density, and each value would "
            "be a cluster; leave it out, or count its values as species"
        )
    return step


def measurements(
    y: ArrayLike, group: ArrayLike, base: NormalInverseWishart | None, d: int | None
) -> Measurements:
    values = _values(y)
    groups, row = groups_of(group, d)
    if len(row) != len(values):
        raise ValueError(f"y and group must have the same length, got {len(values)} and {len(row)}")
    paired(y=y, group=group)
    columns = _column_names(y, values.shape[1])
    if base is None:
        base = default_base(values, columns)
    instance("base", base, NormalInverseWishart, "NormalInverseWishart(0, 0.1, 4, 1)")
    if len(base.mean) != len(columns):
        raise ValueError(f"base is for {len(base.mean)} columns, but y has {len(columns)}")

    notes = []
    for j, name in enumerate(columns):
        step = _rounding_step(values[:, j], base.scale[j, j], name)
        if step:
            values[:, j] += step * np.random.default_rng(j).uniform(-0.5, 0.5, len(values))
            notes.append(
                f"column {name!r} is rounded to {step:.6g}, so each value is put at random within its step"
            )
    data = Measurements(groups, row, columns, values, base, tuple(notes))
    _require_within_reach(data)
    return data


def _require_within_reach(data: Measurements) -> None:
    normals = data.normals
    distances = np.abs(normals.standard(data.y)).max(axis=1)
    if distances.max() > _FURTHEST:
        k = distances.argmax()
        raise ValueError(
            f"y[{k}] is {data.y[k].squeeze().tolist()}, which lies {distances[k]:.1g} clusters' widths from "
            f"the median, and the limit is {_FURTHEST:.0e}; if it is a code or a slip, leave its row out"
        )
    if np.abs(normals.mean).max() > _FURTHEST:
        raise ValueError(
            f"the mean of base lies over {_FURTHEST:.0e} of its own widths from the data; check its units"
        )
