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

    def _padded(self, first: int, stop: int) -> Array:
        return np.pad(self.masses, (self.first - first, stop - self.first - len(self.masses)))

    def plus(self, other: "Lattice") -> "Lattice":
        """The law of the sum of two independent variables."""
        first = min(self.first, other.first)
        stop = max(self.first + len(self.masses), other.first + len(other.masses))
        p = self._padded(first, stop)
        q = other._padded(first, stop)
        total = np.zeros(stop - first + _DOUBLING + 1)
        _add_sums(total, larger=p, smaller=q, least_gap=0)
        _add_sums(total, larger=q, smaller=p, least_gap=1)  # ties are counted once
        return Lattice(first, total)

    def sum_of(self, count: int) -> "Lattice":
        """The law of the sum of `count` independent copies."""
        if count == 1:
            return self
        half = self.sum_of(count // 2)
        even = half.plus(half)
        return even.plus(self) if count % 2 else even


def _add_sums(total: Array, larger: Array, smaller: Array, least_gap: int) -> None:
    """Add to `total` the masses of the sums whose smaller term is at least `least_gap` nodes lower."""
    size = len(larger)
    place = np.arange(size)
    nodes = np.exp(STEP * (place - size / 2))
    cumulative = np.cumsum(np.pad([smaller, smaller * nodes], ((0, 0), (1, 0))), axis=1)
    # A partner at least gaps[n] nodes lower moves the larger term up by less than n + 1 nodes.
    ratios = np.expm1(STEP * np.arange(1, _DOUBLING + 1))
    gaps = np.ceil(-np.log(ratios) / STEP).astype(int)

    counted = np.zeros((2, size))
    for n, gap in enumerate(np.maximum(gaps, least_gap)):
        reached = cumulative[:, np.maximum(place - gap + 1, 0)]
        mass, moment = reached - counted  # of the partners that move it by n nodes and a fraction
        counted = reached
        moment_of_sum = (mass + moment / nodes) * math.exp(-n * STEP)
        upper = upper_share(mass, moment_of_sum)
        total[n : n + size] += larger * (mass - upper)
        total[n + 1 : n + 1 + size] += larger * upper


def upper_share(mass: Array, moment: Array) -> Array:
    """The part of a cell's mass that its upper node must get to keep the moment, in units of the lower."""
    return np.clip((moment - mass) / math.expm1(STEP), 0, mass)
