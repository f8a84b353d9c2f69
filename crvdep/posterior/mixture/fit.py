"""The fit of a mixture. The family, the index and the spread move within its Markov chains.

With many groups and clusters that overlap, the partition follows the family more than the data, and a chain
seldom leaves it. The evidence is then out of reach. So each family is run alone, and is weighed by how well
it predicts each row from the others.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import labels_of
from ...core.arrays import Array, Seed
from ...core.estimate import Estimate
from ...models.validation import MOST_POSTERIOR_GROUPS
from ...numerics.laws import generator
from ..fitting.average import weighing
from ..fitting.fit import Fit, family_columns
from ..fitting.fitted import Families, family_priors, left_out
from ..fitting.limits import require_groups
from ..fitting.smoothing import smoothed
from ..fitting.weighted import Weighted
from .data import Measurements, measurements
from .densities import left_out_densities
from .normal import NormalInverseWishart
from .posterior import MixturePosterior
from .prior import FAMILY, INDEX, TOTAL_MASS, Hyperprior, require_steady_masses
from .run import Run, Unweighed, interleaved, monte_carlo_error, rounds, settled

_FEWEST_DRAWS = 40  # of a family, for its own index to be given,
_FEWEST_REPLICATES = 6  # and the halves of chains that they must come from, for its error to show
_SELDOM = "the chains were seldom in it, so it has no index of its own"
_PREDICTIONS = 5e6  # rows times draws, of one chain
_RESAMPLES = 4000
_BY_PREDICTION = (
    "the families are weighed by how well they predict each row from the others (leave-one-out), since the "
    "chains seldom pass between them here, and so cannot weigh them by their evidence"
)


def _predictive_weights(log_densities: Array) -> Array:
    """From a row for each family. The weights e^Σ are averaged over the sampling noise of those sums."""
    noise = log_densities.shape[1] * np.atleast_2d(np.cov(log_densities, bias=True))
    sums = np.random.default_rng(0).multivariate_normal(log_densities.sum(axis=1), noise, _RESAMPLES)
    return special.softmax(sums, axis=1).mean(axis=0)


def _inverse_densities(data: Measurements, chains: Run) -> Array:
    """Of each row given the others, by each chain."""
    size = int(np.clip(_PREDICTIONS / len(data.y), 25, 1000))
    return 1 / np.array([left_out_densities(data, x[:: len(x) // size + 1]) for x in chains.draws])


def _weights_by_prediction(inverses: Array) -> list[Estimate]:
    """From those of each family. The errors are the jackknife's, over the chains."""
    chains = inverses.shape[1]
    weights = _predictive_weights(-np.log(inverses.sum(axis=1)))
    without = [_predictive_weights(-np.log(np.delete(inverses, k, 1).sum(axis=1))) for k in range(chains)]
    return list(map(Estimate, weights, 3 * math.sqrt(chains - 1) * np.std(without, axis=0)))


class _Component(NamedTuple):
    """One family's part in the posterior, and the run that holds its draws."""

    weight: Estimate
    run: Run


def _together(
    data: Measurements, hyperprior: Hyperprior, rng: np.random.Generator
) -> tuple[Run, dict[int, _Component]]:
    chains = settled(data, hyperprior.first(), rng, hyperprior)
    components = {}
    family = chains.spares[..., FAMILY]
    for k in range(len(hyperprior.names)):
        inside = 1.0 * (family == k)
        error = float(monte_carlo_error(inside))
        if len(hyperprior.names) > 1 and np.ptp(inside) == 0:  # the rule of three, for what never happened
            error += 3 / _effective(chains)
        components[k] = _Component(Estimate(inside.mean(), error), chains)
    return chains, components


