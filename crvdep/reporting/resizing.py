"""A figure at another width. Type keeps its size, so panels, titles, legends and ticks must make room.

Constrained layout shares the width out. Here the panels get their rows, and the figure its height.
"""

import itertools
import math
import re
import warnings

import matplotlib as mpl
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator

from .legends import clear_panel, fit_page

# The least width of a panel with its labels, in units of the type's size.
_PLAIN_EMS = 12
_LEGEND_EMS = 19  # a curve, and a legend beside it
# The height over the width of a panel with its labels, after panels have moved to new rows.
_STACKED_SHAPE = 0.65  # a single column must still fit on a page
_SIDE_BY_SIDE_SHAPE = 1.05  # nearly square, with a title
# The longest line, in units of its side of the panel. It may reach a little into the margins.
_LABEL_ROOM = 1.04
_TITLE_ROOM = 1.12
_WORD = re.compile(r" *(?:\$[^$]*\$|= | \(|[^ ])+")  # no break in a formula, after "=", or before a bracket


def _fold(fig: Figure) -> int:
    """Put the panels of a plain grid into as many columns as fit. Returns the number of rows."""
    grid = fig.axes[0].get_gridspec()
    # A colour bar, a twin or a spanning panel upsets the order of the cells.
    if grid is None or [ax.get_subplotspec() for ax in fig.axes] != list(grid)[: len(fig.axes)]:  # type: ignore[call-overload]
        return 1
    fig.set_layout_engine("constrained")
    ems = 72 * fig.get_figwidth() / mpl.rcParams["font.size"]
    least_ems = _LEGEND_EMS if any(ax.get_legend() for ax in fig.axes) else _PLAIN_EMS
    before = grid.ncols
    folds = math.ceil(before / max(ems // least_ems, 1))
    if folds == 1:
        return grid.nrows
    columns = math.ceil(before / folds)  # so that the rows are even
    rows = math.ceil(len(fig.axes) / columns)
    panels = list(enumerate(fig.axes))
    if not any(ax.get_title() for ax in fig.axes[before:]):  # those under one title stay together
        panels.sort(key=lambda panel: panel[0] % before // columns)
    grid = fig.add_gridspec(rows, columns)
    for place, (k, ax) in enumerate(panels):
        ax.set_subplotspec(grid[place])
        ax.tick_params(labelbottom=True)
        first = fig.axes[k - k % before]
        if place % columns == 0 and ax.get_shared_y_axes().joined(ax, first):  # it now heads a row
            ax.tick_params(labelleft=True)
            ax.set_ylabel(ax.get_ylabel() or first.get_ylabel())
    shape = _STACKED_SHAPE if columns == 1 else _SIDE_BY_SIDE_SHAPE
    fig.set_figheight(rows * shape * fig.get_figwidth() / columns)
    return rows


def _lay_out(fig: Figure) -> None:
    with warnings.catch_warnings(action="ignore"):  # the last layout is made when the figure is saved
        fig.get_layout_engine().execute(fig)  # type: ignore[union-attr]
    for ax in fig.axes:
        ax.apply_aspect()


def _keep_height(fig: Figure, rows: int, pixels: float) -> None:
    """Give the figure the height at which its panels are this high, or if square, just fill its width."""
    ax = fig.axes[0]
    for _ in range(3):  # the margins move with the height
        cell = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
        if len(fig.axes) > 1 and all(ax.get_aspect() != "auto" for ax in fig.axes):
            pixels = cell.width * ax.bbox.height / ax.bbox.width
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


def _thin_ticks(axis: Axis) -> None:
    """Fewer ticks where they are a scale; where each names something, turn them instead."""
    locator = axis.get_major_locator()
    for count in range(6, 1, -1):
        boxes = [label.get_window_extent() for label in axis.get_ticklabels() if label.get_text()]
        if not any(a.padded(2, 0).overlaps(b) for a, b in itertools.pairwise(boxes)):
            return
        if isinstance(locator, MaxNLocator):
            locator.set_params(nbins=count)
        elif isinstance(locator, LogLocator):
            locator.set_params(numticks=count)
        elif axis is axis.axes.xaxis:
            axis.set_tick_params(labelrotation=90)


def resize(fig: Figure, width: float) -> None:
    """Lay a figure out again, `width` inches wide and as high as it then needs."""
    scale = width / fig.get_figwidth()
    # Labels do not shrink, so a narrower figure keeps more of its height.
    fig.set_size_inches(width, fig.get_figheight() * max(scale, scale**0.5))
    if not fig.axes:
        return
    if fig.get_layout_engine() is None:
        fig.set_layout_engine("tight")
    rows = _fold(fig)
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
