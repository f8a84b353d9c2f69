"""The commands in a pipe, in a terminal that closes, and where a kernel or a file is missing."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil
import pytest
from click.testing import CliRunner

from crvdep.cli import main
from crvdep.cli.terminal import end_as_on_ctrl_c

CRVDEP = [sys.executable, "-m", "crvdep"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals as Unix has them")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def notebook(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def as_in_a_terminal():
    for number in (signal.SIGINT, signal.SIGHUP):  # a background job ignores these
        signal.signal(number, signal.SIG_DFL)


@pytest.mark.long
@posix
@pytest.mark.parametrize("ending", ["SIGHUP", "SIGTERM", "SIGKILL"])
def test_nothing_outlives_the_command(tmp_path, ending):
    notebook("own.ipynb", "x = 1", "import time; open('started', 'w').close(); time.sleep(200)")
    Path("t").mkdir()
    screen, terminal = os.openpty()
    command = subprocess.Popen(
        [*CRVDEP, "run", "own.ipynb"],
        env=os.environ | {"TMPDIR": str(tmp_path / "t")},
        stderr=terminal,
        preexec_fn=as_in_a_terminal,
    )
    while not Path("started").exists() and command.poll() is None:
        time.sleep(0.05)
    family = psutil.Process(command.pid).children(recursive=True)
    try:
        assert family
        if ending == "SIGHUP":
            os.close(screen)
        command.send_signal(getattr(signal, ending))
        command.wait(60)
        if ending == "SIGKILL":  # nothing can be tidied, but the others notice
            for _ in range(600):
                time.sleep(0.1 * any(map(is_alive, family)))
        else:
            assert sorted(path.name for path in Path().rglob("*")) == ["own.ipynb", "started", "t"]
        assert not any(map(is_alive, family))
    finally:
        for process in filter(is_alive, family):
            process.kill()
        os.close(terminal)
        if ending != "SIGHUP":
            os.close(screen)


@posix
def test_a_second_signal_waits_for_the_cleaning_and_nohup_is_obeyed():
    before, cleaned = signal.signal(signal.SIGHUP, signal.SIG_IGN), []
    end_as_on_ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGHUP)
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            cleaned.append(signal.signal(signal.SIGHUP, before))
    assert cleaned == [signal.SIG_IGN]


@pytest.mark.long
def test_a_kernel_that_cannot_start_is_one_line(capfd):
    notebook("own.ipynb", "x = 1")
    Path("ipykernel_launcher.py").write_text("raise ImportError('a broken install')")
    result = CliRunner().invoke(main, ["run", "own.ipynb"])
    assert result.stderr == "Error: own stopped: the kernel could not start (ImportError: a broken install)\n"
    assert not capfd.readouterr().err


@pytest.mark.long
def test_a_notebook_finds_its_files_with_cwd_and_a_log_gets_no_bar(tmp_path, capfd):
    Path("{study}").mkdir()
    Path("{study}/2024_trial.csv").write_text("found")
    notebook("{study}/own.ipynb", "file = None\nseed = None", "print(open(file).read(), seed is None)")
    lost = CliRunner().invoke(main, ["run", "{study}/own.ipynb", "-p", "file", "2024_trial.csv"])
    assert f"is in {tmp_path / '{study}'}, and ran in {tmp_path}; --cwd names another folder" in lost.stderr
    Path("grid.yml").write_text("file: 2024_trial.csv\nseed: null")
    found = CliRunner().invoke(
        main, ["sweep", "{study}/own.ipynb", "grid.yml", "--cwd", "{study}", "--out", "out"]
    )
    assert (found.exit_code, found.stderr, capfd.readouterr().err) == (0, "", "")
    assert nbformat.read("out/point-1/own.ipynb", 4).cells[-1].outputs[0].text == "found True\n"
    assert json.loads(Path("out/point-1/record.json").read_bytes())["seed"] is None


@posix
def test_a_pipe_that_closes_is_no_error_to_report():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*CRVDEP, "chapters"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.stderr == b""


def test_a_code_page_without_greek_loses_no_answer():
    notebook("own.ipynb", "x = 1")
    Path("_toc.yml").write_text("root: book/φ\nparts: []", encoding="utf-8")
    for folder in ("book", "crvdep"):
        Path(folder).mkdir()
    Path("own.ipynb").rename("book/φ.ipynb")
    result = CliRunner(charset="cp1252").invoke(main, ["chapters"])
    assert (result.exit_code, result.stdout.split()[0]) == (0, r"\u03c6")


def test_without_the_extra_a_command_says_what_to_install():
    code = "import sys; sys.modules['papermill'] = None; from crvdep.cli import main; main(['run', 'wid'])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.startswith("Error: ")
    assert "crvdep[book]" in result.stderr


@pytest.mark.long
@posix
def test_a_terminal_gets_a_bar_even_if_it_reports_no_size():
    notebook("own.ipynb", "x = 1")
    screen, terminal = os.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as stream:
        subprocess.run([*CRVDEP, "run", "own.ipynb"], stdout=stream, stderr=stream, check=True)
        assert b"Executing" in shown.read(1000)
