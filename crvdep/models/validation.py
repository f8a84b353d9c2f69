"""Checking a user's model against itself. Each hook is a route to the same measure, so any two must agree."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.arrays import Array
from ..core.estimate import Estimate, average
from ..marginals.counts import Counts
from ..numerics.laws import REPLICATES, sobol
from ..numerics.logarithms import log
from ..numerics.quadrature import gauss_panels, graded, integrate

if TYPE_CHECKING:
    from .base import Model

MOST_POSTERIOR_GROUPS = 100
_CONTRADICTION = 1e-6  # of M₂: formulas further apart than this are a mistake, and nearer ones an error
_CAUTION = 4  # a moment shows only the net error of a tail, so several times as much is claimed
#: Rows of a sample for each group, and the standard errors and the share of M₂ that a gap may have. The large
#: sample is drawn only to confirm a suspicion, and thousands of gaps are tried, so it asks for more proof.
_STAGES = (2**9, 4, 2e-3), (2**12, 7, 1e-3)
_FEW_GROUPS = 20  # with more, some leaders stand for all, and formulas are not compared with draws


def formula_error(model: "Model") -> float:
    """The relative error that a model's own formulas show. A contradiction raises `ValueError`."""
    if model._tested:
        return 0.0
    if "_formula_error" not in vars(model):
        vars(model)["_formula_error"] = 0.0  # a hook may call a function that asks for it
        try:
            found = _examine(model)
        finally:
            del vars(model)["_formula_error"]
        vars(model)["_formula_error"] = found
    return vars(model)["_formula_error"]


def _examine(model: "Model") -> float:
    misfit = 0.0 if model.sampled else _formula_misfit(model)
    with contextlib.suppress(NotImplementedError):  # formulas alone, with no draws, give the index
        if model.series().companions is not None:
            _require_consistent_leaders(model)
        if model.d <= _FEW_GROUPS:
            _require_formulas_to_fit_draws(model)
    _require_true_masses(model)
    if not model.latent().sampled:
        _require_true_latent(model)
    return _CAUTION * misfit


def _conflict(model: "Model", hooks: str, quantity: str, one: float, other: float) -> ValueError:
    return ValueError(
        f"{hooks} of {type(model).__name__} describe different measures: {quantity} is {one:.7g} by one and "
        f"{other:.7g} by the other"
    )


def _rounding(model: "Model") -> float:
    """The relative noise in the tail: over so short a range, a smooth function has no fourth difference."""
    sizes = np.exp(model.marginal.table.landmarks[4:-4, None] + 0.0123 + 1e-5 * np.arange(12))
    tails = model.tail_of_sum(sizes.ravel()).reshape(sizes.shape)
    noise = np.abs(np.diff(tails, 4)).max(axis=1) / (8 * tails.max(axis=1) + 1e-300)
    if not np.isfinite(noise).all():
        raise ValueError(f"tail_of_sum of {type(model).__name__} must be finite, got {np.max(tails)}")
    return float(np.median(noise)) if len(noise) else 0.0


def _mean_jump_moment(model: "Model", p: int, log_low: float, noise: float) -> float:
    """∫ (s/d)ᵖ ρ over the jumps whose mean coordinate is above a size, to a relative `noise`."""
    if (atoms := model.mean_jumps()) is not None:
        return float(atoms[1] @ np.where(atoms[0] > math.exp(log_low), atoms[0] ** p, 0))

    def integrand(log_x: Array) -> Array:
        return np.exp(p * log_x) * model.tail_of_sum(model.d * np.exp(log_x))

    marks, unit = model.marginal.table.landmarks, model.marginal.table.moments[p]
    edges = np.r_[log_low + graded(1, 16), marks[:1] - math.log(model.d), marks].clip(log_low, marks[-1])
    return p * integrate(integrand, edges, rtol=0, atol=noise * unit) + integrand(np.array([log_low]))[0]


