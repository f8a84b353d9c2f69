"""Counts that are independent given one gamma variable T, for any number of groups: Gauss panels in log T.

Given T each mass is gamma, so its count is negative binomial, and the weight of the counts is

    ∫ Gamma(T; t) Πᵢ E[μᵢ^nᵢ e^(−eᵢμᵢ)/nᵢ! | T] dT.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from ...core.arrays import Array
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from ...numerics.quadrature import gauss_panels, graded
from ...numerics.special import log_gamma_density
from ..latent.kernels import GammaKernel
from .moments import DRAW_ORDER, Moments, Problem, from_logs, settle

_E_FOLDS = 45  # the fall at which the lower tail is far below rounding
_UPPER_REACH = 6  # in log T: the upper tail falls like e^(−T), so it is short
_LOWEST_PEAK = -40  # in log T, below that of any exposure in use
_MOST_PANELS = 200  # between the peak and where a shift puts it


class _Integrand(NamedTuple):
    """At some values of log T."""

    #: The law of each group's mass.
    kernel: GammaKernel
    #: Each group's log-weights with 0, 1 and 2 more events, shape (d, 3, values).
    by_group: Array
    #: The joint log-density of log T and the counts.
    log_density: Array


def _integrand(problem: Problem, log_t: Array) -> _Integrand:
    assert problem.latent.summed is not None
    kernel = problem.latent.summed(log_t)
    groups = zip(problem.n, log(problem.e), strict=True)
    by_group = np.array([kernel.log_moments(log_e[None], n + np.arange(3))[0] for n, log_e in groups])
    log_density = log_gamma_density(problem.t, log_t) + by_group[:, 0].sum(axis=0)
    return _Integrand(kernel, by_group, log_density)


def _height(problem: Problem, log_t: Array) -> Array:
    """The log of T times the density. Its peak is never wider than about 1, as the density's may be."""
    return _integrand(problem, log_t).log_density + log_t


def _peak(problem: Problem, highest: float) -> float:
    def depth(log_t: float) -> float:
        return -_height(problem, np.atleast_1d(log_t))[0]

    return scipy.optimize.minimize_scalar(depth, bounds=(_LOWEST_PEAK, highest), options={"xatol": 1e-6}).x


def _edges(problem: Problem) -> Array:
    """Panels in log T: even between the peaks with and without a shift, and ever wider outside them."""
    highest = math.log(problem.t + problem.n.sum() + 2)  # each event adds at most one power of T
    peak = _peak(problem, highest)
    step = 1 / math.sqrt(math.exp(highest))
    second_difference = np.diff(_height(problem, peak + step * np.arange(-1, 2)), 2)[0]
    width = step / math.sqrt(max(-second_difference, step**2))

    lowest = peak
    if problem.shifts:
        # A shift moves the peak down, and by less than it would in all the groups at once.
        all_shifted = problem._replace(e=problem.e + max(problem.shifts))
        lowest = min(_peak(all_shifted, highest), peak)
    panels = min(int((peak - lowest) / width / 3), _MOST_PANELS)
    between = np.linspace(lowest, peak, 1 + panels)[:-1]

    lower_slope = min(problem.t + problem.n.any(), 1)
    below = between.min(initial=peak) - graded(width, _E_FOLDS / lower_slope, 1.6)[:0:-1]
    above = peak + graded(width, _UPPER_REACH, 1.4)
    return np.r_[below, between, above]


def _moments_at(problem: Problem, edges: Array, order: int) -> Moments:
    log_t, weights = gauss_panels(edges, order)
    kernel, by_group, log_density = _integrand(problem, log_t)
    log_terms = log_density + np.log(weights)
    log_weight = log_sum(log_terms, 0)
    # For each group, the posterior of the nodes with its own factor left out.
    others = log_terms - log_weight - by_group[:, 0].clip(-1e300)
    logs = log_sum(by_group + others[:, None], 2).T

    log_shifted = np.empty((len(problem.shifts), len(problem.n)))
    for row, w in enumerate(problem.shifts):
        for i, (n, e) in enumerate(zip(problem.n, problem.e, strict=True)):
            own = kernel.log_moments(np.log([e + w]), n[None])[0, 0]
            log_shifted[row, i] = log_sum(others[i] + own, 0)
    return from_logs(float(log_weight), problem.n, logs, log_shifted)


def applies(problem: Problem) -> bool:
    return problem.latent.summed is not None


def moments(problem: Problem) -> Moments:
    return settle(partial(_moments_at, problem, _edges(problem)))


def draw(problem: Problem, size: int, rng: np.random.Generator) -> Array:
    """Draw T from the nodes of a fine rule, and then each group's mass."""
    log_t, weights = gauss_panels(_edges(problem), 10 * DRAW_ORDER)
    kernel, _, log_density = _integrand(problem, log_t)
    log_terms = log_density + np.log(weights)
    node = choose(log_terms[None], np.zeros(size, dtype=int), rng)
    groups = zip(problem.n, log(problem.e), strict=True)
    return np.exp([kernel.draw(node, n, log_e, rng) for n, log_e in groups]).T
