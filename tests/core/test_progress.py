import io
import sys
import threading
from types import SimpleNamespace

import pytest

from crvdep.core import progress as module
from crvdep.core.progress import progress


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.written = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        self.written.set()


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(module, "DELAY", 0)


def test_a_short_loop_is_silent(monkeypatch):
    monkeypatch.setattr(module, "DELAY", 1e6)
    monkeypatch.setattr(sys, "stderr", Terminal())
    assert list(progress("abc", "work")) == ["a", "b", "c"]
    assert not sys.stderr.getvalue()


def test_one_long_item_shows_life_and_inner_loops_keep_quiet(monkeypatch, at_once):
    monkeypatch.setattr(sys, "stderr", Terminal())
    for _ in progress([1], "outer"):
        assert sys.stderr.written.wait(60)
        assert list(progress([2], "inner")) == [2]
    text = sys.stderr.getvalue()
    assert text.startswith("\router:   0%") and "outer: 100%" in text and text.endswith("\n")
    assert "inner" not in text


def test_an_interrupted_loop_ends_its_line_and_its_thread(monkeypatch, at_once):
    monkeypatch.setattr(sys, "stderr", Terminal())
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        for n in progress(iter([1, 3]), "work", 4, weight=float):
            if n == 3:
                assert sys.stderr.written.wait(60)
                raise KeyboardInterrupt
    assert "25%" in sys.stderr.getvalue() and sys.stderr.getvalue().endswith("\n")
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("origin", "live", "shown"),
    [("io", True, False), ("ipykernel.iostream", False, False), ("ipykernel.iostream", True, True)],
)
def test_only_a_person_is_told(monkeypatch, at_once, origin, live, shown):
    shell = SimpleNamespace(kernel=SimpleNamespace(_allow_stdin=live))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    stream = type("Stream", (Terminal,), {"__module__": origin, "isatty": lambda _: False})()
    monkeypatch.setattr(sys, "stderr", stream)
    for _ in progress([1], "work"):
        assert stream.written.wait(60 if shown else 0.1) == shown
