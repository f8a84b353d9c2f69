import pickle
from contextlib import nullcontext
from types import SimpleNamespace

import joblib
import numpy as np
import pandas
import pytest
from scipy import stats

import crvdep as cd
from crvdep.posterior.mixture import data, run
from crvdep.posterior.mixture.summary_partition import summary_partition

MODEL = cd.Additive(0.5, a=0.5)
GROUP = np.repeat(["a", "b"], 20)
Y = np.random.default_rng(0).normal(np.repeat([-4, 0, 0, 4], 10), 0.3)


@pytest.fixture(scope="module")
def posterior():
    with pytest.MonkeyPatch.context() as patch, joblib.parallel_config(backend="sequential"):
        patch.setattr(run, "_QUICK", 0)
        return cd.mixture_posterior(MODEL, Y, GROUP)


def test_it_finds_which_cluster_the_groups_share(posterior):
    assert posterior.table.sort_values(["a", "b"]).to_numpy().tolist() == [[0, 10], [10, 0], [10, 10]]
    assert posterior.shared[0, 1] == pytest.approx(1, abs=0.4)
    assert posterior.diagnostics["r_hat"].max() <= 1.05
    assert posterior.diagnostics["ess"].min() >= 100


def test_densities_have_mass_one_and_lie_in_their_bands(posterior):
    x = np.linspace(-40, 40, 801)
    density = posterior.density(x)
    assert np.trapezoid(density, x) == pytest.approx(1, abs=1e-3)
    low, high = posterior.interval([-4, 0])
    assert (low < posterior.density([-4, 0])).all() and (posterior.density([-4, 0]) < high).all()
    assert posterior.density([0], column=np.int64(0)) == pytest.approx(posterior.density([0]))
    assert posterior.density_draws([-4, 0]).shape[::2] == (4, 2)
    assert posterior.density([]).shape == posterior.interval([])[0].shape == (2, 0)


def test_no_answer_depends_on_the_unit_or_the_cores(posterior, short, monkeypatch):
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    other = cd.mixture_posterior(MODEL, 1024 * Y, GROUP)
    assert np.array_equal(other.similarity, posterior.similarity)
    assert 1024 * other.density([0, 4096]) == pytest.approx(posterior.density([0, 4]), rel=1e-9)


def test_it_survives_a_pickle(posterior):
    assert np.array_equal(pickle.loads(pickle.dumps(posterior)).density([0]), posterior.density([0]))


def test_an_outlier_and_a_group_of_one_leave_the_rest_alone(posterior, short):
    wider = cd.mixture_posterior(cd.Additive(0.5, d=3, a=0.5), [*Y, 1e6, 0.1], [*GROUP, "a", "c"])
    assert np.sum(wider.clusters == wider.clusters[-2]) == 1
    assert wider.density([-4, 0])[0] == pytest.approx(posterior.density([-4, 0])[0], rel=0.2)
    assert wider.density([0])[2, 0] > 5 * wider.density([-2.5])[2, 0]


def test_rounded_values_do_not_become_clusters(short):
    y = np.rint(np.random.default_rng(1).normal(0, 1.3, 300))
    posterior = cd.mixture_posterior(cd.Exchangeable(a=0.3), y, np.arange(300) % 2)
    assert "rounded to 1," in repr(posterior)
    x = np.array([-1, -0.5, 0, 0.5, 1])
    assert posterior.density(x)[0] == pytest.approx(stats.norm.pdf(x, 0, 1.35), rel=0.2)


def test_a_tiny_a_is_refused_at_once():
    """At a = 0.005 the chains would agree on 2.01 ± 0.01 clusters for six points that have 1.94."""
    with pytest.raises(ValueError, match=r"a must be at least 0\.03"):
        cd.mixture_posterior(cd.Additive(0.5, a=0.005), Y, GROUP)
    with pytest.raises(ValueError, match=r"a must be at least 0\.03"):
        cd.fit_mixture(Y, GROUP, definition="published", a=0.005)


@pytest.mark.parametrize(("far", "refused"), [([0.15, 0, 0, 0], False), ([0.02, 0.02, 0.02, 0], True)])
def test_one_chain_may_linger_near_the_end_of_floats_but_not_most(far, refused, short, monkeypatch):
    reach = 500.0 * (np.arange(100) / 100 < np.c_[far])
    monkeypatch.setattr(run.Run, "reach", reach)
    with pytest.raises(cd.AccuracyError, match="too small for floats") if refused else nullcontext():
        assert cd.mixture_posterior(cd.Exchangeable(), [0, 1], [0, 1]).n_clusters > 1


