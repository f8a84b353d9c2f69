"""The prior of a fit within one family. Its parts are independent:

    the index       `index_law`, cut to what the family reaches
    σ               Uniform(0, 0.9), for species, if the family takes a marginal
    the spread s    Exponential(1), where s² = M₂/(a·m₁²) is the relative variance of a group's total mass

This file goes from the normal scores of the first two to a latent value. Each kind of data places the spread.
"""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from ...core.arguments import name_of
from ...core.arrays import Array, Integers
from ...marginals.gamma import Gamma, GeneralizedGamma, is_gamma
from ...measures.index import wid
from ...models.additive import Additive
from ...models.base import TOTAL_MASSES, Model
from ...models.compound import Compound
from ...models.hierarchical import Hierarchical
from ...models.thinned import Thinned
from ...numerics.laws import Law
from ...priors.curve import IndexCurve
from ...priors.laws import law_of_index, mass_within
from ..latent.families import compound_latent, hierarchical_latent, thinned_gamma_latent
from ..latent.nodes import Latent
from ..latent.subsets import additive_latent

MOST_SIGMA = 0.9

#: The index moves little with σ, so its curves at these Chebyshev points give all the others.
_SIGMAS = MOST_SIGMA * np.array([0, 0.25, 0.75, 1])
_CURVE_GOAL = 1e-4  # in the index
_LOGIT = 30  # of a parameter at its bound

ModelMaker = Callable[..., Model]


def log_normal(scores: Array) -> Array:
    return -np.sum(scores**2 + math.log(2 * math.pi), axis=1) / 2


def spread_at(scores: Array) -> Array:
    """The quantile of Exponential(1) at Φ(z)."""
    return -special.log_ndtr(-scores.clip(-6, 6))


def from_score(law: Law, reach: tuple[float, float] | Array, z: Array) -> Array:
    """The quantile at Φ(z) of a law that is cut to `reach`, from whichever tail keeps its digits."""
    below = law.cdf(reach[0])
    above = law.sf(reach[1])
    inside = (1 - below - above) * special.ndtr(-np.abs(z))
    return np.where(z < 0, law.ppf(below + inside), law.isf(above + inside)).clip(*reach)


def _takes_a_marginal(family: ModelMaker, fixed: dict[str, Any]) -> bool:
    if "marginal" in fixed.keys() | getattr(family, "keywords", {}).keys():
        return False
    arguments = inspect.signature(family.__init__ if inspect.isclass(family) else family).parameters
    return "marginal" in arguments or any(x.kind is x.VAR_KEYWORD for x in arguments.values())


class Priors(NamedTuple):
    """Some members of one family, with the first two moments of their marginals."""

    index: Array  # type: ignore[assignment]
    parameter: Array
    sigma: Array
    m1: Array
    m2: Array


