"""Inversion of a Mellin transform M(p) = ∫ f(s) sᵖ⁻¹ ds by the trapezoid rule on a vertical line:

    f(s) = (1/2π) ∫ M(c + iω) s^(−c−iω) dω.

The costly factor of M is computed at a few points of the line, and interpolated to the rest.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from ..core.arrays import Array, Complex

_PERIOD = 50.0  # in log s, with which the rule folds f(s)·sᶜ onto itself: the copies are below rounding
_STEP = 2 * np.pi / _PERIOD
_BLOCK = 32  # frequencies: about the root of their number, which makes the fewest exponentials
_POINTS_PER_UNIT = 13  # of t in `_line`, where each point halves the error: 1e-16 in all
_NEGLIGIBLE = 2e-15  # the last term over the first, which has half the weight
_MOST_CACHED = 1000  # values of s: the waves of more would fill the memory


@lru_cache(maxsize=64)  # every model of a sweep asks for the same points
def _waves(s: bytes, blocks: int) -> tuple[Complex, Complex]:
    """s^(−iω) in two factors, within a block of frequencies and between blocks: far fewer exponentials.

    The second is conjugated, as `vecdot` wants it.
    """
    angle = -1j * _STEP * np.log(np.frombuffer(s))[:, None]
    within = np.exp(angle * np.arange(_BLOCK))
    between = np.exp(-angle * _BLOCK * np.arange(blocks))
    return within, between


@lru_cache(maxsize=64)
def _line(sigma: float, blocks: int) -> tuple[Complex, Complex, Array]:
    """log(Γ(p − σ)/p) with the rule's weight; a few points p; and the matrix that interpolates from those.

    A function with no singularity right of Re p = 0 is analytic for |Im t| < π/2, where Im p = sinh t.
    """
    p = 1 + sigma + 1j * _STEP * np.arange(blocks * _BLOCK)
    weights = np.where(p.imag, 2, 1) / _PERIOD  # twice, for the lower half of the line
    log_factors = special.loggamma(p - sigma) + np.log(weights / p)
    t = np.arcsinh(p.imag)
    count = math.ceil(_POINTS_PER_UNIT * t[-1])
    angles = np.pi * (np.arange(count) + 0.5) / count
    nodes = t[-1] * np.sin(angles / 2) ** 2  # Chebyshev's, for the barycentric formula
    matrix = (-1.0) ** np.arange(count) * np.sin(angles) / (t[:, None] - nodes)
    return log_factors, 1 + sigma + 1j * np.sinh(nodes), matrix / matrix.sum(axis=1, keepdims=True)


def mixed_gamma_tail(log_moment: Callable[[Complex], Complex], sigma: float, s: Array, reach: float) -> Array:
    """The f(s) for which ∫ f(s) sᵖ⁻¹ ds is exp(log_moment(p))·Γ(p − σ)/p, from the line Re p = 1 + σ.

    `log_moment` must be analytic for Re p > 0. `reach` is a guess at the Im p past which the transform is
    lost in rounding. The error is absolute: rounding, times the transform at 1 + σ, over s^(1 + σ).
    """
    blocks = math.ceil(reach / _STEP / _BLOCK)
    # Gamma functions of a complex number are most of the cost, so they are taken at few points.
    log_factors, points, to_line = _line(sigma, blocks)
    real_and_imaginary = log_moment(points).view(float).reshape(-1, 2)
    log_moments = to_line.dot(real_and_imaginary).view(complex).ravel()
    terms = np.exp(log_moments + log_factors)
    if abs(terms.item(-1)) > _NEGLIGIBLE * abs(terms.item(0)):
        return mixed_gamma_tail(log_moment, sigma, s, 1.5 * reach)

    waves = _waves if s.size <= _MOST_CACHED else _waves.__wrapped__
    within, between = waves(s.tobytes(), blocks)
    sums = np.vecdot(between, within @ terms.reshape(blocks, _BLOCK).T).real
    return sums.reshape(s.shape) / s ** (1 + sigma)
