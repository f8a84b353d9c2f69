"""The logarithm of e^(−aψ(u)) Π τ_q(u), over the species' patterns of counts q, as a function of x = log u.

Its slope in xᵢ is minus the *load* of group i: the mean of uᵢ times its total mass. Its curvature is the
covariance of the loads, less their own slopes. Each form of latent value has its class.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import scipy
from scipy import special

from ...core.arrays import Array, Integers
from ...numerics.laws import choose, poisson
from ...numerics.logarithms import log, log_sum
from ..latent.base import Latent
from ..latent.counts import Counts, log_hit
from ..latent.events import events_of
from ..latent.kernels import FACTOR_FLOOR, LOG_MOST_JUMPS
from ..latent.subsets import Subsets
from ..numerics.sharp_peaks import Peaks, sharp_peaks

_BLOCK = 2**20  # values in memory at a time
_FLOOR = -1e9  # stands for log 0 where logarithms are subtracted
_NEGLIGIBLE = -60  # a log-weight beside the largest; `exp` is slow where it underflows
#: A node with more jumps has sizes below the floor of a kernel, and would count them as far too large.
#: Up to σ = 0.95 such nodes hold under e⁻³⁰ of the mass.
_MOST_LOG_MASS = 640
_STEP = 1e-4  # of a difference in log u. The curvature along the diagonal is a small rest of large terms
_POOLED_STEP = 0.02  # the same where the loads come from ratios, and have fewer digits
_CANCELLED = 1e-7  # the share of a sum of both signs that is still more than rounding
_DENSE = 0.04  # the share of a matrix's entries from which dense products are quicker
_SMALL = 10_000  # and the entries below which they always are


class PatternTable:
    """The distinct patterns `q` of a table of species, in rows, and the number of species with each."""

    def __init__(self, counts: Integers) -> None:
        self.seen = counts.any(axis=0)
        self.q, self.pattern, self.copies = np.unique(
            counts.T[self.seen], axis=0, return_inverse=True, return_counts=True
        )
        self.n = counts.sum(axis=1)
        self.degree = self.q.sum(axis=1)
        self.shape = tuple(self.q.max(axis=0, initial=0) + 3)
        #: The counts that occur, and for each pattern and group with a count, its place among them.
        self.values = np.union1d(0, self.q)
        self.rows, self.groups = np.nonzero(self.q)
        self.levels = np.searchsorted(self.values, self.q[self.rows, self.groups])

    @cached_property
    def presence(self) -> Array:
        return self.matrix(self.rows, self.groups, np.ones(len(self.rows)), len(self.n))

    def matrix(self, rows: Integers, columns: Integers, entries: Array, width: int) -> Array:
        """A row for each pattern, sparse if that pays. Entries in one place are added."""
        size = len(self.q) * width
        if size < _SMALL or np.count_nonzero(entries) > _DENSE * size:
            return (
                np.bincount(rows * width + columns, entries, size).astype(float).reshape(len(self.q), width)
            )
        sparse = scipy.sparse.csr_array((entries, (rows, columns)), (len(self.q), width))
        sparse.eliminate_zeros()
        return sparse


class Derivatives(NamedTuple):
    value: float
    loads: Array
    #: Minus the Hessian.
    curvature: Array


class Factor(Protocol):
    def values(self, x: Array) -> Array:
        """At each row."""

    def derivatives(self, x: Array) -> Derivatives: ...

    def loads(self, x: Array) -> tuple[Array, Array]:
        """The values, and the loads of each pattern's species and last of the unseen: (rows, d, k + 1)."""

    def draw(self, x: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The log-masses of the species that were seen, shape (size, k, d), and those of all the rest."""


def factor(latent: Latent, counts: Counts, table: PatternTable, a: float) -> Factor:
    if isinstance(latent, Subsets):
        return _BySubsets(latent, counts, table, a)
    return _ByNodes(latent, counts, table, a)


class _Terms(NamedTuple):
    """What some rows of x give. The last axis is that of the nodes."""

    values: Array
    #: The posterior of each pattern's latent value, shape (patterns, rows, nodes). Sharp ones interpolate.
    weights: Array
    peaks: Peaks | None
    #: The expected number of jumps that brought no observation, shape (rows, nodes).
    unseen: Array


@lru_cache(maxsize=1)  # a fit tries many priors on one table
def _design(
    table: PatternTable, kernels: tuple[tuple[bytes, tuple[int, ...]], ...]
) -> tuple[Array, Array, list[Array]]:
    """From each kernel's features of the table's counts, and its groups.

    The result has the features of a count of 0; what each pattern adds to them, with a column for each
    feature of each group; and for each kernel, how often each pattern has each count.
    """
    features = np.empty((len(table.n), len(table.values), len(kernels[0][0]) // table.values.size // 8))
    occurrences = []
    for own, groups in kernels:
        features[list(groups)] = np.frombuffer(own).reshape(features.shape[1:])
        mine = np.isin(table.groups, groups)
        occurrences.append(
            table.matrix(table.rows[mine], table.levels[mine], np.ones(mine.sum()), len(table.values))
        )
    absent = features[:, 0].copy()
    added = features[table.groups, table.levels] - absent[table.groups]
    entry, feature = np.nonzero(added)
    columns = table.groups[entry] * absent.shape[1] + feature
    return absent, table.matrix(table.rows[entry], columns, added[entry, feature], absent.size), occurrences


class _ByNodes:
    """The groups are independent at each node, so a pattern's log-rate there is a sum over its counts."""

    def __init__(self, latent: Latent, counts: Counts, table: PatternTable, a: float) -> None:
        self.table = table
        self.nodes = latent.nodes(counts)
        self.log_masses = self.nodes.log_masses.clip(FACTOR_FLOOR)
        self.log_masses[self.log_masses > _MOST_LOG_MASS] = FACTOR_FLOOR
        self.resolved = counts.resolution == np.inf
        self.a = a
        self.kernels = [(kernel.factors(table.values), groups) for kernel, groups in self.nodes.alike()]

        features = tuple((factors.features.tobytes(), tuple(groups)) for factors, groups in self.kernels)
        self.absent, self.design, occurrences = _design(table, features)
        self.fixed = np.zeros((len(table.q), len(self.log_masses)))
        for (factors, _), occurs in zip(self.kernels, occurrences, strict=True):
            if np.ndim(factors.fixed):
                self.fixed += occurs @ factors.fixed.clip(FACTOR_FLOOR)

    def _features(self, x: Array) -> tuple[Array, Array]:
        """The log-factors and the loads, shape (d, features, rows, nodes)."""
        both = np.empty((2, *self.absent.shape, len(x), len(self.log_masses)))
        for factors, groups in self.kernels:
            found = np.array(factors.at(x.T[groups].ravel()))
            both[:, groups] = found.reshape(2, len(groups), len(x), *found.shape[2:]).swapaxes(2, 3)
        return both[0].clip(_FLOOR), both[1]

    def _spread(self, features: Array) -> tuple[Array, Array]:
        """Their sum over the groups for no counts, and what each pattern adds to that."""
        flat = features.reshape(self.absent.size, -1)
        shape = features.shape[2:]
        return (self.absent.ravel() @ flat).reshape(shape), (self.design @ flat).reshape(-1, *shape)

    def _terms(self, logs: Array) -> _Terms:
        log_miss, joint = self._spread(logs)
        joint += self.fixed[:, None]
        joint += self.log_masses + log_miss
        flat = joint.reshape(-1, joint.shape[2])
        tops = flat.argmax(axis=1)
        top = flat[np.arange(len(flat)), tops]
        peaks = self._peaks(flat, tops)
        flat -= top[:, None]
        weights = np.exp(np.maximum(flat, _NEGLIGIBLE, out=flat), out=flat)
        weights -= np.exp(_NEGLIGIBLE)
        totals = weights.sum(axis=1)
        weights /= totals[:, None]
        log_rates = np.log(totals) + top
        if peaks is not None:
            log_rates[peaks.rows] = log_sum(peaks.log_terms, 1)
            chances = np.exp(peaks.log_terms - log_rates[peaks.rows, None])
            weights[peaks.rows] = 0
            weights[peaks.rows[:, None], peaks.nodes] = (chances[:, None] @ peaks.interpolation)[:, 0]
        log_rates[log_rates < FACTOR_FLOOR / 2] = -np.inf
        psi = np.exp(self.log_masses + log_hit(log_miss)).sum(axis=1)
        values = self.table.copies @ log_rates.reshape(joint.shape[:2]) - self.a * psi
        unseen = self.a * np.exp((self.log_masses + log_miss).clip(max=LOG_MOST_JUMPS))
        return _Terms(values, joint, peaks, unseen)

    def _peaks(self, joint: Array, tops: Integers) -> Peaks | None:
        if (line := self.nodes.line) is None or self.resolved or self.table.degree.max() < 4:
            return None
        return sharp_peaks(line.places, joint - np.log(line.widths), tops)

    def _blocks(self, size: int) -> list[Integers]:
        each = self.fixed.size + self.absent.size * len(self.log_masses)
        return np.array_split(np.arange(size), min(1 + size * each // _BLOCK, size))

    def values(self, x: Array) -> Array:
        return np.concatenate(
            [self._terms(self._features(x[rows])[0]).values for rows in self._blocks(len(x))]
        )

    def _pattern_loads(self, weights: Array, loads: Array) -> Array:
        """Under these weights of the nodes, with the shape (rows, patterns, d)."""
        each = weights.swapaxes(0, 1) @ loads.reshape(self.absent.size, *weights.shape[1:]).transpose(1, 2, 0)
        design = self.design if isinstance(self.design, np.ndarray) else self.design.toarray()
        each *= design + self.absent.ravel()
        return each.reshape(*each.shape[:2], *self.absent.shape).sum(axis=3)

    def derivatives(self, x: Array) -> Derivatives:
        logs, loads = self._features(x + _STEP * np.array([[0], [-1], [1]]))
        slopes = (loads[:, :, 2] - loads[:, :, 1]) / (2 * _STEP)
        loads = loads[:, :, :1]
        terms = self._terms(logs[:, :, :1])
        weights = terms.weights[:, 0]
        unseen = terms.unseen[0]
        copies = self.table.copies

        jumps = copies @ weights + unseen
        expected = (self.design.T @ (copies[:, None] * weights)).reshape(slopes.shape)
        expected += self.absent[..., None] * jumps
        # A pattern's loads move together with its latent value, so each is regressed on their sum.
        common, added = self._spread(loads)
        total = common + added[:, 0]
        deviation = total - np.sum(weights * total, axis=1, keepdims=True)
        variance = np.sum(weights * deviation**2, axis=1, keepdims=True)
        # Interpolating weights have both signs, and may cancel where a peak is very sharp.
        least = _CANCELLED * np.sum(np.abs(weights) * deviation**2, axis=1, keepdims=True) + 1e-12
        (moves,) = self._pattern_loads((weights * deviation)[:, None], loads)
        moves /= np.sqrt(np.maximum(variance, least))
        empty = np.einsum("if,ifk->ik", self.absent, loads[:, :, 0])
        covariance = (moves.T * copies) @ moves + (empty * unseen) @ empty.T
        curvature = np.diag(np.sum(expected * slopes, axis=(1, 2))) - covariance
        return Derivatives(terms.values[0], np.sum(expected * loads[:, :, 0], axis=(1, 2)), curvature)

    def loads(self, x: Array) -> tuple[Array, Array]:
        values = np.empty(len(x))
        by_species = np.empty((len(x), len(self.table.n), len(self.table.q) + 1))
        for rows in self._blocks(len(x)):
            logs, loads = self._features(x[rows])
            terms = self._terms(logs)
            values[rows] = terms.values
            by_species[rows, :, :-1] = self._pattern_loads(terms.weights, loads).swapaxes(1, 2)
            by_species[rows, :, -1] = np.einsum("if,ifm->mi", self.absent, np.vecdot(loads, terms.unseen))
        return values, by_species

    def draw(self, x: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        terms = self._terms(self._features(x[None])[0])
        pattern = np.tile(self.table.pattern, size)
        node = choose(log(terms.weights[:, 0].clip(0)), pattern, rng)
        kernels = self.nodes.kernels
        if (line := self.nodes.line) is not None and (peaks := terms.peaks) is not None:
            places = line.places[node]
            sharp = np.isin(pattern, peaks.rows)
            row = np.searchsorted(peaks.rows, pattern[sharp])
            places[sharp] = peaks.places[row, choose(peaks.log_terms, row, rng)]
            node = np.arange(len(places))
            kernels = [line.at(places)[1]] * len(x)
        seen = [kernel.draw(node, self.table.q[pattern, i], x[i], rng) for i, kernel in enumerate(kernels)]
        copies = poisson(np.repeat(terms.unseen, size, axis=0), rng)
        unseen = [self.nodes.draw_sums(i, copies, x[i], rng) for i in range(len(x))]
        return np.transpose(seen).reshape(size, -1, len(x)), np.transpose(unseen)


class _BySubsets:
    """A subset acts as one group, with the sum of its exposures. A *pair* is a pattern with a subset."""

    def __init__(self, latent: Subsets, counts: Counts, table: PatternTable, a: float) -> None:
        self.latent = latent
        self.counts = counts
        self.table = table
        self.a = a
        self.events = events_of(latent.marginal, counts._replace(resolution=np.inf))
        self.pattern, self.subset = latent.holders(table.presence)
        self.degree = table.degree[self.pattern]
        factorials = np.bincount(table.rows, special.gammaln(table.values + 1)[table.levels])
        self.constant = table.copies @ (special.gammaln(table.degree + 1) - factorials)

    def _terms(self, x: Array) -> tuple[Array, Array, Array]:
        """The values; the pooled log-exposures; and the chance of each pair, given its pattern."""
        pooled = self.latent.pooled(x)
        logs = self.events.log_rates(pooled[:, self.subset], self.degree)
        logs += np.log(self.latent.weights[self.subset])
        log_rates = np.full((len(self.table.q), len(x)), -np.inf)
        np.logaddexp.at(log_rates, self.pattern, logs.T)
        psi = np.exp(self.events.log_rates(pooled, 0)) @ self.latent.weights
        values = self.constant + self.table.copies @ log_rates - self.a * psi
        return values, pooled, np.exp(logs - log_rates[self.pattern].T.clip(-1e300))

    def _pooled_loads(self, pooled: Array) -> tuple[Array, Array]:
        """The load of each pair's jump on its subset, and that of each subset's unseen jumps."""
        here, above = (self.events.log_rates(pooled[:, self.subset], self.degree + k) for k in (0, 1))
        seen = (self.degree + 1) * np.exp(above - here + pooled[:, self.subset])
        return seen, self.a * self.latent.weights * np.exp(self.events.log_rates(pooled, 1) + pooled)

    def _parts(self, x: Array, pooled: Array) -> Array:
        """Each group's part of each subset's exposure, shape (rows, subsets, d)."""
        return np.exp(np.minimum(x[:, None] - pooled[..., None].clip(-1e300), 0)) * self.latent.members

    def _by_pair(self, values: Array) -> Array:
        return self.table.matrix(self.pattern, self.subset, values, len(self.latent.weights))

    def _blocks(self, size: int) -> list[Integers]:
        each = len(self.pattern) + self.latent.members.size
        return np.array_split(np.arange(size), min(1 + size * each // _BLOCK, size))

    def values(self, x: Array) -> Array:
        return np.concatenate([self._terms(x[rows])[0] for rows in self._blocks(len(x))])

    def derivatives(self, x: Array) -> Derivatives:
        (value,), pooled, (chances,) = self._terms(x[None])
        seen, unseen = self._pooled_loads(pooled + _POOLED_STEP * np.arange(-1, 2)[:, None])
        species = self.table.copies[self.pattern] * chances

        def by_subset(values: Array) -> Array:
            return np.bincount(self.subset, species * values, pooled.size).astype(float)

        load = by_subset(seen[1]) + unseen[1]
        slope = (by_subset(seen[2] - seen[0]) + unseen[2] - unseen[0]) / (2 * _POOLED_STEP)
        means = self._by_pair(chances * seen[1])
        covariance = np.diag(by_subset(seen[1] ** 2) + load - slope) - (means.T * self.table.copies) @ means
        parts = self._parts(x[None], pooled)[0]
        return Derivatives(value, load @ parts, np.diag(load @ parts) - parts.T @ covariance @ parts)

    def loads(self, x: Array) -> tuple[Array, Array]:
        values, pooled, chances = self._terms(x)
        seen, unseen = self._pooled_loads(pooled)
        by_subset = np.zeros((*pooled.shape, len(self.table.q) + 1))
        by_subset[:, self.subset, self.pattern] = chances * seen
        by_subset[..., -1] = unseen
        return values, self._parts(x, pooled).swapaxes(1, 2) @ by_subset

    def draw(self, x: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        sampler = self.latent.sampler(self.counts, self.a)
        seen, unseen = sampler(x, self.table.q, np.tile(self.table.pattern, size), size, rng)
        return seen.reshape(size, -1, len(x)), unseen
