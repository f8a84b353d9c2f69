"""Random draws of a model: the masses of one set, or whole measures.

Where no exact draw is known, the masses come from the inverse Lévy method. With t = aP₀(A), a Poisson(t·r)
number of jumps have the sizes U⁻¹(r·uniform), down to the cut ε = U⁻¹(r). The jumps below ε are replaced by
their mean t∫x ρ₁(dx), which leaves the mean square error t∫x² ρ₁(dx), both over (0, ε).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..core.arguments import UNIT, Range, paired
from ..core.arrays import Array, Seed
from ..core.progress import progress
from ..marginals.gamma import is_gamma, stable_strength
from ..models.base import Model, checked
from ..models.jump_series import JumpSeries, too_long
from ..numerics.laws import as_law, generator
from ..numerics.logarithms import LOG_TINY

_TOLERANCE = Range(1e-12, 0.5)
MOST_VALUES = 250_000_000  # in the result: 2 GB
_MOST_IN_A_DRAW = 10**9  # coordinates of jumps: a few minutes
_MOST_WORK = 10**10  # the same in all the draws of a call: about half an hour
_BLOCK = 2**18  # coordinates in memory at a time
_WORK_OF_A_PIECE = 3  # of a tilted stable draw, in coordinates
_FEW_JUMPS = 50  # a series with a smaller expected number of jumps is not cut
_RARE_LEVEL = 7  # a draw lacks a jump above U⁻¹(7/t) with chance e⁻⁷, about once in a thousand
_CUT_DEPTH = 1600  # in log x below the largest jumps: past the whole range of floats
_CUT_STEP = 0.1  # in log x, so a cut is at most 10% lower than it need be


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
    >>> import numpy as np
    >>> from crvdep import Atoms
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


def _choose_cut(model: Model, t: float, tol: float) -> tuple[float, float]:
    """The level r and log U⁻¹(r) of the highest cut whose error is within `tol` of the standard deviation.

    It is also within `tol` of a small mass: one that a draw exceeds, by one jump or by many small ones, all
    but about once in a thousand.
    """
    series, table = model.series(), model.marginal.table
    if series.table.mass * t < _FEW_JUMPS:
        return series.table.mass, -math.inf
    log_jump = np.maximum(table.log_inverse(np.array(_RARE_LEVEL / t)), LOG_TINY)
    log_small_mass = np.maximum(log_jump, math.log(t / 2) + table.log_moment_below(1, log_jump))
    log_allowed = math.log(tol) + np.minimum(log_small_mass, math.log(t * model.marginal.m2) / 2)
    log_cuts = series.table.landmarks[-1] - np.arange(0, _CUT_DEPTH, _CUT_STEP)
    log_cut = log_cuts[np.argmax(math.log(t) + series.log_remainder(2, log_cuts) <= 2 * log_allowed)]
    return float(series.table.tail(log_cut)), log_cut


def _sum_jumps(
    masses: Array, series: JumpSeries, t: float, level: float, log_cut: float, rng: np.random.Generator
) -> Iterator[float]:
    """Fill `masses` step by step. Each step yields the number of draws that it is worth."""
    masses[:] = t * np.exp(series.log_remainder(1, log_cut))
    # The jumps of all the draws form one list, in which those of draw k end at ends[k].
    ends = np.cumsum(rng.poisson(t * series.copies * level, len(masses)))
    step = _BLOCK // series.d
    for start in range(0, ends[-1], step):
        owner = np.searchsorted(ends, np.arange(start, min(start + step, ends[-1])), side="right")
        log_jumps = series.draw(series.table.log_inverse(level * (1 - rng.random(len(owner)))), rng)
        firsts = np.flatnonzero(np.diff(owner, prepend=-1))
        masses[owner[firsts]] += np.add.reduceat(np.exp(series.trim(log_jumps, log_cut)), firsts)
        yield len(masses) * len(owner) / ends[-1]


def _exact_work(model: Model, t: float) -> float:
    """The cost of one exact draw, in coordinates. Tilted stable draws come in pieces, for each subset."""
    subsets = model._subsets() if hasattr(model, "_subsets") else None
    if subsets and is_gamma(model.marginal) and model.marginal.sigma:
        return _WORK_OF_A_PIECE * np.ceil(stable_strength(model.marginal, t * subsets[0])).sum()
    return model.d


def sample_vector(
    model: Model, size: int, *, base_mass: float = 1.0, tol: float = 1e-3, rng: Seed = None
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
    >>> from crvdep import Compound, sample_vector
    >>> sample_vector(Compound(2, d=3), 5, rng=0).shape
    (5, 3)
    """
    size = Range(0).integer("size", size)
    d = checked(model).d
    if size * d > MOST_VALUES:
        raise ValueError(
            f"size must be an integer in [0, {MOST_VALUES // d:,}] for d = {d}, got {size:,}, which would "
            f"take {8e-9 * size * d:.3g} GB; draw in batches from one Generator, and keep a summary of each"
        )
    t = model.a * UNIT.real("base_mass", base_mass)
    tol = _TOLERANCE.real("tol", tol)
    rng = generator(rng)
    if t == 0:
        return np.zeros((size, d))

    exact = model.draw_masses(t, 0, rng) is not None
    if exact:
        work, remedy = _exact_work(model, t), "lower a"
    else:
        series = model.series()
        level, log_cut = _choose_cut(model, t, tol)
        work, remedy = t * series.copies * level * d, f"raise tol from {tol:g}, lower a"
        if work > _MOST_IN_A_DRAW:
            raise too_long(work / d, tol)
    if size * work > _MOST_WORK:
        raise ValueError(
            f"size must be at most {int(_MOST_WORK / work):,} for this model, got {size:,}: each draw takes "
            f"{work:.1e} steps, and a call may take {_MOST_WORK:.0e}; {remedy}, or draw in batches from one "
            "Generator"
        )

    masses = np.zeros((size, d))

    def fill() -> Iterator[float]:
        for start in range(0, size, _BLOCK // d):
            block = masses[start : start + _BLOCK // d]
            if exact:
                block[:] = model.draw_masses(t, len(block), rng)
                yield len(block)
            else:
                yield from _sum_jumps(block, series, t, level, log_cut, rng)

    for _ in progress(fill(), "sample_vector", size, weight=float):
        pass
    return masses


def sample_measure(model: Model, *, base: object = None, tol: float = 1e-3, rng: Seed = None) -> Atoms:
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
    >>> from crvdep import Additive, sample_measure
    >>> atoms = sample_measure(Additive(0.5, d=3), rng=0)
    >>> atoms.weights.shape == (len(atoms.locations), 3)
    True
    """
    law = None if base is None else as_law("base", base, "scipy.stats.norm()")
    series = checked(model).series()
    log_weights, quantiles = series.atoms(model.a, _TOLERANCE.real("tol", tol), generator(rng))
    locations = quantiles if law is None else law.ppf(quantiles)
    return Atoms(locations, log_weights)
