import math

import numpy as np
import pytest
from scipy import special, stats

from crvdep import (
    Additive,
    Compound,
    GeneralizedGamma,
    MarginalFromDensity,
    crv_distance,
    intensity_bound,
    moment_bound,
    wid,
)


@pytest.mark.parametrize("sigma", [0, 0.5, 0.95])
@pytest.mark.parametrize("rate", [1e-9, 1, 1e9])
def test_a_scale_that_is_far_off_still_gives_the_known_marginal(sigma, rate):
    own = MarginalFromDensity(lambda x: x ** (-1 - sigma) * np.exp(-rate * x) / special.gamma(1 - sigma))
    known = GeneralizedGamma(sigma, rate)
    assert own.moment(2) == pytest.approx(known.moment(2), rel=1e-11)
    assert wid(Additive(0.4, marginal=own)) == pytest.approx(wid(Additive(0.4, marginal=known)), abs=1e-10)


def test_a_function_of_one_number():
    assert MarginalFromDensity(lambda x: math.exp(-x) / x).tail(0.3) == pytest.approx(special.exp1(0.3))


def test_a_support_away_from_zero():
    """U⁻¹ and U₊⁻¹ are piecewise linear: W*² is 21/8, and 4 at independence."""
    flat = MarginalFromDensity(lambda x: 1, support=(1, 2))
    assert wid(Additive(0.3, marginal=flat), definition="published") == pytest.approx(11 / 32, abs=1e-11)
    assert flat.inverse_tail([0.25, 3]) == pytest.approx([1.75, 0])
    model = Additive(0.3, marginal=flat)
    assert moment_bound(model) < crv_distance(model) < intensity_bound(model)


def test_both_ends_may_be_singular():
    marginal = MarginalFromDensity(lambda x: (1 - x) ** -0.7 / x, support=(0, 1))
    assert marginal.moment(2) == pytest.approx(special.beta(2, 0.3), rel=1e-10)


def test_a_narrow_peak_is_found_where_scale_points():
    peak = stats.norm(1000, 0.01).pdf
    assert MarginalFromDensity(peak, scale=1000).moment(2) == pytest.approx(1e6 + 1e-4, rel=1e-10)
    with pytest.raises(ValueError, match="set scale"):
        MarginalFromDensity(stats.norm(1234.5, 1e-4).pdf)


@pytest.mark.parametrize(
    ("density", "options", "message"),
    [
        (lambda x: x**-1.5, {}, "σ-stable"),
        (lambda x: (1 + x) ** -3, {}, "finite second moment"),
        (lambda x: x**-2.5 * np.exp(-x), {}, "less singular"),
        (lambda x: np.cos(x) * np.exp(-x), {}, r"number in \[0, inf\) everywhere, got -"),
        (lambda x: (1 - x) ** 3 / x, {}, "everywhere, got -"),
        (lambda x: x**3, {}, "finite second moment"),
        (lambda x: np.sqrt(x - 1) * np.exp(-x), {}, "got nan"),
        (lambda x: np.exp(-x), {"scale": 1e25}, "scale"),
        (lambda x: 1, {"support": (2, 1)}, "support must be"),
        ("exp(-x)", {}, "density must be a function"),
    ],
)
def test_refusals_give_the_reason(density, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        MarginalFromDensity(density, **options)


def test_compound_says_which_marginals_it_takes():
    with pytest.raises(TypeError, match="GeneralCompound takes"):
        Compound(1, marginal=MarginalFromDensity(lambda x: np.exp(-x)))


@pytest.mark.parametrize("support", [(0, 1), (0.2, 1), (0.2, np.inf)])
def test_a_scaled_density_keeps_its_shape_and_its_support(support):
    def density(x):
        return np.exp(-x) / x

    scaled = MarginalFromDensity(density, support=support).scaled(2)
    x = np.array([0.1, 0.5, 1.0, 1.9, 2.5])
    inside = (2 * support[0] < x) & (x < 2 * support[1])
    assert scaled.density(x) == pytest.approx(inside * density(x / 2) / 2, rel=1e-7)
