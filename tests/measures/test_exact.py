import subprocess
import sys

import numpy as np
import pytest
from registry import every_family
from scipy import integrate, special, stats

from crvdep import (
    Additive,
    Blocks,
    Compound,
    Exchangeable,
    GeneralizedGamma,
    Independent,
    crv_distance,
    intensity_bound,
    moment_bound,
    set_distance,
)
from crvdep.measures import exact


def quantile_integral(isf, other_isf):
    def integrand(logit):
        p = special.expit(logit)
        return (isf(p) - other_isf(p)) ** 2 * p * (1 - p)

    return integrate.tanhsinh(
        integrand, np.arange(-40, 24, 4), np.arange(-36, 28, 4), rtol=1e-10
    ).integral.sum()


@pytest.mark.parametrize("a", [1e-4, 0.3, 7, 1e4])
@pytest.mark.parametrize(("m", "n"), [(2, 1), (20, 1), (3, 4)])
def test_gamma_blocks_against_gamma_quantiles(a, m, n):
    """With m blocks of n groups, the mean mass is Gamma(ma)/m."""
    gap = quantile_integral(stats.gamma(m * a, scale=1 / m).isf, stats.gamma(a).isf)
    distance = crv_distance(Blocks([n] * m, a=a))
    assert (
        abs(distance**2 - n * (m - 1) * a - m * n * gap) <= 2 * distance * distance.error <= 1e-7 * a * m * n
    )


@pytest.mark.parametrize("a", [0.3, 20])
def test_inverse_gaussian_masses(a):
    """At σ = 1/2, the mass for t is inverse Gaussian with mean t and shape 2t²."""

    def law(t, divisor):
        return stats.invgauss(1 / (2 * t), scale=2 * t * t / divisor)

    x = np.geomspace(a / 300, a + 80, 200_001)
    levels = special.expit(np.linspace(-28, 20, 4001))
    one, other = (np.interp(-levels, -law(k * a, k).sf(x), x) for k in (2, 1))
    gap = np.trapezoid((one - other) ** 2 * levels * (1 - levels), dx=48 / 4000)
    model = Independent(a=a, marginal=GeneralizedGamma(0.5))
    assert crv_distance(model) ** 2 == pytest.approx(a / 2 + 2 * gap, abs=1e-7 * a)


@pytest.mark.parametrize(
    ("model", "square"), [(Compound(1), 0.54940363), (Compound(5), 0.17290216), (Additive(0.5), 0.53841027)]
)
def test_known_values(model, square):
    assert crv_distance(model) ** 2 == pytest.approx(square, abs=1e-7)


@every_family
def test_the_distance_lies_between_its_bounds(family):
    rng = np.random.default_rng(2)
    for d in (2, 3, 6):
        model = family.make(rng.uniform(0.1, 0.95), d=d, a=10 ** rng.uniform(-2, 2))
        lower, distance, upper = moment_bound(model), crv_distance(model), intensity_bound(model)
        assert lower - lower.error <= distance <= upper + upper.error
        assert 2 * distance * distance.error <= family.distance * model.a * model.d * model.marginal.m2


@pytest.mark.parametrize("sigma", [0, 0.95])
def test_each_bound_is_reached_in_its_limit(sigma):
    rare, dense = (Compound(0.5, d=3, a=a, marginal=GeneralizedGamma(sigma)) for a in (1e-4, 1e4))
    assert 0 < 1 - crv_distance(rare) / intensity_bound(rare) < 1e-4
    assert 0 < crv_distance(dense) / moment_bound(dense) - 1 < 1e-3


def test_a_set_matters_through_its_mass_alone():
    assert set_distance(Compound(1, a=4), 0.25) ** 2 == pytest.approx(0.54940363, abs=1e-7)
    assert set_distance(Compound(1), 0) == crv_distance(Exchangeable()) == 0
    for mass in (1e-7, 1e-10, 1e-30):
        assert set_distance(Compound(1), mass) == pytest.approx(
            intensity_bound(Compound(1)) * mass**0.5, rel=1e-6, abs=0
        )
    with pytest.raises(ValueError, match=r"base_mass must be a number in \[0, 1\]"):
        set_distance(Compound(1), 1.5)


def test_the_supremum_need_not_be_the_whole_space(monkeypatch):
    """No known model peaks inside, so the cost of a set is replaced by one that does."""
    monkeypatch.setattr(exact, "_cost_by_inversion", lambda *_: lambda t: 0.55 - 20 * (t - 0.98) ** 2)
    assert crv_distance(Compound(1)) ** 2 == pytest.approx(0.55, abs=1e-9)
    assert set_distance(Compound(1), 1) ** 2 == pytest.approx(0.542)


def test_every_process_gets_the_same_last_bit():
    command = [sys.executable, "-c", "import crvdep as c; print(c.crv_distance(c.Compound(1)).hex())"]
    assert len({subprocess.check_output(command) for _ in range(3)}) == 1
