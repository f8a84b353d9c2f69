"""Numbers as tables spell them: with a decimal point or a decimal comma, and perhaps marks for thousands."""

import math
import re
from functools import cache, lru_cache
from typing import NamedTuple

_SPACERS = " '’"  # these mark thousands wherever they are used
_TO_ASCII = str.maketrans("０１２３４５６７８９．，−", "0123456789.,-")


class Exact(str):
    """The text of a number that a workbook held as a number. Its point is a decimal point."""


class Marks(NamedTuple):
    decimal: str
    thousands: str


_POINT = Marks(decimal=".", thousands=",")
_COMMA = Marks(decimal=",", thousands=".")


def possible_marks(decimal: str | None, thousands: str | None) -> list[Marks]:
    """The ways to read a number that these keywords leave open."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {decimal!r}")
    if thousands not in (None, ".", ",", " ", "'") or (thousands is not None and thousands == decimal):
        raise ValueError(
            f"thousands must be one of . , ' or a space, and not the decimal mark, got {thousands!r}"
        )
    candidates = [marks for marks in (_POINT, _COMMA) if decimal in (None, marks.decimal)]
    if thousands in (" ", "'"):
        return [Marks(marks.decimal, thousands="") for marks in candidates]
    return [marks for marks in candidates if thousands in (None, marks.thousands)]


@cache
def _pattern(marks: Marks) -> re.Pattern[str]:
    decimal = re.escape(marks.decimal)
    thousands = re.escape(marks.thousands + _SPACERS)
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+(?:{decimal}[0-9]*)?"
    ungrouped = rf"(?:[0-9]+(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return re.compile(rf"[-+]?(?:{grouped}|{ungrouped})")


def value(text: str, marks: Marks) -> float:
    """NaN if the text is no number with these marks."""
    if isinstance(text, Exact) or (text.isascii() and text.isdigit()):
        return float(text)
    text = text.translate(_TO_ASCII)
    if not _pattern(marks).fullmatch(text):
        return math.nan
    ungrouped = text.translate(str.maketrans("", "", marks.thousands + _SPACERS))
    return float(ungrouped.replace(marks.decimal, "."))


@lru_cache(maxsize=2**16)
def rough_value(text: str) -> float:
    """With either marks: enough to tell what kind of column a cell is in."""
    with_point = value(text, _POINT)
    return value(text, _COMMA) if math.isnan(with_point) else with_point


def is_number(text: str) -> bool:
    return math.isfinite(rough_value(text))
