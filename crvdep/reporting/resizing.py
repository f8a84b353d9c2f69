"""A figure at another width. Type keeps its size, so panels, titles, legends and ticks must make room.

Constrained layout shares the width out. Here the panels get their rows, and the figure its height.
"""

import itertools
import math
import re
import warnings

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator

from .legends import clear_panel, fit_page

# The least width of a panel with its labels, in units of the type's size.
_SQUARE_EMS = 11  # a plane of jumps, with few ticks
_PLAIN_EMS = 13  # a curve, with longer tick labels
_LEGEND_EMS = 19  # a curve, and a legend beside it
# The height over the width of a panel with its labels, after panels have moved to new rows.
_STACKED_SHAPE = 0.65  # a single column must still fit on a page
_SIDE_BY_SIDE_SHAPE = 1.05  # nearly square, with a title
# The longest line, in units of its side of the panel. It may reach a little into the margins.
_LABEL_ROOM = 1.04
_TITLE_ROOM = 1.12
_WORD = re.compile(r" *(?:\$[^$]*\$|= | \(|[^ ])+")  # no break in a formula, after "=", or before a bracket


def _is_plain_grid(fig: Figure) -> bool:
    """Whether the panels fill the cells of one grid in their order, with no colour bar among them."""
    grid = fig.axes[0].get_gridspec()
    if grid is None or len(fig.axes) > grid.nrows * grid.ncols:
        return False
    return all(ax.get_subplotspec() == grid[k] for k, ax in enumerate(fig.axes))


def _least_ems(ax: Axes) -> int:
    if ax.get_legend():
        return _LEGEND_EMS
    return _PLAIN_EMS if ax.get_aspect() == "auto" else _SQUARE_EMS


def _rearrange(fig: Figure, before: int, columns: int) -> int:
    """Put the panels into fewer columns, and return the number of rows."""
    panels = list(enumerate(fig.axes))
    if not any(ax.get_title() for ax in fig.axes[before:]):  # those under one title stay together
        panels.sort(key=lambda panel: panel[0] % before // columns)
    grid = fig.add_gridspec(math.ceil(len(panels) / columns), columns)
    labels = [ax.get_ylabel() for ax in fig.axes]
    for place, (k, ax) in enumerate(panels):
        ax.set_subplotspec(grid[place])
        ax.tick_params(labelbottom=True, labelleft=True)
        sharing = ax.get_shared_y_axes().get_siblings(ax)
        old_first = k - k % before
        if fig.axes[old_first] in sharing:
            ax.set_ylabel(labels[k] or labels[old_first])
        _, first = panels[place - place % columns]
        if ax is not first and first in sharing and ax.get_ylabel() == first.get_ylabel():
            ax.tick_params(labelleft=False)
            ax.set_ylabel("")
    return grid.nrows


def _set_size(fig: Figure, width: float) -> int:
    """Give the figure its width, as many columns as fit, and a first height. Returns the number of rows."""
    rows = 1
    if _is_plain_grid(fig):
        rows, before = fig.axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
        panel_points = max(map(_least_ems, fig.axes)) * mpl.rcParams["font.size"]
        folds = math.ceil(before / max(72 * width // panel_points, 1))
        if folds > 1:
            columns = math.ceil(before / folds)  # so that the rows are even
            rows = _rearrange(fig, before, columns)
            shape = _STACKED_SHAPE if columns == 1 else _SIDE_BY_SIDE_SHAPE
            fig.set_size_inches(width, rows * shape * width / columns)
    scale = width / fig.get_figwidth()
    # Labels do not shrink, so a narrower figure keeps more of its height.
    fig.set_size_inches(width, fig.get_figheight() * max(scale, scale**0.5))
    return rows


def _lay_out(fig: Figure) -> None:
    if engine := fig.get_layout_engine():
        with warnings.catch_warnings(action="ignore"):  # the last layout is made when the figure is saved
            engine.execute(fig)
    for ax in fig.axes:
        ax.apply_aspect()


def _keep_height(fig: Figure, rows: int, pixels: float) -> None:
    """Give the figure the height at which its panels are this high, or if square, just fill its width."""
    ax = fig.axes[0]
    for _ in range(4):
        cell = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
        if len(fig.axes) > 1 and all(ax.get_aspect() != "auto" for ax in fig.axes):
            pixels = cell.width * ax.bbox.height / ax.bbox.width
        if abs(pixels - cell.height) < 2:
            return
        fig.set_figheight(fig.get_figheight() + rows * (pixels - cell.height) / fig.dpi)
        _lay_out(fig)


def _wrap(text: Text, room: float) -> None:
    """Break a label into lines of at most `room` pixels, as far as its words allow."""
    lines = []
    for paragraph in text.get_text().splitlines():
        line, *words = _WORD.findall(paragraph) or [""]
        for word in words:
            text.set_text(line + word)
            if max(text.get_window_extent().size) > room:
                lines.append(line)
                line = word.lstrip()
            else:
                line += word
        lines.append(line)
    text.set_text("\n".join(lines))


def _crowded(axis: Axis) -> bool:
    """Whether any two tick labels touch."""
    gap = axis.axes.figure.dpi / 72 if axis is axis.axes.xaxis else 0  # side by side, they need a point
    boxes = [label.get_window_extent().padded(gap) for label in axis.get_ticklabels() if label.get_text()]
    return any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def _thin_ticks(axis: Axis) -> None:
    """Fewer ticks where they are a scale; where each names something, turn them instead."""
    locator = axis.get_major_locator()
    for count in (6, 5, 4, 3, 2):
        if not _crowded(axis):
            return
        if isinstance(locator, MaxNLocator):
            locator.set_params(nbins=count)
        elif isinstance(locator, LogLocator):
            locator.set_params(numticks=count)
        elif axis is axis.axes.xaxis:
            axis.set_tick_params(labelrotation=90)


def resize(fig: Figure, width: float) -> None:
    """Lay a figure out again, `width` inches wide and as high as it then needs."""
    if not fig.axes:
        fig.set_size_inches(fig.get_size_inches() * width / fig.get_figwidth())
        return
    if _is_plain_grid(fig):
        fig.set_layout_engine("constrained")
    elif fig.get_layout_engine() is None:
        fig.set_layout_engine("tight")
    rows = _set_size(fig, width)
    _lay_out(fig)
    height = fig.axes[0].bbox.height
    ylabel = max(ax.yaxis.label.get_window_extent().height for ax in fig.axes)
    height = min(max(height, ylabel), 2 * height)  # a panel grows for a long label, before that wraps
    _keep_height(fig, rows, height)
    fit_page(fig)
    for ax in fig.axes:
        _wrap(ax.title, _TITLE_ROOM * ax.bbox.width)
        _wrap(ax.xaxis.label, _LABEL_ROOM * ax.bbox.width)
        _wrap(ax.yaxis.label, _LABEL_ROOM * ax.bbox.height)
        _thin_ticks(ax.xaxis)
        _thin_ticks(ax.yaxis)
    fig.set_figheight(fig.get_figheight() + sum(map(clear_panel, fig.axes)))
    _lay_out(fig)
    _keep_height(fig, rows, height)
