"""CSV files that a spreadsheet opens as they were meant."""

import csv
from collections.abc import Iterable
from pathlib import Path

#: The environment variable that names the folder for a chapter's figures, data and results.
EXPORT = "CRVDEP_EXPORT"


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for row in rows:
            writer.writerow(map(_inert, row))
