"""Numbers as tables spell them: with a decimal point or a decimal comma, and perhaps marks for thousands."""

import math
import re
from collections.abc import Iterable

import numpy as np

from ..core.arguments import one_of
from ..core.arrays import Array

_TO_ASCII = str.maketrans("０１２３４５６７８９．，＋－−", "0123456789.,+--")


def decimal_marks(decimal: str | None, thousands: str | None) -> str:
    """The two marks with which to read each text. They are one and the same, if the keywords settle it."""
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    if thousands is not None:
        one_of("thousands", thousands, tuple(".,' ".replace(decimal or "", "")))
    return 2 * (decimal or {".": ",", ",": "."}.get(thousands or "", "")) or ".,"


def values(texts: Iterable[str], decimal: str, thousands: str | None = None) -> Array:
    """NaN for a text that is no number with this decimal mark."""
    spacers = " '’" + (thousands or ".,".replace(decimal, ""))
    grouped = rf"[1-9]\d?\d?([{spacers}]\d\d\d)+([{decimal}]\d*)?"
    ungrouped = rf"(\d+([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    number = re.compile(rf"[-+]?({ungrouped}|{grouped})", re.ASCII)
    spelling = str.maketrans(decimal, ".", spacers)
    plain = (text if text.isascii() else text.translate(_TO_ASCII) for text in texts)
    return np.array(
        [float(text.translate(spelling)) if number.fullmatch(text) else math.nan for text in plain]
    )
