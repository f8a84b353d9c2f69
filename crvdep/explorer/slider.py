"""A slider for a figure: a chapter describes each frame, and `slider.js` shows one at a time."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ..core.arguments import REAL, Range, one_of
from ..core.arrays import Array
from ..models.base import Model
from ..plotting import typical_jumps
from .fragment import fragment, show_fragment

SIDE = 500  # a panel is this many units wide and high, as in charts.js
_STYLES = (".", "o", "s", "^", "v", "|", "-", "--", ":", "segments")
_COLOURS = ("blue", "orange", "green", "grey", "ink")


@dataclass(frozen=True)
class Axis:
    """A scale from `low` to `high`. With `names`, those label the values 0, 1, 2 and so on."""

    label: str
    low: float
    high: float
    log: bool = False
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        ends = (Range(0, ends="()") if self.log else REAL).array("an axis's ends", [self.low, self.high])
        if ends[0] == ends[1]:
            raise ValueError(f"an axis's ends must differ, got {self.low} twice")

    def place(self, values: ArrayLike) -> Array:
        """Where these values lie, from 0 to `SIDE`."""
        scale: Any = np.log if self.log else np.asarray
        return SIDE * (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def drawn(self) -> dict[str, Any]:
        low, high = sorted([self.low, self.high])
        values: Any = range(len(self.names))
        if self.log:
            values = 10.0 ** np.arange(math.floor(math.log10(low)), math.log10(high) + 1)
        elif not self.names:
            values = np.round(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high), 12) + 0.0
        ticks = zip(np.rint(self.place(values)), self.names or [f"{x:g}" for x in values], strict=True)
        return {"label": self.label, "ticks": [(int(at), text) for at, text in ticks if 0 <= at <= SIDE]}


@dataclass(frozen=True)
class Mark:
    """Points (x, y) in one of Matplotlib's styles, or joined in pairs by "segments". A label is its key."""

    style: str
    x: ArrayLike
    y: ArrayLike
    colour: str = "blue"
    label: str = ""

    def drawn(self, across: Axis, up: Axis) -> dict[str, Any]:
        x, y = (
            (Range(0, ends="()") if axis.log else REAL).array(name, values).ravel()
            for name, values, axis in [("x", self.x, across), ("y", self.y, up)]
        )
        if len(x) != len(y):
            raise ValueError(f"x and y must have the same length, got {len(x)} and {len(y)}")
        return {
            "style": one_of("style", self.style, _STYLES),
            "colour": one_of("colour", self.colour, _COLOURS),
            "label": self.label,
            "points": np.rint(np.c_[across.place(x), up.place(y)]).astype(int).ravel().tolist(),
        }


@dataclass(frozen=True)
class Panel:
    """One pair of axes. It is square if they have the same ends, and says how many dots lie outside."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]
    title: str = ""


@dataclass(frozen=True)
class Frame:
    """What is on show at one stop of the slider: its `setting`, such as "z = 0.5", panels and numbers."""

    setting: str
    panels: Sequence[Panel]
    numbers: Mapping[str, str] = field(default_factory=dict)


def jumps_panel(model: Model, title: str = "", n: int = 400) -> Panel:
    """What `plot_jumps` draws."""
    x, y = typical_jumps(model, n=n).T[:2]
    marks = [Mark("-", [0, 3], [0, 3], "grey"), Mark(".", x, y)]
    return Panel(Axis("v₁", 0, 3), Axis("v₂", 0, 3), marks, title)


def slider_html(figure: str, invitation: str, frames: Sequence[Frame], start: int = 0) -> str:
    """The HTML that `show_slider` displays."""
    if len(frames) < 2 or len({len(frame.panels) for frame in frames}) != 1:
        counts = [len(frame.panels) for frame in frames]
        raise ValueError(f"frames must be two or more, with the same number of panels, got {counts} panels")
    start = Range(0, len(frames) - 1).integer("start", start)
    parts: dict[str, int] = {}

    def shared(part: dict[str, Any]) -> int:
        """Most axes and marks are the same in every frame, and are stored once."""
        return parts.setdefault(json.dumps(part), len(parts))

    def drawn(panel: Panel) -> dict[str, Any]:
        x, y = panel.x, panel.y
        return {
            "x": shared(x.drawn()),
            "y": shared(y.drawn()),
            "marks": [shared(mark.drawn(x, y)) for mark in panel.marks],
            "title": panel.title,
            "square": bool(x.low == y.low and x.high == y.high),
        }

    stops = [
        {"setting": frame.setting, "panels": [*map(drawn, frame.panels)], "numbers": [*frame.numbers.items()]}
        for frame in frames
    ]
    data = {"figure": figure, "invitation": invitation, "start": start, "frames": stops}
    return fragment("slider.js", {**data, "parts": [*map(json.loads, parts)]})


def show_slider(figure: str, invitation: str, frames: Sequence[Frame], start: int = 0) -> None:
    """Give a slider to the figure of this name, which an earlier cell has shown.

    On the site the frames take the place of its image, so its caption must be true of them all. In a
    notebook they appear below it. In print, and wherever scripts are not run, there is only the image.
    The `invitation` is plain text, and shows only with the slider.
    """
    show_fragment(slider_html(figure, invitation, frames, start), "On the web, this figure has a slider.")
