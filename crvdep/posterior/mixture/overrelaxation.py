"""Overrelaxation of a gamma variable: from x to F⁻¹(1 − F(x)), for its distribution function F.

That keeps its law. Within a Gibbs sampler it takes longer steps than a fresh draw.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array

_BLUR = 0.03  # in the new level, so that a chain does not swing between two values


def opposite_levels(shape: np.ndarray, x: Array, rng: np.random.Generator) -> Array:
    """They are uniform if x has the gamma law of this shape and rate 1."""
    return (special.gammaincc(shape, x) + rng.uniform(-_BLUR, _BLUR, x.shape)) % 1


def log_gamma_at(shape: np.ndarray, levels: Array) -> Array:
    """The logarithms of that law's quantiles."""
    return np.log(np.maximum(special.gammaincinv(shape, levels), 1e-300))
