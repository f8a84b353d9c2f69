"""Run several chains from dispersed starts until they agree, and keep their draws.

The chains lengthen in rounds. Their trial and their first eighth are dropped, or the first half if that shows
a slow start. They have settled when every watched quantity has a rank-normalised split R-hat near 1, and
enough effective draws.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...core.parallel import on_all_cores
from ...core.progress import progress
from .chain import Draw, State, advance, pace
from .data import Measurements
from .densities import densities
from .prior import Hyperprior, Prior
from .start import STARTS, end_trial, first_state

MOST_R_HAT = 1.05  # four chains with 100 effective draws come near 1.04 by chance alone
FEWEST_EFFECTIVE = 100  # for the slowest quantity, whose mean is then known to 0.3 of its standard deviation
_USUAL_R_HAT, _USUAL_ESS = 1.01, 400  # what is usually asked for
_AMPLE = 1200  # effective draws, which are sought as long as that is quick
_QUICK = 5e3  # milliseconds of all the cores together, by the estimate of `pace`
_MOST_WORK = 2.4e6  # after which the chains are given up
_TRIAL = 200  # sweeps, in which a chain shows which clusters it has found
_FIRST_LENGTH = 400
_WEIGHING = 1200, 12_000  # sweeps: from the first on, the weights must promise to settle by the last
_GROWTH = 1.2, 2  # of the chains, from one round to the next
_PIECE = 4e3  # milliseconds of one chain, after which it reports back
_WARM_UP = 0.125  # of each chain: over three autocorrelation times, given those effective draws
_SLOW_WARM_UP = 0.5  # for chains of which one took long to arrive
_MOST_KEPT = 5000  # draws of a chain. With half as many, a long run would lose a tenth of its effective ones
_MOST_LABELS = 4e7  # in those draws,
_LABELS_A_GROUP = 150  # where a group's shares take about as much room as so many
_MOST_WATCHED = 1000  # of those draws. The slow quantities decide, and more would say no more of them
_LANDMARKS = 0.1, 0.3, 0.5, 0.7, 0.9  # the densities are watched at these quantiles of the data
_FAR = 400  # a draw with this `reach` is near the end of floats,
_MOST_FAR = 0.01  # and so may this share of the median chain be. One chain can linger there by chance


class Diagnostics(NamedTuple):
    quantity: list[str]
    r_hat: Array
    ess: Array

    def _factors(self) -> Array:
        """How many times as long each quantity needs the chains. R-hat − 1 falls as one over the length."""
        return np.maximum(FEWEST_EFFECTIVE / self.ess, (self.r_hat - 1) / (MOST_R_HAT - 1))

    @property
    def needed(self) -> float:
        """How many times as long the chains must be."""
        return self._factors().max()

    @property
    def worst(self) -> str:
        return self.quantity[self._factors().argmax()]

    @property
    def needed_for_weights(self) -> float:
        return np.max(self._factors(), where=np.char.startswith(self.quantity, "weight of "), initial=0)

    @property
    def verdict(self) -> str:
        figures = f"R-hat up to {self.r_hat.max():.3f}, and {self.ess.min():,.0f} effective draws or more"
        if self.r_hat.max() <= _USUAL_R_HAT and self.ess.min() >= _USUAL_ESS:
            return f"The chains agree: {figures}."
        return f"The chains have {figures}. The usual standard is {_USUAL_R_HAT} and {_USUAL_ESS}."


class Run(NamedTuple):
    #: A list for each chain.
    draws: list[list[Draw]]
    diagnostics: Diagnostics
    sweeps: int

    @property
    def unknowns(self) -> Array:
        return np.array([[draw.unknowns for draw in chain] for chain in self.draws])

    @property
    def spares(self) -> Array:
        return _spares(self.draws)

    @property
    def reach(self) -> Array:
        return np.array([[draw.reach for draw in chain] for chain in self.draws])


def _spares(draws: list[list[Draw]]) -> Array:
    """Shape (chain, draw, unknowns)."""
    return np.array([[draw.spare for draw in chain] for chain in draws])


def monte_carlo_error(values: Array) -> Array:
    """Three standard errors of the mean over the first two axes, which are the chain and the draw."""
    from arviz_stats.base import array_stats

    unit = np.abs(values).max(axis=(0, 1)).clip(1e-300)
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no autocorrelation
        return 3 * unit * np.nan_to_num(array_stats.mcse(values / unit, chain_axis=0, draw_axis=1))


def _watched(data: Measurements, draws: list[list[Draw]], hyperprior: Hyperprior | None) -> dict[str, Array]:
    """Only what does not depend on the clusters' labels."""
    by_first_column = data.y[data.y[:, 0].argsort()]
    landmarks = by_first_column[(np.array(_LANDMARKS) * len(data.y)).astype(int)]
    heights = np.array([list(densities(data.normals, chain, landmarks)) for chain in draws])
    watched = {"clusters": np.array([[draw.clusters for draw in chain] for chain in draws])}
    if data.width_range:
        widths = np.array([[draw.widths for draw in chain] for chain in draws])
        watched |= {f"width in {name}": widths[..., j] for j, name in enumerate(data.columns)}
    if hyperprior is not None:
        watched |= hyperprior.watched(_spares(draws))
    for i, group in enumerate(data.groups):
        for k, level in enumerate(_LANDMARKS):
            watched[f"density of {group} at {level:.0%}"] = heights[:, :, i, k]
    return watched


def _diagnostics(watched: dict[str, Array]) -> Diagnostics:
    from arviz_stats.base import array_stats

    values = np.array(list(watched.values()))
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no autocorrelation
        r_hat = array_stats.rhat(values)
        ess = array_stats.ess(values)
    constant = np.ptp(values, axis=(1, 2)) == 0
    return Diagnostics(list(watched), np.where(constant, 1, r_hat), np.where(constant, values[0].size, ess))


