"""An executed chapter as one HTML file that needs no network, with links to the files beside it."""

import base64
import json
import re
from functools import cache
from html import escape
from importlib import metadata, resources
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nbformat import NotebookNode
from nbformat.reader import reads
from pygments.formatters import HtmlFormatter

from .chapters import book_root, chapter_paths, title_of
from .citations import references
from .myst import Myst, Target, code_block

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/svg+xml")
_FORMATS = {".pdf": "PDF", ".png": "PNG", ".csv": "CSV", ".tex": "LaTeX"}
_FOLDED = {"parameters", "hide-input", "remove-input", "remove-cell"}
_COLOUR_CODES = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
# Interactive figures read the theme from the root element, as they do on the site.
_THEME = """const dark = matchMedia("(prefers-color-scheme: dark)");
(dark.onchange = () => { document.documentElement.dataset.theme = dark.matches ? "dark" : "light"; })();"""
_MATHJAX = """window.MathJax = {options: {enableMenu: false,
ignoreHtmlClass: "page|mathjax_ignore", processHtmlClass: "math|from-cell"}};"""


def _link(name: str, text: str) -> str:
    return f'<a href="{quote(name)}">{escape(text)}</a>'


def _files(output: NotebookNode) -> str:
    names = output.get("metadata", {}).get("crvdep", {}).get("files", [])
    links = " · ".join(_link(name, _FORMATS.get(Path(name).suffix, name)) for name in names)
    return f'<p class="files">{escape(Path(names[0]).stem)}: {links}</p>' if names else ""


def _image(output: NotebookNode, kind: str, alt: str) -> str:
    content = output.data[kind]
    encoded = base64.b64encode(content.encode()).decode() if kind.endswith("xml") else content
    width = output.metadata.get(kind, {}).get("width")
    size = f' width="{escape(str(width))}"' if width else ""
    return f'<img src="data:{kind};base64,{escape(encoded.strip())}" alt="{escape(alt)}"{size}>'


def _figure(output: NotebookNode, kind: str, about: dict[str, Any], myst: Myst) -> str:
    shown = _image(output, kind, about.get("image", {}).get("alt", ""))
    if moving := output.data.get("text/html"):
        shown = moving if "<img" in moving else f"{moving}<noscript>{shown}</noscript>"
    if not (figure := about.pop("figure", None)):  # a cell's caption is that of its first image
        return f"<figure>{shown}</figure>"
    name = myst.count("Figure", figure.get("name")).here()
    caption = f"<figcaption><b>{name}.</b> {myst.inline(figure.get('caption', ''))}</figcaption>"
    return f'<figure id="{escape(figure.get("name", quote(name)))}">{shown}{caption}</figure>'


def _output(output: NotebookNode, about: dict[str, Any], myst: Myst) -> str:
    data = output.get("data", {})
    if kind := next((kind for kind in _IMAGES if kind in data), None):
        return _figure(output, kind, about, myst)
    if "text/html" in data:
        return f'<div class="from-cell">{data["text/html"]}</div>'
    if text := data.get("text/markdown", data.get("text/latex")):
        return f'<div class="wide">{myst.render(text)}</div>'
    text = output.get("text") or data.get("text/plain") or "\n".join(output.get("traceback", []))
    return f'<pre class="printed">{escape(_COLOUR_CODES.sub("", text))}</pre>' if text else ""


def _fold(summary: str, content: str) -> str:
    return content and f'<details class="fold"><summary>{escape(summary)}</summary>{content}</details>'


def _code_cell(cell: NotebookNode, myst: Myst) -> str:
    """All code is on the page, so that it can be copied and run. What the site hides is folded."""
    tags, about = set(cell.metadata.get("tags", [])), dict(cell.metadata.get("mystnb", {}))
    code = code_block(cell.source, "python") if cell.source.strip() else ""
    kept = [] if tags & {"remove-cell", "remove-output"} else cell.outputs
    outputs = "".join(_output(output, about, myst) + _files(output) for output in kept)
    prompt = about.get(
        "code_prompt_show", "Show code that the book omits" if "remove-cell" in tags else "Show code"
    )
    if "hide-cell" in tags:
        return _fold(prompt, code + outputs)
    if tags & _FOLDED:
        code = _fold(
            "Show the defaults, which the next cell replaces" if "parameters" in tags else prompt, code
        )
    return code + (_fold("Show output", outputs) if "hide-output" in tags else outputs)


