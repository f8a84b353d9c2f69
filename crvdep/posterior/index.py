"""The posterior of the index: its prior times the evidence of the model that has that index.

`index_evidence.py` chooses where to compute the evidence.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import UNIT, Range
from ..core.arrays import Array, Seed
from ..core.estimate import AccuracyError, Estimate
from ..models.base import Model
from ..numerics.laws import HasLaw, Law
from ..numerics.logarithms import exp
from ..priors.arguments import Size, real_points, uniforms
from ..priors.curve import Bounds, IndexCurve
from ..priors.laws import law_of_index, mass_within
from .index_evidence import Cells, Evidence, middles, prior_mass

_PARTS = 256  # cells between each two fits
_UNSEEN = 0.01  # a share of the posterior in doubt that is too much to answer, if `fit` fails there,
_HOPELESS = 0.5  # and one that is too much anywhere
_LEAST_PRIOR = 1e-280  # of a cell, which is then about to underflow


@dataclass(frozen=True, eq=False, repr=False)
class IndexPosterior(HasLaw):
    """What `index_posterior` returns: the law of the index, given the data. Methods take numbers or arrays.

    Attributes
    ----------
    mean, sd : Estimate
        Of the index.
    log_evidence : Estimate
        The logarithm of the evidence, averaged over the prior. None for a mixture.
    model : Model
        The member of the family whose index is `mean`.
    error : float
        A cautious estimate of the absolute error in `cdf`, and so in the level of a quantile.
    definition : {"talk", "published"}

    See Also
    --------
    index_posterior : Makes one, and shows its use.
    """

    mean: Estimate
    sd: Estimate
    log_evidence: Estimate | None
    model: Model
    error: float
    definition: str
    _law: Law = field(kw_only=True)  # the prior, whose shape the posterior has within each cell
    _index: Array = field(kw_only=True)  # the edges of the cells
    _cdf: Array = field(kw_only=True)  # at each edge
    _log_ratio: Array = field(kw_only=True)  # of the posterior to the prior, at each edge

    def __repr__(self) -> str:
        digits = 1 - math.floor(math.log10(max(self.sd, 1e-15)))  # two of the standard deviation
        low, high = self.interval()
        return (
            f"<posterior of the index, definition={self.definition!r}: mean {self.mean:.{digits}f}, "
            f"sd {self.sd:.{digits}f}, 95% in [{low:.{digits}f}, {high:.{digits}f}], error {self.error:.1e}>"
        )

    def _prior_mass(self, low: Array, high: Array) -> Array:
        return prior_mass(self._law, [low, high])[0]

    def _prior_pdf(self, x: Array) -> Array:
        low, high = self._index[[0, -1]]
        return self._law.pdf(x) * (low <= x) * (x <= high) / self._prior_mass(low, high)

    def _prior_sd(self) -> float:
        low, high = self._law.cdf(self._index[[0, -1]])
        levels = middles(np.linspace(low, high, 201))
        return float(np.std(self._law.ppf(levels)))

    def pdf(self, x: ArrayLike) -> Array:
        """The density of the index; 0 where the family does not reach.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
        """
        x = real_points(x)
        with np.errstate(all="ignore"):
            log_ratio = np.interp(x, self._index, self._log_ratio, left=-np.inf, right=-np.inf)
            log_prior = np.log(self._law.pdf(x.clip(0, 1)))
            density = np.exp(log_prior + log_ratio)
        return np.where(log_ratio > -np.inf, density, 0.0)[()]  # even where the prior's density is infinite

    def cdf(self, x: ArrayLike) -> Array:
        """The chance that the index is at most x.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
        """
        x = real_points(x).clip(self._index[0], self._index[-1])
        cell = np.searchsorted(self._index[1:-1], x)  # the number of inner edges below x
        low = self._index[cell]
        high = self._index[cell + 1]

        cell_prior = np.maximum(self._prior_mass(low, high), np.finfo(float).tiny)
        share = np.minimum(self._prior_mass(low, x) / cell_prior, 1)
        chance = self._cdf[cell] + share * np.diff(self._cdf)[cell]
        return np.where(x == self._index[-1], 1.0, chance)[()]

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile of the index.

        Parameters
        ----------
        q : float or array, in [0, 1]

        Returns
        -------
        float or ndarray
        """
        q = UNIT.array("q", q)
        cell = np.searchsorted(self._cdf[1:-1], q)
        low = self._index[cell]
        high = self._index[cell + 1]

        share = (q - self._cdf[cell]) / np.maximum(np.diff(self._cdf)[cell], 1e-300)
        prior_within = share * self._prior_mass(low, high)
        # The prior is inverted from whichever tail keeps its digits.
        prior_below = (self._law.cdf(low) + prior_within).clip(0, 1)
        prior_above = (self._law.sf(low) - prior_within).clip(0, 1)
        x = np.where(prior_below < 0.5, self._law.ppf(prior_below), self._law.isf(prior_above))
        return np.where(q == 1, self._index[-1], x.clip(low, high))[()]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed interval that holds the index with this probability.

        Parameters
        ----------
        level : float in (0, 1)

        Returns
        -------
        low, high : float
        """
        level = Range(0, 1, "()").real("level", level)
        tail = (1 - level) / 2
        return float(self.ppf(tail)), float(self.ppf(1 - tail))

    def sample(self, size: Size, *, rng: Seed = None) -> Array:
        """Independent draws of the index.

        Parameters
        ----------
        size : int or tuple of int
        rng : int, numpy.random.Generator or None
            A seed, or the generator to draw from.

        Returns
        -------
        ndarray
        """
        return self.ppf(uniforms(size, rng))


def tabulated(law: Law, edges: Array, weights: Array, log_ratio: Array, **results: Any) -> IndexPosterior:
    """From each cell's posterior mass, and the logarithm of that over its prior mass."""
    cdf = np.r_[0, weights.cumsum()]
    at_edges = np.interp(edges, middles(edges), log_ratio)
    return IndexPosterior(**results, _law=law, _index=edges, _cdf=cdf / cdf[-1], _log_ratio=at_edges)


