"""The law of a mixed Poisson count from the Laplace transform L of its rate, by Bromwich's integral.

    E[g(μ)] = (1/2πi) ∫ L(s) (e − s)^(−n−1) ds,  up the line Re s = γ,  where g(μ) = μⁿ e^(−eμ)/n!.

The trapezoid rule with step 2π/P is exact for g repeated with the period P, so a long period and a damping γ
leave only the first copy. It needs about 3√n nodes, whatever the law of μ. The second copy, the *alias*, is

    e^(−γP) E[g(μ − P)] ≤ e^((s − γ)P) L(s) max g(x) e^(sx),  for any real s < e.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers

#: For a smaller count the integrand falls too slowly up the line.
FEWEST = 20
_E_FOLDS = 17  # the alias, and the nodes left out, are this far below the likelihood's peak
_NOISE = 1e-12  # of each term, relative to the first. A transform that comes from a rule has few more digits
_MARGIN = 100  # a sum must be so many times its errors


def periods(n: Integers, e: Array) -> Array:
    """A period for each count, beyond which its likelihood is negligible. Like counts get the same one."""
    fall = 2 * _E_FOLDS / n
    # In units of the likelihood's peak n/e. It is at least 2, or the damping would magnify rounding.
    reach = np.maximum(1 + np.sqrt(2 * fall) + fall, 2)
    return 2.0 ** np.ceil(np.log2(reach * n / e))


@np.errstate(all="ignore")  # far from the counts
def bromwich(log_laplace: Callable[[Complex], Complex], n: Integers, e: Array, tilt: Array) -> Array:
    """log E[g(μ)], an upper bound on it, and the factors by which one and two more events change E[g(μ)].

    These four lie along the first axis, and each has the shape (tilts, laws, counts).
    `log_laplace` takes the shape (points, tilts) to (tilts, laws, points). A line is accurate where μ,
    weighted by e^(−tilt·μ), is often near n/e. Elsewhere the sum is lost in its errors, and counts as 0.
    """
    period = periods(n, e - tilt[:, None]).max(axis=1, keepdims=True)
    damping = tilt[:, None] + _E_FOLDS / period
    to_pole = e - damping
    e_folds = _E_FOLDS * (1 + n / (to_pole * period))
    # The frequency at which |e − s|^(−n−1) has fallen by those e-folds.
    cutoff = to_pole * np.sqrt(np.expm1(2 * e_folds / (n + 1)))
    step = 2 * math.pi / period
    frequencies = step * np.arange(np.max(cutoff / step))
    line = damping + 1j * frequencies
    probes = damping - _E_FOLDS / period * [1, 2]  # the s of the bound

    logs = log_laplace(np.c_[probes, line].T)
    # Beyond a pole of L its logarithm is not real.
    on_real_axis = logs[..., :3]
    real = np.where(on_real_axis.imag == 0, on_real_axis.real, np.nan)
    at_probes, at_damping = np.split(real, [2], axis=2)
    transform = np.exp(logs[..., 2:] - at_damping)
    # The sums are in units of the integrand at γ, over the period.
    log_unit = at_damping - (np.log(to_pole) * (n + 1) + np.log(period))[:, None]

    # (1 − iω/(e − γ))^(−n−1), by its modulus and its argument.
    ratio = frequencies[..., None] / to_pole[:, None]
    weights = np.exp((n + 1) * (1j * np.arctan(ratio) - np.log1p(ratio**2) / 2))
    weights[:, 1:] *= 2  # for the lower half of the line
    total, one_more, two_more = ((transform @ (weights / (e - line[..., None]) ** j)).real for j in range(3))

    # The errors of a sum: its alias, the nodes left out, and noise. The peak is max g(x)e^(sx).
    log_peaks = n * np.log(n / (e - probes[..., None])) - n - special.gammaln(n + 1)
    log_aliases = at_probes[..., None] + (log_peaks - _E_FOLDS * np.c_[[1, 2]])[:, None]
    alias = np.exp(np.fmin.reduce(log_aliases, axis=2) - log_unit)
    left_out = abs(transform[..., -8:]).max(axis=2, keepdims=True) * abs(weights[:, None, -1])
    floor = _MARGIN * (_NOISE * line.shape[1] + left_out + alias)
    log_mean, log_bound = np.log([np.where(total > floor, total, 0), np.maximum(total, floor)]) + log_unit
    return np.array([log_mean, log_bound, one_more / total, two_more / total])
