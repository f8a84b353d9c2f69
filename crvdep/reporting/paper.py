"""The style and the width that a journal asks for."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont

from ..core.style import STYLE, choose
from .resizing import resize

#: A style's name, or its settings as a style file spells them.
Style = str | dict[str, str]

_MM_PER = {"mm": 1.0, "cm": 10.0, "in": 25.4, "pt": 25.4 / 72.27, "bp": 25.4 / 72}  # pt is TeX's
_NARROWEST = 50  # in mm: below this, labels leave no room for a panel
_WIDEST = 1000  # a poster; more is a mistake in the unit
_PAGE = 190  # a journal's full width, up to which type is small
_SMALL_PRINT = {"font.size": 8.0, "axes.titlesize": "medium", "lines.linewidth": 1.2, "lines.markersize": 3.5}
_width: str | None = None  # as `for_paper` was last told


def millimetres(width: str) -> float:
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(mm|cm|in|pt|bp)\s*", str(width).lower())
    if not match:
        raise ValueError(
            f"width must be a number and a unit (mm, cm, in, pt, bp), such as 84mm, got {width!r}"
        )
    length = round(float(match[1]) * _MM_PER[match[2]], 6)
    if not _NARROWEST <= length <= _WIDEST:
        raise ValueError(f"width must be from {_NARROWEST}mm to {_WIDEST}mm, got {width!r}")
    return length


def read_style(style: Style | None) -> Style | None:
    """The settings in a file; any other style as it is. Matplotlib would skip a bad line, and go on."""
    names = ["default", *mpl.style.available]
    if style in (None, *names) or isinstance(style, dict):
        return style
    path = Path(str(style))
    if not path.is_file():
        raise ValueError(f"there is no style or file {style!r}. Choose from: {', '.join(names)}")
    text = path.read_text(encoding="utf-8-sig", errors="replace")  # a comment may be in any encoding
    text = re.sub(r'(".*?")|#.*', r"\1", text)  # a # in quotes starts no comment
    lines = [line.partition(":") for line in text.splitlines() if line.strip()]
    if not lines:
        raise ValueError(f"{style} has no settings; it should hold lines such as 'font.size: 8'")
    return {key.strip(): value.strip().strip('"') for key, _, value in lines}


def settings(style: Style | None, width: str | None = None) -> dict[Any, Any]:
    """The rcParams for a style and a width, once it is known that they can be honoured."""
    given: Any = read_style(style) or {}
    if given == "default":
        given = {key: mpl.rcParamsDefault[key] for key in STYLE}
    elif isinstance(given, str):
        given = mpl.style.library[given]
    for key in given:
        if key not in mpl.rcParams or key.startswith(("backend", "interactive", "figure.hooks")):
            raise ValueError(f"{key!r} is no setting of a Matplotlib style, which has lines 'name: value'")
    found: dict[Any, Any] = dict(mpl.RcParams(given))
    if found.get("text.usetex"):
        raise ValueError(
            "text.usetex would hand every label to TeX as code. For TeX's look, use "
            "'font.family: cmr10', 'mathtext.fontset: cm' and 'axes.formatter.use_mathtext: True'"
        )
    with mpl.rc_context(found):
        families = mpl.rcParams["font.family"]
        try:
            findfont(FontProperties(), fallback_to_default=False)
        except ValueError:
            wanted = found.get(f"font.{families[0]}", families)
            raise ValueError(f"the style's font is not installed: {', '.join(wanted)}") from None
    if any(key.startswith("font.") for key in found):  # labels have Greek letters, and many fonts do not
        found["font.family"] = [*families, "DejaVu Sans"]
    return _SMALL_PRINT | found if width is not None and millimetres(width) <= _PAGE else found


def for_paper(*, style: Style | None = None, width: str | None = None) -> None:
    """Draw later figures in a Matplotlib style, and have `show` give them a width, such as ``"84mm"``.

    `style` is a name, a file or a dict of rcParams. Up to 190 mm, type is 8 pt unless it says otherwise.
    """
    global _width
    choose(settings(style, width))
    _width = width


def as_printed(fig: Figure) -> AbstractContextManager[None]:
    """Within this, the figure is saved at the width that was asked for, if any: cropping would change it."""
    if _width:
        resize(fig, millimetres(_width) / _MM_PER["in"])
    return mpl.rc_context({"savefig.bbox": "standard"} if _width else {})
