"""Each group's survival curve."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D

from ...core.arrays import Array
from ...core.style import GREY
from ..fitting.panels import among, band, group_axes, largest, legend
from ..fitting.weighted import Weighted
from .follow_up import kaplan_meier
from .lifetimes import Subjects

_STEPS = 300  # of a Kaplan–Meier curve, at most


def plot_curves(
    subjects: Subjects,
    edges: Array,
    at: float,
    draws: Callable[[Array, int], Weighted],
    panel: SubFigure,
) -> None:
    """Over Kaplan–Meier. `draws` gives those of one group's curve at some times."""
    shown = largest(np.bincount(subjects.row))
    times = np.union1d(edges, np.linspace(edges[0], edges[-1], 60))
    for ax, i in zip(group_axes(panel, subjects.groups, shown, share=True), shown, strict=True):
        time = subjects.time[subjects.row == i]
        event = subjects.event[subjects.row == i]
        steps = np.unique(np.r_[edges[0], np.quantile(time, np.linspace(0, 1, 2 * _STEPS), method="lower")])
        curves = draws(times, i).values
        ax.step(steps, kaplan_meier(time, event, steps), where="post", color="black", lw=0.8)
        band(ax, times, curves.mean(axis=0), *np.quantile(curves, [0.025, 0.975], axis=0))
        ax.axvline(at, color=GREY, lw=0.7, linestyle=":")
        ax.set(xlim=edges[[0, -1]], ylim=(0, 1.02))
    panel.supxlabel(f"time{among(shown, subjects.groups)}", size="medium")
    panel.supylabel("chance of no event", size="medium")
    horizon = Line2D([], [], color=GREY, lw=0.7, linestyle=":")
    legend(panel, {"Kaplan–Meier": Line2D([], [], color="black", lw=0.8), "horizon": horizon})
