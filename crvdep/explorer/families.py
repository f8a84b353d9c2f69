"""The explorer's numbers. Its script interpolates and draws them, so a new family needs no JavaScript."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..families import FAMILIES, Family
from ..measures.summary import summary
from ..models.base import SAMPLED_GROUPS
from ..plotting import typical_jumps
from .fragment import fragment, show_fragment

_GAPS = 24  # no two knots are further apart than this fraction of a family's range
_UNIT = 1e-7  # the tables hold whole multiples of it
_DOTS = 220  # at each stop: enough to show a shape, in a page of modest size
_STEPS_PER_JUMP = 100  # jumps are sent in hundredths, which is finer than a dot
_DECIMALS = 3  # of the measures at the stops

#: A family. Its `measures` and `tables` are keyed by the number of groups.
Description = dict[str, Any]


def _knots(stops: Sequence[float]) -> list[float]:
    """The stops, and enough values between them to interpolate.

    They are spread evenly in the coordinate in which the measures are smooth up to the ends, as in
    explorer.js: log x for a positive parameter, and arcsin √x for one in [0, 1].
    """
    logarithmic = stops[-1] > 1
    places = np.log(stops) if logarithmic else np.arcsin(np.sqrt(stops))
    knots = list(stops)
    for low, high in itertools.pairwise(places):
        gaps = math.ceil(_GAPS * (high - low) / np.ptp(places))
        for place in np.linspace(low, high, gaps + 1)[1:-1]:
            parameter = math.exp(place) if logarithmic else math.sin(place) ** 2
            knots.append(float(f"{parameter:.4g}"))  # short, since it is sent as text
    return sorted(knots)


def _describe(family: Family, dims: list[int]) -> Description:
    # In every family, the jumps of two groups do not depend on how many others there are.
    jumps = np.array([typical_jumps(family.make(stop), n=_DOTS) for stop in family.stops])
    knots = _knots(family.stops)
    measures = {}
    tables = {}
    for d in dims:
        at = {knot: summary(family.make(knot, d=d)) for knot in knots}
        measures[d] = [
            {name: round(value, _DECIMALS) for name, value in at[stop].items()} for stop in family.stops
        ]
        tables[d] = {
            name: {
                "values": [round(at[knot][name] / _UNIT) for knot in knots],
                "errors": [1 + round(at[knot][name].error / _UNIT) for knot in knots],  # 1 for the rounding
            }
            for name in at[knots[0]]
        }
    return {
        "symbol": family.symbol,
        "stops": family.stops,
        "jumps": np.rint(_STEPS_PER_JUMP * jumps).astype(int).tolist(),
        "measures": measures,
        "knots": knots,
        "tables": tables,
    }


def explorer_data(dims: Sequence[int] | int) -> dict[str, Description]:
    """For each family and each stop of its parameter: typical jumps, and for each d, the measures.

    The `tables` hold the measures and their errors at the `knots`, in units of 1e-7.
    """
    checked = [SAMPLED_GROUPS.integer("dims", d) for d in np.atleast_1d(dims)]
    if not checked:
        raise ValueError(f"dims must hold a number of groups, got {dims!r}")
    return {name: _describe(family, checked) for name, family in FAMILIES.items()}


def _for_the_page(family: Description) -> dict[str, object]:
    page = {key: family[key] for key in ("symbol", "stops", "jumps", "knots", "tables")}
    return page | {"jumps": [np.ravel(jumps).tolist() for jumps in family["jumps"]]}


def explorer_html(data: Mapping[str, Description]) -> str:
    """A self-contained fragment of HTML."""
    return fragment("explorer.js", {name: _for_the_page(family) for name, family in data.items()})


def show_explorer(data: Mapping[str, Description]) -> None:
    """Display the explorer, or in print and in a script a line that says where it is."""
    show_fragment(explorer_html(data), "The explorer moves, so it is only in the book's web pages.")
