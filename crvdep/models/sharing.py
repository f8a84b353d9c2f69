"""Families in which each jump is common to a subset of the groups, and absent from the rest.

If the subsets of k groups have intensity w_k in all, and U is the tail of the marginal, then

    U₊(s) = Σ w_k U(s/k),    M₂ − M₁₁ = M₂ Σ w_k k(d − k) / (d(d − 1)).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy

from ..core.arrays import Array, Booleans
from ..core.estimate import Estimate
from ..marginals.atomic import AtomicMarginal
from .base import Model
from .ties import tie_ratio_from

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent


#: The intensity of each subset, and a row of zeros and ones for its members.
SubsetList = tuple[Array, "scipy.sparse.csr_array"]


@dataclass(frozen=True, repr=False)
class SharedJumps(Model, ABC):
    """Subsets of k groups get jumps from w_k ρ₁, with Σ k w_k = d."""

    symmetric = True
    _tested = True

    @property
    @abstractmethod
    def _sizes(self) -> tuple[Array, Array]:
        """The sizes k of the subsets, and their w_k."""

    @abstractmethod
    def _overlap(self, i: int, j: int) -> float:
        """The share of group i's jumps that group j has too."""

    @abstractmethod
    def _joins(self, group: int, u: Array) -> Booleans:
        """Which other groups share a jump of this one; broadcasts to shape (n, d − 1)."""

    @abstractmethod
    def _subsets(self) -> SubsetList | None:
        """None if they are too many to list."""

    def tail_of_sum(self, s: Array) -> Array:
        k, w = self._sizes
        # One size of subset after another: a table is quickest on points that come in order.
        tails = self.marginal.table.tail(np.log(s.ravel() / k[:, None]))
        return (w @ tails).reshape(s.shape)[()]

    def cross_moment(self, i: int, j: int) -> float:
        return self._overlap(i, j) * self.marginal.m2

    def spread(self) -> float:
        k, w = self._sizes
        apart = float(w.dot(k * (self.d - k)))
        return self.marginal.m2 * apart / (self.d * (self.d - 1))

    def mean_jumps(self) -> tuple[Array, Array] | None:
        if not isinstance(self.marginal, AtomicMarginal):
            return None
        k, w = self._sizes
        atoms = self.marginal.atoms
        return np.outer(k / self.d, atoms.sizes).ravel(), np.outer(w, atoms.masses).ravel()

    def off_diagonal(self, cut: float) -> float:
        k, w = self._sizes
        cost_per_square = w * k * (self.d - k) / self.d
        return float(cost_per_square @ self.marginal.table.moment_above(2, np.log(cut / k)))

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        joins = np.broadcast_to(self._joins(group, u), u[:, 1:].shape)
        return np.where(joins, log_x[:, None], -np.inf)

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None:
        subsets = self._subsets()
        if subsets is None:
            return None
        weights, members = subsets
        parts = self.marginal.draw_masses(t * weights, size, rng)
        return None if parts is None else parts @ members

    def latent(self) -> "Latent":
        return self._latent

    @cached_property
    def _latent(self) -> "Latent":
        """Kept, since to list the subsets costs a fifth of a small posterior."""
        from ..posterior.latent.subsets import subsets_latent

        subsets = self._subsets()
        assert subsets is not None  # a family with too many has its own latent value
        weights, members = subsets
        return subsets_latent(self.marginal, weights, members.toarray())

    def tie_ratio(self, i: int, j: int) -> Estimate:
        z = self._overlap(i, j)
        laplace = self.marginal.laplace

        def pair_laplace(log_u: Array, log_w: Array, order: int) -> tuple[Array, Array]:
            # ψ(u, w) = z ψ(u + w) + (1 − z)(ψ(u) + ψ(w)), and τ₁₁(u, w) = z τ₂(u + w).
            log_sum = np.logaddexp(log_u, log_w)
            psi_shared, tau = laplace(log_sum)
            psi_apart = laplace(log_u)[0] + laplace(log_w)[0]
            psi = z * psi_shared + (1 - z) * psi_apart
            return psi, z * tau * np.exp(log_u + log_w - 2 * log_sum)

        return tie_ratio_from(pair_laplace, self.marginal, self.a)
