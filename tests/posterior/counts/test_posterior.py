import itertools
import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from registry import every_family, families
from scipy import integrate, stats

import crvdep as cd
from crvdep import Compound, poisson_posterior


@pytest.mark.parametrize(
    ("counts", "exposure", "a"),
    [
        ([1, 6], [2, 3], 1),
        ([200, 200], [1e-3, 2e-3], 1e-4),
        ([200, 0], [1e-3, 1e3], 1e4),
        ([0, 0], [0, 5], 2),
        ([3, 0, 9, 4], [1, 0, 2, 7], 0.5),
    ],
)
def test_the_conjugate_answers_at_both_ends(counts, exposure, a):
    n, e = np.array(counts), np.array(exposure)
    apart = poisson_posterior(cd.Independent(d=len(n), a=2 * a), n, e, base_mass=0.5)
    assert apart.mean == pytest.approx((a + n) / (1 + e), rel=1e-10)
    assert apart.sd == pytest.approx(np.sqrt(a + n) / (1 + e), rel=1e-8)
    assert apart.log_evidence == pytest.approx(stats.nbinom.logpmf(n, a, 1 / (1 + e)).sum(), rel=1e-10)
    pooled = poisson_posterior(cd.Exchangeable(d=len(n), a=a), n, e)
    assert pooled.mean == pytest.approx((a + n.sum()) / (1 + e.sum()), rel=1e-10)
    assert pooled.sd == pytest.approx(np.sqrt(a + n.sum()) / (1 + e.sum()), rel=1e-8)


@pytest.mark.parametrize(("phi", "sigma"), [(1e-3, 0), (0.7, 0.5), (300, 0)])
def test_compound_against_derivatives_in_mpmath(phi, sigma):
    """With one event, in group 1, the evidence and the means need only the first two cumulants."""

    def tau(q, r):
        def integrand(w):  # u = 1 − w^(1/shape) removes the singular end
            u = 1 - w ** (1 / shape)
            scores = mp.rf(phi, q) * mp.rf(phi, r) * (1 + 2 * u) ** (-phi - q) * (1 + 5 * u) ** (-phi - r)
            return u ** (q + r - 1 - sigma) * scores / shape if u else 0

        return mp.quad(integrand, [0, 0.5, 0.9, 0.99, 0.999, 1]) / mp.rf(phi, sigma) / mp.gamma(1 - sigma)

    with mp.workdps(25):
        shape = mp.mpf(phi) + sigma
        truth = [3 * tau(1, 0) + tau(1, 1) / tau(0, 1), 3 * tau(0, 1) + tau(0, 2) / tau(0, 1)]
    found = poisson_posterior(Compound(phi, a=3, marginal=cd.GeneralizedGamma(sigma)), [0, 1], [2, 5])
    assert found.mean == pytest.approx(np.array(truth, dtype=float), rel=1e-9)


def test_many_events_against_the_hierarchy_itself():
    """Given the top mass, the counts are independent negative binomials."""
    n, e, top = np.array([200, 180]), np.array([40, 90]), np.linspace(0.01, 40, 8000)[:, None]
    weights = stats.gamma.pdf(top[:, 0], 2) * stats.nbinom.pmf(n, 3 * top, 3 / (3 + e)).prod(axis=1)
    found = poisson_posterior(cd.Hierarchical(3, a=2), n, e)
    assert found.mean == pytest.approx(weights @ ((3 * top + n) / (3 + e)) / weights.sum(), rel=1e-9)
    assert found.log_evidence == pytest.approx(np.log(integrate.simpson(weights, x=top[:, 0])), abs=1e-8)


def test_three_routes_to_the_same_compound_model():
    uniform = cd.MarginalFromDensity(lambda u: 1 / u, support=(0, 1))
    truth = poisson_posterior(Compound(1), [20, 14], [10, 30])
    for model in (
        cd.GeneralCompound(uniform, stats.expon()),
        cd.FromDensity(lambda x, y: np.exp(-x - y) * (1 + x + y) / (x + y) ** 2),
    ):
        found = poisson_posterior(model, [20, 14], [10, 30])
        assert np.r_[found.mean, found.sd] == pytest.approx(np.r_[truth.mean, truth.sd], rel=1e-8)
        assert abs(found.log_evidence - truth.log_evidence) <= found.log_evidence.error


def test_a_density_that_is_not_symmetric():
    """It is a sum of exponentials, so each τ is a sum of products."""
    terms = [(0.5, 1, 1), (6, 2, 3), (-6, 2, 2), (1, 2, 1), (-3, 1, 3), (3, 1, 2)]

    def tau(q, r):
        return sum(
            c * math.factorial(q) * math.factorial(r) / (b + 2) ** (q + 1) / (k + 3) ** (r + 1)
            for c, b, k in terms
        )

    def density(x, y):
        return np.exp(-x - y) * (1 + 0.5 * (2 * np.exp(-x) - 1) * (6 * np.exp(-2 * y) - 6 * np.exp(-y) + 1))

    truth = [tau(1, 0) + tau(1, 1) / tau(0, 1), tau(0, 1) + tau(0, 2) / tau(0, 1)]
    assert poisson_posterior(cd.FromDensity(density), [0, 1], [2, 3]).mean == pytest.approx(truth, rel=1e-8)


