"""The posterior of a mixture of normals whose weights are the normalised measures."""

import math
from collections.abc import Hashable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.arguments import REAL, labels_of, same_order, store
from ...core.arrays import Array, Integers, Seed
from ...core.estimate import Estimate
from ...models.base import Model
from ...numerics.laws import generator
from ...sampling.draws import MOST_VALUES
from ..counts.posterior import require_posterior_groups
from ..stored import tails
from .chain import Draw
from .data import Measurements, measurements
from .densities import column_densities, densities
from .normal import NormalInverseWishart
from .prior import Prior, require_steady_masses
from .run import Diagnostics, Run, monte_carlo_error, settled
from .seating import Menu
from .start import STARTS
from .summary_partition import summary_partition

if TYPE_CHECKING:
    import pandas

_MOST_COMPARED = 10_000  # observations; their similarities take 800 MB
_BLOCK = 2**23  # values in memory at a time


@dataclass(frozen=True, eq=False, repr=False)
class MixturePosterior:
    """What `mixture_posterior` returns. Nothing in it depends on how a chain labelled its clusters.

    Attributes
    ----------
    groups, columns : tuple
        The groups' labels in sorted order, and the names of the columns of `y`.
    base : NormalInverseWishart
        A default one is at the posterior median of the clusters' widths. Its `logged` says of each column
        whether it is taken in logarithms, which holds too if you give this base again.
    n_clusters : Estimate
        The posterior mean number of clusters that hold an observation. It counts the many tiny ones that
        come and go, so it is usually larger than the number in `clusters`.
    clusters : ndarray, shape (n,)
        One partition that sums up the posterior, by the variation of information. Cluster 0 is the largest.
    table : pandas.DataFrame
        The observations of each of those clusters in each group. It shows which clusters the groups share.
    shared : ndarray, shape (d, d)
        The posterior mean number of clusters that hold observations of both of two groups.
    similarity : ndarray, shape (n, n)
        The chance that two observations are in one cluster. It is made when asked for, up to n = 10,000.
    error : float
        A cautious estimate of the Monte Carlo error in such a chance.
    diagnostics : pandas.DataFrame
        The `r_hat` and the effective sample size `ess` of each quantity that was watched.
    notes : tuple of str
        What was done to the data.

    See Also
    --------
    mixture_posterior : Makes one.

    Examples
    --------
    >>> from crvdep import Independent, mixture_posterior
    >>> posterior = mixture_posterior(Independent(), [0.1, 0.2], ["a", "b"])
    >>> print(posterior.similarity[0, 1], posterior.n_clusters)
    0.0 2.0
    """

    _data: Measurements = field(kw_only=True)
    _run: Run = field(kw_only=True)

    def __repr__(self) -> str:
        head = f"<mixture for {len(self._data.y):,} observations in {len(self.groups)} groups>"
        return "\n".join([head, self._run.diagnostics.verdict, *(f"Note: {note}." for note in self.notes)])

    def __getstate__(self) -> dict[str, Any]:
        """In plain tuples, so that a pickle names no internal class."""
        draws = [[(laws, tuple(menu), *rest) for laws, menu, *rest in chain] for chain in self._run.draws]
        return {"_data": tuple(self._data), "_run": (draws, tuple(self._run.diagnostics), self._run.sweeps)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        chains, diagnostics, sweeps = state["_run"]
        draws = [[Draw(laws, Menu(*menu), *rest) for laws, menu, *rest in chain] for chain in chains]
        store(self, _data=Measurements(*state["_data"]), _run=Run(draws, Diagnostics(*diagnostics), sweeps))

    @property
    def groups(self) -> tuple[Hashable, ...]:
        return self._data.groups

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self._data.columns

    @property
    def base(self) -> NormalInverseWishart:
        widths = np.atleast_1d(np.median([draw.widths for draw in self._draws], axis=0))
        base = copy(self._data.base)  # the widths multiply its variances, and the least of them its κ
        store(base, kappa=float(base.kappa * widths.min()), scale=base.scale * widths)
        return base

    @property
    def notes(self) -> tuple[str, ...]:
        return self._data.notes

    @property
    def _draws(self) -> list[Draw]:
        return [draw for chain in self._run.draws for draw in chain]

    def _by_chain(self, values: Iterable[Array | float]) -> Array:
        """From one value for each draw."""
        stacked = np.array(list(values))
        return stacked.reshape(len(self._run.draws), len(self._run.draws[0]), *stacked.shape[1:])

    @property
    def diagnostics(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self._run.diagnostics._asdict()).set_index("quantity")

    @property
    def error(self) -> float:
        # Three standard errors, for the slowest quantity. A chance has a deviation of 1/2 at most.
        return 3 * 0.5 / math.sqrt(self._run.diagnostics.ess.min())

    @cached_property
    def n_clusters(self) -> Estimate:
        counts = self._by_chain(draw.clusters for draw in self._draws)
        return Estimate(counts.mean(), float(monte_carlo_error(counts)))

    @cached_property
    def shared(self) -> Array:
        present = np.concatenate([self._data.counts(draw.labels) > 0 for draw in self._draws]).astype(float)
        return present.T @ present / len(self._draws)

    @cached_property
    def clusters(self) -> Integers:
        return summary_partition([draw.labels for draw in self._draws])

    @property
    def table(self) -> "pandas.DataFrame":
        import pandas

        groups = pandas.Index(self.groups, name="group", tupleize_cols=False)
        return pandas.DataFrame(self._data.counts(self.clusters), columns=groups).rename_axis("cluster")

    @cached_property
    def similarity(self) -> Array:
        n = len(self._data.y)
        if n > _MOST_COMPARED:
            raise ValueError(
                f"similarity is made for up to {_MOST_COMPARED:,} observations, and there are {n:,}; "
                "clusters and table sum it up"
            )
        draws = self._draws
        together = np.zeros((n, n), dtype=np.float32)
        step = max(int(_BLOCK / (n * self.n_clusters)), 1)
        for start in range(0, len(draws), step):
            each = [np.arange(draw.clusters)[:, None] == draw.labels for draw in draws[start : start + step]]
            members = np.concatenate(each, dtype=np.float32)  # a row for each cluster of each draw
            together += members.T @ members
        return np.divide(together, len(draws), dtype=float)

    def _points(self, x: ArrayLike, column: Hashable) -> Array:
        points = REAL.array("x", x)
        p = len(self.columns) if column is None else 1
        if p == 1 and points.ndim < 2:
            return points.reshape(-1, 1)
        if points.ndim != 2 or points.shape[1] != p:
            raise ValueError(f"x must have a row of {p} for each point, got shape {points.shape}")
        same_order("x", labels_of(x, "columns"), "y", list(self.columns))
        return points

    def _place(self, column: Hashable) -> int:
        if column in self.columns:
            return self.columns.index(column)
        if isinstance(column, int | np.integer) and 0 <= column < len(self.columns):
            return int(column)
        raise ValueError(f"column must be one of {self.columns} or its position, got {column!r}")

    def _densities(self, points: Array, column: Hashable) -> Iterator[Array]:
        """In the user's unit. A logged column has the factor 1/x, and no mass at or below 0."""
        logged = self._data.logged if column is None else self._data.logged[self._place(column)]
        x_or_one = np.where(logged & (points > 0), points, 1)
        modelled = np.where(logged, np.log(x_or_one), points)
        jacobian = np.all((points > 0) | ~logged, axis=1) / x_or_one.prod(axis=1)
        if column is None:
            each = densities(self._data.normals, self._draws, modelled)
        else:
            each = column_densities(self._data.normals, self._draws, modelled[:, 0], self._place(column))
        return (jacobian * density for density in each)

    def _draws_by_block(self, x: ArrayLike, column: Hashable) -> Iterator[Array]:
        """`density_draws`, for a few of the points at a time."""
        points = self._points(x, column)
        blocks = 1 + len(points) * len(self.groups) * len(self._draws) // _BLOCK
        return (self._by_chain(self._densities(block, column)) for block in np.array_split(points, blocks))

    def density(self, x: ArrayLike, *, column: Hashable = None) -> Array:
        """The posterior mean of each group's density, which is that of its next observation.

        Parameters
        ----------
        x : array, shape (m,) or (m, p)
        column : name or position, optional
            For the density of that column alone. Then `x` has shape (m,).

        Returns
        -------
        ndarray, shape (d, m)
        """
        points = self._points(x, column)
        return sum(self._densities(points, column), np.zeros((1, 1))) / len(self._draws)

    def density_draws(self, x: ArrayLike, *, column: Hashable = None) -> Array:
        """The densities of each stored draw.

        Parameters
        ----------
        x, column
            As for `density`.

        Returns
        -------
        ndarray, shape (chain, draw, d, m)

        Raises
        ------
        ValueError
            If they would not fit in memory.
        """
        points = self._points(x, column)
        most = MOST_VALUES // (2 * len(self.groups) * len(self._draws))  # a list of them, and then an array
        if len(points) > most:
            raise ValueError(f"x may have {most:,} points at a time for all the draws, got {len(points):,}")
        return self._by_chain(self._densities(points, column))

    def density_error(self, x: ArrayLike, *, column: Hashable = None) -> Array:
        """Three Monte Carlo standard errors of `density`.

        Parameters
        ----------
        x, column
            As for `density`.

        Returns
        -------
        ndarray, shape (d, m)
        """
        return np.hstack([monte_carlo_error(draws) for draws in self._draws_by_block(x, column)])

    def interval(self, x: ArrayLike, level: float = 0.95, *, column: Hashable = None) -> tuple[Array, Array]:
        """A band for each density: at each point, the ends of a central credible interval.

        Parameters
        ----------
        x, column
            As for `density`.
        level : float in (0, 0.999]

        Returns
        -------
        low, high : ndarray, shape (d, m)
        """
        ends = [
            np.quantile(np.concatenate(draws), tails(level), axis=0)
            for draws in self._draws_by_block(x, column)
        ]
        low, high = np.concatenate(ends, axis=2)
        return low, high


def mixture_posterior(
    model: Model,
    y: ArrayLike,
    group: ArrayLike,
    *,
    base: NormalInverseWishart | None = None,
    log: bool | None = None,
    rng: Seed = 0,
) -> MixturePosterior:
    r"""Densities and clusters, where group i follows :math:`\int \mathrm N(y \mid \theta)\,P_i(d\theta)`.

    Four Markov chains run on all the cores, from dispersed starts, until they agree. There is no burn-in or
    length to choose, and a seed gives the same result on any number of cores.

    Parameters
    ----------
    model : Model
        With at most 100 groups, and infinitely many jumps.
    y : array, Series or data frame, shape (n,) or (n, p)
        Up to 200,000 rows and 10 columns, with no missing value. Rounded values are spread over their steps,
        since ties would become clusters.
    group : n labels
        With d different values. A category of pandas with no row is predicted from the others.
    base : NormalInverseWishart, optional
        By default it is centred on the medians, and the clusters' width is learnt for each column, so that no
        answer depends on the unit of a column.
    log : bool, optional
        Whether the clusters are normal in the logarithms. By default they are, in a positive column whose
        logarithms are nearer to normal, unless `base` is given. Densities are in the unit of `y` either way.
    rng : int, numpy.random.Generator or None
        A seed, or the generator to draw from.

    Returns
    -------
    MixturePosterior

    Raises
    ------
    ValueError
        If a value is missing, a column is constant or has a heap at one value, or the data are past a limit.
    AccuracyError
        If the chains do not come to agree.

    See Also
    --------
    fit_mixture : Learns the dependence too.

    Examples
    --------
    >>> from crvdep import Additive, mixture_posterior
    >>> y = [-2.1, -1.8, -2.4, -2.0, 3.0, -1.9, 2.7, 3.3, 3.1, 2.9]
    >>> posterior = mixture_posterior(Additive(0.5), y, list("aaaaabbbbb"))
    >>> print(posterior.similarity[0, [1, 6]].round(), posterior.density([0, 3]).shape)
    [1. 0.] (2, 2)
    """
    require_posterior_groups(model)
    require_steady_masses(model.marginal, model.a)
    data = measurements(y, group, base, model.d, log)
    priors = [Prior(model, model.a)] * len(STARTS)  # one for each chain
    return MixturePosterior(_data=data, _run=settled(data, priors, generator(rng)))
