"""A fit with no options gives a right answer, checks itself, and can be held."""

import collections
import pickle
import re
from dataclasses import dataclass
from functools import cache, partial
from pydoc_data.topics import topics

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import studies
from scipy import special, stats

import crvdep as cd
from crvdep.datasets import leukaemia
from crvdep.models import subset_latent
from crvdep.posterior.fitting import average, fitted, study
from crvdep.posterior.fitting.report import caveat, shown
from crvdep.posterior.survival.follow_up import horizon, kaplan_meier, nested_edges, risk_sets
from crvdep.posterior.survival.lifetimes import subjects_of

counts, species, survival = (
    partial(fit, definition="published") for fit in (cd.fit_counts, cd.fit_species, cd.fit_survival)
)
WARDS = pd.Series([3, 14, 6], ["$x^$", "<b>", "007"]), [2, 3, 4]
WOODS = pd.DataFrame([[9, 4, 1, 0], [8, 5, 0, 0]], ["north", "south"], ["oak", "ash", "elm", "yew"])


@cache
def wards():
    return counts(*WARDS)


@cache
def trial():
    time, event, group = studies.weibull_trial([25, 25], np.array([1, 0.4]), np.random.default_rng(0))
    return time, event, np.array(["placebo", "drug"])[group]


@cache
def trial_fit():
    return survival(*trial(), cd.Hierarchical, reference="placebo")


@pytest.fixture
def rough(monkeypatch):
    """For a test of many fits, each with fewer points and fewer draws."""
    monkeypatch.setattr(average, "_DEAR", (0, np.inf))
    monkeypatch.setattr(study, "INTERVAL_DRAWS", 500)


def within(estimate, truth, slack=0.0):
    return abs(estimate - truth) <= estimate.error + slack


def test_counts_agree_with_gauss_rules_over_a_closed_form():
    """Given T, the hierarchical counts are negative binomials. So four nested rules give the posterior."""
    n, e = np.array(WARDS[0]), np.array(WARDS[1])
    index, of_index = special.roots_sh_legendre(12)
    root, of_root = special.roots_sh_legendre(24)
    spread, of_spread = 9 * root**2, of_root * 18 * root * np.exp(-9 * root**2)
    score = np.linspace(-3, 3, 121)
    level, of_level = special.roots_sh_legendre(150)
    alpha = np.array([cd.calibrate(cd.Hierarchical, x, definition="published", d=3).alpha for x in index])
    alpha, spread, score, level = np.ix_(alpha, spread, score, level)
    a = (1 + 1 / alpha) / spread**2
    shape = (alpha * special.gammaincinv(a, level)).clip(1e-300)
    rate = alpha * a / (n.sum() / e.sum() * np.exp(2 * score))
    joint = np.einsum("i,j,k,l", of_index, of_spread, 0.05 * stats.norm.pdf(score.ravel()), of_level)
    for count, exposure in zip(n, e, strict=True):
        joint = joint * stats.nbinom.pmf(count, shape, rate / (rate + exposure))
    evidence, joint = joint.sum(), joint / joint.sum()

    fit = counts(*WARDS, cd.Hierarchical)
    assert within(fit.log_evidence, np.log(evidence), 0.01)
    assert within(fit.index.mean, joint.sum(axis=(1, 2, 3)) @ index, 0.002)
    assert fit.posterior.mean[0] == pytest.approx(
        np.sum(joint * (shape + 3) / (rate + 2)), rel=fit.posterior.error
    )


def test_with_all_else_fixed_it_is_the_posterior_of_the_index():
    law, fixed = stats.beta(2, 5), {"a": 2, "marginal": cd.Gamma()}
    exact = cd.index_posterior(
        cd.Additive, lambda model: cd.species_posterior(model, WOODS), law, definition="talk", **fixed
    )
    fit = cd.fit_species(WOODS, cd.Additive, definition="talk", index_law=law, **fixed)
    assert within(fit.log_evidence, exact.log_evidence)
    assert within(fit.index.mean, exact.mean)
    assert within(fit.index.sd, exact.sd)
    x = exact.ppf(np.linspace(0.02, 0.98, 9))
    assert fit.index.cdf(x) == pytest.approx(exact.cdf(x), abs=fit.index.error)
    assert fit.index.pdf(x) == pytest.approx(exact.pdf(x), abs=0.15 * exact.pdf(x).max())
    assert (fit.a, cd.wid(fit.model)) == pytest.approx((2, fit.index.mean), abs=1e-5)


