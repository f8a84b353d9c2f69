"""The explorer's numbers. Its script interpolates and draws them, so a new family needs no JavaScript."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from ..core.arrays import Array
from ..core.estimate import Estimate
from ..families import FAMILIES, Family
from ..measures.summary import summary
from ..models.base import SAMPLED_GROUPS
from ..plotting import typical_jumps
from .fragment import fragment, show_fragment

_GAPS = 24  # no two knots are further apart than this fraction of a family's range
_UNIT = 1e-7  # the tables hold whole multiples of it


def _place(stops: Sequence[float], parameter: ArrayLike) -> Array:
    """The coordinate in which the measures are smooth up to the ends, as in explorer.js."""
    return np.log(parameter) if stops[-1] > 1 else np.arcsin(np.sqrt(parameter))


def _parameter(stops: Sequence[float], t: float) -> float:
    return math.exp(t) if stops[-1] > 1 else math.sin(t) ** 2


def _knots(stops: Sequence[float]) -> list[float]:
    """The stops, and enough values between them to interpolate."""
    places = _place(stops, stops)
    between = [
        float(f"{_parameter(stops, t):.4g}")
        for low, high in itertools.pairwise(places)
        for t in np.linspace(low, high, 1 + math.ceil(_GAPS * (high - low) / np.ptp(places)))[1:-1]
    ]
    return sorted([*stops, *between])


def _columns(rows: Sequence[dict[str, Estimate]]) -> dict[str, dict[str, list[int]]]:
    return {
        name: {
            "values": [round(row[name] / _UNIT) for row in rows],
            "errors": [1 + round(row[name].error / _UNIT) for row in rows],
        }
        for name in rows[0]
    }


def _describe(family: Family, dims: list[int]) -> dict[str, Any]:
    # In every family, the jumps of two groups do not depend on how many others there are.
    jumps = [np.rint(100 * typical_jumps(family.make(x), n=220)).astype(int).tolist() for x in family.stops]
    knots = _knots(family.stops)
    found = {d: {x: summary(family.make(x, d=d)) for x in knots} for d in dims}
    return {
        "symbol": family.symbol,
        "stops": family.stops,
        "jumps": jumps,
        "measures": {d: [found[d][x] for x in family.stops] for d in dims},
        "knots": knots,
        "tables": {d: _columns([*found[d].values()]) for d in dims},
    }


def _match(family: dict[str, Any], d: int, index: float) -> str:
    """The parameter of a described family that has this index, to about two digits."""
    stops, indices = family["stops"], family["tables"][d]["wid_published"]["values"]
    if not indices[0] <= (wanted := round(index / _UNIT)) <= indices[-1]:
        return f"< {stops[0]:g}" if wanted < indices[0] else f"> {stops[-1]:g}"
    places = _place(stops, family["knots"])
    fine = np.linspace(places[0], places[-1], 2001)
    value = _parameter(stops, np.interp(wanted, CubicSpline(places, indices)(fine), fine))
    if stops[-1] > 1:
        return f"≈ {float(f'{value:.2g}'):g}"
    return f"≈ {value:.{2 if value < 0.99 or index == 1 else 4}f}"


def explorer_data(dims: Sequence[int] | int) -> dict[str, Any]:
    """For each family and each stop of its parameter: typical jumps, and for each d, measures and matches.

    The `tables` hold the measures and their errors at the `knots`, in units of 1e-7.
    """
    groups = list(dict.fromkeys(SAMPLED_GROUPS.integer("dims", d) for d in np.atleast_1d(dims)))
    if not groups:
        raise ValueError(f"dims must hold a number of groups, got {dims!r}")
    data = {name: _describe(family, groups) for name, family in FAMILIES.items()}
    for own, d in itertools.product(data.values(), groups):
        rows = own["measures"][d]
        own.setdefault("matches", {})[d] = [
            {name: _match(other, d, row["wid_published"]) for name, other in data.items() if other is not own}
            for row in rows
        ]
        own["measures"][d] = [{key: round(x, 3) for key, x in row.items()} for row in rows]
    return data


def _for_the_page(family: dict[str, Any]) -> dict[str, Any]:
    # Data that an earlier release stored has only the measures at the stops, to three decimals.
    tables = family.get("tables") or {
        d: _columns([{name: Estimate(x, 5e-4) for name, x in row.items()} for row in rows])
        for d, rows in family["measures"].items()
    }
    return {
        "symbol": family["symbol"],
        "stops": family["stops"],
        "jumps": [np.ravel(jumps).tolist() for jumps in family["jumps"]],
        "knots": family.get("knots", family["stops"]),
        "tables": tables,
    }


def explorer_html(data: dict[str, Any]) -> str:
    """A self-contained fragment of HTML."""
    return fragment("explorer.js", {name: _for_the_page(family) for name, family in data.items()})


def show_explorer(data: dict[str, Any]) -> None:
    """Display the explorer, or in print a line that says where it is."""
    show_fragment(explorer_html(data), "The explorer moves, so it is only in the book's web pages.")
