"""The fit of one Poisson count for each group."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import NON_NEGATIVE, POSITIVE, labels_of, paired
from ...core.arrays import Array, Integers
from ...marginals.gamma import RATE
from ..fitting.check import ALL, Statistic
from ..fitting.fit import Fit
from ..fitting.fitted import Families, Fitted, family_priors
from ..fitting.limits import require_events, require_groups
from ..fitting.study import Columns, Findings, Study, Variables, summary_size, unknowns_behind
from ..fitting.weighted import Summary, Weighted
from .likelihood import Counts
from .posterior import DrawableMasses, PoissonPosterior


def mean_and_sd(moments: Weighted) -> Array:
    """Those two, and then their errors, from each point's means of μ and μ²."""
    first, second = moments.values.swapaxes(0, 1)
    mean, mean_error = moments.of(first).mean()
    variance, error = moments.of(second - 2 * mean * first + mean**2).mean()
    sd = np.sqrt(variance.clip(0))
    return np.array([[mean, sd], [mean_error, np.sqrt(sd**2 + error) - sd]])


class MassStudy(Study):
    """The draws behind a summary of counts or of survival."""

    posterior: DrawableMasses

    @cached_property
    def chosen(self) -> Integers:
        _, n, _ = self.posterior._sets[self.posterior._unknowns["version"].max()]
        values = 40 * np.sum(
            1 + np.sqrt(n).clip(max=30) / 2
        )  # rejection takes longer as a likelihood narrows
        return self.posterior._priors_for(summary_size(values), np.random.default_rng(0))

    @cached_property
    def rates(self) -> Weighted:
        """Or the hazards."""
        draws = self.posterior._rates(self.chosen, np.random.default_rng(1))
        return Weighted.evenly(draws, np.unique(self.chosen, return_inverse=True)[1])


@dataclass(frozen=True, eq=False)
class CountStudy(MassStudy):
    posterior: PoissonPosterior
    groups: tuple[Hashable, ...]
    n: Array
    e: Array
    #: Of the posterior's `mean` and of its `sd`.
    errors: Array

    def describe(self) -> str:
        return f"{self.n.sum():,.0f} events in {len(self.groups)} groups"

    def findings(self) -> Findings:
        mean_error, sd_error = self.errors
        columns: Columns = {
            "group": self.groups,
            "count": self.n.astype(int).tolist(),
            "exposure": self.e.tolist(),
            "rate": Summary(self.posterior.mean, mean_error).estimates(),
            "sd": Summary(self.posterior.sd, sd_error).estimates(),
            **self.rates.interval(),
        }
        heading = "Events per unit of exposure, with 95% intervals:"
        printed = [(heading, {name: name for name in columns})]
        return Findings(columns, "rate", "events per unit of exposure", printed, {})

    def statistics(self, rng: np.random.Generator) -> list[Statistic]:
        # The data, and then a replicate for each draw.
        counts = np.r_[[self.n], rng.poisson(self.rates.values * self.e)]
        pooled = counts.sum(axis=1, keepdims=True) / self.e.sum()
        sd = np.sqrt((counts / self.e - pooled) ** 2 @ self.e / self.e.sum())
        return [
            Statistic("the spread of the rates", ALL, sd),
            Statistic("the groups with no events", ALL, np.sum(counts == 0, axis=1)),
            *map(Statistic, repeat("the count"), self.groups, counts.T),
        ]

    def variables(self) -> Variables:
        unknowns = unknowns_behind(self.posterior, self.chosen)
        return unknowns | {"rate": (self.rates.values, {"group": self.groups})}


STUDY = CountStudy


def fit_counts(
    counts: ArrayLike,
    exposure: ArrayLike,
    family: Families = None,
    *,
    definition: str,
    index_law: object = "uniform",
    a: float | None = None,
    **fixed: object,
) -> Fit[PoissonPosterior]:
    """The index and the groups' rates, from one Poisson count for each group.

    It averages over the family, the index, the spread and the scale, so no answer depends on the unit of
    exposure. The scale is averaged over even if `a` or a `marginal` is given.

    Parameters
    ----------
    counts : d whole numbers
        Up to 300 groups and a million events. The labels of a Series name the groups.
    exposure : d positive numbers, or one for all groups
        In a unit that puts the pooled rate between 1e-12 and 1e12.
    family, definition, index_law, a, **fixed
        As for `fit_species`.

    Returns
    -------
    Fit

    Raises
    ------
    ValueError
        If there are fewer than two groups, no events, or not one exposure for each count.
    AccuracyError
        If a family cannot be weighed.

    See Also
    --------
    poisson_posterior : The rates, under one model of your choice.
    crvdep.datasets.read_counts : Reads the data from a file.

    Examples
    --------
    >>> from crvdep import Compound, fit_counts
    >>> fit = fit_counts([1, 6], [2, 3], Compound, definition="published")
    >>> print(round(fit.index.mean, 1), fit.posterior.mean.round(1))
    0.5 [1.1 1.6]
    """
    paired(counts=counts, exposure=exposure)
    n = NON_NEGATIVE.array("counts", counts, whole=True)
    e = POSITIVE.array("exposure", exposure)
    if n.ndim != 1 or e.shape not in ((), n.shape):
        raise ValueError(f"counts and exposure need an entry for each group, got {n.shape} and {e.shape}")
    require_groups(len(n))
    require_events(n.sum())
    if not RATE.holds(rate := n.sum() / len(n) / e.mean()):
        raise ValueError(f"the pooled rate must be in {RATE}, got {rate:.3g}; change the unit of exposure")
    groups = tuple(labels_of(counts) or labels_of(exposure) or range(len(n)))
    n, e = n.copy(), np.full(n.shape, e)
    sets = np.ones(1), n[None], e[None]
    likelihood = Counts(*sets, log_constant=special.xlogy(n, e).sum())
    fitted = Fitted(family_priors(family, definition, index_law, a, len(n), fixed), [likelihood])
    (mean, sd), errors = mean_and_sd(fitted.means())[:, :, 0]  # of the one set
    posterior = PoissonPosterior(mean, sd, fitted.log_evidence, float(np.max(errors / [mean, mean + sd])))
    posterior = fitted.keep_in(posterior, _sets=[sets])
    return fitted.fit(posterior, "counts", groups=groups, n=n, e=e, errors=errors)
