"""Checking parameters against a chapter's own, before any kernel starts."""

import os
from collections.abc import Mapping
from pathlib import Path

import yaml

from ..core.arguments import UNIT, Range, one_of
from ..families import FAMILIES
from ..marginals.gamma import RATE, SIGMA
from ..measures.bounds import KEPT_MASS
from ..measures.index import DEFINITIONS
from ..models.base import GROUPS, TOTAL_MASS
from ..models.clayton import THETA
from ..models.compound import PHI
from . import RerunError
from .chapters import Chapter
from .reading import read_value

# A name means the same in every chapter, so its range is stated once.
REALS = {"phi": PHI, "phis": PHI, "z": UNIT, "a": TOTAL_MASS, "r": KEPT_MASS, "target": UNIT}
REALS |= {"theta": THETA, "sigma": SIGMA, "rate": RATE}
INTEGERS = {"d": GROUPS, "dims": GROUPS, "seed": Range(0, 2**128)}
CHOICES = {
    "definition": DEFINITIONS,
    "family": tuple(FAMILIES),
    "kind": ("species", "counts", "survival"),
}


def convert(chapter: Chapter, typed: Mapping[str, str | yaml.Node]) -> dict[str, object]:
    """Typed values as Python values. Unknown names and unreadable values are errors."""
    try:
        return {name: read_value(name, value, chapter.default(name)) for name, value in typed.items()}
    except RecursionError:
        raise RerunError("a list holds itself, or lists are nested too deeply") from None


def _checked(chapter: Chapter, name: str, value: object) -> object:
    if isinstance(value, list | tuple):
        return [_checked(chapter, name, each) for each in value]
    if name in CHOICES:
        return one_of(name, value, CHOICES[name])
    number = INTEGERS[name].integer(name, value) if name in INTEGERS else REALS[name].real(name, value)
    if number > chapter.limits.get(name, number):
        raise ValueError(f"{name} can be at most {chapter.limits[name]} in {chapter.name}, got {value}")
    return number if name in INTEGERS else value  # a real number stays as it was typed


def complete(chapter: Chapter, values: Mapping[str, object], cwd: Path = Path()) -> dict[str, object]:
    """All the chapter's parameters, with these values checked for a run in the folder `cwd`."""
    parameters = {name: value for name, value in chapter.defaults.items() if value is not ...}
    parameters.update(values)
    for name, value in values.items():
        try:
            _checked(chapter, name, chapter.default(name))
        except (KeyError, TypeError, ValueError):  # the name is not the book's, or here means something else
            continue
        try:
            parameters[name] = _checked(chapter, name, value)
        except (TypeError, ValueError) as error:
            raise RerunError(str(error)) from error
    file = values.get("file")
    if (
        file and chapter.default("file") == "" and not os.path.isfile(cwd / str(file))
    ):  # "" is the bundled data
        raise RerunError(f"there is no file {file!r} in {cwd.resolve()}; --cwd names another folder")
    return parameters
