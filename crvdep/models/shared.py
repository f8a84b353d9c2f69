"""Families in which each jump is common to a subset of the groups, and absent from the rest."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy import special

from ..marginals.atomic import AtomicMarginal
from ..marginals.rule import rule_edges
from ..numerics.arguments import UNIT, Range, store
from ..numerics.counts import Counts
from ..numerics.estimate import Array, Estimate
from ..numerics.kernels import Kernel, PointKernel
from ..numerics.quadrature import gauss_panels
from .base import GROUPS, Model
from .latent import Latent, Line, Nodes
from .subsets import Subsets
from .ties import tie_ratio_from

BLOCK = Range(1, GROUPS.high)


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
    >>> from crvdep import correlation
    >>> print(correlation(Additive(0.25, d=3)))
    0.25
    """

    z: float

    bounds: ClassVar[tuple[float, float] | None] = (0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, z=UNIT.real("z", self.z))

    def _subset_sizes(self) -> dict[int, float]:
        return {1: self.d * (1 - self.z), self.d: self.z}

    def _subsets(self) -> tuple[Array, Any]:
        own = np.arange(self.d)
        members = scipy.sparse.csr_array(
            (np.ones(2 * self.d), np.r_[own, own], np.r_[own, self.d, 2 * self.d])
        )
        return np.append(np.full(self.d, 1 - self.z), self.z), members

    def _overlap(self, i: int, j: int) -> float:
        return self.z

    def _joins(self, group: int, u: Array) -> NDArray[np.bool_]:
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
    >>> from crvdep import wid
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
    >>> from crvdep import wid
    >>> print(wid(Exchangeable(d=3)))
    1.0
    """

    z: float = field(default=1.0, init=False)

    bounds = None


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
    >>> from crvdep import correlation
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

    def _block_of(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def _subset_sizes(self) -> dict[int, float]:
        return {k: self.sizes.count(k) for k in dict.fromkeys(self.sizes)}

    def _subsets(self) -> tuple[Array, Any]:
        return np.ones(len(self.sizes)), scipy.sparse.csr_array(
            (np.ones(self.d), (self._block_of(), np.arange(self.d)))
        )

    def _overlap(self, i: int, j: int) -> float:
        block = self._block_of()
        return float(block[i] == block[j])

    def _joins(self, group: int, u: Array) -> NDArray[np.bool_]:
        block = self._block_of()
        return np.delete(block == block[group], group)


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
