import pickle
from functools import cache, partial

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import special

from crvdep import (
    AccuracyError,
    Additive,
    Compound,
    Estimate,
    GeneralizedGamma,
    Thinned,
    index_curve,
    parameter_prior,
    wid,
)
from crvdep.cli import main

CASES = {
    "compound": (Compound, "published", None),
    "talk": (Additive, "talk", None),
    "thinned": (lambda p: Thinned(p, d=4, marginal=GeneralizedGamma(0.5)), "talk", (0, 1)),
    "falling, with a short reach": (lambda x: Compound(1 / x), "talk", (0.2, 7)),
    "kinked": (lambda w: Additive(min(2 * w, 0.4 + 0.6 * w)), "published", (0, 1)),
    "flat at both ends": (lambda w: Additive(np.clip(w, 0, 1)), "published", (-0.5, 2)),
}
every_case = pytest.mark.parametrize("case", CASES)
INDICES = np.sort(np.r_[np.linspace(-0.1, 1.1, 2001), special.expit(np.linspace(-700, 37, 2000))])


@cache
def curve_of(case):
    family, definition, bounds = CASES[case]
    return index_curve(family, definition=definition, bounds=bounds)


def pretend(monkeypatch, index):
    """Give Additive(z) another index, which costs nothing."""
    monkeypatch.setattr("crvdep.priors.curve.wid", lambda model, definition: index(model.z))


@every_case
def test_both_ways_are_within_the_error(case):
    (family, definition, _), curve = CASES[case], curve_of(case)
    wanted = curve.reach[0] + np.ptp(curve.reach) * special.expit(4 * np.sinh(np.linspace(-2.5, 2.5, 25)))
    parameters = curve.parameter(wanted)
    found = [wid(family(x), definition=definition) for x in parameters]
    assert curve.error < 1e-7
    assert found == pytest.approx(wanted, abs=curve.error)
    assert found == pytest.approx(curve.index(parameters), abs=curve.error)


@every_case
def test_it_is_monotone_and_stays_within_its_ranges(case):
    curve = curve_of(case)
    parameters = curve.parameter(np.r_[-np.inf, INDICES, np.inf])[:: curve.direction]
    assert np.all(np.diff(parameters) >= 0)
    assert (parameters[0], parameters[-1]) == curve.bounds
    indices = curve.index(np.r_[-np.inf, parameters, np.inf])[:: curve.direction]
    assert np.all(np.diff(indices) >= -2e-16)
    assert (indices[0], indices[-1]) == curve.reach


@every_case
def test_the_python_source_stands_alone(case):
    scope = {}
    exec(curve_of(case).source("python", name="mine"), scope)
    rounding = 1e-14 * abs(curve_of(case).bounds[0])  # a parameter is measured from its bound
    assert scope["mine"](INDICES) == pytest.approx(curve_of(case).parameter(INDICES), rel=1e-12, abs=rounding)
    assert isinstance(scope["mine"](0.5), float)


def test_a_smooth_family_takes_one_series_and_few_values():
    asked = []
    curve = index_curve(lambda x: asked.append(x) or Compound(x), definition="talk", bounds=Compound.bounds)
    assert len(asked) < 70
    assert len(curve.chebyshev.pieces) == 1


@pytest.mark.parametrize(("phi", "step"), [(1e-6, 1e-7), (1e-3, 1e-8), (2, 1e-6), (1e5, 1), (1e8, -1e3)])
def test_the_slope_keeps_its_digits_to_the_bounds(phi, step):
    """In the talk's definition the difference near 1 is large enough for floats."""
    slope = (wid(Compound(phi + step)) - wid(Compound(phi))) / step
    prior = parameter_prior(Compound, definition="talk")
    assert prior.pdf(phi) * (1 - prior.mass_lost) == pytest.approx(slope, rel=2e-3, abs=0)


@pytest.mark.parametrize(
    "index",
    [
        lambda z: np.interp(z, [0, 0.3, 0.6, 1], [0, 0.4, 0.4, 0.9]),
        lambda z: 0.5 + 3 * (z - 0.45) ** 3,
        lambda z: 0.9 * z + 1e-4 * abs(z - 0.77),
        lambda z: z**40,
        lambda z: special.expit(300 * (z - 0.8)),
        lambda z: 0.5 + 0.5 * np.sign(z - 0.27) * abs(z - 0.27) ** 0.6,
    ],
    ids=["plateau", "pause", "faint kink", "late", "cliff", "cusp"],
)
def test_awkward_shapes_are_right(monkeypatch, index):
    pretend(monkeypatch, lambda z: Estimate(index(z), 1e-15))
    curve, z = index_curve(Additive, definition="published"), np.linspace(0, 1, 5001)
    assert curve.error < 1e-6
    assert np.abs(curve.index(z) - index(z)).max() <= curve.error
    assert np.abs(index(curve.parameter(z)) - z.clip(*curve.reach)).max() <= curve.error
    assert np.isfinite(curve.chebyshev.index_and_slope(z)[1]).all()


def test_coarse_floats_at_a_steep_end_are_no_jump():
    curve = index_curve(lambda x: Additive(101 - x), definition="talk", bounds=(100, 101))
    x = 100 + np.geomspace(1e-14, 1, 15)
    assert curve.error < 1e-6
    assert curve.index(x) == pytest.approx([wid(Additive(101 - own)) for own in x], abs=curve.error)


