"""The step that draws the prior of a mixture, against the posteriors of its partition as species."""

import numpy as np
import pytest
from scipy import special

import crvdep as cd
from crvdep.posterior.fitting.fitted import family_priors
from crvdep.posterior.mixture import collapsed
from crvdep.posterior.mixture.prior import Hyperprior
from crvdep.posterior.mixture.proposal import AboutPeak, ByConcentration


def hyperprior_of(families, d):
    makers = family_priors(families, "published", "uniform", None, d, {})
    return Hyperprior(list(makers), dict(enumerate(make() for make in makers.values())))


def drawn_priors(table, families, steps):
    hyperprior, rng = hyperprior_of(families, len(table)), np.random.default_rng(0)
    prior, log_u = hyperprior.first()[0], np.log(table.sum(axis=1))
    for _ in range(steps):
        prior, log_u = collapsed.redrawn_prior(collapsed.Partition(table), prior, log_u, hyperprior, rng)
        yield prior


@pytest.mark.parametrize(
    ("alpha", "a", "table"),
    [
        (0.02, 1.5, [[2, 0], [0, 2]]),
        (0.3, 1.5, [[2, 0], [0, 2]]),
        (10, 1.5, [[2, 0], [0, 2]]),
        (2, 0.05, [[50], [50]]),  # three quarters of the evidence lie past u = e^600
        (1e-4, 1, [[9]] * 6),
    ],
)
def test_the_particles_have_the_evidence_of_the_franchise(alpha, a, table):
    model, rng = cd.Hierarchical(alpha, d=len(table), a=a), np.random.default_rng(0)
    partition, latent = collapsed.Partition(np.array(table)), model.latent()
    integrand = collapsed.Integrand(partition, latent, a, collapsed.ROUGH)
    about_peak = AboutPeak(integrand, np.zeros(model.d), 0, rng)
    proposal = ByConcentration(about_peak, partition, lambda _: alpha)
    found = collapsed.particles(integrand, proposal, latent, 4000, None, rng)
    truth = cd.species_posterior(model, table).log_evidence
    assert special.logsumexp(found["weight"]) == pytest.approx(truth, abs=0.12)


@pytest.mark.long
def test_a_hierarchy_keeps_its_weight_where_one_cluster_holds_all_the_data():
    table = np.array([[50], [50]])
    compound = cd.fit_species(table, cd.Compound, definition="published", marginal=cd.Gamma())
    hierarchy = cd.fit_species(table, cd.Hierarchical, definition="published")
    weight = special.expit(hierarchy.log_evidence - compound.log_evidence)
    priors = drawn_priors(table, [cd.Compound, cd.Hierarchical], 1500)
    family, index, _, _ = np.concatenate([prior.spares for prior in priors]).T
    assert family.mean() == pytest.approx(weight, abs=0.035)
    assert index[family == 1].mean() == pytest.approx(hierarchy.index.mean, abs=0.02)


@pytest.mark.long
def test_the_steps_have_the_law_of_a_fit_of_species():
    table = np.array([[44, 123, 0, 0], [59, 0, 64, 1], [51, 0, 0, 0]])
    families = [cd.Compound, cd.Additive, cd.Thinned]
    truth = cd.fit_species(table, families, definition="published", marginal=cd.Gamma())
    priors = list(drawn_priors(table, families, 1500))
    taken, spare = [x.unknowns for x in priors], np.concatenate([x.spares for x in priors[:400]])
    for family, index, _, a in map(np.transpose, (taken, spare)):
        weights = np.bincount(family.astype(int)) / len(family)
        assert weights == pytest.approx(truth.families["weight"], abs=0.04)
        assert index.mean() == pytest.approx(truth.index.mean, abs=0.025)
        assert index.std() == pytest.approx(truth.index.sd, abs=0.02)
        assert np.median(a[family == 1]) == pytest.approx(truth.a, rel=0.15)


@pytest.mark.long
def test_the_prior_keeps_moving_in_many_groups():
    """There the peak lies several deviations from the mass."""
    rng = np.random.default_rng(0)
    table = rng.multinomial(20, rng.dirichlet([2] * 4, 80))
    _, index, _, _ = np.transpose([prior.unknowns for prior in drawn_priors(table, cd.Compound, 200)])
    truth = cd.fit_species(table, cd.Compound, definition="published", marginal=cd.Gamma()).index
    assert len(np.unique(index)) > 60
    assert index[20:].mean() == pytest.approx(truth.mean, abs=truth.sd / 2)


def test_a_start_that_no_particle_comes_near_is_left():
    table = np.random.default_rng(0).multinomial(8000, [0.7, 0.25, 0.05], 12)
    hyperprior, rng = hyperprior_of(cd.Compound, 12), np.random.default_rng(0)
    start, log_u = hyperprior.first()[2], 9 + 3 * rng.standard_normal(12)
    steps = [
        collapsed.redrawn_prior(collapsed.Partition(table), start, log_u, hyperprior, rng) for _ in range(5)
    ]
    assert all(prior.score != start.score for prior, _ in steps)


def test_a_prior_whose_atoms_would_be_refused_is_never_drawn():
    hyperprior = hyperprior_of([cd.Thinned, cd.Additive], 3)
    index, spread, reach = np.array(
        [[7.4e-7, 1e-3], [2.05, 2.05], [12.6, 12.6]]
    )  # 11 million values, and few
    assert hyperprior.too_many_atoms(0, index, spread, reach).tolist() == [True, False]
    assert not hyperprior.too_many_atoms(1, index, spread, reach).any()


def test_a_family_that_cannot_hold_the_partition_is_passed_over():
    def apart(z, **others):
        return cd.Additive(z, **others)

    apart.bounds = 0, 1
    hyperprior = hyperprior_of([cd.Compound, apart], 2)
    hyperprior.priors[1].model = lambda *_: cd.Independent()
    partition, rng = collapsed.Partition(np.array([[3, 1], [2, 0]])), np.random.default_rng(0)
    first = hyperprior.first()[0]
    drawn = [collapsed.redrawn_prior(partition, first, np.ones(2), hyperprior, rng)[0] for _ in range(10)]
    assert {prior.unknowns[0] for prior in drawn} == {0}
    assert len({prior.score for prior in drawn}) > 5
