"""The fit of one Poisson count for each group."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ...core.arguments import NON_NEGATIVE, POSITIVE, labels_of, paired, store
from ...core.arrays import Array, Seed
from ...core.estimate import Estimate
from ..drawing import PriorAndData
from ..fitting.averaged import Averaged, mean_and_sd
from ..fitting.check import ALL, Statistic
from ..fitting.fit import Families, Fit, fitted
from ..fitting.likelihood import Likelihood
from ..fitting.limits import require_events, require_groups
from ..fitting.pool import Found, Pool
from ..fitting.study import Columns, Findings, Variables, estimates, interval
from .posterior import PoissonPosterior
from .rates import Rates


class AveragedRates(Averaged, PoissonPosterior):
    #: The absolute errors of `mean` and of `sd`.
    errors: Array

    def _kept(self, version: int, draws: Array) -> Array:
        return draws[:, 0]

    def sample(self, size: int, *, rng: Seed = None) -> Array:
        return self._sample(self.mean.shape, self._kept, size, rng)


@dataclass(frozen=True, eq=False)
class CountStudy:
    groups: tuple[Hashable, ...]
    n: Array
    e: Array

    def describe(self) -> str:
        return f"{self.n.sum():,.0f} events in {len(self.groups)} groups"

    def versions(self) -> dict[str, Likelihood]:
        return {"": Rates(self.n[None], self.e[None], np.ones(1), special.xlogy(self.n, self.e).sum())}

    def posterior(self, pool: Pool, log_evidence: Estimate) -> AveragedRates:
        (mean, sd), errors = pool.means(pool.weights, (own[:, 0] for own in pool.known), mean_and_sd)
        posterior = AveragedRates(mean, sd, log_evidence, float(np.max(errors / [mean, mean + sd])))
        store(posterior, _source=PriorAndData(pool), errors=errors)
        return posterior

    def findings(self, posterior: AveragedRates) -> Findings:
        columns: Columns = {
            "group": self.groups,
            "count": self.n.astype(int).tolist(),
            "exposure": self.e.tolist(),
            "rate": estimates(Found(posterior.mean, posterior.errors[0])),
            "sd": estimates(Found(posterior.sd, posterior.errors[1])),
            **interval(posterior.draws),
        }
        heading = "Events per unit of exposure, with 95% intervals:"
        return Findings(
            columns, "rate", "events per unit of exposure", [(heading, {x: x for x in columns})], {}
        )

    def tables(self, posterior: AveragedRates) -> dict[str, Columns]:
        return {}

    def statistics(self, posterior: AveragedRates, rng: np.random.Generator) -> list[Statistic]:
        counts = np.r_[[self.n], rng.poisson(posterior.draws.values * self.e)]
        pooled = counts.sum(axis=1, keepdims=True) / self.e.sum()
        spread = np.sqrt((counts / self.e - pooled) ** 2 @ self.e / self.e.sum())
        empty = np.sum(counts == 0, axis=1)
        return [
            Statistic("the spread of the rates", ALL, spread[0], spread[1:]),
            Statistic("the groups with no events", ALL, empty[0], empty[1:]),
            *(
                Statistic("the count", group, own[0], own[1:])
                for group, own in zip(self.groups, counts.T, strict=True)
            ),
        ]

    def variables(self, posterior: AveragedRates) -> Variables:
        rates: Variables = {"rate": (posterior.draws.values, {"group": self.groups})}
        return posterior.unknowns("index", "spread") | rates

    def panels(self, posterior: AveragedRates) -> None:
        return None


def fit_counts(
    counts: ArrayLike,
    exposure: ArrayLike,
    family: Families = None,
    *,
    definition: str,
    index_law: object = "uniform",
    a: float | None = None,
    **fixed: object,
) -> Fit[AveragedRates]:
    """The index and the groups' rates, from one Poisson count for each group.

    It averages over the family, the index, the spread and the scale, so no answer depends on the unit of
    exposure. The scale is averaged over even if `a` or a `marginal` is given.

    Parameters
    ----------
    counts : d whole numbers
        Up to 300 groups and a million events. The labels of a Series name the groups.
    exposure : d positive numbers, or one for all groups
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
        If no family can be computed.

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
    groups = tuple(labels_of(counts) or labels_of(exposure) or range(len(n)))
    study = CountStudy(groups, n.copy(), np.full(n.shape, e))
    return fitted(study, family, definition, index_law, a, fixed)
