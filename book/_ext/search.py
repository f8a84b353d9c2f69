"""A search that ignores accents and knows which chapter defines a term. `search.js` is its other half."""

import json
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.search.en import SearchEnglish
from sphinx.util.typing import ExtensionMetadata


class Unaccented(SearchEnglish):
    def stem(self, word: str) -> str:
        letters = unicodedata.normalize("NFD", word)
        return super().stem("".join(letter for letter in letters if not unicodedata.combining(letter)))


def join_letters(app: Sphinx, doctree: nodes.document, _: str) -> None:
    """An accent in BibTeX leaves a name in three pieces, which would be indexed as three words."""
    for citation in doctree.findall(nodes.citation):
        for element in list(citation.findall(nodes.TextElement)):
            joined: list[nodes.Node] = []
            for is_text, run in groupby(element, lambda child: isinstance(child, nodes.Text)):
                pieces = list(run)
                joined += [nodes.Text("".join(pieces))] if is_text else pieces
            element[:] = joined


def _terms(doctree: nodes.document) -> Iterator[tuple[str, str]]:
    """What a chapter introduces, by a heading, a statement's title or emphasis, and the nearest anchor."""
    for node in doctree.findall(lambda node: isinstance(node, nodes.title | nodes.emphasis | nodes.strong)):
        place = node.parent
        while not place["ids"] or place["ids"][0].endswith("-content"):  # statements all share such an id
            place = place.parent
        yield node.astext(), place["ids"][0]


def _entry(env: BuildEnvironment, name: str) -> dict[str, object]:
    title = env.titles[name].astext()
    file_name = PurePosixPath(name).name.replace("_", " ")
    return {"name": name, "titles": [title, file_name], "terms": list(_terms(env.get_doctree(name)))}


def equip_search_page(app: Sphinx, page: str, *_: object) -> None:
    if page != "search":
        return
    numbers = {name: sections[""] for name, sections in app.env.toc_secnumbers.items() if sections.get("")}
    chapters = [_entry(app.env, name) for name in sorted(numbers, key=lambda name: numbers[name])]
    app.add_js_file(None, body="const CHAPTERS = " + json.dumps(chapters).replace("<", r"\u003c"))
    app.add_js_file(None, body="window.MathJax = " + json.dumps(app.config.mathjax3_config))
    for script in (app.config.mathjax_path, "search.js"):
        app.add_js_file(script, loading_method="defer")


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_search_language(Unaccented)
    app.connect("doctree-resolved", join_letters)
    app.connect("html-page-context", equip_search_page)
    return {"parallel_read_safe": True}
