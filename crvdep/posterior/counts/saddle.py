"""The saddle point of Poisson counts: the exponential tilt of the prior under which they are typical.

It is the s that minimises the convex function

    log E[e^(−s·μ)] − Σᵢ nᵢ log(eᵢ − sᵢ),

so that the tilted mean of each mass is nᵢ/(eᵢ − sᵢ). Newton's method finds it for all the sets at once.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Complex, Integers
from ..latent.base import Nodes, Own
from ..latent.kernels import LOG_MOST_JUMPS

_NEAR = 0.15  # what Newton's next step promises to gain. Any tilt is unbiased, so a rough one will do
_OUTLIER = 3.5  # Poisson deviations, from which a count is no noise and stays as it is
_MOST_STEPS = 60  # of Newton; about five are the rule


class TiltedMoments(NamedTuple):
    """The prior under the weight e^(−s·μ), with a row for each set."""

    #: The logarithm of the factor on each node's intensity.
    log_tilts: Array
    #: log E[e^(−s·μ)].
    log_laplace: Array
    mean: Array
    #: The covariance of the masses that is due to the latent jumps, and their variances given those.
    between: Array
    within: Array
    #: What one jump at each node adds to those variances, shape (sets, d, nodes).
    added: Array


class SetJumps:
    """The jumps in sets of mass t = aP₀(A): those that groups may share, at nodes, and each group's own."""

    def __init__(self, nodes: Nodes, own: Own | None, t: Array) -> None:
        self.kernels = nodes.alike()
        self.own = own
        self.t = t
        self.log_means = np.minimum(np.log(t)[:, None] + nodes.log_masses, LOG_MOST_JUMPS)

    def gain(self, log_tilts: Array) -> Array:
        """How many more jumps each set expects, once their intensity is tilted."""
        slight = np.exp(self.log_means) * np.expm1(np.minimum(log_tilts, 1))
        strong = np.exp(self.log_means + log_tilts) - np.exp(self.log_means)
        return np.where(log_tilts < 1, slight, strong).sum(axis=1)

    def own_series(self, s: Array, size: int) -> Array:
        if self.own is None:
            return np.zeros((size, *s.shape))
        return self.own.weight * self.t[:, None] * self.own.events.series(s, size)

    def own_log_laplace(self, k: int, s: Complex) -> Complex | float:
        return 0.0 if self.own is None else self.own.weight * self.t[k] * self.own.events.log_laplace(s)

    def own_masses(self, sets: Integers, rng: np.random.Generator) -> Array:
        """A draw for one group, in each of these sets."""
        if self.own is None:
            return np.zeros(len(sets))
        masses = self.own.weight * self.t[sets]
        return np.exp(self.own.events.draw_unseen(masses, -np.inf, rng))

    def cumulants(self, s: Array) -> Array:
        """log E[e^(−sv)], and the tilted mean and half variance of v; shape (3, sets, d, nodes)."""
        terms = np.empty((3, *s.shape, self.log_means.shape[1]))
        for kernel, groups in self.kernels:
            terms[:, :, groups] = kernel.series(s[:, groups], 3)
        return terms

    def tilted(self, s: Array) -> TiltedMoments:
        terms = self.cumulants(s)
        log_tilts = terms[0].sum(axis=1)
        means = np.exp(self.log_means + log_tilts)
        own = self.own_series(s, 3)
        _, mean, half_variance = own + (terms @ means[:, :, None])[..., 0]
        between = (terms[1] * means[:, None]) @ terms[1].swapaxes(1, 2)
        log_laplace = self.gain(log_tilts) + own[0].sum(axis=1)
        return TiltedMoments(log_tilts, log_laplace, mean, between, 2 * half_variance, 2 * terms[2])


class Saddle(NamedTuple):
    """Each has a row for each set."""

    s: Array
    height: Array
    slope: Array
    curvature: Array
    log_tilts: Array
    #: How many times narrower the likelihood of the latent jumps is than their tilted prior, roughly.
    sharpness: Array
    #: Each count's chance has the factor 1/√variance, which the saddle point ignores. This is the standard
    #: deviation, over the latent jumps, of the logarithm of their product.
    neglected: Array


def _denoised(n: Integers, e: Array) -> Array:
    """The counts, drawn toward their pooled rate by James and Stein's factor, with a margin.

    The saddle point would explain their Poisson noise by rare large jumps, and aim the draws at those.
    """
    pooled = e * n.sum(axis=1, keepdims=True) / e.sum(axis=1, keepdims=True).clip(1e-300)
    chi_square = np.sum((n - pooled) ** 2 / pooled.clip(1e-300), axis=1, keepdims=True)
    noise = 2 * (n.shape[1] - 1)
    ordinary = (n - pooled) ** 2 < _OUTLIER**2 * (pooled + 1)
    return n + ordinary * (pooled - n) * noise / chi_square.clip(noise)


def saddle_point(jumps: SetJumps, counts: Integers, e: Array) -> Saddle:
    n = _denoised(counts, e)
    seen = n > 0  # a count of 0 is itself the tilt sᵢ = eᵢ
    identity = np.eye(n.shape[1])

    def at(s: Array) -> Saddle:
        tilted = jumps.tilted(s)
        room = np.where(seen, e - s, 1)
        between = tilted.between * seen[:, :, None] * seen[:, None]
        alone = tilted.within + n.clip(1) / room**2
        curvature = between + alone[:, None] * identity
        height = tilted.log_laplace - np.sum(n * np.log(room), axis=1)
        height[~np.isfinite(height + curvature.sum(axis=(1, 2)))] = np.inf
        sharpness = np.sqrt(1 + np.einsum("cii,ci->c", between, 1 / alone))
        each = np.einsum("ci,cik->ck", seen / (2 * alone), tilted.added)
        neglected = np.sqrt(np.vecdot(np.exp(jumps.log_means + tilted.log_tilts), each**2))
        slope = (n / room - tilted.mean) * seen
        return Saddle(s, height, slope, curvature, tilted.log_tilts, sharpness, neglected)

    with np.errstate(all="ignore"):  # a step too far overflows, and is shortened
        best = at(np.where(seen, 0, e))
        stride = np.ones(len(n))
        for _ in range(_MOST_STEPS):
            step = -np.linalg.solve(best.curvature * (1 + 1e-12 * identity), best.slope[..., None])[..., 0]
            if np.max(-stride * np.sum(step * best.slope, axis=1)) < 2 * _NEAR:
                break
            crowding = np.max(np.where(seen, step / (e - best.s), 0), axis=1)  # s must stay below e
            trial = at(best.s + np.minimum(stride, 0.9 / crowding.clip(0.9))[:, None] * step)
            better = trial.height < best.height
            for old, new in zip(best, trial, strict=True):
                old[better] = new[better]
            stride = np.where(better, np.minimum(2 * stride, 1), stride / 3)
    return best
