"""Each format is read back by a program that is not ours, and must give the label that went in."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat.v4 import new_code_cell, new_notebook, new_output

from crvdep.plotting import panels
from crvdep.reporting import Verbatim, for_paper, show, table, tables
from crvdep.reporting.maths import COMMANDS, is_formula
from crvdep.rerun.rendering import render as render_notebook

BOOK = Path(__file__).parents[2] / "book"
LABELS = [
    *("<b>x", "50% & _a", "$5", "a|b", r"\input{x}", "=1+1", "$5 to $6", r"$\input{x}$", "[1] a", "* b"),
    *("a*b*c", "&amp;", "x^2 ~ #1", "a--b", 'say "no"', "end\\", r"\begin{x}\end{x}", "$^^5cinput x$"),
    *("$a^b^c$", "[x](javascript:y)", "![x](y.png)", "`", "_a_", "$$x$$"),
    *map(Verbatim, ["$a$", "**b**", "`c`"]),
]
FORMULAS = [r"\frac{a_1^2}{\sqrt{x'}}", r"\left(\text{if } x\right)^2", r"|φ| < \mathbb{E}\log x", "W_*"]
SITE = MarkdownIt().enable("table").use(dollarmath_plugin).render


@pytest.fixture
def markdown(monkeypatch):
    shown = []
    monkeypatch.setattr(tables, "in_notebook", lambda: True)
    monkeypatch.setattr(tables, "publish", lambda bundle, *_: shown.append(bundle["text/markdown"]))
    return shown


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def stored_tables():
    for path in sorted(BOOK.glob("*.ipynb")):
        for cell in json.loads(path.read_bytes())["cells"]:
            for output in cell.get("outputs", []):
                if (text := "".join(output.get("data", {}).get("text/markdown", ""))).startswith("|"):
                    header, _, *rows = (line[2:-2].split(" | ") for line in text.splitlines())
                    yield header, rows, text


def test_the_cells_of_the_book_pass_unchanged(markdown):
    for header, rows, text in stored_tables():
        table(header, rows)
        assert markdown[-1].splitlines()[2:] == text.splitlines()[2:]
        assert markdown[-1].splitlines()[0] == text.splitlines()[0]
    assert len(markdown) > 15


def test_a_cross_reference_is_a_role_on_the_page_and_its_words_elsewhere(markdown, tmp_path):
    cell = "{prf:ref}`50% of it <thm-ends>` ({ref}`check <check-crvs>`)"
    table(["claim"], [[cell], [Verbatim(cell)]])
    assert markdown[0].count(cell) == 1
    assert read(tmp_path / "table-1.csv")[1:] == [["50% of it (check)"], [cell]]
    assert r"50\% of it (check)" in (tmp_path / "table-1.tex").read_text(encoding="utf-8")


def test_markup_nests_and_code_is_literal(markdown, tmp_path):
    table(["a"], [["`x|<b>` **5% *of* $|a|$** [*b*](wid.ipynb)"]])
    cell = BeautifulSoup(SITE(markdown[0]), "html.parser").td
    assert (cell.code.text, cell.strong.em.text, cell.a.em.text) == ("x|<b>", "of", "b")
    assert read(tmp_path / "table-1.csv")[1] == ["x|<b> 5% of $|a|$ b"]
    assert r"\textbf{5\% \emph{of} $|a|$} \emph{b}" in (tmp_path / "table-1.tex").read_text()


def on_a_runs_page(text):
    output = new_output("display_data", {"text/markdown": text})
    return render_notebook(new_notebook(cells=[new_code_cell("table()", outputs=[output])]))


@pytest.mark.parametrize("render", [SITE, on_a_runs_page], ids=["site", "rerun"])
def test_labels_stay_text_on_the_page(markdown, render):
    table(["label", "again"], [(label, label) for label in LABELS])
    cells = BeautifulSoup(render(markdown[0]), "html.parser").select("td")
    assert [cell.text for cell in cells[::2]] == [cell.text for cell in cells[1::2]] == LABELS
    for cell in cells:
        assert all(tag.name in ("p", "span") and not tag.attrs for tag in cell.find_all())
        assert not any(re.search(r"[$\\].", text) for text in cell.strings)  # nothing for MathJax to find


def test_a_spreadsheet_gets_labels_as_text_and_numbers_as_numbers(tmp_path):
    table(["label"], [[label] for label in LABELS])
    assert [row[0] for row in read(tmp_path / "table-1.csv")[1:]] == [
        "'=1+1" if label == "=1+1" else label for label in LABELS
    ]
    table(["$a$", "[b](wid.ipynb)", "c", "d", "e"], [(-0.12345, "−916.0", "**0.80**", "-1+1", "007")], 3)
    assert read(tmp_path / "table-2.csv") == [
        ["$a$", "b", "c", "d", "e"],
        ["-0.123", "-916.0", "0.80", "'-1+1", "007"],
    ]


def test_a_script_gets_a_plain_table(capsys):
    table(["model", "$I$"], [("**a|b**", 0.5), ("two\nlines", -10.0)], digits=1)
    assert (
        capsys.readouterr().out == "model        $I$\n---------  -----\na|b          0.5\ntwo lines  -10.0\n"
    )


def test_names_and_shapes_are_checked(tmp_path):
    table(["a"], [], name="mine")
    assert {path.name for path in tmp_path.iterdir()} == {"table-mine.csv", "table-mine.tex"}
    for rows, name, cause in [([], "mine", "two tables"), ([], "a/b", "letters"), ([[1, 2]], None, "row 1")]:
        with pytest.raises(ValueError, match=cause):
            table(["a"], rows, name=name)


@pytest.mark.parametrize(
    "source", [r"\input{x}", "a^", "{a", "a}{", "a_b_c", "a&b", "a%", r"x_\log", r"\frac{a}"]
)
def test_what_tex_would_run_or_refuse_is_no_formula(source):
    assert not is_formula(source)


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_tex_sets_the_tables_and_a_figure(tmp_path, engine):
    if missing := [name for name in (engine, "kpsewhich", "pdftotext", "pdffonts") if not shutil.which(name)]:
        pytest.skip(f"needs TeX and Poppler, and {missing[0]} is not installed")

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", timeout=120)

    if run("kpsewhich", "booktabs.sty", "tgtermes.sty", "amssymb.sty").returncode:
        pytest.skip("needs the TeX packages booktabs, tex-gyre and amssymb")
    table(["label"], [[label] for label in LABELS])
    assert all(map(is_formula, FORMULAS))
    table(["".join(COMMANDS)], [[f"${formula}$"] for formula in FORMULAS])
    for header, rows, _ in stored_tables():
        table(header, rows)
    for_paper(width="84mm")
    fig, ax = panels()
    ax.set_xlabel("φ and $v_1$")
    show(fig, "figure")
    inputs = "".join(rf"\input{{table-{k + 1}}}\clearpage" for k in range(len(list(tmp_path.glob("*.tex")))))
    encoding = r"\usepackage[T1]{fontenc}\usepackage{tgtermes}" if engine == "pdflatex" else ""
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}{encoding}\usepackage{{booktabs,amsmath,amssymb,graphicx}}"
        rf"\pagestyle{{empty}}\begin{{document}}{inputs}\sbox0{{\includegraphics{{figure.pdf}}}}"
        r"\typeout{WIDTH \the\wd0}\usebox0\end{document}"
    )
    result = run(engine, "-no-shell-escape", "-interaction=nonstopmode", "-halt-on-error", "paper.tex")
    assert result.returncode == 0, result.stdout[-1000:]
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
    assert float(re.search(r"WIDTH ([\d.]+)pt", result.stdout)[1]) * 25.4 / 72.27 == pytest.approx(
        84, abs=0.01
    )
    page = run("pdftotext", "-l", "1", "-layout", "paper.pdf", "-").stdout
    assert page.replace(" ", "").split() == ["label", *(label.replace(" ", "") for label in LABELS)]
    fonts = run("pdffonts", "figure.pdf").stdout.splitlines()[2:]
    assert {(font.split()[-5], "TrueType" in font) for font in fonts} == {("yes", True)}


def test_every_kind_of_float_gets_the_same_digits(markdown):
    table(list("abcd"), [["−1.5", 2.675, np.float64(2.675), np.float32(0.123)]], digits=2)
    # The float 2.675 lies just below that decimal.
    assert markdown[-1].splitlines()[1:] == ["| --: | --: | --: | --: |", "| −1.5 | 2.67 | 2.67 | 0.12 |"]
