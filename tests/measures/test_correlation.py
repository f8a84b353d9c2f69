import mpmath as mp
import numpy as np
import pytest
from registry import every_normalizable_family
from scipy import special, stats

from crvdep import (
    Additive,
    Blocks,
    Clayton,
    Compound,
    FromJumps,
    GeneralizedGamma,
    Marginal,
    correlation,
    normalize,
    normalized_correlation,
    sample_measure,
)
from crvdep.numerics.quadrature import gauss_panels


@pytest.mark.parametrize("a", [1e-4, 0.05, 1, 12])
@pytest.mark.parametrize("z", [0.1, 0.9])
def test_the_additive_closed_form(a, z):
    """za/(a + 1)·₃F₂(az + 2, 1, 1; a + 2, a + 2; 1). For large a, mpmath needs it as Euler's integral."""
    if a <= 1:
        truth = z * a / (a + 1) * mp.hyp3f2(a * z + 2, 1, 1, a + 2, a + 2, 1)
    else:
        truth = z * a * mp.quad(lambda t: t**a * mp.hyp2f1(a * z + 2, 1, a + 2, 1 - t), [1e-9, 1])
    result = normalized_correlation(Additive(z, a=a))
    assert abs(result - truth) <= result.error <= 1e-6


def test_compound_values_and_limits():
    assert normalized_correlation(Compound(1)) == pytest.approx(0.75363965, abs=1e-7)
    assert normalized_correlation(Compound(3, a=1e4)) == pytest.approx(0.75, abs=1e-4)
    assert normalized_correlation(Compound(3, a=1e-3)) == pytest.approx(1, abs=1e-3)


def simulated(model, draws):
    """The ratio of the two chances of a tie, and its standard error."""
    rng = np.random.default_rng(3)
    weights = [normalize(sample_measure(model, tol=0.005, rng=rng)).weights for _ in range(draws)]
    between, within = np.array([(w[:, 0] @ w[:, 1], np.mean(np.sum(w**2, axis=0))) for w in weights]).T
    ratio = between.mean() / within.mean()
    return ratio, stats.sem(between - ratio * within) / within.mean()


@pytest.mark.long
@every_normalizable_family
def test_quadrature_agrees_with_simulated_ties(family):
    model = family.make(0.4, a=0.7)
    result, (ratio, error) = normalized_correlation(model), simulated(model, 1200)
    assert result == pytest.approx(ratio, abs=4 * error + 0.002)
    assert result.error <= family.normalised


def test_clayton_tends_to_the_correlation_of_the_measures():
    model = Clayton(1, a=1e4)
    assert normalized_correlation(model) == pytest.approx(correlation(model), abs=1e-4)


def test_clayton_at_a_small_total_mass():
    """In the limit only the copula F counts: ∫₀¹ ∂₁∂₂F/(1 − F) along (t, 1 − t). At θ = 1, F is t(1 − t)."""
    limit = 4 * np.pi / 27**0.5 - 2
    assert normalized_correlation(Clayton(1, a=1e-6)) == pytest.approx(limit, abs=1e-6)


def test_finitely_many_jumps_cannot_be_normalised():
    with pytest.raises(ValueError, match="a group has no jump at all"):
        normalized_correlation(FromJumps([[1, 2], [2, 1]], [1, 1]))


@pytest.mark.parametrize(
    "model", [Compound(1e-4, a=1e-4), Compound(0.5, a=0.1, marginal=GeneralizedGamma(0.4, rate=3))], ids=repr
)
def test_hard_cases_against_simulated_ties(model):
    ratio, error = simulated(model, 1200)
    assert normalized_correlation(model) == pytest.approx(ratio, abs=4 * error + 0.002)


def test_the_sampled_route_agrees_with_the_quadrature(monkeypatch):
    expected = normalized_correlation(Compound(0.7, a=2))
    monkeypatch.setattr(Compound, "tie_ratio", lambda *_: None)
    sampled = normalized_correlation(Compound(0.7, a=2))
    assert abs(sampled - expected) <= sampled.error < 0.003


@pytest.mark.parametrize("sigma", [0, 0.95])
def test_the_generic_laplace_exponent_agrees_with_the_closed_form(sigma):
    marginal, log_u = GeneralizedGamma(sigma, 2), np.array([-30.0, -1, 3, 200])
    assert Marginal.laplace(marginal, log_u) == pytest.approx(
        np.array(marginal.laplace(log_u)), rel=1e-9, abs=0
    )


def test_each_pair_has_its_own_correlation():
    model = Blocks([2, 1])
    for measure in (correlation, normalized_correlation):
        assert (measure(model), measure(model, (2, 0))) == (1, 0)
        for groups in [(0, 0), (0, 3), (-1, 0), (0,), (0, 1.5)]:
            with pytest.raises(ValueError, match=r"groups.* in \[0, 2\]"):
                measure(model, groups)


@pytest.mark.parametrize(("theta", "sigma"), [(0.5, 0), (20, 0), (2, 0.6)])
def test_claytons_laplace_exponent_against_its_conditional_law(theta, sigma):
    """The library integrates the joint tail. This integrates over one jump, and its partner given it."""
    model, u, w = Clayton(theta, marginal=GeneralizedGamma(sigma)), 3.0, 0.4
    log_x, dx = gauss_panels(np.linspace(-30, 4, 35), 8)
    logit, dt = gauss_panels(np.linspace(-24, 24, 33), 8)
    x, chance = np.exp(log_x)[:, None], special.expit(logit)
    # Given x, the partner exceeds y with chance (1 + (U(x)/U(y))^θ)^(−1 − 1/θ).
    level = model.marginal.tail(x) / np.expm1(-special.log_expit(logit) / (1 + 1 / theta)) ** (1 / theta)
    y = model.marginal.inverse_tail(level)
    mass = (dx[:, None] * x * model.marginal.density(x)) * (dt * chance * (1 - chance))
    both = np.sum(mass * np.expm1(-u * x) * np.expm1(-w * y))
    apart = model.marginal.laplace(np.log([u, w]))[0].sum()
    expected = [apart - both, np.sum(mass * u * x * w * y * np.exp(-u * x - w * y))]
    assert np.ravel(model._pair_laplace(np.log([u]), np.log([w]), 6)) == pytest.approx(expected, abs=1e-7)
