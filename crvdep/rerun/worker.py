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

from .chapters import find_chapter
from .page import page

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


def _execute(source: Path, cwd: Path, folder: Path, bar: dict[str, object]) -> None:
    record = json.loads((folder / "record.json").read_bytes())
    notebook = nbformat.v4.upgrade(nbformat.read(source, as_version=4))  # so that every cell has an id
    if any(record["figures"].values()):  # in a cell, so that the notebook repeats its look by itself
        code = "from crvdep.reporting import for_paper\n\nfor_paper(style={style!r}, width={width!r})"
        first = [cell.cell_type for cell in notebook.cells].index("code")
        notebook.cells.insert(first, nbformat.v4.new_code_cell(code.format(**record["figures"])))
    # The notebook's paths do not go to papermill: it would read braces in them as a template.
    notebook = papermill.execute_notebook(
        notebook,
        None,
        record["parameters"],
        kernel_name="python3",
        language="python",
        progress_bar=bar,
        cwd=cwd,
    )
    nbformat.write(notebook, folder / f"{source.stem}.ipynb")
    html = page(notebook, find_chapter(str(source)).title, record, folder)
    (folder / f"{source.stem}.html").write_text(html, encoding="utf-8")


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


def main(command: str, progress: str, *paths: str) -> None:
    source, cwd, folder = map(Path, paths)
    threading.Thread(target=_follow, args=[int(command)], daemon=True).start()
    logging.disable(logging.ERROR)  # papermill logs each failure with its traceback
    with tempfile.TemporaryFile() as log, _divert(1, log) as answer, _divert(2, log) as terminal:
        try:
            _execute(
                source, cwd, folder, {"file": terminal, "disable": progress != "bar" or not terminal.isatty()}
            )
        except Exception as error:
            print(_cause(error, source, cwd, log), file=answer)
            sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
