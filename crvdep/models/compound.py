"""Compound random measures with gamma scores (Griffin and Leisen, 2017).

For a generalised gamma marginal of unit rate, the common jump J has the directing measure

    Γ(φ) / (Γ(φ + σ) Γ(1 − σ)) · J^(−1−σ) (1 − J)^(φ+σ−1) dJ    on (0, 1).

The tail of the summed jump comes by Mellin inversion of its moments,

    ∫ sᵖ ρ₊(ds) = Γ(dφ + p) Γ(φ) Γ(p − σ) / (Γ(dφ) Γ(φ + p) Γ(1 − σ)).
"""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arguments import POSITIVE, Range, store
from ..core.arrays import Array, Complex, Integers
from ..core.estimate import Estimate
from ..marginals.base import with_error
from ..marginals.gamma import Gamma, GeneralizedGamma, is_gamma
from ..numerics.logarithms import LOG_TINY, log, softplus
from ..numerics.mellin import mixed_gamma_tail
from ..numerics.quadrature import gauss_rows, graded, integrate_rows
from ..numerics.special import log_gamma_quantile, log_rising
from .base import Model
from .ties import tie_ratio_from

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

PHI = Range(1e-6, 1e8)

_MELLIN_REACH = 22  # up the line, Γ(p) falls like e^(−π|p|/2), which is 1e-15 here
_CONCENTRATED = 30  # above this φ the scores are so alike that they hardly slow that fall
_E_FOLDS = 40  # an integral stops where its integrand has fallen by this many, which is below rounding
_TIE_E_FOLDS = 30  # fewer will do for the six digits of a tie
_BEND_PANEL = 1.6  # a bend is about 1 wide in log J
_BEND_GROWTH = 2.2  # away from a bend the integrand is ever smoother
_TAIL_RTOL = 1e-11  # near the accuracy of SciPy's incomplete gamma function at large shapes


