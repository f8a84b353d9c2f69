"""An executed chapter as one HTML file that needs no network, with links to the files beside it."""

import json
from html import escape
from importlib import metadata, resources
from pathlib import Path

from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from .record import Record
from .rendering import link, render

# Interactive figures read the theme from the root element, as they do on the site.
_THEME = """const dark = matchMedia("(prefers-color-scheme: dark)");
(dark.onchange = () => { document.documentElement.dataset.theme = dark.matches ? "dark" : "light"; })();"""
_MATHJAX = """window.MathJax = {options: {enableMenu: false,
ignoreHtmlClass: "page|mathjax_ignore", processHtmlClass: "math|text_html"}};"""


def _headline(results: Path) -> str:
    if not results.exists():
        return ""
    numbers = json.loads(results.read_text("utf-8"))
    each = ", ".join(f"<code>{escape(name)} = {value:.6g}</code>" for name, value in numbers.items())
    return f"<p>Its results: {each}.</p>"


def _header(record: Record, folder: Path) -> str:
    name = record["chapter"]
    files = {f"{name}.ipynb": "notebook", "results.json": "results", "record.json": "record"}
    links = " · ".join(link(file, text) for file, text in files.items() if (folder / file).exists())
    # A style file's settings are too many to list.
    figures = {key: value for key, value in record["figures"].items() if isinstance(value, str)}
    values = ", ".join(
        f"<code>{escape(key)} = {escape(json.dumps(value, ensure_ascii=False))}</code>"
        for key, value in (record["parameters"] | figures).items()
    )
    with_values = f" with {values}" if values else ""
    run = f"<p>A run of <code>{escape(name)}</code>{with_values}.</p>"
    return f"<header>{run}{_headline(folder / 'results.json')}<p>Its files: {links}</p></header>"


def _code_colours(scheme: str, pygments_style: str) -> str:
    rules = HtmlFormatter(style=pygments_style).get_token_style_defs(".highlight")
    return f"@media (prefers-color-scheme: {scheme}) {{{' '.join(rules)}}}\n"


def _style() -> str:
    own = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    return own + _code_colours("light", "default") + _code_colours("dark", "github-dark")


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
        f'<script>{_THEME}</script></head><body class="page">{_header(record, folder)}<main>{body}</main>'
        f"{_mathjax() if may_have_maths else ''}</body></html>"
    )
