"""A user's labels in a figure: as text, short enough, and in fonts that have their letters."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from matplotlib import font_manager, ft2font, rcParams


def shortened(label: object, most: int = 30) -> str:
    """A label that leaves room for the plot."""
    name = str(label)
    return name if len(name) <= most else f"{name[: most * 3 // 5]}…{name[1 - most * 2 // 5 :]}"


def _lacking(path: str, letters: frozenset[str]) -> frozenset[str]:
    font = ft2font.FT2Font(path)
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))


@lru_cache(maxsize=8)
def _fallbacks(default: str, letters: frozenset[str]) -> list[str] | None:
    """The installed families that have the letters which the default font lacks; None if some are nowhere."""
    families, letters = [], _lacking(default, letters)
    regular = [
        font for font in font_manager.fontManager.ttflist if (font.style, font.weight) == ("normal", 400)
    ]
    for font in sorted(regular, key=lambda font: font.name):
        if letters and not font.name.startswith("Last Resort"):  # which draws a box for every letter
            rest = _lacking(font.fname, letters)
            families += [font.name] * (rest != letters)
            letters = rest
    return None if letters else families


def lettering(labels: Sequence[object]) -> dict[str, Any] | None:
    """The options with which Matplotlib draws these labels as they are; None if no fonts can."""
    letters = frozenset("".join(map(str, labels)))
    families = _fallbacks(font_manager.findfont(font_manager.FontProperties()), letters)
    if families is None:
        return None
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *families]}


def drawable(labels: Sequence[object], most: int = 30) -> tuple[list[str], dict[str, Any]]:
    """The labels with their options, or else their numbers from 1."""
    if (options := lettering(labels)) is None:
        return [str(k + 1) for k in range(len(labels))], {}
    return [shortened(label, most) for label in labels], options
