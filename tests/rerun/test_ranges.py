"""tools/try_ranges.py, and the values at which a chapter's check rests on rare draws."""

import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

TOOL = Path(__file__).parents[2] / "tools" / "try_ranges.py"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the tool needs Linux")

DEFAULTS = 'z = 0.5\nd = 3  # up to 20\nphi = 1\ndefinition = "talk"\nfile = ""'
CODE = """import warnings
from crvdep import Additive
from crvdep.reporting import check_below
Additive(2 * z)
check_below("few groups", d, 10)
if phi > 1:
    warnings.warn("large")
if phi < 1:
    int("not the library's")
"""


def try_ranges(*requests):
    return subprocess.run([sys.executable, TOOL, *requests], capture_output=True, encoding="utf-8")


def test_each_end_is_tried_and_a_failure_is_told_from_a_refusal(tmp_path):
    cells = [new_code_cell(DEFAULTS, metadata={"tags": ["parameters"]}), new_code_cell(CODE)]
    nbformat.write(new_notebook(cells=cells), tmp_path / "mine.ipynb")
    result = try_ranges(tmp_path / "mine.ipynb")
    assert result.returncode == 1
    assert [" ".join(line.split()[1:3]) for line in result.stdout.splitlines()[:-1]] == [
        "z=0: passed",
        "z=1: refused",
        "d=2: passed",
        "d=20: failed",
        "phi=1e-06: failed",
        "phi=100000000.0: failed",
        "definition=published: passed",
    ]


@pytest.mark.long
def test_the_mean_survival_is_checked_where_nearly_all_draws_survive_or_none():
    result = try_ranges("transformations:a=1e-8", "transformations:a=100")
    assert result.stdout.count(": passed") == 2, result.stdout + result.stderr
