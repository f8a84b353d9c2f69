"""A user's own model: what it gets, what it inherits, and which mistakes are caught."""

import re
from dataclasses import dataclass

import numpy as np
import pytest
from registry import Subclass
from scipy import stats

import crvdep as cd
from crvdep.models import directed_series, gamma_latent, subset_latent
from crvdep.models.validation import formula_error
from crvdep.plotting import typical_jumps


@dataclass(frozen=True, repr=False)
class Ring(cd.Model):
    z: float

    def steps(self, u):
        return np.where(u < 0.5, 1, -1)

    def companions(self, log_x, group, u):
        shared = (u[:, 1:2] < self.z) & (np.arange(self.d) == (group + self.steps(u[:, :1])) % self.d)
        return np.delete(np.where(shared, log_x[:, None], -np.inf), group, axis=1)


class ExactRing(Ring):
    def tail_of_sum(self, s):
        return self.d * ((1 - self.z) * self.marginal.tail(s) + self.z / 2 * self.marginal.tail(s / 2))

    def cross_moment(self, i, j):
        return (((i + 1) % self.d == j) + ((i - 1) % self.d == j)) * self.z / 2 * self.marginal.m2


class OneWay(Ring):
    def steps(self, u):
        return np.ones(u.shape, dtype=int)


def variant(base, **hooks):
    """A subclass that seems to come from the library."""
    return type("Variant", (base,), hooks | {"__module__": "crvdep.models.variant"})


USES = {
    "wid": cd.wid,
    "levy_distance": cd.levy_distance,
    "as the other model": lambda m: cd.levy_distance(cd.Exchangeable(d=m.d), m),
    "intensity_bound": cd.intensity_bound,
    "moment_bound": cd.moment_bound,
    "truncated_distance": lambda m: cd.truncated_distance(m, 1),
    "crv_distance": cd.crv_distance,
    "set_distance": lambda m: cd.set_distance(m, 0.5),
    "correlation": cd.correlation,
    "normalized_correlation": cd.normalized_correlation,
    "discretize": lambda m: cd.discretize(m, 1, 10),
    "sample_vector": lambda m: cd.sample_vector(m, 5),
    "sample_measure": cd.sample_measure,
    "sum_tail": lambda m: m.sum_tail(1),
    "typical_jumps": typical_jumps,
    "calibrate": lambda m: cd.calibrate(lambda _: m, 0.5, definition="talk", bounds=(0, 1)),
    "poisson_posterior": lambda m: cd.poisson_posterior(m, [1] * m.d, 1),
    "species_posterior": lambda m: cd.species_posterior(m, [[1]] * m.d),
    "match_moments": lambda m: cd.match_moments(m, mean=1, sd=1),
    "survival_posterior": lambda m: cd.survival_posterior(m, [1] * m.d, [1] * m.d, range(m.d), [0, 2]),
}


@pytest.mark.parametrize("use", USES)
def test_every_use_is_guarded(use):
    with pytest.raises(ValueError, match="contradict one another"):
        USES[use](OneWay(0.6, d=3))
    with pytest.raises(ValueError, match="describe different measures"):
        USES[use](variant(ExactRing, cross_moment=lambda *_: 0.31)(0.6, d=3))


@pytest.mark.parametrize(("z", "d"), [(0.6, 6), (0.02, 4), (0.6, 20), (0.6, 300)])
def test_a_ring_that_shares_one_way_is_refused_every_time(z, d):
    model = OneWay(z, d=d)
    for _ in range(2):
        with pytest.raises(ValueError, match="when the first leads"):
            cd.sample_vector(model, 1)


def test_of_many_groups_a_far_partner_is_examined_too():
    far = variant(Ring, steps=lambda self, u: np.full(u.shape, 7))
    with pytest.raises(ValueError, match="groups 0 and 7 share"):
        cd.sample_vector(far(0.6, d=60), 1)


def test_leaders_that_agree_on_pairs_but_not_on_triples():
    def both_sides(self, log_x, group, u):
        near = np.isin((np.arange(self.d) - group) % self.d, [1, self.d - 1])
        return np.delete(np.where(near, log_x[:, None], -np.inf), group, axis=1)

    with pytest.raises(ValueError, match="contradict one another"):
        cd.sample_measure(variant(cd.Model, companions=both_sides)(d=6))


