"""The posterior of normalised measures, given which observations are of the same species."""

import itertools
import math
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import NON_NEGATIVE, Range, labels_of, one_of, store
from ...core.arrays import Array, Integers, Seed, blocks
from ...core.estimate import EPSILON, AccuracyError, Estimate, RuledOut
from ...core.progress import progress
from ...measures.correlation import require_normalizable
from ...models.base import Model
from ...models.validation import formula_error
from ...numerics.laws import generator
from ...numerics.logarithms import LOG_ZERO
from ..counts.posterior import rate_error, require_posterior_groups, require_sum_at_most
from ..latent.nodes import Latent, Needs
from ..latent.patterns import Patterns
from ..stored import checked_size, interval_draws, resampled, tails
from . import franchise
from .draws import DrawableShares, GroupNames
from .exposures import ROUGH, Integral, over_exposures
from .forecast import Forecast, Quantity, forecast, shapes
from .partition import Integrand, Partition, depth_for, typical_exposures

_MOST_POSTERIOR_SPECIES = 2000  # each point of the integral has a term for each distinct pattern
_MOST_POSTERIOR_OBSERVATIONS = 1_000_000  # rounding in the log evidence grows with them
_ORDER = 6  # of the latent rule for draws, at least. Its nodes change from one exposure to the next
_KEPT = 1024  # exposures, to draw from
_EXPOSURES = 250  # a value of u costs as much as many draws, so a call takes only this many
_BLOCK = 2**26  # drawn shares in memory at a time


