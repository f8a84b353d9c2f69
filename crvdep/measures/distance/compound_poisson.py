"""The law of a sum of finitely many kinds of jump, by FFT on an even lattice."""

import math

import numpy as np
import scipy

from ...core.arrays import Array


class SumOnLattice:
    """The laws, less their means, of the sums of jumps that come at t times these rates.

    Each is held on a window of this width. Atoms in it would defeat an inversion of its Laplace transform.
    """

    def __init__(self, sizes: Array, rates: Array, width: float, cells: int) -> None:
        self.step, self.cells = width / cells, cells
        # A jump is split between two nodes so as to keep its square. To keep its size instead would add
        # to the variance with every jump, and centring restores the mean anyway.
        lower, rest = np.divmod(sizes / self.step, 1)
        upper = rates * rest * (2 * lower + rest) / (2 * lower + 1)
        self.mean, self.second = rates @ lower + upper.sum(), rates @ (lower + rest) ** 2
        nodes = lower.astype(np.int64) % cells
        jumps = np.bincount(nodes, rates - upper, cells) + np.roll(np.bincount(nodes, upper, cells), 1)
        jumps[0] = 0
        jumps[0] = -jumps.sum()
        self.exponent = scipy.fft.rfft(jumps)
        self.exponent[0] = 0

    def survival(self, t: float) -> tuple[Array, Array]:
        """Rising deviations from the mean, and the chance of exceeding each."""
        # The atom at 0 stays out of the transform, or its rounding would swamp rare jumps.
        chance = scipy.fft.irfft(np.expm1(t * self.exponent), self.cells)
        chance[0] += 1
        first = max(math.floor(t * self.mean - 8 * math.sqrt(t * self.second)), 0)
        beyond = np.cumsum(np.roll(chance, -first)[::-1])
        survival = np.r_[0, np.maximum.accumulate(beyond.clip(0, 1))[:-1], 1][::-1]
        return self.step * (first - t * self.mean - 0.5 + np.arange(self.cells + 1)), survival
