"""A text file or a workbook as a grid of text. Most cells repeat another, so each text is held once."""

import csv
import io
import itertools
import os
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.arrays import Integers
from .questions import flag, question
from .workbook import SUFFIXES, sheet_rows

File = str | os.PathLike[str]

MOST_BYTES = 64 * 10**6  # since the whole file is held in memory
SAMPLE = 200  # rows that show the shape of a table
_SEPARATORS = "\t;,|"  # the first wins a tie, since a comma may be a decimal mark too
_ENCODINGS = {
    flag("encoding", "cp1252"): "Excel's CSV in Western Europe and the Americas",
    flag("encoding", "utf-16"): "Excel's Unicode text",
}


class Grid(NamedTuple):
    #: The cells are `texts[codes]`, and the code of an empty one is 0.
    texts: np.ndarray
    codes: np.ndarray
    #: How many cells the file has in each row.
    lengths: Integers
    #: Empty for a workbook.
    separator: str
    #: Whether the file has a quotation mark anywhere.
    quoted: bool


def _tidy(cell: str) -> str:
    """Without the differences that nobody can see."""
    return " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", cell)).split())


def _decoded(path: File, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        cause = f'this is not {encoding.upper()} text ({error}). Save it as "CSV UTF-8", or name its encoding'
        raise question(path, cause, _ENCODINGS) from error


def _separator(text: str) -> str:
    """The one that gives the most lines the same number of cells. Spaces must give over twice as many."""
    lines = itertools.islice(io.StringIO(text, newline=""), SAMPLE)
    unquoted = [re.sub(" +", " ", re.sub('"[^"]*"', "x", line)).strip(" \r\n") for line in lines]

    def agreeing_lines(separator: str) -> int:
        return max(
            Counter(line.count(separator) for line in unquoted if separator in line).values(), default=0
        )

    best = max(_SEPARATORS, key=agreeing_lines)
    return best if 2 * agreeing_lines(best) >= agreeing_lines(" ") else " "


def read_grid(
    path: File, sheet: str | int | None, encoding: str | None, decimal: str, most_rows: float
) -> Grid:
    with Path(path).open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise question(path, f"the limit for a file is {MOST_BYTES // 10**6} MB")
    if Path(path).suffix.lower() in SUFFIXES:
        text = separator = ""
        lines: Iterable[list[str]] = sheet_rows(path, content, sheet, decimal)
    elif sheet is None:
        text = _decoded(path, content, encoding or "utf-8")
        separator = _separator(text)
        lines = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
        )
    else:
        raise question(path, f"only a workbook ({', '.join(SUFFIXES)}) has sheets")

    known = defaultdict(itertools.count(1).__next__, {"": 0})  # a new text gets the next code
    code_of = cache(lambda cell: known[_tidy(cell)])
    lengths, cells = array("i"), array("i")
    filled_rows = 0
    try:
        for line in lines:
            lengths.append(len(line))
            cells.extend(map(code_of, line))
            filled_rows += any(line)
            if filled_rows > most_rows + SAMPLE:  # with room for titles and notes
                raise question(path, f"it has more rows than the limit of {most_rows:,}")
    except csv.Error as error:
        cause = f"a quotation mark is misplaced or never closed ({error})"
        raise question(f"{path}, row {len(lengths) + 1}", cause) from error
    width = max(lengths, default=0)
    if len(lengths) * width > MOST_BYTES:  # an even table has no more cells than bytes
        raise question(path, f"row {lengths.index(width) + 1} has {width:,} cells, far more than the others")

    codes = np.zeros((len(lengths), width), dtype=np.int32)
    codes[np.arange(width) < np.c_[lengths]] = cells  # so short rows end in empty cells
    return Grid(np.array(list(known), dtype=object), codes, np.array(lengths), separator, '"' in text)
