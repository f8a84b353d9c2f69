"""Checking a user's model against itself. Each hook is a route to the same measure, so any two must agree.

tail_of_sum      has the moments ∫ (s/d) ρ = M₁ and ∫ (s/d)² ρ = M₂ − (1 − 1/d)(M₂ − M₁₁)
companions       give the same integrals over the jumps of a pair, whichever of the two leads
the drawn jumps  have the M₂, the cross moments and the tail that the formulas claim
draw_masses      has mean t·M₁ and variance t·M₂
latent           has the Laplace exponents of the marginal and of the sum, and the cross moments
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

import numpy as np

from ..core.arrays import Array, Integers
from ..core.estimate import Estimate, average
from ..marginals.base import Marginal
from ..marginals.table import BULK, LARGE
from ..numerics.laws import REPLICATES, sobol
from ..numerics.quadrature import gauss_panels, graded, integrate
from .jump_series import JumpSeries

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

MOST_POSTERIOR_GROUPS = 100
_CONTRADICTION = 1e-6  # of M₂: formulas further apart than this are a mistake, and nearer ones an error
_LATENT_CONTRADICTION = 100 * _CONTRADICTION  # a latent value is tried on a coarse rule
_CAUTION = 4  # a moment shows only the net error of a tail, so several times as much is claimed
_FEW_GROUPS = 20  # with more, some leaders stand for all, and formulas are not compared with draws
_TAIL_SIZES = (0.31, 0.97, 2.9)  # in typical jumps; not round, since a tail may step at a round size
_PAIR_INTEGRALS = 6  # as many as `_pair_integrals` takes
_ANTISYMMETRIC = _PAIR_INTEGRALS - 1  # the one among them that changes sign with the leader


class Hooks(Protocol):
    """What is examined of a `Model`, where each of these is documented."""

    tolerance: ClassVar[float]
    symmetric: ClassVar[bool]
    _tested: ClassVar[bool]

    @property
    def d(self) -> int: ...
    @property
    def marginal(self) -> Marginal: ...
    @property
    def sampled(self) -> bool: ...
    def tail_of_sum(self, s: Array) -> Array: ...
    def cross_moment(self, i: int, j: int) -> float: ...
    def spread(self) -> float: ...
    def mean_jumps(self) -> tuple[Array, Array] | None: ...
    def off_diagonal(self, cut: float) -> float | None: ...
    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None: ...
    def latent(self) -> "Latent": ...
    def series(self) -> JumpSeries: ...


def formula_error(model: Hooks) -> float:
    """The relative error that a model's own formulas show. A contradiction raises `ValueError`."""
    if model._tested:
        return 0.0
    cache = vars(model)
    if "_formula_error" not in cache:
        cache["_formula_error"] = 0.0  # a hook may call a function that asks for it
        try:
            error = _examine(model)
        finally:
            del cache["_formula_error"]
        cache["_formula_error"] = error
    return cache["_formula_error"]


def _examine(model: Hooks) -> float:
    misfit = 0.0 if model.sampled else _formula_misfit(model)
    with contextlib.suppress(NotImplementedError):  # formulas alone, with no draws, give the index
        if model.series().companions is not None:
            _require_consistent_leaders(model)
        if model.d <= _FEW_GROUPS:
            _require_formulas_to_fit_draws(model)
    _require_true_masses(model)
    if not model.latent().sampled and model.d <= MOST_POSTERIOR_GROUPS:
        _require_true_latent(model)
    return _CAUTION * misfit


def _conflict(model: Hooks, hooks: str, quantity: str, one: float, other: float) -> ValueError:
    return ValueError(
        f"{hooks} of {type(model).__name__} describe different measures: {quantity} is {one:.7g} by one and "
        f"{other:.7g} by the other"
    )


# Formulas against formulas


def _formula_misfit(model: Hooks) -> float:
    """The largest relative miss between two formulas for the same quantity."""
    allowed = max(_CONTRADICTION, 10 * model.tolerance)
    spread = model.spread()
    noise = max(_rounding_noise(model), model.tolerance / 10)
    return max(
        _second_moment_miss(model, spread, noise, allowed),
        _mean_miss(model, noise, 100 * allowed),
        *_spread_misses(model, spread, allowed),
    )


def _rounding_noise(model: Hooks) -> float:
    """The relative noise in the tail: over so short a range, a smooth function has no fourth difference."""
    starts = (
        model.marginal.table.landmarks[BULK - 1 : LARGE, None] + 0.0123
    )  # off the landmarks, where a kink may be
    sizes = np.exp(starts + 1e-5 * np.arange(12))
    tails = model.tail_of_sum(sizes.ravel()).reshape(sizes.shape)
    noise = np.abs(np.diff(tails, 4)).max(axis=1) / (8 * tails.max(axis=1) + 1e-300)
    if not np.isfinite(noise).all():
        raise ValueError(f"tail_of_sum of {type(model).__name__} must be finite, got {np.max(tails)}")
    return float(np.median(noise)) if len(noise) else 0.0


