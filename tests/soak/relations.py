"""What must be true of every model. Each relation takes a point and a generator, and raises if it is not."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas
from scipy import stats

import crvdep as cd
from crvdep.measures import levy_cost
from crvdep.measures.distance import exact
from crvdep.posterior.counts import recursion
from crvdep.posterior.counts.moments import Problem

from .cases import FAMILIES, between, place, promised, share

ROUNDING = 1e-14
#: A sampled error is three standard errors, estimated from twelve replicates, so one in eighty is exceeded by
#: chance. Twice that is exceeded once in ten thousand.
CHANCE = 2
SAMPLED = {"Clayton, d > 2", "Subclass"}
CURVES = {"Additive", "Thinned", "Compound", "Hierarchical", "Clayton, d = 2"}
FIXED = {"Independent", "Exchangeable"}
#: The refusals that the manual announces: data that contradict the prior, and finite activity.
DATA = "contradict|too far in the tail|too unlikely|infinitely many jumps"


@dataclass(frozen=True)
class Relation:
    check: Callable
    #: How often it is drawn, which falls with its cost.
    weight: float
    families: frozenset[str]
    most_groups: int
    #: A pattern for the refusals that are no fault.
    refusals: str | None


RELATIONS = {}


def relation(weight, *, only=FAMILIES, but=(), most_groups=10_000, refusals=None):
    def add(check):
        families = frozenset(only) - frozenset(but)
        RELATIONS[check.__name__] = Relation(check, weight, families, most_groups, refusals)
        return check

    return add


class Broken(AssertionError):
    """A relation does not hold."""


def rising(*values, slack=1):
    """Each unclamped value is at most the next, within their summed errors."""
    for low, high in itertools.pairwise(values):
        x, y = (getattr(value, "unclamped", value) for value in (low, high))
        errors = getattr(low, "error", 0) + getattr(high, "error", 0)
        if not x <= y + slack * errors + ROUNDING * (abs(x) + abs(y)):
            raise Broken(f"{float(x)!r} exceeds {float(y)!r} by {x - y:.2g}, with errors of {errors:.2g}")


def same(one, other, slack=1):
    rising(one, other, one, slack=slack)


def times(factor, x):
    return cd.Estimate(factor * x.unclamped, factor * x.error)


def squared(x):
    raw = x.unclamped
    return cd.Estimate(raw * abs(raw), x.error * (2 * x + x.error))


def ratio(new, old):
    """Of two evidences, from their logarithms or their posteriors."""
    new, old = (getattr(x, "log_evidence", x) for x in (new, old))
    return cd.Estimate(math.exp(new - old), math.exp(new - old) * math.expm1(new.error + old.error))


def chance(p):
    return CHANCE if p.family in SAMPLED else 1


def index(model):
    return cd.wid(model, definition="published")


@relation(25)
def index_in_range(p, rng):
    """Independence is farthest from the diagonal, and the error is within the family's promise."""
    found = index(p.model())
    rising(0, found, 1, slack=chance(p))
    rising(found.error, math.inf if p.wide else promised(p).index)


@relation(22)
def bounds_in_order(p, rng):
    model = p.model()
    rising(0, cd.moment_bound(model), cd.intensity_bound(model), slack=chance(p))


@relation(6, but=FIXED)
def index_rises(p, rng):
    """Also over a very short step."""
    further = min(p.x + 10 ** rng.uniform(-6, 0), 1)
    rising(cd.wid(p.model()), cd.wid(p.model(x=further)), slack=chance(p))


@relation(2)
def index_ignores_scale_and_a(p, rng):
    model, other = p.model(), p.model(rate=1 / p.rate, a=1 / p.a)
    same(index(model), index(other), chance(p))


@relation(36, but=SAMPLED)
def tail_of_sum_enclosed(p, rng):
    """U(s) ≤ U₊(s) ≤ d·U(s/d), since a sum lies between its largest term and d times that."""
    model = p.model()
    s = model.marginal.m2 / model.marginal.m1 * 10 ** rng.uniform(-4, 1)
    rising(model.marginal.tail(s), model.sum_tail(s), times(p.d, model.marginal.tail(s / p.d)))


@relation(7)
def correlation_rises(p, rng):
    pair = rng.choice(p.d, 2, replace=False)
    low, high = (cd.correlation(p.model(x=x), pair) for x in sorted([p.x, place(rng)]))
    rising(0, low, high, 1, slack=chance(p))


@relation(0.2, most_groups=20)
def truncation_rises(p, rng):
    """To the distance between the Lévy measures."""
    model = p.model()
    low, high = (cd.truncated_distance(model, r) for r in np.sort(10 ** rng.uniform(-6, 8, 2)))
    rising(low, high, cd.levy_distance(model), slack=CHANCE)


