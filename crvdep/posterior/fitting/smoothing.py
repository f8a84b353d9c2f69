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
from ..index import IndexPosterior
from ..stored import resampled
from .prior import FamilyPrior, from_score
from .weighted import TAILS, Weighted

_KERNELS = 200  # for each candidate
_GRID = np.linspace(-7, 7, 141)  # in a candidate's standard deviations
_LEVELS = np.array([TAILS[0], 0.2, 0.5, 0.8, TAILS[1]])  # at which the error is measured
_NONE = -1e4  # the logarithm of no density; −∞ could not be interpolated
_BROAD = 0.7  # two posterior standard deviations of the score, from which the ends get one cell each
_END = 1.5, 0.02  # such a cell lies beyond this score, and holds at most this mass


def pooled(parts: Sequence[Weighted]) -> Weighted:
    values, weights, replicate = map(np.concatenate, zip(*parts, strict=True))
    return Weighted(values, weights / weights.sum(), replicate)


def _kernels(part: Weighted, scores: Array, redundancy: float) -> Array:
    """Their centres, widths and weights. So many of a Markov chain's points count as one."""
    order = scores.argsort()
    centres = scores[order[resampled(log(part.weights[order]), _KERNELS)]]
    effective = part.weights.sum() ** 2 / (part.weights @ part.weights) / redundancy
    bandwidth = min(1.06 / effective**0.2, 1)  # Silverman's
    shrunk = centres.mean() + (centres - centres.mean()) * math.sqrt(1 - bandwidth**2)
    return np.array(
        np.broadcast_arrays(shrunk, bandwidth * centres.std() + 1e-9, part.weights.sum() / _KERNELS)
    )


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
    low, high = min(own.reaches.min() for own in priors), max(own.reaches.max() for own in priors)

    def score(index: Array) -> Array:
        below, above = law.cdf(index) - law.cdf(low), law.sf(index) - law.sf(high)
        return np.sign(above - below) * special.ndtri(
            (np.minimum(below, above) / (below + above)).clip(1e-300)
        )

    kernels = [_kernels(own, score(own.values), redundancy) for own in parts if own.weights.sum() > 1e-4]
    centre, width, weight = np.hstack(kernels)
    grid = np.sort([x.mean() + math.hypot(x.std(), sd[0]) * _GRID for x, sd, _ in kernels], axis=None)
    edges, first = np.unique(
        from_score(law, (low, high), grid[:: math.ceil(len(kernels) / 2)]), return_index=True
    )
    grid = grid[:: math.ceil(len(kernels) / 2)][first]
    z = (grid[:, None] - centre) / width
    cdf = np.minimum(special.ndtr(z) @ weight / weight.sum(), 1)
    density = np.exp(-(z**2).clip(max=1400) / 2) @ (weight / width)
    # Near an end of its scale the evidence is nearly constant, and the points few. So one cell serves.
    at_an_end = (np.abs(grid) >= _END[0]) & (np.where(grid < 0, cdf, 1 - cdf) <= _END[1])
    kept = (
        (low < edges) & (edges < high) & ~(at_an_end & (np.ptp(np.interp([0.16, 0.84], cdf, grid)) > _BROAD))
    )
    edges, grid, cdf, density = edges[kept], grid[kept], cdf[kept], density[kept]

    # The ratio of the posterior's density to that of the whole law, at the edges and then at the two ends.
    log_ratio = log(density).clip(_NONE) + grid**2 / 2 - math.log(law.cdf(high) - law.cdf(low))
    prior_ends = np.array([law.cdf(edges[0]) - law.cdf(low), law.sf(edges[-1]) - law.sf(high)])
    at_ends = log(np.array([cdf[0], 1 - cdf[-1]]) / prior_ends.clip(1e-300)).clip(_NONE)
    at_low, at_high = np.minimum(at_ends, log_ratio[[0, -1]])

    indices = pooled(parts)
    unsmoothed, noise = indices.of(indices.values[:, None] <= np.interp(_LEVELS, cdf, edges)).mean()
    errors = noise + np.abs(unsmoothed - _LEVELS)
    mean, sd = (
        Estimate(float(value), float(error) + miss) for value, error in (indices.mean(), indices.sd())
    )
    cells = {
        "_index": np.r_[low, edges, high],
        "_cdf": np.r_[0, cdf, 1],
        "_log_ratio": np.r_[at_low, log_ratio, at_high],
    }
    definition = priors[0].curves[0].definition
    posterior = IndexPosterior(
        mean, sd, log_evidence, model, min(errors.max(), 1), definition, _law=law, **cells
    )
    store(posterior, _tail_errors=errors[[0, -1]])
    return posterior


def interval_of(index: IndexPosterior) -> list[Estimate]:
    """The central 95%. The error in the level of an end gives that in its value."""
    slack = getattr(index, "_tail_errors", index.error)
    below, ends, above = (index.ppf((TAILS + k * slack).clip(0.001, 0.999)) for k in (-1, 0, 1))
    return list(map(Estimate, ends, (above - below) / 2))
