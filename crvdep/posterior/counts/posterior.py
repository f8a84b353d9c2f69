"""Posteriors for Poisson counts: the checks on the data, and the choice of a route."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import NON_NEGATIVE, UNIT, Range, paired, store
from ...core.arrays import Array, Integers, Seed
from ...core.estimate import Estimate
from ...models.base import Model, checked
from ...models.validation import MOST_POSTERIOR_GROUPS, formula_error
from ...numerics.laws import generator
from ..stored import Drawable, checked_size, interval_draws, tails
from . import blocks, hierarchy, recursion, sampled
from .cells import WeightedCells, lumpy
from .moments import Moments, Problem
from .weighted_jumps import WeightedJumps, in_turns, work_of

MOST_POSTERIOR_EVENTS = 10_000  # the work grows as their square
_EXPOSURE = Range(0, 1e30)
_EFFORT = 128  # draws of the jumps, under each prior of a fit
_DRAWING = 500  # milliseconds, roughly, for going back to those priors


def require_posterior_groups(model: Model) -> None:
    if checked(model).d > MOST_POSTERIOR_GROUPS:
        raise ValueError(
            f"d must be at most {MOST_POSTERIOR_GROUPS} for a posterior, got {model.d}; merge groups"
        )


def require_sum_at_most(name: str, counts: Array, most: int) -> None:
    if counts.sum() > most:
        raise ValueError(f"{name} must have a sum of at most {most:,}, got {counts.sum():,.6g}")


def rate_error(model: Model) -> float:
    """The relative error in a rate of the model's jumps that no finer rule removes."""
    return max(model.tolerance / 1000, 1e-14)


def _route(problem: Problem) -> ModuleType:
    """Only the last is not exact."""
    if blocks.applies(problem):
        return blocks
    if problem.latent.hierarchy:
        return hierarchy
    return recursion if recursion.applies(problem) else sampled


def moments(model: Model, t: float, n: Array, exposure: Array, shifts: tuple[int, ...] = ()) -> Moments:
    """The posterior of the masses of a set with aP₀(A) = t."""
    if t == 0:
        return Moments(0.0, 0.0 * n, 0.0 * n, np.zeros((len(shifts), model.d)), 0.0, 0.0)
    problem = Problem(model.latent(), t, n.astype(int), exposure, shifts)
    result = _route(problem).moments(problem)
    # An error in the rates counts once for each jump, and there are about |log m| of them, or a few.
    floor = (rate_error(model) + formula_error(model)) * (10 + abs(result.log_weight))
    return result._replace(error=float(result.error + floor), weight_error=float(result.weight_error + floor))


class DrawableMasses(Drawable):
    """The posterior of the masses of some disjoint sets."""

    #: For each version of the sets: their shares of P₀, and a row of counts and of exposures for each.
    _sets: Sequence[tuple[Array, Array, Array]] = ()

    def _priors_for(self, size: int, rng: np.random.Generator) -> Integers:
        """A prior for each draw, from as many as the time allows. The last version is the dearest."""
        work = work_of(self._sets[-1][1]) if self._sets else 0  # of its counts
        return self._chosen(size, int(np.clip(_DRAWING / (3 + 4 * work), 32, 128)), rng)

    def _rates(self, chosen: Integers, rng: np.random.Generator) -> Array:
        """What `sample` gives, with a prior chosen for each draw."""
        raise NotImplementedError

    def _masses(self, chosen: Integers, rng: np.random.Generator) -> Iterator[tuple[Integers, int, Array]]:
        """For each prior: the draws that it serves, its version, and their masses; shape (draws, sets, d)."""
        for rows, model, unknowns in self._visits(chosen):
            version = unknowns.get("version", 0)
            shares, n, e = self._sets[version]
            n = n.astype(int)
            t = unknowns["a"] * shares
            latent = model.latent()
            masses = np.zeros((len(rows), *n.shape))
            if "scale" in unknowns:  # a fit has too many priors for the exact routes
                scale = unknowns["scale"][None]
                route = WeightedCells if lumpy(latent, t[:, None], n, e) else WeightedJumps
                for k in in_turns(n):
                    draws = route(latent, t[k, None], scale, n[k], e[k], _EFFORT, rng)
                    masses[:, k] = draws.draw(len(rows), rng)
            else:
                for j in np.flatnonzero(t):
                    problem = Problem(latent, t[j], n[j], e[j])
                    masses[:, j] = _route(problem).draw(problem, len(rows), rng)
            yield rows, version, masses


