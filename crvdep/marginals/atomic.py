"""A Lévy measure with finitely many sizes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..numerics.logarithms import log
from .base import Marginal


class AtomicTable:
    """What a `Table` offers, by sums over sorted sizes."""

    sigma, rtol = -math.inf, 1e-14

    def __init__(self, sizes: Array, masses: Array) -> None:
        order = np.argsort(-sizes)[: np.count_nonzero(sizes)]
        self.sizes, self.masses = sizes[order], masses[order]
        self._above = [np.r_[0, np.cumsum(self.masses * self.sizes**p)] for p in range(3)]
        self.mass = float(self._above[0][-1])
        self.moments = {p: float(self._above[p][-1]) for p in (1, 2)}

    @cached_property
    def _log_sizes(self) -> Array:
        return np.r_[np.log(self.sizes), -math.inf]

    @cached_property
    def landmarks(self) -> Array:
        return np.linspace(self._log_sizes[-2] - 1, self._log_sizes[0], 9)

    def _count_above(self, log_x: Array) -> Any:
        return np.searchsorted(-self._log_sizes, -log_x)

    def tail(self, log_x: Array) -> Array:
        return self.moment_above(0, log_x)

    def moment_above(self, p: int, log_x: Array) -> Array:
        return self._above[p][self._count_above(log_x)]

    def log_moment_below(self, p: int, log_x: Array) -> Array:
        below = np.r_[np.cumsum((self.masses * self.sizes**p)[::-1])[::-1], 0]
        return log(below[self._count_above(log_x)])

    def log_inverse(self, r: Array, *, polish: bool = False) -> Array:
        return self._log_sizes[np.searchsorted(self._above[0][1:], r, side="right")]

    def excess(self, log_x: Array) -> Array:
        return self.moment_above(1, log_x) - np.exp(log_x) * self.tail(log_x)

    def integrated_inverse(self, r: Array) -> Array:
        return np.interp(r, self._above[0], self._above[1])

    def levels(self, u: Array, depth: float) -> tuple[Array, Array]:
        cdf = (self._above[0] / self.mass + self._above[2] / self.moments[2]) / 2
        size = self.sizes[np.searchsorted(cdf[1:-1], u)]
        return np.interp(u, cdf, self._above[0]), 2 / (1 / self.mass + size**2 / self.moments[2])


@dataclass(frozen=True, eq=False)
class AtomicMarginal(Marginal):
    """The marginal of `FromJumps`."""

    atoms: AtomicTable

    def __repr__(self) -> str:
        return f"<marginal with {len(self.atoms.sizes)} atoms>"

    @property
    def table(self) -> Any:
        return self.atoms

    def density(self, x: ArrayLike) -> Any:
        raise ValueError("a marginal with finitely many sizes has no density; use its tail")

    def laplace(self, log_u: Array) -> tuple[Array, Array]:
        load = np.exp(log_u)[..., None] * self.atoms.sizes
        return -np.expm1(-load) @ self.atoms.masses, (load**2 * np.exp(-load)) @ self.atoms.masses

    def scaled(self, factor: float) -> Marginal:
        return AtomicMarginal(AtomicTable(factor * self.atoms.sizes, self.atoms.masses))

    def _moment(self, p: float) -> Estimate:
        value = float(self.atoms.masses @ self.atoms.sizes**p)
        return Estimate(value, 1e-14 * value)
