import sys

import numpy as np
import pandas as pd
import pytest
from registry import every_family, every_normalizable_family
from scipy import special, stats

from crvdep import (
    AccuracyError,
    Additive,
    Atoms,
    Compound,
    Exchangeable,
    GeneralizedGamma,
    Independent,
    kernel_mixture,
    normalize,
    sample_measure,
    sample_vector,
    survival_curves,
)
from crvdep.core import progress


def assert_mean(values, expected):
    assert abs(np.mean(values) - expected) <= 4.5 * stats.sem(values) + 1e-12


@every_family
def test_moments_and_the_joint_laplace_transform(family):
    model = family.make(0.4, d=3, a=3)
    x = sample_vector(model, 20_000, base_mass=0.5, rng=0)
    centred = x - 1.5 * model.marginal.moment(1)
    assert_mean(centred[:, -1], 0)
    assert_mean(centred[:, 1] ** 2, 1.5 * model.marginal.moment(2))
    assert_mean(centred[:, 0] * centred[:, 1], 1.5 * model.cross_moment(0, 1))
    points, masses = model.series().cloud(2**16, depth=10)
    u = np.array([0.2, 1.0, 0.5])[: model.d]
    assert_mean(np.exp(-x @ u), np.exp(1.5 * masses @ np.expm1(-points @ u)))


def test_the_compound_sum_has_its_closed_form_law():
    """At φ = 1 the sum is Gamma(t + N), with N Poisson."""
    sums = sample_vector(Compound(1, a=2), 20_000, rng=1).sum(axis=1)
    n = np.arange(40)
    assert (
        stats.kstest(sums, lambda s: special.gammainc(2 + n, s[:, None]) @ stats.poisson.pmf(n, 2)).pvalue
        > 1e-3
    )


@pytest.mark.parametrize(
    ("phi", "a", "size"), [(1e-4, 1, 9000), (2, 0.02, 9000), (1e6, 5, 9000), (2, 1e3, 300)]
)
def test_compound_marginals_are_gamma(phi, a, size):
    assert (
        stats.kstest(sample_vector(Compound(phi, a=a), size, rng=2)[:, 1], stats.gamma(a).cdf).pvalue > 1e-3
    )


def test_a_tiny_total_mass_keeps_its_rare_jumps():
    x = sample_vector(Compound(2, a=1e-4), 40_000, rng=3)[:, 0]
    for size in (1e-200, 1e-20):
        assert_mean(x > size, stats.gamma.sf(size, 1e-4))


@pytest.mark.parametrize("family", [Additive, Compound])
def test_inverse_gaussian_marginals(family):
    """One family draws them exactly and the other by its series."""
    x = sample_vector(family(0.3, a=2, marginal=GeneralizedGamma(0.5)), 5000, tol=0.01, rng=4)
    assert stats.kstest(x[:, 0], stats.invgauss(1 / 4, scale=8).cdf).pvalue > 1e-3


@pytest.mark.parametrize("z", [0, 0.1, 1])
def test_exact_draws_give_each_subset_its_own_strength(z):
    x = sample_vector(Additive(z, d=3, a=4, marginal=GeneralizedGamma(0.5)), 20_000, rng=4) - 4
    assert_mean(x[:, 2], 0)
    assert_mean(x[:, 0] * x[:, 1], 2 * z)


def test_the_mean_of_the_cut_jumps_is_added_back():
    model, rng = Compound(2, marginal=GeneralizedGamma(0.95)), np.random.default_rng(5)
    assert_mean(sample_vector(model, 2000, tol=0.05, rng=rng)[:, 0], 1)
    draws = [sample_measure(model, tol=0.05, rng=rng) for _ in range(300)]
    assert_mean([atoms.weights[atoms.locations < 0.3, 1].sum() for atoms in draws], 0.3)


def test_a_smaller_tolerance_takes_more_atoms_until_it_is_refused():
    model = Compound(2, marginal=GeneralizedGamma(0.5))
    few, many = (len(sample_measure(model, tol=tol, rng=0).locations) for tol in (1e-2, 1e-4))
    assert many > 5 * few
    for draw in (lambda: sample_measure(model, tol=1e-12), lambda: sample_vector(model, 1, tol=1e-12)):
        with pytest.raises(AccuracyError, match="raise tol"):
            draw()


