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
from ...models.base import TOTAL_MASS
from ...models.compound import Compound
from ...models.hierarchical import Hierarchical
from ...models.thinned import Thinned
from ...numerics.logarithms import log
from ...priors.curve import bounds_of
from ...priors.laws import law_of_index
from ...priors.scale import match_moments
from ..numerics.importance import REPLICATES, replicate_error
from ..stored import Drawable, resampled
from .average import Average, Candidate, Likelihood
from .fit import Fit, family_columns
from .prior import Family, FamilyPrior
from .smoothing import pooled, smoothed
from .weighted import Weighted

Families = Family | Iterable[Family] | None
Posterior = TypeVar("Posterior", bound=Drawable)

_KEPT = 256  # priors that a fit keeps, to draw from
_UNKNOWNS = "index", "spread", "sigma", "a", "scale", "log_u"


def _named(family: Families, fixed: dict[str, object]) -> dict[str, Family]:
    if family is None:  # a hierarchy has a marginal of its own
        family = [Compound, Additive, Thinned, Hierarchical][: 4 - ("marginal" in fixed)]
    several = isinstance(family, Iterable) and not isinstance(family, str)
    families = list(cast("Iterable[Family]", family if several else [family]))
    if not families or not all(map(callable, families)):
        raise TypeError(
            f"family must be a class such as Compound, a function, several, or None, got {family!r}"
        )
    named: dict[str, Family] = {}
    for own in dict.fromkeys(families):
        name = name_of(own).lower()
        named[f"{name} {len(named) + 1}" if name in named else name] = own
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
    a = None if a is None else TOTAL_MASS.real("a", a)
    if "d" in fixed:
        raise TypeError("d cannot be given: it is the number of groups in the data")
    named = _named(family, fixed)
    owners = list(named) if len(named) == 1 else [name for name in named if bounds_of(named[name]) is None]
    if fixed.get("bounds") is not None and len(owners) != 1:
        raise ValueError(
            f"bounds belong to one family, but could be meant for any of {', '.join(owners or named)}; "
            "fit one alone, or give each function its own, as in mine.bounds = (0, 1)"
        )
    return {
        name: partial(
            FamilyPrior,
            own,
            definition,
            index_law,
            a,
            fixed | {"d": d} | ({} if name in owners else {"bounds": None}),
            free_sigma,
        )
        for name, own in named.items()
    }


class Fitted:
    """The weighted points of all the candidates together."""

    def __init__(
        self, priors: Mapping[str, Callable[[], FamilyPrior]], versions: Mapping[str, Likelihood]
    ) -> None:
        """Each version goes by the words that tell it from the others."""
        self.names = list(priors)
        self.versions = list(versions)
        average = Average(priors, list(versions.values()))
        self.candidates = average.candidates
        self.failures = average.failures
        self.log_total = special.logsumexp([own.sample.log_integral for own in self.candidates])
        families = {own.family for own in self.candidates}
        self.log_evidence = self._log_evidence(self.candidates, len(families))
        # Like priors lie together, so that even steps through them are a fair sample.
        places = [
            (k, j) for k, own in enumerate(self.candidates) for j in own.sample.found["spread"].argsort()
        ]
        weights = [self._weights(own) for own in self.candidates]
        #: The candidate and the point of each prior that is kept.
        self.kept = [places[k] for k in resampled(log(np.array([weights[k][j] for k, j in places])), _KEPT)]

    def _weights(self, candidate: Candidate) -> Array:
        return np.exp(candidate.sample.log_weights - self.log_total)

    def parts(self, values: Callable[[Candidate], Array], among: Sequence[Candidate]) -> list[Weighted]:
        log_total = special.logsumexp([own.sample.log_integral for own in among])
        return [
            Weighted(values(own), np.exp(own.sample.log_weights - log_total), own.sample.replicate)
            for own in among
        ]

    @property
    def weighty(self) -> list[Candidate]:
        return [own for own in self.candidates if own.sample.log_integral > self.log_total - 8]

    def means(self, values: Callable[[Candidate], Array] = lambda own: own.sample.found["means"]) -> Weighted:
        """Where a point has no weight, its means may be anything."""
        means = pooled(self.parts(values, self.weighty))
        return Weighted._make(own[means.weights > 1e-9] for own in means)

    def _log_evidence(self, among: Sequence[Candidate], families: int = 1) -> Estimate:
        parts = self.parts(lambda own: np.full(len(own.sample), own.density.bias), among)
        bias, weights, replicate = pooled(parts)
        error = replicate_error(np.bincount(replicate, weights, REPLICATES)) + weights @ bias
        log_total = special.logsumexp([own.sample.log_integral for own in among])
        return Estimate(log_total - math.log(families * len(self.versions)), float(error))

    def unknowns(self, name: str) -> Array:
        return np.array([self.candidates[k].sample.found[name][j] for k, j in self.kept])

    def keep_in(self, posterior: Posterior, **data: object) -> Posterior:
        owners = [self.candidates[k] for k, _ in self.kept]
        models = map(
            FamilyPrior.model,
            [own.prior for own in owners],
            self.unknowns("parameter"),
            self.unknowns("sigma"),
        )
        unknowns = {name: self.unknowns(name) for name in _UNKNOWNS if name in owners[0].sample.found}
        unknowns["version"] = np.array([own.version for own in owners])
        store(posterior, _models=list(models), _unknowns=unknowns, **data)
        return posterior

    def fit(self, posterior: Posterior, kind: str, **data: object) -> Fit[Posterior]:
        by_family = {name: [own for own in self.candidates if own.family == name] for name in self.names}
        computed = {name: own for name, own in by_family.items() if own}
        evidences = {name: self._log_evidence(own) for name, own in computed.items()}
        best = computed[max(evidences, key=evidences.__getitem__)]

        def sample(name: str, among: Sequence[Candidate]) -> Weighted:
            return pooled(self.parts(lambda own: own.sample.found[name], among))

        def median(name: str) -> float:
            values, weights, _ = sample(name, best)
            return float(
                np.quantile(values[weights > 0], 0.5, weights=weights[weights > 0], method="inverted_cdf")
            )

        a = median("a")
        model, miss = best[0].prior.centre(float(sample("index", best).mean().value), median("sigma"), a)
        if "mass" in best[0].sample.found:  # the jumps are scaled to the data
            spread = math.sqrt(model.marginal.m2 / model.a) / model.marginal.m1
            model = match_moments(model, mean=median("mass"), sd=median("mass") * spread)
        parts = self.parts(lambda own: own.sample.found["index"], self.candidates)
        index = smoothed(parts, [own.prior for own in self.candidates], self.log_evidence, model, miss)

        shares = dict(zip(evidences, special.softmax(list(evidences.values())), strict=True))
        common = sum(share * evidences[name].error for name, share in shares.items())
        weights = {
            name: Estimate(w, abs(w * ((1 - 2 * w) * evidences[name].error + common)))
            for name, w in shares.items()
        }
        reasons = {name: str(error) for (name, _), error in self.failures.items()}
        notes = [
            f"{name}{self.versions[version] if name in computed and version is not None else ''} is left "
            f"out of the average: {error}"
            for (name, version), error in self.failures.items()
        ]
        notes += [note for own in self.candidates for note in own.prior.notes]
        indices = {name: sample("index", own) for name, own in computed.items()}
        families = family_columns(self.names, evidences, weights, indices, reasons)
        return Fit(
            index,
            a,
            model,
            posterior,
            tuple(dict.fromkeys(notes)),
            _families=families,
            _kind=kind,
            _data=data,
        )
