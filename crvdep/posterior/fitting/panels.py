"""A small panel for each group: its survival curve, its accumulation of species, or its density."""

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import special

from ...core.arrays import Array, Integers
from ...core.lettering import drawable
from ...core.style import BLUE, GREY
from ..mixture.data import Measurements
from ..species.forecast import Quantity
from ..survival.follow_up import kaplan_meier
from ..survival.lifetimes import Subjects

_MOST_PANELS = 30  # more would be too small to read
_MOST_COLUMNS = 4  # of a mixture, each of which takes a row of panels or more
_STEPS = 300  # of a Kaplan–Meier curve, at most


def _grid(d: int) -> tuple[int, int]:
    columns = d if d <= 4 else 3 if d <= 9 else 4 if d <= 16 else 6
    return math.ceil(min(d, _MOST_PANELS) / columns), columns


def height(d: int) -> float:
    rows, columns = _grid(d)
    return 0.9 + rows * min(2.0, 6.6 / columns)


def _largest(sizes: Integers, most: int = _MOST_PANELS) -> Integers:
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def _group_axes(panel: SubFigure, groups: Sequence[Hashable], shown: Integers, share: bool) -> list[Axes]:
    """With the names of the groups that are `shown` as their titles."""
    rows, columns = _grid(len(shown))
    axes = panel.subplots(rows, columns, sharex=share, sharey=True, squeeze=False).ravel()
    names, options = drawable(groups, 66 // columns)
    for ax, i in zip(axes, shown, strict=False):
        ax.set_title(names[i], **options)
        ax.locator_params(nbins=3 if columns > 3 else 4)
    for k in range(len(shown), len(axes)):
        axes[k].remove()
        axes[k - columns].tick_params(labelbottom=True)
    return list(axes[: len(shown)])


def _band(ax: Axes, x: Array | Integers, mean: Array, low: Array, high: Array) -> None:
    ax.fill_between(x, low, high, color=BLUE, alpha=0.22, lw=0)
    ax.plot(x, mean, color=BLUE)


def _legend(panel: SubFigure, others: dict[str, Artist]) -> None:
    key = {
        "posterior mean": Line2D([], [], color=BLUE),
        "95% band": Patch(color=BLUE, alpha=0.22, lw=0),
        **others,
    }
    panel.legend(key.values(), key.keys(), loc="outside upper center", ncols=len(key))


def _among(shown: Integers, groups: Sequence[Hashable]) -> str:
    return f", in the {len(shown)} largest groups" if len(shown) < len(groups) else ""


def plot_curves(
    subjects: Subjects, edges: Array, at: float | None, draws: Callable[[int, Array], Array], panel: SubFigure
) -> None:
    """Over Kaplan–Meier. `draws` gives those of one group's curve at some times."""
    shown = _largest(np.bincount(subjects.row))
    times = np.union1d(edges, np.linspace(edges[0], edges[-1], 60))
    for ax, i in zip(_group_axes(panel, subjects.groups, shown, share=True), shown, strict=True):
        time = subjects.time[subjects.row == i]
        event = subjects.event[subjects.row == i]
        steps = np.unique(np.r_[edges[0], np.quantile(time, np.linspace(0, 1, 2 * _STEPS), method="lower")])
        curves = draws(i, times)
        ax.step(steps, kaplan_meier(time, event, steps), where="post", color="black", lw=0.8)
        _band(ax, times, curves.mean(axis=0), *np.quantile(curves, [0.025, 0.975], axis=0))
        ax.axvline(at or 0, color=GREY, lw=0.7, linestyle=":")
        ax.set(xlim=edges[[0, -1]], ylim=(0, 1.02))
    panel.supxlabel(f"time{_among(shown, subjects.groups)}", size="medium")
    panel.supylabel("chance of no event", size="medium")
    horizon = Line2D([], [], color=GREY, lw=0.7, linestyle=":")
    _legend(panel, {"Kaplan–Meier": Line2D([], [], color="black", lw=0.8), "horizon": horizon})


def rarefaction(counts: Integers, sizes: Integers) -> Array:
    """The mean number of species in a sample of each size from these, drawn without replacement."""
    n = counts.sum()
    others = n - counts[counts > 0, None]
    log_missed = special.gammaln(others + 1) - special.gammaln((others - sizes).clip(-1) + 1)
    log_missed -= special.gammaln(n + 1) - special.gammaln(n - sizes + 1)
    return -np.expm1(log_missed).sum(axis=0)


def plot_accumulation(
    groups: Sequence[Hashable], counts: Integers, more: Integers, richness: Quantity, panel: SubFigure
) -> None:
    """`richness` is that after each of some even steps from 0 to `more`."""
    steps = np.linspace(0, more, len(richness.mean))
    low, high = richness.interval()
    sizes = counts.sum(axis=1)
    shown = _largest(sizes)
    alike = bool(sizes[shown].max() < 4 * sizes[shown].min())
    axes = _group_axes(panel, groups, shown, share=alike)
    for ax, i in zip(axes, shown, strict=True):
        past = np.unique(np.rint(sizes[i] * np.linspace(0, 1, 30) ** 2).astype(int))
        ax.plot(
            past,
            rarefaction(counts[i], past),
            color="black",
            lw=0.8,
            marker="o",
            ms=3,
            markevery=[-1],
            zorder=3,
        )
        _band(ax, sizes[i] + steps[:, i], richness.mean[:, i], low[:, i], high[:, i])
    for ax in axes:  # only now, since a limit ends the autoscaling of all that share it
        ax.set(xlim=(0, None), ylim=(0, None))
    panel.supxlabel(f"observations{_among(shown, groups)}", size="medium")
    panel.supylabel("species", size="medium")
    _legend(panel, {"seen, in random order": Line2D([], [], color="black", lw=0.8)})


def _density_groups(data: Measurements) -> Integers:
    return _largest(data.sizes, (_MOST_PANELS, 12, 6, 6)[min(len(data.columns), _MOST_COLUMNS) - 1])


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
        for ax, i in zip(_group_axes(part, data.groups, shown, share=True), shown, strict=True):
            own = values[data.row == i]
            tally, edges = np.histogram(own, int(np.clip(2 * len(own) ** 0.5, 8, 60)), (y[0], y[-1]))
            ax.stairs(tally / len(own) / np.diff(edges), edges, fill=True, color=GREY, alpha=0.35, lw=0)
            _band(ax, y, *(line[i] for line in lines))
            ax.set_xlim(y[0], y[-1])
        outside = np.count_nonzero((values < y[0]) | (values > y[-1]))
        aside = f" ({outside:,} outside the picture)" if outside else ""
        part.supxlabel(f"{name}{_among(shown, data.groups)}{aside}", size="medium", **options)
        part.supylabel("density", size="medium")
    _legend(parts[0], {"data": Patch(color=GREY, alpha=0.35, lw=0)})
