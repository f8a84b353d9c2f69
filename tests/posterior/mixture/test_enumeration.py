"""The chains against a sum over all the partitions of a few observations."""

from functools import cache, partial
from unittest import mock

import joblib
import numpy as np
import pytest
from clusterings import Enumeration, partitions
from scipy import special, stats

import crvdep as cd
from crvdep.posterior.mixture import chain, collapsed, data, densities, normal, run, split_merge
from crvdep.posterior.mixture import fit as mixture

Y, GROUP = [-1.2, 0.4, -0.9, 1.9, 0.1], [0, 0, 1, 1, 1]
BASE = cd.NormalInverseWishart(0, 0.3, 4, 1)
BETA = cd.MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))


class Scored(cd.Compound):
    def latent(self):
        directing = cd.MarginalFromDensity(lambda x: 1 / x, support=(0, 1))
        return cd.models.gamma_latent(directing, lambda x: (1, x))


MODELS = [
    cd.Compound(0.3, a=1.5),
    cd.Additive(0.6, marginal=cd.GeneralizedGamma(0.5)),
    cd.Additive(0.5, a=2, marginal=BETA),
    cd.Hierarchical(2, a=2),
    cd.Independent(a=0.7),
    cd.Clayton(1.0),
    Scored(1),
]


@pytest.fixture(autouse=True)
def in_this_process():
    """No other would see a patch."""
    with joblib.parallel_config(backend="sequential"):
        yield


def agree(posterior, truth, x):
    assert posterior.n_clusters == pytest.approx(truth.n_clusters, abs=1.3 * posterior.n_clusters.error)
    assert posterior.n_clusters.error < 0.2
    assert np.abs(posterior.similarity - truth.similarity).max() < posterior.error < 0.12
    errors = posterior.density_error(x)
    assert (np.abs(posterior.density(x) - truth.density(x)) < 1.3 * errors).all()  # four standard errors
    assert errors.max() < 0.03


@pytest.mark.long
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_each_family(model, short):
    n = 5 if isinstance(model, cd.Additive) and model.marginal is not BETA else 3  # the other sums are dear
    truth = Enumeration(partial(cd.species_posterior, model), Y[:n], GROUP[:n], BASE, 2)
    agree(cd.mixture_posterior(model, Y[:n], GROUP[:n], base=BASE), truth, [-1.0, 0.3, 4.0])


@pytest.mark.long
def test_a_hierarchy_whose_exposures_lie_past_the_end_of_floats(short, monkeypatch):
    monkeypatch.setattr(run, "_FIRST_LENGTH", 4000)
    model = cd.Hierarchical(1e-4)
    truth = Enumeration(partial(cd.species_posterior, model), Y, GROUP, BASE, 2)
    agree(cd.mixture_posterior(model, Y, GROUP, base=BASE), truth, [-1.0, 0.3, 4.0])


@pytest.mark.long
def test_clusters_from_the_dust_do_not_raise_the_count(short, monkeypatch):
    monkeypatch.setattr(run, "_FIRST_LENGTH", 2500)
    truth = Enumeration(partial(cd.species_posterior, MODELS[1]), Y, GROUP, BASE, 2)
    found = cd.mixture_posterior(MODELS[1], Y, GROUP, base=BASE).n_clusters
    assert found == pytest.approx(truth.n_clusters, abs=0.04)


def test_an_exposure_far_past_the_end_of_floats_opens_no_cluster():
    measured = data.measurements(Y, GROUP, BASE, 2)
    prior = collapsed.Prior(cd.Hierarchical(2), 0.05)
    state = chain.State(np.zeros(5, int), np.full(2, 1e40), prior, np.random.default_rng(0))
    sweeper = chain.Sweeper(measured, state, None)
    seats = np.array([sweeper.sweep().labels for _ in range(25)])  # no collapsed step comes so soon
    assert np.array_equal(seats, seats[:, [0, 0, 2, 2, 2]])
    assert state.log_u.min() > 1e39


def test_three_groups_in_two_columns(short):
    model = cd.Thinned(0.6, d=3)
    base = cd.NormalInverseWishart([1, 0], 0.4, 4.5, [[1, 0.4], [0.4, 2]])
    y, group = [[0, 0.2], [0.3, -0.1], [2.5, 2.2], [0.9, 1.0]], [0, 1, 1, 2]
    truth = Enumeration(partial(cd.species_posterior, model), y, group, base, 3)
    posterior = cd.mixture_posterior(model, y, group, base=base)
    agree(posterior, truth, [[0.2, 0.1], [2.0, 2.0]])

    across = np.linspace(-25, 25, 501)
    joint = posterior.density(np.c_[across, np.full(len(across), 0.5)])
    assert posterior.density([0.5], column=1)[:, 0] == pytest.approx(np.trapezoid(joint, across), rel=2e-3)


