"""The step in which a group chooses its clusters."""

import itertools

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import crvdep as cd
from crvdep.posterior.mixture import chain, collapsed, data, densities, run
from crvdep.posterior.mixture.holdings import redrawn_shares
from crvdep.posterior.mixture.start import first_state


def test_the_step_keeps_the_law_of_what_a_group_holds():
    """Five jumps, each held with the chance 0.3, and one that is fixed: 32 cases to sum over."""
    rng = np.random.default_rng(0)
    sizes = np.array([1, 0.8, 0.5, 2, 0.2, 0.3])
    log_densities = stats.norm.logpdf([-1.1, -0.8, 0.9, 1.4], np.c_[[-1, -0.8, 1, 0, 1.3, 0]], 0.6)
    held = np.array([(*own, 1) for own in itertools.product((0, 1), repeat=5)])
    shares = held * sizes / (held @ sizes)[:, None]
    log_prior = stats.bernoulli.logpmf(held[:, :5], 0.3).sum(axis=1)
    law = special.softmax(log_prior + np.log(shares @ np.exp(log_densities)).sum(axis=1))

    before = rng.choice(32, 4000, p=law)
    after = []
    for case in before:

        def from_prior(atoms, total=held[case] @ sizes):
            return sizes[atoms] * (rng.random(len(atoms)) < 0.3) / total

        masses = redrawn_shares(shares[case], log_densities, np.arange(5), from_prior, rng)
        after.append((masses[:5] > 0) @ 2 ** np.arange(4, -1, -1))
    assert np.mean(before != after) > 0.5
    assert stats.chisquare(np.bincount(after, minlength=32), 4000 * law).pvalue > 0.001


@pytest.mark.long
def test_thinned_chains_agree_where_the_groups_share_two_overlapping_clusters():
    rng = np.random.default_rng(0)
    y = np.where(rng.random(1200) < 0.75, rng.normal(0.3, 0.5, 1200), rng.normal(-0.7, 0.8, 1200))
    measured = data.measurements(y, np.arange(1200) % 8, cd.NormalInverseWishart(0, 1, 4, 2), None)
    prior = collapsed.Prior(cd.Thinned(0.5, d=8), 1.0)
    heights = []
    for start, own in zip(run.STARTS, np.random.default_rng(1).spawn(4), strict=True):
        _, draws = chain.advance(measured, first_state(measured, prior, start, own), None, 1500, 3)
        heights.append(list(densities.densities(measured.normals, draws[100:], np.c_[[-1, 0.3]])))
    assert np.median(array_stats.ess(np.array(heights), chain_axis=0, draw_axis=1)) > 150
