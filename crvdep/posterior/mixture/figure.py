"""Each group's density."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch

from ...core.arrays import Integers
from ...core.lettering import drawable
from ...core.style import GREY
from ..fitting.panels import MOST_PANELS, among, band, group_axes, height, largest, legend
from .data import Measurements
from .densities import DensityCurves

_MOST_COLUMNS = 4  # each takes a row of panels or more


def _density_groups(data: Measurements) -> Integers:
    return largest(data.sizes, (MOST_PANELS, 12, 6, 6)[min(len(data.columns), _MOST_COLUMNS) - 1])


def density_height(data: Measurements) -> float:
    return 0.3 + min(len(data.columns), _MOST_COLUMNS) * (height(len(_density_groups(data))) - 0.6)


def plot_densities(data: Measurements, curves: Sequence[DensityCurves], panel: SubFigure) -> None:
    """Those of each column, over histograms."""
    shown = _density_groups(data)
    names, options = drawable(data.columns, 60)
    parts = panel.subfigures(min(len(curves), _MOST_COLUMNS), squeeze=False)[:, 0]
    for part, name, values, curve in zip(parts, names, data.in_units(data.y).T, curves, strict=False):
        left, right = view = curve.y[0], curve.y[-1]
        for ax, i in zip(group_axes(part, data.groups, shown, share=True), shown, strict=True):
            of_group = values[data.row == i]
            bins = int(np.clip(2 * len(of_group) ** 0.5, 8, 60))
            tally, edges = np.histogram(of_group, bins, view)
            ax.stairs(tally / len(of_group) / np.diff(edges), edges, fill=True, color=GREY, alpha=0.35, lw=0)
            band(ax, curve.y, curve.mean[i], curve.low[i], curve.high[i])
            ax.set_xlim(view)
        outside = np.count_nonzero((values < left) | (values > right))
        aside = f" ({outside:,} outside the picture)" if outside else ""
        part.supxlabel(f"{name}{among(shown, data.groups)}{aside}", size="medium", **options)
        part.supylabel("density", size="medium")
    legend(parts[0], {"data": Patch(color=GREY, alpha=0.35, lw=0)})
