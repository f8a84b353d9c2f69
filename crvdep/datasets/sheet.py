"""A user's table as named columns of text, and the labels and numbers in them. Errors name the row."""

import re
import reprlib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NoReturn, TypedDict

import numpy as np
from numpy.typing import NDArray

from ..core.arguments import Range
from ..core.arrays import Array
from . import numerals
from .grid import File, header_row, read_grid
from .numerals import COMMA, POINT, Marks, is_number, rough_value
from .questions import Reading, flag, question

Text = NDArray[np.object_]
#: One name or code, or several.
Names = str | int | Sequence[str | int]
MISSING = "", "NA", "N/A", "NaN", "#N/A", "NULL", "."
#: To ignore the column with no name says that the rest of the table is to be taken as it stands.
AS_IT_STANDS = flag("ignore", "")
_GROUPED = re.compile(r"[.,].*[.,]")


class Layout(TypedDict, total=False):
    where: Mapping[str, Names] | None
    ignore: Names | None
    header: int | Literal["infer"] | None
    sheet: str | int | None
    encoding: str | None
    decimal: str | None
    thousands: str | None


def plain(name: str) -> str:
    """A header's words in lower case, without a unit in brackets."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", name).casefold()))


def likeness(label: str) -> str:
    """What two names have in common if they differ only as slips of typing do."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".,;\0")


def several(names: Names | None) -> list[str]:
    if names is None:
        return []
    return (
        list(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]
    )


def listed(names: Sequence[object], most: int = 8) -> str:
    """A few of them, and how many there are."""
    shown = [reprlib.repr(str(name)) for name in (names if len(names) <= most else [*names[:5], names[-1]])]
    return ", ".join(
        shown if len(names) <= most else [*shown[:-1], "…", f"{shown[-1]} ({len(names):,} in all)"]
    )


def same_code(one: str, other: str) -> bool:
    return one == other or rough_value(one) == rough_value(other) != 0 or {one, other} <= {"0", "0.0", "0,0"}


