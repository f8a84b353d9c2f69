"""The contract between a family of models and the measures of dependence."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..marginals.base import Marginal, with_error
from ..marginals.gamma import Gamma
from ..numerics.arguments import POSITIVE, Range, instance, store
from ..numerics.estimate import Array
from .cloud import Cloud
from .series import Series

GROUPS = Range(2, 10_000)
TOTAL_MASS = Range(1e-8, 1e8)


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(ABC):
    """A homogeneous completely random vector, with Lévy intensity a P₀(dx) ρ(dv).

    A family is a frozen dataclass that says what ρ is through three methods: `tail_of_sum`,
    `cross_moment` and `companions`. Every measure of dependence is written against those.

    Parameters
    ----------
    d : int in [2, 10000]
        The number of groups.
    a : float in [1e-8, 1e8]
        The total mass of the base measure. ρ does not contain it.
    marginal : Marginal
        The Lévy measure that every group has on its own.
    """

    d: int = 2
    a: float = 1.0
    marginal: Marginal = field(default=Gamma())

    #: The relative accuracy of `tail_of_sum`.
    tolerance: ClassVar[float] = 1e-12
    #: Whether the two groups of any pair can be swapped. Saying so only saves time.
    symmetric: ClassVar[bool] = False

    def __post_init__(self) -> None:
        store(self, d=GROUPS.integer("d", self.d), a=TOTAL_MASS.real("a", self.a))
        instance("marginal", self.marginal, Marginal, "Gamma()")

    def __repr__(self) -> str:
        own_first = sorted((f for f in fields(self) if f.init), key=lambda f: f.kw_only is True)
        shown = [f for f in own_first if getattr(self, f.name) != f.default]
        return f"{type(self).__name__}({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in shown)})"

    def sum_tail(self, s: ArrayLike) -> Any:
        """U₊(s), the mass of the jumps whose coordinates add up to more than s > 0."""
        return with_error(self._precise_sum_tail(POSITIVE.array("s", s)), 1000 * self.tolerance)

    def _precise_sum_tail(self, s: Array) -> Array:
        return self.tail_of_sum(s)

    @abstractmethod
    def tail_of_sum(self, s: Array) -> Array:
        """U₊ at an array of positive sizes. Errors count in proportion to s²."""

    @abstractmethod
    def cross_moment(self, i: int, j: int) -> float:
        """∫ vᵢ vⱼ ρ(dv) for two different groups."""

    @abstractmethod
    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        """What the other groups get when `group` has a jump of size x.

        `log_x` has shape (n,) and `u` holds uniforms, shape (n, d). The result is the logarithm of
        the other coordinates, in the order of their groups, shape (n, d − 1); −∞ is no jump.
        """

    def spread(self) -> float:
        """M₂ − M₁₁, averaged over pairs. A closed form keeps digits that this difference loses."""
        pairs = itertools.combinations(range(self.d), 2)
        return self.marginal.m2 - float(np.mean([self.cross_moment(i, j) for i, j in pairs]))

    def off_diagonal(self, cut: float) -> float | None:
        """∫ (‖v‖² − s²/d) ρ(dv) over the jumps with sum s > cut, or None to have it sampled."""
        return None

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None:
        """Exact draws of the masses of a set with aP₀(A) = t, or None to have the jumps summed."""
        return None

    def pair_laplace(
        self, log_u: Array, log_w: Array, groups: tuple[int, int], order: int
    ) -> tuple[Array, Array] | None:
        """ψ(u, w) and u·w·τ₁₁(u, w) of two groups, for u ≥ w, or None to have them sampled.

        `order` is the number of Gauss nodes that a panel of any quadrature should have.
        """
        return None

    def series(self) -> Series:
        """The way to draw this model's jumps."""
        return Series(self.marginal.table, self.d, self.companions)

    def cloud(self, size: int, *, depth: float = 0.0, seed: int = 0) -> Cloud:
        """A quasi-random stand-in for ρ; `size` is a power of two. See `Table.levels` for `depth`."""
        log_v, masses = self.series().log_cloud(sobol(size, self.d + 1, seed), depth)
        return Cloud(np.exp(log_v), masses)


def sobol(size: int, columns: int, seed: int) -> Array:
    from scipy.stats import qmc  # scipy.stats would double the time of `import crvdep`

    return qmc.Sobol(columns, rng=seed).random(size) + 2.0**-31
