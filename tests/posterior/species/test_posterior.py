"""The posterior of species, against closed forms and against the laws that any partition obeys."""

import pickle
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from partitions import calibration_ranks, ewens, franchise, predictions
from registry import Subclass, families
from scipy import stats

import crvdep as cd
from crvdep import species_posterior
from crvdep.datasets import trees
from crvdep.models import subset_latent

TINY = np.array([[3, 0, 1, 5], [1, 2, 0, 4]])
THREE = np.array([[1, 1, 0], [1, 0, 0], [2, 0, 1]])
#: Each of eight groups saw one species.
SPARSE = np.eye(3, dtype=int)[[0, 0, 1, 0, 2, 0, 1, 0]] * np.array([1, 2, 1, 3, 1, 1, 2, 1])[:, None]
UNBALANCED = np.array([[900_000, 90_000, 9_000], [1, 0, 0], [3, 5, 0]])
STABLE = cd.GeneralizedGamma(0.3)


def chances(posterior):
    return np.c_[posterior.share, posterior.unseen]


def assert_exact(model, table, truth, promised):
    posterior = species_posterior(model, table)
    assert abs(posterior.log_evidence - truth(table)) <= posterior.log_evidence.error <= promised
    rounding = 2e-14 * abs(truth(table))  # of the truth
    assert (
        np.abs(chances(posterior) - predictions(truth, table)).max() - rounding <= posterior.error <= promised
    )


def in_blocks(a, sizes, table):
    pooled = np.add.reduceat(table, np.cumsum([0, *sizes[:-1]]))
    return sum(ewens(a, row) for row in pooled) if np.count_nonzero(pooled, axis=0).max() < 2 else -np.inf


@pytest.mark.parametrize(
    ("a", "table"),
    [(1.5, TINY), (0.05, UNBALANCED[:2]), (1e4, TINY), (0.05, SPARSE), (0.05, UNBALANCED), (1e4, UNBALANCED)],
)
def test_exchangeable_groups_follow_ewens(a, table):
    d = len(table)
    assert_exact(cd.Exchangeable(d=d, a=a), table, partial(in_blocks, a, [d]), 1e-6 if d == 2 else 0.05)


@pytest.mark.parametrize(("a", "d"), [(0.05, 2), (3, 2), (0.05, 5), (1e4, 5)])
def test_independent_groups_follow_ewens(a, d):
    table = np.diag(1 + np.arange(d) % 3)
    assert_exact(cd.Independent(d=d, a=a), table, partial(in_blocks, a, [1] * d), 1e-6 if d == 2 else 0.05)


def test_blocks_follow_ewens():
    table = np.array([[2, 1, 0], [1, 0, 0], [0, 0, 3], [0, 0, 1]])
    assert_exact(cd.Blocks([2, 2], a=0.1), table, partial(in_blocks, 0.1, [2, 2]), 0.05)


@pytest.mark.parametrize("alpha", [1e-4, 2, 1e5])
@pytest.mark.parametrize("a", [0.05, 1.5, 1e4])
@pytest.mark.parametrize("table", [TINY, SPARSE, SPARSE[:2, :1]], ids=["tiny", "sparse", "one species"])
def test_hierarchical_is_the_franchise(alpha, a, table):
    assert_exact(cd.Hierarchical(alpha, d=len(table), a=a), table, partial(franchise, alpha, a), 1e-7)


class AnyModel(cd.Hierarchical):
    """The same prior, which does not tell that only the sum of its latent values counts."""

    def latent(self):
        return replace(super().latent(), hierarchy=None)


@pytest.mark.parametrize(
    ("alpha", "a", "table"), [(2, 1.5, TINY), (0.1, 0.05, THREE), (1, 0.2, THREE), (2, 4, SPARSE[:5])]
)
def test_the_route_for_any_model_is_the_franchise(alpha, a, table):
    model = AnyModel(alpha, d=len(table), a=a)
    assert_exact(model, table, partial(franchise, alpha, a), 1e-6 if len(table) == 2 else 0.05)


@pytest.mark.parametrize("step", [25, 10])
def test_both_routes_agree_on_a_forest(step):
    table = trees().iloc[::step]
    own, general = (species_posterior(f(50, d=len(table), a=35), table) for f in (cd.Hierarchical, AnyModel))
    assert abs(own.log_evidence - general.log_evidence) <= general.log_evidence.error + 1e-8
    assert np.abs(chances(own) - chances(general)).max() <= general.error + 1e-8
    assert max(own.error, own.log_evidence.error) < 1e-8


@pytest.mark.parametrize(("alpha", "a"), [(1e-4, 1e-8), (1e5, 1e-8), (2, 0.05), (1e-4, 1e8), (1e5, 1e8)])
def test_two_observations_tie_as_the_base_does(alpha, a):
    tied = species_posterior(cd.Hierarchical(alpha, a=a), [[1], [1]]).log_evidence
    assert abs(tied + np.log1p(a)) <= tied.error < 1e-7


