"""What the sliders and the explorer send to a page. `tests/browser` tries them there."""

import json
import re
from pathlib import Path

import nbformat
import numpy as np
import pytest

from crvdep import Additive, wid
from crvdep.explorer import (
    Axis,
    Frame,
    Mark,
    Panel,
    explorer_data,
    explorer_html,
    families,
    show_explorer,
    show_slider,
)
from crvdep.explorer.slider import SIDE, slider_html
from crvdep.families import FAMILIES

BOOK = Path(__file__).parents[1] / "book"
UNIT = Axis("x", 0, 1)


def sent(html):
    return json.loads(html.rpartition("parentElement, ")[2].partition(");\n</script>")[0])


def frames(*marks, axis=UNIT):
    return [Frame("setting", [Panel(axis, UNIT, [mark])]) for mark in marks]


def test_the_explorer_holds_each_familys_measures_and_jumps(monkeypatch):
    monkeypatch.setattr(families, "FAMILIES", {name: FAMILIES[name] for name in ("compound", "additive")})
    data = explorer_data([3, 3])
    own = data["additive"]
    k = own["stops"].index(0.25)
    index = wid(Additive(0.25, d=3))
    assert own["measures"][3][k]["wid_talk"] == round(index, 3)
    assert np.shape(own["jumps"]) == (21, 220, 2)
    assert list(sent(explorer_html(data))) == ["compound", "additive"]


def test_points_and_ticks_share_a_scale_and_repeats_are_sent_once():
    mark = Mark("o", [0.1, 10], [0, 0.5])
    x, y, dots = sent(slider_html("", "", frames(mark, mark, axis=Axis("φ", 0.1, 10, log=True))))["parts"]
    assert x["ticks"] == [[0, "0.1"], [SIDE / 2, "1"], [SIDE, "10"]]
    assert [0.6 * SIDE, "0.6"] in y["ticks"]
    assert dots["points"] == [0, 0, SIDE, SIDE / 2]


DOT = Mark("o", [1], [1])


@pytest.mark.parametrize("show", [lambda: show_slider("", "", frames(DOT, DOT)), lambda: show_explorer({})])
def test_a_script_prints_one_sentence(show, capsys):
    show()
    assert re.fullmatch(r"[A-Z][\w ,']+ web[\w ,]+\.\n", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explorer_data([]), "dims must hold"),
        (lambda: Axis("x", 1, 1), "must differ"),
        (lambda: Axis("x", 0, 1, log=True), "ends"),
        (lambda: slider_html("", "", frames(DOT)), "two or more"),
        (lambda: slider_html("", "", frames(DOT, DOT), start=2), "start must"),
        (lambda: slider_html("", "", frames(DOT, Mark("o", [np.nan], [1]))), r"x\[0\] must"),
        (lambda: slider_html("", "", frames(DOT, Mark("o", [1, 1], [1]))), "same length"),
        (lambda: slider_html("", "", frames(DOT, Mark("*", [1], [1]))), "style must"),
        (lambda: slider_html("", "", frames(DOT, Mark("o", [1], [1], "red"))), "colour must"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("chapter", ["crvs", "wasserstein", "tightness", "species"])
def test_a_stored_slider_is_small_and_follows_a_figure_to_fall_back_on(chapter):
    cells = nbformat.read(BOOK / f"{chapter}.ipynb", 4).cells
    (k,) = (k for k, cell in enumerate(cells) if "show_slider(" in cell.source)
    (output,) = cells[k].outputs
    assert len(output.data["text/html"].encode()) < 150_000
    assert sent(output.data["text/html"])["figure"] == cells[k - 1].metadata.mystnb.figure.name
    assert "image/png" in cells[k - 1].outputs[0].data
    assert set(output.data) == {"text/html", "text/markdown"}  # LaTeX takes the second
