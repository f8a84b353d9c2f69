"""The law of a sum of independent counts, by Cauchy's integral of its generating function.

With cₖ copies of the law whose generating function is Gₖ,

    P(sum = q) = (1/2πi) ∮ Πₖ Gₖ(z)^cₖ z^(−q−1) dz.

The trapezoid rule on a circle is an FFT. The circle lies a little inside the saddle point, which damps the
large counts that the rule aliases onto small ones.
"""

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array
from ...numerics.logarithms import LOG_ZERO

_DAMPING = 10  # e-folds over the counts wanted: aliasing falls by e⁻²⁰, and rounding grows by e¹⁰
_ROUNDING = 1e-14  # of the FFT and the exponential before it, in a law of total mass 1
_LOG_FLOOR = -300  # far below rounding; arithmetic is slow where it underflows
_NEGLIGIBLE = 1e-150  # products of smaller chances would underflow, slowly
_SEARCH = 30  # e-folds of the radius on each side of the guess, which only has to be rough


def _log_generating(log_kernel: Array, log_radius: float) -> Array:
    """log Gₖ(radius) for each k. The first term comes last, so that a log near 0 keeps its digits."""
    terms = log_kernel[:, 1:] + log_radius * np.arange(1, log_kernel.shape[1])
    top = terms.max(axis=1).clip(LOG_ZERO)
    relative = np.exp(np.maximum(terms - top[:, None], _LOG_FLOOR))
    log_rest = top + np.log(relative.sum(axis=1))
    return np.logaddexp(log_kernel[:, 0], log_rest).clip(-1e200)  # finite, even times many copies


def saddle(log_kernel: Array, copies: Array, guess: float, count: int) -> float:
    """The log-radius at which the tilted sum of these copies has the mean `count`."""
    # A law with no chance of these counts has a vast logarithm, which would swamp the rest.
    top = log_kernel.max(axis=1)
    used = (top > -np.inf) & (copies > 0)
    log_kernel = log_kernel[used] - top[used, None]
    copies = copies[used]

    def height(log_radius: float) -> float:
        log_integrand = copies @ _log_generating(log_kernel, log_radius) - count * (log_radius - guess)
        return np.arcsinh(log_integrand)  # the same minimum, with gentler sides

    bounds = (guess - _SEARCH, guess + _SEARCH)
    return scipy.optimize.minimize_scalar(height, bounds=bounds, options={"xatol": 0.5 / count}).x


class CauchyIntegral:
    """Sums of copies of K laws on 0, 1, …, each given by the logarithms of its first Q chances.

    Chances come back tilted by radius^q and scaled, so that floats hold those near the saddle point.
    """

    def __init__(self, log_kernel: Array, log_saddle: float) -> None:
        self.size = log_kernel.shape[1]
        self.points = scipy.fft.next_fast_len(2 * self.size + 4, real=True)
        self.log_radius = log_saddle - _DAMPING / self.size
        #: log Gₖ(radius).
        self.log_sums = _log_generating(log_kernel, self.log_radius)
        self._log_gain_at_saddle = _log_generating(log_kernel, log_saddle) - self.log_sums

        #: The tilted laws, each of which sums to 1.
        self.laws = np.exp(log_kernel + self.log_radius * np.arange(self.size) - self.log_sums[:, None])
        self.laws[self.laws < _NEGLIGIBLE] = 0

        # The transform less 1 keeps its digits where a count is almost surely 0.
        less_one = np.c_[-self.laws[:, 1:].sum(axis=1), self.laws[:, 1:]]
        with np.errstate(divide="ignore"):
            log_transforms = special.log1p(scipy.fft.rfft(less_one, self.points))
        # As pairs of finite reals, so that a real matrix product sums them.
        self._log_transforms = log_transforms.view(float).clip(-700)

    def sums(self, copies: Array) -> tuple[Array, Array]:
        """For each row of copies, a lower bound on the tilted law of the sum, and how much more it may be.

        The scale of a row is e^(copies @ log_sums).
        """
        transforms = np.exp((copies @ self._log_transforms).view(complex))
        laws = scipy.fft.irfft(transforms, self.points)[:, : self.size]

        # Chernoff's bound at the saddle covers what wraps round the circle.
        aliases = self.points + np.arange(self.size)
        log_aliased = (copies @ self._log_gain_at_saddle)[:, None] - _DAMPING / self.size * aliases
        excess = _ROUNDING + np.exp(np.minimum(log_aliased, 0))
        lower = np.maximum(laws - excess, 0)
        return lower, laws + _ROUNDING - lower
