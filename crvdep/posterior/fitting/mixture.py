"""The fit of a mixture. The family, the index and the spread move within its Markov chains.

With many groups and clusters that overlap, the partition follows the family more than the data, and a chain
seldom leaves it. The evidence is then out of reach. So each family is run alone, and keeps its prior weight.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import labels_of
from ...core.arrays import Array, Seed
from ...core.estimate import AccuracyError, Estimate
from ...measures.correlation import require_normalizable
from ...models.validation import MOST_POSTERIOR_GROUPS
from ...numerics.laws import generator
from ..index import IndexPosterior
from ..mixture.data import Measurements, measurements
from ..mixture.normal import NormalInverseWishart
from ..mixture.posterior import MixturePosterior
from ..mixture.run import Run, Unsettled, monte_carlo_error, pooled, run
from .candidate import REPLICATES
from .fit import Families, Fit, family_columns, family_priors
from .limits import require_groups
from .mixture_prior import FAMILY, INDEX, TOTAL_MASS, UnknownPrior
from .mixture_study import MixtureStudy
from .prior import FamilyPrior
from .smoothing import WeightedIndices, index_posterior_of

_FEWEST_DRAWS = 40  # of a family, for its own index to be given
_NOT_WEIGHED = (
    "the families could not be weighed against each other, since the chains seldom pass between them here. "
    "Their equal weights are the prior's, so see whether their indices agree"
)


def _run_alone(data: Measurements, law: UnknownPrior, family: int, rng: np.random.Generator) -> Run:
    """Its draws keep the number that the family has in `law`."""
    alone = UnknownPrior.among({law.names[family]: law.priors[family]})
    found = run(data, alone.first(), rng, alone)
    for chain in found.draws:
        chain[:] = [draw._replace(unknowns=(family, *draw.unknowns[INDEX:])) for draw in chain]
    return found


def _each_alone(
    data: Measurements, law: UnknownPrior, families: Sequence[int], rng: np.random.Generator
) -> tuple[Run, dict[str, Exception]]:
    """The runs of those that settle, pooled; and why the others are left out."""
    runs = []
    failures: dict[str, Exception] = {}
    for family in families:
        try:
            runs.append(_run_alone(data, law, family, rng))
        except Unsettled as error:
            failures[law.names[family]] = error
    if not runs:
        raise next(iter(failures.values()))
    return pooled(runs), failures


def _indices(prior: FamilyPrior, family: int, unknowns: Array, effective: float) -> WeightedIndices:
    """Each half of a chain is a replicate."""
    flat = unknowns.reshape(-1, unknowns.shape[2])
    (own,) = np.nonzero(flat[:, FAMILY] == family)
    replicate = own * REPLICATES // len(flat)
    return WeightedIndices(prior, flat[own, INDEX], np.zeros(len(own)), replicate, 0.0, len(flat) / effective)


def _summed_up(
    study: MixtureStudy,
    posterior: MixturePosterior,
    law: UnknownPrior,
    names: Sequence[str],
    failures: dict[str, str],
    weighed: bool,
) -> Fit[MixturePosterior]:
    unknowns = posterior._run.unknowns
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
        weights[name] = Estimate(chosen.mean(), weighed * float(monte_carlo_error(chosen)) + unvisited)
        if len(np.unique(sample.indices)) < _FEWEST_DRAWS:
            reasons.setdefault(name, "the chains were seldom in it, so it has no index of its own")
        else:
            indices[name] = index_posterior_of([sample], None, model, miss)
    visited = [sample for sample in samples.values() if len(sample.indices)]
    index = index_posterior_of(visited, None, model, miss)
    notes = [f"{name} is left out of the average: {reason}" for name, reason in failures.items()]
    if not weighed:
        notes.append(_NOT_WEIGHED)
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
    which give the families' weights but no evidence, so `log_evidence` is None. Where the chains seldom
    pass between the families, those keep their equal weights, and the notes say so.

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
    priors = {}
    failures: dict[str, Exception] = {}
    for name, make in makers.items():
        try:
            prior = make()
            require_normalizable(prior.points(np.zeros((1, prior.free.sum())))[0].model.marginal)
        except (AccuracyError, TypeError, ValueError) as error:
            failures[name] = error
            continue
        priors[name] = prior
    if not priors:
        raise next(iter(failures.values()))
    law = UnknownPrior.among(priors)
    rng = generator(rng)
    try:
        chains = run(data, law.first(), rng, law)
        apart = []
    except Unsettled as error:
        apart = law.apart(error)
        if not apart:
            raise
    if apart:
        chains, unsettled = _each_alone(data, law, apart, rng)
        failures |= unsettled
    law.require_within_reach(chains.unknowns)
    study = MixtureStudy(data, tuple(labels_of(y) or range(len(data.y))))
    posterior = MixturePosterior(_data=data, _run=chains)
    reasons = {name: str(error) for name, error in failures.items()}
    return _summed_up(study, posterior, law, list(makers), reasons, weighed=not apart)