@relation(0.05, but={*SAMPLED, "FromJumps"}, most_groups=20)
def index_by_two_routes(p, rng):
    """Quadrature on the tail of the sum, and transport of drawn jumps."""
    model = p.model()
    drawn = levy_cost.sampled_cost(model, model.series().replicates(2**11), model.marginal)
    unseen = 1e-3 * p.d * model.marginal.m2  # a rare kind of jump is in none of the clouds
    same(squared(cd.levy_distance(model)), cd.Estimate(drawn, drawn.error + unseen), CHANCE)


@relation(0.5, only={*CURVES, "Clayton, d > 2"}, refusals="cannot be told from")
def calibrate_undoes_wid(p, rng):
    model, definition = p.model(), str(rng.choice(["talk", "published"]))
    target = cd.wid(model, definition=definition)
    fixed = {"d": p.d, "rate": p.rate} if p.family == "Hierarchical" else p.common
    found = cd.calibrate(type(model), target, definition=definition, **fixed)
    same(cd.wid(found, definition=definition), target, chance(p))


@relation(0.15)
def distance_within_bounds(p, rng):
    """And within the family's promise, where the marginal is not a user's."""
    model = p.model()
    found = cd.crv_distance(model)
    rising(cd.moment_bound(model), found, cd.intensity_bound(model), slack=chance(p))
    usual = model.marginal.smooth or p.kind == "its own"
    promise = max(promised(p).distance, 0 if usual else 2e-3) * p.a * p.d * model.marginal.m2
    rising(found.error * max(2 * found - found.error, found.error), math.inf if p.wide else promise * 1.001)


@relation(0.05)
def sets_within_distance(p, rng):
    """No set is further than the supremum. The union of k like sets is at most √k times as far as one."""
    model, mass, k = p.model(), between(1e-6, 0.25, place(rng)), int(rng.integers(2, 5))
    union = cd.set_distance(model, k * mass)
    rising(union, times(math.sqrt(k), cd.set_distance(model, mass)), slack=chance(p))
    rising(union, cd.crv_distance(model), slack=chance(p))


@relation(0.05, but={"Clayton, d > 2", "FromJumps"})
def distance_by_two_routes(p, rng):
    """Inversion against an FFT on a lattice; for a subclass, sampling against its twin's inversion."""
    model = p.model()
    found = squared(cd.set_distance(model, 1))
    if p.family == "Subclass":
        return same(found, squared(cd.set_distance(cd.Thinned(share(p.x), **p.common), 1)), CHANCE)
    coarse, fine = (exact._cost_by_lattice(model, p.a, steps)(p.a) for steps in (8, 24))
    floor = exact._ATOMIC_FLOOR * p.a * p.d * model.marginal.m2
    # Under a heavy tail the cells are wide, and the error falls only like the square root of their width.
    return same(found, cd.Estimate(fine, 2 * abs(fine - coarse) + floor))


@relation(0.01, only={*FIXED, *CURVES, "Blocks"}, most_groups=2, refusals=DATA)
def ties_by_two_routes(p, rng):
    """The normalised correlation is the evidence of a tie between groups over that of one within a group."""
    model = p.model(a=between(0.1, 100, place(rng)))
    found = cd.normalized_correlation(model)
    rising(0, found, 1, slack=CHANCE)
    if found == 0:  # the groups share no jump, so a tie has no evidence
        return
    across, within = (cd.species_posterior(model, table) for table in ([[1], [1]], [[2], [0]]))
    same(found, ratio(across, within), CHANCE)


def _counts(model, rng):
    """Exposures at which a few events are expected, and counts that need not agree with that."""
    exposure = 10 ** rng.uniform(-1, 1.5, model.d) / (model.a * model.marginal.m1)
    return rng.poisson(10 ** rng.uniform(-0.5, 0.7, model.d)), exposure


@relation(0.1, most_groups=3, refusals=DATA)
def mean_is_a_ratio_of_evidences(p, rng):
    model, i = p.model(), rng.integers(p.d)
    n, e = _counts(model, rng)
    now, then = (cd.poisson_posterior(model, counts, e) for counts in (n, n + (np.arange(p.d) == i)))
    rising(now.error + then.error, 1)  # or the relation would hold of any numbers
    mean = cd.Estimate(now.mean[i], now.error * now.mean[i])
    same(mean, times((n[i] + 1) / e[i], ratio(then, now)), chance(p))


