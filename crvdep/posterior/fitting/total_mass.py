"""The `a` at which the evidence of one model is highest."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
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

_A = (1e-3, 1e4)
_STEP = 0.03  # the last step of the search, in log a
_MOST_FITS = 80


def _peak(height: Callable[[Array], float], start: Sequence[float], bounds: Any, label: str) -> Array:
    """Where a dear and slightly noisy function is highest, by quadratic models in a trust region."""
    heights: list[float] = []
    failures: list[tuple[Array, Exception]] = []
    usual = 12 * len(start)
    ticks: Any = progress(itertools.count(), label, total=usual + 1, weight=lambda k: k < usual)

    def depth(x: Array) -> float:
        next(ticks)
        try:
            if not math.isfinite(value := height(x)):
                raise RuledOut(f"the log evidence is {value}")
        except (AccuracyError, RuledOut) as error:
            failures.append((x.copy(), error))
            return 10 - min(heights) if heights else math.inf  # a cliff would spoil the quadratic model
        heights.append(value)
        return -value

    options = {"initial_tr_radius": 0.7, "final_tr_radius": _STEP, "maxfev": _MOST_FITS}
    with contextlib.closing(ticks):
        found = scipy.optimize.minimize(depth, start, method="COBYQA", bounds=bounds, options=options)
    for x, error in failures:
        if not heights or np.abs(x - found.x).max() < 4 * _STEP:
            raise AccuracyError(f"a cannot be fitted, since the search ends where {error}") from error
    if not found.success:
        raise AccuracyError(f"the evidence showed no peak in {_MOST_FITS} fits; choose a yourself")
    return found.x


def fit_a(model: Model, fit: Callable[[Model], Any], *, bounds: Bounds = _A) -> Model:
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
    >>> model = fit_a(Independent(), lambda model: poisson_posterior(model, [4, 7], [1, 1]))
    >>> print(round(model.a))
    6
    """
    ends = np.log(POSITIVE.array("bounds", bounds))
    if ends.shape != (2,) or not ends[0] < ends[1]:
        raise ValueError(f"bounds must be a pair (low, high) with low < high, got {bounds!r}")

    def height(x: Array) -> float:
        result = fit(replace(model, a=math.exp(x[0])))
        return float(getattr(result, "log_evidence", result))

    (log_a,) = _peak(height, [np.clip(math.log(checked(model).a), *ends)], [ends], "Fitting a")
    return replace(model, a=float(f"{math.exp(log_a):.3g}"))  # so that the a which is printed is the a in use
