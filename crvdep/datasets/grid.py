"""A text file or a workbook as a grid of text. Most cells repeat another, so each text is held once."""

import codecs
import csv
import io
import itertools
import os
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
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


class Grid(NamedTuple):
    #: The cells are `texts[codes]`, and the code of an empty one is 0.
    texts: np.ndarray
    codes: np.ndarray
    #: The number that a spreadsheet gives to each row, and how many cells the file has in it.
    rows: Integers
    lengths: Integers
    #: Empty for a workbook.
    separator: str
    quoted: bool


def _tidy(cell: str) -> str:
    """Without the differences that nobody can see."""
    return " ".join(re.sub("[\0\u200b\ufeff]", "", unicodedata.normalize("NFC", cell)).split())


def _decoded(path: File, content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError as error:
        raise ValueError(
            f"encoding must be one that Python knows, such as cp1252, got {encoding!r}"
        ) from error
    except UnicodeError as error:
        likely = {flag("encoding", "cp1252"): "Excel's CSV in Western Europe and the Americas"}
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            likely = {flag("encoding", "utf-16"): "Excel's Unicode text"}
        cause = f'this is not {encoding.upper()} text. Save it as "CSV UTF-8", or name its encoding'
        raise question(path, cause, likely) from error


def _separator(text: str) -> str:
    """The one that gives the most lines the same number of cells. Spaces serve only where no other does."""
    lines = itertools.islice(io.StringIO(text, newline=""), SAMPLE)
    unquoted = [re.sub(" +", " ", re.sub('"[^"]*"', "x", line)).strip(" \r\n") for line in lines]

    def agreeing_lines(separator: str) -> int:
        return max(
            Counter(line.count(separator) for line in unquoted if separator in line).values(), default=0
        )

    best = max(_SEPARATORS, key=agreeing_lines)
    return best if 2 * agreeing_lines(best) >= agreeing_lines(" ") else " "


def _text_rows(path: File, text: str, separator: str) -> Iterator[list[str]]:
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    last = 0
    try:
        for line in lines:
            last = lines.line_num
            yield line
    except csv.Error as error:
        cause = f"a quotation mark is misplaced or never closed ({error})"
        raise question(f"{path}, row {last + 1}", cause) from error


def read_grid(
    path: File, sheet: str | int | None, encoding: str | None, decimal: str, most_rows: int
) -> Grid:
    import pandas

    with Path(path).open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise question(path, f"the limit for a file is {MOST_BYTES // 10**6} MB")
    if Path(path).suffix.lower() in SUFFIXES:
        text = separator = ""
        lines = sheet_rows(path, content, sheet, decimal)
    elif sheet is None:
        text = _decoded(path, content, encoding or "utf-8").removeprefix("\ufeff")
        separator = _separator(text)
        lines = _text_rows(path, text, separator)
    else:
        raise question(path, f"only a workbook ({', '.join(SUFFIXES)}) has sheets")

    code_of = defaultdict(itertools.count(1).__next__, {"": 0})
    rows, lengths, cells = array("i"), array("i"), array("i")
    for number, line in enumerate(lines, 1):
        if any(line) or (line and number <= SAMPLE):
            rows.append(number)
            lengths.append(len(line))
            cells.extend(map(code_of.__getitem__, line))
            if len(rows) > most_rows + SAMPLE:
                raise question(path, f"it has more rows than the limit of {most_rows:,}")
    width = max(lengths, default=0)
    if len(rows) * width > MOST_BYTES:
        raise question(
            path, f"row {rows[lengths.index(width)]} has {width:,} cells, far more than the others"
        )

    tidy_code, texts = pandas.factorize(np.array(list(map(_tidy, code_of)), dtype=object))
    codes = np.zeros((len(rows), width), dtype=np.int32)
    codes[np.arange(width) < np.array(lengths)[:, None]] = tidy_code[cells]
    return Grid(texts, codes, np.array(rows), np.array(lengths), separator, '"' in text)
