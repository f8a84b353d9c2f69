"""The flags that describe a user's table, and reading it with them."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ..datasets.counts import counts_in
from ..datasets.layout import read_sheet
from ..datasets.names import listed
from ..datasets.species import species_in
from ..datasets.survival import survival_in

Command = TypeVar("Command", bound=Callable[..., Any])
#: For each kind of data, its reader and the flags that are its own.
_READERS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "species": (species_in, ("group", "species", "count", "groups_in")),
    "counts": (counts_in, ("group", "count", "exposure")),
    "survival": (survival_in, ("time", "event", "group", "count", "event_value")),
}
_LAYOUT = "where", "ignore", "header", "sheet", "encoding", "decimal", "thousands"
_FLAGS = {
    "group": ("COLUMN", "The column that names the groups."),
    "species": ("COLUMN", "The column that names the species; repeat it for a genus and an epithet."),
    "count": ("COLUMN", "The counts; for survival, the number of subjects that a row stands for."),
    "exposure": ("COLUMN", "The exposures, or one number for all."),
    "time": ("COLUMN", "The times."),
    "event": ("COLUMN", "The column that tells an event from censoring."),
    "event_value": ("CODE", "The code of an event; every other is censoring."),
    "groups_in": ("rows|columns", "Which way a table of species lies."),
    "where": ("COLUMN=TEXT", "Keep only such rows; or with !=, leave them out."),
    "ignore": ("COLUMN", "Pass over a column. An empty name vouches for the rest of the table."),
    "header": ("N|none", "The row of names, from 0 and without blank lines. [default: below any titles]"),
    "sheet": ("NAME", "Of a workbook; or its number, from 0."),
    "encoding": ("NAME", "Of a text file, such as cp1252. [default: utf-8]"),
    "decimal": ("MARK", "The decimal mark."),
    "thousands": ("MARK", "The mark for thousands."),
}
_REPEATABLE = "species", "event_value", "where", "ignore"


def column_options(command: Command) -> Command:
    for name, (metavar, help) in reversed(_FLAGS.items()):
        command = click.option(f"--{name.replace('_', '-')}", metavar=metavar, multiple=True, help=help)(
            command
        )
    return command


def _conditions(texts: tuple[str, ...]) -> dict[str, list[str]]:
    conditions = defaultdict(list)
    for text in texts:
        # A header may hold a = of its own, in brackets.
        start = max(text.find(")="), text.find(")!="), 0)
        place = text.find("=", start)
        if place < 1:
            raise click.UsageError(f"--where takes COLUMN=TEXT or COLUMN!=TEXT, got {text!r}")
        conditions[text[:place].strip()].append(text[place + 1 :].strip())
    return dict(conditions)


def _header(text: str) -> int | None:
    if text.lower() == "none":
        return None
    if not text.isdecimal():
        raise click.UsageError(f"--header takes a number from 0, or none, got {text!r}")
    return int(text)


def description(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Take the table's flags out of a command's options, as the keywords of a reader."""
    given = {name: values for name in _FLAGS if (values := options.pop(name))}
    keywords: dict[str, Any] = {}
    for name, values in given.items():
        flag = f"--{name.replace('_', '-')}"
        if name not in (*_LAYOUT, *_READERS[kind][1]):
            raise click.UsageError(f"{flag} does not apply to {kind}")
        if len(values) > 1 and name not in _REPEATABLE:
            raise click.UsageError(f"{flag} is given twice")
        keywords[name] = values if name in _REPEATABLE else values[0]
    if "where" in keywords:
        keywords["where"] = _conditions(keywords["where"])
    if "header" in keywords:
        keywords["header"] = _header(keywords["header"])
    return keywords


def read(kind: str, file: Path, keywords: dict[str, Any]) -> Any:
    """The data, once the user has been told how they were read."""
    sheet = read_sheet(file, **{name: value for name, value in keywords.items() if name in _LAYOUT})
    data = _READERS[kind][0](
        sheet, **{name: value for name, value in keywords.items() if name not in _LAYOUT}
    )
    groups = data.index if kind == "species" else data.groups if kind == "counts" else sorted(set(data.group))
    click.echo("\n".join([*sheet.account(), f"The groups are {listed(list(groups))}."]), err=True)
    return data
