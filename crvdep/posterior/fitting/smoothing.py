"""The posterior of the index from weighted points, by a kernel estimate in its normal score.

There the prior is normal, and each candidate's posterior nearly so. The points are drawn toward their mean
by as much as the kernel spreads them, so that the smoothing keeps the variance.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from ...models.base import Model
from ...numerics.arguments import store
from ...numerics.estimate import Array, Estimate
from ...numerics.special import log
from ..index import IndexPosterior
from .average import Member, replicate_error
from .candidate import REPLICATES, Particles, effective
from .pool import TAILS
from .prior import from_score, to_score

_GRID = np.linspace(-7, 7, 141)  # in a candidate's standard deviations
_BANDWIDTH = 1.06  # Silverman's factor
_BROAD = 0.7  # two posterior standard deviations of the score, from which the ends get one cell each
_END, _END_MASS = 1.5, 0.02  # such a cell lies beyond this score, and holds at most this mass
_UNSEEN = 1e-6  # a weight below which a candidate gets no grid of its own


def _kernels(scores: Array, particles: Particles, factor: float) -> tuple[Array, float]:
    """Their centres and their width."""
    weights = special.softmax(particles.log_weights)
    mean = weights @ scores
    sd = math.sqrt(weights @ (scores - mean) ** 2) + 1e-9
    share = factor * min(_BANDWIDTH * effective(particles.log_weights) ** -0.2, 1)
    return mean + (scores - mean) * math.sqrt(1 - share**2), share * sd


def index_posterior_of(
    members: Sequence[Member], log_count: float, model: Model, miss: float
) -> IndexPosterior:
    """There are e^`log_count` equally likely candidates, and `miss` is the error of their indices."""
    prior = members[0].candidate.prior
    ends = np.array([member.candidate.prior.reach for member in members])
    law, reach = prior.law, (ends.min(), ends.max())
    each = [member.candidate.particles for member in members]
    total = special.logsumexp([own.log_evidence for own in each])
    weights = np.exp(np.concatenate([own.log_weights for own in each]) - total)
    replicate = np.concatenate([own.replicate for own in each])
    indices = [np.array([point.index for point in own.points]) for own in each]
    scores = [to_score(law, reach, own) for own in indices]

    def error(values: Array) -> Any:
        """Of the weighted mean of values, with a row for each point."""
        deviations = (values - weights @ values).T * weights
        return replicate_error(
            np.array([deviations[..., replicate == k].sum(axis=-1) for k in range(REPLICATES)])
        )

    def standardised(grid: Array, factor: float) -> tuple[Array, Array]:
        centres, widths = zip(
            *(_kernels(*own, factor) for own in zip(scores, each, strict=True)), strict=True
        )
        width = np.repeat(widths, [len(own) for own in each])[:, None]
        return (grid - np.concatenate(centres)[:, None]) / width, width

    grids = []
    for own, particles in zip(scores, each, strict=True):
        if particles.log_evidence - total > math.log(_UNSEEN):
            shares = special.softmax(particles.log_weights)
            grids.append(shares @ own + _GRID * (math.sqrt(shares @ (own - shares @ own) ** 2) + 1e-9))
    grid = np.sort(np.concatenate(grids))
    grid = np.r_[grid[:: math.ceil(len(grids) / 3)], grid[-1]]
    edges, first = np.unique(from_score(law, reach, grid), return_index=True)
    inside = (reach[0] < edges) & (edges < reach[1])
    edges, grid = edges[inside], grid[first][inside]

    # Near an end of its scale the evidence is nearly constant, and the points are few. So one cell serves.
    rough = weights @ special.ndtr(standardised(grid, 1)[0])
    if np.ptp(np.interp([0.16, 0.84], rough, grid)) > _BROAD:
        kept = (np.abs(grid) < _END) | (np.where(grid < 0, rough, 1 - rough) > _END_MASS)
        edges, grid = edges[kept], grid[kept]

    z, width = standardised(grid, 1)
    below = special.ndtr(z)
    cdf = weights @ below
    sharper = weights @ special.ndtr(standardised(grid, 0.7)[0])
    mass = law.cdf(reach[1]) - law.cdf(reach[0])
    log_ratio = log(weights @ (np.exp(-(z**2) / 2) / width)).clip(-1e4) + grid**2 / 2 - math.log(mass)

    prior_ends = np.array([law.cdf(edges[0]) - law.cdf(reach[0]), law.sf(edges[-1]) - law.sf(reach[1])])
    at_ends = log(np.array([cdf[0], 1 - cdf[-1]]).clip(0) / prior_ends.clip(1e-300)).clip(-1e4)
    at_ends = np.minimum(at_ends, log_ratio[[0, -1]] + 1)

    index = np.concatenate(indices)
    mean = weights @ index
    sd = math.sqrt(weights @ (index - mean) ** 2)
    bias = sum(
        math.exp(own.log_evidence - total) * m.candidate.bias for own, m in zip(each, members, strict=True)
    )
    in_evidence = replicate_error(np.bincount(replicate, weights))
    in_cdf = error(below) + np.abs(cdf - sharper)
    posterior = IndexPosterior(
        Estimate(mean, error(index) + miss),
        Estimate(sd, error((index - mean) ** 2) / (2 * sd + 1e-300) + miss),
        Estimate(total - log_count, in_evidence + bias),
        model,
        float(min(in_cdf.max(initial=0), 1)),
        prior.curves[0].definition,
        _law=law,
        _index=np.r_[reach[0], edges, reach[1]],
        _cdf=np.r_[0, np.minimum(cdf, 1), 1],
        _log_ratio=np.r_[at_ends[0], log_ratio, at_ends[1]],
    )
    store(posterior, _tail_errors=np.interp(TAILS, cdf, in_cdf))
    return posterior


def interval_of(index: IndexPosterior) -> list[Estimate]:
    """The central 95%. The error in the level of an end gives that in its value."""
    slack = getattr(index, "_tail_errors", index.error)
    below, ends, above = (index.ppf((TAILS + k * slack).clip(0.001, 0.999)) for k in (-1, 0, 1))
    return list(map(Estimate, ends, (above - below) / 2))
