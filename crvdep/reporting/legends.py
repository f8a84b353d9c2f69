"""Legends that hide no data and stay on the page, after a figure has changed its size."""

import math
from collections.abc import Callable
from functools import partial

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

_BLANK_RIM = 2  # points around a legend's entries, which may cover data
_PAGE_SHARE = 0.97  # of the figure's width, which its own legend may take


def _in_the_way(legend: Legend, ax: Axes) -> bool:
    """Whether the legend sticks out of its panel, or its entries cover something that is drawn there."""
    box = legend.get_window_extent().padded(-_BLANK_RIM * ax.figure.dpi / 72)
    if ax.bbox.count_contains(box.corners()) < 4:
        return True
    shapes: list[Line2D | Patch] = [*ax.lines, *ax.patches]
    paths = [shape.get_path().transformed(shape.get_transform()) for shape in shapes]
    for item in ax.collections:
        if not isinstance(item, PathCollection):
            paths += map(item.get_transform().transform_path, item.get_paths())
        elif box.count_contains(ax.transData.transform(item.get_offsets())):
            return True
    return any(path.intersects_bbox(box, filled=False) for path in paths)


def _replace(old: Legend, make_legend: Callable[..., Legend], room: float) -> Legend:
    """The legend again, in as few rows as fit into `room` pixels."""
    entries = len(old.texts)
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
        for text, was in zip(new.texts, old.texts, strict=True):
            text.set(text=was.get_text(), parse_math=was.get_parse_math(), font=was.get_fontproperties())
        if new.get_window_extent().width <= room:
            break
    return new


def clear_panel(ax: Axes) -> float:
    """Move a legend to a free place, or else under its panel. Returns the inches that it takes there."""
    legend = ax.get_legend()
    if legend is None or not ax.axison or not _in_the_way(legend, ax):
        return 0
    legend.set_bbox_to_anchor(None)
    legend.set_loc("best")
    if not _in_the_way(legend, ax):
        return 0
    labels = ax.xaxis.get_tightbbox() or ax.bbox
    down = ScaledTranslation(0, (labels.y0 - ax.bbox.y0) / ax.figure.dpi, ax.figure.dpi_scale_trans)
    under = partial(
        ax.legend,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + down,
        borderaxespad=0.2,
    )
    return _replace(legend, under, ax.bbox.width).get_window_extent().height / ax.figure.dpi


def fit_page(fig: Figure) -> None:
    """Give more rows to a figure's own legend if it is too wide."""
    room = _PAGE_SHARE * fig.bbox.width
    for legend in list(fig.legends):
        box = legend.get_window_extent()
        if box.width > room:
            side = "upper" if box.y0 > fig.bbox.height / 2 else "lower"
            _replace(legend, partial(fig.legend, loc=f"outside {side} center"), room)
