from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.layout_engine import ConstrainedLayoutEngine, TightLayoutEngine

from crvdep.core.spreadsheet import EXPORT
from crvdep.core.style import write_pdf
from crvdep.plotting import STYLE, choose, note_outside, panels, plot_groups, plot_moves, plot_plane
from crvdep.reporting import show


@pytest.fixture(autouse=True)
def fresh():
    with mpl.rc_context():
        mpl.rcdefaults()
        yield
    choose({})
    plt.close("all")


def test_the_style_of_the_book_is_the_default():
    fig, _ = panels(2)
    assert {key: mpl.rcParams[key] for key in STYLE} == STYLE
    assert fig.get_size_inches().tolist() == [7.2, 3]
    assert isinstance(fig.get_layout_engine(), ConstrainedLayoutEngine)


@pytest.mark.parametrize("used_before", [False, True])
@pytest.mark.parametrize("size", [10, 14])
def test_settings_win_and_the_rest_is_filled_in(used_before, size):
    if used_before:
        panels()
    with mpl.rc_context({"font.size": size, "lines.linewidth": 4}):
        _, ax = panels()
        assert ax.plot([0, 1], label="a")[0].get_linewidth() == 4
        assert ax.xaxis.label.get_fontsize() == ax.legend().get_texts()[0].get_fontsize() == size
        assert not ax.spines["top"].get_visible()
    assert panels()[1].xaxis.label.get_fontsize() == 9.5


def test_a_style_wins():
    plt.style.use("dark_background")
    panels()
    for key, value in plt.style.library["dark_background"].items():
        assert mpl.rcParams[key] == value


def test_a_return_to_a_default_stands():
    panels()
    mpl.rcParams["axes.spines.top"] = True
    assert panels()[1].spines["top"].get_visible()


def test_size_comes_from_arguments_and_then_from_settings():
    mpl.rcParams["figure.figsize"] = (9, 5)
    for options, size in [({}, [9, 5]), ({"height": 3.0}, [9, 3]), ({"figsize": (4, 2)}, [4, 2])]:
        assert panels(**options)[0].get_size_inches().tolist() == size


def test_a_layout_wins():
    assert panels(layout=None)[0].get_layout_engine() is None
    figures = [panels(layout="tight")[0], panels(tight_layout=True)[0]]
    mpl.rcParams["figure.autolayout"] = True
    assert all(isinstance(fig.get_layout_engine(), TightLayoutEngine) for fig in [*figures, panels()[0]])


def test_a_style_that_turns_autolayout_off_keeps_the_usual_layout():
    choose({"figure.autolayout": False})
    assert isinstance(panels()[0].get_layout_engine(), ConstrainedLayoutEngine)


def test_a_dark_figure_is_saved_on_white_if_that_is_asked_for():
    mpl.rcParams.update({"figure.facecolor": "black", "savefig.facecolor": "white"})
    panels()
    assert mpl.rcParams["savefig.facecolor"] == "white"


def test_a_resolution_wins(monkeypatch, tmp_path):
    monkeypatch.setenv(EXPORT, str(tmp_path))
    mpl.rcParams["savefig.dpi"] = 50
    fig, ax = panels(figsize=(4, 2))
    ax.plot([0, 1])
    show(fig, "line")
    assert plt.imread(tmp_path / "line.png").shape[:2] == (100, 200)


def test_a_source_with_two_targets_is_outside_once():
    fig, ax = panels()
    sources, targets = np.array([[5, 1], [5, 1], [1, 2]]), np.array([[2, 2], [3, 3], [1, 1]])
    plot_plane(plot_moves(sources, targets, ax), 3)
    note_outside(fig)
    assert [text.get_text() for text in ax.texts] == ["1 more outside"]


def test_a_letter_that_the_default_font_lacks_comes_from_another(recwarn):
    fig, ax = panels()
    plot_groups(["ᶁ", "ℊ"], [1, 2], ax)  # the second is in STIX, which comes with Matplotlib
    fig.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["ᶁ", "ℊ"]
    assert len(ax.get_yticklabels()[0].get_fontfamily()) > 1
    assert not recwarn


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="only Linux has a device that is always full")
def test_a_full_disk_gives_its_cause():
    fig, ax = panels()
    ax.plot(np.random.default_rng(0).random(100_000))
    with pytest.raises(OSError, match="No space left"):
        write_pdf(fig, Path("/dev/full"))
