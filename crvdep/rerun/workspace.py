"""Folders that are filled whole or not at all."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _numbered(name: str) -> Path:
    """The first of runs/NAME-1, runs/NAME-2, … that this process, and no other, manages to create."""
    Path("runs").mkdir(exist_ok=True)
    for k in itertools.count(1):
        folder = Path("runs", f"{name}-{k}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


@contextmanager
def destination(out: Path | None, name: str = "") -> Iterator[Path]:
    """An empty folder: `out`, or by default a new one in runs/.

    Folders that were made for it are removed again if nothing has been put in them.
    """
    real = Path(out or "runs").resolve()
    made = [path for path in (real, *real.parents) if not path.exists()]
    try:
        if out is None:
            real = _numbered(name)
            made.insert(0, real)
        real.mkdir(parents=True, exist_ok=True)
        if held := os.listdir(real):
            raise ValueError(f"{out} is not an empty folder, as it holds {held[0]}; name another with --out")
        yield real
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A scratch folder in `out`, whose content becomes that of `out` if the block ends without an error."""
    scratch = out.resolve() / ".unfinished-run"
    scratch.mkdir()  # only one process can, so this also claims the folder
    try:
        yield scratch
        for name in os.listdir(scratch):
            (scratch / name).rename(out / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
