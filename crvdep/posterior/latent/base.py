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

    def psi(self, log_e: Array) -> float:
        """The rate of the jumps that bring any event."""
        each = zip(self.kernels, log_e, strict=True)
        log_miss = np.sum(
            [kernel.log_moments(own[None], np.zeros(1, int))[0, 0] for kernel, own in each], axis=0
        )
        return np.exp(self.log_masses + log_hit(log_miss)).sum()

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

    def sampler(self, counts: Counts, t: float) -> Sampler:
        """Draws the jumps of t·ρ, given their patterns."""
        nodes = self.nodes(counts)

        def draw(
            log_e: Array, q: Integers, rows: Integers, size: int, rng: np.random.Generator
        ) -> tuple[Array, Array]:
            return _draw_seen(nodes, log_e, q, rows, rng), _draw_unseen(nodes, t, log_e, size, rng)

        return draw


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


def log_factorials(q: Integers | Array) -> Array:
    """log Π qᵢ!, over the last axis."""
    return special.gammaln(q + 1).sum(axis=-1)
