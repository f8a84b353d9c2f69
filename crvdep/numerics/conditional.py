"""Quantiles of a law that depends on one variable, by bilinear interpolation.

The table holds Q(u | x) = F⁻¹(u | x) on a grid in x and logit u, which gives the tails their share of it.
"""

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array

_LOGITS = np.linspace(-14, 14, 561)  # steps of 0.05, out to chances of 1e-6


class ConditionalQuantile:
    """The quantile function at any x, from histograms at the rising values `xs`. Right to about 1e-4.

    Row k of `masses` belongs to the cells between the entries of row k of `edges`.
    """

    def __init__(self, xs: Array, edges: Array, masses: Array) -> None:
        kept = masses.sum(axis=1) > 0
        cdfs = np.cumsum(np.pad(masses[kept], ((0, 0), (1, 0))), axis=1)
        chances = special.expit(_LOGITS)
        quantiles = [np.interp(chances * cdf[-1], cdf, at) for cdf, at in zip(cdfs, edges[kept], strict=True)]
        self._table = scipy.interpolate.RegularGridInterpolator((xs[kept], _LOGITS), np.array(quantiles))

    def __call__(self, x: Array, u: Array) -> Array:
        xs = self._table.grid[0]
        x = np.clip(x, xs[0], xs[-1])
        logit = np.clip(special.logit(u), _LOGITS[0], _LOGITS[-1])
        return self._table((x, logit))
