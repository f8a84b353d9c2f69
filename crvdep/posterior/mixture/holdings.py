"""Redraw which clusters one group holds, with its observations' seats summed out.

Where a group has either the whole of a jump or none of it, its observations cannot pass to another cluster a
few at a time. But given their latent values the group's jumps v are independent of the other groups', and

    p(v | the rest) ∝ prior(v) · Π_y Σⱼ vⱼ·fⱼ(y) / Σⱼ vⱼ,

where fⱼ is the density of atom j. A step redraws a few of the jumps from the prior, which gives a centre.
Rivals come from the centre in the same way, and so stand to it as the present v does. One of them all is then
chosen by its likelihood.
"""

from collections.abc import Callable

import numpy as np

from ...core.arrays import Array, Integers
from ...numerics.logarithms import exp

_STEPS = 3  # they share the densities of the atoms, which cost about as much as one
_RIVALS = 24
_REDRAWN = 4  # jumps at a time, on average. With more, few rivals fit the data
_WINDOW = 0.7  # log Σv stays this near to a random level, so that the dust stays too fine to be hit twice


def redrawn_shares(
    shares: Array,
    log_densities: Array,
    free: Integers,
    from_prior: Callable[[Integers], Array],
    rng: np.random.Generator,
) -> Array:
    """The group's new masses, in units of its old total. Only the `free` atoms change.

    `log_densities` has a row for each atom and a column for each observation. `from_prior` draws a mass in
    those units for each atom that it is given.
    """
    densities = exp(log_densities - log_densities.max(axis=0))
    level = rng.uniform(-_WINDOW, _WINDOW)
    # For each step: what the centre redraws, and then each rival.
    redrawn = np.zeros((_STEPS, 1 + _RIVALS, len(shares)), dtype=bool)
    redrawn[..., free] = rng.random((*redrawn.shape[:2], len(free))) < _REDRAWN / len(free)
    fresh = np.zeros(redrawn.shape)
    fresh[redrawn] = from_prior(redrawn.nonzero()[2])

    for where, masses in zip(redrawn, fresh, strict=True):
        centre = np.where(where[0], masses[0], shares)
        rivals = np.where(where[1:], masses[1:], centre)
        totals = rivals.sum(axis=1)
        allowed = (np.exp(level - _WINDOW) < totals) & (totals < np.exp(level + _WINDOW))
        options = np.vstack([shares, rivals[allowed]])
        likelihoods = np.log(options / options.sum(axis=1, keepdims=True) @ densities).sum(axis=1)
        shares = options[np.argmax(likelihoods + rng.gumbel(size=len(options)))]
    return shares
