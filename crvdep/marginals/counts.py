"""The rate at which jumps bring each pattern of Poisson counts, by quadrature in logarithms.

A jump v brings the counts q at the rate e^q·c(q), with c(q) = ∫ Π (vᵢ^qᵢ / qᵢ!) e^(−e·v) ρ(dv). These rates
add up, over q ≠ 0, to ψ(e). A kernel holds one group's factor: a row for each node, a column for each qᵢ.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array
from ..core.estimate import AccuracyError
from ..numerics.logarithms import log, log_product
from ..numerics.quadrature import graded

_MOST_NODES = 10_000  # in memory at a time
_MOST_PANELS = 20_000


class Counts(NamedTuple):
    """What is wanted: c(q) for all q in an array of this shape, with `order` Gauss nodes to a panel."""

    exposure: Array
    shape: tuple[int, ...]
    order: int
    #: The exposures may be off by a factor of e^slack.
    slack: float = 0.0
    #: The nodes need not resolve the peak of more events than this.
    resolution: float = math.inf

    @property
    def most(self) -> float:
        """The number of events whose peak the nodes must resolve."""
        return min(sum(self.shape), self.resolution)


class PatternRates(NamedTuple):
    """ψ(e), and log c(q). The entry at q = 0 is not used."""

    total: float
    logs: Array


def log_hit(log_miss: Array) -> Array:
    """The log-chance that a jump brings an event, from the log-chance that it brings none."""
    return log(-np.expm1(np.minimum(log_miss, 0)))


def mixture(log_masses: Array, kernels: Sequence[Array]) -> PatternRates:
    """The rates when the groups are independent at each node."""
    if len(log_masses) > _MOST_NODES:
        cut = len(log_masses) // 2
        one, two = (mixture(log_masses[s], [k[s] for k in kernels]) for s in (slice(cut), slice(cut, None)))
        return PatternRates(one.total + two.total, np.logaddexp(one.logs, two.logs))
    halves = []
    for part in (kernels[: len(kernels) // 2], kernels[len(kernels) // 2 :]):
        joint = log_masses[:, None] / 2
        for kernel in part:
            joint = (joint[:, :, None] + kernel[:, None]).reshape(len(joint), -1)
        halves.append(joint)
    total = np.exp(log_masses + log_hit(np.sum([kernel[:, 0] for kernel in kernels], axis=0))).sum()
    return PatternRates(float(total), log_product(*halves).reshape([kernel.shape[1] for kernel in kernels]))


def count_edges(most: float, start: float, stop: float, below: float, above: float = 0.0) -> Array:
    """Panel edges in a log-size, for kernels that begin to bend at `start`.

    The kernel of q events peaks near start + log q, with width 1/√q, and q goes up to `most`. Below
    `start` and above `stop` the panels widen, until they have covered `below` and `above`.
    """
    width = 2.5 / math.sqrt(most + 4)
    if stop - start > _MOST_PANELS * width:
        raise AccuracyError(f"the posterior spreads over {stop - start:.0f} e-folds of jump sizes; raise a")
    rising = start + 2 * np.log(np.arange(1, 2.5 / width + 1))
    edges = np.r_[rising, np.arange(rising[-1], stop, width)[1:]]
    beyond = stop + graded(0.5, above) if above else [stop]
    return np.unique(np.r_[start - graded(1.5, below, 1.8), edges[edges < stop], beyond])
