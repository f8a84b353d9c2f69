"""The colours and the settings of every figure."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

# The colour-blind-safe palette of Okabe and Ito, without its yellow.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
GREY = "#666666"
COLOURS = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY]

INDEX_LABELS = {"talk": "WID (talk)", "published": "$I$ (published)"}

STYLE: dict[Any, object] = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10.0,
    "font.size": 9.5,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.7,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # journals and theses refuse Type 3 fonts
    "savefig.facecolor": "#FFFFFFFF",  # opaque for a dark page, and spelt unlike a user's own "white"
}
# By default these follow another setting, and they still do if the user has chosen that one.
_FOLLOWS: dict[Any, str] = {
    "axes.titlesize": "font.size",
    "legend.fontsize": "font.size",
    "savefig.facecolor": "figure.facecolor",
}
_HEIGHT = 3.0  # inches, as are the widths
_WIDTH = 7.2  # of panels side by side, which fill the page
_SINGLE_WIDTH = 5.6  # one panel would look flat at the full width
#: What `choose` last set.
_asked: dict[str, object] = {}


def choose(settings: Mapping[Any, object]) -> None:
    """Set rcParams so that they win over `STYLE`, even those that equal Matplotlib's defaults."""
    mpl.rcParams.update(settings)
    _asked.clear()
    _asked.update({key: mpl.rcParams[key] for key in settings})


def _chosen(key: Any) -> bool:
    """Whether the user has set this rcParam. A float that was typed is a new object, even if it is equal."""
    value = mpl.rcParams[key]
    default = mpl.rcParamsDefault[key]
    if key in _asked and value is _asked[key]:
        return True
    if isinstance(value, float):
        return value is not default and value is not STYLE.get(key)
    return value != default and value != STYLE.get(key)


def _use_style() -> None:
    """Fill in what the user has left alone. That lasts, since lines and legends are added after `panels`."""
    # If rcParams holds one of STYLE's own floats, this was done.
    # To do it twice would overwrite a setting that the user has since put back to its default.
    in_use = any(isinstance(value, float) and mpl.rcParams[key] is value for key, value in STYLE.items())
    if not in_use:
        mpl.rcParams.update({key: value for key, value in STYLE.items() if not _chosen(key)})
    followers = [key for key, leader in _FOLLOWS.items() if _chosen(leader) and not _chosen(key)]
    mpl.rcParams.update({key: mpl.rcParamsDefault[key] for key in followers})


def panels(columns: int = 1, rows: int = 1, *, height: float = _HEIGHT, **options: Any) -> tuple[Figure, Any]:
    """A figure in the book's style, and its axes. `options` go to `matplotlib.pyplot.subplots`.

    `height` is in inches, and 3 by default.

    Arguments come first, then the user's rcParams or style. `STYLE` fills in the other rcParams, and stays
    for later figures. Matplotlib keeps no trace of a boolean or a string that is set to its default, such as
    `legend.frameon = True`: set those after the first call.
    """
    _use_style()
    width = _WIDTH if columns > 1 else _SINGLE_WIDTH
    if _chosen("figure.figsize"):
        width, chosen_height = mpl.rcParams["figure.figsize"]
        if height is _HEIGHT:  # the default itself, not an equal argument
            height = chosen_height
    options.setdefault("figsize", (width, height))
    has_layout = options.keys() & {"tight_layout", "constrained_layout"} or mpl.rcParams["figure.autolayout"]
    if not has_layout:
        options.setdefault("layout", "constrained")
    return plt.subplots(rows, columns, **options)


def write_pdf(fig: Figure, path: Path) -> None:
    """By way of memory, since on a full disk Matplotlib's own error hides the cause."""
    content = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42, "pdf.use14corefonts": False}):  # embedded, whatever the style
        fig.savefig(content, format="pdf", metadata={"CreationDate": None})  # a rerun has the same bytes
    path.write_bytes(content.getvalue())
