"""The `a` at which the evidence of one model is highest."""

import contextlib
import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from ...core.arguments import POSITIVE
from ...core.arrays import Array
from ...core.estimate import AccuracyError, RuledOut
from ...core.progress import progress
from ...models.base import Model, checked
from ...priors.curve import Bounds

_FIRST_STEP = 0.7  # of the search, in log a
_LAST_STEP = 0.03  # the evidence is flat at its peak, so a finer `a` would change nothing
_USUAL_FITS = 12  # for the line of progress
_MOST_FITS = 80  # a search that takes more has no peak to find


def _peak(height: Callable[[float], float], start: float, ends: Array) -> float:
    """Where a dear and slightly noisy function is highest, by quadratic models in a trust region."""
    heights: list[float] = []
    failures: dict[float, Exception] = {}
    ticks = progress(itertools.count(), "Fitting a", total=_USUAL_FITS + 1, weight=lambda k: k < _USUAL_FITS)

    def depth(x: Array) -> float:
        next(ticks)
        try:
            value = height(x[0])
            if not math.isfinite(value):
                raise RuledOut(f"the log evidence is {value}")
        except (AccuracyError, RuledOut) as error:
            failures[x[0]] = error
            return 10 - min(heights) if heights else math.inf  # a cliff would spoil the quadratic model
        heights.append(value)
        return -value

    options = {"initial_tr_radius": _FIRST_STEP, "final_tr_radius": _LAST_STEP, "maxfev": _MOST_FITS}
    with contextlib.closing(ticks):
        found = scipy.optimize.minimize(depth, [start], method="COBYQA", bounds=[ends], options=options)
    (peak,) = found.x
    near = [error for x, error in failures.items() if not heights or abs(x - peak) < 4 * _LAST_STEP]
    if near:
        raise AccuracyError(f"a cannot be fitted, since the search ends where {near[0]}") from near[0]
    if not found.success:
        raise AccuracyError(f"the evidence showed no peak in {_MOST_FITS} fits; choose a yourself")
    return peak


def fit_a(model: Model, fit: Callable[[Model], Any], *, bounds: Bounds = (1e-3, 1e4)) -> Model:
    """The same model, with the `a` that maximises the evidence.

    The search starts at the model's own `a`, takes about ten fits, and ends within about 3% of a local
    maximum. If the evidence rises all the way to one of `bounds`, the result has that `a`.

    Parameters
    ----------
    model : Model
    fit : function
        Takes a model to a posterior, or to a log evidence.
    bounds : (float, float)
        The least and the greatest `a`: by default, 0.001 and 10,000.

    Returns
    -------
    Model
        Its `a` is rounded to three digits.

    Raises
    ------
    ValueError
        If `bounds` is not a rising pair.
    AccuracyError
        If `fit` fails beside the best `a` that was found, or the search finds no peak.

    See Also
    --------
    crvdep.fit_species : Averages over `a` and the index, in place of one value.

    Examples
    --------
    >>> from crvdep import Independent, poisson_posterior
    >>> from crvdep.posterior.fitting import fit_a
    >>> model = fit_a(Independent(), lambda model: poisson_posterior(model, [4, 7], [1, 1]))
    >>> print(round(model.a))
    6
    """
    ends = np.log(POSITIVE.array("bounds", bounds))
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise ValueError(f"bounds must be a pair (low, high) with low < high, got {bounds!r}")

    def height(log_a: float) -> float:
        result = fit(replace(model, a=math.exp(log_a)))
        return float(getattr(result, "log_evidence", result))

    log_a = _peak(height, np.clip(math.log(checked(model).a), *ends), ends)
    return replace(model, a=float(f"{math.exp(log_a):.3g}"))  # so that the a which is printed is the a in use
