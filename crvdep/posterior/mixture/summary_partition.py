"""One partition that sums up many: it has a small mean variation of information to them.

    VI(A, B) = 2·H(A, B) − H(A) − H(B),  where H is the entropy of an observation's labels.

The search starts from the best of some draws. Then every observation moves to the cluster that suits it
best, all at once, or two clusters merge, for as long as that helps.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers

_COMPARED = 200  # draws that stand for all
_STARTS = 8  # of those, to start from
_MOST_STEPS = 50  # a handful is the rule


def _tables(labels: Integers, draws: Sequence[Integers]) -> Iterator[Integers]:
    """For each draw, the observations in each of its clusters (rows) and each of these (columns)."""
    width = labels.max() + 1
    for draw in draws:
        yield np.bincount(draw * width + labels, minlength=(draw.max() + 1) * width).reshape(-1, width)


def _n_log_n(counts: Integers | Array) -> Array:
    return special.xlogy(counts, counts)


def _loss(labels: Integers, draws: Sequence[Integers]) -> float:
    """n times the mean VI, up to a constant."""
    joint = np.mean([_n_log_n(table).sum() for table in _tables(labels, draws)])
    return _n_log_n(np.bincount(labels)).sum() - 2 * joint


def _reseated(labels: Integers, draws: Sequence[Integers]) -> Integers:
    """With each observation in the cluster that would cost least, were all the others to stay."""
    is_present = labels[:, None] == np.arange(labels.max() + 1)

    def cost_of_joining(sizes: Integers, cluster: Integers) -> Array:
        steps = _n_log_n(sizes + 1) - _n_log_n(sizes)
        without_itself = _n_log_n(sizes) - _n_log_n((sizes - 1).clip(0))
        return np.where(is_present, without_itself[cluster], steps[cluster])

    costs = cost_of_joining(np.bincount(labels)[None], 0 * labels)
    for draw, table in zip(draws, _tables(labels, draws), strict=True):
        costs -= 2 / len(draws) * cost_of_joining(table, draw)
    return np.unique(costs.argmin(axis=1), return_inverse=True)[1]


def _merged(labels: Integers, draws: Sequence[Integers]) -> Integers:
    """With the two clusters joined that it costs least to join."""
    pairs = np.array(list(itertools.combinations(range(labels.max() + 1), 2)))
    if not len(pairs):
        return labels

    def change(sizes: Integers) -> Array:
        return np.sum(_n_log_n(sizes[:, pairs].sum(axis=2)) - _n_log_n(sizes)[:, pairs].sum(axis=2), axis=0)

    costs = change(np.bincount(labels)[None]) - 2 * np.mean(list(map(change, _tables(labels, draws))), axis=0)
    kept, joined = pairs[costs.argmin()]
    return np.unique(np.where(labels == joined, kept, labels), return_inverse=True)[1]


def summary_partition(all_draws: Sequence[np.ndarray]) -> Integers:
    """The clusters are numbered from the largest down."""
    draws = [draw.astype(int) for draw in all_draws[:: max(len(all_draws) // _COMPARED, 1)]]
    labels = min(draws[:: max(len(draws) // _STARTS, 1)], key=lambda start: _loss(start, draws))
    loss = _loss(labels, draws)
    for _ in range(_MOST_STEPS):
        options = _reseated(labels, draws), _merged(labels, draws)
        losses = [_loss(option, draws) for option in options]
        if min(losses) >= loss:
            break
        labels = options[np.argmin(losses)]
        loss = min(losses)
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return by_size.argsort()[labels]
