"""Counts in few groups: under any model they are compound Poisson, and Panjer's recursion gives their law."""

import math

import numpy as np

from ...core.arrays import Array
from ...marginals.kernels import PointKernel
from ...numerics.logarithms import log
from ...numerics.power_series import draw_patterns, log_exp_series
from .moments import DRAW_ORDER, Moments, Problem, from_logs, settle

_ORDER = 12  # for draws
_MOST_EVENTS = 1000  # beyond this the table's scaled entries leave the range of floats
#: The entries of a table that takes about a second, with up to four groups and with more.
_MOST_PATTERNS, _MOST_IN_MANY = 170_000, 20_000


def applies(problem: Problem) -> bool:
    most = _MOST_PATTERNS if len(problem.n) <= 4 else _MOST_IN_MANY
    return problem.n.sum() <= _MOST_EVENTS and np.prod(problem.n + 3.0) <= most


def _table(problem: Problem, order: int) -> tuple[Array, Array, float]:
    """The log-rates of the patterns, the log-weights of the counts, and their common term."""
    rates, n = problem.latent.rates(problem.counts(order)), problem.n
    # Beyond n, only the two next counts of one group at a time are needed.
    beyond = sum(q > count for q, count in zip(np.indices(rates.logs.shape), n, strict=True))
    log_c = np.where(beyond <= 1, rates.logs + math.log(problem.t), -np.inf)
    log_c.flat[0] = -np.inf
    return log_c, log_exp_series(log_c, (n + 1).astype(float)), -problem.t * rates.total


def moments(problem: Problem) -> Moments:
    n, units = problem.n, np.eye(len(problem.n), dtype=int)

    def at(order: int) -> Moments:
        _, log_m, unseen = _table(problem, order)  # kept apart, since it would take the digits of the ratios
        logs = np.array([log_m[tuple(n[:, None] + k * units)] for k in range(3)])
        # The mean of e^(−wμᵢ) is the weight with w more exposure in group i, over the weight.
        more = [
            _table(problem._replace(e=problem.e + w * unit), order)[1:]
            for w in problem.shifts
            for unit in units
        ]
        shifted = np.reshape([table[tuple(n)] + (own - unseen) for table, own in more], (-1, len(n)))
        return from_logs(logs[0, 0] + unseen, n, logs, shifted - logs[0].clip(-1e300))

    return settle(at)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    owner, q = draw_patterns(*_table(problem, _ORDER)[:2], np.tile(problem.n, (size, 1)), rng)
    q, rows = np.unique(q, axis=0, return_inverse=True)
    # Where a node is a jump's very size, nothing blurs the spacing of the nodes.
    bare = isinstance(problem.latent.nodes(problem.counts(_ORDER)).kernels[0], PointKernel)
    order = DRAW_ORDER if bare and not problem.latent.sampled else _ORDER
    sampler = problem.latent.sampler(problem.counts(order), problem.t)
    jumps, unseen = map(np.exp, sampler(log(problem.e), q, rows, size, rng))
    np.add.at(unseen, owner, jumps)
    return unseen
