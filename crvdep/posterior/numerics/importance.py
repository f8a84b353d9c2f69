"""Importance sampling over all of Rᵐ, for an integrand f with one peak, which may have long upper tails.

One point is drawn from Student's law q₁, fitted to the peak. If the tails are long, another is drawn from a
mixture q₂, fitted to them. With the balance heuristic of multiple importance sampling,

    ∫ f = E Σ f(x) / (q₁(x) + q₂(x)),  summed over the two points.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array, Integers
from ...core.estimate import AccuracyError
from ...numerics.laws import choose, sobol
from ...numerics.logarithms import LOG_ZERO, log, log_sum
from .peak import TAILS_TOO_LONG, LogDensity, Rule, profiles

_E_FOLDS = 14  # the fall at which a tail is cut, for three digits
_MOST_LOST = 0.05  # a greater share beyond the reach of floats is too much to count as an error
_CORRELATED = 0.1  # coordinates with a greater correlation may rise together
_SHORT = 8  # an integrand that ends within this distance has no long tails
_CELLS = 16  # for each step of a profile, so that its normal scores are nearly linear in a cell
_DEEPEST = 40  # e-folds: a floor on a profile, which keeps its normal scores apart
#: The moves of a coordinate in the tails: it stays near the peak, goes far alone, or follows an earlier one.
_NEAR, _FAR, _FOLLOW = range(3)
#: The chances of those moves, in each style of tail.
_STYLES = np.array([[0, 1, 0], [0.5, 0.5, 0], [0.3, 0.3, 0.4], [0.05, 0.15, 0.8]])
_FITS = 2  # of the mixture to the tails: the second draws from what the first found
_PILOT = 384  # points in each fit: several for each part of the mixture
_DEFENCE = 0.25  # the share of the mixture that a fit leaves evenly spread, in case it missed a tail


def _normal_scores(taus: Array, behind: Array, ahead: Array) -> tuple[Array, Array]:
    """Places along an axis, and their normal scores Φ⁻¹(F) under the law F that the profile there defines."""
    tau = np.r_[-taus[:0:-1], taus]
    fall = np.r_[behind[:0:-1], ahead]
    reached = np.isfinite(fall)
    tau = tau[reached]
    fall = fall[reached]

    # The signed root of the fall is nearly linear, so few places suffice.
    signed_roots = np.sign(tau) * np.sqrt(np.maximum(fall - fall.min(), 0))
    signed_root = scipy.interpolate.PchipInterpolator(np.sinh(tau), signed_roots)

    edges = np.sinh(np.linspace(tau[0], tau[-1], _CELLS * len(tau)))
    middles = (edges[1:] + edges[:-1]) / 2
    log_masses = np.log(np.diff(edges)) - np.minimum(signed_root(middles) ** 2, _DEEPEST)
    log_masses -= log_sum(log_masses, 0)
    log_below = np.logaddexp.accumulate(log_masses)[:-1]
    log_above = np.logaddexp.accumulate(log_masses[::-1])[:-1][::-1]
    scores = np.where(log_below < log_above, special.ndtri_exp(log_below), -special.ndtri_exp(log_above))
    return edges[1:-1], scores


def _whitening_axes(curvature: Array) -> Array:
    """Axes, in rows, along which the peak has unit width and no correlation.

    Correlated coordinates have a long tail where they all rise together. So that direction is an axis.
    """
    covariance = scipy.linalg.inv(curvature)
    widths = np.sqrt(np.diag(covariance))
    correlated = covariance > _CORRELATED * np.outer(widths, widths)
    count, cluster = scipy.sparse.csgraph.connected_components(correlated)
    together = 1.0 * (cluster == np.arange(count)[:, None])

    # The direction of each cluster takes the place of its narrowest coordinate.
    narrowest = np.argmax(together * np.diag(curvature), axis=1)
    others = np.delete(np.eye(len(curvature)), narrowest, axis=0)
    basis = np.r_[together, others]
    cholesky = np.linalg.cholesky(basis @ curvature @ basis.T)
    return scipy.linalg.solve_triangular(cholesky, basis, lower=True)


class _Student:
    """Student's law, bent along each axis to the profile of the integrand, and cut where that ends."""

    def __init__(self, log_f: LogDensity, curvature: Array) -> None:
        m = len(curvature)
        self.freedom = 2 * m + 2  # heavy tails, at a cost in variance that does not grow with m
        self.axes = _whitening_axes(curvature)
        taus, falls = profiles(log_f, np.zeros(m), np.r_[-self.axes, self.axes], _E_FOLDS)
        #: For each axis, places and their normal scores.
        self.maps = [_normal_scores(taus, falls[k], falls[m + k]) for k in range(m)]
        ends = np.array([places[[0, -1]] for places, _ in self.maps])
        #: The highest coordinate at the end of any axis.
        self.reach = np.max(ends[:, :, None] * self.axes[:, None])

    def draw(self, u: Array) -> Array:
        """A point for each row of m + 1 uniforms, but for those that fall beyond the cut."""
        m = len(self.axes)
        # The weights depend most on the radius, so it has a coordinate of its own, which is evenly spread.
        squared_radius = m * special.fdtri(m, self.freedom, u[:, 0])
        z = special.ndtri(u[:, 1:])
        z *= np.sqrt(squared_radius / np.sum(z**2, axis=1))[:, None]
        bent = [np.interp(z[:, k], scores, at, np.nan, np.nan) for k, (at, scores) in enumerate(self.maps)]
        inside = np.isfinite(bent).all(axis=0)
        return np.transpose(bent)[inside] @ self.axes

    def log_density(self, x: Array) -> Array:
        m = len(self.axes)
        power = (self.freedom + m) / 2
        log_gamma_ratio = math.lgamma(power) - math.lgamma(self.freedom / 2)
        log_constant = log_gamma_ratio - m / 2 * math.log(self.freedom * math.pi)
        log_factor = np.full(len(x), log_constant - np.linalg.slogdet(self.axes)[1])
        squared_radius = np.zeros(len(x))
        for along, (places, scores) in zip(np.linalg.solve(self.axes.T, x.T), self.maps, strict=True):
            squared_radius += np.interp(along, places, scores, np.inf, np.inf) ** 2
            jacobians = (np.diff(scores) / np.diff(places)).clip(0)
            log_factor += log(jacobians)[np.searchsorted(places[1:-1], along)]
        return log_factor - power * np.log1p(squared_radius / self.freedom)


