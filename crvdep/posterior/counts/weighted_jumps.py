"""Poisson counts on disjoint sets, by importance sampling of the latent jumps.

Given its latent jumps J, the groups of a set are independent, with Laplace transforms L(s | J) = Πₖ Lₖ(s):

    p(n) = E Πᵢ p(nᵢ | J).

The jumps are drawn from the prior, tilted to the saddle point of the counts, which bounds the weights. A
small count has its p(nᵢ | J) from a power series, and a large one from Bromwich's integral, so the work
grows only as its square root. That integral may be *lost* in its errors, and then only a bound is known.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers, blocks
from ...numerics.laws import categorical
from ...numerics.logarithms import LOG_ZERO, exp, log_sum
from ..latent.kernels import Kernel
from ..latent.nodes import Latent
from ..numerics.bromwich import FEWEST, bromwich, periods
from ..numerics.importance import relative_variance
from ..numerics.power_series import exp_series
from .last_jump import AIMED, last_jumps
from .moments import needs_of
from .proposal import Proposal
from .saddle import saddle_point
from .set_jumps import SetJumps

#: The least and the greatest `resolution` of the nodes. A mass that is one large jump, as at a small t,
#: shows their spacing, and a sum of many hides it.
_COARSEST = 12
_FINEST = 400
_HIDDEN = 0.01  # the share of a row's weight that lost chances may hide
_RETRIES = 2  # rounds of new lines for those chances
_CAREFUL_RETRIES = 30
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
        lesson: Array | None = None,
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
        self.n = n.T[..., None]
        self.e = e.T[..., None]
        self.proposal = Proposal(self.jumps, self.n, self.e, lesson)
        self.copies, self.log_ratio = self.proposal.draw(size, rng)
        self.last, log_factors = last_jumps(self.jumps, self.copies, n, e, rng)
        self.log_ratio += log_factors
        log_chances, log_bounds, one_more, two_more = self.given_jumps(self.e)
        sound = np.isfinite(log_chances + one_more + two_more)
        #: For each group and draw: log E[μⁿ e^(−eμ)/n!], and the posterior means of μ and μ².
        self.log_chances = np.where(sound, log_chances, -np.inf)
        n = self.n[..., None]
        self.moments = np.where(sound, [one_more * (n + 1), two_more * (n + 1) * (n + 2)], 0)
        #: For each draw, and a bound on each where a chance was lost.
        self.log_weights = self._log_weights(self.log_chances)
        self.log_bounds = self._log_weights(log_bounds)
        self.noise = relative_variance(self.log_weights)

    def shifted(self, w: float) -> Array:
        """The posterior mean of e^(−wμ), for each group and draw."""
        log_chances, *_ = self.given_jumps(self.e + w)
        log_ratios = log_chances - self.log_chances.clip(LOG_ZERO)
        return np.nan_to_num(exp(log_ratios.clip(max=0)))

    def _log_weights(self, log_chances: Array) -> Array:
        """A draw with no weight lies below `LOG_ZERO`, so that it counts for nothing even among its like."""
        return np.fmax(self.log_ratio + log_chances.sum(axis=0), 2 * LOG_ZERO)

    @np.errstate(all="ignore")
    def given_jumps(self, e: Array) -> Array:
        """The four results of `bromwich` for each count, shape (4, d, sets, priors, draws)."""
        chances = np.empty((4, len(e), *self.log_ratio.shape))
        large = self.n[..., 0] >= FEWEST
        values_per_group = FEWEST * max(self.log_ratio.size, self.jumps.log_means.size)
        for groups in blocks(np.flatnonzero(~large.all(axis=1)), values_per_group):
            chances[:, groups] = self._by_series(groups, e[groups])
        # In each set k, the large counts with one kernel and one period share a line.
        lengths = periods(self.n, e)[..., 0]
        for _, groups in self.jumps.nodes.alike:
            for k, is_large in enumerate(large[groups].T):
                lined = groups[is_large]
                for length in np.unique(lengths[lined, k]):
                    alike = lined[lengths[lined, k] == length]
                    chances[:, alike, k] = self._by_line(k, alike, e, np.zeros(1))
        self._recover_lost(chances, e)
        return chances

    def _by_series(self, groups: Integers, e: Array) -> list[Array]:
        """The weight of a small count n is the coefficient of zⁿ in L(e − z | J)."""
        n = self.n[groups] * (self.n[groups] < FEWEST)
        size = n.max() + 3
        shared, private = self.jumps.cumulant_series(e, size, groups)
        shared[..., ~self.copies.any(axis=3)] = 0  # that of a vast jump may have overflowed
        # The sum over the nodes, for each group and draw.
        cumulants = np.matmul(shared, self.copies, axes=[(1, 4), (2, 3), (1, 4)]) + private[..., None]
        if self.last:
            cumulants[..., AIMED] += self.last.cumulant_series(e, size)
        powers = np.add.outer(range(3), n[..., None])
        chance, one_more, two_more = np.take_along_axis(exp_series(cumulants), powers, axis=0)
        log_chance = cumulants[0] + np.log(chance)  # `exp_series` leaves out the constant term
        return [log_chance, log_chance, one_more / chance, two_more / chance]

    def _by_line(self, k: int, groups: Integers, e: Array, tilt: Array) -> Array:
        def log_laplace(s: Complex) -> Complex:
            logs = self.jumps.log_laplace(k, self.jumps.nodes.kernels[groups[0]], self.copies[k], s)
            if self.last:
                last = replace(self.last, log_x=self.last.log_x[k])
                logs[:, AIMED] += last.log_laplace(s).transpose(1, 2, 0)
            return logs

        return np.moveaxis(bromwich(log_laplace, self.n[groups, k, 0], e[groups, k, 0], tilt), 3, 1)

    def _recover_lost(self, chances: Array, e: Array) -> None:
        """Where lost chances could matter, those of the most doubtful draw get tilted lines of their own."""
        log_chances, log_bounds, *_ = chances  # views, which follow the changes
        attempts = np.zeros(self.log_ratio.shape)
        for _ in range(self.retries):
            lost = log_chances < log_bounds
            # A draw's weight lies between those that its chances and their bounds give.
            in_doubt = np.where(lost.any(axis=0), self._log_weights(log_bounds), -np.inf)
            matters = log_sum(in_doubt, 2) > log_sum(self._log_weights(log_chances), 2) + np.log(_HIDDEN)
            if not matters.any():
                return
            worst = *np.indices(matters.shape), in_doubt.argmax(axis=2)  # a draw for each set and prior
            wanted = (lost[:, *worst] & matters).any(axis=2)  # by any prior, for each group and set
            groups = np.flatnonzero(wanted.any(axis=1))
            # A kernel may have no digits under the whole tilt, so a second try goes half as far.
            tilts = self._tilts(groups, e[groups], self.copies.mT[worst]) / 2 ** attempts[worst]
            attempts[worst] += 1
            for j, k in np.argwhere(wanted[groups]):
                old = chances[:, groups[j], k]
                new = self._by_line(k, groups[[j]], e, tilts[j, k])[:, 0]
                np.copyto(old, new, where=new[_BOUND] < old[_BOUND])  # the sharper of the two

    def _tilts(self, groups: Integers, e: Array, copies: Array) -> Array:
        """Given one draw of the jumps, each group's own saddle point."""

        def cumulants(s: Array) -> tuple[Array, Array, Array]:
            shared, private = self.jumps.cumulant_series(s[..., 0], 3, groups)
            log_laplace, mean, half_variance = private + np.sum(copies * shared, axis=-1, where=copies > 0)
            return log_laplace, mean[..., None], 2 * half_variance[..., None, None]

        e = e.repeat(len(self.jumps.scale), 2)
        return saddle_point(cumulants, self.n[groups, ..., None], e[..., None])[..., 0]

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Under one prior, shape (size, sets, d). Each mass comes from its law given J, by rejection.

        Where that would take too long, the likelihood is far narrower than that law, or in its tail. The
        posterior is then nearly a gamma law, and the mass comes from the one with its mean and variance.
        """
        d, sets, _ = self.n.shape
        k = np.tile(np.arange(sets), size)
        chosen = categorical(self.log_weights[:, 0], k, rng)
        mean, square = self.moments[:, :, k, 0, chosen]
        variance = np.maximum(square - mean**2, 1e-12 * mean**2).clip(1e-300)
        masses = rng.gamma(mean**2 / variance, variance / mean.clip(1e-300))
        n = self.n[:, k, 0]
        e = self.e[:, k, 0]
        # A try is accepted with its likelihood over the peak, so the mean number of tries is known.
        log_peak = special.xlogy(n, n) - special.xlogy(n, e) - n - special.gammaln(n + 1)
        tries = np.exp((log_peak - self.log_chances[:, k, 0, chosen]).clip(0, 20)).astype(int)
        for kernel, groups in self.jumps.nodes.alike:
            waiting = (tries < _MOST_TRIES) & np.isin(range(d), groups)[:, None]
            while waiting.any():
                # The places in `masses` that wait, each once for each try, as far as the memory goes.
                queue = np.repeat(np.flatnonzero(waiting), tries[waiting])
                entries = next(blocks(queue, self.copies.shape[2]))
                row = entries % len(k)
                proposed = self._draw_given(kernel, k[row], chosen[row], rng)
                count = n.flat[entries]
                expected = e.flat[entries] * proposed
                log_acceptance = special.xlogy(count, expected / count.clip(1)) + count - expected
                accepted = log_acceptance > -rng.standard_exponential(len(entries))
                masses.flat[entries[accepted]] = proposed[accepted]
                waiting.flat[entries[accepted]] = False
        return masses.T.reshape(size, sets, d)

    def _draw_given(self, kernel: Kernel, k: Integers, chosen: Integers, rng: np.random.Generator) -> Array:
        """A group's mass in each of the sets k, given the jumps of the chosen draw."""
        masses = self.jumps.draw(k, kernel, self.copies[k, 0, :, chosen], rng)
        if self.last:
            place, past_aimed = np.divmod(chosen, AIMED.step)
            kept = (past_aimed == 0) & (rng.random(len(k)) < self.last.p)
            masses += kept * np.exp(self.last.log_x[k, 0, place])
        return masses
