"""The prior of a fit within one family. Its parts are independent:

    the index       `index_law`, cut to what the family reaches
    σ               Uniform(0, 0.9), for species, if the family takes a marginal
    the spread s    Exponential(1), where s² = M₂/(a·m₁²) is the relative variance of a group's total mass
    the scale       log(mean of that mass) ~ Normal(log r, 2²), for rates, with r from the pooled data

The sampler's coordinates are the normal scores of these, with two changes that straighten the posterior.
The rates of many groups show how much they differ, s·√(1 − I), far better than s or I, so the score is that
of this product. And the scale is known the better the smaller s is, so it is measured in its own uncertainty.
"""

import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from ...core.arguments import name_of
from ...core.arrays import Array
from ...marginals.gamma import Gamma, GeneralizedGamma
from ...measures.index import wid
from ...models.base import TOTAL_MASS, Model
from ...numerics.laws import Law
from ...priors.curve import IndexCurve
from ...priors.laws import ParameterPrior, law_of_index
from ...priors.scale import match_moments
from .likelihood import Level, Point

MOST_SIGMA = 0.9
LOG_MEAN_SD = 2.0
#: The index moves little with σ, so its curves at these Chebyshev points give all the others.
_SIGMAS = MOST_SIGMA * np.array([0, 0.25, 0.75, 1])
_BASIS = polynomial.polyfit(_SIGMAS, np.eye(len(_SIGMAS)), len(_SIGMAS) - 1)
_FURTHEST = np.array([30, 6, np.inf, 6])  # the scores of the index, σ, the scale and the spread stop here
_WIDEST = 30  # a greater spread has no prior mass to speak of
_MANY = 8  # groups, from which their rates make that ridge
_LOGIT = 40  # of a parameter at its bound

Family = Callable[..., Model]


def from_score(law: Law, reach: tuple[float, float] | Array, z: Array) -> Array:
    """The quantile at Φ(z) of a law that is cut to `reach`, from whichever tail keeps its digits."""
    below = law.cdf(reach[0])
    above = law.sf(reach[1])
    inside = (1 - below - above) * special.ndtr(-np.abs(z))
    return np.where(z < 0, law.ppf(below + inside), law.isf(above + inside)).clip(*reach)


def to_score(law: Law, reach: tuple[float, float], x: Array) -> Array:
    """The way back."""
    below = law.cdf(x) - law.cdf(reach[0])
    above = law.sf(x) - law.sf(reach[1])
    nearer = (np.minimum(below, above) / (below + above)).clip(1e-300)
    return np.where(below < above, 1, -1) * special.ndtri(nearer)


def _takes_a_marginal(family: Family, curve: IndexCurve) -> bool:
    """Whether its marginal is the default one, and could be another."""
    if "marginal" in curve.fixed.keys() | getattr(family, "keywords", {}).keys():
        return False
    arguments = inspect.signature(family.__init__ if inspect.isclass(family) else family).parameters
    takes = "marginal" in arguments or any(x.kind is x.VAR_KEYWORD for x in arguments.values())
    return takes and curve.model_at(curve.ends.mean()).marginal == Gamma()


class _Unknowns(NamedTuple):
    #: A row for each of the family's curves.
    indices: Array
    sigma: Array
    spread: Array
    mean: Array
    #: Of the prior, in the sampler's coordinates.
    log_density: Array


