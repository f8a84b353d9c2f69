"""What a table of species holds, whether it is wide or long."""

from typing import NamedTuple

from ..core.arrays import Array
from ..posterior.fitting.limits import MOST_GROUPS, MOST_SPECIES
from .sheet import Sheet


class Abundances(NamedTuple):
    groups: list[str]
    species: list[str]
    counts: Array
    #: The columns of text, each from a group to its cell.
    labels: dict[str, dict[str, str]]


def require_size(sheet: Sheet, groups: int, species: int) -> None:
    """Before any counts are read."""
    sheet.limit("groups", groups, MOST_GROUPS)
    sheet.limit("species", species, MOST_SPECIES)
