"""The pages that are not executed stay in step with the code."""

import doctest
import inspect
import pkgutil
import re
import tomllib
from pathlib import Path

import nbformat
import pytest
import registry
import yaml

import crvdep

ROOT = Path(__file__).parents[2]


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_readme_example_runs():
    (example,) = re.findall(r"```pycon\n(.*?)```", text("README.md"), re.DOTALL)
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(example, {}, "README", None, 0))
    assert result.attempted >= 5
    assert not result.failed


def test_every_public_name_is_in_the_reference():
    assert set(
        re.findall(r"auto(?:class|function|exception):: crvdep\.(\w+)\b(?!\.)", text("book/api.md"))
    ) == set(crvdep.__all__)


def test_the_reference_spells_out_the_true_signatures():
    """Sphinx would show that of `Model.__new__` for every family."""
    for name, shown in re.findall(r"autoclass:: crvdep\.([A-Z]\w+)(.*)", text("book/api.md")):
        if issubclass(family := getattr(crvdep, name), crvdep.Model):
            names = list(inspect.signature(family.__init__).parameters)[1:]
            assert re.findall(r"(?:^\(|, )(\w+)", shown) == names


@pytest.mark.parametrize("name", ["plotting.panels", "posterior.fitting.fit_a"])
def test_the_reference_gives_the_value_of_a_default_with_a_private_name(name):
    true = inspect.signature(pkgutil.resolve_name(f"crvdep.{name}")).parameters.values()
    plain = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in true])
    assert f"crvdep.{name}{plain}\n" in text("book/api.md")


def test_every_figure_has_its_command():
    figures = {
        (cell.metadata.mystnb.figure.name, path.stem, output.data["text/plain"].split()[1])
        for path in ROOT.glob("book/*.ipynb")
        for cell in nbformat.read(path, 4).cells
        for output in cell.get("outputs", [])
        if "image/png" in output.get("data", {})
    }
    row = r"\{numref\}`(.*?)`.*\| `crvdep run (\w+)` \| `(\w+)\.pdf`"
    assert set(re.findall(row, text("book/rerunning.md"))) == figures


def test_the_conda_environment_and_the_lock_follow_pyproject():
    project = tomllib.loads(text("pyproject.toml"))["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["book"] + extras["test"] + extras["lab"]
    *conda, pip = yaml.safe_load(text("environment.yml"))["dependencies"]
    listed = {name.replace("matplotlib-base", "matplotlib") for name in conda + pip["pip"]}
    assert {name for name in listed if not re.match(r"python=|pip$|-e \.$", name)} == set(wanted)
    locked = set(re.findall(r"^([\w.-]+)==", text("requirements.lock"), re.MULTILINE))
    assert {re.match(r"[\w-]+", name)[0] for names in (wanted, *extras.values()) for name in names} <= locked
    assert "://" not in text("requirements.lock")
    assert yaml.safe_load(text("CITATION.cff"))["version"] == project["version"]


def test_the_table_of_what_works_comes_from_the_registry():
    assert registry.markdown() in text("book/methods.md")
