"""Poisson counts under a thinned gamma process, by a particle filter that takes one group at a time.

The groups so far divide their jumps into *cells*, by which of them keep a jump. A cell has a gamma mass g of
shape s. The next group keeps the share u ~ Beta(sp, s(1 − p)) of it, and adds a gamma mass that is new:

    μ = Σ u·g + new.

A large count allows only a narrow range of μ. So some draws are *aimed*: μ is drawn from the
likelihood, and one of these terms makes up the gap. The work and the noise then do not grow with the counts.
An array has a row for each cell or group, and a column for each particle of each set under each prior.
"""

import math

import numpy as np
from scipy import special

from ...core.arrays import Array, Booleans, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import LOG_ZERO, log_sum
from ..latent.nodes import Latent
from .last_jump import LARGE, share_at_one_rate

_PARTICLES = 4  # for each draw that is asked for, since they are cheaper and noisier than draws of jumps
_AIMED = 0.3  # of the draws
_BLUR = 6  # of the root of a count, whose own deviation is ½
_MOST_CELLS = 8
_ENTROPY = 1.5  # of a group's choices in an e-fold of jump sizes. With more, their sum has a smooth law
_TINY = 1e-100


def lumpy(latent: Latent, t: Array, n: Integers, e: Array) -> Booleans:
    """For each prior, whether large counts at several rates must each be met by a sum of a few jumps."""
    if not latent.thinning or latent.thinning.additive or n.mean() < LARGE or share_at_one_rate(n, e) == 1:
        return np.zeros(t.shape[1], dtype=bool)
    p = latent.thinning.p
    return t.mean(axis=0) / p * (special.entr(p) + special.entr(1 - p)) < _ENTROPY


def _merged(g: Array, s: Array) -> tuple[Array, Array]:
    """The least cells become one, whose split has their variance."""
    if len(g) <= _MOST_CELLS:
        return g, s
    variances = g**2 / (1 + s)  # over p(1 − p)
    large, least = np.split(np.argsort(-variances, axis=0), [_MOST_CELLS - 1])
    particle = np.arange(g.shape[1])
    mass = g[least, particle].sum(axis=0)
    shape = mass**2 / variances[least, particle].sum(axis=0) - 1
    return np.vstack([g[large, particle], mass]), np.vstack([s[large, particle], shape.clip(_TINY)])


def _next_group(
    g: Array, s: Array, p: Array, shape: Array, common: Array, n: Array, e: Array, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The shares u, the new mass of this `shape`, and the log-weight. μ has the `common` mass too."""
    a, b = s * p, s * (1 - p)
    u = rng.beta(a, b)
    new = rng.standard_gamma(shape)
    mass = common + np.sum(u * g, axis=0) + new

    # A term is aimed as often as it can move μ: a cell that is one jump is kept or dropped whole.
    reaches = np.vstack([g * np.sqrt(a * b / s / (1 + s)), (n + 1) / e * np.sqrt(shape / (1 + shape))])
    chances = _AIMED * reaches / reaches.sum(axis=0)
    aimed = np.diff(chances.cumsum(axis=0) > rng.random(len(n)), axis=0, prepend=False)
    steps = aimed * (rng.standard_gamma(n + 1) / e - mass)
    u += steps[:-1] / g
    new += steps[-1]
    mass += steps.sum(axis=0)
    possible = np.all((u >= 0) & (u <= 1), axis=0) & (new >= 0)
    u, new = u.clip(0, 1), new.clip(0)

    log_likelihood = special.xlogy(n, mass) - e * mass - special.gammaln(n + 1)
    log_shares = (a - 1) * np.log(u + _TINY) + (b - 1) * np.log(1 - u + _TINY) - special.betaln(a, b)
    log_new = (shape - 1) * np.log(new + _TINY) - new - special.gammaln(shape)
    # The density of the aimed draws over the prior's, by any term that could have been aimed.
    log_terms = np.vstack([log_shares - np.log(g), log_new])
    log_aims = log_sum(np.log(chances) - log_terms, 0) + log_likelihood + (n + 1) * np.log(e)
    log_weights = log_likelihood - np.logaddexp(math.log(1 - _AIMED), log_aims)
    return u, new, np.where(possible, log_weights, LOG_ZERO)


class WeightedCells:
    """Weighted draws of the masses. The arguments and the results are those of `WeightedJumps`."""

    @np.errstate(divide="ignore")  # a term that cannot move μ is never aimed
    def __init__(
        self,
        latent: Latent,
        t: Array,
        scale: Array,
        n: Integers,
        e: Array,
        size: int,
        rng: np.random.Generator,
    ) -> None:
        assert latent.thinning
        p, rate, additive = latent.thinning
        size *= _PARTICLES
        layout = *t.shape, size
        k, prior, _ = np.indices(layout).reshape(3, -1)  # of each particle
        e = e.clip(_TINY)
        # A rate is most likely made by dropping jumps from a higher one, or by adding to the lowest.
        # Like rates come in any order, or the first of them would all be too high or too low.
        rates = (np.sqrt(n) + _BLUR * rng.random(n.shape)) ** 2 / e
        order = np.argsort(rates if additive else -rates)[k].T
        unit = scale[prior] / rate  # in which the gamma masses have the rate 1
        n, e, t, p = n[k, order], e[k, order] * unit, t[k, prior], p[prior].clip(1e-15, 1 - 1e-15)

        # The first mass is gamma, and its count negative binomial.
        masses = g = np.maximum(rng.standard_gamma(t + n[:1]) / (1 + e[0]), _TINY)
        s, common = t[None], 0 * t
        log_first = special.gammaln(t + n[0]) - special.gammaln(t) - special.gammaln(n[0] + 1)
        log_weights = (log_first - (t + n[0]) * np.log1p(e[0]) + n.sum(axis=0) * np.log(unit)).reshape(layout)
        self.noise = np.zeros(layout[:2])
        for i in range(1, len(n)):
            if i > 1:
                ends = special.softmax(log_weights, axis=2).cumsum()[:-1]
                chosen = ends.searchsorted((np.arange(len(t)) + rng.random()) / size)  # systematic resampling
                g, s, masses, common = (x[..., chosen] for x in (g, s, masses, common))
                g, s = _merged(g, s)
                log_weights = log_sum(log_weights, 2)[..., None] - math.log(size)
            shape = np.maximum(t * (1 - p) ** (1 if additive else i), _TINY)
            u, new, log_step = _next_group(g, s, p, shape, common, n[i], e[i], rng)
            log_weights = log_weights + log_step.reshape(layout)
            self.noise += np.sum(special.softmax(log_weights, axis=2) ** 2, axis=2) - 1 / size
            kept = common + np.sum(u * g, axis=0)
            masses = np.vstack([masses, kept + new])
            if additive:  # all the groups have what the first two share, and nothing else is shared
                common, g, s = kept, g[:0], s[:0]
            else:
                g = np.vstack([u * g, (1 - u) * g, new]).clip(_TINY)
                s = np.vstack([s * p, s * (1 - p), shape]).clip(_TINY)
        self.log_weights = self.log_bounds = log_weights
        np.put_along_axis(masses, order, masses * unit, axis=0)
        self.moments = np.array([masses, masses**2]).reshape(2, len(n), *layout)

    def shifted(self, w: float) -> Array:
        return np.exp(-w * self.moments[0])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        sets = len(self.log_weights)
        k = np.tile(np.arange(sets), size)
        return self.moments[0][:, k, 0, choose(self.log_weights[:, 0], k, rng)].T.reshape(size, sets, -1)
