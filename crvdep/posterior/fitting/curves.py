"""Survival curves with their bands, over Kaplan–Meier."""

import math
from collections.abc import Callable

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...core.arrays import Array
from ...core.lettering import drawable
from ...core.style import BLUE, GREY
from ..survival.follow_up import kaplan_meier
from ..survival.lifetimes import Subjects

_MOST_PANELS = 30
_STEPS = 300  # of a Kaplan–Meier curve, at most


def _grid(d: int) -> tuple[int, int]:
    columns = d if d <= 4 else 3 if d <= 9 else 4 if d <= 16 else 6
    return math.ceil(min(d, _MOST_PANELS) / columns), columns


def height(d: int) -> float:
    rows, columns = _grid(d)
    return 0.9 + rows * min(2.0, 6.6 / columns)


def plot_curves(
    subjects: Subjects, edges: Array, at: float | None, draws: Callable[[int, Array], Array], panel: SubFigure
) -> None:
    """A panel for each group. `draws` gives those of one group's curve at some times."""
    sizes = np.bincount(subjects.row)
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_PANELS])
    rows, columns = _grid(len(sizes))
    axes = panel.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    names, options = drawable(subjects.groups, 66 // columns)
    times = np.union1d(edges, np.linspace(edges[0], edges[-1], 60))
    for ax, i in zip(axes, largest, strict=False):
        time, event = subjects.time[subjects.row == i], subjects.event[subjects.row == i]
        steps = np.unique(np.r_[edges[0], np.quantile(time, np.linspace(0, 1, 2 * _STEPS), method="lower")])
        curves = draws(i, times)
        ax.fill_between(times, *np.quantile(curves, [0.025, 0.975], axis=0), color=BLUE, alpha=0.22, lw=0)
        ax.step(steps, kaplan_meier(time, event, steps), where="post", color="black", lw=0.8)
        ax.plot(times, curves.mean(axis=0), color=BLUE)
        ax.axvline(at or 0, color=GREY, lw=0.7, linestyle=":")
        ax.set_title(names[i], **options)
        ax.set(xlim=edges[[0, -1]], ylim=(0, 1.02))
        ax.locator_params(nbins=3)
    for k in range(len(largest), len(axes)):
        axes[k].remove()
        axes[k - columns].tick_params(labelbottom=True)
    some = f", in the {_MOST_PANELS} largest groups" if len(sizes) > _MOST_PANELS else ""
    panel.supxlabel(f"time{some}", size="medium")
    panel.supylabel("chance of no event", size="medium")
    key = {
        "posterior mean": Line2D([], [], color=BLUE),
        "95% band": Patch(color=BLUE, alpha=0.22, lw=0),
        "Kaplan–Meier": Line2D([], [], color="black", lw=0.8),
        "horizon": Line2D([], [], color=GREY, lw=0.7, linestyle=":"),
    }
    panel.legend(key.values(), key.keys(), loc="outside upper center", ncols=4)
