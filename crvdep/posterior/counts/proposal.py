"""Weighted draws of the number of latent jumps at each node, aimed at the counts.

They are Poisson, with the prior's intensity times e^θ, where θ is the tilt of the saddle point. That would
explain the Poisson noise of the counts by rare large jumps, so they are first moved toward their pooled rate.
"""

from functools import partial

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.laws import poisson
from ...numerics.logarithms import LOG_ZERO, exp, log
from .saddle import saddle_point
from .set_jumps import SetJumps

#: In the logarithm of a jump's size. They are wide enough for a pilot to have jumps in each.
BANDS = np.arange(-60, 60, 0.25)

_NOISE = 2  # Poisson deviations, by which a count is moved at most. So an outlier keeps its jump
_DEALT = 4  # a mean below which it is quicker to draw one count for all the draws, and deal it out


def _poisson_draws(means: Array, size: int, rng: np.random.Generator) -> Array:
    """So many with each mean, along a new axis."""
    dealt = means < _DEALT
    totals = rng.poisson(size * means * dealt).ravel()
    places = np.repeat(size * np.arange(means.size), totals) + rng.integers(size, size=totals.sum())
    draws = np.bincount(places, minlength=means.size * size).reshape(*means.shape, size).astype(float)
    draws[~dealt] = poisson(np.tile(means[~dealt, None], size), rng)
    return draws


def _denoised(n: Integers, e: Array) -> Array:
    """The counts that the pooled rate expects, as far as they are within noise of those observed."""
    pooled = e * n.sum(axis=0) / e.sum(axis=0).clip(1e-300)
    reach = _NOISE * np.sqrt(pooled + 1)
    return pooled.clip(n - reach, n + reach)


def _gain(log_means: Array, log_tilts: Array) -> Array:
    """How many more jumps are expected after a tilt. The plain difference could lose all its digits."""
    greater = np.exp(log_means + log_tilts.clip(0))
    return np.vecdot(greater, np.copysign(np.expm1(-abs(log_tilts)), log_tilts))


def _cumulants(jumps: SetJumps, s: Array) -> tuple[Array, Array, Array]:
    """Those of the masses, for `saddle_point`, whose axes are the reverse of ours."""
    shared, private = jumps.cumulant_series(s.T, 3)
    log_laplace, jump_means, _ = shared
    log_tilts = log_laplace.sum(axis=0)  # of each node's intensity
    copies = np.exp(jumps.log_means + log_tilts)
    mean, half_variance = private[1:] + np.vecdot(shared[1:], copies)
    # The covariance: by way of the number of jumps, and then given that number.
    effects = jump_means.swapaxes(0, 2)
    covariance = (jump_means * copies).swapaxes(0, 2) @ effects.mT
    covariance += 2 * half_variance.T[..., None] * np.eye(len(mean))
    return (_gain(jumps.log_means, log_tilts) + private[0].sum(axis=0)).T, mean.T, covariance


class Proposal:
    def __init__(self, jumps: SetJumps, n: Integers, e: Array, lesson: Array | None) -> None:
        """A `lesson` has a further log-tilt for each of the `BANDS`, so that it serves any nodes."""
        s = saddle_point(partial(_cumulants, jumps), _denoised(n, e).T, e.T.repeat(len(jumps.scale), 0))
        (log_laplace, sizes), _ = jumps.cumulant_series(s.T, 2)
        self.log_tilts = np.nan_to_num(log_laplace.sum(axis=0)).clip(LOG_ZERO)
        if lesson is not None:
            self.bands = np.digitize(log(sizes.mean(axis=0)).ravel(), BANDS[1:])
            self.log_tilts += lesson[self.bands]
        #: The expected number of jumps at each node.
        self.means = exp(jumps.log_means + self.log_tilts)
        #: How many more those are than under the prior.
        self.gain = _gain(jumps.log_means, self.log_tilts)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The copies, shape (sets, priors, nodes, size), and the log of the prior over the proposal."""
        copies = _poisson_draws(self.means, size, rng)
        return copies, self.gain[..., None] - (self.log_tilts[:, :, None] @ copies)[:, :, 0]

    def lesson(self, copies: Array, weights: Array) -> Array:
        """A step of the cross-entropy method: the best Poisson law has the posterior's means."""
        effective = 1 / (weights @ weights)
        wanted, proposed = (
            effective * np.bincount(self.bands, means.ravel(), len(BANDS))
            for means in (copies @ weights, self.means)
        )
        beyond_noise = (wanted - proposed) ** 2 > 2 * proposed  # a needless tilt only adds variance
        return np.log((wanted + 1) / (proposed + 1)) * beyond_noise
