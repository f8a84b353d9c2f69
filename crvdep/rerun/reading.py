"""Parameters as the user typed them. YAML gives the structure, and the default says what each value is.

YAML's own guesses are wrong here: it reads 1e-3 as text, 010 as 8, and `no` as False.
"""

import codecs
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

#: What YAML would misread in silence, outside quotes and comments.
_TRAPS = {
    r"(?m)^[ -]*\xa0|\xa0( *:|#)|:\xa0": (
        "a no-break space or the like stands where YAML needs an ordinary one; type that part again"
    ),
    r"\[(?=[^][]*,\s)[^][]*?(?<![\w.])\d+,\d+(?![\w.])": (  # two styles of comma, as in [0,5, 1,5]
        "a comma between digits could make one number or two. Write decimals with a point, and put a space "
        "after each comma of a list"
    ),
}
_ODD_SPACE = "[\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"  # from a web page or a word processor
_QUOTE_OR_COMMENT = r"""(?<!\w)(?:".*?"|'.*?')|(?<![^ \t\n])#.*"""
#: What is read as YAML at the prompt. An unclosed [ counts, so that it is refused; {word} stays text.
_STRUCTURE = r"""(?s)\s*(\[.*|\{.*:.*\}|"[^"]*"|'[^']*')\s*"""
_INTEGER = r"[-+]?\d{1,40}"  # long enough for a seed of 128 bits
# With decimal commas and the values that are not finite, so that these are refused and do not become text.
_NUMERAL = r"[-+]?((\d+\.?\d*|\.\d+)(\s*,\s*[\d.]+)*(e[-+]?\d+)?|\.?nan|\.?inf|infinity)"
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "~": None, "": None}


def _parse(source: str, origin: object) -> Node:
    bare = re.sub(_QUOTE_OR_COMMENT, "_", re.sub(_ODD_SPACE, "\xa0", source))
    for trap, advice in _TRAPS.items():
        if found := re.search(trap, bare):
            line = len(bare[: found.end()].splitlines())
            raise ValueError(f"{origin}, line {line}: {advice}")
    try:
        return yaml.compose(source, yaml.BaseLoader) or ScalarNode("", "")
    except yaml.YAMLError as error:
        raise ValueError(f"{origin} is not valid YAML: {error}") from error


def _pairs(mapping: Node) -> dict[str, Node]:
    pairs = {}
    for key, node in mapping.value:
        if str(key.value) in pairs:
            raise ValueError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
        pairs[str(key.value)] = node
    return pairs


def read_file(path: Path) -> dict[str, Node]:
    """The `name: value` pairs of a YAML file."""
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        node = _parse(content.decode("utf-16" if is_utf16 else "utf-8-sig"), path)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 or UTF-16 text; save it as UTF-8") from error
    if not isinstance(node, MappingNode) or not node.value:
        raise ValueError(f"{path} must hold lines of the form 'name: value', with a space after the colon")
    return _pairs(node)


def _scalar(name: str, node: ScalarNode, example: object) -> object:
    """One value, of the example's type. If that is no bool, number or text, what was typed decides."""
    word = node.value.strip().lower().replace("−", "-")
    if isinstance(example, bool):
        if word not in _TRUTH:
            raise ValueError(f"{name} must be true or false, got {node.value!r}")
        return _TRUTH[word]
    if not isinstance(example, int | float):
        if isinstance(example, str) or node.style:  # the style is its quotes
            return node.value
        if not re.fullmatch(_NUMERAL, word):
            return _CONSTANTS.get(word, node.value)
    with suppress(ValueError):
        if math.isfinite(float(word)):
            return int(word) if re.fullmatch(_INTEGER, word) else float(word)
    raise ValueError(
        f"{name} must be a finite number, got {node.value!r}. Write decimals with a point, as in 0.5, and a "
        "list, where one is allowed, in brackets, as in [2, 3]"
    )


def read_value(name: str, typed: str | Node, default: Any) -> object:
    """Text from the prompt or a part of a file, with the default's type. One value for a list stays bare."""
    if isinstance(typed, str):
        is_yaml = re.fullmatch(_STRUCTURE, typed) and not isinstance(default, str)
        typed = _parse(typed, name) if is_yaml else ScalarNode("", typed)
    is_plural = default and isinstance(default, list | tuple)
    example = default[0] if is_plural else default
    if isinstance(typed, ScalarNode):
        return _scalar(name, typed, example)
    if isinstance(default, int | float | str):
        raise ValueError(f"{name} takes one value; `crvdep sweep` runs several")
    if is_plural and not (isinstance(typed, SequenceNode) and typed.value):
        raise ValueError(f"{name} must be a list with at least one value")
    if isinstance(typed, MappingNode):
        return {key: read_value(name, node, None) for key, node in _pairs(typed).items()}
    return [read_value(name, node, example) for node in typed.value]