def test_sigma_is_averaged_as_an_independent_computation_has_it():
    fit = species([[20, 6, 1, 1, 1, 0, 0, 2, 1, 0, 1, 0], [15, 3, 0, 0, 1, 1, 1, 0, 0, 1, 0, 1]], cd.Additive)
    assert within(fit.log_evidence, -66.859, 0.005)
    assert within(fit.index.mean, 0.8132, 0.001)
    assert fit.posterior.unseen[1] == pytest.approx(0.1376, abs=0.003)


def test_survival_is_averaged_as_an_independent_computation_has_it():
    time, event = [1, 2, 3, 7, 9, 2.5, 6, 8, 10, 10], [1, 1, 1, 1, 0, 0, 1, 1, 0, 0]
    fit = survival(time, event, [0] * 5 + [1] * 5, cd.Additive, edges=[0, 4, 10])
    assert within(fit.log_evidence, -21.615, 0.005)
    assert within(fit.index.mean, 0.4631, 0.001)
    assert fit.posterior.hazard[0, 0] == pytest.approx(0.137, abs=0.003)


@pytest.mark.long
def test_the_families_are_weighted_by_their_evidence():
    table, alone = wards().families, counts(*WARDS, cd.Thinned)
    assert list(table.index) == ["compound", "additive", "thinned", "hierarchical"]
    assert table.loc["thinned", "log_evidence"] == pytest.approx(alone.log_evidence, abs=0.1)
    assert wards().log_evidence == pytest.approx(np.log(np.exp(table["log_evidence"]).mean()))
    assert wards().index.mean == pytest.approx(table["weight"] @ table["index"])


@pytest.mark.long
def test_the_unit_changes_only_the_rates(rough):
    one, other = (counts(WARDS[0], np.multiply(WARDS[1], unit), cd.Additive) for unit in (1, 8760))
    assert other.index.mean == pytest.approx(one.index.mean, abs=0.002)
    assert other.log_evidence == pytest.approx(one.log_evidence, abs=0.01)
    assert other.posterior.mean * 8760 == pytest.approx(one.posterior.mean, rel=0.01)
    time, event, group = trial()
    weeks, days = (survival(unit * time, event, group, cd.Hierarchical).posterior for unit in (1, 7))
    assert days.edges == pytest.approx(7 * weeks.edges)
    assert 7 * days.hazard == pytest.approx(weeks.hazard, rel=0.01)


@pytest.mark.long
@pytest.mark.parametrize(("family", "index"), [(cd.Additive, 0.3), (cd.Compound, 0.6)])
def test_the_true_family_is_found_and_passes_the_check(family, index):
    model = cd.calibrate(family, index, definition="published", d=4, a=20)
    fit = species(studies.species(model, 300, np.random.default_rng(1)))
    low, high = fit.index.interval(0.99)
    assert low < index < high
    assert fit.families["weight"].idxmax() == family.__name__.lower()
    assert fit.check().passed


@pytest.mark.long
def test_truths_from_the_prior_have_uniform_ranks(rough):
    """A short run of `benchmarks/fits.py prior`, which can show only a gross fault."""
    rng, ranks = np.random.default_rng(0), []
    for _ in range(10):
        index, rates, data = studies.counts_from_the_prior(rng, d=3)
        fit = counts(*data)
        ranks.append([fit.index.cdf(index), *np.mean(fit.posterior.sample(60, rng=rng) < rates, axis=0)])
    assert stats.kstest(ranks, "uniform", axis=0).pvalue.min() > 0.01 / 4
    assert np.mean(np.abs(np.subtract(ranks, 0.5)) < 0.475) > 0.85


