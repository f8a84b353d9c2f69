"""Draws that are completed by a last jump, whose size brings their total S to a rate r that the groups share.

If large counts show nearly one rate, a few jumps that all the groups keep explain them. But S must then hit
r within the narrow likelihood, which plain draws seldom do. So some draws J get a further jump x = S − ΣJ,
where S has a Cauchy density q about r. By Mecke's formula, any f has

    E f(J) = E ∫ f(J + x) · x/S · tρ(dx).

Such *aimed* draws are about S·q(S)/t times as dense as plain ones. Both are weighted by their mixture, which
is unbiased however rough that ratio is.
"""

from dataclasses import replace

import numpy as np

from ...core.arrays import Array, Booleans, Complex, Integers
from ...numerics.logarithms import LOG_ZERO, log
from ..latent.kernels import PointKernel
from .set_jumps import SetJumps

_AIMED = 1 / 4  # of the draws
_LARGE = 30  # a mean count, from which the likelihood is narrow
_ALIKE = 4  # Poisson deviations, within which a count shows the median rate


def _alike(n: Integers, e: Array) -> Booleans:
    """The groups that show the median rate of their set."""
    e = e.clip(1e-300)
    expected = e * np.quantile(n / e, 0.5, axis=1, keepdims=True, weights=e, method="inverted_cdf")
    return np.abs(n - expected) <= _ALIKE * np.sqrt(expected)


def nearly_one_rate(n: Integers, e: Array) -> bool:
    """Whether the counts are large, and two in three show one rate."""
    return bool(n.mean() >= _LARGE and _alike(n, e).mean() >= 2 / 3)


class LastJumps:
    """For the first `count` draws of each row. Inside, the shape is (sets, priors, draws)."""

    def __init__(
        self, jumps: SetJumps, nodes: Integers, copies: Array, n: Integers, e: Array, rng: np.random.Generator
    ) -> None:
        kernel = jumps.nodes.kernels[0]
        assert jumps.pool and isinstance(kernel, PointKernel)
        self.count = int(_AIMED * copies.shape[1])
        aimed = np.s_[..., : self.count]
        totals = (copies @ np.exp(kernel.log_x[nodes])).reshape(*jumps.shape, -1)

        alike = _alike(n, e)
        events, exposure, groups = np.sum([alike * n, alike * e, alike], axis=2)[..., None, None]
        # A set with no events aims at one, and a set with no exposure aims out of reach.
        rate = events.clip(1) / exposure.clip(1e-100) / jumps.scale[:, None]
        width = rate * groups**0.25 / np.sqrt(events.clip(1))  # between the pooled rate's noise and a group's
        aims = rate + width * rng.standard_cauchy(totals[aimed].shape)
        sizes = (aims - totals[aimed]).clip(0)  # a draw that is too large already gets no weight
        totals[aimed] += sizes

        log_intensity, last = jumps.pool(log(sizes).clip(LOG_ZERO))  # log xρ(x), and the kernel
        q = width / np.pi / (width**2 + (totals - rate) ** 2)
        log_factors = -np.log(1 - _AIMED + _AIMED * totals * q / jumps.t[..., None])
        log_factors[aimed] += np.where(sizes > 0, log_intensity, -np.inf)
        #: Of the weights, for each row and draw.
        self.log_factors = np.concatenate(log_factors)
        self.kernel = replace(last, log_x=last.log_x + np.log(jumps.scale)[:, None])

    def log_laplace(self, k: int, s: Complex) -> Complex:
        """In set k, from the shape (points, priors) to (priors, draws, points)."""
        return replace(self.kernel, log_x=self.kernel.log_x[k]).log_laplace(s).transpose(1, 2, 0)

    def cumulant_series(self, s: Array, size: int) -> Array:
        """From the shape (rows, groups) to (size, rows, draws, groups)."""
        terms = self.kernel.cumulant_series(s.T.reshape(-1, *self.kernel.log_x.shape[:2]), size)
        return np.moveaxis(terms, 1, -1).reshape(size, len(s), self.count, -1)

    def draw(self, k: Integers, chosen: Integers, rng: np.random.Generator) -> Array:
        """Under one prior, what a group keeps of the last jumps of the chosen draws in the sets k."""
        kept = (chosen < self.count) & (rng.random(len(k)) < self.kernel.p)
        return kept * np.exp(self.kernel.log_x[k, 0, chosen.clip(max=self.count - 1)])
