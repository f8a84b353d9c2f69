"""The log evidence along a family, as a spline through a few well-placed fits.

The coordinate x is the logit of the index within the prior's range. That range is cut into cells, and

    P(cell | data) ∝ π(cell) · L(the middle of the cell),

where the prior π is exact. Each new fit goes where the spline's error puts the most posterior mass in doubt.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import special

from ..core.arrays import Array, Booleans, Integers
from ..core.estimate import AccuracyError, RuledOut
from ..core.progress import progress
from ..models.base import Model
from ..numerics.laws import Law
from ..numerics.logarithms import log
from ..priors.arguments import number_and_error
from ..priors.curve import IndexCurve

_END = 20.0  # in x: further out, the index has too few digits to tell the models apart
_FIRST_LEVELS = special.expit(np.linspace(-4.5, 4.5, 7))  # of the prior, from 1% to 99%
_SPARE_LEVELS = np.linspace(0.02, 0.98, 24)  # tried in turn, if no fit at those gives an evidence
_EXACT = 1e-4  # an evidence with a smaller error is not sampled
_SAMPLED_FITS = 15, 22, 40  # the least, the usual and the most. They are slow, and their noise soon prevails
_EXACT_FITS = 32, 100, 150
_SETTLED = 1e-7  # a share of the posterior in doubt that is little enough to stop,
_ROUGH = 0.1  # and one that is too much to stop at the usual number
_COARSE = 16  # cells between two fits, in choosing the next
_MARGIN = 0.2  # of an interval: a fit right beside another would add little but noise


class HasEvidence(Protocol):
    """A posterior, as far as the index is concerned."""

    @property
    def log_evidence(self) -> float: ...


#: A user's function, from a model to a posterior or a log evidence.
FitFunction = Callable[[Model], HasEvidence | float]


def prior_mass(law: Law, edges: ArrayLike) -> Array:
    """The prior's mass between each index and the next, from whichever tail keeps its digits."""
    edges = np.asarray(edges)
    upper = edges > law.ppf(np.asarray(0.5))
    shifted_cdf = np.empty(edges.shape)  # less 1 above the median
    shifted_cdf[upper] = -law.sf(edges[upper])
    shifted_cdf[~upper] = law.cdf(edges[~upper])
    crosses_median = np.diff(upper, axis=0)
    return np.maximum(np.diff(shifted_cdf, axis=0) + crosses_median, 0)


def middles(edges: Array) -> Array:
    return (edges[:-1] + edges[1:]) / 2


def _marked_ends(marks: Booleans) -> Integers:
    """For each interval between two fits, how many of its two ends are marked."""
    return 1 * marks[:-1] + marks[1:]


@dataclass
class Cells:
    """The posterior on a grid, as if it were uniform within each cell."""

    #: At the edges.
    x: Array
    index: Array
    #: In each cell.
    log_prior: Array
    log_evidence: Array
    #: The errors of that log evidence: the spline's, and that of the fits nearby.
    roughness: Array
    noise: Array
    #: Whether it lies beside a fit whose evidence stays unknown.
    unknown: Booleans

    @cached_property
    def log_total(self) -> float:
        return special.logsumexp(self.log_prior + self.log_evidence)

    @cached_property
    def weights(self) -> Array:
        return special.softmax(self.log_prior + self.log_evidence)

    @property
    def cdf(self) -> Array:
        return np.r_[0, self.weights.cumsum()]

    @property
    def mean(self) -> float:
        return float(self.weights @ middles(self.index))

    @property
    def sd(self) -> float:
        squares = (middles(self.index) - self.mean) ** 2 + np.diff(self.index) ** 2 / 12
        return math.sqrt(self.weights @ squares)

    def log_gains(self, error: Array) -> Array:
        """What each weight would gain, were its log evidence greater by `error`."""
        return self.log_prior + self.log_evidence - self.log_total + error + log(-np.expm1(-error))


