"""Jumps from a common pool, of which each group keeps some."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import special

from ..core.arguments import UNIT, store
from ..core.arrays import Array
from ..marginals.counts import Counts
from ..marginals.kernels import Kernel, PointKernel
from ..marginals.rule import rule_edges
from ..numerics.quadrature import gauss_panels
from .additive import Additive
from .latent.base import Latent, Line, Nodes
from .sharing import SharedJumps


@dataclass(frozen=True, repr=False)
class Thinned(SharedJumps):
    """Each group keeps each jump of a common pool with probability p. The pool has Lévy measure ρ₁/p.

    With two groups this is `Additive`; with more, a jump can belong to some and not to all.

    Parameters
    ----------
    p : float in [0, 1]
        0 is the limit of independent groups, and at 1 they are equal.
    d, a, marginal
        As for `Model`.

    See Also
    --------
    Additive : Jumps that belong to one group or to all.

    Examples
    --------
    >>> from crvdep import correlation
    >>> print(correlation(Thinned(0.25, d=3)))
    0.25
    """

    p: float

    _tested = True
    bounds = (0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, p=UNIT.real("p", self.p))

    def _log_chance(self, k: Any) -> Array:
        """The chance that, of the other groups, exactly these k − 1 keep a jump."""
        return special.xlogy(k - 1, self.p) + special.xlog1py(self.d - k, -self.p)

    def _subset_sizes(self) -> dict[int, float]:
        k = np.arange(1, self.d + 1)
        chance = special.softmax(self._log_chance(k) - special.gammaln(k) - special.gammaln(self.d - k + 1))
        return {int(size): self.d * w / size for size, w in zip(k, chance, strict=True) if w > 1e-30}

    def _subsets(self) -> tuple[Array, Any] | None:
        if self.d > 6:
            return None
        members = np.array(list(itertools.product((0.0, 1.0), repeat=self.d))[1:])
        return np.exp(self._log_chance(members.sum(axis=1))), scipy.sparse.csr_array(members)

    def _overlap(self, i: int, j: int) -> float:
        return self.p

    def _joins(self, group: int, u: Array) -> NDArray[np.bool_]:
        return u[:, 1:] < self.p

    def latent(self) -> Latent:
        if self.d == 2 or self.p in (0, 1):
            return Additive(self.p, d=self.d, marginal=self.marginal).latent()

        def at(z: Array) -> tuple[Array, Kernel]:
            table = self.marginal.table
            return table.log_intensity(z) - math.log(self.p), PointKernel(table.axis.log_size(z), self.p)

        def nodes(counts: Counts) -> Nodes:
            if self.marginal.smooth:
                edges = rule_edges(self.marginal.table, counts)
                return Line(*gauss_panels(edges, counts.order), at).nodes(self.d)
            log_x, log_masses = self.marginal.events(counts).rule
            return Nodes(log_masses - np.log(self.p), [PointKernel(log_x, self.p)] * self.d)

        return Latent(nodes, lined=self.marginal.smooth)
