"""How a chapter shows a figure, in a form that a test can compare."""

import io
import logging
from collections.abc import Iterator
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from ..core.arrays import Array
from ..core.style import write_pdf
from ..datasets.spreadsheet import write_csv
from .output import export_folder, in_notebook, publish
from .paper import as_printed

_SCREEN_DPI = 160  # sharp on a dense screen, and still small in a stored notebook
_PRINT_DPI = 300  # what journals ask for
_PIXELS_PER_INCH = 100  # of a figure's width on the page
_DIGITS = 7  # of a fingerprint: few enough that machines agree on them


def _series(ax: Axes) -> Iterator[tuple[str, Array]]:
    """The label and the (x, y) points of everything that is drawn on these axes."""
    for line in ax.lines:
        yield str(line.get_label()), np.asarray(line.get_xydata())
    for item in ax.collections:
        if isinstance(item, PathCollection):
            parts = [item.get_offsets()]
        else:
            parts = [path.vertices for path in item.get_paths()]
        yield str(item.get_label()), np.concatenate([np.asarray(part, dtype=float) for part in parts])
    for patch in ax.patches:
        yield str(patch.get_label()), patch.get_patch_transform().transform(patch.get_path().vertices)


def figure_data(fig: Figure) -> list[tuple[int, str, Array]]:
    """Panel number, series name and points, for every series of a figure."""
    found = []
    for panel, ax in enumerate(fig.axes, start=1):
        for k, (label, points) in enumerate(_series(ax), start=1):
            unnamed = not label or label.startswith("_child")  # Matplotlib's stand-in for a label
            name = f"guide {k}" if unnamed else label.lstrip("_")
            found.append((panel, name, points))
    return found


def fingerprint(fig: Figure) -> str:
    """A line for each series, with sums that change when any of its points moves on the page."""
    lines = []
    for panel, name, points in figure_data(fig):
        drawn = fig.axes[panel - 1].transScale.transform(points)
        weights = 2 + np.sin(np.arange(len(points)))  # positive and all different, so that order counts
        sums = weights @ np.where(np.isfinite(drawn), drawn, 0)
        x, y = (f"{round(total, _DIGITS) + 0.0:.{_DIGITS}g}" for total in sums)  # + 0.0 turns −0 into 0
        lines.append(f"panel {panel}, {name}: {len(points)} points, sums {x} and {y}")
    return "\n".join(lines)


def _dpi(usual: float) -> float:
    chosen = plt.rcParams["savefig.dpi"]
    return usual if chosen == "figure" else chosen


def _labels(ax: Axes) -> list[str]:
    """A panel's title and the labels of its axes, each on one line."""
    titles = [ax.get_title("left"), ax.get_title(), ax.get_title("right")]
    title = ", ".join("\n".join(filter(None, titles)).splitlines())
    xlabel = " ".join(ax.get_xlabel().split())
    ylabel = " ".join(ax.get_ylabel().split())
    return [title, xlabel, ylabel]


def _export(fig: Figure, stem: Path, labels: list[list[str]]) -> list[Path]:
    pdf, png, csv = (Path(f"{stem}.{kind}") for kind in ("pdf", "png", "csv"))
    # fontTools would complain on the page about the dates inside Matplotlib's own Computer Modern.
    logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)
    with plt.rc_context({"pdf.fonttype": 42, "pdf.use14corefonts": False}):  # embedded, whatever the style
        write_pdf(fig, pdf)
    fig.savefig(png, dpi=_dpi(_PRINT_DPI))
    rows = [
        (panel, series, x, y, *labels[panel - 1])
        for panel, series, points in figure_data(fig)
        for x, y in points.tolist()
    ]
    write_csv(csv, [("panel", "series", "x", "y", "title", "xlabel", "ylabel"), *rows])
    return [pdf, png, csv]


def show(fig: Figure, name: str) -> None:
    """Display a figure: under a notebook's cell, or elsewhere as `matplotlib.pyplot.show` does.

    Its plain-text form is its fingerprint, since nbval does not compare images.
    """
    folder = export_folder()
    image = io.BytesIO()
    labels = [_labels(ax) for ax in fig.axes]  # before a narrow page wraps them
    with as_printed(fig):
        if in_notebook():
            fig.savefig(image, format="png", dpi=_dpi(_SCREEN_DPI), metadata={"Software": None})
        files = _export(fig, folder / name, labels) if folder else []
    if in_notebook():
        bundle = {"image/png": image.getvalue(), "text/plain": f"Figure {name}\n{fingerprint(fig)}"}
        publish(bundle, files, {"image/png": {"width": round(_PIXELS_PER_INCH * fig.get_figwidth())}})
    else:
        plt.show()
    if in_notebook() or not plt.isinteractive():  # an interactive window is still being looked at
        plt.close(fig)
