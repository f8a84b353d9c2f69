"""Building the book, away from its sources."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from .chapters import book_root
from .children import result_of, started


def build(out: Path) -> None:
    """Execute every chapter, with warnings as errors, and leave the site in `out`."""
    root = book_root()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        source = Path(scratch, "source")
        shutil.copytree(root / "book", source / "book", copy_function=shutil.copyfile)
        for name in ("_config.yml", "_toc.yml"):
            shutil.copyfile(root / name, source / name)
        command = [
            sys.executable,
            "-P",
            "-m",
            __name__,
            "build",
            str(source),
            "-W",
            "--nitpick",
            "--keep-going",
        ]
        env = os.environ | {"TMPDIR": scratch, "PYTHONUTF8": "1"}
        # In a session of its own it misses Ctrl-C, so only this process acts on that.
        with started([partial(subprocess.call, command, env=env, start_new_session=True)]) as (building,):
            if result_of(building):
                raise ValueError("the book did not build; the lines above name the chapter and the cause")
        shutil.copytree(source / "_build/html", out, dirs_exist_ok=True)


if __name__ == "__main__":
    from jupyter_book.cli.main import main  # it has no `python -m` of its own, and may not be on the PATH

    main()
