"""Measures on a geometric lattice, for sums and products of positive variables.

A product of nodes is a node, so the law of a product is a convolution. A sum x + y falls between two nodes,
and its mass is split between them so as to keep the mean.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

#: The lattice is e^(k·STEP). Splitting a mass between two nodes adds a variance of STEP²/6 to its log.
STEP = 0.003
_DOUBLING = math.ceil(math.log(2) / STEP)  # nodes: a sum is at most twice its larger term


class Lattice(NamedTuple):
    """Masses at the nodes from number `first` upwards."""

    first: int
    masses: Array

    @property
    def log_nodes(self) -> Array:
        return STEP * (self.first + np.arange(len(self.masses), dtype=np.float64))

    def times(self, other: "Lattice") -> "Lattice":
        # Not by FFT, whose rounding would swamp the tails.
        return Lattice(self.first + other.first, np.convolve(self.masses, other.masses))

    def plus(self, other: "Lattice") -> "Lattice":
        """The law of the sum of independent variables. `other` has the same first node, and no more nodes."""
        size = len(self.masses)
        p, q = self.masses, np.pad(other.masses, (0, size - len(other.masses)))
        # The sum over its larger term, for each gap between the nodes of the two.
        ratios = 1 + np.exp(-STEP * np.arange(size))
        total = np.zeros(size + _DOUBLING)
        for n in range(int(math.log(ratios[-1]) / STEP), _DOUBLING + 1):
            # The share of each sum that goes to the node n above its larger term.
            shares = np.interp(ratios, np.exp(STEP * np.arange(n - 1, n + 2)), [0, 1, 0])
            shares[0] /= 2  # equal terms are met twice
            (gaps,) = shares.nonzero()
            least = gaps[0]
            for larger, smaller in (p, q), (q, p):
                partners = np.convolve(smaller, shares[gaps])[: size - least]
                total[n + least : n + size] += larger[least:] * partners
        return Lattice(self.first, total)

    def sum_of(self, count: int) -> "Lattice":
        """The law of the sum of `count` independent copies."""
        if count == 1:
            return self
        half = self.sum_of(count // 2)
        even = half.plus(half)
        return even.plus(self) if count % 2 else even
