"""Weighted draws of the number of latent jumps at each node, for every set, aimed at the counts.

They are Poisson, with the prior's intensity times e^θ, where θ is the tilt of the saddle point. A draw's
*promise* is its weight if each tilted mass were gamma, with its true mean and variance. It is cheap, and
serves twice:

- The saddle point of many groups overstates how much they differ. So θ gets a further αm − βv, where a jump
  adds m to the mean and v to the variance. α keeps the mean, and β maximises the promise of the expected
  draw, less the Kullback–Leibler cost of the move.
- Where the counts pin the jumps down, many are drawn and a few are kept, mostly the promising ones.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import poisson_rows
from ...numerics.logarithms import log_sum
from .saddle import Saddle, SetJumps

_RARE = 1e-7  # a node that expects fewer jumps than this in every set gets none
_TRUST = 0.8  # the power of the promise in screening: below 1, since it may be too sharp
_BLIND = 0.15  # the share of the screening that ignores it, which bounds the weights
_BETAS = np.r_[0, np.geomspace(0.2, 400, 35)]  # times the variance; each moves it by under a deviation
_MOVE = -30, 30  # the least and the most, which only rare nodes come near
_OVERSTATED = 3  # rare large jumps inflate a sharpness in two dimensions about so many times
_NEWTON_STEPS = 8  # for α; one that has not settled by then has no promise


class JumpDraws(NamedTuple):
    #: Shape (sets, draws, nodes).
    copies: Array
    #: Prior over proposal, shape (sets, draws).
    log_ratio: Array
    #: Which of the first draws each one is, since screening may keep one several times.
    origin: Integers


class JumpProposal:
    def __init__(self, jumps: SetJumps, saddle: Saddle, n: Integers, e: Array) -> None:
        self.jumps = jumps
        self.saddle = saddle
        self.n = n
        self.e = e
        means = np.exp(jumps.log_means + saddle.log_tilts)
        self.nodes = np.flatnonzero(means.max(axis=0) > _RARE)
        #: The expected number of jumps at those nodes, and the part of their tilt that `narrow` added.
        self.typical = means[:, self.nodes]
        self.moved = np.zeros(self.typical.shape)
        self.sharpness = saddle.sharpness

    @cached_property
    def _at_nodes(self) -> Array:
        """The tilted mean and half variance of one jump, shape (2, sets, nodes, d)."""
        with np.errstate(all="ignore"):  # at nodes that get no jump
            return self.jumps.cumulants(self.saddle.s)[1:][..., self.nodes].swapaxes(2, 3)

    def _promise(self, copies: Array) -> Array:
        """Its logarithm, up to a constant for each set."""
        tilt = self.saddle.s
        n = self.n[:, None]
        room = (self.e - tilt)[:, None]
        with np.errstate(all="ignore"):  # a draw with no jumps has no such law, and no promise
            mean, half_variance = copies @ self._at_nodes + self.jumps.own_series(tilt, 3)[1:, :, None]
            rate = mean / (2 * half_variance)
            shape = mean * rate
            logs = special.gammaln(shape + n) - special.gammaln(shape)
            logs -= shape * np.log1p(room / rate) + n * np.log(rate + room)
            promise = np.sum(logs, axis=2, where=room > 0) - np.vecdot(copies, self.moved[:, None])
        return np.nan_to_num(promise, nan=-1e300, posinf=-1e300, neginf=-1e300)

    def _moves(self, m: Array, v: Array) -> Array:
        """αm − βv for each β, shape (sets, βs, nodes)."""
        typical = self.typical[:, None]
        mean = np.sum(typical * m, axis=2, keepdims=True)
        moves = -_BETAS[:, None] * v / np.sum(typical * v, axis=2, keepdims=True)
        for _ in range(_NEWTON_STEPS):
            log_terms = np.log(typical * m) + moves
            excess = log_sum(log_terms, 2)[..., None] - np.log(mean)
            moves -= m * excess / np.sum(special.softmax(log_terms, axis=2) * m, axis=2, keepdims=True)
        return np.nan_to_num(moves).clip(*_MOVE)

    def narrow(self) -> None:
        m, v = self._at_nodes.mean(axis=3)[:, :, None]
        with np.errstate(all="ignore"):  # a set with no jumps, or none that add variance, is not moved
            moves = self._moves(m, v)
        options = self.typical[:, None] * np.exp(moves)
        cost = np.sum(options * (moves - 1), axis=2)
        best = np.arange(len(moves)), np.argmax(self._promise(options) - cost, axis=1)
        self.moved = moves[best]
        self.typical = options[best]
        self.sharpness = self._sharpness(m[:, 0], 2 * v[:, 0]) / _OVERSTATED

    def _sharpness(self, m: Array, v: Array) -> Array:
        """As the saddle point has it, but in the variance as well as in the mean."""
        tilt = self.saddle.s
        half_variance = (self.typical[:, None] @ self._at_nodes[1])[:, 0] + self.jumps.own_series(tilt, 3)[2]
        seen = self.n > 0
        precision = seen / (2 * half_variance + self.n.clip(1) / np.where(seen, self.e - tilt, 1) ** 2)
        information = np.array([precision.sum(axis=1), np.sum(precision**2, axis=1) / 2])
        effects = np.sqrt(information[..., None] * self.typical) * [m, v]
        return np.sqrt(np.linalg.det(np.eye(2) + np.einsum("ack,bck->cab", effects, effects)))

    def draw(self, size: int, kept: int, rng: np.random.Generator) -> JumpDraws:
        """So many are screened, unless that would keep over half of them."""
        copies = poisson_rows(self.typical, size, rng)
        origin = np.arange(len(copies) * size).reshape(-1, size)
        log_screened = np.zeros(origin.shape)
        if size >= 2 * kept:
            chances = _BLIND / size + (1 - _BLIND) * special.softmax(_TRUST * self._promise(copies), axis=1)
            spokes = (np.arange(kept) + rng.random((len(copies), 1))) / kept
            chosen = np.array(list(map(np.searchsorted, np.cumsum(chances[:, :-1], axis=1), spokes)))
            copies = np.take_along_axis(copies, chosen[..., None], axis=1)
            origin = np.take_along_axis(origin, chosen, axis=1)
            log_screened = -np.log(size * np.take_along_axis(chances, chosen, axis=1))

        log_tilts = self.saddle.log_tilts.copy()
        log_tilts[:, self.nodes] += self.moved
        tilts = copies @ log_tilts[:, self.nodes, None].clip(-1e300)
        return JumpDraws(copies, self.jumps.gain(log_tilts)[:, None] - tilts[..., 0] + log_screened, origin)
