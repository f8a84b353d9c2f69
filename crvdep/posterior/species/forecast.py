"""What draws of the posterior measure say: the species in further observations, diversity and overlap.

Given a draw with the shares pᵢⱼ, species j is among m further observations of group i with the chance
1 − (1 − pᵢⱼ)^m, and each observation that falls in the dust is a new species.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import Range, labels_of, one_of, same_order
from ...core.arrays import Array, Booleans, Integers, Seed, blocks
from ...core.estimate import Estimate
from ...numerics.laws import generator
from ..stored import checked_size, tails
from .draws import DrawableShares
from .measure import Measure, Truncation
from .partition import depth_for, needs_for, typical_exposures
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

#: Some quantities by their names: of one draw, or of many along a first axis.
Named = dict[str, Array]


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
    conditions = posterior._conditions(posterior._chosen(size, _CONDITIONS, rng))
    for batch, (rows, model, a, log_u) in enumerate(conditions):
        latent = model.latent()
        # u is about n/T, so the effort has the exposure w = u·effort/n.
        log_w = np.where(partition.n, log_u, typical_exposures(model, a, partition.n))
        log_w += np.log(effort / partition.n.clip(1))
        needs = needs_for(np.c_[log_u, log_w], partition.most, _ORDER, _MARGIN + depth_for(partition.n, a))
        truncation = Truncation(unseen_cells(latent, needs, log_u, a), log_w, effort, _TOLERANCE)
        order = _ORDER + batch % 3 * latent.lined  # so that the batches do not all share their nodes
        draw_seen = partition.seen_jumps(latent, log_u, order)
        for block in blocks(rows, posterior.share.size + 1):
            for log_seen in draw_seen(len(block), rng):
                yield _Draw(truncation.draw(log_seen, rng), truncation.unseen, batch)


def _pilot(posterior: DrawableShares, effort: Integers) -> Measure:
    return next(_measures(posterior, effort, 1, generator(0))).measure


def _summary_size(posterior: DrawableShares, effort: Integers) -> int:
    return int(np.clip(_VALUES / (1 + _pilot(posterior, effort).shares.size), *_DRAWS))


def _stacked(draws: Sequence[Named]) -> Named:
    return {name: np.array([draw[name] for draw in draws], dtype=float) for name in draws[0]}


def _mean_and_error(values: Array, batches: Sequence[int]) -> tuple[Array, Array]:
    """Three standard errors, which allow for the draws of a batch being alike."""
    mean = values.mean(axis=0)
    starts = np.flatnonzero(np.diff(batches, prepend=-1))
    sums = np.add.reduceat(values - mean, starts)
    return mean, 3 * np.sqrt(np.sum(sums**2, axis=0)) / len(values)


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
    _simulate: Callable[[int, np.random.Generator], Array] = field(repr=False)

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
        return self._parts[one_of("of", of, ("richness", "shared", "total"))]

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


def _tally(present: Array, in_dust: Array | Integers) -> Named:
    """From each atom's chance of being in each group at the end, and the species that the dust brings."""
    richness = present.sum(axis=1) + in_dust
    shared = present @ present.T
    np.fill_diagonal(shared, richness)
    total = np.sum(1 - np.prod(1 - present, axis=0)) + in_dust.sum()
    return {"richness": richness, "shared": shared, "total": total}


def _path(seen: Booleans, hits: Integers, in_dust: Integers, rng: np.random.Generator) -> Array:
    """The richness on the way. The hits come at uniform places, so the first of h is at Beta(1, h)."""
    group, atom = np.nonzero(hits * ~seen)
    first = rng.beta(1, hits[group, atom])
    in_atoms = [np.bincount(group, first <= step, len(seen)) for step in _PATH]
    return seen.sum(axis=1) + in_atoms + rng.binomial(in_dust, _PATH)


