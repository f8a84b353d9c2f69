"""The probability of a partition into species is an integral over one exposure uᵢ for each group.

This is its integrand in x = log u, with a factor for each species' pattern of counts q (James, Lijoi and
Prünster, 2009):

    Π uᵢ^nᵢ/Γ(nᵢ) · e^(−aψ(u)) · Π a τ_q(u).

Its logarithm has in xᵢ the slope nᵢ less the *load* of group i: the mean of uᵢ times its total mass.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Integers, blocks
from ...models.base import Model
from ..latent.nodes import UNEXPOSED, Jumps, Latent, Needs
from ..latent.patterns import Patterns
from ..numerics.importance import PointValues, joined

#: The greatest `Latent.reach`. Floats end soon after.
FURTHEST = 600

_GRID = 2  # the ends of the nodes' range lie on it, so that the same nodes serve many calls
_NODES = 50  # as a rule
_IN_CACHE = 2**18  # values


def needs_for(log_u: Array, most: float, order: int, depth: float = 0.0) -> Needs:
    """`log_u` has a row for each group. The nodes reach a further `depth`, in e-folds."""
    low = _GRID * math.floor(max(log_u.min(), UNEXPOSED) / _GRID)
    return Needs(len(log_u), low, _GRID * math.ceil((log_u.max() + depth) / _GRID), most, order)


def typical_exposures(model: Model, a: float, sizes: Integers) -> Array:
    """log(n/T), at the prior mean of the total mass T. A group with no data counts as having one."""
    return np.log(sizes.clip(1) / (a * model.marginal.m1))


def depth_for(sizes: Integers, a: float) -> float:
    """A group with no data may have a very small mass, since P(μ < x) ~ xᵃ."""
    return 0.0 if sizes.all() else min(10 / a, 200)


class Terms(NamedTuple):
    """At a batch of exposures."""

    #: The logarithm of the integrand, but for aᵏ e^(−aψ).
    rest: Array
    psi: Array
    #: The loads of the unseen species, per unit of a; and those of one species of each pattern.
    unseen: Array
    seen: Array


class Partition:
    def __init__(self, counts: Integers) -> None:
        """A row for each group, and a column for each species that was seen."""
        q, self.pattern, self.copies = np.unique(counts.T, axis=0, return_inverse=True, return_counts=True)
        #: The distinct columns. `pattern` is each species' place among them, and `copies` counts those.
        self.patterns = Patterns(q)
        self.n = counts.sum(axis=1)
        self.k = counts.shape[1]
        #: The cells with data, less one for each group. A hierarchy's tail in log u falls by a + this power.
        self.tail_power = np.count_nonzero(counts) - np.count_nonzero(self.n)
        self.most = int(self.patterns.degree.max(initial=0)) + 1
        self.observed = np.flatnonzero(self.n)
        log_gammas = special.gammaln(self.n[self.observed]).sum()
        self.log_constant = self.copies @ self.patterns.log_factorials - log_gammas
        #: The exposures that are best worked on together.
        self.block = max(_IN_CACHE // (_NODES * (len(q) + 2 * len(self.n))), 1)

    def log_exposures(self, x: Array, groups: Integers | None = None) -> Array:
        """From a column for each of some groups, by default those with data, to a row for every group."""
        log_u = np.full((len(self.n), len(x)), UNEXPOSED)
        log_u[self.observed if groups is None else groups] = x.T
        return log_u

    def jumps(self, latent: Latent, log_u: Array, order: int, depth: float = 0.0) -> Jumps:
        return latent.jumps(needs_for(log_u, self.most, order, depth))

    @np.errstate(over="ignore", invalid="ignore")  # far out, where the integrand is 0
    def terms(self, jumps: Jumps, log_u: Array, loads: bool) -> Terms:
        rates = jumps.rates(log_u, self.patterns)
        seen = rates.loads() if loads else np.zeros(0)
        return Terms(self.copies @ rates.logs + self.log_constant, *jumps.unseen(log_u), seen)

    def seen_jumps(
        self, latent: Latent, log_u: Array, order: int
    ) -> Callable[[int, np.random.Generator], Array]:
        """At one exposure, a way to draw the species' log-jumps, shape (size, k, d)."""
        if not self.k:
            return lambda size, _: np.zeros((size, 0, len(log_u)))
        rates = self.jumps(latent, log_u, order).rates(log_u, self.patterns)
        return lambda size, rng: rates.draw((np.tile(self.pattern, size),), rng).reshape(size, self.k, -1)

    def log_integrand(self, terms: Terms, a: Array | float) -> Array:
        return np.fmax(terms.rest + self.k * np.log(a) - a * terms.psi, -np.inf)

    def loads(self, terms: Terms, a: Array | float) -> Array:
        """Of each group, from terms that have them."""
        return self.copies @ terms.seen + (a * terms.unseen.T).T


@dataclass(frozen=True)
class Integrand:
    """Under one prior. To predict a group with no data, make it the `new` one.

    Its u is then the time of its first observation, and is the first coordinate.
    """

    partition: Partition
    latent: Latent
    a: float
    #: Of the latent rule.
    order: int
    new: int | None = None

    def _terms(self, x: Array, loads: bool) -> Iterator[Terms]:
        """A block of the points at a time."""
        groups = None if self.new is None else np.r_[self.new, self.partition.observed]
        log_u = self.partition.log_exposures(x, groups)
        for block in blocks(log_u.T, 1, self.partition.block):
            served = block.T if self.latent.lined else log_u  # other nodes are dear to make
            jumps = self.partition.jumps(self.latent, served, self.order)
            yield self.partition.terms(jumps, block.T, loads)

    def _values(self, terms: Terms, slope: bool) -> PointValues:
        partition = self.partition
        values = {"height": partition.log_integrand(terms, self.a)}
        if slope:
            values["slope"] = (partition.n - partition.loads(terms, self.a))[:, partition.observed]
        if self.new is not None:  # its first observation has the density of its load
            values["height"] += np.log(np.fmax(partition.loads(terms, self.a)[:, self.new], 1e-300))
        return values

    def __call__(self, x: Array, slope: bool = False) -> PointValues:
        return joined(self._values(terms, slope) for terms in self._terms(x, slope or self.new is not None))

    def summed_loads(self, x: Array, log_weights: Array) -> Array:
        """Times the integrand and these weights: a row for each pattern's species, and one for the unseen."""
        partition = self.partition
        total = np.zeros((len(partition.copies) + 1, len(partition.n)))
        for terms, block in zip(self._terms(x, True), blocks(log_weights, 1, partition.block), strict=True):
            weights = np.exp(partition.log_integrand(terms, self.a) + block)
            loads = np.concatenate([terms.seen, self.a * terms.unseen[:, None]], axis=1)
            total += np.tensordot(weights[weights > 0], loads[weights > 0], 1)
        return total
