"""The one-parameter families by name: what the command line, the chapters and the explorer offer."""

from collections.abc import Callable
from dataclasses import dataclass

from .models.additive import Additive
from .models.base import Model
from .models.clayton import Clayton
from .models.compound import Compound
from .models.hierarchical import Hierarchical
from .models.thinned import Thinned


@dataclass(frozen=True)
class Family:
    """A class of models whose dependence rises with its first argument."""

    make: Callable[..., Model]
    #: The name of that argument, and its label in a figure.
    parameter: str
    symbol: str
    #: Round values of the parameter that span the family, for a slider or a curve.
    stops: tuple[float, ...]

    def value(self, model: Model) -> float:
        """The parameter of one of this family's models."""
        return float(getattr(model, self.parameter))


def _decades(low: float, high: float) -> tuple[float, ...]:
    """1, 2, 3 and 5 times each power of ten, from `low` to `high`. From text, since 3 * 0.1 is not 0.3."""
    values = [float(f"{digit}e{power}") for power in range(-9, 9) for digit in (1, 2, 3, 5)]
    return tuple(value for value in values if low <= value <= high)


_TWENTIETHS = tuple(k / 20 for k in range(21))

FAMILIES = {
    "compound": Family(Compound, "phi", "φ", _decades(0.01, 1000)),
    "additive": Family(Additive, "z", "z", _TWENTIETHS),
    "thinned": Family(Thinned, "p", "p", _TWENTIETHS),
    "clayton": Family(Clayton, "theta", "θ", _decades(0.05, 100)),
    "hierarchical": Family(Hierarchical, "alpha", "α", _decades(0.01, 1000)),
}
