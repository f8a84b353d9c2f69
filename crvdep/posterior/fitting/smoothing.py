"""The posterior of the index from weighted points, by a kernel estimate in its normal score.

There the prior is normal, and each candidate's posterior nearly so. The points are drawn toward their mean
by as much as the kernel spreads them, so that the smoothing keeps the variance.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from ...core.arguments import store
from ...core.arrays import Array, Booleans
from ...core.estimate import Estimate
from ...models.base import Model
from ...numerics.logarithms import log
from ..index import NO_DENSITY, IndexPosterior
from ..stored import resampled
from .prior import FamilyPrior, from_score
from .weighted import TAILS, Weighted

_KERNELS = 200  # for each candidate
_GRID = np.linspace(-7, 7, 141)  # in a candidate's standard deviations
_LEVELS = np.array([TAILS[0], 0.2, 0.5, 0.8, TAILS[1]])  # at which the error is measured
_LEAST_WEIGHT = 1e-4  # a candidate with less gets no kernels
_BROAD = 0.7  # if two deviations of the posterior's score exceed this, each end gets one wide cell:
_END_SCORE = 1.5  # it lies beyond this score,
_END_MASS = 0.02  # and holds at most this mass


def pooled(parts: Sequence[Weighted]) -> Weighted:
    values, weights, replicate = map(np.concatenate, zip(*parts, strict=True))
    return Weighted(values, weights / weights.sum(), replicate)


def _kernels(part: Weighted, scores: Array, redundancy: float) -> Array:
    """One candidate's kernels: centres, widths and weights. In a chain, `redundancy` points count as one."""
    order = scores.argsort()
    centres = scores[order[resampled(log(part.weights[order]), _KERNELS)]]
    effective = part.weights.sum() ** 2 / (part.weights @ part.weights) / redundancy
    bandwidth = min(1.06 / effective**0.2, 1)  # Silverman's
    shrunk = centres.mean() + (centres - centres.mean()) * math.sqrt(1 - bandwidth**2)
    width = bandwidth * centres.std() + 1e-9
    return np.array(np.broadcast_arrays(shrunk, width, part.weights.sum() / _KERNELS))


def _in_end_cells(scores: Array, cdf: Array) -> Booleans:
    """Near an end of its scale the evidence is nearly constant, and the points few. So one cell serves."""
    two_deviations = np.ptp(np.interp([0.16, 0.84], cdf, scores))
    mass_beyond = np.where(scores < 0, cdf, 1 - cdf)
    return (two_deviations > _BROAD) & (np.abs(scores) >= _END_SCORE) & (mass_beyond <= _END_MASS)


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

    weighty = [part for part in parts if part.weights.sum() > _LEAST_WEIGHT]
    kernels = [_kernels(part, score(part.values), redundancy) for part in weighty]
    centre, width, weight = np.hstack(kernels)
    weight /= weight.sum()
    # Each candidate brings a grid of scores about its own posterior. Of them all, two grids' worth stay.
    grids = [centres.mean() + math.hypot(centres.std(), widths[0]) * _GRID for centres, widths, _ in kernels]
    grid = np.sort(grids, axis=None)[:: math.ceil(len(grids) / 2)]
    edges, distinct = np.unique(from_score(law, (low, high), grid), return_index=True)
    grid = grid[distinct]
    z = (grid[:, None] - centre) / width
    cdf = np.minimum(special.ndtr(z) @ weight, 1)
    density = np.exp(-(z**2).clip(max=1400) / 2) @ (weight / width)  # times √(2π), and short of underflow

    kept = (low < edges) & (edges < high) & ~_in_end_cells(grid, cdf)
    edges, grid, cdf, density = edges[kept], grid[kept], cdf[kept], density[kept]

    # The ratio of the posterior to the prior: of their densities at the edges, where the prior's is normal,
    in_reach = law.cdf(high) - law.cdf(low)  # the ratio is to the whole prior, not the truncated one
    log_ratio = log(density).clip(NO_DENSITY) + grid**2 / 2 - math.log(in_reach)
    # and of their masses in the two end cells.
    posterior_masses = np.array([cdf[0], 1 - cdf[-1]])
    prior_masses = np.array([law.cdf(edges[0]) - law.cdf(low), law.sf(edges[-1]) - law.sf(high)])
    in_end_cells = log(posterior_masses / prior_masses.clip(1e-300)).clip(NO_DENSITY)
    at_low, at_high = np.minimum(in_end_cells, log_ratio[[0, -1]])  # so that no end is a false peak

    # The error of the distribution is its noise, and its gap from that of the points themselves.
    indices = pooled(parts)
    unsmoothed, noise = indices.of(indices.values[:, None] <= np.interp(_LEVELS, cdf, edges)).mean()
    errors = noise + np.abs(unsmoothed - _LEVELS)
    mean, sd = (Estimate(float(x), float(error) + miss) for x, error in (indices.mean(), indices.sd()))
    posterior = IndexPosterior(
        mean,
        sd,
        log_evidence,
        model,
        error=min(errors.max(), 1),
        definition=priors[0].curves[0].definition,
        _law=law,
        _index=np.r_[low, edges, high],
        _cdf=np.r_[0, cdf, 1],
        _log_ratio=np.r_[at_low, log_ratio, at_high],
    )
    store(posterior, _tail_errors=errors[[0, -1]])
    return posterior


def interval_of(index: IndexPosterior) -> list[Estimate]:
    """The central 95%. The error in the level of an end gives that in its value."""
    slack = getattr(index, "_tail_errors", index.error)
    below, ends, above = (index.ppf((TAILS + k * slack).clip(0.001, 0.999)) for k in (-1, 0, 1))
    return list(map(Estimate, ends, (above - below) / 2))
