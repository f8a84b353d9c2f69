import mpmath as mp
import numpy as np
import oracle
import pytest

from crvdep import Estimate, Gamma, GeneralizedGamma

SIZES = np.array([1e-200, 1e-25, 1e-8, 0.01, 0.7, 5, 40, 300])


@pytest.mark.parametrize("sigma", [0, 1e-9, 0.3, 0.95])
@pytest.mark.parametrize("rate", [1e-9, 1, 1e9])
def test_the_tail_and_its_inverse_hold_their_errors(sigma, rate):
    marginal = GeneralizedGamma(sigma, rate)
    for x in SIZES / rate:
        with mp.workdps(30):
            truth = float(mp.mpf(rate) ** sigma * oracle.marginal_tail(mp.mpf(x) * rate, sigma))
        tail, inverse = marginal.tail(x), marginal.inverse_tail(truth)
        assert abs(tail - truth) <= tail.error <= 1e-9 * truth
        assert abs(inverse - x) <= inverse.error <= 1e-9 * x


def test_density_and_moments():
    marginal = GeneralizedGamma(0.4, rate=3)
    assert marginal.density(2) == pytest.approx(
        -float(mp.diff(lambda x: 3**0.4 * oracle.marginal_tail(3 * x, 0.4), 2))
    )
    for p in (1, 2):
        assert marginal.moment(p) == pytest.approx(marginal.table.moments[p], rel=1e-13)


def test_shapes():
    assert isinstance(Gamma().tail(np.float32(1)), Estimate)
    assert Gamma().inverse_tail(np.ones((2, 3))).shape == (2, 3)
    assert Gamma().inverse_tail(1000) == Gamma().tail(1000) == 0


def test_the_stable_measure_is_refused_with_the_reason():
    with pytest.raises(ValueError, match="second moment is infinite"):
        GeneralizedGamma(0.5, rate=0)
