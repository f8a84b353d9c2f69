"""The noisy evidences of a fit against the exact routes, which share no integration with them."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import special, stats
from studies import counties

import crvdep as cd
from crvdep.datasets import pumps, trees
from crvdep.posterior.counts.weighted_jumps import WeightedJumps
from crvdep.posterior.fitting.prior import FamilyPrior
from crvdep.posterior.latent.sharp_peaks import SharpPeaks
from crvdep.posterior.numerics.bromwich import bromwich
from crvdep.posterior.numerics.importance import ImportanceSample, Johnson
from crvdep.posterior.numerics.laplace import laplace
from crvdep.posterior.species.partition import Partition, needs_for

STABLE = cd.GeneralizedGamma(0.5)
BETA = cd.MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))
OUTLIER = [30] * 7 + [400], [30] * 8


def weighted(model, n, e, size, copies, seed=0, a=None, scale=1.0):
    """So many copies of the sets, under one prior."""
    n, e = (np.tile(np.atleast_2d(values), (copies, 1)) for values in (n, e))
    t = np.full((len(n), 1), a or model.a)
    return WeightedJumps(model.latent(), t, np.array([scale]), n, 1.0 * e, size, np.random.default_rng(seed))


def log_weight(jumps):
    return special.logsumexp(jumps.log_weights) - np.log(jumps.log_weights.size)


COUNTS = [
    (cd.Compound(2), [1, 6], [2, 3]),
    (cd.Compound(2, a=0.3), [150, 90], [100, 100]),
    (cd.Thinned(0.6, d=3), [25, 9, 0], [10, 10, 1]),
    (cd.Clayton(1), [30, 6], [12, 3]),
    (cd.Additive(0.5, d=10), *pumps()[1:]),
    (cd.Additive(0.7, d=3, a=2, marginal=STABLE), [25, 9, 0], [10, 10, 1]),
    (cd.Additive(0.4, d=3, a=2, marginal=BETA), [25, 9, 0], [10, 10, 1]),
    (cd.Hierarchical(2, d=10), *pumps()[1:]),
    (cd.Hierarchical(3, d=8, a=2), *OUTLIER),
    (cd.Additive(0.5, a=4), [3000, 3600], [900, 900]),
    (cd.Hierarchical(300, d=100, a=2), [60, *np.random.default_rng(0).poisson(15, 99)], [7.5] * 100),
    (cd.Additive(0.95, d=3, a=1), [3000, 3040, 2970], [3000] * 3),
    (cd.Additive(0.9, d=3, a=0.5, marginal=cd.Gamma(rate=0.2)), [4000, 3000, 8], [2000, 1500, 5]),
    (cd.Thinned(0.95, d=3, a=0.7, marginal=cd.GeneralizedGamma(0.1)), [50, 47, 52], [40] * 3),
]


@pytest.mark.parametrize(("model", "n", "e"), COUNTS, ids=lambda x: repr(x)[:30])
def test_counts_have_the_exact_evidence_and_moments(model, n, e):
    exact = cd.poisson_posterior(model, n, e)
    jumps = weighted(model, n, e, 512, max(16, model.d))  # with many groups, fewer draws are effective
    mean, square = np.einsum("spm,kispm->ki", special.softmax(jumps.log_weights), jumps.moments)
    assert log_weight(jumps) + special.xlogy(n, e).sum() == pytest.approx(exact.log_evidence, abs=0.08)
    assert (mean - exact.mean) / exact.sd == pytest.approx(0, abs=0.06)
    assert np.sqrt(square - mean**2) == pytest.approx(exact.sd, rel=0.06)


def test_many_groups_have_the_exact_evidence():
    n, e = counties(80, 3000, np.random.default_rng(0))
    model = cd.Hierarchical(2, d=80, a=3)
    found = log_weight(weighted(model, n, e / 3, 128, 8)) + special.xlogy(n, e / 3).sum()
    assert found == pytest.approx(cd.poisson_posterior(model, n, e / 3).log_evidence, abs=0.2)


@pytest.mark.parametrize("family", [cd.Compound, cd.Thinned])
def test_poisson_noise_among_many_like_groups_does_not_make_the_evidence_noisy(family):
    n, e = np.random.default_rng(0).poisson(1.5, (8, 20)), np.full((8, 20), 1.5)
    model = cd.calibrate(family, 0.9, definition="published", d=20, a=6)
    each = [weighted(model, n, e, 64, 1, seed, 6 / 8, 8 / 6).log_weights for seed in range(12)]
    assert special.logsumexp(each, axis=(2, 3)).sum(axis=1).std() < 1


@pytest.mark.parametrize("family", [cd.Compound, cd.Additive, cd.Thinned, cd.Hierarchical])
def test_a_batch_of_priors_has_the_terms_of_each_alone(family):
    prior = FamilyPrior(family, "published", "uniform", None, {"d": 3}, free_sigma=True)
    scores = np.array([[-2.0, 1], [0, -1], [2.5, 0.3]])[:, : 1 + prior.free_sigma]
    ((_, priors, latent),) = prior.batches(scores)
    partition = Partition(trees().iloc[:3].loc[:, lambda x: x.any()].to_numpy())
    log_u = np.random.default_rng(0).normal(2, 1, (3, 3))
    together = partition.terms(partition.jumps(latent, log_u, 6), log_u, True)
    for k, model in enumerate(map(prior.model, priors.parameter, priors.sigma)):
        resolved = model.latent().nodes(needs_for(log_u, partition.most, 8))
        alone = partition.terms(resolved, log_u[:, [k]], True)
        assert (priors.m1[k], priors.m2[k]) == pytest.approx((model.marginal.m1, model.marginal.m2))
        assert cd.wid(model, definition="published") == pytest.approx(priors.index[k], abs=1e-3)
        assert together.rest[k] == pytest.approx(alone.rest[0], abs=0.02)
        for ours, theirs in zip(together[1:], alone[1:], strict=True):
            assert ours[k] == pytest.approx(theirs[0], rel=2e-3, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "n", "e"), [COUNTS[k] for k in (0, 2, 4, 8, 9, 11)], ids=lambda x: repr(x)[:30]
)
def test_rates_are_drawn_from_the_exact_law(model, n, e):
    """The outlier and the large counts take the gamma law in place of rejection."""
    ours = np.concatenate(weighted(model, n, e, 1024, 16).draw(250, np.random.default_rng(0)))
    exact = cd.poisson_posterior(model, n, e).sample(4000, rng=1)
    for feature in (lambda x: x[:, 0], lambda x: x[:, -1], lambda x: x[:, 0] - x[:, 1]):
        assert stats.ks_2samp(feature(ours), feature(exact)).statistic < 0.06


@pytest.mark.long
@pytest.mark.parametrize("family", [cd.Hierarchical, cd.Compound])
def test_a_prior_that_contradicts_vast_counts_gives_no_vast_evidence(family):
    n, e = [345_000, 345_000, 307_000], [133_000, 133_100, 152_000]
    rng = np.random.default_rng(0)
    for seed in range(40):
        a = rng.uniform(0.002, 0.1)
        jumps = weighted(family(10 ** rng.uniform(3, 5), d=3), n, e, 64, 1, seed, a, np.exp(rng.normal()) / a)
        assert log_weight(jumps) + special.xlogy(n, e).sum() < stats.poisson.logpmf(n, n).sum()


def from_the_prior(family, n, size):
    """The log evidence and the mean index at unit exposures, from gamma masses of the subsets of groups.

    The scale is integrated out, which leaves a multinomial likelihood. Equal rates are common enough.
    """
    rng, d = np.random.default_rng(0), len(n)
    grid = special.expit(np.linspace(-12, 12, 121))
    index = rng.random(size)
    p = np.interp(index, [cd.wid(family(x, d=d), definition="published") for x in grid], grid)
    a = rng.exponential(size=size) ** -2.0
    if family is cd.Additive:
        subsets = [(1 - p, [i]) for i in range(d)] + [(p, list(range(d)))]
    else:
        sizes = range(1, d + 1)
        subsets = [
            (p ** (k - 1) * (1 - p) ** (d - k), list(x)) for k in sizes for x in combinations(range(d), k)
        ]
    log_masses = np.full((d, size), -np.inf)
    for weight, members in subsets:
        log_mass = np.log(rng.gamma(a * weight + 1) / a) - rng.exponential(size=size) / (a * weight)
        log_masses[members] = np.logaddexp(log_masses[members], log_mass)
    log_total = special.logsumexp(log_masses, axis=0)
    logs = n @ (log_masses - log_total) + special.gammaln(n.sum()) - special.gammaln(n + 1).sum()
    logs += stats.norm.logpdf(np.log(d) - log_total, 0, 2)
    return special.logsumexp(logs) - np.log(size), special.softmax(logs) @ index


@pytest.mark.long
@pytest.mark.parametrize(
    ("family", "means", "draws"),
    [
        (cd.Additive, [90_000] * 10, 400_000),
        (cd.Additive, [20_000] * 4 + [26_000], 4_000_000),
        (cd.Thinned, [90_000] * 3, 400_000),
        (cd.Thinned, [300, 300, 900, 900], 2_000_000),
    ],
)
def test_large_equal_counts_have_both_their_explanations(family, means, draws):
    """A slight spread, or a few jumps that all the groups share. The compound family shows only the first."""
    n = np.random.default_rng(0).poisson(means)
    found = cd.fit_counts(n, 1, [cd.Compound, family], definition="published").families.iloc[1]
    log_evidence, index = from_the_prior(family, n, draws)
    assert found["log_evidence"] == pytest.approx(log_evidence, abs=0.25)
    assert found["index"] == pytest.approx(index, abs=0.06)


@pytest.mark.parametrize(
    ("n", "p", "draws", "error"),
    [
        ([3000, 3040, 2990], 0.99, 100_000, 0.05),
        pytest.param([1000, 1020, 2900, 2950], 0.8, 2_000_000, 0.1, marks=pytest.mark.long),
    ],
)
def test_thinned_groups_with_large_equal_counts_have_a_posterior(n, p, draws, error):
    """The truth is from gamma masses of the subsets, with their total integrated out."""
    n, d, e, a = np.array(n), len(n), 2900, 0.3
    members = np.array(list(product([0, 1], repeat=d))[1:])
    shapes = a * p ** (members.sum(axis=1) - 1) * (1 - p) ** (d - members.sum(axis=1))
    loads = e * (np.random.default_rng(0).dirichlet(shapes, draws) @ members).clip(1e-300)
    total = shapes.sum() + n.sum()
    logs = np.log(loads) @ n - total * np.log1p(loads.sum(axis=1)) - special.gammaln(n + 1).sum()
    log_evidence = (
        special.logsumexp(logs, b=1 / draws) + special.gammaln(total) - special.gammaln(shapes.sum())
    )
    found = cd.poisson_posterior(cd.Thinned(p, d=d, a=a), n, [e] * d)
    noise = 3 * np.linalg.norm(special.softmax(logs) - 1 / draws)  # of the truth
    assert abs(found.log_evidence - log_evidence) < np.hypot(found.log_evidence.error, noise)
    assert found.log_evidence.error < error


SPECIES = [
    (cd.Compound, {"a": 0.1}, [[5], [3]]),
    (cd.Additive, {"a": 1, "marginal": STABLE}, [[3, 0, 1, 5], [1, 2, 0, 4]]),
    (cd.Thinned, {"a": 1}, [[3, 0, 1, 5], [1, 2, 0, 4], [0, 0, 0, 0]]),
    (cd.Hierarchical, {"a": 0.2}, [[3, 0], [1, 2], [0, 0]]),
    (cd.Thinned, {"a": 35}, trees()[::5]),
    (cd.Hierarchical, {"a": 35}, trees()[::10]),
    (cd.Clayton, {"a": 1}, [[3, 0, 1, 5], [1, 2, 0, 4]]),
]


@pytest.mark.parametrize(("family", "fixed", "table"), SPECIES, ids=lambda x: repr(x)[-30:])
def test_a_fit_with_everything_fixed_is_the_posterior_of_one_model(family, fixed, table):
    fixed = fixed if family is cd.Hierarchical else {"marginal": cd.Gamma()} | fixed
    exact = cd.species_posterior(
        cd.calibrate(family, 0.7, definition="published", d=len(table), **fixed), table
    )
    fit = cd.fit_species(
        table, family, definition="published", index_law=stats.uniform(0.6995, 0.001), **fixed
    )
    error = fit.log_evidence.error + exact.log_evidence.error
    assert fit.log_evidence == pytest.approx(exact.log_evidence, abs=min(error + 0.02, 0.15))
    assert fit.posterior.unseen == pytest.approx(
        exact.unseen, abs=min(fit.posterior.error + exact.error, 0.03)
    )
    assert fit.posterior.share == pytest.approx(exact.share, abs=min(fit.posterior.error + exact.error, 0.03))
    draws = fit.posterior.sample(400, rng=0)
    assert np.all(np.abs(draws.mean(axis=0) - exact.share) < 0.3 * draws.std(axis=0) + 1e-3)


def gamma_transform(shape):
    return lambda s: -shape * special.log1p(s.T[:, None] / shape)


@pytest.mark.parametrize("n", [20, 300, 500_000])
@pytest.mark.parametrize("shape", [0.02, 3, 1e7])
def test_bromwich_gives_the_negative_binomial(n, shape):
    counts, e = np.array([n]), np.array([float(n)])
    found = bromwich(gamma_transform(shape), counts, e, np.zeros(1))
    exact = stats.nbinom.logpmf(n, shape, shape / (shape + n))
    assert found[0].item() + n * np.log(n) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("n", [20, 40, 3000])
def test_bromwich_never_takes_an_alias_for_a_chance(n):
    """The rate is 1 to three digits, and some of these exposures put it just a period past the count's."""
    for e in n * np.geomspace(0.05, 50, 200):
        found = bromwich(gamma_transform(1e6), np.array([n]), np.array([e]), np.zeros(1))
        chance, bound = found[:2].ravel() + n * np.log(e)
        exact = stats.nbinom.logpmf(n, 1e6, 1e6 / (1e6 + e))
        assert chance == pytest.approx(exact, abs=0.02) or (chance == -np.inf and exact < bound)