def _each_alone(
    data: Measurements, hyperprior: Hyperprior, rng: np.random.Generator
) -> tuple[Run, dict[int, _Component]]:
    """The run that adds most error goes on."""
    growing, runs = {}, {}
    for k, prior in hyperprior.priors.items():
        alone = hyperprior._replace(priors={k: prior})
        growing[k] = rounds(data, alone.first(), rng, alone)
        with weighing(hyperprior.names[k]):
            runs[k] = next(growing[k])
    inverses = {k: _inverse_densities(data, chains) for k, chains in runs.items()}
    while True:
        weights = _weights_by_prediction(np.array(list(inverses.values())))
        # Any lone family will do here: it says what is watched.
        together = interleaved(data, list(runs.values()), np.array(weights), alone)
        needed = np.array([chains.diagnostics.needed for chains in runs.values()])
        if together.diagnostics.needed <= 1 or needed.max() <= 1:
            return together, dict(zip(runs, map(_Component, weights, runs.values()), strict=True))
        k = list(runs)[np.argmax(np.where(needed > 1, np.square(weights) * needed, -1))]
        with weighing(hyperprior.names[k]):
            runs[k] = next(growing[k])
        inverses[k] = _inverse_densities(data, runs[k])


def _effective(chains: Run) -> float:
    """The effective draws of the index."""
    return chains.diagnostics.ess[chains.diagnostics.quantity.index("index")]


def _indices(family: int, chains: Run) -> Weighted:
    """Of the draws in one family. Each half of a chain is a replicate."""
    unknowns, _, replicate = Weighted.evenly(np.concatenate(chains.spares))
    inside = unknowns[:, FAMILY] == family
    size = inside.sum()
    return Weighted(unknowns[inside, INDEX], np.full(size, 1 / max(size, 1)), replicate[inside])


def _enough(indices: Weighted) -> bool:
    return len(set(indices.values)) >= _FEWEST_DRAWS and len(set(indices.replicate)) >= _FEWEST_REPLICATES


def _error_from_weights(components: dict[int, _Component]) -> float:
    """How far the errors of the families' weights may move the mean index."""
    means = np.array([_indices(k, x.run).values.mean() for k, x in components.items()])
    weights = [x.weight for x in components.values()]
    return abs(means - means @ weights) @ [weight.error for weight in weights]


def _summed_up(
    posterior: MixturePosterior,
    rows: tuple[Hashable, ...],
    hyperprior: Hyperprior,
    components: dict[int, _Component],
    names: Sequence[str],
    failures: dict[str, Exception],
    hidden_error: float,
) -> Fit[MixturePosterior]:
    """`hidden_error` is that part of the index's which the chains do not show."""
    best = max(components, key=lambda k: components[k].weight)
    chains = components[best].run
    spares = np.concatenate(chains.spares)
    of_best = spares[spares[:, FAMILY] == best]
    a = float(np.median(of_best[:, TOTAL_MASS]))
    model, miss = hyperprior.priors[best].centre(of_best[:, INDEX].mean(), 0.0, a)

    samples = {hyperprior.names[k]: _indices(k, x.run) for k, x in components.items()}
    weights = {hyperprior.names[k]: x.weight for k, x in components.items()}
    parts = [sample._replace(weights=sample.weights * weights[name]) for name, sample in samples.items()]
    redundancy = len(spares) / _effective(chains)
    index = smoothed(parts, list(hyperprior.priors.values()), None, model, miss + hidden_error, redundancy)

    indices = {name: x for name, x in samples.items() if _enough(x)}
    reasons = {name: str(failures.get(name, _SELDOM)) for name in names}
    families = family_columns(names, {}, weights, indices, reasons)
    notes = *posterior.notes, *left_out(failures)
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
            with weighing(name):
                prior = make()
            require_steady_masses(prior.middle.marginal, prior.a or math.inf)
        except (TypeError, ValueError) as error:
            failures[name] = error
            continue
        priors[name] = prior
    if not priors:
        raise next(iter(failures.values()))
    hyperprior = Hyperprior(list(priors), dict(enumerate(priors.values())))
    rng = generator(rng)
    try:
        chains, components = _together(data, hyperprior, rng)
        hidden_error = 0.0
    except Unweighed:
        chains, components = _each_alone(data, hyperprior, rng)
        hidden_error = _error_from_weights(components)
        data = data._replace(notes=(*data.notes, _BY_PREDICTION))
    hyperprior.require_within_reach(chains.unknowns, chains.reach)
    rows = tuple(labels_of(y) or range(len(data.y)))
    posterior = MixturePosterior(_data=data, _run=chains)
    return _summed_up(posterior, rows, hyperprior, components, list(makers), failures, hidden_error)
