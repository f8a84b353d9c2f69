"""What each route to a posterior for counts must find."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Integers
from ...core.estimate import EPSILON, AccuracyError
from ...marginals.counts import Counts
from ...models.latent.base import Latent
from ...numerics.refinement import refine

ORDERS = (8, 12, 17, 24)
_SETTLED = 2e-9  # a relative change at which a quadrature is fine enough
_RANGE = 690  # e-folds that a float holds, with some to spare
#: Enough nodes for their spacing to be lost in the spread of a draw.
DRAW_ORDER = 20


class Problem(NamedTuple):
    """Counts n with exposures e, on a set with aP₀(A) = t."""

    latent: Latent
    t: float
    n: Integers
    e: Array
    #: The w for which the posterior mean of e^(−wμᵢ) is wanted.
    shifts: tuple[int, ...] = ()

    def counts(self, order: int) -> Counts:
        return Counts(self.e, tuple(int(count) + 3 for count in self.n), order)


class Moments(NamedTuple):
    #: log E[Π μᵢ^nᵢ e^(−eᵢμᵢ) / nᵢ!].
    log_weight: float
    mean: Array
    sd: Array
    #: The logarithms of the posterior means of e^(−wμᵢ), with a row for each shift.
    log_shifted: Array
    #: Relative, in everything but the first; and absolute in that.
    error: float
    weight_error: float


def from_logs(log_weight: float, n: Integers, logs: Array, log_shifted: Array) -> Moments:
    """From each group's log-weights with 0, 1 and 2 more events. The errors are those of rounding."""
    here, one, two = logs
    if not np.isfinite(logs).all() or (one - here).min() < -_RANGE or (two - 2 * one + here).max() > _RANGE:
        raise AccuracyError(
            "the counts are too unlikely under this prior for floats; check a and the exposures"
        )
    mean = (n + 1) * np.exp(one - here)
    excess = (n + 2) * np.exp(two - one) / mean - 1
    rounding = 8 * EPSILON * (10 + np.abs(one) + n * np.log(n + 1)) * (1 + np.abs(excess))
    variation = np.sqrt(np.maximum(excess, 0))
    # A negative variance shows the error better than any estimate.
    slip = np.maximum(rounding / (variation + np.sqrt(rounding)), np.sqrt(np.maximum(-excess, 0)))
    error = float(np.max(slip / (1 + variation)))  # as a share of the mean plus the standard deviation
    return Moments(log_weight, mean, mean * variation, log_shifted, error, error)


def settle(at: Callable[[int], Moments]) -> Moments:
    """Refine a quadrature, and add its error to that of rounding."""

    def change(new: Moments, old: Moments) -> float:
        gaps = np.r_[1 - old.mean / new.mean, (new.sd - old.sd) / (new.mean + new.sd)]
        return np.abs(
            np.r_[gaps, new.log_weight - old.log_weight, np.ravel(new.log_shifted - old.log_shifted)]
        ).max()

    found, error, _ = refine(at, ORDERS, lambda found: _SETTLED + found.error, change)
    if not error < 0.05:
        raise AccuracyError(
            "the posterior did not settle: the counts lie too far in the tail of the prior for its "
            "quadrature. Choose a prior whose mean is nearer to the observed rates"
        )
    return found._replace(error=found.error + error, weight_error=found.error + error)