@pytest.mark.long
def test_words_need_sigma_and_the_check_says_so():
    texts = {
        name: re.findall("[a-z]+", topics[name].lower())
        for name in ("types", "compound", "typesseq", "import")
    }
    table = (
        pd.DataFrame({name: collections.Counter(words[:800]) for name, words in texts.items()}).fillna(0).T
    )
    singletons = ((table == 1) & (table.sum() == 1)).sum(axis=1) / table.sum(axis=1)
    assert species(table).posterior.unseen.mean() == pytest.approx(singletons.mean(), rel=0.15)
    gamma = species(table, marginal=cd.Gamma())
    assert "hierarchical" not in gamma.families.index
    assert not gamma.check()
    assert "seen once" in "".join(gamma.check().misses)
    assert repr(gamma).startswith("The model does not reproduce")


@pytest.mark.long
def test_small_centres_follow_a_rising_hazard_as_well_as_with_the_best_intervals(rough):
    """The best number is chosen with the truth in hand, which no fit has. So it may keep a small lead."""
    times, misses = np.linspace(0.1, 1.6, 16), []
    for seed in range(4):
        data = studies.weibull_trial([8] * 16, np.ones(16), np.random.default_rng(seed))
        fits = [
            survival(*data, cd.Hierarchical, edges=own) for own in [None, *nested_edges(subjects_of(*data))]
        ]
        curves = [fit.study.surviving(times).values.mean(axis=0) for fit in fits]
        misses.append(np.sqrt(np.mean((curves - np.exp(-(times**2))) ** 2, axis=(1, 2))))
    averaged, *fixed = np.mean(misses, axis=0)
    assert averaged < 1.15 * min(fixed) < fixed[0] / 2
    assert fits[0].check()
    assert "Kaplan–Meier" in fits[1].check().misses[0]


def test_a_prior_that_hides_the_spread_of_the_rates_fails_the_check(rough):
    assert "the spread of the rates" in repr(counts([3, 40, 6], 4, cd.Hierarchical, a=1e6).check())


@pytest.mark.long
def test_the_summary_of_survival_is_that_of_its_curves():
    fit = trial_fit()
    row = fit.summary(at=1.0).loc["drug"]
    times = np.linspace(0, 1, 201)
    spent = np.clip(times - fit.posterior.edges[:-1, None], 0, np.diff(fit.posterior.edges)[:, None])
    drug, placebo = np.exp(-fit.posterior.sample(2000, rng=0) @ spent).swapaxes(0, 1)
    gain = np.trapezoid(drug - placebo, times)
    assert row["survival"] == pytest.approx(drug[:, -1].mean(), abs=0.015)
    assert row["survival_difference"] == pytest.approx(np.mean(drug[:, -1] - placebo[:, -1]), abs=0.02)
    assert row["restricted_mean"] == pytest.approx(np.trapezoid(drug, times).mean(), abs=0.01)
    ends = row[["restricted_mean_difference_low", "restricted_mean_difference_high"]]
    assert list(ends) == pytest.approx(np.quantile(gain, [0.025, 0.975]), abs=0.03)
    assert row["at_risk"] == np.sum(trial()[0][trial()[2] == "drug"] >= 1)
    low, high = fit.posterior.interval(of="survival")
    assert np.all((low <= fit.posterior.survival) & (fit.posterior.survival <= high))


def test_the_follow_up_of_the_leukaemia_trial():
    time, event, group = leukaemia()
    subjects, treated = subjects_of(time, event, group), group == "6-MP"
    assert kaplan_meier(time[treated], event[treated], [5, 6, 23]) == pytest.approx(
        [1, 0.857, 0.448], abs=5e-4
    )
    whole, halves, quarters = nested_edges(subjects)
    assert whole.tolist() == [0, 35]
    assert halves.tolist() == quarters[::2].tolist() == [0, 10.5, 35]
    assert horizon(subjects, 0) == 12


def test_the_risk_sets_of_tied_times():
    subjects = subjects_of([1, 1, 1, 1, 2, 2, 2, 3, 3, 3, 1.5, 1.5], [1] * 10 + [0, 0], [0] * 10 + [1, 1])
    assert risk_sets(subjects, np.array([1.0, 2, 3])).tolist() == [[10, 6, 3], [2, 1, 0]]


