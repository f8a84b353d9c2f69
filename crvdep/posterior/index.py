"""The posterior of the index: its prior times the evidence of the model that has that index."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arguments import UNIT, Range
from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate, RuledOut
from ..core.progress import progress
from ..models.base import Model
from ..numerics.laws import Law
from ..numerics.surrogate import Band, Surrogate
from ..priors.curve import Bounds, IndexCurve
from ..priors.laws import ParameterPrior, law_of_index, points, uniforms

_FAR = 30.0  # the greatest logit at which to fit: floats can still tell the parameter from its bound
_START = special.expit(np.linspace(-4.5, 4.5, 7))  # the prior's quantiles at which the search begins
_EXACT = 1e-4  # an evidence with a smaller error is not sampled, and is worth more fits
_FITS = {"sampled": (15, 22, 40), "exact": (32, 100, 150)}  # the least, the usual limit, and the last resort
_SETTLED, _ROUGH = 1e-7, 0.1  # the share of the posterior in doubt: enough to stop, and too much to stop
_HOPELESS, _UNSEEN = 0.5, 0.01  # the shares at which to refuse: in doubt, and where `fit` fails
_COARSE, _FINE = 1e-4, 1e-9  # the error allowed in one cell of the quadrature: to search, and to answer
_TINY = 1e-280  # a prior mass near this is about to underflow


def _mass(law: Law, edges: Any) -> Array:
    """The prior's mass between each index and the next, from whichever tail keeps its digits."""
    edges = np.asarray(edges)
    upper, tail = edges > law.ppf(0.5), np.empty(edges.shape)
    tail[upper], tail[~upper] = -law.sf(edges[upper]), law.cdf(edges[~upper])
    return np.maximum(np.diff(tail, axis=0) + np.diff(upper, axis=0), 0)


class _Axis:
    """x, the logarithm or the logit of the parameter, with the sign that makes the index rise."""

    def __init__(self, curve: IndexCurve, index_law: Any) -> None:
        self.curve, self.law, self.sign = curve, law_of_index(index_law), curve.direction
        self.prior = ParameterPrior(curve, index_law)
        self.reach = np.clip(self.law.support, *curve.reach)
        self.ends = self.place(curve.parameter(self.reach))

    def place(self, parameter: Array) -> Array:
        if self.curve.logarithmic:
            return self.sign * np.log(parameter)
        low, high = self.curve.bounds
        return self.sign * special.logit((parameter - low) / (high - low)).clip(-_FAR, _FAR)

    def t(self, x: Any) -> Any:
        low, high = self.curve.ends
        return self.sign * x if self.curve.logarithmic else low + (high - low) * special.expit(self.sign * x)

    def parameter(self, x: Any) -> Any:
        return self.curve.parameter_at(self.t(x))

    def edges(self, index: Array) -> Array:
        """Indices in order, from one end of the prior to the other. A table may waver within its error."""
        return np.r_[self.reach[0], np.maximum.accumulate(index[1:-1]).clip(*self.reach), self.reach[1]]


@dataclass(frozen=True)
class _Sum:
    """The posterior on cells, each with the prior's exact mass and the evidence at its middle."""

    index: Array
    log_mass: Array
    log_total: float
    weight: Array
    mean: float
    sd: float

    @classmethod
    def over(cls, law: Law, index: Array, log_evidence: Array) -> "_Sum":
        with np.errstate(divide="ignore"):
            log_mass = np.log(_mass(law, index))
        log_total = float(special.logsumexp(log_mass + log_evidence))
        weight, middle = np.exp(log_mass + log_evidence - log_total), (index[:-1] + index[1:]) / 2
        mean = float(weight @ middle)
        sd = math.sqrt(weight @ ((middle - mean) ** 2 + np.diff(index) ** 2 / 12))
        return cls(index, log_mass, log_total, weight, mean, sd)

    @property
    def cdf(self) -> Array:
        total = np.r_[0, np.cumsum(self.weight)]
        return total / total[-1]

    def log_slack(self, value: Array, error: Array) -> Array:
        """The logarithm of what each cell's weight would gain, were its log evidence greater by `error`."""
        with np.errstate(divide="ignore"):
            return self.log_mass + value + error + np.log(-np.expm1(-error)) - self.log_total

    def distance(self, other: "_Sum") -> Array:
        """The differences in mean, deviation, log evidence and distribution function."""
        gap = np.abs(np.interp(other.index, self.index, self.cdf) - other.cdf)[1:-1][other.weight[1:] > 0]
        ours, theirs = (np.array([x.mean, x.sd, x.log_total]) for x in (self, other))
        return np.r_[np.abs(ours - theirs), gap.max(initial=0)]


