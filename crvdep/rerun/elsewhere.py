"""A run's page stands alone, so it names the parts of the book that it cannot link to."""

import re
from functools import cache

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

from .chapters import book_root, find_chapter

#: What the book's labels start with.
_KINDS = {
    "thm": "a theorem",
    "def": "a definition",
    "ex": "an exercise",
    "eq": "an equation",
    "fig": "a figure",
}


@cache
def _pages() -> dict[str, str]:
    """The text of each of the book's files, by its name."""
    paths = [*book_root().glob("book/*.ipynb"), *book_root().glob("book/*.md")]
    return {path.name: path.read_text("utf-8") for path in paths}


@cache
def _title(page: str) -> str:
    if page.endswith(".ipynb"):
        return find_chapter(page.removesuffix(".ipynb")).title
    return re.findall(r"(?m)^# (.*)", _pages()[page])[0]


def name_target(app: Sphinx, env: object, reference: pending_xref, text: nodes.Element) -> nodes.Node:
    """What stands for a reference to a label on another page."""
    label = reference["reftarget"]
    # The ways in which the book sets a label: of a place, an equation, a statement and a figure.
    settings = [f"({label})=", f"$$ ({label})", f":label: {label}\\n", f'"name": "{label}"']
    page = next((page for page, source in _pages().items() if any(s in source for s in settings)), None)
    if page and not reference.get("refexplicit"):
        kind = _KINDS.get(label.split("-")[0], "a passage")
        return nodes.Text(f"{kind} of the chapter “{_title(page)}”")
    words = text.astext()
    # A claim reads well without its link; a bare "Check" must say where that is.
    return nodes.Text(f"{words} in “{_title(page)}”" if page and " " not in words else words)


def name_pages(app: Sphinx, doctree: nodes.document) -> None:
    """A link to another page becomes its words, and the page's title."""
    for link in list(doctree.findall(nodes.reference)):
        if file := re.fullmatch(r"(\w+\.(?:ipynb|md))(#.*)?", link.get("refuri", "")):
            if file[1] in _pages() and (title := _title(file[1])) != link.astext():
                link += nodes.inline(text=f" (“{title}”)", classes=["elsewhere"])
            link.replace_self(nodes.inline("", "", *link.children))
