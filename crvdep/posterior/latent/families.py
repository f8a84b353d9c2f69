"""The latent value of each family. A `Parameter` may be a column, with a row for each prior of a batch."""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...marginals.base import Marginal
from ...marginals.gamma import is_gamma
from ...marginals.table import Table
from ...models.plane import Plane
from ...numerics.logarithms import LOG_ZERO, log, log_sum, softplus
from ...numerics.special import log_pochhammer
from .kernels import GammaKernel, Kernel, Parameter, PointKernel
from .nodes import Latent, Needs, Nodes, Thinning, line
from .rule import E_FOLDS, rule, rule_edges
from .rule_kernel import RuleKernel

_SCATTER = 4.0  # a jump seldom differs from its latent value by more than e⁴


def _reach(needs: Needs, rate: float) -> tuple[float, float]:
    """In the logarithm of a gamma jump at unit rate: where the kernels begin to bend, and where they end.

    Given q events such a jump is near q·rate/(rate + u), and has no mass beyond 40 more than 1.5 times that.
    """
    start = -1 - np.logaddexp(0, needs.high + math.log(needs.d / rate))
    return start, math.log(40 + 1.5 * needs.most * special.expit(math.log(rate) - needs.low))


def compound_latent(phi: Parameter, sigma: Parameter, rate: float = 1.0) -> Latent:
    """The directing jump J. In the depth −log(1 − J), its intensity has no singular end."""
    shape = phi + sigma
    log_constant = sigma * math.log(rate) - log_pochhammer(phi, sigma) - special.gammaln(1 - sigma)

    def at(x: Array) -> tuple[Array, Kernel]:
        log_depth = x - np.log1p(shape)
        depth = np.exp(log_depth)
        log_j = log_depth + np.log(special.exprel(-depth))
        log_density = log_constant - (1 + sigma) * log_j - shape * depth + log_depth
        return log_density, GammaKernel(phi, log_j - math.log(rate))

    def nodes(needs: Needs) -> Nodes:
        start, stop = _reach(needs, rate)
        return line(needs, start, stop + np.log1p(1 / np.min(shape)), E_FOLDS / (1 - np.max(sigma)), at)

    return Latent(nodes, lined=True)


def hierarchical_latent(alpha: Parameter, rate: Parameter) -> Latent:
    """The jump t of the base. It is a miss with the chance e^(−t·αΣ log(1 + u/rate))."""

    def at(log_t: Array) -> tuple[Array, Kernel]:
        return -np.exp(log_t), GammaKernel(alpha * np.exp(log_t), -np.log(rate))

    def nodes(needs: Needs) -> Nodes:
        # The factor α log(1 + u/rate) of one group, at the two ends of the exposures.
        least, most = (alpha * softplus(log_u - np.log(rate)) for log_u in (needs.low, needs.high))
        start = -1 - math.log1p(needs.d * np.max(most))
        return line(needs, start, math.log(40 + 1.5 * needs.most / (1 + np.min(least))), E_FOLDS, at)

    return Latent(nodes, lined=True, hierarchy=(alpha, rate))


def thinned_gamma_latent(p: Parameter, sigma: Parameter, rate: float = 1.0) -> Latent:
    """The size of a jump of the pool, which is a generalised gamma process."""
    log_constant = sigma * math.log(rate) - special.gammaln(1 - sigma) - np.log(p)

    def at(x: Array) -> tuple[Array, PointKernel]:
        return log_constant - sigma * x - np.exp(x), PointKernel(x - math.log(rate), p)

    def nodes(needs: Needs) -> Nodes:
        return line(needs, *_reach(needs, rate), E_FOLDS / (1 - np.max(sigma)), at)

    thinning = None if np.any(sigma) else Thinning(np.ravel(p), rate, additive=False)
    return Latent(nodes, lined=True, pool=lambda log_size: at(log_size + math.log(rate)), thinning=thinning)


def thinned_latent(p: float, marginal: Marginal) -> Latent:
    """The same for any marginal."""
    if is_gamma(marginal):
        return thinned_gamma_latent(p, marginal.sigma, marginal.rate)

    def nodes(needs: Needs) -> Nodes:
        log_x, log_masses = rule(marginal.table, needs)
        return Nodes(log_masses - math.log(p), [PointKernel(log_x, p)] * needs.d)

    return Latent(nodes)


def _widened(needs: Needs, factor: float = 1.0) -> Needs:
    """For a latent value that the groups multiply by about this factor."""
    shift = math.log(factor)
    return needs._replace(low=needs.low + shift - _SCATTER, high=needs.high + shift + _SCATTER)


def directed_gamma_latent(directing: Table, law: Callable[[Array], tuple[Parameter, Parameter]]) -> Latent:
    """A directing jump, which sets the shape and the scale of gamma sizes."""

    def nodes(needs: Needs) -> Nodes:
        log_x, log_masses = rule(directing, _widened(needs))
        shape, scale, _ = np.broadcast_arrays(*law(np.exp(log_x)), log_x)
        return Nodes(log_masses, [GammaKernel(1.0 * shape, np.log(scale.clip(1e-300)))] * needs.d)

    return Latent(nodes)


def scored_latent(directing: Table, scores: Table, product: Table) -> Latent:
    """The directing jump J, and scores S of any law.

    The rule of each sees the exposures as if the other were at its size-biased mean.
    """

    def nodes(needs: Needs) -> Nodes:
        log_j, log_masses = rule(directing, _widened(needs, scores.moments[2] / scores.moments[1]))
        log_s, log_weights = rule(scores, _widened(needs, directing.moments[2] / directing.moments[1]))
        log_x, log_chances = np.broadcast_arrays(log_j[:, None] + log_s, special.log_softmax(log_weights))
        kernel = RuleKernel(product, rule_edges(product, needs), needs.order, log_x, log_chances)
        return Nodes(log_masses, [kernel] * needs.d)

    return Latent(nodes)


def density_latent(table: Table, plane: Plane) -> Latent:
    """The jump x of the group that leads, as in `palm.py`, with its partner's y by a rule along a line.

    The nodes are each x of the first group, and then each x of the second.
    """

    def nodes(needs: Needs) -> Nodes:
        log_x, log_masses = rule(table, needs)
        edges = rule_edges(table, needs)
        # A law is a row of log-sizes for each node, over a row of log-chances.
        as_leader, as_partner, log_shares = [], [], []
        for leader in (0, 1):
            log_ratios, masses = plane.rule(log_x, leader, table.axis.log_size(edges), needs.order)
            log_weights = log(masses) - log(masses.sum(axis=1, keepdims=True)).clip(LOG_ZERO)
            log_weights += special.log_expit(-2 * log_ratios)  # the leader's share, x²/(x² + y²)
            log_share = log_sum(log_weights, 1)
            log_shares.append(log_share)
            as_partner.append([log_x[:, None] + log_ratios, log_weights - log_share[:, None].clip(LOG_ZERO)])
            certain = log(np.eye(1, masses.shape[1]))  # one size, padded to the length of the partner's row
            as_leader.append(np.broadcast_arrays(log_x[:, None], certain))
        first = np.concatenate([as_leader[0], as_partner[1]], axis=1)
        second = np.concatenate([as_partner[0], as_leader[1]], axis=1)
        kernels = [RuleKernel(table, edges, needs.order, *law) for law in (first, second)]
        return Nodes(np.ravel(log_masses + log_shares), kernels)

    return Latent(nodes)


def listed_latent(points: Array, masses: Array) -> Latent:
    """The jump itself."""
    return Latent(lambda _: Nodes(np.log(masses), [PointKernel(log(sizes)) for sizes in points.T]))
