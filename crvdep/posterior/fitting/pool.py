"""The weighted points of all the candidates together: their means, and draws that take a point first."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ...core.arrays import Array, Integers
from ...core.progress import progress
from .average import STANDARD_ERRORS, Member, replicate_error
from .candidate import REPLICATES
from .likelihood import Likelihood, Point, results

TAILS = np.array([0.025, 0.975])
_LOST = 3e-4
_DRAWING = 1500  # milliseconds to spend on going back to the points
_POINTS = 32, 96  # the fewest and the most that serve a batch of draws
_BATCH = 6e6  # values in memory at a time
_DRAWS_EACH = 48  # a large batch takes more of them


class Found(NamedTuple):
    """Numbers, and their errors in the same shape."""

    value: Array
    error: Array


class Draws(NamedTuple):
    """Draws along the first axis, with the replicate that each came from."""

    values: Array
    replicate: Integers

    def of(self, values: Array) -> "Draws":
        """Some function of the same draws."""
        return Draws(values, self.replicate)

    def _error(self, deviations: NDArray[np.floating]) -> Array:
        parts = np.array([deviations[self.replicate == k].sum(axis=0) for k in range(REPLICATES)])
        independent = 3 * np.sqrt(np.sum(deviations**2, axis=0))
        return np.maximum(replicate_error(parts), independent) / len(deviations)

    def mean(self) -> Found:
        mean = self.values.mean(axis=0)
        return Found(mean, self._error(self.values - mean))

    def sd(self) -> Found:
        variance, error = self.of((self.values - self.values.mean(axis=0)) ** 2).mean()
        return Found(np.sqrt(variance), np.sqrt(variance + error) - np.sqrt(variance))

    def quantile(self, level: float) -> Found:
        """The error in its level gives that in its value."""
        value = np.quantile(self.values, level, axis=0, method="inverted_cdf")
        slack = self._error((self.values <= value) - level)
        ordered = np.sort(self.values, axis=0)
        places = np.rint((level + np.array([-slack, slack])).clip(0, 1) * (len(ordered) - 1)).astype(int)
        return Found(value, np.ptp(np.take_along_axis(ordered, places, axis=0), axis=0) / 2)


class Pool:
    """The lightest points are left out. Their weight is `lost`."""

    def __init__(self, members: Sequence[Member]) -> None:
        each = [member.candidate for member in members]
        weights = special.softmax(np.concatenate([own.log_weights for own in each]))
        by_weight = weights.argsort()
        kept = np.sort(by_weight[weights[by_weight].cumsum() > _LOST])
        self.lost = _LOST
        self.weights = weights[kept] / weights[kept].sum()
        self.replicate = np.concatenate([own.replicate for own in each])[kept]
        owner = np.repeat(np.arange(len(each)), [len(own.points) for own in each])[kept]
        owners, self.owner = np.unique(owner, return_inverse=True)
        self.data = [each[k].data for k in owners]
        self.versions = [members[k].version for k in owners]
        points = [point for own in each for point in own.points]
        found = [given for own in each for given in own.found]
        self.points = [points[k] for k in kept]
        self.states = [found[k].state for k in kept]
        self.known = [found[k].means for k in kept]

    def __getstate__(self) -> dict[str, object]:
        """The means at the points are needed only once."""
        return {**vars(self), "known": []}

    def means(self, weights: Array, values: Iterable[Array], finish: Callable[[Array], Array]) -> Found:
        """`finish` of the mean of `values`, one for each point with weight, with the jackknife's error."""
        sums = dict.fromkeys(range(REPLICATES), np.zeros(1))
        for k, own in zip(np.flatnonzero(weights), values, strict=True):
            sums[self.replicate[k]] = sums[self.replicate[k]] + weights[k] * own
        total = sum(sums.values())
        shares = np.bincount(self.replicate, weights, REPLICATES)
        value = finish(total / shares.sum())
        squares = sum((finish((total - sums[k]) / (shares.sum() - shares[k])) - value) ** 2 for k in sums)
        error = STANDARD_ERRORS * np.sqrt(squares * (REPLICATES - 1) / REPLICATES)
        return Found(value, error + self.lost * np.abs(value))

    def choose(self, size: int, rng: np.random.Generator, most: int = _POINTS[1]) -> Integers:
        """A point for each draw. Going back to one is dear, so a few serve all, by systematic sampling."""
        cost = max(data.cost for data in self.data)
        count = min(size, max(int(np.clip(_DRAWING / cost, _POINTS[0], most)), size // _DRAWS_EACH))
        order = np.lexsort((np.array([point.spread for point in self.points]), self.owner))
        ends = np.cumsum(self.weights[order])
        chosen = order[np.searchsorted(ends, (np.arange(count) + rng.random()) / count * ends[-1])]
        return rng.permutation(np.resize(rng.permutation(chosen), size))

    def visit(self, chosen: Integers, label: str) -> Iterator[tuple[Integers, int, Likelihood, Point, Array]]:
        """For each distinct point: the draws that it serves, its version, likelihood, itself, its state."""
        for k in progress(np.unique(chosen), label):
            owner = self.owner[k]
            yield (
                np.flatnonzero(chosen == k),
                self.versions[owner],
                self.data[owner],
                self.points[k],
                self.states[k],
            )

    def draw(self, chosen: Integers, keep: Callable[[int, Array], Array], rng: np.random.Generator) -> Draws:
        """What `keep` takes from the draws of the groups' unknowns. It is told the version too."""
        batches = []
        for k in np.unique(chosen):
            rows = np.flatnonzero(chosen == k)
            parts = math.ceil(len(rows) * self.data[self.owner[k]].draw_cost / _BATCH)
            batches += np.array_split(rows, min(parts, len(rows)))
        tasks = [
            partial(self.data[self.owner[k]].draw, self.points[k], self.states[k], len(rows), own)
            for rows, own in zip(batches, rng.spawn(len(batches)), strict=True)
            for k in chosen[rows[:1]]
        ]
        values = np.zeros(0)
        for rows, draws in zip(progress(batches, "Drawing"), results(tasks, self.data[-1]), strict=True):
            kept = keep(self.versions[self.owner[chosen[rows[0]]]], draws)
            if not len(values):
                values = np.empty((len(chosen), *kept.shape[1:]))
            values[rows] = kept
        return Draws(values, self.replicate[chosen])