def test_a_fit_that_leans_on_priors_out_of_reach_is_refused(short, monkeypatch):
    monkeypatch.setattr("crvdep.posterior.mixture.prior._MOST_VALUES", 1500)
    monkeypatch.setattr(run, "_FIRST_LENGTH", 60)
    monkeypatch.setattr(run, "FEWEST_EFFECTIVE", 1)
    monkeypatch.setattr(run, "MOST_R_HAT", 100)
    with pytest.raises(cd.AccuracyError, match="near independence"):
        cd.fit_mixture(
            [0, 1], [0, 1], cd.Compound, definition="published", a=1, index_law=stats.uniform(0, 0.02)
        )


def test_a_few_ties_are_taken_as_they_are():
    measured = data.measurements([1, 1, 1, 2, 2, 5], list("aaabbb"), None, 2, log=False)
    assert measured.y.ravel().tolist() == [1, 1, 1, 2, 2, 5]
    assert not measured.notes


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (np.c_[Y, np.ones(40)], r"'y\[:, 1\]' is constant"),
        (pandas.Series(np.r_[np.zeros(38), 1, 2], name="dose"), "'dose' takes only 3 values"),
        (np.r_[Y[:-1], np.nan], "missing value in 1 of its 40 rows, first at position 39"),
        ([None, *Y[1:]], "missing value"),
        (pandas.array([pandas.NA, *Y[1:]], dtype="Float64"), "missing value"),
        (np.ma.masked_greater(Y, 4), "missing value"),
        (np.r_[Y[:-1], np.inf], r"y\[39\]"),
        (np.r_[Y[:-1], 1e12], r"y\[39\] is 1.*code or a slip"),
        (np.arange(40) % 2, "takes only 2 values"),
        (Y[1:], "same length"),
        (np.zeros((40, 11)), "10 columns"),
        (pandas.DataFrame(np.c_[Y, 100 + Y[::-1]], columns=["w", "w"]), "different names"),
    ],
)
def test_bad_values_name_their_cause(y, words):
    with pytest.raises(ValueError, match=words):
        cd.mixture_posterior(MODEL, y, GROUP)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((0, 0, 4, 1), "kappa"),
        (([0, 0], 1, 1, 1), "df"),
        (([0, 0], 1, 4, [[1, 2], [2, 1]]), "positive definite"),
    ],
)
def test_a_bad_base_is_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        cd.NormalInverseWishart(*arguments)


def test_a_model_that_cannot_be_normalised_is_refused():
    with pytest.raises(ValueError, match="finite"):
        cd.mixture_posterior(cd.FromJumps([[1, 1]], [1]), Y, GROUP)


def test_a_prior_with_countless_empty_atoms_is_refused_at_once():
    with pytest.raises(cd.AccuracyError, match="would need"):
        cd.mixture_posterior(cd.Compound(1e-6), Y, GROUP)


def test_a_pool_is_judged_beside_the_spread_between_its_runs(posterior):
    """Each run's chains disagree on the index, by far less than the runs do."""
    rng = np.random.default_rng(0)
    index_only = SimpleNamespace(watched=lambda unknowns: {"index": unknowns[..., 0]})

    def pool(weights, means):
        runs = []
        for mean in means:
            chains = zip(posterior._run.draws, mean + np.array([-0.005, -0.005, 0.005, 0.005]), strict=True)
            draws = [[x._replace(spare=(rng.normal(own, 0.01),)) for x in chain] for chain, own in chains]
            runs.append(posterior._run._replace(draws=draws))
        found = run.interleaved(posterior._data, runs, np.array(weights), index_only)
        return found.spares.mean(), found.diagnostics.r_hat[found.diagnostics.quantity.index("index")]

    mean, r_hat = pool([0.6, 0.4], [0.3, 0.8])
    assert mean == pytest.approx(0.5, abs=0.025)
    assert r_hat < run.MOST_R_HAT
    assert pool([1, 0], [0.3, 0.8])[1] > run.MOST_R_HAT
    assert pool([0.6, 0.4], [0.3, 0.3])[1] > run.MOST_R_HAT


def test_rounded_zeros_do_not_become_negative():
    y = np.random.default_rng(0).exponential(8, 200).round()
    spread = data.measurements(y, np.arange(200) % 2, None, 2).y[:, 0]
    assert np.count_nonzero(y == 0) > 10
    assert np.all((spread[y == 0] > 0) & (spread[y == 0] < 0.5))


def test_chains_that_disagree_are_refused(monkeypatch):
    monkeypatch.setattr(run, "_FIRST_LENGTH", 20)
    monkeypatch.setattr(run, "_MOST_WORK", 100)
    with pytest.raises(cd.AccuracyError, match=r"still disagree.*Take a sample"):
        cd.mixture_posterior(MODEL, Y, GROUP)


def test_the_summary_partition_is_the_one_that_noise_was_added_to():
    rng = np.random.default_rng(0)
    true = np.repeat([0, 1, 2], [30, 20, 10])
    noisy = [
        rng.permutation(5)[np.where(rng.random(60) < 0.15, rng.integers(5, size=60), true)] for _ in range(50)
    ]
    assert np.array_equal(summary_partition(noisy), true)
