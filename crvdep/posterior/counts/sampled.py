"""Counts in many groups, by weighting draws of the latent values that make the groups independent."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array
from ...core.estimate import AccuracyError, scatter
from ...core.progress import progress
from ...numerics.laws import REPLICATES, choose
from ...numerics.logarithms import log, log_sum
from .latent_sample import Batch, LatentSample
from .masses import draw_masses
from .moments import Moments, Problem

_ORDER = 6  # the error of these nodes is far below that of the sample
_PILOT, _ROUNDS = 256, 12  # draws in a round of tilting, and the most rounds
_BAND, _FINE = 0.7, 0.05  # the widths in the log-size over which the tilt and its guard are constant
_GUARD = 0.1  # the share of draws that the guard adds a value to
_SMALL = 0.05  # no draw is aimed at a mean of e^(−wμ) below this, so its error is that of this value
_GOAL = 0.03  # the error in the log evidence at which sampling stops
_WORK = 2e8  # or when the draws times the values that each needs reach this, which takes seconds
_FEWEST_USEFUL = 60  # with fewer effective draws, their scatter no longer shows the error
_POOL = 400  # effective draws to resample from, however few are wanted: the bias is about 1 over this
_BOUND_EVERY = 4  # batches: rounding hides about as much in each
_MOST_HIDDEN = 0.1  # of the weight, by rounding


def _useful(log_weights: Array) -> float:
    """The effective number of draws."""
    return float(np.exp(2 * log_sum(log_weights, 0).clip(-1e200) - log_sum(2 * log_weights, 0).clip(-1e200)))


def _refusal(useful: float) -> AccuracyError:
    return AccuracyError(
        f"about {useful:.0f} draws carry all the weight of the posterior: the prior contradicts the counts "
        "too strongly, or they are too informative for this family's sampled route. Try match_moments, for "
        "a prior whose mean is nearer to the observed rates, or Additive or Hierarchical, which are exact"
    )


def _narrow(field: LatentSample, chances: Array) -> None:
    """Spare the nodes that are seldom last, which are most of the work."""
    # A small value that is spared is still drawn. A large one seldom is, so it must not count even in μ².
    squares = special.softmax(log(chances.clip(1e-300)) + 2 * field.log_sizes)
    ends = np.searchsorted(np.cumsum(chances), 0.98), np.searchsorted(np.cumsum(squares), 1e-7)
    field.narrow(*field.log_sizes[np.minimum(ends, len(chances) - 1)])


class _Tilt:
    """The log-ratio of the intensity that is drawn from to the prior's, for any nodes."""

    def __init__(self) -> None:
        #: Beyond the first tilt, for each band.
        self.extra: dict[int, float] = {}
        #: The log-ratio for the guard, in finer bands.
        self.guard: dict[int, float] = {}

    def __call__(self, field: LatentSample) -> Array:
        main = field.first_tilt() + [self.extra.get(band, 0.0) for band in field.bands(_BAND)]
        return np.logaddexp(main, [self.guard.get(band, -np.inf) for band in field.bands(_FINE)])

    def learn(self, field: LatentSample, typical: Array, last: Array, useful: float) -> None:
        """Move toward the posterior's mean numbers of drawn values, and of last ones."""
        names, band = np.unique(field.bands(_BAND), return_inverse=True)
        wanted, now = (
            useful * np.bincount(band, x) for x in (typical, np.exp(field.log_means + self(field)))
        )
        # A gap that noise explains moves nothing: every needless tilt adds variance.
        steps = np.log((wanted + 2) / (now + 2)) * ((wanted - now) ** 2 > now) * (now < 1e12)
        self.extra = {name: self.extra.get(name, 0.0) + step for name, step in zip(names, steps, strict=True)}
        # A second value like the last one can be too rare for a pilot to see, yet carry weight that the
        # scatter would then miss. So some draws always get one.
        names, band = np.unique(field.bands(_FINE), return_inverse=True)
        prior = np.bincount(band, np.exp(field.log_means)).clip(1e-300)
        self.guard = dict(zip(names, log(_GUARD * np.bincount(band, last)) - np.log(prior), strict=True))


def _tilted(field: LatentSample) -> _Tilt:
    """Learn the tilt from rounds of pilot draws, and aim the field as they show."""
    tilt, calm, size = _Tilt(), 0, _PILOT
    first = field.log_means + tilt(field)
    field.aim(np.exp(first) + special.softmax(first + 2 * field.log_sizes))
    for round_ in range(_ROUNDS):
        batch = field.batch(tilt(field), size, REPLICATES + round_)
        rows = log_sum(batch.log_weights, 1)
        if not np.isfinite(rows).any():
            raise _refusal(0)
        # Where few draws have weight, a root of the weights takes a shorter and surer step.
        power = next((p for p in 0.7 ** np.arange(40) if _useful(p * rows) > _PILOT / 8), 0.7**40)
        weights, useful = special.softmax(power * rows), _useful(power * rows)
        typical, last = weights @ batch.copies[:, :-1], np.zeros(len(first))
        last[field.last[:-1]] = weights @ np.exp(batch.log_weights - rows[:, None].clip(-1e300))[:, :-1]
        tilt.learn(field, typical, last, useful)
        calm += power == 1
        if power < 1 or calm == 1:
            field.aim(typical + last)
        if power == 1 and calm == 1:
            _narrow(field, last)
        if calm >= 2:
            # Uneven weights need many draws, and then a larger pilot pays for itself.
            if useful > size / 2 or size > _PILOT or field.cost > _WORK / 2e4:
                break
            size *= 8
    return tilt


