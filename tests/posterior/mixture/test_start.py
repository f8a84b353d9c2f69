"""How a chain starts on many rows."""

import numpy as np
import pytest
from scipy import stats

import crvdep as cd
from crvdep.posterior.mixture import chain, collapsed, copies, data, start

CENTRES = np.array([0, 1, 3])
WIDTH = 0.1
SHARES = np.array([[0.7, 0.2, 0.1], [0.5, 0.4, 0.1], [0.8, 0.1, 0.1]])
PRIOR = collapsed.Prior(cd.Hierarchical(1, d=3), 1.0)


def three_clusters(size):
    rng = np.random.default_rng(0)
    cluster = np.concatenate([rng.choice(3, size // 3, p=own) for own in SHARES])
    return rng.normal(CENTRES[cluster], WIDTH), np.repeat(np.arange(3), size // 3), cluster


def test_a_copy_is_merged_and_a_true_cluster_is_not():
    y, group, cluster = three_clusters(6000)
    rng = np.random.default_rng(1)
    copied = (cluster == 0) & (rng.random(len(y)) < np.take([0.1, 0.5, 0.7], group))
    measured = data.measurements(y, group, None, None)
    state = chain.State(np.where(copied, 3, cluster), np.log(measured.sizes), PRIOR, rng)
    sweeper = chain.Sweeper(measured, state, None)
    merged = copies.without_copies(sweeper.everyone, state.labels, sweeper.log_rates, 3)
    assert np.array_equal(merged, cluster)


def test_a_start_on_many_rows_has_found_the_clusters_and_set_an_outlier_apart():
    y, group, cluster = three_clusters(12_000)
    y[0] = 1e6
    measured = data.measurements(y, group, None, None)
    rngs = map(np.random.default_rng, range(3))
    starts = [start.first_state(measured, PRIOR, start.Start(20), rng).labels for rng in rngs]
    largest = [np.sort(np.bincount(labels))[-3:] for labels in starts]
    # About one start in forty keeps a copy of a cluster.
    assert np.median(largest, axis=0) == pytest.approx(np.sort(np.bincount(cluster)), rel=0.05)
    assert all(np.sum(labels == labels[0]) == 1 for labels in starts)


@pytest.mark.long
def test_many_rows_give_the_true_densities():
    y, group, _ = three_clusters(30_000)
    found = cd.mixture_posterior(cd.Compound(1, d=3), y, group).density_draws(CENTRES).mean(axis=(0, 1))
    assert found == pytest.approx(SHARES * stats.norm.pdf(0, 0, WIDTH), rel=0.1)