class Evidence:
    """Making one does all the fits."""

    def __init__(self, curve: IndexCurve, law: Law, fit: FitFunction) -> None:
        self.curve = curve
        self.law = law
        self.fit = fit
        self.low, self.high = np.clip(law.support, *curve.reach)
        #: By x, the log evidence and its error: −inf where the data are impossible, NaN where `fit` failed.
        self.known: dict[float, tuple[float, float]] = {}
        self.failures: dict[float, Exception] = {}
        self._scan()
        self._refine()

    def index(self, x: ArrayLike) -> Array:
        return self.low + (self.high - self.low) * special.expit(x)

    def parameter(self, x: float) -> float:
        return float(np.clip(self.curve.parameter(self.index(x)), *self.curve.bounds))

    def _fit_at(self, x: float) -> None:
        try:
            result = self.fit(self.curve.model(self.parameter(x)))
        except (RuledOut, AccuracyError) as failure:
            self.known[x] = -math.inf if isinstance(failure, RuledOut) else math.nan, 0.0
            self.failures[x] = failure
            return
        number = number_and_error(getattr(result, "log_evidence", result))
        if number is None:
            raise TypeError(f"fit must return a posterior or a log evidence, got {result!r}")
        value, error = number
        if not value < math.inf:
            raise ValueError(f"fit gave a log evidence of {value} at the parameter {self.parameter(x):.15g}")
        self.known[x] = value, error

    def _quantiles(self, levels: Array) -> list[float]:
        """Of the prior, in x."""
        index = self.law.ppf(np.interp(levels, [0, 1], self.law.cdf([self.low, self.high])))
        share = (index - self.low) / (self.high - self.low)
        return special.logit(share.clip(0, 1)).clip(-_END, _END).tolist()

    def _finite(self) -> list[tuple[float, float]]:
        return [(value, error) for value, error in self.known.values() if math.isfinite(value)]

    def _scan(self) -> None:
        places = dict.fromkeys([*self._quantiles(_FIRST_LEVELS), -_END, _END])  # each only once
        for x in progress(places, "Scanning the index"):
            self._fit_at(x)
        for x in self._quantiles(_SPARE_LEVELS):
            if not self._finite():
                self._fit_at(x)
        if not self._finite():
            first = next(iter(self.failures.values()), None)
            refusal = AccuracyError if np.isnan(list(self.known.values())).any() else RuledOut
            raise refusal(
                f"fit gave no evidence at any of {len(self.known)} parameters of {self.curve.name}: "
                f"{first or 'the data have probability 0'}"
            ) from first

    @property
    def exact(self) -> bool:
        _, error = max(self._finite())  # of the highest evidence
        return error < _EXACT

    def _refine(self) -> None:
        least, usual, most = _EXACT_FITS if self.exact else _SAMPLED_FITS
        start = len(self.known)
        expected = max(usual - start, 0)
        for count in progress(range(start, most), "Finding the posterior", expected, lambda n: n < usual):
            cells = self.cells(_COARSE)
            log_doubt = cells.log_gains(cells.roughness)
            enough = np.clip(cells.weights @ cells.noise, _SETTLED, _ROUGH) if count < usual else _ROUGH
            if special.logsumexp(log_doubt) >= math.log(enough):
                self._fit_at(self._neediest(cells, log_doubt))
            elif count < least:  # look for another mode
                self._fit_at(self._neediest(cells, cells.log_prior))
            else:
                return

    def _neediest(self, cells: Cells, log_scores: Array) -> float:
        """The median of the cells' scores, within the interval between two fits that has most of them."""
        nodes, values, _ = self._sorted()
        scores = special.softmax(log_scores).reshape(-1, _COARSE)
        totals = scores.sum(axis=1)
        # Between two failures there is no more to learn, so their scores go to where failure begins.
        failed_ends = _marked_ends(~np.isfinite(values))
        frontier = failed_ends == 1
        if frontier.any():
            heights = cells.log_evidence[::_COARSE][frontier]
            totals[frontier] += totals[failed_ends == 2].sum() * special.softmax(heights)
        best = np.where(failed_ends == 2, -1, totals).argmax()
        below = np.r_[0, scores[best].cumsum()]
        median = np.interp(below[-1] / 2, below, np.linspace(0, 1, _COARSE + 1))
        share = 0.5 if frontier[best] else np.clip(median, _MARGIN, 1 - _MARGIN)
        return float(nodes[best] + share * (nodes[best + 1] - nodes[best]))

    def _sorted(self) -> Array:
        """The places of the fits, their log evidences and their errors."""
        return np.transpose([(x, *pair) for x, pair in sorted(self.known.items())])

    def spline(self, x: Array) -> tuple[Array, Array, Array]:
        """The log evidence, its gaps from splines of the next degrees, and the noise of the fits nearby."""
        _, values, _ = fits = self._sorted()
        nodes, values, errors = fits[:, np.isfinite(values)]
        inside = x.clip(nodes[0], nodes[-1])
        degree = 5 if self.exact else 3
        degrees = np.minimum([degree, degree + 1, degree - 1], len(nodes) - 1)
        best, *others = (scipy.interpolate.make_interp_spline(nodes, values, k)(inside) for k in degrees)
        return best, np.abs(best - others).sum(axis=0), 2 * np.interp(x, nodes, errors)

    def cells(self, parts: int) -> Cells:
        """So many between each two fits. Beside a failed fit the log evidence is in doubt by 1 more."""
        nodes, values, _ = self._sorted()
        x = np.interp(np.arange(parts * (len(nodes) - 1) + 1) / parts, np.arange(len(nodes)), nodes)
        index = np.r_[self.low, self.index(x[1:-1]), self.high]
        log_evidence, roughness, noise = self.spline(middles(x))
        log_evidence[_marked_ends(values == -np.inf).repeat(parts) == 2] = -np.inf
        roughness[_marked_ends(~np.isfinite(values)).repeat(parts) > 0] += 1
        unknown = _marked_ends(np.isnan(values)).repeat(parts) > 0
        return Cells(x, index, log(prior_mass(self.law, index)), log_evidence, roughness, noise, unknown)
