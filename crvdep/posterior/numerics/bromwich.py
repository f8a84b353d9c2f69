"""The law of a mixed Poisson count from the Laplace transform L of its rate, by Bromwich's integral.

    E[μⁿ e^(−eμ)]/n! = (1/2πi) ∫ L(s) (e − s)^(−n−1) ds,  up the line Re s = γ.

The trapezoid rule with step 2π/P is exact for the likelihood repeated with the period P in μ, so a long
period and a damping γ leave only the first copy. It needs about 3√n nodes, whatever the law of μ.
"""

import math

import numpy as np

from ...core.arrays import Array, Complex, Integers

#: For a smaller count the integrand falls too slowly up the line.
FEWEST = 20
#: The other copies, and the nodes left out, are this far below the likelihood's peak.
E_FOLDS = 17


def periods(n: Integers, e: Array) -> Array:
    """A period for each count, beyond which its likelihood is negligible. Like counts get the same one."""
    fall = 2 * E_FOLDS / n
    # In units of the likelihood's peak n/e. It is at least 2, or the damping would magnify rounding.
    reach = np.maximum(1 + np.sqrt(2 * fall) + fall, 2)
    return 2.0 ** np.ceil(np.log2(reach * n / e))


def bromwich(n: Integers, e: Array, tilt: Array) -> tuple[Complex, Complex, Array]:
    """A line for each tilt, which is accurate where μ, weighted by e^(−tilt·μ), is often near n/e.

    The sum of L at its points, shape (points, tilts), times the weights, shape (tilts, points, counts), has
    as its real part the integral in a unit whose logarithm comes last.
    """
    period = periods(n, e - tilt[:, None]).max(axis=1, keepdims=True)
    damping = tilt[:, None] + E_FOLDS / period
    to_pole = e - damping
    e_folds = E_FOLDS * (1 + n / (to_pole * period))
    highest = to_pole * np.sqrt(np.expm1(2 * e_folds / (n + 1)))
    step = 2 * math.pi / period
    frequencies = step * np.arange(np.max(highest / step))
    ratio = frequencies[..., None] / to_pole[:, None]
    # (1 − iω/(e − γ))^(−n−1), by its modulus and its argument.
    weights = np.exp(-(n + 1) * (np.log1p(ratio**2) / 2 - 1j * np.arctan(ratio)))
    weights[:, 1:] *= 2  # for the lower half of the line
    return (damping + 1j * frequencies).T, weights, -np.log(to_pole) * (n + 1) - np.log(period)
