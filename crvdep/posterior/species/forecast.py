"""What draws of the posterior measure say: the species in further observations, diversity and overlap.

Given a draw with the shares pᵢⱼ, species j is among m further observations of group i with the chance
1 − (1 − pᵢⱼ)^m, and each observation that falls in the dust is a new species.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import Range, labels_of, one_of, same_order
from ...core.arrays import Array, Booleans, Integers, Seed
from ...core.estimate import Estimate
from ...numerics.laws import generator
from ..latent.nodes import blocks
from ..stored import checked_size, tails
from .draws import DrawableShares
from .measure import Completion, Measure
from .partition import depth_for, needs_for
from .unseen import ABOVE_ONE, UnseenCells, unseen_cells

MORE = Range(0, 1e9)
_CONDITIONS = 64  # priors and exposures behind a forecast; each costs as much as ten draws
_TOLERANCE = 4e-3  # double hits of the dust, for each new species. It is half of that many species too many
_ORDER = 5  # of the latent rule
_DRAWS = 100, 1000  # the fewest and the most behind a summary
_VALUES = 2e7  # shares in all of those draws, which take a few seconds
_MARGIN = 2.0  # in log u: how far the nodes reach beyond the exposures that are expected
_FINE = 20  # observations for each effective species, at which the dust adds nothing to Σp²
_PATH = np.linspace(0, 1, 7)[:, None]  # shares of the further observations, at which the richness is kept
_PARTS = "richness", "shared", "total"


class _Draw(NamedTuple):
    measure: Measure
    unseen: UnseenCells
    #: Draws with the same number were made under one prior and one exposure.
    batch: int


def _measures(
    posterior: DrawableShares, effort: Integers, size: int, rng: np.random.Generator
) -> Iterator[_Draw]:
    """Draws that are fine enough for `effort` further observations in each group."""
    partition = posterior._partition
    effort = effort.clip(1)
    for batch, (rows, model, unknowns) in enumerate(
        posterior._visits(posterior._chosen(size, _CONDITIONS, rng))
    ):
        a = unknowns["a"]
        latent = model.latent()
        log_u = partition.log_exposures(unknowns["log_u"][None])[:, 0]
        log_w = np.where(partition.n, log_u, partition.typical(model, a)) + np.log(
            effort / partition.n.clip(1)
        )
        needs = needs_for(np.c_[log_u, log_w], partition.most, _ORDER, _MARGIN + depth_for(partition.n, a))
        completion = Completion(unseen_cells(latent, needs, log_u, a), log_w, effort, _TOLERANCE)
        seen = partition.seen_jumps(latent, log_u, _ORDER + batch % 3 * latent.lined)
        for part in blocks(rows, posterior.share.size + 1):
            for log_seen in seen(len(part), rng):
                yield _Draw(completion.draw(log_seen, rng), completion.unseen, batch)


def _pilot(posterior: DrawableShares, effort: Integers) -> Measure:
    return next(_measures(posterior, effort, 1, generator(0))).measure


def summary_size(posterior: DrawableShares, effort: Integers) -> int:
    return int(np.clip(_VALUES / (1 + _pilot(posterior, effort).shares.size), *_DRAWS))


def _mean_and_error(values: Array, batches: Integers) -> tuple[Array, Array]:
    """Three standard errors, which allow for the draws of a batch being alike."""
    mean = values.mean(axis=0)
    starts = np.flatnonzero(np.diff(batches, prepend=-1))
    sums = np.add.reduceat(values - mean, starts)
    return mean, 3 * np.sqrt(np.sum(sums**2, axis=0)) / len(values)


Simulation = Callable[[int, np.random.Generator], Array]


@dataclass(frozen=True, eq=False)
class Quantity:
    """The posterior of some numbers, from seeded draws. `diversity` and `overlap` return one.

    Attributes
    ----------
    mean : ndarray
    error : ndarray
        A cautious estimate of the numerical error in each mean.

    See Also
    --------
    SpeciesPosterior.diversity : Makes one.

    Examples
    --------
    >>> from crvdep import Exchangeable, species_posterior
    >>> overlap = species_posterior(Exchangeable(), [[3, 1], [0, 4]]).overlap()
    >>> print(overlap.mean[0, 1].round(6), overlap.sample(5, rng=0).shape)
    1.0 (5, 2, 2)
    """

    mean: Array
    error: Array
    _draws: Array = field(repr=False)
    _simulate: Simulation = field(repr=False)

    def __array__(self, dtype: type | None = None, copy: bool | None = None) -> Array:
        return np.array(self.mean, dtype=dtype, copy=copy)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The ends of central credible intervals, from the draws behind the mean.

        Parameters
        ----------
        level : float in (0, 0.999]

        Returns
        -------
        low, high : ndarray
        """
        low, high = np.quantile(self._draws, tails(level), axis=0, method="inverted_cdf")
        return low, high

    def sample(self, size: int | None = None, *, rng: Seed = None) -> Array:
        """Draws, along the first axis.

        Parameters
        ----------
        size : int, optional
            So many new ones. By default, the 100 to 1,000 behind the mean.
        rng : int, numpy.random.Generator or None

        Returns
        -------
        ndarray
        """
        if size is None:
            return self._draws.copy()
        size = checked_size(size, self.mean.size)
        rng = generator(rng)
        return rng.permutation(self._simulate(size, rng)) if size else self._draws[:0]


