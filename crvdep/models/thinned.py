"""Jumps from a common pool, of which each group keeps some."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy
from scipy import special

from ..core.arguments import UNIT, store
from ..core.arrays import Array, Booleans
from .additive import Additive
from .sharing import SharedJumps, SubsetList

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

_MOST_LISTED_GROUPS = 6  # they have 63 subsets, and each further group doubles that
_NEGLIGIBLE_CHANCE = 1e-30  # of a size of subset; of many groups, most sizes are rarer still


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
    >>> from crvdep import Thinned, correlation
    >>> print(correlation(Thinned(0.25, d=3)))
    0.25
    """

    p: float

    _tested = True
    bounds = (0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, p=UNIT.real("p", self.p))

    def _log_chance(self, k: Array) -> Array:
        """The chance that, of the other groups, exactly these k − 1 keep a jump."""
        return special.xlogy(k - 1, self.p) + special.xlog1py(self.d - k, -self.p)

    @cached_property
    def _sizes(self) -> tuple[Array, Array]:
        k = np.arange(1.0, self.d + 1)
        # Given one group that keeps a jump, k − 1 is Binomial(d − 1, p).
        chances = special.softmax(self._log_chance(k) - special.gammaln(k) - special.gammaln(self.d - k + 1))
        kept = chances > _NEGLIGIBLE_CHANCE
        return k[kept], self.d * chances[kept] / k[kept]

    def _subsets(self) -> SubsetList | None:
        if self.d > _MOST_LISTED_GROUPS:
            return None
        members = np.array(list(itertools.product((0.0, 1.0), repeat=self.d))[1:])  # all but the empty one
        weights = np.exp(self._log_chance(members.sum(axis=1)))
        return weights, scipy.sparse.csr_array(members)

    def _overlap(self, i: int, j: int) -> float:
        return self.p

    def _joins(self, group: int, u: Array) -> Booleans:
        return u[:, 1:] < self.p

    def latent(self) -> "Latent":
        if self.d == 2 or self.p in (0, 1):
            return Additive(self.p, d=self.d, marginal=self.marginal).latent()
        from ..posterior.latent.families import thinned_latent

        return thinned_latent(self.p, self.marginal)
