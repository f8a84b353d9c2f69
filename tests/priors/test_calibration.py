import numpy as np
import pytest
from scipy import integrate, stats

from crvdep import (
    AccuracyError,
    Additive,
    Blocks,
    Clayton,
    Compound,
    Estimate,
    GeneralizedGamma,
    calibrate,
    correlation,
    parameter_prior,
    wid,
)
from crvdep.families import FAMILIES


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(("definition", "target"), [("talk", 0.02), ("talk", 0.97), ("published", 0.8)])
def test_the_calibrated_model_has_the_index(name, definition, target):
    model = calibrate(FAMILIES[name].make, target, definition=definition, a=3)
    assert model.a == 3
    assert wid(model, definition=definition) == pytest.approx(target, abs=1e-8)


def test_a_known_parameter_and_the_ends():
    assert calibrate(Compound, 0.79671990498301, definition="published", d=3).phi == pytest.approx(
        3, abs=1e-8
    )
    assert [calibrate(Additive, end, definition="talk").z for end in (0, 1)] == [0, 1]


def test_any_function_is_a_family_even_a_falling_one():
    def rival(w, marginal):
        return Additive(1 - w, marginal=marginal)

    model = calibrate(
        rival, 0.5545056209808, definition="published", bounds=(0, 1), marginal=GeneralizedGamma(0.5)
    )
    assert model.z == pytest.approx(0.5, abs=1e-9)
    prior = parameter_prior(lambda w: Additive(1 - w), definition="published", bounds=(0, 1))
    assert prior.cdf(0.2) == pytest.approx(1 - wid(Additive(0.8), definition="published"), abs=1e-8)