# Further observations


@dataclass(frozen=True, eq=False)
class Forecast:
    """The species after further observations, counting those already seen.

    Attributes
    ----------
    groups : tuple
    more : ndarray, shape (d,)
        The further observations in each group.
    richness : ndarray, shape (d,)
        The posterior mean of the number of species that each group will have shown.
    shared : ndarray, shape (d, d)
        The same for the species that both of two groups will have shown.
    total : Estimate
        The same for all the groups together.
    error : float
        A cautious estimate of the numerical error in `richness` and `shared`.

    See Also
    --------
    SpeciesPosterior.forecast : Makes one.

    Examples
    --------
    >>> from crvdep import Additive, species_posterior
    >>> forecast = species_posterior(Additive(0.5), [[3, 1], [0, 4]]).forecast(0)
    >>> print(forecast.richness, forecast.shared[0, 1], forecast.total)
    [2. 1.] 1.0 2.0
    """

    groups: tuple[Hashable, ...]
    more: Integers
    richness: Array
    shared: Array
    total: Estimate
    error: float
    #: Each of the three by its name, and the "path" of the richness on the way.
    _parts: dict[str, Quantity] = field(repr=False)

    def part(self, of: str) -> Quantity:
        return self._parts[one_of("of", of, _PARTS)]

    def interval(self, level: float = 0.95, *, of: str = "richness") -> tuple[Array, Array]:
        """The ends of central predictive intervals, which are whole numbers.

        Parameters
        ----------
        level : float in (0, 0.999]
        of : {"richness", "shared", "total"}

        Returns
        -------
        low, high : ndarray
            In the shape of that attribute.
        """
        return self.part(of).interval(level)

    def sample(self, size: int | None = None, *, of: str = "richness", rng: Seed = None) -> Array:
        """Draws of the numbers of species, along the first axis. With one seed, those of all three agree.

        Parameters
        ----------
        size : int, optional
            So many new ones. By default, the 100 to 1,000 behind the intervals.
        of : {"richness", "shared", "total"}
        rng : int, numpy.random.Generator or None

        Returns
        -------
        ndarray
        """
        return self.part(of).sample(size, rng=rng)


def checked_more(more: ArrayLike, groups: tuple[Hashable, ...]) -> Integers:
    same_order("more", labels_of(more), "the groups", list(groups))
    numbers = MORE.array("more", more, whole=True)
    if numbers.shape not in ((), (len(groups),)):
        raise ValueError(
            f"more must be one number, or one for each of {len(groups)} groups, got {numbers.shape}"
        )
    return np.full(len(groups), numbers, dtype=int)


def _already_seen(counts: Integers, measure: Measure) -> Booleans:
    seen = np.zeros(measure.shares.shape, dtype=bool)
    seen[:, : counts.shape[1]] = counts > 0
    return seen


def _first_hits(hits: Integers, rng: np.random.Generator) -> Array:
    """How far along the further observations each atom is first hit; beyond 1 if it never is."""
    first = np.full(hits.shape, np.inf)
    first[hits > 0] = rng.beta(1, hits[hits > 0])
    return first


def _tally(present: Array, in_dust: Array | Integers) -> Array:
    """The species that pairs share and, last, the total, from each atom's chance of being in each group."""
    shared = present @ present.T
    np.fill_diagonal(shared, present.sum(axis=1) + in_dust)
    total = np.sum(1 - np.prod(1 - present, axis=0)) + in_dust.sum()
    return np.append(shared, total)


