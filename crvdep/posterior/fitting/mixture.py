"""The fit of a mixture. The family, the index and the spread move within its Markov chains."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import labels_of
from ...core.arrays import Array, Seed
from ...core.estimate import AccuracyError, Estimate
from ...measures.correlation import require_normalizable
from ...models.validation import MOST_POSTERIOR_GROUPS
from ...numerics.laws import generator
from ..index import IndexPosterior
from ..mixture.collapsed import Prior
from ..mixture.data import measurements
from ..mixture.normal import NormalInverseWishart
from ..mixture.posterior import MixturePosterior
from ..mixture.run import STARTS, monte_carlo_error, run
from .candidate import REPLICATES
from .fit import Families, Fit, family_columns, family_priors
from .limits import require_groups
from .mixture_study import FAMILY, INDEX, SPREAD, TOTAL_MASS, MixtureStudy, unknowns_of
from .prior import FamilyPrior
from .smoothing import WeightedIndices, index_posterior_of

_MEMORIES = 0.0, 0.5, 0.8, 0.96  # how much of its scores a proposal keeps: each suits some width of posterior
_FIRST_SCORES = (-1.0, 0.5), (1.0, -0.5), (0.5, 0.5), (-0.5, -0.5)  # of the index and the spread, by chain
_NEAR_INDEPENDENCE = 0.01  # below this index a prior needs some d/(index·spread²) values in its atoms,
_MOST_VALUES = 1e6  # and is not proposed if they are more than this. For 10 groups that is 0.06% of the prior
_MARGIN = 2  # a draw is near those priors if its index is within this factor,
_MOST_NEAR = 0.02  # and at most this share of the draws may be
_FEWEST_DRAWS = 40  # of a family, for its own index to be given


def _out_of_reach(prior: Prior, margin: float = 1.0) -> bool:
    """Whether it is, at an index smaller by this factor. Private jumps need no more atoms than usual."""
    index = prior.unknowns[INDEX] / margin
    too_many = prior.model.d > _MOST_VALUES * index * prior.unknowns[SPREAD] ** 2
    return index < _NEAR_INDEPENDENCE and too_many and prior.model.latent().blocks() is None


class _Unknowns(NamedTuple):
    """The prior of the fit, whose unknowns are a family and some standard normal scores."""

    names: list[str]
    priors: list[FamilyPrior]

    def at(self, family: int, scores: Array) -> Prior:
        (point,) = self.priors[family].points(scores[None])
        return Prior(point.model, point.a, (family, point.index, point.spread, point.a, *scores))

    def propose(self, prior: Prior, rng: np.random.Generator) -> Prior:
        """Crank and Nicolson's step, which keeps the normal law in balance; half the time to a new family."""
        family = int(prior.unknowns[FAMILY])
        if len(self.priors) > 1 and rng.random() < 0.5:
            family = int(family + rng.integers(1, len(self.priors))) % len(self.priors)
        scores = np.array(prior.unknowns[TOTAL_MASS + 1 :])
        memory = rng.choice(_MEMORIES, len(scores))
        other = self.at(family, memory * scores + np.sqrt(1 - memory**2) * rng.standard_normal(len(scores)))
        return prior if _out_of_reach(other) else other

    def first(self) -> list[Prior]:
        free = self.priors[0].free.sum()
        return [self.at(k % len(self.priors), np.array(_FIRST_SCORES[k][:free])) for k in range(len(STARTS))]

    def require_within_reach(self, unknowns: Array) -> None:
        """The priors that were not proposed must not matter."""
        low = [row for row in np.vstack(list(unknowns)) if row[INDEX] < _MARGIN * _NEAR_INDEPENDENCE]
        near = sum(_out_of_reach(self.at(int(row[FAMILY]), row[TOTAL_MASS + 1 :]), _MARGIN) for row in low)
        if near > _MOST_NEAR * unknowns[..., 0].size:
            raise AccuracyError(
                "the posterior lies so near independence that its measures need too many atoms; choose the "
                "additive family, a smaller a, or an index_law with no mass below 0.01"
            )

    def watched(self, unknowns: Array) -> dict[str, Array]:
        weights = {
            f"weight of {name}": 1.0 * (unknowns[..., FAMILY] == k) for k, name in enumerate(self.names)
        }
        return {"index": unknowns[..., INDEX], "a": unknowns[..., TOTAL_MASS], **weights}