def _laplace(x: Array, left: Array, right: Array) -> Array:
    """The density that falls exponentially from 0, with one scale on each side."""
    fall = np.maximum(-x / left, x / right)
    return np.exp(-np.minimum(fall, 600)) / (left + right)  # never 0, since its logarithm is taken


class _Tails:
    """A mixture, over scales and styles, of laws in which some coordinates rise far, alone or together.

    These are the cones and funnels that no law with elliptical contours covers.
    """

    def __init__(self, widths: Array, reach: float) -> None:
        self.widths = widths
        self.order = np.argsort(widths)
        self.limit = 2 * reach
        scales = 2.0 ** np.arange(max(math.log2(reach / 4), 1))
        # Each part of the mixture has a scale, a style and a weight.
        self.scales = np.repeat(scales, len(_STYLES))
        self.styles = np.tile(_STYLES, (len(scales), 1))
        self.weights = np.full(len(self.scales), 1 / len(self.scales))

    def _chances(self, rank: int) -> Array:
        """Of each move, in each part. The first coordinate has none to follow, and goes far instead."""
        return self.styles if rank else self.styles @ np.eye(3)[[_NEAR, _FAR, _FAR]]

    def _leaders(self, rank: int) -> Integers:
        return self.order[: max(rank, 1)]

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        x = np.zeros((size, len(self.order)))
        part = rng.choice(len(self.weights), size, p=self.weights)
        for rank, i in enumerate(self.order):
            move = choose(log(self._chances(rank)), part, rng)
            leader = rng.choice(self._leaders(rank), size)
            follows = move == _FOLLOW
            left = np.hypot(self.widths[i], self.widths[leader] * follows)
            right = left + self.scales[part] * (move == _FAR)
            step = right * rng.standard_exponential(size) - left * rng.standard_exponential(size)
            x[:, i] = step + x[np.arange(size), leader] * follows
        return x[x.max(axis=1) < self.limit]

    def _log_parts(self, x: Array) -> Array:
        """The logarithm of each part's weight times its density, a row for each point."""
        logs = np.tile(np.log(self.weights), (len(x), 1))
        for rank, i in enumerate(self.order):
            own = x[:, [i]]
            width = self.widths[i]
            leaders = self._leaders(rank)
            gaps = np.hypot(width, self.widths[leaders])
            near = _laplace(own, width, width)
            far = _laplace(own, width, width + self.scales)
            follow = _laplace(own - x[:, leaders], gaps, gaps).mean(axis=1, keepdims=True)
            chances = self._chances(rank).T
            logs += np.log(near * chances[_NEAR] + far * chances[_FAR] + follow * chances[_FOLLOW])
        return logs

    def log_density(self, x: Array) -> Array:
        return np.where(x.max(axis=1) < self.limit, log_sum(self._log_parts(x), 1), -np.inf)

    def fit(self, x: Array, log_weights: Array) -> None:
        """One step of EM toward the parts that explain these weighted points."""
        weights = special.softmax(log_weights.clip(LOG_ZERO))
        responsibilities = special.softmax(self._log_parts(x), axis=1)
        shares = np.sqrt(weights @ responsibilities)  # the root tempers a lucky point
        self.weights = (1 - _DEFENCE) * shares / shares.sum() + _DEFENCE / len(shares)


def _extent(log_f: LogDensity, m: int) -> tuple[float, float]:
    """How far the upper tails go, and about what share of the integral lies beyond the reach of floats."""
    rays = np.r_[np.eye(m), np.ones((1, m))]  # each coordinate alone, then all together
    powers = np.r_[np.ones(m), m]
    taus, falls = profiles(log_f, np.zeros(m), rays, _E_FOLDS, powers)
    log_masses = np.outer(powers, taus) - falls
    last_over_greatest = log_masses[:, -1] - np.nanmax(log_masses, axis=1)
    lost = 2 * math.exp(np.nanmax(last_over_greatest))
    if lost > _MOST_LOST:
        raise AccuracyError(TAILS_TOO_LONG)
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

    m = len(centre)
    student = _Student(centred, curvature)
    tails = None
    lost = 0.0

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
            rng = np.random.default_rng([seed, stop])
            x = np.r_[x, tails.draw(stop - start, rng)]
        return centre + x, log_weights(x)

    return rule, lost
