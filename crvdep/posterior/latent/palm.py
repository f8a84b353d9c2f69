"""A latent value for any model: the jump of the group that leads, with what the others get.

Any group could have led a given jump, so each counts with its share of the squared length:

    ∫ f ρ = Σᵢ ∫ E[f(v) vᵢ²/‖v‖² | vᵢ = x] ρ₁(dx).

The integral over x is by quadrature. The mean, which is under the Palm law, is by a rule or by draws.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...marginals.table import Table
from ...models.jump_series import JumpSeries
from ...numerics.laws import sobol
from ...numerics.logarithms import LOG_ZERO, log, log_sum
from .kernels import PointKernel
from .nodes import Latent, Needs, Nodes
from .rule import rule, rule_edges
from .rule_kernel import RuleKernel

#: For each jump of one of two groups, a row of log-sizes for the other's jump, and their log-weights.
Partners = Callable[[Array, int, Needs], tuple[Array, Array]]

_PARTNERS = 512  # draws for each node of two groups: about three digits in a posterior
_JUMPS = 64  # for each node of more groups, where every draw is a node of its own
_LEAST_NODES = 2**13  # of all the leaders together, so that a short rule still has a fair sample


def pair_latent(table: Table, partners: Partners, sampled: bool = False) -> Latent:
    """Two groups: the leader's jump by quadrature, and its partner by a rule of its own."""

    def nodes(needs: Needs) -> Nodes:
        log_x, log_masses = rule(table, needs)
        log_shares = []
        # For each group, its log-sizes and their log-weights: where the first leads, then the second.
        laws: tuple[list, list] = [], []
        for leader in (0, 1):
            log_y, log_weights = partners(log_x, leader, needs)
            log_weights = log_weights - log_sum(log_weights, 1)[:, None].clip(LOG_ZERO)
            log_weights += special.log_expit(2 * (log_x[:, None] - log_y))  # x²/(x² + y²)
            log_share = log_sum(log_weights, 1)
            log_shares.append(log_share)
            certain = log(np.eye(1, log_y.shape[1]))  # the leader has one size, padded to the partner's row
            laws[leader].append(np.broadcast_arrays(log_x[:, None], certain))
            laws[1 - leader].append((log_y, log_weights - log_share[:, None].clip(LOG_ZERO)))
        edges = rule_edges(table, needs)
        kernels = [RuleKernel(table, edges, needs.order, *np.concatenate(law, axis=1)) for law in laws]
        return Nodes(np.ravel(log_masses + log_shares), kernels)

    return Latent(nodes, sampled)


def sampled_latent(series: JumpSeries) -> Latent:
    """From draws alone. The order of the rule is their seed."""
    d = series.d

    def partners(log_x: Array, group: int, needs: Needs) -> tuple[Array, Array]:
        # One pattern, shifted at random for each row: the noise averages out over the rows.
        shifts = np.random.default_rng([needs.order, group]).random((len(log_x), 1, 2))
        uniforms = ((sobol(_PARTNERS, 2, 0) + shifts) % 1).reshape(-1, 2).clip(1e-16)
        log_v = series.led_by(np.repeat(log_x, _PARTNERS), group, uniforms)
        log_y = log_v[:, 1 - group].reshape(-1, _PARTNERS)
        return log_y, np.zeros_like(log_y)

    def whole_jumps(needs: Needs) -> Nodes:
        log_x, log_masses = rule(series.table, needs)
        copies = max(_JUMPS // d, 2, _LEAST_NODES // d // len(log_x))
        log_x = np.repeat(log_x, copies)
        rows = d * len(log_x)
        # A net has 2ᵏ points. Each leader gets a block of them.
        uniforms = sobol(1 << rows.bit_length(), d, needs.order)[:rows].reshape(d, -1, d)
        log_v, log_shares = zip(*map(series.weighted, [log_x] * d, range(d), uniforms), strict=True)
        log_masses = np.repeat(log_masses, copies) - np.log(copies) + log_shares
        return Nodes(log_masses.ravel(), [PointKernel(sizes) for sizes in np.concatenate(log_v).T.copy()])

    if d == 2 and series.companions is not None and isinstance(series.table, Table):
        return pair_latent(series.table, partners, sampled=True)
    return Latent(whole_jumps, sampled=True)
