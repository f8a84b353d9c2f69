"""The figures of posteriors. Each plot takes an `Axes` and returns it."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..core.lettering import drawable
from ..core.style import GREY, INDEX_LABELS
from .index import IndexPosterior


def plot_index_posterior(posterior: IndexPosterior, ax: Axes) -> Axes:
    """The posterior of the index, with its central 95% shaded, and its prior."""
    low, high = posterior.ppf([0.001, 0.999])  # a narrow one is shown from close
    view = max(1.5 * low - 0.5 * high, 0), min(1.5 * high - 0.5 * low, 1)  # twice that range, within [0, 1]
    x = np.linspace(*view, 402)[1:-1]  # the density may be infinite at 0 and 1
    (line,) = ax.plot(x, posterior.pdf(x), label="posterior")
    central = np.linspace(*posterior.interval(), 200)
    ax.fill_between(central, posterior.pdf(central), color=line.get_color(), alpha=0.25, lw=0, label="_95%")
    top = 1.3 * posterior.pdf(x).max()  # room for the legend
    ax.plot(x, posterior._prior_pdf(x), ":", color=GREY, label="prior")
    ax.set(xlim=view, ylim=(0, top), xlabel=INDEX_LABELS[posterior.definition], ylabel="density")
    ax.legend(loc="upper center", ncols=2, borderaxespad=0)
    ax.locator_params(nbins=5)
    return ax


def plot_groups(
    labels: Sequence[Hashable],
    values: ArrayLike,
    ax: Axes,
    *,
    interval: tuple[ArrayLike, ArrayLike] | None = None,
) -> Axes:
    """A dot for each group from the top down, with a line from `interval[0]` to `interval[1]`.

    If no installed font has the letters of the labels, the groups are numbered from 1.
    """
    rows = np.arange(len(labels))
    (dots,) = ax.plot(values, rows, "o", label="_groups")
    if interval is not None:
        ax.hlines(rows, *interval, color=dots.get_color(), linewidth=1, label="_intervals")
    names, options = drawable(labels)
    ax.set_yticks(rows, names, **options)
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5), ylabel="group")
    ax.locator_params(axis="x", nbins=5)
    return ax