def _mean_jump_moment(model: Hooks, p: int, log_low: float, noise: float) -> float:
    """∫ (s/d)ᵖ ρ over the jumps whose mean coordinate is above a size, to a relative `noise`."""
    atoms = model.mean_jumps()
    if atoms is not None:
        sizes, masses = atoms
        return float(masses @ np.where(sizes > math.exp(log_low), sizes**p, 0))

    def integrand(log_x: Array) -> Array:
        return np.exp(p * log_x) * model.tail_of_sum(model.d * np.exp(log_x))

    table = model.marginal.table
    marks = table.landmarks
    edges = np.r_[log_low + graded(1, 16), marks[:1] - math.log(model.d), marks].clip(log_low, marks[-1])
    boundary_term = integrand(np.array([log_low]))[0]  # from integration by parts
    return p * integrate(integrand, edges, rtol=0, atol=noise * table.moments[p]) + boundary_term


def _second_moment_miss(model: Hooks, spread: float, noise: float, allowed: float) -> float:
    d = model.d
    m2 = model.marginal.m2
    by_spread = m2 - (1 - 1 / d) * spread
    by_tail = _mean_jump_moment(model, 2, model.marginal.table.landmarks[0] - math.log(d), noise)
    if not abs(by_tail - by_spread) <= allowed * m2:
        quantity = "the second moment of the summed jump"
        raise _conflict(model, "tail_of_sum and cross_moment", quantity, d * d * by_tail, d * d * by_spread)
    return abs(by_tail - by_spread) / by_spread + noise


def _mean_miss(model: Hooks, noise: float, allowed: float) -> float:
    d = model.d
    m1, m2 = model.marginal.m1, model.marginal.m2
    # Small jumps carry much of the mean, and there the tail may have few digits. So they are left out.
    log_low = math.log(math.sqrt(model.tolerance) * m2 / m1 / d)
    most_left_out = math.exp(model.marginal.table.log_moment_below(1, np.array(log_low + math.log(d))))
    noise += model.tolerance * m2 / m1 / math.exp(log_low)
    by_tail = _mean_jump_moment(model, 1, log_low, noise / 10)
    miss = max(by_tail - m1, m1 - most_left_out - by_tail) / m1 - noise
    if miss > allowed:
        raise _conflict(model, "tail_of_sum and marginal", "the mean of the summed jump", d * by_tail, d * m1)
    return miss


def _spread_misses(model: Hooks, spread: float, allowed: float) -> Iterator[float]:
    """To move all the jumps to the diagonal costs (d − 1)(M₂ − M₁₁), and two more hooks give that cost."""
    d = model.d
    m2 = model.marginal.m2
    costs = {"off_diagonal": model.off_diagonal(math.exp(model.marginal.table.landmarks[0]))}
    if d <= _FEW_GROUPS:
        cross = [model.cross_moment(i, j) for i, j in itertools.combinations(range(d), 2)]
        costs["cross_moment"] = (d - 1) * (m2 - float(np.mean(cross)))
    for hook, cost in costs.items():
        if cost is None:
            continue
        implied = cost / (d - 1)
        miss = abs(implied - spread) / m2
        if not miss <= allowed:
            raise _conflict(model, f"{hook} and spread", "M₂ − M₁₁", implied, spread)
        yield miss


# Draws against formulas, and against other draws


class _Stage(NamedTuple):
    """The size of a sample for each group, and the gap that it forgives."""

    rows: int
    standard_errors: float
    share_of_m2: float


_STAGES = (
    _Stage(2**9, 4, 2e-3),  # enough to clear a sound model
    _Stage(2**12, 7, 1e-3),  # only to confirm a suspicion; thousands of gaps are tried, so it asks for more
)

#: A position in an array of compared numbers.
_Place = tuple[int, ...]
#: From a number of rows, two routes to the same numbers for each replicate, in units of M₂. If it is given a
#: suspect place, only that entry need be right.
_Routes = Callable[[int, _Place | None], Iterator[tuple[Array, Array]]]


class _Gap(NamedTuple):
    place: _Place
    one: float
    other: float


def _significant_gap(routes: _Routes) -> _Gap | None:
    """The widest gap between two routes, if sampling noise does not explain it."""
    suspect = None
    for stage in _STAGES:
        replicates = np.array(list(routes(stage.rows, suspect)))
        one, other = replicates[:, 0], replicates[:, 1]
        gaps = one - other
        noise = stage.standard_errors * gaps.std(axis=0) / math.sqrt(len(gaps))
        excess = np.abs(gaps.mean(axis=0)) - noise - stage.share_of_m2
        if suspect is None:
            suspect = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        if excess[suspect] <= 0:
            return None
        gap = _Gap(suspect, one.mean(axis=0)[suspect], other.mean(axis=0)[suspect])
    return gap


