"""Fitting the series of a family to few values of its index. `series.py` defines u, s and x.

1. Towards each bound, find a cut at which the index is all but at the end of its reach.
2. Between the cuts, add values near Chebyshev's points in s.
3. Fit x(s) by weighted least squares, with the fewest terms that predict each value from all the others.
4. If none do, add more values. If that fails too, fit each half on its own.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate
from .series import WIDTH, Logits

LEAST_JUMP = 1e-7  # a greater change of the index between two neighbouring floats is a jump
_FLAT = 1e-8  # a change of the index below this, beyond its errors, is neither a rise nor a fall
_FEW_VALUES = 17  # the least for a series, and the most for a half: one that holds a kink fails anyway
_MANY_VALUES = 130  # the most for a single series
_MOST_VALUES = 3000  # in all: enough for a few kinks, and a refusal of noise
_HIDDEN_KINK = 5  # the factor by which a kink or a cusp between two values can raise the error
_BATCH = 4  # values added between two attempts
_TERMS_PER_VALUE = 0.85  # with more, too few values are left over to check the fit
_CHECKED = chebyshev.chebpts2(2000)  # where a series must rise


def _shortest_series(s: Array, x: Array, allowed: Array) -> Chebyshev | None:
    """The shortest rising series that predicts each inner x from all the others, within what is allowed."""
    domain = s[[0, -1]]
    design = chebyshev.chebvander(np.interp(s, domain, [-1, 1]), int(_TERMS_PER_VALUE * len(s)))
    q, r = np.linalg.qr(design / allowed[:, None])
    response = (x - x[0]) / allowed
    effects = q.T @ response

    # One factorisation serves every length: column k belongs to the fit with k + 1 terms.
    residuals = response[:, None] - np.cumsum(q * effects, axis=1)
    leverages = np.cumsum(q**2, axis=1)
    predicted = np.abs(residuals) < 1 - leverages
    for length in np.flatnonzero(predicted[1:-1].all(axis=0)) + 1:
        terms = np.linalg.solve(r[:length, :length], effects[:length])
        if chebyshev.chebval(_CHECKED, chebyshev.chebder(terms)).min() > 0:
            return Chebyshev(terms, domain) + x[0]
    return None


@dataclass
class SeriesFit:
    index: Callable[[float], Estimate]
    logits: Logits
    #: The index by x. At first it has those at the bounds, where x is infinite.
    values: dict[float, Estimate]
    name: str
    #: The miss allowed in the index, at a value left out of the fit.
    goal: float
    error: float = 0.0

    def fit(self, middle: float) -> tuple[list[Chebyshev], float]:
        """The pieces, and their error in the index. The search starts from this parameter."""
        self._require_rise()
        start = float(self.logits.x(middle))
        left, right = self._cut(start, -math.inf), self._cut(start, math.inf)
        self._require_rise()
        if not self.values[left] < self.values[right]:
            raise self._too_rough()
        x = np.sort([x for x in self.values if left <= x <= right])
        pieces = self._pieces(x, _MANY_VALUES)
        return pieces, self.error * (1 if len(pieces) == 1 else _HIDDEN_KINK)

    def _too_rough(self) -> AccuracyError:
        return AccuracyError(f"the index of {self.name} is too rough to tabulate; narrow bounds")

    def _table(self, x: Iterable[float]) -> Array:
        """The values at these x, and their errors."""
        return np.transpose([(self.values[own], self.values[own].error) for own in x])

    def _require_rise(self) -> None:
        values, errors = self._table(sorted(self.values))
        falls = np.maximum.accumulate(values - 2 * errors) > values + 2 * errors + _FLAT
        if falls.any() or values[-1] - values[0] <= errors[0] + errors[-1] + _FLAT:
            raise ValueError(f"the index of {self.name} must rise or fall throughout bounds; narrow them")

    def _add(self, x: float) -> float:
        """Compute the index near x, and return the x of the parameter as floats have rounded it."""
        parameter = float(self.logits.parameter(x))
        x = float(self.logits.x(parameter))
        if x not in self.values:
            self.values[x] = self.index(parameter)
        if len(self.values) > _MOST_VALUES:
            raise self._too_rough()
        return x

    def _bridge(self, x: float, other: float) -> None:
        """No more values will come between these two, so all of the rise there is error, or else a jump."""
        below, above = sorted([self.values[x], self.values[other]])
        noise = below.error + above.error
        if above - below > LEAST_JUMP + 3 * (self.goal + noise):
            raise ValueError(
                f"the index of {self.name} jumps from {below:.8g} to {above:.8g} at "
                f"{self.logits.parameter(x):g}; keep bounds to one side of that"
            )
        self.error = max(self.error, above - below + noise)

    def _cut(self, start: float, end: float) -> float:
        """An x at which the index is close to that at one end, but can still be told from it."""
        inner, outer = -end, end  # the cut lies between these
        x = start
        while x not in (inner, outer):
            value = self.values[self._add(x)]
            distance = np.sign(end) * (self.values[end] - value)
            noise = value.error + self.values[end].error
            near = min(3 * (self.goal + noise), np.ptp(self.logits.reach) / 10)
            too_near = min(self.goal / 10 + noise, near / 2)
            inner, outer = (inner, x) if distance < too_near else (x, outer)
            if too_near <= distance < near:
                break
            # Bisect. Towards an infinity, double the way, but go little further than a slope of 1 would need.
            step = min(2 + abs(x - start), 1 + math.log1p(abs(distance) / near))
            x = np.clip((inner + outer) / 2, x - step, x + step)
        cut = self._add(inner)
        self._bridge(cut, end)
        return cut

    def _allowed(self, x: Array, u: Array, noise: Array) -> Array:
        """How far each x may move, either way. Near an end, the distance from it keeps half the digits."""
        _, slope = self.logits.index_and_slope(u)
        in_u = np.minimum(self.goal / slope, math.sqrt(self.goal)) + noise / slope
        u = np.sort(u)  # noise may have put the values out of order
        in_x = np.minimum(np.interp(u + in_u, u, x) - x, x - np.interp(u - in_u, u, x))
        return in_x + 1e-11 * np.ptp(x)  # the two ends get no more, so that neighbouring pieces meet

    def _filled(self, x: Array, s: Array) -> Array:
        """With more values. Halving the gaps that are widest in angle leads towards Chebyshev's points."""
        angle = np.arccos(np.interp(s, s[[0, -1]], [1, -1]))
        widest = np.argsort(-np.diff(angle))[:_BATCH]
        x = np.union1d(x, [self._add((x[k] + x[k + 1]) / 2) for k in widest])
        self._require_rise()
        return x

    def _pieces(self, x: Array, most_values: int) -> list[Chebyshev]:
        """One series from the first x to the last, if it can be had, and otherwise those of two halves."""
        values, noise = self._table(x)
        u = self.logits.u(values.clip(values[0], values[-1]))
        s = np.arcsinh(u / WIDTH)
        # u is measured from the nearer end of the reach, which has its own error.
        noise += np.where(u < 0, self.values[-math.inf].error, self.values[math.inf].error)

        if values[-1] - values[0] > 3 * self.goal + noise[0] + noise[-1]:
            if len(x) >= _FEW_VALUES and (piece := _shortest_series(s, x, self._allowed(x, u, noise))):
                # Between the values a series can miss by a few times what it does at them.
                self.error = max(self.error, 6 * self.goal + 2 * noise.max())
                return [piece]
            if len(x) < most_values and len(more := self._filled(x, s)) > len(x):
                return self._pieces(more, most_values)
            if len(x) > 2:
                k = 1 + np.abs(s[1:-1] - (s[0] + s[-1]) / 2).argmin()
                return self._pieces(x[: k + 1], _FEW_VALUES) + self._pieces(x[k:], _FEW_VALUES)

        # The index hardly rises here, or floats have no room for more values.
        self._bridge(x[0], x[-1])
        line = Chebyshev([(x[0] + x[-1]) / 2, (x[-1] - x[0]) / 2], s[[0, -1]])
        return [line] if s[0] < s[-1] else []  # on a plateau, x leaps
