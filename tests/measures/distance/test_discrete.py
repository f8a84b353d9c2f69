import math
import tracemalloc

import numpy as np
import pandas as pd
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


def assignment(x, y):
    """Copies of the points make the two sizes equal."""
    size = math.lcm(len(x), len(y))
    costs = spatial.distance.cdist(*(z.repeat(size // len(z), axis=0) for z in (x, y)), "sqeuclidean")
    return math.sqrt(math.fsum(costs[optimize.linear_sum_assignment(costs)]) / size)


@pytest.mark.parametrize("far", [1e4, 1e7, 1e12, 1e100])
@pytest.mark.parametrize("m", [120, 180])
@pytest.mark.parametrize("kind", ["offset", "shared", "unshared", "clusters", "scales"])
def test_far_points_hide_nothing(kind, m, far):
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(120, 2)), rng.normal(size=(m, 2))
    for z in (x, y):
        if kind == "offset":
            z += far
        elif kind == "clusters":
            z[:, 0] += far * (np.arange(len(z)) % 3)
        elif kind == "scales":
            z[:, 0] += far ** (np.arange(len(z)) % 4 / 3)
        elif kind == "shared" or z is x:
            z[: len(z) // 60] = far
    found, truth = empirical_distance(x, y), assignment(x, y)
    assert abs(found - truth) <= found.error <= 1e-9 * truth


@pytest.mark.parametrize("unit", [1, 2.0**-900, 2.0**900])
def test_a_shift_far_from_the_origin(unit):
    x = 1e9 + np.array([[0, 0], [1, 1.0]])
    assert empirical_distance(unit * x, unit * (x + np.array([3, 4]))) == 5 * unit


def test_the_error_covers_a_plan_that_is_not_the_best(monkeypatch):
    monkeypatch.setattr(transport, "MOST_ROUNDS", 1)
    x, y = np.random.default_rng(0).normal(size=(2, 200, 2))
    x[0] = y[0] = 1e7
    found = empirical_distance(x, y)
    assert 1e-3 < found - assignment(x, y) <= found.error


def test_columns_in_another_order_are_refused():
    x = pd.DataFrame({"a": [0, 1], "b": [5, 7]})
    assert empirical_distance(x, x[::-1]) == empirical_distance(x, x.set_axis(["u", "v"], axis=1)) == 0
    with pytest.raises(ValueError, match="x and y have the same labels in another order"):
        empirical_distance(x, x[["b", "a"]])


def test_clusters_at_random_scales():
    rng = np.random.default_rng(0)
    for _ in range(600):
        centres = rng.normal(size=(6, 2)) * 10 ** rng.uniform(0, 16, (6, 1))
        x, y = (rng.normal(size=(n, 2)) + centres[np.arange(n) % 6] for n in rng.choice([12, 30, 60], 2))
        found, truth = empirical_distance(x, y), assignment(x, y)
        assert abs(found - truth) <= found.error <= 1e-9 * truth
