"""Checking parameters against a chapter's own, before any kernel starts."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path

import yaml

from ..core.arguments import UNIT, Range, one_of
from ..families import FAMILIES
from ..marginals.gamma import RATE, SIGMA
from ..measures.bounds import KEPT_MASS
from ..measures.index import DEFINITIONS
from ..models.base import GROUPS, TOTAL_MASSES
from ..models.clayton import THETA
from ..models.compound import PHI
from .chapters import Chapter, Values
from .reading import read_file, read_value

# A name means the same in every chapter, so its range is stated once.
REALS = {"phi": PHI, "phis": PHI, "z": UNIT, "a": TOTAL_MASSES, "r": KEPT_MASS, "target": UNIT}
REALS |= {"theta": THETA, "sigma": SIGMA, "rate": RATE}
INTEGERS = {"d": GROUPS, "dims": GROUPS, "seed": Range(0, 2**128)}
CHOICES = {
    "definition": DEFINITIONS,
    "family": tuple(FAMILIES),
    "kind": ("species", "counts", "survival"),
}
MOST_POINTS = 1000  # hours of running; more is probably a mistake in the grid


def convert(chapter: Chapter, typed: Mapping[str, str | yaml.Node]) -> Values:
    """Typed values as Python values. Unknown names and unreadable values are errors."""
    try:
        return {name: read_value(name, value, chapter.default(name)) for name, value in typed.items()}
    except RecursionError:
        raise ValueError("a list holds itself, or lists are nested too deeply") from None


def read_combinations(chapter: Chapter, path: Path) -> list[Values]:
    """Every combination of the values that a YAML file lists for each parameter."""
    pairs = read_file(path)
    axes = [node.value if isinstance(node, yaml.SequenceNode) else [node] for node in pairs.values()]
    count = math.prod(map(len, axes))
    if not 0 < count <= MOST_POINTS:
        raise ValueError(
            f"{path} makes {count} points; a sweep takes 1 to {MOST_POINTS}, from lines like 'phi: [1, 2]'"
        )
    return [convert(chapter, dict(zip(pairs, point, strict=True))) for point in itertools.product(*axes)]


def _checked(chapter: Chapter, name: str, value: object) -> object:
    if isinstance(value, list | tuple):
        return [_checked(chapter, name, each) for each in value]
    if name in CHOICES:
        return one_of(name, value, CHOICES[name])
    number = INTEGERS[name].integer(name, value) if name in INTEGERS else REALS[name].real(name, value)
    if number > chapter.limits.get(name, number):
        raise ValueError(f"{name} can be at most {chapter.limits[name]} in {chapter.name}, got {value}")
    return number if name in INTEGERS else value  # a real number stays as it was typed


def complete(chapter: Chapter, values: Values, cwd: Path = Path()) -> Values:
    """All the chapter's parameters, with these values checked for a run in the folder `cwd`."""
    parameters = {name: value for name, value in chapter.defaults.items() if value is not ...} | values
    for name, value in values.items():
        default = chapter.default(name)
        if name == "file" and default == "" and value and not (cwd / value).is_file():
            raise ValueError(f"there is no file {value!r} in {cwd.resolve()}; --cwd names another folder")
        try:
            _checked(chapter, name, default)
        except (KeyError, TypeError, ValueError):  # the name is not the book's, or here means something else
            continue
        parameters[name] = _checked(chapter, name, value)
    return parameters
