"""Exact draws of the exponentially tilted stable law, whose Laplace exponent is c((1 + u)^σ − 1).

Kanter's formula gives a stable draw, with exponent c·u^σ, from θ uniform on (0, π) and E exponential:

    X = sin(σθ) · (c / sin θ)^(1/σ) · (sin((1 − σ)θ) / E)^(1/σ − 1).

Rejection tilts it: X is kept with chance e^(−X), which is e^(−c) on average. So a large c is cut into pieces
of at most 1, whose draws are added.
"""

import math

import numpy as np

from ..core.arrays import Array

_BLOCK = 2**17  # pieces in memory at a time
_SPARE = 8  # proposals beyond the expected need, so that the last few draws take few rounds


def _log_stable(sigma: float, c: float, size: int, rng: np.random.Generator) -> Array:
    angle = np.pi * rng.uniform(1e-16, 1, size)  # at 0 the formula is 0/0
    exponential = rng.exponential(size=size)
    log_x = np.log(np.sin(sigma * angle)) + np.log(c / np.sin(angle)) / sigma
    return log_x + (1 / sigma - 1) * np.log(np.sin((1 - sigma) * angle) / exponential)


def _by_rejection(sigma: float, c: float, size: int, rng: np.random.Generator) -> Array:
    draws = np.empty(0)
    while len(draws) < size:
        proposals = int(math.exp(c) * (size - len(draws))) + _SPARE
        log_x = _log_stable(sigma, c, proposals, rng)
        kept = log_x < np.log(rng.exponential(size=proposals))  # which has the chance e^(−X)
        draws = np.r_[draws, np.exp(log_x[kept])]
    return draws[:size]


def draw_tilted_stable(sigma: float, c: float, size: int, rng: np.random.Generator) -> Array:
    pieces = math.ceil(c)
    draws = np.zeros(size)
    for start in range(0, size * pieces, _BLOCK):
        owner = np.arange(start, min(start + _BLOCK, size * pieces)) // pieces  # the draw of each piece
        np.add.at(draws, owner, _by_rejection(sigma, c / pieces, len(owner), rng))
    return draws
