"""The saddle point of Poisson counts: the exponential tilt of their rates under which they are typical.

It is the s that minimises the convex function

    log E[e^(−s·μ)] − Σᵢ nᵢ log(eᵢ − sᵢ),

so that the tilted mean of each rate is nᵢ/(eᵢ − sᵢ). Newton's method finds it for a whole batch at once.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.arrays import Array

_NEAR = 0.15  # what Newton's next step promises to gain. Any tilt is unbiased, so a rough one will do
_MOST_STEPS = 30  # about five are the rule


def saddle_point(cumulants: Callable[[Array], Sequence[Array]], n: np.ndarray, e: Array) -> Array:
    """`cumulants` takes s to log E[e^(−s·μ)], and the tilted mean and covariance. The groups lie last."""
    seen = n > 0  # a count of 0 is itself the tilt sᵢ = eᵢ
    identity = np.eye(n.shape[-1])

    def at(s: Array) -> tuple:
        """The function, Newton's step, and what that promises to gain."""
        log_laplace, mean, covariance = cumulants(s)
        room = np.where(seen, e - s, 1)
        slope = (n / room - mean) * seen
        curvature = covariance * seen[..., None] * seen[..., None, :] * (1 + 1e-12 * identity)
        curvature += (n.clip(1) / room**2)[..., None] * identity
        step = -np.linalg.solve(curvature, slope[..., None])[..., 0]
        return log_laplace - np.vecdot(n, np.log(room)), step, -np.vecdot(step, slope) / 2

    s = np.where(seen, 0, e)
    height, step, gain = at(s)
    stride = np.ones(height.shape)  # the share of Newton's step that is tried
    for _ in range(_MOST_STEPS):
        if not np.any(stride * gain > _NEAR):
            break
        crowding = np.nanmax(step / (e - s), axis=-1, initial=0.9)  # s must stay below e
        trial = s + np.minimum(stride, 0.9 / crowding)[..., None] * step
        new_height, _, new_gain = found = at(trial)
        better = (new_height < height) & np.isfinite(new_gain)  # beyond a pole it is not
        for old, new in zip((s, height, step, gain), (trial, *found), strict=True):
            old[better] = new[better]
        stride = np.where(better, np.minimum(2 * stride, 1), stride / 3)
    return s
