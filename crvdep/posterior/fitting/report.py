"""A fit as text and as HTML, with two or three digits, and a word where their errors are larger."""

import html
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.estimate import Estimate
from .study import Columns

if TYPE_CHECKING:
    import pandas

INDEX_NAMES = {"talk": "WID (talk)", "published": "I (published)"}
_UNITS = 2  # the error that the last digit may have, in its own units
_MOST_ROWS = 12  # of a table of groups, when a fit prints itself


def _last_place(value: Estimate, scale: float) -> int:
    """That of the second digit, or of the third or the units if the error allows. `scale` is a least size."""
    first = math.floor(math.log10(max(abs(value), value.error, scale) or 1))
    allowed = math.ceil(math.log10(value.error / _UNITS + 1e-300))
    finest = min(first - 2, 0) if first < 7 else first - 2  # up to ten million, all whole digits may show
    return int(np.clip(allowed, finest, first - 1))


def shown(value: object, scale: float = 0.0) -> str:
    """A `scale` of 0.1 gives a weight or an index two decimals or three, however small it is."""
    if not isinstance(value, Estimate):
        return "" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
    if value == 0 == value.error:
        return "0"
    place = _last_place(value, scale)
    rounded = round(value, -place) + 0.0  # adding 0 turns −0 into 0
    if -8 < place < 5:
        return f"{rounded:.{max(-place, 0)}f}"
    if rounded == 0:
        return "0"
    first = math.floor(math.log10(abs(rounded)))
    return f"{rounded:.{max(first - place, 0)}e}"


def caveat(values: Iterable[object], scale: float = 0.0) -> str:
    """Empty if every digit that is shown of these stands."""

    def units(value: Estimate) -> float:
        return value.error / 10.0 ** _last_place(value, scale)

    worst = max((x for x in values if isinstance(x, Estimate)), key=units, default=Estimate(0))
    if units(worst) <= _UNITS:
        return ""
    error = float(f"{worst.error:.1g}")
    return f"(Sampling leaves the last digits rough: at worst {shown(worst, scale)} ± {error:g}.)"


def frame(columns: Columns, errors: bool) -> "pandas.DataFrame":
    """The first column is the index. The `errors` come last, each named after its column."""
    import pandas

    (name, labels), *rest = columns.items()
    body = dict(rest)
    for key, column in rest:
        if any(isinstance(x, Estimate) for x in column):
            body[key] = np.array(column, dtype=float)
            if errors:
                body[f"{key}_error"] = [getattr(x, "error", math.nan) for x in column]
    return pandas.DataFrame(body, index=pandas.Index(labels, name=name, tupleize_cols=False))


class PrintedTable(NamedTuple):
    heading: str
    #: All text. The first column is the index, and its header is the name of the columns.
    cells: "pandas.DataFrame"
    footer: str


def printed_table(
    columns: Columns, heading: str, headers: dict[str, str], whole: bool, scale: float = 0.0
) -> PrintedTable:
    import pandas

    values = list(zip(*(columns[name] for name in headers), strict=True))
    kept = values if whole or len(values) <= _MOST_ROWS else values[: _MOST_ROWS - 1]
    rows = [[shown(cell, scale) for cell in row] for row in kept]
    if len(kept) < len(values):
        rows.append([f"({len(values) - len(kept)} more)"] + [""] * (len(headers) - 1))
    first, *others = headers.values()
    cells = pandas.DataFrame(rows).set_index(0).rename_axis(None)
    cells.columns = pandas.Index(others, name=first)
    return PrintedTable(heading, cells, caveat(sum(kept, ()), scale))


def printed(part: str | PrintedTable) -> str:
    import pandas

    if isinstance(part, str):
        return part
    widths = [len(header) + 1 for header in part.cells.columns]  # so that the headers are two spaces apart
    with pandas.option_context("display.unicode.east_asian_width", True):
        lines = map(str.rstrip, part.cells.to_string(col_space=widths).splitlines())
    return "\n".join([part.heading, *lines, part.footer]).strip("\n")


def as_html(part: str | PrintedTable) -> str:
    if isinstance(part, str):
        return part and "<p>" + html.escape(part).replace("\n", "<br>") + "</p>"
    return as_html(part.heading) + part.cells.to_html(border=0, bold_rows=False) + as_html(part.footer)
