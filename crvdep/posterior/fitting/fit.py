"""A fit, and the one way to make it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Generic

import numpy as np
from scipy import special

from ...core.arguments import name_of, one_of
from ...core.estimate import Estimate
from ...measures.index import DEFINITIONS
from ...models.additive import Additive
from ...models.base import TOTAL_MASS, Model
from ...models.compound import Compound
from ...models.hierarchical import Hierarchical
from ...models.thinned import Thinned
from ...priors.curve import bounds_of
from ...priors.laws import law_of_index
from ..index import IndexPosterior
from . import report
from .average import Average, Member
from .check import Check, compare
from .likelihood import Level
from .pool import Pool
from .prior import Family, FamilyPrior
from .report import LABELS, PrintedTable, caveat, printed_table, shown
from .smoothing import index_posterior_of, interval_of, weighted_indices
from .study import Columns, Findings, Posterior, Study, StudyWithEvidence, with_key

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.figure import Figure

Families = Family | Iterable[Family] | None
DEFAULT_FAMILIES = Compound, Additive, Thinned, Hierarchical
_DECIMALS = 0.1  # the scale at which an index or a weight is shown
_HARDLY_NARROWER = 0.75  # the posterior deviation of the index, over the prior one
_LITTLE = "These data say little about the index: its posterior is hardly narrower than its prior."
_MEANING = "The index of dependence is 0 if the groups have nothing in common, and 1 if they are the same."


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Generic[Posterior]):
    """What `fit_species`, `fit_counts`, `fit_survival` and `fit_mixture` return. It prints as a short report.

    Attributes
    ----------
    index : IndexPosterior
        Averaged over the families.
    posterior : SpeciesPosterior, PoissonPosterior, SurvivalPosterior or MixturePosterior
        Of the groups, averaged over all the unknowns.
    log_evidence : Estimate
        Of the data, under the whole prior. None for a mixture.
    families : pandas.DataFrame
        For each family its `log_evidence`, its posterior `weight`, and the mean `index` with the `low` and
        `high` ends of its central 95%. One that could not be computed has weight 0, and the reason in `note`.
    a : float
        The posterior median in the most probable family, before the jumps are scaled to the data.
    model : Model
        That family's prior at its mean index and the medians of the other unknowns, on the scale of the data.
    notes : tuple of str
        What could not be computed, and why.

    See Also
    --------
    fit_species : Makes one for species, and shows its use.
    fit_counts : The same for counts.
    fit_survival : The same for censored times.
    """

    index: IndexPosterior
    a: float
    model: Model
    posterior: Posterior
    notes: tuple[str, ...]
    # A fit that was stored when it held one model has neither.
    _families: Columns | None = field(default=None, kw_only=True)
    _study: Study[Posterior] | None = field(default=None, kw_only=True)

    @property
    def log_evidence(self) -> Estimate | None:
        return self.index.log_evidence

    @property
    def by_family(self) -> Columns:
        only = {type(self.model).__name__.lower(): self.index}
        return self._families or family_columns(only, _weights(only), only, {})

    @property
    def families(self) -> "pandas.DataFrame":
        return report.frame(self.by_family, errors=False)

    @property
    def study(self) -> Study[Posterior]:
        if self._study is None:
            raise ValueError("this fit was stored without its data; fit them again")
        return self._study

    @cached_property
    def findings(self) -> Findings:
        return with_key(self.study.findings(self.posterior))

    def summary(self, *, errors: bool = False, **options: object) -> "pandas.DataFrame":
        """A row for each group, with `low` and `high` for the ends of central 95% intervals.

        Parameters
        ----------
        errors : bool
            Whether to add the numerical error of each computed column.
        **options
            For survival, another `at` or `reference` than the fit was given; for species, another `more`.

        Returns
        -------
        pandas.DataFrame
        """
        fit = replace(self, _study=replace(self.study, **options)) if options else self  # type: ignore[type-var]
        return report.frame(fit.findings.columns, errors)

    def check(self) -> Check:
        """Set the data beside replicates from the posterior.

        Returns
        -------
        Check
        """
        return self._check

    @cached_property
    def _check(self) -> Check:
        return compare(self.study.statistics(self.posterior, np.random.default_rng(0)))

    def plot(self) -> "Figure":
        """The posterior of the index, and the groups with their intervals, over their curves or densities.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from .figure import figure

        return figure(self.index, self.findings, self.study.panels(self.posterior))

    def to_arviz(self) -> "xarray.DataTree":
        """The draws behind `summary`, with the index and the spread that each was drawn under.

        They are resampled from weighted points, and only a mixture has Markov chains.
        This needs the extra `arviz`.

        Returns
        -------
        xarray.DataTree

        Raises
        ------
        ImportError
            If arviz-base is not installed.
        """
        try:
            import arviz_base
        except ImportError as error:
            raise ImportError('to_arviz needs the extra "arviz": pip install arviz-base') from error
        variables = self.study.variables(self.posterior)
        chains = getattr(self.posterior, "_chains", 1)
        coords: dict = {axis: list(labels) for _, axes in variables.values() for axis, labels in axes.items()}
        return arviz_base.from_dict(
            {
                "posterior": {
                    name: values.reshape(chains, -1, *values.shape[1:])
                    for name, (values, _) in variables.items()
                }
            },
            coords=coords,
            dims={name: list(axes) for name, (_, axes) in variables.items()},
        )

    def _of_the_index(self) -> str:
        index = self.index
        numbers = index.mean, index.sd, *interval_of(index)
        mean, sd, low, high = (shown(x, min(index.sd, _DECIMALS)) for x in numbers)
        lines = [
            _LITTLE if index.sd > _HARDLY_NARROWER * index._prior_sd() else "",
            _MEANING,
            f"{LABELS[index.definition]}: mean {mean}, sd {sd}, 95% from {low} to {high}",
            caveat(numbers, min(index.sd, _DECIMALS)),
        ]
        return "\n".join(filter(None, lines))

    def _of_the_families(self) -> PrintedTable:
        columns = dict(self.by_family)
        heading = "The families of priors, each with its weight in the answer, and its own index"
        if any(index is None for index in columns["index"]):
            heading += " if it had draws enough"
        headers = {"family": "family", "weight": "weight", "index": "index", "low": "low", "high": "high"}
        if self.log_evidence is not None:
            columns["log_evidence"] = [x and f"{x:.1f}" for x in columns["log_evidence"]]
            headers["log_evidence"] = "log evidence"
        return printed_table(columns, f"{heading}:", headers, whole=True, scale=_DECIMALS)

    def _parts(self, whole: bool) -> list[str | PrintedTable]:
        notes = [f"Note: {note}." for note in self.notes]
        parts: list[str | PrintedTable] = [self._of_the_index(), self._of_the_families(), *notes]
        if self._study is None:
            return parts
        findings = self.findings
        parts += [printed_table(findings.columns, *table, whole) for table in findings.printed]
        parts = [self.study.describe(), *parts, *findings.remarks]
        verdict = repr(self.check())
        return [*parts, verdict] if self.check() else [verdict, *parts]

    def __repr__(self) -> str:
        return report.as_text(self._parts(whole=False))

    def _repr_html_(self) -> str:
        return report.as_html(self._parts(whole=False))

    def whole_report(self) -> str:
        return report.as_text(self._parts(whole=True))

    def __setstate__(self, state: dict[str, object]) -> None:
        """The findings are made again from the stored draws, in today's words."""
        vars(self).update(state)
        vars(self).pop("findings", None)


