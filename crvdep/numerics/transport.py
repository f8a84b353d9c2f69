"""Optimal transport between weighted points, by POT."""

import warnings

import numpy as np
from scipy.spatial.distance import cdist

from .estimate import AccuracyError, Array, Estimate

MOST_ITERATIONS = 10**9


def transport_cost(x: Array, p: Array, y: Array, q: Array) -> Estimate:
    """The least quadratic cost of carrying masses p at the points x to masses q at the points y."""
    import ot

    # POT's tolerances are absolute, so it gets a problem of unit size.
    unit = float(np.ptp(np.r_[x, y], axis=0).max()) or 1.0
    costs = cdist(x / unit, y / unit, "sqeuclidean")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # it becomes the error below
        value, log = ot.emd2(p / p.sum(), q / q.sum(), costs, numItermax=MOST_ITERATIONS, log=True)
    if log["result_code"] != 1:
        raise AccuracyError(f"POT did not converge ({log['warning']}); use fewer points")
    scale = p.sum() * unit * unit
    return Estimate(scale * value, scale * 1e-12 * (value > 0))
