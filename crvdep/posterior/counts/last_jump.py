"""Draws that are completed by a last jump, whose size brings their total S to the groups' lowest rate r.

If large counts show nearly one rate, a few jumps that all the groups keep explain them. But S must then hit
r within the narrow likelihood, which plain draws seldom do. So some draws J get a further jump x = S − ΣJ,
where S has a Cauchy density q about r. The jumps have the intensity tρ, and by Mecke's formula any f has

    E f(J) = E ∫ f(J + x) · x/S · tρ(dx).

Let a share α of the draws be *aimed* in this way, and let R = S·q(S)/t. A plain draw weighs 1/(1 − α + αR),
and an aimed one xρ(x) times that.
"""

from dataclasses import replace

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.logarithms import LOG_ZERO, log
from ..latent.kernels import PointKernel
from .set_jumps import SetJumps

#: A mean count, from which the likelihood is narrow.
LARGE_COUNT = 30
_ONE_IN = 4
#: Among the draws, whose number is a multiple of that.
AIMED = slice(None, None, _ONE_IN)

_ALIKE = 4  # Poisson deviations, within which a count shows a rate


def share_at_one_rate(n: Integers, e: Array) -> float:
    """Of the counts, those that show the median rate of their row."""
    e = e.clip(1e-300)
    expected = e * np.quantile(n / e, 0.5, axis=1, keepdims=True, weights=e, method="inverted_cdf")
    return float(np.mean(np.abs(n - expected) <= _ALIKE * np.sqrt(expected)))


def _aim(n: Integers, e: Array) -> Array:
    """For each set, the centre and the width of the law of S."""
    e = e.clip(1e-100)  # so a set with no exposure aims out of reach
    # The root of a count has the deviation ½.
    low, high = ((np.sqrt(n) + end / 2).clip(0) ** 2 / e for end in (-_ALIKE, _ALIKE))
    lowest = low <= high.min(axis=1, keepdims=True)
    events = np.vecdot(lowest, n).clip(1)
    rate = events / np.vecdot(lowest, e)
    # Between the pooled rate's noise and a group's.
    return np.array([rate, rate * lowest.sum(axis=1) ** 0.25 / np.sqrt(events)])


def last_jumps(
    jumps: SetJumps, copies: Array, n: Integers, e: Array, rng: np.random.Generator
) -> tuple[PointKernel | None, Array | float]:
    """Their kernel, with a size for each set, prior and aimed draw; and the log-factors of all the weights.

    There are some only if the counts are large, and the groups keep or drop whole jumps.
    """
    if not jumps.pool or n.mean() < LARGE_COUNT:
        return None, 0.0
    at_nodes = jumps.nodes.kernels[0]
    assert isinstance(at_nodes, PointKernel)
    rate, width = _aim(n, e)[..., None, None] / jumps.scale[:, None]  # here the sizes are not scaled
    total = np.exp(at_nodes.log_x) @ copies
    wanted = rate + width * rng.standard_cauchy(total[..., AIMED].shape)
    size = (wanted - total[..., AIMED]).clip(0)
    total[..., AIMED] += size

    cauchy = width / np.pi / (width**2 + (total - rate) ** 2)
    log_factors = -np.log1p((total * cauchy / jumps.t[..., None] - 1) / _ONE_IN)
    log_intensity, kernel = jumps.pool(log(size).clip(LOG_ZERO))  # log xρ(x)
    log_factors[..., AIMED] += np.where(size > 0, log_intensity, -np.inf)  # the draw was too large
    return replace(kernel, log_x=kernel.log_x + np.log(jumps.scale)[:, None]), log_factors
