"""Compound random measures with any directing measure and any scores.

If U₀ is the tail of the directing measure, and the mᵢ are scores, the marginal has the tail
U(x) = E U₀(x/m₁), and the summed jump U₊(s) = E U₀(s/Σmᵢ).
Both are convolutions on a lattice of log-sizes.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from ..core.arguments import instance, store
from ..core.arrays import Array
from ..core.estimate import AccuracyError
from ..marginals.atomic import AtomicMarginal
from ..marginals.base import Marginal, Tabulated
from ..marginals.given_density import Density, InfiniteMoment
from ..marginals.product import Product, law_on_lattice, product_table
from ..marginals.stretch import Stretch
from ..marginals.table import Table
from ..marginals.tabulation import SCALE, density_table
from ..numerics.laws import as_law
from .base import Model, directed_series
from .jump_series import JumpSeries

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent


def _score_table(scores: object) -> Table:
    law = as_law("scores", scores, "scipy.stats.lognorm(0.5)")
    if law.support[0] < 0:
        raise ValueError(f"scores must be positive, got a law whose support is {law.support}")
    # The search for the bulk of x²·pdf starts here: the median of a skewed law may lie far below that bulk.
    scale = SCALE.real("the 99.9999% point of scores", law.isf(1e-6))
    try:
        table = density_table(Density(law.pdf), "scores", Stretch(*law.support, scale), width=0.1, rtol=1e-8)
    except InfiniteMoment:
        raise ValueError(
            "scores must have a finite variance, with room to spare: their tail is too heavy"
        ) from None
    if abs(table.mass - 1) > 1e-6:
        raise AccuracyError(f"the density of scores integrates to {table.mass:.7g}; try a less extreme law")
    return table


@dataclass(frozen=True, repr=False)
class GeneralCompound(Model):
    r"""Every group rescales the same jumps by its own scores. The published index is right to 0.0001.

    .. math::

        v = J \, (m_1, \dots, m_d)

    The scores :math:`m_i` are independent. The marginal follows from their law and the measure of J.

    Parameters
    ----------
    directing : Marginal
        The Lévy measure of the common jumps.
    scores : continuous SciPy distribution
        Positive, with a finite variance.
    d, a
        As for `Model`.

    Raises
    ------
    TypeError
        If `directing` has no density, or `scores` is not a continuous law.
    ValueError
        If the scores can be negative, or their tail is too heavy.
    AccuracyError
        If the scores or `directing` are too narrow to be tabulated.

    See Also
    --------
    Compound : Gamma scores with a gamma marginal: faster, and with more digits.

    References
    ----------
    Griffin and Leisen (2017). Compound random measures and their use in Bayesian non-parametrics. Journal
    of the Royal Statistical Society B 79(2), 525–545.

    Examples
    --------
    >>> from scipy import stats
    >>> from crvdep import Gamma, GeneralCompound, wid
    >>> round(wid(GeneralCompound(Gamma(), stats.lognorm(0.5)), definition="published"), 4)
    0.8072
    """

    directing: Marginal
    scores: object
    marginal: Product = field(init=False, compare=False)

    tolerance = 2e-6
    symmetric = True
    _tested = True

    def __post_init__(self) -> None:
        instance("directing", self.directing, Marginal, "Gamma()")
        if isinstance(self.directing, AtomicMarginal):
            raise TypeError(f"directing must have a density, got {self.directing!r}")
        scores = _score_table(self.scores)
        table = product_table(self.directing.table, law_on_lattice(scores))
        store(self, marginal=Product(table, self.directing, Tabulated(scores)))
        super().__post_init__()

    @cached_property
    def _sums(self) -> Table:
        summed_scores = law_on_lattice(self.marginal.scores.table).sum_of(self.d)
        return product_table(self.directing.table, summed_scores)

    def tail_of_sum(self, s: Array) -> Array:
        return self._sums.tail(np.log(s))

    def cross_moment(self, i: int, j: int) -> float:
        return self.directing.m2 * self.marginal.scores.m1**2

    def spread(self) -> float:
        return self.directing.m2 * (self.marginal.scores.m2 - self.marginal.scores.m1**2)

    def latent(self) -> "Latent":
        from ..posterior.latent.families import scored_latent

        return scored_latent(self.directing.table, self.marginal.scores.table, self.marginal.table)

    def scaled(self, factor: float) -> Self:
        return replace(self, directing=self.directing.scaled(factor))

    def series(self) -> JumpSeries:
        table = self.marginal.scores.table
        # The log of the score that is exceeded with the chance u. The table's mass is 1 only to six digits.
        return directed_series(self, self.directing, lambda u: table.log_inverse(table.mass * u))
