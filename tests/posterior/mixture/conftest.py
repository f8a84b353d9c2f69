import pytest

from crvdep.posterior.mixture import run


@pytest.fixture
def short(monkeypatch):
    """Chains that stop as soon as they agree."""
    monkeypatch.setattr(run, "_QUICK", 0)
