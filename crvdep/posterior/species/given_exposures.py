"""Draws of the posterior measure: first the exposures u, and then the jumps given u.

Given u, the posterior is one jump for each species seen, from Π vᵢ^qᵢ e^(−u·v) ρ(dv), plus the unseen jumps,
which have the intensity a e^(−u·v) ρ(dv).
"""

import numpy as np

from ...core.arrays import Array, Integers
from ...models.base import Model
from ...numerics.logarithms import log_sum
from ..latent.base import Sampler
from .partition import Partition, distinct_patterns

_ORDER = 8  # of the latent rule, whose error is then far below the spread of a draw
_EXPOSURES = 250  # a value of u costs as much as many draws, so a call takes only this many
_DRAWS_EACH = 16  # or more, with this many draws for each
_DEPTH = 10  # over a, the e-folds down to which a group with no data has its jumps drawn: P(μ < x) ~ xᵃ
_MOST_DEPTH = 200  # in e-folds, well within the range of floats


def choose_exposures(
    points: Array, log_weights: Array, size: int, rng: np.random.Generator, fewest: int = _EXPOSURES
) -> list[tuple[Array, Integers]]:
    """Resample weighted points in log u: each one chosen, with those of `size` draws that are to have it."""
    # Systematic resampling leaves few distinct exposures, and adds little noise.
    count = min(size, max(fewest, size // _DRAWS_EACH))
    ends = np.exp(log_weights - log_sum(log_weights, 0)).cumsum()
    places = np.searchsorted(ends[:-1], (np.arange(count) + rng.random()) / count)
    # The first shuffle decides which exposures get one draw more, and the second the order of the draws.
    place_of_draw = rng.permutation(np.resize(rng.permutation(places), size))
    return [(points[place], np.flatnonzero(place_of_draw == place)) for place in np.unique(place_of_draw)]


class GivenExposures:
    """The posterior given a point in log u. The latent nodes are laid about the `centre`."""

    def __init__(self, model: Model, table: Integers, centre: Array) -> None:
        q, self.pattern_of, frequency = distinct_patterns(table)
        self.partition = Partition(model, q, frequency, centre)
        self._depth = 0 if self.partition.n.all() else min(_DEPTH / model.a, _MOST_DEPTH)
        self._samplers: dict[float, Sampler] = {}

    def _sampler(self, point: Array) -> Sampler:
        partition = self.partition
        slack = partition.slacks(point[None])[0]
        if slack not in self._samplers:
            counts = partition.counts(_ORDER, slack + self._depth)
            self._samplers[slack] = partition.latent.sampler(counts, partition.model.a)
        return self._samplers[slack]

    def log_masses(self, point: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws for the species seen, shape (size, d, seen), and for all the others, shape (size, d)."""
        log_u = self.partition.log_exposures(point[None])[0]
        patterns = np.tile(self.pattern_of, size)
        log_jumps, log_unseen = self._sampler(point)(log_u, self.partition.q, patterns, size, rng)
        return log_jumps.reshape(size, -1, len(log_u)).transpose(0, 2, 1), log_unseen

    def shares(self, point: Array, size: int, rng: np.random.Generator) -> Array:
        """Draws for the species seen, shape (size, d, seen)."""
        log_seen, log_unseen = self.log_masses(point, size, rng)
        log_total = np.logaddexp(log_sum(log_seen, 2), log_unseen).clip(-1e300)
        return np.exp(log_seen - log_total[..., None])
