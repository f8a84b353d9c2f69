"""Each group's accumulation of species."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D
from scipy import special

from ...core.arrays import Array, Integers
from ..fitting.panels import among, band, group_axes, largest, legend
from .forecast import Quantity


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
    shown = largest(sizes)
    alike = bool(sizes[shown].max() < 4 * sizes[shown].min())
    axes = group_axes(panel, groups, shown, share=alike)
    for ax, i in zip(axes, shown, strict=True):
        past = np.unique(np.rint(sizes[i] * np.linspace(0, 1, 30) ** 2).astype(int))
        ax.plot(past, rarefaction(counts[i], past), "-o", c="black", lw=0.8, ms=3, markevery=[-1], zorder=3)
        band(ax, sizes[i] + steps[:, i], richness.mean[:, i], low[:, i], high[:, i])
    for ax in axes:  # only now, since a limit ends the autoscaling of all that share it
        ax.set(xlim=(0, None), ylim=(0, None))
    panel.supxlabel(f"observations{among(shown, groups)}", size="medium")
    panel.supylabel("species", size="medium")
    legend(panel, {"seen, in random order": Line2D([], [], color="black", lw=0.8)})
