"""Families in which each jump is common to a subset of the groups, and absent from the rest."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..marginals.atomic import AtomicMarginal
from .base import Model
from .latent.base import Latent
from .latent.subsets import Subsets
from .ties import tie_ratio_from


@dataclass(frozen=True, repr=False)
class SharedJumps(Model, ABC):
    """Subsets of k groups get jumps from w_k ρ₁, with Σ k w_k = d."""

    symmetric = True
    _tested = True

    @abstractmethod
    def _subset_sizes(self) -> dict[int, float]:
        """w_k for each size k."""

    @abstractmethod
    def _overlap(self, i: int, j: int) -> float:
        """The share of group i's jumps that group j has too."""

    @abstractmethod
    def _joins(self, group: int, u: Array) -> NDArray[np.bool_]:
        """Which other groups share a jump of this one; broadcasts to shape (n, d − 1)."""

    @abstractmethod
    def _subsets(self) -> tuple[Array, Any] | None:
        """The intensity of each subset, and a sparse matrix of its members; None if they are too many."""

    def _sizes(self) -> tuple[Array, Array]:
        present = {k: w for k, w in self._subset_sizes().items() if w > 0}
        return np.array(list(present), dtype=float), np.array(list(present.values()), dtype=float)

    def tail_of_sum(self, s: Array) -> Array:
        k, w = self._sizes()
        # One size of subset after another: a table is quickest on points that come in order.
        return (w @ self.marginal.table.tail(np.log(s.ravel() / k[:, None]))).reshape(s.shape)[()]

    def cross_moment(self, i: int, j: int) -> float:
        return self._overlap(i, j) * self.marginal.m2

    def spread(self) -> float:
        apart = math.fsum([w * k * (self.d - k) for k, w in self._subset_sizes().items()])
        return self.marginal.m2 * apart / (self.d * (self.d - 1))

    def mean_jumps(self) -> tuple[Array, Array] | None:
        if not isinstance(self.marginal, AtomicMarginal):
            return None
        (k, w), atoms = self._sizes(), self.marginal.atoms
        return np.outer(k / self.d, atoms.sizes).ravel(), np.outer(w, atoms.masses).ravel()

    def off_diagonal(self, cut: float) -> float:
        k, w = self._sizes()
        return float((w * k * (self.d - k) / self.d) @ self.marginal.table.moment_above(2, np.log(cut / k)))

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        return np.where(np.broadcast_to(self._joins(group, u), u[:, 1:].shape), log_x[:, None], -np.inf)

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None:
        if (subsets := self._subsets()) is None:
            return None
        parts = self.marginal.draw_masses(t * subsets[0], size, rng)
        return None if parts is None else parts @ subsets[1]

    def latent(self) -> Latent:
        weights, members = cast(tuple[Array, Any], self._subsets())
        return Subsets(self.marginal, weights, members.toarray())

    def tie_ratio(self, i: int, j: int) -> Estimate:
        z, laplace = self._overlap(i, j), self.marginal.laplace

        def pair_laplace(log_u: Array, log_w: Array, order: int) -> tuple[Array, Array]:
            log_sum = np.logaddexp(log_u, log_w)
            (both, tau), apart = laplace(log_sum), laplace(log_u)[0] + laplace(log_w)[0]
            return z * both + (1 - z) * apart, z * tau * np.exp(log_u + log_w - 2 * log_sum)

        return tie_ratio_from(pair_laplace, self.marginal, self.a)
