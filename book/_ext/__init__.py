"""The book's Sphinx extensions. `_config.yml` loads them all by the name of this package."""

from typing import Any


def setup(app: Any) -> dict[str, bool]:
    for name in ("layout", "assets", "search", "stored", "printing", "columns"):
        app.setup_extension(f"{__name__}.{name}")
    return {"parallel_read_safe": True}
