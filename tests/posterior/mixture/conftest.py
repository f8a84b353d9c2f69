import pytest

from crvdep.posterior.mixture import normal, run


@pytest.fixture
def short(monkeypatch):
    """Chains that stop as soon as they agree, and that overrelax even the laws of tiny clusters."""
    monkeypatch.setattr(run, "_QUICK", (0, 0))
    monkeypatch.setattr(run, "_FIRST_LENGTH", 400)
    monkeypatch.setattr(normal, "_WELL_KNOWN", 1)