def _middles(x: Array) -> Array:
    return (x[:-1] + x[1:]) / 2


def _divide(x: Array, parts: Any) -> Array:
    counts = np.r_[0, np.cumsum(np.broadcast_to(parts, len(x) - 1))]
    return np.unique(np.interp(np.arange(counts[-1] + 1), counts, x))


def _integrate(axis: _Axis, sketch: Surrogate, tolerance: float) -> tuple[Array, Band, _Sum]:
    """Divide cells until the evidence and the index are nearly constant on each that may matter."""
    x = _divide(sketch.nodes, 16)
    for _ in range(20):
        cells, both = x, sketch(np.r_[x, _middles(x)])
        edge, band = both.value[: len(x)], Band(*np.array(both)[:, len(x) :])
        found = _Sum.over(axis.law, axis.edges(axis.curve.index(axis.parameter(x))), band.value)
        with np.errstate(invalid="ignore"):
            change = np.nan_to_num(np.abs(edge[:-1] - band.value) + np.abs(edge[1:] - band.value), posinf=0)
        most = np.exp(np.minimum(found.log_mass + band.value + change - found.log_total, 0))
        width = np.minimum(change + np.diff(x) + np.diff(found.index) / (found.sd + 1e-15), 10)
        parts = np.ceil(np.cbrt(most * width**2 / tolerance)).clip(1, 16)
        if parts.max() <= 2:
            break
        x = _divide(x, parts)
    return cells, band, found


def _log_evidence(fit: Callable[[Model], Any], model: Model, parameter: float) -> tuple[float, float]:
    result = fit(model)
    value = getattr(result, "log_evidence", result)
    value = value[()] if isinstance(value, np.ndarray) else value
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"fit must return a posterior or a log evidence, got {result!r}")
    if not value < math.inf:
        raise ValueError(f"fit gave a log evidence of {value} at the parameter {parameter:.15g}")
    return float(value), getattr(value, "error", 0.0)


def _search(axis: _Axis, fit: Callable[[Model], Any]) -> tuple[Surrogate, dict[float, Exception]]:
    """Fit wherever the most posterior mass is in doubt, until that is less than the errors of the fits."""
    known: dict[float, tuple[float, float]] = {}
    failures: dict[float, Exception] = {}

    def visit(x: float) -> None:
        try:
            known[x] = _log_evidence(fit, axis.curve.model_at(axis.t(x)), axis.parameter(x))
        except (RuledOut, AccuracyError) as error:
            known[x], failures[x] = (-math.inf if isinstance(error, RuledOut) else math.nan, 0.0), error

    def quantiles(q: Array) -> list[float]:
        return list(axis.place(axis.prior.ppf(q)).clip(*axis.ends))

    for x in progress(dict.fromkeys([*quantiles(_START), *axis.ends]), "Scanning the index"):
        visit(x)
    for x in quantiles(np.linspace(0.02, 0.98, 24)):
        if not Surrogate(known).good.any():
            visit(x)
    if not Surrogate(known).good.any():
        cause = next(iter(failures.values()), None)
        kind = AccuracyError if np.isnan(Surrogate(known).values).any() else RuledOut
        raise kind(
            f"fit gave no evidence at any of {len(known)} parameters of {axis.curve.name}: "
            f"{cause or 'the data have probability 0'}"
        ) from cause

    _, error = max(pair for pair in known.values() if math.isfinite(pair[0]))
    least, usual, most = _FITS["exact" if error < _EXACT else "sampled"]
    for count in progress(
        range(len(known), most),
        "Finding the posterior",
        weight=lambda n: n < usual,
        total=max(usual - len(known), 0),
    ):
        sketch = Surrogate(known)
        x, band, found = _integrate(axis, sketch, _COARSE)
        where = sketch.interval(_middles(x))
        # Between two failures there is no more to learn.
        score = np.where((sketch.good[:-1] | sketch.good[1:])[where], found.log_slack(*band[:2]), -np.inf)
        enough = max(_SETTLED, min(float(found.weight @ band.noise), _ROUGH)) if count < usual else _ROUGH
        if special.logsumexp(score) < math.log(enough):
            if count >= least:
                break
            score = found.log_mass  # look for another mode
        weight = np.exp(score - score.max())
        k = int(np.bincount(where, weight).argmax())
        total = np.r_[0, np.cumsum(weight * (where == k))]
        low, high = sketch.nodes[k : k + 2]
        # A node beside another would add little but noise, and the edge of a failure is found by halving.
        margin = (high - low) * (0.1 if sketch.spanned[k] else 0.3)
        visit(np.clip(np.interp(total[-1] / 2, total, x), low + margin, high - margin))
    return Surrogate(known), failures


