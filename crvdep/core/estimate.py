"""A number that carries its error."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from .arrays import Array

EPSILON = float(np.finfo(float).eps)


class AccuracyError(ArithmeticError):
    """A result could not be computed to its stated accuracy. The message says what to try.

    See Also
    --------
    Estimate : The error of a result that could be computed.

    Examples
    --------
    >>> from crvdep import AccuracyError
    >>> issubclass(AccuracyError, ArithmeticError)
    True
    """


class RuledOut(ValueError):
    """The model gives the data probability 0, so there is no posterior.

    See Also
    --------
    species_posterior : Raises it.

    Examples
    --------
    >>> from crvdep import Independent, RuledOut, species_posterior
    >>> try:
    ...     species_posterior(Independent(), [[3], [1]])
    ... except RuledOut:
    ...     print("independent groups share no species")
    independent groups share no species
    """


class Estimate(float):
    """A float with a cautious estimate of its absolute error.

    Arithmetic on it gives a plain float.

    Parameters
    ----------
    value : float
    error : float
        Not negative.

    Attributes
    ----------
    error : float
        For a deterministic route, truncation and rounding together; for a sampled one, three
        standard errors.
    unclamped : float
        The number as it was computed. It differs from the estimate, by no more than `error`, only where
        it fell outside bounds that a theorem gives. Use it to test such a theorem.

    Raises
    ------
    AccuracyError
        If the value or the error is not finite.

    See Also
    --------
    AccuracyError : Raised in place of a result whose error is too large.

    Examples
    --------
    >>> from crvdep import Estimate
    >>> x = Estimate(0.25, 1e-12)
    >>> print(x, x.error, 2 * x)
    0.25 1e-12 0.5
    """

    error: float

    def __new__(cls, value: float, error: float = 0.0) -> Self:
        if not (math.isfinite(value) and 0 <= error < math.inf):
            raise AccuracyError(f"a computation ended in {value} ± {error}; try less extreme parameters")
        self = float.__new__(cls, value)
        self.error = float(error)
        return self

    @property
    def unclamped(self) -> float:
        return float(getattr(self, "_unclamped", self))

    def __repr__(self) -> str:
        return f"Estimate({float(self)!r}, error={self.error:.1e})"

    def __str__(self) -> str:
        return str(float(self))


def _with_unclamped(estimate: Estimate, unclamped: float) -> Estimate:
    if unclamped != estimate:
        vars(estimate)["_unclamped"] = unclamped
    return estimate


def clamp(x: Estimate, low: float, high: float, name: str) -> Estimate:
    """The nearest number between bounds that must hold. To miss them by more than the errors is a fault."""
    if low <= x <= high:
        return x
    value = min(max(x, low), high)
    miss = abs(value - x)
    bound = low if x < value else high
    if miss > x.error + getattr(bound, "error", 0.0):
        raise AccuracyError(
            f"{name} came out as {x:.12g} ± {x.error:.0e}, but must lie in [{low:.12g}, {high:.12g}]. If the "
            "model is a subclass, check its formulas; otherwise try less extreme parameters"
        )
    return _with_unclamped(Estimate(value, max(x.error, miss)), x.unclamped)


def scaled(x: Estimate, factor: float) -> Estimate:
    """A positive multiple of an estimate."""
    return Estimate(factor * x, factor * (x.error + EPSILON * abs(x)))


def root(square: Estimate) -> Estimate:
    """The square root of an estimate. Near zero it magnifies the error."""
    square = clamp(square, 0.0, math.inf, "a squared distance")
    value = math.sqrt(square)
    if square.error >= value**2:
        error = math.sqrt(square.error)
    else:
        error = square.error / (value + math.sqrt(value**2 - square.error)) + EPSILON * value
    signed_root = math.copysign(math.sqrt(abs(square.unclamped)), square.unclamped)
    return _with_unclamped(Estimate(value, error), signed_root)


def scatter(parts: Array) -> Array:
    """Three standard errors of the sum of independent parts, which lie along the first axis."""
    return 3 * math.sqrt(len(parts)) * np.std(parts, axis=0, ddof=1)


def average(replicates: Sequence[Estimate]) -> Estimate:
    """The mean of independent replicates: three standard errors, plus the error they share."""
    count = len(replicates)
    noise = float(scatter(np.array(replicates))) / count if count > 1 else 0.0
    shared = max(x.error for x in replicates)
    return Estimate(float(np.mean(replicates)), noise + shared)