@dataclass(frozen=True, eq=False)
class PoissonPosterior(DrawableMasses):
    """What `poisson_posterior` returns.

    Attributes
    ----------
    mean, sd : ndarray, shape (d,)
        Of each group's rate.
    log_evidence : Estimate
        The logarithm of the prior probability of the counts.
    error : float
        A cautious estimate of the relative error in `mean`. That in `sd` is at most this share of their sum.

    See Also
    --------
    poisson_posterior : Makes one.

    Examples
    --------
    >>> from crvdep import Independent, poisson_posterior
    >>> posterior = poisson_posterior(Independent(), counts=[1, 6], exposure=[3, 1])
    >>> print(posterior.mean, posterior.sample(5, rng=0).shape)
    [0.5 3.5] (5, 2)
    >>> low, high = posterior.interval(0.9)
    >>> print(low < posterior.mean, posterior.mean < high)
    [ True  True] [ True  True]
    """

    mean: Array
    sd: Array
    log_evidence: Estimate
    error: float

    def sample(self, size: int, *, rng: Seed = None) -> Array:
        """Draws of all the rates together.

        Parameters
        ----------
        size : int
        rng : int, numpy.random.Generator or None
            A seed, or the generator to draw from.

        Returns
        -------
        ndarray, shape (size, d)
        """
        rng = generator(rng)
        return self._rates(self._priors_for(checked_size(size, self.mean.size), rng), rng)

    def _rates(self, chosen: Integers, rng: np.random.Generator) -> Array:
        rates = np.empty((len(chosen), self.mean.size))
        for rows, _, masses in self._masses(chosen, rng):
            rates[rows] = masses[:, 0]
        return rates

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The two ends of each rate's central credible interval, from 4,000 or more seeded draws.

        So at 95% each tail holds 2.5% to within 0.75%. Where `error` is above 0.01, it may be further off.

        Parameters
        ----------
        level : float in (0, 0.999]

        Returns
        -------
        low, high : ndarray, shape (d,)
        """
        draws = self.sample(interval_draws(level), rng=0)
        low, high = np.quantile(draws, tails(level), axis=0)
        return low, high


def poisson_posterior(
    model: Model, counts: ArrayLike, exposure: ArrayLike, *, base_mass: float = 1.0
) -> PoissonPosterior:
    r"""The posterior of the rates :math:`\mu_i(A)`, given Poisson counts with means :math:`e_i\mu_i(A)`.

    There is no Markov chain. The result is exact for `Independent`, `Exchangeable`, `Blocks`, `Additive` and
    `Hierarchical`. For other families it is exact up to 409 events in each of two groups, 52 in each of three
    or 17 in each of four, and beyond that it comes from weighted draws with a fixed seed; see `.error`.

    Parameters
    ----------
    model : Model
        With at most 100 groups.
    counts : d whole numbers
        With a sum of at most 10,000.
    exposure : d numbers in [0, 1e30], or one for all groups
        Paired with `counts` by position. Two Series with the same labels in another order are refused.
    base_mass : float in [0, 1]
        :math:`P_0(A)`.

    Returns
    -------
    PoissonPosterior

    Raises
    ------
    ValueError
        If there is not one count for each group, or a group has events and no exposure.
    AccuracyError
        If the prior contradicts the counts so strongly that a few draws would carry all the weight.

    See Also
    --------
    survival_posterior : The same likelihood, for censored times.
    index_posterior : Learns the dependence too.

    Examples
    --------
    >>> from crvdep import Compound, poisson_posterior
    >>> print(poisson_posterior(Compound(1), counts=[1, 6], exposure=[2, 3]).mean[0].round(8))
    0.89060802
    """
    require_posterior_groups(model)
    n = NON_NEGATIVE.array("counts", counts, whole=True)
    e = _EXPOSURE.array("exposure", exposure)
    if e.ndim == 0:
        e = np.full(model.d, e)
    for name, values in (("counts", n), ("exposure", e)):
        if values.shape != (model.d,):
            raise ValueError(
                f"{name} must have one entry for each of d = {model.d} groups, got shape {values.shape}"
            )
    paired(counts=counts, exposure=exposure)
    t = model.a * UNIT.real("base_mass", base_mass)
    for i in np.flatnonzero(n):
        if t == 0:
            raise ValueError(f"counts[{i}] is {n[i]:g}, but base_mass is 0")
        if e[i] == 0:
            raise ValueError(f"counts[{i}] is {n[i]:g}, but exposure[{i}] is 0")
    require_sum_at_most("counts", n, MOST_POSTERIOR_EVENTS)

    rates = moments(model, t, n, e)
    log_evidence = Estimate(rates.log_weight + special.xlogy(n, e).sum(), rates.weight_error)
    posterior = PoissonPosterior(rates.mean, rates.sd, log_evidence, rates.error)
    one_set = np.ones(1), n[None].copy(), e[None].copy()
    store(posterior, _models=[model], _unknowns={"a": np.array([t])}, _sets=[one_set])
    return posterior
