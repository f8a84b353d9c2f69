"""Where a file can be read in more than one way, the error gives the flags for each."""

import shlex

#: The ways to read a file: the flags that choose each, and what it takes the file to mean.
Readings = dict[str, str]

_MOST_SHOWN = 12  # readings, so that the cause stays on the screen
_WIDEST_FLAGS = 40  # characters, so that one long name does not push every meaning to the right


def flag(name: str, *values: str) -> str:
    """Ready to paste into a shell, whatever the values hold."""
    return " ".join(
        f"--{name}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}" for value in values
    )


#: To ignore the column with no name vouches for the rest of the table.
VOUCH = flag("ignore", "")


def question(place: object, cause: str, readings: Readings | None = None) -> ValueError:
    if not readings:
        return ValueError(f"{place}: {cause}")
    width = min(max(map(len, readings)), _WIDEST_FLAGS)
    lines = [f"  {flags:<{width}}  # {meaning}" for flags, meaning in readings.items()]
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"  or one of {len(lines) - _MOST_SHOWN:,} more"]
    return ValueError(
        "\n".join([f"{place}: {cause}. Add one of these flags, or in Python its keyword:", *lines])
    )
