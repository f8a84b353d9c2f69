"""Overrelaxation of a gamma or a normal variable: from x to F⁻¹(1 − F(x)), for its distribution function F.

That keeps its law. Within a Gibbs sampler it takes longer steps than a fresh draw.
"""

import math

import numpy as np
from scipy import special

from ...core.arrays import Array

_BLUR = 0.03  # in the new level, so that a chain does not swing between two values
_MIRROR = 0.97  # the same for a normal variable: its correlation with the last is minus this


def opposite_levels(shape: np.ndarray, x: Array, rng: np.random.Generator) -> Array:
    """They are uniform if x has the gamma law of this shape and rate 1."""
    return (special.gammaincc(shape, x) + rng.uniform(-_BLUR, _BLUR, x.shape)) % 1


def log_gamma_at(shape: np.ndarray, levels: Array) -> Array:
    """The logarithms of that law's quantiles."""
    return np.log(np.maximum(special.gammaincinv(shape, levels), 1e-300))


def opposite_chi_squares(freedom: Array, x: Array, rng: np.random.Generator) -> Array:
    return 2 * special.gammaincinv(freedom / 2, opposite_levels(freedom / 2, x / 2, rng))


def opposite_normals(x: Array, noise: Array) -> Array:
    """Adler's step. Both arguments are standard normal."""
    return math.sqrt(1 - _MIRROR**2) * noise - _MIRROR * x
