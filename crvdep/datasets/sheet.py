"""A user's table as named columns of text, with the role of each. Its errors name the cell."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.arrays import Array, Booleans, Integers
from .names import MISSING, listed, plain
from .questions import Readings, flag, question

#: A column with no header goes by this and its position, as in pandas.
UNNAMED = "Unnamed: "
#: The role of a column that the user ignores, and in the end of any that has no other.
IGNORED = "passed over"


@dataclass(eq=False, repr=False)
class Column:
    table: "Sheet"
    header: str
    #: Its cells are `table.texts[codes]`, and the code of an empty one is 0.
    codes: Integers
    #: What it gives, such as "group"; or `IGNORED`; or nothing yet.
    role: str = ""
    #: Whether the user chose rows by it, or it only numbers them.
    explained: bool = False

    @cached_property
    def name(self) -> str:
        return plain(self.header)

    @property
    def cells(self) -> np.ndarray:
        return self.table.texts[self.codes]

    @property
    def levels(self) -> list[str]:
        """Its distinct texts, in the order of the file."""
        import pandas

        return self.table.texts[pandas.unique(self.codes)].tolist()

    @property
    def known_levels(self) -> list[str]:
        """Without the blanks, and the marks for a missing value."""
        return list(dict.fromkeys(self.cells[~self.gaps]))

    @property
    def numbers(self) -> Array:
        """With NaN for text. They may be off by a mark for thousands."""
        return self.table.rough[self.codes]

    @property
    def numeric(self) -> float:
        """The share of its cells that are numbers."""
        return np.isfinite(self.numbers).mean()

    @property
    def gaps(self) -> Booleans:
        return self.table.missing[self.codes]

    def ask(
        self, cause: str, readings: Readings | None = None, at: Booleans | None = None, unless: str = ""
    ) -> ValueError:
        """`at` marks the rows at fault, of which the first is named. `unless` is a reason to ignore it."""
        row = "" if at is None else f", row {self.table.rows[at.argmax()]}"
        if unless:
            readings = (readings or {}) | self.to_be("ignore", unless)
        return question(f"{self.table.path}{row}, column {listed([self.header])}", cause, readings)

    def refuse(self, at: Booleans, fault: str, readings: Readings | None = None, unless: str = "") -> None:
        """If there is a cell at fault, ask about the first."""
        if at.any():
            raise self.ask(f"{listed([self.first(at)])} {fault}", readings, at, unless)

    def to_be(self, role: str, meaning: str = "") -> Readings:
        return {flag(role, self.header): meaning or f"it has {listed(self.levels[:3])}"}

    def first(self, at: Booleans) -> str:
        """The text in the first of these rows."""
        return self.cells[at.argmax()]

    def to_drop(self, at: Booleans) -> Readings:
        return {flag("where", f"{self.header}!={self.first(at)}"): "leaves out such rows"}

    def to_keep(self) -> Readings:
        return {flag("where", f"{self.header}={text}"): "keeps only those rows" for text in self.levels}


@dataclass(eq=False, repr=False)
class Sheet:
    path: object
    #: Each distinct text, and its values with a decimal point and with a decimal comma.
    texts: np.ndarray
    values: Array
    #: The numbers that a spreadsheet gives to the rows that are kept, and to the row of names, if any.
    rows: Integers
    header_row: int
    separator: str
    #: The text above the header and below the table.
    notes: str
    #: Whether the user has vouched that like names are distinct, and that the rest is all data.
    vouched: bool
    columns: list[Column] = field(default_factory=list)
    #: What the user should know about the reading.
    remarks: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.size = len(self.rows)
        self.rough = np.where(np.isnan(self.values[0]), self.values[1], self.values[0])
        self.missing = np.array([bool(MISSING.fullmatch(text)) for text in self.texts])

    def keep(self, kept: Booleans) -> None:
        self.rows = self.rows[kept]
        for column in self.columns:
            column.codes = column.codes[kept]

    def having(self, role: str) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    def unexplained(self) -> list[Column]:
        """The columns that could change what a row means, and that the user has said nothing about."""
        return [column for column in self.having("") if not column.explained]

    def named(self, keyword: str, name: str, most: float = 1) -> list[Column]:
        """The columns that the user means. Case and a unit in brackets count only if they must."""
        exact = [column for column in self.columns if column.header == name]
        found = exact or [column for column in self.columns if column.name == plain(name) != ""]
        if not 0 < len(found) <= most:
            raise self.ask(f"{keyword} is {name!r}, which names {len(found)} columns; {self.describe()}")
        return found

    def ask(self, cause: str, readings: Readings | None = None) -> ValueError:
        return question(self.path, cause, readings)

    def rows_at(self, at: Booleans) -> str:
        """The numbers of the first ten, for a message."""
        return "row " + ", ".join(map(str, self.rows[at][:10])) + (", …" if at.sum() > 10 else "")

    def limit(self, what: str, size: float, most: int) -> None:
        if size > most:
            raise self.ask(f"it has {size:,.0f} {what}, and the limit is {most:,}")

    def describe(self) -> str:
        source = f"by row {self.header_row}" if self.header_row else "with no header"
        return f"{source}, which --header can change, the columns are {listed(headers(self.columns))}"

    def account(self, roles: Iterable[str]) -> str:
        """What was done with the rows and the columns."""
        source = f", below the names in row {self.header_row}" if self.header_row else ""
        lines = [f"Kept {len(self.rows):,} of {self.size:,} rows{source}."]
        for role in *roles, IGNORED:
            if names := [column.header for column in self.columns if (column.role or IGNORED) == role]:
                # A column that was lost by mistake shows only here, so that list may be long.
                lines.append(f"  {role + ':':<13}{listed(names, most=40 if role == IGNORED else 8)}")
        return "\n".join(lines + self.remarks)


def headers(columns: Iterable[Column]) -> list[str]:
    return [column.header for column in columns]


def offers(role: str, columns: Iterable[Column], meaning: str = "") -> Readings:
    return {flags: text for column in columns for flags, text in column.to_be(role, meaning).items()}


def repeats(*keys: np.ndarray) -> Booleans:
    """Which rows have the same keys as an earlier one."""
    import pandas

    return pandas.DataFrame(dict(enumerate(keys))).duplicated().to_numpy()
