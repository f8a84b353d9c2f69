"""The measures of a model, as the commands print them."""

import math
from typing import Any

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
    return f"{value:.{max(0, min(most, math.floor(-math.log10(value.error + 1e-99))))}f}"


def describe(name: str, model: Model, sigma: float | None) -> dict[str, Any]:
    own: dict[str, Any] = {FAMILIES[name].parameter: FAMILIES[name].value(model)} if name in FAMILIES else {}
    measures = summary(model)
    if isinstance(model, Blocks):
        own["sizes"] = list(model.sizes)
    if isinstance(model, Compound):
        measures = measures | {"compound_k": compound_k(model.phi)}
    errors = {key: value.error for key, value in measures.items()}
    return {"family": name, **own, "d": model.d, "a": model.a, "sigma": sigma, **measures, "errors": errors}
