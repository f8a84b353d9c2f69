"""A coordinate that stretches the support of a measure over the whole line."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..numerics.logarithms import log


def _log_complement(log_p: Array) -> Array:
    """log(1 − p)."""
    return log(-np.expm1(log_p))


@dataclass(frozen=True)
class Stretch:
    """z = log((x − low)/unit) on a half-line, and log((x − low)/(high − x)) on an interval.

    A power of the distance to either end, singular or not, is a plain exponential in z.
    """

    low: float = 0.0
    high: float = math.inf
    unit: float = 1.0

    def log_size(self, z: Array) -> Array:
        if self.high < math.inf:
            log_offset = math.log(self.high - self.low) + special.log_expit(z)
        else:
            log_offset = math.log(self.unit) + z
        return np.logaddexp(math.log(self.low), log_offset) if self.low else log_offset

    def dx_dz(self, x: Array) -> Array:
        return (x - self.low) / (1 + (x - self.low) / (self.high - x))

    def coordinate(self, log_x: Array) -> Array:
        log_offset = log_x  # of x − low
        if self.low:
            log_offset = log_x + _log_complement(np.minimum(math.log(self.low) - log_x, 0))
        if self.high == math.inf:
            return log_offset - math.log(self.unit)
        log_share = np.minimum(log_offset - math.log(self.high - self.low), 0)
        return log_share - _log_complement(log_share)
