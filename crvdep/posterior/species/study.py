"""The fit of a table of species."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import store
from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError, Estimate
from ...numerics.logarithms import exp
from ..fitting.check import ALL, REPLICATED, Statistic
from ..fitting.fit import Fit
from ..fitting.fitted import Families, Fitted, family_priors
from ..fitting.limits import MOST_OBSERVATIONS, MOST_SPECIES, require_groups
from ..fitting.report import shown
from ..fitting.study import Columns, Findings, Panels, Study, Variables, pair_columns, summary_size
from ..fitting.weighted import Summary, Weighted
from ..latent.nodes import Nodes, blocks
from ..latent.patterns import up_to
from ..latent.sharp_peaks import RESOLUTION
from ..numerics.importance import REPLICATES
from .exposures import ROUGH
from .forecast import Forecast, Quantity, checked_more
from .likelihood import Shares
from .partition import needs_for
from .posterior import SpeciesPosterior, species_table, table_labels

_PRIORS = 64  # that serve the draws behind a summary, and the replicates
_OF_THE_TABLE = (
    "the percentage of species seen once in all",
    "the species seen in one group only",
    "the species seen in every group",
    "the species that two groups share",
)


def _with_interval(name: str, quantity: Quantity, whole: bool = False) -> Columns:
    mean: Columns = {name: Summary(quantity.mean, quantity.error).estimates()}
    if whole:
        low, high = (end.astype(int).tolist() for end in quantity.interval())
        return mean | {f"{name}_low": low, f"{name}_high": high}
    return mean | Weighted.evenly(quantity.sample()).interval(f"{name}_")


def _replicates(
    nodes: Nodes, log_u: Array, a: float, size: int, rng: np.random.Generator
) -> Iterator[Integers]:
    """New tables at these exposures, with counts of 0, 1, and 2 for any more."""
    each = [kernel.log_chances(own[None], up_to(2)) for kernel, own in zip(nodes.kernels, log_u, strict=True)]
    log_none, log_one = np.stack(each, axis=1)
    some = -np.expm1(log_none)
    # A species is counted at the first group that sees it.
    before = np.cumsum(np.r_[0 * some[:1], log_none[:-1]], axis=0)
    rates = a * exp(nodes.log_masses + before) * some
    for _ in range(size):
        first, node = np.divmod(np.repeat(np.arange(rates.size), rng.poisson(rates).ravel()), rates.shape[1])
        uniforms = np.where(np.arange(len(log_u))[:, None] < first, 1, rng.random((len(log_u), len(node))))
        uniforms[first, np.arange(len(node))] *= some[first, node]
        yield (uniforms < some[:, node]) * (2 - (uniforms < np.exp(log_one)[:, node]))


def _tallies(table: Integers) -> Array:
    """The singletons of each group, and then the statistics of `_OF_THE_TABLE`."""
    d = len(table)
    singletons = np.sum(table == 1, axis=1)
    groups = np.count_nonzero(table, axis=0)
    rare = 100 * np.sum(table.sum(axis=0) == 1) / max(np.count_nonzero(groups), 1)
    shared = np.sum(groups * (groups - 1)) / (d * (d - 1))
    return np.r_[singletons, rare, np.sum(groups == 1), np.sum(groups == d), shared]


@dataclass(frozen=True, eq=False)
class SpeciesStudy(Study):
    posterior: SpeciesPosterior
    #: Of the posterior's `share`, with those of `unseen` in a last column.
    errors: Array
    more: ArrayLike | None = None

    @property
    def further(self) -> Integers:
        """The observations of the forecast: by default, as many again."""
        return (
            self.posterior._partition.n
            if self.more is None
            else checked_more(self.more, self.posterior.groups)
        )

    @cached_property
    def ahead(self) -> Forecast:
        return self.posterior.forecast(self.further)

    @cached_property
    def chosen(self) -> Integers:
        return self.posterior._chosen(
            summary_size(4 * self.posterior.share.size), _PRIORS, np.random.default_rng(0)
        )

    @cached_property
    def unseen(self) -> Weighted:
        draws = np.empty((len(self.chosen), len(self.posterior.groups)))
        for rows, shares in self.posterior._shares(self.chosen, np.random.default_rng(1)):
            draws[rows] = shares[..., -1]
        return Weighted.evenly(draws, np.unique(self.chosen, return_inverse=True)[1])

    def describe(self) -> str:
        partition = self.posterior._partition
        return f"{partition.n.sum():,} observations of {partition.k:,} species in {len(partition.n)} groups"

    def findings(self) -> Findings:
        posterior = self.posterior
        seen = np.count_nonzero(posterior._table, axis=1)
        columns: Columns = {
            "group": posterior.groups,
            "observations": posterior._partition.n.tolist(),
            "species": seen.tolist(),
            "unseen": Summary(posterior.unseen, self.errors[:, -1]).estimates(),
            **self.unseen.interval(),
        }
        heading = "The chance that the next observation is of a species seen in no group, with 95% intervals:"
        meaning = "chance that the next observation\nis of a species seen in no group"
        first = {x: x for x in columns}
        try:
            ahead = self.ahead
            hills = _with_interval("hill_1", posterior.diversity(1)) | _with_interval(
                "hill_2", posterior.diversity(2)
            )
        except AccuracyError as error:
            return Findings(
                columns, "unseen", meaning, [(f"There is no forecast: {error}.\n{heading}", first)], {}
            )
        columns |= {
            "more": self.further.tolist(),
            **_with_interval("richness", ahead.part("richness"), whole=True),
            **hills,
        }
        columns["new"] = Summary(ahead.richness - seen, ahead.part("richness").error).estimates()
        columns["new_low"], columns["new_high"] = (ahead.interval() - seen).astype(int).tolist()
        second = {"group": "group", "more": "more"}
        for name, header in ("new", "new species"), ("hill_1", "Hill 1"), ("hill_2", "Hill 2"):
            second |= {name: header, f"{name}_low": "low", f"{name}_high": "high"}
        low, high = map(int, ahead.interval(of="total"))
        known = posterior._partition.k
        new = Estimate(ahead.total - known, ahead.total.error)
        forecast = (
            f"{self.further.sum():,} more observations would bring {shown(new)} "
            f"species that no group has seen, 95% from {low - known} to {high - known}.\n"
            "Those new to each group; and its Hill numbers, which count equally common species:"
        )
        total = {"mean": ahead.total, "error": ahead.total.error, "interval": [low, high]}
        return Findings(
            columns, "unseen", meaning, [(heading, first), (forecast, second)], {"total_richness": total}
        )

    def tables(self) -> dict[str, Columns]:
        posterior = self.posterior
        shares: Columns = {
            "group": [group for group in posterior.groups for _ in posterior.species],
            "species": posterior.species * len(posterior.groups),
            "count": posterior._table.ravel(),
            "share": posterior.share.ravel(),
            "share_error": self.errors[:, :-1].ravel(),
        }
        try:
            pairs = {"shared": self.ahead.part("shared"), "overlap": posterior.overlap()}
        except AccuracyError:  # the findings say why
            return {"shares": shares}
        matrices: dict[str, Array] = {}
        for name, own in pairs.items():
            low, high = own.interval()
            matrices |= {name: own.mean, f"{name}_low": low, f"{name}_high": high, f"{name}_error": own.error}
        return {"shares": shares, "pairs": pair_columns(posterior.groups, matrices)}

    def statistics(self, rng: np.random.Generator) -> list[Statistic]:
        posterior = self.posterior
        tallies = [_tallies(posterior._table)]
        for rows, model, unknowns in posterior._visits(posterior._chosen(REPLICATED, _PRIORS, rng)):
            log_u = posterior._partition.log_exposures(unknowns["log_u"][None])[:, 0]
            nodes = model.latent().nodes(needs_for(log_u, RESOLUTION, ROUGH))
            tallies += map(_tallies, _replicates(nodes, log_u, unknowns["a"], len(rows), rng))
        names = [("the species seen once", group) for group in posterior.groups] + [
            (x, ALL) for x in _OF_THE_TABLE
        ]
        return [Statistic(*name, own) for name, own in zip(names, np.transpose(tallies), strict=True)]

    def variables(self) -> Variables:
        names = "index", "spread", "sigma"
        unknowns: Variables = {name: (self.posterior._unknowns[name][self.chosen], {}) for name in names}
        return unknowns | {"unseen": (self.unseen.values, {"group": self.posterior.groups})}

    def panels(self) -> Panels | None:
        from ..fitting.panels import height
        from .figure import plot_accumulation

        try:
            path = self.ahead._parts["path"]
        except AccuracyError:  # the findings say why
            return None
        groups = self.posterior.groups
        return Panels(
            height(len(groups)), partial(plot_accumulation, groups, self.posterior._table, self.further, path)
        )


STUDY = SpeciesStudy


def _chances(fitted: Fitted, shares: Shares) -> Summary:
    """Of each species next, and last of a new one. The former are dear, so only the kept priors serve."""
    partition = shares.partition
    sums = np.zeros((REPLICATES, len(partition.copies), len(partition.n)))
    owners, points = np.transpose(fitted.kept[:: 1 + partition.patterns.q.size // 100_000])
    for k in np.unique(owners):
        _, _, prior, _, sample = fitted.candidates[k]
        for block in blocks(np.flatnonzero(owners == k), 1, partition.block):
            for rows, _, latent in prior.batches(
                sample.found["point"][points[block], : 1 + prior.free_sigma]
            ):
                log_u = partition.log_exposures(sample.found["log_u"][points[block[rows]]])
                loads = partition.terms(partition.jumps(latent, log_u, ROUGH), log_u, True).seen
                for replicate, own in zip(block[rows] % REPLICATES, loads, strict=True):
                    sums[replicate] += own
    unseen = fitted.means().mean()
    seen = sums[:, partition.pattern] / (partition.copies @ sums).clip(1e-300)[:, None] * (1 - unseen.value)
    share = Weighted.evenly(seen.swapaxes(1, 2)).mean()
    return Summary(
        np.c_[share.value, unseen.value],
        np.c_[share.error + share.value * unseen.error[:, None], unseen.error],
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
) -> Fit[SpeciesPosterior]:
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
    more = None if more is None else checked_more(more, groups)
    seen = np.r_[table.any(axis=0), True]
    shares = Shares(table[:, seen[:-1]])
    fitted = Fitted(
        family_priors(family, definition, index_law, a, len(table), fixed, free_sigma=True), {"": shares}
    )
    chances, errors = np.zeros((2, len(table), len(seen)))
    chances[:, seen], errors[:, seen] = _chances(fitted, shares)
    posterior = SpeciesPosterior(groups, species, chances[:, :-1], chances[:, -1], fitted.log_evidence, 0.0)
    store(posterior, _table=table)
    fitted.keep_in(posterior)
    empty = ~table.any(axis=1)
    if empty.any():  # they have no exposure, and so no load
        draws = posterior.sample(summary_size(4 * table.size), rng=0)[:, empty]
        chances[empty], errors[empty] = Weighted.evenly(np.dstack([draws, 1 - draws.sum(axis=2)])).mean()
    store(posterior, error=float(errors.max()))
    return fitted.fit(posterior, "species", errors=errors, more=more)
