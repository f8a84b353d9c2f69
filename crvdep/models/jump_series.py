"""Drawing the jumps of a model, from the largest down: the series of Ferguson and Klass.

If the levels r are a Poisson process on the half-line, the sizes U⁻¹(r) are the jumps of one group, which is
said to lead. The model adds what the other groups get. All sizes are logarithms.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import Array
from ..core.estimate import AccuracyError
from ..marginals.atomic import AtomicTable
from ..marginals.table import Table
from ..numerics.laws import REPLICATES, sobol
from ..numerics.logarithms import LOG_ZERO, log_sum
from .cloud import Cloud

#: The most coordinates that one draw of a measure may take.
MOST_COORDINATES = 20_000_000
_LEVEL_GROWTH = 1.5  # from one round of a draw to the next: few rounds, and few jumps past the needed ones
_JUMPS_A_ROUND = 4  # each round also adds this many for each leader, on average
_CELLS = 1024  # of sizes in a cloud, each a few per cent wide


def too_long(jumps: float, tol: float) -> AccuracyError:
    return AccuracyError(f"one draw would take over {jumps:.0e} jumps at tol = {tol:g}; raise tol or lower a")


@dataclass(frozen=True)
class JumpSeries:
    """Each group proposes the jumps of its own marginal, and keeps those in which it is the largest.

    Coordinates below a cut are dropped. What a group then misses is exactly its marginal's jumps below
    that cut, so their mean and variance are known whatever the family.
    """

    table: Table | AtomicTable
    d: int
    #: `Model.companions`; None in a series that draws whole jumps by other means.
    companions: Callable[[Array, int, Array], Array] | None = None

    @property
    def copies(self) -> int:
        """Leading sizes come from this multiple of `table`."""
        return self.d

    def depth(self, log_x: float) -> float:
        """The level of `table` that reaches every jump with a coordinate above x."""
        return float(self.table.tail(np.array(log_x)))

    def led_by(self, log_x: Array, group: int, u: Array) -> Array:
        """Whole jumps in which this group has the size x."""
        assert self.companions is not None
        others = np.asarray(self.companions(log_x, group, u))
        if others.shape != (len(log_x), self.d - 1) or not np.all(others < np.inf):
            raise ValueError(
                f"companions must return logarithms, with no NaN, in shape {len(log_x), self.d - 1}, got "
                f"shape {others.shape} with greatest entry {others.max()}"
            )
        return np.concatenate([others[:, :group], log_x[:, None], others[:, group:]], axis=1)

    def weighted(self, log_x: Array, group: int, u: Array) -> tuple[Array, Array]:
        """The same, and the log of the leader's share of its squared length: any group could have led it."""
        log_v = self.led_by(log_x, group, u)
        log_ratios = np.subtract(log_v.T, log_x, order="C")  # NumPy is slow along short rows
        return log_v, -log_sum(2 * log_ratios, 0)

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
        """The jumps without their coordinates below the cut."""
        return np.where(log_v >= log_cut, log_v, -np.inf)

    def log_remainder(self, p: int, log_cut: Array | float) -> Array:
        """The p-th moment of what one group misses when the series stops at this cut."""
        return self.table.log_moment_below(p, np.asarray(log_cut))

    def cloud(self, size: int, depth: float = 0.0, seed: int = 0) -> Cloud:
        """A quasi-random stand-in for ρ; `size` is a power of two. See `leading_sizes` for `depth`."""
        log_v, masses = self.log_cloud(sobol(size, self.d + 1, seed), depth)
        return Cloud(np.exp(log_v), masses)

    def replicates(self, size: int, depth: float = 0.0) -> list[Cloud]:
        """Independent clouds, whose scatter measures the error of a sampled route."""
        return [self.cloud(size, depth, seed) for seed in range(REPLICATES)]

    def reach(self, marginal: Table, r: float) -> float:
        """A depth at which a cloud holds the jumps of largest sum, up to mass r."""
        smallest = float(marginal.log_inverse(np.array(r))) - math.log(self.d)
        return min(max(r, self.depth(smallest)), 1e6 * max(r, 1))

    def leading_sizes(self, u: Array, depth: float) -> tuple[Array, Array]:
        """A size from `table` for each uniform, and its importance weight.

        The sizes crowd where the second moment lies. If `depth` is positive, half of them instead have
        levels that are spread evenly over (0, depth), to reach the small jumps.
        """
        log_x = np.linspace(self.table.landmarks[-1], self.table.landmarks[0], _CELLS)
        r = np.maximum.accumulate(self.table.tail(log_x))
        # A cell's chance is the root of its second moment, which favours the tails.
        cdf = np.r_[0, np.cumsum(np.sqrt(np.diff(r)) * np.exp(log_x[1:]))]
        cdf /= cdf[-1]
        if depth > 0:
            depth = min(depth, self.table.mass)
            knots = np.union1d(r, [depth])
            cdf = (np.interp(knots, r, cdf) + np.minimum(knots / depth, 1)) / 2
            r = knots
        cell = np.searchsorted(cdf[1:-1], u, side="right")
        weights = np.diff(r)[cell] / np.diff(cdf)[cell]
        levels = r[cell] + weights * (u - cdf[cell])
        return np.maximum(self.table.log_inverse(levels), LOG_ZERO), weights

    def log_cloud(self, u: Array, depth: float) -> tuple[Array, Array]:
        """Log-jumps and masses that stand in for ρ, from uniforms of shape (n, d + 1).

        Each group leads a block of rows.
        """
        # A table is quickest on points that come in order.
        blocks = [block[block[:, 0].argsort()] for block in np.array_split(u, self.d)]
        leading = self.leading_sizes(np.concatenate(blocks)[:, 0], depth)
        log_x, masses = (np.array_split(column, self.d) for column in leading)
        log_v = []
        for group, block in enumerate(blocks):
            jumps, log_shares = self.weighted(log_x[group], group, block[:, 1:])
            log_v.append(jumps)
            masses[group] *= np.exp(log_shares) / len(block)
        return np.concatenate(log_v), np.concatenate(masses)

    def atoms(self, a: float, tol: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """The log-weights of one random measure, and the quantile of P₀ at which each atom sits.

        The series goes on until the standard deviation of what it cuts is within `tol` of every group's
        total, and of that total's standard deviation. Small atoms then make up the mean of what was cut.
        """
        log_a = math.log(a)
        log_sd = (log_a + self.log_remainder(2, math.inf)) / 2
        deepest = MOST_COORDINATES / (a * self.copies * self.d)
        log_least_variance = log_a + self.log_remainder(2, self.table.log_inverse(np.array(deepest)))
        log_v = np.empty((0, self.d))
        level = 0.0
        while True:
            start, level = level, min(_LEVEL_GROWTH * level + _JUMPS_A_ROUND / a, self.table.mass)
            if level > deepest or log_least_variance / 2 > math.log(tol) + log_sd:
                raise too_long(MOST_COORDINATES / self.d, tol)
            levels = rng.uniform(start, level, rng.poisson(a * self.copies * (level - start)))
            proposed = self.draw(self.table.log_inverse(np.sort(levels)), rng)
            log_v = np.r_[log_v, proposed[proposed.max(axis=1) > -np.inf]]
            log_cut = float(self.table.log_inverse(np.array(level)))
            kept = self.trim(log_v, log_cut)
            if level == self.table.mass:
                return kept, rng.random(len(kept))
            log_cut_mean = log_a + self.log_remainder(1, log_cut)
            log_totals = np.logaddexp.reduce(kept, axis=0, initial=log_cut_mean)
            log_allowed = math.log(tol) + min(log_totals.min(), log_sd)
            if log_a + self.log_remainder(2, log_cut) <= 2 * log_allowed:
                break

        # Each small atom is about the allowed error, and they are spread evenly over P₀.
        count = math.ceil(math.exp(log_cut_mean - log_allowed) + 1e-9)
        if count * self.d**2 > MOST_COORDINATES:
            raise too_long(count * self.d, tol)
        shares = self._small_shares(np.full(count, log_cut), rng)
        small = log_cut_mean + shares - log_sum(shares, 0)
        places = (np.arange(len(small)) % count + rng.random(len(small))) / count
        return np.r_[kept, small], np.r_[rng.random(len(kept)), places]

    def _small_shares(self, log_x: Array, rng: np.random.Generator) -> Array:
        """The small atoms up to a factor: they are shared between the groups as the jumps at the cut are."""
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
        log_rare_score = self.scores(np.full((1, self.d), 1e-4 / self.d)).max()  # 1 jump in 10⁴ has a larger
        return super().depth(log_x - log_rare_score)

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
        # A cubed uniform has density u^(−2/3)/3, and any group could have led.
        log_share = np.log(3 / np.sum(u ** (-2 / 3), axis=1))
        return log_x[:, None] + self.scores(u), log_share

    def _small_shares(self, log_x: Array, rng: np.random.Generator) -> Array:
        return np.zeros((len(log_x), self.d))
