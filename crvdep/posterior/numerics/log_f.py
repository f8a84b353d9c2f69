"""The log-F law, as a proposal for a skewed peak in many dimensions, whose tails fall exponentially.

Each innovation is the logarithm of a ratio of gamma variables, with log-density αx − (α + β)·log(1 + αeˣ/β).
α is the slope of the target's lower tail, and β gives it the target's curvature. The innovations are mixed by
the symmetric root of the correlation, and some draws are stretched along the flat directions.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array
from ...numerics.laws import log_gamma_draws
from ...numerics.logarithms import log_sum, softplus

_STRETCHES = np.array([0.0, 2.0, 16.0])  # a direction of variance v gets the variance v·(1 + stretch·v)
_SHARES = np.array([0.6, 0.3, 0.1])  # of the draws, for each stretch: most stay where the peak is
_LIGHTEST = 20  # β/α at most: an upper tail that is too light would leave the weights unbounded


class LogF:
    """Fitted to a target by its peak, minus its Hessian there, and the slopes of its lower tails."""

    def __init__(self, centre: Array, curvature: Array, slopes: Array) -> None:
        self.centre = centre
        diagonal = np.diag(curvature)
        self.alpha = np.maximum(slopes, diagonal * (1 + 1 / _LIGHTEST))
        self.beta = self.alpha * diagonal / (self.alpha - diagonal)
        #: Each coordinate times this has curvature 1.
        self.unit = np.sqrt(diagonal)
        eigenvalues, self.axes = np.linalg.eigh(curvature / np.outer(self.unit, self.unit))
        variances = np.max((self.axes / self.unit[:, None]) ** 2, axis=0) / eigenvalues
        #: For each stretch, the width along each axis.
        self.widths = np.sqrt((1 + np.outer(_STRETCHES, variances)) / eigenvalues)

    def draw(self, size: int, rng: np.random.Generator, independent: bool = False) -> Array:
        """Unless they are to be `independent`, the draws are shared out evenly among the widths."""
        log_numerator = log_gamma_draws(np.tile(self.alpha, (size, 1)), rng)
        log_denominator = log_gamma_draws(np.tile(self.beta, (size, 1)), rng)
        innovations = (log_numerator - log_denominator - np.log(self.alpha / self.beta)) * self.unit
        levels = rng.random(size) if independent else (np.arange(size) + rng.random()) / size
        stretch = np.searchsorted(np.cumsum(_SHARES)[:-1], levels)
        along_axes = innovations @ self.axes * self.widths[stretch]
        return self.centre + along_axes @ self.axes.T / self.unit

    def log_density(self, x: Array) -> Array:
        along_axes = (x - self.centre) * self.unit @ self.axes
        innovations = (along_axes / self.widths[:, None]) @ self.axes.T  # for each stretch
        log_ratio = innovations / self.unit + np.log(self.alpha / self.beta)
        log_kernels = self.alpha * log_ratio - (self.alpha + self.beta) * softplus(log_ratio)
        log_densities = (log_kernels - special.betaln(self.alpha, self.beta)).sum(axis=2)
        log_weights = np.log(_SHARES) - np.log(self.widths).sum(axis=1)
        return log_sum(log_densities + log_weights[:, None], 0)
