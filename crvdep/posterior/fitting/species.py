"""The fit of a table of species."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import store
from ...core.arrays import Array, Booleans, Integers, Seed
from ...core.estimate import Estimate
from ..drawing import PriorAndData
from ..species.posterior import SpeciesPosterior, species_table, table_labels
from .average import Member
from .averaged import Averaged
from .check import ALL, REPLICATED, Statistic
from .fit import Families, Fit, fitted
from .likelihood import Likelihood
from .limits import MOST_OBSERVATIONS, MOST_SPECIES, require_groups
from .pool import Found, Pool
from .shares import Shares
from .study import Columns, Findings, Variables, estimates, interval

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


def _shares(data: Likelihood) -> Shares:
    assert isinstance(data, Shares)
    return data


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

    def describe(self) -> str:
        seen = self.counts.any(axis=0).sum()
        return f"{self.counts.sum():,} observations of {seen:,} species in {len(self.groups)} groups"

    def versions(self) -> dict[str, Likelihood]:
        return {"": Shares(self.counts)}

    def posterior(self, pool: Pool, members: Sequence[Member], log_evidence: Estimate) -> AveragedShares:
        table = _shares(pool.data[0]).table
        copies = np.r_[table.copies, 1]
        found = pool.means(members, lambda _, chances: chances, lambda x: x / (x @ copies)[:, None])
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
        return Findings(columns, "unseen", meaning, [(heading, {x: x for x in columns})], {})

    def tables(self, posterior: AveragedShares) -> dict[str, Columns]:
        shares: Columns = {
            "group": [group for group in self.groups for _ in self.species],
            "species": self.species * len(self.groups),
            "count": self.counts.ravel(),
            "share": posterior.share.ravel(),
            "share_error": posterior.errors[:, :-1].ravel(),
        }
        return {"shares": shares}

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

    def panels(self, posterior: AveragedShares) -> None:
        return None


def fit_species(
    counts: ArrayLike,
    family: Families = None,
    *,
    definition: str,
    index_law: object = "uniform",
    a: float | None = None,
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
    **fixed
        Further arguments of the families, such as `marginal`, and `bounds` for their parameter.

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
    >>> from crvdep import Additive
    >>> fit = fit_species([[9, 4, 1], [8, 5, 0]], Additive, definition="published")
    >>> print(fit.index.mean > 0.5, fit.check().passed)
    True True
    >>> list(fit.summary().columns)
    ['observations', 'species', 'unseen', 'low', 'high']
    """
    table = species_table(counts, None, MOST_SPECIES, MOST_OBSERVATIONS)
    require_groups(len(table))
    if not table.any():
        raise ValueError("counts must have an observation, but all are 0")
    study = SpeciesStudy(*table_labels(counts, table), table)
    return fitted(study, family, definition, index_law, a, fixed)
