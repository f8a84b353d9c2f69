"""Independent whole numbers, given their sum. Their generating polynomials are multiplied in pairs."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Integers
from .laws import choose
from .power_series import log_convolve

_BLOCK = 2**22  # values in memory at a time
_NEGLIGIBLE = 1e-20


class Tree(NamedTuple):
    """The log-weight of each sum 0, 1, 2, … of some leaves."""

    logs: Array
    halves: tuple["Tree", ...] = ()

    @staticmethod
    def of(leaves: list[Array]) -> "Tree":
        if len(leaves) == 1:
            return Tree(leaves[0])
        left, right = Tree.of(leaves[: len(leaves) // 2]), Tree.of(leaves[len(leaves) // 2 :])
        return Tree(log_convolve(left.logs, right.logs), (left, right))

    def outside(self, logs: Array) -> list[Array]:
        """For each leaf, the log-weight that everything else gives to each value, from that for the sum."""
        if not self.halves:
            return [logs]
        return [
            leaf
            for own, other in (self.halves, self.halves[::-1])
            for leaf in own.outside(log_convolve(logs, other.logs[::-1])[len(other.logs) - 1 : len(logs)])
        ]

    def _terms(self, other: "Tree", totals: Integers) -> Array:
        """The log-weight of each of its sums, where the other's make up each total."""
        rest = totals[:, None] - np.arange(len(self.logs))
        return self.logs + np.r_[other.logs, -np.inf][rest.clip(-1, len(other.logs))]

    def spread(self, chances: Array) -> list[Array]:
        """For each leaf, the chances of its values, from each row of chances of the sum."""
        if not self.halves:
            return [chances]
        (totals,), leaves = np.nonzero(chances.max(axis=0) > _NEGLIGIBLE), []
        for own, other in (self.halves, self.halves[::-1]):
            parts = np.array_split(totals, 1 + len(totals) * len(own.logs) // _BLOCK)
            leaves += own.spread(
                np.sum([chances[:, s] @ np.exp(own._terms(other, s) - self.logs[s, None]) for s in parts], 0)
            )
        return leaves

    def split(self, totals: Integers, rng: np.random.Generator) -> list[Integers]:
        """For each leaf, a draw of its part of each total."""
        if not self.halves:
            return [totals]
        (left, right), first = self.halves, np.zeros(len(totals), dtype=int)
        distinct, rows = np.unique(totals, return_inverse=True)
        step = 1 + _BLOCK // len(left.logs)
        for start in range(0, len(distinct), step):
            own = rows // step == start // step
            first[own] = choose(left._terms(right, distinct[start : start + step]), rows[own] - start, rng)
        return left.split(first, rng) + right.split(totals - first, rng)
