"""The log evidence along a family, as a spline through a few well-placed fits.

The coordinate x is the logit of the index within the prior's range. That range is cut into cells, and

    P(cell | data) ∝ π(cell) · L(the middle of the cell),

where the prior π is exact. Each new fit goes where the spline's error puts the most posterior mass in doubt.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike
from scipy import special

from ..core.arrays import Array, Booleans, Integers
from ..core.estimate import AccuracyError, RuledOut
from ..core.progress import progress
from ..models.base import Model
from ..numerics.laws import Law
from ..numerics.logarithms import exp, log
from ..priors.arguments import number_and_error
from ..priors.curve import IndexCurve

_END = 20.0  # in x: further out, the index has too few digits to tell the models apart
_FIRST_LEVELS = special.expit(np.linspace(-4.5, 4.5, 7))  # of the prior, from 1% to 99%
_EXACT = 1e-4  # an evidence with a smaller error is not sampled
_ROUNDING = 1e-12  # the least error of a log evidence
_SAMPLED_FITS = 15, 22, 40  # the least, the usual and the most. They are slow, and their noise soon prevails
_EXACT_FITS = 32, 100, 150
_SETTLED = 1e-7  # a share of the posterior in doubt that is little enough to stop,
_ROUGH = 0.1  # and one that is too much to stop at the usual number
_COARSE = 16  # cells between two fits, in choosing the next
_MARGIN = 3  # of those cells: a fit right beside another would add little but noise


def prior_mass(law: Law, edges: ArrayLike) -> Array:
    """The prior's mass between each index and the next, from whichever tail keeps its digits."""
    below, above = law.cdf(edges), law.sf(edges)
    return np.where(below[:-1] < 0.5, np.diff(below, axis=0), -np.diff(above, axis=0)).clip(0)


def middles(edges: Array) -> Array:
    return (edges[:-1] + edges[1:]) / 2


def _marked_ends(marks: Booleans) -> Integers:
    """For each interval between two fits, how many of its two ends are marked."""
    return 1 * marks[:-1] + marks[1:]


class Cells(NamedTuple):
    """The posterior on a grid."""

    #: The index at the edges.
    edges: Array
    log_total: float
    #: In each cell: its middle, its prior mass, and the logarithm of its posterior mass over that.
    x: Array
    prior: Array
    log_ratio: Array
    #: The errors of that logarithm: the spline's, and that of the fits nearby.
    roughness: Array
    noise: Array
    #: Whether it lies beside a fit whose evidence stays unknown.
    unknown: Booleans

    def weights(self, error: Array | float = 0.0) -> Array:
        """The posterior masses, were the log evidence greater by `error`."""
        return exp(log(self.prior) + self.log_ratio + error)


