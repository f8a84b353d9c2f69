import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from registry import every_family, families
from scipy import integrate, special, stats
from scipy.interpolate import BSpline

import crvdep as cd
from crvdep import (
    AccuracyError,
    Additive,
    Blocks,
    Clayton,
    Compound,
    Exchangeable,
    FromJumps,
    GeneralizedGamma,
    Independent,
    MarginalFromDensity,
    crv_distance,
    empirical_distance,
    intensity_bound,
    moment_bound,
    sample_vector,
    set_distance,
)
from crvdep.measures.distance import exact
from crvdep.measures.distance.exact import _beyond_normal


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
        slack = distance.error
        assert lower - lower.error - slack <= distance.unclamped <= upper + upper.error + slack
        assert 2 * distance * distance.error <= family.distance * model.a * model.d * model.marginal.m2


@pytest.mark.parametrize("sigma", [0, 0.95])
def test_each_bound_is_reached_in_its_limit(sigma):
    rare, dense = (Compound(0.5, d=3, a=a, marginal=GeneralizedGamma(sigma)) for a in (1e-4, 1e4))
    assert 0 < 1 - crv_distance(rare).unclamped / intensity_bound(rare) < 1e-4
    assert 0 < crv_distance(dense).unclamped / moment_bound(dense) - 1 < 1e-3


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (Clayton(0.045, d=6, a=2500), 2e-3),
        (Clayton(1, d=3, a=1e4, marginal=GeneralizedGamma(0.95)), 2e-3),
        (FromJumps([[2, 1], [1, 2], [0.01, 0], [0, 0.01]], [1, 1, 900, 900], a=1e4), 1e-4),
    ],
    ids=["sampled", "sampled dust", "listed"],
)
def test_many_jumps_below_the_step_of_a_lattice_give_the_normal_limit(model, error):
    found, total = crv_distance(model), model.a * model.d * model.marginal.m2
    assert abs(found.unclamped**2 - moment_bound(model) ** 2) <= 2 * found * found.error <= error * total


@pytest.mark.parametrize("a", [0.01, 2])
def test_a_law_with_steps_against_sums_of_uniforms(a):
    """With jumps uniform on (0, 1) at rate t, a mass is a Poisson mixture of Irwin–Hall laws."""
    x = np.linspace(0, 18, 9001)

    def survival(t):
        laws = [BSpline.basis_element(np.arange(n + 1)).antiderivative() for n in range(1, 28)]
        return sum(stats.poisson.pmf(n, t) * (1 - law(x.clip(max=n))) for n, law in enumerate(laws, 1))

    levels = special.expit(np.linspace(-25, 12, 200_001))
    one, other = (np.interp(-levels, -survival(k * a), x) / k for k in (2, 1))
    gap = np.trapezoid((one - other) ** 2, levels)
    found = set_distance(Independent(a=a, marginal=MarginalFromDensity(np.ones_like, support=(0, 1))), 1)
    assert abs(found.unclamped**2 - a / 3 - 2 * gap) <= 2 * found * found.error <= 1e-4 * 2 * a / 3


def test_a_law_with_kinks_by_inversion_and_on_a_lattice():
    model = Additive(0.5, d=500, marginal=MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1)))
    found, other = crv_distance(model), exact._cost_by_lattice(model, 1, 64)(1)
    assert abs(found.unclamped**2 - other) <= 2 * found * found.error <= 5e-7 * 500 / 3


def test_an_inversion_that_ripples_across_a_gap_in_the_law_is_not_trusted():
    """No sum lies between 0 and the least jump. There the inversion is 9e-5 off, and its lattices hide it."""
    model = Additive(0.246, d=190, a=0.0115, marginal=MarginalFromDensity(np.ones_like, support=(1, 2)))
    found, fine = set_distance(model, 1), exact._cost_by_lattice(model, model.a, 128)(model.a)
    assert abs(found.unclamped**2 - fine) <= 2 * found * found.error <= 1e-4 * model.a * 190 * 7 / 3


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


def test_a_distance_outside_its_bounds_is_refused(monkeypatch):
    most = intensity_bound(Compound(1)) ** 2
    monkeypatch.setattr(exact, "_cost_by_inversion", lambda *_: lambda t: t * (most + 1e-8))
    assert crv_distance(Compound(1)) == pytest.approx(most**0.5, abs=1e-14)
    assert crv_distance(Compound(1)).unclamped ** 2 == pytest.approx(most + 1e-8, abs=1e-14)
    for wrong in (most + 1e-6, moment_bound(Compound(1)) ** 2 - 1e-6):
        monkeypatch.setattr(exact, "_cost_by_inversion", lambda *_, wrong=wrong: lambda t: t * wrong)
        with pytest.raises(AccuracyError, match="the squared distance came out as"):
            crv_distance(Compound(1))


@pytest.mark.long
@families(lambda entry: entry.name in ("Clayton", "Hierarchical", "GeneralCompound", "FromDensity"))
def test_the_distance_against_pot_on_samples(family):
    """The diagonal is a line, so the cost splits into a moment and a transport between two samples on it.

    POT confirms that split on a subsample. On the whole sample it then gives the second part, and that part
    is what the two bounds disagree about.
    """
    import ot

    model = family.make(0.25, d=3, a=0.5)
    d, x = model.d, sample_vector(model, 300_000, tol=0.01, rng=0)
    few = x[:300]
    apart = d * few.var(axis=1).mean() + d * ot.wasserstein_1d(few.mean(axis=1), few[:, 0], p=2)
    assert empirical_distance(few, few[:, [0] * d]) ** 2 == pytest.approx(apart, rel=1e-9)

    along = [d * ot.wasserstein_1d(part.mean(axis=1), part.ravel(), p=2) for part in np.split(x, 10)]
    sampled = model.a * (d - 1) * model.spread() + d * ot.wasserstein_1d(x.mean(axis=1), x.ravel(), p=2)
    distance = set_distance(model, 1)
    allowed = 4 * stats.sem(along) + 2 * distance * distance.error
    assert distance.unclamped**2 == pytest.approx(sampled, abs=allowed)
    assert allowed < (intensity_bound(model) ** 2 - moment_bound(model) ** 2) / 2


def test_every_process_gets_the_same_last_bit():
    command = [sys.executable, "-c", "import crvdep as c; print(c.crv_distance(c.Compound(1)).hex())"]
    assert len({subprocess.check_output(command) for _ in range(3)}) == 1


def test_laws_too_narrow_for_a_lattice_are_nearly_normal():
    """Where the inversion works, it shows that skewness adds less than the error claimed for it."""
    marginal = cd.GeneralizedGamma(0.95, 3e7)
    for model in (
        cd.Compound(0.1, d=20, a=1e4),
        cd.Independent(d=5, a=1, marginal=cd.GeneralizedGamma(0.9, 1e3)),
    ):
        assert (
            0
            < cd.crv_distance(model).unclamped ** 2 - cd.moment_bound(model) ** 2
            < _beyond_normal(model) / 10
        )
    found = cd.crv_distance(model := cd.Blocks([1] * 880 + [2] * 60, a=1665, marginal=marginal))
    normal = cd.crv_distance(replace(model, marginal=cd.Gamma())) ** 2 * marginal.m2
    assert found**2 == pytest.approx(normal, rel=1e-3)
    assert found.error < 1e-5 * found
