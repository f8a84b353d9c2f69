"""The probability of a partition into species is an integral over one exposure uᵢ for each group.

This is its integrand, with a factor for each species' pattern of counts q (James, Lijoi and Prünster, 2009):

    Π uᵢ^(nᵢ−1)/Γ(nᵢ) · e^(−aψ(u)) · Π a τ_q(u),       τ_q(u) = ∫ Π vᵢ^qᵢ e^(−u·v) ρ(dv).
"""

import math

import numpy as np

from ...core.arrays import Array
from ...core.estimate import EPSILON
from ...models.base import Model
from ..counts.posterior import rate_error
from ..latent.base import log_factorials
from ..latent.counts import Counts
from .integrand import positive
from .loads import Factor, PatternTable, factor

_SLACKS = np.r_[1, 4, 16, 2.0 ** np.arange(5, 1000)]  # few, because some families' nodes are dear
_NEGLIGIBLE = 12  # so many e-folds below a typical jump's reciprocal, a smaller exposure needs no other nodes
_FARTHEST = 300  # in log u: a float still holds the square of such an exposure
_SEARCH_REACHES = (15, 0.9)  # in log u: a wide grid, and then a fine one about its best point
_SEARCH_POINTS = 13  # in each; the result need only be near the peak


class Partition:
    """The integrand in x = log u, on latent nodes that resolve every peak.

    A group with no data has uᵢ = 0. To predict one, make it the `new_group`: its uᵢ is then the time of its
    first observation, and is integrated over as well. The latent nodes are laid about the `centre`.
    """

    def __init__(
        self, model: Model, table: PatternTable, centre: Array | None = None, new_group: int | None = None
    ) -> None:
        self.model = model
        self.latent = model.latent()
        self.table = table
        self.new_group = new_group
        self.n = table.n
        #: The groups that x has a column for.
        self.groups = np.flatnonzero(self.n)
        if new_group is not None:
            self.groups = np.union1d(self.groups, [new_group])
        if centre is None:  # where the prior expects as many observations as there are
            centre = np.log(np.maximum(self.n[self.groups], 1) / (model.a * model.marginal.m1))
        self.centre: Array = centre
        log_gammas = log_factorials(self.n[self.n > 0] - 1)
        self._log_constant = table.copies @ (math.log(model.a) + log_factorials(table.q)) - log_gammas
        self._factors: dict[tuple[int, float], Factor] = {}

    def about(self, centre: Array) -> "Partition":
        return Partition(self.model, self.table, centre, self.new_group)

    def with_new_group(self, group: int, order: int) -> "Partition":
        """The others stay at their centre, and the new group goes to its likeliest time."""
        joined = Partition(self.model, self.table, new_group=group)
        is_new = joined.groups == group
        centre = joined.centre.copy()
        centre[~is_new] = self.centre
        for reach in _SEARCH_REACHES:
            line = centre + np.outer(np.linspace(-reach, reach, _SEARCH_POINTS), is_new)
            logs, _ = joined.about(centre).at(line, order)
            centre = line[logs.argmax()]
        return joined.about(centre)

    def counts(self, order: int, slack: float) -> Counts:
        """What the latent nodes must be good for, within `slack` of the centre."""
        bounded = self.centre.clip(-_FARTHEST, _FARTHEST)
        exposure = np.zeros(self.model.d)
        exposure[self.groups] = np.exp(bounded)
        slack += np.abs(self.centre - bounded).max()
        return Counts(exposure, self.table.shape, order, slack)

    def log_exposures(self, x: Array) -> Array:
        """With a column for every group."""
        log_u = np.full((len(x), self.model.d), -np.inf)
        log_u[:, self.groups] = x
        return log_u

    def slacks(self, x: Array) -> Array:
        """Each point's distance from the centre, rounded up so that many points share their latent nodes."""
        reciprocal_jump = self.model.marginal.m1 / self.model.marginal.m2
        least = np.minimum(self.centre, math.log(reciprocal_jump)) - _NEGLIGIBLE
        distances = np.abs(np.maximum(x, least) - self.centre).max(axis=1)
        return _SLACKS[np.searchsorted(_SLACKS, distances)]

    def _factor(self, order: int, slack: float) -> Factor:
        if (order, slack) not in self._factors:
            self._factors[order, slack] = factor(
                self.latent, self.counts(order, slack), self.table, self.model.a
            )
        return self._factors[order, slack]

    def _observed_at(self, x: Array, order: int) -> tuple[Array, Array]:
        """As `at`, but without the first observation of a new group."""
        slacks = self.slacks(x)
        logs = np.empty(len(x))
        loads = np.empty((len(x), self.model.d, len(self.table.q) + 1))
        for slack in np.unique(slacks):
            rows = slacks == slack
            logs[rows], loads[rows] = self._factor(order, slack).loads(self.log_exposures(x[rows]))
        return logs + x @ self.n[self.groups] + self._log_constant, loads

    def at(self, x: Array, order: int) -> tuple[Array, Array]:
        """The log-integrand at each row, and the loads there, shape (rows, d, patterns + 1).

        A load is the mean of uᵢ times group i's mass of one species, or last of all the unseen ones.
        With a new group, the loads are those of that group alone, over their total.
        """
        logs, loads = self._observed_at(x, order)
        if self.new_group is None:
            return logs, loads
        first_rate = self.totals(loads)[:, self.new_group].clip(1e-300)
        return logs + np.log(first_rate), loads[:, [self.new_group]] / first_rate[:, None, None]

    def curvature(self, order: int) -> Array:
        """At the centre, without the rate of a new group's first observation."""
        found = self._factor(order, _SLACKS[0]).derivatives(self.log_exposures(self.centre[None])[0])
        return positive(found.curvature[np.ix_(self.groups, self.groups)], self.n)

    def totals(self, loads: Array) -> Array:
        """The sums over all the species, seen and unseen."""
        return loads @ np.r_[self.table.copies, 1]

    def chances(self, loads: Array) -> Array:
        """From mean loads, those of the next observation: of the new group, or else of each with data."""
        if self.new_group is None:
            loads = loads[self.groups]
        return loads / self.totals(loads)[:, None].clip(1e-300)

    def rounding(self, log_total: float) -> float:
        """The error in the logarithm of the integral that no rule removes."""
        magnitude = 10 + np.abs(self.centre) @ self.n[self.groups] + abs(self._log_constant) + abs(log_total)
        return 8 * EPSILON * magnitude + rate_error(self.model) * (10 + self.table.copies.sum())
