"""Split one cluster or merge two, with the jumps and the normal laws integrated out, given the exposures u.

A partition has the weight Π a·τ_q(u)·(the evidence of the cluster's points). One cluster or two are chosen
uniformly, and two *anchors* in them. One cluster is divided between its anchors by one of the rules below.
Two are merged, and the rule gives the chance of the way back. It sees the points, but not how they sit now.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...core.arrays import Array, Booleans, Integers
from ...numerics.logarithms import softplus
from .data import Measurements
from .normal import Normals, features

_FITS = 4  # steps of EM. More fit no better than the posterior's own spread
_SMOOTHING = 0.3  # imagined points on each side, in each group
_WHOLE = 0.2  # Beta(1, this) is the part of a group that leaves. It favours all of it
_WITH_UNION = np.array([[1, 0], [0, 1], [1, 1]])  # from two rows to those and their sum


class Points(NamedTuple):
    """Observations in standard units. In a `union` the anchors come first: one stays, and one leaves."""

    x: Array
    features: Array
    #: The group of each.
    row: Integers
    normals: Normals

    @classmethod
    def of_all(cls, data: Measurements, widths: Array | float) -> Self:
        normals = data.normals.with_widths(widths)
        x = normals.standard(data.y)
        return cls(x, np.asfortranarray(features(x)), data.row, normals)  # `sums` goes by columns

    def of(self, members: Integers) -> Self:
        return self._replace(x=self.x[members], features=self.features[members], row=self.row[members])

    def sums(self, labels: Integers, atoms: int = 0) -> Array:
        """Of the features, with a row for each cluster, and rows of 0 up to so many atoms."""
        return np.array([np.bincount(labels, column, atoms) for column in self.features.T], dtype=float).T


#: Draws which of the points leave, unless it is told, and gives the log-chance of that.
Rule = Callable[[Points, Booleans | None, np.random.Generator], tuple[Booleans, float]]


def fitted_odds(union: Points, chances: Array) -> Array:
    """A step of EM: each point's log-odds of leaving, under the laws and shares that fit these chances."""
    leaving = chances @ union.features
    staying = union.features.sum(axis=0) - leaving
    staying_law, leaving_law = union.normals.typical(np.array([staying, leaving]))
    share = (np.bincount(union.row, chances) + _SMOOTHING) / (np.bincount(union.row) + 2 * _SMOOTHING)
    return union.features @ (leaving_law - staying_law) + special.logit(share)[union.row]


def log_chance_of(leaves: Booleans, odds: Array) -> float:
    return -softplus(np.where(leaves, -odds, odds)).sum()


def log_gain(union: Points, leaves: Booleans, log_rates: Callable[[Integers], Array], d: int) -> float:
    """The log-weight of the two parts, less that of their union."""
    parts = np.bincount(union.row + d * leaves, minlength=2 * d).reshape(2, d)
    sums = np.array([~leaves, leaves], dtype=float) @ union.features
    stay, leave, whole = log_rates(_WITH_UNION @ parts) + union.normals.log_evidence(_WITH_UNION @ sums)
    return stay + leave - whole


def _by_shape(union: Points, leaves: Booleans | None, rng: np.random.Generator) -> tuple[Booleans, float]:
    """Two normal laws are fitted from the anchors, and the points choose between them independently."""
    stays, goes = union.x[:2]
    chances = ((union.x - (stays + goes) / 2) @ (goes - stays) > 0).astype(float)  # 1 if nearer to `goes`
    for _ in range(_FITS):
        chances[:2] = 0, 1
        odds = fitted_odds(union, chances)
        chances = special.expit(odds)
    if leaves is None:
        leaves = np.r_[False, True, rng.random(len(odds) - 2) < chances[2:]]
    return leaves, log_chance_of(leaves[2:], odds[2:])


def _blindly(
    free: Booleans, beta: float, leaves: Booleans | None, rng: np.random.Generator
) -> tuple[Booleans, float]:
    """Each `free` point leaves with one chance, drawn from Beta(1, beta)."""
    free[:2] = False
    if leaves is None:
        leaves = free & (rng.random(len(free)) <= rng.beta(1, beta))
        leaves[1] = True
    if (leaves & ~free)[2:].any():
        return leaves, -math.inf
    leavers = np.count_nonzero(leaves) - 1
    stayers = np.count_nonzero(free) - leavers
    return leaves, special.betaln(1 + leavers, beta + stayers) - special.betaln(1, beta)


def _at_random(union: Points, leaves: Booleans | None, rng: np.random.Generator) -> tuple[Booleans, float]:
    """For two clusters with nearly one law."""
    return _blindly(np.ones(len(union.row), dtype=bool), 1, leaves, rng)


def _by_group(union: Points, leaves: Booleans | None, rng: np.random.Generator) -> tuple[Booleans, float]:
    """For a group's private copy of a shared cluster."""
    return _blindly(union.row == union.row[1], _WHOLE, leaves, rng)


#: They take turns, and half of the tries go by shape.
RULES: tuple[Rule, ...] = _by_shape, _at_random, _by_shape, _by_group


def _anchors(labels: Integers, first: int, second: int, rng: np.random.Generator) -> Integers | None:
    """Two points, one from each of these clusters. A cluster of one has no two."""
    members = np.flatnonzero(labels == first)
    stays = members[rng.integers(len(members))]
    others = members[members != stays] if first == second else np.flatnonzero(labels == second)
    return np.array([stays, others[rng.integers(len(others))]]) if len(others) else None


def split_or_merge(
    everyone: Points,
    labels: Integers,
    rule: Rule,
    log_rates: Callable[[Integers], Array],
    d: int,
    rng: np.random.Generator,
) -> Integers:
    """The labels after one Metropolis step: the same object if it is refused, and with a gap after a merge.

    `log_rates` gives log(a·τ_q) for rows of counts q.
    """
    clusters = labels.max() + 1
    first = int(rng.integers(clusters))
    splitting = rng.random() < 0.5
    second = first if splitting else (first + rng.integers(1, max(clusters, 2))) % clusters
    anchors = _anchors(labels, first, second, rng)
    if anchors is None or (first == second and not splitting):  # a lone point, or a lone cluster
        return labels
    inside = (labels == first) | (labels == second)
    inside[anchors] = False
    members = np.concatenate([anchors, np.flatnonzero(inside)])
    union = everyone.of(members)

    def for_splitting(leaves: Booleans) -> float:
        """The log-gain, with the chance of these anchors in a merge over that in a split."""
        stay, leave = np.bincount(leaves)
        clusters_if_split = clusters + splitting
        anchoring = (stay + leave) * (stay + leave - 1) / (stay * leave * clusters_if_split)
        return log_gain(union, leaves, log_rates, d) + math.log(anchoring)

    luck = rng.standard_exponential()  # −log U: a step is taken if its log-ratio is above −luck
    if splitting:
        leaves, log_chance = rule(union, None, rng)
        accepted = log_chance - for_splitting(leaves) < luck
    else:
        leaves = labels[members] == second
        luck -= for_splitting(leaves)
        accepted = luck > 0 and -rule(union, leaves, rng)[1] < luck  # most merges fail before the dear rule
    if not accepted:
        return labels
    moved = labels.copy()
    moved[members[leaves]] = clusters if splitting else first
    return moved
