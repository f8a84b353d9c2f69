import numpy as np
import pytest
from scipy import special, stats

from crvdep.posterior.numerics.bromwich import bromwich


@pytest.mark.parametrize("seed", range(10))
def test_the_noise_of_a_transform_is_not_taken_for_a_chance(seed):
    """The count is far above its mean, and the transform has ten digits, as that of a rule may have."""
    rng = np.random.default_rng(seed)
    n, e, shape = 400, 100.0, 60

    def log_laplace(s):
        return -shape * special.log1p(s.T[:, None] / shape) + 1e-10 * rng.normal(size=len(s))

    chance, bound = bromwich(log_laplace, np.array([n]), np.array([e]), np.zeros(1))[:2].ravel()
    assert chance == -np.inf
    assert bound + n * np.log(e) > stats.nbinom.logpmf(n, shape, shape / (shape + e))
