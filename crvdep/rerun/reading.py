"""Parameters as the user typed them. YAML gives the structure, and the default says what each value is.

YAML's own guesses are wrong here: it reads 1e-3 as text, 010 as 8, and `no` as False.
"""

import codecs
import re
from pathlib import Path

import yaml

from . import RerunError
from .numerals import number

_ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"  # from a web page or a word processor
#: What YAML would misread in silence, outside quotes and comments.
_TRAPS = {
    rf"(?m)^[ -]*{_ODD_SPACE}|{_ODD_SPACE}(?: *:|#)|:{_ODD_SPACE}": (
        "a no-break space or the like stands where YAML needs an ordinary one; type that part again"
    ),
    r"\[(?=[^][]*,\s)[^][]*?(?<![\w.])\d+,\d+(?![\w.])": (  # as in [0,5, 1,5]
        "a comma between digits could make one number or two. Write decimals with a point, and put a space "
        "after each comma of a list"
    ),
}
_QUOTE_OR_COMMENT = re.compile(r"""(?<!\w)(?:".*?"|'.*?')|(?<![^ \t\n])#.*""")
_STRUCTURE = re.compile(r"""\s*(\[.*|\{.*:.*\}|"[^"]*"|'[^']*')\s*""", re.DOTALL)
# With decimal commas and the values that are not finite, so that these are refused and do not become text.
_NUMERAL = re.compile(r"(?i)[-+−]?((\d+\.?\d*|\.\d+)(\s*,\s*[\d.]+)*(e[-+−]?\d+)?|nan|inf)")
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_CONSTANTS = {"true": True, "false": False} | dict.fromkeys(["none", "null", "~", ""])


def _parse(source: str, origin: object) -> yaml.Node:
    bare = _QUOTE_OR_COMMENT.sub("_", source)
    for trap, advice in _TRAPS.items():
        if found := re.search(trap, bare):
            line = len(bare[: found.end()].splitlines())
            raise RerunError(f"{origin}, line {line}: {advice}")
    try:
        return yaml.compose(source, Loader=yaml.BaseLoader) or yaml.ScalarNode("", "")
    except yaml.YAMLError as error:
        raise RerunError(f"{origin} is not valid YAML: {error}") from error


def _pairs(mapping: yaml.Node) -> dict[str, yaml.Node]:
    pairs = {}
    for key, node in mapping.value:
        if str(key.value) in pairs:
            raise RerunError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
        pairs[str(key.value)] = node
    return pairs


def read_file(path: Path) -> dict[str, yaml.Node]:
    """The `name: value` pairs of a YAML file."""
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        node = _parse(content.decode("utf-16" if is_utf16 else "utf-8-sig"), path)
    except UnicodeDecodeError as error:
        raise RerunError(f"{path} is not UTF-8 or UTF-16 text; save it as UTF-8") from error
    if not isinstance(node, yaml.MappingNode) or not node.value:
        raise RerunError(f"{path} must hold lines of the form 'name: value', with a space after the colon")
    return _pairs(node)


def _scalar(name: str, node: yaml.ScalarNode, example: object) -> object:
    """One value, of the example's kind. If that names none, as None does, the look decides."""
    word = node.value.strip().lower()
    if isinstance(example, bool):
        if word not in _TRUTH:
            raise RerunError(f"{name} must be true or false, got {node.value!r}")
        return _TRUTH[word]
    if isinstance(example, int | float):
        return number(name, node.value)
    if isinstance(example, str) or node.style:  # the style is its quotes
        return node.value
    return number(name, word) if _NUMERAL.fullmatch(word) else _CONSTANTS.get(word, node.value)


def read_value(name: str, typed: str | yaml.Node, default: object) -> object:
    """Text from the prompt or a part of a file, as the same kind of thing as the default."""
    if isinstance(typed, str):
        is_yaml = _STRUCTURE.fullmatch(typed) and not isinstance(default, str)
        typed = _parse(typed, name) if is_yaml else yaml.ScalarNode("", typed)
    is_plural = isinstance(default, list | tuple) and len(default) > 0
    example = default[0] if is_plural else default  # type: ignore[index]
    if isinstance(typed, yaml.ScalarNode):
        return _scalar(name, typed, example)
    if isinstance(default, int | float | str):
        raise RerunError(f"{name} takes one value; `crvdep sweep` runs several")
    if is_plural and not (isinstance(typed, yaml.SequenceNode) and typed.value):
        raise RerunError(f"{name} must be a list with at least one value")
    if isinstance(typed, yaml.MappingNode):
        return {key: read_value(name, node, None) for key, node in _pairs(typed).items()}
    return [read_value(name, node, example) for node in typed.value]
