"""Tied values, which no density can describe: each would become a cluster of no width.

A value's *peers* are the others that are about as frequent. Rounding leaves a peer nearby, and the tied rows
are then spread over the step to it. A frequent value with no peer nearby is a *heap*, and is refused.
"""

from collections.abc import Hashable

import numpy as np

from ...core.arrays import Array, Integers

_PEER = 1 / 3  # of a value's rows, which a peer has at least
_NEARBY = 1 / 4  # of the range between the deciles of the distinct values
_HEAP_ROWS, _HEAP_SHARE = 5, 0.02  # the least that a heap has
_FEWEST_REPEATS = 10  # fewer make no clusters of their own
_FEWEST_LEVELS = 6  # a tied column with fewer is a category or a rating, and no measurement
_VISIBLE = 1 / 5  # of what is nearby: a coarser step is worth a note


def _gaps_to_peers(levels: Array, ties: Integers) -> Array:
    gaps = np.empty(len(levels))
    for count in np.unique(ties):
        alike = ties == count
        peers = np.r_[-np.inf, levels[ties >= _PEER * count], np.inf]
        place = np.searchsorted(peers, levels[alike])
        gaps[alike] = np.minimum(levels[alike] - peers[place - 1], peers[place + 1] - levels[alike])
    return gaps


def _heap_error(name: Hashable, value: float, count: int, size: int) -> ValueError:
    return ValueError(
        f"column {name!r} has a heap: {count:,} of its {size:,} values are {value:.12g}, which would "
        f"become a cluster and could drive the index. Leave those rows out, with --where '{name}!="
        f"{value:.12g}' or in Python with a mask. If the value is a code for a missing one, nothing is lost. "
        "If it is real, as a zero or a limit of detection is, the fit then describes only the other rows, so "
        "report its share apart"
    )


def untied(values: Array, name: Hashable, rng: np.random.Generator) -> tuple[Array, list[str]]:
    """One column with each tied value put at random within its step, and a note if the steps are coarse."""
    levels, level, ties = np.unique(values, return_inverse=True, return_counts=True)
    frequent = ties >= max(_HEAP_ROWS, _HEAP_SHARE * len(values))
    if frequent.any() and len(levels) < _FEWEST_LEVELS:
        how = "is constant" if len(levels) == 1 else f"takes only {len(levels)} values"
        raise ValueError(
            f"column {name!r} {how}, so it has no density; leave it out, or count its values as species"
        )
    nearby = _NEARBY * np.ptp(np.quantile(levels, [0.1, 0.9], method="inverted_cdf"))
    gaps = _gaps_to_peers(levels, ties)
    heaps = ties * (frequent & (gaps > nearby))
    if heaps.any():
        raise _heap_error(name, levels[heaps.argmax()], heaps.max(), len(values))
    if len(values) - len(levels) < _FEWEST_REPEATS:
        return values, []

    steps = np.where(ties > 1, gaps.clip(max=nearby), 0)[level]
    if levels[0] > 0:
        steps = np.minimum(steps, values)  # a positive column stays positive
    jittered = values + steps * rng.uniform(-0.5, 0.5, len(values))
    if levels[0] == 0:
        jittered = np.abs(jittered)  # and one that starts at 0 has only the upper half of that step
    usual = np.quantile(steps, 0.5, method="lower")
    note = f"column {name!r} is rounded to {usual:.6g}, so each value is put at random within its step"
    return jittered, [note] if usual > _VISIBLE * nearby else []
