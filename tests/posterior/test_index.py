import math
import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

from crvdep import (
    AccuracyError,
    Additive,
    Compound,
    Estimate,
    index_posterior,
    parameter_prior,
    poisson_posterior,
    wid,
)
from crvdep.core.estimate import RuledOut


def binomial(hits, misses, definition="published"):
    """An evidence that takes a beta prior on the index to a beta posterior."""

    def fit(model):
        index = wid(model, definition=definition)
        return float(special.xlogy(hits, index) + special.xlog1py(misses, -index))

    return fit


def assert_beta(found, prior, hits, misses):
    truth = stats.beta(prior[0] + hits, prior[1] + misses)
    assert abs(found.mean - truth.mean()) <= found.mean.error
    assert abs(found.sd - truth.std()) <= found.sd.error
    log_evidence = special.betaln(*truth.args) - special.betaln(*prior)
    assert abs(found.log_evidence - log_evidence) <= found.log_evidence.error
    q = np.array([0.001, 0.025, 0.3, 0.5, 0.975])
    assert np.abs(found.cdf(truth.ppf(q)) - q).max() <= found.error
    assert np.abs(truth.cdf(found.ppf(q)) - q).max() <= found.error
    return truth


@pytest.mark.parametrize(
    ("prior", "hits", "misses", "definition"),
    [
        ((0.5, 0.5), 0, 0, "talk"),
        ((1, 1), 1e7, 2e7, "published"),
        ((1, 1), 0, 1e4, "published"),
        ((0.5, 0.5), 300, 0, "talk"),
        ((1, 1), 3, 3e4, "talk"),
        ((200, 600), 900, 100, "published"),  # the posterior lies 20 deviations up the prior's tail
    ],
)
def test_an_exact_evidence_gives_the_conjugate_posterior(prior, hits, misses, definition):
    fit = binomial(hits, misses, definition)
    found = index_posterior(Additive, fit, stats.beta(*prior), definition=definition)
    truth = assert_beta(found, prior, hits, misses)
    assert found.error < 1e-3
    assert found.pdf(truth.median()) == pytest.approx(truth.pdf(truth.median()), rel=1e-4)
    assert wid(found.model, definition=definition) == pytest.approx(found.mean, abs=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_the_errors_cover_the_truth_with_few_noisy_fits(seed):
    """The noise is independent, or a step at the peak, or a wave: fixed seeds may give any of these."""
    rng = np.random.default_rng(seed)
    hits, misses = 10 ** rng.uniform(-1, 4, 2) * (rng.random(2) > 0.15)
    prior, exact, seen = rng.choice([0.5, 1, 3], 2), binomial(hits, misses), []

    def fit(model):
        seen.append(index := wid(model, definition="published"))
        noise = rng.normal() / 3, np.sign(index * (hits + misses) - hits), math.sin(20 * index)
        value = exact(model)
        return Estimate(value + 0.02 * noise[seed % 3], 0.02) if math.isfinite(value) else value

    found = index_posterior(Additive, fit, stats.beta(*prior), definition="published")
    assert_beta(found, prior, hits, misses)
    assert len(seen) <= 22
    assert found.error < 0.06


def test_the_errors_cover_the_mass_beyond_the_last_fit():
    found = index_posterior(Additive, binomial(1242, 0.21), stats.beta(0.5, 0.3), definition="published")
    assert_beta(found, (0.5, 0.3), 1242, 0.21)


def test_two_modes_in_a_falling_family():
    one, two = stats.beta(200, 800), stats.beta(700, 100)

    def fit(model):
        return np.logaddexp(one.logpdf(wid(model)), math.log(3) + two.logpdf(wid(model)))

    found = index_posterior(lambda w: Additive(1 - w), fit, definition="talk", bounds=(0, 1))
    assert abs(found.mean - (one.mean() + 3 * two.mean()) / 4) <= found.mean.error < 1e-6
    assert found.cdf(0.5) == pytest.approx(0.25, abs=1e-6)


def test_counts_against_quadrature_over_the_prior_of_the_parameter():
    def fit(model):
        return poisson_posterior(model, [1, 6], [2, 3])

    found = index_posterior(Additive, fit, definition="published")
    prior = parameter_prior(Additive, definition="published")
    z, weights = special.roots_sh_legendre(24)
    weights *= prior.pdf(z) * np.exp([fit(Additive(x)).log_evidence for x in z])
    assert found.log_evidence == pytest.approx(math.log(weights.sum()), abs=1e-6)
    indices = [wid(Additive(x), definition="published") for x in z]
    assert found.mean == pytest.approx(np.average(indices, weights=weights), abs=1e-6)


def test_the_error_of_the_index_is_carried(monkeypatch):
    """A sampled index is off by a smooth amount, here a known one."""

    def biased(model, definition):
        return Estimate(wid(model, definition=definition) + 2e-3 * model.z * (1 - model.z), 1e-3)

    monkeypatch.setattr("crvdep.priors.curve.wid", biased)
    found = index_posterior(Additive, binomial(3000, 3000), definition="published")
    assert_beta(found, (1, 1), 3000, 3000)
    assert abs(found.mean - 0.5) > 4e-4


def test_the_result_pickles_and_agrees_with_itself():
    found = index_posterior(
        lambda phi: Compound(phi), lambda model: -model.phi, definition="talk", bounds=(0.1, 10)
    )
    found = pickle.loads(pickle.dumps(found))
    assert "definition='talk'" in repr(found)
    assert integrate.quad(found.pdf, *found.interval(0.8), epsabs=1e-6)[0] == pytest.approx(0.8, abs=1e-5)
    assert stats.kstest(found.sample(2000, rng=0), found.cdf).pvalue > 1e-3
    assert found.ppf([0, 1]) == pytest.approx([wid(Compound(0.1)), wid(Compound(10))])
    assert found.cdf([-np.inf, 0, 1, 2]).tolist() == [0, 0, 1, 1]
    assert found.pdf([[-1, 0, 1]]).tolist() == [[0, 0, 0]]
    with pytest.raises(ValueError, match="level"):
        found.interval(95)


def failing(fit, where, error):
    def guarded(model):
        if where(model.z):
            raise error("no luck")
        return fit(model)

    return guarded


@pytest.mark.parametrize("error", [AccuracyError, RuledOut])
def test_failures_far_from_the_peak_do_no_harm(error):
    fit = failing(binomial(60, 60), lambda z: not 0.1 < z < 0.9, error)
    found = index_posterior(Additive, fit, definition="published")
    assert_beta(found, (1, 1), 60, 60)
    assert found.error < 1e-5


def test_what_is_ruled_out_has_no_mass():
    fit = failing(lambda _: 0.0, lambda z: z < 0.3, RuledOut)
    found = index_posterior(Additive, fit, definition="published")
    assert abs(found.mean - (1 + wid(Additive(0.3), definition="published")) / 2) <= found.mean.error < 1e-5


@pytest.mark.parametrize(("ruled_out", "end"), [(lambda z: z < 0.5, 0), (lambda z: z > 0.5, 1)])
def test_an_end_that_is_ruled_out_has_no_density(ruled_out, end):
    found = index_posterior(Additive, failing(lambda _: 0.0, ruled_out, RuledOut), definition="published")
    assert found.pdf(end) == 0
    assert found.pdf(1 - end) == pytest.approx(
        1 / abs(1 - end - wid(Additive(0.5), definition="published")), 1e-4
    )


@pytest.mark.parametrize(
    ("fit", "error", "message"),
    [
        (failing(binomial(60, 60), lambda z: z > 0.5, AccuracyError), AccuracyError, "have mass.*no luck"),
        (failing(None, lambda z: True, AccuracyError), AccuracyError, "no evidence at any.*no luck"),
        (failing(None, lambda z: True, KeyError), KeyError, "no luck"),
        (lambda model: -math.inf, RuledOut, "probability 0"),
        (lambda model: math.nan, ValueError, r"nan at the parameter 0\.\d+"),
        (lambda model: Estimate(0, 3), AccuracyError, "too noisy"),
        (lambda model: None, TypeError, "fit must return"),
        (0.5, TypeError, "fit must be a function"),
    ],
)
def test_refusals(fit, error, message):
    with pytest.raises(error, match=message):
        index_posterior(Additive, fit, definition="published")


def test_a_prior_whose_tail_underflows():
    with pytest.raises(AccuracyError, match="too little mass"):
        index_posterior(Additive, lambda m: 1e4 * m.z, stats.beta(1, 400), definition="published")


def test_a_function_is_no_definition_here():
    with pytest.raises(ValueError, match=r"function wid.*only calibrate"):
        index_posterior(Additive, binomial(1, 1), definition=wid)
