"""A marginal from a user's density, which is tabulated at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import ArrayLike

from ..core.arguments import store
from ..core.arrays import Array
from .base import Tabulated
from .given_density import Density, sound
from .tabulation import users_table

__all__ = ["MarginalFromDensity", "Tabulated"]  # stored pickles look for both here


@dataclass(frozen=True, eq=False, init=False)
class MarginalFromDensity(Tabulated):
    """A marginal Lévy measure, from its density.

    The density may be singular at either end of its support. Its second moment must be finite, and
    it may grow at 0 no faster than :math:`x^{-1.99}`. Far below its typical size, it goes on as a power law.
    At a singular end b, write the distance as ``b - x``: the rounding in ``1 - x / b`` costs digits, which
    shows in every `.error`, and a steep singularity is then refused.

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
    >>> from crvdep import MarginalFromDensity
    >>> beta_process = MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))
    >>> round(beta_process.moment(2), 12)
    0.333333333333
    """

    function: Callable[..., ArrayLike]
    support: tuple[float, float]
    scale: float

    def __init__(
        self,
        density: Callable[..., ArrayLike],
        *,
        support: tuple[float, float] = (0, math.inf),
        scale: float = 1,
    ) -> None:
        table = users_table(density, support, scale)
        store(self, function=density, support=(table.axis.low, table.axis.high), scale=table.axis.unit)
        store(self, _table=table)

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", "density")
        return f"MarginalFromDensity({name}, support={self.support}, scale={self.scale})"

    def _density_inside(self, x: Array) -> Array:
        return sound("density", Density(self.function)(x), x)
