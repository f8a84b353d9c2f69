"""Laplace's approximation to a dear log-density in few dimensions, whose peak may be very narrow."""

import itertools
import math
from collections.abc import Callable

import numpy as np
import scipy

from .estimate import Array

_RADII = 0.5, 0.02  # of the search's trust region, at first and at last
_MOST_VALUES = 70
_PASSES = 3  # of Newton's method, each with differences on the scale that the last one found
_STRIDE = 4  # the longest of its steps, in standard deviations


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
    root = 3 * _RADII[1] * np.eye(len(start))
    for _ in range(_PASSES):
        slope, curvature = _differences(lambda z: depth(peak + root @ z), len(start))  # noqa: B023
        bends, axes = np.linalg.eigh(curvature)
        least = np.sum((root @ axes) ** 2, axis=0)
        to_new = axes / np.sqrt(np.maximum(np.abs(bends), least))
        step = -slope @ to_new
        root = root @ to_new
        peak = peak + root @ step.clip(-_STRIDE, _STRIDE)
        if np.abs(step).max() < 1 and bends.min() > 0.1:
            break
    return peak, root


def _differences(f: Callable[[Array], float], size: int) -> tuple[Array, Array]:
    """The gradient and the Hessian at 0, from unit steps."""
    units = np.eye(size)
    here = f(np.zeros(size))
    ahead = np.array([f(unit) for unit in units])
    behind = np.array([f(-unit) for unit in units])
    hessian = np.diag(ahead + behind - 2 * here)
    for i, j in itertools.combinations(range(size), 2):
        hessian[i, j] = hessian[j, i] = f(units[i] + units[j]) - ahead[i] - ahead[j] + here
    return (ahead - behind) / 2, hessian
