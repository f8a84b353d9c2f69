"""Each group's density."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch

from ...core.arrays import Array, Integers
from ...core.lettering import drawable
from ...core.style import GREY
from ..fitting.panels import MOST_PANELS, among, band, group_axes, height, largest, legend
from .data import Measurements

_MOST_COLUMNS = 4  # each takes a row of panels or more


def _density_groups(data: Measurements) -> Integers:
    return largest(data.sizes, (MOST_PANELS, 12, 6, 6)[min(len(data.columns), _MOST_COLUMNS) - 1])


def density_height(data: Measurements) -> float:
    return 0.3 + min(len(data.columns), _MOST_COLUMNS) * (height(len(_density_groups(data))) - 0.6)


def plot_densities(
    data: Measurements, curves: Sequence[tuple[Array, Array, Array, Array]], panel: SubFigure
) -> None:
    """Over histograms. For each column, `curves` has its values, and the groups' means and bands there."""
    shown = _density_groups(data)
    names, options = drawable(data.columns, 60)
    parts = panel.subfigures(min(len(curves), _MOST_COLUMNS), squeeze=False)[:, 0]
    for part, name, values, (y, *lines) in zip(parts, names, data.in_units(data.y).T, curves, strict=False):
        for ax, i in zip(group_axes(part, data.groups, shown, share=True), shown, strict=True):
            own = values[data.row == i]
            tally, edges = np.histogram(own, int(np.clip(2 * len(own) ** 0.5, 8, 60)), (y[0], y[-1]))
            ax.stairs(tally / len(own) / np.diff(edges), edges, fill=True, color=GREY, alpha=0.35, lw=0)
            band(ax, y, *(line[i] for line in lines))
            ax.set_xlim(y[0], y[-1])
        outside = np.count_nonzero((values < y[0]) | (values > y[-1]))
        aside = f" ({outside:,} outside the picture)" if outside else ""
        part.supxlabel(f"{name}{among(shown, data.groups)}{aside}", size="medium", **options)
        part.supylabel("density", size="medium")
    legend(parts[0], {"data": Patch(color=GREY, alpha=0.35, lw=0)})
