"""The book's data, and tables as spreadsheets keep them."""

from .bundled import leukaemia, pumps, trees
from .counts import EventCounts, read_counts
from .species import read_species
from .survival import Trial, read_survival

__all__ = [
    "EventCounts",
    "Trial",
    "leukaemia",
    "pumps",
    "read_counts",
    "read_species",
    "read_survival",
    "trees",
]
