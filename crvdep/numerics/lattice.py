"""Measures on a geometric lattice, for sums and products of positive variables."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array

#: The lattice is e^(k·STEP). Splitting a mass between two nodes adds a variance of STEP²/6 to its log.
STEP = 0.003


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
        """The law of the sum of two independent variables."""
        first, shifts = min(self.first, other.first), math.ceil(math.log(2) / STEP)
        size = max(x.first + len(x.masses) for x in (self, other)) - first
        p, q = (
            np.pad(x.masses, (x.first - first, first + size - x.first - len(x.masses))) for x in (self, other)
        )
        nodes, place = np.exp(STEP * (np.arange(size) - size / 2)), np.arange(size)
        total = np.zeros(size + shifts + 1)
        # A partner at least gaps[n] nodes lower moves the larger term up by less than n + 1 nodes.
        gaps = np.ceil(-np.log(np.expm1(STEP * np.arange(1, shifts + 1))) / STEP).astype(int)
        for larger, smaller, least_gap in ((p, q, 0), (q, p, 1)):
            sums = np.cumsum(np.pad([smaller, smaller * nodes], ((0, 0), (1, 0))), axis=1)
            before = np.zeros((2, size))
            for n, gap in enumerate(np.maximum(gaps, least_gap)):
                upto = sums[:, np.maximum(place - gap + 1, 0)]
                (mass, moment), before = upto - before, upto
                upper = upper_share(mass, (mass + moment / nodes) * math.exp(-n * STEP))
                total[n : n + size] += larger * (mass - upper)
                total[n + 1 : n + 1 + size] += larger * upper
        return Lattice(first, total)

    def sum_of(self, count: int) -> "Lattice":
        """The law of the sum of `count` independent copies."""
        if count == 1:
            return self
        half = self.sum_of(count // 2)
        return half.plus(half).plus(self) if count % 2 else half.plus(half)


def upper_share(mass: Array, moment: Array) -> Array:
    """The part of a cell's mass that its upper node must get to keep the moment, in units of the lower."""
    return np.clip((moment - mass) / math.expm1(STEP), 0, mass)
