"""Summaries of weighted draws, whose errors come from independent replicates."""

from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Array, Integers
from ...core.estimate import Estimate
from ..numerics.importance import NETS, replicate_error

TAILS = np.array([0.025, 0.975])


class Summary(NamedTuple):
    """Numbers, and their errors in the same shape."""

    value: Array
    error: Array

    def estimates(self) -> list[Estimate]:
        return list(map(Estimate, np.ravel(self.value), np.ravel(self.error)))


class Weighted(NamedTuple):
    """Draws along the first axis, with weights that sum to 1, and the replicate that each came from."""

    values: Array
    weights: Array
    replicate: Integers

    @classmethod
    def evenly(cls, values: Array, batch: Integers | None = None) -> Self:
        """The draws of a batch may be alike. By default, so may those that lie together."""
        size = len(values)
        replicate = np.arange(size) * NETS // size if batch is None else batch % NETS
        return cls(values, np.full(size, 1 / size), replicate)

    def of(self, values: Array) -> Self:
        """Some function of the same draws."""
        return self._replace(values=values)

    def mean(self) -> Summary:
        by_replicate = self.weights * (self.replicate == np.arange(NETS)[:, None])
        parts = np.tensordot(by_replicate, self.values, 1)
        mean = parts.sum(axis=0)
        return Summary(mean, replicate_error(parts - np.multiply.outer(by_replicate.sum(axis=1), mean)))

    def sd(self) -> Summary:
        variance, error = self.of((self.values - self.mean().value) ** 2).mean()
        return Summary(np.sqrt(variance), np.sqrt(variance + error) - np.sqrt(variance))

    def quantile(self, level: float) -> Summary:
        """The error in its level gives that in its value."""
        order = np.argsort(self.values, axis=0)
        ordered = np.take_along_axis(self.values, order, axis=0)
        ends = np.cumsum(self.weights[order], axis=0)[:-1]

        def at(levels: Array | float) -> Array:
            return np.take_along_axis(ordered, np.sum(ends < levels, axis=0)[None], axis=0)[0]

        slack = self.of((self.values <= at(level)).astype(float)).mean().error
        above = at((level + slack).clip(max=0.999))
        below = at((level - slack).clip(0.001))
        return Summary(at(level), (above - below) / 2)

    def interval(self, prefix: str = "") -> dict[str, list[Estimate]]:
        """The central 95%, as two columns."""
        low, high = (self.quantile(level).estimates() for level in TAILS)
        return {f"{prefix}low": low, f"{prefix}high": high}
