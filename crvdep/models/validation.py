"""Checking a user's model against itself. Each hook is a route to the same measure, so any two must agree.

tail_of_sum      has the moments ∫ (s/d) ρ = M₁ and ∫ (s/d)² ρ = M₂ − (1 − 1/d)(M₂ − M₁₁)
companions       give the same integrals over the jumps of a pair, whichever of the two leads
the drawn jumps  have the M₂, the cross moments and the tail that the formulas claim
draw_masses      has mean t·M₁ and variance t·M₂, and the groups' average has the variance that M₁₁ implies
latent           has M₁, M₂, the cross moments, and the Laplace exponent of the sum
"""

import contextlib
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np

from ..core.arrays import Array, Integers
from ..marginals.base import Marginal
from ..marginals.table import BULK, LARGE
from ..numerics.laws import REPLICATES, sobol
from ..numerics.quadrature import gauss_panels
from .jump_series import JumpSeries

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

MOST_POSTERIOR_GROUPS = 100
_CONTRADICTION = 1e-6  # of M₂: formulas further apart than this are a mistake, and nearer ones an error
_LATENT_CONTRADICTION = 1e-4  # a latent value is tried on a coarse rule
_CAUTION = 4  # a moment shows only the net error of a tail, so several times as much is claimed
_FEW_GROUPS = 20  # with more, some groups stand for all, and formulas are not compared with draws
_TAIL_SIZES = (0.31, 0.97, 2.9)  # in typical jumps; not round, since a tail may step at a round size
#: Rows for each group, and the standard errors and share of M₂ that are forgiven. The first stage clears a
#: sound model. The second only confirms a suspicion, and asks for more since thousands of gaps are tried.
_STAGES = ((2**9, 4, 2e-3), (2**12, 7, 1e-3))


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
    def off_diagonal(self, cut: float) -> float | None: ...
    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None: ...
    def latent(self) -> "Latent": ...
    def series(self) -> JumpSeries: ...
    def _mean_cross_moment(self) -> float: ...
    def _moment_of_sum(self, p: int, least: float, atol: float) -> float: ...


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
        if model.series().companions:
            _require_consistent_leaders(model)
        if model.d <= _FEW_GROUPS:
            _require_true_jumps(model)
    if model.d <= _FEW_GROUPS or not model.sampled:
        _require_true_masses(model)
    if not model.latent().sampled and model.d <= MOST_POSTERIOR_GROUPS:
        _require_true_latent(model)
    return _CAUTION * misfit


