"""Weighted draws of the number of latent jumps at each node, for every row, aimed at the counts.

They are Poisson, with the prior's intensity times e^θ, where θ is the tilt of the saddle point.

The saddle point of many groups overstates how much they differ. So θ gets a further αm − βv, where a jump
adds m to the mean and v to the variance. α keeps the mean. β maximises the *promise* of the expected draw,
which is its weight if each tilted mass were gamma, less the Kullback–Leibler cost of the move.
"""

from collections import Counter

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import poisson
from ...numerics.logarithms import LOG_ZERO, exp, log
from .saddle import saddle_point
from .set_jumps import SetJumps

#: A further log-tilt for each band of sizes, which pilot draws have taught. It serves any nodes.
Lesson = Counter[int]

_RARE = 1e-7  # a node that expects fewer jumps than this in every row gets none
_DEALT = 4  # a mean below which it is quicker to draw one count for all the draws, and deal it out
_MANY = 12  # groups, from which the tilt is narrowed. With fewer, the expected draw is a poor guide
_BETAS = np.r_[0, np.geomspace(0.3, 400, 19)]  # times the variance; each moves it by about a deviation
_BAND = 0.25  # in the log-size: wide enough for a pilot to have jumps in it


def _poisson_rows(means: Array, size: int, rng: np.random.Generator) -> Array:
    """Poisson draws with these means, shape (rows, size, nodes)."""
    rows, nodes = means.shape
    row, node = np.nonzero(means < _DEALT)
    totals = rng.poisson(size * means[row, node])
    places = np.repeat(row * size * nodes + node, totals) + nodes * rng.integers(size, size=totals.sum())
    draws = np.bincount(places, minlength=rows * size * nodes).reshape(rows, size, nodes).astype(float)
    row, node = np.nonzero(means >= _DEALT)
    draws[row, :, node] = poisson(np.repeat(means[row, node, None], size, axis=1), rng)
    return draws


def _log_promise(moments: Array, n: Integers, room: Array) -> Array:
    """Up to a constant for each row, from each tilted mass's mean and half variance. `room` is e − s."""
    mean, half_variance = moments
    rate = mean / (2 * half_variance)
    shape = mean * rate
    logs = special.gammaln(shape + n) - special.gammaln(shape)
    logs -= shape * np.log1p(room / rate) + n * np.log(rate + room)
    promise = np.sum(logs, axis=2, where=room > 0)
    return np.where(np.isfinite(promise), promise, LOG_ZERO)  # a draw with no jumps has no such law


def _narrowing(typical: Array, shared: Array, private: Array, n: Integers, room: Array) -> Array:
    """The best αm − βv for each row. The options for β lie along the second axis.

    `typical` has the expected jumps at each node. The first axis of `shared` and `private` has the tilted
    mean and half variance: of one jump, shape (2, rows, nodes, d), and of the private mass, (2, rows, 1, d).
    """
    m, v = shared.mean(axis=3)[:, :, None]  # over the groups
    old_mean, old_variance = np.vecdot(typical, m), np.vecdot(typical, v)
    moves = np.nan_to_num(-_BETAS[:, None] * v / old_variance[..., None])
    for _ in range(6):  # Newton's method for α, on the log of the mean. One that is unsettled has no promise
        by_node = typical * m * exp(moves)
        mean = by_node.sum(axis=2)
        slope = np.vecdot(by_node, m) / mean
        moves -= m * (np.log(mean / old_mean) / slope)[..., None]
    moves = np.nan_to_num(moves).clip(-30, 30)
    copies = typical * np.exp(moves)
    # Of two Poisson laws: Σ λ′ log(λ′/λ) − λ′, but for the constant Σ λ.
    divergence = np.vecdot(copies, moves - 1)
    gains = _log_promise(copies @ shared + private, n, room) - divergence
    return moves[np.arange(len(moves)), gains.argmax(axis=1)]


class Proposal:
    def __init__(self, jumps: SetJumps, n: Integers, e: Array, lesson: Lesson) -> None:
        s = saddle_point(jumps, n, e)
        shared, private = jumps.cumulant_series(s, 3, np.arange(n.shape[1]))
        log_tilts = np.nan_to_num(shared[0].sum(axis=1)).clip(LOG_ZERO)
        means = exp(jumps.log_means + log_tilts)
        #: Those at which any jumps are drawn.
        self.nodes = nodes = np.flatnonzero(means.max(axis=0) > _RARE)
        means = means[:, nodes]
        shared = shared[1:, ..., nodes].mT
        mean_sizes = shared[0, 0].mean(axis=1)  # in the first row, since a lesson serves only one
        self.bands = np.nan_to_num(log(mean_sizes) // _BAND).tolist()

        further = np.array([lesson[band] for band in self.bands])
        if n.shape[1] >= _MANY:
            private = private[1:, :, None]
            further = further + _narrowing(means[:, None], shared, private, n[:, None], (e - s)[:, None])
        log_tilts[:, nodes] += further
        self.log_tilts = log_tilts[:, None, nodes]
        self.gain = jumps.gain(log_tilts)[:, None]
        #: The expected number of jumps at those nodes.
        self.typical = means * np.exp(further)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The draws, shape (rows, size, nodes), and the log of the prior over the proposal."""
        copies = _poisson_rows(self.typical, size, rng)
        return copies, self.gain - np.vecdot(copies, self.log_tilts)

    def lesson(self, copies: Array, weights: Array) -> dict[int, float]:
        """For one row, a step of the cross-entropy method: the best Poisson law has the posterior's means."""
        bands, band = np.unique(self.bands, return_inverse=True)
        effective = 1 / (weights @ weights)
        wanted = effective * np.bincount(band, weights @ copies)
        proposed = effective * np.bincount(band, self.typical[0])
        beyond_noise = (wanted - proposed) ** 2 > 2 * proposed  # a needless tilt only adds variance
        return dict(zip(bands, np.log((wanted + 1) / (proposed + 1)) * beyond_noise, strict=True))
