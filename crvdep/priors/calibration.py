"""From a value of the index, or of any other measure, to a hyperparameter.

The measure is tried at one place after another along the family's curve. As soon as two neighbours lie on
opposite sides of the target, Brent's method finds the root between them.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import numpy as np
import scipy

from ..core.arguments import REAL, UNIT, name_of
from ..core.estimate import EPSILON, AccuracyError, Estimate
from ..models.base import Model
from .arguments import number_and_error
from .curve import Bounds, Curve, IndexCurve, bounds_of
from .series_fit import LEAST_JUMP

Member = TypeVar("Member", bound=Model)

_PLACES = 17  # evenly spaced, for a measure that may rise and fall
_FIRST_BRACKET = 0.2  # of the range, on each side of its middle: it holds most targets of the index
_HALVINGS = 12  # how closely to approach a parameter at which the measure fails, before giving up
_NEGLIGIBLE = 1e-9  # a miss or an error this small is forgiven at an end of the range
_TINY = 1e-16  # keeps the odds of 0 and of 1 finite


@dataclass
class _RootSearch:
    """The search for a place t on the curve with measure(t) = target."""

    curve: Curve
    name: str
    measure: Callable[[float], Estimate]
    target: float
    #: A place at which the measure raises one of these is left out.
    tolerated: tuple[type[Exception], ...] = ()
    #: Whether Brent's method works on the log-odds of the measure.
    log_odds: bool = False
    values: dict[float, Estimate] = field(default_factory=dict)
    failures: dict[float, Exception] = field(default_factory=dict)

    def root(self, places: Iterable[float]) -> float | None:
        """The first root that these places lead to, or None if the target is out of reach."""
        for t in self._with_halvings(places):
            try:
                if self._miss(t) == 0:
                    return t
            except self.tolerated as error:
                self.failures[t] = error
            for low, high in self._neighbours():
                if self._is_bracket(low, high):
                    return self._brent(low, high)
        for t in self.curve.ends:
            if t in self.values and self._nearly_met(t):
                return t
        return None

    def _miss(self, t: float) -> float:
        """It has the sign of measure − target, and is 0 well within the measure's error."""
        if t not in self.values:
            self.values[t] = self.measure(t)
        value = self.values[t]
        target = self.target
        if abs(value - target) <= value.error / 20 + 4 * EPSILON * abs(target):
            return 0.0
        if self.log_odds:
            return math.log((value + _TINY) / (target + _TINY) * (1 - target + _TINY) / (1 - value + _TINY))
        return value - target

    def _nearly_met(self, t: float) -> bool:
        value = self.values[t]
        return abs(value - self.target) <= min(value.error, _NEGLIGIBLE)

    def _neighbours(self) -> list[tuple[float, float]]:
        return list(pairwise(sorted([*self.values, *self.failures])))

    def _with_halvings(self, places: Iterable[float]) -> Iterator[float]:
        """The places, and then those that close in on each edge between a value and a failure."""
        yield from places
        for _ in range(_HALVINGS):
            for low, high in self._neighbours():
                if (low in self.values) != (high in self.values):
                    yield (low + high) / 2

    def _is_bracket(self, low: float, high: float) -> bool:
        if low not in self.values or high not in self.values:
            return False
        return (self._miss(low) < 0) != (self._miss(high) < 0)

    def _brent(self, low: float, high: float) -> float:
        """The root in a bracket. Brent's method ends at a jump just as well, so that is checked."""
        t = scipy.optimize.brentq(self._miss, low, high, xtol=1e-15 * (high - low))
        nearer_miss = min(abs(self.values[end] - self.target) for end in (low, high))
        scale = max(abs(self.target), min(nearer_miss, 1))
        value = self.values[t]
        if self._miss(t) != 0 and abs(value - self.target) > LEAST_JUMP * scale + 2 * value.error:
            raise ValueError(
                f"{self.name} of {self.curve.name} jumps over {self.target:g} at "
                f"{self.curve.parameter_at(t):g}"
            )
        return t


def _out_of_reach(target: float, reach: str) -> ValueError:
    return ValueError(f"target = {target:.8g} is out of reach: {reach}")


