"""Weighted points that stand in for a Lévy measure."""

import heapq
import itertools
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Integers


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
        serials = itertools.count()
        cells = [_cell(self.points.T.copy(), self.masses, next(serials))]
        while len(cells) < n:
            dearest = cells[0]
            above = dearest.coordinates[dearest.widest] > dearest.centroid[dearest.widest]
            upper, lower = above.nonzero()[0], (~above).nonzero()[0]
            if not (len(upper) and len(lower)):
                break
            heapq.heapreplace(cells, dearest.part(upper, next(serials)))
            heapq.heappush(cells, dearest.part(lower, next(serials)))
        cells.sort(key=lambda cell: cell.serial)
        centroids = np.array([cell.centroid for cell in cells])
        masses = np.array([cell.masses.sum() for cell in cells])
        return Cloud(centroids, masses), -sum(cell.minus_cost for cell in cells)


class _Cell(NamedTuple):
    """Jumps that merge into one. In a heap the dearest cell comes first, and among equals the oldest."""

    minus_cost: float
    serial: int
    centroid: Array
    #: A row for each group, since NumPy is slow along short rows.
    coordinates: Array
    masses: Array
    #: The group in which the jumps scatter most.
    widest: int

    def part(self, jumps: Integers, serial: int) -> "_Cell":
        return _cell(self.coordinates.take(jumps, axis=1), self.masses[jumps], serial)


def _cell(coordinates: Array, masses: Array, serial: int) -> _Cell:
    centroid = coordinates.dot(masses) / masses.sum()
    scatter = np.square(coordinates - centroid[:, None]).dot(masses)
    return _Cell(-sum(scatter.tolist()), serial, centroid, coordinates, masses, int(scatter.argmax()))
