"""ρ as a mixture: given a latent value x, the coordinates of a jump are independent.

    ρ(dv) = ∫ Π kᵢ(dvᵢ | x) ν(dx)

A quadrature rule for ν turns each integral that a posterior needs into a sum, over nodes, of products over
groups. Under exposures u, a jump brings the pattern of counts q at the rate u^q ∫ Π (vᵢ^qᵢ/qᵢ!) e^(−u·v) ρ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...marginals.base import Marginal
from ...numerics.laws import choose, poisson
from ...numerics.logarithms import log
from .counts import Counts, PatternRates, log_hit, mixture
from .events import Events
from .kernels import LOG_MOST_JUMPS, GammaKernel, Kernel

BLOCK = 2**20  # values in memory at a time
_CACHE_BLOCK = 2**16  # where a loop passes over the same values many times
_NEGLIGIBLE = -60  # a log-weight beside the largest; `exp` is slow where it underflows
_LOG_ZERO = -1e200  # stands for −∞ where that would give NaN, as in ∞ − ∞
#: A node with more jumps has sizes below the floor of a kernel, and would count them as far too large.
#: Up to σ = 0.95 such nodes hold under e⁻³⁰ of the mass.
_MOST_LOG_MASS = 640
SPREAD = 4.0  # a jump seldom differs from its latent value by more than e⁴


class Nodes(NamedTuple):
    """A quadrature rule for the latent value of a jump, and the law of each group's size at its nodes."""

    log_masses: Array
    kernels: Sequence[Kernel]
    #: Where the latent value is one number, on which the mass and the kernel depend smoothly.
    line: "Line | None" = None

    def alike(self) -> list[tuple[Kernel, Integers]]:
        """Each distinct kernel, with the groups that have it."""
        return [
            (distinct, np.flatnonzero([kernel is distinct for kernel in self.kernels]))
            for distinct in dict.fromkeys(self.kernels)
        ]

    def log_joint(self, log_e: Array, q: Integers) -> Array:
        """The log-rate of each pattern of counts at each node, for one exposure; shape (len(q), K)."""
        total = self.log_masses
        for kernel, log_exposure, column in zip(self.kernels, log_e, q.T, strict=True):
            distinct, rows = np.unique(column, return_inverse=True)
            total = total + kernel.log_moments(log_exposure[None], distinct)[0, rows]
        return total

    def draw_sums(self, group: int, copies: Array, log_e: float, rng: np.random.Generator) -> Array:
        """A group's log-mass under the weight e^(−ev), for each row of numbers of latent values."""
        row, node = np.nonzero(copies)
        logs = np.full(copies.shape, -np.inf)
        logs[row, node] = self.kernels[group].draw(node, 0, log_e, rng, copies[row, node])
        top = logs.max(axis=1).clip(-1e300)
        sums = np.bincount(row, np.exp(logs[row, node] - top[row]), len(copies))
        return log(sums) + top


class Line(NamedTuple):
    """A quadrature rule for a latent value that is one number."""

    places: Array
    widths: Array
    #: At any places, the log-density of the latent value and the kernel that all the groups have.
    at: Callable[[Array], tuple[Array, Kernel]]

    def nodes(self, d: int) -> Nodes:
        log_density, kernel = self.at(self.places)
        return Nodes(log_density + np.log(self.widths), [kernel] * d, self)


class Own(NamedTuple):
    """Jumps that each group has to itself, with `weight` times the marginal as their Lévy measure."""

    events: Events
    weight: float


class Patterns(NamedTuple):
    """What some exposures u say about jumps with some patterns q. Each array has a row for each u."""

    psi: Array
    #: log ∫ Π (vᵢ^qᵢ/qᵢ!) e^(−u·v) ρ(dv), for each pattern.
    log_rates: Array
    #: The mean of uᵢvᵢ for a jump with each pattern, shape (u, patterns, d).
    means: Array
    #: ∫ uᵢvᵢ e^(−u·v) ρ(dv), the same for all the jumps that brought no event.
    unseen: Array


