"""The saddle point of Poisson counts: the exponential tilt of the prior under which they are typical.

It is the s that minimises the convex function

    log E[e^(−s·μ)] − Σᵢ nᵢ log(eᵢ − sᵢ),

so that the tilted mean of each mass is nᵢ/(eᵢ − sᵢ). Newton's method finds it for all the rows at once.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers
from .set_jumps import SetJumps

_NEAR = 0.15  # what Newton's next step promises to gain. Any tilt is unbiased, so a rough one will do
_OUTLIER = 3.5  # Poisson deviations, from which a count is no noise and stays as it is
_MOST_STEPS = 30  # about five are the rule


class _Iterate(NamedTuple):
    """The function at s. Each field has the rows along its first axis."""

    s: Array
    height: Array
    slope: Array
    curvature: Array


def _denoised(n: Integers, e: Array) -> Array:
    """The counts, drawn toward their pooled rate by James and Stein's factor, with a margin.

    The saddle point would explain their Poisson noise by rare large jumps, and aim the draws at those.
    """
    pooled = e * n.sum(axis=1, keepdims=True) / e.sum(axis=1, keepdims=True).clip(1e-300)
    chi_square = np.sum((n - pooled) ** 2 / pooled.clip(1e-300), axis=1, keepdims=True)
    noise = 2 * (n.shape[1] - 1)  # twice the mean of χ² under one rate
    ordinary = (n - pooled) ** 2 < _OUTLIER**2 * (pooled + 1)
    return n + ordinary * (pooled - n) * noise / chi_square.clip(noise)


def saddle_point(jumps: SetJumps, counts: Integers, e: Array) -> Array:
    """s, with a row for each row of counts."""
    n = _denoised(counts, e)
    seen = n > 0  # a count of 0 is itself the tilt sᵢ = eᵢ
    identity = np.eye(n.shape[1])

    def at(s: Array) -> _Iterate:
        shared, private = jumps.cumulant_series(s, 3, np.arange(n.shape[1]))
        log_laplace, jump_means, _ = shared
        log_tilts = log_laplace.sum(axis=1)  # of each node's intensity
        copies = np.exp(jumps.log_means + log_tilts)
        mean, half_variance = private[1:] + (shared[1:] @ copies[..., None])[..., 0]
        room = np.where(seen, e - s, 1)
        # The tilted covariance of the masses: by way of the number of jumps, and then given that number.
        effects = jump_means * seen[..., None]
        curvature = (effects * copies[:, None]) @ effects.mT
        curvature += (2 * half_variance + n.clip(1) / room**2)[:, None] * identity
        height = jumps.gain(log_tilts) + np.sum(private[0] - n * np.log(room), axis=1)
        height[~np.isfinite(height + curvature.sum(axis=(1, 2)))] = np.inf
        slope = (n / room - mean) * seen
        return _Iterate(s, height, slope, curvature)

    best = at(np.where(seen, 0, e))
    stride = np.ones(len(n))  # the share of Newton's step that each row tries
    for _ in range(_MOST_STEPS):
        step = -np.linalg.solve(best.curvature * (1 + 1e-12 * identity), best.slope[..., None])[..., 0]
        if not np.any(-stride * np.vecdot(step, best.slope) > 2 * _NEAR):
            break
        crowding = np.max(np.where(seen, step / (e - best.s), 0), axis=1)  # s must stay below e
        trial = at(best.s + np.minimum(stride, 0.9 / crowding.clip(0.9))[:, None] * step)
        better = trial.height < best.height
        for old, new in zip(best, trial, strict=True):
            old[better] = new[better]
        stride = np.where(better, np.minimum(2 * stride, 1), stride / 3)
    return best.s
