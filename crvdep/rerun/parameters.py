"""Checking parameters against a chapter's own, before any kernel starts."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ..core.arguments import UNIT, Range, one_of
from ..families import FAMILIES
from ..measures.bounds import KEPT_MASS
from ..measures.index import DEFINITIONS
from ..models.base import GROUPS, TOTAL_MASS
from ..models.compound import PHI
from . import RerunError
from .chapters import Chapter, suggestion
from .numerals import number
from .reading import Missing, Quoted, read_list

# A name means the same in every chapter, so its range is stated once.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "phi": PHI.real,
    "phis": PHI.real,
    "z": UNIT.real,
    "a": TOTAL_MASS.real,
    "r": KEPT_MASS.real,
    "d": GROUPS.integer,
    "dims": GROUPS.integer,
    "seed": Range(0, 2**128).integer,
    "target": UNIT.real,
    "definition": partial(one_of, options=DEFINITIONS),
    "family": partial(one_of, options=tuple(FAMILIES)),
    "kind": partial(one_of, options=("species", "counts", "survival")),
}
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_WORDS = {"None": None, "~": None} | {
    case(word): value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for case in (str.lower, str.title, str.upper)
}
# With decimal commas and the values that are not finite, so that these are refused and do not become text.
_NUMERAL = re.compile(r"(?i)[-+−]?((\d+\.?\d*|\.\d+)(\s*,\s*[\d.]+)*(e[-+−]?\d+)?|nan|inf)")
_STRUCTURE = re.compile(r"""\[.*\]|\{.*:.*\}|"[^"]*"|'[^']*'""", re.DOTALL)


def _guess(name: str, typed: Any) -> Any:
    """What was typed, by its look alone, for a default such as None that names no kind."""
    if isinstance(typed, list):
        return [_guess(name, each) for each in typed]
    if isinstance(typed, dict):
        return {key: _guess(name, each) for key, each in typed.items()}
    if isinstance(typed, Quoted):
        return str(typed)
    if isinstance(typed, Missing):
        return None
    if (text := typed.strip()) in _WORDS:
        return _WORDS[text]
    if _STRUCTURE.fullmatch(text):
        return _guess(name, read_list(text, name))
    return number(name, text) if _NUMERAL.fullmatch(text) else typed


def _convert(name: str, typed: Any, default: Any) -> Any:
    """What was typed, as the same kind of thing as the default."""
    if default in (None, ...) or isinstance(default, dict):
        return _guess(name, typed)
    several = isinstance(default, list | tuple)
    if isinstance(typed, str) and typed.lstrip().startswith("[") and not isinstance(default, str):
        typed = read_list(typed, name)
    item = next(iter(default), None) if several else default
    if isinstance(typed, list) and several:
        if not typed:
            raise RerunError(f"{name} must have at least one value, got an empty list")
        return [_convert(name, each, item) for each in typed]
    if not isinstance(typed, str):
        raise RerunError(f"{name} takes one value, got {typed}; `crvdep sweep` runs several")
    if isinstance(item, bool):
        if typed.strip().lower() not in _TRUTH:
            raise RerunError(f"{name} must be true or false, got {typed!r}")
        return _TRUTH[typed.strip().lower()]
    if isinstance(item, int | float):
        return number(name, typed)
    return str(typed) if isinstance(item, str) else _guess(name, typed)


def require_known(chapter: Chapter, names: Iterable[str]) -> None:
    for name in names:
        if name not in chapter.defaults:
            raise RerunError(
                f"{chapter.name} has no parameter {name!r}. {suggestion(name, chapter.defaults)}"
            )


def convert(chapter: Chapter, typed: dict[str, Any]) -> dict[str, Any]:
    """Typed values as Python values. Unknown names and unreadable values are errors."""
    require_known(chapter, typed)
    return {name: _convert(name, value, chapter.defaults[name]) for name, value in typed.items()}


def _in_range(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_in_range(name, each) for each in value]
    checked = _CHECKS[name](name, value)
    return checked if isinstance(checked, int) else value


def _require_at_most(chapter: Chapter, name: str, value: Any) -> None:
    most = chapter.limits[name]
    for each in value if isinstance(value, list) else [value]:
        if isinstance(each, int | float) and each > most:
            raise RerunError(f"{name} can be at most {most} in {chapter.name}, got {each}")


def _require_file(file: Any, cwd: Path) -> None:
    if not (isinstance(file, str) and os.path.isfile(cwd / file)):
        raise RerunError(f"there is no file {file!r} in {cwd.resolve()}; --cwd names another folder")


def complete(chapter: Chapter, values: dict[str, Any], cwd: Path = Path()) -> dict[str, Any]:
    """All the chapter's parameters, with these values checked for a run in the folder `cwd`."""
    parameters = {name: value for name, value in chapter.defaults.items() if value is not ...} | values
    for name in (name for name in values if name in _CHECKS):
        try:
            _in_range(name, chapter.defaults[name])
        except (TypeError, ValueError):
            continue  # someone's own notebook, in which the name means something else
        if name in chapter.limits:
            _require_at_most(chapter, name, values[name])
        try:
            parameters[name] = _in_range(name, values[name])
        except (TypeError, ValueError) as error:
            raise RerunError(str(error)) from error
    if chapter.defaults.get("file") == "" and values.get("file"):  # empty stands for the bundled data
        _require_file(values["file"], cwd)
    return parameters
