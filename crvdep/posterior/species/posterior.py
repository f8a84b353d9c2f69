"""The posterior of normalised measures, given which observations are of the same species."""

import itertools
import math
import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import NON_NEGATIVE, labels_of, one_of, store
from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError, Estimate, RuledOut
from ...core.progress import progress
from ...measures.correlation import require_normalizable
from ...models.base import Model
from ...models.validation import formula_error
from ...numerics.laws import generator
from ...numerics.logarithms import log_sum
from ..counts.posterior import require_groups
from ..drawing import PriorAndData, checked_size, interval_draws, tails
from . import franchise
from .exposures import integrate
from .partition import Partition

MOST_SPECIES, MOST_OBSERVATIONS = 2000, 1_000_000
_DRAW_ORDER = 8
#: A value of u costs as much as many draws. So a call takes this many, or more with this many draws for each.
_EXPOSURES, _DRAWS_EACH = 250, 16
_DEPTH = 10, 200  # in a·(e-folds) and in e-folds: how far down to draw the jumps of a group with no data


def _patterns(table: Integers) -> tuple[Integers, Integers, Integers]:
    """The distinct patterns of the species that were seen, that of each of those, and their frequencies."""
    return np.unique(table.T[table.any(axis=0)], axis=0, return_inverse=True, return_counts=True)


