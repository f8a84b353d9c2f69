"""What makes a model's groups independent. Every posterior is written against this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...marginals.base import Marginal
from ...marginals.counts import Counts, PatternRates, log_hit, mixture
from ...marginals.events import Events
from ...marginals.kernels import GammaKernel, Kernel
from ...marginals.rule import rule
from ...numerics.laws import choose, poisson
from ...numerics.logarithms import log

BLOCK = 2**20  # values in memory at a time
_CACHE_BLOCK = 2**16  # where a loop passes over the same values many times
_NEGLIGIBLE = -60  # a log-weight beside the largest; `exp` is slow where it underflows
SPREAD = 4.0  # a jump seldom differs from its latent value by more than e⁴


class Nodes(NamedTuple):
    """A quadrature rule for the latent value of a jump, and the law of each group's size at its nodes."""

    log_masses: Array
    kernels: Sequence[Kernel]
    #: Where the latent value is one number, on which the mass and the kernel depend smoothly.
    line: "Line | None" = None

    def alike(self) -> list[tuple[Kernel, Integers]]:
        """Each distinct kernel, with the groups that have it."""
        kernels = dict.fromkeys(self.kernels)
        return [(own, np.flatnonzero([kernel is own for kernel in self.kernels])) for own in kernels]

    def log_joint(self, log_e: Array, q: Integers) -> Array:
        """The log-rate of each pattern of counts at each node, for one exposure; shape (len(q), K)."""
        total = self.log_masses
        for kernel, own, column in zip(self.kernels, log_e, q.T, strict=True):
            distinct, rows = np.unique(column, return_inverse=True)
            total = total + kernel.log_moments(own[None], distinct)[0, rows]
        return total

    def draw_sums(self, group: int, copies: Array, log_e: float, rng: np.random.Generator) -> Array:
        """A group's log-mass under the weight e^(−ev), for each row of numbers of latent values."""
        row, node = np.nonzero(copies)
        logs = np.full(copies.shape, -np.inf)
        logs[row, node] = self.kernels[group].draw(node, 0, log_e, rng, copies[row, node])
        top = logs.max(axis=1).clip(-1e300)
        return log(np.bincount(row, np.exp(logs[row, node] - top[row]), len(copies))) + top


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

    def blocks(self) -> Any:
        """Where the masses are sums of independent parts, those parts; see `Subsets`."""
        return None

    def split(self, counts: Counts) -> tuple[Nodes, Own | None]:
        """The nodes of the jumps that groups may share, and the other jumps, which need no latent value."""
        return self.nodes(counts), None

    def rates(self, counts: Counts) -> PatternRates:
        log_masses, kernels, _ = self.nodes(counts)
        groups = zip(kernels, log(counts.exposure), counts.shape, strict=True)
        return mixture(log_masses, [k.log_moments(e[None], np.arange(size))[0].T for k, e, size in groups])

    def patterns(self, counts: Counts, q: Integers) -> Callable[[Array], Patterns]:
        """A function of log u, shape (n, d), for the patterns in the rows of q."""
        log_masses, kernels, _ = self.nodes(counts)
        factors = [kernel.factors(np.r_[0, column]) for kernel, column in zip(kernels, q.T, strict=True)]
        features = np.hstack([own.features for own in factors])
        starts = np.cumsum([0] + [own.features.shape[1] for own in factors[:-1]])
        fixed = sum((own.fixed for own in factors), np.tile(log_masses, (len(features), 1)))[1:].clip(-1e200)

        def mixed(logs: Array, means: Array) -> tuple[Array, Array]:
            """The log-rates of the patterns, and their means. Most of the time is spent here."""
            joint = features[1:] @ logs
            joint += fixed
            top = joint.max(axis=2, keepdims=True)
            joint -= top
            weights = np.exp(np.maximum(joint, _NEGLIGIBLE, out=joint), out=joint)
            weights -= np.exp(_NEGLIGIBLE)
            total = weights.sum(axis=2, keepdims=True)
            loads = np.add.reduceat(weights @ means * features[1:], starts, axis=2) / total
            return np.where(top > -1e199, np.log(total) + top, -np.inf)[..., 0], loads

        def at(log_u: Array) -> Patterns:
            parts = zip(*(own.once_each(x) for own, x in zip(factors, log_u.T, strict=True)), strict=True)
            logs, means = (np.concatenate(part, axis=1) for part in parts)
            miss, means = features[0] @ logs, means.transpose(0, 2, 1)
            psi = np.exp(log_masses + log_hit(miss)).sum(axis=1)
            unseen = (np.exp(log_masses + miss)[:, None] @ means)[:, 0] * features[0]
            log_rates, loads = _joined(mixed, _CACHE_BLOCK // max(fixed.size, 1), logs, means)
            return Patterns(psi, log_rates, loads, np.add.reduceat(unseen, starts, axis=1))

        return in_blocks(at, BLOCK // 4 // (len(log_masses) * features.shape[1]))

    def sampler(self, counts: Counts, t: float) -> "Sampler":
        """A function that draws, for one log-exposure, the jumps with the patterns q[rows].

        It also draws `size` sums of the jumps of t·ρ that brought no event. Both results are logarithms, with
        a column for each group.
        """
        nodes = self.nodes(counts)

        def draw(
            log_e: Array, q: Integers, rows: Integers, size: int, rng: np.random.Generator
        ) -> tuple[Array, Array]:
            step, node = 1 + BLOCK // len(nodes.log_masses), np.zeros(len(rows), dtype=int)
            for start in range(0, len(q), step):
                (own,) = np.nonzero(rows // step == start // step)
                node[own] = choose(nodes.log_joint(log_e, q[start : start + step]), rows[own] - start, rng)
            jumps = [k.draw(node, q[rows, i], log_e[i], rng) for i, k in enumerate(nodes.kernels)]
            means = t * np.exp(nodes.log_joint(log_e, np.zeros((1, len(log_e)), dtype=int)).clip(max=680))
            unseen = np.empty((size, len(log_e)))
            for start in range(0, size, step):
                copies = poisson(np.repeat(means, min(step, size - start), axis=0), rng)
                for i, own in enumerate(log_e):
                    unseen[start : start + step, i] = nodes.draw_sums(i, copies, own, rng)
            return np.transpose(jumps), unseen

        return draw


Sampler = Callable[[Array, Integers, Integers, int, np.random.Generator], tuple[Array, Array]]


def _joined(at: Callable[..., Sequence[Array]], rows: int, *arrays: Array) -> list[Array]:
    """The results of `at`, which is given only so many rows of the arrays at a time."""
    rows = max(rows, 1)
    parts = [at(*(x[start : start + rows] for x in arrays)) for start in range(0, len(arrays[0]), rows)]
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def in_blocks(at: Callable[[Array], Patterns], rows: int) -> Callable[[Array], Patterns]:
    return lambda log_u: Patterns(*_joined(at, rows, log_u))


def gamma_latent(directing: Marginal, law: Callable[[Array], tuple[Any, Any]]) -> Latent:
    """For `Model.latent`, where the groups' sizes are independent gamma variables given a latent value x.

    Parameters
    ----------
    directing : Marginal
        The Lévy measure of x, which should be on the scale of the jumps.
    law : function of x
        Gives the shape and the scale at an array of values; either may be one number.

    Returns
    -------
    Latent

    See Also
    --------
    subset_latent : For jumps that are shared or absent.

    Examples
    --------
    The latent value of `Compound(1)` is the directing jump, which is the scale:

    >>> from crvdep import Compound, MarginalFromDensity, poisson_posterior
    >>> directing = MarginalFromDensity(lambda x: 1 / x, support=(0, 1))
    >>> class Scored(Compound):
    ...     def latent(self):
    ...         return gamma_latent(directing, lambda x: (1, x))
    >>> print(poisson_posterior(Scored(1), [1, 6], [2, 3]).mean[0].round(6))
    0.890608
    """

    def nodes(counts: Counts) -> Nodes:
        log_x, log_masses = rule(directing.table, counts._replace(slack=counts.slack + SPREAD))
        shape, scale = law(np.exp(log_x))
        return Nodes(
            log_masses, [GammaKernel(shape + 0 * log_x, log(scale).clip(-1e290))] * len(counts.shape)
        )

    return Latent(nodes)


def log_factorials(q: Any) -> Array:
    """log Π qᵢ!, over the last axis."""
    return special.gammaln(q + 1).sum(axis=-1)
