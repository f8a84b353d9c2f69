"""Numbers as people type them."""

import math
import re

from . import RerunError

_INTEGER = re.compile(r"[-+]?\d{1,40}")  # long enough for a seed of 128 bits


def number(name: str, text: str) -> float | int:
    """The number in a piece of text; an integer if it is written as one."""
    text = text.strip().replace("−", "-")
    if re.search(r"\d\s*,\s*\d", text):
        raise RerunError(
            f"{name} got {text!r}, which has a comma. Write decimals with a point, as in 0.5, and a "
            "list, where one is allowed, in brackets, as in [2, 3]"
        )
    try:
        value = int(text) if _INTEGER.fullmatch(text) else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise RerunError(f"{name} must be a finite number, got {text!r}")
    return value
