"""The posterior of the index by an adaptive midpoint rule, and the errors of that rule's results.

The range of the parameter is cut into cells. With π the prior of the index and L the evidence,

    P(cell | data) ∝ π(cell) · L(the middle of the cell).

π(cell) is exact, and log L comes from a surrogate through a few fits. The rule has four results, whose errors
come as one array: for the mean, the standard deviation, the log evidence and the distribution function.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arrays import Array
from ..numerics.laws import Law
from ..priors.curve import IndexCurve
from ..priors.laws import ParameterPrior, law_of_index
from .numerics.surrogate import Surrogate

COARSE = 1e-4  # the error allowed in one cell, when choosing where to fit
FINE = 1e-9  # and for the answer
_GREATEST_LOGIT = 30.0  # at which floats can still tell the parameter from its bound
_MOST_PARTS = 16  # into which one round divides a cell
_MOST_ROUNDS = 20  # more than the digits of a float call for
_TINY = 1e-300  # keeps a divisor from 0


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


def subdivide(edges: Array, parts: int | Array) -> Array:
    """The edges after each cell is divided into this many equal parts."""
    position = np.r_[0, np.cumsum(np.broadcast_to(parts, len(edges) - 1))]
    return np.unique(np.interp(np.arange(position[-1] + 1), position, edges))


class ParameterAxis:
    """x, the logarithm or the logit of the parameter, with the sign that makes the index rise."""

    def __init__(self, curve: IndexCurve, index_law: object) -> None:
        self.curve = curve
        self.law = law_of_index(index_law)
        self.sign = curve.direction
        self.prior = ParameterPrior(curve, index_law)
        #: The range of the index under the prior, and that of x.
        self.reach = np.clip(self.law.support, *curve.reach)
        self.ends = self.x(curve.parameter(self.reach))

    def x(self, parameter: Array) -> Array:
        if self.curve.logarithmic:
            return self.sign * np.log(parameter)
        low, high = self.curve.bounds
        logit = special.logit((parameter - low) / (high - low))
        return self.sign * logit.clip(-_GREATEST_LOGIT, _GREATEST_LOGIT)

    def place(self, x: float | Array) -> Array:
        """The curve's own coordinate."""
        unsigned = np.multiply(self.sign, x)
        if self.curve.logarithmic:
            return unsigned
        low, high = self.curve.ends
        return low + (high - low) * special.expit(unsigned)

    def parameter(self, x: float | Array) -> Array:
        return self.curve.parameter_at(self.place(x))

    def index(self, x: Array) -> Array:
        return self.curve.index(self.parameter(x))

    def ordered(self, index: Array) -> Array:
        """Indices in order, from one end of the prior to the other. A series may waver within its error."""
        low, high = self.reach
        inner = np.maximum.accumulate(index[1:-1]).clip(low, high)
        return np.r_[low, inner, high]


class Cells:
    """The posterior on the cells between these values of the index, given the log evidence of each."""

    def __init__(self, law: Law, index: Array, log_evidence: Array) -> None:
        self.index = index
        self.log_evidence = log_evidence
        with np.errstate(divide="ignore"):
            self.log_prior = np.log(prior_mass(law, index))
        log_joint = self.log_prior + log_evidence
        self.log_total = float(special.logsumexp(log_joint))
        self.weight = np.exp(log_joint - self.log_total)

        self.mean = float(self.weight @ middles(index))
        variance_within = np.diff(index) ** 2 / 12
        self.sd = math.sqrt(self.weight @ ((middles(index) - self.mean) ** 2 + variance_within))

    @property
    def cdf(self) -> Array:
        """At the edges."""
        total = np.r_[0, np.cumsum(self.weight)]
        return total / total[-1]

    def log_gain(self, error: Array) -> Array:
        """The logarithm of what each cell's weight would gain, were its log evidence greater by `error`."""
        with np.errstate(divide="ignore"):
            return self.log_prior + self.log_evidence + error + np.log(-np.expm1(-error)) - self.log_total

    def differences(self, other: "Cells") -> Array:
        """In each of the four results."""
        cdf_gap = np.abs(np.interp(other.index, self.index, self.cdf) - other.cdf)
        has_mass_above = other.weight[1:] > 0
        return np.array(
            [
                abs(self.mean - other.mean),
                abs(self.sd - other.sd),
                abs(self.log_total - other.log_total),
                cdf_gap[1:-1][has_mass_above].max(initial=0),
            ]
        )


@dataclass(frozen=True)
class Quadrature:
    """The rule on one set of edges x, with the two errors of the surrogate in each cell."""

    x: Array
    cells: Cells
    interpolation_error: Array
    noise: Array

    @property
    def log_evidence_error(self) -> Array:
        return self.interpolation_error + self.noise


def _on_edges(axis: ParameterAxis, x: Array, at_middles: Iterable[Array]) -> Quadrature:
    """The rule, from what the surrogate gives at the middles of the cells."""
    log_evidence, interpolation_error, noise = at_middles
    cells = Cells(axis.law, axis.ordered(axis.index(x)), log_evidence)
    return Quadrature(x, cells, interpolation_error, noise)


