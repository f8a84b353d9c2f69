"""The record of a run, from which it can be repeated."""

import hashlib
import json
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from .chapters import Chapter, Values
from .parameters import convert
from .reading import read_file

VERSION = 2
_PACKAGES = ("crvdep", "numpy", "scipy", "pot", "matplotlib", "papermill", "ipykernel")
#: What record.json holds.
Record = dict[str, Any]


def figure_settings(style: Any = None, width: Any = None) -> Values:
    """The keywords of `for_paper`, checked. A style file becomes its content, so a record needs no file."""
    if style is not None or width is not None:
        from ..reporting import paper  # Matplotlib takes a second to load

        style = paper.read_style(style)
        paper.settings(style, width)  # raises if either is invalid
    return {"style": style, "width": width}


def make_record(chapter: Chapter, parameters: Values, figures: Values) -> Record:
    versions = {name: metadata.version(name) for name in _PACKAGES}
    return {
        "record_version": VERSION,
        "chapter": chapter.name,
        "chapter_sha256": hashlib.sha256(chapter.path.read_bytes()).hexdigest(),
        "parameters": parameters,
        "seed": parameters.get("seed"),
        "figures": figures,
        "versions": {"python": platform.python_version(), **versions},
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


def read_run(chapter: Chapter, path: Path) -> tuple[Values, Values, list[str]]:
    """The values and figure settings in a YAML file or a record, and what has changed since a record."""
    content = path.read_bytes()
    if b'"record_version"' not in content:
        return convert(chapter, read_file(path)), {}, []
    try:
        record = json.loads(content)
        if record["record_version"] > VERSION:
            raise ValueError(f"{path} was written by a later crvdep; upgrade to read it")
        if record["chapter"] != chapter.name:
            raise ValueError(f"{path} records a run of {record['chapter']}, not of {chapter.name}")
        figures = {**record.get("figures", {})}  # version 1 has none
        return {**record["parameters"]}, figures, _changes(record, make_record(chapter, {}, {}))
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is a damaged record: {error!r}") from error


def read_results(folder: Path) -> dict[str, float]:
    """The headline numbers of a run, if it has any."""
    path = folder / "results.json"
    return json.loads(path.read_bytes()) if path.exists() else {}
