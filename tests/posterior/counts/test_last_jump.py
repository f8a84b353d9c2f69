import numpy as np
import pytest

from crvdep.posterior.counts.last_jump import common_rates


@pytest.mark.parametrize(
    ("counts", "groups"),
    [
        ([500, 510, 490, 900], [[0, 1, 2]]),
        ([900, 300, 880, 310], [[1, 3], [0, 2]]),
        ([500, 510, 490, 1000, 1020, 990, 2400, 2440, 2380], [[3, 4, 5], [0, 1, 2], [6, 7, 8]]),
        ([100, 300, 900, 2700], []),
        ([5, 5, 5], []),
    ],
)
def test_the_groups_of_each_common_rate(counts, groups):
    rates = common_rates(np.array([counts]), np.ones((1, len(counts))))
    assert [np.flatnonzero(alike).tolist() for alike in rates] == groups
