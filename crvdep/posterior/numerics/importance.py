"""The integral of a density in a few dimensions or in hundreds, by adaptive importance sampling.

The proposal is fitted to the weighted points of the round before, and only the points of the last one count,
since a law flatters those that it was fitted to. They are quasi-random, in independent replicates. The
density may be noisy, as long as it is unbiased.
"""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import sobol
from ...numerics.logarithms import LOG_ZERO, log_sum

#: Random shifts of one quasi-random net. Each is a replicate, and their scatter shows the error.
NETS = 8
#: The effective points that tempering keeps, and that give a rough integral.
FEW = 12

_EFFICIENT = 0.2  # a proposal is kept if this share of its points is effective

#: What is known at some points, by name. It holds the logarithm of the density as "height".
PointValues = dict[str, Array]


def joined(parts: Iterable[PointValues]) -> PointValues:
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def effective(log_weights: Array) -> float:
    """Kish's effective number of points."""
    weights = np.exp(log_weights - log_weights.max().clip(LOG_ZERO))
    return weights.sum() ** 2 / max(weights @ weights, 1)


def relative_variance(log_weights: Array) -> Array:
    """That of the mean weight, along the last axis. It shows as 1 at most."""
    weights = special.softmax(log_weights, axis=-1)
    return np.vecdot(weights, weights) - 1 / weights.shape[-1]


def tempering(log_weights: Array, fewest: float) -> float:
    """The power of the weights that leaves so many effective points, or 0 if none does."""
    return next((power for power in 0.7 ** np.arange(60) if effective(power * log_weights) >= fewest), 0.0)


def replicate_error(parts: ArrayLike) -> Array:
    """That of a sum over the replicates, along the first axis. With eight, 3.5 standard errors cover 99%."""
    return 3.5 * math.sqrt(NETS) * np.std(np.asarray(parts), axis=0, ddof=1)


class Johnson(NamedTuple):
    """The law of mean + root·w, where each wᵢ is sinh(cz + δᵢ) for a normal z, shifted and scaled.

    Its tails are heavier than exponential ones, and δ gives it a skewness.
    """

    mean: Array
    root: Array
    skewness: Array

    def _shape(self) -> tuple[float, Array]:
        """c and δ. The skewness is about 3c·tanh δ."""
        c = 0.6 / len(self.mean) ** 0.25  # so that the heavy tails cost as much in any dimension
        return c, np.arctanh(np.clip(self.skewness / (3 * c), -0.9, 0.9))

    def draw(self, z: Array) -> Array:
        c, delta = self._shape()
        w = (np.sinh(c * z + delta) - np.sinh(delta) * math.exp(c**2 / 2)) / (c * np.cosh(delta))
        return self.mean + w @ self.root.T

    def log_density(self, points: Array) -> Array:
        c, delta = self._shape()
        w = np.linalg.solve(self.root, (points - self.mean).T).T
        angle = np.arcsinh(w * c * np.cosh(delta) + np.sinh(delta) * math.exp(c**2 / 2))
        z = (angle - delta) / c
        log_marginals = -(z**2 + math.log(2 * math.pi)) / 2 - np.log(np.cosh(angle) / np.cosh(delta))
        return log_marginals.sum(axis=1) - np.log(self.root.diagonal()).sum()

    def fitted(self, points: Array, log_weights: Array) -> "Johnson":
        """It moves toward the weighted points as far as they outnumber its own unknowns."""
        weights = special.softmax(log_weights)
        # The sum of the squared weights is one over the effective number of points.
        trust = 1 / (1 + (4 + len(self.mean) ** 2) / 4 * weights @ weights)
        mean = self.mean + trust * (weights @ points - self.mean)
        offsets = points - mean
        # A few points understate a width, and a law that is too narrow never finds that out.
        covariance = (1 + 4 * weights @ weights) * (offsets.T * weights) @ offsets
        root = np.linalg.cholesky((1 - trust) * self.root @ self.root.T + trust * covariance)
        trust = 1 / (1 + 100 * weights @ weights)  # a third moment needs more points
        skewness = np.linalg.solve(root, offsets.T) ** 3 @ weights
        return Johnson(mean, root, self.skewness + trust * (skewness - self.skewness))


@lru_cache(maxsize=32)
def _net(size: int, dimension: int) -> Integers:
    """Sobol points as whole numbers of 30 bits."""
    return (sobol(size, dimension, 0) * 2**30).astype(int)


class ImportanceSample:
    """`found` has the density's values, each "point", and its "ratio": the log of density over law."""

    def __init__(
        self, density: Callable[[Array], PointValues], law: Johnson, size: int, rng: np.random.Generator
    ) -> None:
        self.density = density
        self.rng = rng
        #: How many laws, and how many points, it has been through.
        self.rounds = self.work = 0
        self._start(law, size)

    def _start(self, law: Johnson, size: int) -> None:
        self.law = law
        self.first_size = size
        self.rounds += 1
        self.shifts = self.rng.integers(2**30, size=(NETS, len(law.mean)))
        self.found = self._visit(0, size)

    def _visit(self, start: int, stop: int) -> PointValues:
        """The replicates take turns. Each is one Sobol net under a digital shift of its own."""
        digits = _net(stop // NETS, len(self.law.mean))[start // NETS :, None] ^ self.shifts
        points = self.law.draw(special.ndtri((np.concatenate(digits) + 0.5) / 2**30))
        self.work += len(points)
        values = self.density(points)
        return values | {"point": points, "ratio": values["height"] - self.law.log_density(points)}

    def __len__(self) -> int:
        return len(self.found["ratio"])

    @property
    def log_weights(self) -> Array:
        """They add up to the integral."""
        return np.maximum(self.found["ratio"], LOG_ZERO) - math.log(len(self))

    @property
    def log_integral(self) -> float:
        return float(log_sum(self.log_weights, 0))

    @property
    def replicate(self) -> Integers:
        return np.arange(len(self)) % NETS

    @property
    def effective(self) -> float:
        return effective(self.found["ratio"])

    @property
    def error(self) -> float:
        """Relative, in the integral."""
        return float(replicate_error(np.bincount(self.replicate, special.softmax(self.log_weights))))

    def improve(self) -> None:
        """As many points again; or if the law is poor, a better one with points of its own."""
        if self.effective > _EFFICIENT * len(self):
            self.found = joined([self.found, self._visit(len(self), 2 * len(self))])
            return
        power = tempering(self.found["ratio"], FEW)
        law = self.law.fitted(self.found["point"], power * self.log_weights) if power else self.law
        # More points help if the weights needed little tempering, or if none was enough; but not twice over.
        grow = (power > 0.6 or not power) and len(self) == self.first_size
        self._start(law, 2 * len(self) if grow else len(self))
