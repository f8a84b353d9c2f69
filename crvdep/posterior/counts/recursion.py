"""Counts in few groups, under any model: Panjer's recursion.

The counts are compound Poisson. Jumps bring the pattern of counts q with the weight
c(q) = t ∫ Π (vᵢ^qᵢ/qᵢ!) e^(−e·v) ρ(dv), and the weights m of the counts follow from

    Σ m(n) zⁿ = e^(−tψ(e)) exp(Σ c(q) z^q),     so that     |n| m(n) = Σ |q| c(q) m(n − q).
"""

import copy
import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ...core.arguments import store
from ...core.arrays import Array
from ...numerics.logarithms import log
from ..latent.kernels import PointKernel
from ..numerics.power_series import draw_patterns, log_exp_series
from .moments import DRAW_ORDER, Moments, Problem, from_logs, settle

_COARSE_ORDER = 12  # enough for draws, wherever the kernels blur the spacing of the nodes
_MOST_EVENTS = 1000  # beyond this the table's scaled entries leave the range of floats
_MOST_PATTERNS = 170_000  # in a table that takes about a second, with up to four groups
_MOST_PATTERNS_IN_MANY = 20_000  # the same with more groups


class _Table(NamedTuple):
    log_c: Array
    #: Without the term below, which would take the digits of the ratios.
    log_m: Array
    #: −tψ(e).
    log_no_event: float


def _table(problem: Problem, order: int) -> _Table:
    n = problem.n
    rates = problem.latent.rates(problem.counts(order))
    # Beyond n, only the two next counts of one group at a time are needed.
    groups_beyond = sum(q > count for q, count in zip(np.indices(rates.logs.shape), n, strict=True))
    log_c = np.where(groups_beyond <= 1, rates.logs + math.log(problem.t), -np.inf)
    log_c.flat[0] = -np.inf
    log_m = log_exp_series(log_c, (n + 1).astype(float))
    return _Table(log_c, log_m, -problem.t * rates.total)


def _moments_at(problem: Problem, order: int) -> Moments:
    n = problem.n
    units = np.eye(len(n), dtype=int)
    table = _table(problem, order)
    logs = np.array([table.log_m[tuple(n[:, None] + more * units)] for more in range(3)])

    # The mean of e^(−wμᵢ) is the weight with w more exposure in group i, over the weight.
    log_shifted = np.empty((len(problem.shifts), len(n)))
    for row, w in enumerate(problem.shifts):
        for i, unit in enumerate(units):
            shifted = _table(problem._replace(e=problem.e + w * unit), order)
            log_shifted[row, i] = shifted.log_m[tuple(n)] + (shifted.log_no_event - table.log_no_event)
    log_shifted -= logs[0].clip(-1e300)
    return from_logs(logs[0, 0] + table.log_no_event, n, logs, log_shifted)


def applies(problem: Problem) -> bool:
    most = _MOST_PATTERNS if len(problem.n) <= 4 else _MOST_PATTERNS_IN_MANY
    return problem.n.sum() <= _MOST_EVENTS and np.prod(problem.n + 3.0) <= most


def moments(problem: Problem) -> Moments:
    return settle(partial(_moments_at, problem))


def _with_cached_nodes(problem: Problem) -> Problem:
    """The same problem, whose nodes are built once for each order. They hold for its own exposures only."""
    nodes_at = cache(lambda order: problem.latent.nodes(problem.counts(order)))
    latent = copy.copy(problem.latent)
    store(latent, nodes=lambda counts: nodes_at(counts.order))
    return problem._replace(latent=latent)


def _order_for_jumps(problem: Problem) -> int:
    if problem.latent.sampled:
        return _COARSE_ORDER
    # Where a node is a jump's very size, nothing blurs the spacing of the nodes.
    kernel = problem.latent.nodes(problem.counts(_COARSE_ORDER)).kernels[0]
    return DRAW_ORDER if isinstance(kernel, PointKernel) else _COARSE_ORDER


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    """Split n into patterns by the recursion backwards, draw a jump for each, and add the unseen jumps."""
    problem = _with_cached_nodes(problem)
    table = _table(problem, _COARSE_ORDER)
    owner, patterns = draw_patterns(table.log_c, table.log_m, np.tile(problem.n, (size, 1)), rng)
    distinct, rows = np.unique(patterns, axis=0, return_inverse=True)
    sampler = problem.latent.sampler(problem.counts(_order_for_jumps(problem)), problem.t)
    log_jumps, log_unseen = sampler(log(problem.e), distinct, rows, size, rng)
    masses = np.exp(log_unseen)
    np.add.at(masses, owner, np.exp(log_jumps))
    return masses
