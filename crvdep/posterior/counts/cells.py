"""Poisson counts under a thinned gamma process, by a particle filter that takes one group at a time.

The groups so far divide their jumps into *cells*, by which of them keep a jump. A cell has a gamma mass g of
shape s, which is independent of how it splits. So whatever the counts so far, the next group keeps the share
u ~ Beta(sp, s(1 − p)) of it. That group adds a new gamma mass, of the jumps that all the others dropped:

    μ = Σ u·g + new.

The likelihood L = μⁿe^(−eμ)/n! of a large count is narrow. So term j is *aimed* with some chance αⱼ: μ is
drawn from the density q = e^(n+1)·L, and that term, of prior density πⱼ, makes up the gap. A draw weighs

    L / (1 − Σ αⱼ + q·Σ αⱼ/πⱼ),

whose noise does not grow with the count. Beyond four groups the least cells are merged, which is inexact.
An array has a row for each cell or group, and a column for each particle of each set under each prior.
"""

import math

import numpy as np
from scipy import special

from ...core.arrays import Array, Booleans, Integers
from ...numerics.laws import categorical
from ...numerics.logarithms import LOG_ZERO, log_sum
from ...numerics.special import log_pochhammer
from ..latent.nodes import Latent
from ..numerics.importance import relative_variance
from .last_jump import LARGE_COUNT, share_at_one_rate

_PARTICLES = 4  # for each draw that is asked for, since they are cheaper and noisier than draws of jumps
_AIMED = 0.3  # of the draws
_BLUR = 6  # the range of a uniform noise on the root of a count, whose own deviation is ½
_MOST_CELLS = 8
_ENTROPY = 1.5  # of a group's choices in an e-fold of jump sizes. With more, their sum has a smooth law
_TINY = 1e-100


def lumpy(latent: Latent, t: Array, n: Integers, e: Array) -> Booleans:
    """For each prior, whether large counts at several rates must each be met by a sum of a few jumps."""
    if (
        not latent.thinning
        or latent.thinning.additive
        or n.mean() < LARGE_COUNT
        or share_at_one_rate(n, e) == 1
    ):
        return np.zeros(t.shape[1], dtype=bool)
    p = latent.thinning.p
    jumps = t.mean(axis=0) / p  # of the pool, in an e-fold
    return jumps * (special.entr(p) + special.entr(1 - p)) < _ENTROPY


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
    g: Array,
    s: Array,
    p: Array,
    new_shape: Array,
    common: Array,
    n: Array,
    e: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array, Array]:
    """The shares u, the new mass, and the log-weight. μ has the `common` mass too."""
    a, b = s * p, s * (1 - p)
    u = rng.beta(a, b)
    new = rng.standard_gamma(new_shape)
    mass = common + np.sum(u * g, axis=0) + new

    # Any α is valid. These follow how far a term can move μ by degrees, which is less for a small shape.
    reach_of_cells = g * np.sqrt(p * (1 - p) * s / (1 + s))
    reach_of_new = (n + 1) / e * np.sqrt(new_shape / (1 + new_shape))  # it may be all of the likely μ
    reaches = np.vstack([reach_of_cells, reach_of_new])
    alpha = _AIMED * reaches / reaches.sum(axis=0)
    passed = alpha.cumsum(axis=0) > rng.random(len(n))
    aimed = np.diff(passed, axis=0, prepend=False)  # the first term that passed, if any did
    steps = aimed * (rng.standard_gamma(n + 1) / e - mass)
    u += steps[:-1] / g
    new += steps[-1]
    mass += steps.sum(axis=0)
    possible = np.all((u >= 0) & (u <= 1), axis=0) & (new >= 0)
    u, new = u.clip(0, 1), new.clip(0)

    log_l = special.xlogy(n, mass) - e * mass - special.gammaln(n + 1)
    log_q = log_l + (n + 1) * np.log(e)
    log_beta = (a - 1) * np.log(u + _TINY) + (b - 1) * np.log(1 - u + _TINY) - special.betaln(a, b)
    log_gamma = (new_shape - 1) * np.log(new + _TINY) - new - special.gammaln(new_shape)
    log_pi = np.vstack([log_beta - np.log(g), log_gamma])  # of u·g, and of the new mass
    log_weights = log_l - np.logaddexp(math.log(1 - _AIMED), log_q + log_sum(np.log(alpha) - log_pi, 0))
    return u, new, np.where(possible, log_weights, LOG_ZERO)


