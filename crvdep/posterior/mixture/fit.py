"""The fit of a mixture. The family, the index and the spread move within its Markov chains.

With many groups and clusters that overlap, the partition follows the family more than the data, and a chain
seldom leaves it. The evidence is then out of reach. So each family is run alone, and is weighed by how well
it predicts each row from the others.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import labels_of
from ...core.arrays import Array, Seed
from ...core.estimate import AccuracyError, Estimate
from ...measures.correlation import require_normalizable
from ...models.validation import MOST_POSTERIOR_GROUPS
from ...numerics.laws import generator
from ..fitting.fit import Fit, family_columns
from ..fitting.fitted import Families, family_priors
from ..fitting.limits import require_groups
from ..fitting.smoothing import smoothed
from ..fitting.weighted import Weighted
from .data import Measurements, measurements
from .densities import left_out_densities
from .normal import NormalInverseWishart
from .posterior import MixturePosterior
from .prior import FAMILY, INDEX, TOTAL_MASS, UnknownPrior
from .run import Run, Unweighed, monte_carlo_error, pooled, rounds, run

_FEWEST_DRAWS = 40  # of a family, for its own index to be given
_SELDOM = "the chains were seldom in it, so it has no index of its own"
_PREDICTIONS = 5e6  # rows times draws, of one chain
_ROUGH = 16  # however light a family is, its own chains may be at most so many times too short
_RESAMPLES = 4000
_BY_PREDICTION = (
    "the families are weighed by how well they predict each row from the others (leave-one-out), since the "
    "chains seldom pass between them here, and so cannot weigh them by their evidence"
)


def _rounds_alone(
    data: Measurements, law: UnknownPrior, family: int, rng: np.random.Generator
) -> Iterator[Run]:
    """Their draws keep the number that the family has in `law`."""
    alone = UnknownPrior.among({law.names[family]: law.priors[family]})
    for found in rounds(data, alone.first(), rng, alone):
        draws = [[x._replace(unknowns=(family, *x.unknowns[INDEX:])) for x in chain] for chain in found.draws]
        yield found._replace(draws=draws)


def _predictive_weights(log_densities: Array) -> Array:
    """From a row for each family. The weights e^Σ are averaged over the sampling noise of those sums."""
    noise = log_densities.shape[1] * np.atleast_2d(np.cov(log_densities, bias=True))
    sums = np.random.default_rng(0).multivariate_normal(log_densities.sum(axis=1), noise, _RESAMPLES)
    return special.softmax(sums, axis=1).mean(axis=0)


def _inverse_densities(data: Measurements, chains: Run) -> Array:
    """Of each row given the others, by each chain."""
    size = int(np.clip(_PREDICTIONS / len(data.y), 25, 1000))
    return 1 / np.array([left_out_densities(data, own[:: len(own) // size + 1]) for own in chains.draws])


def _weights_by_prediction(inverses: Array) -> list[Estimate]:
    """From those of each family. The errors are the jackknife's, over the chains."""
    chains = inverses.shape[1]
    weights = _predictive_weights(-np.log(inverses.sum(axis=1)))
    without = [_predictive_weights(-np.log(np.delete(inverses, k, 1).sum(axis=1))) for k in range(chains)]
    return list(map(Estimate, weights, 3 * math.sqrt(chains - 1) * np.std(without, axis=0)))


class _Share(NamedTuple):
    """One family's part in the posterior, and the run that holds its draws."""

    weight: Estimate
    run: Run


def _together(
    data: Measurements, law: UnknownPrior, rng: np.random.Generator
) -> tuple[Run, dict[int, _Share]]:
    chains = run(data, law.first(), rng, law)
    shares = {}
    for k in range(len(law.names)):
        inside = 1.0 * (chains.unknowns[..., FAMILY] == k)
        unvisited = 3 / _effective(chains) * (len(law.names) > 1 and np.ptp(inside) == 0)
        shares[k] = _Share(Estimate(inside.mean(), float(monte_carlo_error(inside)) + unvisited), chains)
    return chains, shares


def _each_alone(
    data: Measurements, law: UnknownPrior, rng: np.random.Generator, failures: dict[str, Exception]
) -> tuple[Run, dict[int, _Share]]:
    """The run that adds most error goes on. A family that does not settle is added to the `failures`."""
    growing = [_rounds_alone(data, law, k, rng) for k in range(len(law.names))]
    runs, inverses = {}, {}
    neediest = list(range(len(growing)))
    while True:
        for k in neediest:
            try:
                runs[k] = next(growing[k])
                inverses[k] = _inverse_densities(data, runs[k])
            except AccuracyError as error:
                failures[law.names[k]] = error
                runs.pop(k, None)
        if not runs:
            raise failures[law.names[0]]
        weights = _weights_by_prediction(np.array([inverses[k] for k in runs]))
        together = pooled(list(runs.values()), np.array(weights))
        needed = np.array([own.diagnostics.needed for own in runs.values()])
        if needed.max() <= (_ROUGH if together.diagnostics.needed <= 1 else 1):
            return together, dict(zip(runs, map(_Share, weights, runs.values()), strict=True))
        errors = needed * np.maximum(np.square(weights), 1 / _ROUGH) * (needed > 1)
        neediest = [list(runs)[errors.argmax()]]


