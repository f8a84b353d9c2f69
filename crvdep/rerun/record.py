"""The record of a run, from which it can be repeated."""

import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from . import RerunError
from .chapters import Chapter
from .parameters import convert
from .reading import read_file

VERSION = 2
_PACKAGES = ("crvdep", "numpy", "scipy", "pot", "matplotlib", "papermill", "ipykernel")
#: What record.json holds.
Record = dict[str, Any]


class FigureSettings(NamedTuple):
    """A style file is held by its settings, so that a record repeats a run without the file."""

    style: str | dict[str, str] | None = None
    width: str | None = None

    def changed(self, style: str | None, width: str | None) -> "FigureSettings":
        """These settings with what was typed at the prompt, checked."""
        if all(setting is None for setting in (style, width, *self)):
            return self
        from ..reporting import paper  # Matplotlib takes a second to load

        try:
            new = FigureSettings(
                self.style if style is None else paper.read_style(style),
                self.width if width is None else width,
            )
            if new.width is not None:
                paper.millimetres(new.width)
            if new.style is not None:
                paper.settings(new.style)
        except (ValueError, TypeError) as error:
            raise RerunError(str(error)) from error
        return new


def make_record(chapter: Chapter, parameters: dict[str, object], figures: FigureSettings) -> Record:
    return {
        "record_version": VERSION,
        "chapter": chapter.name,
        "chapter_sha256": hashlib.sha256(chapter.path.read_bytes()).hexdigest(),
        "parameters": parameters,
        "seed": parameters.get("seed"),
        "figures": figures._asdict(),
        "versions": {"python": platform.python_version()}
        | {name: metadata.version(name) for name in _PACKAGES},
    }


def _changes(then: Record, now: Record) -> list[str]:
    notes = [
        f"the record used {name} {version}, and this is {now['versions'].get(name)}"
        for name, version in then["versions"].items()
        if version != now["versions"].get(name)
    ]
    if then["chapter_sha256"] != now["chapter_sha256"]:
        notes.append("the chapter has changed since the record was made")
    return notes


def read_run(chapter: Chapter, path: Path) -> tuple[dict[str, object], FigureSettings, list[str]]:
    """The values and figure settings in a YAML file or a record, and what has changed since a record."""
    content = path.read_bytes()
    if b'"record_version"' not in content:
        return convert(chapter, read_file(path)), FigureSettings(), []
    try:
        record = json.loads(content)
        if record["record_version"] > VERSION:
            raise RerunError(f"{path} was written by a later crvdep; upgrade to read it")
        if record["chapter"] != chapter.name:
            raise RerunError(f"{path} records a run of {record['chapter']}, not of {chapter.name}")
        values = dict(record["parameters"])
        figures = FigureSettings(**record.get("figures", {}))  # version 1 has none
        return values, figures, _changes(record, make_record(chapter, values, figures))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RerunError(f"{path} is a damaged record: {error!r}") from error


def read_results(folder: Path) -> dict[str, float]:
    """The headline numbers of a run, if it has any."""
    path = folder / "results.json"
    return json.loads(path.read_bytes()) if path.exists() else {}
