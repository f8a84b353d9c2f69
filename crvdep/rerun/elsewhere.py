"""What the rest of the book is called. A run's page stands alone, so it names what it cannot link to."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from nbformat import NotebookNode
from nbformat.reader import reads

from .chapters import book_root, chapter_paths, title_of

# The ways in which the book's Markdown sets a label.
_STATEMENT = re.compile(
    r"(?m)^:::+\{(?:prf:)?(?P<kind>\w+)\} *(?P<title>.*)\n(?::\w.*\n)*?:label: *(?P<label>\S+)"
)
_PLACE = re.compile(r"(?m)^\((?P<label>\S+)\)=\n+(?:#+ (?P<title>.*))?")
_EQUATION = re.compile(r"(?m)\$\$ *\((?P<label>\S+)\)$")


def _description(kind: str, title: str | None) -> str:
    """Without a number, which means nothing away from its page."""
    if title:
        return f"the {kind} “{title}”"
    return f"an {kind}" if kind[0] in "aeiou" else f"a {kind}"


def _labels(cell: NotebookNode) -> Iterator[tuple[str, str]]:
    """Each label that a cell sets, with a description of what bears it."""
    figure = cell.metadata.get("mystnb", {}).get("figure", {})
    if "name" in figure:
        yield figure["name"], "a figure"
    if cell.cell_type != "markdown":
        return
    for statement in _STATEMENT.finditer(cell.source):
        yield statement["label"], _description(statement["kind"], statement["title"])
    for place in _PLACE.finditer(cell.source):
        yield place["label"], _description("section" if place["title"] else "passage", place["title"])
    for equation in _EQUATION.finditer(cell.source):
        yield equation["label"], "an equation"


@cache
def _pages() -> dict[str, NotebookNode]:
    """The book's pages by their files' names. One in plain Markdown is a notebook of one cell."""
    pages = {}
    for path in book_root().glob("book/*.md"):
        cell = NotebookNode(cell_type="markdown", source=path.read_text("utf-8"), metadata={})
        pages[path.name] = NotebookNode(cells=[cell])
    for path in chapter_paths().values():
        pages[path.name] = reads(path.read_text("utf-8"))  # without validation, which is slow
    return pages


def page_title(file_name: str) -> str | None:
    page = _pages().get(file_name)
    return None if page is None else title_of(page, Path(file_name))


@cache
def _targets() -> dict[str, tuple[str, str]]:
    """For each label of the book, a description of what bears it, and the title of its page."""
    targets: dict[str, tuple[str, str]] = {}
    for file_name, page in _pages().items():
        title = title_of(page, Path(file_name))
        for cell in page.cells:
            targets |= {label: (description, title) for label, description in _labels(cell)}
    return targets


def words_for(label: str, own_words: str) -> str:
    """What stands for a reference to another page. `own_words` are those that its author gave, if any."""
    if label not in _targets():
        return own_words or label
    description, chapter = _targets()[label]
    if not own_words:
        return f"{description} of the chapter “{chapter}”"
    # A claim reads well without its link; a bare "Check" must say where that is.
    return f"{own_words} in “{chapter}”" if len(own_words.split()) == 1 else own_words
