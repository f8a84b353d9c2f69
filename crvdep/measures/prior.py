"""From a law on the index to a prior on the hyperparameter."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import elementwise

from ..models.base import Model
from ..numerics.arguments import REAL, UNIT, Range, one_of
from ..numerics.estimate import AccuracyError, Array
from ..numerics.interpolation import resolve, through
from ..numerics.laws import as_law, generator
from .calibration import Bounds, Path
from .index import DEFINITIONS, wid


class ParameterPrior:
    """The law of a hyperparameter, as `parameter_prior` returns it. The methods take numbers or arrays.

    Fields
    ------
    bounds : (float, float)
        The range of the parameter.
    reach : (float, float)
        The range of the index.
    mass_lost : float
        What the law on the index gave to values outside `reach`. The rest is scaled up to 1.
    """

    def __init__(self, path: Path, index_law: Any, definition: str) -> None:
        from scipy import stats

        self._path, self._talk = path, definition == "talk"
        law = stats.uniform() if index_law is None or index_law == "uniform" else index_law
        self._law = as_law("index_law", law, '"uniform" or scipy.stats.beta(2, 2)')
        if self._law.support[0] < 0 or self._law.support[1] > 1:
            raise ValueError(f"index_law must lie in [0, 1], got a law whose support is {self._law.support}")

        # q² = 1 − I is smooth, even where the square root in the talk's index is not.
        @np.vectorize
        def square(t: float) -> float:
            return 1 - wid(path.model(t), definition="published")

        noise = wid(path.model(path.ends.mean()), definition="published").error
        low, high = path.ends
        edges = np.linspace(low, high, 2 + int((high - low) / 3) if path.logarithmic else 3)
        try:
            self._square = through(*resolve(square, edges, rtol=1e-9, atol=lambda _: 3 * noise, most=400))
        except AccuracyError as error:
            raise AccuracyError(
                f"the index of {path.name} is too rough to tabulate; narrow bounds"
            ) from error
        values = self._square(np.linspace(low, high, 2001))
        self._sign = 1.0 if values[0] > values[-1] else -1.0
        backslide = self._sign * values - np.minimum.accumulate(self._sign * values)
        if backslide.max() > 1e-8 + 10 * noise or np.ptp(values) <= 1e-8:
            raise ValueError(
                f"the index of {path.name} must rise or fall throughout bounds, got {path.bounds}"
            )
        ends = [float(wid(path.model(t), definition=definition)) for t in path.ends]
        self._start, self._stop = (float(self._law.cdf(x)) for x in ends)
        if abs(self._stop - self._start) < 1e-9:
            raise ValueError(f"index_law must put mass within reach: {path.reach(definition, ends)}")
        self.bounds, self.reach = path.bounds, (min(ends), max(ends))
        self.mass_lost = 1 - abs(self._stop - self._start)

    def __repr__(self) -> str:
        return f"<prior on {self.bounds} for {self._path.name}, with mass_lost = {self.mass_lost:.2g}>"

    def _index(self, t: Array) -> Array:
        square = self._square(t).clip(0, 1)
        return np.clip(1 - (np.sqrt(square) if self._talk else square), *self.reach)

    def _locate(self, x: ArrayLike) -> tuple[Array, Array]:
        floats = np.asarray(x).dtype.kind == "f"
        x = REAL.array("x", np.clip(x, -1e308, 1e308) if floats else x)  # an infinite x is a fair question
        return x, self._path.place(x.clip(*self.bounds))

    def cdf(self, x: ArrayLike) -> Any:
        """The chance that the parameter is at most x."""
        x, t = self._locate(x)
        chance = (self._law.cdf(self._index(t)) - self._start) / (self._stop - self._start)
        return np.where(x <= self.bounds[0], 0.0, np.where(x >= self.bounds[1], 1.0, chance.clip(0, 1)))[()]

    def pdf(self, x: ArrayLike) -> Any:
        """The density of the parameter; 0 outside `bounds`."""
        x, t = self._locate(x)
        slope = np.maximum(-self._sign * self._square(t, 1), 0) * (
            np.exp(-t) if self._path.logarithmic else 1
        )
        index = self._index(t)
        with np.errstate(all="ignore"):
            density = self._law.pdf(index) * slope / (2 * (1 - index) if self._talk else 1)
        inside = (self.bounds[0] <= x) & (x <= self.bounds[1]) & ~np.isnan(density)
        return np.where(inside, density / (1 - self.mass_lost), 0.0)[()]

    def logpdf(self, x: ArrayLike) -> Any:
        """The logarithm of the density, for a Metropolis step."""
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def ppf(self, q: ArrayLike) -> Any:
        """The quantile of the parameter, for q in [0, 1]."""
        q, (low, high) = UNIT.array("q", q), self._path.ends
        wanted = self._law.ppf(self._start + q * (self._stop - self._start))
        found = elementwise.find_root(lambda t, index: self._index(t) - index, (low, high), args=(wanted,))
        # Within rounding of an end there is no bracket.
        end = np.where(self._sign * (wanted - np.mean(self.reach)) < 0, low, high)
        return self._path.parameter(np.where(found.success & (q > 0) & (q < 1), found.x, end))[()]

    def rvs(self, size: Any = None, rng: Any = None, *, random_state: Any = None) -> Any:
        """Draws of the parameter. `random_state` is SciPy's older name for `rng`."""
        shape = () if size is None else Range(0, 1e8).array("size", size, whole=True).astype(int)
        return self.ppf(generator(random_state if rng is None else rng).random(shape))


def parameter_prior(
    family: Callable[..., Model],
    index_law: Any = "uniform",
    *,
    definition: str,
    bounds: Bounds | None = None,
    **fixed: Any,
) -> ParameterPrior:
    """The prior on a hyperparameter under which the index has a given law.

    The index must be monotone in the parameter. If it is sampled, the density is right to a few per cent,
    and is noise where the index is under 1e-3: choose bounds above that. All arguments but `index_law`
    are those of `calibrate`.

    Parameters
    ----------
    index_law : "uniform" or continuous SciPy distribution on [0, 1]
        It is truncated to the values that the family reaches.

    Examples
    --------
    >>> from crvdep import Compound
    >>> prior = parameter_prior(Compound, "uniform", definition="published")
    >>> print(prior.ppf([0.25, 0.5, 0.75]).round(3))
    [0.287 0.852 2.511]
    """
    return ParameterPrior(
        Path(family, bounds, fixed), index_law, one_of("definition", definition, DEFINITIONS)
    )
