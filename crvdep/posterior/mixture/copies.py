"""Merge the large clusters that copy another. This only prepares a start, and keeps no law invariant.

The size of a copy is a random walk, so one of m points takes about m sweeps to die out, and a Metropolis
merge seldom finds it. Here two clusters are weighed against their union with their seats summed out, by
Bayes' rule at the laws and shares θ that fit the present seats z:

    the sum of the weights over all seats ≈ weight(z) / p(z | θ).
"""

from collections.abc import Callable

import numpy as np

from ...core.arrays import Array, Integers
from .split_merge import Points, fitted_odds, log_chance_of, log_gain

_LARGE = 300  # points. A smaller copy dies out in the first round of sweeps


def _most_alike(everyone: Points, labels: Integers, cluster: int) -> int:
    """The other large cluster whose law suits this one's points best."""
    sums = everyone.sums(labels)
    log_likelihoods = everyone.normals.typical(sums) @ sums[cluster]
    log_likelihoods[np.bincount(labels) < _LARGE] = -np.inf
    log_likelihoods[cluster] = -np.inf
    return int(log_likelihoods.argmax())


def without_copies(
    everyone: Points, labels: Integers, log_rates: Callable[[Integers], Array], d: int
) -> Integers:
    """`log_rates` gives log(a·τ_q) for rows of counts q."""
    sizes = np.bincount(labels)
    large = [cluster for cluster in sizes.argsort() if sizes[cluster] >= _LARGE]
    for cluster in large[:-1]:
        other = _most_alike(everyone, labels, cluster)
        members = np.flatnonzero((labels == cluster) | (labels == other))
        union = everyone.of(members)
        seats = labels[members] == cluster
        odds = fitted_odds(union, seats.astype(float))
        if log_gain(union, seats, log_rates, d) < log_chance_of(seats, odds):
            labels = np.where(labels == cluster, other, labels)
    return labels