def _batches(problem: Problem, rng: np.random.Generator) -> Iterator[tuple[LatentSample, Batch]]:
    """Independent batches, without end."""
    field = LatentSample(problem, _ORDER)
    tilt = _tilted(field)
    size = 2 ** int(np.clip(np.log2(_WORK / 8 / REPLICATES / field.cost), 5, 9))

    def replicates() -> Iterator[tuple[LatentSample, Array]]:
        for count in range(REPLICATES if problem.latent.sampled else 1):  # a sample of nodes for each
            own = LatentSample(problem, _ORDER + count) if count else field
            if count:
                own.use(field.saddles)
                own.narrow(*field.span)
            yield own, tilt(own)

    for own, ratios in itertools.cycle(replicates()):
        yield own, own.batch(ratios, size, int(rng.integers(2**32)))


def moments(problem: Problem) -> Moments:
    rng = np.random.default_rng(0)
    rows, averages, upper, work, batches = [], [], [], 0.0, _batches(problem, rng)

    def error(parts: Array) -> Any:
        """Batches that share a sample of nodes are one replicate."""
        if problem.latent.sampled:
            parts = parts.reshape(-1, REPLICATES, *parts.shape[1:]).sum(axis=0)
        return scatter(parts)

    while True:
        for field, batch in progress(itertools.islice(batches, REPLICATES), "Weighting draws", REPLICATES):
            rows.append(log_sum(batch.log_weights, 1))
            averages.append(field.averages(batch, rng))
            if len(rows) % _BOUND_EVERY == 0:
                upper.append(field.most_weight(batch))
            work += len(batch.copies) * field.cost
        useful, log_totals = _useful(np.concatenate(rows)), log_sum(np.array(rows), 1)
        log_total = log_sum(log_totals, 0).clip(-1e300)
        shares = np.exp(log_totals - log_total)
        if (error(shares) <= _GOAL and useful >= _FEWEST_USEFUL) or work >= _WORK:
            break
    gaps = np.exp(np.minimum(upper - log_total, 9)) - shares[_BOUND_EVERY - 1 :: _BOUND_EVERY]
    hidden = _BOUND_EVERY * abs(gaps.sum())
    if useful < _FEWEST_USEFUL or hidden > _MOST_HIDDEN:
        raise _refusal(useful if hidden <= _MOST_HIDDEN else 1)
    found = np.tensordot(shares, averages, 1)
    parts = shares[:, None, None] * (averages - found)
    mean, sd = found[0], np.sqrt(np.maximum(found[1] - found[0] ** 2, 0))
    in_variance = error(parts[:, 1] - 2 * mean * parts[:, 0])
    errors = np.r_[
        error(parts[:, 0]) / mean,
        in_variance / (sd + np.sqrt(in_variance) + 1e-300) / (mean + sd),
        np.ravel(error(parts[:, 2:]) / found[2:].clip(_SMALL)),
    ]
    log_weight = float(log_total) - math.log(sum(map(len, rows)))
    return Moments(log_weight, mean, sd, log(found[2:]), errors.max() + hidden, error(shares) + hidden)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    """Resample the weighted latent values. Given those, each group's mass is drawn exactly."""
    kept, rows, work = [], [], 0.0
    for field, batch in _batches(problem, rng):
        rows.append(log_sum(batch.log_weights, 1))
        copies, each = batch.copies, np.arange(len(batch.copies))
        copies[each, field.last[choose(batch.log_weights, each, rng)]] += 1
        kept.append((field, scipy.sparse.csr_array(copies[:, :-1])))
        work += len(copies) * field.cost
        if work >= _WORK or _useful(np.concatenate(rows)) >= max(2 * size, _POOL):
            break
    if (useful := _useful(np.concatenate(rows))) < _FEWEST_USEFUL / 2:
        raise _refusal(useful)
    picked = choose(np.concatenate(rows)[None], np.zeros(size, dtype=int), rng)
    which, row = np.divmod(picked, len(rows[0]))
    out = np.empty((size, len(problem.n)))
    for field in dict.fromkeys(field for field, _ in kept):
        own = [k for k, (other, _) in enumerate(kept) if other is field]
        (places,) = np.nonzero(np.isin(which, own))
        if len(places):
            copies = scipy.sparse.vstack([kept[k][1] for k in own], format="csr")
            chosen = np.searchsorted(own, which[places]) * len(rows[0]) + row[places]
            out[places] = draw_masses(field, copies[chosen], rng)
    return out
