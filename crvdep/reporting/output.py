"""Where a chapter's output goes: to a notebook or a terminal, and in a rerun to a folder too."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ..core.spreadsheet import EXPORT


def export_folder() -> Path | None:
    folder = os.environ.get(EXPORT)
    return Path(folder) if folder else None


def in_notebook() -> bool:
    """Whether a Jupyter kernel runs this. A script need not have IPython at all."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def publish(bundle: Mapping[str, object], files: list[str], metadata: dict[str, object]) -> None:
    """Add an output to the cell. Its metadata names the files that were written for it."""
    from IPython.display import display

    written = {"crvdep": {"files": files}} if files else {}
    display(bundle, raw=True, metadata=metadata | written)
