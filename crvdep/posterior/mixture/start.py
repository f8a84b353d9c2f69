"""Where a chain starts: with the points divided among a few random ones.

With many rows a chain would never forget that division, since a cluster changes its size by only about the
root of it in a sweep. So it starts on a sample of the rows, settles there, and takes in the rest by stages.
"""

import numpy as np

from ...core.arrays import Integers
from ...numerics.laws import choose
from .chain import State, Sweeper, compact
from .collapsed import Prior, typical_exposures
from .copies import without_copies
from .data import Measurements
from .normal import features
from .split_merge import Union

_FEW = 3000  # rows, on which a chain forgets its start within some hundreds of sweeps
_THINNING = 3  # a stage has one in so many of the next one's rows
_PASSES = 8  # in a stage, each of which ends by merging the copies
_SWEEPS = 50  # in a pass, in which two parts of a cluster come to have one law


def _about_centres(
    data: Measurements, prior: Prior, centres: int, by_group: bool, rng: np.random.Generator
) -> State:
    x = data.normals.standard(data.y)
    chosen = x[rng.choice(len(x), min(centres, len(x)), replace=False)]
    labels = compact(np.argmax(x @ chosen.T - np.sum(chosen**2, axis=1) / 2, axis=1))
    state = State(labels, typical_exposures(prior, data.sizes[data.sizes > 0]), prior, rng)
    sweeper = Sweeper(data, state, None)
    if by_group or np.isneginf(sweeper.log_rates(data.counts(labels))).any():
        state.labels = compact(labels * len(data.groups) + data.row)
    return state


def _thinned(data: Measurements, rng: np.random.Generator) -> Measurements:
    """Every group that has data keeps some."""
    each = [rng.permutation(np.flatnonzero(data.row == group)) for group in range(len(data.groups))]
    kept = np.concatenate([rows[::_THINNING] for rows in each])
    return data._replace(row=data.row[kept], y=data.y[kept])


def _settle(sample: Measurements, state: State) -> None:
    for _ in range(_PASSES):
        sweeper = Sweeper(sample, state, None)
        for _ in range(_SWEEPS):
            sweeper.sweep()
        state.labels = compact(without_copies(sweeper.everyone, state.labels, sweeper.log_rates, sweeper.d))


def _seats(data: Measurements, sample: Measurements, labels: Integers, rng: np.random.Generator) -> Integers:
    """Each point joins one of the sample's clusters in its group, or opens its own if none suits it."""
    normals = sample.normals
    laws = normals.typical(Union.of_all(sample).sums(labels))
    seats = len(laws) + np.arange(len(data.y))
    for group, counts in enumerate(sample.counts(labels).T):
        own = np.flatnonzero(data.row == group)
        if not len(own):
            continue
        x = normals.standard(data.y[own])
        held = np.flatnonzero(counts)
        joining = features(x) @ laws[held].T + np.log(counts[held])
        chosen = choose(np.c_[joining, normals.log_predictive(x)], np.arange(len(own)), rng)
        joins = chosen < len(held)
        seats[own[joins]] = held[chosen[joins]]
    return compact(seats)


def first_state(
    data: Measurements, prior: Prior, centres: int, by_group: bool, rng: np.random.Generator
) -> State:
    """Each point joins the nearest of some random ones; in its own group, if asked or if none can share."""
    if len(data.y) <= _FEW:
        return _about_centres(data, prior, centres, by_group, rng)
    sample = _thinned(data, rng)
    state = first_state(sample, prior, centres, by_group, rng)
    _settle(sample, state)
    observed = data.sizes > 0
    log_u = state.log_u + np.log(data.sizes[observed] / sample.sizes[observed])
    return State(_seats(data, sample, state.labels, rng), log_u, prior, rng)
