"""The integral of a `Partition`: by quadrature over one or two exposures, and by sampling over more."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...core.estimate import AccuracyError, Estimate, scatter
from ...core.progress import progress
from ...numerics.importance import sampled_rule
from ...numerics.laws import REPLICATES
from ...numerics.logarithms import log_sum
from ...numerics.peak import curvature_at, find_peak, sector_rule
from ...numerics.refinement import refine
from .partition import Partition

_ORDERS, _SETTLED = (6, 8, 11, 15), 5e-7  # of the quadrature, over u and over the latent value
_NOISY_ORDERS = 4, 5, 6
_ROUGH = 4  # the order of the latent rule that finds the shape of the integrand
_SAMPLED_ORDERS, _NODE_ERROR = (3, 4, 6, 9, 13), 5e-3  # the latent rule need only beat the sampling error
_GOALS = 0.02, 0.04  # in the log evidence: where points are cheap, and where they are not
_CHEAP, _MOST_WORK = 2e5, 2e7  # points times patterns times groups
_FEWEST_POINTS, _MOST_POINTS = 16, 1024  # in each replicate
_FEWEST_USEFUL, _HOPELESS = 100, 0.5
_ROWS = 2**22  # loads in memory at a time


class Integral(NamedTuple):
    #: The integrand, centred at its peak.
    partition: Partition
    log_total: Estimate
    #: For each group, the chance of each pattern's species next, and last that of a new species.
    chances: Array
    error: float
    #: Weighted points in log u, with a column for each group that is integrated over.
    points: Array
    log_weights: Array


class _Sums(NamedTuple):
    """What one rule gives, with the mean of the loads."""

    log_total: float
    loads: Array
    points: Array
    log_weights: Array


def _added(parts: Sequence[_Sums]) -> _Sums:
    totals, loads, points, logs = zip(*parts, strict=True)
    total = float(log_sum(np.array(totals), 0))
    return _Sums(total, np.tensordot(special.softmax(totals), loads, 1), np.vstack(points), np.hstack(logs))


def _sums(partition: Partition, points: Array, log_weights: Array, order: int) -> _Sums:
    def part(x: Array, log_w: Array) -> _Sums:
        logs, loads = partition.at(x, order)
        total = float(log_sum(np.r_[logs + log_w, -1e300], 0))
        return _Sums(total, np.tensordot(np.exp(logs + log_w - total), loads, 1), x, logs + log_w)

    count = 1 + len(points) * (partition.q.size + partition.model.d) // _ROWS
    return _added(list(map(part, np.array_split(points, count), np.array_split(log_weights, count))))


def _refined(
    partition: Partition, at: Callable[[int], _Sums], orders: Sequence[int], goal: float
) -> tuple[int, _Sums, Array]:
    """The first order that the next confirms, the sums of the next, and the change in total and chances."""
    changes: list[Array] = []

    def change(new: _Sums, old: _Sums) -> float:
        total = abs(new.log_total - old.log_total) * (partition.guest is None)
        chances = np.abs(partition.chances(new.loads) - partition.chances(old.loads)).max()
        changes.append(np.array([total, chances]))
        return changes[-1].max()

    found, _, settled = refine(at, orders, lambda _: goal, change)
    return orders[len(changes) - settled], found, changes[-1] if settled else 2 * np.max(changes[-2:], axis=0)


def _imbalance(partition: Partition, found: _Sums) -> Array:
    """The mean of uᵢ times the total mass must be nᵢ. A gap shows a tail that the rule misses."""
    if partition.guest is not None:
        return np.zeros(1)
    return partition.totals(found.loads)[partition.groups] / partition.n[partition.groups] - 1


def _by_quadrature(partition: Partition, curvature: Array) -> tuple[_Sums, Array]:
    rule = sector_rule(lambda x: partition.at(x, _ROUGH)[0], partition.centre, curvature)

    def at(order: int) -> _Sums:
        # The tails can do with a coarser latent rule. Two rules serve all, since each has a cost of its own.
        coarse, parts = 2 * order // 3, rule(order).items()
        return _added(
            [_sums(partition, *part, 1 + (order if own > coarse else coarse)) for own, part in parts]
        )

    # The noise of a sampled latent value does not fall with the order, and shows only over three of them.
    orders, goal = (_NOISY_ORDERS, 0) if partition.latent.sampled else (_ORDERS, _SETTLED)
    _, found, errors = _refined(partition, at, orders, goal)
    return found, errors + np.abs(_imbalance(partition, found)).max() + 1e-9


def _noise(partition: Partition, replicates: Sequence[_Sums]) -> Array:
    """Three standard errors of the log-total and of the chances."""
    pooled, shares = _added(replicates), special.softmax([own.log_total for own in replicates])
    gaps = np.array([partition.chances(own.loads) for own in replicates]) - partition.chances(pooled.loads)
    errors = np.array([scatter(shares) * (partition.guest is None), scatter((shares * gaps.T).T).max()])
    useful = 1 / np.sum(special.softmax(pooled.log_weights.clip(-1e300)) ** 2)
    return errors + _HOPELESS * (useful < _FEWEST_USEFUL)


def _by_sampling(partition: Partition, curvature: Array) -> tuple[_Sums, Array]:
    rule, lost = sampled_rule(lambda x: partition.at(x, _ROUGH)[0], partition.centre, curvature)
    trial = rule(0, 8, REPLICATES)
    order, _, bias = _refined(partition, lambda k: _sums(partition, *trial, k), _SAMPLED_ORDERS, _NODE_ERROR)
    # A sampled latent value has other nodes at each order, so that the replicates show its noise too.
    orders = order + np.arange(REPLICATES) * partition.latent.sampled
    parts: list[list[_Sums]] = [[] for _ in orders]
    cost = REPLICATES * partition.q.size
    start, stop = 0, _FEWEST_POINTS << int(np.clip(math.log2(_CHEAP / cost / _FEWEST_POINTS), 0, 3))
    while True:
        for seed in progress(range(REPLICATES), "Integrating the exposures"):
            parts[seed].append(_sums(partition, *rule(start, stop, seed), int(orders[seed])))
        replicates = [_added(own) for own in parts]
        noise, goal = _noise(partition, replicates), _GOALS[stop * cost > _CHEAP / 2]
        if noise.max() <= goal or 2 * stop * cost > _MOST_WORK or stop >= _MOST_POINTS:
            found = _added(replicates)
            return found._replace(
                log_total=found.log_total - math.log(REPLICATES * stop)
            ), noise + 2 * bias + lost
        start, stop = stop, 2 * stop


def integrate(start: Partition, guest: int | None = None) -> Integral:
    """To predict a `guest`, start from the partition that the integral without one returned."""
    if guest is None:
        partition = start.about(find_peak(lambda x: start.slope(x, _ROUGH), start.centre))
    else:
        partition = start.with_guest(guest, _ROUGH)
    curvature = curvature_at(lambda x: partition.slope(x, _ROUGH), partition.centre)
    found, errors = (_by_quadrature if len(curvature) <= 2 else _by_sampling)(partition, curvature)
    if not (errors.max() < _HOPELESS and found.log_total > -1e299):
        raise AccuracyError(
            f"the posterior under {partition.model} did not settle: the prior contradicts the counts too "
            "strongly, or a is too small for so many groups. Try a larger a, or less extreme dependence"
        )
    log_total = Estimate(found.log_total, errors[0] + partition.rounding(found.log_total))
    chances = partition.chances(found.loads)
    return Integral(partition, log_total, chances, errors[1] + 1e-9, found.points, found.log_weights)
