"""Legends that hide no data and stay on the page, after a figure has changed its size."""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

_BLANK_RIM = 2  # points around a legend's entries, which may cover data
_SHARE = 0.97  # of the width of its figure or its panel, which a legend may take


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


def _replace(old: Legend, owner: Axes | Figure, **place: Any) -> Legend:
    """The legend again, in as few rows as its owner's width allows."""
    entries = len(old.texts)
    new = old
    for rows in range(1, entries + 1):
        new.remove()
        new = owner.legend(
            old.legend_handles,  # type: ignore[arg-type]
            ["entry"] * entries,  # Matplotlib would drop a label that starts with an underscore
            ncols=math.ceil(entries / rows),
            title=old.get_title().get_text(),
            frameon=old.get_frame_on(),
            columnspacing=1.2,
            **place,
        )
        for text, was in zip(new.texts, old.texts, strict=True):
            text.set(text=was.get_text(), parse_math=was.get_parse_math(), font=was.get_fontproperties())
        if new.get_window_extent().width <= _SHARE * owner.bbox.width:
            break
    return new


def clear_panel(ax: Axes) -> float:
    """Move a legend to a free place, or else under its panel. Returns the inches that it takes there."""
    legend = ax.get_legend()
    if legend is None or not ax.axison or not _in_the_way(legend, ax):
        return 0
    legend.set(bbox_to_anchor=None, loc="best")
    if not _in_the_way(legend, ax):
        return 0
    labels = ax.xaxis.get_tightbbox() or ax.bbox
    dpi = ax.figure.dpi
    under = ax.transAxes + ScaledTranslation(0, (labels.y0 - ax.bbox.y0) / dpi, ax.figure.dpi_scale_trans)
    legend = _replace(legend, ax, loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=under)
    return legend.get_window_extent().height / dpi


def fit_page(fig: Figure) -> None:
    """Give more rows to a figure's own legend if it is too wide, and put it at the foot."""
    for legend in list(fig.legends):
        if legend.get_window_extent().width > _SHARE * fig.bbox.width:
            _replace(legend, fig, loc="outside lower center")
