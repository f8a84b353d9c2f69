"""Groups tied by the Clayton Lévy copula."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import POSITIVE, Range, store
from ..core.arrays import Array, Integers
from ..core.estimate import Estimate, clamp
from ..marginals.atomic import AtomicMarginal
from ..marginals.base import with_error
from ..numerics.interpolation import panel_points, through
from ..numerics.logarithms import softplus
from ..numerics.quadrature import gauss_panels, graded, integrate, integrate_rows
from ..numerics.special import log_gamma_quantile
from .base import SAMPLED_GROUPS, Model
from .latent.base import Latent
from .latent.frailty import frailty_latent
from .ties import tie_ratio_from

THETA = Range(0.01, 1e4)
_EXPONENTIAL = np.array(
    [-20, -12, -7, -4, -2, -0.5, 0.8, 1.8, 2.7, 3.5]
)  # panels in log E, for an exponential E


def _around_both(low: float, high: float, order: int) -> Array:
    """Edges for a function of a log-size that bends at two places, and falls steeply just above each."""
    first, between = 7 / order, max((low + high) / 2, min(low + 3.5, high))
    away, fall = graded(first, max(high - low, 20), 1.6 + 5 / order), np.arange(0, 3.5 + first, first)
    above_low = np.minimum(low + np.concatenate([fall, fall[-1] + 2 * away]), between)
    below_high = np.maximum(high - away, above_low[-1])
    edges = np.concatenate([low - away.clip(max=20), above_low, below_high, high + fall])
    return np.unique(edges.round(3))  # a slope across a sliver of a panel would be noise


@dataclass(frozen=True, repr=False)
class Clayton(Model):
    r"""The Clayton Lévy copula, under which large jumps come together more than small ones do.

    .. math::

        \rho(v_i > x_i \text{ for all } i) = \Big(\sum_i U(x_i)^{-\theta}\Big)^{-1/\theta}

    U is the tail of the marginal.

    Parameters
    ----------
    theta : float in [0.01, 1e4]
        Near 0 the groups are independent; as it grows they become equal.
    d : int in [2, 20]
        With two groups the index comes from quadrature; with more it is sampled.
    a, marginal
        As for `Model`.

    Raises
    ------
    TypeError
        If the marginal has no density.

    See Also
    --------
    FromDensity : Another Lévy copula for two groups, from its density.

    Examples
    --------
    >>> from crvdep import wid
    >>> round(wid(Clayton(1), definition="published"), 6)
    0.76685
    """

    theta: float

    tolerance = 1e-10
    symmetric = True
    _tested = True
    bounds = (THETA.low, THETA.high)

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, theta=THETA.real("theta", self.theta), d=SAMPLED_GROUPS.integer("d", self.d))
        if isinstance(self.marginal, AtomicMarginal):
            raise TypeError(f"marginal must have a density for Clayton, got {self.marginal!r}")

    @property
    def sampled(self) -> bool:
        return self.d > 2

    def _log_tail_at(self, z: Array) -> Array:
        return np.log(self.marginal.table.tail_at(z).clip(1e-300, 1e300))

    def _log_tail(self, log_x: Array) -> Array:
        return self._log_tail_at(self.marginal.table.axis.coordinate(log_x))

    def _beyond(self, log_ratio: Array) -> Array:
        """The chance that the partner of a jump x exceeds y, from log(U(x)/U(y))."""
        return np.exp(-(1 + 1 / self.theta) * softplus(self.theta * log_ratio))

    def _below(self, log_top: Array) -> Array:
        """A row of edges in log x under each size, closest together where a large θ puts a step."""
        offsets = np.r_[graded(min(0.3 / self.theta, 0.5), 0.5, 5), 1.5, 3.5, 8, 16, 28]
        edges = log_top[:, None] - offsets
        if self.marginal.smooth:
            return edges
        return np.c_[edges, np.clip(self.marginal.table.landmarks, edges[:, -1:], edges[:, :1])]

    def _pair_tail(self, s: Array, atol: Array | float) -> Array:
        """Both jumps exceed s/2, or one is an x < s/2 and its partner exceeds s − x.

        With s in place of s − x the second part has a closed form, and the rest converges fast.
        """
        table, theta = self.marginal.table, self.theta
        half, whole = self._log_tail(np.log(s / 2)), self._log_tail(np.log(s))

        def rest(z: Array, row: Integers) -> Array:
            log_x = table.axis.log_size(z)
            own, needed = self._log_tail(log_x), self._log_tail(np.log(s[row] - np.exp(log_x)))
            return np.exp(table.log_intensity(z)) * (
                self._beyond(own - needed) - self._beyond(own - whole[row])
            )

        edges = table.axis.coordinate(self._below(np.log(s / 2)))
        edges = np.nan_to_num(edges, neginf=table.edges[0]).clip(max=table.edges[-1])
        closed = 2 ** (-1 / theta) * np.exp(half)
        closed -= 2 * np.exp(whole) * np.expm1(-softplus(theta * (whole - half)) / theta)
        return closed + 2 * integrate_rows(rest, edges, rtol=1e-10, atol=atol + 1e-11 * closed)[0]

    def tail_of_sum(self, s: Array) -> Array:
        if self.sampled:
            return super().tail_of_sum(s)
        return self._pair_tail(s.ravel(), 1e-11 * self.marginal.m2 / s.ravel() ** 2).reshape(s.shape)

    def sum_tail(self, s: ArrayLike) -> Any:
        if self.sampled:
            return super().sum_tail(s)
        s = POSITIVE.array("s", s)  # with no absolute tolerance, so that far tails have digits too
        tail = self._pair_tail(s.ravel(), 1e-290).reshape(s.shape)
        return with_error(np.where(tail > 1e-290, tail, 0), 1000 * self.tolerance)  # below is the clip of U

    @cached_property
    def _spread(self) -> float:
        """∬ (min(U(x), U(y)) − ρ(v₁ > x, v₂ > y)) dx dy, over x < y and doubled."""

        def outer(log_y: Array) -> Array:
            tops = log_y.ravel()
            level = self._log_tail(tops)

            def inner(log_x: Array, row: Integers) -> Array:
                loss = softplus(self.theta * (level[row] - self._log_tail(log_x))) / self.theta
                return -np.expm1(-loss) * np.exp(log_x + tops[row] + level[row])

            return 2 * integrate_rows(inner, self._below(tops), rtol=0, atol=atol / 4)[0].reshape(log_y.shape)

        atol, marks = 1e-10 * self.marginal.m2 / (1 + self.theta), self.marginal.table.landmarks
        edges = marks[::2] if self.marginal.smooth else np.r_[marks[0] - graded(1, 16), marks]
        return integrate(outer, np.r_[edges, marks[-1]], rtol=0, atol=atol)

    def spread(self) -> float:
        return self._spread

    def cross_moment(self, i: int, j: int) -> float:
        error = self.tolerance * self.marginal.m2
        return clamp(Estimate(self.marginal.m2 - self._spread, error), 0, math.inf, "the cross moment")

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        # U(vⱼ) = U(x)·(E/Eⱼ)^(1/θ), with Eⱼ exponential. Leading makes E a Gamma(1 + 1/θ).
        log_e = log_gamma_quantile(1 + 1 / self.theta, u[:, :1]) - np.log(-np.log1p(-u[:, 1:].clip(1e-300)))
        log_level = self._log_tail(log_x)[:, None] + log_e / self.theta
        return self.marginal.table.log_inverse(np.exp(log_level.clip(max=690)))

    def latent(self) -> Latent:
        return frailty_latent(self.marginal.table, self.theta)

    def tie_ratio(self, i: int, j: int) -> Estimate | None:
        if not self.marginal.smooth:
            return None
        return tie_ratio_from(self._pair_laplace, self.marginal, self.a, finer=3)

    def _met_by(self, log_u: float, centre: float, log_y: Array, order: int) -> Array:
        """The mean of the joint tail at (E/u, y) over an exponential E, and its derivative in log u.

        `centre` is the log-size around which that mean has its weight.
        """
        table, theta = self.marginal.table, self.theta

        def means(edges: Array, level: Array) -> list[Array]:
            log_x, weights = gauss_panels(edges, order + 1)
            z, load = table.axis.coordinate(log_x), np.exp(log_u + log_x)
            own, weights = self._log_tail_at(z), weights * load * np.exp(-load)
            loss = softplus(theta * (own - level[:, None]))
            joint = np.exp(own - loss / theta)
            slope = np.exp(table.log_intensity(z) - (1 + 1 / theta) * loss)
            return [np.vecdot(joint, weights), np.vecdot(slope, weights)]

        # The joint tail bends at x = y. Only where that is sharp does each y need nodes of its own.
        edges, level, z = (
            centre + _EXPONENTIAL,
            self._log_tail(log_y),
            table.axis.coordinate(np.array(centre)),
        )
        width = math.exp(self._log_tail_at(z) - table.log_intensity(z)) / theta
        near = (log_y < edges[-1]) & (width < 4)
        out = np.empty((2, len(log_y)))
        out[:, ~near] = means(edges, level[~near])
        if near.any():
            ridge = graded(2 * width, min(0.4, 30 * width), 4) if width < 0.7 else np.zeros(1)
            around = (log_y[near, None] + np.union1d(-ridge, ridge)).clip(edges[0], edges[-1])
            out[:, near] = means(np.sort(np.hstack([around, np.tile(edges, (len(around), 1))])), level[near])
        return out

    def _pair_laplace(self, log_u: Array, log_w: Array, order: int) -> tuple[Array, Array]:
        """Means of the joint tail and density at (E₁/u, E₂/w), over two exponential variables.

        The mean over E₁ is smooth in the other size for any θ, so one interpolant serves every w of a u.
        """
        step = 1.6 / order
        t = np.arange(-2.8, 3.1, step)
        nodes, weights = t - np.exp(-t) + 0.3, step * (1 + np.exp(-t))  # for log E₂; they thin out near 0
        top = self.marginal.table.landmarks[-1] - math.log(40)  # the log-size at which the tail decays
        joint, tau = np.empty((2, len(log_u)))
        for value in np.unique(log_u):
            rows, centre = log_u == value, -np.logaddexp(value, -top)
            edges = _around_both(centre, top, order)
            log_y = panel_points(edges)
            tail, slope = self._met_by(value, centre, log_y.ravel(), order).reshape(2, *log_y.shape)
            log_y = nodes - np.logaddexp(log_w[rows, None], -top)
            load = np.exp(log_w[rows, None] + log_y)
            chance = weights * load * np.exp(-load)
            joint[rows] = np.vecdot(through(edges, tail)(log_y), chance)
            tau[rows] = -np.vecdot(through(edges, slope)(log_y, 1), chance)
        return self.marginal.laplace(log_u)[0] + self.marginal.laplace(log_w)[0] - joint, tau
