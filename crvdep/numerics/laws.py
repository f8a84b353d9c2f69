"""One view of a continuous SciPy distribution, of the classic kind or the new."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import Array


class Law(NamedTuple):
    pdf: Callable[[Any], Any]
    cdf: Callable[[Any], Any]
    sf: Callable[[Any], Any]
    ppf: Callable[[Any], Any]
    isf: Callable[[Any], Any]
    support: tuple[float, float]


def as_law(name: str, law: Any, example: str) -> Law:
    """Check that `law` is one continuous distribution on the line, with all its parameters given."""
    methods = (
        ("pdf", "cdf", "sf", "ppf", "isf") if hasattr(law, "ppf") else ("pdf", "cdf", "ccdf", "icdf", "iccdf")
    )
    problem = f"{name} must be one continuous SciPy distribution, such as {example}, got {law!r}"
    try:
        pdf, cdf, sf, ppf, isf = (getattr(law, method) for method in methods)
        low, high = np.asarray(law.support(), dtype=float)
    except (AttributeError, TypeError) as error:
        raise TypeError(problem) from error
    if np.ndim(low) or not low < high or not np.isfinite(pdf(ppf(0.4))):
        raise ValueError(f"{problem}, whose support is ({low}, {high})")
    return Law(pdf, cdf, sf, ppf, isf, (float(low), float(high)))


def generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be None, an integer in [0, inf) or a Generator, got {rng!r}") from error


#: Independent scramblings behind a sampled error. With twelve, three standard errors cover 99%.
REPLICATES = 12


def sobol(size: int, columns: int, seed: int) -> Array:
    """Scrambled quasi-random uniforms, none of them 0."""
    from scipy.stats import qmc  # scipy.stats would double the time of `import crvdep`

    return qmc.Sobol(columns, rng=seed).random(size) + 2.0**-31


_COUNTLESS = 1e15  # a count this large has a spread below the rounding of its effect


def poisson(mean: Array, rng: np.random.Generator) -> Array:
    """Poisson draws as floats, however large the mean."""
    return np.where(mean < _COUNTLESS, rng.poisson(np.minimum(mean, _COUNTLESS)), mean)


def binomial(trials: Any, chance: Any, rng: np.random.Generator) -> Array:
    """Binomial draws as floats, however many the trials."""
    few = rng.binomial(np.minimum(trials, _COUNTLESS).astype(int), chance)
    return np.where(trials < _COUNTLESS, few, poisson(trials * chance * (trials >= _COUNTLESS), rng))


def log_gamma_draws(shape: Any, rng: np.random.Generator) -> Array:
    """The logarithms of gamma draws, which for a small shape would themselves underflow."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(np.shape(shape)) / shape


def choose(log_weights: Array, rows: Any, rng: np.random.Generator) -> Any:
    """For each entry of `rows`, a column drawn with the weights of that row."""
    ends = np.exp(log_weights - log_weights.max(axis=1, keepdims=True).clip(-1e300)).cumsum(axis=1)
    ends = ends / ends[:, -1:].clip(1e-300) + np.arange(len(ends))[:, None]
    columns = np.searchsorted(ends.ravel(), rows + rng.random(len(rows)), side="right") - rows * ends.shape[1]
    return np.minimum(columns, ends.shape[1] - 1)