def _tallies(
    posterior: DrawableShares, more: Integers, size: int, rng: np.random.Generator
) -> tuple[Named, Named, list[int]]:
    """For each draw of the measure: the tally's mean given it, a draw of the tally, and its batch."""
    counts = posterior._counts
    means, draws, batches = [], [], []
    for measure, _, batch in _measures(posterior, more, size, rng):
        seen = np.zeros(measure.shares.shape, dtype=bool)
        seen[:, : counts.shape[1]] = counts > 0
        log_missed = more[:, None] * np.log1p(-measure.shares.clip(max=1 - 1e-16))
        means.append(_tally(np.maximum(seen, -np.expm1(log_missed)), more * measure.dust))

        hits = rng.multinomial(more, np.column_stack([measure.shares * (1 - 1e-12), measure.dust]))
        in_atoms, in_dust = hits[:, :-1], hits[:, -1]
        present = np.maximum(seen, in_atoms > 0, dtype=float)
        draws.append(_tally(present, in_dust) | {"path": _path(seen, in_atoms, in_dust, rng)})
        batches.append(batch)
    return _stacked(means), _stacked(draws), batches


def _new_tallies(
    posterior: DrawableShares, more: Integers, of: str, size: int, rng: np.random.Generator
) -> Array:
    _, draws, _ = _tallies(posterior, more, size, rng)
    return draws[of]


def forecast(posterior: DrawableShares, more: ArrayLike) -> Forecast:
    more = checked_more(more, posterior.groups)
    means, draws, batches = _tallies(posterior, more, _summary_size(posterior, more), generator(0))
    noise = draws["richness"] - means["richness"]
    means["path"] = draws["path"] - _PATH * noise[:, None]  # so that it ends at the mean richness
    at_first = _tally((posterior._counts > 0).astype(float), 0 * more)
    parts = {}
    for of, values in means.items():
        mean, error = _mean_and_error(values, batches)
        error += _TOLERANCE * (mean - at_first.get(of, 0)).clip(0)  # the dust's bias
        parts[of] = Quantity(mean, error, draws[of], partial(_new_tallies, posterior, more, of))
    richness, shared, total, _ = parts.values()
    in_all = Estimate(float(total.mean), float(total.error))
    largest_error = float(shared.error.max())
    return Forecast(posterior.groups, more, richness.mean, shared.mean, in_all, largest_error, parts)


# Diversity and overlap


def _effort_for_diversity(posterior: DrawableShares) -> Integers:
    """One that is `_FINE` times the effective species 1/Σp² of the most diverse group."""
    effort = np.full(len(posterior.groups), 10 * _FINE)
    while np.sum(_pilot(posterior, effort).shares ** 2, axis=1).min() * effort[0] < _FINE:
        effort *= 3
    return effort


def _shapes(
    posterior: DrawableShares, effort: Integers, size: int, rng: np.random.Generator
) -> tuple[Named, list[int]]:
    """Draws of the two Hill numbers and of the overlap, and their batches."""
    draws, batches = [], []
    for measure, unseen, batch in _measures(posterior, effort, size, rng):
        # −Σ p log p over the dust is the slope of −Σ p^k at k = 1.
        at_one, above = (unseen.by_group(k, -measure.log_totals, measure.dust_rates) for k in (1, ABOVE_ONE))
        entropy = special.entr(measure.shares).sum(axis=1) + (at_one - above) / (ABOVE_ONE - 1)
        products = measure.shares @ measure.shares.T
        squares = products.diagonal()
        overlap = 2 * products / np.add.outer(squares, squares)
        draws.append({"shannon": np.exp(entropy), "simpson": 1 / squares, "overlap": overlap})
        batches.append(batch)
    return _stacked(draws), batches


def _new_shapes(
    posterior: DrawableShares, effort: Integers, of: str, size: int, rng: np.random.Generator
) -> Array:
    draws, _ = _shapes(posterior, effort, size, rng)
    return draws[of]


def shapes(posterior: DrawableShares) -> dict[str, Quantity]:
    """The Hill numbers "shannon" and "simpson", and the "overlap", from the same draws."""
    effort = _effort_for_diversity(posterior)
    draws, batches = _shapes(posterior, effort, _summary_size(posterior, effort), generator(0))
    quantities = {}
    for of, values in draws.items():
        mean, error = _mean_and_error(values, batches)
        error += _TOLERANCE / 4 * mean  # the dust's bias
        quantities[of] = Quantity(mean, error, values, partial(_new_shapes, posterior, effort, of))
    return quantities
