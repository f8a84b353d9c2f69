"""The evidence of Poisson counts on disjoint sets, by importance sampling of the latent jumps.

Given its latent jumps J, the groups of a set are independent, with Laplace transforms L(s | J) = Πₖ Lₖ(s):

    p(n) = E Πᵢ p(nᵢ | J).

The jumps are drawn from the prior, tilted to the saddle point of the counts, which bounds the weights. A
small count has its p(nᵢ | J) from a power series, and a large one from Bromwich's integral, so the work
grows only as its square root.
"""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import special

from ...core.arrays import Array, Complex, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from ..latent.counts import Counts
from ..latent.kernels import Kernel
from ..numerics import poisson_mixture
from ..numerics.power_series import exp_series
from .likelihood import Conditional, Level, Point
from .saddle import SetJumps, saddle_point
from .screening import JumpProposal

_ORDER = 3  # Gauss nodes to a panel of latent values
_RESOLUTIONS = 12, 400  # a mass that is one large jump shows the spacing of the nodes, and a sum hides it
_NODE_ERROR = 0.005  # what such nodes cost the log evidence, by comparison with the exact routes
_SHARP = 3  # a likelihood of the jumps that is sharper than this takes more draws, in proportion
_NEGLECTED = 2  # e-folds in the weights, from which it pays to correct the saddle point,
_MANY = 6  # if there are so many groups. With fewer, the expected draw is a poor guide
_MOST_SCREENED = 8192  # draws; with more, the screening costs more than it saves
_MOST_COPIES = 2**24  # numbers of jumps in those draws, for the memory
_OUTLIER = 6  # e-folds below the peak of its likelihood, at which a count needs a line of its own
_ROUNDING = 1e-13  # of a term of Bromwich's sum, relative to the first
_LEFT_OUT = 100  # the terms that the sum leaves out, as a multiple of its last one
_MOST_TRIES = 100  # of the rejection sampler, on average
_TRY_COST = 40  # one try at a mass costs as much as this many plain values
_DEAR = 120  # milliseconds for the sets that are drawn together
_BLOCK = 2**21  # values in memory at a time


