"""The jumps of ρ under the weight e^(−u·v), for many tables and many exposures u in one range.

    τ_q(u) = ∫ Π vᵢ^qᵢ e^(−u·v) ρ(dv)

weighs a species with the counts q, and its integrand is the law of that species' jump. Each of the two
forms of latent value has its class.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import choose
from ...numerics.logarithms import log, log_sum
from ..latent.base import Latent, Nodes, log_factorials
from ..latent.counts import Counts
from ..latent.events import events_of
from ..latent.kernels import Kernel
from ..latent.subsets import Subsets
from .measure import Unseen

_ORDER = 4  # Gauss nodes to a panel, which leaves about 1e-3 in a rate
_FEW = 4  # counts, of which an unseen jump is asked for the moments
_COARSE = 12  # events: the resolution that such jumps need
_FLOOR = -1e200  # stands for log 0 in a matrix product
_MOST_RATE = 690  # logarithms that floats still hold: of a number of jumps,
_MOST_LOAD = 300  # and of a load, which is squared
_STEP = 1e-5  # in the power of a moment, whose slope there gives E[v log v]


class Seen(NamedTuple):
    """The jumps of some species."""

    #: A row for each species, and a column for each group.
    log_jumps: Array
    #: Where the groups are independent given a latent value: for one group and some of the species, the
    #: logarithms of new jumps from the prior, given the same latent values.
    afresh: Callable[[int, Integers], Array] | None = None


class Tilted(Protocol):
    """The jumps under one weight e^(−u·v)."""

    def log_rates(self, q: Integers) -> Array:
        """log τ_q(u), for each row of q."""

    def draw(self, q: Integers, rng: np.random.Generator, last: Array | None = None) -> Seen:
        """A jump for each row of q.

        `last` may hold earlier draws from the same law, for the first rows. Where it can, the result then
        lies opposite to them, which speeds up a Markov chain.
        """

    def unseen(self, a: float) -> Unseen: ...


class Jumps(Protocol):
    def given(self, log_u: Array) -> Tilted: ...


def jumps_between(latent: Latent, low: float, high: float, sizes: Integers) -> Jumps:
    """For log-exposures from `low` to `high`, and counts up to the groups' `sizes`."""
    exposure = np.full(len(sizes), math.exp((low + high) / 2))
    counts = Counts(exposure, tuple(sizes + _FEW), _ORDER, (high - low) / 2)
    if isinstance(latent, Subsets):
        return _Subsets(latent, counts)
    nodes = latent.nodes(counts if sizes.any() else counts._replace(resolution=_COARSE))
    return _Nodes(nodes, nodes.alike())


def _load(log_load: Array) -> Array:
    return np.exp(np.minimum(log_load, _MOST_LOAD))


class _Nodes(NamedTuple):
    nodes: Nodes
    kernels: list[tuple[Kernel, Integers]]

    def given(self, log_u: Array) -> Tilted:
        return _AtNodes(self.nodes, self.kernels, log_u)


class _AtNodes(NamedTuple):
    """The groups are independent at each node."""

    nodes: Nodes
    kernels: list[tuple[Kernel, Integers]]
    log_u: Array

    def _joint(self, q: Integers) -> Array:
        """The logarithm of each node's part in τ_q/q!, with a row for each row of q."""
        joint = self.nodes.log_masses
        for kernel, groups in self.kernels:
            values, which = np.unique(q[:, groups], return_inverse=True)
            which = which.reshape(len(q), -1)
            factors = kernel.factors(values)
            logs = factors.at(self.log_u[groups])[0].clip(_FLOOR)
            joint = joint + factors.features[which].reshape(len(q), -1) @ logs.reshape(-1, logs.shape[2])
            if np.ndim(factors.fixed):
                occurrences = np.sum(which[..., None] == np.arange(len(values)), axis=1)
                joint += occurrences @ np.maximum(factors.fixed, _FLOOR)
        return np.where(joint > _FLOOR / 2, joint, -np.inf)

    def log_rates(self, q: Integers) -> Array:
        return log_sum(self._joint(q), 1) + log_factorials(q)

    def draw(self, q: Integers, rng: np.random.Generator, last: Array | None = None) -> Seen:
        node = choose(self._joint(q), np.arange(len(q)), rng)

        def afresh(group: int, species: Integers) -> Array:
            return self.nodes.kernels[group].draw(node[species], 0, -math.inf, rng)

        return Seen(self.draw_at(node, q, rng), afresh)

    def draw_at(self, node: Integers, q: Integers, rng: np.random.Generator) -> Array:
        log_jumps = np.empty(q.shape)
        if len(node):
            for kernel, groups in self.kernels:
                log_jumps[:, groups] = kernel.draw_groups(node, q[:, groups], self.log_u[groups], rng)
        return log_jumps

    def log_moments(self, powers: np.ndarray) -> Array:
        """log E[vᵖ e^(−uv)/p!], shape (powers, d, nodes)."""
        logs = np.empty((len(self.log_u), len(powers), len(self.nodes.log_masses)))
        for kernel, groups in self.kernels:
            logs[groups] = kernel.log_moments(self.log_u[groups], powers)
        return logs.swapaxes(0, 1)

    def unseen(self, a: float) -> Unseen:
        return _UnseenAtNodes(self, a)


