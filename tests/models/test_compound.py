import mpmath as mp
import numpy as np
import oracle
import pytest

from crvdep import Compound, GeneralizedGamma


@pytest.mark.parametrize(("phi", "d", "sigma"), [(1e-4, 2, 0), (0.37, 3, 0.5), (12.3, 2, 0.95), (1.3, 7, 0)])
def test_the_summed_tail_is_right_even_far_out(phi, d, sigma):
    model = Compound(phi, d=d, marginal=GeneralizedGamma(sigma))
    for s in (1e-30, 0.01, 1.5, 20, 150):
        with mp.workdps(30):
            truth = float(oracle.compound_tail(mp.mpf(s), phi, d, sigma))
        tail = model.sum_tail(s)
        assert abs(tail - truth) <= tail.error <= 2e-9 * truth


@pytest.mark.parametrize("phi", [1e-6, 1e-4, 0.1, 1, 29, 31, 1e3, 1e6, 1e8])
@pytest.mark.parametrize("d", [2, 1000])
def test_the_mellin_route_agrees_with_the_defining_integral(phi, d):
    model = Compound(phi, d=d, marginal=GeneralizedGamma(0.25, rate=2))
    s = d * np.geomspace(1e-4, 10, 12)
    rel = 2e-10 if d * phi > 1e6 else 0  # SciPy's incomplete gamma function weakens at such shapes
    assert s**2 * model.tail_of_sum(s) == pytest.approx(s**2 * model.sum_tail(s), abs=1e-12 * d**2, rel=rel)