@pytest.mark.parametrize(
    ("family", "target", "options", "message"),
    [
        (Compound, 1, {}, r"out of reach: .* from 5.79.*e-07 to 0.9999"),
        (Compound, 0.9, {"bounds": (0.5, 2)}, "from 0.5 to 2"),
        (Compound, 80, {}, r"target must be a number in \[0, 1\]"),
        (Compound, 0.5, {"bounds": (2, 1)}, "bounds must be a pair"),
        (Compound(1), 0.5, {}, "family must be a class"),
        (lambda z: Additive(z), 0.5, {}, "bounds must be given"),
        (lambda x: Blocks([2] if x > 0.3 else [1, 1]), 0.5, {"bounds": (0, 1)}, "jumps over 0.5"),
    ],
)
def test_refusals(family, target, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        calibrate(family, target, definition="talk", **options)


def test_a_function_that_rises_and_falls():
    model = calibrate(lambda s: Additive(min(s, 1 - s) * 2), 0.9, definition="published", bounds=(0, 1))
    assert model.z == pytest.approx(calibrate(Additive, 0.9, definition="published").z)


@pytest.mark.parametrize("target", [1e-6, 1e-5])
def test_a_target_below_the_sampling_error(target):
    with pytest.raises(AccuracyError, match="cannot be told from 0"):
        calibrate(Clayton, target, definition="published", d=3)


@pytest.mark.parametrize("inverse", [calibrate, parameter_prior])
def test_the_definition_has_no_default(inverse):
    with pytest.raises(TypeError, match="definition"):
        inverse(Compound, 0.5)


@pytest.mark.parametrize("definition", ["talk", "published"])
@pytest.mark.parametrize("family", [Compound, Additive])
def test_the_index_of_a_draw_has_the_law_that_was_asked_for(family, definition):
    law = stats.beta(2, 3)
    prior = parameter_prior(family, law, definition=definition, d=3)
    indices = [wid(family(x, d=3), definition=definition) for x in prior.rvs(400, rng=0)]
    assert stats.kstest(indices, law.cdf).pvalue > 1e-3
    low, high = prior.ppf([0.1, 0.8])
    assert wid(family(high, d=3), definition=definition) == pytest.approx(law.ppf(0.8), abs=1e-7)
    assert prior.cdf([low, high]) == pytest.approx([0.1, 0.8])
    assert integrate.quad(prior.pdf, low, high)[0] == pytest.approx(0.7, abs=1e-6)


def test_truncation_reports_the_mass_lost():
    prior = parameter_prior(Compound, "uniform", definition="talk", bounds=(1, 5))
    assert prior.mass_lost == pytest.approx(1 - wid(Compound(5)) + wid(Compound(1)))
    assert prior.ppf([0, 1]).tolist() == [1, 5]
    assert prior.cdf([-1, np.inf]).tolist() == [0, 1]
    assert prior.pdf([0.5, 6]).tolist() == [0, 0]
    assert integrate.quad(prior.pdf, 1, 5)[0] == pytest.approx(1, abs=1e-6)


def test_priors_that_make_no_sense():
    with pytest.raises(ValueError, match=r"index_law must lie in \[0, 1\]"):
        parameter_prior(Compound, stats.norm(), definition="talk")
    with pytest.raises(ValueError, match="must rise or fall"):
        parameter_prior(lambda x: Additive(x * x), definition="talk", bounds=(-0.5, 0.9))
    with pytest.raises(ValueError, match="mass within reach"):
        parameter_prior(Compound, stats.uniform(0.9, 0.1), definition="talk", bounds=(1, 2))


@pytest.mark.parametrize(
    ("function", "target", "phi"),
    [
        (correlation, 0.75, 3),  # φ / (1 + φ)
        (correlation, 1e-5, 1 / 99_999),
        (lambda model: 1 / correlation(model), 5, 0.25),
        (lambda model: -np.log(model.phi), -12, np.exp(12)),
        (lambda model: model.phi - 7, 0, 7),
        (lambda model: model.phi, 1e8, 1e8),
    ],
)
def test_any_function_can_be_matched(function, target, phi):
    assert calibrate(Compound, target, definition=function).phi == pytest.approx(phi, rel=1e-6)


def test_a_target_within_the_error_of_an_end_is_not_out_of_reach():
    assert calibrate(Additive, 1.01, definition=lambda model: Estimate(model.z, 0.02)).z == 1


def fragile(model):
    if model.phi > 5:
        raise AccuracyError("too far")
    return model.phi if model.phi > 1e-3 else np.nan


@pytest.mark.parametrize("target", [1.1e-3, 4.9])
def test_a_function_that_fails_at_extremes(target):
    assert calibrate(Compound, target, definition=fragile).phi == pytest.approx(target)


@pytest.mark.parametrize(
    ("function", "target", "error", "message"),
    [
        (correlation, 2, ValueError, "out of reach: correlation of Compound goes from"),
        (fragile, 6, ValueError, "out of reach: fragile .* failed at .*too far"),
        (lambda model: float(model.phi > 2), 0.5, ValueError, "jumps over 0.5 at 2"),
        (lambda model: correlation(model, (0, 5)), 0.5, ValueError, "groups"),
        (str, 0.5, TypeError, "must return one number, but str returned"),
        (correlation, np.nan, ValueError, "target must be"),
    ],
)
def test_refusals_name_the_function(function, target, error, message):
    with pytest.raises(error, match=message):
        calibrate(Compound, target, definition=function)


def test_a_prior_is_put_only_on_the_index():
    with pytest.raises(ValueError, match="got the function correlation"):
        parameter_prior(Compound, definition=correlation)


def test_a_truncated_uniform_prior_has_evenly_spaced_indices_at_its_quantiles():
    prior, q = parameter_prior(Compound, definition="talk", bounds=(1, 5)), np.linspace(0, 1, 5)
    indices = [wid(Compound(phi)) for phi in prior.ppf(q)]
    assert indices == pytest.approx(np.linspace(wid(Compound(1)), wid(Compound(5)), 5), abs=1e-8)


@pytest.mark.parametrize("end", [0.1, 5])
def test_the_index_at_a_bound_gives_back_that_bound_to_the_last_bit(end):
    """exp(log(x)) falls inside the range at both of these."""
    assert calibrate(Compound, wid(Compound(end)), definition="talk", bounds=(0.1, 5)).phi == end
