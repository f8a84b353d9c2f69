"""Counts in many groups, under any model: self-normalised importance sampling of the latent values.

Given those values N, the groups are independent. With the weights w of `latent_sample`,

    m(n) ≈ the mean of w,       E[f(μᵢ) | n] ≈ Σ w E[f(μᵢ) | N, nᵢ] / Σ w.

The errors are the scatter of independent batches. Draws come by sampling and importance resampling.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import scipy

from ...core.arrays import Array
from ...core.estimate import scatter
from ...core.progress import progress
from ...numerics.laws import REPLICATES, choose
from ...numerics.logarithms import log, log_sum
from .latent_sample import Batch, LatentSample, effective_size, too_few_draws
from .masses import draw_masses
from .moments import Moments, Problem
from .tilt import learn_tilt

_ORDER = 6  # the error of these nodes is far below that of the sample
_GOAL = 0.03  # the error in the log evidence at which sampling stops
_WORK = 2e8  # or when the draws times the operations that each needs reach this, which takes seconds
_MANY_DRAWS = 2e4  # where that work buys so many, a large pilot is a small part of it
_SMALL = 0.05  # no draw is aimed at a mean of e^(−wμ) below this, so its error is that of this value
_FEWEST_EFFECTIVE = 60  # with fewer effective draws, their scatter no longer shows the error
_POOL = 400  # effective draws to resample from, however few are wanted: the bias is about 1 over this
_BOUND_EVERY = 4  # batches: rounding hides about as much in each
_MOST_HIDDEN = 0.1  # of the weight, by rounding


def _batches(problem: Problem, rng: np.random.Generator) -> Iterator[tuple[LatentSample, Batch]]:
    """Independent batches of one size, without end."""
    first = LatentSample(problem, _ORDER)
    tilt = learn_tilt(first, cheap=first.cost <= _WORK / _MANY_DRAWS)
    # The work should last for eight rounds of replicates. Sobol's points come in powers of 2.
    affordable = _WORK / 8 / REPLICATES / first.cost
    size = 2 ** int(np.clip(np.log2(affordable), 5, 9))

    def replicates() -> Iterator[tuple[LatentSample, Array]]:
        """Where the nodes are themselves a sample, each replicate has its own."""
        yield first, tilt.at(first)
        if problem.latent.sampled:
            for order in range(_ORDER + 1, _ORDER + REPLICATES):
                latent = LatentSample(problem, order)
                latent.set_saddles(first.saddles)
                latent.restrict_last(*first.last_range)
                yield latent, tilt.at(latent)

    for latent, tilt_at_nodes in itertools.cycle(replicates()):
        yield latent, latent.batch(tilt_at_nodes, size, seed=int(rng.integers(2**32)))


def _error_of_sum(problem: Problem, parts: Array) -> Array:
    """Three standard errors, from a part for each batch. Those with one sample of nodes are one replicate."""
    if problem.latent.sampled:
        parts = parts.reshape(-1, REPLICATES, *parts.shape[1:]).sum(axis=0)
    return scatter(parts)


def _hidden_share(log_bounds: Array, shares: Array) -> float:
    """The share of the weight that rounding may have hidden, from bounds on some batches' shares."""
    bounds = np.exp(np.minimum(log_bounds, 9))  # far beyond a refusal, and short of an overflow
    gaps = bounds - shares[_BOUND_EVERY - 1 :: _BOUND_EVERY]
    return _BOUND_EVERY * abs(gaps.sum())


def _pooled(problem: Problem, shares: Array, averages: Array) -> tuple[Array, Array, Array, float]:
    """From each batch's averages: the means, the deviations, the means of e^(−wμ), and their worst error."""
    pooled = np.tensordot(shares, averages, 1)
    mean = pooled[0]
    sd = np.sqrt(np.maximum(pooled[1] - mean**2, 0))
    shifted = pooled[2:]

    # The delta method, for a ratio of sums.
    residuals = shares[:, None, None] * (averages - pooled)
    mean_error = _error_of_sum(problem, residuals[:, 0])
    variance_error = _error_of_sum(problem, residuals[:, 1] - 2 * mean * residuals[:, 0])
    sd_error = variance_error / (sd + np.sqrt(variance_error) + 1e-300)
    shifted_error = _error_of_sum(problem, residuals[:, 2:])
    relative = np.r_[
        mean_error / mean, sd_error / (mean + sd), np.ravel(shifted_error / shifted.clip(_SMALL))
    ]
    return mean, sd, shifted, relative.max()


