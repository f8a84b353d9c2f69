"""Inversion of a Mellin transform by the trapezoid rule on a vertical line."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from .estimate import Array

# The rule folds f(s)·sᶜ onto itself with this period in log s.
_PERIOD = 50.0
_STEP = 2 * np.pi / _PERIOD
_BLOCK = 32


@lru_cache(maxsize=64)  # every model of a sweep asks for the same points
def _waves(s: bytes, blocks: int) -> tuple[Any, Any]:
    """s^(−iω) in two factors, within a block of frequencies and between blocks: far fewer exponentials."""
    angle = -1j * _STEP * np.log(np.frombuffer(s))[:, None]
    return np.exp(angle * np.arange(_BLOCK)), np.exp(angle * _BLOCK * np.arange(blocks))


def invert_mellin(log_transform: Callable[[Any], Any], c: float, s: Array, reach: float) -> Array:
    """f(s), from the logarithm of ∫ f(s) sᵖ⁻¹ ds on the line Re p = c.

    `reach` is a guess at the Im p past which the transform is lost in rounding. The error is
    absolute: rounding, times the transform at c, over sᶜ.
    """
    blocks = math.ceil(reach / _STEP / _BLOCK)
    terms = np.exp(log_transform(c + 1j * _STEP * np.arange(blocks * _BLOCK)))
    if abs(terms[-1]) > 1e-15 * abs(terms[0]):
        return invert_mellin(log_transform, c, s, 1.5 * reach)
    terms[0] /= 2
    within, between = (_waves if s.size <= 1000 else _waves.__wrapped__)(s.tobytes(), blocks)
    sums = np.einsum("nj,nj->n", within @ terms.reshape(blocks, _BLOCK).T, between).real
    return 2 / _PERIOD * sums.reshape(s.shape) / s**c
