"""Importance sampling over all of Rᵐ, for an integrand with one peak, which may have long upper tails."""

import math
from collections.abc import Callable

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array
from ..core.estimate import AccuracyError
from .laws import choose, sobol
from .logarithms import log, log_sum
from .peak import LogDensity, Rule, profiles

_E_FOLDS = 14  # the fall at which a tail is cut, for three digits
_MOST_LOST = 0.05
_CORRELATED = 0.1
_SHORT = 8  # an integrand that ends within this distance has no long tails
#: The chances that a coordinate stays near the peak, goes far by itself, or follows an earlier one.
_STYLES = np.array([[0, 1, 0], [0.5, 0.5, 0], [0.3, 0.3, 0.4], [0.05, 0.15, 0.8]])
_PILOT, _FITS = 384, 2  # points for each fit of the mixture to the tails
_DEFENCE = 0.25  # the share of that mixture which a fit leaves evenly spread


def _normal_scores(taus: Array, behind: Array, ahead: Array) -> tuple[Array, Array]:
    """Places along an axis, and their normal scores under the law that the profile there defines."""
    tau, fall = np.r_[-taus[:0:-1], taus], np.r_[behind[:0:-1], ahead]
    tau, fall = tau[np.isfinite(fall)], fall[np.isfinite(fall)]
    # The signed root of the fall is nearly linear, so few places suffice.
    root = scipy.interpolate.PchipInterpolator(
        np.sinh(tau), np.sign(tau) * np.sqrt(np.maximum(fall - fall.min(), 0))
    )
    s = np.sinh(np.linspace(tau[0], tau[-1], 16 * len(tau)))
    logs = np.log(np.diff(s)) - np.minimum(root((s[1:] + s[:-1]) / 2) ** 2, 40)
    below, above = (np.logaddexp.accumulate(x - log_sum(logs, 0))[:-1] for x in (logs, logs[::-1]))
    return s[1:-1], np.where(below < above[::-1], special.ndtri_exp(below), -special.ndtri_exp(above[::-1]))


def _frame(curvature: Array) -> Array:
    """Axes, in rows, along which the peak has unit width and no correlation.

    Correlated coordinates have a long tail where they all rise together. So that direction is an axis.
    """
    covariance, axes = scipy.linalg.inv(curvature), np.eye(len(curvature))
    widths = np.sqrt(np.diag(covariance))
    count, cluster = scipy.sparse.csgraph.connected_components(
        covariance > _CORRELATED * np.outer(widths, widths)
    )
    together = 1.0 * (cluster == np.arange(count)[:, None])
    basis = np.r_[together, np.delete(axes, np.argmax(together * np.diag(curvature), axis=1), axis=0)]
    return scipy.linalg.solve_triangular(np.linalg.cholesky(basis @ curvature @ basis.T), basis, lower=True)


class _Student:
    """Student's law, bent along each axis to the profile of the integrand, and cut where that ends."""

    def __init__(self, log_f: LogDensity, curvature: Array) -> None:
        self.m, self.frame = m, frame = len(curvature), _frame(curvature)
        taus, falls = profiles(log_f, np.zeros(m), np.r_[-frame, frame], _E_FOLDS)
        self.maps = [_normal_scores(taus, falls[k], falls[m + k]) for k in range(m)]
        self.reach = max(
            np.outer(s[[0, -1]], axis).max() for (s, _), axis in zip(self.maps, frame, strict=True)
        )
        self.freedom = 2 * m + 2  # heavy tails, at a cost in variance that does not grow with m

    def draw(self, u: Array) -> Array:
        # The weights depend most on the radius, so it has a coordinate of its own, which is evenly spread.
        z, squares = special.ndtri(u[:, 1:]), self.m * special.fdtri(self.m, self.freedom, u[:, 0])
        z *= np.sqrt(squares / np.sum(z**2, axis=1))[:, None]
        places = [np.interp(z[:, k], scores, s, np.nan, np.nan) for k, (s, scores) in enumerate(self.maps)]
        return np.transpose(places)[np.isfinite(places).all(axis=0)] @ self.frame

    def log_density(self, x: Array) -> Array:
        m, freedom, squares = self.m, self.freedom, np.zeros(len(x))
        constant = (
            math.lgamma((freedom + m) / 2) - math.lgamma(freedom / 2) - m / 2 * math.log(freedom * math.pi)
        )
        logs = np.full(len(x), constant - np.linalg.slogdet(self.frame)[1])
        for place, (s, scores) in zip(np.linalg.solve(self.frame.T, x.T), self.maps, strict=True):
            squares += np.interp(place, s, scores, np.inf, np.inf) ** 2
            logs += log((np.diff(scores) / np.diff(s)).clip(0))[np.searchsorted(s[1:-1], place)]
        return logs - (freedom + m) / 2 * np.log1p(squares / freedom)


