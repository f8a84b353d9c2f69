"""A triangular Student law, fitted to weighted points: a proposal for a curved posterior in few dimensions.

    zⱼ = centreⱼ(z₁, …, zⱼ₋₁) + widthⱼ(z₁, …, zⱼ₋₁)·Tⱼ,

with independent Student variables Tⱼ. The centre is cubic, to follow a bent ridge, and its slopes may change
with z₁. The logarithm of the width is linear, to follow a funnel. The map from uniforms is smooth, which
suits quasi-random points.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from ...core.arrays import Array

_FREEDOM = 5  # tails heavy enough to bound the weights, at a loss of about 15% on a normal target
_REACH = 3.0  # in standard deviations: the regressions are not trusted further from the points
_GUARD = 0.25
_RIDGE = 4.0  # as many imagined points pull a bend or a funnel toward none


def _predictors(earlier: Array) -> tuple[Array, Array]:
    """The columns for the centre, and those for the logarithm of the width."""
    near = earlier.clip(-_REACH, _REACH)
    ones = np.ones(len(earlier))
    twists = near[:, :1] * near[:, 1:]
    return np.c_[ones, earlier, near**2 - 1, (near**3 - 3 * near) / 2, twists], np.c_[ones, near]


def _regress(columns: Array, values: Array, weights: Array, ridge: Array) -> Array:
    weighted = columns.T * weights
    return np.linalg.solve(weighted @ columns + np.diag(ridge), weighted @ values).astype(float)


@dataclass(frozen=True)
class Triangular:
    mean: Array
    sd: Array
    #: For each coordinate, in standard units, the coefficients of its centre and of its log-width.
    centres: list[Array]
    log_widths: list[Array]

    @classmethod
    def independent(cls, mean: Array, sd: Array) -> Self:
        centres = [np.zeros(max(4 * j, 1)) for j in range(len(mean))]
        log_widths = [np.zeros(j + 1) for j in range(len(mean))]
        return cls(mean, sd, centres, log_widths)

    @classmethod
    def fitted(cls, points: Array, weights: Array) -> Self:
        """The weights sum to 1."""
        mean = weights @ points
        sd = np.sqrt(weights @ (points - mean) ** 2) + 1e-9
        z = (points - mean) / sd
        per_point = float(weights @ weights)  # one over the effective number of points
        centres, log_widths = [], []
        for j in range(z.shape[1]):
            for_centre, for_width = _predictors(z[:, :j])
            ridge = per_point * np.r_[0, np.full(j, 0.01), np.full(j, _RIDGE / 4), np.full(j, _RIDGE)]
            ridge = np.r_[ridge, np.full(max(j - 1, 0), per_point * _RIDGE / 4)]
            centre = _regress(for_centre, z[:, j], weights, ridge)
            squares = (z[:, j] - for_centre @ centre) ** 2 + 1e-12
            log_variance = _log_variance(for_width, squares, weights, per_point * _RIDGE)
            log_variance[0] += (12 + 2 * j) * per_point  # few points fit their own regression too well
            centres.append(centre)
            log_widths.append(log_variance / 2)
        return cls(mean, sd, centres, log_widths)

    def _given(self, earlier: Array) -> tuple[Array, Array]:
        """The centre and the width of the next coordinate."""
        j = earlier.shape[1]
        for_centre, for_width = _predictors(earlier)
        return for_centre @ self.centres[j], np.exp(for_width @ self.log_widths[j])

    def draw(self, uniforms: Array) -> Array:
        z = special.stdtrit(_FREEDOM, uniforms)
        for j in range(z.shape[1]):
            centre, width = self._given(z[:, :j])
            z[:, j] = centre + width * z[:, j]
        return self.mean + self.sd * z

    def log_density(self, points: Array) -> Array:
        z = (points - self.mean) / self.sd
        constant = -special.betaln(_FREEDOM / 2, 0.5) - math.log(_FREEDOM) / 2
        total = np.zeros(len(z))
        for j in range(z.shape[1]):
            centre, width = self._given(z[:, :j])
            student = constant - (_FREEDOM + 1) / 2 * np.log1p(((z[:, j] - centre) / width) ** 2 / _FREEDOM)
            total += student - np.log(width * self.sd[j])
        return total


def _log_variance(columns: Array, squares: Array, weights: Array, ridge: float) -> Array:
    """The coefficients of a variance that is log-linear in the columns, by Fisher scoring."""
    coefficients = np.zeros(columns.shape[1])
    coefficients[0] = math.log(weights @ squares)
    ridges = np.r_[0, np.full(len(coefficients) - 1, ridge)]
    for _ in range(8):
        fitted = columns @ coefficients
        surprise = (squares * np.exp(-fitted) - 1).clip(max=10)
        coefficients = _regress(columns, fitted + surprise, weights, ridges)
    return coefficients


class Guarded(NamedTuple):
    """A law, with a share of the points from a broader one: in case it has missed a mode or a long ridge."""

    main: Triangular
    broad: Triangular

    def draw(self, uniforms: Array) -> Array:
        """Their last column chooses the law."""
        rest = uniforms[:, :-1]
        guard = uniforms[:, -1:] < _GUARD
        return np.where(guard, self.broad.draw(rest), self.main.draw(rest))

    def log_density(self, points: Array) -> Array:
        main = math.log(1 - _GUARD) + self.main.log_density(points)
        return np.logaddexp(main, math.log(_GUARD) + self.broad.log_density(points))
