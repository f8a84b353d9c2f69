"""A Lévy measure with finitely many sizes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Integers
from ..numerics.logarithms import log
from .base import Marginal


class AtomicTable:
    """What a `Table` offers, by sums over the sizes, from the largest down."""

    sigma = -math.inf  # as in a density x^(−1−σ) near 0. There are no small jumps, so every moment is finite
    rtol = 1e-14  # the rounding in a sum over the atoms

    def __init__(self, sizes: Array, masses: Array) -> None:
        order = np.argsort(-sizes)[: np.count_nonzero(sizes)]  # a size of 0 is no jump
        self.sizes = sizes[order]
        self.masses = masses[order]
        # Entry [p][k] is the p-th moment of the k largest atoms.
        self._above = [np.r_[0, np.cumsum(self.masses * self.sizes**p)] for p in range(3)]
        self.mass = float(self._above[0][-1])
        self.moments = {p: float(self._above[p][-1]) for p in (1, 2)}

    @cached_property
    def _log_sizes(self) -> Array:
        """Falling, and then log 0, which is log U⁻¹(r) for r beyond the total mass."""
        return np.r_[np.log(self.sizes), -math.inf]

    @cached_property
    def landmarks(self) -> Array:
        """Edges of panels in log x, at even steps from below the smallest atom to the largest."""
        return np.linspace(np.log(self.sizes.min()) - 1, np.log(self.sizes.max()), 9)

    def _count_above(self, log_x: Array) -> Integers:
        return np.searchsorted(-self._log_sizes, -log_x)

    def tail(self, log_x: Array) -> Array:
        return self.moment_above(0, log_x)

    def moment_above(self, p: int, log_x: Array) -> Array:
        return self._above[p][self._count_above(log_x)]

    def log_moment_below(self, p: int, log_x: Array) -> Array:
        terms = self.masses * self.sizes**p
        below = np.r_[np.cumsum(terms[::-1])[::-1], 0]
        return log(below[self._count_above(log_x)])

    def log_inverse(self, r: Array, *, polish: bool = False) -> Array:
        """It is exact, and needs no `polish`."""
        return self._log_sizes[np.searchsorted(self._above[0][1:], r, side="right")]

    def excess(self, log_x: Array) -> Array:
        return self.moment_above(1, log_x) - np.exp(log_x) * self.tail(log_x)

    def integrated_inverse(self, r: Array) -> Array:
        return np.interp(r, self._above[0], self._above[1])

    def moment(self, p: float) -> float:
        return float(self.masses @ self.sizes**p)


@dataclass(frozen=True, eq=False)
class AtomicMarginal(Marginal):
    """The marginal of `FromJumps`."""

    atoms: AtomicTable

    def __repr__(self) -> str:
        return f"<marginal with {len(self.atoms.sizes)} atoms>"

    @property
    def table(self) -> Any:  # it stands in for a `Table`, but lacks the methods that need a density
        return self.atoms

    def density(self, x: ArrayLike) -> NoReturn:
        raise ValueError("a marginal with finitely many sizes has no density; use its tail")

    def scaled(self, factor: float) -> Marginal:
        return AtomicMarginal(AtomicTable(factor * self.atoms.sizes, self.atoms.masses))
