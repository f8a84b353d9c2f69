"""The fit of a table of species."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import store
from ...core.arrays import Array, Booleans, Integers, Seed
from ...core.estimate import AccuracyError, Estimate
from ..drawing import PriorAndData
from ..fitting.averaged import Averaged
from ..fitting.candidate import REPLICATES
from ..fitting.check import ALL, REPLICATED, Statistic
from ..fitting.fit import Families, Fit, fitted
from ..fitting.likelihood import Likelihood
from ..fitting.limits import MOST_OBSERVATIONS, MOST_SPECIES, require_groups
from ..fitting.pool import Draws, Found, Pool
from ..fitting.report import shown
from ..fitting.study import Columns, Findings, Panels, Variables, estimates, interval, pair_columns
from .forecast import CONDITIONS, Condition, Forecast, Quantity, checked_more
from .posterior import SpeciesPosterior, species_table, table_labels
from .shares import Shares

_SHARE_POINTS = 96  # behind the mean shares
_CHECKED_POINTS = 50  # that serve the replicates
_OF_THE_TABLE = (
    "the percentage of species seen once in all",
    "the species seen in one group only",
    "the species seen in every group",
    "the species that two groups share",
)


class AveragedShares(Averaged, SpeciesPosterior):
    #: The absolute errors of `share`, with those of `unseen` in a last column.
    errors: Array
    seen: Booleans

    def _kept(self, version: int, draws: Array) -> Array:
        return draws[..., -1]

    def sample(self, size: int, *, rng: Seed = None) -> Array:
        def shares(version: int, draws: Array) -> Array:
            out = np.zeros((len(draws), *self.share.shape))
            out[..., self.seen] = draws[..., :-1]
            return out

        return self._sample(self.share.shape, shares, size, rng)

    @cached_property
    def _ahead(self) -> dict[bytes, Forecast]:
        return {}

    def forecast_once(self, more: Integers) -> Forecast:
        """The report, the tables and the figure all want the same one."""
        if more.tobytes() not in self._ahead:
            self._ahead[more.tobytes()] = self.forecast(more)
        return self._ahead[more.tobytes()]

    @property
    def _counts(self) -> Integers:
        return _shares(self.pool.data[0]).counts[:, self.seen]

    def _conditions(self, size: int, rng: np.random.Generator) -> list[Condition]:
        pool = self.pool
        return [
            Condition(point.model, point.a, _shares(data).exposures(point, state, rng), len(rows))
            for rows, _, data, point, state in pool.visit(pool.choose(size, rng, CONDITIONS), "Drawing")
        ]


def _shares(data: Likelihood) -> Shares:
    assert isinstance(data, Shares)
    return data


def _with_interval(name: str, quantity: Quantity, whole: bool = False) -> Columns:
    draws = quantity.sample()
    mean: Columns = {name: estimates(Found(quantity.mean, quantity.error))}
    if whole:
        low, high = (end.astype(int).tolist() for end in quantity.interval())
        return mean | {f"{name}_low": low, f"{name}_high": high}
    return mean | interval(Draws(draws, np.arange(len(draws)) * REPLICATES // len(draws)), f"{name}_")


def _tallies(table: Integers) -> Array:
    """The singletons of each group, and then the statistics of `_OF_THE_TABLE`."""
    d = len(table)
    singletons = np.sum(table == 1, axis=1)
    groups = np.count_nonzero(table, axis=0)
    rare = 100 * np.sum(table.sum(axis=0) == 1) / max(np.count_nonzero(groups), 1)
    shared = np.sum(groups * (groups - 1)) / (d * (d - 1))
    return np.r_[singletons, rare, np.sum(groups == 1), np.sum(groups == d), shared]


@dataclass(frozen=True, eq=False)
class SpeciesStudy:
    groups: tuple[Hashable, ...]
    species: tuple[Hashable, ...]
    counts: Integers
    more: ArrayLike | None = None

    @property
    def further(self) -> Integers:
        """The observations of the forecast: by default, as many again."""
        return self.counts.sum(axis=1) if self.more is None else checked_more(self.more, self.groups)

    def describe(self) -> str:
        seen = self.counts.any(axis=0).sum()
        return f"{self.counts.sum():,} observations of {seen:,} species in {len(self.groups)} groups"

    def versions(self) -> dict[str, Likelihood]:
        return {"": Shares(self.counts)}

    def posterior(self, pool: Pool, log_evidence: Estimate) -> AveragedShares:
        table = _shares(pool.data[0]).table
        copies = np.r_[table.copies, 1]
        rng = np.random.default_rng(0)
        chosen = pool.choose(_SHARE_POINTS, rng)
        each = (
            _shares(data).chances(point, state, rng)
            for _, _, data, point, state in pool.visit(chosen, "Averaging")
        )
        weights = np.bincount(chosen, minlength=len(pool.points)) / len(chosen)
        found = pool.means(weights, each, lambda x: x / (x @ copies)[:, None])
        chances, errors = np.zeros((2, len(self.groups), len(self.species) + 1))
        columns = np.r_[table.seen, True]
        chances[:, columns], errors[:, columns] = (own[:, np.r_[table.pattern, -1]] for own in found)
        share = chances[:, :-1]
        unseen = chances[:, -1]
        posterior = AveragedShares(
            self.groups, self.species, share, unseen, log_evidence, float(errors.max())
        )
        store(posterior, _source=PriorAndData(pool), errors=errors, seen=table.seen)
        return posterior

    def findings(self, posterior: AveragedShares) -> Findings:
        columns: Columns = {
            "group": self.groups,
            "observations": self.counts.sum(axis=1).tolist(),
            "species": np.count_nonzero(self.counts, axis=1).tolist(),
            "unseen": estimates(Found(posterior.unseen, posterior.errors[:, -1])),
            **interval(posterior.draws),
        }
        heading = "The chance that the next observation is of a species seen in no group, with 95% intervals:"
        meaning = "chance that the next observation\nis of a species seen in no group"
        printed = [(heading, {x: x for x in columns})]
        try:
            ahead = posterior.forecast_once(self.further)
            hills = {"hill_1": posterior.diversity(1), "hill_2": posterior.diversity(2)}
        except AccuracyError as error:
            return Findings(
                columns,
                "unseen",
                meaning,
                [(f"There is no forecast: {error}.\n{heading}", printed[0][1])],
                {},
            )

        columns |= {
            "more": self.further.tolist(),
            **_with_interval("richness", ahead.part("richness"), whole=True),
        }
        for name, hill in hills.items():
            columns |= _with_interval(name, hill)
        seen = np.count_nonzero(self.counts, axis=1)
        columns["new"] = estimates(Found(ahead.richness - seen, ahead.part("richness").error))
        columns["new_low"], columns["new_high"] = (ahead.interval() - seen).astype(int).tolist()
        headers = {"group": "group", "more": "more"}
        for name, header in ("new", "new species"), ("hill_1", "Hill 1"), ("hill_2", "Hill 2"):
            headers |= {name: header, f"{name}_low": "low", f"{name}_high": "high"}
        low, high = map(int, ahead.interval(of="total"))
        known = int(self.counts.any(axis=0).sum())
        new = shown(Estimate(ahead.total - known, ahead.total.error))
        heading = (
            f"{self.further.sum():,} more observations would bring {new} species that no group has seen, "
            f"95% from {low - known} to {high - known}.\n"
            "Those new to each group; and its Hill numbers, which count equally common species:"
        )
        total = {"mean": ahead.total, "error": ahead.total.error, "interval": [low, high]}
        return Findings(columns, "unseen", meaning, [*printed, (heading, headers)], {"total_richness": total})

    def tables(self, posterior: AveragedShares) -> dict[str, Columns]:
        shares: Columns = {
            "group": [group for group in self.groups for _ in self.species],
            "species": self.species * len(self.groups),
            "count": self.counts.ravel(),
            "share": posterior.share.ravel(),
            "share_error": posterior.errors[:, :-1].ravel(),
        }
        try:
            pairs = {
                "shared": posterior.forecast_once(self.further).part("shared"),
                "overlap": posterior.overlap(),
            }
        except AccuracyError:  # the findings say why
            return {"shares": shares}
        matrices: dict[str, Array] = {}
        for name, own in pairs.items():
            low, high = own.interval()
            matrices |= {name: own.mean, f"{name}_low": low, f"{name}_high": high, f"{name}_error": own.error}
        return {"shares": shares, "pairs": pair_columns(self.groups, matrices)}

    def statistics(self, posterior: AveragedShares, rng: np.random.Generator) -> list[Statistic]:
        pool = posterior.pool
        chosen = np.repeat(pool.choose(_CHECKED_POINTS, rng), REPLICATED // _CHECKED_POINTS)
        tallies = [_tallies(self.counts)]
        for rows, _, data, point, state in pool.visit(chosen, "Checking"):
            tallies += map(_tallies, _shares(data).replicate(point, state, len(rows), rng))
        names = [("the species seen once", group) for group in self.groups]
        names += [(name, ALL) for name in _OF_THE_TABLE]
        columns = np.transpose(tallies)
        return [Statistic(*name, own[0], own[1:]) for name, own in zip(names, columns, strict=True)]

    def variables(self, posterior: AveragedShares) -> Variables:
        unseen: Variables = {"unseen": (posterior.draws.values, {"group": self.groups})}
        return posterior.unknowns("index", "spread", "sigma") | unseen

    def panels(self, posterior: AveragedShares) -> Panels | None:
        from ..fitting.panels import height
        from .figure import plot_accumulation

        try:
            path = posterior.forecast_once(self.further)._parts["path"]
        except AccuracyError:  # the findings say why
            return None
        return Panels(
            height(len(self.groups)), partial(plot_accumulation, self.groups, self.counts, self.further, path)
        )


def fit_species(
    counts: ArrayLike,
    family: Families = None,
    *,
    definition: str,
    index_law: object = "uniform",
    a: float | None = None,
    more: ArrayLike | None = None,
    **fixed: object,
) -> Fit[AveragedShares]:
    """The index and the groups' shares, from a table of species.

    It averages over the family, the index, the spread, and the σ of a generalised gamma marginal. What you
    give is held fixed. The same data always give the same answer.

    Parameters
    ----------
    counts : array or data frame, shape (d, k)
        A row for each group, as from `crvdep.datasets.read_species`. Up to 300 groups, 20,000 species and
        ten million observations.
    family : class or function, several of them, or None
        Each as for `index_posterior`; it gets `d` from the data. By default `Compound`, `Additive`, `Thinned`
        and `Hierarchical`, with equal prior weights; a given `marginal` leaves the last out.
    definition : {"talk", "published"}
        It has no default, since a uniform prior on one is not uniform on the other.
    index_law : "uniform" or continuous SciPy distribution on [0, 1]
        The prior of the index.
    a : float, optional
        By default it follows from the spread, whose prior is Exponential(1).
    more : d whole numbers, or one for all groups, optional
        The further observations that the report forecasts. By default, as many again in each group.
    **fixed
        Further arguments of the families, such as `marginal`, and `bounds` for the parameter of one: the only
        family, or else the only one that brings none.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If `counts` is not a table with two groups or more, is all 0, or is past a limit.
    AccuracyError
        If no family can be computed.

    See Also
    --------
    species_posterior : The groups, under one model of your choice.
    fit_counts : The same for Poisson counts.
    fit_survival : The same for censored times.

    Examples
    --------
    >>> from crvdep import Additive, fit_species
    >>> fit = fit_species([[9, 4, 1], [8, 5, 0]], Additive, definition="published")
    >>> print(fit.index.mean > 0.5, fit.check().passed)
    True True
    >>> list(fit.summary().columns[:7])
    ['observations', 'species', 'unseen', 'low', 'high', 'more', 'richness']
    """
    table = species_table(counts, None, MOST_SPECIES, MOST_OBSERVATIONS)
    require_groups(len(table))
    if not table.any():
        raise ValueError("counts must have an observation, but all are 0")
    groups, species = table_labels(counts, table)
    study = SpeciesStudy(groups, species, table, None if more is None else checked_more(more, groups))
    return fitted(study, family, definition, index_law, a, fixed)
