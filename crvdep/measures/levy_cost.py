"""W*² from a Lévy measure to one on the diagonal: a step across to the diagonal, and a step along it."""

import math

import numpy as np

from ..core.estimate import AccuracyError, Estimate, average, clamp, scaled
from ..marginals.base import Marginal
from ..models.base import Model, replicates
from ..models.cloud import Cloud
from ..models.validation import formula_error
from ..numerics.refinement import refine
from .diagonal import atomic_gap, quick_gap, smooth_gap

_NEAR_DIAGONAL = 1e-3  # of d·M₂: at a lower cost the terms of `quick_gap` cancel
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
    total, tolerance = model.d * model.marginal.m2, max(model.tolerance, 10 * model.marginal.table.rtol)
    if target:
        total, tolerance = max(total, model.d * target.m2), max(tolerance, 10 * target.table.rtol)
    atol = min(20 * tolerance, max(tolerance, 2e-11)) * math.sqrt((total if target else across) * total)
    gap = None
    if model.marginal.smooth and r == math.inf and across > _NEAR_DIAGONAL * total and not target:
        gap = quick_gap(model, atol / model.d)
    if gap is None:
        gap = smooth_gap(model, atol / model.d, r, log_cut, target.table if target else None)
    cost = across + model.d * gap
    return Estimate(
        cost, model.d * gap.error + 2 * tolerance * math.sqrt(cost * total) + formula_error(model) * total
    )


def sampled_cost(model: Model, clouds: list[Cloud], target: Marginal, r: float = math.inf) -> Estimate:
    """Both steps for the jumps of largest sum up to mass r, with ρ replaced by weighted points."""

    def of(cloud: Cloud) -> Estimate:
        points, masses = cloud.largest(r) if r < math.inf else cloud
        along = scaled(atomic_gap(points.mean(axis=1), masses, target.table, r), model.d)
        return Estimate(model.d * float(masses @ points.var(axis=1)) + along, along.error)

    apart = average([of(cloud) for cloud in clouds])
    # Noise adds to a cost, and less so in the pooled points. The difference measures that bias.
    points, masses = map(np.concatenate, zip(*clouds, strict=True))
    pooled = of(Cloud(points, masses / len(clouds)))
    return Estimate(pooled, apart.error + abs(apart - pooled))


def _by_sampling(model: Model, target: Marginal) -> Estimate:
    total = (model.d - 1) * max(model.marginal.m2, target.m2)
    found = refine(
        lambda size: sampled_cost(model, replicates(model, size), target),
        (2**12, 2**14, 2**16),
        lambda cost: _SAMPLED_GOAL * math.sqrt(max(cost, 1e-6 * total) * total),
    )
    if found.error > _SAMPLED_LIMIT * total:
        raise AccuracyError(
            f"the sampled jumps of {model} are too noisy; give it tail_of_sum and cross_moment"
        )
    return found.value


def cost(model: Model, target: Marginal | None = None) -> Estimate:
    """W*² to the exchangeable measure with the marginal `target`, by default the model's own."""
    if target is not None and target.table is model.marginal.table:
        target = None
    if model.sampled:
        return _by_sampling(model, target or model.marginal)
    across = (model.d - 1) * model.spread()
    if across <= 0 and target is None:
        unit = model.d * model.marginal.m2
        return clamp(
            Estimate(across, unit * formula_error(model)), 0, math.inf, "the cost across the diagonal"
        )
    if (atoms := model.mean_jumps()) is not None:
        along = scaled(atomic_gap(*atoms, (target or model.marginal).table), model.d)
        return Estimate(across + along, along.error + model.d * model.marginal.m2 * formula_error(model))
    return smooth_cost(model, across, target=target)
