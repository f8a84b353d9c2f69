"""The prior of a mixture. In a fit it is unknown: one of some families, at an index and a spread."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Booleans
from ...core.estimate import AccuracyError
from ...marginals.base import Marginal
from ...measures.correlation import require_normalizable
from ...models.base import Model
from ..fitting.prior import FamilyPrior
from ..latent.subsets import Subsets

#: The places of the unknowns in a draw.
FAMILY, INDEX, SPREAD, TOTAL_MASS = range(4)
#: The normal score of the index, and the spread, by chain. A small spread makes many clusters, which are slow
#: to merge again.
_FIRST = (-1.0, 1.5), (1.0, 0.55), (-0.5, 2.2), (0.5, 0.55)
_NEAR_INDEPENDENCE = 0.01  # below this index, each e-fold of sizes has some d/(index·spread²) values in atoms
_MOST_VALUES = 3e6  # a prior with more is never drawn. For 10 groups that is about 0.1% of the hyperprior
_E_FOLDS = 5  # of the atoms' sizes, beyond the exposures' reach
_MARGIN = 2  # a draw is near those priors if its index is within this factor,
_MOST_NEAR = 0.02  # and at most this share of the draws may be
_LEAST_A = 0.03  # plus σ. Below it the log-masses, whose deviation is about 1/(a + σ), seldom come together


def require_steady_masses(marginal: Marginal, a: float) -> None:
    """Groups whose total masses lie far apart cannot merge their clusters, and the chains do not show it."""
    require_normalizable(marginal)
    if a + marginal.table.sigma < _LEAST_A:
        raise ValueError(f"a must be at least {_LEAST_A} for a mixture, less the marginal's σ, got {a:g}")


class Prior(NamedTuple):
    #: Its own `a` does not count.
    model: Model
    a: float
    #: The unknowns that it stands for if it is not fixed, and the normal score of its index.
    unknowns: tuple[float, ...] = ()
    score: float = 0.0
    #: More draws of the unknowns from the step that drew these.
    spares: Sequence[tuple[float, ...]] = ((),)
    #: Whether a step drew it. If not, a chain started there.
    drawn: bool = False


class Hyperprior(NamedTuple):
    """Where a method takes `unknowns`, they are those of some draws, in the shape (chain, draw, unknowns)."""

    names: Sequence[str]
    #: Those of the families that a chain may visit, by their places among the names.
    priors: Mapping[int, FamilyPrior]

    def at(self, family: int, score: float, spread: float) -> Prior:
        """A given `a` overrules the spread."""
        prior = self.priors[family]
        (index,), (parameter,), _ = prior.at(np.array([[score]]))
        model = prior.model(parameter, 0.0)
        unit = model.marginal.m2 / model.marginal.m1**2  # the squared spread at a = 1
        a = prior.a or unit / spread**2
        unknowns = family, index, (unit / a) ** 0.5, a
        return Prior(model, a, unknowns, score, [unknowns])

    def first(self) -> list[Prior]:
        """A prior for each chain to start from."""
        return [self.at(family, *start) for family, start in zip(cycle(self.priors), _FIRST)]

    def watched(self, unknowns: Array) -> dict[str, Array]:
        """The quantities on which the chains must agree, by their names."""
        watched = {"index": unknowns[..., INDEX], "a": unknowns[..., TOTAL_MASS]}
        if len(self.priors) > 1:
            for k, name in enumerate(self.names):
                watched[f"weight of {name}"] = 1.0 * (unknowns[..., FAMILY] == k)
        return watched

    def too_many_atoms(self, family: int, index: Array, spread: Array, reach: Array) -> Booleans:
        """`reach` is that of the exposures. Private jumps need no more atoms than usual."""
        model = self.priors[family].middle
        values = model.d * (reach + _E_FOLDS)
        too_many = (index < _NEAR_INDEPENDENCE) & (values > _MOST_VALUES * index * spread**2)
        return too_many & (too_many.any() and not isinstance(model.latent(), Subsets))

    def require_within_reach(self, unknowns: Array, reach: Array) -> None:
        """The priors that were never drawn must not matter."""
        family, index, spread, _ = np.moveaxis(unknowns, 2, 0)
        near = [self.too_many_atoms(k, index / _MARGIN, spread, reach) for k in self.priors]
        if np.choose(family.astype(int), near).mean() > _MOST_NEAR:
            raise AccuracyError(
                "the posterior lies so near independence that its measures need too many atoms; choose the "
                "additive family, a smaller a, or an index_law with no mass below 0.01"
            )
