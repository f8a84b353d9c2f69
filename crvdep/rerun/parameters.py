"""Checking parameters against a chapter's own, before any kernel starts."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path

from ..core.arguments import UNIT, Range, one_of
from ..families import FAMILIES
from ..marginals.gamma import RATE, SIGMA
from ..measures.bounds import KEPT_MASS
from ..measures.index import DEFINITIONS
from ..models.base import GROUPS, TOTAL_MASS
from ..models.clayton import THETA
from ..models.compound import PHI
from . import RerunError
from .chapters import Chapter, suggestion
from .numerals import number
from .reading import Missing, Quoted, Typed, read_list

# A name means the same in every chapter, so its range is stated once.
REALS = {"phi": PHI, "phis": PHI, "z": UNIT, "a": TOTAL_MASS, "r": KEPT_MASS, "target": UNIT}
REALS |= {"theta": THETA, "sigma": SIGMA, "rate": RATE}
INTEGERS = {"d": GROUPS, "dims": GROUPS, "seed": Range(0, 2**128)}
CHOICES = {
    "definition": DEFINITIONS,
    "family": tuple(FAMILIES),
    "kind": ("species", "counts", "survival"),
}
_CHECKS: dict[str, Callable[..., object]] = {
    **{name: allowed.real for name, allowed in REALS.items()},
    **{name: allowed.integer for name, allowed in INTEGERS.items()},
    **{name: partial(one_of, options=options) for name, options in CHOICES.items()},
}
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_CONSTANTS = (
    dict.fromkeys(["None", "~", "null", "Null", "NULL"])
    | dict.fromkeys(["true", "True", "TRUE"], True)
    | dict.fromkeys(["false", "False", "FALSE"], False)
)
# With decimal commas and the values that are not finite, so that these are refused and do not become text.
_NUMERAL = re.compile(r"(?i)[-+−]?((\d+\.?\d*|\.\d+)(\s*,\s*[\d.]+)*(e[-+−]?\d+)?|nan|inf)")
_STRUCTURE = re.compile(r"""\[.*\]|\{.*:.*\}|"[^"]*"|'[^']*'""", re.DOTALL)


def _guess(name: str, typed: Typed) -> object:
    """What was typed, by its look alone, for a default such as None that names no kind."""
    if isinstance(typed, list):
        return [_guess(name, each) for each in typed]
    if isinstance(typed, dict):
        return {key: _guess(name, each) for key, each in typed.items()}
    if isinstance(typed, Quoted):
        return str(typed)
    if isinstance(typed, Missing):
        return None
    text = typed.strip()
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _STRUCTURE.fullmatch(text):
        return _guess(name, read_list(text, name))
    return number(name, text) if _NUMERAL.fullmatch(text) else typed


def _one_value(name: str, text: str, example: object) -> object:
    """The text as the same kind of thing as the example."""
    if isinstance(example, bool):
        word = text.strip().lower()
        if word not in _TRUTH:
            raise RerunError(f"{name} must be true or false, got {text!r}")
        return _TRUTH[word]
    if isinstance(example, int | float):
        return number(name, text)
    if isinstance(example, str):
        return str(text)
    return _guess(name, text)


def _convert(name: str, typed: Typed, default: object) -> object:
    """What was typed, as the same kind of thing as the default. One value may stand for a list."""
    if default in (None, ...) or isinstance(default, dict):
        return _guess(name, typed)
    if isinstance(typed, str) and typed.lstrip().startswith("[") and not isinstance(default, str):
        typed = read_list(typed, name)
    example = default
    if isinstance(default, list | tuple):
        example = default[0] if default else None
        if typed == []:
            raise RerunError(f"{name} must have at least one value, got an empty list")
        if isinstance(typed, list):
            return [_convert(name, each, example) for each in typed]
    if not isinstance(typed, str):
        raise RerunError(f"{name} takes one value, got {typed}; `crvdep sweep` runs several")
    return _one_value(name, typed, example)


def require_known(chapter: Chapter, names: Iterable[str]) -> None:
    for name in names:
        if name not in chapter.defaults:
            raise RerunError(
                f"{chapter.name} has no parameter {name!r}. {suggestion(name, chapter.defaults)}"
            )


def convert(chapter: Chapter, typed: Mapping[str, Typed]) -> dict[str, object]:
    """Typed values as Python values. Unknown names and unreadable values are errors."""
    require_known(chapter, typed)
    return {name: _convert(name, value, chapter.defaults[name]) for name, value in typed.items()}


def _in_range(name: str, value: object) -> object:
    if isinstance(value, list | tuple):
        return [_in_range(name, each) for each in value]
    checked = _CHECKS[name](name, value)
    return checked if isinstance(checked, int) else value  # a real number stays as it was typed


def _has_the_books_meaning(chapter: Chapter, name: str) -> bool:
    """In someone's own notebook a name may mean something else, as a default out of range shows."""
    if name not in _CHECKS:
        return False
    try:
        _in_range(name, chapter.defaults[name])
    except (TypeError, ValueError):
        return False
    return True


def _require_at_most(chapter: Chapter, name: str, value: object) -> None:
    most = chapter.limits[name]
    values = value if isinstance(value, list) else [value]
    for each in values:
        if isinstance(each, int | float) and each > most:
            raise RerunError(f"{name} can be at most {most} in {chapter.name}, got {each}")


def _require_file(file: object, cwd: Path) -> None:
    if not (isinstance(file, str) and os.path.isfile(cwd / file)):
        raise RerunError(f"there is no file {file!r} in {cwd.resolve()}; --cwd names another folder")


def complete(chapter: Chapter, values: Mapping[str, object], cwd: Path = Path()) -> dict[str, object]:
    """All the chapter's parameters, with these values checked for a run in the folder `cwd`."""
    parameters = {name: value for name, value in chapter.defaults.items() if value is not ...}
    parameters.update(values)
    for name, value in values.items():
        if not _has_the_books_meaning(chapter, name):
            continue
        if name in chapter.limits:
            _require_at_most(chapter, name, value)
        try:
            parameters[name] = _in_range(name, value)
        except (TypeError, ValueError) as error:
            raise RerunError(str(error)) from error
    if chapter.defaults.get("file") == "" and values.get("file"):  # empty stands for the bundled data
        _require_file(values["file"], cwd)
    return parameters
