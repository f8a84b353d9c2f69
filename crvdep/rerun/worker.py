"""Execute one chapter into a folder that holds its record. A failure is one line on standard output."""

import json
import logging
import os
import re
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO

import nbformat
import papermill
import psutil
from nbclient.exceptions import DeadKernelError

from .figure_settings import FigureSettings
from .page import page
from .record import Record

_NOT_FOUND = re.compile(r"FileNotFoundError|ModuleNotFoundError|No such file")


def _follow(command: int) -> None:
    """End with the command, even if that is killed outright. A kernel ends with this process."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(command).wait()
    os._exit(1)


def _divert(stream: int, log: IO[bytes]) -> IO[str]:
    """Send a standard stream, which the kernel inherits, to the log. Returns where it led before."""
    before = os.fdopen(os.dup(stream), "w", encoding="utf-8", errors="backslashreplace")
    os.dup2(log.fileno(), stream)
    return before


def _insert_first_code(notebook: nbformat.NotebookNode, code: str) -> None:
    first = next(k for k, cell in enumerate(notebook.cells) if cell.cell_type == "code")
    cell = nbformat.v4.new_code_cell(code)
    if notebook.nbformat_minor < 5:  # such a notebook's cells have no ids
        del cell["id"]
    notebook.cells.insert(first, cell)


def _execute(source: Path, record: Record, cwd: Path, bar_to: IO[str] | None) -> nbformat.NotebookNode:
    chapter = nbformat.read(source, as_version=4)
    if code := FigureSettings(**record["figures"]).code():
        _insert_first_code(chapter, code)
    # The notebook's paths do not go to papermill: it would read braces in them as a template.
    return papermill.execute_notebook(
        chapter,
        None,
        record["parameters"],
        kernel_name="python3",
        language="python",
        progress_bar={"file": bar_to} if bar_to else False,
        cwd=str(cwd),
    )


def _cause(error: Exception, source: Path, cwd: Path, log: IO[bytes]) -> str:
    if isinstance(error, papermill.PapermillExecutionError):
        cause = f"{error.ename}: {error.evalue}"
        if _NOT_FOUND.search(cause):
            own = "" if source.parent == cwd else f", such as its own, {source.parent}"
            cause += f". The notebook ran in {cwd}; --cwd names another folder{own}"
        return cause
    if isinstance(error, DeadKernelError):
        return "the kernel died, perhaps for lack of memory"
    if str(error).startswith("Kernel d"):  # "died" or "didn't respond", as a plain RuntimeError
        log.seek(0)
        last_words = log.read().decode(errors="replace").strip().splitlines() or [str(error)]
        return f"the kernel could not start ({last_words[-1]})"
    return f"{type(error).__name__}: {error}"


def main(source: Path, folder: Path, cwd: Path, title: str, progress: bool) -> int:
    logging.disable(logging.ERROR)  # papermill logs each failure with its traceback
    record = json.loads((folder / "record.json").read_bytes())
    with tempfile.TemporaryFile() as log, _divert(1, log) as answer, _divert(2, log) as terminal:
        try:
            bar_to = terminal if progress and terminal.isatty() else None
            notebook = _execute(source, record, cwd, bar_to)
            nbformat.write(notebook, folder / f"{record['chapter']}.ipynb")
            text = page(notebook, title, record, folder)
            (folder / f"{record['chapter']}.html").write_text(text, encoding="utf-8")
        except Exception as error:
            print(_cause(error, source, cwd, log), file=answer)
            return 1
    return 0


if __name__ == "__main__":
    command, source, folder, cwd, title, progress = sys.argv[1:]
    threading.Thread(target=_follow, args=[int(command)], daemon=True).start()
    sys.exit(main(Path(source), Path(folder), Path(cwd), title, progress == "progress"))
