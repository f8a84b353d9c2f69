"""What goes into the PDF, from a book of three pages. Typesetting it is left to `make pdf`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

ROOT = Path(__file__).parents[2]
CONTENTS = """
format: jb-book
root: book/index
parts:
  - {caption: Q & A, numbered: 2, chapters: [{file: book/chapter}]}
  - {caption: Reference, chapters: [{file: book/tables}]}
"""
CHAPTER = """# The talk's theorem

:::{prf:theorem}
:label: first
It holds, as [the proof](#proof) shows.
:::

(proof)=
## One

## Two

:::{exercise}
:label: try
Try it.
:::
"""
LABEL, WORDS = "long-" * 12 + "label", "word " * 40
TALL = "| a | b |\n|:--|--:|\n" + f"| {WORDS}| 1 |\n" * 15
TABLES = f"({LABEL})=\n# Tables\n\n{TALL}\n| a | b |\n|--|--|\n| [link]({LABEL}) {WORDS}| {WORDS}|\n| | 1 |"


def cell(source, tags=(), shows=None, **mystnb):
    outputs = [new_output("display_data", shows)] if shows else []
    return new_code_cell(source, metadata={"tags": list(tags), "mystnb": mystnb}, outputs=outputs)


@pytest.fixture(scope="module")
def tex(tmp_path_factory):
    root = tmp_path_factory.mktemp("print")
    shutil.copytree(ROOT / "book/_ext", root / "book/_ext")
    for name in ("_config.yml", "book/print.sty", "book/references.bib"):
        shutil.copyfile(ROOT / name, root / name)
    (root / "_toc.yml").write_text(CONTENTS)
    (root / "book/index.md").write_text("# Front\n\nSee [the tables](tables.md), and {numref}`try`.\n")
    (root / "book/tables.md").write_text(TABLES)
    cells = [
        new_markdown_cell(CHAPTER),
        cell("plumbing = 1", ["parameters", "hide-input"], {"text/plain": "stored"}),
        cell("raise NotToBeRun"),
        cell("checking", ["hide-cell"], {"text/plain": "details"}, code_prompt_show="✓ 95% agree"),
        cell("widget", ["hide-input"], {"text/html": "<input>", "text/markdown": "Only on the web."}),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), root / "book/chapter.ipynb")
    subprocess.run(
        [sys.executable, "-m", "crvdep.rerun.site", "build", root, "--builder", "latex"], check=True
    )
    return (root / "_build/latex/crvdep.tex").read_text(encoding="utf-8")


@pytest.mark.long
def test_folds_give_way_to_stored_outputs_and_verdicts(tex):
    for kept in ("stored", "NotToBeRun", r"95\% agree", "Only on the web."):
        assert kept in tex
    for folded in ("{plumbing}", "checking", "details", "widget", "<input>"):
        assert folded not in tex


def test_the_numbers_are_those_of_the_site(tex):
    assert re.findall(r"\\(bookpart\{.*?\}|numberedchapter\{\d\}|unnumberedchapter)", tex) == [
        "unnumberedchapter",
        r"bookpart{Q \& A}",
        "numberedchapter{1}",
        "bookpart{Reference}",
        "unnumberedchapter",
    ]
    assert "Theorem 1.1" in tex


def test_a_link_can_be_followed_on_paper(tex):
    assert re.findall(r"\\onpage\{(.*?)\}", tex) == [
        "book/tables::doc",
        "book/chapter:proof",
        f"book/tables:{LABEL}",
    ]
    assert r"\labelas{1.1}{book/chapter:try}" in tex  # not 1.2, the number of its section


def test_a_large_table_fits_the_line_and_may_break(tex):
    assert r"\begin{longtable}" in tex
    wide, narrow = map(float, re.findall(r"\\Y\{([\d.]+)\}", tex)[:2])
    assert wide > 0.9
    assert wide + narrow == pytest.approx(1, abs=0.002)


def test_a_link_takes_the_room_of_its_page_and_not_of_its_label(tex):
    assert re.findall(r"\\Y\{([\d.]+)\}", tex)[2:] == ["0.500", "0.500"]


def test_an_empty_cell_does_not_add_a_line(tex):
    assert "\\sphinxAtStartPar\n\n&" not in tex


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_without_xelatex_make_says_what_to_install(tmp_path):
    command = [shutil.which("make"), "-f", ROOT / "Makefile", "pdf"]
    run = subprocess.run(command, cwd=tmp_path, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert run.returncode
    assert "apt install texlive-xetex" in run.stderr
