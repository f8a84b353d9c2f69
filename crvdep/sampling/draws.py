"""Random draws of a model: the masses of one set, or whole measures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arguments import UNIT, Range, paired
from ..core.arrays import Array
from ..core.progress import progress
from ..marginals.gamma import GeneralizedGamma
from ..models.base import Model, checked
from ..models.jump_series import too_long
from ..numerics.laws import as_law, generator

TOLERANCE = Range(1e-12, 0.5)
MOST_VALUES = 250_000_000  # in the result: 2 GB
#: Coordinates of jumps in one draw, and in all the draws of a call.
_MOST_IN_A_DRAW, _MOST_WORK = 10**9, 10**10
_BLOCK = 2**18  # coordinates in memory at a time


@dataclass(frozen=True, eq=False)
class Atoms:
    """One draw of d random measures on a common list of points.

    Attributes
    ----------
    locations : ndarray, shape (n,)
    log_weights : ndarray, shape (n, d)
        −∞ where a group has no atom. For small `a` the weights underflow, and these do not.

    See Also
    --------
    sample_measure : Makes one.

    Examples
    --------
    >>> Atoms(np.array([0.2, 0.7]), np.array([[0.0, 0.0], [0.0, -np.inf]])).weights
    array([[1., 1.],
           [1., 0.]])
    """

    locations: Array
    log_weights: Array

    def __post_init__(self) -> None:
        paired(locations=self.locations, log_weights=self.log_weights)

    @property
    def weights(self) -> Array:
        """The mass of each atom in each group, shape (n, d)."""
        return np.exp(self.log_weights)


def _cut(model: Model, t: float, tol: float) -> tuple[float, float]:
    """The level and the log-size at which the series may stop."""
    series, table = model.series(), model.marginal.table
    if series.table.mass * t < 50:
        return series.table.mass, -math.inf
    # A draw exceeds this size, by one jump or by many small ones, all but about once in a thousand.
    log_jump = np.maximum(table.log_inverse(np.array(7 / t)), -700)
    log_size = float(np.maximum(log_jump, math.log(t / 2) + table.log_moment_below(1, log_jump)))
    allowed = math.log(tol) + min(log_size, math.log(t * model.marginal.m2) / 2)
    log_cuts = series.table.landmarks[-1] - np.arange(0, 1600, 0.1)
    log_cut = log_cuts[np.argmax(math.log(t) + series.log_remainder(2, log_cuts) <= 2 * allowed)]
    return float(series.table.tail(log_cut)), float(log_cut)


def _fill_by_series(
    out: Array, model: Model, t: float, cut: tuple[float, float], rng: np.random.Generator
) -> Iterator[float]:
    """Fill `out` step by step. Each step yields the number of draws that it is worth."""
    series, (level, log_cut) = model.series(), cut
    out[:] = t * np.exp(series.log_remainder(1, log_cut))
    ends = np.cumsum(rng.poisson(t * series.copies * level, len(out)))
    step = max(_BLOCK // model.d, 1)
    for start in range(0, ends[-1], step):
        owner = np.searchsorted(ends, np.arange(start, min(start + step, ends[-1])), side="right")
        log_x = series.table.log_inverse(level * (1 - rng.random(len(owner))))
        jumps = np.exp(series.trim(series.draw(log_x, rng), log_cut))
        (firsts,) = np.nonzero(np.diff(owner, prepend=-1))
        out[owner[firsts]] += np.add.reduceat(jumps, firsts)
        yield len(out) * len(owner) / ends[-1]


def _fill(
    out: Array, model: Model, t: float, cut: tuple[float, float] | None, rng: np.random.Generator
) -> Iterator[float]:
    """The same for any number of draws, which are exact if there is no cut."""
    step = max(_BLOCK // model.d, 1)
    for block in (out[start : start + step] for start in range(0, len(out), step)):
        if cut is None:
            block[:] = model.draw_masses(t, len(block), rng)
            yield len(block)
        else:
            yield from _fill_by_series(block, model, t, cut, rng)


def _exact_work(model: Model, t: float) -> float:
    """The cost of one exact draw, in coordinates. Tilted stable draws come in pieces, of about 3 each."""
    marginal, subsets = model.marginal, getattr(model, "_subsets", lambda: None)()
    if subsets is None or not (isinstance(marginal, GeneralizedGamma) and marginal.sigma):
        return model.d
    return 3 * float(np.ceil(t * subsets[0] * marginal.rate**marginal.sigma / marginal.sigma).sum())


def sample_vector(
    model: Model, size: int, *, base_mass: float = 1.0, tol: float = 1e-3, rng: Any = None
) -> Array:
    r"""Independent draws of :math:`(\mu_1(A), \dots, \mu_d(A))`.

    Draws are exact where the law allows. Otherwise the jumps are summed down to a cut, and the rest is
    replaced by its mean. A run of over 3 s shows its progress in a terminal or a notebook.

    Parameters
    ----------
    model : Model
    size : int
        size·d may be at most 250 million, which takes 2 GB. The jumps of all the draws may have at most
        1e10 coordinates, which takes about half an hour. Exact draws have a like limit on their work.
    base_mass : float in [0, 1]
        :math:`P_0(A)`.
    tol : float in [1e-12, 0.5]
        The root mean square error of the cut, relative to the standard deviation of a mass, or to the
        size of a small draw if that is less.
    rng : int, numpy.random.Generator or None
        A seed, or the generator to draw from.

    Returns
    -------
    ndarray, shape (size, d)

    Raises
    ------
    ValueError
        If the draws would take too much memory or work. The message says what to change.

    See Also
    --------
    sample_measure : Whole measures, with their locations.

    Examples
    --------
    >>> from crvdep import Compound
    >>> sample_vector(Compound(2, d=3), 5, rng=0).shape
    (5, 3)
    """
    size, d = Range(0).integer("size", size), checked(model).d
    if size * d > MOST_VALUES:
        raise ValueError(
            f"size must be an integer in [0, {MOST_VALUES // d:,}] for d = {d}, got {size:,}, which would "
            f"take {8e-9 * size * d:.3g} GB; draw in batches from one Generator, and keep a summary of each"
        )
    t, tol = model.a * UNIT.real("base_mass", base_mass), TOLERANCE.real("tol", tol)
    rng = generator(rng)
    if t == 0:
        return np.zeros((size, d))
    if model.draw_masses(t, 0, rng) is not None:
        cut, work, remedy = None, _exact_work(model, t), "lower a"
    else:
        cut, remedy = _cut(model, t, tol), f"raise tol from {tol:g}, lower a"
        if (work := t * model.series().copies * cut[0] * d) > _MOST_IN_A_DRAW:
            raise too_long(work / d, tol)
    if size * work > _MOST_WORK:
        raise ValueError(
            f"size must be at most {int(_MOST_WORK / work):,} for this model, got {size:,}: each draw takes "
            f"{work:.1e} steps, and a call may take {_MOST_WORK:.0e}; {remedy}, or draw in batches from one "
            "Generator"
        )
    out = np.zeros((size, d))
    for _ in progress(_fill(out, model, t, cut, rng), "sample_vector", size, weight=float):
        pass
    return out


def sample_measure(model: Model, *, base: Any = None, tol: float = 1e-3, rng: Any = None) -> Atoms:
    """One draw of the d random measures.

    Jumps are drawn from the largest down, until the root mean square error of stopping is below `tol`
    times the smallest total mass, and `tol` times its standard deviation. The mean of the jumps that
    were cut is added back as small atoms spread over the base. So a normalised draw is right however
    small `a` is.

    Parameters
    ----------
    model : Model
    base : continuous SciPy distribution, optional
        P₀, the law of the locations. By default, uniform on (0, 1).
    tol : float in [1e-12, 0.5]
        The relative error at which to stop.
    rng : int, numpy.random.Generator or None
        A seed, or the generator to draw from.

    Returns
    -------
    Atoms

    See Also
    --------
    sample_vector : Many draws of the masses of one set.
    normalize : Random probabilities from a draw.
    survival_curves : Survival curves from a draw.
    kernel_mixture : Hazards or densities from a draw.

    Examples
    --------
    >>> from crvdep import Additive
    >>> atoms = sample_measure(Additive(0.5, d=3), rng=0)
    >>> atoms.weights.shape == (len(atoms.locations), 3)
    True
    """
    law = None if base is None else as_law("base", base, "scipy.stats.norm()")
    log_weights, places = checked(model).series().atoms(model.a, TOLERANCE.real("tol", tol), generator(rng))
    return Atoms(places if law is None else law.ppf(places), log_weights)
