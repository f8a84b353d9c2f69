"""How a chapter shows a figure, in a form that a test can compare."""

import io
import logging
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..core.arrays import Array
from ..core.spreadsheet import write_csv
from ..core.style import write_pdf
from .output import export_folder, in_notebook, publish
from .paper import as_printed

_SCREEN_DPI = 160  # sharp on a dense screen, and still small in a stored notebook
_PRINT_DPI = 300  # what journals ask for
_PIXELS_PER_INCH = 100  # of a figure's width on the page
_DIGITS = 7  # of a fingerprint: few enough that machines agree on them
# fontTools would complain on the page about the dates inside Matplotlib's own Computer Modern.
logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)


def _points(item: Line2D | Collection | Patch) -> Array:
    if isinstance(item, Line2D):
        return np.asarray(item.get_xydata())
    if isinstance(item, PathCollection):
        return np.asarray(item.get_offsets(), dtype=float)
    if isinstance(item, Collection):
        return np.concatenate([path.vertices for path in item.get_paths()])
    return item.get_patch_transform().transform(item.get_path().vertices)


def figure_data(fig: Figure) -> list[tuple[int, str, Array]]:
    """Panel number, series name and points, for every series of a figure."""
    found = []
    for panel, ax in enumerate(fig.axes, start=1):
        items: list[Line2D | Collection | Patch] = [*ax.lines, *ax.collections, *ax.patches]
        for k, item in enumerate(items, start=1):
            label = str(item.get_label())
            unnamed = not label or label.startswith("_child")  # Matplotlib's stand-in for a label
            found.append((panel, f"guide {k}" if unnamed else label.lstrip("_"), _points(item)))
    return found


def fingerprint(fig: Figure) -> str:
    """A line for each series, with sums that change when any of its points moves on the page."""
    lines = []
    for panel, name, points in figure_data(fig):
        drawn = fig.axes[panel - 1].transScale.transform(points)
        weights = 2 + np.sin(np.arange(len(points)))  # positive and all different, so that order counts
        sums = weights @ np.where(np.isfinite(drawn), drawn, 0)
        x, y = (f"{round(total, _DIGITS):z.{_DIGITS}g}" for total in sums)
        lines.append(f"panel {panel}, {name}: {len(points)} points, sums {x} and {y}")
    return "\n".join(lines)


def _dpi(usual: float) -> float:
    chosen = plt.rcParams["savefig.dpi"]
    return usual if chosen == "figure" else chosen


def _labels(ax: Axes) -> list[str]:
    """A panel's title and the labels of its axes, each on one line."""
    titles = "\n".join([ax.get_title("left"), ax.get_title(), ax.get_title("right")])
    title = ", ".join(filter(None, titles.splitlines()))
    return [title, *(" ".join(label.split()) for label in (ax.get_xlabel(), ax.get_ylabel()))]


def _write_points(fig: Figure, path: Path) -> None:
    rows: list[list[object]] = [["panel", "series", "x", "y", "title", "xlabel", "ylabel"]]
    for panel, series, points in figure_data(fig):
        labels = _labels(fig.axes[panel - 1])
        rows += [[panel, series, *point, *labels] for point in points.tolist()]
    write_csv(path, rows)


def show(fig: Figure, name: str) -> None:
    """Display a figure: under a notebook's cell, or elsewhere as `matplotlib.pyplot.show` does.

    Its plain-text form is its fingerprint, since nbval does not compare images.
    """
    files = []
    if folder := export_folder():
        files = [f"{name}.pdf", f"{name}.png", f"{name}.csv"]
        pdf, png, csv = map(folder.joinpath, files)
        _write_points(fig, csv)  # before a narrow page wraps the labels
    with as_printed(fig):
        if folder:
            write_pdf(fig, pdf)
            fig.savefig(png, dpi=_dpi(_PRINT_DPI))
        if in_notebook():
            image = io.BytesIO()
            fig.savefig(image, format="png", dpi=_dpi(_SCREEN_DPI), metadata={"Software": None})
            bundle = {"image/png": image.getvalue(), "text/plain": f"Figure {name}\n{fingerprint(fig)}"}
            publish(bundle, files, {"image/png": {"width": round(_PIXELS_PER_INCH * fig.get_figwidth())}})
        else:
            plt.show()
    if in_notebook() or not plt.isinteractive():  # an interactive window is still being looked at
        plt.close(fig)