def _named(family: Families, fixed: dict[str, object]) -> dict[str, Family]:
    if family is None:
        # A hierarchy has a marginal of its own.
        family = [own for own in DEFAULT_FAMILIES if own is not Hierarchical or "marginal" not in fixed]
    families = list(family) if isinstance(family, Iterable) and not isinstance(family, str) else [family]
    if not families or not all(map(callable, families)):
        raise TypeError(
            f"family must be a class such as Compound, a function, several, or None, got {family!r}"
        )
    named: dict[str, Family] = {}
    for own in dict.fromkeys(families):
        name = name_of(own).lower()
        named[f"{name} {len(named) + 1}" if name in named else name] = own
    return named


def _owner_of_bounds(named: dict[str, Family]) -> str:
    """`bounds` belong to one family: the only one, or else the only one that brings none."""
    owners = list(named) if len(named) == 1 else [name for name in named if bounds_of(named[name]) is None]
    if len(owners) != 1:
        raise ValueError(
            f"bounds belong to one family, but could be meant for any of {', '.join(owners or named)}; "
            "fit one alone, or give each function its own, as in mine.bounds = (0, 1)"
        )
    return owners[0]


def _centre(members: Sequence[Member]) -> tuple[float, Model, float]:
    """Within one family: the median a, the model at the centre, and the error of its index."""
    each = [member.candidate for member in members]
    weights = special.softmax(np.concatenate([own.log_weights for own in each]))
    points = [point for own in each for point in own.points]

    def median(values: list[float]) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    a = median([point.a for point in points])
    mean = median([point.a * point.scale * point.model.marginal.m1 for point in points])
    index = float(weights @ [point.index for point in points])
    return a, *members[0].candidate.prior.model(index, median([point.sigma for point in points]), a, mean)


