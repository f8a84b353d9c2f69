"""What a kind of data must offer in order to be fitted. The averaging knows nothing else about it."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from ...core.arrays import Array
from ...core.parallel import on_all_cores
from ...models.base import Model

Result = TypeVar("Result")
_WORTH_SHARING = 1.2  # milliseconds for a point, from which it pays to start a process on each core
_TOO_LARGE = 1e6  # values in a draw, from which each of those processes would take hundreds of megabytes


class Point(NamedTuple):
    """One value of everything that a fit averages over."""

    #: Its own `a` does not count, and its jumps are still to be multiplied by `scale`.
    model: Model
    index: float  # type: ignore[assignment]
    spread: float
    a: float
    scale: float
    sigma: float


class Conditional(NamedTuple):
    """The posterior given one point."""

    #: The logarithm of an unbiased estimate of the evidence, and the relative variance of that estimate.
    log_evidence: float
    noise: float
    #: Posterior means, to be averaged over the points, if they are few and come at no cost.
    means: Array
    #: What `draw` needs in order to go on from here.
    state: Array
    #: The inner draws that it took.
    draws: int = 0


IMPOSSIBLE = Conditional(-math.inf, 0.0, np.zeros(0), np.zeros(0))


class Level(NamedTuple):
    """The pooled estimate of a group's total mass, and the number of events behind it."""

    mean: float
    events: float


class Likelihood(Protocol):
    d: int
    #: None if the data do not see the scale of the jumps.
    level: Level | None
    #: The fewest and the most inner draws that one point should take.
    efforts: tuple[int, int]
    #: The time that one point takes with the fewest, roughly, in milliseconds.
    cost: float
    #: The values that one draw takes.
    draw_cost: float
    #: If the posterior has one narrow peak, and the evidence so little noise that a search can find it: a
    #: spread to start that search from.
    likely_spread: float | None

    @property
    def promise(self) -> float:
        """A guess at the log evidence, which says which version of a likelihood to try first."""

    def given(self, point: Point, effort: int, seed: int, near: Array | None) -> Conditional:
        """`near` is the state of a point nearby, if one is known."""

    def settled(self, point: Point, state: Array) -> tuple[Self, float]:
        """The same with nodes that are fine enough near this point, and their error in the log evidence."""

    def draw(self, point: Point, state: Array, size: int, rng: np.random.Generator) -> Array:
        """Draws of the groups' unknowns, along the first axis."""


def results(tasks: Sequence[Callable[[], Result]], data: Likelihood) -> Iterator[Result]:
    """Of tasks on these data: on all the cores, if that pays."""
    if len(tasks) > 1 and data.cost > _WORTH_SHARING and data.draw_cost < _TOO_LARGE:
        return on_all_cores(tasks)
    return (task() for task in tasks)
