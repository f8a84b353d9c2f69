"""Compound random measures with gamma scores (Griffin and Leisen, 2017)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arguments import POSITIVE, Range, store
from ..core.arrays import Array, Integers
from ..core.estimate import Estimate
from ..marginals.base import with_error
from ..marginals.counts import Counts, count_edges
from ..marginals.gamma import Gamma, GeneralizedGamma
from ..marginals.kernels import GammaKernel, Kernel
from ..numerics.logarithms import log, softplus
from ..numerics.mellin import mixed_gamma_tail
from ..numerics.quadrature import gauss_panels, graded, integrate, integrate_rows, sum_panels
from ..numerics.special import log_gamma_quantile, log_rising
from .base import Model
from .latent.base import Latent, Line, Nodes
from .ties import tie_ratio_from

PHI = Range(1e-6, 1e8)

_MELLIN_REACH = 22  # up the line, Γ(p) falls like e^(−π|p|/2), which is 1e-15 here
_CONCENTRATED = 30  # above this φ the scores are so alike that they hardly slow that fall
_E_FOLDS = 40  # an integral stops where its integrand has fallen by this many, which is below rounding
_TIE_E_FOLDS = 30  # fewer will do for the six digits of a tie
_BEND_PANEL, _BEND_GROWTH = 1.6, 2.2  # a bend is about 1 wide in log J, and panels widen away from it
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
    >>> from crvdep import correlation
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
        if type(self.marginal).density is not GeneralizedGamma.density:
            raise TypeError(
                f"marginal must be Gamma or GeneralizedGamma for Compound, got {self.marginal!r}: no "
                "directing measure is known for it. GeneralCompound takes the directing measure itself"
            )

    def tail_of_sum(self, s: Array) -> Array:
        phi, d, sigma, rate = self.phi, self.d, self.marginal.sigma, self.marginal.rate

        def log_moment(p: Any) -> Any:
            """log(∫ (s/d)ᵖ ρ₊(ds) / ∫ xᵖ ρ₁(dx))."""
            return log_rising(d * phi, p) - log_rising(phi, p)

        # The sum of many scores is a narrow law, whose transform is wide.
        extra = 5 * math.sqrt((d - 1) * phi) / (1 + phi / 8) if phi < _CONCENTRATED else 4
        tail = mixed_gamma_tail(log_moment, sigma, s * (rate / d), _MELLIN_REACH + extra)
        return np.maximum(tail, 0.0) * (rate**sigma / math.gamma(1 - sigma))

    def _log_directing(self, y: Array) -> tuple[Array, Array]:
        """log J and the log-mass per unit of y = log((1 − J)/J), which has no singular end."""
        phi, sigma, rate = self.phi, self.marginal.sigma, self.marginal.rate
        log_j = -softplus(y)
        constant = sigma * math.log(rate / phi) - log_rising(phi, sigma) - math.lgamma(1 - sigma)
        return log_j - math.log(rate), constant - sigma * log_j - (phi + sigma) * softplus(-y)

    def _directing_edges(self) -> Array:
        """Panel edges in y around the point where the directing measure fades."""
        shape = self.phi + self.marginal.sigma
        return math.log1p(shape) + np.r_[-graded(1, _E_FOLDS / min(shape, 1) + 25), graded(1, _TIE_E_FOLDS)]

    def sum_tail(self, s: ArrayLike) -> Any:
        # The defining integral: slower than the transform, but right in the far tails too.
        s = POSITIVE.array("s", s)
        shape, log_s = self.d * self.phi, np.log(s).ravel()

        def integrand(y: Array, row: Integers) -> Array:
            log_j, log_mass = self._log_directing(y)
            ratio = np.exp(np.minimum(log_s[row] - log_j, 700))
            return np.exp(log_mass + log(special.gammaincc(shape, ratio)))

        reach = np.maximum(math.log1p(shape) - math.log(self.marginal.rate) - log_s, 1e-3)
        step = graded(1 / math.sqrt(1 + shape), 8)
        around = (reach + np.log(-np.expm1(-reach)))[:, None] + np.r_[-step, step]
        edges = np.c_[around, np.tile(self._directing_edges(), (len(log_s), 1))]
        return with_error(
            integrate_rows(integrand, edges, rtol=_TAIL_RTOL)[0].reshape(s.shape), 100 * _TAIL_RTOL
        )

    def cross_moment(self, i: int, j: int) -> float:
        return self.marginal.m2 * self.phi / (self.phi + 1)

    def spread(self) -> float:
        return self.marginal.m2 / (self.phi + 1)

    def off_diagonal(self, cut: float) -> float:
        # Given its sum, a jump splits as Dirichlet(φ, …, φ), whatever that sum is.
        edges = np.maximum(math.log(cut), np.r_[-np.inf, self.marginal.table.landmarks + math.log(self.d)])
        atol = 1e-14 * self.d**2 * self.marginal.m2
        beyond = integrate(lambda t: 2 * np.exp(2 * t) * self.tail_of_sum(np.exp(t)), edges, atol=atol)
        squares = cut**2 * float(self.tail_of_sum(np.array(cut))) + beyond
        return squares * (self.d - 1) / (self.d * (self.d * self.phi + 1))

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        # Given its jump x, the leader's score is bx + Gamma(φ + σ). That fixes J.
        rest = log_gamma_quantile(self.phi + self.marginal.sigma, u[:, 0])
        log_j = log_x - np.logaddexp(log_x + math.log(self.marginal.rate), rest)
        return log_j[:, None] + log_gamma_quantile(self.phi, u[:, 1:])

    def latent(self) -> Latent:
        return Latent(self._nodes, lined=True)

    def _nodes(self, counts: Counts) -> Nodes:
        sigma, shape = self.marginal.sigma, self.phi + self.marginal.sigma
        log_e = log(counts.exposure / self.marginal.rate)
        start = -math.log1p(shape) - np.logaddexp.reduce(log_e + counts.slack, initial=0)
        # Events push J toward its greatest value only as far as the exposure does not explain them.
        push = counts.shape @ special.expit(counts.slack - log_e)
        stop = math.log(2 * push + 50) - math.log1p(shape)
        # However many the events, d scores leave log J an uncertainty of 1/√(dφ).
        most = min(counts.most, self.d * shape + 6)
        edges = count_edges(most, start, stop, _E_FOLDS / (1 - sigma), _E_FOLDS / min(shape, 1))

        def at(minus_y: Array) -> tuple[Array, Kernel]:
            log_j, log_mass = self._log_directing(-minus_y)
            return log_mass, GammaKernel(self.phi, log_j)

        return Line(*gauss_panels(edges, counts.order), at).nodes(self.d)

    def tie_ratio(self, i: int, j: int) -> Estimate:
        return tie_ratio_from(self._pair_laplace, self.marginal, self.a)

    def _pair_laplace(self, log_u: Array, log_w: Array, order: int) -> tuple[Array, Array]:
        phi, fade = self.phi, math.log1p(self.phi)

        def integrands(y: Array, row: Integers) -> list[Array]:
            # Given J the groups are independent.
            log_j, log_mass = self._log_directing(y)
            x1, x2 = log_u[row] + log_j, log_w[row] + log_j
            load = softplus(x1) + softplus(x2)
            psi = np.exp(log_mass + log(-np.expm1(-phi * load)))
            return [psi, phi**2 * np.exp(log_mass + x1 + x2 - (phi + 1) * load)]

        # The integrand bends where uJφ or wJφ passes 1, and where the directing measure fades.
        depth, fixed = _TIE_E_FOLDS / (1 - self.marginal.sigma), self._directing_edges()
        reach = graded(_BEND_PANEL, np.abs(log_u).max() + depth, _BEND_GROWTH)
        first, second = (
            fade + np.maximum(x[:, None] - math.log(self.marginal.rate), 0) for x in (log_u, log_w)
        )
        middle, low = (first + second) / 2, (second + fade) / 2
        edges = np.c_[
            np.maximum(first - reach, middle),
            np.minimum(first + reach, first + depth),
            np.minimum(second + reach, middle),
            np.maximum(second - reach, low),
            np.minimum(np.r_[fixed[fixed < fade], fade + reach], low),
        ]
        psi, tau = sum_panels(integrands, edges, order + 1, chunk=10_000)
        return psi, tau
