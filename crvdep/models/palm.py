"""The count rates of two groups: one group's jump by quadrature, and its partner given that jump."""

from collections.abc import Callable

import numpy as np
from scipy import special

from ..marginals.base import Marginal
from ..numerics.counts import Counts, Rates, log_hit, log_product, log_sum, point_kernel
from ..numerics.estimate import Array

Partners = Callable[[Array, int, Counts], tuple[Array, Array]]


def _partner_kernel(log_y: Array, log_weights: Array, exposure: float, size: int) -> Array:
    terms = log_weights - log_sum(log_weights, 1)[:, None].clip(-1e300) - exposure * np.exp(log_y)
    columns = [log_sum(terms + q * log_y if q else terms, 1) for q in range(size)]
    return np.transpose(columns) - special.gammaln(1 + np.arange(size))


def palm_rates(marginal: Marginal, partners: Partners, symmetric: bool, counts: Counts) -> Rates:
    """Each pattern of counts is led by the group with more events, whose kernel is the sharper."""
    log_x, log_masses = marginal.rule(counts)
    log_x, log_masses = (x[np.isfinite(log_masses)] for x in (log_x, log_masses))
    wanted = list(zip(counts.exposure, counts.shape, strict=True))

    def partner_kernels(log_x: Array) -> tuple[Array, Array]:
        first = partners(log_x, 0, counts)
        second = first if symmetric else partners(log_x, 1, counts)
        return _partner_kernel(*first, *wanted[1]), _partner_kernel(*second, *wanted[0])

    blocks = map(partner_kernels, np.array_split(log_x, 1 + len(log_x) // 64))
    others, half = [np.concatenate(parts) for parts in zip(*blocks, strict=True)], log_masses[:, None] / 2
    led = [log_product(point_kernel(log_x, *wanted[i]) + half, others[i] + half) for i in (0, 1)]
    # A jump brings an event in group 0, or else one in group 1 and none in group 0.
    first, second = (log_masses + log_hit(-e * np.exp(log_x)) for e in counts.exposure)
    total = np.exp(first).sum() + np.exp(second + others[1][:, 0]).sum()
    q = np.indices(counts.shape)
    return Rates(float(total), np.where(q[0] >= q[1], led[0], led[1].T))
