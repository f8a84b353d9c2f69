"""A finite Lévy measure, from a list of jumps."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..core.arguments import Range, paired, store
from ..core.arrays import Array
from ..marginals.atomic import AtomicMarginal, AtomicTable
from ..marginals.base import Marginal
from ..marginals.kernels import PointKernel
from ..numerics.logarithms import log
from .base import GROUPS, Model
from .cloud import Cloud
from .jump_series import DirectedSeries, JumpSeries
from .latent.base import Latent, Nodes

_ENTRIES = Range(0, 1e60)


def _require_equal(first: AtomicTable, other: AtomicTable, group: int) -> None:
    """Compare the sums of the largest jumps up to each mass, which forgives rounding in either input."""
    levels = np.r_[np.cumsum(first.masses), np.cumsum(other.masses)]
    one, two = first.integrated_inverse(levels), other.integrated_inverse(levels)
    if (wrong := np.abs(one - two) > 1e-9 * (one + two)).any():
        r = np.array(levels[wrong].min() * (1 - 1e-10))
        log_x = np.maximum(first.log_inverse(r), other.log_inverse(r))
        p, q = (table.tail(log_x - 1e-12) for table in (first, other))
        raise ValueError(
            f"points must have equal marginals, but the jumps of size {np.exp(log_x):.12g} or more have mass "
            f"{p:.12g} in column 0 and {q:.12g} in column {group}"
        )


@dataclass(frozen=True)
class _ListedSeries(DirectedSeries):
    """The list is its own cloud, with no noise."""

    jumps: Cloud = field(kw_only=True)

    def cloud(self, size: int, depth: float = 0.0, seed: int = 0) -> Cloud:
        return self.jumps

    def replicates(self, size: int, depth: float = 0.0) -> list[Cloud]:
        return [self.jumps]


@dataclass(frozen=True, repr=False, eq=False)
class FromJumps(Model):
    r"""A Lévy measure with finitely many jumps: a compound Poisson vector. Its index is exact.

    .. math::

        \rho = \sum_k m_k \, \delta_{v_k}

    Parameters
    ----------
    points : array, shape (n, d)
        The jumps, not negative. Every column must have the same marginal.
    masses : array, shape (n,)
        The mass of each; they need not add up to 1.
    a : float in [1e-8, 1e8]
        The total mass of the base measure.

    Raises
    ------
    ValueError
        If the shapes do not match, the marginals differ, or no jump has mass.

    See Also
    --------
    FromDensity : From a density.

    Examples
    --------
    >>> from crvdep import levy_distance
    >>> print(levy_distance(FromJumps([[2, 1], [1, 2]], [0.5, 0.5])))
    1.0
    """

    points: Any
    masses: Any
    d: int = field(init=False)
    marginal: Marginal = field(init=False)

    _tested = True

    def __post_init__(self) -> None:
        points, masses = _ENTRIES.array("points", self.points), _ENTRIES.array("masses", self.masses)
        if points.ndim != 2 or not GROUPS.holds(points.shape[1]) or masses.shape != points.shape[:1]:
            raise ValueError(
                f"points must have shape (n, d) with d in {GROUPS}, and masses shape (n,), got "
                f"{points.shape} and {masses.shape}"
            )
        paired(points=self.points, masses=self.masses)
        real = (masses > 0) & points.any(axis=1)  # the origin is not part of a Lévy measure
        points, masses = points[real], masses[real]
        if not masses @ points.max(axis=1) ** 2 > 1e-200:
            raise ValueError("points must hold a jump other than 0 that has a positive mass, got none")
        points.flags.writeable = masses.flags.writeable = False
        first = AtomicTable(points[:, 0], masses)
        for group in range(1, points.shape[1]):
            _require_equal(first, AtomicTable(points[:, group], masses), group)
        store(self, points=points, masses=masses, d=points.shape[1], marginal=AtomicMarginal(first))
        super().__post_init__()

    def __repr__(self) -> str:
        return f"FromJumps(<{len(self.masses)} jumps in {self.d} groups>, a={self.a})"

    def tail_of_sum(self, s: Array) -> Array:
        return Cloud(self.points, self.masses).sum_tail(s)

    def cross_moment(self, i: int, j: int) -> float:
        return float(self.masses @ (self.points[:, i] * self.points[:, j]))

    @cached_property
    def _spread(self) -> float:
        return float(self.masses @ (self.points - self.points[:, :1]).var(axis=1, ddof=1))

    def spread(self) -> float:
        return self._spread

    def mean_jumps(self) -> tuple[Array, Array]:
        return self.points.mean(axis=1), self.masses

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None:
        if len(self.masses) > 32 or t * self.masses.max() > 1e18:
            return None
        return rng.poisson(t * self.masses, (size, len(self.masses))) @ self.points

    def latent(self) -> Latent:
        return Latent(lambda _: Nodes(np.log(self.masses), [PointKernel(log(own)) for own in self.points.T]))

    def scaled(self, factor: float) -> Self:
        return replace(self, points=factor * self.points)

    def series(self) -> JumpSeries:
        # Directing jumps of size 1, each of which picks a row as its scores.
        ends = np.cumsum(self.masses)
        return _ListedSeries(
            AtomicTable(np.ones(1), ends[-1:]),
            self.d,
            scores=lambda u: log(self.points[np.searchsorted(ends, u[:, 0] * ends[-1])]),
            moments={p: moment / ends[-1] for p, moment in self.marginal.table.moments.items()},
            jumps=Cloud(self.points, self.masses),
        )
