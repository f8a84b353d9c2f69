"""A user's table as named columns of text, with the role of each column. Its errors name the cell.

A `column` is a position among the headers, and a `place` is a position among the rows that were kept.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import Array, Integers
from .names import listed, plain, quoted
from .numerals import Marks, is_number, rough_value
from .questions import Reading, flag, question

Text = NDArray[np.object_]
#: A column with no header goes by this and its position, as in pandas.
UNNAMED = "Unnamed: "


@dataclass
class Sheet:
    name: str
    headers: list[str]
    #: With a column for each header.
    cells: Text
    #: The numbers that a spreadsheet gives to the rows of `cells`.
    rows: Integers
    header_row: int | None
    #: None for a workbook.
    separator: str | None
    #: The ways to read a number that the user's keywords leave open.
    marks: list[Marks]
    #: The rows of data in the file, before any were left out.
    size: int
    #: The text above the header and below the table.
    notes: str
    #: Whether the user has vouched that like names are distinct, and that the rest is all data.
    vouched: bool
    ignored: set[int] = field(default_factory=set)
    #: The columns by which the user chose rows, and the values that were named.
    where_columns: set[int] = field(default_factory=set)
    where_values: set[str] = field(default_factory=set)
    #: The columns that have each role, such as "group" or "count".
    roles: dict[str, list[int]] = field(default_factory=dict)
    #: What the user should know about the reading.
    remarks: list[str] = field(default_factory=list)
    _rough: dict[int, Array] = field(default_factory=dict)

    # What a column holds

    def texts(self, column: int) -> list[str]:
        return self.cells[:, column].tolist()

    def distinct(self, column: int) -> list[str]:
        return list(dict.fromkeys(self.cells[:, column]))

    def rough(self, column: int) -> Array:
        """Its numbers, with NaN for text. They may be off by a mark for thousands."""
        if column not in self._rough:
            self._rough[column] = np.array([rough_value(cell) for cell in self.cells[:, column]])
        return self._rough[column]

    def has_numbers(self, column: int) -> bool:
        return any(map(is_number, self.cells[:, column]))

    def has_only_numbers(self, column: int) -> bool:
        return bool(np.isfinite(self.rough(column)).all())

    def has_repeats(self, column: int) -> bool:
        return len(self.distinct(column)) < len(self.rows)

    def is_unnamed(self, column: int) -> bool:
        return self.headers[column] == f"{UNNAMED}{column}"

    def is_row_names(self, column: int) -> bool:
        """R's and pandas' have no header; others number the rows of the file."""
        if column != 0:
            return False
        if self.is_unnamed(0):
            return True
        first = self.cells[0, 0]
        all_rows_kept = len(self.rows) == self.size
        if not all_rows_kept or self.size == 1 or first not in ("0", "1"):
            return False
        return np.array_equal(self.rough(0), int(first) + np.arange(self.size))

    # Columns by name

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        columns = defaultdict(list)
        for column, header in enumerate(self.headers):
            columns[header].append(column)
        return columns

    def columns_named(self, keyword: str, name: str) -> list[int]:
        """The columns that the user means. Case and a unit in brackets count only if they must."""
        if name in self._by_name:
            return self._by_name[name]
        words = plain(name)
        alike = [k for k, header in enumerate(self.headers) if plain(header) == words]
        if not words or not alike:
            self.refuse(f"{keyword} is {name!r}, but {self.describe_headers()}")
        return alike

    def column_named(self, keyword: str, name: str) -> int:
        columns = self.columns_named(keyword, name)
        if len(columns) > 1:
            self.refuse(f"{keyword} is {name!r}, which could be any of {listed(self.headers_of(columns))}")
        return columns[0]

    def headers_of(self, columns: Iterable[int]) -> list[str]:
        return [self.headers[k] for k in columns]

    # Columns by role

    def assign(self, role: str, *columns: int) -> None:
        for other_role, taken in self.roles.items():
            shared = set(columns).intersection(taken)
            if shared:
                self.refuse(f"it cannot be both the {other_role} and the {role}", min(shared))
        self.roles[role] = list(columns)

    def free(self) -> list[int]:
        """The columns that have no role yet, and are not ignored."""
        taken = self.ignored.union(*self.roles.values())
        return [k for k in range(len(self.headers)) if k not in taken]

    def free_data(self) -> list[int]:
        """The free columns, without one that only names or numbers the rows."""
        return [k for k in self.free() if not self.is_row_names(k)]

    def free_numbers(self) -> list[int]:
        return [k for k in self.free_data() if self.has_numbers(k)]

    def unexplained(self) -> list[int]:
        """The columns that could change what a row means, and that the user has said nothing about."""
        return [k for k in self.free_data() if k not in self.where_columns]

    # Errors, and the readings that they offer

    def ask(
        self, cause: str, readings: Sequence[Reading], column: int | None = None, place: int | None = None
    ) -> NoReturn:
        location = self.name
        if place is not None:
            location += f", row {self.rows[place]}"
        if column is not None:
            location += f", column {quoted(self.headers[column])}"
        raise question(location, cause, readings)

    def refuse(self, cause: str, column: int | None = None, place: int | None = None) -> NoReturn:
        self.ask(cause, [], column, place)

    def limit(self, what: str, size: float, most: int) -> None:
        if size > most:
            self.refuse(f"it has {size:,.0f} {what}, and the limit is {most:,}")

    def to_assign(self, role: str, column: int, meaning: str) -> Reading:
        return Reading(flag(role, self.headers[column]), meaning)

    def to_ignore(self, columns: Iterable[int], meaning: str) -> Reading:
        return Reading(flag("ignore", *self.headers_of(columns)), meaning)

    def to_drop(self, column: int, text: str, meaning: str = "leaves out such rows") -> Reading:
        return Reading(flag("where", f"{self.headers[column]}!={text}"), meaning)

    def to_keep(self, column: int) -> list[Reading]:
        conditions = [f"{self.headers[column]}={text}" for text in self.distinct(column)]
        return [Reading(flag("where", condition), "keeps those rows") for condition in conditions]

    # What the user is told

    def describe_headers(self) -> str:
        source = "with no header" if self.header_row is None else f"by row {self.header_row}"
        return f"{source}, which --header can change, the columns are {listed(self.headers)}"

    def account(self) -> list[str]:
        """What was done with the rows and the columns."""
        source = "" if self.header_row is None else f", below the names in row {self.header_row}"
        lines = [f"Kept {len(self.rows):,} of {self.size:,} rows{source}."]
        for role, columns in self.roles.items():
            if columns:
                lines.append(f"  {role + ':':<13}{listed(self.headers_of(columns))}")
        unused = sorted(set(range(len(self.headers))).difference(*self.roles.values()))
        if unused:  # a longer list, since a column that was lost by mistake shows only here
            lines.append(f"  passed over: {listed(self.headers_of(unused), most=40)}")
        return lines + self.remarks
