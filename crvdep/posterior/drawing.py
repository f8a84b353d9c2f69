"""What every posterior needs in order to be drawn from."""

import pickle
from typing import Any, Self

import numpy as np

from ..core.arguments import Range
from ..core.arrays import Array
from ..sampling.draws import MOST_VALUES

#: Draws behind a credible interval. At 95%, each tail then has its 2.5% to within 0.75%.
INTERVAL_DRAWS = 4000
_DRAWS_IN_TAIL = 25  # at least, so that a tail's chance is right to about a fifth
_LEVEL = Range(0, 0.999, "(]")


class PriorAndData:
    """The prior and the data behind a posterior.

    In a pickle the prior is a pickle of its own. So the results still open where the prior could not be
    stored, or its class is unknown.
    """

    def __init__(self, model: object, *data: object) -> None:
        self._model = model
        self.data: tuple[Any, ...] = data  # like the model, it is whatever a pickle held

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return PriorAndData, (self._pickled_model(), *self.data)

    def _pickled_model(self) -> bytes | None:
        if self._model is None or isinstance(self._model, bytes):
            return self._model
        try:
            return pickle.dumps(self._model)
        except (pickle.PicklingError, AttributeError, TypeError):
            return None

    def __deepcopy__(self, memo: object) -> Self:
        return self  # a copy by way of `__reduce__` could lose the prior

    @property
    def model(self) -> Any:
        if self._model is None:
            raise ValueError(
                "this posterior was stored without its prior, so it cannot be drawn from; compute it "
                "again. A prior that holds a lambda or a local class is never stored"
            )
        return pickle.loads(self._model) if isinstance(self._model, bytes) else self._model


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
