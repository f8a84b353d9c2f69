"""An executed notebook as HTML, by the book's own renderer: Sphinx with MyST-NB, on this one page.

The notebook is first adapted to a reader who has no site around it. Then a few hooks make the result stand
alone: images go inside it, folds need no script, and other chapters are named and not linked.
"""

import base64
import copy
import mimetypes
import re
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from html import escape
from pathlib import Path
from urllib.parse import quote

import nbformat
from docutils import nodes
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace, patch_docutils

from .chapters import book_root
from .elsewhere import name_pages, name_target
from .leniency import KeepText, UnknownMarkup

_SETTINGS = {
    "extensions": ["myst_nb", "sphinxcontrib.bibtex", "sphinx_proof", "sphinx_exercise"],
    "html_theme": "basic",
    "html_use_index": False,
    "html_permalinks": False,
    "html_scaled_image_link": False,
    "smartquotes": False,  # they would change a user's labels
    "bibtex_reference_style": "author_year",
    "myst_enable_extensions": ["amsmath", "colon_fence", "dollarmath", "strikethrough"],
    "myst_dmath_double_inline": True,  # as in Jupyter
    "myst_disable_syntax": ["front_matter"],  # a cell that starts with --- starts with a rule
    "myst_all_links_external": True,  # Sphinx has no other file to look for
    "nb_execution_mode": "off",
    "nb_merge_streams": True,
    "nb_render_markdown_format": "myst",
    "nb_mime_priority_overrides": [  # these would need a network, or Jupyter
        ("html", "application/vnd.jupyter.widget-view+json", None),
        ("html", "application/javascript", None),
    ],
}
_BIBLIOGRAPHY = "## References\n\n```{bibliography}\n```"
_SPHINX = threading.Lock()  # its registries are global, and a sweep has several threads
_FORMATS = {".pdf": "PDF", ".png": "PNG", ".csv": "CSV", ".tex": "LaTeX"}


def link(file_name: str, text: str) -> str:
    """A link to a file beside the page."""
    return f'<a href="{quote(file_name)}">{escape(text)}</a>'


def _fold_code(cell: NotebookNode) -> None:
    """All code is on the page, so that it can be copied and run. What the site leaves out is folded."""
    tags = set(cell.metadata.get("tags", []))
    options = cell.metadata.setdefault("mystnb", {})
    options.setdefault("code_prompt_show", "Show output" if "hide-output" in tags else "Show code")
    if "parameters" in tags:
        options["code_prompt_show"] = "Show the defaults, which the next cell replaces"
    if tags & {"remove-cell", "remove-output"}:
        cell.outputs = []
    if tags & {"parameters", "remove-cell", "remove-input"}:
        cell.metadata.tags = [*tags - {"remove-cell", "remove-input", "hide-input"}, "hide-input"]


def _adapted(notebook: NotebookNode) -> Iterator[NotebookNode]:
    """The cells, each followed by links to the files that it wrote, and then the works that they cite."""
    for cell in copy.deepcopy(notebook.cells):
        if cell.cell_type == "code":
            _fold_code(cell)
        for name, forms in cell.pop("attachments", {}).items():  # images that were pasted into the cell
            address = "data:{};base64,{}".format(*forms.popitem()).replace("\n", "")
            for spelling in (name, quote(name)):
                cell.source = cell.source.replace(f"attachment:{spelling}", address)
        if cell.cell_type != "raw":
            yield cell
        for output in cell.get("outputs", []):
            if files := output.get("metadata", {}).get("crvdep", {}).get("files"):
                links = " · ".join(link(file, _FORMATS[Path(file).suffix]) for file in files)
                yield new_markdown_cell(f'<p class="files">{escape(Path(files[0]).stem)}: {links}</p>')
    if re.search(r"\{cite[:\w]*\}`", str(notebook)):
        yield new_markdown_cell(_BIBLIOGRAPHY)


def _stand_alone(app: Sphinx, doctree: nodes.document, _: str) -> None:
    for title in doctree.findall(nodes.title):  # a link within a notebook names a heading as Jupyter does
        anchor = escape(title.astext().replace(" ", "-"))  # Sphinx writes a second id as it is
        if isinstance(title.parent, nodes.section) and anchor not in title.parent["ids"]:
            title.parent["ids"].append(anchor)
    html = partial(nodes.raw, "", format="html")
    for box in list(doctree.findall(nodes.Admonition)):
        if "dropdown" in box["classes"] and isinstance(box[0], nodes.title):
            title, *content = box.children
            box[:] = [html("<details><summary>"), title, html("</summary>"), *content, html("</details>")]
    for image in doctree.findall(nodes.image):
        path = Path(app.srcdir, image["uri"])
        if "*" in image["candidates"] and path.is_file():
            kind, _encoding = mimetypes.guess_type(path)
            image["uri"] = f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
            image["candidates"] = {"?": image["uri"]}  # Sphinx's mark for what it need not copy
        image.setdefault("alt", "")


def render(notebook: NotebookNode) -> str:
    """The body of the notebook's page. Its formulas are left for MathJax."""
    # The notebook's own metadata could have MyST-NB execute it again.
    language = {"name": "python", "pygments_lexer": "ipython3"}
    adapted = new_notebook(cells=list(_adapted(notebook)), metadata={"language_info": language})
    with (
        _SPHINX,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        patch_docutils(),
        docutils_namespace(),
        UnknownMarkup(),
    ):
        nbformat.write(adapted, Path(folder, "index.ipynb"))
        Path(folder, "page.html").write_text("{{ body }}")  # the template
        out = Path(folder, "_build", "html")
        settings = copy.deepcopy(_SETTINGS) | {
            "templates_path": [folder],
            "bibtex_bibfiles": [str(book_root() / "book" / "references.bib")],
        }
        app = Sphinx(folder, None, out, out / "doctrees", "html", settings, status=None, warning=None)
        app.add_transform(KeepText)
        app.connect("missing-reference", name_target)
        app.connect("doctree-read", name_pages)
        app.connect("doctree-resolved", _stand_alone)
        app.build()
        return (out / "index.html").read_text("utf-8")
