"""From what the user asked for, through the average, to the parts of a `Fit`."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TypeVar, cast

import numpy as np
from scipy import special

from ...core.arguments import name_of, one_of, store
from ...core.arrays import Array
from ...core.estimate import Estimate
from ...measures.index import DEFINITIONS
from ...models.additive import Additive
from ...models.base import TOTAL_MASSES, Model
from ...models.compound import Compound
from ...models.hierarchical import Hierarchical
from ...models.thinned import Thinned
from ...priors.curve import bounds_of
from ...priors.laws import law_of_index
from ...priors.scale import match_moments
from ..numerics.importance import FEW, NETS, replicate_error
from ..stored import Drawable, resampled
from .average import Average, Candidate, Likelihood
from .fit import Fit, family_columns
from .prior import FamilyPrior, ModelMaker
from .smoothing import combined, smoothed
from .weighted import Weighted

Families = ModelMaker | Iterable[ModelMaker] | None
#: Something at each of a candidate's points.
AtPoints = Callable[[Candidate], Array]
Posterior = TypeVar("Posterior", bound=Drawable)

_KEPT = 256  # priors that a fit keeps, to draw from
_NEGLIGIBLE = 8  # a candidate so far below the whole log evidence is left out of the means
_LIGHT = "it has little weight, and its index is slow to find"  # with more, it would have had more points
_UNKNOWNS = "index", "spread", "sigma", "a", "scale", "log_u"


def _named(family: Families, fixed: dict[str, object]) -> dict[str, ModelMaker]:
    if family is None:  # a hierarchy has a marginal of its own
        family = [Compound, Additive, Thinned] + ([] if "marginal" in fixed else [Hierarchical])
    several = isinstance(family, Iterable) and not isinstance(family, str)
    families = list(cast("Iterable[ModelMaker]", family if several else [family]))
    if not families or not all(map(callable, families)):
        raise TypeError(
            f"family must be a class such as Compound, a function, several, or None, got {family!r}"
        )
    named: dict[str, ModelMaker] = {}
    for member in dict.fromkeys(families):
        name = name_of(member).lower()
        named[f"{name} {len(named) + 1}" if name in named else name] = member
    return named


def family_priors(
    family: Families,
    definition: str,
    index_law: object,
    a: float | None,
    d: int,
    fixed: dict[str, object],
    free_sigma: bool = False,
) -> dict[str, Callable[[], FamilyPrior]]:
    """What the user asked for, checked. Each prior is made when it is called, which may fail."""
    one_of("definition", definition, DEFINITIONS)
    law_of_index(index_law)
    a = None if a is None else TOTAL_MASSES.real("a", a)
    if "d" in fixed:
        raise TypeError("d cannot be given: it is the number of groups in the data")
    named = _named(family, fixed)
    # `bounds` go to a lone family, or else to the one that brings none.
    takers = list(named) if len(named) == 1 else [name for name in named if bounds_of(named[name]) is None]
    if fixed.get("bounds") is not None and len(takers) != 1:
        raise ValueError(
            f"bounds belong to one family, but could be meant for any of {', '.join(takers or named)}; "
            "fit one alone, or give each function its own, as in mine.bounds = (0, 1)"
        )

    def prior(name: str) -> FamilyPrior:
        arguments = fixed | {"d": d} | ({} if name in takers else {"bounds": None})
        return FamilyPrior(named[name], definition, index_law, a, arguments, free_sigma)

    return {name: partial(prior, name) for name in named}


def left_out(failures: Mapping[str, Exception]) -> list[str]:
    return [f"{name} is left out of the average: {error}" for name, error in failures.items()]


def _log_total(candidates: Sequence[Candidate]) -> float:
    return special.logsumexp([candidate.log_evidence for candidate in candidates])


def _found(name: str) -> AtPoints:
    return lambda candidate: candidate.sample.found[name]


def _parts(values: AtPoints, among: Sequence[Candidate]) -> list[Weighted]:
    """One for each candidate. Their weights sum to 1 in all."""
    log_total = _log_total(among)
    return [Weighted(values(x), np.exp(x.sample.log_weights - log_total), x.sample.replicate) for x in among]


def _combined(name: str, among: Sequence[Candidate]) -> Weighted:
    return combined(_parts(_found(name), among))


def _central_model(candidates: Sequence[Candidate]) -> tuple[float, Model, float]:
    """Of one family: the median a, the model at the mean index and the other medians, and its error."""

    def median(name: str) -> float:
        values, weights, _ = _combined(name, candidates)
        weighty = weights > 0
        return float(np.quantile(values[weighty], 0.5, weights=weights[weighty], method="inverted_cdf"))

    a = median("a")
    index = float(_combined("index", candidates).mean().value)
    model, miss = candidates[0].prior.centre(index, median("sigma"), a)
    if "mass" in candidates[0].sample.found:  # the jumps are scaled to the data
        spread = math.sqrt(model.marginal.m2 / model.a) / model.marginal.m1
        model = match_moments(model, mean=median("mass"), sd=median("mass") * spread)
    return a, model, miss


def _family_weights(evidences: Mapping[str, Estimate]) -> dict[str, Estimate]:
    """With errors eⱼ in the log evidences, wᵢ is off by wᵢ·((1 − wᵢ)·eᵢ + Σ_(j≠i) wⱼ·eⱼ), to first order."""
    weights = special.softmax(list(evidences.values()))
    errors = np.array([evidence.error for evidence in evidences.values()])
    from_others = (1 - np.eye(len(weights))) @ (weights * errors)
    bounds = weights * ((1 - weights) * errors + from_others)
    return dict(zip(evidences, map(Estimate, weights, bounds), strict=True))


class Fitted(Average):
    """The weighted points of all the candidates together."""

    def __init__(
        self, priors: Mapping[str, Callable[[], FamilyPrior]], versions: Sequence[Likelihood]
    ) -> None:
        super().__init__(priors, versions)
        self.names = list(priors)
        families = {candidate.family for candidate in self.candidates}
        self.log_evidence = self._log_evidence(self.candidates, len(families))
        # Like priors lie together, so that even steps through them are a fair sample.
        places, log_weights = [], []
        for k, candidate in enumerate(self.candidates):
            order = candidate.sample.found["spread"].argsort()
            places += [(k, j) for j in order]
            log_weights.append(candidate.sample.log_weights[order])
        #: The candidate and the point of each prior that is kept.
        self.kept = [places[k] for k in resampled(np.concatenate(log_weights), _KEPT)]

    @property
    def weighty(self) -> list[Candidate]:
        least = _log_total(self.candidates) - _NEGLIGIBLE
        return [candidate for candidate in self.candidates if candidate.log_evidence > least]

    def means(self, values: AtPoints | None = None) -> Weighted:
        """The points that carry weight, with their "means" or other values. Elsewhere these may be NaN."""
        means = combined(_parts(values or _found("means"), self.weighty))
        return Weighted._make(column[means.weights > 1e-9] for column in means)

    def _log_evidence(self, among: Sequence[Candidate], families: int = 1) -> Estimate:
        """The mean over the families and versions, in which a version that was not tried is 0.

        Its error is the scatter of the replicates, and the mean bias of the candidates' rules.
        """
        bias, weights, replicate = combined(_parts(lambda x: np.full(len(x.sample), x.density.bias), among))
        error = replicate_error(np.bincount(replicate, weights, NETS)) + weights @ bias
        return Estimate(_log_total(among) - math.log(families * len(self.versions)), float(error))

    def _of_kept(self, name: str) -> Array:
        return np.array([self.candidates[k].sample.found[name][j] for k, j in self.kept])

    def keep_in(self, posterior: Posterior, **data: object) -> Posterior:
        """Store there the priors that are kept, so that it can be drawn from."""
        owners = [self.candidates[k] for k, _ in self.kept]
        members = zip(owners, self._of_kept("parameter"), self._of_kept("sigma"), strict=True)
        models = [owner.prior.model(parameter, sigma) for owner, parameter, sigma in members]
        unknowns = {name: self._of_kept(name) for name in _UNKNOWNS if name in owners[0].sample.found}
        unknowns["version"] = np.array([owner.version for owner in owners])
        store(posterior, _models=models, _unknowns=unknowns, **data)
        return posterior

    def fit(self, posterior: Posterior, kind: str, **data: object) -> Fit[Posterior]:
        """`data` goes to the study of that kind."""
        by_family = {name: self.ranked(name) for name in self.names if self.ranked(name)}
        evidences = {name: self._log_evidence(members) for name, members in by_family.items()}
        a, model, miss = _central_model(by_family[max(evidences, key=evidences.__getitem__)])
        priors = [candidate.prior for candidate in self.candidates]
        index = smoothed(_parts(_found("index"), self.candidates), priors, self.log_evidence, model, miss)

        with_index = {
            name: members for name, members in by_family.items() if members[0].sample.effective > FEW / 2
        }
        indices = {name: _combined("index", members) for name, members in with_index.items()}
        reasons = dict.fromkeys(by_family, _LIGHT) | {name: str(why) for name, why in self.failures.items()}
        families = family_columns(self.names, evidences, _family_weights(evidences), indices, reasons)
        notes = *left_out(self.failures), *dict.fromkeys(note for prior in priors for note in prior.notes)
        return Fit(index, a, model, posterior, notes, _families=families, _kind=kind, _data=data)
