"""Weighted draws of the number of latent jumps at each node, for every row, aimed at the counts.

They are Poisson, with the prior's intensity times e^θ, where θ is the tilt of the saddle point. A draw's
*promise* is its weight if each tilted mass were gamma, with its true mean and variance. It is cheap, and
serves twice:

- The saddle point of many groups overstates how much they differ. So θ gets a further αm − βv, where a jump
  adds m to the mean and v to the variance. α keeps the mean, and β maximises the promise of the expected
  draw, less the Kullback–Leibler cost of the move.
- Where the counts pin the jumps down, many are drawn and a few are kept, mostly the promising ones.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import poisson
from ...numerics.logarithms import LOG_ZERO, exp
from .saddle import Saddle
from .set_jumps import SetJumps

_RARE = 1e-7  # a node that expects fewer jumps than this in every row gets none
_MANY = 12  # groups, from which the tilt is narrowed. With fewer, the expected draw is a poor guide
_BETAS = np.r_[0, np.geomspace(0.3, 400, 19)]  # times the variance; each moves it by about a deviation
_SHARP = 3  # a likelihood of the jumps that is sharper than this takes more draws, in proportion
_MOST_VALUES = 2**22  # numbers of jumps in those draws
_TRUST = 0.8  # the power of the promise in screening: below 1, since it may be too sharp
_BLIND = 0.15  # the share of the screening that ignores it, which bounds the weights


def _poisson_rows(means: Array, size: int, rng: np.random.Generator) -> Array:
    """Shape (rows, size, nodes). A small mean gets one count, which is dealt out among its draws."""
    rows, nodes = means.shape
    row, node = np.nonzero(means < 1)
    totals = rng.poisson(size * means[row, node])
    places = np.repeat(row * size * nodes + node, totals) + nodes * rng.integers(size, size=totals.sum())
    draws = np.bincount(places, minlength=rows * size * nodes).reshape(rows, size, nodes).astype(float)
    row, node = np.nonzero(means >= 1)
    draws[row, :, node] = poisson(np.repeat(means[row, node, None], size, axis=1), rng)
    return draws


class Proposal:
    def __init__(self, jumps: SetJumps, saddle: Saddle, n: Integers, e: Array) -> None:
        self.jumps = jumps
        self.saddle = saddle
        self.n = n
        self.room = e - saddle.s
        means = exp(jumps.log_means + np.nan_to_num(saddle.log_tilts))
        self.nodes = np.flatnonzero(means.max(axis=0) > _RARE)
        #: At those nodes: the expected number of jumps, what each adds, and the further tilt.
        self.typical = means[:, self.nodes]
        self.each = saddle.each[..., self.nodes].transpose(1, 0, 3, 2)
        self.moved = np.zeros(self.typical.shape)
        if n.shape[1] >= _MANY:
            self._narrow()

    def _moments(self, copies: Array) -> Array:
        """The tilted mean and half variance of each mass, shape (2, rows, draws, d)."""
        return copies @ self.each + self.saddle.own.swapaxes(0, 1)[:, :, None]

    def _log_promise(self, copies: Array) -> Array:
        """Up to a constant for each row."""
        n = self.n[:, None]
        room = self.room[:, None]
        mean, half_variance = self._moments(copies)
        rate = mean / (2 * half_variance)
        shape = mean * rate
        logs = special.gammaln(shape + n) - special.gammaln(shape)
        logs -= shape * np.log1p(room / rate) + n * np.log(rate + room)
        promise = np.sum(logs, axis=2, where=room > 0) - np.vecdot(copies, self.moved[:, None])
        return np.where(np.isfinite(promise), promise, LOG_ZERO)  # a draw with no jumps has no such law

    def _narrow(self) -> None:
        m, v = self.each.mean(axis=3)[:, :, None]
        typical = self.typical[:, None]
        moves = np.nan_to_num(-_BETAS[:, None] * v / np.vecdot(typical, v)[..., None])
        for _ in range(6):  # Newton's method for α. One that has not settled by then has no promise
            terms = typical * m * exp(moves)
            mean = terms.sum(axis=2)
            moves -= m * (np.log(mean / np.vecdot(typical, m)) * mean / np.vecdot(terms, m))[..., None]
        moves = np.nan_to_num(moves).clip(-30, 30)
        options = typical * np.exp(moves)
        best = (
            np.arange(len(moves)),
            np.argmax(self._log_promise(options) - np.vecdot(options, moves - 1), axis=1),
        )
        self.moved = moves[best]
        self.typical = options[best]

    def _sharpness(self) -> Array:
        """How many times narrower the jumps' likelihood is than their proposal, in mean and variance."""
        half_variance = self._moments(self.typical[:, None])[1, :, 0]
        precision = np.nan_to_num((self.n > 0) / (2 * half_variance + self.n / self.room**2))
        information = np.array([precision.sum(axis=1), 2 * np.sum(precision**2, axis=1)])
        effects = np.sqrt(information[..., None] * self.typical) * self.each.mean(axis=3)
        # Rare large jumps inflate each of the two.
        return np.sqrt(np.linalg.det(np.eye(2) + np.einsum("ack,bck->cab", effects, effects) / _SHARP))

    def draw(self, kept: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The draws, shape (rows, kept, nodes); the log of prior over proposal; and their repeats."""
        wanted = kept * np.nan_to_num(self._sharpness()).clip(1, 64).mean()
        size = int(min(wanted, _MOST_VALUES / (self.typical.size + self.n.size)))
        copies = _poisson_rows(self.typical, size if size >= 2 * kept else kept, rng)
        log_ratio = np.zeros((len(copies), kept))
        repeats = np.ones(log_ratio.shape)
        if size >= 2 * kept:
            chances = _BLIND / size + (1 - _BLIND) * special.softmax(
                _TRUST * self._log_promise(copies), axis=1
            )
            spokes = (np.arange(kept) + rng.random((len(copies), 1))) / kept
            chosen = np.array(list(map(np.searchsorted, np.cumsum(chances[:, :-1], axis=1), spokes)))
            copies = np.take_along_axis(copies, chosen[..., None], axis=1)
            chances = np.take_along_axis(chances, chosen, axis=1)
            log_ratio = -np.log(size * chances)
            repeats = (kept * chances).clip(1)
        log_tilts = self.saddle.log_tilts.clip(LOG_ZERO)
        log_tilts[:, self.nodes] += self.moved
        log_ratio += self.jumps.gain(log_tilts)[:, None] - np.vecdot(copies, log_tilts[:, None, self.nodes])
        return copies, log_ratio, repeats
