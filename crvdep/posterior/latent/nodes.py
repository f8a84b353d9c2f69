"""ρ as a mixture: given a latent value x, the coordinates of a jump are independent.

    ρ(dv) = ∫ Πᵢ kᵢ(dvᵢ | x) ν(dx)

A quadrature rule for ν turns each integral that a posterior needs into a sum, over nodes, of products over
groups. Under the exposures u, jumps bring the pattern of counts q at the *rate* u^q τ_q(u)/q!, where
τ_q(u) = ∫ v^q e^(−u·v) ρ(dv). Over all q ≠ 0 those rates add up to ψ(u).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple, Protocol

import numpy as np

from ...core.arguments import store
from ...core.arrays import Array, Integers, blocks
from ...core.estimate import AccuracyError
from ...numerics.laws import categorical, poisson
from ...numerics.logarithms import LOG_ZERO, exp, log, log_sum
from .kernels import Kernel, PointKernel
from .patterns import Patterns
from .sharp_peaks import RESOLUTION, STENCIL, SharpPeaks

#: The logarithm of an exposure that stands for none.
UNEXPOSED = -150.0

_NEGLIGIBLE = -60  # a log-weight beside the largest; `exp` is slow where it underflows
_LONGEST = 10_000  # e-folds of a line


class Needs(NamedTuple):
    """What the nodes must be good for."""

    d: int
    #: The least and the greatest log-exposure of a group.
    low: float
    high: float
    #: The most events that one jump may bring.
    most: float
    #: The higher it is, the finer are the nodes.
    order: int
    #: They need not resolve the peak of more events than this.
    resolution: float = math.inf

    @property
    def width(self) -> float:
        """The standard deviation of the narrowest peak. The 4 keeps it small for a few events too."""
        return 1 / math.sqrt(min(self.most, self.resolution) + 4)


class Rates(Protocol):
    """Of some patterns, at a batch of exposures."""

    #: Their logarithms, shape (patterns, batch).
    logs: Array

    def loads(self) -> Array:
        """The mean load of the jump that brought each pattern, shape (batch, patterns, d)."""

    def draw(self, at: tuple[Integers, ...], rng: np.random.Generator) -> Array:
        """The logarithm of such a jump for some places in `logs`, with a column for each group."""


class Jumps(Protocol):
    """The jumps of ρ under the weight e^(−u·v). `log_u` has a row for each group, and then any batch."""

    def rates(self, log_u: Array, patterns: Patterns) -> Rates: ...

    def unseen(self, log_u: Array) -> tuple[Array, Array]:
        """ψ(u), and the mean load of all the misses together, shape (batch, d)."""

    def draw_unseen(self, log_u: Array, t: Array, rng: np.random.Generator) -> Array:
        """At one exposure, the log-sum of the misses of t·ρ, with a row for each t."""


def log_hit(log_miss: Array) -> Array:
    """From log p to log(1 − p)."""
    return log(-np.expm1(np.minimum(log_miss, 0)))


@dataclass(frozen=True, eq=False)
class Nodes:
    """A quadrature rule for the latent value, and the law of each group's size at its nodes."""

    log_masses: Array
    kernels: Sequence[Kernel]
    #: Where the nodes are even and a peak may lie between them, the kernel at fractional nodes.
    between: Callable[[Array], Kernel] | None = None

    @cached_property
    def alike(self) -> list[tuple[Kernel, Integers]]:
        """Each distinct kernel, with the groups that have it."""
        distinct = dict.fromkeys(self.kernels)
        return [(kernel, np.flatnonzero([k is kernel for k in self.kernels])) for kernel in distinct]

    def log_chances(self, log_u: Array, patterns: Patterns) -> Array:
        factors = (kernel.log_chances(log_u[groups], patterns.of(groups)) for kernel, groups in self.alike)
        return reduce(np.add, factors)

    def loads(self, log_u: Array, patterns: Patterns, weights: Array) -> Array:
        loads = np.empty((*weights.shape[1:-1], *patterns.q.shape))
        for kernel, groups in self.alike:
            loads[..., groups] = kernel.loads(log_u[groups], patterns.of(groups), weights)
        return loads

    def draw(
        self, node: Integers, q: Array, log_u: Array, rng: np.random.Generator, copies: Array | float = 1.0
    ) -> Array:
        log_v = np.empty(q.shape)
        for kernel, groups in self.alike:
            log_v[:, groups] = kernel.draw(node, q[:, groups], log_u[..., groups], rng, copies)
        return log_v

    def rates(self, log_u: Array, patterns: Patterns) -> Rates:
        return RatesAtNodes(self, log_u, patterns)

    @cached_property
    def _miss(self) -> Patterns:
        """No event in any group."""
        return Patterns(np.zeros((1, len(self.kernels))))

    def unseen(self, log_u: Array) -> tuple[Array, Array]:
        (log_miss,) = self.log_chances(log_u, self._miss)
        psi = np.exp(self.log_masses + log_hit(log_miss)).sum(axis=-1)
        loads = self.loads(log_u, self._miss, exp(self.log_masses + log_miss)[None])
        return psi, loads[..., 0, :]

    def draw_unseen(self, log_u: Array, t: Array, rng: np.random.Generator) -> Array:
        """A Poisson number at each node, and each group's sum of them."""
        (means,) = exp(self.log_masses + self.log_chances(log_u, self._miss))
        sums = []
        for part in blocks(t, len(means) * len(log_u)):
            copies = poisson(np.outer(part, means), rng)
            row, node = np.nonzero((copies > 0) | (np.arange(len(means)) == 0))  # so that no row is empty
            logs = self.draw(node, np.zeros((len(node), len(log_u))), log_u, rng, copies[row, node, None])
            sums.append(np.logaddexp.reduceat(logs, np.flatnonzero(node == 0)))
        return np.concatenate(sums)


