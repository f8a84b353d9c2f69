"""Parameters as the user typed them. Everything stays text until a chapter says what it should be.

YAML's own guesses are wrong here: it reads 1e-3 as text, 010 as 8, and `no` as False.
"""

import codecs
import itertools
import re
import unicodedata
from pathlib import Path

import yaml

from . import RerunError

# Spaces from a web page or a word processor, where YAML needs its own: in an indent, at a colon, before a #.
_ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"
_MISPLACED = re.compile(rf"^[ -]*({_ODD_SPACE})|({_ODD_SPACE}) *:|:({_ODD_SPACE})|({_ODD_SPACE})#")
_QUOTE_OR_COMMENT = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*')|(?<![^ \t])#.*""")
_DEEPEST = 3  # a grid of lists needs this many levels, and an alias that holds itself must end

#: What was typed, with its structure read and its values still text.
Typed = str | list["Typed"] | dict[str, "Typed"]


class Quoted(str):
    """A value in quotes, which is text unless the default says otherwise."""


class Missing(str):
    """What follows a name and a colon with nothing after them."""


def _line(node: yaml.Node) -> str:
    return f"line {node.start_mark.line + 1}"


def _mapping(node: yaml.Node, depth: int) -> dict[str, Typed]:
    found = {}
    for key, value in node.value:
        name = str(_typed(key, depth + 1))
        if name in found:
            raise RerunError(f"{_line(key)}: {name} is given twice")
        found[name] = _typed(value, depth + 1)
    return found


def _sequence(node: yaml.Node, depth: int) -> list[Typed]:
    items = [_typed(item, depth + 1) for item in node.value]
    # In [0,5, 1,5] the commas without a space are probably decimal.
    unspaced = [b.start_mark.index - a.end_mark.index == 1 for a, b in itertools.pairwise(node.value)]
    if all(unspaced):
        return items
    for left, right in itertools.compress(itertools.pairwise(items), unspaced):
        pair = f"{left},{right}"
        if re.fullmatch(r"-?\d+,\d+", pair):
            raise RerunError(
                f"{_line(node)}: {pair} could be one number or two. Write decimals with a point, and put a "
                "space after each comma of a list"
            )
    return items


def _typed(node: yaml.Node, depth: int = 0) -> Typed:
    if depth > _DEEPEST:
        raise RerunError(f"{_line(node)}: lists are nested too deeply")
    if isinstance(node, yaml.ScalarNode):
        if node.style:
            return Quoted(node.value)
        return node.value or Missing()
    if isinstance(node, yaml.MappingNode):
        return _mapping(node, depth)
    return _sequence(node, depth)


def _parse(source: str, origin: str) -> Typed:
    try:
        node = yaml.compose(source, Loader=yaml.BaseLoader)
        return {} if node is None else _typed(node)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise RerunError(f"{origin}, {line}not valid YAML ({error.problem})") from error
    except yaml.YAMLError as error:
        raise RerunError(f"{origin} has characters that are not text; save it as UTF-8") from error
    except RerunError as error:
        raise RerunError(f"{origin}, {error}") from error


def read_list(text: str, name: str) -> Typed:
    """A list, a mapping or quoted text that was typed at the prompt, such as [2, 3]."""
    return _parse(text, name)


def _text(path: Path) -> str:
    content = path.read_bytes()
    try:
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise RerunError(f"{path} is not UTF-8 or UTF-16 text; save it as UTF-8") from error
    for k, line in enumerate(text.splitlines(), start=1):
        if found := _MISPLACED.search(_QUOTE_OR_COMMENT.sub("_", line)):
            odd = "".join(found.groups(""))
            raise RerunError(
                f"{path}, line {k}: a {unicodedata.name(odd).lower()} (U+{ord(odd):04X}) stands where YAML "
                "needs an ordinary space; type that part of the line again"
            )
    return text


def read_file(path: Path) -> dict[str, Typed]:
    """The `name: value` pairs of a YAML file, or of a run's record."""
    content = _parse(_text(path), str(path))
    if not content:
        raise RerunError(f"{path} is empty; it should hold lines of the form 'name: value'")
    if not isinstance(content, dict):
        raise RerunError(
            f"{path} must hold lines of the form 'name: value', with an ordinary space after the colon"
        )
    return content
