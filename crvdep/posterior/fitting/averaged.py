"""What the averaged posteriors of all kinds of data have in common: draws that take the unknowns first."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ...core.arrays import Array, Integers, Seed
from ...numerics.laws import generator
from ..drawing import PriorAndData, checked_size
from .pool import Draws, Pool
from .study import Variables, summary_size


class Averaged:
    _source: PriorAndData

    @property
    def pool(self) -> Pool:
        return self._source.model

    def _kept(self, version: int, draws: Array) -> Array:
        """What a summary needs of the likelihood's draws."""
        raise NotImplementedError

    def _sample(
        self, shape: tuple[int, ...], keep: Callable[[int, Array], Array], size: int, rng: Seed
    ) -> Array:
        size = checked_size(size, int(np.prod(shape)))
        rng = generator(rng)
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

    def unknowns(self, *names: str) -> Variables:
        """Those under which each of the `draws` was made."""
        pool = self.pool
        points = [pool.points[k] for k in self._chosen(pool)]
        return {name: (np.array([getattr(point, name) for point in points]), {}) for name in names}


def mean_and_sd(moments: Array) -> Array:
    mean, square = moments
    return np.array([mean, np.sqrt(np.maximum(square - mean**2, 0))])
