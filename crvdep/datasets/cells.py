"""The cells of some columns as labels, or as numbers. Every kind of data reads its cells here."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Booleans, Integers
from .names import LIKE_A_TOTAL, MISSING, SUMMARY, listed, plain
from .questions import VOUCH, Readings, flag
from .roles import Role
from .sheet import Column, Sheet, headers, repeats

_FEW_GAPS = 0.25  # of the rows. More gaps suggest that a name stands once for a block
_DECIMAL_MARKS = {flag("decimal", "."): "so a comma marks thousands", flag("decimal", ","): "so a point does"}


class Labels(NamedTuple):
    """Names that stand down some columns, or else `across` their headers."""

    columns: Sequence[Column]
    across: bool
    #: Each name once, in the order of the file; and which of them each row has, or each header.
    names: list[str]
    codes: Integers

    def doubt(self, k: int, cause: str, unless: str, droppable: bool = True) -> None:
        """Ask about the name at place k, if the user has not vouched for it."""
        if self.columns[0].table.vouched:
            return
        at = self.codes == k
        column = self.columns[at.argmax() if self.across else 0]
        drop = column.to_be("ignore", "leaves it out") if self.across else column.to_drop(at)
        readings = (drop if droppable else {}) | {VOUCH: unless}
        raise column.ask(f"{self.names[k]!r} {cause}", readings, None if self.across else at)


def _refuse_odd_names(labels: Labels, role: str) -> None:
    first_spellings: dict[str, str] = {}
    for k, name in enumerate(labels.names):
        if name != "NA" and MISSING.fullmatch(name):  # NA is often a real name, and gets a remark
            labels.doubt(k, "marks a missing name", "it is a name")
        # Any word can be a species, so only the last of those is doubted.
        if SUMMARY.fullmatch(plain(name)) and (role != "species" or name == labels.names[-1]):
            labels.doubt(k, LIKE_A_TOTAL, "it is data")
        first = first_spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(".,;"), name)
        if first != name:
            cause = f"differs from {first!r} only by case or form, so one {role} may have two names"
            labels.doubt(k, f"{cause}; spell them alike", "they are two", droppable=False)


def _names_in(column: Column) -> np.ndarray:
    blank = column.codes == 0
    if blank.sum() > np.ceil(_FEW_GAPS * len(blank)):
        raise column.ask("the name is missing. If it stands once for a block, fill it down", at=blank)
    if blank.any():
        rows = column.table.rows_at(blank)
        cause = f"the name is missing in {rows}. Fill it in, unless that is a row of units"
        raise column.ask(cause, column.to_drop(blank))
    return column.cells


def read_labels(columns: Sequence[Column], role: Role, across: bool = False) -> Labels:
    """Names, as text. Those of several columns are joined."""
    import pandas

    table = columns[0].table
    if across:
        cells = np.array(headers(columns), dtype=object)
    else:
        cells = reduce(lambda name, part: name + " " + part, map(_names_in, columns))
    codes, names = pandas.factorize(cells)
    labels = Labels(columns, across, names.tolist(), codes)
    table.limit(role.name.removesuffix("s") + "s", len(names), role.levels)
    if across and len(names) < len(codes):
        raise columns[int(repeats(codes).argmax())].ask(f"this {role.name} has two columns; join them in one")
    _refuse_odd_names(labels, role.name)
    if "NA" in labels.names and not across:
        drop = flag("where", f"{columns[0].header}!=NA")
        table.remarks.append(f"'NA' is read as a name; {drop} leaves its rows out.")
    return labels


def numbered(table: Sheet, role: Role) -> Labels:
    """For rows that have no names."""
    table.remarks.append("No column names the rows, so they are numbered.")
    table.limit("rows", len(table.rows), role.levels)
    places = np.arange(len(table.rows))
    return Labels(table.columns[:1], False, [str(k + 1) for k in places], places)


def _not_a_number(column: Column, at: Booleans, whole: bool) -> ValueError:
    """It offers to leave out only what cannot be data."""
    text = column.first(at)
    cause = f"{listed([text])} is not a number" if text else "the cell is empty"
    # Not detected, or below the limit of detection or of quantification.
    if re.match(r"(?i)[<>≤≥]|(n\.?d|bdl|b?lo[dq])\b", text):
        return column.ask(f"{cause}, but a limit. To leave it out would bias the fit; give a value", at=at)
    if MISSING.fullmatch(text) and whole:
        return column.ask(f"{cause}; write 0 if none were seen", at=at)
    if MISSING.fullmatch(text) or re.fullmatch(rf"{re.escape(column.header)}|[(\[]\D*", text):
        return column.ask(cause, column.to_drop(at), at)  # a gap, the header again, or a unit below it
    if column.numeric < 0.5 and not re.search(r"\d", text) and len(column.table.having(column.role)) > 1:
        return column.ask(cause, at=at, unless="if the column is no data")
    return column.ask(f"{cause}; write it in digits alone, with any unit in the header", at=at)


def read_numbers(
    columns: Sequence[Column], *, whole: bool = False, signed: bool = False, gaps: bool = False
) -> Array:
    """A column for each, with NaN for `gaps`. One decimal mark serves them all.

    Each text has a value with a decimal point and one with a decimal comma. Most show which is meant. One
    such as 1,125 does not, and takes the mark that the rest of the table shows; but it is read as thousands
    only if another cell proves that use.
    """
    table = columns[0].table
    codes = np.column_stack([column.codes for column in columns])
    used = np.bincount(codes.ravel(), minlength=len(table.texts)) > 0

    def refuse(faulty: Booleans, fault: str, readings: Readings | None = None) -> None:
        """`faulty` marks texts."""
        for column in columns:
            column.refuse(faulty[column.codes], fault, readings)

    readable = np.isfinite(table.values)  # a row for the decimal point, and one for the comma
    unreadable = ~readable.any(axis=0) & ~(gaps & table.missing)
    for column in columns:
        if (at := unreadable[column.codes]).any():
            raise _not_a_number(column, at, whole)
    only = readable & ~readable[::-1]  # the texts that show each mark
    # These columns vote on the mark, or if they show none, the whole file does.
    shown_here = (only & used).any()
    votes = np.sum(only & used if shown_here else only, axis=1)
    mark = int(votes.argmax())  # a tie goes to the point
    refuse(only[1 - mark], "has another decimal mark than the rest")

    values = table.values[mark]
    doubtful = used & readable.all(axis=0) & (values != table.values[1 - mark])
    as_fraction = np.abs(values) < np.abs(table.values[1 - mark])
    # Where commas or spaces part the cells, 1.125 is a fraction. But 1.250 beside 830 was not printed as one.
    beside_integers = np.any(used & ~doubtful & (values % 1 == 0))
    padded = beside_integers and any(text.endswith("0") for text in table.texts[doubtful])
    shown_elsewhere = votes.any() or table.separator in (",", " ")
    fraction_is_meant = not whole and (shown_here or (shown_elsewhere and not padded))
    thousands_are_meant = any(  # as 1,234,567 or 1,234.5 proves
        re.search("[.,].*[.,]", text) for text in table.texts[only[mark] & (table.rough >= 1000)]
    )
    unclear = doubtful & ~np.where(as_fraction, fraction_is_meant, thousands_are_meant)
    refuse(unclear, "may have a mark for thousands or for decimals", _DECIMAL_MARKS)

    refuse((values < 0) & (not signed), "is negative. If it is a code for a missing value, delete its row")
    refuse((values % 1 > 0) & whole, "is not a whole number, so it is not a count")
    return values[codes]


def read_copies(table: Sheet) -> Array:
    """How many observations each row stands for."""
    counts = table.having("count")
    return read_numbers(counts, whole=True)[:, 0] if counts else np.ones(len(table.rows))
