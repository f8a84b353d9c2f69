"""A slider for a figure: a chapter describes each frame, and `slider.js` shows one at a time."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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
        low, high = self.checked("an axis's ends", [self.low, self.high])
        if low == high:
            raise ValueError(f"an axis's ends must differ, got {self.low} twice")

    def checked(self, name: str, values: ArrayLike) -> Array:
        allowed = Range(0, ends="()") if self.log else REAL
        return allowed.array(name, values).ravel()

    def _scaled(self, values: ArrayLike) -> Array:
        return np.log(values) if self.log else np.asarray(values)

    def place(self, values: ArrayLike) -> Array:
        """Where these values lie, from 0 to `SIDE`."""
        start = self._scaled(self.low)
        end = self._scaled(self.high)
        return SIDE * (self._scaled(values) - start) / (end - start)

    def _tick_values(self) -> Array:
        low, high = sorted([self.low, self.high])
        if self.log:
            return 10.0 ** np.arange(math.floor(math.log10(low)), math.log10(high) + 1)
        if self.names:
            return np.arange(len(self.names), dtype=float)
        values = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        return np.round(values, 12) + 0.0  # no tick reads 1e-17, or -0

    def drawn(self) -> dict[str, object]:
        values = self._tick_values()
        texts = self.names or [f"{value:g}" for value in values]
        ticks = zip(np.rint(self.place(values)), texts, strict=True)
        return {"label": self.label, "ticks": [(int(at), text) for at, text in ticks if 0 <= at <= SIDE]}


@dataclass(frozen=True)
class Mark:
    """Points (x, y) in one of Matplotlib's styles, or joined in pairs by "segments". A label is its key."""

    style: str
    x: ArrayLike
    y: ArrayLike
    colour: str = "blue"
    label: str = ""

    def drawn(self, across: Axis, up: Axis) -> dict[str, object]:
        x = across.checked("x", self.x)
        y = up.checked("y", self.y)
        if len(x) != len(y):
            raise ValueError(f"x and y must have the same length, got {len(x)} and {len(y)}")
        points = np.c_[across.place(x), up.place(y)]
        return {
            "style": one_of("style", self.style, _STYLES),
            "colour": one_of("colour", self.colour, _COLOURS),
            "label": self.label,
            "points": np.rint(points).astype(int).ravel().tolist(),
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
    limit = 3
    diagonal = Mark("-", [0, limit], [0, limit], "grey")
    return Panel(Axis("v₁", 0, limit), Axis("v₂", 0, limit), [diagonal, Mark(".", x, y)], title)


def slider_html(figure: str, invitation: str, frames: Sequence[Frame], start: int = 0) -> str:
    """The HTML that `show_slider` displays."""
    counts = [len(frame.panels) for frame in frames]
    if len(frames) < 2 or len(set(counts)) != 1:
        raise ValueError(f"frames must be two or more, with the same number of panels, got {counts} panels")
    start = Range(0, len(frames) - 1).integer("start", start)
    parts: dict[str, int] = {}

    def shared(part: dict[str, object]) -> int:
        """Most axes and marks are the same in every frame, and are stored once."""
        return parts.setdefault(json.dumps(part), len(parts))

    def drawn_panel(panel: Panel) -> dict[str, object]:
        return {
            "x": shared(panel.x.drawn()),
            "y": shared(panel.y.drawn()),
            "marks": [shared(mark.drawn(panel.x, panel.y)) for mark in panel.marks],
            "title": panel.title,
            "square": bool(panel.x.low == panel.y.low and panel.x.high == panel.y.high),
        }

    def drawn_frame(frame: Frame) -> dict[str, object]:
        return {
            "setting": frame.setting,
            "panels": [drawn_panel(panel) for panel in frame.panels],
            "numbers": list(frame.numbers.items()),
        }

    drawn_frames = [drawn_frame(frame) for frame in frames]  # this fills `parts`
    data = {
        "figure": figure,
        "invitation": invitation,
        "start": start,
        "frames": drawn_frames,
        "parts": [json.loads(part) for part in parts],
    }
    return fragment("slider.js", data)


def show_slider(figure: str, invitation: str, frames: Sequence[Frame], start: int = 0) -> None:
    """Give a slider to the figure of this name, which an earlier cell has shown.

    On the site the frames take the place of its image, so its caption must be true of them all. In a
    notebook they appear below it. In print, and wherever scripts are not run, there is only the image.
    The `invitation` is plain text, and shows only with the slider. Outside a notebook, this prints
    a line that says where the slider is.
    """
    show_fragment(slider_html(figure, invitation, frames, start), "On the web, this figure has a slider.")
