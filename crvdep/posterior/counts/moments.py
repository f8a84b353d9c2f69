"""What every route to a posterior for counts is given, and what it must find.

The weight of the counts n is m(n) = E[Π μᵢ^nᵢ e^(−eᵢμᵢ) / nᵢ!]. The moments are ratios of weights:

    E[μᵢ | n] = (nᵢ + 1) m(n + 1ᵢ) / m(n),      E[μᵢ² | n] = (nᵢ + 1)(nᵢ + 2) m(n + 2ᵢ) / m(n).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON, AccuracyError
from ...numerics.logarithms import log
from ...numerics.refinement import refine
from ..latent.nodes import UNEXPOSED, Latent, Needs
from ..numerics.power_series import TOO_UNLIKELY

#: Enough nodes for their spacing to be lost in the spread of a draw.
DRAW_ORDER = 12

_ORDERS = (8, 12, 17, 24)  # each rule checks the one before
_SETTLED = 2e-9  # a relative change at which a quadrature is fine enough
_UNSETTLED = 0.05  # a change so large that it no longer shows the error
_GRID = 8  # events: the nodes are made for a multiple of it, so that they serve many calls
_RANGE = 690  # e-folds that a float holds, with some to spare


def log_exposure(e: Array) -> Array:
    return np.maximum(log(e), UNEXPOSED)


def needs_of(n: Integers, e: Array, order: int) -> Needs:
    """For up to two more events in any group. The groups lie along the last axis."""
    log_e = log_exposure(e)
    return Needs(n.shape[-1], log_e.min(), log_e.max(), int(n.sum(axis=-1).max()) + 2, order)


class Problem(NamedTuple):
    """Counts n with exposures e, on a set with aP₀(A) = t."""

    latent: Latent
    t: float
    n: Integers
    e: Array
    #: The w for which the posterior mean of e^(−wμᵢ) is wanted.
    shifts: tuple[int, ...] = ()

    def needs(self, order: int) -> Needs:
        needs = needs_of(self.n, self.e + np.array([0, *self.shifts])[:, None], order)
        return needs._replace(most=_GRID * math.ceil(needs.most / _GRID))


class Moments(NamedTuple):
    #: log m(n).
    log_weight: float
    mean: Array
    sd: Array
    #: The logarithms of the posterior means of e^(−wμᵢ), with a row for each shift.
    log_shifted: Array
    #: Relative, in the means; in `sd`, as a share of the mean plus the standard deviation.
    error: float
    #: Absolute, in `log_weight`.
    weight_error: float


def from_logs(log_weight: float, n: Integers, logs: Array, log_shifted: Array) -> Moments:
    """From each group's log-weights with 0, 1 and 2 more events. The errors are those of rounding."""
    zeroth, first, second = logs
    if not np.isfinite(logs).all() or (first - zeroth).min() < -_RANGE or np.diff(logs, 2, 0).max() > _RANGE:
        raise AccuracyError(TOO_UNLIKELY)
    mean = (n + 1) * np.exp(first - zeroth)
    relative_variance = (n + 2) * np.exp(second - first) / mean - 1
    relative_sd = np.sqrt(np.maximum(relative_variance, 0))
    log_magnitude = 10 - UNEXPOSED + np.abs(first) + n * np.log(n + 1)  # of what was added, and rounded
    variance_error = 8 * EPSILON * log_magnitude * (1 + np.abs(relative_variance))
    sd_error = variance_error / (relative_sd + np.sqrt(variance_error))
    # A negative variance shows the error better than any estimate.
    sd_error = np.maximum(sd_error, np.sqrt(np.maximum(-relative_variance, 0)))
    error = float(np.max(sd_error / (1 + relative_sd)))
    return Moments(log_weight, mean, mean * relative_sd, log_shifted, error, error)


def _change(new: Moments, old: Moments) -> float:
    """The greatest, in the units of the errors."""
    in_mean = 1 - old.mean / new.mean
    in_sd = (new.sd - old.sd) / (new.mean + new.sd)
    in_shifted = np.ravel(new.log_shifted - old.log_shifted)
    return np.abs(np.r_[in_mean, in_sd, new.log_weight - old.log_weight, in_shifted]).max()


def settle(at_order: Callable[[int], Moments]) -> Moments:
    """Refine a quadrature, and add its error to that of rounding."""
    moments, change, _ = refine(at_order, _ORDERS, lambda moments: _SETTLED + moments.error, _change)
    if not change < _UNSETTLED:
        raise AccuracyError(
            "the posterior did not settle: the counts lie too far in the tail of the prior for its "
            "quadrature. Choose a prior whose mean is nearer to the observed rates"
        )
    return moments._replace(error=moments.error + change, weight_error=moments.error + change)