def _parts_needed(rule: Quadrature, log_evidence_at_edges: Array, tolerance: float) -> Array:
    """For each cell. The error of one is about its weight times its squared width, so it falls as parts³."""
    cells = rule.cells
    with np.errstate(invalid="ignore"):
        to_left = np.abs(log_evidence_at_edges[:-1] - cells.log_evidence)
        to_right = np.abs(log_evidence_at_edges[1:] - cells.log_evidence)
        variation = np.nan_to_num(to_left + to_right, posinf=0)
    log_greatest_weight = cells.log_prior + cells.log_evidence + variation - cells.log_total
    greatest_weight = np.exp(np.minimum(log_greatest_weight, 0))

    # A cell may be wide in the log evidence, in x, or in standard deviations of the index.
    width = variation + np.diff(rule.x) + np.diff(cells.index) / (cells.sd + 1e-15)
    error = greatest_weight * np.minimum(width, 10) ** 2
    return np.ceil(np.cbrt(error / tolerance)).clip(1, _MOST_PARTS)


def adaptive_rule(axis: ParameterAxis, surrogate: Surrogate, tolerance: float) -> Quadrature:
    """Divide cells until the evidence and the index are nearly constant on each that may matter."""
    x = subdivide(surrogate.nodes, _MOST_PARTS)
    for _ in range(_MOST_ROUNDS):
        band = np.array(surrogate(np.r_[x, middles(x)]))  # in one call, which is faster than two
        at_edges, at_middles = np.split(band, [len(x)], axis=1)
        rule = _on_edges(axis, x, at_middles)
        parts = _parts_needed(rule, at_edges[0], tolerance)
        if parts.max() <= 2:
            break
        x = subdivide(x, parts)
    return rule


def halved(axis: ParameterAxis, surrogate: Surrogate, rule: Quadrature) -> Quadrature:
    """The rule on cells half as wide."""
    x = subdivide(rule.x, 2)
    return _on_edges(axis, x, surrogate(middles(x)))


def evidence_errors(rule: Quadrature) -> Array:
    """The most that the errors of the log evidence can move each result, whatever their correlations."""
    cells = rule.cells
    gain = np.exp(cells.log_gain(rule.log_evidence_error))
    least_total = cells.weight @ np.exp(-rule.log_evidence_error)

    deviation = middles(cells.index) - cells.mean
    mean_error = gain @ np.abs(deviation) / least_total

    variance_error = gain @ np.abs(deviation**2 - cells.sd**2) / least_total + mean_error**2
    least_sd = math.sqrt(max(cells.sd**2 - variance_error, 0))
    sd_error = variance_error / (cells.sd + least_sd + _TINY)

    log_total_error = max(math.log1p(gain.sum()), -math.log(least_total))

    gain_below = np.r_[0, np.cumsum(gain)]
    gain_above = gain_below[-1] - gain_below
    cdf_error = np.max(gain_below * (1 - cells.cdf) + gain_above * cells.cdf) / least_total
    return np.array([mean_error, sd_error, log_total_error, cdf_error])


def _end_cell_errors(rule: Quadrature) -> Array:
    """What an end cell hides, if it holds all the parameters beyond the greatest logit."""
    cells = rule.cells
    ends = [0, -1]
    unbounded = np.abs(rule.x[ends]) >= _GREATEST_LOGIT
    weight = cells.weight[ends] * unbounded

    # Its weight may lie anywhere in its range of the index.
    shift = weight * np.diff(cells.index)[ends]
    deviation = np.abs(cells.index[ends] - cells.mean)
    mean_error = shift.sum()
    sd_error = shift @ deviation / (cells.sd + _TINY)

    # The log evidence nears its limit as slowly as exp(−|x|/2), so that twice its slope is still to come.
    with np.errstate(invalid="ignore"):
        slope = np.abs(np.diff(cells.log_evidence) / np.diff(middles(rule.x)))
    still_to_come = 2 * (weight @ np.nan_to_num(slope[ends], posinf=0))
    mass_error = 2 * still_to_come  # doubled for caution
    return np.array([mean_error, sd_error, mass_error, mass_error])


def quadrature_errors(rule: Quadrature, coarse: Quadrature) -> Array:
    """The errors of the midpoint rule itself, given the same rule on cells twice as wide."""
    change = rule.cells.differences(coarse.cells)
    sd = rule.cells.sd
    floor = FINE * np.array([sd, sd, 1, 1])  # the two may agree by luck
    return 2 * change + _end_cell_errors(rule) + floor


def index_errors(axis: ParameterAxis, surrogate: Surrogate) -> Array:
    """How far each result moves if the series of the index is shifted by its error, or tilted."""
    rule = adaptive_rule(axis, surrogate, COARSE / 100)
    cells = rule.cells

    # The error of the series is measured where the posterior lies, against the index itself.
    quantiles = np.interp([0.001, 0.1, 0.5, 0.9, 0.999], cells.cdf, rule.x)
    direct = [axis.curve.index_at(t) for t in axis.place(quantiles)]
    measured = 2 * np.abs(axis.index(quantiles) - direct) + [index.error for index in direct]
    shift = np.interp(rule.x, quantiles, measured)
    median = quantiles[2]
    tilt = shift * np.tanh(rule.x - median)

    def effect(move: Array) -> Array:
        moved = Cells(axis.law, axis.ordered(cells.index + move), cells.log_evidence)
        return cells.differences(moved)

    return np.maximum(effect(shift), effect(-shift)) + np.maximum(effect(tilt), effect(-tilt))
