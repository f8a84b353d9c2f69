"""What every posterior keeps in order to be drawn from: equally likely priors, and the unknowns under each.

The posterior under one model has one prior, many times over. That of a fit has some hundreds.
"""

import contextlib
import pickle
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from ..core.arguments import Range
from ..core.arrays import Array, Integers
from ..core.pickling import Cached
from ..core.progress import progress
from ..models.base import Model
from ..sampling.draws import MOST_VALUES

#: Draws behind a credible interval. At 95%, each tail then has its 2.5% to within 0.75%.
INTERVAL_DRAWS = 4000

_DRAWS_IN_TAIL = 25  # at least, so that a tail's chance is right to about a fifth
_LEVEL = Range(0, 0.999, "(]")


class Drawable(Cached):
    #: In a pickle they are a pickle of their own, so that the results open even where the priors cannot.
    _models: list[Model] | bytes | None = None
    #: An entry for each prior, whose own `a` does not count, and whose jumps are to be multiplied by "scale".
    _unknowns: dict[str, Array]

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if isinstance(self._models, list):
            state["_models"] = None
            with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):
                state["_models"] = pickle.dumps(self._models)
        return state

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy by way of a pickle could lose the priors

    @cached_property
    def _priors(self) -> list[Model]:
        if self._models is None:
            raise ValueError(
                "this posterior was stored without its prior, so it cannot be drawn from; compute it "
                "again. A prior that holds a lambda or a local class is never stored"
            )
        return pickle.loads(self._models) if isinstance(self._models, bytes) else self._models

    def _chosen(self, size: int, fewest: int, rng: np.random.Generator) -> Integers:
        """A prior for each draw. Each is dear to set up, so a systematic sample of them serves all."""
        count = min(size, max(fewest, size // 32))
        places = (np.arange(count) + rng.random()) * len(self._priors) // max(count, 1)
        return rng.permutation(np.resize(rng.permutation(places), size)).astype(int)

    def _visits(self, chosen: Integers) -> Iterator[tuple[Integers, Model, dict[str, Any]]]:
        """For each distinct prior: the draws that it serves, itself, and its unknowns."""
        priors = self._priors
        for k in progress(np.unique(chosen), "Drawing"):
            yield np.flatnonzero(chosen == k), priors[k], {name: x[k] for name, x in self._unknowns.items()}


def resampled(log_weights: Array, size: int) -> Integers:
    """Systematic resampling: the places at even steps through the running sum of the weights."""
    ends = special.softmax(log_weights).cumsum()
    return np.searchsorted(ends[:-1], (np.arange(size) + 0.5) / size)


def checked_size(size: int, values: int) -> int:
    """A number of draws, each of so many values."""
    size = Range(0).integer("size", size)
    if size * values > MOST_VALUES:
        raise ValueError(
            f"size must be an integer in [0, {MOST_VALUES // values:,}] for draws of {values:,} values, got "
            f"{size:,}; draw in batches from one Generator, and keep a summary of each"
        )
    return size


def tails(level: float) -> Array:
    """The quantiles that hold a central interval between them."""
    level = _LEVEL.real("level", level)
    return np.array([1 - level, 1 + level]) / 2


def interval_draws(level: float) -> int:
    return max(INTERVAL_DRAWS, round(_DRAWS_IN_TAIL / tails(level)[0]))
