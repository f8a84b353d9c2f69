"""A chapter, executed by papermill as a record says."""

import logging
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError

from ..core.spreadsheet import EXPORT
from .record import Record
from .sockets import USE_SOCKETS

_FOR_PAPER = "from crvdep.reporting import for_paper\n\nfor_paper(style={style!r}, width={width!r})"
_BAR = {"disable": None, "ncols": 80, "nrows": 24}  # only in a terminal, and some report a size of 0
logging.getLogger("papermill").setLevel(logging.CRITICAL)  # it logs each failure beside raising it


def _notebook(source: Path, record: Record) -> nbformat.NotebookNode:
    """With the figures' settings in a cell, so that the notebook repeats its look by itself."""
    notebook = nbformat.v4.upgrade(nbformat.read(source, as_version=4))  # so that every cell has an id
    if any(record["figures"].values()):
        first = [cell.cell_type for cell in notebook.cells].index("code")
        notebook.cells.insert(first, nbformat.v4.new_code_cell(_FOR_PAPER.format(**record["figures"])))
    return notebook


def execute(source: Path, record: Record, cwd: Path, folder: Path, bar: bool) -> nbformat.NotebookNode:
    """The notebook with its outputs. Its figures go to `folder`. A failure is a `ValueError` of one line."""
    os.environ.update(USE_SOCKETS)
    # The matrices are small, and a fixed thread count makes a run repeat to the last digit.
    env = os.environ | {EXPORT: str(folder), "OPENBLAS_NUM_THREADS": "1"}

    class _Manager(AsyncKernelManager):
        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            await super().start_kernel(**options, cwd=cwd, env=env, stdout=log, stderr=log)

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            # No path goes to papermill: it would read braces in one as a template.
            return papermill.execute_notebook(
                _notebook(source, record),
                None,
                record["parameters"],
                kernel_name="python3",
                language="python",
                progress_bar=bar and _BAR,
                kernel_manager_class=_Manager,
            )
        except papermill.PapermillExecutionError as error:
            cause = f"{error.ename}: {error.evalue}"
            if re.search("FileNotFoundError|ModuleNotFoundError|No such file", cause):
                cause += f". The notebook is in {source.parent}, and ran in {cwd}; --cwd names another folder"
        except DeadKernelError:
            cause = "the kernel died, perhaps for lack of memory"
        except RuntimeError as error:
            log.seek(0)
            last_words = log.read().strip().rpartition("\n")[2]
            cause = f"the kernel could not start ({last_words or error})"
    raise ValueError(f"{source.stem} stopped: {cause}")