def test_companions_that_move_the_marginal_or_have_the_wrong_shape():
    with pytest.raises(ValueError, match="do not keep the marginal"):
        cd.wid(variant(cd.Model, companions=lambda self, log_x, group, u: log_x[:, None] + u[:, 1:])())
    with pytest.raises(ValueError, match="companions must return logarithms"):
        cd.wid(variant(cd.Model, companions=lambda self, log_x, group, u: log_x)())
    with pytest.raises(NotImplementedError, match="must define companions"):
        cd.wid(cd.Model())


def test_a_false_claim_of_symmetry():
    def companions(self, log_x, group, u):  # the jumps (1, 2), (2, 4) and (4, 1)
        return np.log([[2, 4, 1], [4, 1, 2]])[group, np.rint(log_x / np.log(2)).astype(int), None]

    cycle = cd.FromJumps([[1, 2], [2, 4], [4, 1]], [1, 1, 1])
    own = cd.correlation(variant(cd.Model, companions=companions)(marginal=cycle.marginal))
    assert abs(own - 14 / 21) <= own.error < 1e-3
    with pytest.raises(ValueError, match="says that it is symmetric"):
        cd.wid(variant(cd.Model, companions=companions, symmetric=True)(marginal=cycle.marginal))


def ring_latent(model, single, pair):
    alone = np.eye(model.d)
    weights = np.repeat([single, pair], model.d)
    return subset_latent(model.marginal, weights, np.r_[alone, alone + np.roll(alone, 1, axis=1)])


OTHER_RING = ExactRing(0.5, d=4)
WRONG = {
    "and the drawn jumps": {
        "tail_of_sum": lambda _, s: OTHER_RING.tail_of_sum(s),
        "cross_moment": lambda _, i, j: OTHER_RING.cross_moment(i, j),
    },
    "cross_moment and the drawn jumps": {"cross_moment": lambda *_: 0.2},  # right on average
    "cross_moment and spread": {"spread": lambda _: 0.8, "cross_moment": lambda *_: 0.25},
    "off_diagonal and spread": {"off_diagonal": lambda *_: 2.0},
    "tail_of_sum and marginal": {  # the right second moment, from jumps of half the size
        "tail_of_sum": lambda self, s: 4 * ExactRing.tail_of_sum(self, 2 * s)
    },
    "draw_masses": {"draw_masses": lambda _, t, size, rng: rng.gamma(t, size=(size, 4))},
    "latent and marginal": {"latent": lambda self: ring_latent(self, 0.3, 0.3)},
    "latent and cross_moment": {"latent": lambda self: ring_latent(self, 0.5, 0.25)},
}


@pytest.mark.parametrize("culprit", WRONG)
def test_each_formula_is_held_to_the_others(culprit):
    with pytest.raises(ValueError, match=f"{culprit} of Variant describe different measures"):
        cd.wid(variant(ExactRing, **WRONG[culprit])(0.6, d=4))


@pytest.mark.parametrize(
    "model",
    [
        cd.Compound(0.05, d=7, marginal=cd.GeneralizedGamma(0.9, 1e3)),
        cd.Compound(30, d=100),
        cd.Additive(0.3, d=20, marginal=cd.GeneralizedGamma(0.3)),
        cd.Blocks([30, 1, 2]),
        cd.Thinned(0.2, d=5, marginal=cd.MarginalFromDensity(lambda x: 2 * (1 - x) / x, support=(0, 1))),
        cd.Hierarchical(0.1, d=3),
        cd.Clayton(0.5),
        cd.Clayton(4, d=4),
        cd.GeneralCompound(cd.Gamma(), stats.lognorm(0.7), d=3),
        cd.FromDensity(lambda x, y: np.exp(-x - y)),
        cd.FromJumps([[2, 1], [1, 2]], [0.5, 0.5]),
    ],
    ids=lambda model: f"{type(model).__name__}-{model.d}",
)
def test_the_library_passes_its_own_examination(model):
    vars(model)["_tested"] = False
    assert formula_error(model) <= 1000 * model.tolerance


