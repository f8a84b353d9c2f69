"""A figure at another width. Type keeps its size, so panels, titles, legends and ticks must make room."""

import itertools
import math
import textwrap
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator

from .legends import clear_panel, fit_page

# The least width of a panel with its labels, in units of the type's size.
_SQUARE_EMS = 11  # a plane of jumps, with few ticks
_PLAIN_EMS = 13  # a curve, with longer tick labels
_LEGEND_EMS = 19  # a curve, and a legend beside it
# A panel's height over its width, after panels have moved to new rows.
_STACKED_SHAPE = 0.65  # a single column must still fit on a page
_SIDE_BY_SIDE_SHAPE = 1.05  # nearly square, with a title
# The longest label, in units of its side of the panel. It may reach a little into the margins.
_XLABEL_ROOM = 1.1
_TITLE_ROOM = 1.12
_YLABEL_ROOM = 1.15
_YLABEL_AIM = 1.1  # a panel grows to this, which leaves some slack before the label wraps
_GAP_INCHES = 0.12  # what the layout leaves around a panel
_MOST_TICKS = 6  # the first try on a crowded axis
_TIE = "\0"  # stands for a space at which a line must not break


class _Place(NamedTuple):
    row: int
    column: int


Places = dict[Axes, _Place]


def _places(fig: Figure) -> Places:
    """Where the panels are, if they simply fill the cells of one grid. Another layout is left alone."""
    places = {}
    for ax in fig.axes:
        spec = ax.get_subplotspec()
        if spec is None or spec.num1 != spec.num2 or spec.get_gridspec() is not fig.axes[0].get_gridspec():
            return {}
        places[ax] = _Place(spec.rowspan.start, spec.colspan.start)
    one_to_a_cell = len(set(places.values())) == len(places)
    return places if one_to_a_cell else {}


def _shape(places: Places) -> tuple[int, int]:
    last_row = max((place.row for place in places.values()), default=0)
    last_column = max((place.column for place in places.values()), default=0)
    return last_row + 1, last_column + 1


def _least_ems(ax: Axes) -> int:
    if ax.get_legend() and ax.axison:
        return _LEGEND_EMS
    return _PLAIN_EMS if ax.get_aspect() == "auto" else _SQUARE_EMS


def _columns_that_fit(places: Places, width: float) -> int:
    """As many columns as there is room for, with rows as even as they can be."""
    _, columns = _shape(places)
    panel_points = max(map(_least_ems, places)) * mpl.rcParams["font.size"]
    most = max(int(72 * width / panel_points), 1)
    folds = math.ceil(columns / most)
    return math.ceil(columns / folds)


def _in_reading_order(places: Places, columns: int) -> Places:
    ordered = sorted(places, key=lambda ax: places[ax])
    return {ax: _Place(*divmod(k, columns)) for k, ax in enumerate(ordered)}


def _in_whole_columns(places: Places, columns: int) -> Places:
    """Panels that stood under one title stay under it."""
    rows, _ = _shape(places)
    moved = {}
    for ax, place in places.items():
        fold, column = divmod(place.column, columns)
        moved[ax] = _Place(fold * rows + place.row, column)
    return moved


def _move_y_labels(before: Places, after: Places) -> None:
    """Each row begins with its y axis, and a shared axis is not repeated within a row."""
    first_of_row = {place.row: ax for ax, place in before.items() if place.column == 0}
    label_of_row = {row: ax.get_ylabel() for row, ax in first_of_row.items()}
    one_label = len(set(label_of_row.values())) == 1
    for ax, place in after.items():
        first = first_of_row.get(before[ax].row, ax)
        label = label_of_row.get(before[ax].row, "")
        shared = ax.get_shared_y_axes()
        if place.column == 0:
            ax.tick_params(labelleft=True)
            if shared.joined(ax, first) and not ax.get_ylabel():
                ax.set_ylabel(label)
        elif all(shared.joined(ax, other) for other in before):
            ax.tick_params(labelleft=False)
            if one_label and ax.get_ylabel() == label:
                ax.set_ylabel("")


def _rearrange(fig: Figure, places: Places, columns: int) -> Places:
    """Put the panels into fewer columns."""
    lower_rows_have_titles = any(ax.get_title() for ax, place in places.items() if place.row > 0)
    if lower_rows_have_titles:
        moved = _in_reading_order(places, columns)
        for ax in places:
            ax.tick_params(labelbottom=True)
    else:
        moved = _in_whole_columns(places, columns)
    grid = fig.add_gridspec(*_shape(moved))
    for ax, place in moved.items():
        ax.set_subplotspec(grid[place.row, place.column])
    _move_y_labels(places, moved)
    return moved


def _tied(label: str) -> str:
    """No line breaks in a formula, after "=", or before a bracket."""
    parts = label.split("$")
    parts[1::2] = [formula.replace(" ", _TIE) for formula in parts[1::2]]
    return "$".join(parts).replace("= ", f"={_TIE}").replace(" (", f"{_TIE}(")


def _length(text: Text) -> float:
    box = text.get_window_extent()
    return box.height if text.get_rotation() == 90 else box.width


def _broken(line: str, text: Text, room: float) -> str:
    """A line in the longest pieces that fit, as measured by setting `text` to them."""
    broken = ""
    for letters in range(len(line), 0, -1):
        broken = textwrap.fill(line, letters, break_long_words=False, break_on_hyphens=False)
        broken = broken.replace(_TIE, " ")
        text.set_text(broken)
        if _length(text) <= room:
            break
    return broken


def _wrap(text: Text, room: float) -> float:
    """Break a label at spaces outside its formulas, until it fits. Returns the pixels that this adds."""
    before = text.get_window_extent().height
    if _length(text) > room:
        lines = _tied(text.get_text()).split("\n")
        text.set_text("\n".join(_broken(line, text, room) for line in lines))
    return text.get_window_extent().height - before


