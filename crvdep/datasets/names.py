"""The names and codes in a table: when two of them are alike, and how a message lists them."""

import re
import reprlib
import unicodedata
from collections.abc import Iterable, Sequence

from .numerals import rough_value

#: One name or code, or several.
Names = str | int | Sequence[str | int]
MISSING = "", "NA", "N/A", "NaN", "#N/A", "NULL", "."
_ZEROS = {"0", "0.0", "0,0"}


def several(names: Names | None) -> list[str]:
    if names is None:
        return []
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [str(names)]


def plain(name: str) -> str:
    """A header's words in lower case, without a unit in brackets."""
    without_unit = re.sub(r"[(\[].*", "", name)
    words = re.findall(r"[^\W_]+", without_unit.casefold())
    return " ".join(words)


def same_code(one: str, other: str) -> bool:
    """Whether they are one text, or spell one number."""
    return one == other or rough_value(one) == rough_value(other) != 0 or {one, other} <= _ZEROS


def two_spellings(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two different names that could be one, typed in two ways."""
    first_spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        normal_form = unicodedata.normalize("NFKC", label).casefold().rstrip(".,;\0")
        if normal_form in first_spellings:
            return first_spellings[normal_form], label
        first_spellings[normal_form] = label
    return None


def quoted(name: object) -> str:
    """A long name loses its middle."""
    return reprlib.repr(str(name))


def listed(names: Sequence[object], most: int = 8) -> str:
    """All of them; or if they are too many, the first five, the last, and their number."""
    if len(names) <= most:
        return ", ".join(map(quoted, names))
    return f"{listed(names[:5])}, …, {quoted(names[-1])} ({len(names):,} in all)"
