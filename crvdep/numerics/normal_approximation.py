"""Laplace's approximation to a dear log-density in few dimensions, whose peak may be very narrow."""

import itertools
import math
from collections.abc import Callable

import numpy as np
import scipy

from ..core.arrays import Array

_RADII = 0.4, 0.03  # of the first search's trust region, at first and at last
_MOST_VALUES = 30
_MOST_PASSES = 12  # of Newton's method, each with differences on the scale that the last one found
_LONGEST = 0.5  # of its steps


def normal_approximation(log_density: Callable[[Array], float], start: Array) -> tuple[Array, Array] | None:
    """The peak, and a root of the covariance, which is at most that of a standard normal; None on failure."""
    depths: list[float] = []

    def depth(x: Array) -> float:
        if math.isfinite(value := -log_density(x)):
            depths.append(value)
            return value
        return max(depths, default=math.inf) + 10  # a cliff would spoil the quadratic model

    options = {"initial_tr_radius": _RADII[0], "final_tr_radius": _RADII[1], "maxfev": _MOST_VALUES}
    peak = scipy.optimize.minimize(depth, start, method="COBYQA", options=options).x
    if not depths:
        return None
    root = _RADII[1] * np.eye(len(start))
    for _ in range(_MOST_PASSES):
        here, slope, curvature = _differences(depth, peak, root)
        bends, axes = np.linalg.eigh(curvature)
        least = np.sum((root @ axes) ** 2, axis=0)
        whitening = axes / np.sqrt(np.maximum(np.abs(bends), least))
        root = root @ whitening
        step = -root @ (slope @ whitening)
        peak, gain = _along(depth, peak, step / max(np.abs(step).max() / _LONGEST, 1), here)
        if gain < 1 and 0.1 < bends.min() <= bends.max() < 100:
            break
    return peak, root


def _along(f: Callable[[Array], float], x: Array, step: Array, here: float) -> tuple[Array, float]:
    """A lower point on a line, and the fall to it. A ridge bends away, so the step may have to shrink."""
    for length in (1, 0.3, 0.1):
        if (there := f(x + length * step)) < here:
            return x + length * step, here - there
    return x, 0.0


def _differences(f: Callable[[Array], float], x: Array, root: Array) -> tuple[float, Array, Array]:
    """The value, the gradient and the Hessian, from steps along the columns of `root`."""
    steps = root.T
    here = f(x)
    ahead = np.array([f(x + step) for step in steps])
    behind = np.array([f(x - step) for step in steps])
    hessian = np.diag(ahead + behind - 2 * here)
    for i, j in itertools.combinations(range(len(x)), 2):
        hessian[i, j] = hessian[j, i] = f(x + steps[i] + steps[j]) - ahead[i] - ahead[j] + here
    return here, (ahead - behind) / 2, hessian
