"""Poisson counts on disjoint sets, by importance sampling of the latent jumps.

Given its latent jumps J, the groups of a set are independent, with Laplace transforms L(s | J) = Πₖ Lₖ(s):

    p(n) = E Πᵢ p(nᵢ | J).

The jumps are drawn from the prior, tilted to the saddle point of the counts, which bounds the weights. A
small count has its p(nᵢ | J) from a power series, and a large one from Bromwich's integral, so the work
grows only as its square root.
"""

from functools import partial

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import LOG_ZERO, log_sum
from ..latent.nodes import Latent, blocks
from ..numerics.bromwich import FEWEST, bromwich, periods
from ..numerics.power_series import exp_series
from .moments import needs_of
from .proposal import Lesson, Proposal
from .set_jumps import SetJumps

_RESOLUTIONS = 12, 400  # a mass that is one large jump shows the spacing of the nodes, and a sum hides it
_HIDDEN = 0.01  # of a row's weight, which lost chances may hide
_AIMS = 2, 30  # at such chances; the latter if the sample is careful
_SEARCHED = 24  # e-folds of e − s, about e
_MOST_TRIES = 50  # of the rejection sampler, on average


def work_of(n: Integers) -> float:
    """Of one prior with the fewest draws, in milliseconds, roughly."""
    lines = np.sqrt(n.max(axis=1)) * (n.max(axis=1) >= FEWEST)
    return len(n) / 20 + n.size / 50 + lines.sum() / 10


def in_turns(n: Integers) -> list[Integers]:
    """The sets are independent, so dear ones go a few at a time, for the memory."""
    return np.array_split(np.arange(len(n)), min(int(1 + work_of(n) / 60), len(n)))