def _pair_integrals(model: Hooks, leaders: Sequence[int], rows: int, seed: int) -> Iterator[Array]:
    """For each leader, ∫ min(x, y)² f ρ / M₂ for several f, with a column for each partner.

    The leader's jump is x and the partner's y. The partner must find the same when it leads, but for the
    sign of the last.
    """
    series = model.series()
    m2 = model.marginal.m2
    typical_size = m2 / model.marginal.m1
    u = sobol(rows, model.d + 1, seed)
    log_x, masses = series.leading_sizes(u[:, 0], 0.0)
    marks = np.random.default_rng(0).random(model.d)  # to tell which other groups have the jump too
    for leader in leaders:
        jumps = np.exp(series.led_by(log_x, leader, u[:, 1:]))
        total = jumps.sum(axis=1) + 1e-300
        mean_mark = jumps @ marks / total
        row, partner = np.nonzero(jumps)
        x, y = jumps[row, leader], jumps[row, partner]
        least = np.minimum(x, y)
        weights = masses[row] * least**2 / rows / m2
        integrands = (
            1,
            least / (x + y),  # how evenly the pair splits its part
            (x + y) / total[row],  # the pair's part of the whole
            mean_mark[row],
            least / (least + typical_size),
            (x - y) / (x + y),
        )
        yield np.array([np.bincount(partner, weights * f, model.d) for f in integrands])