def _laplace(x: Array, left: Array, right: Array) -> Array:
    """The density that falls exponentially from 0, with one scale on each side."""
    return np.exp(-np.minimum(np.maximum(-x / left, x / right), 600)) / (left + right)


class _Tails:
    """A mixture, over scales and styles, of laws in which some coordinates rise far, alone or together.

    These are the cones and funnels that no law with elliptical contours covers.
    """

    def __init__(self, widths: Array, reach: float) -> None:
        scales = 2.0 ** np.arange(max(math.log2(reach / 4), 1))
        self.scales, self.styles = np.repeat(scales, len(_STYLES)), np.tile(_STYLES, (len(scales), 1))
        self.widths, self.order, self.limit = widths, np.argsort(widths), 2 * reach
        self.weights = np.full(len(self.scales), 1 / len(self.scales))

    def _chances(self, rank: int) -> Array:
        """The first coordinate has none to follow, and goes far instead."""
        return self.styles if rank else self.styles @ np.eye(3)[[0, 1, 1]]

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        x, law = np.zeros((size, len(self.order))), rng.choice(len(self.weights), size, p=self.weights)
        for rank, i in enumerate(self.order):
            move, leader = (
                choose(log(self._chances(rank)), law, rng),
                rng.choice(self.order[: rank or 1], size),
            )
            left = np.hypot(self.widths[i], self.widths[leader] * (move == 2))
            right = left + self.scales[law] * (move == 1)
            step = right * rng.standard_exponential(size) - left * rng.standard_exponential(size)
            x[:, i] = step + x[np.arange(size), leader] * (move == 2)
        return x[x.max(axis=1) < self.limit]

    def _log_parts(self, x: Array) -> Array:
        logs = np.tile(np.log(self.weights), (len(x), 1))
        for rank, i in enumerate(self.order):
            own, width, leaders = x[:, [i]], self.widths[i], self.order[: rank or 1]
            gaps = np.hypot(width, self.widths[leaders])
            near, far = _laplace(own, width, width), _laplace(own, width, width + self.scales)
            led, chances = _laplace(own - x[:, leaders], gaps, gaps).mean(axis=1), self._chances(rank).T
            logs += np.log(near * chances[0] + far * chances[1] + led[:, None] * chances[2])
        return logs

    def log_density(self, x: Array) -> Array:
        return np.where(x.max(axis=1) < self.limit, log_sum(self._log_parts(x), 1), -np.inf)

    def fit(self, x: Array, log_weights: Array) -> None:
        """Move toward the laws that explain these weighted points. The root tempers a lucky point."""
        shares = np.sqrt(
            special.softmax(log_weights.clip(-1e300)) @ special.softmax(self._log_parts(x), axis=1)
        )
        self.weights = (1 - _DEFENCE) * shares / shares.sum() + _DEFENCE / len(shares)


def _extent(log_f: LogDensity, m: int) -> tuple[float, float]:
    """How far the upper tails go, and about what share of the integral lies beyond the reach of floats."""
    powers = np.r_[np.ones(m), m]
    taus, falls = profiles(log_f, np.zeros(m), np.r_[np.eye(m), np.ones((1, m))], _E_FOLDS, powers)
    heights = np.outer(powers, taus) - falls
    lost = 2 * math.exp(np.nanmax(heights[:, -1] - np.nanmax(heights, axis=1)))
    if lost > _MOST_LOST:
        raise AccuracyError("the tails of the posterior are too long for floats; raise a")
    return math.sinh(taus[-1]), lost


def sampled_rule(
    log_f: LogDensity, centre: Array, curvature: Array
) -> tuple[Callable[[int, int, int], Rule], float]:
    """A function from (start, stop, seed) to that stretch of a sequence of points, and the share it misses.

    The weighted sum over a stretch, divided by its length, estimates the integral without bias. Where the
    tails are long, each step of the sequence has a second point for them.
    """

    def centred(x: Array) -> Array:
        return log_f(centre + x)

    m, student, tails, lost = len(centre), _Student(centred, curvature), None, 0.0

    def log_weights(x: Array) -> Array:
        return -np.logaddexp(student.log_density(x), tails.log_density(x) if tails else -np.inf)

    if student.reach > _SHORT:
        reach, lost = _extent(centred, m)
        tails = _Tails(np.diag(curvature) ** -0.5, max(student.reach, reach))
        for seed in range(_FITS):
            x = tails.draw(_PILOT, np.random.default_rng(seed))
            tails.fit(x, centred(x) + log_weights(x))

    def rule(start: int, stop: int, seed: int) -> Rule:
        x = student.draw(sobol(stop, m + 1, seed)[start:])
        if tails:
            x = np.r_[x, tails.draw(stop - start, np.random.default_rng([seed, stop]))]
        return centre + x, log_weights(x)

    return rule, lost
