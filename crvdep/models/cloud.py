"""Weighted points that stand in for a Lévy measure."""

import heapq
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array


class Cloud(NamedTuple):
    """Jumps, one to a row, and the mass of each."""

    points: Array
    masses: Array

    def sum_tail(self, s: Array) -> Array:
        """The mass of the jumps whose sum exceeds s."""
        order = np.argsort(falling := -self.points.sum(axis=1))
        return np.r_[0, np.cumsum(self.masses[order])][np.searchsorted(falling[order], -s)]

    def largest(self, r: float) -> "Cloud":
        """The jumps of largest sum, in falling order, up to mass r. The last may keep part of its mass."""
        order = np.argsort(-self.points.sum(axis=1), kind="stable")
        masses = self.masses[order]
        masses = np.clip(r - (np.cumsum(masses) - masses), 0, masses)
        return Cloud(self.points[order[masses > 0]], masses[masses > 0])

    def merged(self, n: int) -> tuple["Cloud", float]:
        """At most n centroids, and the squared cost of moving every jump to its own.

        The cell that costs most is halved, across its widest direction, until there are n.
        """

        def cell(points: Array, masses: Array) -> tuple[float, int, Array, Array, Array, int]:
            centre = points.dot(masses) / masses.sum()
            scatter = np.square(points - centre[:, None]).dot(masses)
            return -sum(scatter.tolist()), next(tickets), centre, points, masses, int(scatter.argmax())

        tickets = iter(range(2 * n))
        cells = [cell(self.points.T.copy(), self.masses)]  # NumPy is slow along short rows
        while len(cells) < n:
            _, _, centre, points, masses, widest = cells[0]
            above = points[widest] > centre[widest]
            upper, lower = above.nonzero()[0], (~above).nonzero()[0]
            if not (len(upper) and len(lower)):
                break
            heapq.heapreplace(cells, cell(points.take(upper, axis=1), masses[upper]))
            heapq.heappush(cells, cell(points.take(lower, axis=1), masses[lower]))
        cells.sort(key=lambda c: c[1])
        centroids = Cloud(np.array([c[2] for c in cells]), np.array([c[4].sum() for c in cells]))
        return centroids, -sum(c[0] for c in cells)
