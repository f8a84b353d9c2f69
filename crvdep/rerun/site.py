"""Building the book, away from its sources."""

import shutil
import tempfile
from pathlib import Path
from threading import Event

from . import RerunError
from .chapters import book_root
from .children import run_module
from .workspace import staged


def build(out: Path) -> None:
    """Execute every chapter, with warnings as errors, and leave the site in `out`."""
    root = book_root()
    with (
        staged(out) as folder,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
    ):
        shutil.copytree(root / "book", Path(scratch, "book"), copy_function=shutil.copyfile)
        for name in ("_config.yml", "_toc.yml"):
            shutil.copyfile(root / name, Path(scratch, name))
        command = ["crvdep.rerun.site", "build", scratch, "--warningiserror", "--nitpick", "--keep-going"]
        code, _ = run_module(command, {}, Event())
        if code:
            raise RerunError("the book did not build; the lines above name the chapter and the cause")
        shutil.copytree(Path(scratch, "_build", "html"), folder, dirs_exist_ok=True)


if __name__ == "__main__":
    from jupyter_book.cli.main import main  # it has no `python -m` of its own, and may not be on the PATH

    main()
