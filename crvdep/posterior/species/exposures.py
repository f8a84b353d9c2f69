"""The integral of a `Partition` under one prior, with the chances of the next observation.

For one or two exposures it is a Gauss rule in sectors about the peak, and for more, or with sampled nodes,
an importance sample. With the loads L, the next observation of group i is species j with the chance
E[Lᵢⱼ] / Σⱼ E[Lᵢⱼ], where the denominator must come out as nᵢ.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError, Estimate
from ...numerics.logarithms import LOG_ZERO, exp, log_sum
from ...numerics.refinement import refine
from ..numerics.importance import NETS, ImportanceSample, Johnson, replicate_error
from ..numerics.laplace import laplace, skewed
from ..numerics.sectors import sector_rule
from .partition import Integrand

#: The order of the latent rule that finds the shape of the integrand.
ROUGH = 4

_ORDERS = 6, 8, 11, 15, 20  # over u and over the latent value; each rule checks the one before
_SETTLED = 5e-7  # half the error that is promised
_LEAST_ERROR = 1e-9  # two rules may agree to more digits than they have
_NEGLIGIBLE = 25  # a term so many e-folds below the total needs no loads, which are dear
_HOPELESS = 0.5  # an error that leaves no digit

_NODE_ERROR = 5e-3  # for a sample, the latent rule need only beat its error
_GOAL = 0.025  # the error in the log evidence at which sampling stops,
_GOAL_WITH_TAILS = 0.03  # if it is within this with the mass that the sample missed,
_MOST_WORK = 2000  # or after so many blocks of points, which take some seconds
_CAUTION = 1.5  # sampling stops when the error looks small, which flatters it
_FEWEST_EFFECTIVE = 100  # with fewer points, their scatter no longer shows the error;
_HEAVY = 0.7  # nor does it if the largest weights have a Pareto tail with this index,
_WIDE = 3.0  # beside such a deviation in log u: the mass then lies in tails that no point has reached
_PROBES = 128  # points that look for mass beyond a sample's reach,
_STRETCH = 4.0  # by lying so many times as far from the middle


class Integral(NamedTuple):
    log_total: Estimate
    #: For each group, the chance of each pattern's species next, and last that of a new species.
    chances: Array
    error: float
    #: Weighted points in x.
    points: Array
    log_weights: Array


def _chances(integrand: Integrand, loads: Array) -> tuple[Array, float]:
    """Of the groups that this integral is for. Also their totals' miss, which shows a tail that was lost."""
    partition = integrand.partition
    groups = partition.observed if integrand.new is None else [integrand.new]
    totals = np.r_[partition.copies, 1] @ loads[:, groups]
    expected = partition.n[groups].clip(1)  # a group with no data has just the next observation
    return (loads[:, groups] / totals.clip(1e-300)).T, np.abs(totals / expected - 1).max()


def _by_quadrature(integrand: Integrand, peak: Johnson) -> Integral:
    rule = sector_rule(lambda x: integrand(x)["height"], peak)

    def by_order(order: int) -> Integral:
        x, log_weights = rule(order)
        finer = replace(integrand, order=order)
        log_terms = finer(x)["height"] + log_weights
        log_total = log_sum(log_terms, 0).clip(LOG_ZERO)
        felt = log_terms > log_total - _NEGLIGIBLE
        chances, miss = _chances(integrand, finer.summed_loads(x[felt], log_weights[felt] - log_total))
        return Integral(Estimate(float(log_total)), chances, miss, x, log_terms)

    def change(new: Integral, old: Integral) -> float:
        in_total = abs(new.log_total - old.log_total) if integrand.new is None else 0  # else it is not used
        return max(in_total, np.abs(new.chances - old.chances).max())

    integral, error, _ = refine(by_order, _ORDERS, lambda _: _SETTLED, change)
    error += integral.error + _LEAST_ERROR
    return integral._replace(log_total=Estimate(integral.log_total, error), error=error)