class BlockParts(NamedTuple):
    """Each group's mass is that of its block, plus one that is common to all."""

    marginal: Marginal
    block_of: Integers
    #: The multiples of the marginal that each block has, and that the common part has.
    own: Array
    common: float


class Sampler(Protocol):
    def __call__(
        self, log_e: Array, q: Integers, rows: Integers, size: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """A jump with each of the patterns q[rows], and `size` sums of the jumps that brought no event.

        `log_e` holds one log-exposure for each group. Both results are logarithms, with a column for each.
        """


@dataclass(frozen=True, eq=False)
class Latent:
    """ρ as a mixture, over a latent value, of jumps whose coordinates are independent."""

    #: Nodes that are good for some counts.
    nodes: Callable[[Counts], Nodes]
    #: Whether they are a sample, and another for each order.
    sampled: bool = False
    #: Where the latent values are a unit gamma process and only their sum counts, the kernel at log-sums.
    summed: Callable[[Array], GammaKernel] | None = None
    #: Whether the nodes come with their `line`.
    lined: bool = False

    def blocks(self) -> BlockParts | None:
        """Where the masses are sums of independent parts, those parts; see `Subsets`."""
        return None

    def split(self, counts: Counts) -> tuple[Nodes, Own | None]:
        """The nodes of the jumps that groups may share, and the other jumps, which need no latent value."""
        return self.nodes(counts), None

    def rates(self, counts: Counts) -> PatternRates:
        """The rates of all the patterns up to `counts.shape`, at its one exposure."""
        log_masses, kernels, _ = self.nodes(counts)
        log_moments = [
            kernel.log_moments(log_e[None], np.arange(size))[0].T
            for kernel, log_e, size in zip(kernels, log(counts.exposure), counts.shape, strict=True)
        ]
        return mixture(log_masses, log_moments)

    def patterns(self, counts: Counts, q: Integers) -> Callable[[Array], Patterns]:
        """A function of log u, shape (n, d), for the patterns in the rows of q."""
        sums = _PatternSums(self.nodes(counts), q)
        return in_blocks(sums.at, BLOCK // 4 // sums.values_per_exposure)

    def sampler(self, counts: Counts, t: float) -> Sampler:
        """Draws the jumps of t·ρ, given their patterns."""
        nodes = self.nodes(counts)

        def draw(
            log_e: Array, q: Integers, rows: Integers, size: int, rng: np.random.Generator
        ) -> tuple[Array, Array]:
            return _draw_seen(nodes, log_e, q, rows, rng), _draw_unseen(nodes, t, log_e, size, rng)

        return draw


class _PatternSums:
    """Sums over the nodes for fixed patterns, as matrix products.

    The log-moments of a kernel are `fixed + features @ logs`, where only `logs` depends on the exposure. So
    with the groups' features side by side, one product adds them all up.
    """

    def __init__(self, nodes: Nodes, q: Integers) -> None:
        self.log_masses = np.where(nodes.log_masses < _MOST_LOG_MASS, nodes.log_masses, -np.inf)
        # The empty pattern goes first, for ψ and for the jumps that brought no event.
        self.factors = [
            kernel.factors(np.r_[0, column]) for kernel, column in zip(nodes.kernels, q.T, strict=True)
        ]
        features = np.hstack([group.features for group in self.factors])
        self.empty_features, self.features = features[0], features[1:]
        self.group_starts = np.cumsum([0] + [group.features.shape[1] for group in self.factors[:-1]])
        fixed = np.tile(self.log_masses, (len(features), 1))
        for group in self.factors:
            fixed = fixed + group.fixed
        self.fixed = fixed[1:].clip(_LOG_ZERO)
        self.values_per_exposure = len(self.log_masses) * features.shape[1]

    def at(self, log_u: Array) -> Patterns:
        by_group = [group.once_each(column) for group, column in zip(self.factors, log_u.T, strict=True)]
        logs = np.concatenate([logs for logs, _ in by_group], axis=1)
        means = np.concatenate([means for _, means in by_group], axis=1).transpose(0, 2, 1)
        log_no_event = self.empty_features @ logs
        psi = np.exp(self.log_masses + log_hit(log_no_event)).sum(axis=1)
        unseen_masses = np.exp(self.log_masses + log_no_event)
        unseen = (unseen_masses[:, None] @ means)[:, 0] * self.empty_features
        rows = _CACHE_BLOCK // max(self.fixed.size, 1)
        log_rates, pattern_means = _by_rows(self._rates_and_means, rows, logs, means)
        return Patterns(psi, log_rates, pattern_means, np.add.reduceat(unseen, self.group_starts, axis=1))

    def _rates_and_means(self, logs: Array, means: Array) -> tuple[Array, Array]:
        """Most of the time is spent here, so one array is reused in place."""
        joint = self.features @ logs
        joint += self.fixed
        top = joint.max(axis=2, keepdims=True)
        joint -= top
        np.maximum(joint, _NEGLIGIBLE, out=joint)
        weights = np.exp(joint, out=joint)
        weights -= np.exp(_NEGLIGIBLE)
        total = weights.sum(axis=2, keepdims=True)
        pattern_means = np.add.reduceat(weights @ means * self.features, self.group_starts, axis=2) / total
        log_rates = np.where(top > _LOG_ZERO / 10, np.log(total) + top, -np.inf)
        return log_rates[..., 0], pattern_means


def _draw_seen(nodes: Nodes, log_e: Array, q: Integers, rows: Integers, rng: np.random.Generator) -> Array:
    """For each pattern in q[rows], a node in proportion to its rate there, and then each group's size."""
    step = 1 + BLOCK // len(nodes.log_masses)
    node = np.zeros(len(rows), dtype=int)
    for start in range(0, len(q), step):
        in_block = np.flatnonzero(rows // step == start // step)
        log_rates = nodes.log_joint(log_e, q[start : start + step])
        node[in_block] = choose(log_rates, rows[in_block] - start, rng)
    return np.transpose(
        [kernel.draw(node, q[rows, i], log_e[i], rng) for i, kernel in enumerate(nodes.kernels)]
    )


def _draw_unseen(nodes: Nodes, t: float, log_e: Array, size: int, rng: np.random.Generator) -> Array:
    """A Poisson number of jumps with no event at each node, and then each group's sum of them."""
    d = len(log_e)
    log_rates = nodes.log_joint(log_e, np.zeros((1, d), dtype=int))
    mean_copies = t * np.exp(log_rates.clip(max=LOG_MOST_JUMPS))
    step = 1 + BLOCK // len(nodes.log_masses)
    log_sums = np.empty((size, d))
    for start in range(0, size, step):
        copies = poisson(np.repeat(mean_copies, min(step, size - start), axis=0), rng)
        for group in range(d):
            log_sums[start : start + step, group] = nodes.draw_sums(group, copies, log_e[group], rng)
    return log_sums


def _by_rows(at: Callable[..., Sequence[Array]], rows: int, *arrays: Array) -> list[Array]:
    """The results of `at`, which is given only so many rows of the arrays at a time."""
    rows = max(rows, 1)
    results = []
    for start in range(0, len(arrays[0]), rows):
        block = [array[start : start + rows] for array in arrays]
        results.append(at(*block))
    return [np.concatenate(pieces) for pieces in zip(*results, strict=True)]


def in_blocks(at: Callable[[Array], Patterns], rows: int) -> Callable[[Array], Patterns]:
    """The same function, with its memory bounded by that of so many exposures."""
    return lambda log_u: Patterns(*_by_rows(at, rows, log_u))


def log_factorials(q: Integers | Array) -> Array:
    """log Π qᵢ!, over the last axis."""
    return special.gammaln(q + 1).sum(axis=-1)
