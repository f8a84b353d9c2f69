"""The probability of a partition into species is an integral over one exposure uᵢ for each group.

This is its integrand, with a factor for each species' pattern of counts q (James, Lijoi and Prünster, 2009):

    Π uᵢ^(nᵢ−1)/Γ(nᵢ) · e^(−aψ(u)) · Π a τ_q(u),       τ_q(u) = ∫ Π vᵢ^qᵢ e^(−u·v) ρ(dv).
"""

import math
from collections.abc import Callable

import numpy as np

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON
from ...models.base import Model
from ..counts.posterior import rate_error
from ..latent.base import Patterns, log_factorials
from ..latent.counts import Counts

_SLACKS = np.r_[1, 4, 16, 2.0 ** np.arange(5, 1000)]  # few, because some families' nodes are dear
_NEGLIGIBLE = 12  # so many e-folds below a typical jump's reciprocal, a smaller exposure needs no other nodes
_FARTHEST = 300  # in log u: a float still holds the square of such an exposure
_SEARCH_REACHES = (15, 0.9)  # in log u: a wide grid, and then a fine one about its best point
_SEARCH_POINTS = 13  # in each; the result need only be near the peak


def distinct_patterns(table: Integers) -> tuple[Integers, Integers, Integers]:
    """The distinct patterns of the species that were seen, that of each of those, and their frequencies."""
    return np.unique(table.T[table.any(axis=0)], axis=0, return_inverse=True, return_counts=True)


class Partition:
    """The integrand in x = log u, for the distinct patterns q and the number of species with each.

    A group with no data has uᵢ = 0. To predict one, make it the `new_group`: its uᵢ is then the time of its
    first observation, and is integrated over as well. The latent nodes are laid about the `centre`.
    """

    def __init__(
        self,
        model: Model,
        q: Integers,
        frequency: Integers,
        centre: Array | None = None,
        new_group: int | None = None,
    ) -> None:
        self.model = model
        self.latent = model.latent()
        self.q = q
        self.frequency = frequency
        self.new_group = new_group
        self.n = frequency @ q
        #: The groups that x has a column for.
        self.groups = np.flatnonzero(self.n)
        if new_group is not None:
            self.groups = np.union1d(self.groups, [new_group])
        if centre is None:  # where the prior expects as many observations as there are
            centre = np.log(np.maximum(self.n[self.groups], 1) / (model.a * model.marginal.m1))
        self.centre: Array = centre
        log_gammas = log_factorials(self.n[self.n > 0] - 1)
        self._log_constant = frequency @ (math.log(model.a) + log_factorials(q)) - log_gammas
        self._patterns: dict[tuple[int, float], Callable[[Array], Patterns]] = {}

    def about(self, centre: Array) -> "Partition":
        return Partition(self.model, self.q, self.frequency, centre, self.new_group)

    def with_new_group(self, group: int, order: int) -> "Partition":
        """The others stay at their centre, and the new group goes to its likeliest time."""
        joined = Partition(self.model, self.q, self.frequency, new_group=group)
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
        return Counts(exposure, tuple(self.q.max(axis=0) + 3), order, slack)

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

    def _patterns_at(self, x: Array, order: int, slack: float) -> Patterns:
        if (order, slack) not in self._patterns:
            self._patterns[order, slack] = self.latent.patterns(self.counts(order, slack), self.q)
        return self._patterns[order, slack](self.log_exposures(x))

    def _observed_at(self, x: Array, order: int) -> tuple[Array, Array]:
        """As `at`, but without the first observation of a new group."""
        a = self.model.a
        slacks = self.slacks(x)
        logs = np.empty(len(x))
        loads = np.empty((len(x), self.model.d, len(self.q) + 1))
        for slack in np.unique(slacks):
            rows = slacks == slack
            found = self._patterns_at(x[rows], order, slack)
            logs[rows] = found.log_rates @ self.frequency - a * found.psi
            loads[rows, :, :-1] = found.means.transpose(0, 2, 1)
            loads[rows, :, -1] = a * found.unseen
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

    def slope(self, x: Array, order: int) -> tuple[Array, Array]:
        """The log-integrand and its gradient, without the rate of a new group's first observation."""
        logs, loads = self._observed_at(x, order)
        return logs, self.n[self.groups] - self.totals(loads)[:, self.groups]

    def totals(self, loads: Array) -> Array:
        """The sums over all the species, seen and unseen."""
        return loads @ np.r_[self.frequency, 1]

    def chances(self, loads: Array) -> Array:
        """From mean loads, those of the next observation: of the new group, or else of each with data."""
        if self.new_group is None:
            loads = loads[self.groups]
        return loads / self.totals(loads)[:, None].clip(1e-300)

    def rounding(self, log_total: float) -> float:
        """The error in the logarithm of the integral that no rule removes."""
        magnitude = 10 + np.abs(self.centre) @ self.n[self.groups] + abs(self._log_constant) + abs(log_total)
        return 8 * EPSILON * magnitude + rate_error(self.model) * (10 + self.frequency.sum())