class FamilyPrior:
    def __init__(
        self,
        family: ModelMaker,
        definition: str,
        index_law: object,
        a: float | None,
        fixed: dict[str, Any],
        free_sigma: bool,
    ) -> None:
        """`fixed` goes to the family."""
        self.law = law_of_index(index_law)
        self.a = a
        self.notes: list[str] = []
        given = {key: value for key, value in fixed.items() if key != "bounds"} | {"a": a or 1.0}

        def curve(**more: object) -> IndexCurve:
            found = IndexCurve(family, definition, fixed.get("bounds"), given | more, _CURVE_GOAL)
            mass_within(found, self.law)
            return found

        #: From the parameter to the index: one for each of the `_SIGMAS`, or only the first.
        self.curves = [curve()]
        #: The member in the middle of the family's range.
        self.middle = self.curves[0].model_at(self.curves[0].ends.mean())
        if free_sigma and _takes_a_marginal(family, given) and self.middle.marginal == Gamma():
            try:
                self.curves += [curve(marginal=GeneralizedGamma(sigma)) for sigma in _SIGMAS[1:]]
            except (TypeError, ValueError) as error:
                self.notes.append(f"{name_of(family)} keeps its gamma marginal, since with σ > 0 {error}")
        self.free_sigma = len(self.curves) > 1
        #: The least indices of the curves, and the greatest.
        self.reaches = np.transpose([curve.reach for curve in self.curves])
        count = len(self.curves)
        self._lagrange = polynomial.polyfit(_SIGMAS[:count], np.eye(count), count - 1)
        #: Whether one latent value serves a batch of priors.
        on_gamma = family in (Compound, Additive, Thinned) and is_gamma(self.middle.marginal)
        self.batched = on_gamma or family is Hierarchical

    def _parameters(self, indices: Array, sigma: Array) -> tuple[Array, Array]:
        """From a row of indices for each curve: the index and the parameter, by the polynomial in σ."""
        weights = polynomial.polyval(sigma, self._lagrange).T
        logits = [curve.chebyshev.x(row) for curve, row in zip(self.curves, indices, strict=True)]
        logit = np.vecdot(weights, np.clip(logits, -_LOGIT, _LOGIT).T)
        return np.vecdot(weights, indices.T), self.curves[0].chebyshev.logits.parameter(logit)

    def at(self, scores: Array) -> tuple[Array, Array, Array]:
        """The index, the parameter and σ, from rows of their normal scores."""
        sigma = MOST_SIGMA * special.ndtr(scores[:, -1]) * self.free_sigma
        indices = from_score(self.law, self.reaches[..., None], scores[:, 0].clip(-30, 30))
        return *self._parameters(indices, sigma), sigma

    def model(self, parameter: float, sigma: float) -> Model:
        """Unchecked, since the curves have had a user's family examined at dozens of parameters."""
        curve = self.curves[0]
        marginal = {"marginal": GeneralizedGamma(sigma)} if self.free_sigma else {}
        return curve.family(float(np.clip(parameter, *curve.bounds)), **curve.fixed, **marginal)

    def _batch(self, theta: Array, sigma: Array) -> tuple[Latent, Array, Array]:
        """The latent value of all these priors, m₁ and M₂."""
        model = self.middle
        if isinstance(model, Hierarchical):
            latent = hierarchical_latent(theta[:, None], theta[:, None] * model.rate)
            return latent, np.full(len(theta), 1 / model.rate), (1 + 1 / theta) / model.rate**2
        assert is_gamma(model.marginal)
        rate = model.marginal.rate
        sigma = sigma + model.marginal.sigma
        if isinstance(model, Compound):
            latent = compound_latent(theta[:, None], sigma[:, None], rate)
        elif isinstance(model, Thinned) and model.d > 2:
            latent = thinned_gamma_latent(theta[:, None], sigma[:, None], rate)
        else:  # two thinned groups are additive too
            latent = additive_latent(theta[:, None], sigma[:, None], model.d, rate)
        return latent, rate ** (sigma - 1), (1 - sigma) * rate ** (sigma - 2)

    def batches(self, scores: Array) -> Iterator[tuple[Integers, Priors, Latent]]:
        """The rows of `scores` that share a latent value."""
        index, parameter, sigma = self.at(scores)
        if self.batched:
            latent, m1, m2 = self._batch(parameter, sigma)
            yield np.arange(len(scores)), Priors(index, parameter, sigma, m1, m2), latent
            return
        for one_parameter, one_sigma in dict.fromkeys(zip(parameter, sigma, strict=True)):
            rows = np.flatnonzero((parameter == one_parameter) & (sigma == one_sigma))
            model = self.model(one_parameter, one_sigma)
            m1, m2 = np.outer([model.marginal.m1, model.marginal.m2], np.ones(len(rows)))
            yield rows, Priors(index[rows], parameter[rows], sigma[rows], m1, m2), model.latent()

    def rates(self, scores: Array) -> Array:
        """In a hierarchy, the rate of the groups' gamma processes. The index has the first score of a row."""
        rates = np.empty((len(scores), 1))
        for rows, _, latent in self.batches(scores[:, :1]):
            assert latent.hierarchy
            _, rates[rows] = latent.hierarchy
        return rates

    def centre(self, index: float, sigma: float, a: float) -> tuple[Model, float]:
        """The model with these values, and how far it misses the index."""
        _, (parameter,) = self._parameters(np.full((len(self.curves), 1), index), np.array([sigma]))
        model = replace(
            self.model(parameter, sigma), a=float(np.clip(a, TOTAL_MASSES.low, TOTAL_MASSES.high))
        )
        found = wid(model, definition=self.curves[0].definition)
        return model, abs(found - index) + found.error + self.curves[0].error
