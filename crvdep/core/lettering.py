"""A user's labels in a figure: as text, short enough, and in fonts that have their letters."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypedDict

from matplotlib import font_manager, ft2font, rcParams


class TextOptions(TypedDict, total=False):
    """Keywords for Matplotlib's `Text`."""

    parse_math: bool
    usetex: bool
    fontfamily: list[str]


def shortened(label: object, most: int = 30) -> str:
    """A label that leaves room for the plot."""
    name = str(label)
    if len(name) <= most:
        return name
    head = name[: most * 3 // 5]
    tail = name[1 - most * 2 // 5 :]
    return f"{head}…{tail}"


def _lacking(path: str, letters: frozenset[str]) -> frozenset[str]:
    font = ft2font.FT2Font(path)
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))


@lru_cache(maxsize=8)
def _fallbacks(default: str, letters: frozenset[str]) -> list[str] | None:
    """The installed families that have the letters which the default font lacks; None if some are nowhere."""
    lacking = _lacking(default, letters)
    families = []
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        regular = font.style == "normal" and font.weight == 400
        only_boxes = font.name.startswith("Last Resort")  # it has a box for every letter
        if lacking and regular and not only_boxes:
            still_lacking = _lacking(font.fname, lacking)
            if still_lacking != lacking:
                families.append(font.name)
            lacking = still_lacking
    return None if lacking else families


def lettering(labels: Sequence[object]) -> TextOptions | None:
    """The options with which Matplotlib draws these labels as they are; None if no fonts can."""
    letters = frozenset("".join(map(str, labels)))
    default = font_manager.findfont(font_manager.FontProperties())
    families = _fallbacks(default, letters)
    if families is None:
        return None
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *families]}


def drawable(labels: Sequence[object], most: int = 30) -> tuple[list[str], TextOptions]:
    """The labels with their options, or else their numbers from 1."""
    options = lettering(labels)
    if options is None:
        return [str(k + 1) for k in range(len(labels))], {}
    return [shortened(label, most) for label in labels], options
