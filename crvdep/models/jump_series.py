"""Drawing the jumps of a model, from the largest down. All sizes are logarithms."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..core.estimate import AccuracyError
from ..marginals.table import Table
from ..numerics.laws import REPLICATES, sobol
from .cloud import Cloud

#: The most coordinates that one draw of a measure may take.
MOST_COORDINATES = 20_000_000


def too_long(jumps: float, tol: float) -> AccuracyError:
    return AccuracyError(f"one draw would take over {jumps:.0e} jumps at tol = {tol:g}; raise tol or lower a")


@dataclass(frozen=True)
class JumpSeries:
    """Each group proposes the jumps of its own marginal, and keeps those in which it is the largest.

    Coordinates below a cut are dropped. What a group then misses is exactly its marginal's jumps below
    that cut, so their mean and variance are known whatever the family.
    """

    table: Any  # a Table, or its like for finitely many sizes
    d: int
    companions: Any = None

    @property
    def copies(self) -> int:
        """Leading sizes come from this multiple of `table`."""
        return self.d

    def depth(self, log_x: float) -> float:
        """The level of `table` that reaches every jump with a coordinate above x."""
        return float(self.table.tail(np.array(log_x)))

    def led_by(self, log_x: Array, group: int, u: Array) -> Array:
        """Whole jumps in which this group has the size x."""
        others = self.companions(log_x, group, u)
        if np.shape(others) != (len(log_x), self.d - 1) or not np.all(others < np.inf):
            raise ValueError(
                f"companions must return logarithms, with no NaN, in shape {len(log_x), self.d - 1}, got "
                f"shape {np.shape(others)} with greatest entry {np.max(others)}"
            )
        return np.insert(others, group, log_x, axis=1)

    def weighted(self, log_x: Array, group: int, u: Array) -> tuple[Array, Array]:
        """The same, and the log of the leader's share of its squared length: any group could have led it."""
        log_v = self.led_by(log_x, group, u)
        return log_v, special.log_softmax(2 * log_v, axis=1)[:, group]

    def draw(self, log_x: Array, rng: np.random.Generator) -> Array:
        """A jump for each leading size; a rejected one is a row of −∞."""
        leaders = rng.integers(self.d, size=len(log_x))
        log_v = np.full((len(log_x), self.d), -np.inf)
        for group in np.unique(leaders):
            (rows,) = np.nonzero(leaders == group)
            jumps = self.led_by(log_x[rows], group, rng.random((len(rows), self.d)))
            kept = jumps.argmax(axis=1) == group
            log_v[rows[kept]] = jumps[kept]
        return log_v

    def trim(self, log_v: Array, log_cut: float) -> Array:
        return np.where(log_v >= log_cut, log_v, -np.inf)

    def log_remainder(self, p: int, log_cut: Array | float) -> Array:
        """The p-th moment of what one group misses when the series stops at this cut."""
        return self.table.log_moment_below(p, np.asarray(log_cut))

    def cloud(self, size: int, depth: float = 0.0, seed: int = 0) -> Cloud:
        """A quasi-random stand-in for ρ; `size` is a power of two. See `Table.levels` for `depth`."""
        log_v, masses = self.log_cloud(sobol(size, self.d + 1, seed), depth)
        return Cloud(np.exp(log_v), masses)

    def replicates(self, size: int, depth: float = 0.0) -> list[Cloud]:
        """Independent clouds, whose scatter measures the error of a sampled route."""
        return [self.cloud(size, depth, seed) for seed in range(REPLICATES)]

    def reach(self, marginal: Table, r: float) -> float:
        """A depth at which a cloud holds the jumps of largest sum, up to mass r."""
        smallest = float(marginal.log_inverse(np.array(r))) - math.log(self.d)
        return min(max(r, self.depth(smallest)), 1e6 * max(r, 1))

    def log_cloud(self, u: Array, depth: float) -> tuple[Array, Array]:
        """Log-jumps and masses that stand in for ρ, from uniforms of shape (n, d + 1).

        Each group leads a block of rows.
        """
        r, masses = self.table.levels(u[:, 0], depth)
        log_x = np.maximum(self.table.log_inverse(r), -1e300)
        log_v = np.empty((len(u), self.d))
        for group, rows in enumerate(np.array_split(np.arange(len(u)), self.d)):
            log_v[rows], log_shares = self.weighted(log_x[rows], group, u[rows, 1:])
            masses[rows] *= np.exp(log_shares) / len(rows)
        return log_v, masses

    def atoms(self, a: float, tol: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """The log-weights of one random measure, and the quantile of P₀ at which each atom sits."""
        log_v, level = np.empty((0, self.d)), 0.0
        log_sd = (math.log(a) + float(self.log_remainder(2, math.inf))) / 2
        deepest = self.table.log_inverse(np.array(MOST_COORDINATES / (a * self.copies * self.d)))
        if math.log(a) + self.log_remainder(2, deepest) > 2 * (math.log(tol) + log_sd):
            raise too_long(MOST_COORDINATES / self.d, tol)
        while True:
            start, level = level, min(1.5 * level + 4 / a, self.table.mass)
            if a * level * self.copies * self.d > MOST_COORDINATES:
                raise too_long(a * level * self.copies, tol)
            r = rng.uniform(start, level, rng.poisson(a * self.copies * (level - start)))
            new = self.draw(self.table.log_inverse(np.sort(r)), rng)
            log_v = np.r_[log_v, new[new.max(axis=1) > -np.inf]]
            log_cut = float(self.table.log_inverse(np.array(level)))
            kept = self.trim(log_v, log_cut)
            if level == self.table.mass:
                return kept, rng.random(len(kept))
            log_mean, log_variance = (math.log(a) + float(self.log_remainder(p, log_cut)) for p in (1, 2))
            totals = np.logaddexp.reduce(kept, axis=0, initial=log_mean)
            allowed = math.log(tol) + min(totals.min(), log_sd)
            if log_variance / 2 <= allowed:
                dust, places = self._dust(
                    log_cut, log_mean, math.ceil(math.exp(log_mean - allowed) + 1e-9), rng
                )
                return np.r_[kept, dust], np.r_[rng.random(len(kept)), places]

    def _dust(
        self, log_cut: float, log_mean: float, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Small atoms, spread evenly over P₀, that give each group the mean of what was cut."""
        if count * self.d**2 > MOST_COORDINATES:
            raise AccuracyError(
                f"spreading the smallest jumps would take {count:.1e} atoms; raise tol or lower a"
            )
        shares = self._dust_shares(np.full(count, log_cut), rng)
        places = (np.arange(len(shares)) % count + rng.random(len(shares))) / count
        return log_mean + shares - special.logsumexp(shares, axis=0), places

    def _dust_shares(self, log_x: Array, rng: np.random.Generator) -> Array:
        blocks = [self.led_by(log_x, group, rng.random((len(log_x), self.d))) for group in range(self.d)]
        return np.minimum(np.concatenate(blocks) - log_x[0], 0)


@dataclass(frozen=True)
class DirectedSeries(JumpSeries):
    """Jumps from `table`, each multiplied by a vector of scores. The cut is in the common jump."""

    #: The logarithms of the scores, shape (n, d), from uniforms of that shape; the largest come from 0.
    scores: Callable[[Array], Array] = field(kw_only=True)
    #: The first two moments of one score.
    moments: dict[int, float] = field(kw_only=True)

    @property
    def copies(self) -> int:
        return 1

    def depth(self, log_x: float) -> float:
        return super().depth(log_x - self.scores(np.full((1, self.d), 1e-4 / self.d)).max())

    def draw(self, log_x: Array, rng: np.random.Generator) -> Array:
        return log_x[:, None] + self.scores(rng.random((len(log_x), self.d)))

    def trim(self, log_v: Array, log_cut: float) -> Array:
        return log_v

    def log_remainder(self, p: int, log_cut: Array | float) -> Array:
        return math.log(self.moments[p]) + super().log_remainder(p, log_cut)

    def weighted(self, log_x: Array, group: int, u: Array) -> tuple[Array, Array]:
        # Large scores carry the second moment, so the leader's is made likely to be large.
        u = u.copy()
        u[:, group] **= 3
        return log_x[:, None] + self.scores(u), np.log(3 / np.sum(u ** (-2 / 3), axis=1))

    def _dust_shares(self, log_x: Array, rng: np.random.Generator) -> Array:
        return np.zeros((len(log_x), self.d))
