import itertools
import re

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

from crvdep.plotting import panels, plot_plane
from crvdep.reporting import fingerprint, for_paper, show
from crvdep.reporting.paper import millimetres, settings
from crvdep.reporting.resizing import resize


def test_units():
    for width in ("76.2mm", "7.62 cm", "3in", "216.81pt", "216bp"):
        assert millimetres(width) == pytest.approx(76.2)


def test_every_style_of_matplotlib_is_accepted():
    assert all(settings(name) for name in ["default", *plt.style.available])


def test_a_script_shows_a_figure_as_matplotlib_does(monkeypatch, capsys):
    fig, _ = panels(figsize=(1, 1), layout=None)
    seen = []
    monkeypatch.setattr(plt, "show", lambda: seen.append(plt.gcf()))
    show(fig, "empty")
    assert (seen, capsys.readouterr().out) == ([fig], "")


def test_no_style_changes_the_width_or_the_kind_of_font(tmp_path):
    for_paper(style={"savefig.bbox": "tight", "pdf.fonttype": "3", "figure.figsize": "9, 4"}, width="84mm")
    show(plt.subplots()[0], "own")
    pdf = (tmp_path / "own.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(84 / 25.4 * 72)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_the_look_of_tex_leaves_no_complaints(caplog):
    for_paper(style={"font.family": "cmr10", "axes.formatter.use_mathtext": "True"})
    fig = plt.figure(figsize=(1, 1))
    fig.text(0, 0, "a φ")
    show(fig, "modern")
    assert not caplog.records


def test_a_style_wins_even_where_it_asks_for_a_default(tmp_path):
    (tmp_path / "s").write_text('axes.spines.top: True  # a box\nfont.size: 10\naxes.facecolor: "#eeeeee"')
    for_paper(style=tmp_path / "s", width="84mm")
    _, ax = panels()
    assert (ax.spines["top"].get_visible(), ax.spines["right"].get_visible()) == (True, False)
    assert (ax.xaxis.label.get_fontsize(), mpl.colors.to_hex(ax.get_facecolor())) == (10, "#eeeeee")


def narrowed(fig):
    """At 84 mm the data and the type are as they were, and no panel touches another or the edge."""
    before = fingerprint(fig)
    resize(fig, 84 / 25.4)
    fig.draw_without_rendering()
    assert fingerprint(fig) == before
    boxes = [item.get_tightbbox() for item in (*fig.axes, *fig.legends)]
    assert all(fig.bbox.padded(1).count_contains(box.corners()) == 4 for box in boxes)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_panels_titles_and_a_shared_legend_make_room():
    for_paper(width="84mm")
    fig, axes = panels(4, height=2.25, sharey=True)
    for k, ax in enumerate(axes):
        plot_plane(ax).set_title("a title that is far too long, $a + b = c$")
        ax.label_outer()
        ax.plot([0, 1], label=f"the curve of panel {k}")
    fig.legend(loc="outside lower center", ncols=4)
    narrowed(fig)
    assert [ax.get_ylabel() for ax in axes] == ["$v_2$", "", "$v_2$", ""]
    assert [text.get_text()[-1] for text in fig.legends[0].get_texts()] == list("0123")


def test_a_legend_leaves_a_full_panel_and_ticks_thin_out():
    for_paper(width="84mm")
    fig, ax = panels()
    ax.plot(np.linspace(100000, 900000, 80), np.arange(80) % 2)
    ax.legend(ax.lines, ["_$a$"]).get_texts()[0].set_parse_math(False)
    narrowed(fig)
    assert ax.get_legend().get_window_extent().y1 <= ax.xaxis.get_tightbbox().y0
    assert [(t.get_text(), t.get_parse_math()) for t in ax.get_legend().get_texts()] == [("_$a$", False)]
    ticks = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(ticks))


def test_square_panels_fill_the_width():
    fig, axes = panels(3, height=2.9)
    for ax in axes:
        plot_plane(ax).set_title("two\nlines")
    resize(fig, 170 / 25.4)
    assert sum(ax.get_tightbbox().width for ax in axes) > 0.9 * fig.bbox.width


@pytest.mark.parametrize("layout", [None, "constrained"])
@pytest.mark.parametrize("extra", ["colorbar", "twin", "inset", "no panel"])
def test_a_figure_that_is_no_plain_grid_keeps_its_panels(layout, extra):
    fig, (left, right) = panels(2, layout=layout)
    right.set(xlabel="a label that is longer than its narrow panel", ylabel="y")
    {
        "colorbar": lambda: fig.colorbar(left.imshow(np.eye(3))),
        "twin": right.twinx,
        "inset": lambda: fig.add_axes((0.7, 0.6, 0.1, 0.1)),
        "no panel": fig.clear,
    }[extra]()
    resize(fig, 84 / 25.4)
    assert fig.get_figwidth() == pytest.approx(84 / 25.4)
    assert 1 < fig.get_figheight() < 3
    assert right.get_subplotspec().get_geometry()[:2] == (1, 2)


def test_panels_stay_under_their_title_and_no_label_is_cut():
    for_paper(width="84mm")
    fig, axes = panels(4, 2, sharey="row")
    for ax, title in zip(axes[0], "abcd", strict=True):
        ax.set_title(title)
    axes[0, 0].set_ylabel("a label that is rather long for its panel")
    axes[1, 0].set_ylabel("below")
    narrowed(fig)
    assert [ax.get_subplotspec().num1 for ax in axes.flat] == [0, 1, 4, 5, 2, 3, 6, 7]
    assert [ax.get_ylabel() for ax in axes[1]] == ["below", "", "below", ""]