def _crowded(axis: Axis) -> bool:
    """Whether any two tick labels touch."""
    low, high = sorted(axis.get_view_interval())
    ticks = zip(axis.get_majorticklocs(), axis.get_major_ticks(), strict=False)
    axis.get_majorticklabels()  # brings their text up to date
    labels = [tick.label1 for at, tick in ticks if low <= at <= high and tick.label1.get_visible()]
    gap = axis.axes.figure.dpi / 72 if axis is axis.axes.xaxis else 0  # side by side, they need a point
    boxes = [label.get_window_extent().padded(gap) for label in labels if label.get_text()]
    return any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def _thin_ticks(axis: Axis) -> None:
    """Fewer ticks where they are a scale; where each names something, turn them instead."""
    locator = axis.get_major_locator()
    for count in range(_MOST_TICKS, 1, -1):
        if not _crowded(axis):
            return
        if isinstance(locator, MaxNLocator):
            locator.set_params(nbins=count)
        elif isinstance(locator, LogLocator):
            locator.set_params(numticks=count)
        elif axis is axis.axes.xaxis:
            axis.set_tick_params(labelrotation=90)


def _lay_out(fig: Figure) -> None:
    if engine := fig.get_layout_engine():
        engine.execute(fig)
    for ax in fig.axes:
        ax.apply_aspect()


def _grow(fig: Figure, places: Places, inches: Iterable[float]) -> None:
    """Add to the figure's height the most that a panel of each row asks for."""
    needs_by_row: dict[int, list[float]] = {}
    for ax, need in zip(fig.axes, inches, strict=True):
        row = places[ax].row if places else 0
        needs_by_row.setdefault(row, []).append(need)
    extra = sum(map(max, needs_by_row.values()))
    if extra:
        fig.set_figheight(fig.get_figheight() + extra)
        _lay_out(fig)


def _fill_width(fig: Figure, places: Places) -> None:
    """Give the figure the height at which panels of a fixed shape just fill its width."""
    rows, columns = _shape(places)
    gap = _GAP_INCHES * fig.dpi
    with_labels = {ax: ax.get_tightbbox(for_layout_only=True) or ax.bbox for ax in places}
    top_row = [ax for ax, place in places.items() if place.row == 0]
    margins = sum(with_labels[ax].width - ax.bbox.width + gap for ax in top_row)
    panel_width = (fig.bbox.width - margins) / columns
    shrinkage = {ax: ax.bbox.height * (1 - panel_width / ax.bbox.width) for ax in places}
    row_height = max(with_labels[ax].height - shrinkage[ax] for ax in places)
    shared_height = sum(item.get_window_extent().height + gap for item in (*fig.legends, *fig.texts))
    fig.set_figheight((rows * (row_height + gap) + shared_height) / fig.dpi)
    _lay_out(fig)


def _overhang(ax: Axes) -> float:
    """The inches by which a panel grows for a long y label. Past twice its height, the label wraps."""
    if ax.get_aspect() != "auto":
        return 0.0
    excess = ax.yaxis.label.get_window_extent().height - _YLABEL_AIM * ax.bbox.height
    return min(max(excess, 0), ax.bbox.height) / ax.figure.dpi


def _set_size(fig: Figure, places: Places, width: float) -> Places:
    """Give the figure its width and a first height, with as many columns as fit."""
    rows, columns = _shape(places)
    panel_width = fig.get_figwidth() / columns
    panel_height = fig.get_figheight() / rows
    fitting = _columns_that_fit(places, width) if places else columns
    if fitting < columns:
        places = _rearrange(fig, places, fitting)
        rows, columns = _shape(places)
        panel_width = width / columns
        panel_height = panel_width * (_STACKED_SHAPE if columns == 1 else _SIDE_BY_SIDE_SHAPE)
    scale = width / columns / panel_width
    # Labels do not shrink, so a narrower figure keeps more of its height.
    fig.set_size_inches(width, rows * panel_height * max(scale, scale**0.5))
    return places


def _fit_labels(fig: Figure, places: Places) -> None:
    _grow(fig, places, [_overhang(ax) for ax in fig.axes])
    for ax in fig.axes:
        _wrap(ax.xaxis.label, _XLABEL_ROOM * ax.bbox.width)
        _wrap(ax.yaxis.label, _YLABEL_ROOM * ax.bbox.height)
    _grow(fig, places, [_wrap(ax.title, _TITLE_ROOM * ax.bbox.width) / fig.dpi for ax in fig.axes])
    for ax in fig.axes:
        _thin_ticks(ax.xaxis)
        _thin_ticks(ax.yaxis)


def resize(fig: Figure, width: float) -> None:
    """Lay a figure out again, `width` inches wide and as high as it then needs."""
    if fig.get_layout_engine() is None and all(ax.get_subplotspec() for ax in fig.axes):
        fig.set_layout_engine("constrained" if _places(fig) else "tight")
    constrained = isinstance(fig.get_layout_engine(), ConstrainedLayoutEngine)
    places = _set_size(fig, _places(fig) if constrained else {}, width)
    with warnings.catch_warnings():  # about layouts on the way; the last one is made again when it is saved
        warnings.filterwarnings("ignore", "constrained_layout not applied|Tight layout not applied")
        if constrained:
            fig.set_figheight(fig.get_figheight() + fit_page(fig))
        _lay_out(fig)
        if len(places) > 1 and all(ax.get_aspect() != "auto" for ax in places):
            _fill_width(fig, places)
        _fit_labels(fig, places)
        _grow(fig, places, [clear_panel(ax) for ax in fig.axes])
