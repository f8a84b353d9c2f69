"""The latent value of a jump that some groups have in common: which groups, and its size.

A subset S of weight w acts as one group, with the Lévy measure w·ρ₁ and the pooled exposure Σ_S uᵢ. Its
events fall among its members in proportion to their exposures. For a generalised gamma marginal, all has a
closed form. As in `kernels.py`, the *load* of a jump v is uv, and the draws are under one prior only.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ...core.arrays import Array, Booleans, Integers
from ...marginals.base import Marginal
from ...marginals.gamma import is_gamma
from ...numerics.laws import categorical, log_gamma_draws
from ...numerics.logarithms import LOG_ZERO, exp, log, log_sum, softplus
from .families import thinned_gamma_latent, thinned_latent
from .kernels import Parameter, PointKernel, as_column
from .nodes import Jumps, Latent, Needs, Nodes, Rates, Thinning
from .patterns import Patterns

_MOST_EXPONENT = 600  # short of overflow


class GammaJumps(NamedTuple):
    """One group with a generalised gamma marginal. An exposure u raises its rate from b to b + u.

    ψ(u) = ((b + u)^σ − b^σ)/σ,     τ_q(u) = Γ(q − σ) (b + u)^(σ − q)/Γ(1 − σ).
    """

    sigma: Parameter
    rate: float
    needs: Needs

    def rates(self, log_u: Array, patterns: Patterns) -> Rates:
        return _GammaRates(self, log_u[0] - math.log(self.rate), as_column(patterns.q, log_u))

    def unseen(self, log_u: Array) -> tuple[Array, Array]:
        log_odds = log_u[0] - math.log(self.rate)
        log_rise = softplus(log_odds)  # log((b + u)/b)
        growth = np.minimum(self.sigma * log_rise, _MOST_EXPONENT)
        psi = self.rate**self.sigma * log_rise * special.exprel(growth)
        load = self.rate**self.sigma * exp(self.sigma * log_rise) * special.expit(log_odds)
        return psi, load[..., None]

    def draw_unseen(self, log_u: Array, t: Array, rng: np.random.Generator) -> Array:
        if self.sigma:
            needs = self.needs._replace(most=1)
            return thinned_gamma_latent(1.0, self.sigma, self.rate).nodes(needs).draw_unseen(log_u, t, rng)
        return log_gamma_draws(t[:, None], rng) - np.logaddexp(math.log(self.rate), log_u)


class _GammaRates:
    def __init__(self, jumps: GammaJumps, log_odds: Array, q: Array) -> None:
        sigma = jumps.sigma
        #: The jump that brought q events is gamma, with this shape and this log-rate.
        self.shape = np.maximum(q, 1) - sigma  # nobody asks for q = 0, and this keeps it finite
        self.log_rate = math.log(jumps.rate) + softplus(log_odds)
        self.log_p = -softplus(-log_odds)  # p = u/(b + u)
        log_constant = special.gammaln(self.shape) - special.gammaln(q + 1) - special.gammaln(1 - sigma)
        self.logs = log_constant + sigma * self.log_rate + q * self.log_p

    def loads(self) -> Array:
        return np.moveaxis(self.shape * np.exp(self.log_p), 0, -1)[..., None]

    def draw(self, at: tuple[Integers, ...], rng: np.random.Generator) -> Array:
        pattern, *batch = at
        return (log_gamma_draws(self.shape.flat[pattern], rng) - self.log_rate[*batch])[:, None]


class SubsetJumps(NamedTuple):
    #: A row for each subset. The weights may have a column for each prior of a batch.
    weights: Array
    members: Booleans
    one_group: Jumps

    def pooled(self, log_u: Array) -> tuple[Array, Array]:
        """Each subset's log-exposure, as that of one group, and the log-share of each group in it.

        The shapes are (1, subsets, batch) and (subsets, d, batch).
        """
        batch_axes = [None] * (log_u.ndim - 1)
        inside = np.where(self.members[..., *batch_axes], log_u, LOG_ZERO)
        pooled = log_sum(inside, 1)
        return pooled[None], inside - pooled[:, None]

    def weights_like(self, values: Array) -> Array:
        return self.weights if self.weights.ndim > 1 else as_column(self.weights, values)

    def rates(self, log_u: Array, patterns: Patterns) -> Rates:
        return _SubsetRates(self, log_u, patterns)

    def unseen(self, log_u: Array) -> tuple[Array, Array]:
        pooled, log_shares = self.pooled(log_u)
        psi, loads = self.one_group.unseen(pooled)
        weights = self.weights_like(psi)
        loads = np.einsum("s...,sg...->...g", weights * loads[..., 0], np.exp(log_shares))
        return np.sum(weights * psi, axis=0), loads

    def draw_unseen(self, log_u: Array, t: Array, rng: np.random.Generator) -> Array:
        sums = np.full((len(t), len(log_u)), -np.inf)
        exposures, _ = self.pooled(log_u)
        for weight, members, pooled in zip(self.weights, self.members, exposures.T, strict=True):
            shared = self.one_group.draw_unseen(pooled, weight * t, rng)
            sums[:, members] = np.logaddexp(sums[:, members], shared)
        return sums


class _SubsetRates:
    def __init__(self, jumps: SubsetJumps, log_u: Array, patterns: Patterns) -> None:
        self.members = jumps.members
        pooled, self.log_shares = jumps.pooled(log_u)
        degrees, self.of_degree = np.unique(patterns.degree, return_inverse=True)
        #: The rates of so many events in a subset as one group. `of_degree` has each pattern's row there.
        self.pooled = jumps.one_group.rates(pooled, Patterns(degrees[:, None]))
        #: The part of each subset in each pattern's rate, shape (patterns, subsets, batch).
        self.terms = self.pooled.logs[self.of_degree] + log(jumps.weights_like(pooled[0]))
        self.terms += np.tensordot(patterns.q, self.log_shares, (1, 1))
        self.log_sums = log_sum(self.terms, 1)
        log_multinomials = as_column(special.gammaln(patterns.degree + 1) - patterns.log_factorials, log_u)
        in_some_subset = self.log_sums > LOG_ZERO / 2
        self.logs = np.where(in_some_subset, self.log_sums + log_multinomials, -np.inf)

    def loads(self) -> Array:
        chances = np.exp(self.terms - self.log_sums[:, None].clip(LOG_ZERO))
        # Shape (batch, patterns, subsets), and then (batch, subsets, d).
        pooled_loads = np.moveaxis(self.pooled.loads()[..., self.of_degree, 0], 0, -1)
        by_subset = np.moveaxis(chances, (0, 1), (-2, -1)) * pooled_loads
        return by_subset @ np.moveaxis(np.exp(self.log_shares), (0, 1), (-2, -1))

    def draw(self, at: tuple[Integers, ...], rng: np.random.Generator) -> Array:
        (pattern,) = at
        subset = categorical(self.terms, pattern, rng)
        return self.pooled.draw((self.of_degree[pattern], subset), rng) + log(1.0 * self.members[subset])


@dataclass(frozen=True, eq=False, kw_only=True)
class Subsets(Latent):
    """Each row of `members` is a subset, whose jumps have its weight times the marginal."""

    weights: Array
    members: Booleans
    #: The latent value of one group, and its σ and rate if it is a generalised gamma process.
    alone: Latent
    gamma: tuple[Parameter, float] | None

    def one_group(self, needs: Needs) -> Jumps:
        """The jumps of ρ₁, good for the exposures of all the groups pooled."""
        needs = needs._replace(d=1, high=needs.high + math.log(needs.d))
        return GammaJumps(*self.gamma, needs) if self.gamma else self.alone.nodes(needs)

    def jumps(self, needs: Needs) -> Jumps:
        return SubsetJumps(self.weights, self.members, self.one_group(needs))

    def blocks(self) -> Integers | None:
        """The row of each group's block, if the subsets are a partition, with or without the whole."""
        is_whole = self.members.all(axis=1)
        parts = np.logical_or(~is_whole, is_whole.all())  # the whole is a block only if it is the only subset
        if (self.members[parts].sum(axis=0) != 1).any():
            return None
        return (self.members & parts[:, None]).argmax(axis=0)


