import itertools

import numpy as np
import pytest
from scipy import integrate, special

from crvdep import (
    Additive,
    Clayton,
    Compound,
    Exchangeable,
    FromJumps,
    Gamma,
    GeneralizedGamma,
    Independent,
    MarginalFromDensity,
    Model,
    intensity_bound,
    levy_distance,
)


def assert_square(distance, truth, m2=1):
    assert abs(distance**2 - truth) <= 2 * distance * distance.error <= 0.002 * m2


@pytest.mark.parametrize("sigma", [0, 0.95])
def test_halving_every_jump_costs_a_quarter_of_the_second_moment(sigma):
    marginal = GeneralizedGamma(sigma)
    halved = MarginalFromDensity(lambda x: 2 * marginal.density(2 * x))
    distance = levy_distance(Additive(0.5, marginal=marginal), Additive(0.5, marginal=halved))
    assert_square(distance, marginal.m2 / 2, marginal.m2)


def test_the_distance_to_the_axes_follows_the_larger_jump():
    """Under Clayton(1) the larger jump has tail 3U/2."""

    def product(x):
        return x * Gamma().inverse_tail(0.75 * special.exp1(x)) * 1.5 * np.exp(-x) / x

    assert_square(levy_distance(Clayton(1), Independent()), 4 - 2 * integrate.quad(product, 0, 40)[0])


def test_symmetry_and_the_triangle_inequality():
    models = [Compound(0.5), Additive(0.6), Clayton(2)]
    gaps = {
        (i, j): levy_distance(models[i], models[j], atoms=300) for i, j in itertools.permutations(range(3), 2)
    }
    for i, j, k in itertools.permutations(range(3)):
        assert gaps[i, j] == pytest.approx(gaps[j, i], abs=1e-9)
        assert gaps[i, k] <= gaps[i, j] + gaps[j, k]
        assert abs(levy_distance(models[i]) - levy_distance(models[j])) <= gaps[i, j] + gaps[i, j].error


def test_a_measure_that_is_not_symmetric():
    """The best of the six pairings costs 1 + 2 + 1. Folding the plane would give 0."""
    cycle = np.array([[11, 12], [12, 13], [13, 11]])
    distance = levy_distance(FromJumps(cycle, [1, 1, 1]), FromJumps(cycle[:, ::-1], [1, 1, 1]))
    assert distance**2 == pytest.approx(4)


def test_the_exact_route_in_any_dimension():
    model = Compound(1, d=7)
    assert (
        levy_distance(Exchangeable(d=7), model)
        == levy_distance(model, Exchangeable(d=7))
        == levy_distance(model)
    )
    assert levy_distance(Exchangeable(d=7), Exchangeable(d=7, marginal=Gamma(2))) ** 2 == pytest.approx(7 / 4)
    assert levy_distance(model, model) == 0


def test_unequal_means_add_to_the_bound():
    """Here the bound is attained: halving a gamma vector costs a quarter of its second moment."""
    bound = intensity_bound(Exchangeable(a=10), Exchangeable(a=10, marginal=Gamma(2)))
    assert bound**2 == pytest.approx(2 * (10 + 100) / 4)


@pytest.mark.parametrize(
    ("model", "other", "message"),
    [
        (Compound(1, d=3), Additive(0.5, d=3), "d must be 2 unless"),
        (Compound(1, d=3), Additive(0.5), "same d"),
        (Compound(1, a=2), Additive(0.5), "same a"),
    ],
)
def test_models_that_cannot_be_compared(model, other, message):
    with pytest.raises(ValueError, match=message):
        intensity_bound(model, other)


def test_two_models_of_a_plain_subclass_are_not_taken_for_one():
    class Plain(Model):
        def __init__(self, z):
            super().__init__()
            self.z = z

        def companions(self, log_x, group, u):
            return np.where(u[:, 1:] < self.z, log_x[:, None], -np.inf)

    known = levy_distance(Additive(0.1), Additive(0.9), atoms=200)
    assert levy_distance(Plain(0.1), Plain(0.9), atoms=200) == pytest.approx(known, abs=0.005)
