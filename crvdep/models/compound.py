"""Compound random measures with gamma scores (Griffin and Leisen, 2017)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import special

from ..marginals.gamma import Gamma, GeneralizedGamma
from ..numerics.arguments import Range, store
from ..numerics.counts import Counts, Rates, count_edges, gamma_kernel, mixture
from ..numerics.estimate import Array
from ..numerics.mellin import invert_mellin
from ..numerics.quadrature import Rows, gauss_panels, graded, integrate, integrate_rows
from ..numerics.special import log, log_gamma_quantile, log_rising, softplus
from .base import Model

PHI = Range(1e-6, 1e8)


@dataclass(frozen=True, repr=False)
class Compound(Model):
    r"""Every group rescales the same jumps J by its own Gamma(φ, 1) scores.

    J comes from the directing measure :math:`u^{-1}(1-u)^{\phi-1}du` on (0, 1), which makes the
    marginals gamma for every φ. A generalised gamma marginal has a directing measure of the same
    kind; for any other, use `GeneralCompound`.

    Parameters
    ----------
    phi : float in [1e-6, 1e8]
        Near 0 the groups are independent; as it grows they become equal.

    Examples
    --------
    >>> Compound(2, d=3)
    Compound(phi=2.0, d=3)
    """

    phi: float
    marginal: GeneralizedGamma = field(default=Gamma(), kw_only=True)

    symmetric = True
    bounds = (PHI.low, PHI.high)

    def __post_init__(self) -> None:
        super().__post_init__()
        store(self, phi=PHI.real("phi", self.phi))
        if not isinstance(self.marginal, GeneralizedGamma):
            raise TypeError(
                f"marginal must be Gamma or GeneralizedGamma for Compound, got {self.marginal!r}: no "
                "directing measure is known for it. GeneralCompound takes the directing measure itself"
            )

    def tail_of_sum(self, s: Array) -> Array:
        phi, d, sigma, rate = self.phi, self.d, self.marginal.sigma, self.marginal.rate

        def log_transform(p: Any) -> Any:
            """log(∫ (s/d)ᵖ ρ₊(ds) / p) at unit rate."""
            return log_rising(d * phi, p) - log_rising(phi, p) + special.loggamma(p - sigma) - np.log(p)

        reach = 22 + (5 * math.sqrt((d - 1) * phi) / (1 + phi / 8) if phi < 30 else 4)
        tail = invert_mellin(log_transform, 1 + sigma, rate * s / d, reach)
        return np.maximum(tail, 0) * rate**sigma / math.gamma(1 - sigma)

    def _log_directing(self, y: Array) -> tuple[Array, Array]:
        """log J and the log-mass per unit of y = log((1 − J)/J), which has no singular end."""
        phi, sigma, rate = self.phi, self.marginal.sigma, self.marginal.rate
        log_j = -softplus(y)
        constant = sigma * math.log(rate / phi) - log_rising(phi, sigma) - math.lgamma(1 - sigma)
        return log_j - math.log(rate), constant - sigma * log_j - (phi + sigma) * softplus(-y)

    def _directing_edges(self) -> Array:
        """Panel edges in y around the point where the directing measure fades."""
        shape = self.phi + self.marginal.sigma
        return math.log1p(shape) + np.r_[-graded(1, 45 / min(shape, 1) + 20), graded(1, 32)]

    def _precise_sum_tail(self, s: Array) -> Array:
        # The defining integral: slower than the transform, but right in the far tails too.
        shape, log_s = self.d * self.phi, np.log(s).ravel()

        def integrand(y: Array, row: Rows) -> Array:
            log_j, log_mass = self._log_directing(y)
            ratio = np.exp(np.minimum(log_s[row] - log_j, 700))
            return np.exp(log_mass + log(special.gammaincc(shape, ratio)))

        reach = np.maximum(math.log1p(shape) - math.log(self.marginal.rate) - log_s, 1e-3)
        step = graded(1 / math.sqrt(1 + shape), 8)
        around = (reach + np.log(-np.expm1(-reach)))[:, None] + np.r_[-step, step]
        edges = np.c_[around, np.tile(self._directing_edges(), (len(log_s), 1))]
        return integrate_rows(integrand, edges, rtol=1e-11)[0].reshape(s.shape)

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

    def count_rates(self, counts: Counts) -> Rates:
        sigma, shape = self.marginal.sigma, self.phi + self.marginal.sigma
        start = -math.log1p(shape) - math.log1p(counts.exposure.sum() / self.marginal.rate)
        stop = math.log(2 * sum(counts.shape) + 50) - math.log1p(shape)
        edges = count_edges(counts, start, stop, 36 / (1 - sigma), 40 / min(shape, 1))
        minus_y, weights = gauss_panels(edges, counts.order)
        log_j, log_mass = self._log_directing(-minus_y)
        groups = zip(counts.exposure, counts.shape, strict=True)
        return mixture(
            log_mass + np.log(weights), [gamma_kernel(self.phi, log_j, *group) for group in groups]
        )

    def pair_laplace(
        self, log_u: Array, log_w: Array, groups: tuple[int, int], order: int
    ) -> tuple[Array, Array]:
        phi, sigma = self.phi, self.marginal.sigma
        shift = math.log1p(phi) - math.log(self.marginal.rate)
        reach = graded(1.6, np.abs(log_u).max() + 30 / (1 - sigma), 2.2)
        fixed = self._directing_edges()

        def integrals(log_u: Array, log_w: Array) -> Array:
            # Given J the groups are independent. The integrand bends where uJφ or wJφ passes 1.
            first, second = (np.maximum(x[:, None] + shift, math.log1p(phi)) for x in (log_u, log_w))
            middle, low = (first + second) / 2, (second + math.log1p(phi)) / 2
            edges = np.c_[
                np.maximum(first - reach, middle),
                np.minimum(first + reach, first + 30 / (1 - sigma)),
                np.minimum(second + reach, middle),
                np.maximum(second - reach, low),
                np.minimum(np.r_[fixed[fixed < math.log1p(phi)], math.log1p(phi) + reach], low),
            ]
            edges.sort()
            row, panel = np.nonzero(np.diff(edges))
            y, weights = gauss_panels(np.c_[edges[row, panel], edges[row, panel + 1]], order + 1)
            log_j, log_mass = self._log_directing(y)
            x1, x2 = log_u[row, None] + log_j, log_w[row, None] + log_j
            load = softplus(x1) + softplus(x2)
            psi = np.exp(log_mass + log(-np.expm1(-phi * load)))
            tau = phi**2 * np.exp(log_mass + x1 + x2 - (phi + 1) * load)
            return np.array([np.bincount(row, (f * weights).sum(axis=1)) for f in (psi, tau)])

        parts = [integrals(log_u[k : k + 500], log_w[k : k + 500]) for k in range(0, len(log_u), 500)]
        psi, tau = np.concatenate(parts, axis=1)
        return psi, tau
