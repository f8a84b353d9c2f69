"""Numbers as tables spell them: with a decimal point or a decimal comma, and perhaps marks for thousands."""

import math
import re
from functools import cache, lru_cache
from typing import NamedTuple

_SPACERS = " '’"  # these mark thousands wherever they are used
_PLAIN = str.maketrans("０１２３４５６７８９．，−", "0123456789.,-")


class Exact(str):
    """The text of a number that a workbook held as a number. Its point is a decimal point."""


class Marks(NamedTuple):
    decimal: str
    thousands: str


POINT, COMMA = Marks(".", ","), Marks(",", ".")


@cache
def _pattern(marks: Marks) -> re.Pattern[str]:
    decimal, thousands = re.escape(marks.decimal), re.escape(marks.thousands + _SPACERS)
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+(?:{decimal}[0-9]*)?"
    ungrouped = rf"(?:[0-9]+(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return re.compile(rf"[-+]?(?:{grouped}|{ungrouped})")


def value(text: str, marks: Marks) -> float:
    """NaN if the text is no number with these marks."""
    if isinstance(text, Exact) or (text.isascii() and text.isdigit()):
        return float(text)
    text = text.translate(_PLAIN)
    if not _pattern(marks).fullmatch(text):
        return math.nan
    digits = text.translate(dict.fromkeys(map(ord, marks.thousands + _SPACERS)))
    return float(digits.replace(marks.decimal, "."))


@lru_cache(maxsize=2**16)
def rough_value(text: str) -> float:
    """With either marks: enough to tell what kind of column a cell is in."""
    found = value(text, POINT)
    return value(text, COMMA) if math.isnan(found) else found


def is_number(text: str) -> bool:
    return math.isfinite(rough_value(text))
