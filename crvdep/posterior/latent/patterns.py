"""Patterns of counts: what one jump brings to each group."""

from functools import cached_property, lru_cache

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array, Integers

_DENSE = 100_000  # entries, below which a dense matrix is the quicker one


class Patterns:
    """`q` has a row for each pattern, and a column for each group."""

    def __init__(self, q: Array | Integers) -> None:
        self.q = q.astype(float)

    def of(self, groups: Integers) -> "Patterns":
        return self if len(groups) == self.q.shape[1] else Patterns(self.q[:, groups])

    @cached_property
    def degree(self) -> Array:
        """|q|, the events in all the groups together."""
        return self.q.sum(axis=1)

    @cached_property
    def present(self) -> Array:
        return (self.q > 0).astype(float)

    @cached_property
    def log_factorials(self) -> Array:
        """log Πᵢ qᵢ!."""
        return special.gammaln(self.q + 1).sum(axis=1)

    @cached_property
    def by_group(self) -> list[tuple[Array, Integers]]:
        """Each group's distinct counts, and the place of each pattern's among them."""
        return [np.unique(counts, return_inverse=True) for counts in self.q.T]

    @cached_property
    def occurrences(self) -> tuple[Array, Array]:
        """The positive counts that occur, and how often each pattern has each."""
        rows, groups = np.nonzero(self.q)
        counts, place = np.unique(self.q[rows, groups], return_inverse=True)
        shape = len(self.q), len(counts)
        if np.prod(shape) > _DENSE:
            return counts, scipy.sparse.csr_array((np.ones(len(rows)), (rows, place)), shape)
        times = np.zeros(shape)
        np.add.at(times, (rows, place), 1.0)
        return counts, times


@lru_cache(maxsize=64)
def up_to(size: int) -> Patterns:
    """The counts 0, 1, 2, … of one group."""
    return Patterns(np.arange(size)[:, None])