@pytest.mark.parametrize(
    ("model", "table"),
    [(cd.Exchangeable(d=8, a=0.005), SPARSE), (AnyModel(3, d=3, a=0.05), SPARSE[:3])],
    ids=["a ridge", "a funnel"],
)
def test_a_sample_that_misses_a_long_tail_is_refused(model, table):
    """Its log evidence would be too low by 1 and by 1.5, several times what its scatter shows."""
    with pytest.raises(cd.AccuracyError, match="Try a larger a"):
        species_posterior(model, table)


def test_a_tail_beyond_floats_is_refused():
    with pytest.raises(cd.AccuracyError, match="too long for floats; raise a"):
        species_posterior(cd.Hierarchical(2, a=0.05), [[6000], [6000]])
    with pytest.raises(cd.AccuracyError, match="e-folds of jump sizes; raise a"):
        species_posterior(cd.Compound(1, a=1e-3), [[1], [1]])


@pytest.mark.long
@families(lambda entry: entry.normalised and entry.groups[0] == 2)
def test_predictions_are_ratios_of_evidences(family):
    model = family.make(0.6, a=30)
    table = np.array([[12, 0], [8 * (model.cross_moment(0, 1) > 0), 9]])
    before, after = (species_posterior(model, table + np.diag([0, k])) for k in (0, 1))
    error = before.log_evidence.error + after.log_evidence.error
    assert abs(np.exp(after.log_evidence - before.log_evidence) - before.share[1, 1]) <= error + before.error
    assert error <= (0.1 if family.build is Subclass else 2e-6)


@pytest.mark.parametrize(
    "model", [cd.Additive(0.6, a=2, marginal=STABLE), cd.Compound(1, a=8, marginal=STABLE)]
)
def test_partitions_sum_to_one(model):
    first = species_posterior(model, [[1], [0]])
    tied, apart = (species_posterior(model, table).log_evidence for table in ([[1], [1]], np.eye(2)))
    assert abs(first.log_evidence) <= first.log_evidence.error <= 1e-6
    assert abs(np.exp(tied) - first.share[1, 0]) <= tied.error + first.error <= 1e-6
    assert abs(np.exp(tied) + np.exp(apart) - 1) <= tied.error + apart.error <= 1e-6


@pytest.mark.parametrize(
    "family", [partial(cd.Additive, 0.5, a=0.05), partial(cd.Thinned, 0.5, a=20, marginal=STABLE)]
)
def test_a_third_group_sums_out(family):
    table = np.array([[2, 0, 0], [0, 1, 0]])
    logs = [species_posterior(family(d=3), np.r_[table, [row]]).log_evidence for row in np.eye(3, dtype=int)]
    ratios = np.exp(np.array(logs) - species_posterior(family(), table).log_evidence)
    assert abs(ratios.sum() - 1) <= ratios @ [own.error for own in logs] <= 0.05


@dataclass(frozen=True, repr=False)
class WithLatent(Subclass):
    def latent(self):
        return subset_latent(self.marginal, [self.p, 1 - self.p, 1 - self.p], [[1, 1], [1, 0], [0, 1]])


def test_a_subclass_with_a_latent_value_is_exact():
    own, known = (species_posterior(family(0.4, a=2), TINY) for family in (WithLatent, cd.Additive))
    assert abs(own.log_evidence - known.log_evidence) <= own.log_evidence.error + 1e-8
    assert np.abs(chances(own) - chances(known)).max() <= own.error + 1e-8


@pytest.mark.parametrize("rate", [1e-9, 1e9])
def test_the_rate_does_not_matter(rate):
    posterior = species_posterior(cd.Compound(2, a=1.5, marginal=cd.Gamma(rate=rate)), TINY)
    found = [posterior.log_evidence, posterior.share[0, 1], posterior.unseen[1]]
    assert found == pytest.approx([-18.36589155, 0.07572961, 0.09095222], abs=1e-7)


def test_ten_plots():
    posterior = species_posterior(cd.Compound(2, d=10, a=35), trees().iloc[::5])
    assert abs(posterior.log_evidence + 17042.792) <= posterior.log_evidence.error <= 0.05
    assert chances(posterior).sum(axis=1) == pytest.approx(1)
    assert posterior.groups[:2] == ("1", "6")
    assert posterior.species == tuple(trees().columns)


@pytest.mark.parametrize(("family", "promised"), [(cd.Hierarchical, 1e-8), (AnyModel, 0.03)])
def test_groups_with_no_data_and_species_that_nobody_saw(family, promised):
    table = np.insert(np.insert(TINY, 2, 0, axis=1), [0, 2], 0, axis=0)
    posterior = species_posterior(family(0.2, d=4, a=3), table)
    truth = predictions(partial(franchise, 0.2, 3), table)
    truth[:, 2] = 0
    assert posterior.log_evidence == pytest.approx(franchise(0.2, 3, TINY), abs=1e-6)
    assert np.abs(chances(posterior) - truth).max() <= posterior.error <= promised


