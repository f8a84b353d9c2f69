"""Correlation between two groups, of the measures and of the normalised measures."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.arguments import Range
from ..core.estimate import AccuracyError, Estimate, average, clamp, scaled
from ..marginals.base import Marginal
from ..models.base import Model, checked
from ..models.ties import log_u_edges, tie_within
from ..models.validation import formula_error
from ..numerics.laws import REPLICATES, sobol

# The sampled chance of a tie.
_STEP = 0.5  # in log u: the integrand is smooth, so the rule's error is far below the noise
_MOST_NODES = 600  # on each axis; the work grows as the square
_CLOUD_SIZE = 2**13  # the points in each replicate
_LOG_LEAST_LOAD = -8  # a jump v is left out if log(uv) is below this at every u
_LOG_MOST_LOAD = 6  # beyond this log(uv), e^(−uv) is as good as 0


def _pair(model: Model, groups: Sequence[int]) -> tuple[int, int]:
    allowed = Range(0, checked(model).d - 1)
    pair = allowed.array("groups", groups, whole=True)
    if pair.shape != (2,) or pair[0] == pair[1]:
        raise ValueError(f"groups must be two different integers in {allowed}, got {groups}")
    return int(pair[0]), int(pair[1])


def correlation(model: Model, groups: Sequence[int] = (0, 1)) -> Estimate:
    r"""The correlation of :math:`\mu_i(A)` and :math:`\mu_j(A)`, which depends neither on the set nor on a.

    .. math::

        \frac{1}{M_2} \int v_i v_j \, \rho(dv), \qquad M_2 = \int x^2 \rho_1(dx)

    Parameters
    ----------
    model : Model
    groups : (int, int)
        Two different groups, numbered from 0.

    Returns
    -------
    Estimate
        In [0, 1].

    See Also
    --------
    normalized_correlation : The same for random probabilities.
    wid : One number for all the groups.

    Examples
    --------
    >>> from crvdep import Compound, correlation
    >>> print(correlation(Compound(3)))
    0.75
    """
    i, j = _pair(model, groups)
    cross = model.cross_moment(i, j)
    m2 = model.marginal.m2
    error = model.tolerance * (cross != 0) + formula_error(model) + getattr(cross, "error", 0) / m2
    return clamp(Estimate(cross / m2, error), 0, 1, "the correlation")


def require_normalizable(marginal: Marginal) -> None:
    if marginal.table.mass < math.inf:
        raise ValueError(
            f"model must have infinitely many jumps to be normalised, but its marginal has mass "
            f"{marginal.table.mass:g}: with positive probability a group has no jump at all"
        )


def _tie_by_cloud(model: Model, i: int, j: int, seed: int) -> Estimate:
    """The chance that draws from groups i and j tie, a∬ τ₁₁ e^(−aψ) du dw.

    It is summed by the trapezoid rule in log u and log w, with ρ replaced by weighted points.
    """
    edges, _ = log_u_edges(model.marginal, model.a)
    log_u = np.arange(edges[0], edges[-1], _STEP)
    if len(log_u) > _MOST_NODES:
        raise AccuracyError(f"a = {model.a:g} is too small for a sampled route; simulate with sample_measure")

    series = model.series()
    depth = series.depth(_LOG_LEAST_LOAD - log_u[-1])
    log_v, masses = series.log_cloud(sobol(_CLOUD_SIZE, model.d + 1, seed), depth)
    # x = u·vᵢ and y = w·vⱼ, with a row for each node and a column for each jump.
    x = np.exp(np.minimum(log_u[:, None] + log_v[:, i], _LOG_MOST_LOAD))
    y = np.exp(np.minimum(log_u[:, None] + log_v[:, j], _LOG_MOST_LOAD))

    # ψ(u, w) = ψ(u) + ψ(w) − ∫(1 − e⁻ˣ)(1 − e⁻ʸ) ρ, of which only the last term is sampled.
    marginal_psi = model.marginal.laplace(log_u)[0]
    overlap = (np.expm1(-x) * masses) @ np.expm1(-y).T
    psi = marginal_psi[:, None] + marginal_psi - overlap
    psi = np.maximum(psi, np.maximum.outer(marginal_psi, marginal_psi))  # which noise could break

    tau = (x * np.exp(-x) * masses) @ (y * np.exp(-y)).T  # times the Jacobian uw
    total = float(np.sum(tau * np.exp(-model.a * psi)))
    return Estimate(model.a * total * _STEP**2)


def normalized_correlation(model: Model, groups: Sequence[int] = (0, 1)) -> Estimate:
    r"""The correlation of the random probabilities :math:`P_i(A)` and :math:`P_j(A)`.

    .. math::

        \Pr(X = Y) \,/\, \Pr(X = X')

    Here X and X′ are drawn from :math:`P_i`, and Y from :math:`P_j`. The ratio does not depend on the set
    but, unlike `correlation` and `wid`, it moves with `a`.

    Parameters
    ----------
    model : Model
    groups : (int, int)
        Two different groups, numbered from 0.

    Returns
    -------
    Estimate
        Right to 1e-6 by quadrature. For `GeneralCompound`, `FromDensity` and your own subclass it is
        sampled, to about 2e-3; see its `.error`.

    Raises
    ------
    ValueError
        If the model has finitely many jumps, so that it cannot be normalised.
    AccuracyError
        If `a` is too small for a sampled route.

    See Also
    --------
    correlation : The same before normalising.

    References
    ----------
    Lijoi, Nipoti and Prünster (2014). Bayesian inference with dependent normalized completely random
    measures. Bernoulli 20, 1260–1291.

    Examples
    --------
    >>> from crvdep import Compound, normalized_correlation
    >>> round(normalized_correlation(Compound(1)), 5)
    0.75364
    """
    i, j = _pair(model, groups)
    require_normalizable(model.marginal)
    linear = correlation(model, groups)
    if linear in (0, 1):  # independent or equal measures stay so when normalised
        return Estimate(linear, linear.error + model.tolerance)
    ratio = model.tie_ratio(i, j)
    if ratio is None:
        between = average([_tie_by_cloud(model, i, j, seed) for seed in range(REPLICATES)])
        ratio = scaled(between, 1 / tie_within(model.marginal, model.a))
    error = getattr(ratio, "error", model.tolerance) + formula_error(model)
    return clamp(Estimate(ratio, error), 0, 1, "the normalised correlation")