def _formula_misfit(model: "Model") -> float:
    """The relative miss in the two moments of the summed jump, which the other formulas also give."""
    d, table, m1, m2 = model.d, model.marginal.table, model.marginal.m1, model.marginal.m2
    allowed, spread = max(_CONTRADICTION, 10 * model.tolerance), model.spread()
    second = m2 - (1 - 1 / d) * spread
    noise = max(_rounding(model), model.tolerance / 10)
    found = _mean_jump_moment(model, 2, table.landmarks[0] - math.log(d), noise)
    if not abs(found - second) <= allowed * m2:
        quantity = "the second moment of the summed jump"
        raise _conflict(model, "tail_of_sum and cross_moment", quantity, d * d * found, d * d * second)
    misses = [abs(found - second) / second + noise]

    # Small jumps carry much of the mean, and there the tail may have few digits.
    log_low = math.log(math.sqrt(model.tolerance) * m2 / m1 / d)
    noise += model.tolerance * m2 / m1 / math.exp(log_low)
    found = _mean_jump_moment(model, 1, log_low, noise / 10)
    unseen = math.exp(table.log_moment_below(1, np.array(log_low + math.log(d))))
    misses.append(max(found - m1, m1 - unseen - found) / m1 - noise)
    if misses[-1] > 100 * allowed:
        raise _conflict(model, "tail_of_sum and marginal", "the mean of the summed jump", d * found, d * m1)

    shortcuts = {"off_diagonal": model.off_diagonal(math.exp(table.landmarks[0]))}
    if d <= _FEW_GROUPS:
        cross = [model.cross_moment(i, j) for i, j in itertools.combinations(range(d), 2)]
        shortcuts["cross_moment"] = (d - 1) * (m2 - float(np.mean(cross)))
    for name, across in shortcuts.items():
        if across is not None:
            misses.append(abs(across / (d - 1) - spread) / m2)
            if not misses[-1] <= allowed:
                raise _conflict(model, f"{name} and spread", "M₂ − M₁₁", across / (d - 1), spread)
    return max(misses)


def _proven_gap(sides: Callable[[int, Any], Any]) -> tuple[tuple[Any, ...], float, float] | None:
    """The place and the two values of the widest gap that sampling noise does not explain.

    For each replicate, `sides(rows, suspect)` yields two routes to the same numbers, in units of M₂. If there
    is a suspect place, only that entry counts.
    """
    suspect = None
    for rows, errors, slack in _STAGES:
        both = np.array(list(sides(rows, suspect)))
        gaps = both[:, 0] - both[:, 1]
        excess = np.abs(gaps.mean(axis=0)) - errors * gaps.std(axis=0) / math.sqrt(len(gaps)) - slack
        suspect = place = suspect or np.unravel_index(excess.argmax(), excess.shape)
        if excess[place] <= 0:
            return None
    return place, both[:, 0].mean(axis=0)[place], both[:, 1].mean(axis=0)[place]


def _shared(model: "Model", leaders: Any, rows: int, seed: int) -> Iterator[Array]:
    """For each leader, integrals over the jumps that it shares with each group, shape (6, d).

    The partner must find the same when it leads. The last integrand changes sign with the leader.
    """
    series, u, m2 = model.series(), sobol(rows, model.d + 1, seed), model.marginal.m2
    r, masses = series.table.levels(u[:, 0], 0.0)
    log_x, marks = np.maximum(series.table.log_inverse(r), -1e300), np.random.default_rng(0).random(model.d)
    for leader in leaders:
        v = np.exp(series.led_by(log_x, leader, u[:, 1:]))
        total, who_else = v.sum(axis=1) + 1e-300, v @ marks
        row, group = np.nonzero(v)
        x, y = v[row, leader], v[row, group]
        least, size = np.minimum(x, y), m2 / model.marginal.m1
        shape = (least / (x + y), (x + y) / total[row], (who_else / total)[row], least / (least + size))
        terms = masses[row] * least**2 / rows / m2
        yield np.array([np.bincount(group, terms * f, model.d) for f in (1, *shape, (x - y) / (x + y))])