@dataclass
class Sheet:
    """`cells` has a column for each of `headers`, and `rows` has the numbers of its rows in a spreadsheet."""

    name: str
    headers: list[str]
    cells: Text
    rows: NDArray[np.int_]
    header_row: int | None
    separator: str | None
    #: The ways to read a number that the user's keywords leave open.
    marks: list[Marks]
    #: The rows of data in the file, before any were left out.
    size: int = 0
    ignored: set[int] = field(default_factory=set)
    #: The columns by which the user chose rows.
    filtered: set[int] = field(default_factory=set)
    #: Whether the user has vouched that like names are distinct, and that the rest is all data.
    vouched: bool = False
    #: The text above the header and below the table; and the values that `where` names.
    notes: str = ""
    conditions: set[str] = field(default_factory=set)
    uses: dict[str, list[int]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    _rough: dict[int, Array] = field(default_factory=dict)

    def ask(
        self, cause: str, readings: Sequence[Reading], column: int | None = None, place: int | None = None
    ) -> NoReturn:
        row = "" if place is None else f", row {self.rows[place]}"
        header = "" if column is None else f", column {reprlib.repr(self.headers[column])}"
        raise question(f"{self.name}{row}{header}", cause, readings)

    def refuse(self, cause: str, column: int | None = None, place: int | None = None) -> NoReturn:
        self.ask(cause, [], column, place)

    def limit(self, what: str, size: float, most: int) -> None:
        if size > most:
            self.refuse(f"it has {size:,.0f} {what}, and the limit is {most:,}")

    def to_ignore(self, columns: Iterable[int], meaning: str) -> Reading:
        return Reading(flag("ignore", *(self.headers[k] for k in columns)), meaning)

    def to_drop(self, column: int, text: str, meaning: str = "leaves out such rows") -> Reading:
        return Reading(flag("where", f"{self.headers[column]}!={text}"), meaning)

    def to_keep(self, column: int) -> list[Reading]:
        return [
            Reading(flag("where", f"{self.headers[column]}={text}"), "keeps those rows")
            for text in self.distinct(column)
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for k, header in enumerate(self.headers):
            found[header].append(k)
        return found

    def named(self, keyword: str, name: str) -> list[int]:
        """The columns that the user means. Case and a unit in brackets count only if they must."""
        found = self._by_name.get(name) or [
            k for k, own in enumerate(self.headers) if plain(own) == plain(name) != ""
        ]
        if not found:
            self.refuse(f"{keyword} is {name!r}, but {self.naming()}")
        return found

    def column(self, keyword: str, name: str) -> int:
        first, *others = self.named(keyword, name)
        if others:
            alike = listed([self.headers[k] for k in (first, *others)])
            self.refuse(f"{keyword} is {name!r}, which could be any of {alike}")
        return first

    def naming(self) -> str:
        source = "with no header" if self.header_row is None else f"by row {self.header_row}"
        return f"{source}, which --header can change, the columns are {listed(self.headers)}"

    def use(self, role: str, *columns: int) -> None:
        for other, taken in self.uses.items():
            if clash := set(columns).intersection(taken):
                self.refuse(f"it cannot be both the {other} and the {role}", min(clash))
        self.uses[role] = list(columns)

    def free(self) -> list[int]:
        """The columns that have no use yet, and are not ignored."""
        taken = self.ignored.union(*self.uses.values())
        return [k for k in range(len(self.headers)) if k not in taken]

    def spare(self) -> list[int]:
        """Those of them that could change what a row means, and that the user has said nothing about."""
        return [k for k in self.free() if k not in self.filtered and not self.is_row_names(k)]

    def take(self, given: Mapping[str, Names | None], usual: Mapping[str, Sequence[str]]) -> None:
        """Give each role the columns that the user named, or else any one with a usual name."""
        for role, names in given.items():
            if names is not None:
                if role != "species" and len(several(names)) != 1:
                    raise ValueError(f"{role} must name one column, got {names!r}")
                self.use(role, *(self.column(role, name) for name in several(names)))
        for role, names in usual.items():
            if role in self.uses:
                continue
            keys = {k: plain(self.headers[k]) for k in self.free()}
            found = [k for k, key in keys.items() if key == names[0]] or [
                k for k, key in keys.items() if key in names
            ]
            if len(found) > 1:
                both = " and ".join(repr(self.headers[k]) for k in found[:2])
                self.ask(f"the columns {both} could both be the {role}", self.offers(role, found))
            if found:
                self.use(role, *found)

    def offers(self, role: str, columns: Iterable[int]) -> list[Reading]:
        """Each with a few of its values."""
        return [
            Reading(flag(role, self.headers[k]), f"it has {listed(self.distinct(k)[:3])}") for k in columns
        ]

    def require(self, role: str, meaning: str, fitting: Iterable[int], more: Sequence[Reading] = ()) -> int:
        if role not in self.uses:
            cause = f"no column is called {role!r}, so say which has {meaning}; {self.naming()}"
            self.ask(cause, [*self.offers(role, fitting), *more])
        return self.uses[role][0]

    def distinct(self, column: int) -> list[str]:
        return list(dict.fromkeys(self.cells[:, column]))

    def rough(self, column: int) -> Array:
        """Its numbers, with NaN for text. They may be off by a mark for thousands."""
        if column not in self._rough:
            self._rough[column] = np.array(list(map(rough_value, self.cells[:, column])))
        return self._rough[column]

    def has_numbers(self, column: int) -> bool:
        return any(map(is_number, self.cells[:, column]))

    def is_row_names(self, column: int) -> bool:
        """R's and pandas' have no header; others number the rows of the file."""
        if column == 0 and self.headers[0] == unnamed(0):
            return True
        first = self.cells[0, column]
        in_order = self.size == len(self.rows) > 1 and first in ("0", "1") and column == 0
        return in_order and np.array_equal(self.rough(column), int(first) + np.arange(self.size))

    def labels(self, columns: Sequence[int]) -> list[str]:
        """Names, as text. Those of several columns are joined."""
        for k in columns:
            for place in np.flatnonzero(self.cells[:, k] == "")[:1].tolist():
                if 4 * np.sum(self.cells[:, k] == "") > len(self.rows) + 3:
                    self.refuse("the name is missing. If it stands once for a block, fill it down", k, place)
                self.ask("the name is missing", [self.to_drop(k, "")], k, place)
        labels = [" ".join(parts) for parts in self.cells[:, columns].tolist()]
        if "NA" in labels:
            self.remarks.append(
                f"'NA' is read as a name; {self.to_drop(columns[0], 'NA').flags} leaves its rows out."
            )
        if (pair := twins(labels)) is not None and not self.vouched:
            row = self.rows[labels.index(pair[0])]
            cause = f"{pair[1]!r} differs from {pair[0]!r} in row {row} only by case or form"
            self.ask(
                f"{cause}; spell them alike",
                [Reading(AS_IT_STANDS, "they are two")],
                columns[0],
                labels.index(pair[1]),
            )
        return labels

    def numbers(self, columns: Sequence[int], *, whole: bool = False) -> Array:
        """Numbers from 0 up, with a column for each. One decimal mark serves them all."""
        import pandas

        block = self.cells[:, columns]
        if self.separator is None and len({type(cell) for cell in block.flat}) > 1:
            texts, codes = block.ravel(), np.arange(block.size)  # equal texts need not be equally exact
        else:
            codes, texts = pandas.factorize(block.ravel())

        def stop(faulty: NDArray[np.bool_], cause: str, readings: Sequence[Reading] | None = None) -> None:
            if faulty.any():
                place, k = divmod(int(faulty[codes].argmax()), len(columns))
                text, column = block[place, k], columns[k]
                if readings is None:
                    no_data = text in MISSING or not any(map(is_number, self.cells[place]))
                    readings = [self.to_drop(column, text)] * no_data
                    readings += [self.to_ignore([column], "passes over the column")] * (len(columns) > 1)
                self.ask(cause.format(reprlib.repr(str(text))), readings, column, place)

        stop(texts == "", "the cell is empty" + "; write 0 if none were seen" * whole)
        each = np.array([[numerals.value(text, marks) for text in texts] for marks in self.marks])
        stop(~np.isfinite(each).any(axis=0), "{} is not a number" + " with these marks" * (len(each) == 1))
        each = each[np.argsort(np.isnan(each).sum(axis=1), kind="stable")]
        stop(np.isnan(each[0]), "{} has another decimal mark than the rest")
        # 1.125 is a fraction wherever commas or tabs part the cells, and a fraction can be meant.
        fraction = np.array([not whole and self.separator != ";" and "," not in text for text in texts])
        differs = np.isfinite(each[-1]) & (each[0] != each[-1])
        settled = np.isnan(each[-1]).any() and not np.any(differs & (each[0] > each[-1]))
        # Thousands are taken on trust only beside a number that has no other reading, such as 1,250.5.
        settled |= any(_GROUPED.search(text) for text in texts[np.isnan(each[-1])])
        marks = [
            Reading(flag("decimal", "."), "so a comma marks thousands"),
            Reading(flag("decimal", ","), "so a point marks thousands"),
        ]
        doubtful = differs & ~(fraction & (each[0] < each[-1])) & ~settled
        stop(doubtful, "{} may have a mark for thousands or for decimals", marks)
        values = each[0]
        stop(values < 0, "{} is negative")
        stop(whole & (values % 1 != 0), "{} is not a whole number, so it is not a count")
        return values[codes].reshape(block.shape)

    def account(self) -> list[str]:
        """What was done with the rows and the columns."""
        source = "" if self.header_row is None else f", below the names in row {self.header_row}"
        lines = [f"Kept {len(self.rows):,} of {self.size:,} rows{source}."]
        unused = sorted(self.ignored.union(self.free()).difference(*self.uses.values()))
        for role, columns in (self.uses | {"passed over": unused}).items():
            if columns:
                most = 40 if columns is unused else 8
                lines.append(f"  {role + ':':<13}{listed([self.headers[k] for k in columns], most)}")
        return lines + self.remarks


def unnamed(k: int) -> str:
    return f"Unnamed: {k}"


def twins(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two different names that could be one, typed in two ways."""
    first: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if first.setdefault(likeness(label), label) != label:
            return first[likeness(label)], label
    return None


def _marks(decimal: str | None, thousands: str | None) -> list[Marks]:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")
    if thousands not in (None, ".", ",", " ", "'") or (thousands is not None and thousands == decimal):
        raise ValueError(
            f"thousands must be one of . , ' or a space, and not the decimal mark, got {thousands!r}"
        )
    if thousands in (" ", "'"):
        return [Marks(mark, "") for mark in decimal or ".,"]
    return [
        marks
        for marks in (POINT, COMMA)
        if decimal in (None, marks.decimal) and thousands in (None, marks.thousands)
    ]


def _keep_rows(sheet: Sheet, where: Mapping[str, Names]) -> None:
    kept = np.ones(sheet.size, dtype=bool)
    for key, wanted in where.items():
        name = str(key) if key in sheet.headers else str(key).removesuffix("!")
        column = sheet.column("where", name)
        sheet.filtered.add(column)
        present = sheet.distinct(column)
        matched: set[str] = set()
        for text in several(wanted):
            own = [text] if text in present else [cell for cell in present if same_code(cell, text)]
            if not own and text:
                sheet.refuse(f"no row has {text!r}; the values are {listed(present)}", column)
            matched.update(own)
        sheet.conditions |= matched
        kept &= np.array([cell in matched for cell in sheet.cells[:, column]]) == (name == str(key))
    if not kept.any():
        sheet.refuse("no row meets all the conditions of where")
    sheet.cells, sheet.rows = sheet.cells[kept], sheet.rows[kept]


def _without_notes(body: dict[int, list[str]]) -> dict[int, list[str]]:
    """Notes below the table have one cell, and stand apart from it or start with #."""
    numbers = list(body)
    full = [k for k, number in enumerate(numbers) if sum(map(bool, body[number])) > 1]
    if not full or full[-1] == len(numbers) - 1:
        return body
    last, following = numbers[full[-1]], numbers[full[-1] + 1]
    apart = following > last + 1 or body[following][0].startswith("#")
    return {number: body[number] for number in numbers[: full[-1] + 1]} if apart else body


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
    marks = _marks(decimal, thousands)
    rows, separator = read_grid(path, sheet, encoding)
    if not any(map(any, rows.values())):
        raise ValueError(f"{path}: it is empty")
    if header == "infer":
        top = header_row(rows)
    else:
        top = 0 if header is None else list(rows)[Range(0, len(rows) - 1).integer("header", header)]
    body = _without_notes({number: row for number, row in rows.items() if number > top and any(row)})
    if not body:
        raise ValueError(f"{path}: the table needs a row of names, and data below it")

    lengths = [len(row) for row in body.values()]
    names = rows[top] if top else [str(k) for k in range(max(lengths))]
    if min(lengths) == max(lengths) == len(names) + 1 and any(row[-1] for row in body.values()):
        names = ["", *names]  # R's write.table has no name above its row names
    cells = np.full((len(body), max(*lengths, len(names))), "", dtype=object)
    for line, row in zip(cells, body.values(), strict=True):
        line[: len(row)] = row
    names = names + [""] * (cells.shape[1] - len(names))
    kept = np.flatnonzero((cells != "").any(axis=0) | np.array(names, dtype=bool)).tolist()
    headers = [str(names[k]) or unnamed(place) for place, k in enumerate(kept)]
    found = Sheet(
        str(path), headers, cells[:, kept], np.array(list(body)), top or None, separator, marks, len(body)
    )

    found.notes = " ".join(
        " ".join(row) for number, row in rows.items() if number != top and number not in body
    )
    found.vouched = "" in several(ignore)
    found.ignored = {k for name in several(ignore) if name for k in found.named("ignore", name)}
    _keep_rows(found, where or {})
    lonely = np.count_nonzero(found.cells != "", axis=1) == 1
    for place in np.flatnonzero(lonely & (found.cells[:, 0] != "") & (len(headers) > 2))[:1].tolist():
        text = found.cells[place, 0]
        found.ask("it has one cell, as a note or a heading would", [found.to_drop(0, text)], None, place)
    # Only row names go without a header. Elsewhere, a stray separator may have shifted the row.
    for k in found.free():
        if k and headers[k] == unnamed(k) and found.has_numbers(k):
            place = int(np.isfinite(found.rough(k)).argmax())
            cause = f"{found.cells[place, k]} stands in a column that has no name in row {top}"
            found.ask(cause, [found.to_ignore([k], "passes over that column")], None, place)
    return found
