"""How the fit of a mixture is reported and checked."""

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.progress import progress
from ..fitting.check import ALL, REPLICATED, Statistic
from ..fitting.study import Columns, Findings, Panels, Study, Variables, pair_columns
from ..fitting.weighted import TAILS, Summary, Weighted
from .data import Measurements, usual_gap
from .densities import replicate
from .posterior import MixturePosterior
from .prior import INDEX, SPREAD
from .run import monte_carlo_error
from .start import STARTS

_MOST_CLUSTERS = 8  # that get a column in the report
_POINTS = 300  # of a density's curve
_DRAWS = 250  # of each chain, behind such a curve
_FAR = 3  # interdecile ranges from the median, beyond which a value is left outside the picture
_LOG_RANGE = -700, 700  # of floats, which a replicate from the prior's heavy tail may pass
_LEVELS = {
    "lowest tenth": 0.1,
    "lower quartile": 0.25,
    "median": 0.5,
    "upper quartile": 0.75,
    "highest tenth": 0.9,
}


class DensityCurves(NamedTuple):
    """Of one column. All but the first have a row for each group."""

    y: Array
    mean: Array
    error: Array
    low: Array
    high: Array


def _view(values: Array, logged: bool) -> Array:
    """The points of a curve, in the user's unit. Those of a logged column crowd toward 0."""
    first, median, last = np.quantile(values, [0.1, 0.5, 0.9])
    near = values[np.abs(values - median) <= _FAR * (last - first)]
    margin = 0.08 * (np.ptp(near) or 1.0)
    if logged:
        return np.geomspace(max(near.min() - margin, near.min() / 2), near.max() + margin, _POINTS)
    return np.linspace(near.min() - margin, near.max() + margin, _POINTS)


