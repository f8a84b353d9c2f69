"""The cells of some columns as labels, or as numbers.

Numbers are read once with a decimal point and once with a decimal comma. The marks that read more of the
cells win, and a cell such as 1,125, which the two read differently, needs evidence from the other cells.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, Booleans
from . import numerals
from .names import MISSING, quoted, two_spellings
from .questions import Reading, as_it_stands, flag
from .sheet import Sheet

_FEW_GAPS = 0.25  # of the rows. More gaps suggest that a name stands once for a block
_TWO_MARKS = re.compile(r"[.,].*[.,]")
_DECIMAL_MARKS = (
    Reading(flag("decimal", "."), "so a comma marks thousands"),
    Reading(flag("decimal", ","), "so a point marks thousands"),
)


def _refuse_missing_names(sheet: Sheet, column: int) -> None:
    gaps = np.flatnonzero(sheet.cells[:, column] == "").tolist()
    if len(gaps) > math.ceil(_FEW_GAPS * len(sheet.rows)):
        sheet.refuse("the name is missing. If it stands once for a block, fill it down", column, gaps[0])
    if gaps:
        sheet.ask("the name is missing", [sheet.to_drop(column, "")], column, gaps[0])


def _refuse_two_spellings(sheet: Sheet, column: int, labels: list[str]) -> None:
    spellings = two_spellings(labels)
    if spellings is None or sheet.vouched:
        return
    first, second = spellings
    row = sheet.rows[labels.index(first)]
    cause = f"{second!r} differs from {first!r} in row {row} only by case or form; spell them alike"
    sheet.ask(cause, [as_it_stands("they are two")], column, labels.index(second))


def read_labels(sheet: Sheet, columns: Sequence[int]) -> list[str]:
    """Names, as text. Those of several columns are joined."""
    for column in columns:
        _refuse_missing_names(sheet, column)
    labels = [" ".join(parts) for parts in sheet.cells[:, columns].tolist()]
    if "NA" in labels:
        remedy = sheet.to_drop(columns[0], "NA").flags
        sheet.remarks.append(f"'NA' is read as a name; {remedy} leaves its rows out.")
    _refuse_two_spellings(sheet, columns[0], labels)
    return labels


def row_numbers(sheet: Sheet) -> list[str]:
    """Labels for a table that has none."""
    return [str(place + 1) for place in range(len(sheet.rows))]


class _DistinctTexts:
    """Each text of some columns once, so that it is read once. Row by row, the cells are `texts[codes]`."""

    def __init__(self, sheet: Sheet, columns: Sequence[int]) -> None:
        import pandas

        self.sheet = sheet
        self.columns = columns
        cells = sheet.cells[:, columns].ravel()
        # In a workbook the number 1.125 and the text 1.125 are equal, yet only the text has two readings.
        if sheet.separator is None and len({type(cell) for cell in cells}) > 1:
            self.codes = np.arange(cells.size)
            self.texts = cells
        else:
            self.codes, self.texts = pandas.factorize(cells)

    def refuse(self, faulty: Booleans, cause: str, readings: Sequence[Reading] = ()) -> None:
        """Stop at the first cell whose text is faulty, if there is one. Its text fills the {} of `cause`."""
        if not faulty.any():
            return
        first = int(faulty[self.codes].argmax())
        place, k = divmod(first, len(self.columns))
        column = self.columns[k]
        text = self.sheet.cells[place, column]
        self.sheet.ask(cause.format(quoted(text)), readings or self._ways_round(column, place), column, place)

    def _ways_round(self, column: int, place: int) -> list[Reading]:
        row = self.sheet.cells[place]
        readings = []
        if row[column] in MISSING or not any(map(numerals.is_number, row)):
            readings.append(self.sheet.to_drop(column, row[column]))
        if len(self.columns) > 1:
            readings.append(self.sheet.to_ignore([column], "passes over the column"))
        return readings


def _ambiguous(cells: _DistinctTexts, best: Array, rival: Array, whole: bool) -> Booleans:
    """The texts that the rival marks read as other numbers, where nothing shows that those are wrong."""
    rival_fails = np.isnan(rival)
    differs = np.isfinite(rival) & (best != rival)
    reads_thousands = differs & (np.abs(best) > np.abs(rival))
    if rival_fails.any() and not reads_thousands.any():
        return np.zeros_like(differs)
    # Thousands are taken on trust only beside a number that has no other reading, such as 1,250.5.
    if any(_TWO_MARKS.search(text) for text in cells.texts[rival_fails]):
        return np.zeros_like(differs)
    if whole or cells.sheet.separator == ";":
        return differs
    # 1.125 is a fraction wherever commas or tabs part the cells, and a fraction can be meant.
    no_comma = np.array(["," not in text for text in cells.texts])
    fraction = no_comma & (np.abs(best) < np.abs(rival))
    return differs & ~fraction


def read_numbers(sheet: Sheet, columns: Sequence[int], *, whole: bool = False, signed: bool = False) -> Array:
    """Numbers, from 0 up unless `signed`, with a column for each. One decimal mark serves them all."""
    cells = _DistinctTexts(sheet, columns)
    advice = "; write 0 if none were seen" if whole else ""
    cells.refuse(cells.texts == "", f"the cell is empty{advice}")

    by_marks = [np.array([numerals.value(text, marks) for text in cells.texts]) for marks in sheet.marks]
    unreadable = np.logical_and.reduce(~np.isfinite(by_marks))
    cause = "{} is not a number with these marks" if len(by_marks) == 1 else "{} is not a number"
    cells.refuse(unreadable, cause)

    by_marks.sort(key=lambda values: np.isnan(values).sum())
    values = by_marks[0]
    cells.refuse(np.isnan(values), "{} has another decimal mark than the rest")
    ambiguous = _ambiguous(cells, values, by_marks[-1], whole)
    cells.refuse(ambiguous, "{} may have a mark for thousands or for decimals", _DECIMAL_MARKS)

    cells.refuse((values < 0) & (not signed), "{} is negative")
    if whole:
        cells.refuse(values % 1 != 0, "{} is not a whole number, so it is not a count")
    return values[cells.codes].reshape(len(sheet.rows), len(columns))


def read_column(sheet: Sheet, column: int, *, whole: bool = False) -> Array:
    return read_numbers(sheet, [column], whole=whole)[:, 0]
