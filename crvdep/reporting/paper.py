"""The style and the width that a journal asks for."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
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

_PER_INCH = {"mm": 25.4, "cm": 2.54, "in": 1.0, "pt": 72.27, "bp": 72.0}  # pt is TeX's, as \the prints it
_NARROWEST_MM = 50  # below this, labels leave no room for a panel
_WIDEST_MM = 1000  # a poster; more is a mistake in the unit
_PAGE_MM = 190  # a journal's full width, up to which type is small
_SMALL_PRINT = {"font.size": 8.0, "axes.titlesize": "medium", "lines.linewidth": 1.2, "lines.markersize": 3.5}
_width: float | None = None  # in inches, as `for_paper` was last told


def inches(width: str) -> float:
    match = re.fullmatch(rf"\s*(\d+\.?\d*|\.\d+)\s*({'|'.join(_PER_INCH)})\s*", str(width).lower())
    if not match:
        raise ValueError(
            f"width must be a number and a unit ({', '.join(_PER_INCH)}), such as 84mm, got {width!r}"
        )
    length = float(match[1]) / _PER_INCH[match[2]]
    if not _NARROWEST_MM <= round(_PER_INCH["mm"] * length, 6) <= _WIDEST_MM:
        raise ValueError(f"width must be from {_NARROWEST_MM}mm to {_WIDEST_MM}mm, got {width!r}")
    return length


def _style_names() -> list[str]:
    return ["default", *mpl.style.available]


def _validated(key: Any, value: object) -> object:
    """The value of one rcParam, as Matplotlib reads it."""
    if key not in mpl.rcParams:
        close = difflib.get_close_matches(key, list(mpl.rcParams), n=1)
        hint = f"; try {close[0]!r}" if close else ""
        raise ValueError(f"{key!r} is no setting of Matplotlib{hint}")
    if key.startswith(("backend", "interactive", "figure.hooks")):
        raise ValueError(f"{key} is not a matter of style; leave it out")
    return mpl.RcParams({key: value})[key]


def _read_setting(content: str) -> tuple[str, str]:
    """The name and the value in a line of a style file."""
    key, colon, value = (part.strip() for part in content.partition(":"))
    if not colon:
        raise ValueError(f"expected 'name: value', got {content!r}")
    value = re.sub(r'^"([^"]*)"$', r"\1", value)
    _validated(key, value)
    return key, value


def read_style(style: str) -> Style:
    """A style's name as it is, or the settings in a file. Matplotlib would skip a bad line, and go on."""
    if style in _style_names():
        return style
    if not Path(style).is_file():
        raise ValueError(f"there is no style or file {style!r}. Choose from: {', '.join(_style_names())}")
    try:
        lines = Path(style).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{style} is not UTF-8 text; save it as UTF-8") from None
    found = {}
    for number, line in enumerate(lines, start=1):
        content = re.sub(r'("[^"]*")|#.*', r"\1", line).strip()  # a # in quotes starts no comment
        if not content:
            continue
        try:
            key, value = _read_setting(content)
        except ValueError as error:
            raise ValueError(f"{style}, line {number}: {error}") from None
        found[key] = value
    if not found:
        raise ValueError(f"{style} has no settings; it should hold lines such as 'font.size: 8'")
    return found


def _font_families(chosen: dict[Any, Any]) -> list[str]:
    """The families under these rcParams. If none is installed, Matplotlib would quietly take another."""
    with mpl.rc_context(chosen):
        families = mpl.rcParams["font.family"]
        try:
            findfont(FontProperties(family=families), fallback_to_default=False)
        except ValueError:
            wanted = [name for family in families for name in chosen.get(f"font.{family}", [family])]
            raise ValueError(f"the style's font is not installed: {', '.join(wanted)}") from None
    return families


def settings(style: Style) -> dict[Any, object]:
    """The rcParams of a style, once it is known that they can be honoured."""
    if not isinstance(style, dict):
        style = read_style(str(style))
    found: dict[Any, object]
    if style == "default":
        found = {key: mpl.rcParamsDefault[key] for key in STYLE}
    elif isinstance(style, str):
        found = dict(mpl.style.library[style])
    else:
        found = {key: _validated(key, value) for key, value in style.items()}
    if found.get("text.usetex"):
        raise ValueError(
            "text.usetex would hand every label to TeX as code. For TeX's look, use "
            "'font.family: cmr10', 'mathtext.fontset: cm' and 'axes.formatter.use_mathtext: True'"
        )
    families = _font_families(found)
    if any(key.startswith("font.") for key in found):  # labels have Greek letters, and many fonts do not
        found["font.family"] = [*families, "DejaVu Sans"]
    return found


def for_paper(*, style: Style | None = None, width: str | None = None) -> None:
    """Draw later figures in a Matplotlib style, and have `show` give them a width, such as ``"84mm"``.

    `style` is a name, a file or a dict of rcParams. Up to 190 mm, type is 8 pt unless it says otherwise.
    """
    global _width
    chosen = {} if style is None else settings(style)
    _width = None if width is None else inches(width)
    if _width and _PER_INCH["mm"] * _width <= _PAGE_MM:
        chosen = _SMALL_PRINT | chosen
    choose(chosen)


@contextmanager
def as_printed(fig: Figure) -> Iterator[None]:
    """Within this, the figure is saved at the width that was asked for, if any: cropping would change it."""
    if _width:
        resize(fig, _width)
    with mpl.rc_context({"savefig.bbox": "standard"} if _width else {}):
        yield
