"""The law of one group's jump at each of K nodes, as Poisson counts see it. All sizes are logarithms."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from ..core.arrays import Array, Complex, Integers
from ..core.estimate import AccuracyError
from ..numerics.laws import binomial, choose, log_gamma_draws
from ..numerics.logarithms import log, log_sum, softplus
from ..numerics.power_series import log_series
from ..numerics.quadrature import gauss_panels
from ..numerics.special import log_pochhammer

_TINY = -700  # a logarithm below which a float has no digits
_DEEPEST = 600  # the greatest log-exposure for a rule, whose sums are not logarithms
_FEW_COPIES = 16  # more jumps than this from one node of a rule are drawn as their sum


class Factors(NamedTuple):
    """A kernel for fixed counts q and many exposures e, in a form that matrix products can sum.

    With `logs, means = at(log_e)`, each of shape (len(e), F, K), the log-moments are `fixed + features @
    logs`, and the mean of e·v under the weight v^q e^(−ev) is `features @ means`.
    """

    features: Array
    fixed: Any
    at: Callable[[Array], tuple[Array, Array]]

    def once_each(self, log_e: Array) -> tuple[Array, Array]:
        """The same as `at`. A product rule repeats its exposures, and a group with no data has only one."""
        distinct, rows = np.unique(log_e, return_inverse=True)
        if len(distinct) == len(log_e):
            return self.at(log_e)
        logs, means = self.at(distinct)
        return logs[rows], means[rows]


class Kernel(Protocol):
    def factors(self, q: Integers) -> Factors: ...

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        """log E[v^q e^(−ev)/q!], shape (len(log_e), len(q), K). At q = 0 it keeps its digits near 0."""

    def draw(self, node: Integers, q: Any, log_e: float, rng: np.random.Generator, copies: Any = 1) -> Array:
        """log v under the weight v^q e^(−ev); or, for q = 0, the logarithm of a sum of copies."""

    def log_laplace(self, s: Complex, node: Integers) -> Complex:
        """log E[e^(−sv)], shape (len(node), len(s))."""

    def series(self, s: Array, size: int) -> Array:
        """The first Taylor coefficients in z of log E[e^((z−s)v)], shape (size, *s.shape, K).

        They are the cumulants of the tilted law, over q!. Where s is too negative they are not finite.
        """


def _load(log_e: Array, log_x: Array) -> Array:
    """e·x, with a row for each exposure."""
    return np.exp(np.minimum(log_e[:, None] + log_x, -_TINY))


def _log_miss(hit: Array, otherwise: Array) -> Array:
    return np.where(hit < 0.5, np.log1p(-hit.clip(0, 0.5)), otherwise)


@dataclass(frozen=True, eq=False)
class GammaKernel:
    """A gamma law at each node. One of the two may be a single number."""

    shape: Any
    log_scale: Any

    def _rising(self, q: Integers) -> Array:
        return log_pochhammer(self.shape, q[:, None]) - special.gammaln(q[:, None] + 1)

    def factors(self, q: Integers) -> Factors:
        def at(log_e: Array) -> tuple[Array, Array]:
            x = (log_e[:, None] + self.log_scale).clip(_TINY)
            logs, means = np.empty((2, len(x), 2, max(x.shape[1], np.size(self.shape))))
            load = softplus(x) * (x > _TINY)
            logs[:, 0], logs[:, 1], means[:, 1] = -self.shape * load, self.log_scale - load, np.exp(x - load)
            means[:, 0] = self.shape * means[:, 1]
            return logs.clip(-1e200, out=logs), means

        distinct, rows = np.unique(q, return_inverse=True)
        return Factors(np.c_[np.ones(len(q)), q], self._rising(distinct)[rows], at)

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        x = (log_e[:, None] + self.log_scale)[:, None]
        load = np.where(x > _TINY, softplus(x), 0)
        return self._rising(q) + q[:, None] * (self.log_scale - load) - self.shape * load

    def draw(self, node: Integers, q: Any, log_e: float, rng: np.random.Generator, copies: Any = 1) -> Array:
        shape, log_scale = (x[node] for x in np.broadcast_arrays(self.shape, self.log_scale))
        return log_gamma_draws(shape * copies + q, rng) - np.logaddexp(-log_scale, log_e)

    def log_laplace(self, s: Complex, node: Integers) -> Complex:
        shape, log_scale = (x[node, None] if np.ndim(x) else x for x in (self.shape, self.log_scale))
        return -shape * special.log1p(s * np.exp(log_scale))

    def series(self, s: Array, size: int) -> Array:
        scale = np.exp(self.log_scale)
        load = s[..., None] * scale
        tilted = scale / (1 + load)
        terms = np.empty((size, *np.broadcast_shapes(load.shape, np.shape(self.shape))))
        terms[0] = -self.shape * np.log1p(load)
        terms[1] = self.shape * tilted
        for q in range(2, size):
            terms[q] = terms[q - 1] * (tilted * ((q - 1) / q))
        return terms


@dataclass(frozen=True, eq=False)
class PointKernel:
    """At each node one size, which the group gets with some chance. A size of 0 is no jump."""

    log_x: Array
    chance: float = 1.0

    def factors(self, q: Integers) -> Factors:
        def at(log_e: Array) -> tuple[Array, Array]:
            load = np.minimum(_load(log_e, self.log_x), 1e200)
            miss = self._log_miss(load)
            kept = self.chance * np.exp(np.maximum(-load - miss, _TINY))
            return np.stack([miss, -load], axis=1), np.stack([kept * load, load], axis=1)

        return Factors(1.0 * np.c_[q == 0, q > 0], self.log_moments(np.array([-np.inf]), q)[0], at)

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        load = _load(log_e, self.log_x)
        powers = q[:, None] * self.log_x.clip(-1e290) - special.gammaln(q[:, None] + 1) + np.log(self.chance)
        logs = np.where(powers < -1e289, -np.inf, powers) - load[:, None]
        logs[:, q == 0] = self._log_miss(load)[:, None]
        return logs

    def _log_miss(self, load: Array) -> Array:
        return np.log1p(self.chance * np.expm1(-load)) if self.chance < 1 else -load

    def draw(self, node: Integers, q: Any, log_e: float, rng: np.random.Generator, copies: Any = 1) -> Array:
        log_x, kept = self.log_x[node], 1.0
        if self.chance < 1:
            odds = special.logit(self.chance) - _load(np.array([log_e]), log_x)[0]
            kept = np.where(q > 0, 1.0, special.expit(odds))  # type: ignore[assignment]
        return log_x + log(binomial(copies + 0 * node, kept, rng))

    def log_laplace(self, s: Complex, node: Integers) -> Complex:
        load = s * np.exp(self.log_x[node, None])
        return special.log1p(self.chance * special.expm1(-load)) if self.chance < 1 else -load

    def series(self, s: Array, size: int) -> Array:
        x = np.exp(self.log_x)
        load = s[..., None] * x
        powers = np.array([x**q / math.factorial(q) for q in range(size)])
        if self.chance < 1:
            kept = special.expit(special.logit(self.chance) - load)
            terms = log_series(powers.reshape(size, *[1] * s.ndim, -1) * kept)
        else:
            terms = np.zeros((size, *load.shape))
            terms[1] = x
        terms[0] = self._log_miss(load)
        return terms


@dataclass(frozen=True, eq=False)
class RuleKernel:
    """At each node a quadrature rule of its own: rows of log-sizes, and of log-chances that sum to 1.

    The counts see these rules through Gauss panels that all nodes share, on which every integrand is nearly a
    polynomial. That makes each exposure one matrix product.
    """

    log_x: Array
    log_chances: Array
    #: The shared panels, in a coordinate with these maps from and to the log-size.
    edges: Array
    order: int
    coordinate: Callable[[Array], Array]
    log_size: Callable[[Array], Array]

    @cached_property
    def _shared(self) -> tuple[Array, Array, Array, Array]:
        """The shared log-sizes, their weights under each law and under x times it, and the chance of none."""
        count, order, edges = len(self.log_x), self.order, self.edges
        z, chances = self.coordinate(self.log_x), np.exp(self.log_chances)
        node, _ = seen = np.nonzero((z > edges[0]) & (chances > 0))
        absent = np.sum(chances * (z <= edges[0]), axis=1)
        z, chances = np.minimum(z[seen], edges[-1]), chances[seen]
        panel = np.searchsorted(edges, z) - 1
        basis = legendre.legvander(2 * (z - edges[panel]) / np.diff(edges)[panel] - 1, order - 1).T
        to_nodes = np.linalg.inv(legendre.legvander(special.roots_legendre(order)[0], order - 1))
        place, cells = node * (len(edges) - 1) + panel, count * (len(edges) - 1)
        # Far down a panel spans many powers of ten, and only the integrand over x is a polynomial there.
        plain, sized = (
            (np.transpose([np.bincount(place, w * p, cells) for p in basis]) @ to_nodes).reshape(count, -1).T
            for w in (chances, chances * np.exp(self.log_size(z)))
        )
        return self.log_size(gauss_panels(edges, order)[0]), plain.copy(), sized.copy(), absent

    def log_moments(self, log_e: Array, q: Integers) -> Array:
        log_x, plain, sized, absent = self._shared
        if log_e.max() > _DEEPEST:
            raise AccuracyError("the posterior reaches jumps that are too small for floats; raise a")
        load = _load(log_e, log_x)
        terms = np.maximum(q - 1, 0)[:, None] * log_x - load[:, None]
        top = terms.max(axis=2, keepdims=True)
        sums = (np.exp(terms - top).reshape(-1, len(log_x)) @ sized).reshape(len(load), len(q), -1)
        logs = log(sums.clip(0)) + top - special.gammaln(q[:, None] + 1)
        hit = np.exp(log_e)[:, None] * (special.exprel(-load) @ sized)
        logs[:, q == 0] = _log_miss(hit, log((absent + np.exp(-load) @ plain).clip(0)))[:, None]
        return logs

    def factors(self, q: Integers) -> Factors:
        seen, rows = np.unique(q, return_inverse=True)
        wanted = np.union1d(seen, seen + 1)
        place = np.searchsorted(wanted, seen)

        def at(log_e: Array) -> tuple[Array, Array]:
            logs = self.log_moments(log_e, wanted).clip(-1e200)
            steps = logs[:, place + 1] - logs[:, place] + (log_e[:, None] + np.log(seen + 1))[..., None]
            return logs[:, place], np.exp(steps.clip(_TINY, 300))

        return Factors(np.eye(len(seen))[rows], 0.0, at)

    def log_laplace(self, s: Any, node: Any) -> Any:
        log_x, _, sized, _ = self._shared
        x = np.exp(log_x.clip(_TINY))
        return special.log1p(special.expm1(-s[..., None] * x) / x @ sized[:, node]).T

    def series(self, s: Array, size: int) -> Array:
        log_x, plain, sized, absent = self._shared
        x = np.exp(log_x.clip(_TINY))
        tilt = np.exp(-s[..., None] * x)
        change = np.expm1(-s[..., None] * x) / x @ sized
        total = np.where(change > -0.5, 1 + change, (absent + tilt @ plain).clip(1e-300))
        moments = [tilt * x ** (q - 1) / math.factorial(q) @ sized / total for q in range(1, size)]
        terms = log_series(np.array([total, *moments]))
        terms[0] = np.where(change > -0.5, np.log1p(change.clip(-0.5)), np.log(total))
        return terms

    def _one(self, node: Integers, q: Any, log_e: float, rng: np.random.Generator, present: bool) -> Array:
        keys, rows = np.unique(node + len(self.log_x) * (q + 0 * node), return_inverse=True)
        q, node = np.divmod(keys, len(self.log_x))
        log_x = self.log_x[node]
        terms = self.log_chances[node] + q[:, None] * log_x.clip(-1e290) - np.exp(log_e + log_x)
        return log_x[rows, choose(np.where(present & (log_x == -np.inf), -np.inf, terms), rows, rng)]

    def draw(self, node: Integers, q: Any, log_e: float, rng: np.random.Generator, copies: Any = 1) -> Array:
        if np.ndim(copies) == 0:
            return self._one(node, q, log_e, rng, present=False)
        used, back = np.unique(node, return_inverse=True)
        log_x = self.log_x[used]
        terms = self.log_chances[used] - np.exp(log_e + log_x)
        whole, terms = log_sum(terms, 1), np.where(log_x > -np.inf, terms, -np.inf)
        some, one, two = (log_sum(terms + p * log_x.clip(-1e290), 1).clip(-1e300)[back] for p in range(3))
        copies = binomial(copies, np.exp(some - whole[back].clip(-1e300)).clip(max=1), rng)
        out, many = np.full(len(node), -np.inf), copies > _FEW_COPIES
        shape = copies[many] / np.expm1((two + some - 2 * one)[many].clip(1e-14, 600))
        out[many] = log_gamma_draws(shape, rng) + (one - some)[many] + np.log(copies[many] / shape)
        owner = np.repeat(np.arange(len(node)), np.where(many, 0, copies).astype(int))
        np.logaddexp.at(out, owner, self._one(node[owner], 0, log_e, rng, present=True))
        return out