def _require_known(evidence: Evidence, cells: Cells, doubt: Array) -> None:
    """Refuse a posterior that rests on a guess."""
    worst = cells.x[doubt.argmax()]
    if doubt[cells.unknown].sum() > _UNSEEN:
        nearest = min(evidence.failures, key=lambda x: abs(x - worst))
        raise AccuracyError(
            f"fit failed at the parameter {evidence.parameter(nearest):.6g}, where the posterior may have "
            "mass. To leave such parameters out of the prior, narrow bounds. It said: "
            f"{evidence.failures[nearest]}"
        ) from evidence.failures[nearest]
    if doubt.sum() > _HOPELESS:
        raise AccuracyError(
            f"the log evidence is too rough or too noisy near the parameter {evidence.parameter(worst):.6g}, "
            f"after {len(evidence.known)} fits. Make fit more accurate, and return an Estimate if it is "
            "sampled"
        )
    if cells.weights()[cells.prior < _LEAST_PRIOR].sum() > 1e-7:
        raise AccuracyError("the data put the index where index_law has too little mass for floats; widen it")


def index_posterior(
    family: Callable[..., Model],
    fit: Callable[[Model], Any],
    index_law: object = "uniform",
    *,
    definition: str,
    bounds: Bounds | None = None,
    **fixed: object,
) -> IndexPosterior:
    r"""Put a prior on the index, and learn it from data.

    .. math::

        p(I \mid \text{data}) \propto p(I) \; p(\text{data} \mid \text{the model with index } I)

    The last factor is the evidence. Its logarithm is interpolated between fits, which go where the posterior
    is most in doubt: 15 to 22 of them if it is sampled, and about 45 if it is exact; more only if the
    posterior is still rough. It must be smooth in the logit of the index. A narrow second mode that leaves no
    trace at any fit is missed.

    Parameters
    ----------
    family : class or function
        As for `calibrate`. Its index must be monotone in the parameter.
    fit : function
        Takes a model to a posterior, or to a log evidence. It may raise `RuledOut` or return −inf where the
        data are impossible, and raise `AccuracyError` where they are very unlikely.
    index_law : "uniform" or continuous SciPy distribution on [0, 1]
        The prior. It is truncated to the values that the family reaches.
    definition : {"talk", "published"}
        It has no default, since a uniform prior on one is not uniform on the other.
    bounds : (float, float), optional
        The range of the parameter. A function needs them, and a class brings its own.
    **fixed
        Further arguments of the family, such as `d` and `marginal`.

    Returns
    -------
    IndexPosterior
        Its errors include those of the evidences, the interpolation, the quadrature and the index.

    Raises
    ------
    AccuracyError
        If `fit` fails where the posterior may have mass, or the evidence is too rough or too noisy.
    ValueError
        If `fit` gives NaN, or the data are impossible at every parameter.
    TypeError
        If `fit` is not a function, or returns neither a posterior nor a number.

    See Also
    --------
    species_posterior : What `fit` calls for species.
    poisson_posterior : The same for counts.
    survival_posterior : The same for censored times.
    fit_species : Averages over the family and `a` too.

    Examples
    --------
    >>> import numpy as np
    >>> from crvdep import Compound, index_posterior, poisson_posterior
    >>> fit = lambda model: poisson_posterior(model, counts=[1, 6], exposure=[2, 3])
    >>> posterior = index_posterior(Compound, fit, definition="published", bounds=(0.1, 10))
    >>> print(round(posterior.mean, 2), np.round(posterior.interval(0.95), 2))
    0.49 [0.12 0.9 ]
    >>> print(posterior.cdf(posterior.ppf(0.3)).round(6), posterior.sample(5, rng=0).shape)
    0.3 (5,)
    """
    if not callable(fit):
        raise TypeError(f"fit must be a function from a model to a posterior or a log evidence, got {fit!r}")
    curve = IndexCurve(family, definition, bounds, fixed)
    law = law_of_index(index_law)
    prior_mass_in_reach = mass_within(curve, law)
    evidence = Evidence(curve, law, fit)
    cells = evidence.cells(_PARTS)
    weights = cells.weights()
    doubt = cells.weights(cells.roughness + cells.noise) - weights
    _require_known(evidence, cells, doubt)

    # `doubt` bounds the error in each cell's weight. So far it has that of the evidence.
    # The midpoint rule adds one of second order in what a weight changes across its cell.
    change = cells.prior * np.abs(np.gradient(exp(cells.log_ratio)))
    doubt += change * np.minimum(change / weights / 12, 1)
    doubt[[0, -1]] += 4 * (change / np.gradient(cells.x))[[0, -1]]  # the end cells reach beyond the last fits
    # If the weights change by at most g, and keep a sum of at least Z, then E f moves by Σ g·|f − E f|/Z.
    doubt /= cells.weights(-cells.roughness - cells.noise).sum()

    widths = np.diff(cells.edges).clip(1e-16)
    mean = float(weights @ middles(cells.edges))
    deviations = middles(cells.edges) - mean
    sd = math.sqrt(weights @ (deviations**2 + widths**2 / 12))
    # Mass is also misplaced, since the prior is uneven within a cell, and the index is inexact.
    misplacement = weights @ widths**2 / sd + curve.error
    mean_error = doubt @ np.abs(deviations) + misplacement
    sd_error = (doubt @ np.abs(deviations**2 - sd**2) + mean_error**2) / sd + misplacement

    # For the distribution function, f is 1 below a point and 0 above it.
    doubt += change * curve.error / widths  # the mass that the error of the index moves between cells
    cdf, doubt_below = weights.cumsum(), doubt.cumsum()
    cdf_error = np.max(doubt_below * (1 - cdf) + (doubt.sum() - doubt_below) * cdf)
    return tabulated(
        law,
        cells.edges,
        weights,
        cells.log_ratio,
        mean=Estimate(mean, mean_error),
        sd=Estimate(sd, sd_error),
        log_evidence=Estimate(cells.log_total - math.log(prior_mass_in_reach), doubt.sum()),
        model=curve.model(float(np.clip(curve.parameter(mean), *curve.bounds))),
        error=float(min(cdf_error, 1)),
        definition=definition,
    )
