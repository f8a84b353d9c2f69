"""Where a chain starts: with the points divided among a few random ones.

With many rows a chain would never forget that division, since a cluster changes its size by only about the
root of it in a sweep. So it starts on a sample of the rows, settles there, and takes in the rest by stages.

Nor would it soon pass from a few broad clusters to many narrow ones, since they and their width must change
together. So some chains start narrow, and after a trial those that predict far worse join the best.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Integers
from ...numerics.laws import categorical
from ..species.partition import typical_exposures
from .chain import Draw, State, Sweeper, compact
from .copies import without_copies
from .data import Measurements, usual_gap
from .densities import left_out_densities
from .normal import features
from .prior import Prior
from .split_merge import Points

_FEW = 3000  # rows, on which a chain forgets its start within some hundreds of sweeps
_THINNING = 3  # a stage has one in so many of the next one's rows
_PASSES = 8  # in a stage, each of which ends by merging the copies
_SWEEPS = 50  # in a pass, in which two parts of a cluster come to have one law
_JUDGED = 20  # draws from the second half of a trial
_BEHIND = 3  # standard errors of the log score


class Start(NamedTuple):
    centres: int
    #: Whether each group has clusters of its own.
    by_group: bool = False
    #: Whether only the column with the narrowest peaks counts.
    by_column: bool = False


STARTS = Start(1), Start(1, by_group=True), Start(20, by_column=True), Start(20)


def _possible(data: Measurements, state: State, by_group: bool = False) -> State:
    """The clusters are divided by group, if asked or if the prior cannot share them."""
    if by_group or np.isneginf(Sweeper(data, state, None).log_rates(data.counts(state.labels))).any():
        state.labels = compact(state.labels * len(data.groups) + data.row)
    return state


def _about_centres(data: Measurements, prior: Prior, start: Start, rng: np.random.Generator) -> State:
    """Each point joins the nearest of some random ones, and the widths are drawn to suit that."""
    x = data.normals.standard(data.y)
    if start.by_column:
        x = x[:, [np.argmin([usual_gap(column) for column in x.T])]]
    chosen = x[rng.choice(len(x), min(start.centres, len(x)), replace=False)]
    labels = compact(np.argmax(x @ chosen.T - np.sum(chosen**2, axis=1) / 2, axis=1))
    state = State(labels, typical_exposures(prior.model, prior.a, data.sizes[data.sizes > 0]), prior, rng)
    if data.width_range:
        everyone = Points.of_all(data, 1.0)
        for _ in range(_PASSES):
            normals = everyone.normals.with_widths(state.widths)
            state.widths = normals.redrawn_widths(everyone.sums(labels), data.width_range, rng)
    return _possible(data, state, start.by_group)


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


def _seats(data: Measurements, sample: Measurements, state: State) -> Integers:
    """Each point joins one of the sample's clusters in its group, or opens its own if none suits it."""
    everyone = Points.of_all(sample, state.widths)
    normals = everyone.normals
    laws = normals.typical(everyone.sums(state.labels))
    seats = len(laws) + np.arange(len(data.y))
    for group, counts in enumerate(sample.counts(state.labels).T):
        rows = np.flatnonzero(data.row == group)
        if not len(rows):
            continue
        x = normals.standard(data.y[rows])
        held = np.flatnonzero(counts)
        joining = features(x) @ laws[held].T + np.log(counts[held])
        chosen = categorical(np.c_[joining, normals.log_predictive(x)], np.arange(len(rows)), state.rng)
        joins = chosen < len(held)
        seats[rows[joins]] = held[chosen[joins]]
    return compact(seats)


def first_state(data: Measurements, prior: Prior, start: Start, rng: np.random.Generator) -> State:
    """Few rows are divided among some centres. Many join the clusters of a sample that has settled."""
    if len(data.y) <= _FEW:
        return _about_centres(data, prior, start, rng)
    sample = _thinned(data, rng)
    state = first_state(sample, prior, start, rng)
    _settle(sample, state)
    observed = data.sizes > 0
    log_u = state.log_u + np.log(data.sizes[observed] / sample.sizes[observed])
    return State(_seats(data, sample, state), log_u, prior, rng, state.widths)


def end_trial(data: Measurements, states: list[State], draws: list[list[Draw]]) -> None:
    """A chain that predicts left-out rows far worse than the best takes that one's clusters."""
    judged = [chain[len(chain) // 2 :: len(chain) // (2 * _JUDGED) + 1] for chain in draws]
    scores = np.log([left_out_densities(data, chain) for chain in judged])
    best = int(scores.sum(axis=1).argmax())
    for state, lag in zip(states, scores[best] - scores, strict=True):
        if lag.mean() > _BEHIND * lag.std() / np.sqrt(len(lag)):
            state.labels, state.widths = states[best].labels, states[best].widths
            _possible(data, state)
