"""Probability laws: first one view of SciPy's continuous distributions, then random draws."""

from collections.abc import Callable
from copy import copy
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Integers, Seed
from ..core.pickling import Cached
from .logarithms import LOG_ZERO

# SciPy's distributions

_CLASSIC_METHODS = ("pdf", "cdf", "sf", "ppf", "isf", "support")
_NEW_METHODS = ("pdf", "cdf", "ccdf", "icdf", "iccdf", "support")


class Law(NamedTuple):
    """A continuous SciPy distribution, of the classic kind or the new, under the classic names."""

    pdf: Callable[[ArrayLike], Array]
    cdf: Callable[[ArrayLike], Array]
    sf: Callable[[ArrayLike], Array]
    ppf: Callable[[ArrayLike], Array]
    isf: Callable[[ArrayLike], Array]
    support: tuple[float, float]


class HasLaw(Cached):
    """It stores its law as a plain tuple."""

    _law: Law

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_law": tuple(self._law)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_law": Law(*state["_law"])})


def as_law(name: str, law: object, example: str) -> Law:
    """Check that `law` is one continuous distribution on the line, with all its parameters given."""
    methods = _CLASSIC_METHODS if hasattr(law, "ppf") else _NEW_METHODS
    problem = f"{name} must be one continuous SciPy distribution, such as {example}, got {law!r}"
    try:
        pdf, cdf, sf, ppf, isf, support = (getattr(law, method) for method in methods)
        low, high = np.asarray(support(), dtype=float)
    except (AttributeError, TypeError) as error:
        raise TypeError(problem) from error
    if np.ndim(low) or not low < high or not np.isfinite(pdf(ppf(0.4))):
        raise ValueError(f"{problem}, whose support is ({low}, {high})")
    return Law(pdf, cdf, sf, ppf, isf, (float(low), float(high)))


# Sources of randomness

#: Independent scramblings behind a sampled error. With twelve, three standard errors cover 99%.
REPLICATES = 12


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be None, an integer in [0, inf) or a Generator, got {rng!r}") from error


@lru_cache(maxsize=64)  # to scramble costs more than thousands of points
def _scrambled(columns: int, seed: int) -> Any:
    from scipy.stats import qmc  # scipy.stats would double the time of `import crvdep`

    return qmc.Sobol(columns, rng=seed)


def sobol(size: int, columns: int, seed: int) -> Array:
    """Scrambled quasi-random uniforms, none of them 0."""
    return copy(_scrambled(columns, seed)).reset().random(size) + 2.0**-31  # half a step of their 30 bits


# Draws, beyond the range of NumPy's own

_HUGE_COUNT = 1e15  # a count this large has a spread below the rounding of its effect


def poisson(mean: Array, rng: np.random.Generator) -> Array:
    """Poisson draws as floats, however large the mean."""
    draws = rng.poisson(np.minimum(mean, _HUGE_COUNT))
    return np.where(mean < _HUGE_COUNT, draws, mean)


def binomial(trials: Array | float, chance: Array, rng: np.random.Generator) -> Array:
    """Binomial draws as floats, however many the trials."""
    if np.all(trials == 1):
        return (rng.random(chance.shape) < chance).astype(float)
    exact = rng.binomial(np.minimum(trials, _HUGE_COUNT).astype(int), chance)
    return np.where(trials < _HUGE_COUNT, exact, poisson(trials * chance * (trials >= _HUGE_COUNT), rng))


def log_gamma_draws(shape: np.ndarray | float, rng: np.random.Generator) -> Array:
    """The logarithms of gamma draws, which for a small shape would themselves underflow.

    Gamma(s) has the law of Gamma(s + 1)·U^(1/s), for a uniform U.
    """
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(np.shape(shape)) / shape


def categorical(log_weights: Array, rows: Integers, rng: np.random.Generator) -> Integers:
    """For each entry of `rows`, a column drawn with the weights of that row."""
    count, width = log_weights.shape
    top = log_weights.max(axis=1, keepdims=True, initial=LOG_ZERO)
    cumulative = np.exp(log_weights - top).cumsum(axis=1)
    # The distribution function of row k is raised by k, so that one search serves all rows.
    ladder = cumulative / cumulative[:, -1:].clip(1e-300) + np.arange(count)[:, None]
    places = np.searchsorted(ladder.ravel(), rows + rng.random(len(rows)), side="right")
    return np.minimum(places - rows * width, width - 1)
