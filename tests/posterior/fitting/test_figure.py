"""The figure of a fit keeps all its text on the canvas, whatever the groups are called."""

import io
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text
from scipy import stats

from crvdep.posterior.fitting.figure import figure
from crvdep.posterior.fitting.study import Findings

LAW = stats.beta(40, 2)
INDEX = SimpleNamespace(definition="published", pdf=LAW.pdf, ppf=LAW.ppf, interval=lambda: LAW.interval(0.95))
INDEX._prior_pdf = stats.uniform.pdf
LONGEST_MEANING = "chance that the next observation\nis of a species seen in no group"
NAMES = {"short": "plot", "capitals": "WOMEN'S WARD, WEST WING, MAIN HOUSE", "widest": "W" * 40}


def drawn_texts(fig, monkeypatch):
    """Each text with its box in inches, as a PNG file has it. Ticks out of view are never drawn."""
    boxes = {}
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = text.get_window_extent(renderer).transformed(fig.dpi_scale_trans.inverted())

    monkeypatch.setattr(Text, "draw", record)
    fig.savefig(io.BytesIO(), format="png", dpi=200)
    return boxes


@pytest.mark.parametrize("name", NAMES)
def test_no_text_leaves_the_canvas(name, monkeypatch):
    d = 3
    values = np.linspace(0.02, 0.03, d)
    groups = [f"{NAMES[name]} {k}" for k in range(d)]
    columns = {"group": groups, "unseen": values, "low": values / 2, "high": values * 2}
    fig = figure(INDEX, Findings(columns, "unseen", LONGEST_MEANING, [], {}), None)
    boxes = drawn_texts(fig, monkeypatch)
    plt.close(fig)
    canvas = fig.bbox_inches
    assert LONGEST_MEANING in [text.get_text() for text in boxes]
    assert not [text for text, box in boxes.items() if not all(canvas.contains(*xy) for xy in box.corners())]
