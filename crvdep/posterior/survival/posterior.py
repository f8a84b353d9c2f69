"""Posteriors for right-censored times, with a hazard that is constant on each interval.

On the interval A the hazard is μᵢ(A)/|A|. So its events are Poisson counts, whose exposure is the time at
risk over |A|. The intervals are independent, and the survival S = exp(−Σ μᵢ(A)) has the moments

    E[S^w] = Π_A E[e^(−wμᵢ(A))].
"""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import UNIT, labels_of, one_of, precision, same_order, store
from ...core.arrays import Array, Integers, Seed
from ...core.estimate import Estimate
from ...core.progress import progress
from ...models.base import Model
from ...numerics.laws import as_law, generator
from ..counts.moments import Moments
from ..counts.posterior import (
    MOST_POSTERIOR_EVENTS,
    DrawableMasses,
    moments,
    require_posterior_groups,
    require_sum_at_most,
)
from ..stored import checked_size, interval_draws, tails
from .lifetimes import LifeTable, life_table, subjects_of


class Curves(NamedTuple):
    hazard: Array
    hazard_sd: Array
    survival: Array
    survival_sd: Array


def on_finest(masses: Array, edges: Array, finest: Array, power: int | Integers = 1) -> Array:
    """From powers of the masses, shape (…, intervals, d), to those of the hazards, shape (…, d, finest)."""
    hazards = masses.swapaxes(-2, -1) / np.diff(edges) ** power
    return hazards[..., np.searchsorted(edges, finest[1:]) - 1]


def log_density_factor(events: Array, widths: Array) -> float:
    """The density of the times has Π|A|^(−n) where the weight of the counts has Π 1/n!."""
    return special.gammaln(events + 1).sum() - events.sum(axis=0) @ np.log(widths)


@dataclass(frozen=True, eq=False)
class SurvivalPosterior(DrawableMasses):
    """What `survival_posterior` returns. `posterior[label]` has the four curves of one group.

    Attributes
    ----------
    groups : tuple
        The labels, sorted or in the order of their pandas categories. They name the rows below, and are
        the model's groups 0, 1, ….
    edges : ndarray, shape (k + 1,)
    hazard, hazard_sd : ndarray, shape (d, k)
        The posterior mean and standard deviation on each interval.
    survival, survival_sd : ndarray, shape (d, k + 1)
        The same for the chance of outliving each edge, which is 1 at the first.
    log_evidence : Estimate
        The logarithm of the prior density of the data.
    error : float
        A cautious estimate of the relative error in `hazard` and `survival`. Where the posterior comes from
        weighted draws, a survival below 0.05 has the same absolute error as a survival of 0.05.

    See Also
    --------
    survival_posterior : Makes one.

    Examples
    --------
    >>> from crvdep import Independent, survival_posterior
    >>> posterior = survival_posterior(Independent(), [1, 2, 2], [1, 0, 1], list("aab"), [0, 1, 2])
    >>> low, high = posterior.interval(of="survival")
    >>> posterior.sample(5, rng=0).shape, low.shape
    ((5, 2, 2), (2, 3))
    """

    groups: tuple[Hashable, ...]
    edges: Array
    hazard: Array
    hazard_sd: Array
    survival: Array
    survival_sd: Array
    log_evidence: Estimate
    error: float

    def sample(self, size: int, *, rng: Seed = None) -> Array:
        """Draws of all the hazards together.

        Parameters
        ----------
        size : int
        rng : int, numpy.random.Generator or None
            A seed, or the generator to draw from.

        Returns
        -------
        ndarray, shape (size, d, k)
        """
        rng = generator(rng)
        return self._rates(self._priors_for(checked_size(size, self.hazard.size), rng), rng)

    def _rates(self, chosen: Integers, rng: np.random.Generator) -> Array:
        hazards = np.empty((len(chosen), *self.hazard.shape))
        cuts = vars(self).get("_cuts", [self.edges])  # a fit has several versions, each with its edges
        for rows, version, masses in self._masses(chosen, rng):
            hazards[rows] = on_finest(masses, cuts[version], self.edges)
        return hazards

    def interval(self, level: float = 0.95, *, of: str = "hazard") -> tuple[Array, Array]:
        """The ends of central credible intervals, from 4,000 or more seeded draws.

        Parameters
        ----------
        level : float in (0, 0.999]
        of : {"hazard", "survival"}

        Returns
        -------
        low, high : ndarray
            In the shape of that attribute.
        """
        of = one_of("of", of, ("hazard", "survival"))
        draws = self.sample(interval_draws(level), rng=0)
        if of == "survival":
            draws = np.exp(-np.insert(np.cumsum(draws * np.diff(self.edges), axis=2), 0, 0, axis=2))
        low, high = np.quantile(draws, tails(level), axis=0)
        return low, high

    def __getitem__(self, label: Hashable) -> Curves:
        if label not in self.groups:
            raise KeyError(f"the groups are {self.groups}, got {label!r}")
        i = self.groups.index(label)
        return Curves(self.hazard[i], self.hazard_sd[i], self.survival[i], self.survival_sd[i])