@dataclass(frozen=True, eq=False)
class SpeciesPosterior:
    """What `species_posterior` returns.

    Attributes
    ----------
    groups, species : tuple
        The labels of a data frame's rows and columns, or else their positions.
    share : ndarray, shape (d, k)
        The posterior mean of each species' share of each group. That is the chance that it is the group's
        next observation. A species that no group saw has share 0: it is part of `unseen`.
    unseen : ndarray, shape (d,)
        The chance that a group's next observation is of a species that no group has seen.
    log_evidence : Estimate
        The logarithm of the prior probability of the partition of the observations into species.
    error : float
        A cautious estimate of the absolute error in `share` and `unseen`.

    See Also
    --------
    species_posterior : Makes one.

    Examples
    --------
    >>> from crvdep import Exchangeable
    >>> posterior = species_posterior(Exchangeable(), [[3, 0, 1], [1, 4, 0]])
    >>> print(posterior.share[0].round(4), posterior.sample(5, rng=0).shape)
    [0.4 0.4 0.1] (5, 2, 3)
    """

    groups: tuple[Any, ...]
    species: tuple[Any, ...]
    share: Array
    unseen: Array
    log_evidence: Estimate
    error: float

    _source = PriorAndData(None)

    def sample(self, size: int, *, rng: Any = None) -> Array:
        """Draws of all the shares together.

        Parameters
        ----------
        size : int
        rng : int, numpy.random.Generator or None
            A seed, or the generator to draw from.

        Returns
        -------
        ndarray, shape (size, d, k)
            What a row lacks of 1 is the unseen share.
        """
        size, rng = checked_size(size, self.share.size), generator(rng)
        model, (table, centre, points, log_weights) = self._source.model, self._source.data
        out, seen = np.zeros((size, *table.shape)), table.any(axis=0)
        if not (size and seen.any()):
            return out
        if points is None:
            out[..., seen] = franchise.Franchise(model, table[:, seen]).draw(size, rng)[..., :-1]
            return out
        q, pattern, copies = _patterns(table)
        partition = Partition(model, q, copies, centre)
        depth = 0 if partition.n.all() else min(_DEPTH[0] / model.a, _DEPTH[1])
        # Systematic resampling leaves few distinct exposures, and adds little noise.
        count = min(size, max(_EXPOSURES, size // _DRAWS_EACH))
        ends = np.exp(log_weights - log_sum(log_weights, 0)).cumsum()
        picked = np.searchsorted(ends[:-1], (np.arange(count) + rng.random()) / count)
        picked = rng.permutation(np.resize(rng.permutation(picked), size))
        slacks, samplers = partition.slacks(points), {}
        for place in progress(np.unique(picked), "Drawing the shares"):
            (rows,), slack = np.nonzero(picked == place), slacks[place]
            if slack not in samplers:
                samplers[slack] = partition.latent.sampler(
                    partition.counts(_DRAW_ORDER, slack + depth), model.a
                )
            log_u = partition.log_exposures(points[place, None])[0]
            jumps, unseen = samplers[slack](log_u, q, np.tile(pattern, len(rows)), len(rows), rng)
            jumps = jumps.reshape(len(rows), -1, model.d).transpose(0, 2, 1)
            total = np.logaddexp(log_sum(jumps, 2), unseen).clip(-1e300)
            out[np.ix_(rows, np.arange(model.d), seen)] = np.exp(jumps - total[..., None])
        return out

    def interval(self, level: float = 0.95, *, of: str = "share") -> tuple[Array, Array]:
        """The ends of central credible intervals, from 4,000 or more seeded draws.

        Parameters
        ----------
        level : float in (0, 0.999]
        of : {"share", "unseen"}

        Returns
        -------
        low, high : ndarray
            In the shape of that attribute.
        """
        shares = one_of("of", of, ("share", "unseen")) == "share"
        size, rng = interval_draws(level), generator(0)
        # Each entry needs only its most extreme draws, so a large table is drawn in batches.
        step, keep = max(2**26 // max(self.share.size, 1), 1), math.ceil(size * tails(level)[0])
        kept = np.empty((0, *(self.share if shares else self.unseen).shape))
        for start in range(0, size, step):
            draws = self.sample(min(step, size - start), rng=rng)
            kept = np.sort(np.r_[kept, draws if shares else (1 - draws.sum(axis=2)).clip(0)], axis=0)
            kept = np.delete(kept, np.s_[keep:-keep], axis=0)
        return kept[keep - 1], kept[-keep]


def species_table(counts: ArrayLike, d: int | None, most_species: int, most_observations: int) -> Integers:
    shape = np.shape(np.asarray(counts, dtype=None if hasattr(counts, "__array__") else object))
    if len(shape) != 2 or d not in (None, shape[0]):
        groups = "group" if d is None else f"of d = {d} groups"
        raise ValueError(
            f"counts must have a row for each {groups} and a column for each species, got shape {shape}"
        )
    if shape[1] > most_species:
        raise ValueError(f"counts must have at most {most_species:,} species, got {shape[1]:,}")
    try:
        table = NON_NEGATIVE.array("counts", counts, whole=True)
    except (TypeError, ValueError):
        # Name the entry by its labels, where it has them.
        places = itertools.product(labels_of(counts), labels_of(counts, "columns"))
        for place, value in zip(places, np.asarray(counts, dtype=object).flat, strict=False):
            NON_NEGATIVE.integer(f"counts{list(place)}", value)
        raise
    if table.sum() > most_observations:
        raise ValueError(f"counts must have a sum of at most {most_observations:,}, got {table.sum():,.6g}")
    return table.astype(int)


def table_labels(counts: ArrayLike, table: Integers) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Those of a data frame's rows and columns, or else their positions."""
    groups = labels_of(counts) or range(table.shape[0])
    species = labels_of(counts, "columns") or range(table.shape[1])
    return tuple(groups), tuple(species)


def _require_possible(
    partition: Partition, table: Integers, groups: tuple[Any, ...], species: tuple[Any, ...]
) -> None:
    counts, log_u = partition.counts(3, 1), partition.log_exposures(partition.centre[None])
    present = np.minimum(table.T[seen := np.nonzero(table.any(axis=0))[0]], 1)
    for j in seen[partition.latent.patterns(counts, present)(log_u).log_rates[0] == -np.inf]:
        first, *others = np.nonzero(table[:, j])[0].tolist()
        where = reprlib.repr([groups[i] for i in (first, *others)])
        if partition.latent.sampled and all(partition.model.cross_moment(first, i) > 0 for i in others):
            raise AccuracyError(
                f"no sampled jump of {partition.model} reaches all the groups that saw species "
                f"{species[j]!r}; if such jumps exist, give the model a latent method"
            )
        raise RuledOut(
            f"species {species[j]!r} was seen in the groups {where}, but under {partition.model} they "
            "have no species in common; choose a model with some dependence between them"
        )


def _by_exposures(
    model: Model, table: Integers, groups: tuple[Any, ...], species: tuple[Any, ...]
) -> tuple[Estimate, Array, float, tuple[Any, ...]]:
    """What `Franchise.predict` returns, for any model, and the weighted exposures to draw from."""
    q, pattern, copies = _patterns(table)
    partition = Partition(model, q, copies)
    _require_possible(partition, table, groups, species)
    found, chances = integrate(partition), np.empty((model.d, len(q) + 1))
    chances[partition.groups], error = found.chances, found.error
    for group in progress(np.nonzero(partition.n == 0)[0].tolist(), "Predicting the groups with no data"):
        prediction = integrate(found.partition, group)
        chances[group], error = prediction.chances[0], max(error, prediction.error)
    exposures = found.partition.centre, found.points, found.log_weights
    return found.log_total, chances[:, np.r_[pattern, -1]], error, exposures


def species_posterior(model: Model, counts: ArrayLike) -> SpeciesPosterior:
    r"""The posterior of each group's shares :math:`P_i = \mu_i/\mu_i(\mathbb X)`, given counts of species.

    Each group's observations are independent draws from its :math:`P_i`, and equal draws are one species.
    There is no Markov chain. With data in one or two groups the result comes from quadrature, to 1e-6; with
    more, from weighted quasi-random draws with a fixed seed. Each group with no data takes one more integral,
    in which it counts as a group. `Hierarchical` is right to 1e-7 for any number of groups, with up to 10,000
    observations. The rate of the marginal does not matter.

    Parameters
    ----------
    model : Model
        With at most 100 groups, and infinitely many jumps.
    counts : array or data frame, shape (d, k)
        A row for each group, and a column for each of up to 2,000 species; up to a million observations in
        all. A group whose row is 0 is predicted from the others.

    Returns
    -------
    SpeciesPosterior

    Raises
    ------
    ValueError
        If the model has finitely many jumps, or the table has the wrong shape or is too large.
    RuledOut
        If a species was seen in groups that, under the model, share no jump. It is a `ValueError`.
    AccuracyError
        If the prior contradicts the counts too strongly, or `a` is too small for its tails to be integrated.

    See Also
    --------
    index_posterior : Learns the dependence too.
    crvdep.datasets.read_species : Reads the table from a file.

    References
    ----------
    James, Lijoi and Prünster (2009). Posterior analysis for normalized random measures with independent
    increments. Scandinavian Journal of Statistics 36(1), 76–97.

    Examples
    --------
    Independent groups are Dirichlet processes, so a species seen q times in n has share q/(n + a):

    >>> from crvdep import Additive, Independent
    >>> print(species_posterior(Independent(), [[3, 1, 0], [0, 0, 4]]).share[0].round(4))
    [0.6 0.2 0. ]

    Dependent groups expect each other's species too:

    >>> print(species_posterior(Additive(0.5), [[3, 1, 0], [0, 0, 4]]).share[0, 2] > 0)
    True
    """
    require_groups(model)
    require_normalizable(model.marginal)
    table = species_table(counts, model.d, MOST_SPECIES, MOST_OBSERVATIONS)
    groups, species = table_labels(counts, table)
    share, seen = np.zeros(table.shape), table.any(axis=0)
    misfit, exposures = formula_error(model) * (10 + seen.sum()) * seen.any(), (None, None, None)
    if not seen.any():
        log_total, chances, error = Estimate(0), np.ones((model.d, 1)), 0.0
    elif franchise.applies(model, table):
        log_total, chances, error = franchise.Franchise(model, table[:, seen]).predict()
    else:
        log_total, chances, error, exposures = _by_exposures(model, table, groups, species)
    share[:, seen], log_evidence = chances[:, :-1], Estimate(log_total, log_total.error + misfit)
    posterior = SpeciesPosterior(groups, species, share, chances[:, -1], log_evidence, float(error + misfit))
    store(posterior, _source=PriorAndData(model, table, *exposures))
    return posterior
