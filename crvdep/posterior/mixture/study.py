"""How the fit of a mixture is reported and checked."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...core.arrays import Array
from ...core.progress import progress
from ..fitting.check import ALL, REPLICATED, Statistic
from ..fitting.study import Columns, Findings, Panels, Study, Variables, pair_columns
from ..fitting.weighted import TAILS, Summary, Weighted
from .data import Measurements, usual_gap
from .densities import DensityCurves, replicate
from .posterior import MixturePosterior
from .prior import INDEX, SPREAD
from .run import monte_carlo_error
from .start import STARTS

_MOST_CLUSTERS = 8  # that get a column in the report
_POINTS = 300  # of a density's curve
_DRAWS_PER_CHAIN = 250  # a chain is thinned for such a curve, but not to fewer
_FAR = 3  # interdecile ranges from the median, beyond which a value is left outside the picture
_LOG_RANGE = -700, 700  # of floats, which a replicate from the prior's heavy tail may pass
_LEVELS = {
    "lowest tenth": 0.1,
    "lower quartile": 0.25,
    "median": 0.5,
    "upper quartile": 0.75,
    "highest tenth": 0.9,
}


def _view(values: Array, logged: bool) -> Array:
    """The points of a curve, in the user's unit. Those of a logged column crowd toward 0."""
    first, median, last = np.quantile(values, [0.1, 0.5, 0.9])
    near = values[np.abs(values - median) <= _FAR * (last - first)]
    margin = 0.08 * (np.ptp(near) or 1.0)
    if logged:
        return np.geomspace(max(near.min() - margin, near.min() / 2), near.max() + margin, _POINTS)
    return np.linspace(near.min() - margin, near.max() + margin, _POINTS)


def _log_count(counts: Array) -> Array:
    """A scale on which none is far from two or three.

    `compare` takes a count's deviation as at least 0.5, which without the factor would hide that gap.
    """
    return 4 * np.log1p(counts)


