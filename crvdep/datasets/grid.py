"""A user's file as rows of text, and the row among them that names the columns."""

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

from .numerals import Exact, is_number
from .questions import Reading, flag, question

MOST_BYTES = 64 * 10**6
File = str | os.PathLike[str]
_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"
_SEPARATORS = "\t;,|"  # the first wins a tie, since a comma may be a decimal mark too
_SAMPLE = 200  # rows that show the shape of a table


class Grid(NamedTuple):
    """Each row's cells, by the number that a spreadsheet gives the row. A blank line of text is no row."""

    rows: dict[int, list[str]]
    separator: str | None


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).replace("\u200b", "").replace("\ufeff", "").split())


def _separator(text: str) -> str:
    """The one that gives the most lines the same number of cells. Spaces serve only where no other does."""
    lines = itertools.islice(io.StringIO(text, newline=""), _SAMPLE)
    unquoted = [re.sub('"[^"]*"', "x", line).strip(" \r\n") for line in lines]

    def agreeing(separator: str) -> int:
        gap = " +" if separator == " " else re.escape(separator)
        widths = Counter(len(re.findall(gap, line)) for line in unquoted if separator in line)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreeing)
    return best if 2 * agreeing(best) >= agreeing(" ") else " "


def _from_text(path: File, content: bytes, encoding: str) -> Grid:
    try:
        text = content.decode(encoding)
    except LookupError as error:
        raise ValueError(
            f"encoding must be one that Python knows, such as cp1252, got {encoding!r}"
        ) from error
    except UnicodeError as error:
        readings = [
            Reading(flag("encoding", "cp1252"), "Excel's CSV in Western Europe and the Americas"),
            Reading(flag("encoding", "utf-16"), "Excel's Unicode text"),
        ]
        name = encoding.removesuffix("-sig").upper()
        cause = f'this is not {name} text. Save it as "CSV UTF-8", or name its encoding'
        raise question(str(path), cause, readings) from error
    rows: dict[int, list[str]] = {}
    number, tidy = 0, cache(_tidy)
    try:
        separator = _separator(text)
        lines = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
        )
        for number, row in enumerate(lines, 1):
            if row:
                rows[number] = list(map(tidy, row))
    except csv.Error as error:
        raise ValueError(
            f"{path}, row {number + 1}: a quotation mark is misplaced or never closed ({error})"
        ) from error
    return Grid(rows, separator)


def _as_text(cell: object) -> str:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return _tidy(str(cell))
    return Exact(f"{cell:.15g}")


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
    names = list(frames)
    filled = [name for name in names if frames[name].size] or names
    if sheet is None and len(filled) == 1:
        sheet = filled[0]
    elif sheet not in names and str(sheet).isdigit() and int(str(sheet)) < len(names):
        sheet = names[int(str(sheet))]
    if sheet not in names:
        cause = "it has several sheets" if sheet is None else f"it has no sheet {sheet!r}"
        raise question(str(path), cause, [Reading(flag("sheet", name), "") for name in filled])
    return Grid({k: list(map(_as_text, row)) for k, row in enumerate(frames[sheet].to_numpy(), 1)}, None)


def read_grid(path: File, sheet: str | int | None, encoding: str | None) -> Grid:
    with Path(path).open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise ValueError(f"{path}: the limit for a file is {MOST_BYTES // 10**6} MB")
    if Path(path).suffix.lower() in _WORKBOOKS:
        return _from_workbook(path, content, sheet)
    if sheet is not None:
        raise ValueError(f"{path}: only a workbook ({', '.join(_WORKBOOKS)}) has sheets")
    return _from_text(path, content, encoding or "utf-8-sig")


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def header_row(rows: dict[int, list[str]]) -> int:
    """The first row that is about as wide as the table. Above it may stand titles and comments."""
    numbers = [number for number, row in rows.items() if any(row)][:_SAMPLE]
    usual, _ = Counter(
        (len(rows[number]), _filled(rows[number])) for number in reversed(numbers)
    ).most_common(1)[0]
    length, width = usual
    for number, following in itertools.pairwise(numbers):
        row, below = rows[number], rows[following]
        comment = row[0].startswith("#") and _filled(row) < width
        narrow = _filled(row) + (not row[0]) <= max(width / 2, min(width - 1, 1))
        # R leaves out the name above its row names. A title with a comma looks the same, but has names below.
        outdone = _filled(row) < _filled(below) and not any(map(is_number, below))
        if not (comment or narrow or outdone):
            return number
    return numbers[0] if length == 1 else numbers[-1]