def test_labels_reach_every_table_and_figure_and_stay_text():
    fit = wards()
    assert fit.check()
    assert list(fit.summary().index) == list(WARDS[0].index) == list(fit.check().table["group"][2:])
    assert list(fit.to_arviz()["posterior"]["rate"]["group"].values) == list(WARDS[0].index)
    assert "&lt;b&gt;" in fit._repr_html_()
    assert "<b>" in repr(fit)
    fig = fit.plot()
    fig.canvas.draw()
    assert [label.get_text() for label in fig.axes[1].get_yticklabels()] == list(WARDS[0].index)
    plt.close(fig)


@pytest.mark.long
def test_draws_of_shares_have_the_stated_means_and_survive_a_pickle():
    fit = pickle.loads(pickle.dumps(species(WOODS, cd.Compound)))
    draws = fit.posterior.sample(1500, rng=0)
    assert fit.posterior.species == tuple(WOODS.columns)
    assert draws.mean(axis=0) == pytest.approx(fit.posterior.share, abs=0.015)
    assert fit.summary()["high"].tolist() == pytest.approx(
        np.quantile(1 - draws.sum(axis=2), 0.975, axis=0), abs=0.05
    )
    assert fit.to_arviz()["posterior"]["index"].mean() == pytest.approx(fit.index.mean, abs=0.04)


@dataclass(frozen=True, repr=False)
class Mine(cd.Additive):
    """The additive family by another parameter, whose index falls."""

    def latent(self):
        return subset_latent(self.marginal, [1 - self.z, 1 - self.z, self.z], [[1, 0], [0, 1], [1, 1]])


def test_a_family_of_ones_own(rough):
    fit = counts([1, 6], [2, 3], lambda own, **rest: Mine(1 - own, **rest), bounds=(0, 1))
    ours = counts([1, 6], [2, 3], cd.Additive)
    assert within(fit.index.mean, ours.index.mean, ours.index.mean.error)
    assert within(fit.log_evidence, ours.log_evidence, ours.log_evidence.error)


@pytest.fixture
def out_of_work(monkeypatch):
    """As on vast data, where the first round uses up every limit of work."""
    monkeypatch.setattr(average, "_UTMOST_WORK", 0)
    monkeypatch.setattr(average, "_MOST_WORK", 0)


@pytest.mark.long
def test_the_limit_of_work_does_not_drop_the_best_intervals(rough, request):
    data = studies.weibull_trial([150, 150], np.array([1, 0.5]), np.random.default_rng(0))
    unhurried = survival(*data, cd.Hierarchical)
    request.getfixturevalue("out_of_work")
    hurried = survival(*data, cd.Hierarchical)
    assert hurried.notes == ()
    assert within(hurried.log_evidence, unhurried.log_evidence, unhurried.log_evidence.error)
    assert hurried.study.intervals == pytest.approx(unhurried.study.intervals, abs=0.2)


def test_a_family_with_weight_gets_points_until_it_can_stand(out_of_work, monkeypatch):
    monkeypatch.setattr(average, "_HOPELESS", 0.1)
    evidences = counts(*WARDS, [cd.Hierarchical, cd.Additive])._families["log_evidence"]
    assert max(own.error for own in evidences) <= 0.1


def test_a_family_far_behind_is_given_up_when_the_work_runs_out(out_of_work, monkeypatch):
    """Each species is in two groups of four, which the additive family can hardly explain."""
    for module in (average, fitted):
        monkeypatch.setattr(module, "FEW", 400)  # so that its first round does not settle it
    pairs = np.kron(np.eye(2), [[9, 5, 3, 2, 1], [8, 6, 2, 3, 1]])
    fit = species(pairs, [cd.Hierarchical, cd.Additive])
    assert "little weight" in fit.families.loc["additive", "note"]
    assert fit.notes == ()


