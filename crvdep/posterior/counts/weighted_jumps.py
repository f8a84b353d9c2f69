"""Poisson counts on disjoint sets, by importance sampling of the latent jumps.

Given its latent jumps J, the groups of a set are independent, with Laplace transforms L(s | J) = Πₖ Lₖ(s):

    p(n) = E Πᵢ p(nᵢ | J).

The jumps are drawn from the prior, tilted to the saddle point of the counts, which bounds the weights. A
small count has its p(nᵢ | J) from a power series, and a large one from Bromwich's integral, so the work
grows only as its square root.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import log
from ..latent.base import Latent
from ..latent.counts import Counts
from ..latent.kernels import Kernel
from ..numerics import poisson_mixture
from ..numerics.power_series import exp_series
from .saddle import SetJumps, saddle_point
from .screening import JumpProposal

_ORDER = 3  # Gauss nodes to a panel of latent values
_RESOLUTIONS = 12, 400  # a mass that is one large jump shows the spacing of the nodes, and a sum hides it
NODE_ERROR = 0.005  # what such nodes cost the log evidence, by comparison with the exact routes
_SHARP = 3  # a likelihood of the jumps that is sharper than this takes more draws, in proportion
_NEGLECTED = 2  # e-folds in the weights, from which it pays to correct the saddle point,
_MANY = 12  # if there are so many groups. With fewer, the expected draw is a poor guide
MOST_SCREENED = 8192  # draws; with more, the screening costs more than it saves
_MOST_COPIES = 2**24  # numbers of jumps in those draws, for the memory
_OUTLIER = 6  # e-folds below the peak of its likelihood, at which a count needs a line of its own
_ROUNDING = 1e-13  # of a term of Bromwich's sum, relative to the first
_LEFT_OUT = 100  # the terms that the sum leaves out, as a multiple of its last one
_MOST_TRIES = 100  # of the rejection sampler, on average
BLOCK = 2**21  # values in memory at a time


def _set_jumps(latent: Latent, t: Array, n: Integers, e: Array, seed: int) -> SetJumps:
    order = _ORDER + seed % 4 * latent.sampled  # sampled nodes differ from order to order
    coarse, fine = _RESOLUTIONS
    resolution = np.clip(coarse / t.mean() ** 2, coarse, fine)
    return SetJumps(*latent.split(Counts(e.max(axis=0), tuple(n.max(axis=0) + 3), order, 0.0, resolution)), t)


class WeightedJumps:
    """Weighted draws of the number of latent jumps at each node. The data have a row for each set."""

    def __init__(self, latent: Latent, t: Array, n: Integers, e: Array, effort: int, seed: int) -> None:
        self.n = n
        self.e = e
        self.jumps = _set_jumps(latent, t, n, e, seed)
        saddle = saddle_point(self.jumps, n, e)
        self.tilt = saddle.s
        proposal = JumpProposal(self.jumps, saddle, self.n, self.e)
        if n.shape[1] >= _MANY and saddle.neglected.max() > _NEGLECTED:
            proposal.narrow()
        size = int(effort * max(proposal.sharpness.mean() / _SHARP, 1))
        room = min(BLOCK // n.size, MOST_SCREENED, _MOST_COPIES // max(proposal.typical.size, 1))
        size = max(min(size, room), effort)
        self.nodes = proposal.nodes
        self.typical = proposal.typical
        self.copies, log_ratio, self.origin = proposal.draw(size, effort, np.random.default_rng(seed))

        #: For each set, draw and group: log E[μⁿ e^(−eμ)/n!], and the posterior means of μ and μ².
        self.log_chances, self.moments = self._given_jumps()
        self.log_weights = log_ratio + self.log_chances.sum(axis=2)

    def _given_jumps(self) -> tuple[Array, Array]:
        sets, size, _ = self.copies.shape
        log_chances = np.empty((sets, size, self.n.shape[1]))
        ratios = np.empty((2, *log_chances.shape))  # of the chances of n + 1 and of n + 2, to that of n
        large = self.n >= poisson_mixture.FEWEST
        step = max(BLOCK // (poisson_mixture.FEWEST * sets * max(size, len(self.nodes))), 1)
        with np.errstate(all="ignore"):  # a draw that is far from the data overflows, and gets no weight
            for kernel, groups in self.jumps.kernels:
                small = groups[~large[:, groups].all(axis=0)]
                for start in range(0, len(small), step):
                    few = small[start : start + step]
                    log_chances[..., few], ratios[..., few] = self._by_series(kernel, few)
                for k in np.flatnonzero(large[:, groups].any(axis=1)).tolist():
                    for own, log_chance, ratio in self._by_lines(k, kernel, groups[large[k, groups]]):
                        log_chances[k][:, own] = log_chance
                        ratios[:, k][..., own] = ratio
        sound = np.isfinite(log_chances) & np.isfinite(ratios).all(axis=0)
        rising = np.cumprod(self.n + np.array([1.0, 2.0])[:, None, None], axis=0)
        return np.where(sound, log_chances, -np.inf), np.where(sound, ratios, 0) * rising[:, :, None]

    def _by_series(self, kernel: Kernel, groups: Integers) -> tuple[Array, Array]:
        """The chance of n is the coefficient of zⁿ in L(e − z | J)."""
        n = self.n[:, groups]
        e = self.e[:, groups]
        n = np.where(n < poisson_mixture.FEWEST, n, 0)
        size = n.max() + 3
        each = kernel.series(e, size)[..., self.nodes].swapaxes(2, 3)
        terms = self.copies @ each + self.jumps.own_series(e, size)[:, :, None]
        wanted = n[:, None] + np.arange(3)[:, None, None, None]
        coefficients = np.take_along_axis(exp_series(terms), wanted, axis=0)
        return terms[0] + np.log(coefficients[0]), coefficients[1:] / coefficients[0]

    def _log_laplace(self, k: int, kernel: Kernel, copies: Array, s: Complex) -> Complex:
        each = np.ascontiguousarray(kernel.log_laplace(s, self.nodes))
        return (copies @ each.view(float)).view(complex) + self.jumps.own_log_laplace(k, s)

    def _by_lines(self, k: int, kernel: Kernel, groups: Integers) -> Iterator[tuple[Integers, Array, Array]]:
        """Bromwich's integral for the large counts of one set. Those near the bulk share their lines."""
        n = self.n[k, groups]
        e = self.e[k, groups]
        tilt = self.tilt[k, groups]
        at_saddle = self._log_laplace(k, kernel, self.typical[k], tilt + 0j).real
        chernoff = at_saddle - n * np.log1p(-tilt / e)  # bounds the count's chance, on average over J
        tilt = np.where(chernoff < -_OUTLIER, tilt, 0)
        lines = poisson_mixture.periods(n, e - tilt) + 1j * tilt
        for line in np.unique(lines):
            own = lines == line
            s, weights, log_unit = poisson_mixture.bromwich(n[own], e[own], line.real, line.imag)
            logs = self._log_laplace(k, kernel, self.copies[k], s)
            first = logs[:, :1].real
            transform = np.exp(logs - first)
            sums = [
                (transform @ (weights / (e[own] - s[:, None]) ** j if j else weights)).real for j in range(3)
            ]
            # A sum within its own error is no chance at all. Under a tilt it could pass for a vast one.
            error = _ROUNDING * len(s) + _LEFT_OUT * np.abs(transform[:, -1:] * weights[-1])
            chance = np.where(sums[0] > error, sums[0], 0)
            ratios = np.reshape(sums[1:], (2, *chance.shape)) / chance
            yield groups[own], np.log(chance) + first + log_unit, ratios

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Each mass is drawn from its law given J, and accepted in proportion to its likelihood.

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
        tries = np.exp((log_peak - self.log_chances[k, row]).clip(0, 20))
        for kernel, groups in self.jumps.kernels:
            waiting = np.zeros(masses.shape, dtype=bool)
            waiting[:, groups] = tries[:, groups] < _MOST_TRIES
            while waiting.any():
                entries = np.flatnonzero(waiting)
                entries = np.repeat(entries, np.rint(tries.flat[entries]).astype(int))
                entries = entries[: max(BLOCK // (len(self.nodes) + 1), 1)]
                draws = entries // d
                proposed = self._prior_masses(kernel, k[draws], row[draws], rng)
                count = n.flat[entries]
                expected = e.flat[entries] * proposed
                log_chance = special.xlogy(count, expected / count.clip(1)) + count - expected
                accepted = log_chance > -rng.standard_exponential(len(entries))
                masses.flat[entries[accepted]] = proposed[accepted]
                waiting.flat[entries[accepted]] = False
        return masses.reshape(size, sets, d)

    def _prior_masses(self, kernel: Kernel, k: Integers, row: Integers, rng: np.random.Generator) -> Array:
        """One group's mass given each of these draws of J, before its count is seen."""
        copies = self.copies[k, row]
        entry, node = np.nonzero(copies)
        sums = np.exp(kernel.draw(self.nodes[node], 0, log(0.0), rng, copies[entry, node]))
        return np.bincount(entry, sums, len(k)) + self.jumps.own_masses(k, rng)
