"""Finding the book and its chapters."""

import ast
import difflib
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import yaml

#: Parameters or settings, by name.
Values = dict[str, Any]

_PACKAGE = Path(__file__).resolve().parents[1]
_LIMIT = re.compile(r"(?m)^(\w+) *[=:].*#.*\bup to (\d+)\s*$")
_TITLE = re.compile(r"(?:\(.*\)=\s+)?# (.*)")  # a label may stand before it


def _suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower().replace("φ", "phi"), known, n=1, cutoff=0.5)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {', '.join(known)}."


def book_root() -> Path:
    """The checkout that holds the working folder, if there is one; otherwise the installed book."""
    for folder in (Path.cwd(), *Path.cwd().parents, _PACKAGE.parent):
        if all((folder / part).exists() for part in ("_toc.yml", "crvdep", "book")):
            return folder
    return _PACKAGE / "_book"


def chapter_paths() -> dict[str, Path]:
    """The book's notebooks, in reading order, and then any that the table of contents lacks."""
    root = book_root()
    toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    listed = [toc["root"], *(entry["file"] for part in toc.get("parts", []) for entry in part["chapters"])]
    paths = [root / f"{name}.ipynb" for name in listed] + sorted(root.glob("book/*.ipynb"))
    return {path.stem: path for path in paths if path.is_file()}


class Chapter(NamedTuple):
    path: Path
    title: str
    defaults: Values
    #: The largest value of each parameter whose comment ends in "up to N".
    limits: dict[str, int]

    @property
    def name(self) -> str:
        return self.path.stem

    def default(self, name: str) -> object:
        if name not in self.defaults:
            raise ValueError(f"{self.name} has no parameter {name!r}. {_suggestion(name, self.defaults)}")
        return self.defaults[name]


def _literal(expression: ast.expr) -> object:
    """The value of a literal that a record can hold, or else `...`."""
    try:
        value = ast.literal_eval(expression)
        json.dumps(value)
    except (ValueError, TypeError):
        return ...
    return value


def _defaults(source: str) -> Values:
    """The names and values in a parameters cell."""
    found = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found[name] = _literal(value)
    return found


def find_chapter(name: str) -> Chapter:
    """A chapter by its name, or any notebook by its path."""
    known = chapter_paths()
    is_own = name not in known and Path(name).is_file()
    path = Path(name) if is_own else known.get(name.removesuffix(".ipynb"))
    if path is None:
        raise ValueError(f"there is no chapter or notebook {name!r}. {_suggestion(Path(name).stem, known)}")
    try:
        cells = nbformat.read(path, as_version=4).cells
        tagged = [cell.source for cell in cells if "parameters" in cell.metadata.get("tags", [])]
        if not tagged:
            raise ValueError("tag the cell that sets them with 'parameters'")
        defaults = _defaults(tagged[0])
    # nbformat raises AttributeError for JSON that is not an object.
    except (ValueError, SyntaxError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"{path} is not a notebook with a plain Python parameters cell: {error}") from error
    headings = (_TITLE.match(cell.source) for cell in cells if cell.cell_type == "markdown")
    title = next((heading[1].strip() for heading in headings if heading), path.stem)
    return Chapter(path, title, defaults, {name: int(most) for name, most in _LIMIT.findall(tagged[0])})
