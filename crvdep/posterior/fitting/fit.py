"""A fit, as its user holds it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from ...core.estimate import Estimate
from ...core.pickling import Cached
from ...models.base import Model
from ..index import IndexPosterior
from . import report
from .check import Check, compare
from .report import INDEX_NAMES, PrintedTable, caveat, printed_table, shown
from .smoothing import interval_of
from .study import Columns, Findings, Study, with_key
from .weighted import Weighted

if TYPE_CHECKING:
    import pandas
    import xarray
    from matplotlib.figure import Figure

Posterior = TypeVar("Posterior")

_DECIMALS = 0.1  # the scale at which an index or a weight is shown
_HARDLY_NARROWER = 0.75  # the posterior deviation of the index, over the prior one
_LITTLE = "These data say little about the index: its posterior is hardly narrower than its prior."
_MEANING = "The index of dependence is 0 if the groups have nothing in common, and 1 if they are the same."


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Cached, Generic[Posterior]):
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
        `high` ends of its central 95%. One that cannot take the data has weight 0, and the reason in `note`.
    a : float
        The posterior median in the most probable family, before the jumps are scaled to the data.
    model : Model
        That family's prior at its mean index and the medians of the other unknowns, on the scale of the data.
    notes : tuple of str
        What was left out or done to the data, and why.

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
    _families: Columns = field(kw_only=True)
    #: The kind of data, and what its study needs. The earliest stored fits have none.
    _kind: str | None = field(kw_only=True)
    _data: dict[str, Any] = field(kw_only=True)

    @property
    def log_evidence(self) -> Estimate | None:
        return self.index.log_evidence

    @property
    def families(self) -> "pandas.DataFrame":
        return report.frame(self._families, errors=False)

    @cached_property
    def study(self) -> Study:
        if self._kind is None:
            raise ValueError("this fit was stored without its data; fit them again")
        return import_module(f"..{self._kind}.study", __package__).STUDY(self.posterior, **self._data)

    @cached_property
    def findings(self) -> Findings:
        return with_key(self.study.findings())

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
        fit = replace(self, _data=self._data | options) if options else self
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
        return compare(self.study.statistics(np.random.default_rng(0)))

    def plot(self) -> "Figure":
        """The posterior of the index, and the groups with their intervals, over their curves or densities.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from .figure import figure

        return figure(self.index, self.findings, self.study.panels())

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
        variables = self.study.variables()
        coords: dict = {axis: list(labels) for _, axes in variables.values() for axis, labels in axes.items()}
        draws = {name: x.reshape(self.study.chains, -1, *x.shape[1:]) for name, (x, _) in variables.items()}
        dims = {name: list(axes) for name, (_, axes) in variables.items()}
        return arviz_base.from_dict({"posterior": draws}, coords=coords, dims=dims)

    def _of_the_index(self) -> str:
        index = self.index
        numbers = index.mean, index.sd, *interval_of(index)
        scale = min(index.sd, _DECIMALS)
        mean, sd, low, high = (shown(x, scale) for x in numbers)
        lines = [
            _LITTLE if index.sd > _HARDLY_NARROWER * index._prior_sd() else "",
            _MEANING,
            f"{INDEX_NAMES[index.definition]}: mean {mean}, sd {sd}, 95% from {low} to {high}",
            caveat(numbers, scale),
        ]
        return "\n".join(filter(None, lines))

    def _of_the_families(self) -> PrintedTable:
        columns = dict(self._families)
        heading = "The families of priors, each with its weight in the answer, and its own index"
        if any(index is None for index in columns["index"]):
            heading += " if it had draws enough"
        headers = {name: name for name in ("family", "weight", "index", "low", "high")}
        if self.log_evidence is not None:
            columns["log_evidence"] = [x and f"{x:.1f}" for x in columns["log_evidence"]]
            headers["log_evidence"] = "log evidence"
        return printed_table(columns, f"{heading}:", headers, whole=True, scale=_DECIMALS)

    def _parts(self, whole: bool) -> list[str | PrintedTable]:
        """The paragraphs and tables of the report. A failed check comes first."""
        notes = [f"Note: {note}." for note in self.notes]
        parts: list[str | PrintedTable] = [self._of_the_index(), self._of_the_families(), *notes]
        if self._kind is None:
            return parts
        findings = self.findings
        parts += [printed_table(findings.columns, *table, whole) for table in findings.printed]
        parts = [self.study.describe(), *parts, *findings.remarks]
        verdict = repr(self.check())
        return [*parts, verdict] if self.check() else [verdict, *parts]

    def __repr__(self) -> str:
        return "\n\n".join(map(report.printed, self._parts(whole=False)))

    def _repr_html_(self) -> str:
        body = "".join(map(report.as_html, self._parts(whole=False)))
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # a $ in a label is text

    def whole_report(self) -> str:
        return "\n\n".join(map(report.printed, self._parts(whole=True)))


def family_columns(
    names: Iterable[str],
    evidences: Mapping[str, Estimate],
    weights: Mapping[str, Estimate],
    indices: Mapping[str, Weighted],
    reasons: Mapping[str, str],
) -> Columns:
    """The table of `Fit.families`. One that has no index gives its reason as the note."""
    rows: list[tuple] = []
    for name in names:
        row = name, evidences.get(name), weights.get(name, Estimate(0))
        if name in indices:
            (low,), (high,) = indices[name].interval().values()
            rows.append((*row, *indices[name].mean().estimates(), low, high, ""))
        else:
            rows.append((*row, None, None, None, reasons.get(name)))
    headers = "family", "log_evidence", "weight", "index", "low", "high", "note"
    return dict(zip(headers, zip(*rows, strict=True), strict=True))
