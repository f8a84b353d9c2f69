"""The index of a family as a function of its parameter, and the way back."""

import itertools
import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from ..core.arguments import REAL, one_of
from ..core.arrays import Array
from ..core.estimate import AccuracyError, Estimate
from ..measures.index import DEFINITIONS, wid
from ..models.base import Model, checked
from .export import write
from .series import IndexSeries, Logits
from .series_fit import STEP, SeriesFit

Bounds = tuple[float, float]

_WIDE = 20  # bounds further apart than this factor are searched in the logarithm


def name_of(function: Any) -> str:
    """What to call a function in a message. A partial goes by the name of what it wraps."""
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__)


def _brief(value: Any) -> str:
    return (
        name_of(value) if callable(value) else repr(value.item() if isinstance(value, np.generic) else value)
    )


def points(x: ArrayLike, name: str = "x") -> Array:
    floats = np.asarray(x).dtype.kind == "f"
    return REAL.array(
        name, np.asarray(x, float).clip(-1e308, 1e308) if floats else x
    )  # infinity is a fair question


class Curve:
    """One family along t, which is its parameter or, over a wide range, the logarithm of it."""

    def __init__(self, family: Callable[..., Model], bounds: Bounds | None, fixed: dict[str, Any]) -> None:
        if not callable(family):
            raise TypeError(f"family must be a class, such as Compound, or a function, got {family!r}")
        self.family, self.fixed, self.name = family, fixed, getattr(family, "__name__", "the family")
        if bounds is None and (bounds := getattr(family, "bounds", None)) is None:
            raise ValueError(
                f"bounds must be given for {self.name}, as (low, high) for one number that it takes"
            )
        ends = REAL.array("bounds", bounds)
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise ValueError(f"bounds must be a pair (low, high) with low < high, got {bounds!r}")
        self.bounds = float(ends[0]), float(ends[1])
        self.logarithmic = bool(0 < _WIDE * ends[0] < ends[1])
        self.ends = self.place(ends)

    def place(self, parameter: Array) -> Array:
        parameter = np.clip(parameter, *self.bounds)
        return np.log(parameter) if self.logarithmic else parameter

    def parameter_at(self, t: Any) -> Any:
        inside = np.clip(np.exp(t) if self.logarithmic else t, *self.bounds)
        return np.where(
            t <= self.ends[0], self.bounds[0], np.where(t >= self.ends[1], self.bounds[1], inside)
        )

    def model(self, parameter: float) -> Model:
        return checked(self.family(parameter, **self.fixed), "the result of family")

    def model_at(self, t: float) -> Model:
        return self.model(float(self.parameter_at(t)))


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
    >>> from crvdep import Additive
    >>> curve = index_curve(Additive, definition="talk", d=3)
    >>> print(curve.index(0.75).round(6), curve.bounds)
    0.559981 (0.0, 1.0)
    """

    def __init__(
        self, family: Callable[..., Model], definition: str, bounds: Bounds | None, fixed: dict[str, Any]
    ) -> None:
        super().__init__(family, bounds, fixed)
        if callable(definition):
            raise ValueError(
                f"definition must be 'talk' or 'published', got the function {name_of(definition)}: a prior "
                "is put on the index, and only calibrate takes a function"
            )
        self.definition = one_of("definition", definition, DEFINITIONS)

    def __repr__(self) -> str:
        return f"<curve on which {self.describe_reach()}>"

    def index_at(self, t: float) -> Estimate:
        return wid(self.model_at(t), definition=self.definition)

    @cached_property
    def at_ends(self) -> list[Estimate]:
        return [self.index_at(t) for t in self.ends]

    @property
    def reach(self) -> Bounds:
        return float(min(self.at_ends)), float(max(self.at_ends))

    def describe_reach(self) -> str:
        return (
            f"the {self.definition} index of {self.name} goes from {self.at_ends[0]:.8g} to "
            f"{self.at_ends[1]:.8g} as its parameter goes from {self.bounds[0]:g} to {self.bounds[1]:g}"
        )

    def solve(self, target: float) -> Model:
        """A model with this index, to the accuracy of the index itself. It needs no series."""
        index = cache(self.index_at)

        def miss(t: float) -> float:
            # In log-odds, an index is nearly linear in the logarithm of its parameter.
            value = index(t)
            if abs(value - target) <= max(value.error / 20, 1e-15):
                return 0.0
            if not self.logarithmic:
                return value - target
            return math.log((value + 1e-16) / (target + 1e-16) * (1 - target + 1e-16) / (1 - value + 1e-16))

        # The ends are the slowest points, and often not needed. A user's function may also rise and fall.
        brackets: list[Any] = [self.ends.mean() + np.ptp(self.ends) * np.array([-0.2, 0.2]), self.ends]
        if not hasattr(self.family, "bounds"):
            brackets += itertools.pairwise(np.linspace(self.ends[0], self.ends[1], 17))
        for low, high in brackets:
            if miss(low) * miss(high) <= 0:
                t = scipy.optimize.brentq(miss, low, high, xtol=1e-15 * (high - low))
                self._require_hit(t, index(t), target)
                return self.model_at(t)
        for t in self.ends:
            if abs(index(t) - target) <= min(index(t).error, 1e-9):
                return self.model_at(t)
        raise ValueError(f"target = {target:.8g} is out of reach: {self.describe_reach()}")

    def _require_hit(self, t: float, found: Estimate, target: float) -> None:
        if abs(found - target) > STEP + 2 * found.error:
            raise ValueError(f"the index of {self.name} jumps over {target:g} at {self.parameter_at(t):g}")
        if found.error > max(min(target, 1 - target), 1e-9):
            raise AccuracyError(
                f"target = {target:.8g} cannot be told from {round(target)}: the index of {self.name} "
                f"has an error of {found.error:.0e} there. Choose a target further from that end"
            )

    @property
    def direction(self) -> int:
        """1 if the index rises with the parameter, and −1 if it falls."""
        return 1 if self.at_ends[0] < self.at_ends[1] else -1

    @cached_property
    def _fitted(self) -> tuple[IndexSeries, float]:
        def index(parameter: float) -> Estimate:
            return wid(self.model(parameter), definition=self.definition)

        logits = Logits(self.definition == "talk", self.reach, *self.bounds[:: self.direction])
        return SeriesFit(index, logits, self.at_ends, self.name).series(self.parameter_at(self.ends.mean()))

    @property
    def series(self) -> IndexSeries:
        return self._fitted[0]

    @property
    def error(self) -> float:
        return self._fitted[1]

    def index(self, parameter: ArrayLike) -> Any:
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
        return self.series.index(points(parameter, "parameter").clip(*self.bounds))[()]

    def slope(self, parameter: Array) -> Array:
        """The absolute derivative of the index in the parameter."""
        return self.series.slope(np.clip(parameter, *self.bounds))

    def parameter(self, index: Any, *, xp: Any = np) -> Any:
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
            if type(index).__module__.startswith(("pytensor", "jax._src.interpreters")):
                raise TypeError("index is symbolic, so xp must be its library: pytensor.tensor or jax.numpy")
            return self.series.parameter(points(index, "index"))[()]
        if not hasattr(xp, "arcsinh"):
            raise TypeError(f"xp must be an array library, such as pytensor.tensor or jax.numpy, got {xp!r}")
        return self.series.parameter(index if hasattr(index, "ndim") else points(index, "index"), xp)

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
        fixed = "".join(f", {key}={_brief(value)}" for key, value in self.fixed.items())
        return write(self.series, language, name, f"{self.name}(parameter{fixed})", self.error)


def index_curve(
    family: Callable[..., Model], *, definition: str, bounds: Bounds | None = None, **fixed: Any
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
    >>> from crvdep import Compound
    >>> curve = index_curve(Compound, definition="published", d=3)
    >>> print(curve.parameter([0.5, 0.8]).round(4), curve.index(3).round(6), curve.error < 1e-6)
    [0.793 3.06 ] 0.79672 True
    >>> print(curve.source("stan", name="phi_from_index").splitlines()[1])
    // Family: Compound(parameter, d=3)
    """
    curve = IndexCurve(family, definition, bounds, fixed)
    _ = curve.series  # a family that has no curve is refused here, and not inside a sampler
    return curve