def test_a_peak_far_narrower_than_the_nodes_is_integrated():
    y, shapes = np.linspace(-3, 3, 41), np.array([[5], [30], [1e3], [1e6]])
    logs = shapes * (y - 0.07 - np.exp(y - 0.07))
    peaks = SharpPeaks(logs + np.log(y[1] - y[0]), logs.argmax(axis=1))
    assert peaks.rows.tolist() == [2, 3]
    exact = special.gammaln(shapes) - shapes * np.log(shapes)
    assert special.logsumexp(peaks.log_terms, axis=0) == pytest.approx(exact[2:, 0], abs=1e-4)


def test_the_sample_closes_in_on_a_narrow_skewed_peak_with_a_noisy_height():
    rng = np.random.default_rng(0)

    def density(points):
        x, y = 100 * (points - [2, -1]).T
        height = stats.loggamma.logpdf(x, 2) + stats.norm.logpdf(y, x, 0.3) + 2 * np.log(100)
        return {"height": height + np.log(rng.gamma(4, 1 / 4, len(x)))}

    sample = ImportanceSample(density, Johnson(np.zeros(2), np.eye(2), np.zeros(2)), 64, rng)
    with np.errstate(over="ignore"):
        while sample.effective < 1000:
            sample.improve()
    assert abs(sample.log_integral) < sample.error < 0.1
    assert sample.work < 10_000


@pytest.mark.parametrize(("size", "rough"), [(4, 0), (4, 2), (4, 4), (40, 3)])
def test_laplace_finds_a_normal_law(size, rough):
    rng = np.random.default_rng(0)
    law = stats.multivariate_normal(
        rng.normal(size=size), stats.wishart(2 * size, np.eye(size) / 20).rvs(1, rng)
    )

    def density(x, _):
        return {"height": law.logpdf(x), "slope": np.linalg.solve(law.cov, (law.mean - x).T).T[:, rough:]}

    found = laplace(density, np.zeros(size), rough)
    assert found.mean == pytest.approx(law.mean, abs=1e-4)
    assert found.root @ found.root.T == pytest.approx(law.cov, abs=1e-4)
