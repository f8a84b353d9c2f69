"""Exact draws of the exponentially tilted stable law, whose Laplace exponent is c((1 + u)^σ − 1).

Kanter's formula gives a stable draw, with exponent c·u^σ, from θ uniform on (0, π) and E exponential:

    X = sin(σθ) · (c / sin θ)^(1/σ) · (sin((1 − σ)θ) / E)^(1/σ − 1).

Rejection tilts it: X is kept with chance e^(−X), which is e^(−c) on average. So a large c is cut into pieces
of at most 1, whose draws are added.
"""

import numpy as np

from ..core.arrays import Array

_BLOCK = 2**17  # pieces in memory at a time


def _log_stable(sigma: float, c: Array, rng: np.random.Generator) -> Array:
    angle = np.pi * rng.uniform(1e-16, 1, len(c))  # at 0 the formula is 0/0
    exponential = rng.exponential(size=len(c))
    log_x = np.log(np.sin(sigma * angle)) + np.log(c / np.sin(angle)) / sigma
    return log_x + (1 / sigma - 1) * np.log(np.sin((1 - sigma) * angle) / exponential)


def draw_tilted_stable(sigma: float, c: Array, rng: np.random.Generator) -> Array:
    """One draw for each c."""
    pieces = np.ceil(c)
    ends = np.cumsum(pieces)
    draws = np.zeros(len(c))
    for start in np.arange(0, pieces.sum(), _BLOCK):
        # The draw of each piece that is still to come.
        owner = np.searchsorted(ends, np.arange(start, min(start + _BLOCK, ends[-1])), side="right")
        while len(owner):
            log_x = _log_stable(sigma, c[owner] / pieces[owner], rng)
            kept = log_x < np.log(rng.exponential(size=len(owner)))  # which has the chance e^(−X)
            np.add.at(draws, owner[kept], np.exp(log_x[kept]))
            owner = owner[~kept]
    return draws
