"""The explorer's numbers. Its script only draws them, so a new family needs no JavaScript."""

import json
from collections.abc import Sequence
from importlib import resources
from typing import Any

import numpy as np

from .families import FAMILIES, Family
from .measures.bounds import intensity_bound
from .measures.correlation import correlation
from .measures.exact import moment_bound
from .measures.index import DEFINITIONS, wid
from .models.base import GROUPS, Model
from .plotting import typical_jumps


def _measures(model: Model) -> dict[str, float]:
    values = {definition: wid(model, definition=definition) for definition in DEFINITIONS}
    values |= {
        "correlation": correlation(model),
        "lower": moment_bound(model),
        "upper": intensity_bound(model),
    }
    return {name: round(value, 3) for name, value in values.items()}


def _describe(family: Family, dims: list[int]) -> dict[str, Any]:
    # In every family, the jumps of two groups do not depend on how many others there are.
    jumps = [np.rint(100 * typical_jumps(family.make(x), n=220)).astype(int).tolist() for x in family.stops]
    measures = {d: [_measures(family.make(x, d=d)) for x in family.stops] for d in dims}
    return {"symbol": family.symbol, "stops": family.stops, "jumps": jumps, "measures": measures}


def explorer_data(dims: Sequence[int] | int) -> dict[str, Any]:
    """For each family and each stop of its parameter: typical jumps, and the measures for each d."""
    groups = [GROUPS.integer("dims", d) for d in np.atleast_1d(dims)]
    return {name: _describe(family, groups) for name, family in FAMILIES.items()}


def explorer_html(data: dict[str, Any]) -> str:
    """A self-contained fragment of HTML."""
    numbers = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return (
        resources.files("crvdep")
        .joinpath("explorer.html")
        .read_text("utf-8")
        .replace("EXPLORER_DATA", numbers)
    )
