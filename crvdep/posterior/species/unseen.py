"""The jumps that brought no observation, sorted into cells in each of which they are alike.

Their intensity is a e^(−u·v) ρ(dv). What is asked of a cell is a moment E (wᵢvᵢ)ᵖ, summed over the groups or
over the cells. For mᵢ further observations and the total mass Tᵢ, a jump expects wᵢvᵢ hits, with wᵢ = mᵢ/Tᵢ.
Every log u is finite: a group with no data is at `UNEXPOSED`.
"""

from typing import Protocol

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.logarithms import LOG_ZERO, exp, log, log_sum
from ..latent.kernels import PointKernel
from ..latent.nodes import Latent, Needs, Nodes
from ..latent.patterns import Patterns
from ..latent.sharp_peaks import RESOLUTION
from ..latent.subsets import Subsets

#: The slope of a moment from the power 1 to this one gives E[v log v].
ABOVE_ONE = 1 + 1e-5

_POWERS = 0, 1, 2, ABOVE_ONE  # the first gives the chance of a miss; only the others may be asked for
_MOST_LOG_MOMENT = 300  # so that its square is still a float
_COUNTS = Patterns(np.array(_POWERS)[:, None])  # the formula for a chance holds at a fractional count too


class UnseenCells(Protocol):
    #: The expected number of jumps in each.
    rates: Array

    def by_cell(self, power: float, log_w: Array) -> Array:
        """Σᵢ E (wᵢvᵢ)ᵖ, for a jump of each cell."""

    def by_group(self, power: float, log_w: Array, rates: Array) -> Array:
        """For each group, E Σ (wᵢvᵢ)ᵖ over all the jumps, if each cell expects `rates` of them."""

    def draw(self, cells: Integers, rng: np.random.Generator) -> Array:
        """The logarithm of a jump from each of these cells, with a column for each group."""


def unseen_cells(latent: Latent, needs: Needs, log_u: Array, a: float) -> UnseenCells:
    # These jumps have no counts. But a node stands for all the sizes near it, so the nodes must lie close.
    needs = needs._replace(most=RESOLUTION)
    if isinstance(latent, Subsets):
        return _InSubsets(latent, latent.alone.nodes(needs), log_u, a)
    return _AtNodes(latent.nodes(needs), log_u, a)


class _AtNodes:
    """A cell is a node. Given no event, E vᵖ is p!/uᵖ times the chance of p events over that of none."""

    def __init__(self, nodes: Nodes, log_u: Array, a: float) -> None:
        self.nodes = nodes
        self.log_u = log_u
        logs = np.empty((len(_POWERS), len(log_u), len(nodes.log_masses)))
        for kernel, groups in nodes.alike:
            # The groups go on the axis of the batch, so that each has its own chances and not their product.
            logs[:, groups] = kernel.log_chances(log_u[None, groups], _COUNTS)
        self.rates = a * exp(nodes.log_masses + logs[0].sum(axis=0))
        # From the log-chance of p events to log E[(uv)ᵖ | no event].
        # The floor lies above LOG_ZERO, so that where a miss has no chance, 0/0 comes out as 0 and not 1.
        logs += _COUNTS.log_factorials[:, None, None] - logs[0].clip(LOG_ZERO / 10)
        self.log_moments = dict(zip(_POWERS, logs, strict=True))

    def _moments(self, power: float, log_w: Array) -> Array:
        logs = self.log_moments[power] + power * (log_w - self.log_u)[:, None]
        return exp(np.minimum(logs, _MOST_LOG_MOMENT))

    def by_cell(self, power: float, log_w: Array) -> Array:
        return self._moments(power, log_w).sum(axis=0)

    def by_group(self, power: float, log_w: Array, rates: Array) -> Array:
        return self._moments(power, log_w) @ rates

    def draw(self, cells: Integers, rng: np.random.Generator) -> Array:
        return self.nodes.draw(cells, np.zeros((len(cells), len(self.log_u))), self.log_u, rng)


class _InSubsets:
    """A cell is a subset of the groups and one size of jump, which all its members share."""

    def __init__(self, subsets: Subsets, sizes: Nodes, log_u: Array, a: float) -> None:
        assert isinstance(sizes.kernels[0], PointKernel)
        self.log_x = sizes.kernels[0].log_x
        self.members = 1.0 * subsets.members
        self.log_members = log(self.members)
        log_misses = -exp(log_sum(self.log_members + log_u, 1)[:, None] + self.log_x)
        self.rates = (a * subsets.weights[:, None] * exp(sizes.log_masses + log_misses)).ravel()

    def by_cell(self, power: float, log_w: Array) -> Array:
        return (self.members @ self._moments(power, log_w)).ravel()

    def _moments(self, power: float, log_w: Array) -> Array:
        return exp(np.minimum(power * (log_w[:, None] + self.log_x), _MOST_LOG_MOMENT))

    def by_group(self, power: float, log_w: Array, rates: Array) -> Array:
        return np.vecdot(self.members.T @ rates.reshape(len(self.members), -1), self._moments(power, log_w))

    def draw(self, cells: Integers, rng: np.random.Generator) -> Array:
        subset, node = np.divmod(cells, len(self.log_x))
        return self.log_x[node, None] + self.log_members[subset]
