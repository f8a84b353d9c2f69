"""Laplace's approximation: the peak of a log-density by Newton's method, and its curvature by differences."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...numerics.logarithms import LOG_ZERO
from .importance import Johnson, PointValues

#: With the flag, it also finds the "slope" in the last coordinates. That in any others comes by differences.
Density = Callable[[Array, bool], PointValues]

_STEPS = 1e-2, 1e-3  # of a difference in the height, and in the slope
_FLAT = 0.05  # the least curvature, which keeps a step finite
_MOST_STEPS = 60
_MANY = 24  # dimensions, from which the curvature is dear, and the steps update it by the rule of BFGS


class _Place(NamedTuple):
    x: Array
    height: float
    slope: Array
    curvature: Array


def _at(density: Density, x: Array, rough: int, last: _Place | None) -> _Place:
    """The first `rough` coordinates have no slope of their own."""
    long, short = _STEPS
    steps = np.diag(np.where(np.arange(len(x)) < rough, long, short))
    i, j = np.triu_indices(rough, 1)
    others = [] if last else [steps[rough:], steps[i] + steps[j]]
    found = density(x + np.vstack([0 * x, -steps[:rough], steps[:rough], *others]), True)
    here, behind, ahead, _, across = np.split(found["height"], np.cumsum([1, rough, rough, len(x) - rough]))
    slope = np.r_[(ahead - behind) / (2 * long), found["slope"][0]]
    if last:
        pushed = last.curvature @ (x - last.x)
        fall = last.slope - slope
        update = np.outer(fall, fall) / (fall @ (x - last.x)) - np.outer(pushed, pushed) / (
            pushed @ (x - last.x)
        )
        return _Place(x, here[0], slope, last.curvature + update * (fall @ (x - last.x) > 0))
    curvature = np.zeros(steps.shape)
    curvature[:, rough:] = (
        found["slope"][0] - found["slope"][1 + rough : 1 + rough + len(x)]
    ) / steps.diagonal()[:, None]
    curvature[:rough, rough:] *= 2  # and so for the corner across from it
    curvature[:rough, :rough] = np.diag(2 * here - ahead - behind) / long**2
    curvature[i, j] = 2 * (ahead[i] + ahead[j] - across - here) / long**2
    bends, axes = np.linalg.eigh(np.nan_to_num(curvature + curvature.T, posinf=0, neginf=0) / 2)
    return _Place(x, here[0], slope, axes * np.abs(bends).clip(_FLAT) @ axes.T)


@np.errstate(all="ignore")  # a step too far finds no density, and is shortened
def laplace(density: Density, start: Array, rough: int = 0, near: float = 0.1) -> Johnson | None:
    """None if there is no density at the start. A step that promises less than `near` is taken on trust."""
    best = _at(density, start, rough, None)
    if not np.isfinite([best.height, *best.slope]).all():
        return None
    reach = 1.5
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(best.curvature, best.slope)
        step *= min(1, reach / np.abs(step).max())
        if best.slope @ step < 2 * near:
            break
        trial = _at(density, best.x + step, rough, best if len(start) > _MANY else None)
        better = trial.height > best.height and np.isfinite(trial.slope).all()
        reach = 1.5 * reach if better else np.abs(step).max() / 4
        best = trial if better else best
    if len(start) > _MANY:
        best = _at(density, best.x, rough, None)
    return Johnson(
        best.x + step * (np.abs(step).max() < 1), np.linalg.cholesky(np.linalg.inv(best.curvature)), 0 * start
    )


def skewed(density: Density, law: Johnson) -> Johnson:
    """With the skewness that the heights show along each of its axes, one and a half deviations out."""
    ahead, behind = np.split(
        density(law.mean + 1.5 * np.r_[law.root.T, -law.root.T], False)["height"].clip(LOG_ZERO), 2
    )
    skewness = np.clip((ahead - behind) * 3 / 1.5**3, -1, 1)
    return Johnson(law.mean + law.root @ skewness / 2, law.root, skewness)