def _require_consistent_leaders(model: "Model") -> None:
    leaders, thrift = np.arange(model.d), 1
    if model.d > _FEW_GROUPS:
        some, thrift = [0, model.d // 2, model.d - 1], min(2 ** int(math.log2(model.d / _FEW_GROUPS)), 16)
        leaders = np.union1d(some, [np.argsort(own[0])[-3:] for own in _shared(model, some, 256, 0)])

    def sides(rows: int, suspect: Any) -> Any:
        asked = list(suspect[::2] if suspect else range(len(leaders)))
        for seed in range(REPLICATES):
            own = np.zeros((len(leaders), 6, len(leaders)))
            own[asked] = [
                x[:, leaders] for x in _shared(model, leaders[asked].tolist(), rows // thrift, seed)
            ]
            other = own.transpose(2, 1, 0).copy()
            other[:, -1] *= -(not model.symmetric)
            yield own, other

    if (gap := _proven_gap(sides)) is not None:
        (i, test, j), one, other = gap
        name, pair = type(model).__name__, f"groups {leaders[i]} and {leaders[j]}"
        if model.symmetric and test == 5:
            raise ValueError(f"{name} says that it is symmetric, but its companions do not let {pair} swap")
        raise ValueError(
            f"the companions of {name} do not keep the marginal, or contradict one another: an integral over "
            f"the jumps that {pair} share is {one:.3f} when the first leads and {other:.3f} when the second "
            "does. Both must describe the same jumps"
        )


def _require_formulas_to_fit_draws(model: "Model") -> None:
    d, m2, pairs = model.d, model.marginal.m2, list(itertools.combinations(range(model.d), 2))
    claims = {("marginal", f"M₂ of group {i}"): m2 for i in range(d)}
    if not model.sampled:
        claims |= {("cross_moment", f"∫ vᵢvⱼ ρ for groups {p}"): model.cross_moment(*p) for p in pairs}
    sizes = m2 / model.marginal.m1 * np.array([0.31, 0.97, 2.9] * (not model.sampled))
    if len(sizes):
        tails = sizes**2 * model.tail_of_sum(d * sizes)
        claims |= {
            ("tail_of_sum", f"U₊({d * x:.3g})·{x * x:.3g}"): y for x, y in zip(sizes, tails, strict=True)
        }

    def sides(rows: int, _: Any) -> Any:
        for cloud in model.series().replicates(rows * 2 ** math.ceil(math.log2(d))):
            gram = (cloud.points.T * cloud.masses) @ cloud.points
            drawn = np.r_[gram.diagonal(), gram[np.triu_indices(d, 1)], sizes**2 * cloud.sum_tail(d * sizes)]
            yield np.array([list(claims.values()), drawn[: len(claims)]]) / m2

    if (gap := _proven_gap(sides)) is not None:
        (place,), one, other = gap
        hook, quantity = list(claims)[place]
        raise _conflict(model, f"{hook} and the drawn jumps", quantity, one * m2, other * m2)


def _require_true_masses(model: "Model") -> None:
    """The mean and the variance of a mass, and the variance of the groups' average."""
    m1, m2, rng = model.marginal.m1, model.marginal.m2, np.random.default_rng(0)
    t = 4 * m2 / m1**2  # enough jumps for a sample variance to be steady
    if model.draw_masses(t, 0, rng) is None:
        return
    claims = {"the standardised mean": 0.0, "the standardised variance": 1.0}
    if model.d <= _FEW_GROUPS or not model.sampled:
        claims["the standardised variance of the groups' average"] = (
            1 - (1 - 1 / model.d) * model.spread() / m2
        )

    def sides(rows: int, _: Any) -> Any:
        for _ in range(REPLICATES):
            x = (np.asarray(model.draw_masses(t, 1 + 2 * rows // model.d, rng)) - t * m1) / math.sqrt(t * m2)
            yield (
                list(claims.values()),
                [x.mean(), np.mean(x**2), np.mean(x.mean(axis=1) ** 2)][: len(claims)],
            )

    if (gap := _proven_gap(sides)) is not None:
        (place,), one, other = gap
        raise _conflict(model, "the jumps and draw_masses", list(claims)[place], one, other)


def _require_true_latent(model: "Model") -> None:
    """The Laplace exponents of single groups and of the sum, and the cross moments."""
    if model.d > MOST_POSTERIOR_GROUPS:
        return
    d, m2, units = model.d, model.marginal.m2, np.eye(model.d, dtype=int)
    groups = list(range(d)) if d <= _FEW_GROUPS else [0, 1, d // 2, d - 1]
    u, pairs = model.marginal.m1 / m2, list(itertools.combinations(groups, 2))
    patterns, allowed = np.array([units[i] + units[j] for i, j in pairs]), 100 * _CONTRADICTION
    at = model.latent().patterns(Counts(np.full(d, u), (3,) * d, 8, 3.0), patterns)
    for size in (u, 10 * u):
        own = model.marginal.laplace(np.log([size]))[0][0]
        for i, psi in zip(groups, at(log(size * units[groups])).psi, strict=True):
            if not abs(psi - own) <= allowed * own:
                raise _conflict(model, "latent and marginal", f"the Laplace exponent of group {i}", psi, own)
    found = at(log(np.outer([u, 2 * u, 0], np.ones(d))))
    for pair, cross in zip(pairs, np.exp(found.log_rates[-1]), strict=True):
        claim = model.cross_moment(*pair)
        if not abs(cross - claim) <= allowed * m2 + 3 * getattr(claim, "error", 0):
            raise _conflict(model, "latent and cross_moment", f"∫ vᵢvⱼ ρ for groups {pair}", cross, claim)
    # Twice the exponent at u, less that at 2u, owes little to the small jumps.
    bend = 2 * found.psi[0] - found.psi[1]
    if model.sampled:
        clouds = model.series().replicates(2**13)
        claim = average(
            [Estimate(masses @ np.expm1(-u * points.sum(axis=1)) ** 2) for points, masses in clouds]
        )
    else:
        log_s, weights = gauss_panels(np.linspace(-20, 4, 200), 6)
        s = np.exp(log_s)
        kernel = -2 * weights * s * np.exp(-s) * np.expm1(-s)
        claim = Estimate(float(kernel @ model.tail_of_sum(s / u)), 0.01 * bend)  # the tail may have steps
    if not abs(bend - claim) <= 2 * claim.error + 10 * allowed * bend:
        raise _conflict(model, "latent and the jumps", "a Laplace integral of the summed jump", bend, claim)
