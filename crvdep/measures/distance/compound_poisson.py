"""A compound Poisson law, by FFT on an even lattice.

If jumps of k steps come at the rate tλₖ, their sum S has E[zˢ] = exp(t Σ λₖ(zᵏ − 1)). One FFT gives the
exponent at the roots of unity, and for each t an inverse FFT gives the law of S modulo the lattice's length.
"""

import math

import numpy as np
import scipy

from ...core.arrays import Array

_DEVIATIONS_BELOW = 8  # the window starts this far below the mean: positive jumps give a light lower tail


class SumOnLattice:
    """The laws, less their means, of the sums of jumps that come at t times these rates.

    Each is held on a window of this width. Atoms in it would defeat an inversion of its Laplace transform.
    """

    def __init__(self, sizes: Array, rates: Array, width: float, cells: int) -> None:
        self.step = width / cells
        self.cells = cells

        # A jump is split between two nodes so as to keep its square. To keep its size instead would add
        # to the variance with every jump, and centring restores the mean anyway.
        whole, fraction = np.divmod(sizes / self.step, 1)
        rates_above = rates * fraction * (2 * whole + fraction) / (2 * whole + 1)
        rates_below = rates - rates_above
        # Both are in steps, at t = 1.
        self.mean = rates @ whole + rates_above.sum()
        self.variance = rates @ (whole + fraction) ** 2

        nodes = whole.astype(np.int64) % cells
        node_rates = np.bincount(nodes, rates_below, cells)
        node_rates += np.roll(np.bincount(nodes, rates_above, cells), 1)
        node_rates[0] = 0  # a jump of no steps changes nothing
        node_rates[0] = -node_rates.sum()  # the −1 in each zᵏ − 1
        self.exponent = scipy.fft.rfft(node_rates)
        self.exponent[0] = 0  # exactly, so that the law has mass 1

    def survival(self, t: float) -> Array:
        """A row of rising deviations from the mean, and a row with the chance of exceeding each."""
        # The atom at 0 stays out of the transform, or its rounding would swamp rare jumps.
        chance = scipy.fft.irfft(np.expm1(t * self.exponent), self.cells)
        chance[0] += 1

        mean = t * self.mean
        sd = math.sqrt(t * self.variance)
        first = max(math.floor(mean - _DEVIATIONS_BELOW * sd), 0)
        chance = np.roll(chance, -first)

        from_top = np.cumsum(chance[::-1])
        from_top = np.maximum.accumulate(from_top.clip(0, 1))  # undoes rounding
        survival = np.r_[0, from_top[:-1], 1][::-1]
        cell_edges = first - mean - 0.5 + np.arange(self.cells + 1)
        return np.array([self.step * cell_edges, survival])
