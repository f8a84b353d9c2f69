"""The book's Sphinx extensions, and when each acts. `_config.yml` loads them by the name of this package."""

from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata
from sphinx_proof.domain import ProofDomain

from . import assets, columns, layout, printing, search


def setup(app: Sphinx) -> ExtensionMetadata:
    # sphinx-proof merges its data by itself, but its domain does not say so.
    ProofDomain.merge_domaindata = lambda *_: None
    app.add_search_language(search.Unaccented)
    # Before MyST-NB reads its settings, and before the contents are collected.
    app.connect("builder-inited", printing.use_stored_outputs, priority=400)
    app.connect("doctree-read", layout.drop_exercise_heading, priority=400)
    app.connect("doctree-read", layout.arrange_cells)
    app.connect("doctree-read", layout.add_command)
    app.connect("html-page-context", search.equip_search_page)
    app.connect("build-finished", search.write_passages)
    app.connect("build-finished", assets.ship, priority=900)  # after other extensions have copied theirs
    for transform in (printing.Cells, printing.Pages, printing.Chapters, columns.Columns):
        app.add_post_transform(transform)
    return {"parallel_read_safe": True}
