"""Parameters as the user typed them. Everything stays text until a chapter says what it should be.

YAML's own guesses are wrong here: it reads 1e-3 as text, 010 as 8, and `no` as False.
"""

import itertools
import re
from pathlib import Path
from typing import Any

import yaml

from . import RerunError


def _plain(node: yaml.Node, depth: int = 0) -> Any:
    where = f"line {node.start_mark.line + 1}"
    if depth > 3:
        raise RerunError(f"{where}: lists are nested too deeply")
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.MappingNode):
        found = {}
        for key, value in node.value:
            if (name := str(_plain(key, depth + 1))) in found:
                raise RerunError(f"line {key.start_mark.line + 1}: {name} is given twice")
            found[name] = _plain(value, depth + 1)
        return found
    items = [_plain(item, depth + 1) for item in node.value]
    tight = [b.start_mark.index - a.end_mark.index == 1 for a, b in itertools.pairwise(node.value)]
    for k, joined in enumerate(tight):
        pair = f"{items[k]},{items[k + 1]}"
        if joined and not all(tight) and re.fullmatch(r"-?\d+,\d+", pair):
            raise RerunError(
                f"{where}: {pair} could be one number or two. Write decimals with a point, and put a "
                "space after each comma of a list"
            )
    return items


def _parse(source: str | bytes, origin: str) -> Any:
    try:
        node = yaml.compose(source, Loader=yaml.BaseLoader)
        return {} if node is None else _plain(node)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise RerunError(f"{origin}, {line}not valid YAML ({error.problem})") from error
    except yaml.YAMLError as error:
        raise RerunError(f"{origin} is not UTF-8 or UTF-16 text; save it as UTF-8") from error
    except RerunError as error:
        raise RerunError(f"{origin}, {error}") from error


def read_list(text: str, name: str) -> Any:
    """A list typed at the prompt, such as [2, 3]."""
    return _parse(text, name)


def read_file(path: Path) -> dict[str, Any]:
    """The `name: value` pairs of a YAML file, or of a run's record."""
    content = _parse(path.read_bytes(), str(path))
    if not content:
        raise RerunError(f"{path} is empty; it should hold lines of the form 'name: value'")
    if not isinstance(content, dict):
        raise RerunError(
            f"{path} must hold lines of the form 'name: value', with an ordinary space after the colon"
        )
    return content
