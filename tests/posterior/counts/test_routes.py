"""Each route for many groups against the recursion, where both apply, or against a closed form."""

import mpmath as mp
import numpy as np
import pytest
from registry import families
from scipy import special, stats

import crvdep as cd
from crvdep.posterior.counts import blocks, hierarchy, recursion, sampled, weighted_jumps
from crvdep.posterior.counts.moments import Problem
from crvdep.posterior.numerics.importance import effective
from crvdep.posterior.numerics.power_series import log_exp_line

STABLE = cd.GeneralizedGamma(0.5)
#: The largest error that the sampled route may state under `precise_sampling`.
SAMPLED_ERROR = 0.025


@pytest.fixture
def precise_sampling(monkeypatch):
    monkeypatch.setattr(sampled, "_GOAL", 0.005)
    monkeypatch.setattr(sampled, "_MOST_WORK", 1000)


def agree(route, model, n, e, most):
    """The route is within its stated errors of the recursion, and those errors are below `most`.

    A sampled error is three standard errors, so another stream of draws misses it about once in fifty.
    """
    d = model.d
    problem = Problem(model.latent(), model.a, np.array(n[:d]), np.array(e[:d], dtype=float), (1, 2))
    found = route.moments(problem)
    truth = recursion.moments(problem._replace(shifts=()))
    error = found.error + truth.error + 1e-12
    weight_error = found.weight_error + truth.weight_error + 1e-12
    assert max(error, weight_error) < most

    assert abs(found.log_weight - truth.log_weight) <= weight_error
    assert np.all(np.abs(found.mean - truth.mean) <= error * truth.mean)
    assert np.all(np.abs(found.sd - truth.sd) <= error * (truth.mean + truth.sd))
    smallest = sampled._SMALL if route is sampled else 0  # below it, the stated error is absolute
    for w, shifted in zip(problem.shifts, np.exp(found.log_shifted[:, -1]), strict=True):
        more = recursion.moments(problem._replace(e=problem.e + w * np.eye(d)[-1], shifts=()))
        chance = np.exp(more.log_weight - truth.log_weight)
        assert abs(shifted - chance) <= (error + more.error) * max(chance, smallest)


@pytest.mark.parametrize(
    ("n", "e", "a"), [([0, 9, 3], [0, 2, 0.3], 1.5), ([12, 0, 7], [0.01, 50, 1e3], 0.02)]
)
@pytest.mark.parametrize("marginal", [cd.Gamma(), STABLE], ids=str)
def test_blocks(n, e, a, marginal):
    common = {"a": a, "marginal": marginal}
    for model in (
        cd.Independent(d=3, **common),
        cd.Exchangeable(d=3, **common),
        cd.Blocks([2, 1], **common),
        cd.Additive(0.4, d=3, **common),
    ):
        agree(blocks, model, n, e, 1e-8)


@pytest.mark.parametrize(("alpha", "a"), [(2, 1.5), (0.01, 1e-3), (300, 2e3)])
def test_hierarchy(alpha, a):
    agree(hierarchy, cd.Hierarchical(alpha, d=3, a=a), [0, 9, 3], [0, 2, 0.3], 1e-8)
    agree(hierarchy, cd.Hierarchical(alpha, a=a), [0, 0], [5, 0.1], 1e-8)
    agree(hierarchy, cd.Hierarchical(alpha, a=a), [0, 2], [1e3, 1e4], 1e-7)


# The other families' nodes take seconds.
@families(lambda entry: entry.name in ("Exchangeable", "Hierarchical", "Thinned", "Compound", "FromJumps"))
def test_sampled(family, precise_sampling):
    agree(sampled, family.make(0.5, d=3, a=1.5), [0, 4, 1], [1.5, 2, 0.3], SAMPLED_ERROR)


@pytest.mark.parametrize("name", ["log_weight", "mean", "sd", "log_shifted"])
def test_a_bias_of_five_percent_would_show(name, precise_sampling, monkeypatch):
    unbiased = sampled.moments

    def biased(problem):
        found = unbiased(problem)
        value = getattr(found, name)
        return found._replace(**{name: value + 0.05 if name.startswith("log") else 1.05 * value})

    monkeypatch.setattr(sampled, "moments", biased)
    with pytest.raises(AssertionError):
        agree(sampled, cd.Compound(2, d=3, a=1.5), [0, 4, 1], [1.5, 2, 0.3], most=np.inf)