@dataclass(frozen=True, repr=False)
class Compound(Model):
    r"""Every group rescales the same jumps J by its own Gamma(φ, 1) scores.

    .. math::

        v = J \, (m_1, \dots, m_d), \qquad m_i \sim \mathrm{Gamma}(\varphi, 1)

    J comes from the directing measure :math:`u^{-1}(1-u)^{\varphi-1}du` on (0, 1), which makes the
    marginals gamma for every φ. A generalised gamma marginal has a directing measure of the same kind.

    Parameters
    ----------
    phi : float in [1e-6, 1e8]
        Near 0 the groups are independent; as it grows they become equal.
    d, a
        As for `Model`.
    marginal : Gamma or GeneralizedGamma

    Raises
    ------
    TypeError
        For any other marginal.

    See Also
    --------
    GeneralCompound : Any directing measure, and any scores.
    compound_k : The constant in the talk's bound.

    References
    ----------
    Griffin and Leisen (2017). Compound random measures and their use in Bayesian non-parametrics. Journal
    of the Royal Statistical Society B 79(2), 525–545.

    Examples
    --------
    >>> from crvdep import Compound, correlation
    >>> print(correlation(Compound(3, d=4)))  # φ/(φ + 1)
    0.75
    """

    phi: float
    marginal: GeneralizedGamma = field(default=Gamma(), kw_only=True)

    symmetric = True
    _tested = True
    bounds = (PHI.low, PHI.high)

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, phi=PHI.real("phi", self.phi))
        if not is_gamma(self.marginal):
            raise TypeError(
                f"marginal must be Gamma or GeneralizedGamma for Compound, got {self.marginal!r}: no "
                "directing measure is known for it. GeneralCompound takes the directing measure itself"
            )

    def tail_of_sum(self, s: Array) -> Array:
        phi = self.phi
        d = self.d
        sigma, rate = self.marginal.sigma, self.marginal.rate

        def log_moment(p: Complex) -> Complex:
            """log(∫ (s/d)ᵖ ρ₊(ds) / ∫ xᵖ ρ₁(dx))."""
            return log_rising(d * phi, p) - log_rising(phi, p)

        # The sum of many scores is a narrow law, whose transform is wide.
        extra = 5 * math.sqrt((d - 1) * phi) / (1 + phi / 8) if phi < _CONCENTRATED else 4
        tail = mixed_gamma_tail(log_moment, sigma, s * (rate / d), _MELLIN_REACH + extra)
        return np.maximum(tail, 0.0) * (rate**sigma / math.gamma(1 - sigma))

    def _log_directing(self, y: Array) -> tuple[Array, Array]:
        """log J and the log-mass per unit of y = log((1 − J)/J), which has no singular end."""
        phi = self.phi
        sigma, rate = self.marginal.sigma, self.marginal.rate
        bend = softplus(-np.abs(y))  # log J and log(1 − J) both lie so far below their asymptotes
        log_j = -np.maximum(y, 0) - bend
        constant = sigma * math.log(rate / phi) - log_rising(phi, sigma) - math.lgamma(1 - sigma)
        log_mass = constant - sigma * log_j + (phi + sigma) * (np.minimum(y, 0) - bend)
        return log_j - math.log(rate), log_mass

    def _directing_edges(self) -> Array:
        """Panel edges in y around the point where the directing measure fades."""
        shape = self.phi + self.marginal.sigma
        return math.log1p(shape) + np.r_[-graded(1, _E_FOLDS / min(shape, 1) + 25), graded(1, _TIE_E_FOLDS)]

    def sum_tail(self, s: ArrayLike) -> Estimate | Array:
        # The defining integral of P(Σmᵢ > s/J): slower than the transform, but right in the far tails too.
        s = POSITIVE.array("s", s)
        log_s = np.log(s).ravel()
        shape = self.d * self.phi  # of the sum of the scores

        def integrand(y: Array, row: Integers) -> Array:
            log_j, log_mass = self._log_directing(y)
            ratio = np.exp(np.minimum(log_s[row] - log_j, -LOG_TINY))
            return np.exp(log_mass + log(special.gammaincc(shape, ratio)))

        # That chance falls to 0 where s/J passes the mean of the sum.
        y_of_step = math.log1p(shape) - math.log(self.marginal.rate) - log_s
        around_step = y_of_step[:, None] + np.r_[-graded(1, _E_FOLDS), graded(1, 8)]
        edges = np.c_[around_step, np.tile(self._directing_edges(), (len(log_s), 1))]
        tail = integrate_rows(integrand, edges, rtol=_TAIL_RTOL)[0]
        return with_error(tail.reshape(s.shape), 100 * _TAIL_RTOL)

    def cross_moment(self, i: int, j: int) -> float:
        return self.marginal.m2 * self.phi / (self.phi + 1)

    def spread(self) -> float:
        return self.marginal.m2 / (self.phi + 1)

    def off_diagonal(self, cut: float) -> float:
        # Given its sum, a jump splits as Dirichlet(φ, …, φ), whatever that sum is.
        squares = self._moment_of_sum(2, cut, atol=5e-15 * self.d**2 * self.marginal.m2)
        return squares * (self.d - 1) / (self.d * (self.d * self.phi + 1))

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        # Given its jump x, the leader's score is bx + Gamma(φ + σ). That fixes J.
        log_gamma_part = log_gamma_quantile(self.phi + self.marginal.sigma, u[:, 0])
        log_j = log_x - np.logaddexp(log_x + math.log(self.marginal.rate), log_gamma_part)
        return log_j[:, None] + log_gamma_quantile(self.phi, u[:, 1:])

    def latent(self) -> "Latent":
        from ..posterior.latent.families import compound_latent

        return compound_latent(self.phi, self.marginal.sigma, self.marginal.rate)

    def tie_ratio(self, i: int, j: int) -> Estimate:
        return tie_ratio_from(self._pair_laplace, self.marginal, self.a)

    def _pair_laplace(self, log_u: Array, log_w: Array, order: int) -> tuple[Array, Array]:
        row, y, weights = gauss_rows(self._pair_edges(log_u, log_w), order + 1)
        # Given J the groups are independent, each with the Laplace transform (1 + uJ)^(−φ).
        log_j, log_mass = self._log_directing(y)
        log_uj, log_wj = log_u[row] + log_j, log_w[row] + log_j
        load = softplus(log_uj) + softplus(log_wj)
        psi = np.exp(log_mass + log(-np.expm1(-self.phi * load)))
        tau = self.phi**2 * np.exp(log_mass + log_uj + log_wj - (self.phi + 1) * load)
        return np.bincount(row, weights * psi).astype(float), np.bincount(row, weights * tau).astype(float)

    def _pair_edges(self, log_u: Array, log_w: Array) -> Array:
        """A row of edges in y for each u ≥ w, which widen from each of three bends until they meet.

        From the top, the bends are where uJφ passes 1, where wJφ does, and where the directing measure fades.
        """
        log_loads = np.c_[log_w, log_u] - math.log(self.marginal.rate)
        bends = math.log1p(self.phi) + np.pad(log_loads.clip(0), ((0, 0), (1, 0)))
        lowest = np.full(len(bends), self._directing_edges().min())
        highest = bends[:, -1] + _TIE_E_FOLDS / (1 - self.marginal.sigma)
        walls = np.c_[lowest, (bends[:, 1:] + bends[:, :-1]) / 2, highest]
        offsets = graded(_BEND_PANEL, np.ptp(walls), _BEND_GROWTH)
        edges = bends + np.r_[-offsets, offsets][:, None, None]
        return np.hstack(edges.clip(walls[:, :-1], walls[:, 1:]))
