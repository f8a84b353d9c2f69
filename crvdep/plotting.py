"""The book's recurring figures. Each plot takes an `Axes` and returns it."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from .core import style
from .core.arrays import Array
from .core.style import BLUE, COLOURS, GREEN, GREY, ORANGE, PURPLE, RED, SKY, STYLE, choose, panels
from .measures.bounds import deep_cloud
from .models.base import Model
from .posterior.plots import plot_groups, plot_index_posterior

__all__ = [
    "BLUE",
    "COLOURS",
    "GREEN",
    "GREY",
    "INDEX_LABELS",
    "ORANGE",
    "PENS",
    "PURPLE",
    "RED",
    "SKY",
    "STYLE",
    "choose",
    "note_outside",
    "panels",
    "plot_groups",
    "plot_index_posterior",
    "plot_jumps",
    "plot_moves",
    "plot_optimal_map",
    "plot_plane",
    "typical_jumps",
]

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
INDEX_LABELS = style.INDEX_LABELS

_CLOUD_SIZE = 2**14  # many points for each of the few hundred jumps that a plot shows


def typical_jumps(model: Model, r: float = 2.0, n: int = 300) -> Array:
    """n jumps that each stand for an equal share of the largest, up to mass r; shape (n, d), by size."""
    points, masses = deep_cloud(model, r, _CLOUD_SIZE).largest(r)
    middles_of_shares = (np.arange(n) + 0.5) / n * masses.sum()
    return points[np.searchsorted(np.cumsum(masses), middles_of_shares)]


def plot_plane(ax: Axes, limit: float = 3.0) -> Axes:
    """The plane of two groups' jumps, with its diagonal."""
    ax.plot([0, limit], [0, limit], color=GREY, linewidth=0.7, zorder=0)
    view = (-0.04 * limit, limit)  # so that jumps on an axis show whole
    ax.set(xlim=view, ylim=view, xlabel="$v_1$", ylabel="$v_2$", aspect="equal")
    ax.locator_params(nbins=4)
    return ax


def plot_jumps(model: Model, ax: Axes, *, r: float = 2.0, n: int = 400, limit: float = 3.0) -> Axes:
    """The Lévy measure of the first two groups, as dots of equal mass."""
    jumps = typical_jumps(model, r, n)
    ax.scatter(jumps[:, 0], jumps[:, 1], s=9, alpha=0.55, linewidths=0, label="_jumps")
    return plot_plane(ax, limit)


def plot_moves(sources: Array, targets: Array, ax: Axes, *, widths: float | Array = 0.7) -> Axes:
    """A transport plan in the plane: a segment from each source to its target."""
    segments = list(np.stack([sources, targets], axis=1))
    moves = LineCollection(
        segments, colors=GREY, linewidths=np.ravel(widths).tolist(), alpha=0.6, label="_moves"
    )
    ax.add_collection(moves)
    ax.scatter(sources[:, 0], sources[:, 1], s=13, color=BLUE, linewidths=0, zorder=3, label="_sources")
    ax.scatter(
        targets[:, 0], targets[:, 1], s=11, color=ORANGE, marker="s", linewidths=0, zorder=2, label="_targets"
    )
    return ax


def plot_optimal_map(model: Model, ax: Axes, *, r: float = 1.2, n: int = 60, limit: float = 3.0) -> Axes:
    """Typical jumps of a two-group model, and where the cheapest transport to the diagonal sends them."""
    jumps = typical_jumps(model, r, n)
    mass_of_larger_jumps = model.sum_tail(jumps.sum(axis=1))
    images = model.marginal.inverse_tail(mass_of_larger_jumps)
    plot_moves(jumps, np.c_[images, images], ax)
    return plot_plane(ax, limit)


def note_outside(fig: Figure) -> None:
    """Say in each panel how many of its jumps lie beyond the frame."""
    ground = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
    for ax in fig.axes:
        for dots in ax.collections:
            points = np.asarray(dots.get_offsets())
            if dots.get_label() == "_sources":  # a plan repeats a source for each of its targets
                points = np.unique(points, axis=0)
            count = (points > ax.viewLim.p1).any(axis=1).sum()
            if count and dots.get_label() in ("_jumps", "_sources"):
                note = ax.text(1, 1, f"{count} more outside", transform=ax.transAxes, ha="right", va="top")
                note.set(size="small", color=GREY, bbox=ground)
