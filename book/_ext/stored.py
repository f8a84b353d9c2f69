"""The PDF and the link check read the chapters' stored outputs, which nbval keeps true."""

from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata


def use_stored_outputs(app: Sphinx) -> None:
    if app.builder.name in ("latex", "linkcheck"):
        app.config.nb_execution_mode = "off"


def setup(app: Sphinx) -> ExtensionMetadata:
    app.connect("builder-inited", use_stored_outputs, priority=400)  # before MyST-NB reads its settings
    return {"parallel_read_safe": True}
