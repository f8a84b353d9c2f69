"""Poisson counts on disjoint sets, by importance sampling of the latent jumps.

Given its latent jumps J, the groups of a set are independent, with Laplace transforms L(s | J) = Πₖ Lₖ(s):

    p(n) = E Πᵢ p(nᵢ | J).

The jumps are drawn from the prior, tilted to the saddle point of the counts, which bounds the weights. A
small count has its p(nᵢ | J) from a power series, and a large one from Bromwich's integral, so the work
grows only as its square root. That integral may be *lost* in its errors, and then only a bound is known.
"""

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import LOG_ZERO, log_sum
from ..latent.nodes import Latent, blocks
from ..numerics.bromwich import FEWEST, bromwich, periods
from ..numerics.power_series import exp_series
from .last_jump import LastJumps, common_rates
from .moments import needs_of
from .proposal import Lesson, Proposal
from .set_jumps import SetJumps

#: The least and the greatest `resolution` of the nodes. A mass that is one large jump, as at a small t,
#: shows their spacing, and a sum of many hides it.
_COARSEST = 12
_FINEST = 400
_HIDDEN = 0.01  # the share of a row's weight that lost chances may hide
_RETRIES = 2  # rounds of new lines for those chances
_CAREFUL_RETRIES = 30
_BRACKET = 24  # the width of a bisection in log(e − s), about log e
_BOUND = 1  # its place among the results of `bromwich`
_MOST_TRIES = 50  # of the rejection sampler, on average


def work_of(n: np.ndarray) -> float:
    """Of one prior with the fewest draws, in milliseconds, roughly: for the sets, counts and line nodes."""
    largest = n.max(axis=1)
    line_nodes = np.sqrt(largest[largest >= FEWEST]).sum()
    return len(n) / 20 + n.size / 50 + line_nodes / 10


