"""Counts in few groups, under any model: Panjer's recursion.

The counts are compound Poisson. Jumps bring the pattern of counts q with the weight c(q) = t·τ_q(e)/q!, and
the weights m of the counts follow from

    Σ m(n) zⁿ = e^(−tψ(e)) exp(Σ c(q) z^q),     so that     |n| m(n) = Σ |q| c(q) m(n − q).
"""

import math
from functools import partial

import numpy as np

from ...core.arrays import Array, Integers, blocks
from ...numerics.logarithms import LOG_ZERO, log_product
from ..latent.nodes import Jumps, Nodes
from ..latent.patterns import Patterns, up_to
from ..numerics.power_series import draw_patterns, log_exp_series
from .moments import DRAW_ORDER, Moments, Problem, from_logs, log_exposure, settle

_MOST_EVENTS = 1000  # beyond this the table's scaled entries leave the range of floats
_MOST_PATTERNS = 170_000  # in a table that takes about a second, with up to four groups
_MOST_PATTERNS_IN_MANY = 20_000  # the same with more groups
_MOST_VALUES = 2**22  # in memory at a time


def _outer_sum(start: Array, factors: list[Array]) -> Array:
    """`start` plus one row of each factor, in every way; shape (nodes, patterns)."""
    joint = start[None]
    for factor in factors:
        joint = (joint[:, None] + factor).reshape(-1, len(start))
    return np.where(joint > LOG_ZERO / 2, joint, -np.inf).T


def _tables(problem: Problem, nodes: Nodes, e: Array) -> tuple[Array, Array, float]:
    """log c; log m without its −tψ, which would take the digits of the ratios; and that term."""
    n = problem.n
    shape = n + 3  # up to two more events
    log_e = log_exposure(e)
    # For each group, log E[v^q e^(−ev)/q!] by count and node.
    factors = [
        kernel.log_chances(log_u[None], up_to(size)) - log_u * np.arange(size)[:, None]
        for kernel, log_u, size in zip(nodes.kernels, log_e, shape, strict=True)
    ]
    # With half of the groups on each side, the sum over the nodes is one matrix product.
    sides = factors[: len(n) // 2], factors[len(n) // 2 :]
    log_c = np.full(shape, -np.inf)
    values_per_node = shape.max() * math.sqrt(log_c.size) / 100
    for part in blocks(np.arange(len(nodes.log_masses)), values_per_node, _MOST_VALUES):
        left, right = (_outer_sum(nodes.log_masses[part] / 2, [x[:, part] for x in side]) for side in sides)
        log_c = np.logaddexp(log_c, log_product(left, right).reshape(shape) + math.log(problem.t))
    # Beyond n, only the two next counts of one group at a time are needed.
    log_c[np.sum(n < np.indices(log_c.shape).T, axis=-1).T > 1] = -np.inf
    log_c.flat[0] = -np.inf
    psi, _ = nodes.unseen(log_e)
    return log_c, log_exp_series(log_c, np.add(n, 1.0)), -problem.t * float(psi)


def _moments_at(problem: Problem, order: int) -> Moments:
    n = problem.n
    nodes = problem.latent.nodes(problem.needs(order))
    units = np.eye(len(n), dtype=int)
    _, log_m, log_no_event = _tables(problem, nodes, problem.e)
    logs = np.array([log_m[tuple(n[:, None] + more * units)] for more in range(3)])
    # The mean of e^(−wμᵢ) is the weight with w more exposure in group i, over the weight.
    log_shifted = np.empty((len(problem.shifts), len(n)))
    for row, i in np.ndindex(log_shifted.shape):
        _, shifted_m, shifted_no_event = _tables(problem, nodes, problem.e + problem.shifts[row] * units[i])
        log_shifted[row, i] = shifted_m[tuple(n)] + (shifted_no_event - log_no_event)
    return from_logs(logs[0, 0] + log_no_event, n, logs, log_shifted - logs[0].clip(LOG_ZERO))


def applies(problem: Problem) -> bool:
    most = _MOST_PATTERNS if len(problem.n) <= 4 else _MOST_PATTERNS_IN_MANY
    return problem.n.sum() <= _MOST_EVENTS and np.prod(problem.n + 3.0) <= most


def moments(problem: Problem) -> Moments:
    return settle(partial(_moments_at, problem))


def draw_given_counts(
    jumps: Jumps, t: float, log_e: Array, log_c: Array, log_m: Array, n: Integers, rng: np.random.Generator
) -> Array:
    """Split each row of n into patterns, draw a jump for each, and add the jumps that brought none."""
    masses = np.exp(jumps.draw_unseen(log_e, np.full(len(n), t), rng))
    owner, q = draw_patterns(log_c, log_m, n, rng)
    distinct, pattern = np.unique(q, axis=0, return_inverse=True)
    for part in blocks(np.arange(len(distinct)), 4000):
        in_part = np.isin(pattern, part)
        rates = jumps.rates(log_e, Patterns(distinct[part]))
        np.add.at(masses, owner[in_part], np.exp(rates.draw((pattern[in_part] - part[0],), rng)))
    return masses


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    order = DRAW_ORDER * (3 if problem.latent.lined else 1)  # those nodes are cheap
    nodes = problem.latent.nodes(problem.needs(order))
    log_c, log_m, _ = _tables(problem, nodes, problem.e)
    n = np.tile(problem.n, (size, 1))
    return draw_given_counts(nodes, problem.t, log_exposure(problem.e), log_c, log_m, n, rng)
