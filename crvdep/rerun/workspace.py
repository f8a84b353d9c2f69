"""Folders that are filled whole or not at all."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import RerunError

_UNFINISHED = ".unfinished-"


def _absent(folder: Path) -> list[Path]:
    """This folder and its parents, as far as they do not exist yet."""
    return [path for path in (folder, *folder.parents) if not os.path.lexists(path)]


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _numbered(name: str, undo: ExitStack) -> Path:
    """The first of runs/NAME-1, runs/NAME-2, … that this process, and no other, manages to create."""
    undo.callback(_remove_if_empty, _absent(Path("runs")))
    Path("runs").mkdir(exist_ok=True)
    for k in itertools.count(1):
        folder = Path("runs", f"{name}-{k}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    undo.callback(_remove_if_empty, [folder])
    return folder


def _require_unused(real: Path, as_typed: Path) -> None:
    if not real.exists() or (real.is_dir() and not any(real.iterdir())):
        return
    hidden = next(real.glob(f"{_UNFINISHED}*"), None) if real.is_dir() else None
    cause = f" (it holds {hidden.name}, from a run that is going on or was killed)" if hidden else ""
    raise RerunError(
        f"{as_typed} already exists and is not an empty folder{cause}; name another, or remove it"
    )


def _try_writing(folder: Path) -> None:
    # Not by tempfile, which on Windows tries name after name in a folder that it may not write to.
    probe = folder / f"{_UNFINISHED}{os.getpid()}"
    probe.mkdir()
    probe.rmdir()


def _named(out: Path, undo: ExitStack) -> Path:
    real = Path(os.path.realpath(out))
    if (
        ".." in out.parts and not out.exists() and real.exists()
    ):  # own/new/.. is own, though it does not exist
        out = real
    _require_unused(real, out)
    undo.callback(_remove_if_empty, _absent(real))
    real.mkdir(parents=True, exist_ok=True)
    _try_writing(real)
    return out if out.exists() else real


@contextmanager
def destination(out: Path | None, name: str) -> Iterator[Path]:
    """An empty folder that can be written to: `out`, or by default a new one in runs/.

    Folders that were made for it are removed again if nothing has been put in them.
    """
    with ExitStack() as undo:
        try:
            folder = _numbered(name, undo) if out is None else _named(out, undo)
        except OSError as error:
            raise RerunError(
                f"cannot write to {out or 'runs'} ({error.strerror}); name another folder with --out"
            ) from error
        yield folder


def _move_all(source: Path, target: Path) -> None:
    for item in list(source.iterdir()):
        item.rename(target / item.name)


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A scratch folder whose content becomes that of `out` if the block ends without an error."""
    out = out.resolve()
    # A folder that exists stays: it may be the user's working folder, and its parent may be read-only.
    within = out if out.exists() else out.parent
    with tempfile.TemporaryDirectory(dir=within, prefix=_UNFINISHED, ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "result")
        folder.mkdir()
        yield folder
        if not out.exists():
            folder.rename(out)
            return
        if any(not item.name.startswith(_UNFINISHED) for item in out.iterdir()):  # neither may be lost
            kept = folder.rename(Path(tempfile.mkdtemp(dir=out, prefix="also-"), "result"))
            raise RerunError(f"{out} was filled while this ran; this result is in {kept}")
        try:
            _move_all(folder, out)
        except KeyboardInterrupt:  # finish first, so that no half of a result is left
            _move_all(folder, out)
            raise
