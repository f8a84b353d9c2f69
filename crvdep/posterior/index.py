"""The posterior of the index: its prior times the evidence of the model that has that index.

`index_evidence.py` chooses where to compute the evidence.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arguments import UNIT, Range
from ..core.arrays import Array, Seed
from ..core.estimate import AccuracyError, Estimate
from ..models.base import Model
from ..numerics.laws import HasLaw, Law
from ..numerics.logarithms import log
from ..priors.arguments import Size, real_points, uniforms
from ..priors.curve import Bounds, IndexCurve
from ..priors.laws import law_of_index, mass_within
from .index_evidence import Cells, Evidence, FitFunction, middles, prior_mass

_PARTS = 256  # cells between each two fits
_UNSEEN = 0.01  # a share of the posterior in doubt that is too much to answer, if `fit` fails there,
_HOPELESS = 0.5  # and one that is too much anywhere
_LEAST_LOG_PRIOR = -645  # of a cell, which is then about to underflow

NO_DENSITY = -1e4  # as a logarithm; −∞ could not be interpolated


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


def _gaps(cells: Cells, other: Cells) -> Array:
    """In the four results: the mean, the standard deviation, the log evidence and the distribution."""
    at_edges = np.abs(np.interp(other.index, cells.index, cells.cdf) - other.cdf)
    in_cdf = at_edges[1:-1][other.weights[1:] > 0].max(initial=0)  # at the inner edges where mass begins
    return np.abs([cells.mean - other.mean, cells.sd - other.sd, cells.log_total - other.log_total, in_cdf])


def _evidence_errors(cells: Cells) -> Array:
    """The most that the errors of the log evidence can move each result, whatever their correlations.

    If the weights w change by at most g, and keep a sum of at least Z, then E f moves by Σ g·|f − E f| / Z.
    """
    error = cells.roughness + cells.noise
    gains = np.exp(cells.log_gains(error)) / (cells.weights @ np.exp(-error))  # g/Z
    deviations = middles(cells.index) - cells.mean
    in_mean = gains @ np.abs(deviations)
    in_variance = gains @ np.abs(deviations**2 - cells.sd**2) + in_mean**2
    in_sd = in_variance / cells.sd  # since |s′ − s| = |s′² − s²|/(s′ + s)
    # For the distribution at an edge, f is 1 below it and 0 above.
    cdf, below = np.cumsum([cells.weights, gains], axis=1)
    in_cdf = np.max(below * (1 - cdf) + (gains.sum() - below) * cdf)
    return np.array([in_mean, in_sd, gains.sum(), in_cdf])


def _index_errors(cells: Cells, law: Law, error: float) -> Array:
    """How far each result moves if the index is shifted by its error, or stretched by it about the mean."""
    low, *inner, high = cells.index

    def effect(move: Array | float) -> Array:
        index = np.r_[low, np.sort(np.add(inner, move)).clip(low, high), high]
        return _gaps(cells, replace(cells, index=index, log_prior=log(prior_mass(law, index))))

    stretch = error * np.tanh((np.array(inner) - cells.mean) / cells.sd)  # nowhere more than the error
    return np.maximum(effect(error), effect(-error)) + effect(stretch)


def _require_known(evidence: Evidence, cells: Cells) -> None:
    """Refuse a posterior that rests on a guess."""
    log_doubt = cells.log_gains(cells.roughness + cells.noise)
    worst = cells.x[log_doubt.argmax()]
    if np.logaddexp.reduce(log_doubt[cells.unknown]) > math.log(_UNSEEN):
        nearest = min(evidence.failures, key=lambda x: abs(x - worst))
        raise AccuracyError(
            f"fit failed at the parameter {evidence.parameter(nearest):.6g}, where the posterior may have "
            "mass. To leave such parameters out of the prior, narrow bounds. It said: "
            f"{evidence.failures[nearest]}"
        ) from evidence.failures[nearest]
    if special.logsumexp(log_doubt) > math.log(_HOPELESS):
        raise AccuracyError(
            f"the log evidence is too rough or too noisy near the parameter {evidence.parameter(worst):.6g}, "
            f"after {len(evidence.known)} fits. Make fit more accurate, and return an Estimate if it is "
            "sampled"
        )
    if cells.weights[cells.log_prior < _LEAST_LOG_PRIOR].sum() > 1e-7:
        raise AccuracyError(
            f"the data put the index beyond {cells.mean:.3g}, where index_law has too little mass "
            "for floats; choose a wider one"
        )


def index_posterior(
    family: Callable[..., Model],
    fit: FitFunction,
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
    _require_known(evidence, cells)

    discretisation = 2 * _gaps(cells, evidence.cells(_PARTS // 2))
    errors = _evidence_errors(cells) + discretisation + _index_errors(cells, law, curve.error)
    in_mean, in_sd, in_log_evidence, in_cdf = errors.tolist()
    log_evidence, _, _ = evidence.spline(cells.x)
    possible = np.r_[cells.weights, cells.weights[-1]] > 0  # an edge goes with the cell above it, if any
    return IndexPosterior(
        mean=Estimate(cells.mean, in_mean),
        sd=Estimate(cells.sd, in_sd),
        log_evidence=Estimate(cells.log_total - math.log(prior_mass_in_reach), in_log_evidence),
        model=curve.model(float(np.clip(curve.parameter(cells.mean), *curve.bounds))),
        error=min(in_cdf, 1.0),
        definition=definition,
        _law=law,
        _index=cells.index,
        _cdf=cells.cdf / cells.cdf[-1],
        _log_ratio=np.where(possible, log_evidence - cells.log_total, NO_DENSITY),
    )
