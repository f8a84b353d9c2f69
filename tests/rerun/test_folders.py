"""A folder is claimed before the work starts, by one run only, and never holds half a result."""

import os
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from crvdep.cli import fit, main
from crvdep.rerun.workspace import destination, staged

COMMANDS = ["run compound", "sweep compound grid.yml", "build", "fit counts grid.yml"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "concurrent.futures.ThreadPoolExecutor.submit", lambda *_, **__: pytest.fail("a kernel was started")
    )
    monkeypatch.setitem(fit.callback.__globals__, "_fit", lambda *_, **__: pytest.fail("a fit began"))


@pytest.fixture
def ordinary():
    """A folder of a user whom permissions bind, as they do not bind root."""
    if os.name != "posix":
        pytest.skip("Windows has other permissions")
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            yield Path(folder)
    finally:
        os.seteuid(user)


def test_two_runs_at_once_get_a_folder_each():
    with destination(None, "wid") as first, destination(None, "wid") as second:
        assert (first, second) == (Path("runs/wid-1"), Path("runs/wid-2"))
    assert not list(Path().iterdir())


def test_a_second_run_into_a_named_folder_is_refused_at_once():
    with (
        destination(Path("out"), "wid") as out,
        staged(out),
        pytest.raises(ValueError, match="unfinished-run"),
        destination(out, "wid"),
    ):
        pass


def test_an_unwritable_folder_is_refused_before_the_work(ordinary):
    (ordinary / "out").mkdir(mode=0o555)
    with pytest.raises(PermissionError), destination(ordinary / "out", "wid") as out, staged(out):
        pytest.fail("the work began")


def test_a_writable_folder_in_a_read_only_one_is_filled(ordinary):
    (out := ordinary / "parent" / "out").mkdir(parents=True)
    out.parent.chmod(0o555)
    with destination(out, "wid"), staged(out) as folder:
        (folder / "page").touch()
    assert os.listdir(out) == ["page"]


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("out", "message"), [("own/new/..", "not an empty folder"), ("own/thesis/inside", "Not a directory")]
)
def test_every_command_checks_the_folder_that_a_path_leads_to(command, out, message):
    Path("grid.yml").write_text("phi: 1")
    Path("own").mkdir()
    Path("own/thesis").touch()
    result = CliRunner().invoke(main, [*command.split(), "--out", out])
    assert message in result.stderr
    assert os.listdir("own") == ["thesis"]