def _subsets(
    weights: Array, members: Booleans, alone: Latent, gamma: tuple[Parameter, float] | None
) -> Subsets:
    def nodes(needs: Needs) -> Nodes:
        assert weights.ndim == 1  # a batch of priors has only the closed forms
        sizes = alone.nodes(needs)
        kernel = sizes.kernels[0]
        assert isinstance(kernel, PointKernel)
        # A node is a subset and a size, which is 0 in a group that is no member.
        kernels = [PointKernel(np.add.outer(row, kernel.log_x).ravel()) for row in log(1.0 * members.T)]
        return Nodes(np.add.outer(np.log(weights), sizes.log_masses).ravel(), kernels)

    return Subsets(nodes, weights=weights, members=members, alone=alone, gamma=gamma)


def subsets_latent(marginal: Marginal, weights: Array, members: Array) -> Subsets:
    used = (weights > 0) & members.any(axis=1)
    gamma = (marginal.sigma, marginal.rate) if is_gamma(marginal) else None
    return _subsets(weights[used], members[used] > 0, thinned_latent(1.0, marginal), gamma)


def additive_latent(z: Array, sigma: Array, d: int, rate: float = 1.0) -> Subsets:
    """Each group alone, and then all together. `z` and `sigma` have the shape (priors, 1)."""
    weights = np.vstack([np.tile(1 - z.T, (d, 1)), z.T])
    members = np.vstack([np.eye(d), np.ones(d)]) > 0
    latent = _subsets(weights, members, thinned_gamma_latent(1.0, sigma, rate), (sigma[:, 0], rate))
    return latent if sigma.any() else replace(latent, thinning=Thinning(z[:, 0], rate, additive=True))
