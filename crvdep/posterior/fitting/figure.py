"""The figure of a fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.style import COLOURS, panels
from ..index import IndexPosterior
from ..plots import plot_groups, plot_index_posterior
from .study import Columns, Findings, Panels

_ROW = 0.14  # inches for a group
_NAMES = 0.8  # inches that the names of the groups may take from the panels; for more, the figure widens


def _plot_parts(columns: Columns, names: dict[str, str], ax: Axes) -> None:
    """A bar for each group, divided in proportion to those columns."""
    parts = np.array([columns[name] for name in names], dtype=float)
    shares = parts / parts.sum(axis=0).clip(1)
    rows = np.arange(shares.shape[1])
    plot_groups(list(columns["group"]), np.full(len(rows), np.nan), ax)
    colours = [*COLOURS[:6], "0.3", "0.55", "0.8"]
    for name, share, end, colour in zip(names.values(), shares, shares.cumsum(axis=0), colours, strict=False):
        ax.barh(rows, share, 0.6, end - share, color=colour, label=name)
    ax.set_xlim(0, 1)
    ax.legend(title="cluster", loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)


def figure(index: IndexPosterior, findings: Findings, below: Panels | None) -> Figure:
    """The index and the groups side by side, over the panels of this kind of data."""
    columns = findings.columns
    heights = [max(3.0, 1 + _ROW * len(columns["group"]))]
    if below is not None:
        heights.append(below.inches)
    fig, _ = panels(2, height=sum(heights))
    fig.clear()
    parts = fig.subfigures(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    left, right = parts[0].subplots(1, 2)
    plot_index_posterior(index, left).set(box_aspect=0.8, anchor="N")
    if isinstance(findings.shown, str):
        estimate, low, high = np.array([columns[findings.shown], columns["low"], columns["high"]], float)
        plot_groups(list(columns["group"]), estimate, right, interval=(low, high))
    else:
        _plot_parts(columns, findings.shown, right)
    right.set_xlabel(findings.meaning, wrap=True)
    widest = max(name.get_window_extent().width for name in right.get_yticklabels()) / fig.dpi
    fig.set_figwidth(fig.get_figwidth() + max(widest - _NAMES, 0))
    if below is not None:
        below.draw(parts[1])
    return fig
