"""Each chapter follows its parameters.

One run changes them all, which cannot show that each has an effect. So the chapter's code is read as well.
"""

import dis
import json
import re
from pathlib import Path
from types import CodeType

import nbformat
import papermill
import pytest

from crvdep.rerun.chapters import find_chapter

BOOK = Path(__file__).parents[2] / "book"
every_chapter = pytest.mark.parametrize("path", sorted(BOOK.glob("*.ipynb")), ids=lambda path: path.stem)
OTHER = {
    "index": {"phis": 5},
    "explorer": {"dims": 4},
    "crvs": {"z": 0.9, "phi": 0.05},
    "wasserstein": {"z": 0, "a": 0.5, "seed": 7},
    "intensity_bound": {"phi": 40, "a": 0.1, "r": 6},
    "compound": {"phi": 1e-3, "a": 5, "phis": 1e4},
    "wid": {"dims": 6, "definition": "talk"},
    "from_scratch": {"phi": 0.05, "a": 0.5},
    "paper": {"theta": 5, "sigma": 0.2, "rate": 0.5},
    "transformations": {"phis": 1, "a": 0.05, "seed": 0},
    "tightness": {"phi": 20, "a": 0.2, "seed": 5},
    "correlation": {"phi": 0.1, "a": 20, "definition": "talk"},
    "gallery": {"target": 0.2, "definition": "talk", "dims": 2},
    "borrowing": {"family": "hierarchical", "target": 0.3, "definition": "talk", "file": "trial.csv"},
    "species": {"family": "additive", "target": 0.5, "definition": "talk", "file": "woods.csv", "seed": 1},
    "learning": {"definition": "talk", "file": "wards.csv", "kind": "counts", "seed": 1},
    "mixtures": {"file": "lakes.csv", "value": ["depth"], "group": "lake", "definition": "talk", "seed": 1},
    "your_prior": {"d": 3, "definition": "talk", "seed": 2},
    "choosing": {"target": 0.35, "definition": "talk", "d": 2, "seed": 3},
    "own_model": {"z": 1, "d": 3, "definition": "talk"},
    "claims": {"seed": 1},
}
FILES = {
    "trial.csv": "time,event,group\n1,1,$a\n2,1,$a\n4,0,_b\n3,1,_b\n7,1,c\n9,0,c\n",
    "woods.csv": "site,oak,ash,$elm,yew\nnorth,19,8,3,0\nsouth,18,15,0,4\nwest,5,9,2,1\n",
    "lakes.csv": "lake,depth\n$a,1.1\n$a,1.4\n$a,NA\n$a,5.2\n_b,5.5\n_b,4.9\n",
    "wards.csv": "group,count,exposure\na,3,2\nb,14,3\n",
}
#: Words that are true at the defaults only, and words that must name the other values.
ONLY_AT_DEFAULTS = {"wid": "recompute the published ones", "compound": "K(1) = "}
#: These redraw published figures, at the published parameters.
FIXED_FIGURES = {"paper"}
NAMED = {"compound": "K(0.001) = ", "wid": "  6\nadditive_z_half_talk"}


def code_after_parameters(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    (k,) = (k for k, cell in enumerate(cells) if "parameters" in cell.metadata.get("tags", []))
    return "\n".join(cell.source for cell in cells[k + 1 :])


def instructions(code):
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from instructions(inner)


def ignored(names, source):
    """The global names that the source never reads, or binds anew. The compiler knows which are local."""
    steps = list(instructions(compile(source, "chapter", "exec")))
    read = {step.argval for step in steps if step.opname in ("LOAD_NAME", "LOAD_GLOBAL")}
    bound = {step.argval for step in steps if step.opname in ("STORE_NAME", "STORE_GLOBAL")}
    return {name for name in names if name not in read or name in bound}


@pytest.mark.parametrize(
    ("source", "is_ignored"),
    [
        ("print(a)", False),
        ("def f(): return a", False),
        ("print(a, [a for a in (1, 2)])", False),
        ("print(1, dict(a=2))", True),
        ("def f(a): return a", True),
        ("print([a for a in (1, 2)])", True),
        ("a = 1; print(a)", True),
        ("for a in (1, 2): print(a)", True),
    ],
)
def test_an_ignored_parameter_is_noticed(source, is_ignored):
    assert bool(ignored(["a"], source)) == is_ignored


@every_chapter
def test_each_parameter_is_read_and_never_replaced(path):
    defaults = find_chapter(str(path)).defaults
    other = OTHER[path.stem]
    assert set(other) == set(defaults)
    assert not [name for name in defaults if defaults[name] in (other[name], [other[name]])]
    assert not ignored(defaults, code_after_parameters(nbformat.read(path, 4)))


def results(notebook):
    """The fingerprints of a chapter's figures, and its tables and printed numbers."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    shown = [output.data for output in outputs if "data" in output]
    figures = [data["text/plain"] for data in shown if "image/png" in data]
    printed = "".join(output.get("text", "") for output in outputs)
    return figures, printed + "".join(data.get("text/markdown", "") for data in shown)


@pytest.mark.long
@every_chapter
def test_results_move_with_the_parameters(path, tmp_path):
    parameters = OTHER[path.stem]
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    notebook = nbformat.read(path, 4)
    unchanged = [f"assert {name} == {value!r}, {name!r}" for name, value in parameters.items()]
    notebook.cells.append(nbformat.v4.new_code_cell("\n".join(unchanged)))
    rerun = papermill.execute_notebook(notebook, None, parameters, cwd=tmp_path, progress_bar=False)
    old_figures, old_text = results(nbformat.read(path, 4))
    new_figures, new_text = results(rerun)
    assert new_text != old_text
    if words := ONLY_AT_DEFAULTS.get(path.stem):
        assert words in old_text
        assert words not in new_text
    assert NAMED.get(path.stem, "") in new_text
    assert len(new_figures) == len(old_figures)
    assert (new_figures == old_figures) == (not old_figures or path.stem in FIXED_FIGURES)


def opening_frame(name, parameters, folder):
    """What a rerun's slider shows first, and the text that the rerun prints."""
    rerun = papermill.execute_notebook(
        BOOK / f"{name}.ipynb", folder / "out.ipynb", parameters, progress_bar=False
    )
    shown = [output.get("data", {}) for cell in rerun.cells for output in cell.get("outputs", [])]
    (html,) = (data["text/html"] for data in shown if "text/html" in data)
    slider = json.loads(re.search(r"parentElement, (.*)\);\n</script>", html)[1])
    return slider["frames"][slider["start"]], results(rerun)[1]


@pytest.mark.long
def test_a_slider_opens_on_the_values_of_the_run(tmp_path):
    frame, _ = opening_frame("crvs", {"z": 0.9, "phi": 0.05}, tmp_path)
    assert frame["setting"] == "z = 0.9, φ = 0.05"


@pytest.mark.long
def test_a_slider_opens_on_the_draws_of_the_run(tmp_path):
    frame, printed = opening_frame("wasserstein", {"a": 0.3}, tmp_path)
    by_pot = float(re.search(r"distance_between_the_points +(\S+)", printed)[1])
    assert float(frame["panels"][1]["title"].split()[-1]) == pytest.approx(by_pot, abs=5e-4)
