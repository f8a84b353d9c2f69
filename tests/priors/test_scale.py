import numpy as np
import pytest
from registry import Subclass, every_family

import crvdep as cd

BETA = cd.MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))


def holds(model, mean, sd):
    other = cd.match_moments(model, mean=mean, sd=sd)
    assert type(other) is type(model)
    old, new = (cd.wid(m, definition="published") for m in (model, other))
    assert abs(new - old) <= old.error + new.error
    # From the tail, which is another route to the moments than the one that was matched.
    x = np.geomspace(1e-12, 1e3, 40_001) * sd**2 / mean
    tail = other.a * other.marginal.tail(x)
    moments = [np.trapezoid(p * x**p * tail, np.log(x)) for p in (1, 2)]
    assert moments == pytest.approx([mean, sd**2], rel=2e-3)
    return other


@every_family
def test_the_moments_move_and_the_index_stays(family):
    holds(family.make(0.5), 3, 0.4)


@pytest.mark.parametrize("marginal", [cd.GeneralizedGamma(0.5, 7), BETA], ids=["generalised gamma", "beta"])
@pytest.mark.parametrize("mean", [1e-6, 1e5])
def test_other_marginals_on_other_scales(marginal, mean):
    holds(cd.Clayton(2, marginal=marginal), mean, mean / 2)


def test_the_draws_have_those_moments():
    draws = cd.sample_vector(holds(cd.Hierarchical(2), 3, 1.5), 100_000, rng=0)
    assert [draws.mean(), draws.std()] == pytest.approx([3, 1.5], rel=0.01)


def test_a_model_with_a_size_of_its_own_must_say_how_to_scale():
    class Large(Subclass):
        def companions(self, log_x, group, u):
            return np.where(log_x[:, None] > 0, log_x[:, None], -np.inf)

    with pytest.raises(ValueError, match="Large must define scaled"):
        cd.match_moments(Large(0.5), mean=1, sd=3)


@pytest.mark.parametrize(
    ("mean", "sd", "message"), [(0, 1, "mean must be"), (1, 1e-5, "out of reach.*a must be")]
)
def test_refusals(mean, sd, message):
    with pytest.raises(ValueError, match=message):
        cd.match_moments(cd.Compound(1), mean=mean, sd=sd)
