"""Where a file can be read in more than one way, the error gives the flags for each."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

_MOST_SHOWN = 12  # readings, so that the cause stays on the screen
_WIDEST_FLAGS = 40  # characters, so that one long name does not push every meaning to the right


class Reading(NamedTuple):
    """One way to read a file, with the flags that choose it."""

    flags: str
    meaning: str


def flag(name: str, *values: str) -> str:
    """Ready to paste into a shell, whatever the values hold."""
    flags = []
    for value in values:
        joint = "=" if value.startswith("-") else " "
        flags.append(f"--{name}{joint}{shlex.quote(value)}")
    return " ".join(flags)


def as_it_stands(meaning: str) -> Reading:
    """To ignore the column with no name says that the rest of the table is to be taken as it stands."""
    return Reading(flag("ignore", ""), meaning)


def question(place: str, cause: str, readings: Sequence[Reading]) -> ValueError:
    if not readings:
        return ValueError(f"{place}: {cause}")
    shown = readings[:_MOST_SHOWN]
    longest = max(len(reading.flags) for reading in shown)
    width = min(longest, _WIDEST_FLAGS)
    lines = [f"{place}: {cause}. Add one of these flags, or in Python its keyword:"]
    for flags, meaning in shown:
        lines.append(f"  {flags:<{width}}  # {meaning}" if meaning else f"  {flags}")
    if len(readings) > len(shown):
        lines.append(f"  or one of {len(readings) - len(shown):,} more")
    return ValueError("\n".join(lines))