def _clusters_by_group(posterior: MixturePosterior) -> tuple[Weighted, Weighted]:
    """The clusters that hold an observation of each group, and those that hold no other group's."""
    present = [posterior._data.counts(draw.labels) > 0 for draw in posterior._draws]
    clusters = np.array([x.sum(axis=0) for x in present], dtype=float)
    private = np.array([x[x.sum(axis=1) == 1].sum(axis=0) for x in present], dtype=float)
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

    @cached_property
    def curves(self) -> list[DensityCurves]:
        data = self.data
        chains = [chain[:: max(len(chain) // _DRAWS_PER_CHAIN, 1)] for chain in self.posterior._run.draws]
        thinned = replace(self.posterior, _run=self.posterior._run._replace(draws=chains))
        curves = []
        for name, values, logged in zip(data.columns, data.in_units(data.y).T, data.logged, strict=True):
            y = _view(values, logged)
            draws = thinned.density_draws(y, column=name)
            low, high = np.quantile(draws, TAILS, axis=(0, 1))
            curves.append(DensityCurves(y, draws.mean(axis=(0, 1)), monte_carlo_error(draws), low, high))
        return curves

    def describe(self) -> str:
        names = ", ".join(map(str, self.data.columns))
        return f"{len(self.data.y):,} observations of {names} in {len(self.data.groups)} groups"

    def findings(self) -> Findings:
        posterior = self.posterior
        clusters, private = _clusters_by_group(posterior)
        low, high = np.quantile(clusters.values, TAILS, axis=0, method="inverted_cdf").astype(int).tolist()
        columns: Columns = {
            "group": self.data.groups,
            "observations": self.data.sizes.tolist(),
            "clusters": clusters.mean().estimates(),
            "low": low,
            "high": high,
            "private": private.mean().estimates(),
        }
        table = self.data.counts(posterior.clusters)
        members: Columns = {f"in_cluster_{k}": row.tolist() for k, row in enumerate(table[:_MOST_CLUSTERS])}
        if len(table) > _MOST_CLUSTERS:
            members["in_others"] = table[_MOST_CLUSTERS:].sum(axis=0).tolist()
        # The legend has "0", "1" and so on, and the printed table "cluster 0".
        parts = {name: name.removeprefix("in_").removeprefix("cluster_") for name in members}
        headers = {name: name.removeprefix("in_").replace("_", " ") for name in ("group", *members)}
        heading = f"One partition sums up the posterior. It has {len(table)} cluster{'s' * (len(table) > 1)}"
        printed = [(f"{heading}, with these observations:", headers)]
        diagnostics = posterior._run.diagnostics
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
            "r_hat": diagnostics.r_hat.max(),
            "ess": diagnostics.ess.min(),
        }
        meaning = "share of the observations"
        return Findings(columns | members, parts, meaning, printed, settings, (diagnostics.verdict,))

    def tables(self) -> dict[str, Columns]:
        posterior = self.posterior
        data = self.data
        labels = posterior.clusters
        sizes = np.bincount(labels)
        clusters: Columns = {"cluster": range(len(sizes)), "observations": sizes}
        clusters["groups"] = np.count_nonzero(data.counts(labels), axis=1)
        as_given = data.in_units(data.y) - data.jitter
        for name, values in zip(data.columns, as_given.T, strict=True):
            clusters[f"mean of {name}"] = np.bincount(labels, values) / sizes
        y, mean, error, low, high = map(np.array, zip(*self.curves, strict=True))
        names, groups, _ = zip(*itertools.product(data.columns, data.groups, range(_POINTS)), strict=True)
        densities: Columns = {
            "column": names,
            "group": groups,
            "value": np.tile(y, len(data.groups)).ravel(),
            "density": Summary(mean, error).estimates(),
            "low": low.ravel(),
            "high": high.ravel(),
        }
        of_rows = [data.groups[i] for i in data.row]
        return {
            "clusters": clusters,
            "observations": {"row": self.rows, "group": of_rows, "cluster": labels},
            "densities": densities,
            "pairs": pair_columns(data.groups, {"shared": posterior.shared}),
            "diagnostics": posterior._run.diagnostics._asdict(),
        }

    def _measured(self, modelled: Array) -> tuple[Array, Array, Array, Array]:
        """Each group's quantiles; each column's usual gap and number of negatives; and Blomqvist's β."""
        data = self.data
        y = data.in_units(np.where(data.logged, modelled.clip(*_LOG_RANGE), modelled))
        quantiles = [
            np.quantile(y[data.row == i], list(_LEVELS.values()), 0) for i in np.flatnonzero(data.sizes)
        ]
        gaps = [usual_gap(column) for column in y.T]
        signs = np.sign(y - np.median(y, axis=0))
        return np.array(quantiles), np.array(gaps), np.sum(y < 0, axis=0), signs.T @ signs / len(y)

    def statistics(self, rng: np.random.Generator) -> list[Statistic]:
        data = self.data
        draws = self.posterior._draws
        normals = data.normals
        chosen = np.linspace(0, len(draws) - 1, REPLICATED).astype(int)
        replicates = (replicate(normals, draws[k], data.row, rng) for k in progress(chosen, "Checking"))
        measured = map(self._measured, itertools.chain([data.y], replicates))
        quantiles, gaps, negatives, concordances = (np.stack(x, axis=-1) for x in zip(*measured, strict=True))

        statistics = []
        for group, by_level in zip(itertools.compress(data.groups, data.sizes > 0), quantiles, strict=True):
            for level, by_column in zip(_LEVELS, by_level, strict=True):
                for name, values, logged in zip(data.columns, by_column, data.logged, strict=True):
                    scale = np.log if logged else np.asarray
                    statistics.append(Statistic(f"the {level} of {name}", group, values, scale=scale))
        for j, name in enumerate(data.columns):
            gap = f"the usual gap between neighbouring values of {name}"
            statistics.append(Statistic(gap, ALL, gaps[j], scale=np.log))
            if not data.logged[j] and data.y[:, j].min() >= 0:
                negative = f"the negative values of {name}"
                statistics.append(Statistic(negative, ALL, negatives[j], scale=_log_count))
        for (j, one), (k, other) in itertools.combinations(enumerate(data.columns), 2):
            statistics.append(Statistic(f"the concordance of {one} and {other}", ALL, concordances[j, k]))
        return statistics

    def variables(self) -> Variables:
        posterior = self.posterior
        unknowns = np.concatenate(posterior._run.unknowns)
        clusters, _ = _clusters_by_group(posterior)
        return {
            "index": (unknowns[:, INDEX], {}),
            "spread": (unknowns[:, SPREAD], {}),
            "n_clusters": (np.array([draw.clusters for draw in posterior._draws]), {}),
            "clusters": (clusters.values, {"group": self.data.groups}),
        }

    def panels(self) -> Panels:
        from .figure import density_height, plot_densities

        return Panels(density_height(self.data), partial(plot_densities, self.data, self.curves))


STUDY = MixtureStudy
