"""The integrand of the probability of a table of species, and its peak by Newton's method.

Πᵢ uᵢ^nᵢ · e^(−aψ(u)) · Πⱼ τ_qⱼ(u)/qⱼ!,  as a function of x = log u.
"""

import math

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...models.base import Model
from ..latent.counts import Counts
from ..numerics import sharp_peaks
from .loads import Factor, PatternTable, factor

FURTHEST = 600  # in log u; floats end soon after
_SLACK = 1.5  # in log u: how far the latent nodes serve beyond the points that they were laid for
_NEAR = 0.2  # for each 200 species, what Newton's next step promises to gain. It is then taken on trust
_MOST_STEPS = 40  # of Newton; two or three are the rule
_FLAT = 0.01  # the least curvature, which keeps a step finite
_STEEP = 3  # the greatest, for each observation of a group; more is rounding
_DEPTH = 10, 200  # in a·(e-folds) and in e-folds: how far down such a group's jumps are drawn


def depth_for(sizes: Integers, a: float) -> float:
    """A group with no data may have a very small mass, since P(μ < x) ~ xᵃ."""
    return 0.0 if sizes.all() else min(_DEPTH[0] / a, _DEPTH[1])


def positive(curvature: Array, sizes: Integers) -> Array:
    bends, axes = np.linalg.eigh(curvature)
    return (axes * np.abs(bends).clip(_FLAT, _STEEP * sizes.max())) @ axes.T


class Integrand:
    """As a function of log u for the groups with data. Its latent nodes move to where they are needed."""

    def __init__(self, table: PatternTable, model: Model, a: float, order: int, depth: float = 0.0) -> None:
        """The model's own `a` does not count. The nodes reach a further `depth`, in e-folds."""
        self.table = table
        self.latent = model.latent()
        self.a = a
        self.order = order
        self.depth = depth
        self.observed = np.flatnonzero(table.n)
        self.sizes = table.n[self.observed]
        self._laid: tuple[Array, Array, Factor] | None = None

    def log_exposures(self, x: Array) -> Array:
        log_u = np.full((len(x), len(self.table.n)), -np.inf)
        log_u[:, self.observed] = x
        return log_u

    def counts(self, x: Array) -> Counts:
        low, high = x.min(axis=0), x.max(axis=0)
        middle = ((low + high) / 2).clip(-FURTHEST / 2, FURTHEST / 2)
        slack = np.max([high - middle, middle - low]) + _SLACK + self.depth
        exposure = np.exp(self.log_exposures(middle[None])[0])
        counts = Counts(exposure, self.table.shape, self.order, slack, sharp_peaks.RESOLUTION)
        # Only along a line can a peak be found between the nodes.
        return counts if self.latent.lined else counts._replace(resolution=math.inf)

    def factor(self, x: Array) -> Factor:
        if self._laid is None or (x < self._laid[0]).any() or (x > self._laid[1]).any():
            found = factor(self.latent, self.counts(x), self.table, self.a)
            self._laid = x.min(axis=0) - _SLACK, x.max(axis=0) + _SLACK, found
        return self._laid[2]

    def values(self, x: Array) -> Array:
        return self.factor(x).values(self.log_exposures(x)) + x @ self.sizes

    def shares(self, x: Array, size: int, rng: np.random.Generator) -> Array:
        """Given one point: draws for the species seen, and last for all the rest; shape (size, d, k + 1)."""
        seen, unseen = self.factor(x[None]).draw(self.log_exposures(x[None])[0], size, rng)
        logs = np.concatenate([seen, unseen[:, None].clip(-1e300)], axis=1)
        return special.softmax(logs.swapaxes(1, 2), axis=2)

    def peak(self, start: Array) -> tuple[Array, Array] | None:
        """The peak and the curvature there, or None if the table is impossible or too unlikely for floats."""
        observed = self.observed
        best = -math.inf
        reach = 2.0  # of a step, in log u
        x = start.clip(-FURTHEST / 2, FURTHEST / 2)
        step = np.zeros(len(start))
        for _ in range(_MOST_STEPS):
            trial = x + step
            if np.abs(trial).max() > 2 * FURTHEST:
                return None
            value, loads, bend = self.factor(trial[None]).derivatives(self.log_exposures(trial[None])[0])
            value += trial @ self.sizes
            if value > best:
                x = trial
                best = value
                slope = self.sizes - loads[observed]
                curvature = positive(bend[np.ix_(observed, observed)], self.sizes)
                newton = np.linalg.solve(curvature, slope)
                reach *= 1.5
            elif best == -math.inf:
                return None
            else:
                reach = np.abs(step).max() / 4
            step = newton * min(1, reach / (np.abs(newton).max() + 1e-300))
            if slope @ step < 2 * _NEAR * max(1, self.table.copies.sum() / 200) and np.abs(step).max() < 1:
                break
        return x + step, curvature
