"""The rate at which jumps bring each pattern of Poisson counts, by quadrature in logarithms.

A jump v brings the counts q at the rate e^q·c(q), with c(q) = ∫ Π (vᵢ^qᵢ / qᵢ!) e^(−e·v) ρ(dv). These rates
add up, over q ≠ 0, to ψ(e). A kernel holds one group's factor: a row for each node, a column for each qᵢ.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...numerics.logarithms import log, log_product
from ...numerics.quadrature import graded

_MOST_NODES = 10_000  # in memory at a time
_MOST_PANELS = 20_000  # a rule that needs more is refused, since every pattern is summed over all its nodes
_PANEL_WIDTH = 2.5  # in standard deviations of the narrowest peak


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


def _outer_sum(start: Array, kernels: Sequence[Array]) -> Array:
    """`start` plus one column of each kernel, in every way; shape (nodes, patterns)."""
    joint = start[:, None]
    for kernel in kernels:
        joint = (joint[:, :, None] + kernel[:, None]).reshape(len(joint), -1)
    return joint


def mixture(log_masses: Array, kernels: Sequence[Array]) -> PatternRates:
    """The rates when the groups are independent at each node: c(q) = Σₖ massₖ Πᵢ kernelᵢ[k, qᵢ]."""
    if len(log_masses) > _MOST_NODES:
        cut = len(log_masses) // 2
        first = mixture(log_masses[:cut], [kernel[:cut] for kernel in kernels])
        second = mixture(log_masses[cut:], [kernel[cut:] for kernel in kernels])
        return PatternRates(first.total + second.total, np.logaddexp(first.logs, second.logs))

    log_miss = np.sum([kernel[:, 0] for kernel in kernels], axis=0)
    psi = np.exp(log_masses + log_hit(log_miss)).sum()

    # With half of the groups on each side, the sum over the nodes is one matrix product.
    half = len(kernels) // 2
    left = _outer_sum(log_masses / 2, kernels[:half])
    right = _outer_sum(log_masses / 2, kernels[half:])
    shape = [kernel.shape[1] for kernel in kernels]
    return PatternRates(float(psi), log_product(left, right).reshape(shape))


def count_edges(most: float, start: float, stop: float, below: float, above: float = 0.0) -> Array:
    """Panel edges in a log-size, for kernels that begin to bend at `start`.

    The kernel of q events peaks near start + log q, with width 1/√q, and q goes up to `most`. Below
    `start` and above `stop` the panels widen, until they have covered `below` and `above`.
    """
    width = _PANEL_WIDTH / math.sqrt(most + 4)  # the 4 keeps the panels of a few events narrow too
    if stop - start > _MOST_PANELS * width:
        raise AccuracyError(f"the posterior spreads over {stop - start:.0f} e-folds of jump sizes; raise a")
    root_q = np.arange(1, _PANEL_WIDTH / width + 1)
    narrowing = start + 2 * np.log(root_q)
    even = np.arange(narrowing[-1], stop, width)[1:]
    middle = np.r_[narrowing, even]
    lower = start - graded(1.5, below, ratio=1.8)
    upper = stop + graded(0.5, above) if above else [stop]
    return np.unique(np.r_[lower, middle[middle < stop], upper])
