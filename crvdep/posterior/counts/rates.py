"""The evidence of Poisson counts on disjoint sets, at one point of a fit."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...numerics.logarithms import log_sum
from ..fitting.likelihood import Conditional, Level, Point
from ..numerics import poisson_mixture
from .weighted_jumps import BLOCK, MOST_SCREENED, NODE_ERROR, WeightedJumps

_TRY_COST = 40  # one try at a mass costs as much as this many plain values
_CHEAP = 20  # milliseconds for a point
_DEAR = 120  # milliseconds for the sets that are drawn together


class Rates:
    """Counts `n` with exposures `e`, with a row for each set. `shares` holds their masses under P₀."""

    likely_spread: float | None = None

    def __init__(self, n: Array, e: Array, shares: Array, log_constant: float) -> None:
        """`log_constant` turns the product of the E[Π μⁿ e^(−eμ)/n!] into the evidence."""
        self.n = n.astype(int)
        self.e = e
        self.shares = shares
        self.log_constant = log_constant
        self.d = n.shape[1]
        self.level: Level | None = Level(n.sum() / (shares @ e).sum(), n.sum())
        lines = np.sqrt(n.max(axis=1)) * (n.max(axis=1) >= poisson_mixture.FEWEST)
        self.cost = 1 + n.size / 40 + lines.sum() / 5
        #: That of a draw of all the masses. Rejection takes more tries as a likelihood narrows.
        self.draw_cost = float(_TRY_COST * np.sum(1 + np.sqrt(n).clip(max=30) / 2))
        # The noise grows with the sets and the groups. Until the counts are large, more draws cost little.
        fewest = int(np.clip(12 * len(n) + self.d / 2, 32, 96)) if self.cost < _CHEAP else 32
        in_memory = BLOCK / max(n.size, 1 + 3 * lines.max())
        self.efforts = fewest, int(np.clip(in_memory, fewest, MOST_SCREENED // 2))

    @property
    def promise(self) -> float:
        """Schwarz's approximation to the log evidence, if all the groups had one mass in each set."""
        events = self.n.sum(axis=1)
        pooled = special.xlogy(events, events / self.e.sum(axis=1).clip(1e-300)) - events
        return np.sum(pooled - np.log1p(events) / 2) - special.gammaln(self.n + 1).sum() + self.log_constant

    def _samples(self, point: Point, effort: int, seed: int) -> Iterator[WeightedJumps]:
        """The sets are independent, so dear ones take turns, a few in memory at a time."""
        parts = min(math.ceil(self.cost / _DEAR), len(self.n))
        for k, sets in enumerate(np.array_split(np.arange(len(self.n)), parts)):
            t = point.a * self.shares[sets]
            e = self.e[sets] * point.scale  # scaling the jumps is scaling the exposures
            yield WeightedJumps(point.model.latent(), t, self.n[sets], e, effort, seed + k)

    def given(self, point: Point, effort: int, seed: int, near: Array | None) -> Conditional:
        log_evidence = self.log_constant + self.n.sum() * math.log(point.scale)
        noise = 0.0
        moments = []
        state = np.array([effort, seed])
        for sample in self._samples(point, effort, seed):
            sets, size = sample.log_weights.shape
            log_totals = log_sum(sample.log_weights, 1)
            if not np.isfinite(log_totals).all():
                return Conditional(-math.inf, math.inf, np.zeros(0), state)
            weights = np.exp(sample.log_weights - log_totals[:, None])
            log_evidence += np.sum(log_totals - math.log(size))
            noise += np.sum(np.bincount(sample.origin.ravel(), weights.ravel()) ** 2) - sets / size
            moments.append(np.einsum("cm,kcmi->kci", weights, sample.moments))
        powers = np.array([1, 2])[:, None, None]
        scaled = np.concatenate(moments, axis=1) * point.scale**powers
        return Conditional(float(log_evidence), float(noise), scaled, state, size)

    def settled(self, point: Point, state: Array) -> tuple[Self, float]:
        return self, NODE_ERROR

    def draw(self, point: Point, state: Array, size: int, rng: np.random.Generator) -> Array:
        """The masses, shape (size, sets, d)."""
        effort, seed = map(int, state)
        masses = [sample.draw(size, rng) for sample in self._samples(point, effort, seed)]
        return point.scale * np.concatenate(masses, axis=1)
