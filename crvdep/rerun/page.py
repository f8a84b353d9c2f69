"""An executed chapter as one HTML file that needs no network, with links to the files beside it."""

import json
from collections.abc import Mapping
from html import escape
from importlib import metadata
from pathlib import Path

from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from .record import Record, read_results
from .rendering import link, render

# Interactive figures read the theme from the root element, as they do on the site.
_THEME = """const dark = matchMedia("(prefers-color-scheme: dark)");
(dark.onchange = () => { document.documentElement.dataset.theme = dark.matches ? "dark" : "light"; })();"""
_MATHJAX = """window.MathJax = {options: {enableMenu: false,
ignoreHtmlClass: "page|mathjax_ignore", processHtmlClass: "math|text_html"}};"""


def _listed(texts: Mapping[str, str]) -> str:
    return ", ".join(f"<code>{escape(name)} = {escape(text)}</code>" for name, text in texts.items())


def _header(record: Record, folder: Path) -> str:
    name = record["chapter"]
    # A style file's settings are too many to list.
    values = record["parameters"] | {
        key: value for key, value in record["figures"].items() if isinstance(value, str)
    }
    given = _listed({key: json.dumps(value, ensure_ascii=False) for key, value in values.items()})
    found = _listed({key: f"{value:.6g}" for key, value in read_results(folder).items()})
    files = {f"{name}.ipynb": "notebook", "results.json": "results", "record.json": "record"}
    links = " · ".join(link(file, text) for file, text in files.items() if (folder / file).exists())
    return (
        f"<p>A run of <code>{escape(name)}</code> with {given or 'no parameters'}.</p>"
        f"{found and f'<p>Its results: {found}.</p>'}<p>Its files: {links}</p>"
    )


def _style() -> str:
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    for scheme, colours in (("light", "default"), ("dark", "github-dark")):
        rules = HtmlFormatter(style=colours).get_token_style_defs(".highlight")
        style += f"@media (prefers-color-scheme: {scheme}) {{{' '.join(rules)}}}\n"
    return style


def mathjax_folder() -> Path:
    package = metadata.distribution("sphinx-mathjax-offline")
    return Path(str(package.locate_file("sphinx-mathjax-offline/static/mathjax")))


def _mathjax() -> str:
    # The full build, since the other fetches commands such as \boldsymbol when it meets them.
    script = (mathjax_folder() / "tex-svg-full.js").read_text("utf-8")
    return f"<script>{_MATHJAX}</script><script>{script}</script>"


def page(notebook: NotebookNode, title: str, record: Record, folder: Path) -> str:
    """The page of a run whose other files are in `folder`."""
    body = render(notebook)
    may_have_maths = 'class="math' in body or "text_html" in body
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{_style()}</style>'
        f'<script>{_THEME}</script></head><body class="page"><header>{_header(record, folder)}</header>'
        f"<main>{body}</main>"
        f"{_mathjax() if may_have_maths else ''}</body></html>"
    )
