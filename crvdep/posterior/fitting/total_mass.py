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

#: In log a. The evidence is flat at its peak, so a finer last step would change nothing.
_SEARCH = {"initial_tr_radius": 0.7, "final_tr_radius": 0.03, "maxfev": 80}
_BESIDE = 0.12  # a failure so near the end of the search may hide the peak
_USUAL_FITS = 12  # for the line of progress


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

    heights: list[float] = []
    failures: dict[float, Exception] = {}
    ticks = progress(itertools.count(), "Fitting a", total=_USUAL_FITS + 1, weight=lambda k: k < _USUAL_FITS)

    def depth(log_a: Array) -> float:
        next(ticks)
        try:
            result = fit(replace(model, a=math.exp(log_a[0])))
            height = float(getattr(result, "log_evidence", result))
            if not math.isfinite(height):
                raise AccuracyError(f"the log evidence is {height}")
        except (AccuracyError, RuledOut) as error:
            failures[log_a[0]] = error
            return 10 - min(heights, default=-math.inf)  # a cliff would spoil the quadratic model
        heights.append(height)
        return -height

    # Quadratic models in a trust region suit a function that is dear and slightly noisy.
    start = np.log([checked(model).a]).clip(*ends)
    with contextlib.closing(ticks):
        found = scipy.optimize.minimize(depth, start, method="COBYQA", bounds=[ends], options=_SEARCH)
    (log_a,) = found.x
    for place, failure in failures.items():
        if not heights or abs(place - log_a) < _BESIDE:
            raise AccuracyError(f"a cannot be fitted, since the search ends where {failure}") from failure
    if not found.success:
        raise AccuracyError(f"the evidence showed no peak in {found.nfev} fits; choose a yourself")
    return replace(model, a=float(f"{math.exp(log_a):.3g}"))  # so that the a which is printed is the a in use