@dataclass(frozen=True, eq=False)
class SpeciesPosterior(DrawableShares):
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
    >>> from crvdep import Exchangeable, species_posterior
    >>> posterior = species_posterior(Exchangeable(), [[3, 0, 1], [1, 4, 0]])
    >>> print(posterior.share[0].round(4), posterior.sample(5, rng=0).shape)
    [0.4 0.4 0.1] (5, 2, 3)
    """

    groups: GroupNames
    species: GroupNames
    share: Array
    unseen: Array
    log_evidence: Estimate
    error: float

    def sample(self, size: int, *, rng: Seed = None) -> Array:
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
        shares = np.zeros((checked_size(size, self.share.size), *self.share.shape))
        rng = generator(rng)
        for rows, drawn in self._shares(self._chosen(len(shares), _EXPOSURES, rng), rng):
            shares[np.ix_(rows, np.arange(len(self.groups)), self._table.any(axis=0))] = drawn[..., :-1]
        return shares

    def _shares(self, chosen: Integers, rng: np.random.Generator) -> Iterator[tuple[Integers, Array]]:
        """Some draws at a time: the shares of the species that were seen, and last that of the rest."""
        partition = self._partition
        for rows, model, a, log_u in self._conditions(chosen):
            latent = self._latent if model is self._priors[0] else model.latent()
            order = _ORDER + int(rng.integers(4)) * latent.lined
            draw_seen = partition.seen_jumps(latent, log_u, order)
            jumps = partition.jumps(latent, log_u, order, depth_for(partition.n, a))
            for part in blocks(rows, self.share.size + 1):
                unseen = jumps.draw_unseen(log_u, np.full(len(part), a), rng).clip(LOG_ZERO)
                logs = np.concatenate([draw_seen(len(part), rng), unseen[:, None]], axis=1)
                yield part, special.softmax(logs, axis=1).swapaxes(1, 2)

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
        of = one_of("of", of, ("share", "unseen"))
        size = interval_draws(level)
        in_tail = math.ceil(size * tails(level)[0])
        rng = generator(0)
        # Each entry needs only its most extreme draws, so a large table is drawn in batches.
        batch_size = max(_BLOCK // max(self.share.size, 1), 1)
        extremes = np.empty((0, *getattr(self, of).shape))
        for start in range(0, size, batch_size):
            draws = self.sample(min(batch_size, size - start), rng=rng)
            if of == "unseen":
                draws = (1 - draws.sum(axis=2)).clip(0)
            extremes = np.sort(np.r_[extremes, draws], axis=0)
            extremes = np.delete(extremes, np.s_[in_tail:-in_tail], axis=0)
        return extremes[in_tail - 1], extremes[-in_tail]

    def forecast(self, more: ArrayLike) -> Forecast:
        """The species that the groups will have shown after further observations.

        Parameters
        ----------
        more : d whole numbers, or one for all groups
            The further observations in each group.

        Returns
        -------
        Forecast

        Raises
        ------
        AccuracyError
            If millions of new species are expected.

        Examples
        --------
        After n = 4 observations, one Dirichlet process brings 1/5 + 1/6 + 1/7 new species in three more:

        >>> from crvdep import Independent, species_posterior
        >>> forecast = species_posterior(Independent(), [[3, 1, 0], [0, 0, 4]]).forecast(3)
        >>> print(forecast.richness.round(1), forecast.interval()[1])
        [2.5 1.5] [4. 3.]
        """
        return forecast(self, more)

    def diversity(self, order: int) -> Quantity:
        """Each group's Hill number: so many equally common species would be as diverse.

        Parameters
        ----------
        order : {1, 2}
            1 gives exp(−Σ p log p), and 2 gives 1/Σ p². Order 0, the number of species, is infinite; ask
            `forecast` for it at a stated effort.

        Returns
        -------
        Quantity
            With an entry for each group.

        Examples
        --------
        >>> from crvdep import Independent, species_posterior
        >>> hill = species_posterior(Independent(), [[500, 500, 0], [0, 0, 1000]]).diversity(2)
        >>> print(hill.mean.round(1), hill.interval()[0].round(1))
        [2. 1.] [2. 1.]
        """
        return self._shapes["shannon" if Range(1, 2).integer("order", order) == 1 else "simpson"]

    def overlap(self) -> Quantity:
        """The Morisita–Horn overlap 2Σpq/(Σp² + Σq²) of each two groups, from 0 for none to 1.

        Returns
        -------
        Quantity
            Of shape (d, d).
        """
        return self._shapes["overlap"]

    @cached_property
    def _shapes(self) -> dict[str, Quantity]:
        return shapes(self)


def species_table(counts: ArrayLike, d: int | None, most_species: int, most_observations: int) -> Integers:
    """The counts, checked. Without `d`, they may have any number of rows."""
    dtype = None if hasattr(counts, "__array__") else object  # so that ragged lists have a shape too
    shape = np.asarray(counts, dtype=dtype).shape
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
    require_sum_at_most("counts", table, most_observations)
    return table.astype(int)


def table_labels(counts: ArrayLike, table: Integers) -> tuple[GroupNames, GroupNames]:
    """Those of a data frame's rows and columns, or else their positions."""
    groups = labels_of(counts) or range(table.shape[0])
    species = labels_of(counts, "columns") or range(table.shape[1])
    return tuple(groups), tuple(species)


def _require_possible(
    model: Model, latent: Latent, table: Integers, groups: GroupNames, species: GroupNames
) -> None:
    """Some jump must reach all the groups that saw a species."""
    seen = np.flatnonzero(table.any(axis=0))
    log_u = np.full(model.d, math.log(model.marginal.m1 / model.marginal.m2))
    jumps = latent.jumps(Needs(model.d, log_u[0], log_u[0], model.d, ROUGH))
    log_rates = jumps.rates(log_u, Patterns(np.sign(table.T[seen]))).logs
    for j in seen[log_rates == -np.inf]:
        first, *others = np.flatnonzero(table[:, j]).tolist()
        if latent.sampled and all(model.cross_moment(first, i) > 0 for i in others):
            raise AccuracyError(
                f"no sampled jump of {model} reaches all the groups that saw species "
                f"{species[j]!r}; if such jumps exist, give the model a latent method"
            )
        where = reprlib.repr([groups[i] for i in (first, *others)])
        raise RuledOut(
            f"species {species[j]!r} was seen in the groups {where}, but under {model} they "
            "have no species in common; choose a model with some dependence between them"
        )


