"""Weighted points that stand in for a Lévy measure."""

import heapq
import itertools
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array


class Cloud(NamedTuple):
    """Jumps, one to a row, and the mass of each."""

    points: Array
    masses: Array

    def gram(self) -> Array:
        """The matrix of the moments ∫ vᵢvⱼ ρ."""
        return (self.points.T * self.masses) @ self.points

    def sum_tail(self, s: Array) -> Array:
        """The mass of the jumps whose sum exceeds s."""
        minus_sums = -self.points.sum(axis=1)
        order = np.argsort(minus_sums)
        mass_of_largest = np.r_[0, np.cumsum(self.masses[order])]
        return mass_of_largest[np.searchsorted(minus_sums[order], -s)]

    def largest(self, r: float) -> "Cloud":
        """The jumps of largest sum, in falling order, up to mass r. The last may keep part of its mass."""
        order = np.argsort(-self.points.sum(axis=1), kind="stable")
        masses = self.masses[order]
        mass_before = np.cumsum(masses) - masses
        kept = np.clip(r - mass_before, 0, masses)
        return Cloud(self.points[order[kept > 0]], kept[kept > 0])

    def merged(self, n: int) -> tuple["Cloud", float]:
        """At most n centroids, and the squared cost of moving every jump to its own.

        The cell that costs most is halved, across its widest direction, until there are n.
        """
        serials = itertools.count()  # among equal cells, the oldest comes first

        def cell(coordinates: Array, masses: Array) -> tuple:
            """`coordinates` has a row for each group, since NumPy is slow along short rows."""
            centroid = coordinates.dot(masses) / masses.sum()
            scatter = np.square(coordinates - centroid[:, None]).dot(masses)
            return -sum(scatter.tolist()), next(serials), centroid, masses, coordinates, scatter.argmax()

        heap = [cell(self.points.T.copy(), self.masses)]
        while len(heap) < n:
            _, _, centroid, masses, coordinates, widest = heap[0]
            above = coordinates[widest] > centroid[widest]
            halves = above.nonzero()[0], (~above).nonzero()[0]
            if not all(map(len, halves)):
                break
            heapq.heappop(heap)
            for half in halves:
                heapq.heappush(heap, cell(coordinates.take(half, axis=1), masses[half]))
        minus_costs, _, centroids, masses, *_ = zip(*sorted(heap, key=itemgetter(1)), strict=True)
        return Cloud(np.array(centroids), np.array([own.sum() for own in masses])), -sum(minus_costs)