@pytest.mark.parametrize(
    "marginal", [cd.GeneralizedGamma(0.95), cd.MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))]
)
def test_a_clayton_group_without_exposure_tells_nothing(marginal):
    alone = poisson_posterior(cd.Independent(marginal=marginal), [0, 7], [0, 3])
    found = poisson_posterior(cd.Clayton(2, marginal=marginal), [0, 7], [0, 3])
    assert found.mean[1] == pytest.approx(alone.mean[1], rel=1e-8)
    assert found.mean[0] > alone.mean[0]


@every_family
def test_against_importance_sampling(family):
    model = family.make(0.5, d=2 if family.name == "Subclass" else 4, a=1.5)
    n, e = np.array([0, 4, 1, 2])[: model.d], np.array([1.5, 1, 0.3, 0.8])[: model.d]
    x = cd.sample_vector(model, 30_000, rng=0)
    weights, found = stats.poisson.pmf(n, e * x).prod(axis=1), poisson_posterior(model, n, e)
    assert found.error <= family.posterior
    residuals = [weights - math.exp(found.log_evidence), *(weights * (x - found.mean).T)]
    for residual in [*residuals, *(weights * ((x - found.mean) ** 2 - found.sd**2).T)]:
        assert abs(residual.mean()) <= 4.5 * stats.sem(residual)


@families(lambda entry: entry.groups[0] == 2 and entry.name != "Subclass")
def test_the_evidence_sums_to_one(family):
    model = family.make(0.5)
    patterns = [n for n in itertools.product(range(5), repeat=2) if sum(n) < 5]
    total = sum(math.exp(poisson_posterior(model, n, [0.004, 0.006]).log_evidence) for n in patterns)
    assert total == pytest.approx(1, abs=2e-8)


def test_the_evidence_sums_to_one_over_many_counts():
    patterns = itertools.product(range(19), repeat=2)
    total = sum(math.exp(poisson_posterior(Compound(2), n, 0.35).log_evidence) for n in patterns)
    assert total == pytest.approx(1, abs=1e-9)


@every_family
def test_an_empty_set_has_no_mass(family):
    model = family.make(0.5)
    assert not poisson_posterior(model, [0] * model.d, 1, base_mass=0).mean.any()


def test_counts_beyond_the_reach_of_a_table_are_refused():
    marginal = cd.MarginalFromDensity(lambda x: np.exp(-x) / x)
    with pytest.raises(cd.AccuracyError, match="too far in the tail"):
        poisson_posterior(cd.Exchangeable(marginal=marginal), [400, 0], 1e-3)


@pytest.mark.parametrize(
    ("model", "counts", "exposure", "message"),
    [
        (Compound(1), [1, -2], [1, 1], r"counts\[1\] must be an integer"),
        (Compound(1), [1.5, 2], [1, 1], r"counts\[0\] must be an integer"),
        (Compound(1), [1, None], [1, 1], r"counts\[1\]"),
        (Compound(1), [1, 2], [np.nan, 1], r"exposure\[0\]"),
        (Compound(1), [1, 2, 3], [1, 1], "counts must have one entry for each of d = 2"),
        (Compound(1), [1, 2], [1], "exposure must have one entry"),
        (Compound(1), [1, 2], [1, 0], r"counts\[1\] is 2, but exposure\[1\] is 0"),
        (Compound(1), [5000, 5001], 1, "sum of at most 10,000, got 10,001"),
        (Compound(1), [1e300, 1e300], 1, "sum of at most 10,000"),
        (Compound(1, d=101), [1] * 101, 1, "d must be at most 100"),
    ],
)
def test_refusals_name_the_place(model, counts, exposure, message):
    with pytest.raises((TypeError, ValueError), match=message):
        poisson_posterior(model, counts, exposure)


def test_series_are_paired_only_where_the_order_is_clear():
    counts = pd.Series({"a": 1, "b": 6})
    for index in ("ab", "xy", "bc"):
        found = cd.poisson_posterior(cd.Independent(), counts, pd.Series([2, 3], list(index)))
        assert found.mean == pytest.approx([2 / 3, 7 / 4])
    with pytest.raises(ValueError, match=r"counts and exposure .* order: 'a' and 'b' at position 0"):
        cd.poisson_posterior(cd.Independent(), counts, pd.Series({"b": 3, "a": 2}))


def test_a_mean_far_below_its_standard_deviation_keeps_its_digits():
    """With no event, the number of unit jumps is Poisson with mean e⁻ᵉ. Beyond floats, it is refused."""
    model = cd.FromJumps([[1, 0], [0, 1]], [1, 1])
    found = cd.poisson_posterior(model, [0, 0], 250)
    assert abs(found.mean[0] / np.exp(-250) - 1) <= found.error < 1e-10
    assert found.log_evidence.error < 1e-10
    with pytest.raises(cd.AccuracyError, match="too unlikely under this prior for floats"):
        cd.poisson_posterior(model, [0, 0], 800)
