import matplotlib as mpl
import matplotlib.pyplot as plt
import pytest

from crvdep.core.spreadsheet import EXPORT
from crvdep.reporting import for_paper


@pytest.fixture(autouse=True)
def exporting(monkeypatch, tmp_path):
    monkeypatch.setenv(EXPORT, str(tmp_path))
    monkeypatch.setattr(plt, "show", lambda: None)
    with mpl.rc_context():
        mpl.rcdefaults()
        yield
        for_paper()
    plt.close("all")
