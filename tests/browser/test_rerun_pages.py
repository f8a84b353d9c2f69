"""The page of a rerun on a phone, made from the outputs that the chapters store. It needs no site."""

import nbformat
import pytest

from crvdep.rerun import page as rerun
from crvdep.rerun.chapters import find_chapter

#: What hides part of its content, once the folds are open. Only a table may: it shows that it scrolls.
CUT_OFF = """() => {
  document.querySelectorAll("details").forEach((fold) => { fold.open = true; });
  return [...document.querySelectorAll("html, main *:not(table, mjx-container *)")]
    .filter((element) => element.clientWidth && element.scrollWidth > element.clientWidth + 1)
    .map((element) => element.textContent.slice(0, 80));
}"""


@pytest.mark.parametrize("name", ["intensity_bound", "wid", "choosing"])
def test_no_text_is_cut_off(page, tmp_path, name):
    chapter = find_chapter(name)
    record = {"chapter": name, "parameters": {"file": "a_long_name_" * 8}, "figures": {}}
    path = tmp_path / "run.html"
    path.write_text(rerun.page(nbformat.read(chapter.path, 4), chapter.title, record, tmp_path), "utf-8")
    page.goto(path.as_uri())
    page.evaluate("MathJax.startup.promise")
    assert page.evaluate(CUT_OFF) == []
