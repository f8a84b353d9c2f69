"""Groups tied by the Clayton Lévy copula.

Two groups have the joint tail ρ(v₁ > x, v₂ > y) = (U(x)^(−θ) + U(y)^(−θ))^(−1/θ). So the partner of a jump x
exceeds y with chance (1 + (U(x)/U(y))^θ)^(−1−1/θ). The tail of the sum, the spread and the Laplace exponent
are integrals of these two. A *level* is a value of log U.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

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
from .ties import tie_ratio_from

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

THETA = Range(0.01, 1e4)

_LOG_E_EDGES = np.array([-20, -12, -7, -4, -2, -0.5, 0.8, 1.8, 2.7, 3.5])  # for an exponential E
_DEEPEST = 20  # below a bend, in log-size: an exponential variable is under e⁻²⁰ with that chance
_FALL = 3.5  # above a bend, in log-size: exp(−e^3.5) is rounding
_LEAST_TAIL = 1e-290  # what is smaller comes from the clip of U, and counts as 0
_SMOOTH_BEND = 4  # a bend this wide in log-size needs no edge of its own
_SHARP_BEND = 0.7  # and one narrower than this needs several


def _edges_around_bends(low: float, high: float, order: int) -> Array:
    """Edges for a function of a log-size that bends at two places, and falls steeply just above each.

    Panels widen downwards from each bend, and are even over its fall. Those of the two bends meet between.
    """
    width = 7 / order
    widening = graded(width, max(high - low, _DEEPEST), 1.6 + 5 / order)
    fall = np.arange(0, _FALL + width, width)
    meeting = max((low + high) / 2, min(low + _FALL, high))
    below_low = low - widening.clip(max=_DEEPEST)
    above_low = np.minimum(low + np.concatenate([fall, fall[-1] + 2 * widening]), meeting)
    below_high = np.maximum(high - widening, above_low[-1])
    edges = np.concatenate([below_low, above_low, below_high, high + fall])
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
    >>> from crvdep import Clayton, wid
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
        store(self, theta=THETA.real("theta", self.theta))
        store(self, d=SAMPLED_GROUPS.integer("d", self.d))
        if isinstance(self.marginal, AtomicMarginal):
            raise TypeError(f"marginal must have a density for Clayton, got {self.marginal!r}")

    @property
    def sampled(self) -> bool:
        return self.d > 2

    def _level(self, log_x: Array) -> Array:
        table = self.marginal.table
        return table.log_tail_at(table.axis.coordinate(log_x))

    def _partner_exceeds(self, log_ratio: Array) -> Array:
        """The chance that the partner of a jump x exceeds y, from log(U(x)/U(y))."""
        return np.exp(-(1 + 1 / self.theta) * softplus(self.theta * log_ratio))

    def _edges_below(self, log_top: Array) -> Array:
        """A row of edges in log x under each size, closest together where a large θ puts a step."""
        offsets = np.r_[graded(min(0.3 / self.theta, 0.5), 0.5, 5), 1.5, 3.5, 8, 16, 28]  # to 1e-12 of it
        edges = log_top[:, None] - offsets
        if self.marginal.smooth:
            return edges
        return np.c_[edges, np.clip(self.marginal.table.landmarks, edges[:, -1:], edges[:, :1])]

    def _pair_tail(self, s: Array, atol: Array | float) -> Array:
        """Both jumps exceed s/2, or one is an x < s/2 and its partner exceeds s − x.

        With s in place of s − x the second part has a closed form, and the rest converges fast.
        """
        table = self.marginal.table
        theta = self.theta
        half_level = self._level(np.log(s / 2))
        whole_level = self._level(np.log(s))
        both_exceed_half = 2 ** (-1 / theta) * np.exp(half_level)
        partner_below_half = -np.expm1(-softplus(theta * (whole_level - half_level)) / theta)
        one_exceeds_whole = 2 * np.exp(whole_level) * partner_below_half
        closed = both_exceed_half + one_exceeds_whole

        def rest(z: Array, row: Integers) -> Array:
            log_x = table.axis.log_size(z)
            level = self._level(log_x)
            needed_level = self._level(np.log(s[row] - np.exp(log_x)))
            exceeds_needed = self._partner_exceeds(level - needed_level)
            exceeds_whole = self._partner_exceeds(level - whole_level[row])
            return np.exp(table.log_intensity(z)) * (exceeds_needed - exceeds_whole)

        edges = table.axis.coordinate(self._edges_below(np.log(s / 2)))
        # A size below the marginal's least jump has the coordinate −∞.
        edges = np.nan_to_num(edges, neginf=table.edges[0]).clip(max=table.edges[-1])
        return closed + 2 * integrate_rows(rest, edges, rtol=1e-10, atol=atol + 1e-11 * closed)[0]

    def tail_of_sum(self, s: Array) -> Array:
        if self.sampled:
            return super().tail_of_sum(s)
        atol = 1e-11 * self.marginal.m2 / s.ravel() ** 2  # errors count in proportion to s²
        return self._pair_tail(s.ravel(), atol).reshape(s.shape)

    def sum_tail(self, s: ArrayLike) -> Estimate | Array:
        if self.sampled:
            return super().sum_tail(s)
        s = POSITIVE.array("s", s)
        tail = self._pair_tail(s.ravel(), atol=_LEAST_TAIL).reshape(s.shape)  # far tails have digits too
        return with_error(np.where(tail > _LEAST_TAIL, tail, 0), 1000 * self.tolerance)

    @cached_property
    def _spread(self) -> float:
        """∬ (min(U(x), U(y)) − ρ(v₁ > x, v₂ > y)) dx dy, over x < y and doubled."""
        atol = 1e-10 * self.marginal.m2 / (1 + self.theta)  # the spread itself falls as θ grows

        def outer(nodes: Array) -> Array:
            log_y = nodes.ravel()
            level = self._level(log_y)

            def inner(log_x: Array, row: Integers) -> Array:
                log_joint_share = -softplus(self.theta * (level[row] - self._level(log_x))) / self.theta
                return -np.expm1(log_joint_share) * np.exp(log_x + log_y[row] + level[row])

            over_x = integrate_rows(inner, self._edges_below(log_y), rtol=0, atol=atol / 4)[0]
            return 2 * over_x.reshape(nodes.shape)

        marks = self.marginal.table.landmarks
        edges = marks[::2] if self.marginal.smooth else np.r_[marks[0] - graded(1, 16), marks]
        return integrate(outer, np.r_[edges, marks[-1]], rtol=0, atol=atol)

    def spread(self) -> float:
        return self._spread

    def cross_moment(self, i: int, j: int) -> float:
        error = self.tolerance * self.marginal.m2
        return clamp(Estimate(self.marginal.m2 - self._spread, error), 0, math.inf, "the cross moment")

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        # U(vⱼ) = U(x)·(E/Eⱼ)^(1/θ), with Eⱼ exponential. Leading makes E a Gamma(1 + 1/θ).
        log_leading = log_gamma_quantile(1 + 1 / self.theta, u[:, :1])
        log_others = np.log(-np.log1p(-u[:, 1:].clip(1e-300)))
        levels = self._level(log_x)[:, None] + (log_leading - log_others) / self.theta
        return self.marginal.table.log_inverse(np.exp(levels.clip(max=690)))  # short of overflow

    def latent(self) -> "Latent":
        from ..posterior.latent.frailty import frailty_latent

        return frailty_latent(self.marginal.table, self.theta)

    def tie_ratio(self, i: int, j: int) -> Estimate | None:
        if not self.marginal.smooth:  # `_pair_laplace` interpolates and differentiates the joint tail
            return None
        return tie_ratio_from(self._pair_laplace, self.marginal, self.a, finer=3)

    def _mean_joint_tail(self, log_u: float, centre: float, log_y: Array, order: int) -> Array:
        """The mean of the joint tail at (E/u, y) over an exponential E, and its derivative in log u.

        `centre` is the log-size around which that mean has its weight.
        """
        table = self.marginal.table
        theta = self.theta

        def means(edges: Array, y_level: Array) -> list[Array]:
            log_x, widths = gauss_panels(edges, order + 1)
            e = np.exp(log_u + log_x)
            chances = widths * e * np.exp(-e)
            z = table.axis.coordinate(log_x)
            x_level = table.log_tail_at(z)
            log_base = softplus(theta * (x_level - y_level[:, None]))  # log(1 + (U(x)/U(y))^θ)
            joint_tail = np.exp(x_level - log_base / theta)
            # A larger u lowers x, which adds the jumps at x whose partner exceeds y.
            slope = np.exp(table.log_intensity(z) - (1 + 1 / theta) * log_base)
            return [np.vecdot(joint_tail, chances), np.vecdot(slope, chances)]

        edges = centre + _LOG_E_EDGES
        y_level = self._level(log_y)
        # The joint tail bends at x = y, within the log-sizes over which θ·log U changes by 1.
        z_centre = table.axis.coordinate(np.array(centre))
        width = math.exp(table.log_tail_at(z_centre) - table.log_intensity(z_centre)) / theta
        needs_edges = (log_y < edges[-1]) & (width < _SMOOTH_BEND)
        out = np.empty((2, len(log_y)))
        out[:, ~needs_edges] = means(edges, y_level[~needs_edges])
        if needs_edges.any():  # at the bend, and on both sides of a sharp one
            offsets = graded(2 * width, min(0.4, 30 * width), 4) if width < _SHARP_BEND else np.zeros(1)
            at_bend = (log_y[needs_edges, None] + np.union1d(-offsets, offsets)).clip(edges[0], edges[-1])
            own_edges = np.sort(np.hstack([at_bend, np.tile(edges, (len(at_bend), 1))]))
            out[:, needs_edges] = means(own_edges, y_level[needs_edges])
        return out

    def _pair_laplace(self, log_u: Array, log_w: Array, order: int) -> tuple[Array, Array]:
        """ψ(u, w) is ψ(u) + ψ(w), less the mean of the joint tail at (E₁/u, E₂/w) over two exponentials.

        The mean over E₁ is smooth in the other size for any θ, so one interpolant serves every w of a u.
        """
        log_nodes, widths = gauss_panels(_LOG_E_EDGES, order)
        top = self.marginal.table.landmarks[-1] - math.log(40)  # the tail's scale, if it ends at e⁻⁴⁰
        joint_tail, tau = np.empty((2, len(log_u)))
        for one_log_u in np.unique(log_u):
            rows = log_u == one_log_u
            centre = -np.logaddexp(one_log_u, -top)  # e^(−ux) and the tail both decay, so their rates add
            edges = _edges_around_bends(centre, top, order)
            knots = panel_points(edges)
            means = self._mean_joint_tail(one_log_u, centre, knots.ravel(), order)
            tail, slope = means.reshape(2, *knots.shape)

            log_y = log_nodes - np.logaddexp(log_w[rows, None], -top)
            e = np.exp(log_w[rows, None] + log_y)
            chances = widths * e * np.exp(-e)
            joint_tail[rows] = np.vecdot(through(edges, tail)(log_y), chances)
            tau[rows] = -np.vecdot(through(edges, slope)(log_y, 1), chances)  # the slope's own, in log w
        psi_apart = self.marginal.laplace(log_u)[0] + self.marginal.laplace(log_w)[0]
        return psi_apart - joint_tail, tau
