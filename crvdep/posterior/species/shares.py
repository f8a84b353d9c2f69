"""The evidence of a table of species, by importance sampling of one exposure uᵢ for each group.

    p(q) = ∫ Πᵢ uᵢ^(nᵢ−1)/Γ(nᵢ) · e^(−aψ(u)) · Πⱼ a τ_qⱼ(u) du.

Newton's method finds the peak in x = log u, and the points come from a `LogF` law about it.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...models.base import TOTAL_MASS
from ...numerics.laws import choose
from ...numerics.logarithms import log_sum
from ..fitting.likelihood import IMPOSSIBLE, Conditional, Level, Point
from ..latent.base import log_factorials
from ..latent.kernels import LOG_MOST_JUMPS
from ..numerics.log_f import LogF
from .franchise import MOST_OBSERVATIONS, Franchise
from .integrand import FURTHEST, Integrand, depth_for
from .loads import PatternTable

_FRANCHISE = 300  # observations, below which the exact route is the quicker one
_LEAST_POWER = 3  # tails in log u that fall by a lower power cannot be sampled
_SAFE_POWER = 10  # and from this one on they give no trouble
_ORDERS = 4, 6, 9, 13  # Gauss nodes to a panel of latent values
_SETTLED = 0.01  # the change in the log evidence from one order to the next
_PEAKED = 50  # species, and observations in a group
_KEPT = 8  # exposures that a point keeps, to draw from
_AT_ONCE = 2e5  # entries in a table, beyond which those exposures take turns
_EMPTY_DRAWS = 16  # behind the shares of a group with no data, at each point


def _concentration(counts: Integers) -> float:
    """Roughly the a at which Dirichlet processes show as many species: a·log(1 + n/a) in n observations."""
    a = 1.0
    for _ in range(20):
        a = np.count_nonzero(counts) / np.log1p(counts.sum(axis=1) / a).sum()
    return a


class Shares:
    """A table of counts, with a row for each group."""

    level: Level | None = None
    promise = 0.0  # it has one version

    def __init__(self, counts: Integers) -> None:
        self.counts = counts
        self.table = table = PatternTable(counts)
        self.d = len(counts)
        self.observed = np.flatnonzero(table.n)
        self.species = int(table.copies.sum())
        log_constant = table.copies @ log_factorials(table.q) - log_factorials(table.n[self.observed] - 1)
        self.log_constant = float(log_constant)
        self.order = _ORDERS[0]
        peaked = self.species > _PEAKED and table.n.sum() > _PEAKED * self.d
        self.likely_spread = _concentration(counts) ** -0.5 if peaked else None
        size = len(table.q) + self.d + len(table.rows) / 20
        self.cost = 2 + size / 25
        self.draw_cost = float(counts.size)
        self.efforts = int(np.clip(1000 / size, 4, 24)), 1024

    def integrand(self, point: Point, depth: float = 0.0) -> Integrand:
        return Integrand(self.table, point.model, point.a, self.order, depth)

    def _franchise(self, point: Point) -> Franchise | None:
        """Where the groups saw few species, the exposures of a hierarchy have tails too long to sample."""
        if point.model.latent().summed is None:
            return None
        observations = self.table.n.sum()
        power = self.table.copies[self.table.rows].sum() - len(self.observed)  # by which those tails fall
        if observations > MOST_OBSERVATIONS and power < _LEAST_POWER:
            raise AccuracyError(
                f"with about one species in each group, it takes {MOST_OBSERVATIONS:,} observations at most"
            )
        if observations > (_FRANCHISE if power > _SAFE_POWER else MOST_OBSERVATIONS):
            return None
        a = np.clip(point.a, TOTAL_MASS.low, TOTAL_MASS.high)
        return Franchise(replace(point.model, a=a), self.counts[:, self.table.seen])

    def given(self, point: Point, effort: int, seed: int, near: Array | None) -> Conditional:
        rng = np.random.default_rng(seed)
        if (franchise := self._franchise(point)) is not None:
            return Conditional(franchise.log_evidence(), 0.0, np.zeros(0), np.zeros((0, self.d)))
        integrand = self.integrand(point)
        unit = -math.log(point.a * point.model.marginal.m1)
        sizes = self.table.n[self.observed]
        peak = integrand.peak(unit + (near[0] if near is not None and len(near) else np.log(sizes)))
        if peak is None:
            return IMPOSSIBLE
        proposal = LogF(*peak, sizes)
        x = proposal.draw(effort, rng)
        x = x[np.abs(x).max(axis=1) < FURTHEST]
        if not len(x):
            return IMPOSSIBLE
        log_weights = integrand.values(x) - proposal.log_density(x)
        weights = special.softmax(log_weights)
        kept = x[choose(log_weights[None], np.zeros(_KEPT, dtype=int), rng)]
        state = np.r_[[proposal.centre], kept] - unit
        log_evidence = float(log_sum(log_weights, 0)) - math.log(effort) + self.species * math.log(point.a)
        noise = float(weights @ weights) - 1 / effort
        return Conditional(log_evidence + self.log_constant, noise, np.zeros(0), state, effort)

    def settled(self, point: Point, state: Array) -> tuple[Self, float]:
        if not len(state):
            return self, 0.0
        peak = state[:1] - math.log(point.a * point.model.marginal.m1)
        versions = [self, *(copy.copy(self) for _ in _ORDERS[1:])]
        values: list[float] = []
        for version, order in zip(versions, _ORDERS, strict=True):
            version.order = order
            values.append(version.integrand(point).values(peak)[0])
            if len(values) > 1 and abs(values[-1] - values[-2]) < _SETTLED:
                break
        return versions[len(values) - 2], 2 * abs(values[-1] - values[-2])

    def chances(self, point: Point, state: Array, rng: np.random.Generator) -> Array:
        """Each group's chance of each pattern's species next, and of a new one."""
        if (franchise := self._franchise(point)) is not None:
            first = np.unique(self.table.pattern, return_index=True)[1]
            return franchise.predict().chances[:, np.r_[first, -1]]
        integrand = self.integrand(point)
        x = state[1 : 1 + self.efforts[0]] - math.log(point.a * point.model.marginal.m1)
        factor = integrand.factor(x)
        batches = np.array_split(integrand.log_exposures(x), min(1 + int(self.draw_cost // _AT_ONCE), len(x)))
        loads = sum(factor.loads(rows)[1].sum(axis=0) for rows in batches)
        chances = loads / (len(x) * self.table.n.clip(1)[:, None])
        if len(self.observed) < self.d:
            chances[self.table.n == 0] = self._of_empty_groups(point, state, rng)
        return chances

    def _of_empty_groups(self, point: Point, state: Array, rng: np.random.Generator) -> Array:
        """They have no exposure, and so no load. Their chances are the means of some draws."""
        shares = self.draw(point, state, _EMPTY_DRAWS, rng).mean(axis=0)[self.table.n == 0]
        totals = [np.bincount(np.r_[self.table.pattern, len(self.table.q)], row) for row in shares]
        return totals / np.r_[self.table.copies, 1]

    def exposures(self, point: Point, state: Array, rng: np.random.Generator) -> Array:
        """One draw of log u, for the groups with data."""
        if (franchise := self._franchise(point)) is None:
            return rng.choice(state[1:]) - math.log(point.a * point.model.marginal.m1)
        return franchise.draw_log_exposures(rng)

    def draw(self, point: Point, state: Array, size: int, rng: np.random.Generator) -> Array:
        """The shares of the species that were seen, and last that of all the rest; shape (size, d, k + 1)."""
        if (franchise := self._franchise(point)) is not None:
            return franchise.draw(size, rng)
        integrand = self.integrand(point, depth_for(self.table.n, point.a))
        batches = np.array_split(np.arange(size), min(1 + size // 16, _KEPT))
        return np.concatenate(
            [integrand.shares(self.exposures(point, state, rng), len(rows), rng) for rows in batches]
        )

    def replicate(
        self, point: Point, state: Array, size: int, rng: np.random.Generator
    ) -> Iterator[Integers]:
        """New tables at exposures from the posterior, with counts of 0, 1, and 2 for any more.

        They come one at a time, since each is as large as the data.
        """
        integrand = self.integrand(point)
        x = self.exposures(point, state, rng)[None]
        nodes = integrand.latent.nodes(integrand.counts(x))
        groups = zip(nodes.kernels, integrand.log_exposures(x)[0], strict=True)
        log_none, log_one = np.stack(
            [k.log_moments(u[None], np.arange(2))[0] + [[0], [u]] for k, u in groups], axis=1
        )
        some = -np.expm1(log_none)
        # A species is counted at the first group that sees it.
        before = np.cumsum(np.r_[0 * some[:1], log_none[:-1]], axis=0)
        rates = point.a * np.exp((nodes.log_masses + before).clip(max=LOG_MOST_JUMPS)) * some
        for _ in range(size):
            species = np.repeat(np.arange(rates.size), rng.poisson(rates).ravel())
            first, node = np.divmod(species, rates.shape[1])
            uniforms = np.where(np.arange(self.d)[:, None] < first, 1, rng.random((self.d, len(node))))
            uniforms[first, np.arange(len(node))] *= some[first, node]
            yield (uniforms < some[:, node]) * (2 - (uniforms < np.exp(log_one)[:, node]))
