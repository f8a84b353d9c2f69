import io
import sys
import time
from types import SimpleNamespace

import pytest

from crvdep.core import progress as module
from crvdep.core.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(module, "DELAY", 0)


def test_a_short_loop_is_silent(monkeypatch):
    monkeypatch.setattr(module, "DELAY", 1e6)
    monkeypatch.setattr(sys, "stderr", Terminal())
    assert list(progress("abc", "work")) == ["a", "b", "c"]
    assert not sys.stderr.getvalue()


def test_a_long_loop_shows_after_the_delay_even_if_its_items_weigh_nothing(monkeypatch):
    monkeypatch.setattr(module, "DELAY", 0.01)
    monkeypatch.setattr(sys, "stderr", Terminal())
    for _ in progress([1], "work", weight=lambda _: 0):
        assert not sys.stderr.getvalue()
        time.sleep(0.15)  # tqdm writes at most ten times a second
    assert sys.stderr.getvalue().startswith("\rwork:   0% after 00:")


def test_only_the_outermost_loop_shows(monkeypatch, at_once):
    monkeypatch.setattr(sys, "stderr", Terminal())
    for _ in progress([1], "outer"):
        assert list(progress([2], "inner")) == [2]
    text = sys.stderr.getvalue()
    assert text.startswith("\router:   0%") and "outer: 100%" in text and text.endswith("\n")
    assert "inner" not in text


def test_an_interrupted_loop_ends_its_line_and_lets_the_next_show(monkeypatch, at_once):
    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(KeyboardInterrupt):
        for n in progress(iter([1, 3]), "work", 4, weight=float):
            if n == 3:
                raise KeyboardInterrupt
    assert "25%" in sys.stderr.getvalue() and sys.stderr.getvalue().endswith("\n")
    list(progress([1], "next"))
    assert "next: 100%" in sys.stderr.getvalue()


@pytest.mark.parametrize(
    ("origin", "live", "shown"),
    [("io", True, False), ("ipykernel.iostream", False, False), ("ipykernel.iostream", True, True)],
)
def test_only_a_person_is_told(monkeypatch, at_once, origin, live, shown):
    shell = SimpleNamespace(kernel=SimpleNamespace(_allow_stdin=live))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    stream = type("Stream", (Terminal,), {"__module__": origin, "isatty": lambda _: False})()
    monkeypatch.setattr(sys, "stderr", stream)
    assert list(progress([1], "work")) == [1]
    assert bool(stream.getvalue()) == shown
