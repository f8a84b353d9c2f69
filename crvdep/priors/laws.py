"""From a law on the index to a prior on the hyperparameter."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import UNIT
from ..core.arrays import Array, Seed
from ..models.base import Model
from ..numerics.laws import HasLaw, Law, as_law
from .arguments import Size, real_points, uniforms
from .curve import Bounds, IndexCurve

_LEAST_MASS = 1e-9  # with less within reach, the differences of a distribution function have few digits

# Each call of SciPy's own takes a hundred times as long. These functions can be pickled, as lambdas cannot.
_same, _one_minus = np.positive, partial(np.subtract, 1)
_UNIFORM = Law(pdf=np.ones_like, cdf=_same, sf=_one_minus, ppf=_same, isf=_one_minus, support=(0, 1))


def law_of_index(index_law: object) -> Law:
    if index_law is None or index_law == "uniform":
        return _UNIFORM
    law = as_law("index_law", index_law, '"uniform" or scipy.stats.beta(2, 2)')
    if law.support[0] < 0 or law.support[1] > 1:
        raise ValueError(f"index_law must lie in [0, 1], got a law whose support is {law.support}")
    return law


def mass_within(curve: IndexCurve, law: Law) -> float:
    """That which a law of the index puts on the reach of a curve."""
    _ = curve.chebyshev  # refuses an index that is not monotone
    mass = float(np.ptp(law.cdf(np.array(curve.reach))))
    if mass < _LEAST_MASS:
        raise ValueError(f"index_law must put mass within reach: {curve.describe_reach()}")
    return mass


class ParameterPrior(HasLaw):
    """The law of a hyperparameter, as `parameter_prior` returns it. The methods take numbers or arrays.

    Attributes
    ----------
    bounds : (float, float)
        The range of the parameter.
    reach : (float, float)
        The range of the index.
    mass_lost : float
        What the law on the index gave to values outside `reach`. The rest is scaled up to 1.

    See Also
    --------
    parameter_prior : Makes one.

    Examples
    --------
    >>> from crvdep import Additive, parameter_prior
    >>> prior = parameter_prior(Additive, definition="published")
    >>> print(prior.cdf(prior.ppf(0.3)).round(6), prior.pdf(2), prior.logpdf(2))
    0.3 0.0 -inf
    >>> prior.rvs(5, rng=0).shape
    (5,)
    """

    def __init__(self, curve: IndexCurve, index_law: object) -> None:
        self._curve = curve
        self._law = law_of_index(index_law)
        self.mass_lost = 1 - mass_within(curve, self._law)
        self.bounds = curve.bounds
        self.reach = curve.reach

        # The distribution function of the index, at the lower bound of the parameter and at the upper.
        self._start, self._stop = self._law.cdf(np.array(curve.reach[:: curve.direction])).tolist()

    def __repr__(self) -> str:
        return f"<prior on {self.bounds} for {self._curve.name}, with mass_lost = {self.mass_lost:.2g}>"

    def cdf(self, x: ArrayLike) -> Array:
        """The chance that the parameter is at most x.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
        """
        level = self._law.cdf(self._curve.index(real_points(x)))
        return np.clip((level - self._start) / (self._stop - self._start), 0, 1)

    def pdf(self, x: ArrayLike) -> Array:
        """The density of the parameter; 0 outside `bounds`.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
        """
        x = real_points(x)
        low, high = self.bounds
        with np.errstate(all="ignore"):
            index, slope = self._curve.chebyshev.index_and_slope(x.clip(low, high))
            density = self._law.pdf(index) * slope
        inside = (low <= x) & (x <= high) & ~np.isnan(density)
        return np.where(inside, density / (1 - self.mass_lost), 0.0)[()]

    def logpdf(self, x: ArrayLike) -> Array:
        """The logarithm of the density, for a Metropolis step.

        Parameters
        ----------
        x : float or array

        Returns
        -------
        float or ndarray
            −∞ outside `bounds`.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile of the parameter.

        Parameters
        ----------
        q : float or array, in [0, 1]

        Returns
        -------
        float or ndarray
        """
        q = UNIT.array("q", q)
        index = self._law.ppf(self._start + q * (self._stop - self._start))
        return np.select([q == 0, q == 1], self.bounds, self._curve.parameter(index))[()]

    def rvs(self, size: Size = None, rng: Seed = None, *, random_state: Seed = None) -> Array:
        """Independent draws of the parameter.

        Parameters
        ----------
        size : int or tuple of int, optional
            By default, one number.
        rng : int, numpy.random.Generator or None
            A seed, or the generator to draw from.
        random_state : optional
            SciPy's older name for `rng`.

        Returns
        -------
        float or ndarray
        """
        return self.ppf(uniforms(size, random_state if rng is None else rng))


def parameter_prior(
    family: Callable[..., Model],
    index_law: object = "uniform",
    *,
    definition: str,
    bounds: Bounds | None = None,
    **fixed: object,
) -> ParameterPrior:
    r"""The prior on a hyperparameter under which the index has a given law.

    .. math::

        p(\theta) \propto f(I(\theta)) \, \lvert I'(\theta) \rvert

    Here f is the density of `index_law`, and I(θ) is the index under `definition`. If the index is sampled,
    p is smooth, and the index behind it has the error of `index_curve`.

    Parameters
    ----------
    family : class or function
        As for `calibrate`. Its index must be continuous and monotone in the parameter.
    index_law : "uniform" or continuous SciPy distribution on [0, 1]
        It is truncated to the values that the family reaches.
    definition : {"talk", "published"}
        It has no default, since a uniform law on one is not uniform on the other.
    bounds : (float, float), optional
        The range of the parameter. A function needs them, and a class brings its own.
    **fixed
        Further arguments of the family, such as `d` and `marginal`.

    Returns
    -------
    ParameterPrior

    Raises
    ------
    ValueError
        If the index jumps or turns, or `index_law` has no mass where the family reaches.
    AccuracyError
        If the index is too rough for a series.

    See Also
    --------
    calibrate : One value of the parameter.
    index_curve : For a sampler that holds the index itself.
    index_posterior : The law of the index after seeing data.

    Examples
    --------
    >>> from crvdep import Compound, parameter_prior
    >>> prior = parameter_prior(Compound, "uniform", definition="published", bounds=(0.1, 10))
    >>> print(prior.ppf([0.25, 0.5, 0.75]).round(3))
    [0.384 0.902 2.152]
    """
    return ParameterPrior(IndexCurve(family, definition, bounds, fixed), index_law)
