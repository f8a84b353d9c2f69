"""Where the table lies in a file: below its titles and above its notes, in the rows that the user wants."""

import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Literal, TypedDict

import numpy as np

from ..core.arguments import Range
from .grid import SAMPLE, File, NumberedRows, read_grid
from .names import Names, listed, same_code, several
from .numerals import is_number, possible_marks
from .sheet import UNNAMED, Sheet, Text


class Layout(TypedDict, total=False):
    where: Mapping[str, Names] | None
    ignore: Names | None
    header: int | Literal["infer"] | None
    sheet: str | int | None
    encoding: str | None
    decimal: str | None
    thousands: str | None


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_title(row: list[str], below: list[str], width: int) -> bool:
    """Whether a row stands above a table whose rows have `width` filled cells."""
    comment = row[0].startswith("#") and _filled(row) < width
    names = _filled(row) + (not row[0])  # a header may leave its corner empty
    narrow = names <= width / 2 or (names == 1 and width > 1)
    # R leaves out the name above its row names. A title with a comma looks the same, but has names below.
    names_below = _filled(row) < _filled(below) and not any(map(is_number, below))
    return comment or narrow or names_below


def _inferred_header(rows: NumberedRows) -> int:
    """The first row that is about as wide as the table. Above it may stand titles and comments."""
    numbers = [number for number, row in rows.items() if any(row)][:SAMPLE]
    # From the bottom, so that the data win a tie with the titles.
    shapes = Counter((len(rows[number]), _filled(rows[number])) for number in reversed(numbers))
    (length, width), _ = shapes.most_common(1)[0]
    for number, following in itertools.pairwise(numbers):
        if not _is_title(rows[number], rows[following], width):
            return number
    return numbers[0] if length == 1 else numbers[-1]


def _header_row(rows: NumberedRows, header: int | Literal["infer"] | None) -> int | None:
    if header is None:
        return None
    if header == "infer":
        return _inferred_header(rows)
    position = Range(0, len(rows) - 1).integer("header", header)
    return list(rows)[position]


def _without_footnotes(body: NumberedRows) -> NumberedRows:
    """Notes below the table have one cell, and stand apart from it or start with #."""
    wide_rows = [number for number, row in body.items() if _filled(row) > 1]
    if not wide_rows:
        return body
    last = wide_rows[-1]
    below = [number for number in body if number > last]
    if below and (below[0] > last + 1 or body[below[0]][0].startswith("#")):
        return {number: row for number, row in body.items() if number <= last}
    return body


def _rectangle(names: list[str] | None, body: list[list[str]]) -> tuple[list[str], Text]:
    """The headers and the cells. Short rows are padded, and empty columns with no name are left out."""
    lengths = {len(row) for row in body}
    if names is None:
        names = [str(k) for k in range(max(lengths))]
    if lengths == {len(names) + 1} and any(row[-1] for row in body):
        names = ["", *names]  # R's write.table has no name above its row names
    width = max(*lengths, len(names))
    names = names + [""] * (width - len(names))
    cells = np.full((len(body), width), "", dtype=object)
    for line, row in zip(cells, body, strict=True):
        line[: len(row)] = row

    has_cells = (cells != "").any(axis=0)
    kept = [k for k in range(width) if names[k] or has_cells[k]]
    headers = [str(names[k]) or f"{UNNAMED}{column}" for column, k in enumerate(kept)]
    return headers, cells[:, kept]


def _matching_values(sheet: Sheet, column: int, wanted: Names) -> set[str]:
    """The cells with a wanted text; or where there are none, those that spell the same number."""
    present = sheet.distinct(column)
    matching: set[str] = set()
    for text in several(wanted):
        matches = [text] if text in present else [cell for cell in present if same_code(cell, text)]
        if text and not matches:
            sheet.refuse(f"no row has {text!r}; the values are {listed(present)}", column)
        matching.update(matches)
    return matching


def _keep_rows(sheet: Sheet, where: Mapping[str, Names]) -> None:
    kept = np.ones(sheet.size, dtype=bool)
    for key, wanted in where.items():
        name = str(key)
        negated = name.endswith("!") and name not in sheet.headers
        column = sheet.column_named("where", name[:-1] if negated else name)
        values = _matching_values(sheet, column, wanted)
        matches = np.array([cell in values for cell in sheet.texts(column)])
        kept &= ~matches if negated else matches
        sheet.where_columns.add(column)
        sheet.where_values |= values
    if not kept.any():
        sheet.refuse("no row meets all the conditions of where")
    sheet.cells = sheet.cells[kept]
    sheet.rows = sheet.rows[kept]


def _refuse_a_heading(sheet: Sheet) -> None:
    if len(sheet.headers) <= 2:  # then a row with one cell has just one gap
        return
    filled = sheet.cells != ""
    first_cell_only = filled[:, 0] & (filled.sum(axis=1) == 1)
    if first_cell_only.any():
        place = int(first_cell_only.argmax())
        drop = sheet.to_drop(0, sheet.cells[place, 0])
        sheet.ask("it has one cell, as a note or a heading would", [drop], place=place)


def _refuse_unnamed_numbers(sheet: Sheet) -> None:
    """Only row names go without a header. Elsewhere, a stray separator may have shifted the row."""
    for column in sheet.free():
        if column > 0 and sheet.is_unnamed(column) and sheet.has_numbers(column):
            place = int(np.isfinite(sheet.rough(column)).argmax())
            text = sheet.cells[place, column]
            cause = f"{text} stands in a column that has no name in row {sheet.header_row}"
            sheet.ask(cause, [sheet.to_ignore([column], "passes over that column")], place=place)


def read_sheet(
    path: File,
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
    marks = possible_marks(decimal, thousands)
    rows, separator = read_grid(path, sheet, encoding)
    if not any(map(any, rows.values())):
        raise ValueError(f"{path}: it is empty")

    header_row = _header_row(rows, header)
    below_header = {number: row for number, row in rows.items() if number > (header_row or 0) and any(row)}
    body = _without_footnotes(below_header)
    if not body:
        raise ValueError(f"{path}: the table needs a row of names, and data below it")
    names = None if header_row is None else rows[header_row]
    headers, cells = _rectangle(names, list(body.values()))
    notes = [" ".join(row) for number, row in rows.items() if number != header_row and number not in body]

    table = Sheet(
        name=str(path),
        headers=headers,
        cells=cells,
        rows=np.array(list(body)),
        header_row=header_row,
        separator=separator,
        marks=marks,
        size=len(body),
        notes=" ".join(notes),
        vouched="" in several(ignore),
    )
    for name in several(ignore):
        if name:
            table.ignored.update(table.columns_named("ignore", name))
    _keep_rows(table, where or {})
    _refuse_a_heading(table)
    _refuse_unnamed_numbers(table)
    return table