def _leaders_to_try(model: Hooks) -> Integers:
    """All the groups; or of many, three and those with which they share most."""
    if model.d <= _FEW_GROUPS:
        return np.arange(model.d)
    some = [0, model.d // 2, model.d - 1]
    closest = [np.argsort(integrals[0])[-3:] for integrals in _pair_integrals(model, some, 256, 0)]
    return np.union1d(some, closest)


def _require_consistent_leaders(model: Hooks) -> None:
    leaders = _leaders_to_try(model)
    # Long rows are dear, so many groups get fewer of them, by a power of two as Sobol' points need.
    fewer = min(2 ** int(math.log2(max(model.d / _FEW_GROUPS, 1))), 16)

    def routes(rows: int, suspect: _Place | None) -> Iterator[tuple[Array, Array]]:
        asked = list(range(len(leaders))) if suspect is None else [suspect[0], suspect[2]]
        for seed in range(REPLICATES):
            integrals = _pair_integrals(model, leaders[asked].tolist(), rows // fewer, seed)
            first_leads = np.zeros((len(leaders), _PAIR_INTEGRALS, len(leaders)))
            first_leads[asked] = [by_partner[:, leaders] for by_partner in integrals]
            second_leads = first_leads.transpose(2, 1, 0).copy()
            second_leads[:, _ANTISYMMETRIC] *= 0 if model.symmetric else -1
            yield first_leads, second_leads

    gap = _significant_gap(routes)
    if gap is None:
        return
    i, integral, j = gap.place
    name = type(model).__name__
    pair = f"groups {leaders[i]} and {leaders[j]}"
    if model.symmetric and integral == _ANTISYMMETRIC:
        raise ValueError(f"{name} says that it is symmetric, but its companions do not let {pair} swap")
    raise ValueError(
        f"the companions of {name} do not keep the marginal, or contradict one another: an integral over "
        f"the jumps that {pair} share is {gap.one:.3f} when the first leads and {gap.other:.3f} when the "
        "second does. Both must describe the same jumps"
    )


def _require_formulas_to_fit_draws(model: Hooks) -> None:
    d = model.d
    m2 = model.marginal.m2
    sizes = m2 / model.marginal.m1 * np.array(_TAIL_SIZES)
    claims = {("marginal", f"M₂ of group {i}"): m2 for i in range(d)}
    if not model.sampled:
        for pair in itertools.combinations(range(d), 2):
            claims["cross_moment", f"∫ vᵢvⱼ ρ for groups {pair}"] = model.cross_moment(*pair)
        for x, tail in zip(sizes, sizes**2 * model.tail_of_sum(d * sizes), strict=True):
            claims["tail_of_sum", f"U₊({d * x:.3g})·{x * x:.3g}"] = tail
    claimed = np.array(list(claims.values()))

    def routes(rows: int, suspect: _Place | None) -> Iterator[tuple[Array, Array]]:
        for cloud in model.series().replicates(rows * 2 ** math.ceil(math.log2(d))):
            gram = cloud.gram()
            drawn = np.r_[gram.diagonal(), gram[np.triu_indices(d, 1)], sizes**2 * cloud.sum_tail(d * sizes)]
            yield claimed / m2, drawn[: len(claims)] / m2

    gap = _significant_gap(routes)
    if gap is not None:
        hook, quantity = list(claims)[gap.place[0]]
        raise _conflict(model, f"{hook} and the drawn jumps", quantity, gap.one * m2, gap.other * m2)


def _require_true_masses(model: Hooks) -> None:
    """The mean and the variance of a mass, and the variance of the groups' average."""
    m1, m2 = model.marginal.m1, model.marginal.m2
    rng = np.random.default_rng(0)
    t = 4 * m2 / m1**2  # enough jumps for a sample variance to be steady
    if model.draw_masses(t, 0, rng) is None:
        return
    claims = {"the standardised mean": 0.0, "the standardised variance": 1.0}
    if model.d <= _FEW_GROUPS or not model.sampled:
        variance = 1 - (1 - 1 / model.d) * model.spread() / m2
        claims["the standardised variance of the groups' average"] = variance
    claimed = np.array(list(claims.values()))

    def routes(rows: int, suspect: _Place | None) -> Iterator[tuple[Array, Array]]:
        for _ in range(REPLICATES):
            masses = np.asarray(model.draw_masses(t, 1 + 2 * rows // model.d, rng))
            z = (masses - t * m1) / math.sqrt(t * m2)
            drawn = np.array([z.mean(), np.mean(z**2), np.mean(z.mean(axis=1) ** 2)])
            yield claimed, drawn[: len(claims)]

    gap = _significant_gap(routes)
    if gap is not None:
        raise _conflict(model, "the jumps and draw_masses", list(claims)[gap.place[0]], gap.one, gap.other)


# The latent value against the rest


def _require_true_latent(model: Hooks) -> None:
    """The Laplace exponents of single groups and of the sum, and the cross moments."""
    from ..posterior.latent.nodes import UNEXPOSED, Needs
    from ..posterior.latent.patterns import Patterns

    d = model.d
    m2 = model.marginal.m2
    u = model.marginal.m1 / m2  # the exposure at which a typical jump brings one event
    groups = list(range(d)) if d <= _FEW_GROUPS else [0, 1, d // 2, d - 1]
    pairs = list(itertools.combinations(groups, 2))
    units = np.eye(d, dtype=int)
    one_event_each = np.array([units[i] + units[j] for i, j in pairs])
    jumps = model.latent().jumps(Needs(d, UNEXPOSED, math.log(10 * u), most=3, order=8))

    for exposure in (u, 10 * u):
        (claim,), _ = model.marginal.laplace(np.log([exposure]))
        for i in groups:
            psi = jumps.unseen(np.where(units[i], math.log(exposure), UNEXPOSED))[0]
            if not abs(psi - claim) <= _LATENT_CONTRADICTION * claim:
                quantity = f"the Laplace exponent of group {i}"
                raise _conflict(model, "latent and marginal", quantity, float(psi), claim)

    cross_moments = np.exp(jumps.rates(np.full(d, UNEXPOSED), Patterns(one_event_each)).logs - 2 * UNEXPOSED)
    for pair, cross in zip(pairs, cross_moments, strict=True):
        claim = model.cross_moment(*pair)
        if not abs(cross - claim) <= _LATENT_CONTRADICTION * m2 + 3 * getattr(claim, "error", 0):
            raise _conflict(model, "latent and cross_moment", f"∫ vᵢvⱼ ρ for groups {pair}", cross, claim)

    concavity = jumps.unseen(np.log(np.tile([u, 2 * u], (d, 1))))[0] @ [2, -1]
    claim = _concavity_of_jumps(model, u)
    error = claim.error if model.sampled else 0.01 * concavity  # the tail may have steps
    if not abs(concavity - claim) <= 2 * error + 10 * _LATENT_CONTRADICTION * concavity:
        quantity = "a Laplace integral of the summed jump"
        raise _conflict(model, "latent and the jumps", quantity, float(concavity), claim)


def _concavity_of_jumps(model: Hooks, u: float) -> Estimate:
    """2ψ(u) − ψ(2u) = ∫ (1 − e^(−us))² ρ for the summed jump s. It owes little to the small jumps."""
    if model.sampled:
        clouds = model.series().replicates(2**13)
        return average([Estimate(masses @ np.expm1(-u * jumps.sum(axis=1)) ** 2) for jumps, masses in clouds])
    log_load, weights = gauss_panels(np.linspace(-20, 4, 200), 6)
    load = np.exp(log_load)
    kernel = -2 * weights * load * np.exp(-load) * np.expm1(-load)  # by parts, in the load us
    return Estimate(float(kernel @ model.tail_of_sum(load / u)))