def _base_masses(base: Any, edges: Array, edge_labels: list[Hashable]) -> Array:
    """P₀ of each interval."""
    if base is None:
        return np.diff(edges) / np.ptp(edges)
    if np.ndim(base) == 0:
        law = as_law("base", base, "scipy.stats.expon(scale=10)")
        # Each half of the law has its digits in its own tail.
        cdf = law.cdf(edges)
        return np.where(cdf[1:] < 0.5, np.diff(cdf), -np.diff(law.sf(edges))).clip(0)
    masses = UNIT.array("base", base)
    rounding = max(1e-9, 4 * precision(base))
    if masses.shape != (len(edges) - 1,) or masses.sum() > 1 + rounding:
        raise ValueError(
            f"base must have a probability for each of the {len(edges) - 1} intervals, with a sum of at most "
            f"1, got shape {masses.shape} and sum {masses.sum():.10g}"
        )
    # Labels that name the intervals, or their ends, say where each mass belongs.
    labels = labels_of(base)
    if all(hasattr(label, "left") for label in labels):  # as pandas' intervals have
        same_order("base", labels, "the rising intervals", sorted(labels))
    for names in (edges.tolist(), edge_labels):
        same_order("base", labels, "edges", names[:-1])
        same_order("base", labels, "edges", names[1:])
    return masses


def _require_possible(table: LifeTable, masses: Array) -> None:
    for (start, stop), events, mass in zip(pairwise(table.edges), table.events.T, masses, strict=True):
        place = f"the events from {start:g} to {stop:g}"
        require_sum_at_most(place, events, MOST_POSTERIOR_EVENTS)
        if events.any() and mass == 0:
            raise ValueError(f"base must have mass where there are events, but has none for {place}")


def _survival(log_shifted: Array) -> tuple[Array, Array]:
    """Its mean and deviation at each edge, from log E[e^(−μ)] and log E[e^(−2μ)] on each interval."""
    log_products = np.minimum(log_shifted, 0).cumsum(axis=2)
    log_mean, log_square = np.insert(log_products, 0, 0, axis=2)
    # The variance over the mean square, which keeps its digits where both moments are near 1 or near 0.
    variance_share = np.abs(np.expm1(np.minimum(2 * log_mean - log_square, 0)))  # a minus would give −0.0
    return np.exp(log_mean), np.exp(log_square / 2) * np.sqrt(variance_share)


def survival_posterior(
    model: Model, time: ArrayLike, event: ArrayLike, group: ArrayLike, edges: ArrayLike, *, base: Any = None
) -> SurvivalPosterior:
    r"""The posterior of each group's hazard, which is :math:`\mu_i(A)/|A|` on the interval A.

    The prior mean of the cumulative hazard is a·P₀ times the marginal's first moment. The routes and
    the limits of `poisson_posterior` hold for the events of each interval. The edges are part of the prior:
    other edges give another model.

    Parameters
    ----------
    model : Model
    time : array, shape (n,)
        When each subject had the event or was censored. All are at risk from `edges[0]`. Where ten events or
        more have three to a time, as in whole years, each is taken to lie within the step that ends there.
    event : array, shape (n,)
        True or 1 for an event, False or 0 for censoring.
    group : array, shape (n,)
        d different labels: names, numbers, intervals, dates, tuples, enums or anything else hashable.
        The three columns are paired by position. Series with the same index in another order are refused.
    edges : rising array, shape (k + 1,)
        Up to 1000 intervals that cover every time. An interval holds its right end. A time within rounding
        of an edge is on it: within 1.5e-8 of the shorter interval beside it (1e-5 for float32), plus twice
        the floats' precision times the edge. Two different whole numbers stay apart.
    base : continuous SciPy distribution, or k probabilities, optional
        P₀, or its mass on each interval. By default, uniform from the first edge to the last.
        A Series labelled by the intervals or by their ends must be in rising order.

    Returns
    -------
    SurvivalPosterior

    Raises
    ------
    ValueError
        If a time lies outside the edges, there are not d labels, or `base` has no mass where events are.
    AccuracyError
        As for `poisson_posterior`.

    See Also
    --------
    poisson_posterior : The posterior on one interval.
    index_posterior : Learns the dependence too.

    Examples
    --------
    >>> from crvdep import Independent, survival_posterior
    >>> time, event, group = [1, 2, 2], [1, 0, 1], ["a", "a", "b"]
    >>> posterior = survival_posterior(Independent(), time, event, group, edges=[0, 2])
    >>> print(posterior["b"].hazard.round(9), posterior["b"].survival.round(4))
    [0.5] [1.     0.4444]
    """
    require_posterior_groups(model)
    subjects = subjects_of(time, event, group, model.d)
    table = life_table(subjects, edges, precision(time))
    masses = model.a * _base_masses(base, table.edges, labels_of(edges))
    _require_possible(table, masses)
    groups, edges, events, exposure = table
    sets = masses, events.T, exposure.T
    intervals = [
        moments(model, *interval, shifts=(1, 2))
        for interval in progress(zip(*sets, strict=True), "Fitting the intervals", len(masses))
    ]
    found = Moments._make(np.stack(field, axis=-1) for field in zip(*intervals, strict=True))
    widths = np.diff(edges)
    curves = found.mean / widths, found.sd / widths, *_survival(found.log_shifted)
    evidence = Estimate(
        log_density_factor(events, widths) + np.sum(found.log_weight), np.sum(found.weight_error)
    )
    error = 2 * float(np.sum(found.error))  # a product's errors add; 2 is a margin
    posterior = SurvivalPosterior(groups, edges, *curves, evidence, error)
    store(posterior, _models=[model], _unknowns={"a": np.ones(1)}, _sets=[sets])  # the masses hold a
    return posterior