def applies(problem: Problem) -> bool:
    return True


def moments(problem: Problem) -> Moments:
    rng = np.random.default_rng(0)
    batches = _batches(problem, rng)
    log_weights = []  # of each draw of each batch, summed over the last value
    averages = []
    log_bounds = []
    work = 0.0
    while True:
        for latent, batch in progress(itertools.islice(batches, REPLICATES), "Weighting draws", REPLICATES):
            log_weights.append(log_sum(batch.log_weights, 1))
            averages.append(latent.averages(batch, rng))
            if len(log_weights) % _BOUND_EVERY == 0:
                log_bounds.append(latent.log_total_bound(batch))
            work += len(batch.multiplicity) * latent.cost
        effective = effective_size(np.concatenate(log_weights))
        log_totals = log_sum(np.array(log_weights), 1)
        log_total = log_sum(log_totals, 0).clip(-1e300)
        shares = np.exp(log_totals - log_total)
        weight_error = float(_error_of_sum(problem, shares))
        if (weight_error <= _GOAL and effective >= _FEWEST_EFFECTIVE) or work >= _WORK:
            break

    hidden = _hidden_share(np.array(log_bounds) - log_total, shares)
    if hidden > _MOST_HIDDEN:
        raise too_few_draws(1)
    if effective < _FEWEST_EFFECTIVE:
        raise too_few_draws(effective)
    mean, sd, shifted, error = _pooled(problem, shares, np.array(averages))
    log_weight = float(log_total) - math.log(sum(map(len, log_weights)))
    return Moments(log_weight, mean, sd, log(shifted), error + hidden, weight_error + hidden)


def _with_last_value(
    latent: LatentSample, batch: Batch, rng: np.random.Generator
) -> "scipy.sparse.csr_array":
    """The multiplicities of each draw, with a last value that is drawn by its weight."""
    rows = np.arange(len(batch.multiplicity))
    last = latent.last[choose(batch.log_weights, rows, rng)]
    batch.multiplicity[rows, last] += 1
    return scipy.sparse.csr_array(batch.multiplicity[:, :-1])


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    """Resample the weighted latent values. Given those, each group's mass is drawn exactly."""
    multiplicities = []
    log_weights = []
    batches_of: dict[LatentSample, list[int]] = {}
    work = 0.0
    for number, (latent, batch) in enumerate(_batches(problem, rng)):
        batches_of.setdefault(latent, []).append(number)
        log_weights.append(log_sum(batch.log_weights, 1))
        multiplicities.append(_with_last_value(latent, batch, rng))
        work += len(batch.multiplicity) * latent.cost
        effective = effective_size(np.concatenate(log_weights))
        if work >= _WORK or effective >= max(2 * size, _POOL):
            break
    if effective < _FEWEST_EFFECTIVE / 2:
        raise too_few_draws(effective)

    picked = choose(np.concatenate(log_weights)[None], np.zeros(size, dtype=int), rng)
    batch_size = len(log_weights[0])
    picked_batch, picked_row = np.divmod(picked, batch_size)
    masses = np.empty((size, len(problem.n)))
    for latent, numbers in batches_of.items():
        places = np.flatnonzero(np.isin(picked_batch, numbers))
        if len(places):
            stacked = scipy.sparse.vstack([multiplicities[number] for number in numbers], format="csr")
            rows = np.searchsorted(numbers, picked_batch[places]) * batch_size + picked_row[places]
            masses[places] = draw_masses(latent, stacked[rows], rng)
    return masses
