"""The measures of a model, as the commands print them."""

import math

from ..core.estimate import Estimate
from ..families import FAMILIES
from ..measures.bounds import compound_k
from ..measures.summary import summary
from ..models.base import Model
from ..models.blocks import Blocks
from ..models.compound import Compound

LABELS = {
    "wid_talk": "WID (talk)",
    "wid_published": "I (published)",
    "correlation": "correlation",
    "moment_bound": "lower bound on d_W",
    "intensity_bound": "upper bound on d_W",
}


def digits(value: Estimate, most: int) -> str:
    """Only the decimals that the error leaves standing."""
    certain = math.floor(-math.log10(value.error + 1e-99))  # an exact value has no error
    decimals = max(0, min(most, certain))
    return f"{value:.{decimals}f}"


def measures_of(model: Model) -> dict[str, Estimate]:
    if isinstance(model, Compound):
        return summary(model) | {"compound_k": compound_k(model.phi)}
    return summary(model)


def describe(name: str, model: Model, sigma: float | None) -> dict[str, object]:
    """A model of the family with this name and its measures, for JSON."""
    answer: dict[str, object] = {"family": name}
    if name in FAMILIES:
        answer[FAMILIES[name].parameter] = FAMILIES[name].value(model)
    if isinstance(model, Blocks):
        answer["sizes"] = list(model.sizes)
    measures = measures_of(model)
    errors = {key: value.error for key, value in measures.items()}
    return {**answer, "d": model.d, "a": model.a, "sigma": sigma, **measures, "errors": errors}
