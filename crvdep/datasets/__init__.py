"""The book's data, and tables as spreadsheets keep them.

A file becomes rows of text (`grid`), and the table among them (`layout`) becomes a `Sheet`. The reader for
each kind of data gives the columns their `roles`, and reads their `cells`. It never chooses between two
readings: its error gives the flags for each (`questions`).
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