@pytest.mark.parametrize("d", [2, 12])
@pytest.mark.parametrize(
    "hooks",
    [
        {"tail_of_sum": lambda self, s: (1 + 3e-7) * ExactRing.tail_of_sum(self, s)},
        {"tail_of_sum": lambda self, s: ExactRing.tail_of_sum(self, s * (1 - 1e-7))},
        {"tail_of_sum": lambda self, s: np.float64(np.float32(ExactRing.tail_of_sum(self, s)))},
        {"cross_moment": lambda self, i, j: ExactRing.cross_moment(self, i, j) + 2e-7},
    ],
    ids=["a high tail", "a shifted tail", "single precision", "high cross moments"],
)
def test_an_error_covers_what_the_formulas_bring(hooks, d):
    rough, true = variant(ExactRing, **hooks)(0.6, d=d), ExactRing(0.6, d=d)
    for name in ("wid", "levy_distance", "moment_bound", "crv_distance", "correlation", "sum_tail"):
        found, truth = USES[name](rough), USES[name](true)
        assert abs(found - truth) <= found.error + truth.error < 1e-4, name
    assert cd.wid(true).error < 1e-10


@pytest.mark.parametrize("rate", [1e-6, 1e6])
def test_noise_in_a_tail_is_doubted_at_its_relative_size(rate):
    """Single precision rounds by up to 6e-8, however large the tail is."""
    rough = variant(
        ExactRing, tail_of_sum=lambda self, s: np.float64(np.float32(ExactRing.tail_of_sum(self, s)))
    )
    assert 2e-8 < formula_error(rough(0.6, marginal=cd.GeneralizedGamma(0.5, rate))) < 1e-6


def conflict(tail_of_sum):
    """The message for the ring with this tail, and the two values in it."""
    with pytest.raises(ValueError, match="of Variant describe different measures") as caught:
        cd.wid(variant(ExactRing, tail_of_sum=tail_of_sum)(0.6, d=4))
    message = str(caught.value)
    return message, [float(x) for x in re.findall(r"(\S+) by ", message)]


def test_a_conflict_reports_both_means():
    """Four times as many jumps of half the size have twice the mean."""
    _, values = conflict(WRONG["tail_of_sum and marginal"]["tail_of_sum"])
    assert values == pytest.approx([8, 4], rel=1e-4)


def test_a_conflict_reports_both_second_moments():
    """Single jumps have mass 1.6 and pairs 1.2, so the square of the sum integrates to 1.6 + 4·1.2."""
    _, values = conflict(lambda self, s: 2 * ExactRing.tail_of_sum(self, s))
    assert values == pytest.approx([12.8, 6.4])


def test_a_tail_with_the_right_moments_is_still_held_to_the_draws():
    impostor, ring = cd.Additive(0.2, d=4), ExactRing(0.6, d=4)
    message, values = conflict(lambda _, s: impostor.tail_of_sum(s))
    s = float(re.match(r"tail_of_sum and the drawn jumps .* U₊\((.*)\)", message)[1])
    assert values == pytest.approx([m.sum_tail(s) * (s / 4) ** 2 for m in (impostor, ring)], abs=2e-3)


def test_formulas_alone_give_the_index():
    known = cd.Additive(0.3)
    hooks = {"tail_of_sum": lambda _, s: known.tail_of_sum(s), "cross_moment": lambda *_: 0.3}
    assert cd.wid(variant(cd.Model, **hooks)()) == pytest.approx(cd.wid(known), abs=1e-11)


class Halves:
    def companions(self, log_x, group, u):
        return np.where(u[:, 1:] < 0.5, log_x[:, None], -np.inf)


@pytest.mark.parametrize(
    "model",
    [
        variant(cd.Compound, companions=Halves.companions)(9),
        type("Mixed", (Halves, cd.Compound), {})(9),
        variant(cd.Additive, companions=Halves.companions)(0.9),
        variant(cd.Clayton, companions=Halves.companions)(9),
        variant(ExactRing, companions=Halves.companions)(0.9),
    ],
    ids=["Compound", "a mixin", "Additive", "Clayton", "a user's formulas"],
)
def test_closed_forms_go_with_the_companions_that_they_rested_on(model):
    for name in ("correlation", "wid", "normalized_correlation", "sum_tail"):
        found, truth = USES[name](model), USES[name](cd.Additive(0.5))
        assert abs(found - truth) <= found.error < 5e-3, name
    assert np.corrcoef(cd.sample_vector(model, 20_000, rng=0).T)[0, 1] == pytest.approx(0.5, abs=0.05)
    means = [cd.poisson_posterior(m, [0, 5], 2).mean for m in (model, cd.Additive(0.5))]
    assert means[0] == pytest.approx(means[1], rel=0.01)


