"""The kinds of array, by their entries, and of seed; and large arrays in blocks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Complex = NDArray[np.complex128]
#: Counts, or positions in another array.
Integers = NDArray[np.intp]
Booleans = NDArray[np.bool_]
#: What an `rng` argument takes.
Seed = int | np.random.Generator | None


def blocks(rows: np.ndarray, values: float, most: float = 2**20) -> Iterator[np.ndarray]:
    """The rows in runs of at most `most` values in memory, if each row takes so many `values`."""
    step = max(int(most / values), 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))
