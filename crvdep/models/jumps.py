"""A finite Lévy measure, from a list of jumps."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Range, paired, store
from ..core.arrays import Array
from ..marginals.atomic import AtomicMarginal, AtomicTable
from ..marginals.base import Marginal
from ..numerics.logarithms import log
from .base import GROUPS, Model
from .cloud import Cloud
from .jump_series import DirectedSeries, JumpSeries

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

_ENTRIES = Range(0, 1e60)  # so that products of several stay floats
_MOST_COUNTED_JUMPS = 32  # an exact draw counts the copies of each; of more jumps, most have none
_MOST_POISSON_MEAN = 1e18  # NumPy's counts are 64-bit integers


def _require_equal(first: AtomicTable, other: AtomicTable, group: int) -> None:
    """Compare the sums of the largest jumps up to each mass, which forgives rounding in either input."""
    levels = np.r_[np.cumsum(first.masses), np.cumsum(other.masses)]
    one, two = first.integrated_inverse(levels), other.integrated_inverse(levels)
    differ = np.abs(one - two) > 1e-9 * (one + two)
    if differ.any():
        k = np.where(differ, levels, np.inf).argmin()
        raise ValueError(
            f"points must have equal marginals, but the largest jumps, up to mass {levels[k]:.12g}, have a "
            f"first moment of {one[k]:.12g} in column 0 and {two[k]:.12g} in column {group}"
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
    >>> from crvdep import FromJumps, levy_distance
    >>> print(levy_distance(FromJumps([[2, 1], [1, 2]], [0.5, 0.5])))
    1.0
    """

    points: ArrayLike
    masses: ArrayLike
    d: int = field(init=False)
    marginal: Marginal = field(init=False)

    _tested = True

    def __post_init__(self) -> None:
        points = _ENTRIES.array("points", self.points)
        masses = _ENTRIES.array("masses", self.masses)
        if points.ndim != 2 or not GROUPS.holds(points.shape[1]) or masses.shape != points.shape[:1]:
            raise ValueError(
                f"points must have shape (n, d) with d in {GROUPS}, and masses shape (n,), got "
                f"{points.shape} and {masses.shape}"
            )
        paired(points=self.points, masses=self.masses)
        kept = (masses > 0) & points.any(axis=1)  # the origin is not part of a Lévy measure
        points, masses = points[kept], masses[kept]
        if not masses @ points.max(axis=1) ** 2 > 1e-200:
            raise ValueError("points must hold a jump other than 0 that has a positive mass, got none")
        points.flags.writeable = masses.flags.writeable = False
        first = AtomicTable(points[:, 0], masses)
        for group in range(1, points.shape[1]):
            _require_equal(first, AtomicTable(points[:, group], masses), group)
        store(self, points=points, masses=masses, d=points.shape[1], marginal=AtomicMarginal(first))
        super().__post_init__()

    @property
    def _jumps(self) -> Cloud:
        return Cloud(np.asarray(self.points), np.asarray(self.masses))

    def __repr__(self) -> str:
        return f"FromJumps(<{len(self._jumps.masses)} jumps in {self.d} groups>, a={self.a})"

    def tail_of_sum(self, s: Array) -> Array:
        return self._jumps.sum_tail(s)

    def cross_moment(self, i: int, j: int) -> float:
        points, masses = self._jumps
        return float(masses @ (points[:, i] * points[:, j]))

    @cached_property
    def _spread(self) -> float:
        points, masses = self._jumps
        shifted = points - points[:, :1]  # so that a jump on the diagonal has a variance of exactly 0
        return float(masses @ shifted.var(axis=1, ddof=1))

    def spread(self) -> float:
        return self._spread

    def mean_jumps(self) -> tuple[Array, Array]:
        points, masses = self._jumps
        return points.mean(axis=1), masses

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None:
        points, masses = self._jumps
        if len(masses) > _MOST_COUNTED_JUMPS or t * masses.max() > _MOST_POISSON_MEAN:
            return None
        return rng.poisson(t * masses, (size, len(masses))) @ points

    def latent(self) -> "Latent":
        from ..posterior.latent.families import listed_latent

        return listed_latent(*self._jumps)

    def scaled(self, factor: float) -> Self:
        return replace(self, points=factor * self._jumps.points)

    def series(self) -> JumpSeries:
        # Directing jumps of size 1, each of which picks a row as its scores.
        points, masses = self._jumps
        cumulative = np.cumsum(masses)
        total = cumulative[-1]
        return _ListedSeries(
            AtomicTable(np.ones(1), cumulative[-1:]),
            self.d,
            scores=lambda u: log(points[np.searchsorted(cumulative, u[:, 0] * total)]),
            moments={p: moment / total for p, moment in self.marginal.table.moments.items()},
            jumps=self._jumps,
        )
