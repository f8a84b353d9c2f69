"""The measures of a model, as the commands print them."""

import math
from typing import Any

from ..core.estimate import Estimate
from ..measures.bounds import compound_k
from ..measures.summary import summary
from ..models.base import Model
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


def describe(model: Model, **settings: object) -> dict[str, Any]:
    """What the model was made from, and its measures, under their keys in JSON."""
    measures = summary(model)
    if isinstance(model, Compound):
        measures["compound_k"] = compound_k(model.phi)
    errors = {key: value.error for key, value in measures.items()}
    return {**settings, "d": model.d, "a": model.a, **measures, "errors": errors}