def _effective(chains: Run) -> float:
    return chains.diagnostics.ess[chains.diagnostics.quantity.index("index")]


def _indices(family: int, share: _Share) -> Weighted:
    """Each half of a chain is a replicate."""
    flat = Weighted.evenly(np.concatenate(list(share.run.unknowns)))
    own = flat.values[:, FAMILY] == family
    return Weighted(flat.values[own, INDEX], np.full(own.sum(), 1 / max(own.sum(), 1)), flat.replicate[own])


def _summed_up(
    posterior: MixturePosterior,
    rows: tuple[Hashable, ...],
    law: UnknownPrior,
    shares: dict[int, _Share],
    names: Sequence[str],
    failures: dict[str, Exception],
) -> Fit[MixturePosterior]:
    best = max(shares, key=lambda k: shares[k].weight)
    chains = shares[best].run
    of_best = chains.unknowns[chains.unknowns[..., FAMILY] == best]
    a = float(np.median(of_best[:, TOTAL_MASS]))
    model, miss = law.priors[best].centre(of_best[:, INDEX].mean(), 0.0, a)
    samples = {law.names[k]: _indices(k, share) for k, share in shares.items()}
    weights = {law.names[k]: share.weight for k, share in shares.items()}
    parts = [own._replace(weights=own.weights * weights[name]) for name, own in samples.items()]
    index = smoothed(parts, law.priors, None, model, miss, chains.unknowns[..., 0].size / _effective(chains))
    indices = {name: own for name, own in samples.items() if len(np.unique(own.values)) >= _FEWEST_DRAWS}
    families = family_columns(
        names, {}, weights, indices, {name: str(failures.get(name, _SELDOM)) for name in names}
    )
    notes = (
        *posterior.notes,
        *(f"{name} is left out of the average: {error}" for name, error in failures.items()),
    )
    return Fit(index, a, model, posterior, notes, _families=families, _kind="mixture", _data={"rows": rows})


def fit_mixture(
    y: ArrayLike,
    group: ArrayLike,
    family: Families = None,
    *,
    definition: str,
    base: NormalInverseWishart | None = None,
    log: bool | None = None,
    index_law: object = "uniform",
    a: float | None = None,
    rng: Seed = 0,
    **fixed: object,
) -> Fit[MixturePosterior]:
    """The index, the groups' densities and the clusters, from measurements in one column or several.

    It averages over the family, the index and the spread. They move within the chains of `mixture_posterior`,
    which give the families' weights but no evidence, so `log_evidence` is None. Where the chains seldom
    pass between the families, those are weighed by leave-one-out prediction, and the notes say so.

    Parameters
    ----------
    y, group, base, log, rng
        As for `mixture_posterior`. From 2 to 100 groups.
    family, definition, index_law, a, **fixed
        As for `fit_species`. The marginal is gamma unless one is given.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If a value is missing, a column is constant or has a heap at one value, or the data are past a limit.
    AccuracyError
        If the chains do not come to agree.

    See Also
    --------
    mixture_posterior : The densities and the clusters, under one model of your choice.
    crvdep.datasets.read_measurements : Reads the data from a file.

    Examples
    --------
    >>> from crvdep import Additive, fit_mixture
    >>> y = [-2.1, -1.8, -2.4, -2.0, 3.0, -1.9, 2.7, 3.3, 3.1, 2.9]
    >>> fit = fit_mixture(y, list("aaaaabbbbb"), Additive, definition="published", a=1)
    >>> print(fit.check().passed, fit.log_evidence)
    True None
    """
    data = measurements(y, group, base, None, log)
    require_groups(len(data.groups), MOST_POSTERIOR_GROUPS)
    makers = family_priors(family, definition, index_law, a, len(data.groups), fixed)
    priors = {}
    failures: dict[str, Exception] = {}
    for name, make in makers.items():
        try:
            prior = make()
            require_normalizable(prior.middle.marginal)
        except (AccuracyError, TypeError, ValueError) as error:
            failures[name] = error
            continue
        priors[name] = prior
    if not priors:
        raise next(iter(failures.values()))
    law = UnknownPrior.among(priors)
    rng = generator(rng)
    try:
        chains, shares = _together(data, law, rng)
    except Unweighed:
        chains, shares = _each_alone(data, law, rng, failures)
        data = data._replace(notes=(*data.notes, _BY_PREDICTION))
    law.require_within_reach(chains.unknowns)
    rows = tuple(labels_of(y) or range(len(data.y)))
    return _summed_up(MixturePosterior(_data=data, _run=chains), rows, law, shares, list(makers), failures)
