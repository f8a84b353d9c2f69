"""The noisy evidences of a fit against the exact routes, which share no integration with them."""

import numpy as np
import pytest
from scipy import special, stats
from studies import counties

import crvdep as cd
from crvdep.datasets import pumps, trees
from crvdep.posterior.counts.rates import Rates
from crvdep.posterior.fitting.likelihood import Point
from crvdep.posterior.numerics.poisson_mixture import bromwich, periods
from crvdep.posterior.numerics.sharp_peaks import sharp_peaks
from crvdep.posterior.numerics.triangular import Triangular
from crvdep.posterior.species.shares import Shares

STABLE = cd.GeneralizedGamma(0.5)
BETA = cd.MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))
OUTLIER = [30] * 7 + [400], [30] * 8


def point(model):
    return Point(model, 0, 0, model.a, 1.0, 0)


def averaged(data, model, effort, size):
    """The log evidence, the means, and a state for each estimate with its weight."""
    found = [data.given(point(model), effort, seed, None) for seed in range(size)]
    logs = np.array([own.log_evidence for own in found])
    weights = special.softmax(logs)
    rng = np.random.default_rng(0)
    each = [
        data.chances(point(model), own.state, rng) if isinstance(data, Shares) else own.means for own in found
    ]
    means = np.tensordot(weights, each, 1)
    return special.logsumexp(logs) - np.log(size), means, [own.state for own in found]


def rates(n, e):
    n, e = np.array([n]), np.array([e], dtype=float)
    return Rates(n, e, np.ones(1), special.xlogy(n, e).sum())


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
]


@pytest.mark.parametrize(("model", "n", "e"), COUNTS, ids=lambda x: repr(x)[:30])
def test_counts_have_the_exact_evidence_and_moments(model, n, e):
    exact = cd.poisson_posterior(model, n, e)
    log_evidence, ((mean,), (square,)), _ = averaged(rates(n, e), model, 512, 16)
    assert log_evidence == pytest.approx(exact.log_evidence, abs=0.08)
    assert (mean - exact.mean) / exact.sd == pytest.approx(0, abs=0.06)
    assert np.sqrt(square - mean**2) == pytest.approx(exact.sd, rel=0.06)


@pytest.mark.long
def test_many_groups_have_the_evidence_of_the_other_sampled_route():
    """The saddle point alone would seldom draw jumps with as little variance as these counts show."""
    n, e = counties(80, 3000, np.random.default_rng(0))
    model = cd.Compound(2, d=80, a=3)
    other = cd.poisson_posterior(model, n, e / 3).log_evidence
    assert averaged(rates(n, e / 3), model, 128, 8)[0] == pytest.approx(other, abs=0.2)


@pytest.mark.parametrize("family", [cd.Compound, cd.Thinned])
def test_poisson_noise_among_many_like_groups_does_not_make_the_evidence_noisy(family):
    n, e = np.random.default_rng(0).poisson(1.5, (8, 20)), np.full((8, 20), 1.5)
    model = cd.calibrate(family, 0.9, definition="published", d=20, a=6)
    data, at = Rates(n, e, np.full(8, 1 / 8), 0), Point(model, 0, 0, 6, 8 / 6, 0)
    assert np.std([data.given(at, 64, seed, None).log_evidence for seed in range(12)]) < 1


def test_dear_sets_take_turns_and_keep_their_evidence_and_their_order(monkeypatch):
    monkeypatch.setattr("crvdep.posterior.counts.rates._DEAR", 3)
    n = np.array([[90, 99], [40, 38], [120, 100], [70, 77], [13, 18]])
    e = np.full(n.shape, 100.0)
    data = Rates(n, e, np.full(5, 1 / 5), special.xlogy(n, e).sum())
    model = cd.Hierarchical(4, a=5)
    assert 1 < len(list(data._samples(point(model), 32, 0))) < 5
    log_evidence, (means, _), states = averaged(data, model, 256, 4)
    exact = [cd.poisson_posterior(cd.Hierarchical(4, a=1), *own) for own in zip(n, e, strict=True)]
    assert log_evidence == pytest.approx(sum(own.log_evidence for own in exact), abs=0.3)
    assert means == pytest.approx(np.array([own.mean for own in exact]), rel=0.03)
    draws = data.draw(point(model), states[0], 200, np.random.default_rng(0))
    assert draws.mean(axis=0) == pytest.approx(means, rel=0.15)


@pytest.mark.parametrize(
    ("model", "n", "e"), [COUNTS[k] for k in (0, 2, 4, 8, 9)], ids=lambda x: repr(x)[:30]
)
def test_rates_are_drawn_from_the_exact_law(model, n, e):
    """The outlier and the large counts take the gamma law in place of rejection."""
    data, rng = rates(n, e), np.random.default_rng(0)
    states = averaged(data, model, 1024, 8)[2]
    ours = np.concatenate([data.draw(point(model), state, 250, rng)[:, 0] for state in states])
    exact = cd.poisson_posterior(model, n, e).sample(4000, rng=1)
    for feature in (lambda x: x[:, 0], lambda x: x[:, -1], lambda x: x[:, 0] - x[:, 1]):
        assert stats.ks_2samp(feature(ours), feature(exact)).statistic < 0.06


