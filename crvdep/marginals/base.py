"""What every one-dimensional Lévy measure offers."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..numerics.arguments import POSITIVE, Range
from ..numerics.counts import Counts, Rates, point_mixture
from ..numerics.estimate import Array, Estimate
from ..numerics.special import log
from .rule import rule
from .table import Table


def with_error(values: Array, rtol: float) -> Any:
    """An `Estimate` for a single value, and the array itself for several."""
    return Estimate(float(values), float(rtol * abs(values))) if values.ndim == 0 else values


class Marginal(ABC):
    """The Lévy measure ρ₁ of one group: how many jumps of each size it has.

    Each method takes a number and gives an `Estimate`, or takes an array and gives an array.
    """

    #: Whether the density is analytic on (0, ∞), so that the trapezoid rule converges fast.
    smooth: ClassVar[bool] = False

    @property
    @abstractmethod
    def table(self) -> Table:
        """The measure in the form that the algorithms use."""

    def _density(self, x: Array) -> Array:
        return np.exp(self.table.log_intensity(np.log(x / self.table.axis.unit))) / x

    def _moment(self, p: float) -> Estimate:
        value = self.table.moment(p)
        return Estimate(value, 10 * self.table.rtol * value)

    def density(self, x: ArrayLike) -> Any:
        """The density of ρ₁ at x > 0."""
        return with_error(self._density(POSITIVE.array("x", x)), 10 * self.table.rtol)

    def tail(self, x: ArrayLike) -> Any:
        """U(x), the mass of the jumps larger than x > 0."""
        return with_error(self.table.tail(np.log(POSITIVE.array("x", x))), 10 * self.table.rtol)

    def inverse_tail(self, r: ArrayLike) -> Any:
        """U⁻¹(r), the size above which the jumps have mass r > 0. It is 0 beyond the total mass."""
        log_x = self.table.log_inverse(POSITIVE.array("r", r), polish=True)
        return with_error(np.exp(log_x), 10 * self.table.rtol * (1 + np.abs(log_x).clip(max=745)))

    def moment(self, p: float) -> Estimate:
        """∫ xᵖ ρ₁(dx). A power for which the integral diverges is refused."""
        return self._moment(Range(self.table.sigma, 100, "(]").real("p", p))

    @cached_property
    def m2(self) -> float:
        """M₂, the second moment, which nearly every formula needs."""
        return float(self._moment(2))

    def laplace(self, log_u: Array) -> tuple[Array, Array]:
        """ψ(u) = ∫ (1 − e⁻ᵘˣ) ρ₁ and u²τ₂(u) = ∫ (ux)² e⁻ᵘˣ ρ₁, from the logarithm of u."""
        psi = self.table.integrate_near(lambda y: np.where(y < -30, y, log(-np.expm1(-np.exp(y)))), -log_u)
        return psi, self.table.integrate_near(lambda y: 2 * y - np.exp(y), -log_u)

    def draw_masses(self, t: Array, size: int, rng: np.random.Generator) -> Array | None:
        """Exact draws, shape (size, len(t)), of the sum of the jumps of t·ρ₁; or None if there is no way."""
        return None

    def rule(self, counts: Counts) -> tuple[Array, Array]:
        """Log-sizes and log-masses that stand in for ρ₁ under the kernels of these counts."""
        return rule(self.table, counts)

    def count_rates(self, counts: Counts) -> Rates:
        """The rates at which the jumps of one group bring each number of events."""
        log_x, log_masses = self.rule(counts)
        return point_mixture(log_x[:, None], log_masses, counts)
