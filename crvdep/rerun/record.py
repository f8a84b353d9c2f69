"""The record of a run, from which it can be repeated."""

import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import TypedDict

from . import RerunError
from .chapters import Chapter
from .figure_settings import FigureSettings
from .parameters import convert, require_known
from .reading import read_file

VERSION = 2
_PACKAGES = ("crvdep", "numpy", "scipy", "pot", "matplotlib", "papermill", "ipykernel")


class FigureFields(TypedDict):
    style: str | dict[str, str] | None
    width: str | None


class Record(TypedDict):
    """What record.json holds."""

    record_version: int
    chapter: str
    chapter_sha256: str
    parameters: dict[str, object]
    seed: object
    figures: FigureFields
    versions: dict[str, str]


def _sha256(chapter: Chapter) -> str:
    return hashlib.sha256(chapter.path.read_bytes()).hexdigest()


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _PACKAGES}


def make_record(chapter: Chapter, parameters: dict[str, object], figures: FigureSettings) -> Record:
    return {
        "record_version": VERSION,
        "chapter": chapter.name,
        "chapter_sha256": _sha256(chapter),
        "parameters": parameters,
        "seed": parameters.get("seed"),
        "figures": {"style": figures.style, "width": figures.width},
        "versions": _versions(),
    }


def _migrated(record: Record) -> Record:
    """A record of any earlier version, in the current form."""
    if record["record_version"] == 1:  # its figures were the book's
        return {**record, "record_version": 2, "figures": {"style": None, "width": None}}
    return record


def _changes_since(record: Record, chapter: Chapter) -> list[str]:
    installed = _versions()
    notes = [
        f"the record used {name} {recorded}, and this is {installed.get(name)}"
        for name, recorded in record["versions"].items()
        if recorded != installed.get(name)
    ]
    if record["chapter_sha256"] != _sha256(chapter):
        notes.append("the chapter has changed since the record was made")
    return notes


def read_run(chapter: Chapter, path: Path) -> tuple[dict[str, object], FigureSettings, list[str]]:
    """The values and figure settings in a YAML file or a record, and what has changed since a record."""
    content = path.read_bytes()
    if b'"record_version"' not in content:
        return convert(chapter, read_file(path)), FigureSettings(), []
    try:
        record = _migrated(json.loads(content))
        if record["record_version"] > VERSION:
            raise RerunError(f"{path} was written by a later crvdep; upgrade to read it")
        if record["chapter"] != chapter.name:
            raise RerunError(f"{path} records a run of {record['chapter']}, not of {chapter.name}")
        values = dict(record["parameters"])
        figures = FigureSettings(**record["figures"])
        notes = _changes_since(record, chapter)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RerunError(f"{path} is a damaged record: {error!r}") from error
    require_known(chapter, values)
    return values, figures, notes
