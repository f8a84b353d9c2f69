"""The latent value of the Clayton Lévy copula.

It is a level r with mass dr/Γ(1 + 1/θ). Given r, each group's jump has U(v) = r·E^(−1/θ), with its own
exponential E.
"""

import math
from functools import lru_cache

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...marginals.counts import Counts, log_hit
from ...marginals.rule import rule_edges, rule_kernel
from ...marginals.table import Table
from ...numerics.logarithms import log
from ...numerics.quadrature import gauss_panels, graded
from .base import Latent, Nodes

_LOG_E = np.array(
    [-36, -24, -15, -9, -5, -2.5, -1, 0.2, 1.2, 2, 2.7, 3.3, 3.8]
)  # panels for the law of log E
_MOST_VALUES = 2e7  # in the rules of all the levels together
_SPANS = np.arange(-4, 9, 2)  # and, in its deviations, for that of a leader's E, which is Gamma(1 + 1/θ)


def _levels(log_tails: Array, theta: float, d: int) -> Array:
    """Panel edges in log r, from the levels of the edges that the counts need."""
    shape = 1 + 1 / theta
    # The d exponentials blur whatever is finer than this.
    width, leading = 2 / (theta * math.sqrt(d + 1 / theta)), math.log(shape) / theta
    low, high = log_tails.min() + leading - (math.log(d) + 3) / theta, log_tails.max() + leading
    edges = np.r_[
        low - graded(min(width, 2), 36),
        np.arange(low, log_tails.min() + leading, width),
        log_tails + leading,
        log_tails + leading - math.log(d) / theta,
        np.arange(high, high + math.log(2 + 40 / shape) / theta + width, width / 2),
    ]
    kept = [edges.min()]
    for edge in np.sort(edges):
        if edge - kept[-1] > 0.49 * min(width, 4):
            kept.append(edge)
    return np.array(kept)


@lru_cache(maxsize=32)
def _nodes(
    table: Table, theta: float, exposure: tuple[float, ...], shape: tuple[int, ...], *rest: float
) -> Nodes:
    counts = Counts(np.array(exposure), shape, *rest)  # type: ignore[arg-type]
    # A kernel serves one group at a time, so it needs fewer panels than the counts of all together.
    seen = counts.exposure[counts.exposure > 0]
    ends = np.array([counts.exposure.min(), seen.min(), seen.sum()] if len(seen) else [0.0] * 3)
    fixed = rule_edges(table, counts._replace(exposure=ends, shape=(0, max(shape), 0)))

    # Where a bounded marginal's table ends its tail is 0, and the hazard below would have no digits.
    fixed = fixed[table.tail_at(fixed) > 1e-300]

    def log_tail(z: Array) -> Array:
        return np.log(table.tail_at(z).clip(1e-300, 1e300))

    levels = _levels(log_tail(rule_edges(table, counts)), theta, len(shape))
    log_r, weights = gauss_panels(levels, counts.order)
    if len(log_r) * (len(fixed) + len(_LOG_E)) * counts.order > _MOST_VALUES:
        raise AccuracyError("the posterior spreads over too many sizes of jumps; raise a, or lower theta")
    log_r, mean = log_r[:, None], 1 + 1 / theta
    marks = np.r_[_LOG_E, np.log((mean + _SPANS * math.sqrt(mean)).clip(1))] if theta < 1 else _LOG_E
    own = table.axis.coordinate(table.log_inverse(np.exp((log_r - marks / theta).clip(-690, 690))))
    edges = np.c_[own.clip(*fixed[[0, -1]]), np.tile(fixed, (len(log_r), 1))]
    z, widths = gauss_panels(np.sort(edges), counts.order)
    level = log_tail(z)
    log_e = np.minimum(theta * (log_r - level), 700)
    inside = log_e - np.exp(log_e) + table.log_intensity(z) - level + log(theta * widths)
    # A jump can be smaller than every node, or absent; or larger, and then it is put at the last edge.
    first, last = np.exp(np.minimum(theta * (log_r - log_tail(fixed[[0, -1]])), 700)).T
    log_x = np.c_[np.full(len(z), -np.inf), table.axis.log_size(np.c_[z, np.full(len(z), fixed[-1])])]
    kernel = rule_kernel(table, fixed, counts.order, log_x, np.c_[log_hit(-first), inside, -last])
    return Nodes(log_r[:, 0] + np.log(weights) - math.lgamma(mean), [kernel] * len(shape))


def frailty_latent(table: Table, theta: float) -> Latent:
    def nodes(counts: Counts) -> Nodes:
        # Nodes are dear, so similar counts share them.
        exposure = 4.0 ** np.rint(log(counts.exposure) / math.log(4))
        shape = (1 << int(max(*counts.shape, 8) - 1).bit_length(),) * len(counts.shape)
        return _nodes(table, theta, tuple(exposure), shape, counts.order, counts.slack + math.log(2))

    return Latent(nodes)