def _indices(prior: FamilyPrior, family: int, unknowns: Array, effective: float) -> WeightedIndices:
    """Each half of a chain is a replicate."""
    flat = unknowns.reshape(-1, unknowns.shape[2])
    (own,) = np.nonzero(flat[:, FAMILY] == family)
    replicate = own * REPLICATES // len(flat)
    return WeightedIndices(prior, flat[own, INDEX], np.zeros(len(own)), replicate, 0.0, len(flat) / effective)


def _summed_up(
    study: MixtureStudy,
    posterior: MixturePosterior,
    law: _Unknowns,
    names: Sequence[str],
    failures: dict[str, str],
) -> Fit[MixturePosterior]:
    unknowns = unknowns_of(posterior)
    effective = posterior.diagnostics["ess"]["index"]
    samples = {name: _indices(law.priors[k], k, unknowns, effective) for k, name in enumerate(law.names)}
    sizes = [len(sample.indices) for sample in samples.values()]
    best = int(np.argmax(sizes))
    of_best = unknowns[unknowns[..., FAMILY] == best]
    a = float(np.median(of_best[:, TOTAL_MASS]))
    model, miss = law.priors[best].model(of_best[:, INDEX].mean(), 0.0, a, math.nan)

    weights = {}
    indices: dict[str, IndexPosterior] = {}
    reasons = dict(failures)
    for k, (name, sample) in enumerate(samples.items()):
        chosen = 1.0 * (unknowns[..., FAMILY] == k)
        unvisited = 3 / effective * (len(samples) > 1 and np.ptp(chosen) == 0)
        weights[name] = Estimate(chosen.mean(), float(monte_carlo_error(chosen)) + unvisited)
        if len(np.unique(sample.indices)) < _FEWEST_DRAWS:
            reasons[name] = "the chains were seldom in it, so it has no index of its own"
        else:
            indices[name] = index_posterior_of([sample], None, model, miss)
    visited = [sample for sample in samples.values() if len(sample.indices)]
    index = index_posterior_of(visited, None, model, miss)
    notes = [f"{name} is left out of the average: {reason}" for name, reason in failures.items()]
    families = family_columns(names, weights, indices, reasons)
    return Fit(index, a, model, posterior, (*posterior.notes, *notes), _families=families, _study=study)


def fit_mixture(
    y: ArrayLike,
    group: ArrayLike,
    family: Families = None,
    *,
    definition: str,
    base: NormalInverseWishart | None = None,
    index_law: object = "uniform",
    a: float | None = None,
    rng: Seed = 0,
    **fixed: object,
) -> Fit[MixturePosterior]:
    """The index, the groups' densities and the clusters, from measurements in one column or several.

    It averages over the family, the index and the spread. They move within the chains of `mixture_posterior`,
    which give the families' weights but no evidence, so `log_evidence` is None.

    Parameters
    ----------
    y, group, base, rng
        As for `mixture_posterior`. From 2 to 100 groups.
    family, definition, index_law, a, **fixed
        As for `fit_species`. The marginal is gamma unless one is given.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If a value is missing, a column is constant, or the data are past a limit.
    AccuracyError
        If the chains do not come to agree.

    See Also
    --------
    mixture_posterior : The densities and the clusters, under one model of your choice.
    crvdep.datasets.read_measurements : Reads the data from a file.

    Examples
    --------
    >>> from crvdep import Additive
    >>> y = [-2.1, -1.8, -2.4, -2.0, 3.0, -1.9, 2.7, 3.3, 3.1, 2.9]
    >>> fit = fit_mixture(y, list("aaaaabbbbb"), Additive, definition="published", a=1)
    >>> print(fit.check().passed, fit.log_evidence)
    True None
    """
    data = measurements(y, group, base, None)
    require_groups(len(data.groups), MOST_POSTERIOR_GROUPS)
    makers = family_priors(family, definition, index_law, a, None, len(data.groups), fixed, free_sigma=False)
    law = _Unknowns([], [])
    failures: dict[str, Exception] = {}
    for name, make in makers.items():
        try:
            prior = make()
            require_normalizable(prior.points(np.zeros((1, prior.free.sum())))[0].model.marginal)
        except (AccuracyError, TypeError, ValueError) as error:
            failures[name] = error
            continue
        law.names.append(name)
        law.priors.append(prior)
    if not law.priors:
        raise next(iter(failures.values()))
    chains = run(data, law.first(), generator(rng), law.propose, law.watched)
    study = MixtureStudy(data, tuple(labels_of(y) or range(len(data.y))))
    posterior = MixturePosterior(_data=data, _run=chains)
    law.require_within_reach(unknowns_of(posterior))
    return _summed_up(
        study, posterior, law, list(makers), {name: str(error) for name, error in failures.items()}
    )
