"""W*² from a Lévy measure to one on the diagonal: a step across to the diagonal, and a step along it.

    W*² = (d − 1)(M₂ − M₁₁) + d ∫ (U₊⁻¹(t)/d − U⁻¹(t))² dt

The first step takes each jump to the mean of its coordinates. The integral is the gap of `diagonal.py`.
"""

import math

import numpy as np

from ..core.estimate import AccuracyError, Estimate, average, clamp, scaled
from ..marginals.base import Marginal
from ..models.base import Model, replicates
from ..models.cloud import Cloud
from ..models.validation import formula_error
from .diagonal import atomic_gap, quick_gap, smooth_gap

_NEAR_DIAGONAL = 1e-3  # of d·M₂: at a lower cost the terms of `quick_gap` cancel
_QUADRATURE_GOAL = 2e-11  # keeps an index within 1e-10
_CLOUD_SIZES = (2**12, 2**14, 2**16)  # each at least halves the noise of the last
_SAMPLED_GOAL = 8e-4  # keeps both definitions of a sampled index within 1e-3
_SAMPLED_LIMIT = 0.01  # with fewer than two digits, a sampled cost is refused


def smooth_cost(
    model: Model,
    across: float,
    r: float = math.inf,
    log_cut: float = -math.inf,
    target: Marginal | None = None,
) -> Estimate:
    """The cost `across` of the first step, plus that of the second by quadrature."""
    d = model.d
    scale = d * model.marginal.m2
    tolerance = max(model.tolerance, 10 * model.marginal.table.rtol)
    if target:
        scale = max(scale, d * target.m2)
        tolerance = max(tolerance, 10 * target.table.rtol)

    # The accuracy is meant for W*, so a small square needs a small error.
    likely_cost = scale if target else across
    goal = min(20 * tolerance, max(tolerance, _QUADRATURE_GOAL))
    atol = goal * math.sqrt(likely_cost * scale) / d

    gap = None
    if model.marginal.smooth and r == math.inf and across > _NEAR_DIAGONAL * scale and not target:
        gap = quick_gap(model, atol)
    if gap is None:
        gap = smooth_gap(model, atol, r, log_cut, target.table if target else None)

    total = across + d * gap
    error_of_tails = 2 * tolerance * math.sqrt(total * scale)
    return Estimate(total, d * gap.error + error_of_tails + formula_error(model) * scale)


def sampled_cost(model: Model, clouds: list[Cloud], target: Marginal, r: float = math.inf) -> Estimate:
    """Both steps for the jumps of largest sum up to mass r, with ρ replaced by weighted points."""

    def cost_of(cloud: Cloud) -> Estimate:
        points, masses = cloud.largest(r) if r < math.inf else cloud
        means = points @ np.full(model.d, 1 / model.d)  # NumPy's own mean is slow along short rows
        across = float(np.sum(masses @ (points - means[:, None]) ** 2))
        gap = atomic_gap(means, masses, target.table, r)
        along = scaled(gap, model.d)
        return Estimate(across + along, along.error)

    separate = average([cost_of(cloud) for cloud in clouds])
    all_points = np.concatenate([cloud.points for cloud in clouds])
    all_masses = np.concatenate([cloud.masses for cloud in clouds])
    together = cost_of(Cloud(all_points, all_masses / len(clouds)))
    bias = abs(separate - together)  # noise adds to a cost, and less so in all the points together
    return Estimate(together, separate.error + bias)


def _by_sampling(model: Model, target: Marginal) -> Estimate:
    """The sampled cost, from clouds just large enough."""
    scale = (model.d - 1) * max(model.marginal.m2, target.m2)
    for size in _CLOUD_SIZES:
        value = sampled_cost(model, replicates(model, size), target)
        if value.error <= _SAMPLED_GOAL * math.sqrt(max(value, 1e-6 * scale) * scale):
            break
    if value.error > _SAMPLED_LIMIT * scale:
        raise AccuracyError(
            f"the sampled jumps of {model} are too noisy; give it tail_of_sum and cross_moment"
        )
    return value


def cost(model: Model, target: Marginal | None = None) -> Estimate:
    """W*² to the exchangeable measure with the marginal `target`, by default the model's own."""
    if target is not None and target.table is model.marginal.table:
        target = None
    marginal = target or model.marginal
    if model.sampled:
        return _by_sampling(model, marginal)

    across = (model.d - 1) * model.spread()
    error_of_formulas = model.d * model.marginal.m2 * formula_error(model)
    if across <= 0 and target is None:
        return clamp(Estimate(across, error_of_formulas), 0, math.inf, "the cost across the diagonal")

    atoms = model.mean_jumps()
    if atoms is None:
        return smooth_cost(model, across, target=target)
    along = scaled(atomic_gap(*atoms, marginal.table), model.d)
    return Estimate(across + along, along.error + error_of_formulas)
