"""The folders show the way from a model to a command."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "crvdep"
#: Each part may import only from those before it.
ORDER = "core numerics marginals models sampling measures priors posterior datasets families plotting "
ORDER = [*ORDER.split(), "reporting", "explorer", "rerun", "cli"]
ROOMS = {
    "measures": {"distance"},
    "posterior": {"numerics", "latent", "counts", "survival", "species", "mixture", "fitting"},
}


def name_of(path):
    return ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {
    name_of(path): path for path in SOURCE.rglob("*.py") if path.parent != SOURCE or path.stem in ORDER
}


def imported(name):
    """The modules of the library that one imports: at its top, in a function, or for its types alone."""
    path = MODULES[name]
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    found = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            inner = (f"{module}.{alias.name}" for alias in node.names)
            found |= {own if own in MODULES else module for own in inner}
    if name.startswith("crvdep.models."):  # the hook `latent` reaches forward, but only when it is called
        found = {own for own in found if not own.startswith("crvdep.posterior.latent.")}
    found.discard("crvdep._migrations")  # it too reaches forward, and only for an old pickle
    return {own for own in found if own.partition(".")[0] == "crvdep"}


def test_every_part_has_its_place():
    assert {path.stem for path in SOURCE.iterdir() if not path.name.startswith(("_", "py."))} == set(ORDER)
    for part in ORDER:
        assert {path.parent.name for path in SOURCE.glob(f"{part}/*/*.py")} == ROOMS.get(part, set())


@pytest.mark.parametrize("name", sorted(MODULES))
def test_imports_point_up(name):
    allowed = ORDER[: ORDER.index(name.split(".")[1]) + 1]
    assert {own.partition(".")[2].partition(".")[0] for own in imported(name)} <= set(allowed)


def test_no_imports_go_round():
    graphlib.TopologicalSorter({name: imported(name) for name in MODULES}).prepare()


def test_no_two_classes_share_a_name():
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in MODULES.values()]
    names = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    assert {name for name in names if names.count(name) > 1 and not name.startswith("_")} == set()


def shared_names(path):
    """Those that a module defines for others. A type variable stands for anything, so it does not count."""
    for node in ast.parse(path.read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign) and "TypeVar" not in ast.unparse(node.value):
            yield from (name.id for name in ast.walk(node.targets[0]) if isinstance(name, ast.Name))


def test_a_name_has_one_meaning():
    # A command is named for the function that it calls.
    paths = [path for name, path in MODULES.items() if not name.startswith("crvdep.cli.")]
    names = [name for path in paths for name in set(shared_names(path)) if not name.startswith("_")]
    interfaces = {"applies", "moments", "draw", "STUDY"}  # of each route to counts, and each kind of data
    exported_twice = {"INDEX_LABELS"}
    assert {name for name in names if names.count(name) > 1} == interfaces | exported_twice


def printed(code):
    return subprocess.check_output([sys.executable, "-c", f"import sys, crvdep; {code}"], text=True).split()


def test_the_talk_loads_nothing_that_exists_because_of_data():
    talk = "m = crvdep.Compound(1); crvdep.wid(m), crvdep.intensity_bound(m), crvdep.compound_k(1)"
    loaded = printed(f"{talk}; print(*sys.modules)")
    parts = {name.split(".")[1] for name in loaded if name in MODULES}
    assert parts == {"core", "numerics", "marginals", "models", "measures"}


def test_the_namespace_has_the_names_that_are_not_loaded_yet():
    assert printed("print(eval('Thinned(0.5).p', {**vars(crvdep)}), 'wid' in dir(crvdep))") == ["0.5", "True"]
