import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest
from registry import families
from scipy import stats

import crvdep as cd
from crvdep.posterior.counts import blocks, hierarchy, recursion, sampled
from crvdep.posterior.counts.moments import Problem

CALIBRATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))
STABLE = cd.GeneralizedGamma(0.5)
TRIAL = {"time": [1, 2, 2, 3.5, 0.5, 2, 4], "event": [1, 1, 1, 0, 0, 1, 0], "group": list("bbbbaaa")}


def have_moments(draws, mean, sd):
    for residual in (draws - mean, (draws - mean) ** 2 - sd**2):
        assert np.all(np.abs(residual.mean(axis=0)) <= 4.5 * stats.sem(residual) + 1e-12)


@families(lambda entry: entry.name != "Subclass" and entry.groups[0] == 2)  # the same code, at more cost
def test_draws_have_the_posterior_moments(family):
    model = family.make(0.5, a=1.5, d=2 if family.name == "GeneralCompound" else 3)
    found = cd.poisson_posterior(model, [0, 4, 1][: model.d], [0, 2, 0.5][: model.d])
    have_moments(found.sample(400, rng=0), found.mean, found.sd)


@pytest.mark.parametrize(
    "model",
    [cd.Compound(2, d=3, a=2), cd.Thinned(0.5, d=3), cd.Clayton(1, a=2)],
    ids=lambda m: type(m).__name__,
)
def test_resampled_draws_have_the_moments_of_the_recursion(model):
    problem = Problem(
        model.latent(), model.a, np.array([0, 12, 1][: model.d]), np.array([0, 4, 0.5][: model.d])
    )
    truth = recursion.moments(problem)
    have_moments(sampled.draw(problem, 600, np.random.default_rng(0)), truth.mean, truth.sd)


@pytest.mark.parametrize(
    ("route", "model"),
    [
        (blocks, cd.Additive(0.5, d=3, a=1.5)),
        (blocks, cd.Additive(0.5, a=1.5, marginal=STABLE)),
        (hierarchy, cd.Hierarchical(2, d=3, a=1.5)),
        (recursion, cd.Compound(2, d=3, a=1.5)),
        (recursion, cd.Thinned(0.5, d=3, a=1.5)),
        (sampled, cd.Compound(2, d=3, a=1.5)),
        (sampled, cd.Thinned(0.5, d=3, a=1.5)),
    ],
)
def test_ranks_are_uniform(route, model):
    """They are so for each data set. Keeping the simulations with the same counts saves fitting each."""
    rng, n, e = np.random.default_rng(0), np.array([3, 0, 1][: model.d]), np.array([2, 0.5, 1][: model.d])
    rates = cd.sample_vector(model, 15_000, tol=1e-2, rng=rng)
    truth = rates[np.all(rng.poisson(e * rates) == n, axis=1)][:400]
    draws = route.draw(Problem(model.latent(), model.a, n, e), 4 * len(truth), rng)
    ranks = CALIBRATION["ranks"](truth, draws.reshape(4, *truth.shape), rng)
    assert len(truth) > 150
    assert CALIBRATION["p_values"](ranks).min() > 0.002


@pytest.mark.parametrize(
    "model",
    [cd.Additive(0.5, marginal=STABLE), cd.Hierarchical(2), cd.Compound(2), cd.Compound(2, d=10)],
    ids=str,
)
def test_sizes_seeds_and_nothing_observed(model):
    found = cd.poisson_posterior(model, [0] * model.d, 0)
    assert found.sample(0).shape == (0, model.d)
    assert np.array_equal(one := found.sample(1, rng=1), found.sample(1, rng=np.random.default_rng(1)))
    assert not np.array_equal(one, found.sample(1, rng=2))
    empty = cd.poisson_posterior(model, [0] * model.d, 1, base_mass=0)
    assert not np.any([*empty.sample(3), *empty.interval()])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: p.sample(-1), "size must be"),
        (lambda p: p.sample(10**9), "draw in batches"),
        (lambda p: p.sample(1, rng="x"), "rng must be"),
        (lambda p: p.interval(95), "level must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    counts = cd.poisson_posterior(cd.Independent(), [1, 2], 1)
    for found in (counts, cd.survival_posterior(cd.Independent(), **TRIAL, edges=[0, 4])):
        with pytest.raises((TypeError, ValueError), match=message):
            call(found)


def test_intervals_are_the_conjugate_quantiles():
    ends = cd.poisson_posterior(cd.Independent(), [0, 7], [2, 3]).interval(0.9)
    chances = stats.gamma.cdf(ends, [1, 8], scale=[1 / 3, 1 / 4])
    assert chances == pytest.approx(np.array([[0.05] * 2, [0.95] * 2]), abs=0.012)
    found = cd.survival_posterior(cd.Independent(), **TRIAL, edges=[0, 4])
    mass = stats.gamma([2, 4], scale=1 / (1 + np.array([6.5, 8.5]) / 4))
    tails = pytest.approx(np.array([[0.025] * 2, [0.975] * 2]), abs=0.008)
    assert mass.cdf(4 * np.array(found.interval())[..., 0]) == tails
    alive = np.array(found.interval(of="survival"))
    assert np.all(alive[..., 0] == 1)
    assert mass.sf(-np.log(alive[..., 1])) == tails


@pytest.mark.parametrize(
    "model", [cd.Additive(0.5, a=3), cd.Hierarchical(2, a=3), cd.Compound(2, a=3)], ids=str
)
def test_drawn_hazards_give_the_survival_curves(model):
    found = cd.survival_posterior(model, **TRIAL, edges=[0, 2, 4, 10], base=[0.5, 0, 0.25])
    hazards = found.sample(2000, rng=0)
    have_moments(hazards, found.hazard, found.hazard_sd)
    alive = np.exp(-np.cumsum(hazards * np.diff(found.edges), axis=2))
    have_moments(alive, found.survival[:, 1:], found.survival_sd[:, 1:])
    assert found.sample(0).shape == (0, 2, 3)


def test_a_pickle_draws_as_the_original():
    counts = cd.poisson_posterior(cd.Compound(2), [1, 2], 1)
    for found in (counts, cd.survival_posterior(cd.Additive(0.5), **TRIAL, edges=[0, 2, 4])):
        again = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(found))))
        assert np.array_equal(again.sample(3, rng=0), found.sample(3, rng=0))


def test_a_pickle_keeps_the_results_of_a_prior_with_a_lambda():
    model = cd.Independent(marginal=cd.MarginalFromDensity(lambda x: np.exp(-x) / x))
    found = cd.poisson_posterior(model, [1, 2], 1)
    have_moments(found.sample(1000, rng=0), np.array([1, 1.5]), np.sqrt([2, 3]) / 2)
    again = pickle.loads(pickle.dumps(found))
    assert np.array_equal(again.mean, found.mean)
    with pytest.raises(ValueError, match="stored without its prior"):
        again.sample(1)
