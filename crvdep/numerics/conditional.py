"""Quantiles of a law that depends on one variable, by bilinear interpolation.

The table holds Q(u | x) = F⁻¹(u | x) on a grid in x and logit u, which gives the tails their share of it.
"""

import numpy as np
import scipy
from scipy import special

from ..core.arrays import Array

_LOGITS = np.linspace(-14, 14, 561)  # steps of 0.05, out to chances of 1e-6


class ConditionalQuantile:
    """The quantile function at any x, from a quadrature rule at each of the rising `xs`; to about 1e-4."""

    def __init__(self, xs: Array, nodes: Array, masses: Array) -> None:
        kept = masses.sum(axis=1) > 0
        shares = masses[kept] / masses[kept].sum(axis=1, keepdims=True)
        cdfs = shares.cumsum(axis=1) - shares / 2  # half of a node's mass lies below it
        quantiles = [np.interp(special.expit(_LOGITS), *row) for row in zip(cdfs, nodes[kept], strict=True)]
        self._table = scipy.interpolate.RegularGridInterpolator((xs[kept], _LOGITS), np.array(quantiles))

    def __call__(self, x: Array, u: Array) -> Array:
        xs = self._table.grid[0]
        x = np.clip(x, xs[0], xs[-1])
        logit = np.clip(special.logit(u), _LOGITS[0], _LOGITS[-1])
        return self._table((x, logit))