def _some_groups(d: int) -> list[int]:
    return list(range(d)) if d <= _FEW_GROUPS else [0, 1, 2, d // 2, d - 2, d - 1]


def _claim(model: Hooks, *groups: int) -> tuple[str, str, float]:
    """The hook that gives ∫ Πvᵢ ρ over one or two groups, the name of that moment, and its value."""
    quantity = f"the moment of the groups {list(groups)}"
    if len(set(groups)) == 2:
        return "cross_moment", quantity, model.cross_moment(*groups)
    return "marginal", quantity, model.marginal.m1 if len(groups) == 1 else model.marginal.m2


def _compare(model: Hooks, hooks: str, quantity: str, one: float, other: float, allowed: float) -> float:
    """The gap between two values of a quantity, if it is allowed."""
    if not abs(one - other) <= allowed:
        raise ValueError(
            f"{hooks} of {type(model).__name__} describe different measures: {quantity} is {one:.7g} by one "
            f"and {other:.7g} by the other"
        )
    return abs(one - other)


# Formulas against formulas


def _rounding_noise(model: Hooks) -> float:
    """The relative noise in the tail: over so short a range, a smooth function has no fourth difference."""
    starts = model.marginal.table.landmarks[BULK - 1 : LARGE] + 0.0123  # a landmark may be at a kink
    sizes = np.exp(starts[:, None] + 1e-5 * np.arange(12))
    tails = model.tail_of_sum(sizes.ravel()).reshape(sizes.shape)
    if not np.isfinite(tails).all():
        raise ValueError(f"tail_of_sum of {type(model).__name__} must be finite, got {tails.max()}")
    noise = np.abs(np.diff(tails, 4)).max(axis=1) / (8 * tails.max(axis=1) + 1e-300)
    return float(np.median(noise)) if len(noise) else 0.0


def _formula_misfit(model: Hooks) -> float:
    """The largest relative miss between two formulas for the same quantity."""
    d, table = model.d, model.marginal.table
    m1, m2 = model.marginal.m1, model.marginal.m2
    spread = model.spread()
    allowed = max(_CONTRADICTION, 10 * model.tolerance)
    noise = max(_rounding_noise(model), model.tolerance / 10)
    smallest = math.exp(table.landmarks[0])

    unit = d**2 * m2
    by_spread = unit - d * (d - 1) * spread
    by_tail = model._moment_of_sum(2, smallest, noise * unit)
    quantity = "the second moment of the summed jump"
    gap = _compare(model, "tail_of_sum and cross_moment", quantity, by_tail, by_spread, allowed * unit)
    misses = [gap / by_spread + noise]

    # Small jumps carry much of the mean, and there the tail may have few digits. So they are left out.
    least = math.sqrt(model.tolerance) * m2 / m1
    left_out = d * math.exp(table.log_moment_below(1, np.log(least)))
    mean_noise = (noise + d * math.sqrt(model.tolerance)) * d * m1
    by_tail = model._moment_of_sum(1, least, mean_noise / 10)
    by_marginal = np.clip(by_tail, d * m1 - left_out - mean_noise, d * m1 + mean_noise)
    quantity = "the mean of the summed jump"
    gap = _compare(model, "tail_of_sum and marginal", quantity, by_tail, by_marginal, 100 * allowed * d * m1)
    misses.append(gap / (d * m1))

    # To move all the jumps to the diagonal costs (d − 1)(M₂ − M₁₁).
    spreads = {}
    if (cost := model.off_diagonal(smallest)) is not None:
        spreads["off_diagonal"] = cost / (d - 1)
    if d <= _FEW_GROUPS:
        spreads["cross_moment"] = m2 - model._mean_cross_moment()
    for hook, implied in spreads.items():
        misses.append(_compare(model, f"{hook} and spread", "M₂ − M₁₁", implied, spread, allowed * m2) / m2)
    return max(misses)


# Draws against formulas, and against other draws


def _first_gap(routes: Callable[[int, int], tuple[Array, Array]]) -> tuple[Integers, float, float] | None:
    """A place where two routes differ by more than sampling noise, and their values there.

    `routes(rows, seed)` gives the same array of numbers in two ways, in units of M₂.
    """
    suspect = np.True_
    for rows, standard_errors, forgiven in _STAGES:
        one, other = np.stack([routes(rows, seed) for seed in range(REPLICATES)], axis=1)
        noise = standard_errors * np.std(one - other, axis=0) / math.sqrt(REPLICATES)
        one, other = one.mean(axis=0), other.mean(axis=0)
        suspect = suspect & (np.abs(one - other) > noise + forgiven)
        if not suspect.any():
            return None
    return np.argwhere(suspect)[0], one[suspect][0], other[suspect][0]


def _pair_integrals(model: Hooks, leaders: list[int], partners: list[int], rows: int, seed: int) -> Array:
    """∫ min(x, y)² f ρ / M₂ for the leader's jump x and its partner's y; shape (leader, f, partner).

    The partner must find the same when it leads, but for the sign of the last.
    """
    series = model.series()
    u = sobol(rows, model.d + 1, seed)
    log_x, masses = series.leading_sizes(u[:, 0], 0.0)
    x = np.exp(log_x)
    marks = np.random.default_rng(0).random(model.d)  # to tell which other groups have the jump too
    integrals = []
    for leader in leaders:
        jumps = np.exp(series.led_by(log_x, leader, u[:, 1:]))
        y = jumps.T[partners]
        weights = masses * np.minimum(x, y) ** 2 / rows / model.marginal.m2
        integrands = 1, jumps @ marks / jumps.sum(axis=1), x / (x + y) - 1 / 2
        integrals.append([np.sum(weights * f, axis=1) for f in integrands])
    return np.array(integrals)


def _require_consistent_leaders(model: Hooks) -> None:
    groups = _some_groups(model.d)
    if model.d > _FEW_GROUPS:  # also those with which the first shares most
        shared = _pair_integrals(model, [0], list(range(model.d)), 256, 0)[0, 0]
        groups += shared.argsort()[-4:].tolist()
    halvings = min(model.d // 50, 4)  # long rows are dear

    def routes(rows: int, seed: int) -> tuple[Array, Array]:
        first_leads = _pair_integrals(model, groups, groups, rows // 2**halvings, seed)
        second_leads = first_leads.T.copy()
        second_leads[:, -1] *= 0 if model.symmetric else -1
        return first_leads, second_leads

    if gap := _first_gap(routes):
        (i, _, j), one, other = gap
        claim = ", or it says that it is symmetric and is not" if model.symmetric else ""
        raise ValueError(
            f"the companions of {type(model).__name__} do not keep the marginal, or contradict one another"
            f"{claim}: an integral over the jumps that groups {groups[i]} and {groups[j]} share is "
            f"{one:.3f} when the first leads and {other:.3f} when the second does. Both must describe the "
            "same jumps"
        )


def _require_claims(
    model: Hooks,
    claims: list[tuple[str, str, float]],
    source: str,
    draw: Callable[[int, int], Array],
    unit: float,
) -> None:
    """A claim is a hook, a quantity and its value. `draw(rows, seed)` estimates them from the source."""
    hooks, quantities, values = zip(*claims, strict=True)
    claimed = np.array(values) / unit
    if gap := _first_gap(lambda rows, seed: (claimed, draw(rows, seed)[: len(claims)] / unit)):
        (k,), one, other = gap
        _compare(model, f"{hooks[k]} and {source}", quantities[k], one * unit, other * unit, 0)


def _require_true_jumps(model: Hooks) -> None:
    d, m2 = model.d, model.marginal.m2
    x = m2 / model.marginal.m1 * np.array(_TAIL_SIZES)
    claims = [_claim(model, i, i) for i in range(d)]
    if not model.sampled:
        claims += [_claim(model, *pair) for pair in itertools.combinations(range(d), 2)]
        for size, tail in zip(x, model.tail_of_sum(d * x), strict=True):
            claims.append(("tail_of_sum", f"U₊({d * size:.3g})·{size**2:.3g}", size**2 * tail))

    def draw(rows: int, seed: int) -> Array:
        cloud = model.series().cloud(rows * 2 ** math.ceil(math.log2(d)), seed=seed)
        gram = cloud.gram()
        return np.r_[gram.diagonal(), gram[np.triu_indices(d, 1)], x**2 * cloud.sum_tail(d * x)]

    _require_claims(model, claims, "the drawn jumps", draw, m2)


def _require_true_masses(model: Hooks) -> None:
    m1, m2 = model.marginal.m1, model.marginal.m2
    rng = np.random.default_rng(0)
    t = 4 * m2 / m1**2  # enough jumps for a sample variance to be steady
    if model.draw_masses(t, 0, rng) is None:
        return
    claims = [
        ("marginal", "the standardised mean", 0.0),
        ("marginal", "the standardised variance", 1.0),
        ("spread", "the variance of the groups' average", 1 - (1 - 1 / model.d) * model.spread() / m2),
    ]

    def draw(rows: int, _: int) -> Array:
        masses = np.asarray(model.draw_masses(t, 1 + 2 * rows // model.d, rng))
        z = (masses - t * m1) / math.sqrt(t * m2)
        return np.array([z.mean(), np.mean(z**2), np.mean(z.mean(axis=1) ** 2)])

    _require_claims(model, claims, "draw_masses", draw, 1)


# The latent value against the rest


def _require_true_latent(model: Hooks) -> None:
    from ..posterior.latent.nodes import UNEXPOSED, Needs
    from ..posterior.latent.patterns import Patterns

    d, m2 = model.d, model.marginal.m2
    u = model.marginal.m1 / m2  # the exposure at which a typical jump brings one event
    jumps = model.latent().jumps(Needs(d, UNEXPOSED, math.log(10 * u), most=3, order=8))

    for order, unit in (1, model.marginal.m1), (2, m2):
        factors = list(itertools.combinations_with_replacement(_some_groups(d), order))
        events = np.eye(d, dtype=int)[np.array(factors)].sum(axis=1)
        rates = np.exp(jumps.rates(np.full(d, UNEXPOSED), Patterns(events)).logs - order * UNEXPOSED)
        for groups, moment in zip(factors, rates * events.max(axis=1), strict=True):  # a rate has 1/q! in it
            hook, quantity, claim = _claim(model, *groups)
            allowed = _LATENT_CONTRADICTION * unit + 3 * getattr(claim, "error", 0)
            _compare(model, f"latent and {hook}", quantity, moment, claim, allowed)

    # 2ψ(u) − ψ(2u) = ∫ (1 − e^(−us))² ρ owes little to the small jumps. By parts, it follows from the tail.
    concavity = float(jumps.unseen(np.log(np.tile([u, 2 * u], (d, 1))))[0] @ [2, -1])
    log_load, weights = gauss_panels(np.linspace(-12, 4, 130), 6)
    load = np.exp(log_load)
    kernel = -2 * weights * load * np.exp(-load) * np.expm1(-load)
    claim = float(kernel @ model.tail_of_sum(load / u))
    quantity = "a Laplace integral of the summed jump"
    _compare(model, "latent and the jumps", quantity, concavity, claim, 0.02 * claim)  # the tail may step
