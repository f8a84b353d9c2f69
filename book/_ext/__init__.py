"""The book's Sphinx extensions. `_config.yml` loads them all by the name of this package."""

from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata


def setup(app: Sphinx) -> ExtensionMetadata:
    for name in ("layout", "assets", "search", "stored", "printing", "columns"):
        app.setup_extension(f"{__name__}.{name}")
    return {"parallel_read_safe": True}
