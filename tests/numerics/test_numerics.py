import copy
import math
import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy import special

from crvdep import AccuracyError, Estimate
from crvdep.core.estimate import root
from crvdep.numerics.interpolation import tabulate
from crvdep.numerics.mellin import mixed_gamma_tail
from crvdep.numerics.quadrature import integrate
from crvdep.numerics.special import log_gamma_quantile, log_rising


def test_an_estimate_is_a_float_that_keeps_its_error():
    x = Estimate(0.1, 1e-9)
    for twin in (pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x)):
        assert (twin, twin.error) == (0.1, 1e-9)
    assert (str(x), f"{x}", type(x + 1), type(-x)) == ("0.1", "0.1", float, float)


def test_an_estimate_is_never_nan():
    with pytest.raises(AccuracyError):
        Estimate(math.nan)


@pytest.mark.parametrize("square", [0, 1e-14, 1e-12, 2e-12, 1])
def test_the_error_of_a_root_covers_both_ends(square):
    result = root(Estimate(square, 1e-12))
    for end in (max(square - 1e-12, 0), square + 1e-12):
        assert abs(math.sqrt(end) - result) <= result.error


@pytest.mark.parametrize("kink", [1e-3, 0.3, 0.4999, 0.999])
def test_quadrature_finds_an_undeclared_kink(kink):
    result = integrate(lambda x: np.abs(x - kink), [0, 1])
    assert result == pytest.approx((kink**2 + (1 - kink) ** 2) / 2, abs=1e-12)


def test_quadrature_refuses_noise():
    rng = np.random.default_rng(0)
    with pytest.raises(AccuracyError):
        integrate(lambda x: rng.random(x.shape), [0, 1])


def test_a_table_follows_a_discontinuity():
    def f(x):
        return np.exp(x) * (x > 0.3)

    x = np.linspace(0, 1, 1000)
    assert tabulate(f, np.array([0.0, 1]), rtol=1e-13)(x) == pytest.approx(f(x), abs=1e-12)


@pytest.mark.parametrize("x", [1e-4, 29.0, 31.0, 1e9])
def test_gamma_ratio(x):
    with mp.workdps(40):
        p = mp.mpc(1, 7)
        truth = complex(mp.gamma(x + p) / mp.gamma(x) / mp.mpf(x) ** p)
    assert np.exp(log_rising(x, 1 + 7j)) == pytest.approx(truth, rel=1e-13)


@pytest.mark.parametrize("shape", [0.02, 1.0, 1e6])
def test_gamma_quantiles_invert_the_distribution_function(shape):
    u = np.linspace(0.001, 0.999, 50)
    assert special.gammainc(shape, np.exp(log_gamma_quantile(shape, u))) == pytest.approx(u, abs=1e-6)


def test_mellin_inversion_recovers_from_a_short_reach():
    """Γ(p) is the transform of e⁻ˢ."""
    s = np.geomspace(0.01, 30, 20)
    assert mixed_gamma_tail(np.log, 0.0, s, reach=2) == pytest.approx(np.exp(-s), abs=1e-13)


def test_a_step_cannot_hide_in_the_middle_of_a_panel():
    assert integrate(lambda x: 1.0 * (x < 0.51), [0, 1]) == pytest.approx(0.51, abs=1e-11)
