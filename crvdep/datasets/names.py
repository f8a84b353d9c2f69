"""The names and codes in a table: when two of them are alike, and how a message lists them."""

import re
import reprlib
from collections.abc import Sequence

import numpy as np

#: One name or code, or several.
Names = str | int | Sequence[str | int]
#: How programs write a missing value. A cell such as #DIV/0! is a spreadsheet's error.
MISSING = re.compile(r"|N/?A|n/a|NaN|nan|<NA>|NULL|null|\.|#N/A|#[A-Z/0]+[!?]")
#: The usual name of a row or a column that sums up others.
SUMMARY = re.compile(r"(.* )?(sub)?totals?|sum|summe|gesamt|overall|mean|average|median|sd|std ?dev")
LIKE_A_TOTAL = "looks like a total or a mean of others"


def several(names: Names | None) -> list[str]:
    return [] if names is None else [str(name) for name in np.ravel(np.array(names, dtype=object))]


def plain(name: str) -> str:
    """A header's words in lower case, without a unit in brackets."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", name).casefold()))


def listed(names: Sequence[str], most: int = 8) -> str:
    """All of them; or if they are too many, the first five, the last, and their number."""
    if len(names) <= most:
        return ", ".join(reprlib.repr(str(name)) for name in names)
    return f"{listed(names[:5])}, …, {listed(names[-1:])} ({len(names):,} in all)"
