"""A fit as text and as HTML, with only the digits that its errors leave standing."""

import html
import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.estimate import Estimate
from .study import Columns

if TYPE_CHECKING:
    import pandas

LABELS = {"talk": "WID (talk)", "published": "I (published)"}
_UNITS = 2  # the error that the last digit may have, in its own units
_MOST_DIGITS = 4  # more would only crowd a table


def _plain(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _rounded(value: float, place: int) -> str:
    """To a multiple of 10^place."""
    return f"{round(value, -place) + 0.0:.{max(-place, 0)}f}"  # adding 0 turns −0 into 0


def shown(value: object, decimals: int | None = None) -> str:
    """An estimate to at most four digits, or else to so many `decimals`; fewer if its error is large.

    Where no digit stands, the error is shown too.
    """
    if not isinstance(value, Estimate):
        return _plain(value)
    if value == 0 == value.error:
        return f"{0:.{decimals or 0}f}"
    first_place = math.floor(math.log10(max(abs(value), value.error)))
    finest_place = first_place + 1 - _MOST_DIGITS if decimals is None else -decimals
    last_place = max(math.ceil(math.log10(value.error / _UNITS + 1e-300)), finest_place)
    needs_exponent = decimals is None and not -5 < first_place < 7
    # With `decimals` the scale is known, as for a weight, and 0.0 says that it is small.
    coarsest_place = first_place if decimals is None else max(first_place, -1)
    if last_place > coarsest_place:
        pair = value, value.error
        return " ± ".join(f"{x:.0e}" if needs_exponent else _rounded(x, first_place) for x in pair)
    if needs_exponent:
        return f"{round(value, -last_place) + 0.0:.{first_place - last_place}e}"
    return _rounded(value, last_place)


def frame(columns: Columns, errors: bool) -> "pandas.DataFrame":
    """The first column is the index. The `errors` come last, each named after its column."""
    import pandas

    (name, labels), *rest = columns.items()
    computed = {key: column for key, column in rest if any(isinstance(x, Estimate) for x in column)}
    body = dict(rest) | {key: np.array(own, dtype=float) for key, own in computed.items()}
    if errors:
        body |= {
            f"{key}_error": [getattr(x, "error", math.nan) for x in own] for key, own in computed.items()
        }
    return pandas.DataFrame(body, index=pandas.Index(labels, name=name, tupleize_cols=False))


class PrintedTable(NamedTuple):
    heading: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def _width(text: str) -> int:
    """In a terminal, where a Chinese character takes two places and an accent none."""
    letters = [letter for letter in text if unicodedata.category(letter) != "Mn"]
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in letters)


def as_text(parts: Sequence[str | PrintedTable]) -> str:
    def laid_out(table: PrintedTable) -> str:
        cells = [table.header, *table.rows]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        lines = []
        for row in cells:
            pads = [" " * (width - _width(cell)) for width, cell in zip(widths, row, strict=True)]
            flush_left = row[0] + pads[0]
            flush_right = [pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True)]
            lines.append("  ".join([flush_left, *flush_right]).rstrip())
        return "\n".join([table.heading, *lines]).lstrip("\n")

    return "\n\n".join(part if isinstance(part, str) else laid_out(part) for part in parts)


def as_html(parts: Sequence[str | PrintedTable]) -> str:
    import pandas

    def paragraph(text: str) -> str:
        return "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"

    def laid_out(table: PrintedTable) -> str:
        with pandas.option_context("display.max_colwidth", None):
            cells = pandas.DataFrame(table.rows, columns=table.header).to_html(index=False, border=0)
        return paragraph(table.heading) + cells

    body = "".join(paragraph(part) if isinstance(part, str) else laid_out(part) for part in parts)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # a $ in a label is text