class RatesAtNodes:
    """Each rate is a sum over the nodes. A *row* is one pattern at one exposure of the batch."""

    def __init__(self, nodes: Nodes, log_u: Array, patterns: Patterns) -> None:
        self.nodes = nodes
        self.log_u = log_u
        self.patterns = patterns
        terms = nodes.log_chances(log_u, patterns) + nodes.log_masses
        self.shape = terms.shape
        terms = terms.reshape(-1, self.shape[-1])
        tops = terms.argmax(axis=1)
        top = np.maximum(terms[np.arange(len(terms)), tops], LOG_ZERO)
        self.peaks = SharpPeaks(terms, tops) if nodes.between else None
        terms -= top[:, None]
        #: The terms of each row, over its greatest.
        self.terms = np.exp(np.maximum(terms, _NEGLIGIBLE, out=terms), out=terms)
        logs = np.log(self.terms @ np.ones(self.shape[-1])) + top  # BLAS is quicker than `sum`
        if self.peaks:
            logs[self.peaks.rows] = log_sum(self.peaks.log_terms, 0)
        self.logs = np.where(logs > LOG_ZERO / 2, logs, -np.inf).reshape(self.shape[:-1])

    def loads(self) -> Array:
        weights = self.terms - np.exp(_NEGLIGIBLE)  # the load at a negligible node may be vast
        weights /= weights.sum(axis=1, keepdims=True).clip(1)
        if self.peaks:
            weights[self.peaks.rows] = 0
            weights[self.peaks.rows, self.peaks.nodes] = self.peaks.weights()
        return self.nodes.loads(self.log_u, self.patterns, weights.reshape(self.shape))

    def draw_nodes(self, rows: Integers, rng: np.random.Generator) -> Integers:
        return categorical(np.log(self.terms), rows, rng)

    def draw(self, at: tuple[Integers, ...], rng: np.random.Generator) -> Array:
        rows = np.ravel_multi_index(at, self.shape[:-1])
        node = self.draw_nodes(rows, rng)
        pattern, *batch = at
        q = self.patterns.q[pattern]
        log_u = np.moveaxis(self.log_u, 0, -1)[*batch]
        if not (self.peaks and self.nodes.between):
            return self.nodes.draw(node, q, log_u, rng)
        fractional = node.astype(float)
        sharp = np.isin(rows, self.peaks.rows)
        fractional[sharp] = self.peaks.draw(rows[sharp], rng)
        return self.nodes.between(fractional).draw(np.arange(len(rows)), q, log_u, rng, 1.0)


def line(
    needs: Needs, start: float, stop: float, depth: float, at: Callable[[Array], tuple[Array, Kernel]]
) -> Nodes:
    """The trapezoid rule in x: even from `stop` to `start`, and doubly exponential to `depth` below it.

    That is, x = start + t − e^(−t) at even steps in t. `at` gives the log-density of x, and the kernel
    that all the groups have.
    """
    if stop - start > _LONGEST:
        raise AccuracyError(f"the posterior spreads over {stop - start:.0f} e-folds of jump sizes; raise a")
    step = 7 * needs.width / needs.order
    start = math.floor(start)  # so that nearby needs have the same nodes
    nodes_below = math.ceil(math.log(depth) / step)

    def at_nodes(k: Array) -> tuple[Array, Kernel]:
        t = np.maximum(step * (k - nodes_below), -math.log(depth))
        log_density, kernel = at(start + t - np.exp(-t))
        return log_density + np.log(step * (1 + np.exp(-t))), kernel

    # Some more nodes past `stop` complete the stencil of a peak there.
    log_masses, kernel = at_nodes(np.arange(nodes_below + (stop - start) / step + STENCIL[-1]))
    unresolved = needs.resolution < needs.most
    return Nodes(log_masses, [kernel] * needs.d, (lambda k: at_nodes(k)[1]) if unresolved else None)


class Thinning(NamedTuple):
    """Gamma processes of this rate, where a second group has each jump of the first with the chance p."""

    p: Array
    rate: float
    #: Whether all the groups then have it. If not, each chooses for itself.
    additive: bool


@dataclass(frozen=True, eq=False)
class Latent:
    """ρ as a mixture, over a latent value, of jumps whose coordinates are independent."""

    nodes: Callable[[Needs], Nodes]
    #: Whether the nodes are a sample, and another for each order.
    sampled: bool = False
    #: Whether they lie on a `line`.
    lined: bool = False
    #: Where the latent values t are a unit gamma process and the sizes Gamma(αt), that α and their rate.
    hierarchy: tuple[Array | float, Array | float] | None = None
    #: Where they are sizes that each group keeps or drops, the log-intensity and the kernel at any log-size.
    pool: Callable[[Array], tuple[Array, PointKernel]] | None = None

    thinning: Thinning | None = None

    def __post_init__(self) -> None:
        store(self, nodes=lru_cache(maxsize=4)(self.nodes))  # some are dear

    def jumps(self, needs: Needs) -> Jumps:
        """On as few nodes as will give the rates of any counts."""
        return self.nodes(needs._replace(resolution=RESOLUTION) if self.lined else needs)

    def reach(self, log_u: Array) -> Array:
        """The e-folds of latent values that each exposure probes: about 1/u, or 1/log u in a hierarchy."""
        return np.abs(np.arcsinh(log_u) if self.hierarchy else log_u)