def test_a_family_that_suits_the_data_is_never_left_out(monkeypatch):
    monkeypatch.setattr(average, "_HOPELESS", 0)
    monkeypatch.setattr(average, "_MOST_POINTS", 256)
    with pytest.raises(
        cd.AccuracyError, match=r"family cannot be weighed.*too noisy.*name the other families"
    ):
        counts(*WARDS, [cd.Hierarchical, cd.Additive])


def test_a_vast_table_of_one_species_is_not_fitted_without_the_family_that_suits_it():
    assert species([[100], [100]], [cd.Additive, cd.Hierarchical]).families["weight"]["hierarchical"] > 0.8
    with pytest.raises(cd.AccuracyError, match=r"hierarchical family cannot be weighed.*10,000 observations"):
        species([[20_000], [20_000]])


def test_a_family_that_fails_in_its_first_round_is_not_left_out():
    class Frail(cd.Additive):
        def latent(self):
            if self.z not in (0, 0.5, 1):
                raise cd.AccuracyError("too small for floats")
            return super().latent()

    with pytest.raises(cd.AccuracyError, match="frail family cannot be weighed: too small for floats"):
        counts(*WARDS, [cd.Hierarchical, Frail])


def test_a_family_that_cannot_take_the_data_is_named(rough):
    fit = counts([1, 0, 2] * 7, 1, [cd.Clayton, cd.Hierarchical])
    assert fit.families["weight"].tolist() == [0, 1]
    assert "d must be an integer in [2, 20]" in fit.families.loc["clayton", "note"]
    assert "Note: clayton is left out" in repr(fit)
    with pytest.raises(ValueError, match="d must be an integer"):
        counts([1, 0, 2] * 7, 1, cd.Clayton)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: counts(np.ones(301), 1), "at most 300 groups"),
        (lambda: counts([1e6, 1], 1), "at most 1,000,000 events"),
        (lambda: counts([3, 5], 1e-100), "pooled rate must be in .* change the unit"),
        (lambda: counts([3, 5], 1e20), "pooled rate must be in .* change the unit"),
        (lambda: species(np.ones((2, 20_001))), "at most 20,000 species"),
        (lambda: species([[1e7], [1]]), "at most 10,000,000"),
        (lambda: species([[0], [0]]), "all are 0"),
        (lambda: species(WOODS, "compound"), "family must be a class"),
        (lambda: species(WOODS, d=3), "d cannot be given"),
        (lambda: species(WOODS, index_law=stats.norm()), r"index_law must lie in \[0, 1\]"),
        (lambda: survival([1, 2], [0, 0], [0, 1]), "no events"),
        (lambda: survival([1, -2], [1, 1], [0, 1]), r"time\[1\]"),
        (lambda: survival(*trial(), at=9), "at must be"),
        (lambda: survival(*trial(), reference="Placebo"), "reference must be one of"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_number_has_two_digits_or_three_whatever_its_error():
    cases = {(36.7, 80): "37", (11.7, 4): "12", (0.347, 0.05): "0.35", (1.23456, 0): "1.23"}
    cases |= {
        (4321.0, 70): "4300",
        (4321.0, 1): "4321",
        (2e-9, 1e-10): "2.0e-09",
        (1e-30, 6e-19): "0",
        (-2.345e8, 1e6): "-2.34e+08",
    }
    assert {case: shown(cd.Estimate(*case)) for case in cases} == cases
    assert shown(cd.Estimate(1e-30, 0.01), scale=0.1) == "0.00"


def test_a_table_says_when_its_digits_are_rough():
    assert caveat([cd.Estimate(0.347, 0.02), "text", 3]) == ""
    assert "37 ± 80" in caveat([cd.Estimate(0.347, 0.05), cd.Estimate(36.7, 80)])


def test_the_shares_of_the_largest_tables_add_up(monkeypatch):
    """So few priors serve those that a replicate could go without."""
    monkeypatch.setattr("crvdep.posterior.species.study._VALUES", 1)
    posterior = cd.fit_species(np.arange(80).reshape(2, 40), cd.Additive, definition="published").posterior
    assert posterior.share.sum(axis=1) + posterior.unseen == pytest.approx(1)
