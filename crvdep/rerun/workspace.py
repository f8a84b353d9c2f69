"""Folders that are filled whole or not at all."""

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from . import RerunError

_UNFINISHED = ".unfinished-run"  # only one process can create it, so it also claims the folder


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
def destination(out: Path | None, name: str) -> Iterator[Path]:
    """An empty folder: `out`, or by default a new one in runs/.

    Folders that were made for it are removed again if nothing has been put in them.
    """
    real = Path(os.path.realpath(out or "runs"))
    made = [path for path in (real, *real.parents) if not os.path.exists(path)]
    try:
        try:
            if out is None:
                out = _numbered(name)
                made.insert(0, out)
            elif real.is_file() or any(real.glob("*")):
                cause = f" (it holds {_UNFINISHED}, from a run that is going on or was killed)"
                cause = cause if (real / _UNFINISHED).exists() else ""
                raise RerunError(
                    f"{out} already exists and is not an empty folder{cause}; name another, or remove it"
                )
            real.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RerunError(
                f"cannot write to {out or 'runs'} ({error.strerror}); name another folder with --out"
            ) from error
        yield out if out.exists() else real  # new/../own does not exist, though it leads to own
    finally:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


def _move_up(scratch: Path) -> None:
    for item in list(scratch.iterdir()):
        item.rename(scratch.parent / item.name)


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A scratch folder in `out`, whose content becomes that of `out` if the block ends without an error."""
    scratch = out.resolve() / _UNFINISHED
    scratch.mkdir()
    try:
        yield scratch
        try:
            _move_up(scratch)
        finally:
            _move_up(scratch)  # after an interruption, so that no half of a result is left
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
