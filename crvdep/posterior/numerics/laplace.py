"""Laplace's approximation: the peak of a log-density by Newton's method, and its curvature by differences."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array
from ...numerics.logarithms import LOG_ZERO
from .importance import Johnson, PointValues

#: With the flag, it also finds the "slope" in the last coordinates. That in any others comes by differences.
LogDensity = Callable[[Array, bool], PointValues]

_HEIGHT_STEP = 1e-2  # of a difference in the height
_SLOPE_STEP = 1e-3  # of one in the slope
_FLAT = 0.05  # the least curvature, which keeps a step finite
_MOST_STEPS = 60
_PROBES = 4  # pairs of opposite points
_MANY = 24  # dimensions, from which the curvature is dear, and the steps update it by the rule of BFGS


class _Iterate(NamedTuple):
    """The log-density at x, its gradient, and minus its Hessian."""

    x: Array
    height: float
    slope: Array
    curvature: Array


def _bfgs(last: _Iterate, x: Array, slope: Array) -> Array:
    """The curvature at x. It stays as it was where the update would not keep it positive."""
    step = x - last.x
    fall = last.slope - slope
    predicted = last.curvature @ step
    if not fall @ step > 0:
        return last.curvature
    update = np.outer(fall, fall) / (fall @ step) - np.outer(predicted, predicted) / (predicted @ step)
    return last.curvature + update


def _at(density: LogDensity, x: Array, slopeless: int, last: _Iterate | None = None) -> _Iterate:
    """The first `slopeless` coordinates get their slope by differences. Any `last` curvature is updated."""
    lengths = np.where(np.arange(len(x)) < slopeless, _HEIGHT_STEP, _SLOPE_STEP)
    steps = np.diag(lengths)
    i, j = np.nonzero(np.tri(slopeless, k=-1).T)
    for_curvature = [] if last else [steps[slopeless:], steps[i] + steps[j]]
    values = density(x + np.vstack([0 * x, -steps[:slopeless], steps[:slopeless], *for_curvature]), True)
    sections = np.cumsum([1, slopeless, slopeless, len(x) - slopeless])
    (height,), behind, ahead, _, across = np.split(values["height"], sections)
    slopes = values["slope"]
    slope = np.r_[(ahead - behind) / (2 * _HEIGHT_STEP), slopes[0]]
    if last:
        return _Iterate(x, height, slope, _bfgs(last, x, slope))

    # The matrix is averaged with its transpose, so an entry whose mirror image stays 0 counts twice.
    curvature = np.zeros_like(steps)
    slopes_ahead = slopes[1 + slopeless :][: len(x)]
    curvature[:, slopeless:] = (slopes[0] - slopes_ahead) / lengths[:, None]
    curvature[:slopeless, slopeless:] *= 2
    curvature[:slopeless, :slopeless] = np.diag(2 * height - ahead - behind) / _HEIGHT_STEP**2
    curvature[i, j] = 2 * (ahead[i] + ahead[j] - across - height) / _HEIGHT_STEP**2
    eigenvalues, axes = np.linalg.eigh(np.nan_to_num(curvature + curvature.T, posinf=0, neginf=0) / 2)
    return _Iterate(x, height, slope, axes * abs(eigenvalues).clip(_FLAT) @ axes.T)


@np.errstate(all="ignore")  # a step too far finds no density, and is shortened
def laplace(density: LogDensity, start: Array, slopeless: int = 0, near: float = 0.1) -> Johnson | None:
    """None if there is no density at the start. A step that promises less than `near` is taken on trust."""
    best = _at(density, start, slopeless)
    if not np.isfinite([best.height, *best.slope]).all():
        return None
    radius = 1.5  # of the trust region
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(best.curvature, best.slope)
        step *= min(1, radius / abs(step).max())
        if best.slope @ step < 2 * near:
            break
        trial = _at(density, best.x + step, slopeless, best if len(start) > _MANY else None)
        if trial.height > best.height and np.isfinite(trial.slope).all():
            best = trial
            radius *= 1.5
        else:
            radius = abs(step).max() / 4
    else:
        step = 0 * step  # the last one was already taken, or refused
    if len(start) > _MANY:
        best = _at(density, best.x, slopeless)
    peak = best.x + step * (abs(step).max() < 1)  # a long step that promises little is on a plateau
    return Johnson(peak, np.linalg.cholesky(np.linalg.inv(best.curvature)), 0 * start)


def skewed(density: LogDensity, law: Johnson) -> Johnson:
    """With the skewness that the heights show along each of its axes, one and a half deviations out."""
    probes = law.mean + 1.5 * np.r_[law.root.T, -law.root.T]
    ahead, behind = np.split(density(probes, False)["height"].clip(LOG_ZERO), 2)
    # The odd part of a log-density is about skewness·z³/6, and the mean lies skewness/2 past the peak.
    skewness = np.clip((ahead - behind) * 3 / 1.5**3, -1, 1)
    return Johnson(law.mean + law.root @ skewness / 2, law.root, skewness)


@np.errstate(all="ignore")
def centred(density: LogDensity, law: Johnson, slopeless: int, rng: np.random.Generator) -> Johnson:
    """Moved from the peak toward the mean, by Newton's step for the mean slope one deviation out on all axes.

    The peak lies off the mass where one coordinate sets the width of many others.
    """
    offsets = rng.choice([-1.0, 1.0], (_PROBES, len(law.mean))) @ law.root.T
    probes = law.mean + np.r_[offsets, -offsets]
    steps = _HEIGHT_STEP * np.eye(slopeless + 1, len(law.mean), -1)  # none, and then one for each
    values = density(np.concatenate(probes + steps[:, None]), True)
    here, *ahead = values["height"].reshape(len(steps), -1).mean(axis=1)
    slope = np.r_[(ahead - here) / _HEIGHT_STEP, values["slope"][: len(probes)].mean(axis=0)]
    move = np.nan_to_num(slope @ law.root, posinf=0, neginf=0)  # in deviations
    move /= max(1, 2 * np.sqrt(np.mean(move**2)))  # at most half as far as the probes
    return law._replace(mean=law.mean + law.root @ move)
