"""One sheet of a workbook, as rows of text.

A sheet is laid out in memory up to its farthest cell, so one stray cell can cost gigabytes. Its extent is
therefore read from the XML first. A sheet of the old binary format has 17 million cells at most.
"""

import io
import re
import zipfile
from collections.abc import Iterator

from .questions import flag, question

SUFFIXES = ".xlsx", ".xlsm", ".xls", ".ods"
_MOST_CELLS = 12e6  # of a sheet, empty ones included
_MOST_XML = 4e8  # bytes


def _xlsx_extent(xml: bytes) -> tuple[int, int]:
    """From the cells' names, such as AB12. A tag that closes itself is an empty cell, and A0 is none."""
    filled = re.findall(rb' r="([A-Z]+\d+)"[^>]*(?<!/)>', xml) or [b"A0"]
    letters = max({name.rstrip(b"0123456789") for name in filled}, key=lambda name: (len(name), name))
    width = sum(26**k * (letter - ord("@")) for k, letter in enumerate(reversed(letters)))
    return int(re.sub(rb"\D", b"", filled[-1])), width


def _ods_extent(xml: bytes) -> tuple[int, int]:
    """By counting rows and cells, each of which may say that it is repeated. A merged cell covers others."""
    row = column = height = width = 0
    for tag, attributes in re.findall(rb"<table:(?:covered-)?table-(row|cell)(?![-\w])([^>]*)>", xml):
        repeats = re.search(rb'-repeated="(\d+)"', attributes)
        step = int(repeats[1]) if repeats else 1
        row, column = (row + step, 0) if tag == b"row" else (row, column + step)
        if b"value-type" in attributes:
            height, width = row, max(width, column)
    return height, width


def _require_compact(path: object, archive: zipfile.ZipFile) -> None:
    if sum(part.file_size for part in archive.infolist()) > _MOST_XML:
        raise question(path, "this workbook is too large; save the one sheet that you need as CSV")
    for part in archive.namelist():
        if part == "content.xml" or part.startswith("xl/worksheets/"):
            extent = _ods_extent if part == "content.xml" else _xlsx_extent
            sheets = archive.read(part).split(b"<table:table ")  # only ODS has several in one part
            for height, width in map(extent, sheets):
                if height * width > _MOST_CELLS:
                    raise question(
                        path,
                        f"a sheet reaches to row {height:,} and column {width:,}, and the limit is "
                        f"{_MOST_CELLS:,.0f} cells. Delete any stray far cell, which Ctrl+End finds, or save "
                        "the table as CSV",
                    )


def _text(cell: object, decimal: str) -> str:
    """A number has a spreadsheet's 15 digits. 1.125 gets a 0, so as not to look like thousands."""
    if not isinstance(cell, float):
        return str(cell)
    return re.sub(r"(\.\d\d\d)$", r"\g<1>0", f"{cell:.15g}").replace(".", decimal)


def sheet_rows(path: object, content: bytes, sheet: str | int | None, decimal: str) -> Iterator[list[str]]:
    """Of the sheet with that name, or else that number from 0. By default, of the only one with cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _require_compact(path, zipfile.ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        filled = [name for name in names if book.get_sheet_by_name(name).height] or names
        known = {str(k): name for k, name in enumerate(names)} | {name: name for name in names}
        only = filled[0] if len(filled) == 1 else None
        name = only if sheet is None else known.get(str(sheet))
        if name is None:
            cause = "it has several sheets" if sheet is None else f"it has no sheet {sheet!r}"
            raise question(path, cause, {flag("sheet", name): "reads that one" for name in filled})
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise question(path, f"this is not a workbook that can be opened ({error})") from error
    return ([_text(cell, decimal) for cell in row] for row in rows)
