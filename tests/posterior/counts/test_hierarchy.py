"""The rule over the base of a hierarchy, against its closed form: a sum over the number of tables."""

import numpy as np
import pytest
from scipy import special, stats

import crvdep as cd
from crvdep.numerics.special import log_pochhammer
from crvdep.posterior.counts import hierarchy, likelihood
from crvdep.posterior.counts.moments import Problem
from crvdep.posterior.latent.families import hierarchical_latent


def log_weight(model, n, e):
    """Πᵢ (αT)_nᵢ is a polynomial, and its power H has a gamma integral."""
    alpha, b = model.latent().hierarchy
    log_ways = np.zeros(1)
    with np.errstate(divide="ignore"):
        for j in np.concatenate([np.arange(count) for count in n]):
            log_ways = np.logaddexp(np.r_[log_ways + np.log(j), -np.inf], np.r_[-np.inf, log_ways])
    tables = np.arange(len(log_ways))
    log_rate = np.log1p(alpha * np.log1p(e / b).sum())
    terms = log_ways + log_pochhammer(model.a, tables) + tables * (np.log(alpha) - log_rate)
    return special.logsumexp(terms) - model.a * log_rate - np.sum(n * np.log(b + e) + special.gammaln(n + 1))


def case(seed):
    """From end to end of the ranges of α and a. The prior may contradict the counts."""
    rng = np.random.default_rng(seed)
    d = int(rng.choice([2, 5, 30]))
    alpha, a, mean = np.exp(rng.uniform([-9, -18, -4], [11.5, 18, 4]))
    n, e = rng.poisson(mean * rng.gamma(2, 0.5, d)), np.exp(rng.normal(np.log(mean / a), 2, d))
    return cd.Hierarchical(alpha, d=d, a=a), n, e


@pytest.mark.parametrize("seed", range(40))
def test_a_posterior_has_the_closed_form(seed):
    model, n, e = case(seed)
    first = np.arange(model.d) == 0
    found = hierarchy.moments(Problem(model.latent(), model.a, n, e, (2,)))
    zeroth, once, twice = (log_weight(model, n + more * first, e) for more in range(3))
    assert found.log_weight == pytest.approx(zeroth, abs=found.weight_error)
    assert found.error < 1e-8
    assert found.mean[0] == pytest.approx((n[0] + 1) * np.exp(once - zeroth), rel=1e-9, abs=0)
    square = (n[0] + 1) * (n[0] + 2) * np.exp(twice - zeroth)
    assert found.mean[0] ** 2 + found.sd[0] ** 2 == pytest.approx(square, rel=1e-9, abs=0)
    shifted = log_weight(model, n, e + 2 * first) - zeroth
    if shifted > -700:  # a smaller chance is 0
        assert found.log_shifted[0, 0] == pytest.approx(shifted, abs=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_the_few_nodes_of_a_fit_give_three_digits(seed):
    model, n, e = case(seed)
    exact = cd.poisson_posterior(model, n, e)
    found = hierarchy.Concentration(model.latent(), np.array(model.a), n, e, likelihood._NODES)
    assert found.log_weight == pytest.approx(log_weight(model, n, e), abs=1e-3)
    assert (found.mean - exact.mean) / exact.sd == pytest.approx(0, abs=2e-3)
    assert found.sd == pytest.approx(exact.sd, rel=0.01)


@pytest.mark.parametrize("t", [1e9, 1e15, 1e25])
def test_a_base_that_is_certain_leaves_negative_binomials(t):
    n, e = np.array([9, 21]), np.array([2.0, 1.0])
    found = hierarchy.Concentration(hierarchical_latent(30 / t, 3), np.array(t), n, e, likelihood._NODES)
    truth = stats.nbinom.logpmf(n, 30, 3 / (3 + e)).sum()
    assert found.log_weight + n @ np.log(e) == pytest.approx(truth, abs=1e-3)
