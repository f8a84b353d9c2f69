"""The law of a sum of independent counts, from its generating function on a circle."""

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array

_DAMPING = 10  # e-folds over the counts wanted: aliasing falls by e⁻²⁰, and rounding grows by e¹⁰
_ROUNDING = 1e-14  # of the FFT and the exponential before it, in a law of total mass 1


def _exp(logs: Array) -> Array:
    """With a floor far below rounding, since arithmetic is slow where it underflows."""
    return np.exp(np.maximum(logs, -300))


def _log_sums(log_kernel: Array, log_radius: float) -> Array:
    """Each node's generating function. The first term comes last, so that a log near 0 keeps its digits."""
    terms = log_kernel[:, 1:] + log_radius * np.arange(1, log_kernel.shape[1])
    top = terms.max(axis=1).clip(-1e300)
    rest = top + np.log(_exp(terms - top[:, None]).sum(axis=1))
    return np.logaddexp(log_kernel[:, 0], rest).clip(-1e200)


def saddle(log_kernel: Array, copies: Array, guess: float, count: int) -> float:
    """The log-radius at which these copies of the nodes have this mean count."""
    # A node that the counts rule out has a vast logarithm, which would swamp the rest.
    top = log_kernel.max(axis=1)
    used = (top > -np.inf) & (copies > 0)
    log_kernel, copies = log_kernel[used] - top[used, None], copies[used]
    return scipy.optimize.minimize_scalar(
        lambda x: np.arcsinh(copies @ _log_sums(log_kernel, x) - count * (x - guess)),
        bounds=(guess - 30, guess + 30),
        options={"xatol": 0.5 / count},
    ).x


class CauchyIntegral:
    """Sums of copies of K laws on 0, 1, …, each given by the logarithms of its first Q chances.

    Chances come back tilted by radius^q and scaled, so that floats hold those near the saddle point.
    """

    def __init__(self, log_kernel: Array, log_saddle: float) -> None:
        self.size = size = log_kernel.shape[1]
        self.points = scipy.fft.next_fast_len(2 * size + 4, real=True)
        self.log_radius = log_saddle - _DAMPING / size
        self.log_sums = _log_sums(log_kernel, self.log_radius)
        self._gain = _log_sums(log_kernel, log_saddle) - self.log_sums
        #: Each node's tilted law, which sums to 1.
        self.laws = np.exp(log_kernel + self.log_radius * np.arange(size) - self.log_sums[:, None])
        self.laws[self.laws < 1e-150] = 0  # products of these would underflow, slowly
        less_one = np.c_[-self.laws[:, 1:].sum(axis=1), self.laws[:, 1:]]
        with np.errstate(divide="ignore"):
            self._logs = special.log1p(scipy.fft.rfft(less_one, self.points)).view(float).clip(-700)

    def sums(self, copies: Array) -> tuple[Array, Array]:
        """For each row of copies, a lower bound on the tilted law of the sum, and how much more it may be.

        The scale of a row is e^(copies @ log_sums).
        """
        laws = scipy.fft.irfft(np.exp((copies @ self._logs).view(complex)), self.points)[:, : self.size]
        # Chernoff's bound at the saddle covers what wraps round the circle.
        wrapped = (copies @ self._gain)[:, None] - _DAMPING / self.size * (self.points + np.arange(self.size))
        floor = _ROUNDING + np.exp(np.minimum(wrapped, 0))
        lower = np.maximum(laws - floor, 0)
        return lower, laws + _ROUNDING - lower