def _tallies(
    posterior: DrawableShares, more: Integers, size: int, rng: np.random.Generator
) -> tuple[Array, Array, Integers]:
    """For each draw of the measure: the tally's mean given it, a draw of the tally, and its batch.

    The tally is followed by the path of the richness.
    """
    counts = posterior._counts
    (order,) = rng.spawn(1)
    means, draws, batches = [], [], []
    for measure, _, batch in _measures(posterior, more, size, rng):
        seen = _already_seen(counts, measure)
        log_missed = special.xlog1py(more[:, None], -measure.shares.clip(max=1 - 1e-16))
        totals = []
        for share in _PATH:  # one at a time, since each is as large as the measure
            chances = np.maximum(seen, -np.expm1(share * log_missed))
            totals.append(chances.sum(axis=1))
        path = totals + _PATH * more * measure.dust
        means.append(np.append(_tally(chances, more * measure.dust), path))

        hits = rng.multinomial(more, np.column_stack([measure.shares * (1 - 1e-12), measure.dust]))
        in_dust = hits[:, -1]
        present = seen | (_first_hits(hits[:, :-1], order) <= _PATH[..., None])
        path = present.sum(axis=2) + order.binomial(in_dust, _PATH)
        draws.append(np.append(_tally(present[-1].astype(float), in_dust), path))
        batches.append(batch)
    return np.array(means), np.array(draws), np.array(batches)


def _pick(of: str, d: int, tallies: Array) -> Array:
    shared = tallies[..., : d * d].reshape(*tallies.shape[:-1], d, d)
    path = tallies[..., d * d + 1 :].reshape(*tallies.shape[:-1], -1, d)
    return {"richness": path[..., -1, :], "shared": shared, "total": tallies[..., d * d], "path": path}[of]


def _new_tallies(
    posterior: DrawableShares, more: Integers, of: str, size: int, rng: np.random.Generator
) -> Array:
    return _pick(of, len(more), _tallies(posterior, more, size, rng)[1])


def forecast(posterior: DrawableShares, more: ArrayLike) -> Forecast:
    more = checked_more(more, posterior.groups)
    means, draws, batches = _tallies(posterior, more, summary_size(posterior, more), generator(0))
    mean, error = _mean_and_error(means, batches)
    d = len(more)
    seen = (posterior._counts > 0).astype(float)
    now = np.append(_tally(seen, 0 * more), np.tile(seen.sum(axis=1), len(_PATH)))
    error += _TOLERANCE * (mean - now).clip(0)
    parts = {
        of: Quantity(
            _pick(of, d, mean),
            _pick(of, d, error),
            _pick(of, d, draws),
            partial(_new_tallies, posterior, more, of),
        )
        for of in (*_PARTS, "path")
    }
    total = Estimate(mean[d * d], error[d * d])
    largest_error = float(error[: d * d].max())
    return Forecast(
        posterior.groups, more, parts["richness"].mean, parts["shared"].mean, total, largest_error, parts
    )


# Diversity and overlap


def _effort_for_diversity(posterior: DrawableShares) -> Integers:
    effort = np.full(len(posterior.groups), 10 * _FINE)
    while np.sum(_pilot(posterior, effort).shares ** 2, axis=1).min() * effort[0] < _FINE:
        effort *= 3
    return effort


def _shapes(
    posterior: DrawableShares, effort: Integers, size: int, rng: np.random.Generator
) -> tuple[dict[str, Array], Integers]:
    """Draws of the two Hill numbers and of the overlap, and their batches."""
    entropies, products, batches = [], [], []
    for measure, unseen, batch in _measures(posterior, effort, size, rng):
        at_one, above = (unseen.by_group(p, -measure.log_totals, measure.dust_rates) for p in (1, ABOVE_ONE))
        of_dust = (at_one - above) / (ABOVE_ONE - 1)
        entropies.append(special.entr(measure.shares).sum(axis=1) + of_dust)
        products.append(measure.shares @ measure.shares.T)
        batches.append(batch)
    squares = np.einsum("sii->si", np.array(products))
    overlap = 2 * np.array(products) / (squares[:, :, None] + squares[:, None])
    return {"shannon": np.exp(entropies), "simpson": 1 / squares, "overlap": overlap}, np.array(batches)


def _new_shapes(
    posterior: DrawableShares, effort: Integers, of: str, size: int, rng: np.random.Generator
) -> Array:
    return _shapes(posterior, effort, size, rng)[0][of]


def shapes(posterior: DrawableShares) -> dict[str, Quantity]:
    """The Hill numbers "shannon" and "simpson", and the "overlap", from the same draws."""
    effort = _effort_for_diversity(posterior)
    draws, batches = _shapes(posterior, effort, summary_size(posterior, effort), generator(0))
    found = {}
    for of, values in draws.items():
        mean, error = _mean_and_error(values, batches)
        found[of] = Quantity(
            mean, error + _TOLERANCE / 4 * mean, values, partial(_new_shapes, posterior, effort, of)
        )
    return found