def _beyond(integrand: Integrand, sample: ImportanceSample, longest: int) -> tuple[Array, Array, float]:
    """Points and log-weights for where a point would outweigh all that were drawn, and that part's share.

    The replicates all miss that part, so their scatter does not show it. It is large if the tails are long.
    As in a rule of quadrature, the weights are without the integrand's height.
    The probes are stretched along so many of the proposal's `longest` axes.
    """
    law = sample.law
    drawn = sample.found["point"][:_PROBES]
    axes, _, _ = np.linalg.svd(law.root)
    axes = axes[:, :longest]
    x = drawn + (_STRETCH - 1) * (drawn - law.mean) @ axes @ axes.T
    log_proposal = law.log_density(drawn) - longest * np.log(_STRETCH)
    log_weights = -log_proposal - np.log(_PROBES) - sample.log_integral
    heights = integrand(x)["height"]
    ratios = heights - law.log_density(x)
    far = ratios > sample.found["ratio"].max()
    # The sample gives that part its own mean ratio, so only the excess is missed.
    log_weights = log_weights[far] + np.log1p(-np.exp(sample.log_integral - ratios[far]))
    return x[far], log_weights, exp(heights[far] + log_weights).sum()


def _hides_its_error(sample: ImportanceSample) -> bool:
    largest = np.sort(sample.log_weights)[-3 * math.isqrt(len(sample)) :]
    tail_index = np.mean(largest - largest[0])  # Hill's estimate
    deviation = np.linalg.norm(sample.law.root, axis=1).max()
    return sample.effective < _FEWEST_EFFECTIVE or bool(tail_index > _HEAVY and deviation > _WIDE)


def _by_sampling(integrand: Integrand, peak: Johnson) -> Integral:
    def height(order: int) -> float:
        return replace(integrand, order=order)(peak.mean[None])["height"][0]

    # The lowest order of the latent rule that is right at the peak.
    for order in (ROUGH, *_ORDERS[:3]):
        bias = 2 * np.ptp([height(order + k) for k in range(3)])  # two sampled rules may agree by luck
        if bias < _NODE_ERROR or integrand.latent.sampled:  # whose next order is only another sample
            break
    integrand = replace(integrand, order=order)
    sample = ImportanceSample(integrand, skewed(integrand, peak), 256, np.random.default_rng(0))
    # In points. Each has an overhead however small the table, and costs more if the nodes are not on a line.
    budget = _MOST_WORK * min(integrand.partition.block, 100) / (1 if integrand.latent.lined else 4)
    while True:
        spent = sample.work >= budget / 2  # the next step may double it
        if spent or (sample.error <= _GOAL and not _hides_its_error(sample)):
            # Probes that are stretched on every axis fall off a ridge before they reach its end.
            probes = (_beyond(integrand, sample, axes) for axes in (len(peak.mean), 1))
            far, far_weights, missed = max(probes, key=lambda found: found[-1])
            if spent or sample.error + missed <= _GOAL_WITH_TAILS:
                break
        sample.improve()
    x = sample.found["point"]
    log_weights = -sample.law.log_density(x) - np.log(len(x)) - sample.log_integral
    loads = [integrand.summed_loads(x[k::NETS], log_weights[k::NETS]) for k in range(NETS)]
    total = np.sum(loads, axis=0)
    chances, _ = _chances(integrand, total)
    jackknife = [_chances(integrand, total - replicate)[0] for replicate in loads]
    bias += _LEAST_ERROR + _HOPELESS * _hides_its_error(sample)  # which `over_exposures` refuses
    in_chances = replicate_error(jackknife).max()
    if len(far):
        with_far, _ = _chances(integrand, total + integrand.summed_loads(far, far_weights))
        in_chances += np.abs(with_far - chances).max()
    log_total = Estimate(sample.log_integral, _CAUTION * (sample.error + np.log1p(missed)) + bias)
    error = _CAUTION * in_chances + bias
    return Integral(log_total, chances, error, x, sample.log_weights)


def over_exposures(integrand: Integrand, start: Array) -> Integral:
    peak = laplace(integrand, start, slopeless=0 if integrand.new is None else 1)
    if peak is None:
        raise AccuracyError("the data are too unlikely under this prior for floats; try less dependence")
    exact = len(start) <= 2 and not integrand.latent.sampled
    integral = (_by_quadrature if exact else _by_sampling)(integrand, peak)
    if not max(integral.error, integral.log_total.error if integrand.new is None else 0) < _HOPELESS:
        raise AccuracyError(
            "the posterior did not settle: the prior contradicts the counts too strongly, or a is too small "
            "for so many groups. Try a larger a, or less extreme dependence"
        )
    return integral
