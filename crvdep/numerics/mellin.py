"""Inversion of a Mellin transform by the trapezoid rule on a vertical line."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from ..core.arrays import Array

# The rule folds f(s)·sᶜ onto itself with this period in log s.
_PERIOD = 50.0
_STEP = 2 * np.pi / _PERIOD
_BLOCK = 32
_POINTS_PER_UNIT = 13  # of t in `_sketch`, where each point halves the error: 1e-16 in all


@lru_cache(maxsize=64)  # every model of a sweep asks for the same points
def _waves(s: bytes, blocks: int) -> tuple[Any, Any]:
    """s^(−iω) in two factors, within a block of frequencies and between blocks: far fewer exponentials.

    The second is conjugated, as `vecdot` wants it.
    """
    angle = -1j * _STEP * np.log(np.frombuffer(s))[:, None]
    return np.exp(angle * np.arange(_BLOCK)), np.exp(-angle * _BLOCK * np.arange(blocks))


@lru_cache(maxsize=64)
def _line(sigma: float, blocks: int) -> tuple[Any, Any]:
    """The points p, and log(Γ(p − σ)/p) with the rule's weight: the same for every mixture."""
    p = 1 + sigma + 1j * _STEP * np.arange(blocks * _BLOCK)
    return p, special.loggamma(p - sigma) + np.log(np.where(p.imag, 2, 1) / _PERIOD / p)


@lru_cache(maxsize=64)
def _sketch(sigma: float, blocks: int) -> tuple[Any, Array]:
    """A few points of the line, and the matrix that interpolates from them to the rest.

    A function with no singularity right of Re p = 0 is analytic for |Im t| < π/2, where Im p = sinh t.
    """
    t = np.arcsinh(_line(sigma, blocks)[0].imag)
    count = math.ceil(_POINTS_PER_UNIT * t[-1])
    angles = np.pi * (np.arange(count) + 0.5) / count
    nodes = t[-1] * np.sin(angles / 2) ** 2  # Chebyshev's, for the barycentric formula
    matrix = (-1.0) ** np.arange(count) * np.sin(angles) / (t[:, None] - nodes)
    return 1 + sigma + 1j * np.sinh(nodes), matrix / matrix.sum(axis=1, keepdims=True)


def mixed_gamma_tail(log_moment: Callable[[Any], Any], sigma: float, s: Array, reach: float) -> Array:
    """The f(s) for which ∫ f(s) sᵖ⁻¹ ds is exp(log_moment(p))·Γ(p − σ)/p, from the line Re p = 1 + σ.

    `log_moment` must be analytic for Re p > 0. `reach` is a guess at the Im p past which the transform is
    lost in rounding. The error is absolute: rounding, times the transform at 1 + σ, over s^(1 + σ).
    """
    blocks = math.ceil(reach / _STEP / _BLOCK)
    p, spread = _sketch(sigma, blocks)
    # Gamma functions of a complex number are most of the cost of an index.
    logs = spread.dot(log_moment(p).view(float).reshape(-1, 2)).view(complex).ravel()
    terms = np.exp(logs + _line(sigma, blocks)[1])
    if abs(terms.item(-1)) > 2e-15 * abs(terms.item(0)):  # the first term has half the weight
        return mixed_gamma_tail(log_moment, sigma, s, 1.5 * reach)
    within, between = (_waves if s.size <= 1000 else _waves.__wrapped__)(s.tobytes(), blocks)
    sums = np.vecdot(between, within @ terms.reshape(blocks, _BLOCK).T).real
    return sums.reshape(s.shape) / s ** (1 + sigma)
