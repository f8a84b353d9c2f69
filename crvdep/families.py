"""The one-parameter families by name: what the command line, the chapters and the explorer offer."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from .models.base import Model
from .models.compound import Compound
from .models.shared import Additive


@dataclass(frozen=True)
class Family:
    """A class of models whose dependence rises with its first argument, between `bounds`."""

    make: Callable[..., Model]
    parameter: str
    symbol: str
    bounds: tuple[float, float]
    #: Round values of the parameter that span the family, for a slider or a curve.
    stops: tuple[float, ...]


def _decades(low: float, high: float) -> tuple[float, ...]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    return tuple(
        x for power in powers for digit in (1, 2, 3, 5) if low <= (x := float(f"{digit}e{power}")) <= high
    )


FAMILIES = {
    "compound": Family(Compound, "phi", "φ", (1e-6, 1e8), _decades(0.01, 1000)),
    "additive": Family(Additive, "z", "z", (0, 1), tuple(k / 20 for k in range(21))),
}