@relation(0.1, only={*FIXED, "Additive", "Blocks", "Hierarchical"}, most_groups=3, refusals=DATA)
def counts_by_two_routes(p, rng):
    """The family's own route, and Panjer's recursion."""
    model = p.model()
    n, e = _counts(model, rng)
    own, general = (
        cd.poisson_posterior(model, n, e),
        recursion.moments(Problem(model.latent(), p.a, n, e, ())),
    )
    for x, y in zip(own.mean, general.mean, strict=True):
        same(cd.Estimate(x, own.error * x), cd.Estimate(y, (general.error + 1e-12) * y))


@relation(0.03, only={*FIXED, *CURVES, "Blocks", "FromJumps"}, most_groups=3, refusals=DATA)
def survival_is_a_ratio_of_evidences(p, rng):
    """To outlive an interval is to be one more subject who is censored at its end."""
    model, group = p.model(a=between(0.01, 100, place(rng)), rate=1.0), np.arange(3 * p.d) % p.d
    time, event, edges = rng.uniform(0, 2, len(group)), rng.random(len(group)) < 0.6, [0, 0.7, 2]
    now = cd.survival_posterior(model, time, event, group, edges)
    then = cd.survival_posterior(model, np.r_[time, 2], np.r_[event, False], np.r_[group, 0], edges)
    same(cd.Estimate(now.survival[0, -1], now.error * now.survival[0, -1]), ratio(then, now), chance(p))


@relation(0.01, but={"FromJumps", "Clayton, d > 2"}, most_groups=2, refusals=DATA)
def shares_sum_to_one(p, rng):
    """Each share is a ratio of evidences, and those ratios, which nothing has normalised, sum to 1."""
    model, table = p.model(a=between(0.1, 100, place(rng))), np.zeros((p.d, 3), int)
    table[:, :2] = rng.integers(1, 6, (p.d, 2))
    if cd.correlation(model) == 0:
        table[0, 1] = table[1:, 0] = 0
    elif p.family not in ("Additive", "Compound"):
        table[:, 1] = 0  # which spares a fit
    now, ratios = cd.species_posterior(model, table), []
    for j, own in enumerate([*now.share[0, :2], now.unseen[0]]):
        if own > 0:
            more = table.copy()
            more[0, j] += 1
            ratios.append(ratio(cd.species_posterior(model, more), now))
            same(cd.Estimate(own, now.error), ratios[-1], chance(p))
    same(1, cd.Estimate(sum(ratios), sum(r.error for r in ratios)), chance(p))


@relation(0.02, only={*FIXED, *CURVES, "Blocks"}, most_groups=2, refusals=f"{DATA}|would need")
def forecast_one_step(p, rng):
    """One more observation is new to its group with the chance that the exact shares give."""
    model, table = p.model(a=between(0.1, 100, place(rng))), np.diag(rng.integers(1, 6, 2))
    if cd.correlation(model) == 1:
        table += 1
    now = cd.species_posterior(model, table)
    ahead = now.forecast(1)
    exact = np.count_nonzero(table[0]) + now.unseen[0] + now.share[0] @ (table[0] == 0)
    same(cd.Estimate(exact, 2 * now.error), cd.Estimate(ahead.richness[0], ahead.error + 1e-3), CHANCE)


@relation(0.002, only={"Additive", "Compound", "Hierarchical"}, most_groups=2, refusals=f"{DATA}|would need")
def mixture_of_two(p, rng):
    """Two equal points share a cluster as often as the evidences of a tie and of their values say."""
    model = p.model(a=between(1, 30, place(rng)))
    tie = math.exp(cd.species_posterior(model, [[2], [0]]).log_evidence)
    together = tie * stats.t.pdf(0, 3, scale=0.5**0.5) / stats.t.pdf(0, 2)  # the second point's densities
    both = pandas.Categorical([0, 0], [0, 1])
    found = cd.mixture_posterior(model, [0, 0], both, base=cd.NormalInverseWishart(0, 1, 2, 1))
    same(together / (together + 1 - tie), cd.Estimate(found.similarity[0, 1], found.error), CHANCE)


@relation(0.003, only={"Additive", "Compound", "Hierarchical"}, most_groups=3)
def fit_ignores_the_order(p, rng):
    """In another order, the groups meet other random numbers."""
    n, e = rng.poisson(10 ** rng.uniform(0, 2, p.d)) + 1, 10 ** rng.uniform(-1, 1, p.d)
    one, other = (cd.fit_counts(n[::k], e[::k], type(p.model()), definition="talk") for k in (1, -1))
    same(one.index.mean, other.index.mean, CHANCE)
    same(one.log_evidence, other.log_evidence, CHANCE)