def _evidence_error(found: _Sum, band: Band) -> Array:
    """The most that any log evidence within the band can move each result, whatever its correlations."""
    slack = np.exp(found.log_slack(band.value, band.doubt + band.noise))
    kept = found.weight @ np.exp(-band.doubt - band.noise)
    offset = _middles(found.index) - found.mean
    mean = slack @ np.abs(offset) / kept
    variance = slack @ np.abs(offset**2 - found.sd**2) / kept + mean**2
    sd = variance / (found.sd + math.sqrt(max(found.sd**2 - variance, 0)) + 1e-300)
    before, cdf = np.r_[0, np.cumsum(slack)], found.cdf
    chance = np.max(before * (1 - cdf) + (before[-1] - before) * cdf) / kept
    return np.array([mean, sd, max(math.log1p(slack.sum()), -math.log(kept)), chance])


def _index_error(axis: _Axis, sketch: Surrogate) -> Array:
    """How far each result moves if the table of the index is shifted by its error, or tilted."""
    x, (value, _, _), found = _integrate(axis, sketch, _COARSE / 100)
    places = np.interp([0.001, 0.1, 0.5, 0.9, 0.999], found.cdf, x)
    direct = [axis.curve.index_at(t) for t in axis.t(places)]
    errors = 2 * np.abs(axis.curve.index(axis.parameter(places)) - direct) + [index.error for index in direct]
    error = np.interp(x, places, errors)

    def moved(shift: Array) -> Array:
        return found.distance(_Sum.over(axis.law, axis.edges(found.index + shift), value))

    tilt = error * np.tanh(x - places[2])
    return np.maximum(moved(error), moved(-error)) + np.maximum(moved(tilt), moved(-tilt))


def _quadrature_error(x: Array, found: _Sum, coarse: _Sum, value: Array) -> Array:
    """The change from cells twice as wide, and what the two end cells hide: they hold all beyond ±_FAR."""
    weight = found.weight[[0, -1]] * (np.abs(x[[0, -1]]) >= _FAR)
    offset = np.abs(found.index[[0, -1]] - found.mean)
    shift = weight * np.diff(found.index)[[0, -1]]
    with np.errstate(invalid="ignore"):
        change = weight @ np.nan_to_num(np.abs(np.diff(value) / np.diff(_middles(x)))[[0, -1]], posinf=0)
    # The evidence nears its limit as slowly as exp(−|x|/2), so that twice its slope is still to come.
    hidden = np.array([shift.sum(), shift @ offset / (found.sd + 1e-300), 4 * change, 4 * change])
    return 2 * found.distance(coarse) + hidden + _FINE * np.array([found.sd, found.sd, 1, 1])


def _require_known(
    axis: _Axis, sketch: Surrogate, failures: dict[float, Exception], x: Array, band: Band, found: _Sum
) -> None:
    """Refuse a posterior that rests on a guess."""
    middles = _middles(x)
    slack = found.log_slack(band.value, band.doubt + band.noise)
    failed = np.isnan(sketch.values)
    unseen = np.where((failed[:-1] | failed[1:])[sketch.interval(middles)], slack, -np.inf)
    if special.logsumexp(unseen) > math.log(_UNSEEN):
        worst = min(sketch.nodes[failed], key=lambda node: abs(node - middles[unseen.argmax()]))
        raise AccuracyError(
            f"fit failed at the parameter {axis.parameter(worst):.6g}, where the posterior may have mass. To "
            f"leave such parameters out of the prior, narrow bounds. It said: {failures[worst]}"
        ) from failures[worst]
    if special.logsumexp(slack) > math.log(_HOPELESS):
        raise AccuracyError(
            f"the log evidence is too rough or too noisy near the parameter "
            f"{axis.parameter(middles[slack.argmax()]):.6g}, after {len(sketch.nodes)} fits. Make fit more "
            "accurate, and return an Estimate if it is sampled"
        )
    if found.weight[found.log_mass < math.log(_TINY)].sum() > _SETTLED:
        raise AccuracyError(
            f"the data put the index beyond {found.mean:.3g}, where index_law has too little mass for "
            "floats; choose a wider one"
        )


