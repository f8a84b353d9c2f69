"""The posterior of a fit of Poisson counts on disjoint sets, within one family.

The jumps are scaled so that the mean of a group's total mass is log-normal about the pooled rate.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...marginals.gamma import is_gamma
from ...models.additive import Additive
from ...models.compound import Compound
from ...models.thinned import Thinned
from ...numerics.logarithms import log, log_sum
from ..fitting.average import in_blocks
from ..fitting.prior import FamilyPrior, log_normal, spread_at
from ..latent.nodes import Latent
from ..numerics.importance import Johnson, PointValues, joined
from .cells import WeightedCells, lumpy
from .hierarchy import Concentration
from .last_jump import LARGE_COUNT, share_at_one_rate
from .weighted_jumps import WeightedJumps, in_turns, work_of

LOG_MEAN_SD = 2.0

_MANY = 8  # groups, from which their rates pin down how much they differ
_FEW = 5  # groups, for which cells are quicker than jumps
_WIDEST = 30  # a greater spread has no prior mass to speak of
_NODES = 16  # for the base of a hierarchy, which give three digits
_LEAST_EFFORT = 32  # draws of the jumps, for each set at each point
_MOST_EFFORT = 1024
_NOISE = 1.2  # the relative variance of an evidence, above which draws are a better buy than points
_NOISE_OF_ONE_SET = 0.6  # its estimate never passes 1, so `_NOISE` would never ask for more draws
_BLOCK = 30  # the work of the points that go together


class Counts:
    """Counts `n` with exposures `e`, with a row for each set. `shares` holds their masses under P₀."""

    def __init__(self, shares: Array, n: Array, e: Array, log_constant: float) -> None:
        """`log_constant` turns the product of the E[Π μⁿ e^(−eμ)/n!] into the evidence."""
        self.n = n.astype(int)
        self.e = e
        self.shares = shares
        self.log_constant = log_constant
        events = n.sum(axis=1)
        pooled = special.xlogy(events, events / e.sum(axis=1).clip(1e-300)) - events
        #: Schwarz's approximation to the log evidence, if all the groups had one mass in each set.
        self.promise = np.sum(pooled - np.log1p(events) / 2) - special.gammaln(n + 1).sum() + log_constant

    def __call__(self, prior: FamilyPrior) -> list["_Density"]:
        """Where groups share whole jumps, equal rates have two explanations, and so two modes.

        Either each group has many small jumps of its own, which even out, or it has hardly any. Their number
        in an e-fold of sizes is about b = (1 − I)/s².
        """
        shares_jumps = isinstance(prior.middle, Additive | Thinned) and is_gamma(prior.middle.marginal)
        free_spread = prior.a is None and len(self.n) == 1  # several sets show it by how they differ
        one_rate = self.n.mean() >= LARGE_COUNT and share_at_one_rate(self.n, self.e) >= 2 / 3
        if shares_jumps and free_spread and one_rate:
            return [_Density(self, prior, own_jumps) for own_jumps in ("many", "few")]
        return [_Density(self, prior)]


class _Density:
    """A point has the normal scores of the index, the mean and the spread s, straightened in two ways.

    The rates of many groups show how much they differ, s·√(1 − I), far better than s or I, so the last score
    is then that of this product. And the mean is known the better the smaller s is, so it is measured in its
    own uncertainty.
    """

    def __init__(self, counts: Counts, prior: FamilyPrior, own_jumps: str = "any") -> None:
        """The part with "many" `own_jumps` has b²/(1 + b²) of the prior, and that with "few" the rest."""
        self.own_jumps = own_jumps
        self.counts = counts
        self.prior = prior
        _, _, latent = next(prior.batches(np.zeros((1, 1))))
        self.exact = latent.hierarchy is not None
        # Cells are not tilted to the counts, so they need a prior that is free to suit them.
        self.by_cells = bool(latent.thinning) and counts.n.shape[1] <= _FEW and prior.a is None
        # Under a high index, many compound groups pin down a few large jumps, which few draws come near.
        wanted = 3 * counts.n.shape[1] if isinstance(prior.middle, Compound) else 0
        self.effort = self.least_effort = 2 ** int(math.log2(max(wanted, _LEAST_EFFORT)))
        self.bias = 0.001 if self.exact else 0.005  # of the latent nodes, by comparison with the exact routes

    @property
    def cost(self) -> float:
        """Of one point, in the units of `work_of`."""
        n = self.counts.n
        if self.exact:
            work = len(n) / 100 + n.size / 1000
        elif self.by_cells:
            work = n.size / 15 * self.effort / _LEAST_EFFORT
        else:
            work = work_of(n) * (3 + self.effort / _LEAST_EFFORT) / 4
        return work + 5 * (not self.prior.batched)  # for building a model

    def start(self, relative: Johnson | None) -> Johnson:
        """The first proposal: the prior, or a wider law about a relative's, whose index may lie elsewhere."""
        size = 2 + (self.prior.a is None)
        zeros = np.zeros(size)
        if self.own_jumps == "few":  # which takes a high index. A relative lies in the other mode
            return Johnson(2 * np.eye(size)[0], np.eye(size), zeros)
        if relative is None:
            return Johnson(zeros, np.eye(size), zeros)
        sd = np.r_[1, 1.5 * np.linalg.norm(relative.root, axis=1)[1:]].clip(max=1)
        return Johnson(relative.mean, np.diag(sd), zeros)

    def _unknowns(self, points: Array, index: Array, unit_spread: Array) -> tuple[Array, Array, Array]:
        """The spread, the mean, and the prior's log-density. `unit_spread` is the spread at a = 1."""
        n, e, shares = self.counts.n, self.counts.e, self.counts.shares
        d = n.shape[1]
        log_prior = log_normal(np.delete(points, 1, axis=1))
        apart = (1 - index) ** (2 if self.prior.curves[0].definition == "talk" else 1)  # 1 − I
        spread = unit_spread / math.sqrt(self.prior.a) if self.prior.a else spread_at(points[:, 2])
        if self.prior.a is None and d >= _MANY and self.own_jumps != "few":
            narrowing = np.sqrt(apart).clip(1e-4)
            # So far `spread` is the product, with an exponential law. It is s that has this prior.
            log_prior += spread - spread / narrowing - np.log(narrowing)
            spread = np.minimum(spread / narrowing, _WIDEST)
        if self.own_jumps != "any":
            log_odds = 2 * log(apart / spread**2)
            log_prior += special.log_expit(log_odds if self.own_jumps == "many" else -log_odds)
        # Of the log of the pooled rate, given the mean: from Poisson noise, and the groups' average mass.
        variance = 1 / n.sum() + spread**2 * (1 - apart + apart / d)
        unit = np.sqrt(variance / (variance + LOG_MEAN_SD**2))
        score = unit * points[:, 1]
        mean = n.sum() / (shares @ e).sum() * np.exp(LOG_MEAN_SD * score.clip(-10, 10))
        return spread, mean, log_prior + np.log(unit) + log_normal(score[:, None])

    def _exactly(self, latent: Latent, t: Array, scale: Array) -> tuple[Array, Array, Array]:
        """For each set and prior: the log-weight of the counts, its noise, and the means of μ and μ²."""
        n, e = self.counts.n[:, None], self.counts.e[:, None]
        found = Concentration(latent, t[..., None], n, e * scale[:, None], _NODES)
        mean, sd = np.array([found.mean, found.sd]) * scale[:, None]
        return found.log_weight + n.sum(axis=2) * np.log(scale), 0 * t, np.stack([mean, mean**2 + sd**2], 2)

    def _sampled(
        self, latent: Latent, t: Array, scale: Array, by_cells: bool, rng: np.random.Generator
    ) -> Iterator[Array]:
        """As `_exactly`."""
        n, e = self.counts.n, self.counts.e
        route = WeightedCells if by_cells else WeightedJumps
        parts = []
        for sets in in_turns(n):
            draws = route(latent, t[sets], scale, n[sets], e[sets], self.effort, rng)
            logs = log_sum(draws.log_weights, 2) - math.log(draws.log_weights.shape[2])
            # Over the draws m, for each set s, prior p, power k and group i.
            moments = np.einsum("spm,kispm->spki", special.softmax(draws.log_weights, axis=2), draws.moments)
            parts.append((logs, draws.noise, moments))
        return map(np.concatenate, zip(*parts, strict=True))

    def _at(self, points: Array, rng: np.random.Generator) -> PointValues:
        parts: list[PointValues] = []
        places: list[Integers] = []
        for rows, priors, latent in self.prior.batches(points[:, :1]):
            unit_spread = np.sqrt(priors.m2) / priors.m1
            spread, mass, log_prior = self._unknowns(points[rows], priors.index, unit_spread)
            a = np.full(len(rows), self.prior.a) if self.prior.a else priors.m2 / (priors.m1 * spread) ** 2
            scale = mass / (a * priors.m1)
            t = np.outer(self.counts.shares, a)
            by_cells = self.by_cells | lumpy(latent, t, self.counts.n, self.counts.e)
            if by_cells.any() and not by_cells.all():  # a batch takes one route
                places += rows[by_cells], rows[~by_cells]
                parts += (self._at(points[own], rng) for own in places[-2:])
                continue
            logs, noise, moments = (
                self._exactly(latent, t, scale)
                if self.exact
                else self._sampled(latent, t, scale, by_cells[0], rng)
            )
            values = {
                "height": log_prior + logs.sum(axis=0) + self.counts.log_constant,
                "noise": noise.sum(axis=0),
                "a": a,
                "spread": spread,
                "scale": scale,
                "mass": mass,
                "means": np.moveaxis(moments, 0, 2),
            }
            parts.append(values | priors._asdict())
            places.append(rows)
        order = np.concatenate(places).argsort()
        return {name: column[order] for name, column in joined(parts).items()}

    def __call__(self, points: Array) -> PointValues:
        values = in_blocks(self._at, points, max(int(_BLOCK / self.cost), 1), self.cost)
        likeliest = np.argsort(values["height"])[-len(points) // 4 :]
        most_noise = _NOISE_OF_ONE_SET if len(self.counts.n) == 1 else _NOISE
        noise = np.median(values["noise"][likeliest]) / most_noise
        if noise > 1:
            self.effort = min(2 * self.effort, _MOST_EFFORT)
        elif noise < 1 / 3:  # the first rounds, far from the data, are the noisiest
            self.effort = max(self.effort // 2, self.least_effort)
        return values