class Unweighed(AccuracyError):
    """The chains seldom pass between the families."""


def _unsettled(diagnostics: Diagnostics, sweeps: int) -> AccuracyError:
    quantity, r_hat, ess = diagnostics
    return AccuracyError(
        f"after {sweeps:,} sweeps each, the chains still disagree: R-hat is up to {r_hat.max():.2f}, "
        f"and the {quantity[ess.argmin()]} has {ess.min():.0f} effective draws. The data have several "
        "clusterings that they seldom pass between. Take a sample of the rows or fewer columns, or give a "
        "base with a larger scale"
    )


class _Chains:
    def __init__(self, data: Measurements, states: list[State], hyperprior: Hyperprior | None) -> None:
        self.data = data
        self.states = states
        self.hyperprior = hyperprior
        self.draws: list[list[Draw]] = [[] for _ in states]
        self.length = self.trial = 0
        #: Every so many sweeps a draw is kept.
        self.stride = 1

    def lengthen(self, length: int) -> None:
        size = len(self.data.y) + _LABELS_A_GROUP * len(self.data.groups)
        while length / self.stride > min(_MOST_KEPT, _MOST_LABELS / size):
            self.stride *= 2
            self.draws = [chain[1::2] for chain in self.draws]
        piece = math.ceil(_PIECE / pace(self.data, self.hyperprior).cost)
        stops = [*range(self.length + piece, length, piece), length]
        for stop in progress(stops, f"Running the chains to {length:,} sweeps"):
            go_on = partial(advance, self.data, hyperprior=self.hyperprior, until=stop, stride=self.stride)
            for k, (state, draws) in enumerate(on_all_cores([partial(go_on, x) for x in self.states])):
                self.states[k] = state
                self.draws[k] += draws
        self.length = length

    def after_warm_up(self) -> tuple[list[list[Draw]], Diagnostics]:
        step = math.ceil(len(self.draws[0]) / _MOST_WATCHED)
        thinned = [chain[step - 1 :: step] for chain in self.draws]
        watched = _watched(self.data, thinned, self.hyperprior)
        shares = np.maximum([_WARM_UP, _SLOW_WARM_UP], self.trial / self.length)
        quick, slow = np.ceil(shares * len(thinned[0])).astype(int)

        def after(start: int, names: Iterable[str]) -> Diagnostics:
            return _diagnostics({name: watched[name][:, start:] for name in names})

        start = quick
        diagnostics = after(quick, watched)
        # The worst quantity is tried first, since all of them together cost as much as many sweeps.
        if diagnostics.needed > 1 and after(slow, [diagnostics.worst]).needed < diagnostics.needed:
            later = after(slow, watched)
            if later.needed < diagnostics.needed:
                start, diagnostics = slow, later
        return [chain[start * step :] for chain in self.draws], diagnostics


def rounds(
    data: Measurements,
    priors: Sequence[Prior],
    rng: np.random.Generator,
    hyperprior: Hyperprior | None = None,
) -> Iterator[Run]:
    """Ever longer chains, until they have settled. `priors` has one for each of the `STARTS`."""
    starts = zip(priors, STARTS, rng.spawn(len(STARTS)), strict=True)
    tasks = [partial(first_state, data, *start) for start in starts]
    chains = _Chains(data, list(on_all_cores(tasks)), hyperprior)
    if data.width_range or hyperprior:
        chains.lengthen(_TRIAL)
        end_trial(data, chains.states, chains.draws)
        chains.trial = _TRIAL
    cost = len(STARTS) * pace(data, hyperprior).cost
    judged_from, settled_by = _WEIGHING
    length = chains.trial + _FIRST_LENGTH
    while True:
        chains.lengthen(length)
        draws, diagnostics = chains.after_warm_up()
        found = Run(draws, diagnostics, length)
        if np.median(np.mean(found.reach > _FAR, axis=1)) > _MOST_FAR:
            raise AccuracyError("the posterior reaches total masses that are too small for floats; raise a")
        yield found

        ahead = diagnostics.needed**0.6  # in present lengths. A short run judges its need roughly
        worth_more = diagnostics.ess.min() < _AMPLE and cost * length < _QUICK
        if ahead <= 1 and not worth_more:
            return
        out_of_work = not cost * length * min(ahead, 8) < _MOST_WORK
        slow = length >= judged_from and length * diagnostics.needed_for_weights > settled_by
        if diagnostics.needed_for_weights > 1 and (slow or out_of_work):
            raise Unweighed
        if out_of_work:
            raise _unsettled(diagnostics, length)
        length = math.ceil(length * np.clip(ahead, *_GROWTH))


def settled(
    data: Measurements,
    priors: Sequence[Prior],
    rng: np.random.Generator,
    hyperprior: Hyperprior | None = None,
) -> Run:
    """The last of the `rounds`."""
    return deque(rounds(data, priors, rng, hyperprior), maxlen=1).pop()


def interleaved(data: Measurements, runs: Sequence[Run], weights: Array, hyperprior: Hyperprior) -> Run:
    """Chains that pass between the runs at random, by their weights. They are judged as any chains are."""
    length = min(len(runs[int(weights.argmax())].draws[0]), _MOST_WATCHED)
    visits = np.random.default_rng(0).choice(len(runs), (len(STARTS), length), p=weights)

    def draw(chain: int, step: int) -> Draw:
        own = runs[visits[chain, step]].draws[chain]
        return own[step * len(own) // length]

    draws = [[draw(chain, step) for step in range(length)] for chain in range(len(STARTS))]
    return Run(draws, _diagnostics(_watched(data, draws, hyperprior)), sum(run.sweeps for run in runs))
