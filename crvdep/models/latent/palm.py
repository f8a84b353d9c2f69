"""A latent value for any model: the jump of the group that leads, with what the others get.

Any group could have led a given jump, so each counts with its share of the squared length.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...marginals.counts import Counts
from ...marginals.kernels import PointKernel
from ...marginals.rule import rule, rule_edges, rule_kernel
from ...marginals.table import Table
from ...numerics.laws import sobol
from ...numerics.logarithms import log_sum
from ..jump_series import JumpSeries
from .base import Latent, Nodes

#: For each jump of one of two groups, a row of log-sizes for the other's jump, and their log-weights.
Partners = Callable[[Array, int, Counts], tuple[Array, Array]]

_PARTNERS = 512  # draws for each node of two groups: about three digits in a posterior
_JUMPS = 64  # for each node of more groups, where every draw is a node of its own


def pair_latent(table: Table, partners: Partners, sampled: bool = False) -> Latent:
    """Two groups: the leader's jump by quadrature, and its partner by a rule of its own."""

    def nodes(counts: Counts) -> Nodes:
        log_x, log_masses = rule(table, counts)
        masses, leading, following = [], [], []
        for group in (0, 1):
            log_y, log_w = partners(log_x, group, counts)
            log_w = log_w - log_sum(log_w, 1)[:, None].clip(-1e300)
            log_w += special.log_expit(2 * (log_x[:, None] - log_y))
            masses.append(log_masses + (led := log_sum(log_w, 1)))
            following.append((log_y, log_w - led[:, None].clip(-1e300)))
            first = np.where(np.arange(log_y.shape[1]) == 0, 0.0, -np.inf)
            leading.append(np.broadcast_arrays(log_x[:, None], first))
        rules = [zip(leading[0], following[1], strict=True), zip(following[0], leading[1], strict=True)]
        edges = rule_edges(table, counts)
        kernels = [rule_kernel(table, edges, counts.order, *map(np.concatenate, own)) for own in rules]
        return Nodes(np.concatenate(masses), kernels)

    return Latent(nodes, sampled)


def sampled_latent(series: JumpSeries) -> Latent:
    """From draws alone."""

    def partners(log_x: Array, group: int, counts: Counts) -> tuple[Array, Array]:
        # One pattern, shifted at random for each row: the noise averages out over the rows.
        shifts = np.random.default_rng([counts.order, group]).random((len(log_x), 1, 2))
        u = ((sobol(_PARTNERS, 2, 0) + shifts) % 1).reshape(-1, 2).clip(1e-16)
        log_y = series.led_by(np.repeat(log_x, _PARTNERS), group, u)[:, 1 - group].reshape(-1, _PARTNERS)
        return log_y, np.zeros(log_y.shape)

    def whole_jumps(counts: Counts) -> Nodes:
        log_x, log_masses = rule(series.table, counts)
        copies = max(_JUMPS // series.d, 2, 2**13 // series.d // len(log_x))
        log_x, log_masses = np.repeat(log_x, copies), np.repeat(log_masses, copies) - np.log(copies)
        u = sobol(1 << int(series.d * len(log_x)).bit_length(), series.d, counts.order)
        parts = [series.weighted(log_x, i, u[i * len(log_x) :][: len(log_x)]) for i in range(series.d)]
        log_v, log_shares = map(np.concatenate, zip(*parts, strict=True))
        return Nodes(np.tile(log_masses, series.d) + log_shares, [PointKernel(own) for own in log_v.T.copy()])

    if series.d == 2 and series.companions is not None and isinstance(series.table, Table):
        return pair_latent(series.table, partners, sampled=True)
    return Latent(whole_jumps, sampled=True)
