"""From a value of the index, or of any other measure, to a hyperparameter.

The measure is tried at one place after another along the family's curve. As soon as two neighbours lie on
opposite sides of the target, Brent's method finds the root between them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
import scipy

from ..core.arguments import REAL, UNIT, name_of, one_of
from ..core.estimate import EPSILON, AccuracyError, Estimate
from ..measures.index import DEFINITIONS, wid
from ..models.base import Model
from .arguments import number_and_error
from .curve import Bounds, Curve
from .series_fit import LEAST_JUMP

Member = TypeVar("Member", bound=Model)

# Places, as shares of the range. The ends come late, since they are the slowest and often not needed.
_FOR_MONOTONE = 0.3, 0.7, 0, 1
_FOR_ANY = tuple(sorted(np.linspace(0, 1, 17), key=lambda share: abs(share - 0.5)))

_HALVINGS = 12  # how closely to approach a parameter at which the measure fails, before giving up
_NEGLIGIBLE = 1e-9  # an index with an error this small may be calibrated to 0 or 1


def _log_odds(index: float) -> float:
    return math.log((index + 1e-16) / (1 - index + 1e-16))  # finite at 0 and at 1


@dataclass
class _RootSearch:
    """The search for a parameter whose model has measure(model) = target."""

    curve: Curve
    name: str
    measure: Callable[[Model], float]
    target: float
    #: A parameter at which the measure raises one of these is left out.
    tolerated: tuple[type[Exception], ...] = ()
    #: Brent's method works on this function of the measure.
    scale: Callable[[float], float] = float
    values: dict[float, Estimate] = field(default_factory=dict)  # by parameter
    failures: list[tuple[float, Exception]] = field(default_factory=list)

    def _value(self, parameter: float) -> Estimate:
        result = self.measure(self.curve.model(parameter))
        number = number_and_error(result)
        if number is None:
            raise TypeError(f"definition must return one number, but {self.name} returned {result!r}")
        if not math.isfinite(number[0]):
            raise AccuracyError(f"{self.name} of {self.curve.name} is {result} at {parameter:g}")
        return Estimate(*number)

    def _miss(self, t: float) -> float:
        """It has the sign of measure − target, and is 0 well within the measure's error."""
        parameter = self.curve.parameter_at(t)
        if parameter not in self.values:
            self.values[parameter] = self._value(parameter)
        value = self.values[parameter]
        # No parameter lies beyond a bound, so there all of the error is forgiven.
        forgiven = value.error if parameter in self.curve.bounds else value.error / 20
        if abs(value - self.target) <= forgiven + 4 * EPSILON * abs(self.target):
            return 0.0
        return self.scale(value) - self.scale(self.target)

    def root(self, shares: tuple[float, ...]) -> float:
        """The first parameter that these places lead to."""
        signs: dict[float, float] = {}  # of the misses, by place; NaN for a failure

        def places() -> Iterator[float]:
            """Those given, and then those that close in on each edge between a value and a failure."""
            yield from np.interp(shares, [0, 1], self.curve.ends)
            for _ in range(_HALVINGS):
                for low, high in pairwise(sorted(signs)):
                    if math.isnan(signs[low]) != math.isnan(signs[high]):
                        yield (low + high) / 2

        for t in places():
            try:
                signs[t] = np.sign(self._miss(t))
            except self.tolerated as error:
                signs[t] = math.nan
                self.failures.append((self.curve.parameter_at(t), error))
            if signs[t] == 0:
                return self.curve.parameter_at(t)
            for low, high in pairwise(sorted(signs)):
                if signs[low] == -signs[high]:
                    return self._brent(low, high)
        raise self._refusal()

    def _brent(self, low: float, high: float) -> float:
        """The root in a bracket. Brent's method ends at a jump just as well, so that is checked."""
        nearest = min(abs(value - self.target) for value in self.values.values())
        size = max(abs(self.target), min(nearest, 1))
        t = scipy.optimize.brentq(self._miss, low, high, xtol=1e-15 * (high - low))
        parameter = self.curve.parameter_at(t)
        value = self.values[parameter]
        if abs(value - self.target) > LEAST_JUMP * size + 2 * value.error:
            raise ValueError(f"{self.name} of {self.curve.name} jumps over {self.target:g} at {parameter:g}")
        return parameter

    def _refusal(self) -> Exception:
        if not self.values:
            return self.failures[0][1]
        reach = self.curve.describe(self.name, self.values)
        if self.failures:
            reach += ", and failed at {:g}: {}".format(*self.failures[0])
        return ValueError(f"target = {self.target:.8g} is out of reach: {reach}")


def _match_index(curve: Curve, definition: str, target: float) -> float:
    """The parameter with this index, to the accuracy of the index itself. It needs no series."""
    index = partial(wid, definition=definition)
    # In log-odds, an index is nearly linear in the logarithm of its parameter.
    scale = _log_odds if curve.logarithmic else float
    search = _RootSearch(curve, f"the {definition} index", index, target, scale=scale)
    parameter = search.root(_FOR_MONOTONE + _FOR_ANY)

    error = search.values[parameter].error
    if error > max(min(target, 1 - target), _NEGLIGIBLE):
        raise AccuracyError(
            f"target = {target:.8g} cannot be told from {round(target)}: the index of {curve.name} "
            f"has an error of {error:.0e} there. Choose a target further from that end"
        )
    return parameter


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
    curve = Curve(family, bounds, fixed)
    if callable(definition):
        target = REAL.real("target", target)
        search = _RootSearch(curve, name_of(definition), definition, target, (ArithmeticError, ValueError))
        parameter = search.root(_FOR_ANY)
    else:
        parameter = _match_index(
            curve, one_of("definition", definition, DEFINITIONS), UNIT.real("target", target)
        )
    return family(parameter, **fixed)
