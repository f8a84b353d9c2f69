"""Independent whole numbers, given their sum, by a binary tree of convolutions.

Each leaf holds the weights of one number. A node holds those of the sum of its halves, w = u ∗ v. Given that
this sum is s, the first half is k with the chance u[k] v[s − k] / w[s].
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers, blocks
from ...numerics.laws import categorical
from .power_series import log_convolve

_NEGLIGIBLE = 1e-20  # a sum with a smaller chance is lost in rounding


class Tree(NamedTuple):
    """The log-weight of each sum 0, 1, 2, … of some leaves."""

    logs: Array
    halves: tuple["Tree", ...] = ()

    @staticmethod
    def of(leaves: list[Array]) -> "Tree":
        if len(leaves) == 1:
            return Tree(leaves[0])
        middle = len(leaves) // 2
        left = Tree.of(leaves[:middle])
        right = Tree.of(leaves[middle:])
        return Tree(log_convolve(left.logs, right.logs), (left, right))

    def outside(self, logs: Array) -> list[Array]:
        """For each leaf, the log-weight that everything else gives to each value, from that for the sum."""
        if not self.halves:
            return [logs]
        leaves = []
        for half, other in (self.halves, self.halves[::-1]):
            correlation = log_convolve(logs, other.logs[::-1])
            leaves += half.outside(correlation[len(other.logs) - 1 : len(logs)])
        return leaves

    def _given(self, half: "Tree", other: "Tree", totals: Integers) -> Iterator[tuple[Integers, Array]]:
        """For a block of its totals at a time, the log-chance of each sum of one half."""
        padded = np.r_[other.logs, -np.inf]  # the last entry serves both ends
        for block in blocks(totals, len(half.logs)):
            rest = block[:, None] - np.arange(len(half.logs))
            yield block, half.logs + padded[rest.clip(-1, len(other.logs))] - self.logs[block, None]

    def leaf_chances(self, chances: Array) -> list[Array]:
        """For each leaf, the chances of its values, from each row of chances of the sum."""
        if not self.halves:
            return [chances]
        totals = np.flatnonzero(chances.max(axis=0) > _NEGLIGIBLE)
        leaves = []
        for half, other in (self.halves, self.halves[::-1]):
            of_half = np.zeros((len(chances), len(half.logs)))
            for block, logs in self._given(half, other, totals):
                of_half += chances[:, block] @ np.exp(logs)
            leaves += half.leaf_chances(of_half)
        return leaves

    def split(self, totals: Integers, rng: np.random.Generator) -> list[Integers]:
        """For each leaf, a draw of its part of each total."""
        if not self.halves:
            return [totals]
        left, right = self.halves
        first = np.zeros_like(totals)
        for block, logs in self._given(left, right, np.unique(totals)):
            inside = np.isin(totals, block)
            first[inside] = categorical(logs, np.searchsorted(block, totals[inside]), rng)
        return left.split(first, rng) + right.split(totals - first, rng)
