"""A Lévy measure for two groups, from its density f.

The marginal has density ∫ f(x, y) dy, the summed jump ∫ f(x, s − x) dx, and M₂ − M₁₁ = ∬ (x − y)² f / 2.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import numpy as np

from ..core.arguments import store
from ..core.arrays import Array
from ..core.estimate import AccuracyError
from ..marginals.base import Marginal, Tabulated
from ..marginals.given_density import Density
from ..marginals.stretch import Stretch
from ..marginals.table import Table
from ..marginals.tabulation import SCALE, density_table
from ..numerics.conditional import ConditionalQuantile
from ..numerics.quadrature import gauss_panels, integrate
from .base import Model
from .plane import Plane

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

_AGREEMENT = 3e-8  # between two routes to a moment, for an index that is right to 1e-7
_ROWS_A_LANDMARK = 40  # of the law of a partner, which is interpolated between rows
_NODES_A_PANEL = 32  # in each row
_BELOW_LANDMARKS = 25  # how far down in log x those rows go, for the small jumps of a draw


def _stretched(
    density: Callable[..., Array | float], factor: float, x: Array | float, y: Array | float
) -> Array | float:
    return density(x / factor, y / factor) / factor**2


@dataclass(frozen=True, repr=False)
class FromDensity(Model):
    """Two groups, from the density of ρ on the positive quadrant. The published index is right to 1e-7.

    The density may be singular at the origin, and like a power on the axes. Its two marginals must be
    equal, with a finite second moment. A density puts no mass *on* the axes or the diagonal: for that,
    subclass `Model`.

    Parameters
    ----------
    density : function of x and y
        Written for arrays, which is much faster, or for two numbers.
    a : float in [1e-8, 1e8]
        The total mass of the base measure.
    scale : float in [1e-30, 1e30]
        The size of a typical jump, to within fifteen powers of ten. Away from the diagonal, a feature
        narrower than 2% of its position can be missed.

    Raises
    ------
    ValueError
        If the marginals differ, or have no second moment.
    AccuracyError
        If the density has mass too close to an axis, or a feature that is too narrow or too rough.

    See Also
    --------
    FromJumps : From a list of jumps.
    Model : For more groups.

    Examples
    --------
    >>> import numpy as np
    >>> from crvdep import FromDensity, wid
    >>> model = FromDensity(lambda x, y: np.exp(-x - y) * (1 + x + y) / (x + y) ** 2)
    >>> round(wid(model, definition="published"), 7)
    0.5403677
    """

    density: Callable[..., Array | float]
    scale: float = field(default=1.0, kw_only=True)
    d: int = field(default=2, init=False)
    marginal: Marginal = field(init=False, compare=False)

    _tested = True

    def __post_init__(self) -> None:
        store(self, scale=SCALE.real("scale", self.scale))
        table = self._table(lambda x: self._plane.marginal_density(x, 0), "the marginal of density")
        store(self, marginal=Tabulated(table))
        super().__post_init__()
        self._require_equal_marginals()
        if self._miss > _AGREEMENT:
            raise AccuracyError(
                f"two ways of integrating density differ by {self._miss:.0e}. Either it has mass closer to "
                "an axis than floats can follow, as a Lévy copula on gamma marginals does, or a feature that "
                "is too narrow or too rough. Use Clayton or FromJumps, or subclass Model"
            )

    @cached_property
    def _plane(self) -> Plane:
        return Plane(Density(self.density), self.scale)

    def _table(self, function: Callable[[Array], Array], name: str) -> Table:
        def density(x: Array) -> Array:
            return function(x.ravel()).reshape(x.shape)

        return density_table(density, name, Stretch(unit=self._plane.bulk), width=1.0, rtol=1e-10)

    @cached_property
    def _sums(self) -> Table:
        return self._table(self._plane.sum_density, "the summed jump of density")

    @cached_property
    def _spread(self) -> float:
        def outer(log_s: Array) -> Array:
            s = np.exp(log_s)
            return s**3 * self._plane.sum_density(s.ravel(), power=2).reshape(s.shape) / 2

        return integrate(outer, self._sums.landmarks, rtol=1e-9)

    def _require_equal_marginals(self) -> None:
        log_x, weights = gauss_panels(self.marginal.table.landmarks, 6)
        x = np.exp(log_x)
        first, second = (self._plane.marginal_density(x, group) for group in (0, 1))
        gaps = weights * x**3 * np.abs(first - second)  # in the second moment
        if gaps.sum() > _AGREEMENT * self.marginal.m2:
            k = gaps.argmax()
            raise ValueError(
                f"density must have equal marginals, but at {x[k]:.4g} the first has density {first[k]:.9g} "
                f"and the second {second[k]:.9g}"
            )

    @cached_property
    def _miss(self) -> float:
        """The sum and the marginal slice the plane differently, so their moments check one another."""
        mean_miss = self._sums.moments[1] / (2 * self.marginal.m1) - 1
        second_miss = (self._sums.moments[2] + 2 * self._spread) / (4 * self.marginal.m2) - 1
        return max(abs(mean_miss), abs(second_miss))

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return max(self._miss, 1e-9)

    @property
    def symmetric(self) -> bool:  # type: ignore[override]
        return self._plane.symmetric

    def tail_of_sum(self, s: Array) -> Array:
        return self._sums.tail(np.log(s))

    def cross_moment(self, i: int, j: int) -> float:
        return self.marginal.m2 - self._spread

    def spread(self) -> float:
        return self._spread

    @cached_property
    def _quantiles(self) -> list[ConditionalQuantile]:
        """The law of log(y/x) given log x, for each group as the leader."""
        landmarks = self.marginal.table.landmarks
        marks = np.r_[landmarks[0] - _BELOW_LANDMARKS, landmarks]
        log_x = np.interp(np.arange(0, len(marks) - 1, 1 / _ROWS_A_LANDMARK), np.arange(len(marks)), marks)
        rules = (self._plane.rule(log_x, group, np.empty(0), _NODES_A_PANEL) for group in (0, 1))
        return [ConditionalQuantile(log_x, *rule) for rule in rules]

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        return (log_x + self._quantiles[group](log_x, u[:, 0]))[:, None]

    def scaled(self, factor: float) -> Self:
        return replace(self, density=partial(_stretched, self.density, factor), scale=self.scale * factor)

    def latent(self) -> "Latent":
        from ..posterior.latent.families import density_latent

        return density_latent(self.marginal.table, self._plane)