@dataclass(frozen=True, eq=False, repr=False)
class IndexPosterior:
    """What `index_posterior` returns: the law of the index, given the data. Methods take numbers or arrays.

    Attributes
    ----------
    mean, sd : Estimate
        Of the index.
    log_evidence : Estimate
        The logarithm of the evidence, averaged over the prior.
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
    log_evidence: Estimate
    model: Model
    error: float
    definition: str
    _law: Law = field(kw_only=True)
    _index: Array = field(kw_only=True)
    _cdf: Array = field(kw_only=True)
    _log_ratio: Array = field(kw_only=True)  # of the posterior to the prior, at each index

    def __repr__(self) -> str:
        digits = 1 - math.floor(math.log10(max(self.sd, 1e-15)))
        mean, sd, low, high = (f"{x:.{digits}f}" for x in (self.mean, self.sd, *self.interval()))
        return (
            f"<posterior of the index, definition={self.definition!r}: mean {mean}, sd {sd}, "
            f"95% in [{low}, {high}], error {self.error:.1e}>"
        )

    def pdf(self, x: ArrayLike) -> Any:
        """The density of the index; 0 where the family does not reach.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
        """
        x = points(x)
        with np.errstate(all="ignore"):
            log_ratio = np.interp(x, self._index, self._log_ratio, left=-np.inf, right=-np.inf)
            density = np.exp(np.log(self._law.pdf(x.clip(0, 1))) + log_ratio)
        return np.where(log_ratio > -np.inf, density, 0.0)[()]

    def cdf(self, x: ArrayLike) -> Any:
        """The chance that the index is at most x.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
        """
        x = points(x).clip(self._index[0], self._index[-1])
        k = np.searchsorted(self._index[1:-1], x)
        part, whole = (_mass(self._law, [self._index[k], end])[0] for end in (x, self._index[k + 1]))
        share = np.minimum(part / np.maximum(whole, np.finfo(float).tiny), 1)
        return np.where(x == self._index[-1], 1.0, self._cdf[k] + share * np.diff(self._cdf)[k])[()]

    def ppf(self, q: ArrayLike) -> Any:
        """The quantile of the index.

        Parameters
        ----------
        q : float or array, in [0, 1]

        Returns
        -------
        float or ndarray
        """
        q, law = UNIT.array("q", q), self._law
        k = np.searchsorted(self._cdf[1:-1], q)
        low, high = self._index[k], self._index[k + 1]
        part = (q - self._cdf[k]) / np.maximum(np.diff(self._cdf)[k], 1e-300) * _mass(law, [low, high])[0]
        below, above = (law.cdf(low) + part).clip(0, 1), (law.sf(low) - part).clip(0, 1)
        x = np.where(below < 0.5, law.ppf(below), law.isf(above)).clip(low, high)
        return np.where(q == 1, self._index[-1], x)[()]

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """The equal-tailed interval that holds the index with this probability.

        Parameters
        ----------
        level : float in (0, 1)

        Returns
        -------
        low, high : float
        """
        tail = (1 - Range(0, 1, "()").real("level", level)) / 2
        return float(self.ppf(tail)), float(self.ppf(1 - tail))

    def sample(self, size: Any, *, rng: Any = None) -> Any:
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


def index_posterior(
    family: Callable[..., Model],
    fit: Callable[[Model], Any],
    index_law: Any = "uniform",
    *,
    definition: str,
    bounds: Bounds | None = None,
    **fixed: Any,
) -> IndexPosterior:
    r"""Put a prior on the index, and learn it from data.

    .. math::

        p(I \mid \text{data}) \propto p(I) \; p(\text{data} \mid \text{the model with index } I)

    The last factor is the evidence. Its logarithm is interpolated between fits, which go where the posterior
    is most in doubt: 15 to 22 of them if it is sampled, and 32 to 100 if it is exact; more only if the
    posterior is still rough. It must be smooth in the logarithm or the logit of the parameter. A narrow
    second mode that leaves no trace at any fit is missed.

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
    >>> from crvdep import Compound, poisson_posterior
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
    axis = _Axis(curve, index_law)
    sketch, failures = _search(axis, fit)
    x, _, coarse = _integrate(axis, sketch, _FINE)
    x = _divide(x, 2)
    band = sketch(_middles(x))
    found = _Sum.over(axis.law, axis.edges(curve.index(axis.parameter(x))), band.value)
    _require_known(axis, sketch, failures, x, band, found)
    errors = _evidence_error(found, band) + _quadrature_error(x, found, coarse, band.value)
    errors += _index_error(axis, sketch)
    log_prior = math.log(_mass(axis.law, axis.reach)[0])
    return IndexPosterior(
        Estimate(found.mean, errors[0]),
        Estimate(found.sd, errors[1]),
        Estimate(found.log_total - log_prior, errors[2]),
        curve.model_at(float(curve.place(curve.parameter(np.asarray(found.mean))))),
        min(float(errors[3]), 1.0),
        definition,
        _law=axis.law,
        _index=found.index,
        _cdf=found.cdf,
        _log_ratio=sketch(x).value - found.log_total,
    )