class Rates:
    """Counts `n` with exposures `e`, with a row for each set. `shares` holds their masses under P₀."""

    likely_spread: float | None = None

    def __init__(self, n: Array, e: Array, shares: Array, log_constant: float) -> None:
        """`log_constant` turns the product of the E[Π μⁿ e^(−eμ)/n!] into the evidence."""
        self.n = n.astype(int)
        self.e = e
        self.shares = shares
        self.log_constant = log_constant
        self.d = n.shape[1]
        self.level: Level | None = Level(n.sum() / (shares @ e).sum(), n.sum())
        lines = np.sqrt(n.max(axis=1)) * (n.max(axis=1) >= poisson_mixture.FEWEST)
        self.cost = 1 + n.size / 40 + lines.sum() / 5
        #: That of a draw of all the masses. Rejection takes more tries as a likelihood narrows.
        self.draw_cost = float(_TRY_COST * np.sum(1 + np.sqrt(n).clip(max=30) / 2))
        fewest = 64 if len(n) == 1 else 32
        in_memory = _BLOCK / max(n.size, 1 + 3 * lines.max())
        self.efforts = fewest, int(np.clip(in_memory, fewest, _MOST_SCREENED // 2))

    @property
    def promise(self) -> float:
        """Schwarz's approximation to the log evidence, if all the groups had one mass in each set."""
        events = self.n.sum(axis=1)
        pooled = special.xlogy(events, events / self.e.sum(axis=1).clip(1e-300)) - events
        return np.sum(pooled - np.log1p(events) / 2) - special.gammaln(self.n + 1).sum() + self.log_constant

    def _samples(self, point: Point, effort: int, seed: int, moments: bool) -> Iterator["_Sample"]:
        """The sets are independent, so dear ones take turns, a few in memory at a time."""
        parts = min(math.ceil(self.cost / _DEAR), len(self.n))
        for k, sets in enumerate(np.array_split(np.arange(len(self.n)), parts)):
            yield _Sample(self, sets, point, effort, seed + k, moments)

    def given(self, point: Point, effort: int, seed: int, near: Array | None, means: bool) -> Conditional:
        log_evidence = self.log_constant + self.n.sum() * math.log(point.scale)
        noise = 0.0
        moments = []
        state = np.array([effort, seed])
        for sample in self._samples(point, effort, seed, moments=means):
            sets, size = sample.log_weights.shape
            log_totals = log_sum(sample.log_weights, 1)
            if not np.isfinite(log_totals).all():
                return Conditional(-math.inf, math.inf, np.zeros(0), state)
            weights = np.exp(sample.log_weights - log_totals[:, None])
            log_evidence += np.sum(log_totals - math.log(size))
            noise += np.sum(np.bincount(sample.origin.ravel(), weights.ravel()) ** 2) - sets / size
            moments.append(np.einsum("cm,kcmi->kci", weights, sample.moments))
        powers = np.arange(1, 2 * means + 1)[:, None, None]
        scaled = np.concatenate(moments, axis=1) * point.scale**powers
        return Conditional(float(log_evidence), float(noise), scaled, state, size)

    def settled(self, point: Point, state: Array) -> tuple[Self, float]:
        return self, _NODE_ERROR

    def draw(self, point: Point, state: Array, size: int, rng: np.random.Generator) -> Array:
        """The masses, shape (size, sets, d)."""
        effort, seed = map(int, state)
        masses = [sample.draw(size, rng) for sample in self._samples(point, effort, seed, moments=True)]
        return point.scale * np.concatenate(masses, axis=1)


class _Sample:
    """Weighted draws of the number of latent jumps at each node, for some of the sets."""

    def __init__(
        self, data: Rates, sets: Integers, point: Point, effort: int, seed: int, moments: bool
    ) -> None:
        self.n = data.n[sets]
        self.e = data.e[sets] * point.scale  # scaling the jumps is scaling the exposures
        self.jumps = self._jumps(point, point.a * data.shares[sets], seed)
        saddle = saddle_point(self.jumps, self.n, self.e)
        self.tilt = saddle.s
        proposal = JumpProposal(self.jumps, saddle, self.n, self.e)
        if data.d >= _MANY and saddle.neglected.max() > _NEGLECTED:
            proposal.narrow()
        size = int(effort * max(proposal.sharpness.mean() / _SHARP, 1))
        size = min(size, max(data.efforts[1], _BLOCK // self.n.size // 2), _MOST_SCREENED)
        size = min(size, max(effort, _MOST_COPIES // max(proposal.typical.size, 1)))
        self.nodes = proposal.nodes
        self.typical = proposal.typical
        self.copies, log_ratio, self.origin = proposal.draw(size, effort, np.random.default_rng(seed))

        #: For each set, draw and group: log E[μⁿ e^(−eμ)/n!], and the posterior means of μ and μ².
        self.log_chances, self.moments = self._given_jumps(2 * moments)
        self.log_weights = log_ratio + self.log_chances.sum(axis=2)

    def _jumps(self, point: Point, masses: Array, seed: int) -> SetJumps:
        latent = point.model.latent()
        order = _ORDER + seed % 4 * latent.sampled  # sampled nodes differ from order to order
        coarse, fine = _RESOLUTIONS
        resolution = np.clip(coarse / masses.mean() ** 2, coarse, fine)
        shape = tuple(self.n.max(axis=0) + 3)
        return SetJumps(*latent.split(Counts(self.e.max(axis=0), shape, order, 0.0, resolution)), masses)

    def _given_jumps(self, more: int) -> tuple[Array, Array]:
        sets, size, _ = self.copies.shape
        log_chances = np.empty((sets, size, self.n.shape[1]))
        ratios = np.empty((more, *log_chances.shape))  # of the chances of n + 1 and of n + 2, to that of n
        large = self.n >= poisson_mixture.FEWEST
        step = max(_BLOCK // (poisson_mixture.FEWEST * sets * max(size, len(self.nodes))), 1)
        with np.errstate(all="ignore"):  # a draw that is far from the data overflows, and gets no weight
            for kernel, groups in self.jumps.kernels:
                small = groups[~large[:, groups].all(axis=0)]
                for start in range(0, len(small), step):
                    few = small[start : start + step]
                    log_chances[..., few], ratios[..., few] = self._by_series(kernel, few, more)
                for k in np.flatnonzero(large[:, groups].any(axis=1)).tolist():
                    for own, log_chance, ratio in self._by_lines(k, kernel, groups[large[k, groups]], more):
                        log_chances[k][:, own] = log_chance
                        ratios[:, k][..., own] = ratio
        sound = np.isfinite(log_chances) & np.isfinite(ratios).all(axis=0)
        rising = np.cumprod(self.n + np.arange(1.0, more + 1)[:, None, None], axis=0)
        return np.where(sound, log_chances, -np.inf), np.where(sound, ratios, 0) * rising[:, :, None]

    def _by_series(self, kernel: Kernel, groups: Integers, more: int) -> tuple[Array, Array]:
        """The chance of n is the coefficient of zⁿ in L(e − z | J)."""
        n = self.n[:, groups]
        e = self.e[:, groups]
        n = np.where(n < poisson_mixture.FEWEST, n, 0)
        size = max(n.max() + more + 1, 2)
        each = kernel.series(e, size)[..., self.nodes].swapaxes(2, 3)
        terms = self.copies @ each + self.jumps.own_series(e, size)[:, :, None]
        wanted = n[:, None] + np.arange(more + 1)[:, None, None, None]
        coefficients = np.take_along_axis(exp_series(terms), wanted, axis=0)
        return terms[0] + np.log(coefficients[0]), coefficients[1:] / coefficients[0]

    def _log_laplace(self, k: int, kernel: Kernel, copies: Array, s: Complex) -> Complex:
        each = np.ascontiguousarray(kernel.log_laplace(s, self.nodes))
        return (copies @ each.view(float)).view(complex) + self.jumps.own_log_laplace(k, s)

    def _by_lines(
        self, k: int, kernel: Kernel, groups: Integers, more: int
    ) -> Iterator[tuple[Integers, Array, Array]]:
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
                (transform @ (weights / (e[own] - s[:, None]) ** j if j else weights)).real
                for j in range(more + 1)
            ]
            # A sum within its own error is no chance at all. Under a tilt it could pass for a vast one.
            error = _ROUNDING * len(s) + _LEFT_OUT * np.abs(transform[:, -1:] * weights[-1])
            chance = np.where(sums[0] > error, sums[0], 0)
            ratios = np.reshape(sums[1:], (more, *chance.shape)) / chance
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
                entries = entries[: max(_BLOCK // (len(self.nodes) + 1), 1)]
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
