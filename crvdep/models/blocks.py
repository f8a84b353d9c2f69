"""Groups that are equal within a block and independent between blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy

from ..core.arguments import Range, store
from ..core.arrays import Array, Booleans, Integers
from .base import GROUPS
from .sharing import SharedJumps, SubsetList

BLOCK = Range(1, GROUPS.high)


@dataclass(frozen=True, repr=False)
class Blocks(SharedJumps):
    """Groups that are equal within a block and independent between blocks.

    Parameters
    ----------
    sizes : sequence of positive int
        The number of groups in each block. Their sum is d.
    a, marginal
        As for `Model`.

    Raises
    ------
    ValueError
        If the sizes do not add up to between 2 and 10,000.

    See Also
    --------
    Independent : Blocks of one.
    Exchangeable : One block.

    References
    ----------
    Catalano, Lavenant, Lijoi and Prünster (2021). A Wasserstein index of dependence for random measures.
    arXiv:2109.06646.

    Examples
    --------
    >>> from crvdep import Blocks, correlation
    >>> print(correlation(Blocks([2, 1]), (0, 1)), correlation(Blocks([2, 1]), (0, 2)))
    1.0 0.0
    """

    sizes: Sequence[int]
    d: int = field(init=False)

    def __post_init__(self) -> None:
        sizes = BLOCK.integers("sizes", self.sizes)
        if sizes is None or not GROUPS.holds(sum(sizes)):
            raise ValueError(
                f"sizes must be a list of positive integers with sum in {GROUPS}, got {self.sizes}"
            )
        store(self, sizes=sizes, d=sum(sizes))
        super().__post_init__()

    def _block_of(self) -> Integers:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _sizes(self) -> tuple[Array, Array]:
        counts = np.bincount(self.sizes)
        (k,) = counts.nonzero()
        return k.astype(float), counts[k].astype(float)

    def _subsets(self) -> SubsetList:
        members = scipy.sparse.csr_array((np.ones(self.d), (self._block_of(), np.arange(self.d))))
        return np.ones(len(self.sizes)), members

    def _overlap(self, i: int, j: int) -> float:
        block = self._block_of()
        return float(block[i] == block[j])

    def _joins(self, group: int, u: Array) -> Booleans:
        block = self._block_of()
        return np.delete(block == block[group], group)