class _UnseenAtNodes:
    """A cell is a node."""

    def __init__(self, jumps: _AtNodes, a: float) -> None:
        self.jumps = jumps
        log_miss, log_first, log_half_second = jumps.log_moments(np.arange(3))
        self.rates = a * np.exp(np.minimum(jumps.nodes.log_masses + log_miss.sum(axis=0), _MOST_RATE))
        log_miss = log_miss.clip(_FLOOR)
        self.log_means = log_first - log_miss
        self.log_squares = log_half_second + math.log(2) - log_miss

    def loads(self, log_w: Array) -> tuple[Array, Array]:
        loads = _load(self.log_means + log_w[:, None]).sum(axis=0)
        return loads, loads**2 + _load(self.log_squares + 2 * log_w[:, None]).sum(axis=0)

    def mass(self, rates: Array, log_w: Array) -> Array:
        return _load(self.log_means + log_w[:, None]) @ rates

    def entropy(self, rates: Array, log_w: Array) -> Array:
        at_one, above = self.jumps.log_moments(np.array([1, 1 + _STEP])).clip(_FLOOR)
        mean_log = (above - at_one) / _STEP + special.digamma(2)  # under the weight v
        return -(_load(self.log_means + log_w[:, None]) * (mean_log + log_w[:, None])) @ rates

    def draw(self, cells: Integers, rng: np.random.Generator) -> Array:
        return self.jumps.draw_at(cells, np.zeros((len(cells), len(self.log_means)), int), rng)


class _Subsets:
    """A subset acts as one group, with the sum of its exposures and of its counts."""

    def __init__(self, latent: Subsets, counts: Counts) -> None:
        self.events = events_of(latent.marginal, counts)
        self.log_members = log(1.0 * latent.members)
        self.log_weights = np.log(latent.weights)
        self.outside = 1.0 - latent.members.T
        coarse = counts._replace(shape=(_FEW,) * len(counts.shape), resolution=_COARSE)
        self.log_x, log_masses = events_of(latent.marginal, coarse).rule
        self.log_masses = np.add.outer(self.log_weights, log_masses)

    def pooled(self, log_u: Array) -> Array:
        return np.logaddexp.reduce(log_u + self.log_members, axis=1)

    def given(self, log_u: Array) -> Tilted:
        return _InSubsets(self, log_u, self.pooled(log_u))


class _InSubsets(NamedTuple):
    subsets: _Subsets
    log_u: Array
    pooled: Array

    def _joint(self, q: Integers) -> Array:
        """The logarithm of each subset's part in τ_q/|q|!, with a row for each row of q."""
        row, subset = np.nonzero(q @ self.subsets.outside == 0)
        joint = np.full((len(q), len(self.pooled)), -np.inf)
        joint[row, subset] = self.subsets.events.log_rates(self.pooled[subset], q.sum(axis=1)[row])
        return joint + self.subsets.log_weights

    def log_rates(self, q: Integers) -> Array:
        return log_sum(self._joint(q), 1) + special.gammaln(q.sum(axis=1) + 1)

    def draw(self, q: Integers, rng: np.random.Generator, last: Array | None = None) -> Seen:
        events = self.subsets.events
        joint = self._joint(q)
        subset = np.argmax(joint + rng.gumbel(size=joint.shape), axis=1)
        degree = q.sum(axis=1)
        levels = rng.random(len(q))
        if last is not None:
            exposures = np.logaddexp.reduce(np.where(last > -np.inf, self.log_u, -np.inf), axis=1)
            levels[: len(last)] = events.opposite(degree[: len(last)], exposures, last.max(axis=1), rng)
        log_sizes = events.jump_quantiles(degree, self.pooled[subset], levels)
        return Seen(log_sizes[:, None] + self.subsets.log_members[subset])

    def unseen(self, a: float) -> Unseen:
        return _UnseenInSubsets(self.subsets, self.pooled, a)


class _UnseenInSubsets:
    """A cell is a subset with a size."""

    def __init__(self, jumps: _Subsets, pooled: Array, a: float) -> None:
        self.jumps = jumps
        log_rates = jumps.log_masses - _load(pooled[:, None] + jumps.log_x)
        self.rates = a * np.exp(np.minimum(log_rates, _MOST_RATE)).ravel()

    def loads(self, log_w: Array) -> tuple[Array, Array]:
        loads = _load(self.jumps.pooled(log_w)[:, None] + self.jumps.log_x).ravel()
        return loads, loads**2

    def _by_group(self, rates: Array) -> Array:
        """The expected number of jumps of each size, with a row for each group."""
        return (1 - self.jumps.outside) @ rates.reshape(self.jumps.log_masses.shape)

    def mass(self, rates: Array, log_w: Array) -> Array:
        return np.sum(self._by_group(rates) * _load(log_w[:, None] + self.jumps.log_x), axis=1)

    def entropy(self, rates: Array, log_w: Array) -> Array:
        return np.sum(self._by_group(rates) * special.entr(_load(log_w[:, None] + self.jumps.log_x)), axis=1)

    def draw(self, cells: Integers, rng: np.random.Generator) -> Array:
        subset, node = np.divmod(cells, len(self.jumps.log_x))
        return self.jumps.log_x[node, None] + self.jumps.log_members[subset]