@pytest.mark.parametrize("seed", range(4))
def test_a_sampled_index_is_smoothed_and_owns_its_error(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    pretend(monkeypatch, lambda z: Estimate(np.clip(z**3 + rng.normal(0, 5e-5), 0, 1), 1.5e-4))
    curve, z = index_curve(Additive, definition="published"), np.linspace(0, 1, 2001)
    assert np.abs(curve.index(z) - z**3).max() < curve.error < 2e-3
    assert len(curve.chebyshev.pieces) == 1
    assert np.all(
        np.diff(curve.chebyshev.index_and_slope(z[z < 0.5])[1]) > 0
    )  # as 3z² does, far below the noise too


@pytest.mark.parametrize("seed", range(4))
def test_a_sampled_index_may_have_a_plateau(monkeypatch, seed):
    rng, shape = np.random.default_rng(seed), ([0, 0.3, 0.6, 1], [0.1, 0.4, 0.4, 0.9])
    pretend(monkeypatch, lambda z: Estimate(np.interp(z, *shape) + rng.normal(0, 5e-5), 1.5e-4))
    curve, z = index_curve(Additive, definition="published"), np.linspace(0, 1, 2001)
    assert np.abs(curve.index(z) - np.interp(z, *shape)).max() < curve.error < 1e-2


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (lambda z: z / 2 + 0.2 * (z > 0.3), ValueError, "jumps from 0.15 to 0.35 at 0.3"),
        (lambda z: z / 2 + 0.2 * (z > 0), ValueError, "jumps from 0 to 0.2"),
        (lambda z: z / 2 + np.sin(12 * z) ** 2 / 5, ValueError, "must rise or fall"),
        (lambda z: 0.5, ValueError, "must rise or fall"),
        (lambda z: (z + np.sin(3e4 * z) / 4e4) / 2, AccuracyError, "too rough"),
    ],
)
def test_what_has_no_curve_is_refused(monkeypatch, index, error, message):
    pretend(monkeypatch, lambda z: Estimate(index(z)))
    monkeypatch.setattr("crvdep.priors.series_fit._MOST_VALUES", 400)
    with pytest.raises(error, match=message):
        index_curve(Additive, definition="published")


def test_shapes_pickles_and_bad_arguments():
    curve = pickle.loads(pickle.dumps(curve_of("compound")))
    assert curve.parameter(np.full((2, 3), 0.5, np.float32)).shape == curve.index([[1, 2, 3]] * 2).shape
    assert isinstance(curve.parameter(1), float)
    assert isinstance(curve.index(1), float)
    with pytest.raises(ValueError, match=r"index\[1\] must be"):
        curve.parameter([0.5, np.nan])
    with pytest.raises(TypeError, match="xp must be an array library"):
        curve.parameter(0.5, xp="jax")
    with pytest.raises(ValueError, match="language must be"):
        curve.source("julia")


@pytest.mark.parametrize(
    ("language", "name"),
    [
        *[("python", name) for name in ("f(x): pass\ndef g", "f\n", "", "2f", "φ", "lambda", "len")],
        *[("r", name) for name in ("_f", "TRUE", "ifelse", "c")],
        *[("stan", name) for name in ("f.g", "target", "f_lpdf", "f__", "low", "asinh")],
    ],
)
def test_a_name_must_be_a_free_identifier(language, name):
    with pytest.raises(ValueError, match=r"^name "):
        curve_of("talk").source(language, name=name)


@pytest.mark.parametrize(("language", "mark"), [("stan", "//"), ("r", "#"), ("python", "#")])
def test_a_users_text_stays_in_the_header(language, mark):
    curve = index_curve(lambda z, note: Additive(z), definition="talk", bounds=(0, 0.5), note="coding: φ")
    curve.name = "mine\nstray()\rstray()"
    lines = [line for line in curve.source(language).splitlines() if "stray" in line]
    assert lines == [f"{mark} Family: mine stray() stray()(parameter, note='coding : ?')"]


def test_the_command_prints_a_function_and_says_what_it_is():
    result = CliRunner().invoke(main, "export compound --definition talk --to python --d 3 --sigma 0.5")
    scope = {}
    exec(result.stdout, scope)
    model = Compound(float(scope["phi_from_index"](0.6)), d=3, marginal=GeneralizedGamma(0.5))
    assert wid(model) == pytest.approx(0.6, abs=1e-7)
    for words in ("Compound(parameter, d=3, marginal=GeneralizedGamma(", '"talk"', "1e-06 to 1", "Error: "):
        assert words in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compound --name a-b", "name must be"),
        ("hierarchical --sigma 0.5", "--sigma"),
        ("thinned --d 1000000000", "d "),
    ],
)
def test_the_command_refuses_in_a_line(arguments, message):
    result = CliRunner().invoke(main, f"export {arguments} --definition talk --to r")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(f"Error: {message}")


def test_the_header_names_a_partial_family_with_its_keywords():
    curve = index_curve(partial(Additive, d=3), definition="published")
    assert "Family: Additive(parameter, d=3)" in curve.source("stan")
