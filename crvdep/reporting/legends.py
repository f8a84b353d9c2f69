"""Legends that hide no data and stay on the page, after a figure has changed its size."""

import math
from collections.abc import Callable
from functools import partial
from typing import Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

# In order of preference.
_PLACES: Final = ("upper right", "upper left", "lower right", "lower left", "center right", "center left")
_BLANK_RIM = 2  # points around a legend's entries, which may cover data
_PAGE_SHARE = 0.97  # of the figure's width, which its own legend may take


def _in_the_way(legend: Legend, ax: Axes) -> bool:
    """Whether the legend sticks out of its panel, or its entries cover something that is drawn there."""
    box = legend.get_window_extent().padded(-_BLANK_RIM * ax.figure.dpi / 72)
    if ax.bbox.count_contains(box.corners()) < 4:
        return True
    shapes: list[Line2D | Patch] = [*ax.lines, *ax.patches]
    paths = [shape.get_transform().transform_path(shape.get_path()) for shape in shapes]
    for collection in ax.collections:
        if isinstance(collection, PathCollection):
            dots = collection.get_offset_transform().transform(np.asarray(collection.get_offsets()))
            if box.count_contains(dots):
                return True
        else:
            paths += [collection.get_transform().transform_path(path) for path in collection.get_paths()]
    return any(path.intersects_bbox(box, filled=False) for path in paths)


def _narrowed(old: Legend, make_legend: Callable[..., Legend], room: float) -> Legend:
    """The legend again, in as few rows as fit into `room` pixels."""
    entries = len(old.get_texts())
    new = old
    for rows in range(1, entries + 1):
        new.remove()
        new = make_legend(
            old.legend_handles,
            ["entry"] * entries,  # Matplotlib would drop a label that starts with an underscore
            ncols=math.ceil(entries / rows),
            title=old.get_title().get_text(),
            frameon=old.get_frame_on(),
            columnspacing=1.2,
        )
        for text, before in zip(new.get_texts(), old.get_texts(), strict=True):
            text.set(text=before.get_text(), parse_math=before.get_parse_math())
            text.set_fontproperties(before.get_fontproperties())
        if new.get_window_extent().width <= room:
            break
    return new


def _move_under_panel(legend: Legend, ax: Axes) -> Legend:
    labels = ax.xaxis.get_tightbbox()
    depth = (ax.bbox.y0 - labels.y0) / ax.figure.dpi if labels else 0.0
    make_legend = partial(
        ax.legend,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -depth, ax.figure.dpi_scale_trans),
        borderaxespad=0.2,
    )
    return _narrowed(legend, make_legend, ax.bbox.width)


def clear_panel(ax: Axes) -> float:
    """Move a legend to a free corner, or else under its panel. Returns the inches that this adds."""
    legend = ax.get_legend()
    if legend is None or not ax.axison or not _in_the_way(legend, ax):
        return 0.0
    legend.set_bbox_to_anchor(None)
    for place in _PLACES:
        legend.set_loc(place)
        if not _in_the_way(legend, ax):
            return 0.0
    return _move_under_panel(legend, ax).get_window_extent().height / ax.figure.dpi


def fit_page(fig: Figure) -> float:
    """Give more rows to a figure's own legend if it is too wide. Returns the inches that this adds."""
    room = _PAGE_SHARE * fig.bbox.width
    added = 0.0
    for legend in list(fig.legends):
        box = legend.get_window_extent()
        if box.width > room:
            side = "upper" if box.y0 > fig.bbox.height / 2 else "lower"
            new = _narrowed(legend, partial(fig.legend, loc=f"outside {side} center"), room)
            added += (new.get_window_extent().height - box.height) / fig.dpi
    return added
