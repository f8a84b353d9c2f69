"""The kinds of array, by their entries, and of seed."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Complex = NDArray[np.complex128]
#: Counts, or positions in another array.
Integers = NDArray[np.intp]
Booleans = NDArray[np.bool_]
#: What an `rng` argument takes.
Seed = int | np.random.Generator | None