@pytest.mark.parametrize("species", [0, 3])
def test_no_data_at_all(species):
    posterior = species_posterior(cd.Compound(2), np.zeros((2, species)))
    assert (posterior.log_evidence, posterior.unseen.tolist()) == (0, [1, 1])
    assert posterior.sample(4).shape == (4, 2, species)
    assert np.array_equal(posterior.interval(of="unseen"), np.ones((2, 2)))


@pytest.mark.parametrize("model", [cd.Independent(d=3), cd.Blocks([2, 1]), cd.Thinned(0, d=3)])
def test_a_species_that_is_ruled_out_is_named(model):
    table = pd.DataFrame({"ash": [0, 0, 0], "elm": [1, 0, 0], "oak": [2, 0, 1]}, index=["bog", "fen", "hill"])
    with pytest.raises(cd.RuledOut, match=r"'oak' was seen in the groups \['bog', 'hill'\]"):
        species_posterior(model, table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ([1, 2], "a row for each of d = 2 groups"),
        ([[1, 2], [3]], "a row for each of d = 2 groups"),
        (THREE, r"got shape \(3, 3\)"),
        ([[1, 2], [-1, 0]], r"counts.*1, 0"),
        ([[1, 2.5], [1, 0]], r"counts.*0, 1"),
        ([[1, 2], [1, np.nan]], r"counts.*1, 1"),
        (pd.DataFrame({"elm": [1, 0], "oak": [2, -1]}, index=["bog", "fen"]), "fen.*oak"),
        (np.ones((2, 2001)), "at most 2,000 species"),
        ([[1e6], [1]], "sum of at most 1,000,000"),
        ([[2**62], [2**62]], "sum of at most 1,000,000"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(ValueError, match=message):
        species_posterior(cd.Compound(2), table)


def test_bad_models():
    with pytest.raises(ValueError, match="infinitely many jumps"):
        species_posterior(cd.FromJumps([[1, 2], [2, 1]], [1, 1]), TINY)
    with pytest.raises(ValueError, match="100"):
        species_posterior(cd.Compound(2, d=101), np.ones((101, 1)))
    with pytest.raises(TypeError, match="model"):
        species_posterior(cd.Compound, TINY)


def test_pickling():
    posterior = species_posterior(cd.Additive(0.5, a=3), TINY)
    assert np.array_equal(pickle.loads(pickle.dumps(posterior)).sample(5, rng=1), posterior.sample(5, rng=1))
    marginal = cd.MarginalFromDensity(lambda x: np.exp(-x) / x)
    local = species_posterior(cd.Additive(0.5, a=3, marginal=marginal), TINY)
    stored = pickle.loads(pickle.dumps(local))
    assert chances(stored) == pytest.approx(chances(posterior), abs=1e-6)
    with pytest.raises(ValueError, match="stored without its prior"):
        stored.sample(1)


@pytest.mark.parametrize(
    "model",
    [
        cd.Additive(0.5, d=3, a=0.3),
        cd.Additive(0.5, a=2, marginal=STABLE),
        cd.Compound(0.5, a=4),
        cd.Hierarchical(2, a=4),
        cd.Hierarchical(0.5, d=3, a=0.3),
        AnyModel(2, a=4),
        cd.Thinned(0.5, d=3, a=8),
        cd.Clayton(1, a=30),
    ],
    ids=repr,
)
def test_draws_have_the_right_means(model):
    table = np.r_[[[3, 0, 1, 0], [1, 2, 0, 0]][: model.d - 1], [[0] * 4]]
    posterior = species_posterior(model, table)
    draws = posterior.sample(600, rng=0)
    draws = np.dstack([draws, 1 - draws.sum(axis=2)])
    assert draws.min() > -1e-12
    assert (np.abs(draws.mean(axis=0) - chances(posterior)) <= 4 * stats.sem(draws) + posterior.error).all()


def test_intervals_are_those_of_the_dirichlet_law():
    posterior = species_posterior(cd.Exchangeable(a=2), [[3, 1, 6], [0, 0, 0]])
    for of, weight in (("share", np.array([3, 1, 6])), ("unseen", 2)):
        for end, level in zip(posterior.interval(0.9, of=of), (0.05, 0.95), strict=True):
            assert stats.beta.cdf(end, weight, 12 - weight) == pytest.approx(level, abs=0.012)
    with pytest.raises(ValueError, match="of must be"):
        posterior.interval(of="seen")


@pytest.mark.parametrize(
    ("model", "sizes"), [(cd.Compound(1, a=2), [1, 1]), (cd.Hierarchical(2, d=3, a=2), [6, 4, 2])]
)
def test_simulation_based_calibration(model, sizes):
    ranks = calibration_ranks(model, sizes, 100, draws=4)
    assert min(stats.kstest(column, "uniform").pvalue for column in ranks.T) > 0.005
