"""The posterior of the index from weighted points, by a kernel estimate in its normal score.

There the prior is normal, and each candidate's posterior nearly so. The points are drawn toward their mean
by as much as the kernel spreads them, so that the smoothing keeps the variance.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from ...core.arguments import store
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...models.base import Model
from ...numerics.logarithms import log
from ..index import IndexPosterior, tabulated
from ..index_evidence import prior_mass
from ..numerics.importance import effective
from ..stored import resampled
from .prior import FamilyPrior, from_score
from .weighted import TAILS, Weighted

_KERNELS = 200  # for each candidate
_GRID = np.linspace(-7, 7, 141)  # in a candidate's standard deviations
_LEVELS = np.array([TAILS[0], 0.2, 0.5, 0.8, TAILS[1]])  # at which the error is measured
_LEAST_WEIGHT = 1e-4  # a candidate with less gets no kernels
_BROAD = 0.35  # if the deviation of the posterior's score exceeds this, each end gets one wide cell:
_END_SCORE = 1.5  # it lies beyond this score,
_END_MASS = 0.02  # and holds at most this mass


def combined(parts: Sequence[Weighted]) -> Weighted:
    values, weights, replicate = map(np.concatenate, zip(*parts, strict=True))
    return Weighted(values, weights / weights.sum(), replicate)


def _kernel_cdf(part: Weighted, redundancy: float, scores: Array) -> Array:
    """One candidate's mass below each score. In a chain, `redundancy` points count as one."""
    order = part.values.argsort()
    centres = part.values[order[resampled(log(part.weights[order]), _KERNELS)]]
    bandwidth = min(1.06 * (redundancy / effective(log(part.weights))) ** 0.2, 1)  # Silverman's
    shrunk = centres.mean() + (centres - centres.mean()) * math.sqrt(1 - bandwidth**2)
    width = bandwidth * centres.std() + 1e-9
    return special.ndtr((scores[:, None] - shrunk) / width).mean(axis=1) * part.weights.sum()


def smoothed(
    parts: Sequence[Weighted],
    priors: Sequence[FamilyPrior],
    log_evidence: Estimate | None,
    model: Model,
    miss: float,
    redundancy: float = 1.0,
) -> IndexPosterior:
    """`parts` has each candidate's indices, whose weights sum to 1 in all. `miss` is their error."""
    law = priors[0].law
    low = min(prior.reaches.min() for prior in priors)
    high = max(prior.reaches.max() for prior in priors)

    def score(index: Array) -> Array:
        """The inverse of `from_score`."""
        below, above = law.cdf(index) - law.cdf(low), law.sf(index) - law.sf(high)
        tail = np.minimum(below, above) / (below + above)
        return np.sign(above - below) * special.ndtri(tail.clip(1e-300))

    scored = [part.of(score(part.values)) for part in parts if part.weights.sum() > _LEAST_WEIGHT]
    # Each candidate brings a grid of scores about its own posterior. Of them all, two grids' worth stay.
    grids = [part.mean().value + part.sd().value * _GRID for part in scored]
    grid = np.sort(grids, axis=None)[:: math.ceil(len(grids) / 2)]
    cdf = np.sum([_kernel_cdf(part, redundancy, grid) for part in scored], axis=0)
    cdf /= sum(part.weights.sum() for part in scored)

    # Near an end of its scale the evidence is nearly constant, and the points few. So one cell serves.
    at_end = (np.abs(grid) >= _END_SCORE) & (np.where(grid < 0, cdf, 1 - cdf) <= _END_MASS)
    inner = ~at_end | (combined(scored).sd().value < _BROAD)
    edges, distinct = np.unique(
        np.r_[low, high, from_score(law, (low, high), grid[inner])], return_index=True
    )
    cdf = np.r_[0, 1, cdf[inner]][distinct]
    weights = np.diff(cdf).clip(0)
    log_ratio = log(weights / prior_mass(law, edges).clip(1e-300))

    # The error of the distribution is its noise, and its gap from that of the points themselves.
    indices = combined(parts)
    unsmoothed, noise = indices.of(indices.values[:, None] <= np.interp(_LEVELS, cdf, edges)).mean()
    errors = noise + np.abs(unsmoothed - _LEVELS)
    mean, sd = (Estimate(float(x), float(error) + miss) for x, error in (indices.mean(), indices.sd()))
    posterior = tabulated(
        law,
        edges,
        weights,
        log_ratio,
        mean=mean,
        sd=sd,
        log_evidence=log_evidence,
        model=model,
        error=min(errors.max(), 1),
        definition=priors[0].curves[0].definition,
    )
    store(posterior, _tail_errors=errors[[0, -1]])
    return posterior


def interval_of(index: IndexPosterior) -> list[Estimate]:
    """The central 95%. The error in the level of an end gives that in its value."""
    slack = getattr(index, "_tail_errors", index.error)
    below, ends, above = (index.ppf((TAILS + k * slack).clip(0.001, 0.999)) for k in (-1, 0, 1))
    return list(map(Estimate, ends, (above - below) / 2))
