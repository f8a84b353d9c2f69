"""Code that a reader copies from a page works by itself, and does what the page says."""

import base64
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from click.testing import CliRunner

from crvdep import Additive, Compound, Model, compound_k, wid
from crvdep.cli import main

BOOK = Path(__file__).parents[2] / "book"


def cells(chapter):
    return nbformat.read(BOOK / f"{chapter}.ipynb", 4).cells


def cell_with(chapter, words):
    (cell,) = (cell for cell in cells(chapter) if words in cell.source)
    return cell


def printed(source):
    """What the source prints in a Python of its own."""
    command = [sys.executable, "-X", "utf8", "-W", "error", "-c", source]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout


def to_retype():
    """The code of `from_scratch`, from its parameters to its figure."""
    code = [cell.source for cell in cells("from_scratch") if cell.cell_type == "code"]
    figure = code.index(cell_with("from_scratch", "show(fig").source)
    return code[0], "\n".join(code[1:figure])


def retyped(**parameters):
    exec(to_retype()[1], parameters)
    return parameters


def test_the_results_from_nothing_are_short_and_need_no_library():
    source = "\n".join(to_retype())
    assert len([line for line in source.splitlines() if line]) < 60
    without_library = "import sys; sys.modules['crvdep'] = None\n"
    assert f"{compound_k(2):.6g}" in printed(without_library + source)


@pytest.mark.parametrize(("phi", "a"), [(1e-6, 1e8), (100, 1e-8)])
def test_the_results_from_nothing_pass_their_check_at_the_ends(phi, a):
    names = retyped(phi=phi, a=a)
    exec(cell_with("from_scratch", "import check_close").source, names)


def test_their_check_notices_each_wrong_result():
    names = retyped(phi=2, a=3)
    check = cell_with("from_scratch", "import check_close").source
    for name in ("bound", "K", "talk", "published", "cost_by_transport"):
        with pytest.raises(AssertionError, match="check failed"):
            exec(check, names | {name: 1.02 * names[name]})


def test_their_exercise_prints_its_answer_and_leaves_the_check_alone(capsys):
    solution = cell_with("from_scratch", "{solution}").source
    names = retyped(phi=2, a=3)
    exec(re.search(r"```python\n(.*?)```", solution, re.DOTALL)[1], names)
    exec(cell_with("from_scratch", "import check_close").source, names)
    talk, published = (wid(Additive(0.5), definition=name) for name in ("talk", "published"))
    assert f"WID = {talk:.3f}, I = {published:.3f}" in capsys.readouterr().out
    assert f"= {talk:.3f}$ and $I = {published:.3f}$" in solution


def what_a_reader_sees():
    """Each piece of code that the book offers for pasting, with what it must print."""
    visible = [
        cell.source
        for cell in cells("from_scratch")
        if cell.cell_type == "code" and not {"hide-input", "remove-cell"} & {*cell.metadata.get("tags", [])}
    ]
    yield pytest.param("\n".join(visible), "✓ K by transport", id="from_scratch")
    for line in cell_with("your_prior", "priors = {").outputs[1].data["text/markdown"].splitlines()[2:]:
        name, call, index = (part.strip(" `") for part in line.strip("|").split("|"))
        values = re.findall(r"\w+=[\d.]+", name)
        imports = ["from crvdep import *", "from scipy import stats"]
        shown = f"print(f'{{wid({call}, definition=\"published\"):.3f}}')"
        yield pytest.param("\n".join([*imports, *values, shown]), index, id=call)
    call = re.search(r"`(Hierarchical\(alpha=.*?)`", cell_with("choosing", "nearest model here").source)[1]
    row = cell_with("choosing", "nearest = ").outputs[1].data["text/markdown"].splitlines()[2]
    c0, c, index = row.strip("| ").split(" | ")[:3]
    source = (
        f"from crvdep import *\nc0, c, d = {c0}, {c}, 3\nprint(round(wid({call}, definition='published'), 3))"
    )
    yield pytest.param(source, index, id="choosing")


@pytest.mark.parametrize(("source", "expected"), list(what_a_reader_sees()))
def test_what_a_reader_sees_runs_when_pasted(source, expected, capsys):
    exec(source, {})
    assert expected in capsys.readouterr().out


def test_the_complete_example_runs_alone():
    example = cell_with("your_prior", "prior = Additive(")
    assert printed(example.source) == example.outputs[0].text


def test_the_function_on_the_page_is_the_one_that_the_samplers_call():
    shown = cell_with("choosing", ".source(").outputs[0].text
    name = re.search(r"real (\w+)\(", shown)[1]
    d = re.search(r"d=(\d+)", shown)[1]
    stan, r = ((BOOK / "samplers" / file).read_text("utf-8") for file in ("pumps.stan", "pumps.R"))
    assert f" {name}(I)" in stan
    assert f" {name}(I)" in r
    assert f"int<lower={d}, upper={d}> d;" in stan
    command = re.search(r"crvdep (export .* stan) >", cell_with("choosing", "crvdep export").source)[1]
    assert CliRunner().invoke(main, command).stdout.startswith(shown)


@pytest.mark.parametrize("d", [2, 5])
def test_companions_get_the_uniforms_that_the_page_promises(d):
    assert "and $d$ columns" in cell_with("own_model", "the uniforms `u`").source
    shapes = set()

    class Alone(Model):
        def companions(self, log_x, group, u):
            shapes.add((len(u) - len(log_x), u.shape[1]))
            return np.full((len(log_x), self.d - 1), -np.inf)

    wid(Alone(d=d))
    assert shapes == {(0, d)}


def test_the_front_page_s_figure_shows_both_indices(monkeypatch):
    figures = []
    monkeypatch.setattr("crvdep.reporting.show", lambda fig, name: figures.append(fig))
    exec("\n".join(cell.source for cell in cells("index") if cell.cell_type == "code"), {})
    title = figures[0].axes[1].get_title()
    assert f"$I$ (published) = {wid(Compound(2), definition='published'):.2f}" in title
    assert f"WID (talk) = {wid(Compound(2), definition='talk'):.2f}" in title


def test_the_readme_s_picture_is_the_front_page_s():
    stored = cell_with("index", "show(fig").outputs[0].data["image/png"]
    assert (BOOK / "_static" / "overview.png").read_bytes() == base64.b64decode(stored)
