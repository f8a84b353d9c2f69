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

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.arrays import Array, Booleans, Complex, Integers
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


class _Aim(NamedTuple):
    """The Cauchy law of S."""

    rate: Array
    width: Array

    def density(self, total: Array) -> Array:
        return self.width / np.pi / (self.width**2 + (total - self.rate) ** 2)


def _aims(n: Integers, e: Array, alike: list[Booleans], scale: Array) -> list[_Aim]:
    """From the lowest rate up, before the jumps are scaled. The shape is (sets, priors, 1, 1)."""
    members = np.array(alike)  # by rate, set and group
    events, exposure, groups = np.sum([members * n, members * e, members], axis=3)[..., None, None, None]
    # A set with no events aims at one, and a set with no exposure aims out of reach.
    rates = events.clip(1) / exposure.clip(1e-100) / scale[:, None, None]
    widths = rates * groups**0.25 / np.sqrt(events.clip(1))  # between the pooled rate's noise and a group's
    rising = rates.argsort(axis=0)
    return list(map(_Aim, np.take_along_axis(rates, rising, 0), np.take_along_axis(widths, rising, 0)))


def _favour_over_size(x: Array, total: Array, before: _Aim | None) -> Array:
    """φ(x)/x. The factor `total` frees the density of its unit."""
    return 1 + total * before.density(total - x) if before else np.ones_like(x)


class LastJumps:
    """One for each rate, in some draws of each row. Inside, the shape is (sets, priors, draws, jumps)."""

    def __init__(
        self,
        jumps: SetJumps,
        nodes: Integers,
        copies: Array,
        n: Integers,
        e: Array,
        alike: list[Booleans],
        rng: np.random.Generator,
    ) -> None:
        """`copies` counts the jumps at the `nodes`, by row, draw and node. The draws are a multiple of 8."""
        kernel = jumps.nodes.kernels[0]
        assert jumps.pool and isinstance(kernel, PointKernel)
        node_sizes = np.exp(kernel.log_x[nodes])
        at_nodes = copies.reshape(*jumps.shape, *copies.shape[1:]) * node_sizes
        total = at_nodes.sum(axis=3, keepdims=True)
        added = total[..., :0]  # no last jump yet
        log_factors = np.zeros(total.shape[:3])

        aims = _aims(n, e, alike, jumps.scale)
        one_in = 4 if len(aims) == 1 else 2  # of the draws is aimed at each rate
        #: For each rate, the draws that are aimed at it, and the kernel of their last jumps.
        self.aimed: list[tuple[Booleans, PointKernel]] = []
        for k, (aim, before) in enumerate(zip(aims, [None, *aims], strict=False)):
            aimed = np.arange(copies.shape[1]) // one_in**k % one_in == 0  # by digit k, so that all combine
            wanted = aim.rate + aim.width * rng.standard_cauchy(total.shape)
            size = aimed[:, None] * (wanted - total).clip(0)  # a draw that is too large gets no weight
            total = total + size
            added = np.concatenate([added, size], axis=3)

            favours = np.vecdot(at_nodes, _favour_over_size(node_sizes, total, before))
            favours += np.vecdot(added, _favour_over_size(added, total, before))
            density_ratio = favours * aim.density(total)[..., 0] / jumps.t[..., None]
            log_factors -= np.log1p((density_ratio - 1) / one_in)

            log_size = log(size[..., aimed, 0]).clip(LOG_ZERO)
            log_intensity, last = jumps.pool(log_size)  # log xρ(x), and the kernel
            log_favour = log((size > 0) * _favour_over_size(size, total, before))
            log_factors[..., aimed] += log_intensity + log_favour[..., aimed, 0]
            self.aimed.append((aimed, replace(last, log_x=last.log_x + np.log(jumps.scale)[:, None])))
        #: Of the weights, for each row and draw.
        self.log_factors = np.concatenate(log_factors)

    def add_log_laplace(self, logs: Complex, k: int, s: Complex) -> None:
        """In set k, to `logs` of the shape (priors, draws, points). `s` has the shape (points, priors)."""
        for aimed, kernel in self.aimed:
            logs[:, aimed] += replace(kernel, log_x=kernel.log_x[k]).log_laplace(s).transpose(1, 2, 0)

    def add_cumulant_series(self, cumulants: Array, s: Array) -> None:
        """To those of the shape (size, rows, draws, groups). `s` has the shape (rows, groups)."""
        for aimed, kernel in self.aimed:
            terms = kernel.cumulant_series(s.T.reshape(-1, *kernel.log_x.shape[:2]), len(cumulants))
            cumulants[:, :, aimed] += np.moveaxis(terms, 1, -1).reshape(cumulants[:, :, aimed].shape)

    def draw(self, k: Integers, chosen: Integers, rng: np.random.Generator) -> Array:
        """Under one prior, what a group keeps of the last jumps of the chosen draws in the sets k."""
        masses = np.zeros(len(k))
        for aimed, kernel in self.aimed:
            kept = aimed[chosen] & (rng.random(len(k)) < kernel.p)
            place = aimed.cumsum()[chosen] - 1  # among the aimed draws
            masses += kept * np.exp(kernel.log_x[k, 0, place])
        return masses
