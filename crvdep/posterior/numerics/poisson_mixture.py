"""The law of a mixed Poisson count from the Laplace transform L of its rate, by Bromwich's integral.

    E[μⁿ e^(−eμ)]/n! = (1/2πi) ∫ L(s) (e − s)^(−n−1) ds,  up the line Re s = γ.

The trapezoid rule with step 2π/P is exact for the likelihood repeated with the period P in μ, so a long
period and a damping γ leave only the first copy. It needs about 3√n nodes, whatever the law of μ.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Complex, Integers

#: For a smaller count the integrand falls too slowly up the line.
FEWEST = 20
_E_FOLDS = 17  # the other copies, and the nodes left out, are this far below the likelihood's peak


def periods(n: Integers, e: Array) -> Array:
    """A period for each count, beyond which its likelihood is negligible. Like counts get the same one."""
    fall = 2 * _E_FOLDS / n
    # In units of the likelihood's peak n/e. It is at least 2, or the damping would magnify rounding.
    reach = np.maximum(1 + np.sqrt(2 * fall) + fall, 2)
    return 2.0 ** np.ceil(np.log2(reach * n / e))


class Bromwich(NamedTuple):
    """The sum over `nodes` of L times `weights` has as real part the integral, over e^`log_unit`."""

    nodes: Complex
    #: A column for each count.
    weights: Complex
    log_unit: Array


def bromwich(n: Integers, e: Array, period: float, tilt: float) -> Bromwich:
    """One rule for several counts. It is accurate where μ, tilted by e^(−tilt·μ), is often near n/e."""
    damping = tilt + _E_FOLDS / period
    to_pole = e - damping
    e_folds = _E_FOLDS * (1 + n / (to_pole * period))
    highest = np.max(to_pole * np.sqrt(np.expm1(2 * e_folds / (n + 1))))
    frequencies = np.arange(0, highest, 2 * math.pi / period)

    # (1 − iω/(e − γ))^(−n−1), by its modulus and its argument.
    ratio = frequencies[:, None] / to_pole
    log_weights = -(n + 1) * (np.log1p(ratio**2) / 2 - 1j * np.arctan(ratio))
    weights = np.exp(log_weights)
    weights[1:] *= 2  # for the lower half of the line
    log_unit = -np.log(to_pole) * (n + 1) - math.log(period)
    return Bromwich(damping + 1j * frequencies.astype(complex), weights, log_unit.astype(float))
