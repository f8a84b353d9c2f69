"""Fits with no options, on ordinary data that are unlike their own prior's."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas
import pytest
from scipy import stats

import crvdep as cd
from crvdep.posterior.mixture import data, run

counts, species, survival, mixture = (
    partial(fit, definition="published")
    for fit in (cd.fit_counts, cd.fit_species, cd.fit_survival, cd.fit_mixture)
)
CENTRES = 10.0 * np.arange(6)
AMOUNTS = stats.lognorm(1.2, scale=80)


@pytest.fixture
def rng(monkeypatch):
    monkeypatch.setattr(run, "_QUICK", 0)
    return np.random.default_rng(0)


def test_the_means_of_the_clusters_are_those_of_the_rounded_values_as_given(rng):
    y = np.r_[rng.normal(20, 2, 30), rng.normal(60, 2, 30)].round()
    fit = mixture(y, two_groups(60), cd.Additive, a=1)
    means = pandas.Series(y).groupby(fit.posterior.clusters).mean()
    assert fit.study.tables()["clusters"]["mean of y"] == pytest.approx(means.to_numpy(), rel=1e-12)


def two_groups(size):
    return np.arange(size) % 2


def peaks(size, rng):
    return rng.normal(rng.choice(CENTRES, size))


@pytest.mark.long
@pytest.mark.parametrize("beside", [0, 1], ids=["alone", "beside a broad column"])
def test_narrow_peaks_are_found(rng, beside):
    fit = mixture(np.c_[peaks(120, rng), rng.normal(size=(120, beside))], two_groups(120))
    y = peaks(400, rng)
    truth = stats.norm.pdf(y[:, None], CENTRES).mean(axis=1)
    assert np.mean(np.log(truth / fit.posterior.density(y, column=0))) < 0.2
    assert np.sum(np.bincount(fit.posterior.clusters) > 5) == 6
    assert fit.check()


@pytest.mark.long
def test_amounts_have_no_mass_below_zero_and_their_density_is_in_their_unit(rng):
    fit = mixture(AMOUNTS.rvs(160, random_state=rng), two_groups(160))
    y = AMOUNTS.rvs(400, random_state=rng)
    assert abs(np.mean(AMOUNTS.logpdf(y) - np.log(fit.posterior.density(y)))) < 0.08
    assert not fit.posterior.density([-50, 0]).any()
    assert "logarithm of 'y'" in repr(fit)
    assert fit.check()
    again = data.measurements(y, two_groups(400), fit.posterior.base, None)
    assert again.y[:, 0] == pytest.approx(np.log(y))


@pytest.mark.long
def test_the_check_sees_merged_peaks_and_negative_amounts(rng):
    broad = cd.NormalInverseWishart(25, 0.1, 40, 4000)
    merged = mixture(peaks(120, rng), two_groups(120), cd.Additive, base=broad, a=1)
    assert "usual gap" in "".join(merged.check().misses)
    broad = cd.NormalInverseWishart(1, 0.1, 40, 36)
    one_normal = mixture(rng.exponential(size=160), two_groups(160), cd.Additive, base=broad, a=0.05)
    assert "negative values" in "".join(one_normal.check().misses)


def test_each_column_decides_on_its_logarithm(rng):
    y = np.c_[AMOUNTS.rvs(200, random_state=rng), 100 - rng.exponential(size=200), rng.normal(size=200)]

    def logged(y, base=None, log=None):
        return data.measurements(y, two_groups(200), base, None, log).logged.tolist()

    assert logged(y) == [True, False, False]
    assert logged(y, log=False) == [False] * 3
    assert logged(y[:, :2], log=True) == [True, True]
    assert logged(y[:, 0], cd.NormalInverseWishart(0, 1, 4, 1)) == [False]
    with pytest.raises(ValueError, match=r"log needs positive values, but column 'y\[:, 2\]'"):
        logged(y, log=True)


@pytest.mark.parametrize("decimals", [9, 0, -1])
@pytest.mark.parametrize(("value", "share"), [(0, 0.4), (-999, 0.12), (9999, 0.08)])
def test_a_heap_is_refused_by_its_value(rng, value, share, decimals):
    y = np.where(rng.random(200) < share, value, 20 + rng.gamma(3, 20, 200).round(decimals))
    with pytest.raises(ValueError, match=f"heap.*--where 'spent!={value}'.*only the other rows"):
        mixture(pandas.Series(y, name="spent"), two_groups(200))


def test_a_limit_of_detection_is_a_heap(rng):
    with pytest.raises(ValueError, match=r"values are 25\.5"):
        mixture(rng.gamma(3, 20, 100).clip(25.5).round(1), two_groups(100))


@pytest.mark.parametrize("size", [40, 150, 2000])
def test_rounding_is_no_heap_and_leaves_no_ties(rng, size):
    pressure = rng.normal(130, 15, size)
    columns = [
        rng.normal(3, 0.4, size).round(1),
        rng.normal(170, 15, size).round(-1),
        rng.lognormal(3, 0.8, size).round(),
        np.where(rng.random(size) < 0.5, pressure.round(-1), pressure.round()),
    ]
    for y in columns:
        measured = data.measurements(y, two_groups(size), None, None, log=False).y[:, 0]
        assert len(np.unique(measured)) > size - 10
        assert measured.std() == pytest.approx(y.std(), rel=0.1)


def gap_to_kaplan_meier(fit, time, event, group, at):
    """The largest, on average over the groups, which borrow from each other."""
    plain = [
        stats.ecdf(stats.CensoredData.right_censored(time[own], ~event[own])).sf.evaluate(at)
        for own in (group == 0, group == 1)
    ]
    curves = [np.exp(np.interp(at, fit.edges, np.log(curve))) for curve in fit.survival]
    return np.abs(np.mean(np.subtract(curves, plain), axis=0)).max()


@pytest.mark.long
def test_a_plateau_is_followed_and_the_check_sees_one_that_is_not(rng):
    death = np.where(rng.random(100) < 0.5, np.inf, rng.exponential(5, 100))
    seen = rng.uniform(45, 60, 100)
    trial = np.minimum(death, seen), death < seen, two_groups(100)
    assert gap_to_kaplan_meier(survival(*trial).posterior, *trial, [15, 30, 45]) < 0.05
    assert not survival(*trial, cd.Hierarchical, edges=[0, 2, 4, 60]).check()


@pytest.mark.parametrize("visits", [np.arange(1, 6), np.array([1, 2, 4, 8])], ids=["years", "visits"])
def test_coarse_times_are_followed(rng, visits):
    group = two_groups(400)
    death = rng.exponential(2 + group)
    trial = visits[np.searchsorted(visits[:-1], death)], death < visits[-1], group
    assert gap_to_kaplan_meier(survival(*trial, cd.Hierarchical).posterior, *trial, visits) < 0.03
    under_one_model = cd.survival_posterior(cd.Independent(a=3), *trial, np.r_[0, visits])
    assert gap_to_kaplan_meier(under_one_model, *trial, visits) < 0.01


def test_times_that_were_rounded_down_are_refused(rng):
    with pytest.raises(ValueError, match="rounded down"):
        survival(np.floor(rng.exponential(2, 200)), np.ones(200), two_groups(200))


def test_kaplan_meier_stands_beside_each_estimate():
    fit = survival([1, 2, 3, 9, 2, 4], [1, 1, 0, 0, 1, 0], list("aaaabb"), cd.Hierarchical, at=3)
    plain = fit.summary().filter(like="kaplan_meier")
    assert plain.to_numpy().tolist() == [[0.5, 0, 2.25, 0], [0.5, 0, 2.5, 0.25]]
    assert fit.summary(at=5)["survival_kaplan_meier"].isna().tolist() == [False, True]
    assert repr(fit).count(" KM") == 4
    assert repr(fit).splitlines()[2].startswith("These data say little about the index")


@pytest.mark.long
def test_the_thinned_family_is_found_where_large_counts_show_three_rates():
    """Each rate is a sum of some of three jumps, which no other family can explain."""
    n = np.random.default_rng(1).poisson(np.repeat([3000, 5100, 8700], 3))
    fit = counts(n, 1, [cd.Hierarchical, cd.Thinned])
    assert fit.notes == ()
    assert fit.families.loc["thinned", "weight"] > 0.8
    assert fit.posterior.mean == pytest.approx(np.repeat(n.reshape(3, 3).mean(axis=1), 3), rel=0.01)


def mine(p, **fixed):
    return cd.Thinned(p, **fixed)


@pytest.mark.long
@pytest.mark.parametrize("rival", [cd.Additive, partial(cd.Compound, marginal=cd.Gamma())])
def test_the_bounds_of_ones_own_family_leave_a_rival_alone(rival):
    wards = [100, 101, 99, 100, 102, 98], 100
    beside = counts(*wards, [mine, rival], bounds=(0.01, 0.99))
    assert beside.families["index"].iloc[1] == pytest.approx(counts(*wards, rival).index.mean, abs=0.03)


@pytest.mark.parametrize("families", [None, [cd.Compound, cd.Additive], [mine, partial(mine)]])
def test_bounds_with_no_one_owner_are_refused(families):
    with pytest.raises(ValueError, match="bounds belong to one family"):
        counts([1, 6], 2, families, bounds=(0.1, 0.9))


def test_a_model_prints_no_address():
    model = cd.GeneralCompound(cd.Gamma(), stats.lognorm(np.float64(0.5), scale=2))
    assert "scores=lognorm(0.5, scale=2)" in repr(model)


def test_the_figure_and_the_report_have_one_forecast():
    fit = species([[9, 4, 1, 1], [8, 5, 0, 0]], cd.Additive, a=3, marginal=cd.Gamma())
    row = fit.summary().iloc[0]
    fig = fit.plot()
    panel = fig.axes[2]
    x, y = panel.collections[0].get_paths()[0].vertices.T
    plt.close(fig)
    assert set(y[x == 30]) == {row["richness_low"], row["richness_high"]}
    assert panel.lines[-1].get_ydata()[-1] == row["richness"] == pytest.approx(row["new"] + 4)
    assert "prior" in [line.get_label() for line in fig.axes[0].lines]


@pytest.mark.parametrize(("r_hat", "ess", "agree"), [(1.009, 400, True), (1.02, 900, False), (1, 399, False)])
def test_the_chains_are_said_to_agree_only_at_the_usual_standard(r_hat, ess, agree):
    verdict = run.Diagnostics(["index"], np.array([r_hat]), np.array([ess])).verdict
    assert ("agree" in verdict) == agree
    assert f"{r_hat:.3f}, and {ess}" in verdict
