"""The integral of a `Partition` over x = log u, with the chances of the next observation.

For one or two exposures it is a Gauss rule in sectors about the peak. For more it is quasi-random importance
sampling from a law that is fitted there. With the loads L of the partition, the next observation of group i
is species j with the chance E[L_ij] / Σ_j E[L_ij], where the denominator must come out as nᵢ.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError, Estimate, scatter
from ...core.progress import progress
from ...numerics.laws import REPLICATES
from ...numerics.logarithms import log_sum
from ...numerics.refinement import refine
from ..numerics.importance import sampled_rule
from ..numerics.peak import sector_rule
from .integrand import Integrand
from .partition import Partition

_ROUGH = 4  # the order of the latent rule that finds the shape of the integrand
_HOPELESS = 0.5  # an error that leaves no digit
_LEAST_ERROR = 1e-9  # two rules may agree to more digits than they have
_BLOCK = 2**22  # loads in memory at a time

# Quadrature.
_ORDERS = (6, 8, 11, 15)  # over u and over the latent value; each rule checks the one before
_SETTLED = 5e-7  # half the error that is promised
_NOISY_ORDERS = (4, 5, 6)  # the noise of sampled nodes does not fall with the order, and shows only in three

# Sampling. The work is points times patterns times groups.
_SAMPLED_ORDERS = (3, 4, 6, 9, 13)  # over the latent value, from a coarse start
_NODE_ERROR = 5e-3  # the latent rule need only beat the sampling error
_TRIAL_POINTS = 8  # enough to compare two latent rules, which share them
_CHEAP_WORK = 2e5  # too little to notice
_MOST_WORK = 2e7  # some seconds
_CHEAP_GOAL = 0.02  # the error in the log evidence at which sampling stops, while points are cheap
_DEAR_GOAL = 0.04  # the same once they are not, for a quarter of the work
_FEWEST_POINTS = 16  # in each replicate; Sobol's points come in powers of 2
_MOST_POINTS = 1024  # in each replicate; they are kept with the posterior, to draw from
_FEWEST_EFFECTIVE = 100  # with fewer effective points, their scatter no longer shows the error

_DRAWS_EACH = 16  # for each value of u, in a large batch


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
    log_totals, loads, points, log_weights = zip(*parts, strict=True)
    log_total = float(log_sum(np.array(log_totals), 0))
    mean_loads = np.tensordot(special.softmax(log_totals), loads, 1)
    return _Sums(log_total, mean_loads, np.vstack(points), np.hstack(log_weights))


def _sums(partition: Partition, points: Array, log_weights: Array, order: int) -> _Sums:
    """One rule in log u, with latent nodes of this order."""
    count = 1 + len(points) * (partition.table.q.size + partition.model.d) // _BLOCK
    parts = []
    for x, log_w in zip(np.array_split(points, count), np.array_split(log_weights, count), strict=True):
        logs, loads = partition.at(x, order)
        log_terms = logs + log_w
        log_total = float(log_sum(np.r_[log_terms, -1e300], 0))  # finite, even if every term is log 0
        mean_loads = np.tensordot(np.exp(log_terms - log_total), loads, 1)
        parts.append(_Sums(log_total, mean_loads, x, log_terms))
    return _added(parts)


def _errors(partition: Partition, in_log_total: float, in_chances: float) -> Array:
    """The two errors that are tracked. The integral for a new group serves only for its chances."""
    return np.array([in_log_total * (partition.new_group is None), in_chances])


def _refined(
    partition: Partition, at_order: Callable[[int], _Sums], orders: Sequence[int], goal: float
) -> tuple[int, _Sums, Array]:
    """The first order that the next confirms, the sums of the next, and their two errors."""
    changes: list[Array] = []

    def change(new: _Sums, old: _Sums) -> float:
        in_chances = np.abs(partition.chances(new.loads) - partition.chances(old.loads)).max()
        changes.append(_errors(partition, abs(new.log_total - old.log_total), in_chances))
        return changes[-1].max()

    found, _, settled = refine(at_order, orders, lambda _: goal, change)
    if settled:
        return orders[len(changes) - 1], found, changes[-1]
    return orders[-1], found, 2 * np.max(changes[-2:], axis=0)  # the last two may agree by luck


def _imbalance(partition: Partition, found: _Sums) -> float:
    """The mean of uᵢ times the total mass must be nᵢ. A gap shows a tail that the rule misses."""
    if partition.new_group is not None:
        return 0.0
    ratios = partition.totals(found.loads)[partition.groups] / partition.n[partition.groups]
    return np.abs(ratios - 1).max()


def _by_quadrature(partition: Partition, curvature: Array) -> tuple[_Sums, Array]:
    rule = sector_rule(lambda x: partition.at(x, _ROUGH)[0], partition.centre, curvature)

    def at_order(order: int) -> _Sums:
        # The tails can do with a coarser latent rule. Two rules serve all, since each has a cost of its own.
        coarse = 2 * order // 3
        parts = []
        for needed, (points, log_weights) in rule(order).items():
            latent_order = 1 + (order if needed > coarse else coarse)
            parts.append(_sums(partition, points, log_weights, latent_order))
        return _added(parts)

    if partition.latent.sampled:
        _, found, errors = _refined(partition, at_order, _NOISY_ORDERS, goal=0)
    else:
        _, found, errors = _refined(partition, at_order, _ORDERS, _SETTLED)
    return found, errors + _imbalance(partition, found) + _LEAST_ERROR


def _noise(partition: Partition, replicates: Sequence[_Sums]) -> Array:
    """Three standard errors of the log-total and of the chances."""
    pooled = _added(replicates)
    shares = special.softmax([replicate.log_total for replicate in replicates])
    chances = np.array([partition.chances(replicate.loads) for replicate in replicates])
    residuals = shares[:, None, None] * (chances - partition.chances(pooled.loads))
    errors = _errors(partition, float(scatter(shares)), scatter(residuals).max())
    effective = 1 / np.sum(special.softmax(pooled.log_weights.clip(-1e300)) ** 2)
    return errors + _HOPELESS if effective < _FEWEST_EFFECTIVE else errors


def _by_sampling(partition: Partition, curvature: Array) -> tuple[_Sums, Array]:
    """Double the points of every replicate, until their scatter meets the goal or the work runs out."""
    rule, lost = sampled_rule(lambda x: partition.at(x, _ROUGH)[0], partition.centre, curvature)
    trial = rule(0, _TRIAL_POINTS, REPLICATES)  # with a seed that no replicate has
    order, _, bias = _refined(partition, lambda k: _sums(partition, *trial, k), _SAMPLED_ORDERS, _NODE_ERROR)

    work_per_point = REPLICATES * partition.table.q.size
    cheap_doublings = int(np.clip(math.log2(_CHEAP_WORK / work_per_point / _FEWEST_POINTS), 0, 3))
    start, stop = 0, _FEWEST_POINTS * 2**cheap_doublings
    stretches: list[list[_Sums]] = [[] for _ in range(REPLICATES)]
    while True:
        for seed in progress(range(REPLICATES), "Integrating the exposures"):
            # A sampled latent value has other nodes at each order, so the replicates show its noise too.
            own_order = order + seed if partition.latent.sampled else order
            stretches[seed].append(_sums(partition, *rule(start, stop, seed), own_order))
        replicates = [_added(own) for own in stretches]
        noise = _noise(partition, replicates)
        doubled_work = 2 * stop * work_per_point
        goal = _DEAR_GOAL if doubled_work > _CHEAP_WORK else _CHEAP_GOAL
        if noise.max() <= goal or doubled_work > _MOST_WORK or stop >= _MOST_POINTS:
            break
        start, stop = stop, 2 * stop

    found = _added(replicates)
    log_mean = found.log_total - math.log(REPLICATES * stop)
    # The error: of sampling, of the latent rule with a margin, and the mass beyond the proposal's reach.
    return found._replace(log_total=log_mean), noise + 2 * bias + lost


def integrate(start: Partition, new_group: int | None = None) -> Integral:
    """To predict a `new_group`, start from the partition that the integral without one returned."""
    if new_group is None:
        peak = Integrand(start.table, start.model, start.model.a, _ROUGH).peak(start.centre)
        partition = start if peak is None else start.about(peak[0])
    else:
        partition = start.with_new_group(new_group, _ROUGH)
    curvature = partition.curvature(_ROUGH)
    method = _by_quadrature if len(partition.groups) <= 2 else _by_sampling
    found, errors = method(partition, curvature)
    if not (errors.max() < _HOPELESS and found.log_total > -1e299):
        raise AccuracyError(
            f"the posterior under {partition.model} did not settle: the prior contradicts the counts too "
            "strongly, or a is too small for so many groups. Try a larger a, or less extreme dependence"
        )
    total_error, chance_error = errors
    log_total = Estimate(found.log_total, total_error + partition.rounding(found.log_total))
    chances = partition.chances(found.loads)
    return Integral(
        partition, log_total, chances, chance_error + _LEAST_ERROR, found.points, found.log_weights
    )


def choose_exposures(
    points: Array, log_weights: Array, size: int, rng: np.random.Generator, fewest: int
) -> list[tuple[Array, Integers]]:
    """Resample weighted points in log u: each one chosen, with those of `size` draws that are to have it."""
    # Systematic resampling leaves few distinct exposures, and adds little noise.
    count = min(size, max(fewest, size // _DRAWS_EACH))
    ends = special.softmax(log_weights).cumsum()
    places = np.searchsorted(ends[:-1], (np.arange(count) + rng.random()) / count)
    # The first shuffle decides which exposures get one draw more, and the second the order of the draws.
    place_of_draw = rng.permutation(np.resize(rng.permutation(places), size))
    return [(points[place], np.flatnonzero(place_of_draw == place)) for place in np.unique(place_of_draw)]
