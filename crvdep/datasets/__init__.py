"""The book's data, and tables as spreadsheets keep them.

A file becomes a `grid` of text, in which `layout` finds the table, a `sheet`. Each kind of data declares
the `roles` of its columns, reads their `cells`, and has `guards` look at the other columns. A reader never
chooses between two readings: its error gives the flags for each (`questions`).
"""

from .bundled import leukaemia, penguins, pumps, trees
from .counts import EventCounts, read_counts
from .measurements import Observations, read_measurements
from .species import read_species
from .survival import Trial, read_survival

__all__ = [
    "EventCounts",
    "Observations",
    "Trial",
    "leukaemia",
    "penguins",
    "pumps",
    "read_counts",
    "read_measurements",
    "read_species",
    "read_survival",
    "trees",
]
