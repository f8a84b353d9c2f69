"""The probability of a partition into species is an integral over one exposure uᵢ for each group.

This is its integrand: Π uᵢ^(nᵢ−1)/Γ(nᵢ) · e^(−aψ(u)) · Π a τ_q(u), over the species' patterns of counts q.
"""

import math
from collections.abc import Callable

import numpy as np

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON
from ...marginals.counts import Counts
from ...models.base import Model
from ...models.latent.base import Patterns, log_factorials

_SLACKS = np.r_[1, 4, 16, 2.0 ** np.arange(5, 1000)]  # few, because some families' nodes are dear
_IDLE = 12  # so many e-folds below a typical jump's reciprocal, a smaller exposure needs no other nodes


class Partition:
    """The integrand in x = log u, for the distinct patterns q and the number of species with each.

    A group with no data has uᵢ = 0. To predict one, make it the `guest`: its uᵢ is then the time of its first
    observation, and is integrated over as well. The latent nodes are laid about the `centre`.
    """

    def __init__(
        self,
        model: Model,
        q: Integers,
        copies: Integers,
        centre: Array | None = None,
        guest: int | None = None,
    ) -> None:
        self.model, self.latent, self.q, self.copies, self.guest = model, model.latent(), q, copies, guest
        self.n = n = copies @ q
        #: The groups that x has a column for.
        self.groups = np.union1d(np.nonzero(n)[0], [] if guest is None else [guest]).astype(int)
        guess = np.log(np.maximum(n[self.groups], 1) / (model.a * model.marginal.m1))
        self.centre = guess if centre is None else centre
        self._constant = copies @ (math.log(model.a) + log_factorials(q)) - log_factorials(n[n > 0] - 1)
        self._patterns: dict[tuple[int, float], Callable[[Array], Patterns]] = {}

    def about(self, centre: Array) -> "Partition":
        return Partition(self.model, self.q, self.copies, centre, self.guest)

    def with_guest(self, guest: int, order: int) -> "Partition":
        """The others stay at their centre, and the guest goes to its likeliest time."""
        joined = Partition(self.model, self.q, self.copies, guest=guest)
        centre = joined.centre.copy()
        centre[joined.groups != guest] = self.centre
        for reach in (15, 0.9):
            line = centre + np.outer(np.linspace(-reach, reach, 13), joined.groups == guest)
            centre = line[joined.about(centre).at(line, order)[0].argmax()]
        return joined.about(centre)

    def counts(self, order: int, slack: float) -> Counts:
        exposure = np.zeros(self.model.d)
        exposure[self.groups] = np.exp(bounded := self.centre.clip(-300, 300))
        slack += np.abs(self.centre - bounded).max()
        return Counts(exposure, tuple(self.q.max(axis=0) + 3), order, slack)

    def log_exposures(self, x: Array) -> Array:
        log_u = np.full((len(x), self.model.d), -np.inf)
        log_u[:, self.groups] = x
        return log_u

    def slacks(self, x: Array) -> Array:
        """Points at like distances from the centre share their latent nodes."""
        least = np.minimum(self.centre, math.log(self.model.marginal.m1 / self.model.marginal.m2)) - _IDLE
        return _SLACKS[np.searchsorted(_SLACKS, np.abs(np.maximum(x, least) - self.centre).max(axis=1))]

    def _at(self, x: Array, order: int) -> tuple[Array, Array]:
        a, slacks = self.model.a, self.slacks(x)
        logs, loads = np.empty(len(x)), np.empty((len(x), self.model.d, len(self.q) + 1))
        for slack in np.unique(slacks):
            if (order, slack) not in self._patterns:
                self._patterns[order, slack] = self.latent.patterns(self.counts(order, slack), self.q)
            own = slacks == slack
            found = self._patterns[order, slack](self.log_exposures(x[own]))
            logs[own] = found.log_rates @ self.copies - a * found.psi
            loads[own] = np.concatenate([found.means.transpose(0, 2, 1), a * found.unseen[..., None]], axis=2)
        return logs + x @ self.n[self.groups] + self._constant, loads

    def at(self, x: Array, order: int) -> tuple[Array, Array]:
        """The log-integrand at each row, and the loads there, shape (rows, d, patterns + 1).

        A load is the mean of uᵢ times group i's mass of one species, or last of all the unseen ones.
        """
        logs, loads = self._at(x, order)
        if self.guest is not None:
            rate = self.totals(loads)[:, self.guest].clip(1e-300)
            logs, loads = logs + np.log(rate), loads[:, [self.guest]] / rate[:, None, None]
        return logs, loads

    def slope(self, x: Array, order: int) -> tuple[Array, Array]:
        """The log-integrand and its gradient, without the rate of a guest's first observation."""
        logs, loads = self._at(x, order)
        return logs, self.n[self.groups] - self.totals(loads)[:, self.groups]

    def totals(self, loads: Array) -> Array:
        return loads @ np.r_[self.copies, 1]

    def chances(self, loads: Array) -> Array:
        """From mean loads, those of the next observation: of the guest, or else of each group with data."""
        own = loads[self.groups] if self.guest is None else loads
        return own / self.totals(own)[:, None].clip(1e-300)

    def rounding(self, log_total: float) -> float:
        """The error in the logarithm of the integral that no rule removes."""
        size = 10 + np.abs(self.centre) @ self.n[self.groups] + abs(self._constant) + abs(log_total)
        return 8 * EPSILON * size + max(self.model.tolerance / 1000, 1e-14) * (10 + self.copies.sum())
