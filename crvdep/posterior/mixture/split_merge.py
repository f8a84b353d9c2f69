"""Split one cluster or merge two, with the jumps and the normal laws integrated out, given the exposures u.

A partition has the weight Π a·τ_q(u)·(the evidence of the cluster's points). Two *anchors* are drawn. If they
sit together, their cluster is divided between them by one of the rules below; if not, their clusters are
merged, and the rule gives the chance of the way back. A rule sees the points, but not how they sit now.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Booleans, Integers
from ...numerics.logarithms import softplus
from .normal import Normals

_FITS = 4  # steps of EM. More fit no better than the posterior's own spread
_SMOOTHING = 0.3  # imagined points on each side, in each group
_WHOLE = 0.2  # Beta(1, this) is the part of a group that leaves. It favours all of it


class Union(NamedTuple):
    """The points of the anchors' clusters. The anchors come first: one stays, and the other leaves."""

    x: Array
    features: Array
    row: Integers
    normals: Normals


#: Draws which of the points leave, unless it is told, and gives the log-chance of that.
Rule = Callable[[Union, Booleans | None, np.random.Generator], tuple[Booleans, float]]


def _by_shape(union: Union, leaves: Booleans | None, rng: np.random.Generator) -> tuple[Booleans, float]:
    """Two normal laws are fitted from the anchors, and the points choose between them independently."""
    stays, goes = union.x[:2]
    chances = ((union.x - (stays + goes) / 2) @ (goes - stays) > 0).astype(float)
    sizes = np.bincount(union.row)
    total = union.features.sum(axis=0)
    for _ in range(_FITS):
        chances[:2] = 0, 1
        leaving = chances @ union.features
        staying_law, leaving_law = union.normals.typical(np.array([total - leaving, leaving]))
        share = (np.bincount(union.row, chances) + _SMOOTHING) / (sizes + 2 * _SMOOTHING)
        odds = union.features @ (leaving_law - staying_law) + special.logit(share)[union.row]
        chances = special.expit(odds)
    if leaves is None:
        leaves = np.r_[False, True, rng.random(len(odds) - 2) < chances[2:]]
    return leaves, -softplus(np.where(leaves, -odds, odds)[2:]).sum()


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
    left = np.count_nonzero(leaves) - 1
    return leaves, special.betaln(1 + left, beta + np.count_nonzero(free) - left) - special.betaln(1, beta)


def _at_random(union: Union, leaves: Booleans | None, rng: np.random.Generator) -> tuple[Booleans, float]:
    """For two clusters with nearly one law."""
    return _blindly(np.ones(len(union.row), dtype=bool), 1, leaves, rng)


def _by_group(union: Union, leaves: Booleans | None, rng: np.random.Generator) -> tuple[Booleans, float]:
    """For a group's private copy of a shared cluster."""
    return _blindly(union.row == union.row[1], _WHOLE, leaves, rng)


RULES: tuple[Rule, ...] = _by_shape, _at_random, _by_group


def split_or_merge(
    everyone: Union,
    labels: Integers,
    rule: Rule,
    log_rates: Callable[[Integers], Array],
    d: int,
    rng: np.random.Generator,
) -> Integers:
    """The labels after one Metropolis step. `log_rates` gives log(a·τ_q) for rows of counts q."""
    anchors = rng.choice(len(labels), 2, replace=False)
    first, second = labels[anchors]
    inside = (labels == first) | (labels == second)
    inside[anchors] = False
    members = np.concatenate([anchors, np.flatnonzero(inside)])
    union = Union(everyone.x[members], everyone.features[members], everyone.row[members], everyone.normals)
    splitting = first == second
    leaves, log_chance = rule(union, None if splitting else labels[members] == second, rng)
    if log_chance == -math.inf:
        return labels

    parts = np.bincount(union.row + d * leaves, minlength=2 * d).reshape(2, d)
    sums = np.array([~leaves, leaves], dtype=float) @ union.features
    log_weights = log_rates(np.vstack([parts, parts.sum(axis=0)]))
    log_weights += union.normals.log_evidence(np.vstack([sums, sums.sum(axis=0)]))
    for_splitting = log_weights[0] + log_weights[1] - log_chance - log_weights[2]
    if (for_splitting if splitting else -for_splitting) < -rng.standard_exponential():
        return labels
    moved = labels.copy()
    moved[members[leaves]] = labels.max() + 1 if splitting else first
    return moved
