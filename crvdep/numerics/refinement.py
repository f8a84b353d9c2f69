"""Compute again and more finely, until the answer settles."""

import itertools
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Refined(NamedTuple, Generic[T]):
    value: T
    error: float
    settled: bool


def refine(
    compute: Callable[[int], T],
    levels: Sequence[int],
    allowed: Callable[[T], float],
    change: Callable[[T, T], float],
) -> Refined[T]:
    """The result at the first level whose error is allowed, or else at the last.

    The error is the `change` from the level before.
    """
    changes = []
    for old, new in itertools.pairwise(map(compute, levels)):
        changes.append(change(new, old))
        if changes[-1] <= allowed(new):
            return Refined(new, changes[-1], True)
    # Where results still wander, the last two may agree by luck.
    return Refined(new, 2 * max(changes[-2:]), False)
