"""The flags that describe a user's table, and reading it with them."""

import inspect
import logging
import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from ..datasets import (
    EventCounts,
    Observations,
    Trial,
    read_counts,
    read_measurements,
    read_species,
    read_survival,
)
from ..datasets.layout import Layout
from ..datasets.names import listed
from ..datasets.reading import LOG
from .options import Command, single_option

if TYPE_CHECKING:
    import pandas

Data: TypeAlias = "pandas.DataFrame | EventCounts | Trial | Observations"
_READERS: dict[str, Callable[..., Data]] = {
    "species": read_species,
    "counts": read_counts,
    "survival": read_survival,
    "mixture": read_measurements,
}
#: Each flag's placeholder and its help.
_FLAGS = {
    "group": ("COLUMN", "The column that names the groups."),
    "species": ("COLUMN", "The column that names the species; repeat it for a genus and an epithet."),
    "count": ("COLUMN", "The counts; for survival or a mixture, the number that a row stands for."),
    "exposure": ("COLUMN", "The exposures, or one number for all."),
    "time": ("COLUMN", "The times."),
    "event": ("COLUMN", "The column that tells an event from censoring."),
    "event_value": ("CODE", "The code of an event; every other is censoring."),
    "value": ("COLUMN", "For a mixture, the measurements; repeat it for several."),
    "groups_in": ("rows|columns", "Which way a wide table lies."),
    "where": ("COLUMN=TEXT", "Keep only such rows; or with !=, leave them out."),
    "ignore": ("COLUMN", "Pass over a column. An empty name vouches for the rest of the table."),
    "header": ("N|none", "The row of names, from 0 and without blank lines. [default: below any titles]"),
    "sheet": ("NAME", "Of a workbook; or its number, from 0."),
    "encoding": ("NAME", "Of a text file, such as cp1252. [default: utf-8]"),
    "decimal": ("MARK", "The decimal mark."),
    "thousands": ("MARK", "The mark for thousands."),
}
_REPEATABLE = "value", "species", "event_value", "where", "ignore"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def column_options(command: Command) -> Command:
    command = click.option("--sum-rows", is_flag=True, help="For counts, add up each group's rows.")(command)
    for name, (metavar, help) in reversed(_FLAGS.items()):
        option = partial(click.option, multiple=True) if name in _REPEATABLE else single_option
        command = option(_flag(name), metavar=metavar, help=help)(command)
    return command


def _conditions(texts: tuple[str, ...]) -> dict[str, list[str]]:
    conditions = defaultdict(list)
    for text in texts:
        # A header may hold a = of its own, in brackets.
        condition = re.fullmatch(r"(?s)(.*?\)!?|[^=]+)=(.*)", text)
        if not condition:
            raise click.UsageError(f"--where takes COLUMN=TEXT or COLUMN!=TEXT, got {text!r}")
        conditions[condition[1].strip()].append(condition[2].strip())
    return dict(conditions)


def _header(text: str) -> int | None:
    if text.isdecimal():
        return int(text)
    if text.lower() != "none":
        raise click.UsageError(f"--header takes a number from 0, or none, got {text!r}")
    return None


def description(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Take the table's flags out of a command's options, as the keywords of a reader."""
    flags = {name: options.pop(name) for name in [*_FLAGS, "sum_rows"]}
    given = {name: value for name, value in flags.items() if value not in (None, (), False)}
    known = Layout.__optional_keys__.union(inspect.signature(_READERS[kind]).parameters)
    if foreign := given.keys() - known:
        raise click.UsageError(f"{_flag(min(foreign))} does not apply to {kind}")
    if "where" in given:
        given["where"] = _conditions(given["where"])
    if "header" in given:
        given["header"] = _header(given["header"])
    return given


def _groups(data: Data) -> list[str]:
    if isinstance(data, EventCounts):
        return list(data.groups)
    if isinstance(data, Trial | Observations):
        return sorted(set(data.group))
    return list(data.index)


def read(kind: str, file: Path, keywords: dict[str, Any]) -> Data:
    """The data, once the user has been told how they were read."""
    account = logging.StreamHandler()
    LOG.addHandler(account)
    LOG.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the account says the same
            data = _READERS[kind](file, **keywords)
    finally:
        LOG.removeHandler(account)
    click.echo(f"The groups are {listed(_groups(data))}.", err=True)
    return data