def test_closed_forms_stay_while_their_ground_does():
    assert cd.wid(variant(cd.Compound, note="mine")(2, d=50)) == cd.wid(cd.Compound(2, d=50))
    formulas = variant(
        cd.Model, tail_of_sum=ExactRing.tail_of_sum, cross_moment=ExactRing.cross_moment, z=0.5
    )
    assert not variant(formulas, companions=Halves.companions)().sampled


def test_companions_are_enough():
    own, known = Subclass(0.4, d=4, a=2), cd.Thinned(0.4, d=4, a=2)
    for name in ("wid", "correlation", "moment_bound", "crv_distance", "normalized_correlation"):
        found, truth = USES[name](own), USES[name](known)
        assert abs(found - truth) <= found.error < 5e-3


def test_a_directed_series_is_enough():
    """Uniform directing jumps and exponential scores are `Compound(1)`."""
    directing = cd.MarginalFromDensity(lambda u: 1 / u, support=(0, 1))
    own = variant(
        cd.Model, series=lambda self: directed_series(self, directing, lambda u: np.log(-np.log(u)))
    )
    found = cd.wid(own(d=3))
    assert abs(found - cd.wid(cd.Compound(1, d=3))) <= found.error < 2e-3
    with pytest.raises(ValueError, match="marginal and the drawn jumps"):
        cd.wid(own(marginal=cd.Gamma(2)))


def test_a_latent_value_that_agrees_on_pairs_but_not_on_triples():
    pairs = variant(cd.Additive, latent=lambda self: ring_latent(self, 0, 0.5))(0.5, d=3)
    with pytest.raises(ValueError, match="latent and the jumps"):
        cd.wid(pairs)


def test_a_latent_value_of_subsets_gives_exact_posteriors():
    """A ring of two is additive, and a longer one has its sampled posterior as a second route."""
    ring = variant(ExactRing, latent=lambda self: ring_latent(self, 1 - self.z, self.z / 2))
    own, known = (cd.species_posterior(m, [[3, 0, 1], [1, 2, 0]]) for m in (ring(0.6), cd.Additive(0.6)))
    assert own.share == pytest.approx(known.share, abs=1e-7)
    own, drawn = (cd.poisson_posterior(m(0.6, d=4), [3, 0, 1, 1], 2) for m in (ring, ExactRing))
    assert own.error < 1e-8
    assert own.mean == pytest.approx(drawn.mean, rel=drawn.error)


def test_a_gamma_latent_value_gives_exact_posteriors():
    directing = cd.MarginalFromDensity(lambda u: 1 / u, support=(0, 1))
    own = variant(cd.Compound, latent=lambda _: gamma_latent(directing, lambda x: (1, x)))(1)
    found, truth = (cd.poisson_posterior(m, [1, 6], [2, 3]) for m in (own, cd.Compound(1)))
    assert found.mean == pytest.approx(truth.mean, rel=1e-8)


def test_a_latent_value_without_the_small_jumps():
    """It misses a thousandth of the mean, and only a millionth of the second moments."""
    directing = cd.MarginalFromDensity(lambda u: 1 / u, support=(1e-3, 1))
    own = variant(cd.Compound, latent=lambda _: gamma_latent(directing, lambda x: (1, x)))(1)
    with pytest.raises(ValueError, match="latent and marginal"):
        cd.wid(own)


def test_a_field_may_be_an_array():
    @dataclass(frozen=True, repr=False)
    class Weighted(Halves, cd.Model):
        weights: np.ndarray

    one, other = Weighted(np.array([1, 2]), a=2), Weighted(np.array([1, 3]), a=2)
    assert repr(one) == "Weighted(weights=array([1, 2]), a=2.0)"
    assert cd.levy_distance(one, other, atoms=200) < 0.2
