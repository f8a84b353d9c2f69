import numpy as np
import pytest

from crvdep import Hierarchical, fit_survival


@pytest.mark.parametrize("origin", [0, 100, -100])
def test_both_restricted_means_count_from_the_first_edge(origin):
    """With no censoring, the area under Kaplan–Meier is the mean of the times, cut at the horizon."""
    time = np.random.default_rng(0).exponential(2, (2, 40))
    group = np.repeat([0, 1], 40)
    options = {"definition": "talk", "edges": origin + np.array([0, 1, 20]), "at": origin + 2}
    summary = fit_survival(origin + time.ravel(), [1] * 80, group, Hierarchical, **options).summary()
    truth = np.minimum(time, 2).mean(axis=1)
    assert summary["restricted_mean_kaplan_meier"].tolist() == pytest.approx(truth)
    assert summary["restricted_mean"].tolist() == pytest.approx(truth, abs=0.15)