def test_a_group_with_no_data_is_predicted(short):
    import pandas

    model = cd.Additive(0.7, d=3)
    truth = Enumeration(partial(cd.species_posterior, model), Y[:3], GROUP[:3], BASE, 3)
    group = pandas.Categorical(GROUP[:3], [0, 1, 2])
    agree(cd.mixture_posterior(model, Y[:3], group, base=BASE), truth, [-1.0, 0.3])


@pytest.mark.parametrize("rule", dict.fromkeys(split_merge.RULES), ids=lambda rule: rule.__name__)
def test_a_split_or_merge_keeps_the_law_of_the_partition(rule):
    """One step from exact draws, under the weights of one Dirichlet process. Sweeps could hide its fault."""
    rng = np.random.default_rng(0)
    measured = data.measurements(Y, GROUP, BASE, 2)
    state = chain.State(np.zeros(5, int), np.zeros(2), collapsed.Prior(cd.Exchangeable(), 1.0), rng)
    everyone = chain.Sweeper(measured, state, None).everyone
    truth = Enumeration(partial(cd.species_posterior, cd.Exchangeable(a=2)), Y, GROUP, BASE, 2)

    def log_rates(q):
        return np.log(2) + special.gammaln(q.sum(axis=1))

    changes = []
    for labels in rng.choice(np.array(partitions(5)), 4000, p=truth.weights):
        moved = split_merge.split_or_merge(everyone, labels, rule, log_rates, 2, rng)
        changes.append(len(set(moved)) - len(set(labels)))
    moves = np.count_nonzero(changes)
    assert moves > 300
    assert abs(sum(changes)) < 3 * np.sqrt(moves)  # as many splits as merges


FOUR = [-1.5, -1.4, 1.6, 1.5], [0, 0, 1, 1]
NODES, WEIGHTS = special.roots_sh_legendre(4)


@cache
def evidences_at_nodes():
    evidences = {}
    for family in (cd.Additive, cd.Hierarchical):
        models = [cd.calibrate(family, index, definition="published", a=1.5) for index in NODES]
        sums = [Enumeration(partial(cd.species_posterior, model), *FOUR, BASE, 2) for model in models]
        evidences[family] = WEIGHTS * np.exp([own.log_evidence for own in sums])
    return evidences


@pytest.mark.long
def test_a_fit_has_the_weights_and_the_index_of_the_sum(short, monkeypatch):
    monkeypatch.setattr(run, "_FIRST_LENGTH", 1500)
    evidences = evidences_at_nodes()
    total = sum(evidences.values())

    fit = cd.fit_mixture(*FOUR, list(evidences), definition="published", base=BASE, a=1.5)
    assert not fit.notes
    assert fit.index.mean == pytest.approx(total @ NODES / total.sum(), abs=fit.index.mean.error)
    assert fit.index.mean.error < 0.08
    assert abs(total @ NODES / total.sum() - 0.5) > 0.08  # so the prior alone would fail
    weight = fit._families["weight"][0]
    assert weight == pytest.approx(evidences[cd.Additive].sum() / total.sum(), abs=weight.error)
    assert weight.error < 0.12


def test_left_out_densities_are_ratios_of_sums(short):
    model = cd.Additive(0.6)
    posterior = cd.mixture_posterior(model, Y, GROUP, base=BASE)
    whole, without = (
        Enumeration(partial(cd.species_posterior, model), Y[:n], GROUP[:n], BASE, 2) for n in (5, 4)
    )
    found = densities.left_out_densities(posterior._data, posterior._draws)[-1]
    assert np.log(found) == pytest.approx(whole.log_evidence - without.log_evidence, abs=0.1)


def test_the_family_that_predicts_better_has_the_weight():
    noise = np.random.default_rng(0).normal(0, 0.1, 100)
    lead = noise - noise.mean()
    assert mixture._predictive_weights(np.array([lead, 0 * lead])) == pytest.approx([0.5, 0.5], abs=0.02)
    assert mixture._predictive_weights(np.array([lead + 0.05, 0 * lead]))[0] > 0.98


@pytest.mark.long
def test_a_learnt_width_agrees_with_the_sum_over_partitions_and_widths(monkeypatch):
    monkeypatch.setattr(run, "_FIRST_LENGTH", 18_000)  # the width of four points is slow to mix
    y, group, x = [0, 0.05, 3.0, 3.02], [0, 1, 0, 1], [0.0, 1.0]
    species = cache(lambda table: cd.species_posterior(cd.Additive(0.6), np.array(table)))
    usual = data.default_base(np.c_[y], ("y",))
    nodes, weights = special.roots_sh_legendre(20)
    truths = [
        Enumeration(
            lambda table: species(tuple(map(tuple, table))),
            y,
            group,
            cd.NormalInverseWishart(usual.mean, c * usual.kappa, usual.df, c * usual.scale),
            2,
        )
        for c in 1e-4 * 1e5**nodes
    ]
    weights = special.softmax(np.log(weights) + [truth.log_evidence for truth in truths])
    posterior = cd.mixture_posterior(cd.Additive(0.6), y, group)
    exact = np.tensordot(weights, [truth.density(x) for truth in truths], 1)
    assert (np.abs(posterior.density(x) - exact) < 1.3 * posterior.density_error(x)).all()
    assert (posterior.density_error(x) < 0.3 * exact).all()


