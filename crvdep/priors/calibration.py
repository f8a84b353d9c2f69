"""From a value of the index to a hyperparameter."""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy

from ..core.arguments import REAL, UNIT
from ..core.estimate import EPSILON, AccuracyError, Estimate
from ..models.base import Model
from .curve import STEP, Bounds, Curve, IndexCurve, name_of

_PLACES = 17  # where a function is tried, from the middle outwards: the ends are slow, and often not needed
_HALVINGS = 12  # how closely to approach a parameter at which the function fails, before giving up


def _match(curve: Curve, function: Callable[[Model], float], target: float) -> Model:
    """A model at which any function takes this value."""
    name = name_of(function)
    values: dict[float, Estimate] = {}
    failures: dict[float, Exception] = {}

    def miss(t: float) -> float:
        if t not in values:
            value = function(curve.model_at(t))
            value = value[()] if isinstance(value, np.ndarray) else value
            if isinstance(value, bool) or not isinstance(value, numbers.Real):
                raise TypeError(f"definition must return one number, but {name} returned {value!r}")
            if not math.isfinite(value):
                raise AccuracyError(f"{name} of {curve.name} is {value} at {curve.parameter_at(t):g}")
            values[t] = Estimate(value, getattr(value, "error", 0.0))
        close = abs(values[t] - target) <= values[t].error / 20 + 4 * EPSILON * abs(target)
        return 0.0 if close else values[t] - target

    def places() -> Iterator[float]:
        yield from sorted(
            np.linspace(curve.ends[0], curve.ends[1], _PLACES), key=lambda t: abs(t - curve.ends.mean())
        )
        for _ in range(_HALVINGS):
            pairs = itertools.pairwise(sorted([*values, *failures]))
            yield from [(low + high) / 2 for low, high in pairs if (low in values) != (high in values)]

    for t in places():
        try:
            if miss(t) == 0:
                return curve.model_at(t)
        except (ArithmeticError, ValueError) as error:
            failures[t] = error
        for low, high in itertools.pairwise(sorted([*values, *failures])):
            if low in values and high in values and (miss(low) < 0) != (miss(high) < 0):
                t = scipy.optimize.brentq(miss, low, high, xtol=1e-15 * (high - low))
                scale = max(abs(target), min(abs(miss(low)), abs(miss(high)), 1))
                if abs(miss(t)) > STEP * scale + 2 * values[t].error:
                    raise ValueError(
                        f"{name} of {curve.name} jumps over {target:g} at {curve.parameter_at(t):g}"
                    )
                return curve.model_at(t)
    cause = next(iter(failures.values()), None)
    if cause and not values:
        cause.add_note(f"{name} failed at every parameter of {curve.name} that calibrate tried")
        raise cause
    for t in curve.ends:
        if t in values and abs(miss(t)) <= min(values[t].error, 1e-9):
            return curve.model_at(t)
    seen = (
        f"{name} of {curve.name} was between {min(values.values()):.8g} and {max(values.values()):.8g} at "
        f"{len(values)} parameters from {curve.parameter_at(min(values)):g} to "
        f"{curve.parameter_at(max(values)):g}"
    )
    if cause:
        seen += f", and failed at {curve.parameter_at(next(iter(failures))):g}: {cause}"
    raise ValueError(f"target = {target:.8g} is out of reach: {seen}") from cause


def calibrate(
    family: Callable[..., Model],
    target: float,
    *,
    definition: str | Callable[[Model], float],
    bounds: Bounds | None = None,
    **fixed: Any,
) -> Any:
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
    >>> from crvdep import Compound, correlation
    >>> round(calibrate(Compound, 0.8, definition="published", d=3).phi, 2)
    3.06
    >>> round(calibrate(Compound, 0.8, definition="talk", d=3).phi, 2)
    17.71
    >>> round(calibrate(Compound, 0.75, definition=correlation).phi, 8)
    3.0
    """
    if callable(definition):
        return _match(Curve(family, bounds, fixed), definition, REAL.real("target", target))
    return IndexCurve(family, definition, bounds, fixed).solve(UNIT.real("target", target))
