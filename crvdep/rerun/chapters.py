"""Finding the book and its chapters."""

import ast
import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
import yaml

from . import RerunError

_PACKAGE = Path(__file__).resolve().parents[1]
_LIMIT = re.compile(r"(?m)^(\w+) *[=:].*#.*\bup to (\d+)\s*$")
_TITLE = re.compile(r"(?:\(.*\)=\s+)?# (.*)")  # a label may stand before it


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    close = difflib.get_close_matches(word.lower().replace("φ", "phi"), known, n=1, cutoff=0.5)
    guess = f"Did you mean {close[0]!r}? " if close else ""
    return f"{guess}Choose from: {', '.join(known)}."


def book_root() -> Path:
    """The checkout that holds the working folder, if there is one; otherwise the installed book."""
    for folder in (Path.cwd(), *Path.cwd().parents, _PACKAGE.parent):
        if (folder / "_toc.yml").is_file() and (folder / "crvdep").is_dir() and (folder / "book").is_dir():
            return folder
    return _PACKAGE / "_book"


def chapter_paths() -> dict[str, Path]:
    """The book's notebooks, in reading order, and then any that the table of contents lacks."""
    root = book_root()
    toc = yaml.safe_load((root / "_toc.yml").read_bytes())
    listed = [toc["root"]]
    for part in toc.get("parts", []):
        listed += [entry["file"] for entry in part["chapters"]]
    paths = [root / f"{name}.ipynb" for name in listed] + sorted(root.glob("book/*.ipynb"))
    return {path.stem: path for path in paths if path.is_file()}


@dataclass(frozen=True)
class Chapter:
    path: Path
    title: str
    defaults: dict[str, object]
    #: The largest value of each parameter whose comment ends in "up to N".
    limits: dict[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.stem


def _default(expression: ast.expr) -> object:
    """The value of a literal that a record can hold, or else `...`."""
    try:
        value = ast.literal_eval(expression)
        json.dumps(value)
    except (ValueError, TypeError):
        return ...
    return value


def _defaults(source: str) -> dict[str, object]:
    """The names and values in a parameters cell."""
    found = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                found[name] = _default(value)
    return found


def _limits(source: str) -> dict[str, int]:
    return {name: int(most) for name, most in _LIMIT.findall(source)}


def title_of(notebook: nbformat.NotebookNode, path: Path) -> str:
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (heading := _TITLE.match(cell.source)):
            return heading[1].strip()
    return path.stem


def _path_of(name: str) -> Path:
    known = chapter_paths()
    if name not in known and Path(name).is_file():
        return Path(name)
    path = known.get(name.removesuffix(".ipynb"))
    if path is None:
        raise RerunError(f"there is no chapter or notebook {name!r}. {suggestion(Path(name).stem, known)}")
    return path


def find_chapter(name: str) -> Chapter:
    """A chapter by its name, or any notebook by its path."""
    path = _path_of(name)
    try:
        notebook = nbformat.read(path, as_version=4)
        tagged = [cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
        if not tagged:
            raise RerunError(f"{path} has no cell tagged 'parameters'; tag the cell that sets them")
        defaults = _defaults(tagged[0])
    except (ValueError, SyntaxError, AttributeError, nbformat.ValidationError) as error:
        raise RerunError(f"{path} is not a notebook with a plain Python parameters cell: {error}") from error
    return Chapter(path, title_of(notebook, path), defaults, _limits(tagged[0]))
