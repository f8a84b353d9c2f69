"""The fit of a table of species."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import store
from ...core.arrays import Array, Integers, blocks
from ...core.estimate import AccuracyError, Estimate
from ...numerics.logarithms import exp
from ..fitting.check import ALL, REPLICATED, Statistic
from ..fitting.fit import Fit
from ..fitting.fitted import Families, Fitted, family_priors
from ..fitting.limits import MOST_OBSERVATIONS, MOST_SPECIES, require_groups
from ..fitting.report import shown
from ..fitting.study import (
    Columns,
    Findings,
    Panels,
    Study,
    Variables,
    pair_columns,
    summary_size,
    unknowns_behind,
)
from ..fitting.weighted import Summary, Weighted
from ..latent.nodes import Nodes
from ..latent.patterns import up_to
from ..latent.sharp_peaks import RESOLUTION
from ..numerics.importance import NETS
from .exposures import ROUGH
from .forecast import Forecast, Quantity, checked_more
from .likelihood import SpeciesLikelihood
from .partition import Partition, needs_for
from .posterior import SpeciesPosterior, species_table, table_labels

_PRIORS = 64  # that serve the draws behind a summary, and the replicates
_VALUES = 100_000  # in the patterns, from which only some of the kept priors serve the shares
_OF_THE_TABLE = (
    "the percentage of species seen once in all",
    "the species seen in one group only",
    "the species seen in every group",
    "the species that two groups share",
)


def _measured(name: str, quantity: Quantity) -> Columns:
    """Its mean and interval."""
    mean = Summary(quantity.mean, quantity.error).estimates()
    return {name: mean, **Weighted.evenly(quantity.sample()).interval(f"{name}_")}


def _counted(name: str, richness: Quantity, known: Integers | int) -> Columns:
    """The same for the species beyond those that are known. The interval has whole ends."""
    mean = Summary(richness.mean - known, richness.error).estimates()
    low, high = np.subtract(richness.interval(), known).astype(int).tolist()
    return {name: mean, f"{name}_low": low, f"{name}_high": high}


def _replicates(
    nodes: Nodes, log_u: Array, a: float, size: int, rng: np.random.Generator
) -> Iterator[Integers]:
    """New tables at these exposures, with counts of 0, 1, and 2 for any more."""
    kernels = zip(nodes.kernels, log_u, strict=True)
    log_none, log_one = np.stack([kernel.log_chances(x[None], up_to(2)) for kernel, x in kernels], axis=1)
    some = -np.expm1(log_none)
    # A species is counted at the first group that sees it.
    before = np.cumsum(np.r_[0 * some[:1], log_none[:-1]], axis=0)
    rates = a * exp(nodes.log_masses + before) * some
    for _ in range(size):
        cells = np.repeat(np.arange(rates.size), rng.poisson(rates).ravel())
        first, node = np.divmod(cells, rates.shape[1])
        # A uniform gives 1 below P(one), and 2 from there to P(some). The first group must see some.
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
        posterior = self.posterior
        return posterior._partition.n if self.more is None else checked_more(self.more, posterior.groups)

    @cached_property
    def forecast(self) -> Forecast:
        return self.posterior.forecast(self.further)

    @cached_property
    def chosen(self) -> Integers:
        """The prior of each draw behind the summary."""
        size = summary_size(4 * self.posterior.share.size)
        return self.posterior._chosen(size, _PRIORS, np.random.default_rng(0))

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
        unseen_table = {name: name for name in columns}
        try:
            richness, total = self.forecast.part("richness"), self.forecast.total
            shannon, simpson = posterior.diversity(1), posterior.diversity(2)
        except AccuracyError as error:
            heading = f"There is no forecast: {error}.\n{heading}"
            return Findings(columns, "unseen", meaning, [(heading, unseen_table)], {})
        columns["more"] = self.further.tolist()
        columns |= _counted("richness", richness, 0)
        columns |= _measured("hill_1", shannon) | _measured("hill_2", simpson)
        columns |= _counted("new", richness, seen)
        forecast_table = {"group": "group", "more": "more"}
        for name, header in ("new", "new species"), ("hill_1", "Hill 1"), ("hill_2", "Hill 2"):
            forecast_table |= {name: header, f"{name}_low": "low", f"{name}_high": "high"}
        low, high = map(int, self.forecast.interval(of="total"))
        known = posterior._partition.k
        new = Estimate(total - known, total.error)
        forecast_heading = (
            f"{self.further.sum():,} more observations would bring {shown(new)} "
            f"species that no group has seen, 95% from {low - known} to {high - known}.\n"
            "Those new to each group; and its Hill numbers, which count equally common species:"
        )
        printed = [(heading, unseen_table), (forecast_heading, forecast_table)]
        settings = {"mean": total, "error": total.error, "interval": [low, high]}
        return Findings(columns, "unseen", meaning, printed, {"total_richness": settings})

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
            pairs = {"shared": self.forecast.part("shared"), "overlap": posterior.overlap()}
        except AccuracyError:  # the findings say why
            return {"shares": shares}
        matrices: dict[str, Array] = {}
        for name, x in pairs.items():
            low, high = x.interval()
            matrices |= {name: x.mean, f"{name}_low": low, f"{name}_high": high, f"{name}_error": x.error}
        return {"shares": shares, "pairs": pair_columns(posterior.groups, matrices)}

    def statistics(self, rng: np.random.Generator) -> list[Statistic]:
        posterior = self.posterior
        tallies = [_tallies(posterior._table)]
        for rows, model, a, log_u in posterior._conditions(posterior._chosen(REPLICATED, _PRIORS, rng)):
            nodes = model.latent().nodes(needs_for(log_u, RESOLUTION, ROUGH))
            tallies += map(_tallies, _replicates(nodes, log_u, a, len(rows), rng))
        labels = [("the species seen once", group) for group in posterior.groups]
        labels += [(name, ALL) for name in _OF_THE_TABLE]
        return [Statistic(*label, x) for label, x in zip(labels, np.transpose(tallies), strict=True)]

    def variables(self) -> Variables:
        unknowns = unknowns_behind(self.posterior, self.chosen, "sigma")
        return unknowns | {"unseen": (self.unseen.values, {"group": self.posterior.groups})}

    def panels(self) -> Panels | None:
        from ..fitting.panels import height
        from .figure import plot_accumulation

        try:
            path = self.forecast._parts["path"]
        except AccuracyError:  # the findings say why
            return None
        groups = self.posterior.groups
        draw = partial(plot_accumulation, groups, self.posterior._table, self.further, path)
        return Panels(height(len(groups)), draw)


STUDY = SpeciesStudy


def _chances(fitted: Fitted, partition: Partition) -> Summary:
    """Of each species next, and last of a new one. The former are dear, so only the kept priors serve."""
    loads = np.zeros((NETS, len(partition.copies), len(partition.n)))
    step = min(1 + partition.patterns.q.size // _VALUES, len(fitted.kept) // NETS)  # none may be empty
    owners, points = np.transpose(fitted.kept[::step])
    for k in np.unique(owners):
        _, _, prior, _, sample = fitted.candidates[k]
        for block in blocks(np.flatnonzero(owners == k), 1, partition.block):
            scores = sample.found["point"][points[block], : 1 + prior.free_sigma]
            for rows, _, latent in prior.batches(scores):
                log_u = partition.log_exposures(sample.found["log_u"][points[block[rows]]])
                terms = partition.terms(partition.jumps(latent, log_u, ROUGH), log_u, True)
                np.add.at(loads, block[rows] % NETS, terms.seen)
    unseen = fitted.means().mean()
    # The seen species divide the rest of the chance in proportion to their loads.
    loads *= (1 - unseen.value) / (partition.copies @ loads).clip(1e-300)[:, None]
    by_group = [Weighted.evenly(group).mean() for group in np.moveaxis(loads, 2, 0)]  # for the memory
    share = Summary(*np.swapaxes(by_group, 0, 1)[..., partition.pattern])
    error = share.error + share.value * unseen.error[:, None]
    return Summary(np.c_[share.value, unseen.value], np.c_[error, unseen.error])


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
        If a family cannot be weighed.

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
    seen = table.any(axis=0)
    likelihood = SpeciesLikelihood(table[:, seen])
    priors = family_priors(family, definition, index_law, a, len(table), fixed, free_sigma=True)
    fitted = Fitted(priors, [likelihood])
    columns = np.r_[seen, True]  # the last is for a new species
    chances, errors = np.zeros((2, len(table), len(columns)))
    chances[:, columns], errors[:, columns] = _chances(fitted, likelihood.partition)
    posterior = SpeciesPosterior(groups, species, chances[:, :-1], chances[:, -1], fitted.log_evidence, 0.0)
    fitted.keep_in(posterior, _table=table)
    empty = ~table.any(axis=1)
    if empty.any():  # they have no exposure, and so no load. The posterior sees `chances` change
        draws = posterior.sample(summary_size(4 * table.size), rng=0)[:, empty]
        chances[empty], errors[empty] = Weighted.evenly(np.dstack([draws, 1 - draws.sum(axis=2)])).mean()
    store(posterior, error=float(errors.max()))
    return fitted.fit(posterior, "species", errors=errors, more=more)
