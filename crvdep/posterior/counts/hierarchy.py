"""Counts that are independent given one gamma variable T, for any number of groups: one integral over T."""

import math
from typing import Any

import numpy as np
import scipy

from ...core.arrays import Array
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from ...numerics.quadrature import gauss_panels, graded
from ...numerics.special import log_gamma_density
from .moments import DRAW_ORDER, Moments, Problem, from_logs, settle

_E_FOLDS = 45
_MOST_PANELS = 200  # between the peak and where a shift puts it


def applies(problem: Problem) -> bool:
    return problem.latent.summed is not None


def _log_density(problem: Problem, log_t: Array) -> tuple[Any, Array, Array]:
    """The kernel, each group's log-weights with 0, 1 and 2 more events, and the log-density of log T."""
    kernel = problem.latent.summed(log_t)  # type: ignore[misc]
    own = np.array(
        [
            kernel.log_moments(e[None], n + np.arange(3))[0]
            for n, e in zip(problem.n, log(problem.e), strict=True)
        ]
    )
    return kernel, own, log_gamma_density(problem.t, log_t) + own[:, 0].sum(axis=0)


def _edges(problem: Problem) -> Array:
    """Panels in log T about the peak of T times the density. That peak is never wider than about 1."""

    def height(log_t: Any, given: Problem = problem) -> Any:
        return _log_density(given, np.atleast_1d(log_t))[2] + log_t

    def summit(given: Problem) -> float:
        return scipy.optimize.minimize_scalar(
            lambda x: -height(x, given)[0], bounds=(-40, top), options={"xatol": 1e-6}
        ).x

    top = math.log(problem.t + problem.n.sum() + 2)  # each event adds at most one power of T
    peak = summit(problem)
    step = 1 / math.sqrt(math.exp(top))
    width = step / math.sqrt(max(-np.diff(height(peak + step * np.arange(-1, 2)), 2)[0], step**2))
    # A shift moves the peak down, and by less than it would in all the groups at once.
    moved = problem._replace(e=problem.e + max(problem.shifts, default=0))
    lowest = min(summit(moved), peak) if problem.shifts else peak
    between = np.linspace(lowest, peak, 1 + min(int((peak - lowest) / width / 3), _MOST_PANELS))[:-1]
    below = graded(width, _E_FOLDS / min(problem.t + problem.n.any(), 1), 1.6)[:0:-1]
    return np.r_[between.min(initial=peak) - below, between, peak + graded(width, 6, 1.4)]


def moments(problem: Problem) -> Moments:
    edges = _edges(problem)

    def at(order: int) -> Moments:
        log_t, weights = gauss_panels(edges, order)
        kernel, own, joint = _log_density(problem, log_t)
        log_weight = log_sum(joint := joint + np.log(weights), 0)
        others = joint - log_weight - own[:, 0].clip(-1e300)
        shifted = [
            log_sum(rest + kernel.log_moments(np.log([e + w]), n[None])[0, 0], 0)
            for w in problem.shifts
            for rest, n, e in zip(others, problem.n, problem.e, strict=True)
        ]
        logs = log_sum(own + others[:, None], 2).T
        return from_logs(float(log_weight), problem.n, logs, np.reshape(shifted, (-1, len(problem.n))))

    return settle(at)


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    log_t, weights = gauss_panels(_edges(problem), 10 * DRAW_ORDER)
    kernel, _, joint = _log_density(problem, log_t)
    node = choose((joint + np.log(weights))[None], np.zeros(size, dtype=int), rng)
    return np.exp([kernel.draw(node, n, e, rng) for n, e in zip(problem.n, log(problem.e), strict=True)]).T
