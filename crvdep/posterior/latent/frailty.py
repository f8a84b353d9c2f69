"""The latent value of the Clayton Lévy copula.

It is a level r with mass dr/Γ(1 + 1/θ). Given r, each group's jump has U(v) = r·E^(−1/θ), with its own
exponential E. The *leader* is a group whose jump is given, and its E is then Gamma(1 + 1/θ).
"""

import math
from functools import lru_cache, partial

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...marginals.table import Table
from ...numerics.logarithms import log
from ...numerics.quadrature import gauss_panels, graded
from .kernels import Kernel
from .nodes import Latent, Needs, Nodes, log_hit
from .rule import rule_edges
from .rule_kernel import RuleKernel

#: Panel edges for the law of log E.
_LOG_E = np.array([-36, -24, -15, -9, -5, -2.5, -1, 0.2, 1.2, 2, 2.7, 3.3, 3.8])
_MOST_VALUES = 2e7  # in the rules of all the levels together
_E_FOLDS = 36  # below the lowest level that matters: e⁻³⁶ is rounding
_BELOW_LEAST = 3  # e-folds below 1/d, the usual least of d exponentials, where the panels start to widen
_GREATEST_E = 40  # a leader's E has no mass above twice its mean plus this
_WIDEST = 4  # in log r, of a panel among the levels that the counts need


def _level_edges(log_tails: Array, theta: float, d: int) -> Array:
    """Panel edges in log r, from the levels of the edges that the counts need."""
    mean_e = 1 + 1 / theta  # of a leader
    # Given all d jumps, r^θ is a scaled Gamma(d + 1/θ). This is two standard deviations of log r.
    width = 2 / (theta * math.sqrt(d + 1 / theta))
    levels = log_tails + math.log(mean_e) / theta  # from log U(v) to log r
    start = levels.min() - (math.log(d) + _BELOW_LEAST) / theta
    stop = levels.max() + math.log(2 + _GREATEST_E / mean_e) / theta + width
    levels = np.r_[levels, levels - math.log(d) / theta]  # and where the least of d exponentials puts a jump
    spacing = min(width, _WIDEST) / 2  # closer edges would show nothing more
    levels = spacing * np.round(levels / spacing)
    below = np.r_[start - graded(min(width, 2), _E_FOLDS), np.arange(start, levels.min(), width)]
    return np.unique(np.r_[below, levels, np.arange(levels.max(), stop, width / 2)])


def _kernel(table: Table, theta: float, log_r: Array, size_edges: Array, order: int) -> Kernel:
    """The law of a jump v at each level r in a column, from that of E = (r/U(v))^θ."""

    def log_e_at(log_tail: Array) -> Array:
        return np.minimum(theta * (log_r - log_tail), 700)

    tails = np.exp((log_r - _LOG_E / theta).clip(-690, 690))
    ends = size_edges[[0, -1]]
    # The panels of each level break both where the counts need it and where the law of E does.
    e_edges = table.axis.coordinate(table.log_inverse(tails)).clip(*ends)
    z, widths = gauss_panels(np.sort(np.c_[e_edges, np.tile(size_edges, (len(log_r), 1))]), order)

    # log E has density E·e^(−E), and moves with z at θ times the hazard of the marginal.
    log_tail = table.log_tail_at(z)
    log_e = log_e_at(log_tail)
    log_inside = log_e - np.exp(log_e) + table.log_intensity(z) - log_tail + log(theta * widths)

    # A jump below every node is put at 0, with chance 1 − e^(−E); and one above them at the last edge.
    least_e, greatest_e = np.exp(log_e_at(table.log_tail_at(ends))).T
    log_chances = np.c_[log_hit(-least_e), log_inside, -greatest_e]
    log_present = table.axis.log_size(np.c_[z, np.full(len(z), ends[1])])
    log_x = np.c_[np.full(len(z), -np.inf), log_present]
    return RuleKernel(table, size_edges, order, log_x, log_chances)


def _nodes(table: Table, theta: float, needs: Needs) -> Nodes:
    edges = rule_edges(table, needs)
    log_r, widths = gauss_panels(_level_edges(table.log_tail_at(edges), theta, needs.d), needs.order)
    edges = edges[table.tail_at(edges) > 1e-300]  # where a bounded marginal ends, its hazard has no digits
    if len(log_r) * (len(edges) + len(_LOG_E)) * needs.order > _MOST_VALUES:
        raise AccuracyError("the posterior spreads over too many sizes of jumps; raise a, or lower theta")
    log_masses = log_r + np.log(widths) - math.lgamma(1 + 1 / theta)
    return Nodes(log_masses, [_kernel(table, theta, log_r[:, None], edges, needs.order)] * needs.d)


@lru_cache(maxsize=1)  # its nodes cost far more than a small posterior
def frailty_latent(table: Table, theta: float) -> Latent:
    return Latent(partial(_nodes, table, theta))
