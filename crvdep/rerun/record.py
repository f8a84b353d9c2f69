"""The record of a run, from which it can be repeated."""

import hashlib
import json
import platform
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from . import RerunError
from .chapters import Chapter
from .figure_settings import FigureSettings
from .parameters import convert, require_known
from .reading import read_file

VERSION = 2
_PACKAGES = ("crvdep", "numpy", "scipy", "pot", "matplotlib", "papermill", "ipykernel")


def make_record(chapter: Chapter, parameters: dict[str, Any], look: FigureSettings) -> dict[str, Any]:
    return {
        "record_version": VERSION,
        "chapter": chapter.name,
        "chapter_sha256": hashlib.sha256(chapter.path.read_bytes()).hexdigest(),
        "parameters": parameters,
        "seed": parameters.get("seed"),
        "figures": asdict(look),
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in _PACKAGES},
    }


def _migrated(record: dict[str, Any]) -> dict[str, Any]:
    """A record of any earlier version, in today's form."""
    if record["record_version"] == 1:  # its figures were the book's
        record = record | {"record_version": 2, "figures": {"style": None, "width": None}}
    return record


def read_run(chapter: Chapter, path: Path) -> tuple[dict[str, Any], FigureSettings, list[str]]:
    """The values and look in a YAML file or a record, and how this run will differ from a recorded one."""
    content = path.read_bytes()
    if b'"record_version"' not in content:
        return convert(chapter, read_file(path)), FigureSettings(), []
    now = make_record(chapter, {}, FigureSettings())
    try:
        record = _migrated(json.loads(content))
        if record["record_version"] > VERSION:
            raise RerunError(f"{path} was written by a later crvdep; upgrade to read it")
        if record["chapter"] != chapter.name:
            raise RerunError(f"{path} records a run of {record['chapter']}, not of {chapter.name}")
        values, look = dict(record["parameters"]), FigureSettings(**record["figures"])
        notes = [
            f"the record used {name} {then}, and this is {now['versions'].get(name)}"
            for name, then in record["versions"].items()
            if then != now["versions"].get(name)
        ]
        if record["chapter_sha256"] != now["chapter_sha256"]:
            notes.append("the chapter has changed since the record was made")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RerunError(f"{path} is a damaged record: {error!r}") from error
    require_known(chapter, values)
    return values, look, notes


def read_parameters(chapter: Chapter, path: Path) -> tuple[dict[str, Any], list[str]]:
    """As `read_run`, without the look."""
    values, _, notes = read_run(chapter, path)
    return values, notes
