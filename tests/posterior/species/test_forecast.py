import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import special

import crvdep as cd
from crvdep.posterior.species.figure import rarefaction
from crvdep.posterior.species.posterior import kept_exposures

TABLE = np.array([[3, 0, 1, 5], [1, 2, 0, 4]])
SMALL = np.array([[3, 1], [2, 0]])
MODELS = [
    cd.Compound(0.05, a=2),
    cd.Additive(0.5, a=3, marginal=cd.GeneralizedGamma(0.6)),
    cd.Hierarchical(0.7, a=2),
    cd.Compound(3),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def after_one_each(model, table):
    """Each outcome of one more observation in every group, with its chance, from the exact predictions."""
    outcomes = [(1.0, table)]
    for i in range(model.d):
        further = []
        for chance, counts in outcomes:
            posterior = cd.species_posterior(model, counts)
            for j, own in enumerate([*posterior.share[i], posterior.unseen[i]]):
                longer = np.pad(counts, ((0, 0), (0, int(j == counts.shape[1]))))
                longer[i, j] += 1
                further.append((chance * own, longer))
        outcomes = [outcome for outcome in further if outcome[0] > 0]
    return outcomes


@pytest.mark.parametrize(
    ("model", "table"),
    [*itertools.product(MODELS, [SMALL]), (cd.Compound(1, a=0.3), np.array([[2, 1], [0, 0]]))],
    ids=lambda x: type(x).__name__,
)
def test_one_step_ahead_is_the_exact_prediction(model, table):
    outcomes = after_one_each(model, table)
    forecast = cd.species_posterior(model, table).forecast(1)
    shared = sum(chance * (1 * (counts > 0) @ (counts > 0).T) for chance, counts in outcomes)
    assert forecast.shared == pytest.approx(shared, abs=1.3 * forecast.error)
    assert forecast.error < 0.05
    total = sum(chance * counts.shape[1] for chance, counts in outcomes)
    assert forecast.total == pytest.approx(total, abs=1.3 * forecast.total.error)
    draws = forecast.sample(of="shared")
    assert draws.mean(axis=0) == pytest.approx(shared, abs=4 * draws.std(axis=0).max() / math.sqrt(500))


@pytest.mark.parametrize("more", [10, 10**6])
def test_a_dirichlet_process_follows_ewens(more):
    forecast = cd.species_posterior(cd.Independent(a=3), [[6, 2, 0], [0, 0, 5]]).forecast([more, 0])
    chances = 3 / (3 + 8 + np.arange(more))
    assert forecast.richness == pytest.approx([2 + chances.sum(), 1], abs=forecast.error)
    assert forecast.error < 0.03 * forecast.richness[0]
    assert forecast.sample()[:, 0].var() == pytest.approx(chances @ (1 - chances), rel=0.15)
    assert forecast.shared[0, 1] == 0


def test_a_million_more_at_a_large_sigma(monkeypatch):
    """As the rate vanishes beside u, the process is σ-stable, and its mean has a closed form."""
    monkeypatch.setattr("crvdep.posterior.species.forecast._DRAWS", (12, 12))
    sigma, more, k = 0.9, 10**6, 1000
    counts = np.r_[200, np.ones(k - 1, int)]
    model = cd.Exchangeable(a=1e-3, marginal=cd.GeneralizedGamma(sigma))
    forecast = cd.species_posterior(model, [counts, 0 * counts]).forecast([more, 0])
    n = counts.sum()
    growth = special.gammaln([n + sigma + more, n]).sum() - special.gammaln([n + sigma, n + more]).sum()
    assert forecast.richness[0] == pytest.approx(k * math.exp(growth), abs=forecast.error)
    assert forecast.error < 0.03 * forecast.richness[0]
    with pytest.raises(cd.AccuracyError, match="fewer observations"):
        cd.species_posterior(model, [counts, 0 * counts]).forecast([10**9, 0])


@every_model
def test_simpsons_sum_is_the_chance_of_a_tie(model):
    posterior = cd.species_posterior(model, SMALL)
    tie = 0.0
    for j, chance in enumerate([*posterior.share[0], posterior.unseen[0]]):
        longer = np.pad(SMALL, ((0, 0), (0, 1)))
        longer[0, j] += 1
        tie += chance * cd.species_posterior(model, longer).share[0, j]
    sums = 1 / posterior.diversity(2).sample()[:, 0]
    assert sums.mean() == pytest.approx(tie, abs=4 * sums.std() / math.sqrt(500))


@pytest.mark.parametrize("family", [cd.Exchangeable, lambda **k: cd.Compound(1e6, **k)])
def test_the_entropy_counts_the_dust(family):
    """Under the σ-stable process the mean entropy is a sum of digammas. Much of it lies in the dust."""
    sigma, counts = 0.8, np.r_[30, 9, np.ones(60, int)]
    model = family(a=1e-3, marginal=cd.GeneralizedGamma(sigma))
    entropy = np.log(cd.species_posterior(model, [counts, 0 * counts]).diversity(1).sample()[:, 0])
    n, k, psi = counts.sum(), len(counts), special.digamma
    truth = psi(n + 1) - (k * sigma * psi(1 - sigma) + (counts - sigma) @ psi(counts - sigma + 1)) / n
    assert entropy.mean() == pytest.approx(truth, abs=0.08)


def test_the_overlap_of_large_samples_is_that_of_their_shares():
    p, q = np.array([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])
    posterior = cd.species_posterior(cd.Hierarchical(1), np.rint(3000 * np.array([p, q])))
    overlap = posterior.overlap()
    truth = 2 * p @ q / (p @ p + q @ q)
    assert overlap.mean == pytest.approx(np.array([[1, truth], [truth, 1]]), abs=0.004)
    assert overlap.interval()[0][0, 1] < truth < overlap.interval()[1][0, 1]
    assert posterior.diversity(1).mean[0] == pytest.approx(math.exp(special.entr(p).sum()), rel=0.005)


def test_with_no_data_the_forecast_is_the_prior():
    forecast = cd.species_posterior(cd.Additive(0.5, a=2), np.zeros((2, 1))).forecast(5)
    assert forecast.richness == pytest.approx(np.sum(2 / (2 + np.arange(5))), abs=forecast.error)


def test_curves_end_at_the_forecast_and_draws_can_be_renewed():
    posterior = cd.species_posterior(cd.Compound(2, a=3), TABLE)
    forecast = pickle.loads(pickle.dumps(posterior.forecast([40, 8])))
    path = forecast._parts["path"]
    assert (path.sample()[:, 0] == 3).all()
    assert path.sample()[:, 3].mean(axis=0) == pytest.approx(posterior.forecast([20, 4]).richness, abs=0.2)
    richness, total = (forecast.sample(30, of=of, rng=1) for of in ("richness", "total"))
    assert (richness.max(axis=1) <= total).all() and (total <= richness.sum(axis=1) - 2).all()


def test_rarefaction_is_the_mean_over_all_samples():
    individuals = [0, 0, 0, 1, 2, 2]
    means = [np.mean([len(set(x)) for x in itertools.combinations(individuals, m)]) for m in range(7)]
    assert rarefaction(np.array([3, 1, 2, 0]), np.arange(7)) == pytest.approx(means)


@pytest.mark.parametrize("more", [-1, 1.5, [1, 2, 3], math.nan])
def test_a_bad_effort_is_refused(more):
    with pytest.raises(ValueError, match="more"):
        cd.species_posterior(cd.Additive(0.5), TABLE).forecast(more)


def test_order_zero_is_refused():
    with pytest.raises(ValueError, match="order"):
        cd.species_posterior(cd.Additive(0.5), TABLE).diversity(0)


def test_a_fit_forecasts_from_its_averaged_posterior():
    fit = cd.fit_species(TABLE, cd.Additive, definition="published", marginal=cd.Gamma(), more=1)
    posterior = fit.posterior
    new_to_the_group = posterior.unseen + np.sum(posterior.share * (TABLE == 0), axis=1)
    summary = fit.summary(errors=True)
    slack = summary["richness_error"].max() + 2 * posterior.error
    assert summary["richness"].to_numpy() == pytest.approx(3 + new_to_the_group, abs=slack)
    assert slack < 0.06
    assert fit.summary(more=0)["richness"].tolist() == [3, 3]


def test_another_processors_rounding_keeps_the_same_exposures():
    grid = np.array(list(itertools.product(np.linspace(-3, 3, 41), repeat=2)))
    log_weights = -np.sum((grid - [0.5, 0]) ** 2, axis=1)
    rounded = grid + np.random.default_rng(0).normal(0, 1e-15, grid.shape)
    assert kept_exposures(rounded, log_weights) == pytest.approx(kept_exposures(grid, log_weights))