def _match_index(curve: IndexCurve, target: float) -> float:
    """The place with this index, to the accuracy of the index itself. It needs no series."""
    # The ends are the slowest places, and often not needed.
    middle = curve.ends.mean()
    half_width = _FIRST_BRACKET * np.ptp(curve.ends)
    places = [middle - half_width, middle + half_width, *curve.ends]
    if not (
        isinstance(curve.family, type) and bounds_of(curve.family)
    ):  # a user's function, whose index may rise and fall
        places += list(np.linspace(curve.ends[0], curve.ends[1], _PLACES))

    # In log-odds, an index is nearly linear in the logarithm of its parameter.
    search = _RootSearch(curve, "the index", curve.index_at, target, log_odds=curve.logarithmic)
    t = search.root(places)
    if t is None:
        raise _out_of_reach(target, curve.describe_reach())

    error = search.values[t].error
    if error > max(min(target, 1 - target), _NEGLIGIBLE):
        raise AccuracyError(
            f"target = {target:.8g} cannot be told from {round(target)}: the index of {curve.name} "
            f"has an error of {error:.0e} there. Choose a target further from that end"
        )
    return t


def _describe_values(search: _RootSearch) -> str:
    curve = search.curve
    values = search.values
    seen = (
        f"{search.name} of {curve.name} was between {min(values.values()):.8g} and "
        f"{max(values.values()):.8g} at {len(values)} parameters from "
        f"{curve.parameter_at(min(values)):g} to {curve.parameter_at(max(values)):g}"
    )
    if search.failures:
        t, failure = next(iter(search.failures.items()))
        seen += f", and failed at {curve.parameter_at(t):g}: {failure}"
    return seen


def _match_function(curve: Curve, function: Callable[[Model], float], target: float) -> float:
    """A place at which a user's function of the model takes this value."""
    name = name_of(function)

    def measure(t: float) -> Estimate:
        result = function(curve.model_at(t))
        number = number_and_error(result)
        if number is None:
            raise TypeError(f"definition must return one number, but {name} returned {result!r}")
        value, error = number
        if not math.isfinite(value):
            raise AccuracyError(f"{name} of {curve.name} is {value} at {curve.parameter_at(t):g}")
        return Estimate(value, error)

    grid = np.linspace(curve.ends[0], curve.ends[1], _PLACES)
    middle_outwards = sorted(grid, key=lambda t: abs(t - curve.ends.mean()))
    search = _RootSearch(curve, name, measure, target, tolerated=(ArithmeticError, ValueError))
    t = search.root(middle_outwards)
    if t is not None:
        return t

    first_failure = next(iter(search.failures.values()), None)
    if first_failure and not search.values:
        first_failure.add_note(f"{name} failed at every parameter of {curve.name} that calibrate tried")
        raise first_failure
    raise _out_of_reach(target, _describe_values(search)) from first_failure


def calibrate(
    family: Callable[..., Member],
    target: float,
    *,
    definition: str | Callable[[Model], float],
    bounds: Bounds | None = None,
    **fixed: object,
) -> Member:
    """The model of a family that has a given index, or a given value of any other measure.

    Parameters
    ----------
    family : class or function
        A class with one parameter, such as `Compound`, or any function from a number to a model. If its
        index rises and falls, any one solution comes back, and a narrow peak can be missed.
    target : float
        In [0, 1] for an index. One that the family does not reach is refused.
    definition : {"talk", "published"} or function
        It has no default, since the two give very different models. A function, such as `correlation`,
        takes a model to a number. It may fall, and parameters at which it raises `ValueError` or
        `ArithmeticError`, or is not finite, are left out of the search.
    bounds : (float, float), optional
        Where to look for the parameter. A function needs them, and a class brings its own.
    **fixed
        Further arguments of the family, such as `d` and `marginal`.

    Returns
    -------
    Model
        It meets the target to the accuracy of the index, or of the function.

    Raises
    ------
    ValueError
        If the family does not reach the target, or jumps over it.
    AccuracyError
        If a sampled index cannot tell the target from 0 or 1.
    TypeError
        If a function given as `definition` does not return one number.

    See Also
    --------
    wid : The index of a model.
    parameter_prior : A law for the parameter, in place of one value.

    Examples
    --------
    >>> from crvdep import Compound, calibrate, correlation
    >>> round(calibrate(Compound, 0.8, definition="published", d=3).phi, 2)
    3.06
    >>> round(calibrate(Compound, 0.8, definition="talk", d=3).phi, 2)
    17.71
    >>> round(calibrate(Compound, 0.75, definition=correlation).phi, 8)
    3.0
    """
    if callable(definition):
        curve = Curve(family, bounds, fixed)
        t = _match_function(curve, definition, REAL.real("target", target))
    else:
        curve = IndexCurve(family, definition, bounds, fixed)
        t = _match_index(curve, UNIT.real("target", target))
    return family(float(curve.parameter_at(t)), **fixed)
