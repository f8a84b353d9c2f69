"""nbval compares the stored outputs. These tests cover what it lets through, and show that it bites."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

BOOK = Path(__file__).parents[2] / "book"
CHAPTERS = sorted(BOOK.glob("*.ipynb"))


def faults(notebook):
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    if [cell.execution_count for cell in code] != list(range(1, len(code) + 1)):
        yield "not executed from top to bottom"
    if sum("parameters" in cell.metadata.get("tags", []) for cell in code) != 1:
        yield "needs one parameters cell"
    # A Markov chain takes another path on a processor that rounds differently. Its chapter's checks hold it.
    has_chains = any("mixture_posterior(" in cell.source for cell in code)
    for cell in code:
        excused = has_chains and "check_" not in cell.source
        if "nbval" in f"{cell.source}{cell.metadata}".lower() and not excused:
            yield "a cell opts out of nbval"
        for output in cell.outputs:
            if output.get("name") == "stderr":
                yield "a warning is stored"
            if "image/png" in output.get("data", {}):
                options = cell.metadata.get("mystnb", {})
                if "sums" not in output.data["text/plain"]:
                    yield "a figure has no fingerprint"
                if not (options.get("figure", {}).get("caption") and options.get("image", {}).get("alt")):
                    yield "a figure lacks a caption or alt text"


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapter_is_stored_in_full(path):
    assert list(faults(nbformat.read(path, 4))) == []


def test_cleared_outputs_are_caught():
    notebook = nbformat.read(BOOK / "compound.ipynb", 4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    assert "not executed from top to bottom" in faults(notebook)


NUDGE_K = "import crvdep; k0 = crvdep.compound_k; crvdep.compound_k = lambda phi: 1.001 * k0(phi); "


@pytest.mark.long
@pytest.mark.parametrize(
    ("old", "new", "evidence"),
    [
        ("0.142641325", "0.142641326", "0 (limit)"),
        ("import numpy as np", NUDGE_K + "import numpy as np", "0 (limit)"),
        ("ax.plot(grid, k,", "ax.plot(grid, k + 1e-3 * (np.arange(len(k)) == 40),", 'show(fig, "k")'),
    ],
    ids=["a stored number", "K off by 0.1%", "one point of a curve"],
)
def test_nbval_turns_red(tmp_path, old, new, evidence):
    text = (BOOK / "compound.ipynb").read_text(encoding="utf-8")
    assert old in text
    (tmp_path / "changed.ipynb").write_text(text.replace(old, new, 1), encoding="utf-8")
    command = [sys.executable, "-X", "utf8", "-m", "pytest", "--nbval", "-p", "no:cacheprovider", "."]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert result.returncode == 1
    assert "Cell outputs differ" in result.stdout
    assert evidence in result.stdout
