"""An error must cover what its inputs bring. Each test spoils an input by a known amount."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import crvdep as cd
from crvdep import Estimate
from crvdep.measures import bounds, index, levy_cost
from crvdep.measures.distance import exact
from crvdep.models.cloud import Cloud


@dataclass(frozen=True, repr=False)
class Unsure(cd.Additive):
    """Its moments admit to an error of a thousandth."""

    _tested = True

    def cross_moment(self, i, j):
        return Estimate(self.z * self.marginal.m2, 1e-3 * self.marginal.m2)

    def spread(self):
        return Estimate((1 - self.z) * self.marginal.m2, 1e-3 * self.marginal.m2)


@pytest.mark.parametrize("d", [2, 7])
@pytest.mark.parametrize("rate", [0.1, 10])
@pytest.mark.parametrize("measure", [cd.correlation, cd.moment_bound])
def test_the_error_of_a_moment_is_passed_on(measure, rate, d):
    options = {"d": d, "a": 3, "marginal": cd.Gamma(rate)}
    found = measure(Unsure(0.3, **options))
    moved = max(abs(measure(cd.Additive(z, **options)) - found) for z in (0.299, 0.301))
    assert found.error == pytest.approx(moved, rel=0.01)


@pytest.mark.parametrize(("definition", "power"), [("talk", 0.5), ("published", 1)])
def test_the_error_of_the_index_is_that_of_its_worst_corner(monkeypatch, definition, power):
    monkeypatch.setattr(index, "_greatest_costs", lambda _: {2: Estimate(5, 0.2)})
    found = index.index_from(Estimate(2, 0.03), cd.Additive(0.5), definition)
    corners = [1 - (own / most) ** power for own, most in itertools.product((1.97, 2.03), (4.8, 5.2))]
    worst = max(abs(corner - found) for corner in corners)
    assert worst - 1e-15 <= found.error <= 1.05 * worst


def test_the_error_of_a_bound_covers_both_means_and_the_transport(monkeypatch):
    one, two = (cd.Additive(0.5, d=3, a=7, marginal=cd.Gamma(rate)) for rate in (0.25, 1))
    monkeypatch.setitem(vars(one.marginal), "m1", Estimate(4, 0.02))
    monkeypatch.setitem(vars(two.marginal), "m1", Estimate(1, 0.01))
    monkeypatch.setattr(bounds, "_cost_between", lambda *_: Estimate(5, 0.5))
    found = cd.intensity_bound(one, two)
    assert found**2 == pytest.approx(7 * 5 + 7**2 * 3 * 3**2)
    worst = math.sqrt(7 * 5.5 + 7**2 * 3 * 3.03**2) - found
    assert worst <= found.error <= 1.02 * worst


@pytest.mark.parametrize("rate", [0.1, 10])
def test_the_error_of_a_distance_covers_a_route_that_converges_slowly(monkeypatch, rate):
    model = cd.Compound(1, d=3, a=2, marginal=cd.Gamma(rate))
    truth = (cd.moment_bound(model) ** 2 + cd.intensity_bound(model) ** 2) / 2
    unit = model.a * model.d / rate**2

    def route(bias):
        return lambda model, most, steps: lambda t: truth + unit * bias(steps)

    # Aliasing is the same on every lattice, and the rest halves with the step.
    monkeypatch.setattr(exact, "_cost_by_inversion", route(lambda steps: 3.9e-8 + 3.2e-6 / steps))
    found = cd.set_distance(model, 1)
    assert 4e-8 * unit < abs(found**2 - truth) <= 2 * found * found.error <= 1e-7 * unit
    monkeypatch.setattr(exact, "_cost_by_inversion", route(lambda steps: 1e-5 / steps))
    with pytest.raises(cd.AccuracyError, match="too rough to invert"):
        cd.set_distance(model, 1)


def test_the_error_of_a_sampled_cost_covers_a_bias_that_the_clouds_share():
    """The two clouds cost the same, so they do not scatter. Together they are the target itself."""
    target = cd.FromJumps([[1, 1], [3, 3]], [1, 1])
    clouds = [Cloud(np.full((1, 2), size), np.array([2.0])) for size in (1.0, 3.0)]
    found = levy_cost.sampled_cost(target, clouds, target.marginal)
    assert found == pytest.approx(0, abs=1e-12)
    assert found.error == pytest.approx(2 * (3 - 1) ** 2)


@pytest.mark.parametrize("rate", [0.1, 10])
def test_a_sampled_cost_with_under_two_digits_is_refused(monkeypatch, rate):
    model, unit = cd.Clayton(1, d=4, marginal=cd.Gamma(rate)), 3 / rate**2
    monkeypatch.setattr(levy_cost, "replicates", lambda *_: [])
    monkeypatch.setattr(levy_cost, "sampled_cost", lambda *_: Estimate(unit, 0.009 * unit))
    assert cd.levy_distance(model).error == pytest.approx(0.0045 * math.sqrt(unit), rel=0.01)
    monkeypatch.setattr(levy_cost, "sampled_cost", lambda *_: Estimate(unit, 0.011 * unit))
    with pytest.raises(cd.AccuracyError, match="too noisy"):
        cd.levy_distance(model)


@pytest.mark.parametrize("atoms", [10, 40])
def test_the_error_between_two_models_covers_a_coarse_grid(atoms):
    """Halving every jump costs a quarter of the second moment."""
    marginal = cd.MarginalFromDensity(lambda x: np.exp(-2 * x) / x)
    whole, halved = cd.Additive(0.5), cd.Additive(0.5, marginal=marginal)
    found, swapped = (cd.levy_distance(*pair, atoms=atoms) for pair in [(whole, halved), (halved, whole)])
    assert abs(found - math.sqrt(0.5)) <= found.error < 2 / atoms
    assert swapped.error == pytest.approx(found.error, rel=1e-6)


def test_a_distance_read_from_its_bounds_has_an_error_that_reaches_both():
    model = cd.Compound(1e4, a=3)
    found, lower, upper = cd.crv_distance(model), cd.moment_bound(model), cd.intensity_bound(model)
    assert found - found.error <= lower < found < upper <= found + found.error


@pytest.mark.parametrize(("a", "size"), [(0.05, 1), (0.7, 0.01), (30, 100)])
def test_the_error_of_a_lattice_covers_the_poisson_quantiles(a, size):
    """With equal jumps on the axes, both quantile functions are steps, so their gap is a finite sum."""
    counts = np.arange(200)
    both, one = stats.poisson.cdf(counts, 2 * a), stats.poisson.cdf(counts, a)
    levels = np.union1d(both, one)
    gap = np.diff(levels, prepend=0) @ (both.searchsorted(levels) / 2 - one.searchsorted(levels)) ** 2
    found = cd.set_distance(cd.FromJumps(size * np.eye(2), [1, 1], a=a), 1)
    assert abs(found.unclamped - size * math.sqrt(a + 2 * gap)) <= found.error < 1e-4 * size * math.sqrt(a)