@pytest.mark.parametrize(
    ("model", "n", "e"),
    [
        (cd.Compound(1, d=3, a=8), [5, 1, 14], [94, 15, 126]),  # the prior expects a hundred times as many
        (cd.Compound(3, d=3, a=0.1), [40, 30, 2], [1, 1, 1]),  # far too few, so several rare jumps are needed
        (cd.Clayton(1, a=1.5), [0, 9], [1.5, 2]),  # the counts rule out its largest node
    ],
)
def test_sampled_errors_hold_where_the_prior_contradicts_the_counts(model, n, e, precise_sampling):
    agree(sampled, model, n, e, SAMPLED_ERROR)


@pytest.mark.parametrize(
    ("model", "n", "e"),
    [
        (cd.Clayton(3, a=20), [40, 396], [14, 20]),  # the first count lies a period below the prior's mean
        (cd.Compound(30, d=3, a=0.2), [5, 14, 45], [94, 126, 10]),  # the last needs a tilt past some poles
    ],
)
def test_large_counts_that_the_prior_contradicts_keep_their_chances(model, n, e):
    problem = Problem(model.latent(), model.a, np.array(n), np.array(e, dtype=float))
    found, truth = sampled.moments(problem), recursion.moments(problem)
    assert found.weight_error < 0.3
    assert found.log_weight == pytest.approx(truth.log_weight, abs=found.weight_error)
    assert found.mean == pytest.approx(truth.mean, rel=found.error)


def test_a_few_heavy_draws_are_refused(monkeypatch):
    monkeypatch.setattr(sampled, "_MOST_WORK", 0)
    monkeypatch.setattr(sampled, "_BATCH", 4)
    with pytest.raises(cd.AccuracyError, match=r"draws carry all the weight.*match_moments"):
        cd.poisson_posterior(cd.Thinned(0.2, d=10, a=30), [0, 5] * 5, [100, 1] * 5)


def test_fifty_groups_and_ten_thousand_events():
    rng = np.random.default_rng(0)
    n, e = rng.multinomial(10_000, rng.dirichlet([3] * 50)), rng.uniform(100, 300, 50)
    top = np.linspace(0.3, 5, 4000)[:, None]
    logs = stats.gamma.logpdf(top[:, 0], 1) + stats.nbinom.logpmf(n, 2 * top, 2 / (2 + e)).sum(axis=1)
    found = cd.poisson_posterior(cd.Hierarchical(2, d=50), n, e)
    assert found.mean == pytest.approx(special.softmax(logs) @ ((2 * top + n) / (2 + e)), rel=1e-8)
    assert found.log_evidence == pytest.approx(special.logsumexp(logs) + np.log(4.7 / 3999), abs=1e-7)
    # With σ = ½ the pooled mass is inverse Gaussian, and its posterior mean a ratio of Bessel functions.
    found = cd.poisson_posterior(cd.Exchangeable(d=50, marginal=STABLE), n, e)
    z = 2 * mp.sqrt(1 + e.sum())
    ratio = 1 + 1 / z  # K(3/2)/K(1/2), then upward
    for order in np.arange(1.5, 10_000):
        ratio = 1 / ratio + 2 * order / z
    assert found.mean == pytest.approx(float(2 * ratio / z), rel=found.error)
    assert found.error < 1e-7


@pytest.mark.parametrize("t", [1e-200, 1e-3, 1e6])
def test_a_long_series_is_the_negative_binomial(t):
    q = np.arange(1, 2000)
    found = log_exp_line(np.r_[0, np.log(t / q) - 3 * q])
    assert found[1:] == pytest.approx(np.cumsum(np.log((t + (q - 1)) / q) - 3), rel=1e-12, abs=1e-9)


def test_draws_that_all_have_no_weight_are_refused(monkeypatch):
    monkeypatch.setattr(weighted_jumps, "exp_series", np.zeros_like)
    with pytest.raises(cd.RuledOut, match="too unlikely for floats"):
        cd.fit_counts([1, 6], [2, 3], cd.Compound, definition="published")
    with pytest.raises(cd.AccuracyError, match="draws carry all the weight"):
        cd.poisson_posterior(cd.Compound(1, d=10), [3] * 10, 1)


def test_one_high_count_does_not_keep_the_draws_from_rates_far_below_the_prior():
    """The tilt of that group runs into its pole. The rates are near 0.3, and the prior's mean is 4."""
    n = np.array([[114, 110, 140, 99, 85, 139, 186, 140]])
    latent = cd.Compound(26, d=8).latent()
    rng = np.random.default_rng(0)
    e = np.full(n.shape, 394.0)
    draws = weighted_jumps.WeightedJumps(latent, np.array([[4.0]]), np.ones(1), n, e, 1024, rng)
    assert effective(draws.log_weights.ravel()) > 8  # without the tilt, one draw has all the weight
