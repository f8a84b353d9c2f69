"""The chance that two observations from normalised measures tie, as an integral over Laplace variables."""

import math
from collections.abc import Callable

import numpy as np

from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate
from ..marginals.base import Marginal
from ..numerics.quadrature import gauss_panels, graded, integrate
from ..numerics.refinement import refine

#: ψ(u, w) and u·w·τ₁₁(u, w) of two groups that can be swapped, from log u ≥ log w and an order of quadrature.
PairLaplace = Callable[[Array, Array, int], tuple[Array, Array]]

_E_FOLDS = 21  # the integrand is cut where e^(−aψ), or u, has fallen by this many
_CUT_ERROR = 2e-8  # what that loses
_ACCURACY = 1e-6


def log_u_edges(marginal: Marginal, a: float) -> tuple[Array, Array]:
    """Panel edges in log u: all of them up to where e^(−aψ) is negligible, and those near the start."""
    centre = -math.log(max(marginal.m2 / marginal.m1, a * marginal.m1))
    trial = centre + np.r_[-8:0, graded(0.5, 1e12, 1.15)]
    trial = trial[trial * marginal.table.sigma < 300]
    exponent = a * marginal.laplace(trial)[0]
    if exponent[-1] < _E_FOLDS:
        raise AccuracyError(f"a = {a:g} is too small for this marginal; simulate with sample_measure instead")
    levels = np.interp([0.1, 1, 3, 6, 11, _E_FOLDS], exponent, trial)
    start = centre + np.r_[-np.array([_E_FOLDS, 13, 7.5, 4, 1.7]), graded(1.5, levels[-1] - centre + 1, 2.3)]
    start = start[start < levels[-1]]
    return np.union1d(start, levels), start


def tie_within(marginal: Marginal, a: float) -> Estimate:
    """a∫ u τ₂ e^(−aψ) du, for two observations from one group."""

    def integrand(log_u: Array) -> Array:
        exponent, tau = marginal.laplace(log_u)
        return a * tau * np.exp(-a * exponent)

    return integrate(integrand, log_u_edges(marginal, a)[0], rtol=1e-9)


def tie_ratio_from(pair_laplace: PairLaplace, marginal: Marginal, a: float, finer: int = 0) -> Estimate:
    """a∬ τ₁₁ e^(−aψ) du dw, for one observation from each group, over `tie_within`.

    `finer` raises the order in w, for a family to which more points with the same u cost little.
    """
    (edges, start), within = log_u_edges(marginal, a), tie_within(marginal, a)

    def ratio(order: int) -> float:
        # In the larger log u and the gap to the smaller: the integrand has a ridge where they are equal.
        larger, outer = gauss_panels(edges, order)
        back = larger[:, None] - graded(1.5, edges[-1] - edges[0], 2.3)
        inner_edges = np.clip(np.c_[back, np.tile(start, (len(larger), 1))], edges[0], larger[:, None])
        smaller, inner = gauss_panels(np.sort(inner_edges), order + finer)
        row, column = np.nonzero(inner)
        psi, tau = pair_laplace(larger[row], smaller[row, column], order)
        return 2 * a * float((outer[row] * inner[row, column]) @ (tau * np.exp(-a * psi))) / within

    found = refine(
        ratio, (5, 6, 8, 11, 15), lambda _: _ACCURACY - _CUT_ERROR, lambda new, old: abs(new - old)
    )
    if not found.settled:
        raise AccuracyError("the chance of a tie did not converge; simulate with sample_measure instead")
    return Estimate(found.value, found.error + _CUT_ERROR)
