"""A small panel for each group, with a mean and a band."""

import math
from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...core.arrays import Array, Integers
from ...core.lettering import drawable
from ...core.style import BLUE

MOST_PANELS = 30  # more would be too small to read


def _grid(d: int) -> tuple[int, int]:
    columns = d if d <= 4 else 3 if d <= 9 else 4 if d <= 16 else 6
    return math.ceil(min(d, MOST_PANELS) / columns), columns


def height(d: int) -> float:
    """In inches, of the panels of so many groups."""
    rows, columns = _grid(d)
    return 0.9 + rows * min(2.0, 6.6 / columns)


def largest(sizes: Integers, most: int = MOST_PANELS) -> Integers:
    """The groups to show, in their own order."""
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def group_axes(panel: SubFigure, groups: Sequence[Hashable], shown: Integers, share: bool) -> list[Axes]:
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


def band(ax: Axes, x: Array | Integers, mean: Array, low: Array, high: Array) -> None:
    ax.fill_between(x, low, high, color=BLUE, alpha=0.22, lw=0)
    ax.plot(x, mean, color=BLUE)


def legend(panel: SubFigure, others: dict[str, Artist]) -> None:
    key = {
        "posterior mean": Line2D([], [], color=BLUE),
        "95% band": Patch(color=BLUE, alpha=0.22, lw=0),
        **others,
    }
    panel.legend(key.values(), key.keys(), loc="outside upper center", ncols=len(key))


def among(shown: Integers, groups: Sequence[Hashable]) -> str:
    return f", in the {len(shown)} largest groups" if len(shown) < len(groups) else ""
