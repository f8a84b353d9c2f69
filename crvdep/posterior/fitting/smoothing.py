"""The posterior of the index from weighted points, by a kernel estimate in its normal score.

There the prior is normal, and each candidate's posterior nearly so. The points are drawn toward their mean
by as much as the kernel spreads them, so that the smoothing keeps the variance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arguments import store
from ...core.arrays import Array, Integers
from ...core.estimate import Estimate
from ...models.base import Model
from ...numerics.logarithms import log
from ..index import IndexPosterior
from .average import Member, replicate_error
from .candidate import REPLICATES
from .pool import TAILS
from .prior import FamilyPrior, from_score, to_score

_GRID = np.linspace(-7, 7, 141)  # in a candidate's standard deviations
_BANDWIDTH = 1.06  # Silverman's factor
_SHARPER = 0.7  # the change under this factor on the bandwidth shows its bias
_NONE = -1e4  # the logarithm of no density; −∞ could not be interpolated
_BROAD = 0.7  # two posterior standard deviations of the score, from which the ends get one cell each
_END = 1.5  # such a cell lies beyond this score,
_END_MASS = 0.02  # and holds at most this mass
_UNSEEN = 1e-6  # a weight below which a candidate gets no grid of its own


class WeightedIndices(NamedTuple):
    """A sample from the posterior within one family."""

    prior: FamilyPrior
    indices: Array
    log_weights: Array
    replicate: Integers
    #: The error in its log evidence that the replicates do not show.
    bias: float
    #: How many of its points count as one, since a Markov chain repeats itself.
    redundancy: float = 1.0


def weighted_indices(members: Sequence[Member]) -> list[WeightedIndices]:
    samples = []
    for _, _, own in members:
        indices = np.array([point.index for point in own.points])
        samples.append(
            WeightedIndices(own.prior, indices, own.log_weights, own.replicate, own.unsampled_error)
        )
    return samples


class _Indices:
    """Some of those samples, all in one row."""

    def __init__(self, each: Sequence[WeightedIndices]) -> None:
        self.law = each[0].prior.law
        ends = np.array([own.prior.reach for own in each])
        self.reach = ends.min(), ends.max()
        log_weights = np.concatenate([own.log_weights for own in each])
        self.log_total = float(special.logsumexp(log_weights))
        self.weights = np.exp(log_weights - self.log_total)
        self.replicate = np.concatenate([own.replicate for own in each])
        self.values = np.concatenate([own.indices for own in each])
        self.scores = to_score(self.law, self.reach, self.values)

        #: The candidate that each point belongs to; and of each candidate, what follows.
        self.owner = np.repeat(np.arange(len(each)), [len(own.indices) for own in each])
        self.shares = np.bincount(self.owner, self.weights)
        within = np.concatenate([special.softmax(own.log_weights) for own in each])
        self.means = np.bincount(self.owner, within * self.scores)
        self.sds = (
            np.sqrt(np.bincount(self.owner, within * (self.scores - self.means[self.owner]) ** 2)) + 1e-9
        )
        per_point = np.bincount(self.owner, within**2) * [own.redundancy for own in each]
        self.bandwidths = np.minimum(_BANDWIDTH * per_point**0.2, 1)

    def error(self, values: Array) -> Array:
        """That of the weighted mean of values, which have a row for each point."""
        deviations = (values - self.weights @ values).T * self.weights
        return replicate_error([deviations[..., self.replicate == k].sum(axis=-1) for k in range(REPLICATES)])

    def kernels(self, grid: Array, factor: float = 1.0) -> tuple[Array, Array]:
        """Each point's distribution function at these scores, and its density."""
        bandwidth = factor * self.bandwidths[self.owner]
        mean = self.means[self.owner]
        centre = mean + (self.scores - mean) * np.sqrt(1 - bandwidth**2)
        width = (bandwidth * self.sds[self.owner])[:, None]
        z = (grid - centre[:, None]) / width
        return special.ndtr(z), np.exp(-(z**2) / 2) / (width * math.sqrt(2 * math.pi))

    def grid(self) -> tuple[Array, Array]:
        """The edges of the cells within the reach, and their scores."""
        heavy = self.shares > _UNSEEN
        grid = np.sort((self.means[heavy, None] + self.sds[heavy, None] * _GRID).ravel())
        grid = np.r_[grid[:: math.ceil(heavy.sum() / 3)], grid[-1]]
        edges, first = np.unique(from_score(self.law, self.reach, grid), return_index=True)
        grid = grid[first]
        kept = (self.reach[0] < edges) & (edges < self.reach[1])
        # Near an end of its scale the evidence is nearly constant, and the points few. So one cell serves.
        cdf = self.weights @ self.kernels(grid)[0]
        if np.ptp(np.interp([0.16, 0.84], cdf, grid)) > _BROAD:
            beyond = np.where(grid < 0, cdf, 1 - cdf)
            kept &= (np.abs(grid) < _END) | (beyond > _END_MASS)
        return edges[kept], grid[kept]


def index_posterior_of(
    samples: Sequence[WeightedIndices], log_count: float | None, model: Model, miss: float
) -> IndexPosterior:
    """There are e^`log_count` equally likely candidates, or None if the weights hold no evidence.

    `miss` is the error of the indices.
    """
    points = _Indices(samples)
    law = points.law
    low, high = points.reach
    weights = points.weights
    mean = weights @ points.values
    squares = (points.values - mean) ** 2
    sd = math.sqrt(weights @ squares)
    bias = points.shares @ [sample.bias for sample in samples]
    noise = float(replicate_error(np.bincount(points.replicate, weights)))

    edges, grid = points.grid()
    below, density = points.kernels(grid)
    cdf = np.minimum(weights @ below, 1)
    smoothing = np.abs(cdf - weights @ points.kernels(grid, _SHARPER)[0])
    cdf_error = points.error(below) + smoothing

    # The ratio of the posterior's density to that of the whole law, at the edges and then at the two ends.
    log_prior = math.log(law.cdf(high) - law.cdf(low)) - (grid**2 + math.log(2 * math.pi)) / 2
    log_ratio = log(weights @ density).clip(_NONE) - log_prior
    prior_ends = np.array([law.cdf(edges[0]) - law.cdf(low), law.sf(edges[-1]) - law.sf(high)])
    at_ends = log(np.array([cdf[0], 1 - cdf[-1]]) / prior_ends.clip(1e-300)).clip(_NONE)
    first, last = np.minimum(at_ends, log_ratio[[0, -1]])

    posterior = IndexPosterior(
        Estimate(mean, float(points.error(points.values)) + miss),
        Estimate(sd, float(points.error(squares)) / (2 * sd + 1e-300) + miss),
        None if log_count is None else Estimate(points.log_total - log_count, float(noise + bias)),
        model,
        float(min(cdf_error.max(), 1)),
        samples[0].prior.curves[0].definition,
        _law=law,
        _index=np.r_[low, edges, high],
        _cdf=np.r_[0, cdf, 1],
        _log_ratio=np.r_[first, log_ratio, last],
    )
    store(posterior, _tail_errors=np.interp(TAILS, cdf, cdf_error))
    return posterior


def interval_of(index: IndexPosterior) -> list[Estimate]:
    """The central 95%. The error in the level of an end gives that in its value."""
    slack = getattr(index, "_tail_errors", index.error)
    below, ends, above = (index.ppf((TAILS + k * slack).clip(0.001, 0.999)) for k in (-1, 0, 1))
    return list(map(Estimate, ends, (above - below) / 2))
