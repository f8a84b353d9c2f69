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


class Saddle(NamedTuple):
    """Each has the rows along its first axis."""

    s: Array
    height: Array
    slope: Array
    curvature: Array
    #: The logarithm of the factor on each node's intensity.
    log_tilts: Array
    #: The tilted mean and half variance of one jump, shape (rows, 2, d, nodes), and of a group's own jumps.
    each: Array
    own: Array


def _denoised(n: Integers, e: Array) -> Array:
    """The counts, drawn toward their pooled rate by James and Stein's factor, with a margin.

    The saddle point would explain their Poisson noise by rare large jumps, and aim the draws at those.
    """
    pooled = e * n.sum(axis=1, keepdims=True) / e.sum(axis=1, keepdims=True).clip(1e-300)
    chi_square = np.sum((n - pooled) ** 2 / pooled.clip(1e-300), axis=1, keepdims=True)
    noise = 2 * (n.shape[1] - 1)
    ordinary = (n - pooled) ** 2 < _OUTLIER**2 * (pooled + 1)
    return n + ordinary * (pooled - n) * noise / chi_square.clip(noise)


def saddle_point(jumps: SetJumps, counts: Integers, e: Array) -> Saddle:
    n = _denoised(counts, e)
    seen = n > 0  # a count of 0 is itself the tilt sᵢ = eᵢ
    identity = np.eye(n.shape[1])

    def at(s: Array) -> Saddle:
        each, own = jumps.series(s, 3, np.arange(n.shape[1]))
        log_tilts = each[0].sum(axis=1)
        copies = np.exp(jumps.log_means + log_tilts)
        mean, half_variance = own[1:] + (each[1:] @ copies[:, :, None])[..., 0]
        room = np.where(seen, e - s, 1)
        effects = each[1] * seen[..., None]
        curvature = (effects * copies[:, None]) @ effects.swapaxes(1, 2)
        curvature += (2 * half_variance + n.clip(1) / room**2)[:, None] * identity
        height = jumps.gain(log_tilts) + np.sum(own[0] - n * np.log(room), axis=1)
        height[~np.isfinite(height + curvature.sum(axis=(1, 2)))] = np.inf
        slope = (n / room - mean) * seen
        return Saddle(s, height, slope, curvature, log_tilts, each[1:].swapaxes(0, 1), own[1:].swapaxes(0, 1))

    best = at(np.where(seen, 0, e))
    stride = np.ones(len(n))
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
    return best
