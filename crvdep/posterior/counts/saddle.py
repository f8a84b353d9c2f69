"""The saddle point of Poisson counts: the exponential tilt of their rates under which they are typical.

It is the s that minimises the convex function

    log E[e^(−s·μ)] − Σᵢ nᵢ log(eᵢ − sᵢ),

so that the tilted mean of each rate is nᵢ/(eᵢ − sᵢ). Newton's method finds it for a whole batch at once.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.arrays import Array

_NEAR = 0.15  # what Newton's next step promises to gain. Any tilt is unbiased, so a rough one will do
_LEAST_DAMPING = 1 + 1e-12  # a factor on the diagonal; at 1, equal groups could make it singular
_MOST_STEPS = 30  # about five are the rule


def saddle_point(cumulants: Callable[[Array], Sequence[Array]], n: np.ndarray, e: Array) -> Array:
    """`cumulants` takes s to log E[e^(−s·μ)], and the tilted mean and covariance. The groups lie last."""
    seen = n > 0  # a count of 0 is itself the tilt sᵢ = eᵢ
    identity = np.eye(n.shape[-1])

    def at(s: Array) -> tuple[Array, Array, Array]:
        """The function, its slope and its curvature."""
        log_laplace, mean, covariance = cumulants(s)
        room = np.where(seen, e - s, 1)
        slope = (n / room - mean) * seen
        curvature = covariance * seen[..., None] * seen[..., None, :]
        curvature += (n.clip(1) / room**2)[..., None] * identity
        return log_laplace - np.vecdot(n, np.log(room)), slope, curvature

    s = np.where(seen, 0, e)
    height, slope, curvature = at(s)
    # Marquardt's damping turns a step that failed. Were it only shortened, one pole would stop every group.
    damping = np.full(height.shape, _LEAST_DAMPING)
    for _ in range(_MOST_STEPS):
        damped = curvature * np.where(identity, damping[..., None, None], 1)
        step = -np.linalg.solve(damped, slope[..., None])[..., 0]
        if not np.any(-np.vecdot(step, slope) / 2 > _NEAR):
            break
        crowding = np.nanmax(step / (e - s), axis=-1, initial=0.9, keepdims=True)  # s must stay below e
        trial = s + 0.9 / crowding * step
        new_height, _, new_curvature = found = at(trial)
        better = (new_height < height) & np.isfinite(new_curvature.sum(axis=(-2, -1)))  # unless past a pole
        for old, new in zip((s, height, slope, curvature), (trial, *found), strict=True):
            old[better] = new[better]
        damping = np.where(better, np.maximum(damping / 2, _LEAST_DAMPING), 3 * damping)
    return s
