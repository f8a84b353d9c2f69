"""Marginals that are tabulated as they are made."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import POSITIVE, store
from .base import Marginal, density_of, with_error
from .given_density import Density
from .table import Table
from .tabulation import SCALE, checked_support, users_table


@dataclass(frozen=True, eq=False)
class Tabulated(Marginal):
    """The marginal that a family has computed for itself."""

    _table: Table

    def __repr__(self) -> str:
        return f"<marginal with mean {self.table.moments[1]:.6g} and second moment {self.m2:.6g}>"

    @property
    def table(self) -> Table:
        return self._table

    def density(self, x: ArrayLike) -> Any:
        return density_of(self._table, x)


@dataclass(frozen=True, eq=False, init=False)
class MarginalFromDensity(Tabulated):
    """A marginal Lévy measure, from its density.

    The density may be singular at either end of its support. Its second moment must be finite, and
    it may grow at 0 no faster than :math:`x^{-1.99}`. Far below its typical size, it goes on as a power law.

    Parameters
    ----------
    density : function of x
        Written for arrays, which is faster, or for one number.
    support : (float, float)
        It is called only between these, of which the second may be infinite.
    scale : float in [1e-30, 1e30]
        The size of a typical jump, to within fifteen powers of ten. A peak narrower than 0.1% of its
        position can be missed, unless `scale` points at it.

    Raises
    ------
    ValueError
        If the density is negative, is nowhere positive, grows too fast at 0, or has no second moment.

    See Also
    --------
    Marginal : Its methods.

    Examples
    --------
    >>> beta_process = MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))
    >>> round(beta_process.moment(2), 12)
    0.333333333333
    """

    function: Callable[..., Any]
    support: tuple[float, float]
    scale: float

    def __init__(
        self, density: Callable[..., Any], *, support: tuple[float, float] = (0, math.inf), scale: float = 1
    ) -> None:
        store(self, function=density, support=checked_support(support), scale=SCALE.real("scale", scale))
        store(self, _table=users_table(density, support, scale))

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "density")
        return f"MarginalFromDensity({name}, support={self.support}, scale={self.scale})"

    def density(self, x: ArrayLike) -> Any:
        x = POSITIVE.array("x", x)
        inside, values = (self.support[0] < x) & (x < self.support[1]), np.zeros(x.shape)
        values[inside] = Density(self.function, "density")(x[inside])
        return with_error(values, 10 * self._table.rtol)
