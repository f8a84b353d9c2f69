"""The colours and the settings of every figure."""

from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

# The colour-blind-safe palette of Okabe and Ito, without its yellow.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
GREY = "#666666"
COLOURS = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY]

INDEX_LABELS = {"talk": "WID (talk)", "published": "$I$ (published)"}

STYLE: dict[Any, Any] = {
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
    "savefig.facecolor": "white",  # opaque, so that a figure reads on a dark page
}
# By default these follow another setting, and they still do if the user has chosen that one.
_FOLLOWS = {
    "axes.titlesize": "font.size",
    "legend.fontsize": "font.size",
    "savefig.facecolor": "figure.facecolor",
}
_HEIGHT = 3.0
_asked: dict[Any, Any] = {}


def choose(settings: dict[Any, Any]) -> None:
    """Set rcParams so that they win over `STYLE`, even those that equal Matplotlib's defaults."""
    mpl.rcParams.update(settings)
    _asked.clear()
    _asked.update({key: mpl.rcParams[key] for key in settings})


def _chosen(key: Any) -> bool:
    """Whether the user has set this rcParam. A float that was typed is a new object, even if it is equal."""
    value, default = mpl.rcParams[key], mpl.rcParamsDefault[key]
    if key in _asked and value is _asked[key]:
        return True
    if isinstance(value, float):
        return value is not default and value is not STYLE.get(key)
    return value != default and value != STYLE.get(key)


def _use_style() -> None:
    """Fill in what the user has left alone. Lines and legends read rcParams when they are added, later."""
    # Only once, so that a return to one of Matplotlib's defaults stands too.
    if not any(isinstance(value, float) and mpl.rcParams[key] is value for key, value in STYLE.items()):
        mpl.rcParams.update({key: value for key, value in STYLE.items() if not _chosen(key)})
    followers: Any = (key for key, leader in _FOLLOWS.items() if _chosen(leader) and not _chosen(key))
    mpl.rcParams.update({key: mpl.rcParamsDefault[key] for key in followers})


def panels(columns: int = 1, rows: int = 1, *, height: float = _HEIGHT, **options: Any) -> tuple[Figure, Any]:
    """A figure in the book's style, and its axes. `options` go to `matplotlib.pyplot.subplots`.

    `height` is in inches, and 3 by default.

    Arguments come first, then the user's rcParams or style. `STYLE` fills in the other rcParams, and stays
    for later figures. Matplotlib keeps no trace of a switch or a name that is set to its default, such as
    `legend.frameon = True`: set those after the first call.
    """
    _use_style()
    size = (7.2 if columns > 1 else 5.6, height)
    if _chosen("figure.figsize"):
        width, own = mpl.rcParams["figure.figsize"]
        size = (width, own if height is _HEIGHT else height)
    if not (options.keys() & {"tight_layout", "constrained_layout"} or _chosen("figure.autolayout")):
        options.setdefault("layout", "constrained")
    return plt.subplots(rows, columns, **{"figsize": size, **options})
