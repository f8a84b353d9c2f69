"""Quantiles of a law that depends on one variable."""

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array

_LOGITS = np.linspace(-14, 14, 561)


class ConditionalQuantile:
    """The quantile function at any x, from histograms at the rising values `xs`. Right to about 1e-4.

    Row k of `masses` belongs to the cells between the entries of row k of `edges`.
    """

    def __init__(self, xs: Array, edges: Array, masses: Array) -> None:
        kept = masses.sum(axis=1) > 0
        cdf = np.cumsum(np.pad(masses[kept], ((0, 0), (1, 0))), axis=1)
        rows = [
            np.interp(special.expit(_LOGITS) * levels[-1], levels, row)
            for levels, row in zip(cdf, edges[kept], strict=True)
        ]
        self._table = scipy.interpolate.RegularGridInterpolator((xs[kept], _LOGITS), np.array(rows))

    def __call__(self, x: Array, u: Array) -> Array:
        ends = self._table.grid[0][[0, -1]]
        return self._table((np.clip(x, *ends), np.clip(special.logit(u), _LOGITS[0], _LOGITS[-1])))