class FamilyPrior:
    def __init__(
        self,
        family: Family,
        definition: str,
        index_law: object,
        a: float | None,
        level: Level | None,
        fixed: dict[str, Any],
        free_sigma: bool = False,
    ) -> None:
        """The jumps are scaled to the `level` of the data, if they have one. `fixed` goes to the family."""
        self.law = law_of_index(index_law)
        self.a = a
        self.level = level
        self.d = fixed["d"]
        self.notes: list[str] = []
        given = {key: value for key, value in fixed.items() if key != "bounds"} | {"a": a or 1.0}

        def curve(**more: object) -> IndexCurve:
            found = IndexCurve(family, definition, fixed.get("bounds"), given | more)
            ParameterPrior(found, index_law)  # refuses a law with no mass within reach
            return found

        self.curves = [curve()]
        if free_sigma and _takes_a_marginal(family, self.curves[0]):
            try:
                self.curves += [curve(marginal=GeneralizedGamma(sigma)) for sigma in _SIGMAS[1:]]
            except (TypeError, ValueError) as error:
                self.notes.append(f"{name_of(family)} keeps its gamma marginal, since with σ > 0 {error}")
        #: The least indices of the curves, and the greatest.
        self.reaches = np.transpose([curve.reach for curve in self.curves])
        #: Which of the index, σ, the scale and the spread are unknown.
        self.free = np.array([True, len(self.curves) > 1, level is not None, a is None])

    @property
    def reach(self) -> tuple[float, float]:
        return self.reaches.min(), self.reaches.max()

    def _unknowns(self, scores: Array) -> _Unknowns:
        z = np.zeros((len(scores), len(self.free)))
        z[:, self.free] = scores
        of_index, of_sigma, of_scale, of_spread = z.clip(-_FURTHEST, _FURTHEST).T
        normal = self.free & [True, True, False, True]
        log_density = -np.sum(z[:, normal] ** 2 + math.log(2 * math.pi), axis=1) / 2
        indices = from_score(self.law, self.reaches[..., None], of_index)
        sigma = MOST_SIGMA * special.ndtr(of_sigma) * self.free[1]
        spread = -special.log_ndtr(-of_spread) if self.a is None else np.full(len(z), self.a**-0.5)
        if self.level is None:
            return _Unknowns(indices, sigma, spread, np.full(len(z), math.nan), log_density)

        apart = (1 - indices[0]) ** (2 if self.curves[0].definition == "talk" else 1)  # 1 − I
        if self.a is None and self.d >= _MANY:
            narrowing = np.sqrt(apart).clip(1e-4)
            log_density += spread - spread / narrowing - np.log(narrowing)
            spread = np.minimum(spread / narrowing, _WIDEST)
        variance = 1 / self.level.events + spread**2 * (1 - apart + apart / self.d)
        unit = np.sqrt(variance / (variance + LOG_MEAN_SD**2))
        log_density += np.log(unit) - ((unit * of_scale) ** 2 + math.log(2 * math.pi)) / 2
        mean = self.level.mean * np.exp(LOG_MEAN_SD * (unit * of_scale).clip(-10, 10))
        return _Unknowns(indices, sigma, spread, mean, log_density)

    def start(self, spread: float) -> Array:
        """Scores with this spread and a small σ. At a large σ the evidence is flat in the spread."""
        return np.array([0, -1.2, 0, -special.ndtri(math.exp(-spread))])[self.free]

    def point_at(self, scores: Array) -> Point:
        (point,), _ = self.weighed_points(scores[None])
        return point

    def weighed_points(self, scores: Array) -> tuple[list[Point], Array]:
        """The unknowns at these rows of the sampler's coordinates, and the prior's log-density there."""
        indices, sigmas, spreads, means, log_density = self._unknowns(scores)
        weights = self._weights(sigmas)
        parameters = self._parameters(indices, weights)
        index = np.sum(weights * indices, axis=0)
        return list(map(self._point, parameters, index, sigmas, spreads, means)), log_density

    def _weights(self, sigmas: Array) -> Array:
        """Those of the curves, in the polynomial through them."""
        if len(self.curves) == 1:
            return np.ones((1, len(sigmas)))
        return polynomial.polyval(sigmas, _BASIS).astype(float)

    def _parameters(self, indices: Array, weights: Array) -> Array:
        logits = self.curves[0].series.logits
        with np.errstate(divide="ignore"):
            each = [logits.x(curve.parameter(own)) for curve, own in zip(self.curves, indices, strict=True)]
        return logits.parameter(np.sum(weights * np.clip(each, -_LOGIT, _LOGIT), axis=0))

    def _model(self, parameter: float, sigma: float) -> Model:
        # Unchecked: the curves have had a family of the user's own examined at dozens of parameters.
        curve = self.curves[0]
        marginal = {"marginal": GeneralizedGamma(sigma)} if self.free[1] else {}
        return curve.family(float(np.clip(parameter, *curve.bounds)), **curve.fixed, **marginal)

    def _point(self, parameter: float, index: float, sigma: float, spread: float, mean: float) -> Point:
        model = self._model(parameter, sigma)
        m1 = model.marginal.m1
        m2 = model.marginal.m2
        a = self.a or m2 / (m1 * spread) ** 2
        scale = mean / (a * m1) if self.free[2] else 1.0
        return Point(model, index, math.sqrt(m2 / a) / m1, a, scale, sigma)

    def model(self, index: float, sigma: float, a: float, mean: float) -> tuple[Model, float]:
        """The model with these values, on the scale of the data, and how far it misses the index."""
        indices = np.full((len(self.curves), 1), index)
        (parameter,) = self._parameters(indices, self._weights(np.array([sigma])))
        model = replace(self._model(parameter, sigma), a=float(np.clip(a, TOTAL_MASS.low, TOTAL_MASS.high)))
        found = wid(model, definition=self.curves[0].definition)
        if self.free[2]:
            sd = mean * math.sqrt(model.marginal.m2 / model.a) / model.marginal.m1
            model = match_moments(model, mean=mean, sd=sd)
        return model, abs(found - index) + found.error + self.curves[0].error
