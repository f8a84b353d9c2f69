"""Where to compute the evidence, for the posterior of the index: a sequential design.

The first fits lie at quantiles of the prior. Each later one goes where the posterior would gain most mass,
were the interpolated log evidence greater by its error. The search ends when all such gains together are
less than the errors of the fits.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from ..core.arrays import Array
from ..core.estimate import AccuracyError, RuledOut
from ..core.progress import progress
from ..models.base import Model
from ..priors.arguments import number_and_error
from .index_quadrature import COARSE, ParameterAxis, Quadrature, adaptive_rule, middles
from .numerics.surrogate import Surrogate


class HasEvidence(Protocol):
    """A posterior, as far as the index is concerned."""

    @property
    def log_evidence(self) -> float: ...


#: A user's function, from a model to a posterior or a log evidence.
FitFunction = Callable[[Model], HasEvidence | float]


class _Budget(NamedTuple):
    """Numbers of fits. More than the usual go only to a posterior that is still rough."""

    least: int
    usual: int
    most: int


_SAMPLED_BUDGET = _Budget(15, 22, 40)  # such fits are slow, and their noise soon outweighs the interpolation
_EXACT_BUDGET = _Budget(32, 100, 150)
_EXACT = 1e-4  # an evidence with a smaller error is not sampled, and is worth more fits
_FIRST_LEVELS = special.expit(np.linspace(-4.5, 4.5, 7))  # of the prior, from 1% to 99%
_SPARE_LEVELS = np.linspace(0.02, 0.98, 24)  # tried in turn, if no fit at those gives an evidence

# Shares of the posterior that are uncertain.
_SETTLED = 1e-7  # little enough to stop, however exact the fits
_ROUGH = 0.1  # too much to stop, however noisy the fits
_HOPELESS = 0.5  # too much to answer
_UNSEEN = 0.01  # too much to answer, if it lies where `fit` fails

# Shares of an interval that a new fit keeps from its ends.
_MARGIN = 0.1  # a node beside another would add little but noise
_FAILURE_MARGIN = 0.3  # the edge of a failure is best found by halving

_LEAST_PRIOR_MASS = 1e-280  # a mass near this is about to underflow


class EvidenceDesign:
    """The fits so far, each at its own x on the axis."""

    def __init__(self, axis: ParameterAxis, fit: FitFunction) -> None:
        self.axis = axis
        self.fit = fit
        #: The log evidence and its error: −inf where the data are impossible, and NaN where `fit` failed.
        self.known: dict[float, tuple[float, float]] = {}
        self.failures: dict[float, Exception] = {}

    def search(self) -> Surrogate:
        """Make all the fits, and interpolate the log evidence between them."""
        self._scan()
        _, error_at_best = max(pair for pair in self.known.values() if math.isfinite(pair[0]))
        budget = _EXACT_BUDGET if error_at_best < _EXACT else _SAMPLED_BUDGET
        for count in progress(
            range(len(self.known), budget.most),
            "Finding the posterior",
            weight=lambda n: n < budget.usual,
            total=max(budget.usual - len(self.known), 0),
        ):
            x = self._next_point(count, budget)
            if x is None:
                break
            self._fit_at(x)
        return Surrogate(self.known)

    def _log_evidence(self, x: float) -> tuple[float, float]:
        result = self.fit(self.axis.curve.model_at(float(self.axis.place(x))))
        number = number_and_error(getattr(result, "log_evidence", result))
        if number is None:
            raise TypeError(f"fit must return a posterior or a log evidence, got {result!r}")
        value, error = number
        if not value < math.inf:
            parameter = self.axis.parameter(x)
            raise ValueError(f"fit gave a log evidence of {value} at the parameter {parameter:.15g}")
        return value, error

    def _fit_at(self, x: float) -> None:
        try:
            self.known[x] = self._log_evidence(x)
        except (RuledOut, AccuracyError) as failure:
            value = -math.inf if isinstance(failure, RuledOut) else math.nan
            self.known[x] = value, 0.0
            self.failures[x] = failure

    def _prior_quantiles(self, levels: Array) -> list[float]:
        parameters = self.axis.prior.ppf(levels)
        return list(self.axis.x(parameters).clip(*self.axis.ends))

    def _has_evidence(self) -> bool:
        return any(math.isfinite(value) for value, _ in self.known.values())

    def _scan(self) -> None:
        """Fit across the whole prior, until there is an evidence to start from."""
        first_points = dict.fromkeys([*self._prior_quantiles(_FIRST_LEVELS), *self.axis.ends])  # each once
        for x in progress(first_points, "Scanning the index"):
            self._fit_at(x)
        for x in self._prior_quantiles(_SPARE_LEVELS):
            if not self._has_evidence():
                self._fit_at(x)
        if self._has_evidence():
            return

        first_failure = next(iter(self.failures.values()), None)
        some_unknown = any(math.isnan(value) for value, _ in self.known.values())
        refusal = AccuracyError if some_unknown else RuledOut
        raise refusal(
            f"fit gave no evidence at any of {len(self.known)} parameters of {self.axis.curve.name}: "
            f"{first_failure or 'the data have probability 0'}"
        ) from first_failure

    def _next_point(self, count: int, budget: _Budget) -> float | None:
        """Where to fit after `count` fits, or None if they are enough."""
        surrogate = Surrogate(self.known)
        rule = adaptive_rule(self.axis, surrogate, COARSE)
        interval = surrogate.interval(middles(rule.x))

        # Between two failures there is no more to learn.
        has_value = surrogate.good[:-1] | surrogate.good[1:]
        log_gain = np.where(has_value[interval], rule.cells.log_gain(rule.interpolation_error), -np.inf)

        enough = _ROUGH
        if count < budget.usual:
            noise = float(rule.cells.weight @ rule.noise)
            enough = max(_SETTLED, min(noise, _ROUGH))
        settled = special.logsumexp(log_gain) < math.log(enough)
        if settled and count >= budget.least:
            return None
        log_score = rule.cells.log_prior if settled else log_gain  # once settled, look for another mode

        # The median of the score, within the interval between fits that has most of it.
        score = np.exp(log_score - log_score.max())
        best = int(np.bincount(interval, score).argmax())
        score_below = np.r_[0, np.cumsum(score * (interval == best))]
        median = np.interp(score_below[-1] / 2, score_below, rule.x)

        low, high = surrogate.nodes[best : best + 2]
        margin = (high - low) * (_MARGIN if surrogate.spanned[best] else _FAILURE_MARGIN)
        return np.clip(median, low + margin, high - margin)

    def require_known(self, surrogate: Surrogate, rule: Quadrature) -> None:
        """Refuse a posterior that rests on a guess."""
        cells = rule.cells
        x = middles(rule.x)
        log_gain = cells.log_gain(rule.log_evidence_error)

        failed = np.isnan(surrogate.values)
        beside_failure = (failed[:-1] | failed[1:])[surrogate.interval(x)]
        log_unseen = np.where(beside_failure, log_gain, -np.inf)
        if special.logsumexp(log_unseen) > math.log(_UNSEEN):
            worst = x[log_unseen.argmax()]
            nearest = min(surrogate.nodes[failed], key=lambda node: abs(node - worst))
            raise AccuracyError(
                f"fit failed at the parameter {self.axis.parameter(nearest):.6g}, where the posterior may "
                "have mass. To leave such parameters out of the prior, narrow bounds. It said: "
                f"{self.failures[nearest]}"
            ) from self.failures[nearest]

        if special.logsumexp(log_gain) > math.log(_HOPELESS):
            worst = x[log_gain.argmax()]
            raise AccuracyError(
                f"the log evidence is too rough or too noisy near the parameter "
                f"{self.axis.parameter(worst):.6g}, after {len(surrogate.nodes)} fits. Make fit more "
                "accurate, and return an Estimate if it is sampled"
            )

        underflowing = cells.log_prior < math.log(_LEAST_PRIOR_MASS)
        if cells.weight[underflowing].sum() > _SETTLED:
            raise AccuracyError(
                f"the data put the index beyond {cells.mean:.3g}, where index_law has too little mass for "
                "floats; choose a wider one"
            )
