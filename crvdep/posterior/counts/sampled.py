"""Counts in many groups, under any model: the means of independent batches of `WeightedJumps`."""

import math
from collections.abc import Iterator
from itertools import islice, repeat, starmap

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...core.estimate import AccuracyError, scatter
from ...core.progress import progress
from ...numerics.laws import REPLICATES
from ...numerics.logarithms import exp, log
from ..numerics.importance import effective, tempering
from .cells import WeightedCells, lumpy
from .moments import Moments, Problem
from .proposal import BANDS
from .weighted_jumps import WeightedJumps

_BATCH = 1024  # draws
_PILOTS = 6  # batches
_GOAL = 0.03  # the error in the log evidence at which sampling stops,
_MOST_WORK = 2000  # or when the batches times the groups reach this, which takes seconds
_FEWEST_EFFECTIVE = 60  # with fewer effective draws, their scatter no longer shows the error
_MOST_HIDDEN = 0.1  # of the weight, by rounding
_SMALL = 0.05  # no draw is aimed at a mean of e^(−wμ) below this, so its error is that of this value


def _batches(problem: Problem, rng: np.random.Generator) -> Iterator[WeightedJumps | WeightedCells]:
    """Without end, each with one set and one prior. Some pilots come first, and teach the proposal."""
    latent, t, n, e, _ = problem
    arguments = latent, np.array([[t]]), np.ones(1), n[None], e[None], _BATCH, rng
    if lumpy(latent, np.array([[t]]), n[None], e[None]):
        return starmap(WeightedCells, repeat(arguments))
    lesson = np.zeros(len(BANDS))
    for _ in range(_PILOTS):
        pilot = WeightedJumps(*arguments, lesson)
        log_weights = pilot.log_weights.ravel()
        if effective(log_weights) > _BATCH / 2:
            break
        weights = special.softmax(tempering(log_weights, _FEWEST_EFFECTIVE / 2) * log_weights)
        lesson += pilot.proposal.lesson(pilot.copies, weights)
    return starmap(WeightedJumps, repeat((*arguments, lesson)))


def _averages(problem: Problem, batch: WeightedJumps | WeightedCells) -> Array:
    """The posterior means of μ, μ² and each e^(−wμ), with a column for each group."""
    values = [*batch.moments, *map(batch.shifted, problem.shifts)]
    return np.squeeze(values) @ special.softmax(batch.log_weights.ravel())


def moments(problem: Problem) -> Moments:
    batches = _batches(problem, np.random.default_rng(0))
    results = []
    while True:
        for batch in progress(islice(batches, REPLICATES), "Weighting draws", REPLICATES):
            results.append((batch.log_weights.ravel(), batch.log_bounds.ravel(), _averages(problem, batch)))
        log_weights, log_bounds, averages = map(np.array, zip(*results, strict=True))
        log_total = special.logsumexp(log_weights)
        shares = np.exp(log_weights - log_total).sum(axis=1)
        if scatter(shares) <= _GOAL or len(results) * (10 + len(problem.n)) >= _MOST_WORK:
            break
    # The share of the weight that lost chances could add.
    hidden = abs(exp(log_bounds - log_total).sum() - 1)
    if hidden > _MOST_HIDDEN or effective(log_weights.ravel()) < _FEWEST_EFFECTIVE:
        raise AccuracyError(
            "a few draws carry all the weight of the posterior: the prior contradicts the counts too "
            "strongly, or they are too informative for this family's sampled route. Try match_moments, "
            "for a prior whose mean is nearer to the observed rates, or Additive or "
            "Hierarchical, which are exact"
        )
    overall = np.tensordot(shares, averages, 1)
    mean, square, *_ = overall
    sd = np.sqrt(np.maximum(square - mean**2, 0))
    # The errors in each, by the delta method for a ratio of sums. The residuals have the rows of `overall`.
    residuals = shares[:, None, None] * (averages - overall)
    in_variance = scatter(residuals[:, 1] - 2 * mean * residuals[:, 0])
    in_sd = in_variance / (sd + np.sqrt(in_variance) + 1e-300) / (mean + sd)
    in_shifted = scatter(residuals[:, 2:]) / overall[2:].clip(_SMALL)
    worst = np.r_[scatter(residuals[:, 0]) / mean, in_sd, in_shifted.ravel()].max()
    log_weight = float(log_total) - math.log(log_weights.size)
    return Moments(log_weight, mean, sd, log(overall[2:]), worst + hidden, float(scatter(shares)) + hidden)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    """Each batch gives draws in proportion to its weight."""
    batches = list(islice(_batches(problem, rng), 4 + min(size // 100, 3 * REPLICATES)))
    log_totals = special.logsumexp([batch.log_weights.ravel() for batch in batches], axis=1)
    sizes = rng.multinomial(size, special.softmax(log_totals))
    draws = [batch.draw(share, rng)[:, 0] for batch, share in zip(batches, sizes, strict=True)]
    return rng.permutation(np.concatenate(draws))
