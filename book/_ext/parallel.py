"""A Sphinx extension that executes chapters side by side, since `jupyter-book build` has no flag for it."""

import os

from crvdep.rerun.sockets import USE_SOCKETS
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata


def setup(app: Sphinx) -> ExtensionMetadata:
    os.environ.update(USE_SOCKETS)
    app.parallel = 7  # pages go out in fixed batches, and small ones keep two cores busy to the end
    cores_a_chapter = (os.cpu_count() or 1) // app.parallel or 1
    os.environ.setdefault("LOKY_MAX_CPU_COUNT", str(cores_a_chapter))
    # This one does nothing while pages are read, but does not say so, and Sphinx would use one process.
    if numbering := app.extensions.get("sphinx_multitoc_numbering"):
        numbering.parallel_read_safe = True
    return {"parallel_read_safe": True}