def _curves(posterior: MixturePosterior) -> list[DensityCurves]:
    data = posterior._data
    chains = [chain[:: max(len(chain) // _DRAWS, 1)] for chain in posterior._run.draws]
    thinned = replace(posterior, _run=posterior._run._replace(draws=chains))
    curves = []
    for name, values, logged in zip(data.columns, data.in_units(data.y).T, data.logged, strict=True):
        y = _view(values, logged)
        draws = thinned.density_draws(y, column=name)
        low, high = np.quantile(draws, TAILS, axis=(0, 1))
        curves.append(DensityCurves(y, draws.mean(axis=(0, 1)), monte_carlo_error(draws), low, high))
    return curves


def _spread_near_none(counts: Array) -> Array:
    """A scale on which none lies far from a few."""
    return 4 * np.log1p(counts)


def _clusters_by_group(posterior: MixturePosterior) -> tuple[Weighted, Weighted]:
    """The clusters that hold an observation of each group, and those that hold no other group's."""
    present = [posterior._data.counts(draw.labels) > 0 for draw in posterior._draws]
    clusters = np.array([own.sum(axis=0) for own in present], dtype=float)
    private = np.array([own[own.sum(axis=1) == 1].sum(axis=0) for own in present], dtype=float)
    return Weighted.evenly(clusters), Weighted.evenly(private)


@dataclass(frozen=True, eq=False)
class MixtureStudy(Study):
    posterior: MixturePosterior
    #: The labels of the rows of y.
    rows: tuple[Hashable, ...]
    chains = len(STARTS)

    @property
    def data(self) -> Measurements:
        return self.posterior._data

    @property
    def groups(self) -> tuple[Hashable, ...]:
        return self.data.groups

    @cached_property
    def curves(self) -> list[DensityCurves]:
        return _curves(self.posterior)

    def describe(self) -> str:
        names = ", ".join(map(str, self.data.columns))
        return f"{len(self.data.y):,} observations of {names} in {len(self.groups)} groups"

    def findings(self) -> Findings:
        posterior = self.posterior
        clusters, private = _clusters_by_group(posterior)
        low, high = np.quantile(clusters.values, TAILS, axis=0, method="inverted_cdf").astype(int).tolist()
        columns: Columns = {
            "group": self.groups,
            "observations": self.data.sizes.tolist(),
            "clusters": clusters.mean().estimates(),
            "low": low,
            "high": high,
            "private": private.mean().estimates(),
        }
        table = posterior._data.counts(posterior.clusters)
        members: Columns = {f"in_cluster_{k}": row.tolist() for k, row in enumerate(table[:_MOST_CLUSTERS])}
        if len(table) > _MOST_CLUSTERS:
            members["in_others"] = table[_MOST_CLUSTERS:].sum(axis=0).tolist()
        parts = {name: name.removeprefix("in_").removeprefix("cluster_") for name in members}
        headers = {name: name.removeprefix("in_").replace("_", " ") for name in ("group", *members)}
        heading = f"One partition sums up the posterior. It has {len(table)} cluster{'s' * (len(table) > 1)}"
        printed = [(f"{heading}, with these observations:", headers)]
        found = posterior._run.diagnostics
        base = posterior.base
        settings: dict[str, object] = {
            "columns": list(self.data.columns),
            "log": self.data.logged.tolist(),
            "base": {
                "mean": base.mean.tolist(),
                "kappa": base.kappa,
                "df": base.df,
                "scale": base.scale.tolist(),
            },
            "n_clusters": posterior.n_clusters,
            "r_hat": found.r_hat.max(),
            "ess": found.ess.min(),
        }
        return Findings(
            columns | members, parts, "share of the observations", printed, settings, (found.verdict,)
        )

    def tables(self) -> dict[str, Columns]:
        posterior = self.posterior
        data = self.data
        labels = posterior.clusters
        sizes = np.bincount(labels)
        clusters: Columns = {"cluster": range(len(sizes)), "observations": sizes}
        clusters["groups"] = np.count_nonzero(posterior._data.counts(labels), axis=1)
        for name, values in zip(data.columns, data.in_units(data.y).T, strict=True):
            clusters[f"mean of {name}"] = np.bincount(labels, values) / sizes
        curves = self.curves
        names = list(itertools.product(data.columns, self.groups, range(_POINTS)))
        densities: Columns = {
            "column": [name for name, _, _ in names],
            "group": [group for _, group, _ in names],
            "value": np.concatenate([np.tile(own.y, len(self.groups)) for own in curves]),
            "density": Summary(*np.array([(x.mean, x.error) for x in curves]).swapaxes(0, 1)).estimates(),
            "low": np.ravel([own.low for own in curves]),
            "high": np.ravel([own.high for own in curves]),
        }
        return {
            "clusters": clusters,
            "observations": {
                "row": self.rows,
                "group": [self.groups[i] for i in data.row],
                "cluster": labels,
            },
            "densities": densities,
            "pairs": pair_columns(self.groups, {"shared": posterior.shared}),
            "diagnostics": posterior._run.diagnostics._asdict(),
        }

    def _measured(self, modelled: Array) -> dict[tuple[str, Hashable, Callable], float]:
        """The statistics of the check, by their names, their groups and their scales."""
        data = self.data
        names = data.columns
        y = data.in_units(np.where(data.logged, modelled.clip(*_LOG_RANGE), modelled))
        found: dict[tuple[str, Hashable, Callable], float] = {}
        for i in np.flatnonzero(data.sizes).tolist():
            quantiles = np.quantile(y[data.row == i], list(_LEVELS.values()), axis=0)
            for (level, j), value in zip(
                itertools.product(_LEVELS, range(len(names))), quantiles.flat, strict=True
            ):
                found[
                    f"the {level} of {names[j]}", self.groups[i], np.log if data.logged[j] else np.asarray
                ] = value
        for j, name in enumerate(names):
            found[f"the usual gap between neighbouring values of {name}", ALL, np.log] = usual_gap(y[:, j])
            if not data.logged[j] and data.y[:, j].min() >= 0:
                found[f"the negative values of {name}", ALL, _spread_near_none] = int(np.sum(y[:, j] < 0))
        signs = np.sign(y - np.median(y, axis=0))
        for j, k in itertools.combinations(range(len(names)), 2):
            concordance = np.mean(signs[:, j] * signs[:, k])
            found[f"the concordance of {names[j]} and {names[k]}", ALL, np.asarray] = concordance
        return found

    def statistics(self, rng: np.random.Generator) -> list[Statistic]:
        draws = self.posterior._draws
        normals = self.data.normals
        chosen = np.linspace(0, len(draws) - 1, REPLICATED).astype(int)
        replicated = np.array(
            [
                list(self._measured(replicate(normals, draws[k], self.data.row, rng)).values())
                for k in progress(chosen, "Checking")
            ]
        )
        observed = self._measured(self.data.y)
        return [
            Statistic(name, group, np.r_[value, own], scale=scale)
            for ((name, group, scale), value), own in zip(observed.items(), replicated.T, strict=True)
        ]

    def variables(self) -> Variables:
        posterior = self.posterior
        unknowns = posterior._run.unknowns
        flat = unknowns.reshape(-1, unknowns.shape[2])
        clusters, _ = _clusters_by_group(posterior)
        return {
            "index": (flat[:, INDEX], {}),
            "spread": (flat[:, SPREAD], {}),
            "n_clusters": (np.array([draw.labels.max() + 1.0 for draw in posterior._draws]), {}),
            "clusters": (clusters.values, {"group": self.groups}),
        }

    def panels(self) -> Panels:
        from .figure import density_height, plot_densities

        curves = [(own.y, own.mean, own.low, own.high) for own in self.curves]
        return Panels(density_height(self.data), partial(plot_densities, self.data, curves))


STUDY = MixtureStudy
