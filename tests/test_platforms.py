"""What can be checked of other machines from this one. The workflow runs the rest on them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[1]
#: The first major version of each action that runs on Node 24.
ACTIONS = {"checkout": 5, "setup-python": 6, "upload-pages-artifact": 5, "deploy-pages": 5}


def text(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize(("system", "folder"), [("Windows_NT", "Scripts"), ("", "bin")])
def test_the_two_commands_need_only_the_programs_of_the_venv(system, folder):
    plan = ["make", "--dry-run", "--always-make", "--no-print-directory", "book", "test", f"OS={system}"]
    lines = subprocess.run([*plan, "PYTHON=py"], cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    assert {line.split()[0] for line in lines} == {
        "py",
        *(f".venv/{folder}/{name}" for name in ("python", "jupyter-book", "pytest")),
    }


def test_the_lock_asks_an_intel_mac_for_nothing_that_it_must_compile():
    mac = {"sys_platform": "darwin", "platform_machine": "x86_64"}
    pins = map(Requirement, text("requirements.lock").splitlines())
    chosen = {pin.name: pin.specifier for pin in pins if not pin.marker or pin.marker.evaluate(mac)}
    assert "turbohtml" not in chosen
    (pinned,) = chosen["argon2-cffi-bindings"]
    assert Version(pinned.version) < Version("26")


def test_binder_can_read_the_version_of_python():
    assert re.fullmatch(r"python=3\.1[1-4]", yaml.safe_load(text("environment.yml"))["dependencies"][0])


def test_the_workflow_covers_three_systems_with_living_actions():
    workflow = text(".github/workflows/book.yml")
    assert {"ubuntu", "macos", "windows"} <= set(re.findall(r"(\w+)-latest", workflow))
    used = re.findall(r"actions/([\w-]+)@v(\d+)", workflow)
    assert not [(name, major) for name, major in used if int(major) < ACTIONS.get(name, 0)]
