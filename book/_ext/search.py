"""A search that ignores accents and knows which chapter defines a term. `search.js` is its other half."""

import json
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.search.en import SearchEnglish

_ARTICLE = re.compile(r"(?s)<article\b.*</article>")
_NOT_PROSE = re.compile(r"(?s)<(pre|script|style|summary)\b.*?</\1>|<img\b[^>]*>")
#: Sphinx's name for what it numbers, and the reader's.
_KINDS = {
    "theorem": "Theorem",
    "definition": "Definition",
    "exercise": "Exercise",
    "figure": "Figure",
    "table": "Table",
    "displaymath": "Equation",
}


class Unaccented(SearchEnglish):
    def stem(self, word: str) -> str:
        letters = unicodedata.normalize("NFD", word)
        return super().stem("".join(letter for letter in letters if not unicodedata.combining(letter)))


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


def _numbered(env: BuildEnvironment) -> Iterator[dict[str, str]]:
    """Whatever a reader can cite by its number. Sphinx indexes no numbers."""
    for name in sorted(env.found_docs):
        places = {kind: env.toc_fignumbers.get(name, {}).get(key, {}) for key, kind in _KINDS.items()}
        places["Section"] = env.toc_secnumbers.get(name, {})
        for kind, numbers in places.items():
            for anchor, number in numbers.items():
                yield {
                    "kind": kind,
                    "number": ".".join(map(str, number or ())),
                    "name": name,
                    "title": env.titles[name].astext(),
                    "anchor": anchor.removeprefix("#"),
                }


def write_passages(app: Sphinx, error: Exception | None) -> None:
    """The pages' prose, as a script. Sphinx would fetch each page, which a browser forbids in a folder."""
    if error is not None or app.builder.format != "html":
        return
    articles = {}
    for name in sorted(app.env.found_docs):
        page = Path(app.outdir, f"{name}.html").read_text(encoding="utf-8")
        articles[name] = _NOT_PROSE.sub("", "".join(_ARTICLE.findall(page)))
    numbered = list(_numbered(app.env))
    script = f"const ARTICLES = {json.dumps(articles)}, NUMBERED = {json.dumps(numbered)};"
    Path(app.outdir, "_static", "passages.js").write_text(script, encoding="ascii")


def equip_search_page(app: Sphinx, page: str, *_: object) -> None:
    if page != "search":
        return
    numbers = {name: sections[""] for name, sections in app.env.toc_secnumbers.items() if sections.get("")}
    chapters = [_entry(app.env, name) for name in sorted(numbers, key=lambda name: numbers[name])]
    app.add_js_file(None, body="const CHAPTERS = " + json.dumps(chapters).replace("<", r"\u003c"))
    app.add_js_file(None, body="window.MathJax = " + json.dumps(app.config.mathjax3_config))
    for script in (app.config.mathjax_path, "passages.js", "search.js"):
        app.add_js_file(script, loading_method="defer")