def _weights(indices: Mapping[str, IndexPosterior]) -> dict[str, Estimate]:
    """From the families' evidences."""
    known = {name: own.log_evidence for name, own in indices.items() if own.log_evidence is not None}
    weights = dict(zip(known, special.softmax(list(known.values())), strict=True))
    pooled = sum(weights[name] * own.error for name, own in known.items())
    return {
        name: Estimate(weight, abs(weight * ((1 - 2 * weight) * known[name].error + pooled)))
        for name, weight in weights.items()
    }


def family_columns(
    names: Iterable[str],
    weights: Mapping[str, Estimate],
    indices: Mapping[str, IndexPosterior],
    reasons: Mapping[str, str],
) -> Columns:
    """A family with no index has its reason."""
    rows = []
    for name in names:
        weight = weights.get(name, Estimate(0))
        if name in indices:
            index = indices[name]
            rows.append([name, index.log_evidence, weight, index.mean, *interval_of(index), ""])
        else:
            rows.append([name, None, weight, None, None, None, reasons[name]])
    headers = "family", "log_evidence", "weight", "index", "low", "high", "note"
    return dict(zip(headers, zip(*rows, strict=True), strict=True))


def family_priors(
    family: Families,
    definition: str,
    index_law: object,
    a: float | None,
    level: Level | None,
    d: int,
    fixed: dict[str, object],
    free_sigma: bool,
) -> dict[str, Callable[[], FamilyPrior]]:
    """What the user asked for, checked. Each prior is made when it is called, which may fail."""
    one_of("definition", definition, DEFINITIONS)
    law_of_index(index_law)
    a = None if a is None else TOTAL_MASS.real("a", a)
    if "d" in fixed:
        raise TypeError("d cannot be given: it is the number of groups in the data")
    named = _named(family, fixed)
    bounds = {} if fixed.get("bounds") is None else {_owner_of_bounds(named): fixed["bounds"]}
    return {
        name: partial(
            FamilyPrior,
            own,
            definition,
            index_law,
            a,
            level,
            fixed | {"d": d, "bounds": bounds.get(name)},
            free_sigma,
        )
        for name, own in named.items()
    }


def fitted(
    study: StudyWithEvidence[Posterior],
    family: Families,
    definition: str,
    index_law: object,
    a: float | None,
    fixed: dict[str, object],
) -> Fit[Posterior]:
    versions = study.versions()
    level = next(iter(versions.values())).level
    priors = family_priors(family, definition, index_law, a, level, len(study.groups), fixed, level is None)
    average = Average(priors, list(versions.values()))

    by_family = {name: [m for m in average.members if m.family == name] for name in priors}
    computed = {name: members for name, members in by_family.items() if members}
    evidences = {
        name: special.logsumexp([m.candidate.log_evidence for m in own]) for name, own in computed.items()
    }
    a, model, miss = _centre(computed[max(evidences, key=evidences.__getitem__)])
    log_versions = math.log(len(versions))
    indices = {
        name: index_posterior_of(weighted_indices(own), log_versions, model, miss)
        for name, own in computed.items()
    }
    index = index_posterior_of(
        weighted_indices(average.members), log_versions + math.log(len(computed)), model, miss
    )
    assert index.log_evidence is not None

    reasons = {name: str(error) for (name, _), error in average.failures.items()}
    notes = [
        f"{name}{list(versions)[version] if computed.get(name) and version is not None else ''} is left out "
        f"of the average: {error}"
        for (name, version), error in average.failures.items()
    ]
    posterior = study.posterior(Pool(average.members), index.log_evidence)
    notes = list(dict.fromkeys(notes + average.notes))
    families = family_columns(priors, _weights(indices), indices, reasons)
    return Fit(index, a, model, posterior, tuple(notes), _families=families, _study=study)