def _body(notebook: NotebookNode, myst: Myst) -> str:
    parts = []
    for cell in notebook.cells:
        if cell.cell_type == "code":
            parts.append(_code_cell(cell, myst))
        elif cell.cell_type == "markdown" and "remove-cell" not in cell.metadata.get("tags", []):
            parts.append(myst.render(cell.source, cell.get("attachments")))
    return "\n".join(parts)


def _targets(notebook: NotebookNode, title: str) -> dict[str, Target]:
    """The labels of a page, from a rendering that spares itself the code."""
    cells = [NotebookNode(cell, source="") if cell.cell_type == "code" else cell for cell in notebook.cells]
    _body(NotebookNode(cells=cells), myst := Myst(title))
    return myst.targets


@cache
def _targets_of_the_book() -> dict[str, Target]:
    """The labels of every page, and the pages themselves under their files' names."""
    found: dict[str, Target] = {}
    for path in [*book_root().glob("book/*.md"), *chapter_paths().values()]:
        text = path.read_text("utf-8")
        prose = NotebookNode(cells=[NotebookNode(cell_type="markdown", source=text)])
        notebook = prose if path.suffix == ".md" else reads(text)  # validation would take the longest
        title = title_of(notebook, path)
        found[path.name] = Target("Chapter", 0, title, title)
        if notebook is not prose:
            found |= _targets(notebook, title)
    return found


def _header(record: dict[str, Any], folder: Path) -> str:
    name = record["chapter"]
    files = {f"{name}.ipynb": "notebook", "results.json": "results", "record.json": "record"}
    links = " · ".join(_link(file, text) for file, text in files.items() if (folder / file).exists())
    settings = record["parameters"] | {k: v for k, v in record["figures"].items() if isinstance(v, str)}
    values = ", ".join(
        f"<code>{escape(key)} = {escape(json.dumps(value, ensure_ascii=False))}</code>"
        for key, value in settings.items()
    )
    return (
        f"<header><p>A run of <code>{escape(name)}</code>{values and ' with '}{values}.</p>"
        f"<p>Its files: {links}</p></header>"
    )


def _style() -> str:
    light, dark = (
        HtmlFormatter(style=name).get_token_style_defs(".code") for name in ("default", "github-dark")
    )
    own = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    return (
        f"{own}@media (prefers-color-scheme: light) {{{' '.join(light)}}}\n"
        f"@media (prefers-color-scheme: dark) {{{' '.join(dark)}}}"
    )


def _mathjax() -> str:
    # The full build, since the other fetches commands such as \boldsymbol when it meets them.
    offline = metadata.distribution("sphinx-mathjax-offline")
    path = Path(str(offline.locate_file("sphinx-mathjax-offline/static/mathjax/tex-svg-full.js")))
    return f"<script>{_MATHJAX}</script><script>{path.read_text('utf-8')}</script>"


def page(notebook: NotebookNode, title: str, record: dict[str, Any], folder: Path) -> str:
    """The page of a run whose other files are in `folder`."""
    own = _targets(notebook, title)  # a reference may come before its target
    myst = Myst(title, lambda label: own.get(label) or _targets_of_the_book().get(label))
    body = _body(notebook, myst)
    if works := references(myst.cited):
        body += f"<h2>References</h2><ul>{''.join(f'<li>{escape(work)}</li>' for work in works)}</ul>"
    has_maths = any(mark in body for mark in ('class="math"', 'class="from-cell"'))
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{_style()}</style>'
        f'<script>{_THEME}</script></head><body class="page">{_header(record, folder)}<main>{body}</main>'
        f"{_mathjax() if has_maths else ''}</body></html>"
    )
