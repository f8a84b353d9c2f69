"""A slider for a figure: a chapter describes each frame, and `slider.js` shows one at a time."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

from ..core.arguments import POSITIVE, REAL, Range, one_of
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
        self._scaled("an axis's ends", [self.low, self.high])
        if self.low == self.high:
            raise ValueError(f"an axis's ends must differ, got {self.low} twice")

    def _scaled(self, name: str, values: ArrayLike) -> Array:
        return np.log(POSITIVE.array(name, values)) if self.log else REAL.array(name, values)

    def places(self, name: str, values: ArrayLike) -> list[int]:
        """Where these values lie, from 0 to `SIDE`."""
        start, end = self._scaled(name, [self.low, self.high])
        places = SIDE * (self._scaled(name, values) - start) / (end - start)
        return np.rint(places).astype(int).ravel().tolist()

    def drawn(self) -> dict[str, object]:
        locator = LogLocator(numticks=99) if self.log else MaxNLocator(5, steps=[1, 2, 5, 10])
        values = range(len(self.names)) or locator.tick_values(*sorted([self.low, self.high]))
        texts = self.names or [f"{value:zg}" for value in values]
        ticks = zip(self.places("ticks", values), texts, strict=True)
        return {"label": self.label, "ticks": [(at, text) for at, text in ticks if 0 <= at <= SIDE]}


@dataclass(frozen=True)
class Mark:
    """Points (x, y) in one of Matplotlib's styles, or joined in pairs by "segments". A label is its key."""

    style: str
    x: ArrayLike
    y: ArrayLike
    colour: str = "blue"
    label: str = ""

    def drawn(self, across: Axis, up: Axis) -> dict[str, object]:
        x = across.places("x", self.x)
        y = up.places("y", self.y)
        if len(x) != len(y):
            raise ValueError(f"x and y must have the same length, got {len(x)} and {len(y)}")
        return {
            "style": one_of("style", self.style, _STYLES),
            "colour": one_of("colour", self.colour, _COLOURS),
            "label": self.label,
            "points": np.c_[x, y].ravel().tolist(),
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

    drawn = [
        {
            "setting": frame.setting,
            "panels": list(map(drawn_panel, frame.panels)),
            "numbers": list(frame.numbers.items()),
        }
        for frame in frames
    ]
    data = {
        "figure": figure,
        "invitation": invitation,
        "start": start,
        "frames": drawn,
        "parts": list(map(json.loads, parts)),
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
