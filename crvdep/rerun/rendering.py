"""An executed notebook as HTML, by the book's own renderer: Sphinx with MyST-NB, on this one page.

The notebook is first adapted to a reader who has no site around it. Then a few hooks make the result stand
alone: images go inside it, folds need no script, and other chapters are named and not linked.
"""

import base64
import copy
import json
import mimetypes
import re
import tempfile
from functools import partial
from html import escape
from pathlib import Path
from urllib.parse import quote

import nbformat
from docutils import nodes
from nbformat import NotebookNode
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace, patch_docutils

from .chapters import book_root
from .elsewhere import page_title, words_for
from .leniency import CiteUnknownKeys, Rules, ShowErrors, UnknownMarkup

_PAGE = "page"
_SETTINGS = {
    "extensions": ["myst_nb", "sphinxcontrib.bibtex", "sphinx_proof", "sphinx_exercise"],
    "root_doc": _PAGE,
    "html_theme": "basic",
    "html_permalinks": False,
    "html_scaled_image_link": False,
    "smartquotes": False,  # they would change a user's labels
    "bibtex_bibfiles": ["references.bib"],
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
_CITATION = re.compile(r"\{cite[:\w]*\}`")
_BIBLIOGRAPHY = "## References\n\n```{bibliography}\n```"
_BOOK_PAGE = re.compile(r"(\w+\.(?:ipynb|md))(#.*)?")
_FORMATS = {".pdf": "PDF", ".png": "PNG", ".csv": "CSV", ".tex": "LaTeX"}


def _fold_code(cell: NotebookNode) -> None:
    """All code is on the page, so that it can be copied and run. What the site leaves out is folded."""
    tags = set(cell.metadata.get("tags", []))
    options = cell.metadata.setdefault("mystnb", {})
    if "parameters" in tags:
        options["code_prompt_show"] = "Show the defaults, which the next cell replaces"
    elif "remove-cell" in tags:
        options["code_prompt_show"] = "Show code that the book omits"
    options.setdefault("code_prompt_show", "Show output" if "hide-output" in tags else "Show code")
    if tags & {"remove-cell", "remove-output"}:
        cell.outputs = []
    if tags & {"parameters", "remove-cell", "remove-input"}:
        tags = tags - {"remove-cell", "remove-input"} | {"hide-input"}
    cell.metadata.tags = sorted(tags)


def _unpack_attachments(cell: NotebookNode, folder: Path) -> None:
    """MyST-NB reads an image that was pasted into a cell only from a file."""
    for name, forms in cell.pop("attachments", {}).items():
        kind, content = next(iter(forms.items()))
        path = folder / f"attachment-{len(list(folder.iterdir()))}{mimetypes.guess_extension(kind)}"
        path.write_bytes(base64.b64decode(content))
        for spelling in (name, quote(name)):
            cell.source = cell.source.replace(f"attachment:{spelling}", path.name)


def _adapted(notebook: NotebookNode, folder: Path) -> NotebookNode:
    cells = []
    for cell in copy.deepcopy(notebook.cells):
        if cell.cell_type == "code":
            _fold_code(cell)
            cells.append(cell)
        elif cell.cell_type == "markdown" and "remove-cell" not in cell.metadata.get("tags", []):
            _unpack_attachments(cell, folder)
            cells.append(cell)
    for k, cell in enumerate(cells):
        cell["id"] = str(k)  # an old notebook has none
    # Its own metadata could have MyST-NB execute it again.
    language = {"name": "python", "pygments_lexer": "ipython3"}
    return nbformat.v4.new_notebook(cells=cells, metadata={"language_info": language})


def _html(source: str) -> nodes.raw:
    return nodes.raw("", source, format="html")


def _insert_after(node: nodes.Element, new: nodes.Node) -> None:
    node.parent.insert(node.parent.index(node) + 1, new)


def _elements(root: nodes.Element, kind: str) -> list[nodes.container]:
    """The parts of a notebook that MyST-NB has marked as this kind."""
    return [node for node in root.findall(nodes.container) if node.get("nb_element") == kind]


def link(file_name: str, text: str) -> str:
    """A link to a file beside the page."""
    return f'<a href="{quote(file_name)}">{escape(text)}</a>'


def _link_files(notebook: NotebookNode, app: Sphinx, doctree: nodes.document) -> None:
    """Under each figure and table, link to the files that were written for it."""
    for cell in _elements(doctree, "cell_code"):
        outputs = [output for output in notebook.cells[cell["cell_index"]].outputs if output.get("data")]
        for shown, output in zip(_elements(cell, "mime_bundle"), outputs, strict=False):
            names = output.metadata.get("crvdep", {}).get("files")
            if not names:
                continue
            links = " · ".join(link(name, _FORMATS.get(Path(name).suffix, name)) for name in names)
            whole = shown.parent if isinstance(shown.parent, nodes.figure) else shown
            _insert_after(whole, _html(f'<p class="files">{escape(Path(names[0]).stem)}: {links}</p>'))


def _with_maths(text: str) -> nodes.inline:
    inline = nodes.inline()
    for k, piece in enumerate(text.split("$")):
        inline += nodes.math(text=piece) if k % 2 else nodes.Text(piece)
    return inline


def _name_missing_target(
    app: Sphinx, env: object, reference: pending_xref, text: nodes.Element
) -> nodes.Node:
    own_words = text.astext() if reference.get("refexplicit") else ""
    return _with_maths(words_for(reference["reftarget"], own_words))


def _name_other_pages(app: Sphinx, doctree: nodes.document, _: str) -> None:
    for reference in list(doctree.findall(nodes.reference)):
        page = _BOOK_PAGE.fullmatch(reference.get("refuri", ""))
        if not page:
            continue
        title = page_title(page[1])
        if title and title != reference.astext():
            _insert_after(
                reference, nodes.inline("", "", _with_maths(f" (“{title}”)"), classes=["elsewhere"])
            )
        reference.replace_self(nodes.inline("", "", *reference.children))


def _add_jupyters_anchors(app: Sphinx, doctree: nodes.document, _: str) -> None:
    """A link within a notebook names a heading as Jupyter does."""
    for title in doctree.findall(nodes.title):
        anchor = escape(title.astext().replace(" ", "-"))  # Sphinx writes a second id as it is
        if isinstance(title.parent, nodes.section) and anchor not in title.parent["ids"]:
            title.parent["ids"].append(anchor)


def _fold_dropdowns(app: Sphinx, doctree: nodes.document, _: str) -> None:
    for box in list(doctree.findall(nodes.Admonition)):
        if "dropdown" in box["classes"] and isinstance(box[0], nodes.title):
            title, *content = box.children
            box[:] = [_html("<details><summary>"), title, _html("</summary>"), *content, _html("</details>")]


def _embed_images(app: Sphinx, doctree: nodes.document, _: str) -> None:
    for image in doctree.findall(nodes.image):
        path = Path(app.srcdir, image["uri"])
        if image.get("candidates", {}).get("*") and path.is_file():
            kind, _encoding = mimetypes.guess_type(path)
            image["uri"] = f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
            image["candidates"] = {"?": image["uri"]}  # Sphinx's mark for what it need not copy
            image.setdefault("alt", "")


def _build(notebook: NotebookNode, folder: Path) -> str:
    bodies = {}

    def keep_body(app: Sphinx, name: str, template: str, context: dict[str, str], doctree: object) -> None:
        bodies[name] = context.get("body", "")

    app = Sphinx(
        srcdir=str(folder),
        confdir=None,
        outdir=str(folder / "_build" / "html"),
        doctreedir=str(folder / "_build" / "doctrees"),
        buildername="html",
        confoverrides=copy.deepcopy(_SETTINGS),
        status=None,
        warning=None,
    )
    for transform in (Rules, CiteUnknownKeys, ShowErrors):
        app.add_transform(transform)
    app.connect("doctree-read", partial(_link_files, notebook))
    app.connect("missing-reference", _name_missing_target)
    for hook in (_name_other_pages, _add_jupyters_anchors, _fold_dropdowns, _embed_images):
        app.connect("doctree-resolved", hook)
    app.connect("html-page-context", keep_body)
    app.build()
    return bodies[_PAGE]


def render(notebook: NotebookNode) -> str:
    """The body of the notebook's page. Its formulas are left for MathJax."""
    bibliography = book_root() / "book" / "references.bib"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        adapted = _adapted(notebook, folder)
        if _CITATION.search(json.dumps(adapted)):
            adapted.cells.append(nbformat.v4.new_markdown_cell(_BIBLIOGRAPHY))
        nbformat.write(adapted, folder / f"{_PAGE}.ipynb")
        (folder / "references.bib").write_bytes(bibliography.read_bytes() if bibliography.is_file() else b"")
        with patch_docutils(), docutils_namespace(), UnknownMarkup():
            return _build(adapted, folder)
