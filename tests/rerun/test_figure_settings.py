"""`--style` and `--width`, from the prompt to the record and back."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner

from crvdep.cli import main
from crvdep.rerun.chapters import find_chapter
from crvdep.rerun.record import read_run

CHAPTER = """from crvdep.plotting import panels
from crvdep.reporting import show, table
fig, ax = panels()
ax.plot([0, x])
show(fig, "line")
table(["label", "type"], [("<b>x $5 $6", ax.xaxis.label.get_fontsize())], 1)"""


def crvdep(command):
    return CliRunner().invoke(main, command.split())


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("grid.yml").write_text("x: [2]")
    cells = [nbformat.v4.new_code_cell(source) for source in ("x = 1", CHAPTER)]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "own.ipynb")


@pytest.mark.long
def test_a_record_repeats_the_look_without_the_style_file():
    Path("journal").write_text("font.size: 7\nfont.family: serif")
    assert crvdep("sweep own.ipynb grid.yml --style journal --width 84mm --out a").exit_code == 0
    Path("journal").unlink()
    assert crvdep("run own.ipynb -f a/point-1/record.json --out b").exit_code == 0
    for name in ("line.pdf", "table-1.csv", "table-1.tex", "record.json"):
        assert Path("a/point-1", name).read_bytes() == Path("b", name).read_bytes()
    pdf = Path("b/line.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == pytest.approx(84 / 25.4 * 72)
    assert b"DejaVuSerif" in pdf
    assert Path("b/table-1.csv").read_text().splitlines()[1] == "<b>x $5 $6,7.0"
    assert "&lt;b&gt;x <span>$</span>5" in Path("b/own.html").read_text(encoding="utf-8")
    outputs = nbformat.read("b/own.ipynb", 4).cells[-1].outputs
    assert [output.metadata.crvdep.files for output in outputs] == [
        ["line.pdf", "line.png", "line.csv"],
        ["table-1.csv", "table-1.tex"],
    ]


def test_a_version_1_record_has_the_look_of_the_book():
    _, look, _ = read_run(find_chapter("wid"), Path(__file__).with_name("record_v1.json"))
    assert look == {}


def test_the_prompt_wins_over_the_record(monkeypatch):
    looks = []
    monkeypatch.setattr("crvdep.rerun.runs.run", lambda chapter, values, look, *_: looks.append(look) or {})
    record = json.loads(Path(__file__).with_name("record_v1.json").read_bytes())
    Path("file").write_text(json.dumps(record | {"figures": {"style": "ggplot", "width": "84mm"}}))
    crvdep("run wid -f file --width 170mm")
    assert looks == [{"style": "ggplot", "width": "170mm"}]


@pytest.mark.parametrize("command", ["run own.ipynb", "sweep own.ipynb grid.yml"])
@pytest.mark.parametrize(
    ("options", "content", "cause"),
    [
        ("--width 84", "", "a number and a unit"),
        ("--width 8,4cm", "", "a number and a unit"),
        ("--width 84in", "", "from 50mm to 1000mm"),
        ("--style gplot", "", "ggplot"),
        ("--style file", "# nothing", "no settings"),
        ("--style file", "\nfont.sise: 8", "'font.sise' is no setting"),
        ("--style file", "font.size: big", "font.size: Could not convert 'big'"),
        ("--style file", "font.size 8", "name: value"),
        ("--style file", "font.family: Absent Sans", "not installed: Absent Sans"),
        ("--style file", "text.usetex: True", "usetex"),
        ("--style file", "backend: agg", "'backend' is no setting of a Matplotlib style"),
    ],
)
def test_a_bad_look_is_refused_before_anything_starts(command, options, content, cause):
    Path("file").write_text(content)
    result = crvdep(f"{command} {options}")
    assert (result.exit_code, Path("runs").exists()) == (1, False)
    assert cause in result.output


@pytest.mark.parametrize("figures", [None, {"width": 84}, {"style": ["a"]}, {"style": {"font.size": []}}])
def test_a_damaged_look_in_a_record_is_refused(figures):
    record = json.loads(Path(__file__).with_name("record_v1.json").read_bytes())
    Path("file").write_text(json.dumps(record | {"record_version": 2, "figures": figures}))
    result = crvdep("run wid -f file")
    assert "Error: " in result.output
    assert not Path("runs").exists()
