"""Where the table lies in a file: below its titles and above its notes, in the rows that the user wants."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Literal, TypedDict

import numpy as np

from ..core.arguments import Range
from ..core.arrays import Booleans, Integers
from . import numerals
from .grid import SAMPLE, File, Grid, read_grid
from .names import Names, listed, several
from .questions import question
from .sheet import IGNORED, UNNAMED, Column, Sheet


class Layout(TypedDict, total=False):
    where: Mapping[str, Names] | None
    ignore: Names | None
    header: int | Literal["infer"] | None
    sheet: str | int | None
    encoding: str | None
    decimal: str | None
    thousands: str | None


def _inferred_header(grid: Grid, filled: Integers, is_number: Booleans) -> int:
    """The first row that is about as wide as the table. Above it may stand titles and comments."""
    places = np.flatnonzero(filled)[:SAMPLE]
    [(width, _)] = Counter(filled[places[::-1]]).most_common(1)  # from the bottom: the data win a tie
    for place, below in itertools.pairwise(places):
        first = grid.texts[grid.codes[place, 0]]
        comment = first.startswith("#") and filled[place] < width
        names = filled[place] + (not first)  # a header may leave its corner empty
        narrow = names <= width / 2 or names == 1 < width
        # R leaves out the name above its row names. A title with a comma looks the same, but has names below.
        names_below = filled[place] < filled[below] and not is_number[grid.codes[below]].any()
        if not (comment or narrow or names_below):
            return place
    return places[0]


def _body(grid: Grid, filled: Integers, top: int) -> Integers:
    """The rows below `top`, without notes at the end. Those have one cell, and a gap or a # before it."""
    body = top + 1 + np.flatnonzero(filled[top + 1 :])
    tail = body[body > np.max(body[filled[body] > 1], initial=top)]
    if 0 < len(tail) < len(body):
        note = tail[0]
        if not filled[note - 1] or grid.texts[grid.codes[note, 0]].startswith("#"):
            return body[body < note]
    return body


def _names(path: File, grid: Grid, top: int, body: Integers) -> list[str]:
    if top < 0:
        return [str(k) for k in range(grid.codes.shape[1])]
    names = grid.texts[grid.codes[top]].tolist()
    length = grid.lengths[top]
    too_long = grid.codes[body, length:].any(axis=1)
    if not too_long.any():
        return names
    if np.all(grid.lengths[body] == length + 1) and (grid.quoted or grid.separator != ","):
        return ["", *names[:-1]]  # R's write.table has no name above its row names
    raise question(
        f"{path}, row {body[too_long][0] + 1}",
        f"it has more cells than row {top + 1} has names. If a number or a name has "
        f"{grid.separator!r} in it, as with decimal commas, save the file with another separator. Or else "
        "give every column a name",
    )


def rows_with(column: Column, wanted: Names, fold: bool = False) -> Booleans:
    """Those with a wanted text; or where there are none, those that spell the same number."""

    def spelling(text: str) -> str:
        return re.sub(r"(?<=\d)[.,]0\b0*$", "", text.casefold() if fold else text)

    levels = column.levels
    found = np.zeros(len(column.codes), dtype=bool)
    for text in several(wanted):
        rows = np.isin(column.cells, [level for level in levels if spelling(level) == spelling(text)])
        if not rows.any():
            rows = column.numbers == np.fmax(*(numerals.values([text], mark)[0] for mark in ".,"))
        if text and not rows.any():
            raise column.ask(f"no row has {text!r}; the values are {listed(levels)}")
        found |= rows
    return found


def _keep_rows(table: Sheet, where: Mapping[str, Names]) -> None:
    kept = np.ones(table.size, dtype=bool)
    for key, wanted in where.items():
        name = str(key).removesuffix("!")
        (column,) = table.named("where", name)
        kept &= rows_with(column, wanted) == (name == str(key))
        column.explained |= name == str(key) and len(several(wanted)) == 1
    if not kept.any():
        raise table.ask("no row meets all the conditions of where")
    table.keep(kept)


def read_sheet(
    path: File,
    most_rows: int,
    /,
    *,
    where: Mapping[str, Names] | None = None,
    ignore: Names | None = None,
    header: int | Literal["infer"] | None = "infer",
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
) -> Sheet:
    """Every cell as text, so that NA and 007 stay names. Empty rows and columns are left out."""
    marks = numerals.decimal_marks(decimal, thousands)
    grid = read_grid(path, sheet, encoding, marks[0], math.inf if where else most_rows)
    filled = np.count_nonzero(grid.codes, axis=1)
    if not filled.any():
        raise question(path, "it is empty")
    values = np.array([numerals.values(grid.texts, mark, thousands) for mark in marks])
    if header == "infer":
        top = _inferred_header(grid, filled, np.isfinite(values).any(axis=0))
    else:
        lines = np.flatnonzero(grid.lengths)
        top = -1 if header is None else lines[Range(0, len(lines) - 1).integer("header", header)]
    body = _body(grid, filled, top)
    if not len(body):
        raise question(path, "the table needs a row of names, and data below it")

    around = np.r_[grid.codes[: max(top, 0)], grid.codes[body[-1] + 1 :]]
    notes = " ".join(grid.texts[around[around > 0]])
    table = Sheet(path, grid.texts, values, body + 1, top + 1, grid.separator, notes, "" in several(ignore))
    for name, codes in zip(_names(path, grid, top, body), grid.codes[body].T, strict=True):
        if name or codes.any():
            table.columns.append(Column(table, name or f"{UNNAMED}{len(table.columns)}", codes))

    first = table.columns[0]
    counted = table.size > 1 and any(np.array_equal(first.numbers, k + np.arange(table.size)) for k in (0, 1))
    first.explained = counted or first.header.startswith(UNNAMED)
    for name in filter(None, several(ignore)):
        for column in table.named("ignore", name, most=math.inf):
            column.role = IGNORED
    _keep_rows(table, where or {})
    return table
