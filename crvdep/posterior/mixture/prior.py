"""The hyperprior of a mixture, on a family and some standard normal scores z, with Metropolis steps for them.

A step keeps a *reference* law in balance, under which family f has the weight w_f and z = m_f + L_f·ξ for a
standard normal ξ. It draws the family afresh, and moves ξ by Crank and Nicolson's step

    ξ′ = ρ·ξ + √(1 − ρ²)·noise.

A partition with k clusters pins z down to about 1/√k. So the more there are, the more steps keep the family
and are that short.

The reference is at first the prior. Between the rounds of the chains it is fitted to their draws.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import Array
from ...core.estimate import AccuracyError
from ...models.base import Model
from ..fitting.prior import FamilyPrior, spread_at
from ..latent.subsets import Subsets

#: The places of the unknowns in a draw. The normal scores come last.
FAMILY, INDEX, SPREAD, TOTAL_MASS, SCORES = range(5)
_MEMORIES = 0.0, 0.0, 0.6, 0.9  # ρ, where the family is drawn afresh
_MANY_CLUSTERS = 12  # from so many on, half of the steps are short
_SHORT = 1.5  # about k·(1 − ρ²), for a short step
_IMAGINED = 3  # draws from the prior, which join those of a family so that a few cannot narrow it
_WIDER = 1.2  # the reference's variance, over that of the draws
_FLATTER = 0.7  # a power of the families' weights, so that a rare one is still tried
#: Of the index and the spread, by chain. A small spread makes many clusters, which are slow to merge again.
_FIRST_SCORES = (-1.0, 0.8), (1.0, -0.2), (-0.5, 1.2), (0.5, -0.2)
_NEAR_INDEPENDENCE = 0.01  # below this index a prior needs some d/(index·spread²) values in its atoms,
_MOST_VALUES = 1e6  # and is not proposed if they are more than this. For 10 groups that is 0.06% of the prior
_MARGIN = 2  # a draw is near those priors if its index is within this factor,
_MOST_NEAR = 0.02  # and at most this share of the draws may be


class Prior(NamedTuple):
    #: Its own `a` does not count.
    model: Model
    a: float
    #: The unknowns that it stands for, if it is not fixed.
    unknowns: tuple[float, ...] = ()


def _out_of_reach(prior: Prior, margin: float = 1.0) -> bool:
    """Whether it is, at an index smaller by this factor. Private jumps need no more atoms than usual."""
    index = prior.unknowns[INDEX] / margin
    too_many = prior.model.d > _MOST_VALUES * index * prior.unknowns[SPREAD] ** 2
    return index < _NEAR_INDEPENDENCE and too_many and not isinstance(prior.model.latent(), Subsets)


class Reference(NamedTuple):
    """One family's part of the reference law: w, m and L."""

    weight: float
    mean: Array
    root: Array

    @classmethod
    def fitted(cls, scores: Array) -> Self:
        """To distinct draws, in rows. With none it is the prior."""
        count, size = scores.shape
        mean = scores.sum(axis=0) / (count + _IMAGINED)
        squares = _WIDER * (scores - mean).T @ (scores - mean) + _IMAGINED * np.eye(size)
        return cls((count + _IMAGINED) ** _FLATTER, mean, np.linalg.cholesky(squares / (count + _IMAGINED)))

    def standard(self, scores: Array) -> Array:
        return np.linalg.solve(self.root, scores - self.mean).astype(float)

    def log_prior_ratio(self, scores: Array) -> float:
        """The log of the prior's density over this one, up to a constant."""
        standard = self.standard(scores)
        return (standard @ standard - scores @ scores) / 2 + np.log(self.root.diagonal().prod() / self.weight)


class Hyperprior(NamedTuple):
    """Where a method takes `unknowns`, they are those of some draws, in the shape (chain, draw, unknowns)."""

    names: Sequence[str]
    priors: Sequence[FamilyPrior]
    references: Sequence[Reference]

    @classmethod
    def among(cls, priors: dict[str, FamilyPrior]) -> Self:
        references = [Reference.fitted(np.zeros((0, 1 + (prior.a is None)))) for prior in priors.values()]
        return cls(list(priors), list(priors.values()), references)

    def at(self, family: int, scores: Array) -> Prior:
        """The scores are those of the index and, unless `a` is given, of the spread."""
        prior = self.priors[family]
        (index,), (parameter,), _ = prior.at(scores[None, :1])
        model = prior.model(parameter, 0.0)
        unit = model.marginal.m2 / model.marginal.m1**2  # the squared spread at a = 1
        a = prior.a or unit / float(spread_at(scores[1:])[0]) ** 2
        return Prior(model, a, (family, index, (unit / a) ** 0.5, a, *scores))

    def first(self) -> list[Prior]:
        """A prior for each chain to start from."""
        starts = np.array(_FIRST_SCORES)[:, : len(self.references[0].mean)]
        return [self.at(k % len(self.priors), scores) for k, scores in enumerate(starts)]

    def propose(self, prior: Prior, clusters: int, rng: np.random.Generator) -> tuple[Prior, float]:
        """Another prior, and the log-ratio of Metropolis and Hastings without the evidences."""
        if rng.random() < min(clusters / _MANY_CLUSTERS, 1) ** 2 / 2:
            family = int(prior.unknowns[FAMILY])
            memory = np.sqrt(1 - _SHORT / (clusters + _SHORT))
        else:
            weights = np.array([reference.weight for reference in self.references])
            family = int(rng.choice(len(weights), p=weights / weights.sum()))
            memory = _MEMORIES[rng.integers(len(_MEMORIES))]
        here = self.references[int(prior.unknowns[FAMILY])]
        there = self.references[family]

        scores = np.array(prior.unknowns[SCORES:])
        standard = memory * here.standard(scores) + np.sqrt(1 - memory**2) * rng.standard_normal(len(scores))
        moved = there.mean + there.root @ standard
        other = self.at(family, moved)
        if _out_of_reach(other):
            return other, -np.inf
        return other, there.log_prior_ratio(moved) - here.log_prior_ratio(scores)

    def adapted(self, unknowns: Array) -> Self:
        """The same, with proposals that suit these draws."""
        draws = np.unique(np.concatenate(unknowns), axis=0)
        by_family = [draws[draws[:, FAMILY] == k, SCORES:] for k in range(len(self.priors))]
        return self._replace(references=list(map(Reference.fitted, by_family)))

    def watched(self, unknowns: Array) -> dict[str, Array]:
        """The quantities on which the chains must agree, by their names."""
        watched = {"index": unknowns[..., INDEX], "a": unknowns[..., TOTAL_MASS]}
        if len(self.names) > 1:
            for k, name in enumerate(self.names):
                watched[f"weight of {name}"] = 1.0 * (unknowns[..., FAMILY] == k)
        return watched

    def require_within_reach(self, unknowns: Array) -> None:
        """The priors that were not proposed must not matter."""
        low = [row for row in np.concatenate(unknowns) if row[INDEX] < _MARGIN * _NEAR_INDEPENDENCE]
        near = sum(_out_of_reach(self.at(int(row[FAMILY]), row[SCORES:]), _MARGIN) for row in low)
        if near > _MOST_NEAR * unknowns[..., 0].size:
            raise AccuracyError(
                "the posterior lies so near independence that its measures need too many atoms; choose the "
                "additive family, a smaller a, or an index_law with no mass below 0.01"
            )
