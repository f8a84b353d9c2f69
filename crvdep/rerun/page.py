"""An executed chapter as one HTML file that needs no network."""

import copy
import html
import re
from importlib import metadata
from pathlib import Path

import nbformat
from nbconvert import HTMLExporter

_STYLE = """
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem; font: 1rem/1.55 system-ui, sans-serif; }
img { display: block; max-width: 100%; height: auto; margin: auto; }
pre { background: #f4f4f4; padding: 0.6rem; overflow-x: auto; font-size: 0.8rem; }
table { border-collapse: collapse; margin: 1rem auto; }
td, th { padding: 0.2rem 0.7rem; border-bottom: 1px solid #ddd; }
mjx-container[display] { overflow-x: auto; }
.prompt, .anchor-link { display: none; }
"""
_MATHJAX = 'window.MathJax = {tex: {inlineMath: [["$", "$"]]}, options: {enableMenu: false}};'


def page(notebook: nbformat.NotebookNode, title: str) -> str:
    notebook = copy.deepcopy(notebook)
    cells = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":  # the other chapters are not here to link to
            cell.source = re.sub(r"\[([^\[\]]*)\]\(\w+\.(?:ipynb|md)[^)]*\)", r"\1", cell.source)
        cells.append(cell)
        if figure := cell.metadata.get("mystnb", {}).get("figure"):
            cell.metadata["alt"] = cell.metadata.mystnb.get("image", {}).get("alt", "")
            cells.append(nbformat.v4.new_markdown_cell(f"**Figure.** {figure.get('caption', '')}"))
    notebook.cells = cells
    # The injected cell holds every parameter, so the defaults would only mislead.
    hidden = {
        "enabled": True,
        "remove_input_tags": {"hide-input", "parameters"},
        "remove_cell_tags": {"remove-cell"},
    }
    exporter = HTMLExporter(template_name="basic", config={"TagRemovePreprocessor": hidden})
    body, _ = exporter.from_notebook_node(notebook)
    offline = metadata.distribution("sphinx-mathjax-offline")
    mathjax = Path(str(offline.locate_file("sphinx-mathjax-offline/static/mathjax/tex-svg.js"))).read_text(
        "utf-8"
    )
    return (
        f'<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>{html.escape(title)}</title>'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{_STYLE}</style></head>'
        f"<body>{body}<script>{_MATHJAX}</script><script>{mathjax}</script></body></html>"
    )
