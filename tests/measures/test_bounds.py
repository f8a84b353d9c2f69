import math

import mpmath as mp
import numpy as np
import oracle
import ot
import pytest
from registry import every_family
from scipy import integrate

from crvdep import (
    Additive,
    Blocks,
    Compound,
    Exchangeable,
    GeneralizedGamma,
    Independent,
    compound_k,
    discretize,
    intensity_bound,
    levy_distance,
    truncated_distance,
)
from crvdep.measures.diagonal import quick_gap, smooth_gap

NEARLY = 1 - 2.0**-46


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (Independent(d=1000), lambda: oracle.shared({1: 1000})),
        (Additive(0.25, d=3), lambda: oracle.shared({1: 2.25, 3: 0.25})),
        (Blocks([1, 2], marginal=GeneralizedGamma(0.5)), lambda: oracle.shared({1: 1, 2: 1}, 0.5)),
        (Compound(0.37), lambda: oracle.compound(0.37, 2)),
        (Compound(2.3, d=3, marginal=GeneralizedGamma(0.25)), lambda: oracle.compound(2.3, 3, 0.25)),
    ],
    ids=lambda x: "" if callable(x) else repr(x),
)
def test_the_distance_agrees_with_mpmath_within_its_own_error(model, truth):
    with mp.workdps(20):
        expected = float(mp.sqrt(truth()))
    distance = levy_distance(model)
    assert abs(distance - expected) <= distance.error <= 2e-11 * math.sqrt(model.d)


def test_no_cancellation_next_to_exchangeability():
    """The step along the diagonal is of second order in 1 − z, so W*² is 1 − z to 14 digits."""
    distance = levy_distance(Additive(NEARLY))
    assert abs(distance - 2.0**-23) <= distance.error < 1e-10


@pytest.mark.parametrize(
    ("phi", "k"),
    [(0.01, 0.3067798006313), (1, 0.1426413249399), (5, 0.0440149889478), (100, 0.0024843844256)],
)
def test_known_values_of_k(phi, k):
    assert compound_k(phi) == pytest.approx(k, abs=1e-12)


def test_both_ends_of_k():
    assert 4 * compound_k(1e-6) == pytest.approx(levy_distance(Independent()) ** 2, abs=2e-6)
    for phi in (1e4, 1e6, 1e8):
        k = compound_k(phi)
        assert abs(4 * k - 1 / (phi + 1) - 3 / (8 * (phi + 1) ** 2)) <= 2 / phi**3 + 4 * k.error


def test_k_keeps_the_shape_of_an_array():
    assert compound_k([[1, 2, 3]]).shape == (1, 3)
    assert compound_k([]).shape == (0,)


def test_the_two_quadratures_agree_over_the_stated_ranges():
    rng = np.random.default_rng(0)
    for _ in range(40):
        marginal = GeneralizedGamma(rng.choice([0, 0.5, 0.95]), rng.choice([1e-9, 1, 1e9]))
        d = int(rng.choice([2, 7, 60, 1000]))
        for model in (
            Compound(10 ** rng.uniform(-4, 3), d=d, marginal=marginal),
            Additive(rng.random(), d=d, marginal=marginal),
        ):
            atol = 1e-11 * marginal.moment(2)
            assert quick_gap(model, atol) == pytest.approx(smooth_gap(model, atol / 10), abs=atol)


@every_family
def test_the_bound_grows_like_the_root_of_a(family):
    assert intensity_bound(family.make(0.5, a=1e4)) == pytest.approx(100 * levy_distance(family.make(0.5)))


@pytest.mark.long
@every_family
def test_truncated_distances_rise_to_the_limit(family):
    model = family.make(0.4, d=3)
    terms = [truncated_distance(model, r) for r in (1e-3, 0.5, 4, 1e4)]
    limit = levy_distance(model)
    for lower, upper in zip(terms, [*terms[1:], limit], strict=True):
        assert lower <= upper + lower.error + upper.error
    assert abs(terms[-1] - limit) <= terms[-1].error + limit.error + 1e-10


@pytest.mark.long
@every_family
@pytest.mark.parametrize("r", [0.05, 3])
def test_pot_agrees_with_the_truncated_distance(family, r):
    model = family.make(0.5)
    x, p = discretize(model, r, 22**model.d)  # the same number of cells along each axis
    assert p.sum() == pytest.approx(r, rel=1e-9)
    # The exchangeable side comes from the marginal's quantiles, not from `discretize`.
    levels = r * np.linspace(0, 1, 1501) ** 3
    y = model.marginal.inverse_tail((levels[1:] + levels[:-1]) / 2)[:, None] * np.ones(model.d)
    cost = r * ot.emd2(p / r, np.diff(levels) / r, ot.dist(x, y), numItermax=10**7)
    assert cost == pytest.approx(truncated_distance(model, r) ** 2, abs=0.004 * model.marginal.moment(2))


def test_a_known_truncated_distance():
    assert truncated_distance(Compound(1), 1) == pytest.approx(0.734782015, abs=1e-9)


def test_discretize_reaches_any_mass_and_dimension():
    points, masses = discretize(Exchangeable(d=300), 2000, 40)
    assert points.shape == (40, 300)
    assert masses.sum() == pytest.approx(2000)
    assert masses @ points == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("r", [1e-9, 1e-6])
def test_a_truncation_that_keeps_only_shared_jumps(r):
    """Those are the jumps of z·ρ₁ on the diagonal, so the cost is d∫₀ʳ (U⁻¹(t/z) − U⁻¹(t))² dt."""
    marginal = GeneralizedGamma(0.9, 450)

    def integrand(log_t):
        t = np.exp(log_t)
        return 8 * t * (marginal.inverse_tail(2 * t) - marginal.inverse_tail(t)) ** 2

    truth = np.sqrt(integrate.fixed_quad(integrand, np.log(r) - 30, np.log(r), n=60)[0])
    found = truncated_distance(Additive(0.5, d=8, marginal=marginal), r)
    assert found == pytest.approx(truth, rel=1e-7, abs=0)
