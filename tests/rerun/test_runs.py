"""The commands, run as a user runs them."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
import yaml

from crvdep.rerun.chapters import find_chapter
from crvdep.rerun.record import read_run

CRVDEP = [sys.executable, "-m", "crvdep"]
ROOT = Path(__file__).parents[2]
# Over TCP, kernels that start together sometimes take each other's ports.
NO_PORTS = "import ipykernel.connect as c; assert c.get_connection_info(unpack=True)['transport'] == 'ipc'"
NO_PORTS = NO_PORTS if os.name == "posix" else "pass"


def crvdep(folder, *arguments):
    return subprocess.run([*CRVDEP, *arguments], cwd=folder, capture_output=True, encoding="utf-8")


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(keepends=True)))


def write_notebook(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    cells.insert(0, nbformat.v4.new_markdown_cell("# Mine"))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


@pytest.fixture
def own(tmp_path):
    work = """import json, os, pathlib, time
pathlib.Path(f"started-{x}").touch()
time.sleep(x // 100 * 100)
print(label)"""
    results = """path = pathlib.Path(os.environ["CRVDEP_EXPORT"], "results.json")
_ = path.write_text(json.dumps({"y": 1 / x, "status": 3}))"""
    write_notebook(tmp_path / "own.ipynb", "x = 1\nlabel = 'plain'", NO_PORTS, work, results)
    return tmp_path


@pytest.mark.long
def test_a_run_leaves_everything_and_its_record_repeats_it(tmp_path):
    assert crvdep(tmp_path, "run", "wasserstein", "-p", "seed", "7", "-p", "a", "2e0").returncode == 0
    again = crvdep(tmp_path, "run", "wasserstein", "-f", "runs/wasserstein-1/record.json")
    assert again.returncode == 0
    assert not again.stderr
    first, second = sorted((tmp_path / "runs").iterdir())
    stable = [f"{name}.{kind}" for name in ("couplings", "map") for kind in ("pdf", "png", "csv")]
    stable += ["record.json", "results.json"]
    assert {path.name for path in first.iterdir()} == {*stable, "wasserstein.ipynb", "wasserstein.html"}
    assert all((first / name).read_bytes() == (second / name).read_bytes() for name in stable)
    record = json.loads((first / "record.json").read_text())
    assert (record["seed"], record["parameters"]) == (7, {"z": 0.5, "a": 2, "seed": 7})
    assert sum(row["series"] == "sources" for row in rows(first / "couplings.csv")) == 80
    assert b"/Type3" not in (first / "map.pdf").read_bytes()


def test_a_version_1_record_still_opens():
    values, _, notes = read_run(find_chapter("wid"), Path(__file__).with_name("record_v1.json"))
    assert values == {"dims": 6, "definition": "published"}
    assert "the chapter has changed since the record was made" in notes


@pytest.mark.long
def test_a_sweep_keeps_the_other_points_and_text_stays_text(own):
    label = '=1+1 "; raise SystemExit # <script>alert(1)</script> {x} \\n φ'
    (own / "grid.yml").write_text(yaml.safe_dump({"x": [4, 0], "label": label}))
    result = crvdep(own, "sweep", "own.ipynb", "grid.yml", "--out", "{odd} name")
    assert result.returncode == 1
    assert "ZeroDivisionError" in result.stderr
    assert "Traceback" not in result.stderr
    out = own / "{odd} name"
    good, bad = rows(out / "results.csv")
    assert (good["y"], good["status"], good["label"]) == ("0.25", "ok", "'" + label)
    assert good["result_status"] == "3"
    assert bad["status"].startswith("failed")
    assert sorted(path.name for path in out.iterdir()) == ["point-1", "results.csv"]
    cells = nbformat.read(out / "point-1" / "own.ipynb", 4).cells
    assert cells[-2].outputs[0].text == label + "\n"
    assert "<script>alert" not in (out / "point-1" / "own.html").read_text(encoding="utf-8")


@pytest.mark.long
@pytest.mark.skipif(os.name != "posix", reason="Windows cannot send Ctrl-C to one process")
@pytest.mark.parametrize(
    ("arguments", "left"),
    [("run own.ipynb -p x 100", []), ("sweep own.ipynb grid.yml --jobs 1", ["point-1", "results.csv"])],
)
def test_ctrl_c_leaves_nothing_half_written(own, arguments, left):
    (own / "grid.yml").write_text("x: [1, 100, 2]")
    process = subprocess.Popen(
        [*CRVDEP, *arguments.split(), "--out", "runs/out"],
        cwd=own,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    while not (own / "started-100").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "Traceback" not in stderr
    assert sorted(path.name for path in own.glob("runs/*/*")) == left
    assert not list(own.rglob(".unfinished-*"))
    if left:
        assert [row["status"] for row in rows(own / "runs/out/results.csv")] == [
            "ok",
            "interrupted",
            "interrupted",
        ]


@pytest.mark.long
@pytest.mark.parametrize(
    ("cell", "builds"),
    [(NO_PORTS, True), ("assert x == 2", False), ("import warnings; warnings.warn('drift')", False)],
    ids=["sound", "fails", "warns"],
)
def test_a_checkout_builds_unless_a_cell_fails_or_warns(tmp_path, cell, builds):
    (tmp_path / "crvdep").mkdir()
    for folder in ("book/_static", "book/_ext"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "_config.yml").write_bytes((ROOT / "_config.yml").read_bytes())
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: book/index\n")
    (tmp_path / "book/references.bib").touch()
    write_notebook(tmp_path / "book/index.ipynb", "x = 1", cell)
    result = crvdep(tmp_path / "book", "build", "--out", "../site")
    assert (result.returncode == 0) == (tmp_path / "site/book/index.html").exists() == builds


def test_an_interruption_while_the_tasks_are_handed_out_stops_those_that_began():
    code = """import subprocess, sys, time
from crvdep.rerun.children import started
def tasks():
    yield lambda: subprocess.call([sys.executable, "-c", "import time; time.sleep(100)"])
    time.sleep(0.2)
    raise KeyboardInterrupt
with started(tasks()):
    pass"""
    assert (
        b"KeyboardInterrupt"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=50).stderr
    )