def in_turns(n: Integers) -> list[Integers]:
    """The sets in turns of about 60 ms of work, for the memory. They are independent."""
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
        careful = lesson is not None
        self.retries = _CAREFUL_RETRIES if careful else _RETRIES
        order = 6 if careful else 4
        order += int(rng.integers(8)) * latent.sampled  # sampled nodes take their order as a seed
        resolution = _FINEST if careful else np.clip(_COARSEST / np.median(t) ** 2, _COARSEST, _FINEST)
        needs = needs_of(n, e * scale[:, None, None], order)._replace(resolution=resolution)
        self.jumps = SetJumps(latent, needs, t, scale)
        self.priors = len(scale)
        self.n = np.repeat(n, self.priors, axis=0)
        self.e = np.repeat(e, self.priors, axis=0)
        self.proposal = Proposal(self.jumps, self.n, self.e, lesson or Lesson())
        self.copies, self.log_ratio = self.proposal.draw(size, rng)
        self.last: LastJumps | None = None
        if self.jumps.pool and (alike := common_rates(n, e)):
            self.last = LastJumps(self.jumps, self.proposal.nodes, self.copies, n, e, alike, rng)
            self.log_ratio += self.last.log_factors
        log_chances, log_bounds, one_more, two_more = self.given_jumps(self.e)
        sound = np.isfinite(log_chances + one_more + two_more)
        #: For each row, draw and group: log E[μⁿ e^(−eμ)/n!], and the posterior means of μ and μ².
        self.log_chances = np.where(sound, log_chances, -np.inf)
        n = self.n[:, None]
        self.moments = np.where(sound, [one_more * (n + 1), two_more * (n + 1) * (n + 2)], 0)
        log_weights = self.log_ratio + self.log_chances.sum(axis=2)
        #: For each row and draw, and a bound on it where a chance was lost.
        self.log_weights = np.nan_to_num(log_weights, nan=-np.inf, neginf=-np.inf)
        self.log_bounds = np.fmax(self.log_ratio + log_bounds.sum(axis=2), self.log_weights)

    @np.errstate(all="ignore")
    def given_jumps(self, e: Array) -> Array:
        """The four results of `bromwich` for each count, shape (4, rows, draws, d)."""
        rows, draws, _ = self.copies.shape
        chances = np.empty((4, rows, draws, self.n.shape[1]))
        large = self.n >= FEWEST
        small_n = np.where(large, 0, self.n)
        values_per_group = FEWEST * rows * max(draws, self.jumps.log_means.shape[1])
        for groups in blocks(np.flatnonzero(~large.all(axis=0)), values_per_group):
            chances[..., groups] = self._by_series(small_n[:, groups], e[:, groups], groups)
        # In each set k, the large counts with one kernel and one period share a line.
        for k, counts in enumerate(self.n[:: self.priors]):
            for _, groups in self.jumps.nodes.alike:
                groups = groups[counts[groups] >= FEWEST]
                lengths = periods(counts[groups], e[k * self.priors, groups])
                for length in np.unique(lengths):
                    alike = groups[lengths == length]
                    chances[:, self._rows(k), :, alike] = self._by_line(k, alike, e, np.zeros(1))
        self._recover_lost(chances, e)
        return chances

    def _rows(self, k: int) -> slice:
        """Those of set k."""
        return slice(k * self.priors, (k + 1) * self.priors)

    def _by_series(self, n: Integers, e: Array, groups: Integers) -> list[Array]:
        """The weight of n is the coefficient of zⁿ in L(e − z | J)."""
        shared, private = self.jumps.cumulant_series(e, n.max() + 3, groups)
        cumulants = self.copies @ shared[..., self.proposal.nodes].swapaxes(2, 3) + private[:, :, None]
        if self.last:
            self.last.add_cumulant_series(cumulants, e)
        powers = n[:, None] + np.arange(3)[:, None, None, None]
        chance, one_more, two_more = np.take_along_axis(exp_series(cumulants), powers, axis=0)
        log_chance = cumulants[0] + np.log(chance)  # `exp_series` leaves out the constant term
        return [log_chance, log_chance, one_more / chance, two_more / chance]

    def _by_line(self, k: int, groups: Integers, e: Array, tilt: Array) -> Array:
        rows = self._rows(k)
        kernel = self.jumps.nodes.kernels[groups[0]]

        def log_laplace(s: Complex) -> Complex:
            logs = self.jumps.log_laplace(k, kernel, self.proposal.nodes, self.copies[rows], s)
            if self.last:
                self.last.add_log_laplace(logs, k, s)
            return logs

        return bromwich(log_laplace, self.n[rows.start, groups], e[rows.start, groups], tilt)

    def _recover_lost(self, chances: Array, e: Array) -> None:
        """Where lost chances could matter, those of the most doubtful draw get tilted lines of their own."""
        log_chances, log_bounds, *_ = chances  # views, which follow the changes
        attempts = np.zeros(self.log_ratio.shape)  # for each row and draw
        for _ in range(self.retries):
            lost = log_chances < log_bounds
            # A draw's weight lies between those that its chances and their bounds give.
            log_least = np.fmax(self.log_ratio + log_chances.sum(axis=2), LOG_ZERO)
            log_most = np.fmax(self.log_ratio + log_bounds.sum(axis=2), LOG_ZERO)
            in_doubt = np.where(lost.any(axis=2), log_most, -np.inf)
            matters = log_sum(in_doubt, 1) > log_sum(log_least, 1) + np.log(_HIDDEN)
            if not matters.any():
                return
            worst = np.arange(len(lost)), in_doubt.argmax(axis=1)  # a draw in each row
            # For each set and group, whether any prior wants a new line.
            wanted = (lost[worst] & matters[:, None]).reshape(-1, self.priors, lost.shape[2]).any(axis=1)
            groups = np.flatnonzero(wanted.any(axis=0))
            # A kernel may have no digits under the whole tilt, so a second try goes half as far.
            tilts = self._tilts(self.copies[worst], e[:, groups], groups) / 2 ** attempts[worst][:, None]
            attempts[worst] += 1
            for k, j in np.argwhere(wanted[:, groups]):
                rows = self._rows(k)
                place = np.s_[:, rows, :, groups[[j]]]
                old = chances[place]
                new = self._by_line(k, groups[[j]], e, tilts[rows, j])
                chances[place] = np.where(new[_BOUND] < old[_BOUND], new, old)  # the sharper of the two

    def _tilts(self, copies: Array, e: Array, groups: Integers) -> Array:
        """Given one draw in each row, the s at which a tilted mass has the mean n/(e − s), by bisection."""
        log_room = np.log(e) - _BRACKET / 2  # log(e − s), which rises to its root
        for step in _BRACKET / 2.0 ** np.arange(1, 17):
            room = np.exp(log_room + step)
            shared, private = self.jumps.cumulant_series(e - room, 2, groups)
            drawn = copies[:, None] * shared[..., self.proposal.nodes]
            log_laplace, mean = private + drawn.sum(axis=3, where=copies[:, None] > 0)
            log_room += step * (np.isfinite(log_laplace) & (room * mean < self.n[:, groups]))
        return e - np.exp(log_room)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Under one prior, shape (size, sets, d). Each mass comes from its law given J, by rejection.

        Where that would take too long, the likelihood is far narrower than that law, or in its tail. The
        posterior is then nearly a gamma law, and the mass comes from the one with its mean and variance.
        """
        sets, d = self.n.shape
        k = np.tile(np.arange(sets), size)
        chosen = choose(self.log_weights, k, rng)
        mean, square = self.moments[:, k, chosen]
        variance = np.maximum(square - mean**2, 1e-12 * mean**2).clip(1e-300)
        masses = rng.gamma(mean**2 / variance, variance / mean.clip(1e-300))
        n = self.n[k]
        e = self.e[k]
        # A try is accepted with its likelihood over the peak, so the mean number of tries is known.
        log_peak = special.xlogy(n, n) - special.xlogy(n, e) - n - special.gammaln(n + 1)
        tries = np.exp((log_peak - self.log_chances[k, chosen]).clip(0, 20)).astype(int)
        for kernel, groups in self.jumps.nodes.alike:
            waiting = (tries < _MOST_TRIES) & np.isin(np.arange(d), groups)
            while waiting.any():
                # The places in `masses` that wait, each once for each try, as far as the memory goes.
                queue = np.repeat(np.flatnonzero(waiting), tries[waiting])
                entries = next(blocks(queue, self.copies.shape[2] + 1))
                row = entries // d
                copies = self.copies[k[row], chosen[row]]
                proposed = self.jumps.draw(k[row], kernel, self.proposal.nodes, copies, rng)
                if self.last:
                    proposed += self.last.draw(k[row], chosen[row], rng)
                count = n.flat[entries]
                expected = e.flat[entries] * proposed
                log_acceptance = special.xlogy(count, expected / count.clip(1)) + count - expected
                accepted = log_acceptance > -rng.standard_exponential(len(entries))
                masses.flat[entries[accepted]] = proposed[accepted]
                waiting.flat[entries[accepted]] = False
        return masses.reshape(size, sets, d)
