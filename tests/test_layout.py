"""The folders show the way from a model to a command."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "crvdep"
#: Each part may import only from those before it.
ORDER = "style numerics marginals models sampling measures posterior datasets families plotting "
ORDER = [*ORDER.split(), "reporting", "explorer", "rerun", "cli"]
FILES = sorted(path for path in SOURCE.rglob("*.py") if path.parent != SOURCE or path.stem in ORDER)


def imported(path):
    """The full name of everything that a file imports from the library."""
    package = ".".join(path.relative_to(SOURCE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_every_part_has_its_place():
    assert {path.stem for path in SOURCE.iterdir() if not path.name.startswith(("_", "py."))} == set(ORDER)


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(SOURCE)))
def test_imports_point_up(path):
    own = ORDER.index(path.relative_to(SOURCE).with_suffix("").parts[0])
    parts = {name.partition(".")[2].partition(".")[0] for name in imported(path) if name.startswith("crvdep")}
    assert parts <= set(ORDER[: own + 1])
