"""The cells of some columns as labels, or as numbers. Every kind of data reads its cells here."""

import re
import unicodedata
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Booleans, Integers
from .names import MISSING, SUMMARY, listed, plain
from .questions import VOUCH, Readings, flag
from .roles import Role
from .sheet import Column, Sheet, headers

_FEW_GAPS = 0.25  # of the rows. More gaps suggest that a name stands once for a block
_DECIMAL_MARKS = {flag("decimal", "."): "so a comma marks thousands", flag("decimal", ","): "so a point does"}


class Labels(NamedTuple):
    """Names that stand down some columns, or else `across` their headers."""

    columns: Sequence[Column]
    across: bool
    #: Each name once, in the order of the file; and which of them each row has, or each header.
    names: list[str]
    codes: Integers

    def ask(self, k: int, cause: str, readings: Readings | None = None) -> ValueError:
        """About the name at place k."""
        at = self.codes == k
        if self.across:
            return self.columns[at.argmax()].ask(cause, readings)
        return self.columns[0].ask(cause, readings, at)

    def to_drop(self, k: int) -> Readings:
        at = self.codes == k
        if self.across:
            return self.columns[at.argmax()].to_be("ignore", "leaves it out")
        return self.columns[0].to_drop(at)

    def doubt_total(self, k: int) -> ValueError:
        cause = f"{self.names[k]!r} looks like a total or a mean of others"
        return self.ask(k, cause, self.to_drop(k) | {VOUCH: "it is data"})


def _refuse_odd_names(labels: Labels, role: str) -> None:
    first_spellings: dict[str, str] = {}
    for k, name in enumerate(labels.names):
        if name != "NA" and MISSING.fullmatch(name):  # NA is often a real name, and gets a remark
            raise labels.ask(k, f"{name!r} marks a missing name", labels.to_drop(k) | {VOUCH: "it is a name"})
        # Any word can be a species, so only the last of those is doubted.
        if SUMMARY.fullmatch(plain(name)) and (role != "species" or k == len(labels.names) - 1):
            raise labels.doubt_total(k)
        first = first_spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip(".,;"), name)
        if first != name:
            cause = f"{name!r} differs from {first!r} only by case or form, so one {role} may have two names"
            raise labels.ask(k, f"{cause}; spell them alike", {VOUCH: "they are two"})


def _no_name(column: Column, blank: Booleans) -> ValueError:
    if blank.sum() > np.ceil(_FEW_GAPS * len(blank)):
        return column.ask("the name is missing. If it stands once for a block, fill it down", at=blank)
    first_numbers = [
        other.numbers[0] for other in column.table.columns if other.numeric and not other.explained
    ]
    if blank[0] and first_numbers and np.isnan(first_numbers).all():
        if blank.sum() == 1:
            cause = "this row has no name and no number, as a row of units would"
            return column.ask(cause, column.to_drop(blank), blank)
        blank[0] = False  # it may be a row of units. Point at a later blank, which the flag drops too
    return column.ask("the name is missing. Fill it in, if it is known", column.to_drop(blank), blank)


def _joined(columns: Sequence[Column]) -> np.ndarray:
    for column in columns:
        if not column.codes.all():
            raise _no_name(column, column.codes == 0)
    return reduce(lambda name, part: name + " " + part, (column.cells for column in columns))


def read_labels(columns: Sequence[Column], role: Role, across: bool = False) -> Labels:
    """Names, as text. Those of several columns are joined."""
    import pandas

    table = columns[0].table
    cells = np.array(headers(columns), dtype=object) if across else _joined(columns)
    codes, names = pandas.factorize(cells)
    labels = Labels(columns, across, names.tolist(), codes)
    plural = role.name.removesuffix("s") + "s"
    table.limit(plural, len(names), role.levels)
    if across and len(names) < len(codes):
        raise labels.ask(
            int(np.bincount(codes).argmax()), f"this {role.name} has two columns; join them in one"
        )
    if not table.vouched:
        _refuse_odd_names(labels, role.name)
    if "NA" in labels.names and not across:
        (drop,) = labels.to_drop(labels.names.index("NA"))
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
        return column.ask(cause, column.to_be("ignore", "if the column is no data"), at)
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

    def refuse(faulty: Booleans, cause: str = "", readings: Readings | None = None) -> None:
        """At the first cell whose text is faulty, if there is one."""
        if np.any(faulty & used):
            column = columns[int(faulty[codes].argmax()) % len(columns)]  # argmax runs row by row
            at = faulty[column.codes]
            if not cause:
                raise _not_a_number(column, at, whole)
            raise column.ask(f"{listed([column.first(at)])} {cause}", readings, at)

    readable = np.isfinite(table.values)  # a row for the decimal point, and one for the comma
    refuse(~readable.any(axis=0) & ~(gaps & table.missing))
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
