"""Jumps that belong to one group or to all, and the two ends of that family."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from ..core.arguments import UNIT, store
from ..core.arrays import Array, Booleans
from .sharing import SharedJumps, SubsetList


@dataclass(frozen=True, repr=False)
class Additive(SharedJumps):
    r"""Each group is its own random measure plus one that all share (Griffiths and Milne).

    .. math::

        \rho = (1 - z)\,\rho^{\mathrm{ind}} + z\,\rho^{\mathrm{ex}}

    Parameters
    ----------
    z : float in [0, 1]
        The weight of the *shared* part. Lijoi, Nipoti and Prünster weight the other part, so their
        parameter is 1 − z. So is `wei` in the R package BNPmix.
    d, a, marginal
        As for `Model`.

    See Also
    --------
    Thinned : Jumps that some groups share, and not all.

    References
    ----------
    Lijoi, Nipoti and Prünster (2014). Bayesian inference with dependent normalized completely random
    measures. Bernoulli 20, 1260–1291.

    Examples
    --------
    >>> from crvdep import Additive, correlation
    >>> print(correlation(Additive(0.25, d=3)))
    0.25
    """

    z: float

    bounds: ClassVar[tuple[float, float] | None] = (0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, z=UNIT.real("z", self.z))

    @cached_property
    def _sizes(self) -> tuple[Array, Array]:
        return np.array([1.0, self.d]), np.array([self.d * (1 - self.z), self.z])

    def _subsets(self) -> SubsetList:
        # Each group alone, and then all together.
        groups = np.arange(self.d)
        row_starts = np.append(groups, [self.d, 2 * self.d])
        members = scipy.sparse.csr_array((np.ones(2 * self.d), np.tile(groups, 2), row_starts))
        return np.append(np.full(self.d, 1 - self.z), self.z), members

    def _overlap(self, i: int, j: int) -> float:
        return self.z

    def _joins(self, group: int, u: Array) -> Booleans:
        return u[:, :1] < self.z


@dataclass(frozen=True, repr=False)
class Independent(Additive):
    """Independent groups: ρ lies on the axes.

    Parameters
    ----------
    d, a, marginal
        As for `Model`.

    See Also
    --------
    Exchangeable : The other end.

    Examples
    --------
    >>> from crvdep import Independent, wid
    >>> print(wid(Independent(d=3)))
    0.0
    """

    z: float = field(default=0.0, init=False)

    bounds = None


@dataclass(frozen=True, repr=False)
class Exchangeable(Additive):
    """One random measure for all groups: ρ lies on the diagonal.

    Parameters
    ----------
    d, a, marginal
        As for `Model`.

    See Also
    --------
    Independent : The other end.

    Examples
    --------
    >>> from crvdep import Exchangeable, wid
    >>> print(wid(Exchangeable(d=3)))
    1.0
    """

    z: float = field(default=1.0, init=False)

    bounds = None