@every_normalizable_family
@pytest.mark.parametrize("a", [1e-4, 1e3])
def test_normalised_weights_add_up_at_extreme_masses(family, a):
    for seed in range(3):
        assert normalize(sample_measure(family.make(0.5, a=a), rng=seed)).weights.sum(
            axis=0
        ) == pytest.approx(1)


def test_a_normalised_gamma_process_is_dirichlet():
    rng = np.random.default_rng(6)
    draws = [normalize(sample_measure(Compound(0.5, a=3), base=stats.norm(), rng=rng)) for _ in range(800)]
    below = [atoms.weights[atoms.locations < 0, 1].sum() for atoms in draws]
    assert stats.kstest(below, stats.beta(1.5, 1.5).cdf).pvalue > 1e-3


def test_draws_keep_the_support_of_the_levy_measure():
    assert np.all((sample_measure(Independent(d=3), rng=0).weights > 0).sum(axis=1) == 1)
    assert np.ptp(sample_measure(Exchangeable(d=3), rng=0).weights, axis=1).max() == 0


def test_seeds_and_edge_sizes():
    assert np.array_equal(
        sample_vector(Compound(1), 4, rng=7), sample_vector(Compound(1), 4, rng=np.random.default_rng(7))
    )
    assert sample_vector(Compound(1), 0).shape == (0, 2)
    assert not sample_vector(Compound(1), 3, base_mass=0).any()
    assert sample_measure(Compound(1), base=stats.Uniform(a=5, b=6), rng=0).locations.min() > 5


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0},
        {"rng": "seed"},
        {"base": stats.poisson(1)},
        {"base": stats.gamma},
        {"base": stats.norm(0, -1)},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(options))} must be"):
        sample_measure(Compound(1), **options)


ATOMS = Atoms(np.array([2.0, 1.0]), np.log([[1.0, 2.0], [3.0, 2.0]]))


def test_transformations_of_two_atoms():
    assert normalize(ATOMS).weights == pytest.approx(np.array([[0.25, 0.5], [0.75, 0.5]]))
    assert -np.log(survival_curves(ATOMS, [0, 1, 5])) == pytest.approx(np.array([[0, 0], [3, 2], [4, 4]]))
    assert kernel_mixture(ATOMS, lambda x, y: x * y, [1, 2]) == pytest.approx(np.array([[5, 6], [10, 12]]))
    assert survival_curves(ATOMS, 1.0).shape == kernel_mixture(ATOMS, np.add, 1.0).shape == (2,)


def test_transformations_refuse_what_has_no_meaning():
    with pytest.raises(ValueError, match="must lie at times"):
        survival_curves(Atoms(-ATOMS.locations, ATOMS.log_weights), 1)
    with pytest.raises(ValueError, match="group 1 has no mass"):
        normalize(Atoms(np.ones(1), np.array([[0, -np.inf]])))
    with pytest.raises(ValueError, match=r"kernel\(x, y\)"):
        kernel_mixture(ATOMS, lambda x, y: np.nan, 1)


def test_atoms_in_two_orders_are_refused():
    with pytest.raises(ValueError, match="same labels in another order"):
        Atoms(pd.Series(ATOMS.locations)[::-1], pd.DataFrame(ATOMS.log_weights))


@pytest.mark.parametrize(
    ("model", "size", "remedy"),
    [
        (Independent(), 5 * 10**8, "8 GB; draw in batches"),
        (Compound(1, marginal=GeneralizedGamma(0.9)), 10**6, "raise tol"),
        (Additive(0.5, a=1e5, marginal=GeneralizedGamma(0.5)), 10**5, "lower a"),
    ],
)
def test_too_much_in_all_is_refused_before_any_draw(model, size, remedy):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=f"^size must be .*{remedy}"):
        sample_vector(model, size, rng=rng)
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize("family", [Additive, Compound])
def test_both_routes_show_progress_and_draw_the_same(family, monkeypatch, capsys):
    model = family(0.5, a=20, marginal=GeneralizedGamma(0.5))
    quiet = sample_vector(model, 5000, tol=0.05, rng=0)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert np.array_equal(sample_vector(model, 5000, tol=0.05, rng=0), quiet)
    assert "sample_vector: 100%" in capsys.readouterr().err
