"""The book's style and its recurring figures. Each plot takes an `Axes` and returns it."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from .measures.bounds import deep_cloud
from .models.base import Model
from .numerics.estimate import Array
from .posterior.index import IndexPosterior

# The colour-blind-safe palette of Okabe and Ito, without its yellow.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
GREY = "#666666"
COLOURS = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY]

#: A colour, a dash and a label for each family, the same in every figure.
#: Use it as `ax.plot(x, y, **PENS[name])`.
#:
#: :meta hide-value:
PENS = {
    name: {"color": colour, "linestyle": dashes, "label": name.capitalize()}
    for name, colour, dashes in [
        ("compound", BLUE, "-"),
        ("additive", ORANGE, "--"),
        ("clayton", GREEN, "-."),
        ("hierarchical", RED, ":"),
        ("thinned", PURPLE, (0, (5, 1, 1, 1, 1, 1))),
    ]
}

#: Axis labels that say which definition of the index is shown.
#:
#: :meta hide-value:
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


def typical_jumps(model: Model, r: float = 2.0, n: int = 300) -> Array:
    """n jumps that each stand for an equal share of the largest, up to mass r; shape (n, d), by size."""
    points, masses = deep_cloud(model, r, 2**14).largest(r)
    return points[np.searchsorted(np.cumsum(masses), (np.arange(n) + 0.5) / n * masses.sum())]


def plot_plane(ax: Axes, limit: float = 3.0) -> Axes:
    """The plane of two groups' jumps, with its diagonal."""
    ax.plot([0, limit], [0, limit], color=GREY, linewidth=0.7, zorder=0)
    view = (-0.04 * limit, limit)
    ax.set(xlim=view, ylim=view, xlabel="$v_1$", ylabel="$v_2$", aspect="equal")
    ax.locator_params(nbins=4)
    return ax


def plot_jumps(model: Model, ax: Axes, *, r: float = 2.0, n: int = 400, limit: float = 3.0) -> Axes:
    """The Lévy measure of the first two groups, as dots of equal mass."""
    jumps = typical_jumps(model, r, n)
    ax.scatter(jumps[:, 0], jumps[:, 1], s=9, alpha=0.55, linewidths=0, label="_jumps")
    return plot_plane(ax, limit)


def plot_moves(sources: Array, targets: Array, ax: Axes, *, widths: Any = 0.7) -> Axes:
    """A transport plan in the plane: a segment from each source to its target."""
    segments: Any = np.stack([sources, targets], axis=1)
    ax.add_collection(LineCollection(segments, colors=GREY, linewidths=widths, alpha=0.6, label="_moves"))
    ax.scatter(sources[:, 0], sources[:, 1], s=13, color=BLUE, linewidths=0, zorder=3, label="_sources")
    ax.scatter(
        targets[:, 0], targets[:, 1], s=11, color=ORANGE, marker="s", linewidths=0, zorder=2, label="_targets"
    )
    return ax


def plot_optimal_map(model: Model, ax: Axes, *, r: float = 1.2, n: int = 60, limit: float = 3.0) -> Axes:
    """Typical jumps of a two-group model, and where the cheapest transport to the diagonal sends them."""
    jumps = typical_jumps(model, r, n)
    images = model.marginal.inverse_tail(model.sum_tail(jumps.sum(axis=1)))
    return plot_plane(plot_moves(jumps, np.c_[images, images], ax), limit)


def plot_index_posterior(posterior: IndexPosterior, ax: Axes) -> Axes:
    """The posterior density of the index, with its central 95% shaded. A narrow one is shown from close."""
    low, high = posterior.ppf([0.001, 0.999])
    view = max(1.5 * low - 0.5 * high, 0), min(1.5 * high - 0.5 * low, 1)
    x, inner = np.linspace(*view, 402)[1:-1], np.linspace(*posterior.interval(), 200)
    (line,) = ax.plot(x, posterior.pdf(x), label="_density")
    ax.fill_between(inner, posterior.pdf(inner), color=line.get_color(), alpha=0.25, lw=0, label="_95%")
    ax.set(xlim=view, ylim=(0, None), xlabel=INDEX_LABELS[posterior.definition], ylabel="posterior density")
    ax.locator_params(nbins=5)
    return ax


def plot_groups(labels: Sequence[Any], values: Any, ax: Axes, *, interval: Any = None) -> Axes:
    """A dot for each group from the top down, with a line from `interval[0]` to `interval[1]`."""
    rows = np.arange(len(labels))
    (dots,) = ax.plot(values, rows, "o", label="_groups")
    if interval is not None:
        ax.hlines(rows, *interval, color=dots.get_color(), linewidth=1, label="_intervals")
    # A user's label is text, even with a $ in it, and must leave room for the plot.
    names = [name if len(name) <= 30 else f"{name[:18]}…{name[-11:]}" for name in map(str, labels)]
    ax.set_yticks(rows, names, parse_math=False, usetex=False)
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), ylabel="group")
    ax.locator_params(axis="x", nbins=5)
    return ax


def note_outside(fig: Figure) -> None:
    """Say in each panel how many of its jumps lie beyond the frame."""
    for ax in fig.axes:
        for dots in (item for item in ax.collections if item.get_label() in ("_jumps", "_sources")):
            points = np.asarray(dots.get_offsets())
            if dots.get_label() == "_sources":  # a plan repeats a source for each of its targets
                points = np.unique(points, axis=0)
            if count := (points > [ax.get_xlim()[1], ax.get_ylim()[1]]).any(1).sum():
                ground = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
                style: Any = {"ha": "right", "va": "top", "size": "small", "color": GREY, "bbox": ground}
                ax.text(1, 1, f"{count} more outside", transform=ax.transAxes, **style)
