"""The index of a family as a function of its parameter, and the way back."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import ArrayLike

from ..core.arguments import REAL, name_of, one_of, spelled
from ..core.arrays import Array
from ..core.estimate import Estimate
from ..core.pickling import Cached
from ..measures.index import DEFINITIONS, wid
from ..models.base import Model, checked
from .arguments import real_points
from .export import differentiable, write
from .series import IndexSeries, Logits
from .series_fit import SeriesFit

Bounds = tuple[float, float]

_GOAL = 3e-9  # the miss allowed in the index, at each value that a series is fitted to
_WIDE = 20  # bounds further apart than this factor are searched in the logarithm


def bounds_of(family: object) -> Bounds | None:
    """Those that it brings. A partial has those of what it wraps."""
    return getattr(family, "bounds", getattr(getattr(family, "func", None), "bounds", None))


class Curve(Cached):
    """One family along the place t, which is its parameter or, over a wide range, the logarithm of it."""

    def __init__(
        self, family: Callable[..., Model], bounds: Bounds | None, fixed: Mapping[str, object]
    ) -> None:
        if not callable(family):
            raise TypeError(f"family must be a class, such as Compound, or a function, got {family!r}")
        self.family = family
        self.fixed = fixed
        self.name = name_of(family)

        if bounds is None:
            bounds = bounds_of(family)
        if bounds is None:
            raise ValueError(
                f"bounds must be given for {self.name}, as (low, high) for one number that it takes"
            )
        pair = REAL.array("bounds", bounds)
        if pair.shape != (2,) or not pair[0] < pair[1]:
            raise ValueError(f"bounds must be a pair (low, high) with low < high, got {bounds!r}")
        low, high = pair.tolist()
        self.bounds: Bounds = (low, high)
        self.logarithmic = 0 < _WIDE * low < high
        #: The places of the bounds.
        self.ends = np.log(pair) if self.logarithmic else pair

    def parameter_at(self, t: float) -> float:
        """An end gives its bound exactly, which exp(log(x)) need not."""
        low, high = self.bounds
        if self.ends[0] < t < self.ends[1]:
            return min(max(math.exp(t) if self.logarithmic else float(t), low), high)
        return low if t <= self.ends[0] else high

    def model(self, parameter: float) -> Model:
        return checked(self.family(parameter, **self.fixed), "the result of family")

    def model_at(self, t: float) -> Model:
        return self.model(self.parameter_at(t))

    def describe(self, measure: str, values: Mapping[float, float]) -> str:
        """The range of a measure, from its values by parameter."""
        first, last = sorted([min(values, key=values.__getitem__), max(values, key=values.__getitem__)])
        return (
            f"{measure} of {self.name} goes from {values[first]:.8g} to {values[last]:.8g} "
            f"as its parameter goes from {first:g} to {last:g}"
        )


class IndexCurve(Curve):
    """The index along a family, as `index_curve` returns it. The methods take numbers or arrays.

    Attributes
    ----------
    definition : {"talk", "published"}
    bounds : (float, float)
        The range of the parameter.
    reach : (float, float)
        The range of the index. Confine a sampler's prior to it, unless the rest is negligible.
    error : float
        A cautious estimate of the greatest absolute error in the index, whichever way the curve is read.

    See Also
    --------
    index_curve : Makes one.

    Examples
    --------
    >>> from crvdep import Additive, index_curve
    >>> curve = index_curve(Additive, definition="talk", d=3)
    >>> print(curve.index(0.75).round(6), curve.bounds)
    0.559981 (0.0, 1.0)
    """

    _goal = _GOAL  # for the pickles that have none
    #: The pieces of the series and its error. They are stored, since they cost dozens of values of the index.
    _pieces: tuple[list[Chebyshev], float] | None = None

    def __init__(
        self,
        family: Callable[..., Model],
        definition: str,
        bounds: Bounds | None,
        fixed: Mapping[str, object],
        goal: float = _GOAL,
    ) -> None:
        super().__init__(family, bounds, fixed)
        self._goal = goal
        if callable(definition):
            raise ValueError(
                f"definition must be 'talk' or 'published', got the function {name_of(definition)}: a prior "
                "is put on the index, and only calibrate takes a function"
            )
        self.definition = one_of("definition", definition, DEFINITIONS)

    def __repr__(self) -> str:
        return f"<curve on which {self.describe_reach()}>"

    def _index(self, parameter: float) -> Estimate:
        return wid(self.model(parameter), definition=self.definition)

    @cached_property
    def at_ends(self) -> list[Estimate]:
        return [self._index(bound) for bound in self.bounds]

    @property
    def reach(self) -> Bounds:
        return float(min(self.at_ends)), float(max(self.at_ends))

    def describe_reach(self) -> str:
        return self.describe(
            f"the {self.definition} index", dict(zip(self.bounds, self.at_ends, strict=True))
        )

    @property
    def direction(self) -> int:
        """1 if the index rises with the parameter, and −1 if it falls."""
        return 1 if self.at_ends[0] < self.at_ends[1] else -1

    @cached_property
    def chebyshev(self) -> IndexSeries:
        first, last = self.bounds[:: self.direction]  # by rising index
        logits = Logits(talk=self.definition == "talk", reach=self.reach, first=first, last=last)
        if self._pieces is None:
            ends = {-math.inf: min(self.at_ends), math.inf: max(self.at_ends)}
            fit = SeriesFit(self._index, logits, ends, self.name, self._goal)
            self._pieces = fit.fit(middle=self.parameter_at(self.ends.mean()))
        return IndexSeries(logits, *self._pieces)

    @property
    def error(self) -> float:
        return self.chebyshev.error

    def index(self, parameter: ArrayLike) -> Array:
        """The index at a parameter.

        Parameters
        ----------
        parameter : float or array
            One beyond `bounds` counts as the nearer bound.

        Returns
        -------
        float or array
            Within `error` of what `wid` gives.
        """
        inside = real_points(parameter, "parameter").clip(*self.bounds)
        return self.chebyshev.index_and_slope(inside)[0][()]

    def parameter(self, index: Any, *, xp: ModuleType = np) -> Any:
        """The parameter that has an index.

        Parameters
        ----------
        index : float, array or tensor
            One beyond `reach` gives the nearer bound, with a gradient of 0.
        xp : module, default numpy
            The array library to compute with. With `pytensor.tensor` or `jax.numpy` the result can be
            differentiated. JAX needs its 64-bit mode to keep within `error`.

        Returns
        -------
        float, array or tensor
            A parameter within `bounds`, whose index is within `error` of the one asked for.

        Raises
        ------
        TypeError
            If `xp` is not an array library, or `index` is a tensor and `xp` is NumPy.
        """
        if xp is np:
            if type(index).__module__.startswith(("pytensor", "jax._src.interpreters")):  # JAX's tracers
                raise TypeError("index is symbolic, so xp must be its library: pytensor.tensor or jax.numpy")
            return self.chebyshev.logits.parameter(self.chebyshev.x(real_points(index, "index")))[()]
        if not hasattr(xp, "arcsinh"):  # which every array library has
            raise TypeError(f"xp must be an array library, such as pytensor.tensor or jax.numpy, got {xp!r}")
        return differentiable(self.chebyshev)(index, xp=xp)

    def source(self, language: str, *, name: str = "parameter_from_index") -> str:
        """The text of a function that does what `parameter` does, and needs nothing from this library.

        Parameters
        ----------
        language : {"stan", "r", "python"}
            In Stan it takes one real, and belongs in the `functions` block. In R it takes a vector. In Python
            it takes an array and `xp`.
        name : str
            What to call the function.

        Returns
        -------
        str
            Its header gives the family, the definition, the ranges and the error.

        Raises
        ------
        ValueError
            If `name` is not an identifier that the language and the function leave free.
        """
        keywords = {**getattr(self.family, "keywords", {}), **self.fixed}  # a partial has its own
        fixed = "".join(f", {key}={spelled(value)}" for key, value in keywords.items())
        return write(self.chebyshev, language, name, f"{self.name}(parameter{fixed})")


def index_curve(
    family: Callable[..., Model], *, definition: str, bounds: Bounds | None = None, **fixed: object
) -> IndexCurve:
    """The map between a family's parameter and its index, as one short series.

    It lets a sampler hold the index as its variable, with any prior on it and no Jacobian.

    Parameters
    ----------
    family : class or function
        As for `calibrate`. Its index must be continuous and monotone in the parameter. Each kink adds
        pieces to the series, and some hundreds of values of the index to its cost.
    definition : {"talk", "published"}
        It has no default, since the two give very different models.
    bounds : (float, float), optional
        The range of the parameter. A function needs them, and a class brings its own.
    **fixed
        Further arguments of the family, such as `d` and `marginal`.

    Returns
    -------
    IndexCurve
        Its error is under 1e-6, unless the index itself is less accurate, as a sampled one is.

    Raises
    ------
    ValueError
        If the index is seen to jump, or to rise and fall.
    AccuracyError
        If it is too rough for a series.

    See Also
    --------
    calibrate : One model with a given index.
    parameter_prior : A prior on the index, for a sampler that holds the parameter.
    index_posterior : The posterior of the index, with no sampler.

    Examples
    --------
    >>> from crvdep import Compound, index_curve
    >>> curve = index_curve(Compound, definition="published", d=3)
    >>> print(curve.parameter([0.5, 0.8]).round(4), curve.index(3).round(6), curve.error < 1e-6)
    [0.793 3.06 ] 0.79672 True
    >>> print(curve.source("stan", name="phi_from_index").splitlines()[1])
    // Family: Compound(parameter, d=3)
    """
    curve = IndexCurve(family, definition, bounds, fixed)
    _ = curve.chebyshev  # a family that has no curve is refused here, and not inside a sampler
    return curve
