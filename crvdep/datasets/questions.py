"""Where a file can be read in more than one way, the error gives the flags for each."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

_MOST_SHOWN = 12


class Reading(NamedTuple):
    flags: str
    meaning: str


def flag(name: str, *values: str) -> str:
    """Ready to paste into a shell, whatever the values hold."""
    return " ".join(
        f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}" for value in values
    )


def question(place: str, cause: str, readings: Sequence[Reading]) -> ValueError:
    if not readings:
        return ValueError(f"{place}: {cause}")
    shown = readings[:_MOST_SHOWN]
    width = min(max(len(reading.flags) for reading in shown), 40)
    lines = [f"  {flags:<{width}}  # {meaning}" if meaning else f"  {flags}" for flags, meaning in shown]
    if len(readings) > len(shown):
        lines.append(f"  or one of {len(readings) - len(shown):,} more")
    return ValueError(
        "\n".join([f"{place}: {cause}. Add one of these flags, or in Python its keyword:", *lines])
    )
