"""A Sphinx extension that executes chapters side by side, since `jupyter-book build` has no flag for it."""

import os

from crvdep.rerun.sockets import USE_SOCKETS
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.typing import ExtensionMetadata

_SLOWEST = "book/mixtures"


def slowest_first(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    """It starts at once, and its batch is filled up with the pages that run no code."""
    pages.sort(key=lambda page: (page != _SLOWEST, str(env.doc2path(page)).endswith(".ipynb")))


def setup(app: Sphinx) -> ExtensionMetadata:
    os.environ.update(USE_SOCKETS)
    app.parallel = 3  # pages go out in fixed batches, and three keep two cores busy for longest
    app.connect("env-before-read-docs", slowest_first)
    # This one does nothing while pages are read, but does not say so, and Sphinx would use one process.
    if numbering := app.extensions.get("sphinx_multitoc_numbering"):
        numbering.parallel_read_safe = True
    return {"parallel_read_safe": True}
