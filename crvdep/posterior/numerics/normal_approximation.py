"""Laplace's approximation to a costly log-density ℓ in few dimensions, whose peak may be very narrow.

It is the normal law with its mean at the peak and the covariance (−∇²ℓ)⁻¹. A search without derivatives comes
near the peak. Newton's method ends there, each pass with differences on the scale that the last one found.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np
import scipy

from ...core.arrays import Array

_FIRST_RADIUS = 0.4  # of the search's trust region: a fair part of the widest peak, which has width 1
_LAST_RADIUS = 0.03  # from here Newton's method is faster
_MOST_VALUES = 30  # in the search, which only has to come near
_MOST_PASSES = 12  # of Newton's method, in case it never settles
_LONGEST_STEP = 0.5  # in any coordinate, since the quadratic model is local
_PENALTY = 10  # above the worst depth, where there is no density: a cliff would spoil the quadratic model


def normal_approximation(log_density: Callable[[Array], float], start: Array) -> tuple[Array, Array] | None:
    """The peak, and a root of the covariance, which is at most that of a standard normal; None on failure."""
    depths: list[float] = []

    def depth(x: Array) -> float:
        value = -log_density(x)
        if not math.isfinite(value):
            return max(depths, default=math.inf) + _PENALTY
        depths.append(value)
        return value

    options = {"initial_tr_radius": _FIRST_RADIUS, "final_tr_radius": _LAST_RADIUS, "maxfev": _MOST_VALUES}
    peak = scipy.optimize.minimize(depth, start, method="COBYQA", options=options).x
    if not depths:
        return None

    root = _LAST_RADIUS * np.eye(len(start))
    for _ in range(_MOST_PASSES):
        here, gradient, hessian = _differences(depth, peak, root)
        curvatures, axes = np.linalg.eigh(hessian)
        standard_normal = np.sum((root @ axes) ** 2, axis=0)  # its curvatures along these axes
        whitening = axes / np.sqrt(np.maximum(np.abs(curvatures), standard_normal))
        root = root @ whitening

        step = -root @ (gradient @ whitening)
        step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
        peak, gain = _backtrack(depth, peak, step, here)
        on_scale = 0.1 < curvatures.min() <= curvatures.max() < 100  # the differences were about a width
        if gain < 1 and on_scale:
            break
    return peak, root


def _backtrack(f: Callable[[Array], float], x: Array, step: Array, here: float) -> tuple[Array, float]:
    """A lower point on a line, and the fall to it. A ridge bends away, so the step may have to shrink."""
    for length in (1, 0.3, 0.1):
        point = x + length * step
        there = f(point)
        if there < here:
            return point, here - there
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
