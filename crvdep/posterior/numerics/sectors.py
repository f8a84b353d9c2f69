"""Quadrature over the line or the plane, for an integrand with one peak and tails that may be long.

Rays from the peak cut the plane into sectors. In the sector between the rays r₁ and r₂,

    x = peak + sinh(τ₁) r₁ + sinh(τ₂) r₂,

which makes even a power tail fall exponentially. Each cell of a grid in τ gets a product of Gauss rules.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...numerics.quadrature import gauss_panels
from .importance import Johnson

_FURTHEST = 1e9  # beyond this the integrand has lost its digits
_E_FOLDS = 22  # the fall at which a tail is cut, for seven digits
_PANEL = 0.9  # in τ: each panel reaches about 2.5 times as far as the last
#: The integrands here bend where a coordinate is near its peak, or two are near each other.
_RAYS = {1: [[1], [-1]], 2: [[1, 0], [1, 1], [0, 1], [-1, 0], [-1, -1], [0, -1]]}


def sector_rule(log_f: Callable[[Array], Array], peak: Johnson) -> Callable[[int], tuple[Array, Array]]:
    """A function from an order to the points of a rule and the logarithms of their weights."""
    m = len(peak.mean)
    # Their length follows the least standard deviation of the peak.
    rays = np.array(_RAYS[m]) * min(1, 1.5 * np.linalg.svd(peak.root, compute_uv=False)[-1])
    sides = np.stack([np.roll(rays, -k, axis=0) for k in range(m)], axis=1)  # of each sector
    top = log_f(peak.mean[None])[0]
    for panels in itertools.count(2):
        reach = math.sinh(_PANEL * panels)
        if log_f(peak.mean + reach * rays).max() + _PANEL * panels < top - _E_FOLDS:
            break
        if reach * rays.max() > _FURTHEST:
            raise AccuracyError("the tails of the posterior are too long for floats; raise a")
    corners = _PANEL * np.indices((panels + 1,) * m).T
    points = peak.mean + np.einsum("...k,skx->s...x", np.sinh(corners), sides)
    heights = log_f(points.reshape(-1, m)).reshape(points.shape[:-1]) + corners.sum(axis=-1)
    # A cell counts if a corner is high enough. `heights` includes the Jacobian, about e^τ.
    windows = np.lib.stride_tricks.sliding_window_view(heights, (1, *[2] * m))
    highest = windows.reshape(*windows.shape[: m + 1], -1).max(axis=-1)
    sector, *cell = np.nonzero(highest > heights.max() - _E_FOLDS)

    def rule(order: int) -> tuple[Array, Array]:
        nodes, weights = gauss_panels(np.array([0, _PANEL]), order)
        grid = np.indices((order,) * m).reshape(m, -1).T
        tau = corners[*cell][:, None] + nodes[grid]
        x = peak.mean + np.concatenate(np.sinh(tau) @ sides[sector])
        log_weights = np.log(weights[grid] * np.cosh(tau) * rays.max()).sum(axis=-1).ravel()
        outward = x.max(axis=1).argsort()  # the far ones are dear, and stay together
        return x[outward], log_weights[outward]

    return rule
