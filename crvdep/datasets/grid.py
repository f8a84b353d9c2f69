"""A text file or a workbook as rows of text."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .numerals import Exact
from .questions import Reading, flag, question

File = str | os.PathLike[str]
#: Each row's cells, by the number that a spreadsheet gives the row. A blank line of text is no row.
NumberedRows = dict[int, list[str]]

MOST_BYTES = 64 * 10**6  # since the whole file is held in memory, with a string for each cell
SAMPLE = 200  # rows that show the shape of a table
_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"
_SEPARATORS = "\t;,|"  # the first wins a tie, since a comma may be a decimal mark too


class Grid(NamedTuple):
    rows: NumberedRows
    separator: str | None


def _tidy(cell: str) -> str:
    """Without the differences that nobody can see."""
    composed = unicodedata.normalize("NFC", cell)
    visible = composed.replace("\u200b", "").replace("\ufeff", "")
    return " ".join(visible.split())


def _separator(text: str) -> str:
    """The one that gives the most lines the same number of cells. Spaces serve only where no other does."""
    lines = itertools.islice(io.StringIO(text, newline=""), SAMPLE)
    unquoted = [re.sub('"[^"]*"', "x", line).strip(" \r\n") for line in lines]

    def agreeing_lines(separator: str) -> int:
        gap = " +" if separator == " " else re.escape(separator)
        widths = Counter(len(re.findall(gap, line)) for line in unquoted if separator in line)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreeing_lines)
    return best if 2 * agreeing_lines(best) >= agreeing_lines(" ") else " "


def _decode(path: File, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError as error:
        message = f"encoding must be one that Python knows, such as cp1252, got {encoding!r}"
        raise ValueError(message) from error
    except UnicodeError as error:
        readings = [
            Reading(flag("encoding", "cp1252"), "Excel's CSV in Western Europe and the Americas"),
            Reading(flag("encoding", "utf-16"), "Excel's Unicode text"),
        ]
        name = encoding.removesuffix("-sig").upper()
        cause = f'this is not {name} text. Save it as "CSV UTF-8", or name its encoding'
        raise question(str(path), cause, readings) from error


def _from_text(path: File, text: str) -> Grid:
    separator = _separator(text)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    tidy = cache(_tidy)  # most cells repeat another
    rows: NumberedRows = {}
    number = 0
    try:
        for number, row in enumerate(lines, 1):
            if row:
                rows[number] = list(map(tidy, row))
    except csv.Error as error:
        message = f"{path}, row {number + 1}: a quotation mark is misplaced or never closed ({error})"
        raise ValueError(message) from error
    return Grid(rows, separator)


def _as_text(cell: object) -> str:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return _tidy(str(cell))
    return Exact(f"{cell:.15g}")  # the digits that a spreadsheet shows


def _chosen_sheet(path: File, sheet: str | int | None, sizes: dict[str, int]) -> str:
    """The sheet with that name or that number; by default, the only one that has any cells."""
    names = list(sizes)
    filled = [name for name in names if sizes[name]] or names
    if sheet is None and len(filled) == 1:
        return filled[0]
    if sheet in names:
        return str(sheet)
    if str(sheet).isdigit() and int(str(sheet)) < len(names):
        return names[int(str(sheet))]
    cause = "it has several sheets" if sheet is None else f"it has no sheet {sheet!r}"
    raise question(str(path), cause, [Reading(flag("sheet", name), "") for name in filled])


def _from_workbook(path: File, content: bytes, sheet: str | int | None) -> Grid:
    import pandas
    import python_calamine

    try:
        frames = pandas.read_excel(
            io.BytesIO(content),
            sheet_name=None,
            engine="calamine",
            header=None,
            dtype=object,
            na_filter=False,
        )
    except python_calamine.CalamineError as error:
        raise ValueError(f"{path}: this is not a workbook that can be opened ({error})") from error
    sizes = {name: frame.size for name, frame in frames.items()}
    cells = frames[_chosen_sheet(path, sheet, sizes)].to_numpy()
    rows = {number: list(map(_as_text, row)) for number, row in enumerate(cells, 1)}
    return Grid(rows, separator=None)


def read_grid(path: File, sheet: str | int | None, encoding: str | None) -> Grid:
    with Path(path).open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise ValueError(f"{path}: the limit for a file is {MOST_BYTES // 10**6} MB")
    if Path(path).suffix.lower() in _WORKBOOKS:
        return _from_workbook(path, content, sheet)
    if sheet is not None:
        raise ValueError(f"{path}: only a workbook ({', '.join(_WORKBOOKS)}) has sheets")
    return _from_text(path, _decode(path, content, encoding or "utf-8-sig"))
