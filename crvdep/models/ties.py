"""The chance that two observations from normalised measures tie, as an integral over Laplace variables.

With ψ(u) = ∫ (1 − e^(−u·v)) ρ(dv) and τ_q(u) = ∫ v^q e^(−u·v) ρ(dv), it is

    a ∫ u τ₂(u) e^(−aψ(u)) du            within one group,
    a ∬ τ₁₁(u, w) e^(−aψ(u, w)) du dw    between two.

The second over the first is the correlation of the normalised measures.
"""

import math
from collections.abc import Callable

import numpy as np

from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate
from ..marginals.base import Marginal
from ..numerics.quadrature import gauss_panels, gauss_rows, graded, integrate
from ..numerics.refinement import refine

#: ψ(u, w) and u·w·τ₁₁(u, w) of two groups that can be swapped, from log u ≥ log w and an order of quadrature.
PairLaplace = Callable[[Array, Array, int], tuple[Array, Array]]

_E_FOLDS = 21  # the integrand is cut where e^(−aψ), or u, has fallen by this many
_CUT_ERROR = 2e-8  # what that loses
_ACCURACY = 1e-6  # promised for a normalised correlation
_ORDERS = (5, 6, 8, 11, 15)  # of Gauss's rule, tried until two agree
_EXPONENTS = (0.1, 1, 3, 6, 11, _E_FOLDS)  # a panel ends where aψ passes each, since e^(−aψ) falls fast
_BELOW_CENTRE = np.array([_E_FOLDS, 13, 7.5, 4, 1.7])  # there the integrand is nearly a power of u
_FIRST_PANEL = 1.5  # the width in log u of a bend
_PANEL_GROWTH = 2.3  # away from a bend the integrand is ever smoother
_BLOCK = 5  # values of u at a time, since each w of each may need an integral


def log_u_edges(marginal: Marginal, a: float) -> tuple[Array, Array]:
    """Panel edges in log u, up to where e^(−aψ) is negligible. Also those about the centre alone."""
    # The integrand bends where u times a typical jump, or times the mean total mass, reaches 1.
    centre = -math.log(max(marginal.m2 / marginal.m1, a * marginal.m1))
    trial = centre + np.r_[-8:0, graded(0.5, 1e12, 1.15)]
    trial = trial[trial * marginal.table.sigma < 300]  # ψ grows like u^σ, and must stay a float
    exponent = a * marginal.laplace(trial)[0]
    if exponent[-1] < _E_FOLDS:
        raise AccuracyError(f"a = {a:g} is too small for this marginal; simulate with sample_measure instead")
    levels = np.interp(_EXPONENTS, exponent, trial)
    about_centre = centre + np.r_[-_BELOW_CENTRE, graded(_FIRST_PANEL, levels[-1] - centre, _PANEL_GROWTH)]
    about_centre = about_centre[about_centre < levels[-1]]
    return np.union1d(about_centre, levels), about_centre


def tie_within(marginal: Marginal, a: float) -> Estimate:
    """a∫ u τ₂ e^(−aψ) du, for two observations from one group."""

    def integrand(log_u: Array) -> Array:
        psi, u2_tau = marginal.laplace(log_u)  # the second factor u comes from du = u d(log u)
        return a * u2_tau * np.exp(-a * psi)

    edges, _ = log_u_edges(marginal, a)
    return integrate(integrand, edges, rtol=1e-9)


def tie_ratio_from(pair_laplace: PairLaplace, marginal: Marginal, a: float, finer: int = 0) -> Estimate:
    """a∬ τ₁₁ e^(−aψ) du dw, for one observation from each group, over `tie_within`.

    `finer` raises the order in w, for a family to which more points with the same u cost little.
    """
    edges, about_centre = log_u_edges(marginal, a)
    within = tie_within(marginal, a)

    def ratio(order: int) -> float:
        # In the larger log u and the gap to the smaller: the integrand has a ridge where they are equal.
        larger, outer_weights = gauss_panels(edges, order)
        from_ridge = larger[:, None] - graded(_FIRST_PANEL, np.ptp(edges), _PANEL_GROWTH)
        from_centre = np.tile(about_centre, (len(larger), 1))
        inner_edges = np.c_[from_ridge, from_centre].clip(edges[0], larger[:, None])
        row, smaller, inner_weights = gauss_rows(inner_edges, order + finer)
        rule = np.array([larger[row], smaller, outer_weights[row] * inner_weights])
        between = 0.0
        for log_u, log_w, weights in np.split(rule, np.flatnonzero(np.diff(row // _BLOCK)) + 1, axis=1):
            psi, tau = pair_laplace(log_u, log_w, order)
            between += 2 * a * weights @ (tau * np.exp(-a * psi))
        return between / within

    found = refine(ratio, _ORDERS, lambda _: _ACCURACY - _CUT_ERROR, lambda new, old: abs(new - old))
    if not found.settled:
        raise AccuracyError("the chance of a tie did not converge; simulate with sample_measure instead")
    return Estimate(found.value, found.error + _CUT_ERROR)
