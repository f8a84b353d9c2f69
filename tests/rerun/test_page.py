"""A rerun's page, made here from the outputs that the chapters store."""

import re
from functools import cache
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from crvdep.rerun.chapters import chapter_paths, find_chapter
from crvdep.rerun.page import page

RECORD = {"chapter": "my run", "parameters": {"label": "<b>x"}, "figures": {"style": None, "width": "84mm"}}


def soup(notebook, title="Mine", folder=Path("absent")):
    return BeautifulSoup(page(notebook, title, RECORD, folder), "html.parser")


def words(tag):
    return " ".join(tag.text.split())


@cache
def chapter(name):
    found = find_chapter(name)
    notebook = nbformat.read(found.path, 4)
    return notebook, soup(notebook, found.title)


@pytest.mark.long
@pytest.mark.parametrize("name", chapter_paths())
def test_a_chapter_has_no_raw_markup_no_dead_link_and_all_its_code(name):
    notebook, html = chapter(name)
    skipped = {
        id(text)
        for tag in html.select("pre, code, script, style, .math, .citation")
        for text in tag._all_strings(types=None)
    }
    prose = " ".join(text for text in html.main.find_all(string=True) if id(text) not in skipped)
    assert not re.findall(
        r":::|\{[\w:]+\}|:label:|\)=|[$`]|\b(?:thm|def|eq|fig|ex|check)-\w+|[a-z]\d{4}", prose
    )
    for link in html.main.select("a[href]"):
        assert link["href"].startswith(("https://", "http://")) or html.find(id=link["href"][1:])
    assert all(tag["src"].startswith("data:") for tag in html.select("[src]"))
    assert all(image["alt"] for image in html.select("img"))
    shown = [block.text.strip() for block in html.select(".cell_input pre")]
    assert all(cell.source.strip() in shown for cell in notebook.cells if cell.cell_type == "code")


def test_statements_are_numbered_and_references_follow_them():
    text = """By {prf:ref}`b`, {eq}`e`, {numref}`f`, {ref}`s` and {ref}`here <x>`; {cite:t}`griffin2017`,
{cite:p}`catalano2020approximation,epifani2010`; {prf:ref}`def-compound`; {eq}`eq-compound`;
{ref}`Check <check-wid>`.

(s)=
## A section

:::{prf:theorem}
:::

:::{prf:theorem} On $x<y$
:label: b

$$
1 < 2
$$ (e)
:::

:::{exercise}
:label: x
:::

:::{solution} x
:class: dropdown

*So.*
:::
"""
    drawn = new_code_cell("show()", metadata={"mystnb": {"figure": {"name": "f", "caption": "A *line*."}}})
    drawn.outputs = [new_output("display_data", {"image/png": "AAAA"})]
    html = soup(new_notebook(cells=[new_markdown_cell(text), drawn]))
    compound, wid = (find_chapter(name).title for name in ("compound", "wid"))
    assert words(html.main.p) == (
        "By Theorem 2, (1), Fig. 1, A section and here; Griffin and Leisen [2017], "
        "[Catalano et al., 2020, Epifani and Lijoi, 2010]; a definition "
        f"of the chapter “{compound}”; an equation of the chapter “{compound}”; "
        f"Check in “{wid}”."
    )
    links = [link["href"] for link in html.main.p.select("a")]
    assert links[:5] == ["#b", "#equation-e", "#f", "#s", "#x"]
    assert html.find(id="A-section")
    assert words(html.select_one("#b .admonition-title")) == r"Theorem 2 (On \(x<y\))"
    assert words(html.select_one("#b #equation-e")) == r"(1)\[ 1 < 2 \]"
    assert words(html.select_one(".solution details summary")) == "Solution to Exercise 1"
    assert html.select_one(".solution details em").text == "So."
    assert words(html.select_one("#f figcaption")) == "Fig. 1 A line."
    assert html.select_one("#f img")["src"] == "data:image/png;base64,AAAA"
    assert "Prünster" in html.select_one(".citation").text


def test_a_users_own_markdown_loses_no_text():
    cells = [
        "---\nafter a rule\n\n> quoted\n>\n> ---\n\n### A deep heading",
        ":::{unheard-of} Its title\n:odd: 1\nits content\n:::\n\n:::{dropdown}\nfolded\n:::",
        "{strange}`a role`, {cite:p}`mine2020`, {ref}`nowhere`, 'a--b', [up](#A-deep-heading)",
        ":::{list-table}\nno table\n:::",
        "![pasted](attachment:a%20b.png) ![beside](beside.png)",
    ]
    notebook = new_notebook(cells=[new_markdown_cell(text) for text in cells])
    notebook.cells[-1].attachments = {"a b.png": {"image/png": "AAAA"}}
    notebook.cells.append(new_code_cell("raise NotToBeRun"))
    notebook.metadata.mystnb = {"execution_mode": "force"}
    html = soup(notebook)
    for text in (
        "after a rule",
        "quoted",
        "Its title its content",
        "[mine2020], nowhere, 'a--b'",
        "no table",
    ):
        assert text in words(html.main)
    assert "NameError" not in html.main.text
    assert html.main.code.text == "a role"
    assert "folded" in html.main.details.text
    assert html.find(id=html.main.a["href"][1:])
    assert [image["src"] for image in html.select("img")] == ["data:image/png;base64,AAAA", "beside.png"]


def test_the_page_names_its_values_links_its_files_and_follows_the_theme(tmp_path):
    for name in ("my run.ipynb", "record.json", "results.json"):
        (tmp_path / name).write_text("{}")
    files = [["a #1.pdf", "a #1.png", "a #1.csv"], ["table-1.csv", "table-1.tex"]]
    outputs = [
        new_output("display_data", data, metadata={"crvdep": {"files": names}})
        for data, names in zip([{"image/png": "AAAA"}, {"text/markdown": "| a |\n|--|"}], files, strict=True)
    ]
    html = soup(new_notebook(cells=[new_code_cell("show()", outputs=outputs)]), folder=tmp_path)
    assert 'label = "<b>x", width = "84mm"' in html.header.text
    assert [a["href"] for a in html.select("header a")] == ["my%20run.ipynb", "results.json", "record.json"]
    assert [a["href"] for a in html.select(".files a")] == [
        *(f"a%20%231.{x}" for x in ("pdf", "png", "csv")),
        *files[1],
    ]
    assert words(html.select(".cell + .files + .files")[0]) == "table-1: CSV · LaTeX"
    assert "prefers-color-scheme: dark" in html.style.text


def test_a_link_to_another_page_names_it():
    text = "The [next chapter](wid.ipynb#a), [a file](fitting.md), [mine](own.md), [this](https://a.example)."
    html = soup(new_notebook(cells=[new_markdown_cell(text)]))
    assert html.main.p.text == (
        "The next chapter (“The index of dependence”), a file (“Fitting your own data”), mine, this."
    )
    assert [link["href"] for link in html.select("main a[href]")] == ["https://a.example"]