def _by_exposures(model: Model, latent: Latent, counts: Integers) -> Integral:
    """The route for any model. Each group with no data takes an integral of its own."""
    partition = Partition(counts)
    typical = typical_exposures(model, model.a, partition.n)
    found = over_exposures(Integrand(partition, latent, model.a, ROUGH), typical[partition.observed])
    peak = found.points[found.log_weights.argmax()]
    chances = np.empty((model.d, len(partition.copies) + 1))
    chances[partition.observed] = found.chances
    error = found.error
    for group in progress(np.flatnonzero(partition.n == 0).tolist(), "Predicting the groups with no data"):
        start = np.r_[typical[group] + np.mean(peak - typical[partition.observed]), peak]
        predicted = over_exposures(Integrand(partition, latent, model.a, ROUGH, group), start)
        chances[group] = predicted.chances[0]
        error = max(error, predicted.error)
    powers = np.abs(peak) @ partition.n[partition.observed]
    magnitude = 10 + powers + abs(partition.log_constant) + abs(found.log_total)  # of the terms that cancel
    rounding = 8 * EPSILON * magnitude + rate_error(model) * (10 + partition.k)
    log_total = Estimate(found.log_total, found.log_total.error + rounding)
    return found._replace(log_total=log_total, chances=chances[:, np.r_[partition.pattern, -1]], error=error)


def kept_exposures(points: Array, log_weights: Array) -> Array:
    """Equally likely ones, in the order of their sums."""
    weights = np.linspace(1, 1.001, points.shape[1])  # or rounding would order the mirror images in a grid
    order = np.argsort(points @ weights)
    return points[order[resampled(log_weights[order], _KEPT)]]


def species_posterior(model: Model, counts: ArrayLike) -> SpeciesPosterior:
    r"""The posterior of each group's shares :math:`P_i = \mu_i/\mu_i(\mathbb X)`, given counts of species.

    Each group's observations are independent draws from its :math:`P_i`, and equal draws are one species.
    There is no Markov chain. With data in one or two groups the result comes from quadrature, to 1e-6. With
    more, or for a model of your own without `latent`, it comes from weighted quasi-random draws with a fixed
    seed. Each group with no data takes one more integral, in which it counts as a group. `Hierarchical` is
    right to 1e-7 for any number of groups, with up to 10,000 observations. The marginal's rate is immaterial.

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

    >>> from crvdep import Additive, Independent, species_posterior
    >>> print(species_posterior(Independent(), [[3, 1, 0], [0, 0, 4]]).share[0].round(4))
    [0.6 0.2 0. ]

    Dependent groups expect each other's species too:

    >>> print(species_posterior(Additive(0.5), [[3, 1, 0], [0, 0, 4]]).share[0, 2] > 0)
    True
    """
    require_posterior_groups(model)
    require_normalizable(model.marginal)
    table = species_table(counts, model.d, _MOST_POSTERIOR_SPECIES, _MOST_POSTERIOR_OBSERVATIONS)
    groups, species = table_labels(counts, table)
    seen = table.any(axis=0)
    latent = model.latent()
    if not seen.any():
        found = Integral(Estimate(0), np.ones((model.d, 1)), 0.0, np.zeros((1, 0)), np.zeros(1))
        log_u = np.zeros((_KEPT, 0))  # errors come from the scatter between exposures, so there must be many
    elif latent.hierarchy and table.sum() <= franchise.MOST_CUSTOMERS:
        alpha, rate = map(float, latent.hierarchy)
        exact = franchise.Franchise(table[:, seen])
        found = exact.integrate(alpha, model.a)
        log_u = exact.exposures(found.points[resampled(found.log_weights, _KEPT)], rate, generator(0))
    else:
        _require_possible(model, latent, table, groups, species)
        found = _by_exposures(model, latent, table[:, seen])
        log_u = kept_exposures(found.points, found.log_weights)
    share = np.zeros(table.shape)
    share[:, seen] = found.chances[:, :-1]
    model_error = formula_error(model) * (10 + seen.sum()) * seen.any()
    log_evidence = Estimate(found.log_total, found.log_total.error + model_error)
    error = float(found.error + model_error)
    posterior = SpeciesPosterior(groups, species, share, found.chances[:, -1], log_evidence, error)
    unknowns = {"a": np.full(len(log_u), model.a), "log_u": log_u}
    store(posterior, _table=table, _models=[model] * len(log_u), _unknowns=unknowns)
    return posterior
