"""The particle filter against the exact routes, and against draws of the jumps."""

import numpy as np
import pytest
from scipy import special, stats

import crvdep as cd
from crvdep.posterior.counts import cells
from crvdep.posterior.counts.weighted_jumps import WeightedJumps
from crvdep.posterior.latent.subsets import additive_latent


def filtered(model, n, e, size=256, copies=32, scale=1.0):
    """So many copies of one set. The prior is `model` with its jumps times `scale`."""
    latent = model.latent()
    if isinstance(model, cd.Additive):
        latent = additive_latent(np.array([[model.z]]), np.zeros((1, 1)), model.d, model.marginal.rate)
    n, e = (np.tile(x, (copies, 1)) for x in (n, e))
    t = np.full((copies, 1), model.a)
    return cells.WeightedCells(latent, t, np.array([scale]), n, 1.0 * e, size, np.random.default_rng(0))


def log_evidence(draws, n, e):
    return special.logsumexp(draws.log_weights, b=1 / draws.log_weights.size) + special.xlogy(n, e).sum()


EXACT = [
    (cd.Thinned(0.6, d=3), [25, 9, 0], [10, 10, 1]),
    (cd.Thinned(0.95, d=3, a=0.7, marginal=cd.Gamma(rate=3)), [50, 47, 30], [40] * 3),
    (cd.Thinned(0.5, d=5, a=4), [2, 6, 0, 4, 0], [1, 1, 1, 0.5, 0]),
    (cd.Additive(0.5, a=4), [3000, 3600], [900, 900]),
    (cd.Additive(0.9, d=4, a=2), [3000, 2100, 3040, 0], [3000, 3000, 3000, 0]),
]


@pytest.mark.parametrize(("model", "n", "e"), EXACT, ids=lambda x: repr(x)[:30])
def test_it_has_the_exact_posterior(model, n, e):
    exact = cd.poisson_posterior(model, n, e)
    draws = filtered(model, n, np.divide(e, 5), scale=5.0)
    assert log_evidence(draws, n, np.divide(e, 5)) == pytest.approx(exact.log_evidence, abs=0.04)
    mean, square = np.einsum("spm,kispm->ki", special.softmax(draws.log_weights), draws.moments)
    assert (mean / 5 - exact.mean) / exact.sd == pytest.approx(0, abs=0.06)
    assert np.sqrt(square - mean**2) / 5 == pytest.approx(exact.sd, rel=0.06)
    ours = np.concatenate(draws.draw(100, np.random.default_rng(0))) / 5
    theirs = exact.sample(4000, rng=1)
    assert stats.ks_2samp(ours[:, 0] - ours[:, 1], theirs[:, 0] - theirs[:, 1]).statistic < 0.06


def test_its_noise_does_not_grow_with_the_counts():
    def deviation(mean):
        draws = filtered(cd.Thinned(0.9, d=3, a=3), np.array([10, 10, 7]) * mean, [3 * mean] * 3, 64)
        return special.logsumexp(draws.log_weights, axis=2).std()

    assert max(map(deviation, [10, 1000, 30_000])) < 0.25


@pytest.mark.long
@pytest.mark.parametrize(("p", "a"), [(0.6, 0.8), (0.1, 0.4)])
def test_merged_cells_leave_the_evidence_of_many_groups(p, a):
    """These counts are small enough for draws of the jumps."""
    model, n, e = cd.Thinned(p, d=8, a=a), np.array([30, 34, 28, 62, 58, 65, 93, 88]), np.full(8, 57 / a)
    sets = np.full((128, 1), a), np.ones(1), np.tile(n, (128, 1)), np.tile(e, (128, 1))
    by_jumps = WeightedJumps(model.latent(), *sets, 1024, np.random.default_rng(0))
    assert cells.lumpy(model.latent(), sets[0], *sets[2:])
    found = cd.poisson_posterior(model, n, e).log_evidence
    assert found.error < 0.05
    assert found == pytest.approx(log_evidence(by_jumps, n, e), abs=0.08)
