"""A proposal for a skewed peak in many dimensions, whose tails fall exponentially.

Each innovation is the logarithm of a ratio of gamma variables, with log-density αx − (α + β)·log(1 + αeˣ/β).
α is the slope of the target's lower tail, and β gives it the target's curvature. The innovations are mixed by
the symmetric root of the correlation, and some draws are stretched along the flat directions.
"""

import numpy as np
from scipy import special

from ..core.arrays import Array
from .laws import log_gamma_draws
from .logarithms import log_sum, softplus

_STRETCHES = np.array([0.0, 2.0, 16.0])  # a direction of variance v gets the variance v·(1 + stretch·v)
_SHARES = np.array([0.6, 0.3, 0.1])
_LIGHTEST = 20  # β/α at most: an upper tail that is too light would leave the weights unbounded


class LogF:
    def __init__(self, centre: Array, curvature: Array, slopes: Array) -> None:
        self.centre = centre
        bend = np.diag(curvature)
        self.alpha = np.maximum(slopes, bend * (1 + 1 / _LIGHTEST))
        self.beta = self.alpha * bend / (self.alpha - bend)
        self.unit = np.sqrt(bend)
        values, self.axes = np.linalg.eigh(curvature / np.outer(self.unit, self.unit))
        variances = np.max((self.axes / self.unit[:, None]) ** 2, axis=0) / values
        #: For each stretch, the width along each axis.
        self.widths = np.sqrt((1 + np.outer(_STRETCHES, variances)) / values)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        above, below = (log_gamma_draws(np.tile(shape, (size, 1)), rng) for shape in (self.alpha, self.beta))
        innovations = (above - below - np.log(self.alpha / self.beta)) * self.unit
        stretch = np.searchsorted(np.cumsum(_SHARES)[:-1], (np.arange(size) + rng.random()) / size)
        return self.centre + (innovations @ self.axes * self.widths[stretch]) @ self.axes.T / self.unit

    def log_density(self, x: Array) -> Array:
        along = (x - self.centre) * self.unit @ self.axes
        y = (along / self.widths[:, None]) @ self.axes.T / self.unit + np.log(self.alpha / self.beta)
        each = self.alpha * y - (self.alpha + self.beta) * softplus(y) - special.betaln(self.alpha, self.beta)
        return log_sum(each.sum(axis=2) + (np.log(_SHARES) - np.log(self.widths).sum(axis=1))[:, None], 0)