@pytest.mark.long
@pytest.mark.parametrize("family", [cd.Hierarchical, cd.Compound])
def test_a_prior_that_contradicts_vast_counts_gives_no_vast_evidence(family):
    n, e = [345_000, 345_000, 307_000], [133_000, 133_100, 152_000]
    data, rng = rates(n, e), np.random.default_rng(0)
    for seed in range(40):
        a = rng.uniform(0.002, 0.1)
        at = Point(family(10 ** rng.uniform(3, 5), d=3), 0, 0, a, np.exp(rng.normal()) / a, 0)
        assert data.given(at, 64, seed, None).log_evidence < stats.poisson.logpmf(n, n).sum()


SPECIES = [
    (cd.Compound(2, a=0.1), [[5], [3]]),
    (cd.Additive(0.9, marginal=STABLE), [[3, 0, 1, 5], [1, 2, 0, 4]]),
    (cd.Clayton(1), [[3, 0, 1, 5], [1, 2, 0, 4]]),
    (cd.Thinned(0.8, d=3), [[3, 0, 1, 5], [1, 2, 0, 4], [0, 0, 0, 0]]),
    (cd.Compound(2, d=10, a=35), trees()[::5]),
    (cd.Thinned(0.8, d=10, a=35), trees()[::5]),
    (cd.Additive(0.9, d=10, a=20, marginal=STABLE), trees()[::5]),
    (cd.Hierarchical(4, d=5, a=35), trees()[::10]),
]


@pytest.mark.parametrize(("model", "table"), SPECIES, ids=lambda x: repr(x)[:30])
def test_species_have_the_exact_evidence_and_shares(model, table):
    exact, data = cd.species_posterior(model, table), Shares(np.array(table))
    log_evidence, chances, states = averaged(data, model, 16, 48)
    chances /= (chances @ np.r_[data.table.copies, 1])[:, None]
    assert log_evidence == pytest.approx(exact.log_evidence, abs=0.06 + exact.log_evidence.error)
    observed = data.table.n > 0  # the others come from a few draws
    assert chances[observed, -1] == pytest.approx(exact.unseen[observed], abs=0.004)
    assert chances[:, data.table.pattern] == pytest.approx(exact.share[:, data.table.seen], abs=0.03)
    rng = np.random.default_rng(0)
    draws = np.concatenate([data.draw(point(model), state, 12, rng) for state in states])
    truth = np.c_[exact.share[:, data.table.seen], exact.unseen]
    assert np.all(np.abs(draws.mean(axis=0) - truth) < 0.3 * draws.std(axis=0) + 1e-3)


@pytest.mark.parametrize("n", [20, 300, 500_000])
@pytest.mark.parametrize("shape", [0.02, 3, 1e7])
def test_bromwich_gives_the_negative_binomial(n, shape):
    counts, e = np.array([n]), np.array([float(n)])
    s, weights, log_unit = bromwich(counts, e, periods(counts, e)[0], 0.0)
    chance = np.log((np.exp(-shape * special.log1p(s / shape)) @ weights).real) + log_unit + n * np.log(n)
    assert chance == pytest.approx(stats.nbinom.logpmf(n, shape, shape / (shape + n)), abs=1e-3)


def test_a_peak_far_narrower_than_the_nodes_is_integrated():
    y, shapes = np.linspace(-3, 3, 41), np.array([[5], [30], [1e3], [1e6]])
    logs = shapes * (y - 0.07 - np.exp(y - 0.07))
    peaks = sharp_peaks(y, logs, logs.argmax(axis=1))
    assert peaks.rows.tolist() == [1, 2, 3]
    exact = special.gammaln(shapes) - shapes * np.log(shapes)
    assert special.logsumexp(peaks.log_terms, axis=1) == pytest.approx(exact[1:, 0], abs=1e-4)


def test_the_proposal_follows_a_bent_funnel_and_has_its_stated_density():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 2000))
    points = np.c_[x, x**2 + 0.1 * np.exp(x / 2) * noise]
    law = Triangular.fitted(points, np.full(2000, 1 / 2000))
    x, y = (draws := law.draw(rng.random((20_000, 2)))).T
    weights = np.exp(
        stats.norm.logpdf(x) + stats.norm.logpdf(y, x**2, 0.1 * np.exp(x / 2)) - law.log_density(draws)
    )
    assert weights.mean() == pytest.approx(1, abs=0.03)
    assert np.median(weights) > 0.8
