import pickle

import pytest

from crvdep import AccuracyError, Estimate
from crvdep.core.estimate import clamp, root
from crvdep.numerics.refinement import refine


def gap(new, old):
    return abs(new - old)


def test_refinement_stops_at_the_first_level_that_settles():
    assert refine(lambda n: 1 / n, (1, 2, 4, 8), lambda _: 0.25, gap) == (0.25, 0.25, True)


def test_a_result_that_wanders_gets_a_wide_error():
    assert refine(lambda n: 1 / n, (1, 2, 4, 8), lambda _: 0.1, gap) == (0.125, 0.5, False)


def test_a_clamp_keeps_what_was_computed():
    inside, moved = (
        clamp(Estimate(0.5, 0.1), 0, 1, "x"),
        clamp(Estimate(1.25, 0.125), 0, Estimate(1, 0.2), "x"),
    )
    assert (inside, inside.unclamped, inside.error) == (0.5, 0.5, 0.1)
    assert (moved, pickle.loads(pickle.dumps(moved)).unclamped, moved.error) == (1, 1.25, 0.25)
    assert (root(Estimate(-0.25, 1)), root(Estimate(-0.25, 1)).unclamped) == (0, -0.5)
    with pytest.raises(AccuracyError, match=r"x came out as 1.25 ± 1e-01, but must lie in \[0, 1\]"):
        clamp(Estimate(1.25, 0.125), Estimate(0, 9), 1, "x")
