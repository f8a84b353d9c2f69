"""What every one-dimensional Lévy measure offers, computed from its table."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import POSITIVE, Range
from ..core.arrays import Array
from ..core.estimate import Estimate
from ..core.inheritance import drop_stale
from ..core.pickling import Cached
from .table import Table
from .tabulation import users_table

#: What a subclass with a density of its own must not inherit.
_CLOSED_FORMS = "table smooth tail inverse_tail moment _moment laplace draw_masses scaled"
_AGREEMENT = 1e-5  # a subclass's own tail may come from a rough quadrature; a wrong formula is further off
_CAUTION = 10  # the error reported for a value from a table, over the table's own
_UNDERFLOW = 745  # the smallest float is e⁻⁷⁴⁵


def with_error(values: Array, rtol: float) -> Estimate | Array:
    """An `Estimate` for a single value, and the array itself for several."""
    return Estimate(float(values), float(rtol * abs(values))) if values.ndim == 0 else values


class Marginal(Cached, ABC):
    """The Lévy measure ρ₁ of one group: how many jumps of each size it has.

    Each method takes a number and gives an `Estimate`, or takes an array and gives an array.

    A subclass defines `density`, for arrays or for one number, and the rest follows. It may have the
    attributes `support` and `scale`, which mean what they do in `MarginalFromDensity`. If it defines the
    other three methods too, they are checked against the density, from which the library always works.

    See Also
    --------
    MarginalFromDensity : The same, without a subclass.

    Examples
    --------
    >>> from crvdep import Marginal
    >>> class Beta(Marginal):
    ...     support = (0, 1)
    ...
    ...     def density(self, x):
    ...         return 2 * (1 - x) / x
    >>> beta = Beta()
    >>> beta.density(0.5), round(beta.moment(2), 12)
    (2.0, 0.333333333333)
    >>> round(beta.inverse_tail(beta.tail(0.5)), 9)
    0.5
    """

    # Whether the density is analytic on (0, ∞), so that the trapezoid rule converges fast.
    smooth: ClassVar[bool] = False
    # Whether it changes with a family's parameter, so that what is built on its table is seldom used again.
    slowly_varying: ClassVar[bool] = False

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        drop_stale(cls, Marginal, dict.fromkeys(_CLOSED_FORMS.split(), ("density",)))

    def __setattr__(self, name: str, value: object) -> None:
        # A subclass need not be frozen, and its table must follow it.
        for cached in ("table", "m1", "m2"):
            vars(self).pop(cached, None)
        super().__setattr__(name, value)

    @abstractmethod
    def density(self, x: ArrayLike) -> Estimate | Array:
        """The density of ρ₁.

        Parameters
        ----------
        x : float or array
            Positive.

        Returns
        -------
        Estimate or ndarray
        """

    def tail(self, x: ArrayLike) -> Estimate | Array:
        """U(x), the mass of the jumps larger than x.

        Parameters
        ----------
        x : float or array
            Positive.

        Returns
        -------
        Estimate or ndarray
        """
        log_x = np.log(POSITIVE.array("x", x))
        return with_error(self.table.tail(log_x), _CAUTION * self.table.rtol)

    def inverse_tail(self, r: ArrayLike) -> Estimate | Array:
        """U⁻¹(r), the size above which the jumps have mass r. It is 0 beyond the total mass.

        Parameters
        ----------
        r : float or array
            Positive.

        Returns
        -------
        Estimate or ndarray
        """
        log_x = self.table.log_inverse(POSITIVE.array("r", r), polish=True)
        magnification = 1 + np.abs(log_x).clip(max=_UNDERFLOW)  # the table's error is relative to log x
        return with_error(np.exp(log_x), _CAUTION * self.table.rtol * magnification)

    def moment(self, p: float) -> Estimate:
        r"""The moment :math:`\int x^p \rho_1(dx)`.

        Parameters
        ----------
        p : float
            At most 100.

        Returns
        -------
        Estimate

        Raises
        ------
        ValueError
            If the integral diverges.
        """
        orders = Range(self.table.sigma, 100, "(]")
        return self._moment(orders.real("p", p))

    def _moment(self, p: float) -> Estimate:
        value = self.table.moment(p)
        return Estimate(value, _CAUTION * self.table.rtol * value)

    @cached_property
    def table(self) -> Table:
        """The measure in the form that the algorithms use."""
        support = getattr(self, "support", (0, math.inf))
        scale = getattr(self, "scale", 1)
        table = users_table(self.density, support, scale)
        vars(self)["table"] = table  # the subclass's other methods may ask for it
        try:
            self._require_agreement(table)
        finally:
            del vars(self)["table"]
        return table

    def _require_agreement(self, table: Table) -> None:
        """Check a subclass's own methods against its density, at sizes in the bulk of the measure."""
        count = len(table.landmarks)
        sizes = np.exp(table.landmarks[count // 3 : -count // 4])
        levels = np.asarray(Marginal.tail(self, sizes))
        for name, points in (("tail", sizes), ("inverse_tail", levels), ("moment", (1, 2))):
            for x in points:
                own = float(getattr(self, name)(x))
                derived = getattr(Marginal, name)(self, x)
                if not abs(own - derived) <= _AGREEMENT * derived:
                    raise ValueError(
                        f"{name} and density of {type(self).__name__} describe different measures: "
                        f"{name}({x:.6g}) is {own:.9g}, but the density gives {derived:.9g}"
                    )

    @cached_property
    def m1(self) -> Estimate:
        """The mean, ∫ x ρ₁(dx)."""
        return self._moment(1)

    @cached_property
    def m2(self) -> float:
        """M₂, the second moment, which nearly every formula needs."""
        return float(self._moment(2))

    def laplace(self, log_u: Array) -> tuple[Array, Array]:
        """ψ(u) = ∫ (1 − e⁻ᵘˣ) ρ₁ and u²τ₂(u) = ∫ (ux)² e⁻ᵘˣ ρ₁, from the logarithm of u."""
        return self.table.laplace(log_u)

    def draw_masses(self, t: Array, size: int, rng: np.random.Generator) -> Array | None:
        """Exact draws, shape (size, len(t)), of the sum of the jumps of t·ρ₁; or None if there is no way."""
        return None

    def scaled(self, factor: float) -> "Marginal":
        """The measure of jumps `factor` times as large, up to a constant multiple."""
        return Tabulated(self.table.scaled(factor))


@dataclass(frozen=True, eq=False)
class Tabulated(Marginal):
    """The marginal that a family has computed for itself."""

    _table: Table

    def __repr__(self) -> str:
        return f"<marginal with mean {self.table.moments[1]:.6g} and second moment {self.m2:.6g}>"

    @property
    def table(self) -> Table:
        return self._table

    def density(self, x: ArrayLike) -> Estimate | Array:
        x = POSITIVE.array("x", x)
        inside = (self.table.axis.low < x) & (x < self.table.axis.high)
        return with_error(np.piecewise(x, [inside], [self._density_inside]), _CAUTION * self.table.rtol)

    def _density_inside(self, x: Array) -> Array:
        axis = self.table.axis
        return np.exp(self.table.log_intensity(axis.coordinate(np.log(x)))) / axis.dx_dz(x)
