"""Draws that are completed by a last jump, whose size brings their total S to a rate r of several groups.

If large counts show nearly one rate, a few jumps that all the groups keep explain them. But S must then hit
r within the narrow likelihood, which plain draws seldom do. So some draws J get a further jump x = S − ΣJ,
where S has a Cauchy density q about r. The jumps have the intensity tρ, and each gets a *favour* φ. By
Mecke's formula, any f has

    E f(J) = E ∫ f(J + x) · φ(x)/Σφ · tρ(dx).

Let a share α of the draws be *aimed* in this way, and let R = Σφ·q(S)/t. A plain draw weighs 1/(1 − α + αR),
and an aimed one φ(x)ρ(x) times that. That is unbiased, so it can be done again for the rate of other groups.
The favour of a jump is its size, and more if the others add up to the rate before.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Booleans, Integers
from ...numerics.logarithms import LOG_ZERO, log
from ..latent.kernels import PointKernel
from .set_jumps import SetJumps

_LARGE = 30  # a mean count, from which the likelihood is narrow
_ALIKE = 4  # Poisson deviations, within which a count shows a rate
#: For one, two and three rates: the share of the groups that must show them.
_SHOWING = 2 / 3, 5 / 6, 8 / 9


def common_rates(n: Integers, e: Array) -> list[Booleans]:
    """The groups of each rate, if the counts are large and most of them show a few rates. Rows are sets."""
    if n.mean() < _LARGE:
        return []
    e = e.clip(1e-300)
    left = np.ones(n.shape, dtype=bool)
    alike = []
    for share in _SHOWING[: (n.shape[1] + 1) // 2]:  # a rate needs about two groups
        weights = e * (left | ~left.any(axis=1, keepdims=True))  # a set with no group left repeats a rate
        expected = e * np.quantile(n / e, 0.5, axis=1, keepdims=True, weights=weights, method="inverted_cdf")
        alike.append(np.abs(n - expected) <= _ALIKE * np.sqrt(expected))
        left &= ~alike[-1]
        if np.mean(~left) >= share:
            return alike
    return []


def _aims(n: Integers, e: Array, alike: list[Booleans]) -> Array:
    """The centres and the widths of the laws of S, from the lowest rate up; shape (2, rates, sets)."""
    members = np.array(alike)  # by rate, set and group
    events = np.vecdot(members, n).clip(1)  # a set with none aims at one,
    rates = events / np.vecdot(members, e).clip(1e-100)  # and a set with no exposure aims out of reach
    # Between the pooled rate's noise and a group's.
    widths = rates * members.sum(axis=2) ** 0.25 / np.sqrt(events)
    return np.take_along_axis(np.array([rates, widths]), rates.argsort(axis=0)[None], 1)


def _cauchy(x: Array, centre: Array, width: Array) -> Array:
    return width / np.pi / (width**2 + (x - centre) ** 2)


def _favour_over_size(x: Array, total: Array, before: Array) -> Array:
    """φ(x)/x. The factor `total` frees the density of its unit."""
    return 1 + total * _cauchy(total - x, *before)


class LastJumps(NamedTuple):
    """Those of one rate. Their kernel has a size for each set, prior and aimed draw."""

    aimed: Booleans
    kernel: PointKernel
    #: Of the weights of all the draws.
    log_factors: Array


def last_jumps(
    jumps: SetJumps, copies: Array, n: Integers, e: Array, rng: np.random.Generator
) -> Iterator[LastJumps]:
    """For each common rate, if the groups keep or drop whole jumps. The draws are a multiple of 8."""
    if not (jumps.pool and (alike := common_rates(n, e))):
        return
    kernel = jumps.nodes.kernels[0]
    assert isinstance(kernel, PointKernel)
    # Here the sizes are not scaled, and the jumps lie along the axis of the nodes.
    aims = _aims(n, e, alike).swapaxes(0, 1)[..., None, None, None] / jumps.scale[:, None, None]
    node_sizes = np.exp(kernel.log_x)[:, None]
    at_nodes = copies * node_sizes
    total = at_nodes.sum(axis=2, keepdims=True)
    added = total[:, :, :0]  # no last jump yet
    one_in = 4 if len(aims) == 1 else 2  # of the draws is aimed at each rate
    before = np.array([-1, 0])  # a law that no total comes near
    for k, aim in enumerate(aims):
        rate, width = aim
        aimed = np.arange(copies.shape[3]) // one_in**k % one_in == 0  # by digit k, so that all combine
        wanted = rate + width * rng.standard_cauchy(total.shape)
        size = aimed * (wanted - total).clip(0)  # a draw that is too large gets no weight
        total = total + size
        added = np.concatenate([added, size], axis=2)

        favours = np.sum(at_nodes * _favour_over_size(node_sizes, total, before), axis=2)
        favours += np.sum(added * _favour_over_size(added, total, before), axis=2)
        density_ratio = favours * _cauchy(total, rate, width)[:, :, 0] / jumps.t[..., None]
        log_factors = -np.log1p((density_ratio - 1) / one_in)

        log_intensity, last = jumps.pool(log(size[..., 0, aimed]).clip(LOG_ZERO))  # log xρ(x), and the kernel
        log_favour = log((size > 0) * _favour_over_size(size, total, before))
        log_factors[..., aimed] += log_intensity + log_favour[..., 0, aimed]
        yield LastJumps(aimed, replace(last, log_x=last.log_x + np.log(jumps.scale)[:, None]), log_factors)
        before = aim
