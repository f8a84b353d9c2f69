"""What the averaged posteriors of all kinds of data have in common: draws that take the unknowns first."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.laws import generator
from ..drawing import PriorAndData, checked_size
from .likelihood import Point
from .pool import Draws, Pool
from .study import summary_size


class Averaged:
    _source: PriorAndData

    @property
    def pool(self) -> Pool:
        return self._source.model

    def _kept(self, version: int, draws: Array) -> Array:
        """What a summary needs of the likelihood's draws."""
        raise NotImplementedError

    def _sample(
        self, shape: tuple[int, ...], keep: Callable[[int, Array], Array], size: int, rng: Any
    ) -> Array:
        size, rng = checked_size(size, int(np.prod(shape))), generator(rng)
        if size == 0:
            return np.zeros((0, *shape))
        pool = self.pool
        return pool.draw(pool.choose(size, rng), keep, rng).values

    def _chosen(self, pool: Pool) -> Integers:
        return pool.choose(summary_size(max(data.draw_cost for data in pool.data)), np.random.default_rng(0))

    @cached_property
    def draws(self) -> Draws:
        """The seeded draws behind every summary."""
        pool = self.pool
        return pool.draw(self._chosen(pool), self._kept, np.random.default_rng(1))

    @property
    def points(self) -> list[Point]:
        """The unknowns under which each of those was drawn."""
        pool = self.pool
        return [pool.points[k] for k in self._chosen(pool)]


def mean_and_sd(moments: Array) -> Array:
    mean, square = moments
    return np.array([mean, np.sqrt(np.maximum(square - mean**2, 0))])