def _order(n: Integers, e: Array, additive: bool, rng: np.random.Generator) -> Integers:
    """Of the groups in each set. A rate most likely drops jumps from a higher one, or adds to the lowest.

    A blur mixes like rates, or the first of them would all be too high or too low. It sends vague ones last.
    """
    direction = 1 if additive else -1
    blurred = (np.sqrt(n) + direction * _BLUR * rng.random(n.shape)).clip(0) ** 2 / e.clip(1e-300)
    return np.argsort(direction * blurred)


def _survivors(log_weights: Array, rng: np.random.Generator) -> Integers:
    """Stratified resampling. The chances sum to 1 in each set and prior, so one search serves all."""
    ends = special.softmax(log_weights, axis=2).cumsum()[:-1]
    places = np.arange(log_weights.size) + rng.random(log_weights.size)
    return ends.searchsorted(places / log_weights.shape[2])


class WeightedCells:
    """It stands in for `WeightedJumps`, with more draws. Those are of the masses themselves."""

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
        k, prior, _ = np.indices(layout).reshape(3, -1)  # the set and the prior of each particle
        order = _order(n, e, additive, rng)[k].T
        unit = scale[prior] / rate  # in which the gamma masses have the rate 1
        n, e = n[k, order], np.maximum(e[k, order] * unit, _TINY)
        t, p = t[k, prior], p[prior].clip(1e-15, 1 - 1e-15)

        # The first mass is gamma, and its count negative binomial.
        masses = g = np.maximum(rng.standard_gamma(t + n[:1]) / (1 + e[0]), _TINY)
        s, common = t[None], 0 * t
        log_first = log_pochhammer(t, n[0]) - special.gammaln(n[0] + 1) - (t + n[0]) * np.log1p(e[0])
        log_units = n.sum(axis=0) * np.log(unit)  # which every μⁿ lacks
        log_weights = np.reshape(log_first + log_units, layout)
        #: The relative variances of the steps' mean weights, added up. It only guides the effort.
        self.noise = np.zeros(layout[:2])
        for i in range(1, len(n)):
            if i > 1:
                chosen = _survivors(log_weights, rng)
                g, s, masses, common = (x[..., chosen] for x in (g, s, masses, common))
                g, s = _merged(g, s)
                log_weights = log_sum(log_weights, 2)[..., None] - math.log(size)
            new_shape = np.maximum(t * (1 - p) ** (1 if additive else i), _TINY)
            u, new, log_step = _next_group(g, s, p, new_shape, common, n[i], e[i], rng)
            log_weights = log_weights + log_step.reshape(layout)
            self.noise += relative_variance(log_weights)
            kept = common + np.sum(u * g, axis=0)
            masses = np.vstack([masses, kept + new])
            if additive:  # all the groups have what the first two share, and nothing else is shared
                common, g, s = kept, g[:0], s[:0]
            else:
                g = np.vstack([u * g, (1 - u) * g, new]).clip(_TINY)
                s = np.vstack([s * p, s * (1 - p), new_shape]).clip(_TINY)
        # `log_bounds` bounds the weights whose integrals lost their digits. Here there are none.
        self.log_weights = self.log_bounds = log_weights
        np.put_along_axis(masses, order, masses * unit, axis=0)  # back to the groups' own order and unit
        self.moments = np.array([masses, masses**2]).reshape(2, len(n), *layout)

    def shifted(self, w: float) -> Array:
        return np.exp(-w * self.moments[0])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        sets = len(self.log_weights)
        k = np.tile(np.arange(sets), size)
        return self.moments[0][:, k, 0, categorical(self.log_weights[:, 0], k, rng)].T.reshape(size, sets, -1)