def test_drawn_laws_have_the_posterior_law():
    base = cd.NormalInverseWishart([1, 0], 0.4, 4.5, [[1, 0.4], [0.4, 2]])
    rng = np.random.default_rng(0)
    y = rng.multivariate_normal([3, -1], [[1, 0.8], [0.8, 1]], 12)
    normals = normal.Normals(base, y.mean(axis=0))
    sums = np.tile(normal.features(normals.standard(y)).sum(axis=0), (20_000, 1))
    means, covariances = normals.moments(normals.draw(sums, rng))

    kappa = base.kappa + 12
    offset = y.mean(axis=0) - base.mean
    scale = base.scale + 11 * np.cov(y.T) + base.kappa * 12 / kappa * np.outer(offset, offset)
    law = stats.invwishart(base.df + 12, scale)
    assert covariances.mean(axis=0) == pytest.approx(law.mean(), rel=0.015)
    assert covariances.var(axis=0) == pytest.approx(law.var(), rel=0.1)
    assert means.mean(axis=0) == pytest.approx(base.mean + 12 / kappa * offset, abs=0.01)
    assert np.cov(means.T) == pytest.approx(law.mean() / kappa, rel=0.05)


@pytest.fixture
def families_apart(short, monkeypatch):
    def within_the_family(partition, prior, log_u, law, rng):
        apart = mock.Mock(wraps=law, priors=law.priors)
        apart.too_many_atoms = lambda family, *_: family != prior.unknowns[0]
        return collapsed.redrawn_prior(partition, prior, log_u, apart, rng)

    monkeypatch.setattr(chain, "redrawn_prior", within_the_family)
    monkeypatch.setattr(run, "_WEIGHING", (400, 400))


@pytest.mark.long
def test_families_that_no_chain_passes_between_are_weighed_by_prediction(families_apart):
    fit = cd.fit_mixture(*FOUR, [cd.Additive, cd.Hierarchical], definition="published", base=BASE, a=1.5)
    assert "leave-one-out" in repr(fit)
    means = [own @ NODES / own.sum() for own in evidences_at_nodes().values()]
    for found, mean in zip(fit._families["index"], means, strict=True):
        assert found == pytest.approx(mean, abs=0.06)
    assert fit.index.mean == pytest.approx(fit.families["weight"] @ means, abs=fit.index.mean.error)


@pytest.mark.long
def test_the_errors_of_predictive_weights_join_that_of_the_index(families_apart, monkeypatch):
    monkeypatch.setattr(mixture, "_weights_by_prediction", lambda _: [cd.Estimate(0.5, 10)] * 2)
    fit = cd.fit_mixture(*FOUR, [cd.Additive, cd.Hierarchical], definition="published", base=BASE, a=1.5)
    assert fit.index.mean.error > 10 * np.ptp(fit._families["index"])


@pytest.mark.long
def test_a_family_that_predicts_well_is_never_left_out(families_apart, monkeypatch):
    def one_round(measured, first, rng, law):
        yield next(run.rounds(measured, first, rng, law))
        raise cd.AccuracyError("the chains still disagree")

    monkeypatch.setattr(run, "FEWEST_EFFECTIVE", 1e6)  # so that no chains settle by luck
    monkeypatch.setattr(mixture, "rounds", one_round)
    with pytest.raises(cd.AccuracyError, match=r"family cannot be weighed.*still disagree"):
        cd.fit_mixture(*FOUR, [cd.Additive, cd.Hierarchical], definition="published", base=BASE, a=1.5)


@pytest.mark.long
def test_a_family_that_cannot_start_alone_is_not_left_out(families_apart, monkeypatch):
    def all_but_the_second(measured, first, rng, law):
        if 1 in law.priors:
            raise cd.AccuracyError("too small for floats")
        yield from run.rounds(measured, first, rng, law)

    monkeypatch.setattr(mixture, "rounds", all_but_the_second)
    with pytest.raises(cd.AccuracyError, match="hierarchical family cannot be weighed: too small for floats"):
        cd.fit_mixture(*FOUR, [cd.Additive, cd.Hierarchical], definition="published", base=BASE, a=1.5)
