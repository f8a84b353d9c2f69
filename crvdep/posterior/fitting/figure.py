"""The figure of a fit."""

from typing import Any

from matplotlib.figure import Figure

from ...core.style import panels
from ..index import IndexPosterior
from ..plots import plot_groups, plot_index_posterior
from .study import Findings, Study

_ROW = 0.14  # inches for a group


def figure(index: IndexPosterior, findings: Findings, study: Study, posterior: Any) -> Figure:
    heights = [max(3.0, 1 + _ROW * len(study.groups)), study.height()]
    fig, _ = panels(2, height=sum(heights))
    fig.clear()
    parts: Any = fig.subfigures(2, height_ratios=heights) if heights[1] else [fig]
    top, *below = parts
    left, right = top.subplots(1, 2)
    plot_index_posterior(index, left).set(box_aspect=0.8, anchor="N")
    columns = findings.columns
    plot_groups(study.groups, columns[findings.shown], right, interval=(columns["low"], columns["high"]))
    right.set_xlabel(findings.meaning, wrap=True)
    for panel in below:
        study.plot(posterior, panel)
    return fig
