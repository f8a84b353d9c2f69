"""A user's labels in a figure: as text, short enough, and in fonts that have their letters."""

from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.ft2font import FT2Font


def _letters(font_file: str) -> set[str]:
    return set(map(chr, FT2Font(font_file).get_charmap()))


def lettering(labels: Sequence[object]) -> dict[str, Any] | None:
    """The keywords with which Matplotlib draws these labels as they are; None if no fonts can."""
    lacking = set("".join(map(str, labels))) - _letters(findfont(FontProperties()))
    families = list(rcParams["font.family"])
    for font in sorted(fontManager.ttflist, key=lambda font: font.name):
        regular = font.style == "normal" and font.weight == 400
        only_boxes = font.name.startswith("Last Resort")  # it has a box for every letter
        if lacking and regular and not only_boxes and (found := lacking & _letters(font.fname)):
            families.append(font.name)
            lacking -= found
    return None if lacking else {"parse_math": False, "usetex": False, "fontfamily": families}


def _shortened(name: str, most: int) -> str:
    if len(name) <= most:
        return name
    head = name[: most * 3 // 5]
    tail = name[1 - most * 2 // 5 :]
    return f"{head}…{tail}"


def drawable(labels: Sequence[object], most: int = 30) -> tuple[list[str], dict[str, Any]]:
    """The labels in at most so many letters, with their keywords; or else their numbers from 1."""
    options = lettering(labels)
    if options is None:
        return [str(k + 1) for k in range(len(labels))], {}
    return [_shortened(str(label), most) for label in labels], options
