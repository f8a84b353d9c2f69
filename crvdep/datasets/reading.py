"""The one path of every reader: the table, the roles of its columns, and an account of what was read."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ..posterior.fitting.limits import MOST_OBSERVATIONS
from .grid import File
from .guards import guard, refuse_headings, unnamed_numbers
from .layout import Layout, read_sheet
from .names import Names
from .roles import assign_given
from .sheet import Sheet

#: It gets the account, which the command prints.
LOG = logging.getLogger(__package__)


@contextmanager
def reading(
    path: File, layout: Layout, given: Mapping[str, Names | None], most_rows: int = MOST_OBSERVATIONS
) -> Iterator[Sheet]:
    """`given` has each role, with the columns that the user named for it."""
    table = read_sheet(path, most_rows, **layout)
    assign_given(table, given)
    refuse_headings(table)
    guard(table, unnamed_numbers)
    yield table
    LOG.info(table.account(given))
