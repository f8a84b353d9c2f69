"""A latent value for any model: the jump of the group that leads, with what the others get.

Any group could have led a given jump, so each counts with its share of the squared length:

    ∫ f ρ = Σᵢ ∫ E[f(v) vᵢ²/‖v‖² | vᵢ = x] ρ₁(dx).

The integral over x is by quadrature. The mean, which is under the Palm law, is by a rule or by draws.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...marginals.table import Table
from ...models.jump_series import JumpSeries
from ...numerics.laws import sobol
from ...numerics.logarithms import log_sum
from .base import Latent, Nodes
from .counts import Counts
from .kernels import Kernel, PointKernel
from .rule import rule, rule_edges, rule_kernel

#: For each jump of one of two groups, a row of log-sizes for the other's jump, and their log-weights.
Partners = Callable[[Array, int, Counts], tuple[Array, Array]]

_PARTNERS = 512  # draws for each node of two groups: about three digits in a posterior
_JUMPS = 64  # for each node of more groups, where every draw is a node of its own
_LEAST_NODES = 2**13  # of all the leaders together, so that a short rule still has a fair sample


class _Laws(NamedTuple):
    """The law of one group's jump at each node, as a row of sizes and a row of their chances."""

    log_sizes: Array
    log_chances: Array


def _led_pairs(log_x: Array, log_y: Array, log_weights: Array) -> tuple[Array, _Laws, _Laws]:
    """The leader's mean share at each x; and the laws of the two jumps, weighted by that share."""
    log_chances = log_weights - log_sum(log_weights, 1)[:, None].clip(-1e300)
    log_chances += special.log_expit(2 * (log_x[:, None] - log_y))  # x²/(x² + y²)
    log_share = log_sum(log_chances, 1)
    partner = _Laws(log_y, log_chances - log_share[:, None].clip(-1e300))
    certain = np.where(np.arange(log_y.shape[1]) == 0, 0.0, -np.inf)  # in a row as long as the partner's
    leader = _Laws(*np.broadcast_arrays(log_x[:, None], certain))
    return log_share, leader, partner


def pair_latent(table: Table, partners: Partners, sampled: bool = False) -> Latent:
    """Two groups: the leader's jump by quadrature, and its partner by a rule of its own."""

    def nodes(counts: Counts) -> Nodes:
        log_x, log_masses = rule(table, counts)
        first_share, first_leading, second_following = _led_pairs(log_x, *partners(log_x, 0, counts))
        second_share, second_leading, first_following = _led_pairs(log_x, *partners(log_x, 1, counts))
        edges = rule_edges(table, counts)

        def kernel(where_first_leads: _Laws, where_second_leads: _Laws) -> Kernel:
            log_sizes = np.concatenate([where_first_leads.log_sizes, where_second_leads.log_sizes])
            log_chances = np.concatenate([where_first_leads.log_chances, where_second_leads.log_chances])
            return rule_kernel(table, edges, counts.order, log_sizes, log_chances)

        return Nodes(
            np.concatenate([log_masses + first_share, log_masses + second_share]),
            [kernel(first_leading, first_following), kernel(second_following, second_leading)],
        )

    return Latent(nodes, sampled)


def sampled_latent(series: JumpSeries) -> Latent:
    """From draws alone. The order of the rule is their seed."""
    d = series.d

    def partners(log_x: Array, group: int, counts: Counts) -> tuple[Array, Array]:
        # One pattern, shifted at random for each row: the noise averages out over the rows.
        shifts = np.random.default_rng([counts.order, group]).random((len(log_x), 1, 2))
        u = ((sobol(_PARTNERS, 2, 0) + shifts) % 1).reshape(-1, 2).clip(1e-16)
        log_v = series.led_by(np.repeat(log_x, _PARTNERS), group, u)
        log_y = log_v[:, 1 - group].reshape(-1, _PARTNERS)
        return log_y, np.zeros(log_y.shape)

    def whole_jumps(counts: Counts) -> Nodes:
        log_x, log_masses = rule(series.table, counts)
        copies = max(_JUMPS // d, 2, _LEAST_NODES // d // len(log_x))
        log_x = np.repeat(log_x, copies)
        log_masses = np.repeat(log_masses, copies) - np.log(copies)
        rows = len(log_x)
        power_of_two = 1 << int(d * rows).bit_length()
        u = sobol(power_of_two, d, counts.order)
        by_leader = [series.weighted(log_x, i, u[i * rows : (i + 1) * rows]) for i in range(d)]
        log_v = np.concatenate([jumps for jumps, _ in by_leader])
        log_shares = np.concatenate([shares for _, shares in by_leader])
        return Nodes(np.tile(log_masses, d) + log_shares, [PointKernel(sizes) for sizes in log_v.T.copy()])

    if d == 2 and series.companions is not None and isinstance(series.table, Table):
        return pair_latent(series.table, partners, sampled=True)
    return Latent(whole_jumps, sampled=True)