class WeightedJumps:
    """Weighted draws of the number of latent jumps at each node, for each set under each prior of a batch."""

    @np.errstate(all="ignore")  # a draw that is far from the data overflows, and gets no weight
    def __init__(
        self,
        latent: Latent,
        t: Array,
        scale: Array,
        n: Integers,
        e: Array,
        size: int,
        rng: np.random.Generator,
        lesson: Lesson | None = None,
    ) -> None:
        """`n` and `e` have a row for each set; `t` has that too, and a column for each prior.

        With a `lesson`, the sample is *careful*: it has finer nodes, and tries harder for lost chances.
        """
        self.careful = careful = lesson is not None
        order = 4 + 2 * careful + rng.integers(8) * latent.sampled  # sampled nodes differ from order to order
        resolution = (
            _RESOLUTIONS[1] if careful else np.clip(_RESOLUTIONS[0] / np.median(t) ** 2, *_RESOLUTIONS)
        )
        needs = needs_of(n, e * scale[:, None, None], int(order))._replace(resolution=resolution)
        self.jumps = SetJumps(latent, needs, t, scale)
        self.priors = len(scale)
        self.n = np.repeat(n, self.priors, axis=0)
        self.e = np.repeat(e, self.priors, axis=0)
        self.proposal = Proposal(self.jumps, self.n, self.e, lesson or Lesson())
        self.copies, self.log_ratio = self.proposal.draw(size, rng)
        log_chances, log_bounds, *ratios = self.given_jumps(self.e)
        sound = np.isfinite(log_chances + ratios[0] + ratios[1])
        #: For each row, draw and group: log E[μⁿ e^(−eμ)/n!], and the posterior means of μ and μ².
        self.log_chances = np.where(sound, log_chances, -np.inf)
        rising = np.cumprod(self.n + np.array([1.0, 2.0])[:, None, None], axis=0)
        self.moments = np.where(sound, ratios, 0) * rising[:, :, None]
        #: For each row and draw, and a bound on it where a chance was lost in its own error.
        self.log_weights = np.nan_to_num(
            self.log_ratio + self.log_chances.sum(axis=2), nan=-np.inf, neginf=-np.inf
        )
        self.log_bounds = np.fmax(self.log_ratio + log_bounds.sum(axis=2), self.log_weights)

    @np.errstate(all="ignore")
    def given_jumps(self, e: Array) -> Array:
        """Each count's log-weight; a bound on it; and the weights with one and two more events, over it."""
        found = np.empty((4, *self.copies.shape[:2], self.n.shape[1]))
        large = self.n >= FEWEST
        values = FEWEST * len(self.n) * max(self.copies.shape[1], self.jumps.log_means.shape[1])
        for groups in blocks(np.flatnonzero(~large.all(axis=0)), values):
            found[..., groups] = self._by_series(np.where(large, 0, self.n)[:, groups], e[:, groups], groups)
        for k, counts in enumerate(self.n[:: self.priors]):
            for _, groups in self.jumps.nodes.alike:
                groups = groups[counts[groups] >= FEWEST]
                lengths = periods(counts[groups], e[k * self.priors, groups])
                for length in np.unique(lengths):
                    alike = groups[lengths == length]
                    found[:, self._rows(k), :, alike] = self._by_line(k, alike, e, np.zeros(1))
        self._aim_again(found, e)
        return found

    def _rows(self, k: int) -> slice:
        return slice(k * self.priors, (k + 1) * self.priors)

    def _by_series(self, n: Integers, e: Array, groups: Integers) -> list[Array]:
        """The weight of n is the coefficient of zⁿ in L(e − z | J)."""
        each, own = self.jumps.series(e, n.max() + 3, groups)
        terms = self.copies @ each[..., self.proposal.nodes].swapaxes(2, 3) + own[:, :, None]
        wanted = n[:, None] + np.arange(3)[:, None, None, None]
        here, one, two = np.take_along_axis(exp_series(terms), wanted, axis=0)
        log_weight = terms[0] + np.log(here)
        return [log_weight, log_weight, one / here, two / here]

    def _by_line(self, k: int, groups: Integers, e: Array, tilt: Array) -> Array:
        rows = self._rows(k)
        kernel = self.jumps.nodes.kernels[groups[0]]
        log_laplace = partial(self.jumps.log_laplace, k, kernel, self.proposal.nodes, self.copies[rows])
        return bromwich(log_laplace, self.n[rows.start, groups], e[rows.start, groups], tilt)

    def _aim_again(self, found: Array, e: Array) -> None:
        """Where lost chances could matter, those of the most doubtful draw get lines of their own."""
        aimed = np.zeros(self.log_ratio.shape)
        for _ in range(_AIMS[self.careful]):
            lost = found[0] < found[1]
            log_weights, log_bounds = np.fmax(self.log_ratio + found[:2].sum(axis=3), LOG_ZERO)
            in_doubt = np.where(lost.any(axis=2), log_bounds, -np.inf)
            matters = log_sum(in_doubt, 1) > log_sum(log_weights, 1) + np.log(_HIDDEN)
            if not matters.any():
                return
            aim = np.arange(len(lost)), in_doubt.argmax(axis=1)
            wanted = (lost[aim] & matters[:, None]).reshape(-1, self.priors, lost.shape[2]).any(axis=1)
            groups = np.flatnonzero(wanted.any(axis=0))
            # A kernel may have no digits under the whole tilt, so a second try goes half as far.
            tilts = self._tilts(self.copies[aim], e[:, groups], groups) / 2 ** aimed[aim][:, None]
            aimed[aim] += 1
            for k, j in np.argwhere(wanted[:, groups]):
                own = np.s_[:, self._rows(k), :, groups[[j]]]
                again = self._by_line(k, groups[[j]], e, tilts[self._rows(k), j])
                found[own] = np.where(again[1] < found[own][1], again, found[own])

    def _tilts(self, copies: Array, e: Array, groups: Integers) -> Array:
        """Given one draw in each row, the s at which a tilted mass has the mean n/(e − s), by bisection."""
        log_room = np.log(e) - _SEARCHED / 2
        for step in _SEARCHED / 2.0 ** np.arange(1, 17):
            room = np.exp(log_room + step)
            each, own = self.jumps.series(e - room, 2, groups)
            drawn = copies[:, None] * each[..., self.proposal.nodes]
            log_laplace, mean = own + drawn.sum(axis=3, where=copies[:, None] > 0)
            log_room += step * (np.isfinite(log_laplace) & (room * mean < self.n[:, groups]))
        return e - np.exp(log_room)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Under one prior, shape (size, sets, d). Each mass comes from its law given J, by rejection.

        Where that would take too long, the likelihood is far narrower than that law, or in its tail. The
        posterior is then nearly a gamma law, and the mass comes from the one with its mean and variance.
        """
        sets, d = self.n.shape
        k = np.tile(np.arange(sets), size)
        row = choose(self.log_weights, k, rng)
        mean, square = self.moments[:, k, row]
        variance = np.maximum(square - mean**2, 1e-12 * mean**2).clip(1e-300)
        masses = rng.gamma(mean**2 / variance, variance / mean.clip(1e-300))
        n = self.n[k]
        e = self.e[k]
        log_peak = special.xlogy(n, n) - special.xlogy(n, e) - n - special.gammaln(n + 1)
        tries = np.exp((log_peak - self.log_chances[k, row]).clip(0, 20)).astype(int)
        for kernel, groups in self.jumps.nodes.alike:
            waiting = (tries < _MOST_TRIES) & np.isin(np.arange(d), groups)
            while waiting.any():
                entries = next(
                    blocks(np.repeat(np.flatnonzero(waiting), tries[waiting]), self.copies.shape[2] + 1)
                )
                copies = self.copies[k[entries // d], row[entries // d]]
                proposed = self.jumps.draw(k[entries // d], kernel, self.proposal.nodes, copies, rng)
                count = n.flat[entries]
                expected = e.flat[entries] * proposed
                log_chance = special.xlogy(count, expected / count.clip(1)) + count - expected
                accepted = log_chance > -rng.standard_exponential(len(entries))
                masses.flat[entries[accepted]] = proposed[accepted]
                waiting.flat[entries[accepted]] = False
        return masses.reshape(size, sets, d)
