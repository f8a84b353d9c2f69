"""Overrelaxation of a gamma variable: from x to F⁻¹(1 − F(x)), for its distribution function F.

That keeps its law. Within a Gibbs sampler it takes longer steps than a fresh draw.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array

_BLUR = 0.03  # in the new level, so that a chain does not swing between two values


def log_opposite(shape: np.ndarray, x: Array, rng: np.random.Generator) -> Array:
    """The logarithm of the new value, for an x from the gamma law of this shape and rate 1."""
    level = (special.gammaincc(shape, x) + rng.uniform(-_BLUR, _BLUR, x.shape)) % 1
    return np.log(np.maximum(special.gammaincinv(shape, level), 1e-300))
