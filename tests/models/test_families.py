"""Each family against a value or a route that owes nothing to its own code."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import crvdep as cd


def index(model):
    return cd.wid(model, definition="published")


@pytest.mark.parametrize(
    ("model", "truth", "within"),
    [
        (cd.Clayton(0.3), 0.2241561053, 1e-9),
        (cd.Clayton(3), 0.9591331802, 1e-9),
        (cd.Clayton(1, d=3), 0.78568, 5e-4),
        (cd.Thinned(0.5, d=4), 0.6044252144291, 1e-11),
        (cd.Hierarchical(1), 0.5598391688, 1e-9),
        (cd.Hierarchical(10), 0.9259697986, 1e-9),
    ],
    ids=repr,
)
def test_known_indices(model, truth, within):
    assert index(model) == pytest.approx(truth, abs=within)


@pytest.mark.parametrize("theta", [0.05, 1, 30])
def test_the_clayton_tail_by_conditioning_on_the_larger_jump(theta):
    s = 1.3

    def below(x, y):
        return -np.expm1(-(1 + 1 / theta) * np.log1p((special.exp1(x) / special.exp1(y)) ** theta))

    def integrand(x):
        return (below(x, x) - (below(x, s - x) if x < s else 0)) * np.exp(-x) / x

    truth = 2 * sum(
        integrate.quad(integrand, *ends, epsabs=1e-12, limit=200)[0] for ends in [(s / 2, s), (s, 50)]
    )
    assert cd.Clayton(theta).sum_tail(s) == pytest.approx(truth, rel=1e-8)


@pytest.mark.parametrize("alpha", [0.01, 1, 1000])
def test_the_hierarchical_tails_against_their_definition(alpha):
    def tail(shape, x):
        def integrand(log_t):
            return special.gammaincc(shape * np.exp(log_t), alpha * x) * np.exp(-np.exp(log_t))

        return integrate.quad(integrand, -40, 5, points=[-9, -2, -1, 0], epsabs=0, epsrel=1e-11, limit=200)[0]

    model = cd.Hierarchical(alpha, d=3)
    assert model.marginal.tail(0.7) == pytest.approx(tail(alpha, 0.7), rel=1e-9)
    assert model.sum_tail(0.7) == pytest.approx(tail(3 * alpha, 0.7), rel=1e-9)


@pytest.mark.parametrize(("phi", "d"), [(0.5, 2), (3, 5)])
def test_the_general_construction_gives_back_compound(phi, d):
    directing = cd.MarginalFromDensity(lambda u: (1 - u) ** (phi - 1) / u, support=(0, 1))
    general = index(cd.GeneralCompound(directing, stats.gamma(phi), d=d))
    assert abs(general - index(cd.Compound(phi, d=d))) <= general.error < 1e-4


def test_log_normal_scores_of_either_kind():
    for scores in (stats.lognorm(0.5), stats.exp(stats.Normal(mu=0, sigma=0.5))):
        assert index(cd.GeneralCompound(cd.Gamma(), scores)) == pytest.approx(0.807151, abs=1e-5)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_the_compound_density(unit):
    model = cd.FromDensity(lambda x, y: np.exp(-(x + y) / unit) * (1 + (x + y) / unit) / (x + y) ** 2)
    assert index(model) == pytest.approx(index(cd.Compound(1)), abs=1e-9)


def test_the_uniform_square():
    """W*² is 1/10, against 1/2 at independence."""
    assert index(cd.FromDensity(lambda x, y: (x < 1) & (y < 1))) == pytest.approx(0.8, abs=1e-9)


def test_a_step_along_a_line_of_equal_sums():
    """Given its sum s, a jump splits evenly, so M₂ is a third of ∫s²ρ₊ and M₁₁ a sixth."""
    model = cd.FromDensity(lambda x, y: (x + y > 1) * np.exp(-x - y))
    assert model.marginal.moment(2) == pytest.approx(16 / 3 / np.e, rel=1e-8)
    assert cd.correlation(model) == pytest.approx(0.5, abs=1e-8)


def test_mass_out_of_reach_of_floats_is_refused():
    def clayton(x, y):
        return (
            2
            * (special.exp1(x) + special.exp1(y)) ** -3
            * special.exp1(x)
            * special.exp1(y)
            * np.exp(-x - y)
            / x
            / y
        )

    with pytest.raises(cd.AccuracyError, match="closer to an axis"):
        cd.FromDensity(clayton)


def test_mass_barely_in_reach_of_floats_joins_the_error():
    theta, marginal = 0.7, cd.GeneralizedGamma(0.2)

    def clayton(x, y):
        log_u, log_v = np.log(marginal.tail(np.array([x, y])))
        log_copula = -(2 + 1 / theta) * np.logaddexp(-theta * log_u, -theta * log_v)
        log_copula -= (1 + theta) * (log_u + log_v)
        return (1 + theta) * np.exp(log_copula + np.log(marginal.density(np.array([x, y]))).sum(axis=0))

    found = index(cd.FromDensity(clayton))
    assert abs(found - index(cd.Clayton(theta, marginal=marginal))) <= found.error < 1e-7


def test_jumps_against_an_assignment():
    """With equal masses and every jump away from the origin, the best plan is a permutation."""
    x = 5 + np.random.default_rng(0).random(40)
    points = np.c_[x, np.roll(x, 7), np.roll(x, 19)]
    truth = np.sqrt(40 * 0.25) * cd.empirical_distance(points, np.c_[x, x, x])
    assert cd.levy_distance(cd.FromJumps(points, np.full(40, 0.25))) == pytest.approx(truth, rel=1e-9)


def test_poisson_counts_have_a_known_distance():
    """Unit jumps on the axes make the masses independent Poisson variables."""
    p = (np.arange(200_000) + 0.5) / 200_000
    truth = 3 + 2 * np.mean((stats.poisson.ppf(p, 6) / 2 - stats.poisson.ppf(p, 3)) ** 2)
    assert cd.crv_distance(cd.FromJumps(np.eye(2), [1, 1], a=3)) ** 2 == pytest.approx(truth, abs=6e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cd.FromDensity(lambda x, y: np.exp(-x - 2 * y)), "equal marginals, but at"),
        (lambda: cd.FromDensity(lambda x, y: (x - 1) * (y - 1) * np.exp(-x - y)), "everywhere, got -"),
        (lambda: cd.FromDensity(lambda x, y: np.sqrt(x + y - 1) * np.exp(-x - y)), "got nan at"),
        (lambda: cd.FromDensity(lambda x, y: (x + y) ** -2.5), "finite second moment"),
        (lambda: cd.FromDensity(lambda x, y: np.exp(-x - y) / (x * y)), "integrable next to the axes"),
        (lambda: cd.FromDensity(lambda x, y: -x - y), "everywhere, got -"),
        (lambda: cd.FromJumps([[1, 2]], [1]), "moment of 1 in column 0 and 2 in column 1"),
        (lambda: cd.FromJumps([[1, -1]], [1]), r"points\[0, 1\]"),
        (lambda: cd.FromJumps([[1, 1]], [np.nan]), r"masses\[0\]"),
        (lambda: cd.FromJumps(pd.DataFrame(np.eye(2)), pd.Series([1, 1])[::-1]), "in another order"),
        (lambda: cd.FromJumps([[0, 0]], [1]), "a jump other than 0"),
        (lambda: cd.GeneralCompound(cd.Gamma(), stats.norm()), "scores must be positive"),
        (lambda: cd.GeneralCompound(cd.Gamma(), stats.pareto(1.5)), "finite variance"),
        (lambda: cd.Hierarchical(1, marginal=cd.Gamma()), "argument 'marginal'"),
        (lambda: cd.Clayton(1, d=21), r"d must be an integer in \[2, 20\]"),
        (lambda: cd.Clayton(0), "theta must be"),
        (lambda: cd.Thinned(1.5), "p must be"),
        (lambda: cd.Hierarchical("1"), "alpha must be"),
    ],
)
def test_refusals_say_what_was_found(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
