import tracemalloc

import numpy as np
import pytest
from scipy import optimize, spatial

from crvdep import AccuracyError, empirical_distance
from crvdep.numerics import transport


@pytest.mark.parametrize(("unit", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e6)])
def test_against_the_assignment_problem(unit, shift):
    x, y = np.random.default_rng(0).normal(size=(2, 150, 3))
    costs = spatial.distance.cdist(x, y, "sqeuclidean")
    truth = np.sqrt(costs[optimize.linear_sum_assignment(costs)].mean())
    assert empirical_distance(unit * x + shift, unit * y + shift) / unit == pytest.approx(truth, rel=1e-9)


def test_unequal_sizes_on_the_line():
    assert empirical_distance([0, 2], [1]) == pytest.approx(1)


def test_an_unconverged_value_is_never_returned(monkeypatch):
    monkeypatch.setattr(transport, "MOST_ITERATIONS", 5)
    with pytest.raises(AccuracyError, match="did not converge"):
        empirical_distance(*np.random.default_rng(0).normal(size=(2, 50, 2)))


def test_large_samples_are_refused_before_allocation():
    x = np.zeros((100_000, 2))
    tracemalloc.start()
    with pytest.raises(ValueError, match="use subsamples"):
        empirical_distance(x, x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7


@pytest.mark.parametrize(
    ("x", "message"),
    [([[1, np.nan]], r"x\[0, 1\]"), ([], "not be empty"), ([[1, 2, 3]], "same number of columns")],
)
def test_bad_samples(x, message):
    with pytest.raises(ValueError, match=message):
        empirical_distance(x, [[1, 2]])
