"""Measurements in groups, checked, with the scale and the base measure that they get by default."""

from collections.abc import Hashable
from copy import copy
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import REAL, instance, labels_of, missing, paired, store
from ...core.arrays import Array, Booleans, Integers
from ..groups import groups_of
from .normal import NormalInverseWishart, Normals
from .ties import untied

MOST_MEASUREMENTS = 200_000  # the labels of all the draws then take some hundred megabytes
MOST_COLUMNS = 10  # a normal law in more has too many unknowns for a prior draw to find a cluster
_DECILES = 2.563  # the first and the last decile of a normal law lie so many standard deviations apart
_CLUSTER_WIDTH = 0.5  # a cluster's standard deviation over its column's, by the prior's mean variance
_KAPPA = 0.02  # their means spread 3.5 times as wide as the data, or else the prior alone would fit those
_FURTHEST = 1e7  # in the base's widths; the square of more would swallow the scale in rounding
_NARROWEST, _WIDEST = 1e-4, 10.0  # a learnt factor on the default scale


class Measurements(NamedTuple):
    groups: tuple[Hashable, ...]
    #: The place of each observation's group among those.
    row: Integers
    columns: tuple[Hashable, ...]
    #: Shape (n, p). Tied values are spread over their steps, and the `logged` columns hold logarithms.
    y: Array
    base: NormalInverseWishart
    notes: tuple[str, ...]
    #: The range of the unknown factor on each column's scale, unless the base was given.
    width_range: tuple[float, float] | None = None
    #: How far each tied value was moved, in the user's unit.
    jitter: Array | float = 0.0

    @property
    def logged(self) -> Booleans:
        return np.broadcast_to(self.base.logged, len(self.columns))

    def in_units(self, y: Array) -> Array:
        """From the scale of the model to that of the user."""
        return np.exp(y, out=y.copy(), where=self.logged)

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
    if len(values) > MOST_MEASUREMENTS or values.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"y may have {MOST_MEASUREMENTS:,} rows and {MOST_COLUMNS} columns at most, got shape "
            f"{values.shape}"
        )
    return values.copy()


def _column_names(y: ArrayLike, p: int) -> tuple[Hashable, ...]:
    names = tuple(labels_of(y, "columns"))
    if len(set(map(str, names))) < len(names):  # densities, tables and diagnostics go by these
        raise ValueError(f"the columns of y must have different names, got {list(names)}; rename them")
    if names:
        return names
    if p > 1:
        return tuple(f"y[:, {j}]" for j in range(p))
    name = getattr(y, "name", None)
    return ("y" if name is None else name,)


def default_base(y: Array, columns: tuple[Hashable, ...]) -> NormalInverseWishart:
    """From the medians and the deciles, so that neither the units nor an outlier matter."""
    low, median, high = np.quantile(y, [0.1, 0.5, 0.9], axis=0, method="inverted_cdf")
    sd = (high - low) / _DECILES
    if len(y) < 10:  # the deciles are then the extremes, and one of those may be an outlier
        gaps = np.ma.masked_equal(np.abs(y - median), 0)
        sd = np.minimum(sd, 3 * np.ma.median(gaps, axis=0).filled(0))
    if not sd.all():
        j = int(sd.argmin())
        how = "is constant" if np.ptp(y[:, j]) == 0 else "has one value in most of its rows"
        raise ValueError(
            f"column {columns[j]!r} {how}, so it has no spread to set the clusters' widths by; leave it out, "
            "or give a base"
        )
    p = y.shape[1]
    # With p + 3 degrees of freedom, the mean covariance is half of the scale.
    return NormalInverseWishart(median, _KAPPA, p + 3, 2 * np.diag((_CLUSTER_WIDTH * sd) ** 2))


def usual_gap(values: Array) -> float:
    """The geometric mean of the gaps between neighbours. Narrow peaks make it small, wherever they lie."""
    gaps = np.diff(np.unique(values))
    return np.exp(np.log(gaps).mean()) if len(gaps) else 1.0


def _nearer_to_normal_in_logs(values: Array) -> bool:
    """By Box and Cox's likelihood, which compares the deviations at the geometric mean."""
    if values.min() <= 0:
        return False
    logs = np.log(values)
    return logs.std() < np.std(values / np.exp(logs.mean()))


def _logged(y: Array, columns: tuple[Hashable, ...], log: bool | Booleans | None) -> Booleans:
    if log is None:
        return np.array([_nearer_to_normal_in_logs(values) for values in y.T])
    logged = np.full(len(columns), log)
    for name, least in zip(columns, np.where(logged, y.min(axis=0), 1), strict=True):
        if least <= 0:
            raise ValueError(f"log needs positive values, but column {name!r} has {least:g}")
    return logged


def measurements(
    y: ArrayLike, group: ArrayLike, base: NormalInverseWishart | None, d: int | None, log: bool | None = None
) -> Measurements:
    values = _values(y)
    groups, row = groups_of(group, d)
    if len(row) != len(values):
        raise ValueError(f"y and group must have the same length, got {len(values)} and {len(row)}")
    paired(y=y, group=group)
    columns = _column_names(y, values.shape[1])
    if not isinstance(log, bool | np.bool_ | None):
        raise TypeError(f"log must be True, False or None, got {log!r}")
    if base is not None:
        instance("base", base, NormalInverseWishart, "NormalInverseWishart(0, 0.1, 4, 1)")
        if len(base.mean) != len(columns):
            raise ValueError(f"base is for {len(base.mean)} columns, but y has {len(columns)}")

    logged = _logged(values, columns, base.logged if base is not None and log is None else log)
    given = values.copy()
    notes = []
    for j, name in enumerate(columns):
        values[:, j], rounding = untied(values[:, j], name, np.random.default_rng(j))
        notes += rounding
    if logged.any():
        names = ", ".join(map(repr, compress(columns, logged)))
        notes.append(f"the clusters are normal in the logarithm of {names}; densities are in the data's unit")
    modelled = np.log(values, out=values.copy(), where=logged)

    modelled_base = default_base(modelled, columns) if base is None else copy(base)
    store(modelled_base, logged=logged)
    data = Measurements(groups, row, columns, modelled, modelled_base, tuple(notes), jitter=values - given)
    furthest = _furthest(data, values)
    narrowest = max(_NARROWEST, (furthest / _FURTHEST) ** 2)
    return data._replace(width_range=(narrowest, _WIDEST) if base is None else None)


def _furthest(data: Measurements, values: Array) -> float:
    """The distance of the furthest row, in the base's widths, if floats can bear it."""
    normals = data.normals
    distances = np.abs(normals.standard(data.y)).max(axis=1)
    if distances.max() > _FURTHEST:
        k = distances.argmax()
        raise ValueError(
            f"y[{k}] is {values[k].squeeze().tolist()}, which lies {distances[k]:.1g} clusters' widths from "
            f"the median, and the limit is {_FURTHEST:.0e}; if it is a code or a slip, leave its row out"
        )
    if np.abs(normals.mean).max() > _FURTHEST:
        raise ValueError(
            f"the mean of base lies over {_FURTHEST:.0e} of its own widths from the data; check its units"
        )
    return distances.max()