class Evidence:
    """Making one does all the fits."""

    def __init__(self, curve: IndexCurve, law: Law, fit: Callable[[Model], Any]) -> None:
        self.curve = curve
        self.law = law
        self.fit = fit
        self.reach = np.clip(law.support, *curve.reach)
        #: By x, the log evidence and its error: −inf where the data are impossible, NaN where `fit` failed.
        self.known: dict[float, tuple[float, float]] = {}
        self.failures: dict[float, Exception] = {}

        quantiles = law.ppf(np.interp(_FIRST_LEVELS, [0, 1], law.cdf(self.reach)))
        places = special.logit(np.interp(quantiles, self.reach, [0, 1])).clip(-_END, _END)
        for x in progress(dict.fromkeys([*places, -_END, _END]), "Scanning the index"):
            self._fit_at(x)
        for x in np.linspace(places[0], places[-1], 26)[1:-1]:  # only until one gives an evidence
            if len(self.failures) == len(self.known):
                self._fit_at(x)
        _, values, errors = self._fits()
        if not np.isfinite(values).any():
            first = self.failures[places[0]]
            refusal = AccuracyError if np.isnan(values).any() else RuledOut
            raise refusal(
                f"fit gave no evidence at any of {len(values)} parameters of {curve.name}: {first}"
            ) from first
        self.exact = errors[np.nanargmax(values)] < _EXACT
        self._refine()

    def index(self, x: ArrayLike) -> Array:
        return np.interp(special.expit(x), [0, 1], self.reach)

    def parameter(self, x: float) -> float:
        return float(np.clip(self.curve.parameter(self.index(x)), *self.curve.bounds))

    def _fit_at(self, x: float) -> None:
        try:
            result = self.fit(self.curve.model(self.parameter(x)))
            number = number_and_error(getattr(result, "log_evidence", result))
            if number is None:
                raise TypeError(f"fit must return a posterior or a log evidence, got {result!r}")
            if number[0] == -math.inf:
                raise RuledOut("the data have probability 0")
            if not number[0] < math.inf:
                raise ValueError(f"the log evidence is {number[0]} at the parameter {self.parameter(x):.15g}")
        except (RuledOut, AccuracyError) as failure:
            number = -math.inf if isinstance(failure, RuledOut) else math.nan, 0.0
            self.failures[x] = failure
        self.known[x] = number

    def _fits(self) -> Array:
        """Their places in order, their log evidences and their errors."""
        return np.transpose([(x, *number) for x, number in sorted(self.known.items())])

    def _refine(self) -> None:
        least, usual, most = _EXACT_FITS if self.exact else _SAMPLED_FITS
        counts = range(len(self.known), most)
        for count in progress(counts, "Finding the posterior", usual - counts[0], lambda n: n < usual):
            cells = self.cells(_COARSE)
            doubt = cells.weights(cells.roughness) - cells.weights()
            enough = np.clip(cells.weights() @ cells.noise, _SETTLED, _ROUGH) if count < usual else _ROUGH
            if doubt.sum() < enough and count >= least:
                return
            # Once the posterior has settled, the prior says where to look for another mode.
            self._fit_at(cells.x[self._neediest(doubt if doubt.sum() >= enough else cells.prior)])

    def _neediest(self, scores: Array) -> int:
        """The cell at the median of the scores, in the interval between two fits that has most of them."""
        scores = scores.reshape(-1, _COARSE).cumsum(axis=1)
        failed_ends = _marked_ends(~np.isfinite(self._fits()[1]))
        # Between two failures there is no more to learn, so the fit halves the nearest where failure begins.
        useful = np.flatnonzero(failed_ends < 2)
        best = useful[np.abs(useful - scores[:, -1].argmax()).argmin()]
        median = _COARSE // 2 if failed_ends[best] else scores[best].searchsorted(scores[best, -1] / 2)
        return best * _COARSE + np.clip(median, _MARGIN, _COARSE - 1 - _MARGIN)

    def cells(self, parts: int) -> Cells:
        """So many between each two fits. Beside a failed fit the log evidence is in doubt by 1 more."""
        places, values, _ = fits = self._fits()
        grid = np.append(np.linspace(places[:-1], places[1:], parts, endpoint=False, axis=1), _END)
        edges = self.index(np.r_[-np.inf, grid[1:-1], np.inf])
        x = middles(grid)

        # The spline's error is its gap from those of the next degrees.
        nodes, heights, errors = fits[:, np.isfinite(values)]
        degrees = np.minimum([5, 6, 4] if self.exact else [3, 4, 2], len(nodes) - 1)
        splines = (scipy.interpolate.make_interp_spline(nodes, heights, k) for k in degrees)
        log_evidence, *others = (spline(x.clip(nodes[0], nodes[-1])) for spline in splines)
        roughness = np.abs(log_evidence - others).sum(axis=0)
        roughness += _marked_ends(~np.isfinite(values)).repeat(parts) > 0
        log_evidence[_marked_ends(values == -np.inf).repeat(parts) == 2] = -np.inf

        prior = prior_mass(self.law, edges)
        log_total = special.logsumexp(log(prior) + log_evidence)
        noise = 2 * np.interp(x, nodes, errors) + _ROUNDING
        unknown = _marked_ends(np.isnan(values)).repeat(parts) > 0
        return Cells(edges, log_total, x, prior, log_evidence - log_total, roughness, noise, unknown)
