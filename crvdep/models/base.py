"""The contract between a family of models and everything that is computed from one."""

import itertools
import math
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import POSITIVE, Range, instance, spelled, store
from ..core.arrays import Array
from ..core.estimate import EPSILON, Estimate, average
from ..core.inheritance import drop_stale
from ..core.pickling import Cached
from ..marginals.base import Marginal, with_error
from ..marginals.gamma import Gamma
from ..numerics.quadrature import integrate
from .cloud import Cloud
from .jump_series import DirectedSeries, JumpSeries
from .validation import formula_error

if TYPE_CHECKING:
    from ..posterior.latent.nodes import Latent

GROUPS = Range(2, 10_000)
SAMPLED_GROUPS = Range(2, 20)  # with more, a cloud has too few jumps for each leader
TOTAL_MASSES = Range(1e-8, 1e8)

_TAIL_POINTS = 2**13  # in each cloud behind a sampled tail
_MOMENT_POINTS = 2**14  # and behind sampled cross moments, which are computed only once

_DRAWS = ("companions", "series")
_FORMULAS = (*_DRAWS, "tail_of_sum", "cross_moment")
#: Each closed form, and the hooks that it rests on.
_RESTS_ON = {
    **dict.fromkeys(("series", "tail_of_sum", "cross_moment", "sampled"), _DRAWS),
    **dict.fromkeys(("sum_tail", "off_diagonal", "mean_jumps"), (*_DRAWS, "tail_of_sum")),
    **dict.fromkeys(("symmetric", "draw_masses", "tie_ratio", "latent"), _FORMULAS),
    "spread": (*_DRAWS, "cross_moment"),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(Cached):
    """A homogeneous completely random vector, with Lévy intensity `a` P₀(dx) ρ(dv).

    A family is a frozen dataclass that says what ρ is. The method `companions` is enough for every
    measure of dependence, by quasi-random sampling and for up to 20 groups. With `tail_of_sum` and
    `cross_moment` as well, the index and the bounds come from quadrature. The other hooks are shortcuts.

    Before its first use, a model of your own is checked against itself: each group's companions against
    the others', and its formulas against one another and against its draws. A contradiction raises
    `ValueError`, and a small disagreement between formulas is added to every `.error`.

    A subclass that replaces `companions`, `tail_of_sum` or `cross_moment` does not inherit the closed forms
    that rested on it. To keep one, name it in the class: ``spread = Compound.spread``.

    Parameters
    ----------
    d : int in [2, 10000]
        The number of groups.
    a : float in [1e-8, 1e8]
        The total mass of the base measure. ρ does not contain it.
    marginal : Marginal
        The Lévy measure that every group has on its own.

    Raises
    ------
    ValueError
        At its first use, if a model of your own contradicts itself.

    See Also
    --------
    FromDensity : A model from a density, without a subclass.
    FromJumps : A model from a list of jumps.

    References
    ----------
    Catalano, Lijoi and Prünster (2021). Measuring dependence in the Wasserstein distance for Bayesian
    nonparametric models. The Annals of Statistics 49(5).

    Examples
    --------
    Each jump is common to all the groups, or with the same chance belongs to one alone:

    >>> from crvdep import Model, wid
    >>> class Half(Model):
    ...     def companions(self, log_x, group, u):
    ...         shared = np.where(u[:, 0] < 0.5, log_x, -np.inf)
    ...         return np.tile(shared[:, None], self.d - 1)
    >>> round(wid(Half(), definition="published"), 2)
    0.56
    """

    d: int = 2
    a: float = 1.0
    marginal: Marginal = field(default=Gamma())

    #: The least relative error to claim for `tail_of_sum`. Raise it for an error that moments would not show.
    tolerance: ClassVar[float] = 1e-12
    #: Whether the two groups of any pair can be swapped. Saying so only saves time.
    symmetric: ClassVar[bool] = False
    #: The least and the greatest value of the first argument, if `calibrate` may vary it.
    bounds: ClassVar[tuple[float, float] | None] = None
    # The test suite holds the library's families to their contract, so they skip the check.
    _tested: ClassVar[bool] = False

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        drop_stale(cls, Model, _RESTS_ON | {"_tested": (*_DRAWS, *_RESTS_ON)})

    def __post_init__(self) -> None:
        store(self, d=GROUPS.integer("d", self.d))
        store(self, a=TOTAL_MASSES.real("a", self.a))
        instance("marginal", self.marginal, Marginal, "Gamma()")

    def __repr__(self) -> str:
        arguments = [argument for argument in fields(self) if argument.init and argument.repr]
        arguments.sort(key=lambda argument: argument.kw_only is True)  # the family's own come first
        shown = []
        for argument in arguments:
            # Compared as text, since == on an array or a table gives no truth value.
            text = spelled(getattr(self, argument.name))
            if argument.default is MISSING or text != repr(argument.default):
                shown.append(f"{argument.name}={text}")
        return f"{type(self).__name__}({', '.join(shown)})"

    def sum_tail(self, s: ArrayLike) -> Estimate | Array:
        """U₊(s), the mass of the jumps whose coordinates add up to more than s.

        Parameters
        ----------
        s : float or array
            Positive.

        Returns
        -------
        Estimate or ndarray

        Examples
        --------
        >>> from crvdep import Compound
        >>> round(Compound(1).sum_tail(1), 8)
        0.58726338
        """
        s = POSITIVE.array("s", s)
        accuracy = 1000 * self.tolerance + formula_error(self)
        if self.sampled and s.ndim == 0:
            unseen = 1e-6 / max(float(s) ** 2 / (self.d * self.marginal.m2), 1)  # the far tail has no sample
            return average([Estimate(float(tail), unseen) for tail in self._sampled_tails(s)])
        return with_error(np.asarray(self.tail_of_sum(s)), accuracy)

    def companions(self, log_x: Array, group: int, u: Array) -> Array:
        """What the other groups get when `group` has a jump of size x.

        Parameters
        ----------
        log_x : ndarray, shape (n,)
        group : int
        u : ndarray, shape (n, d)
            Uniforms, the only source of randomness.

        Returns
        -------
        ndarray, shape (n, d − 1)
            The logarithms of the other coordinates, in the order of their groups; −∞ is no jump.
        """
        raise NotImplementedError(f"{type(self).__name__} must define companions, to have its jumps drawn")

    def tail_of_sum(self, s: Array) -> Array:
        """U₊, as a family defines it. To evaluate it, call `sum_tail`.

        Parameters
        ----------
        s : ndarray
            Positive sizes.

        Returns
        -------
        ndarray
            In the shape of `s`. Errors count in proportion to s².
        """
        return np.mean(self._sampled_tails(s), axis=0)

    def _sampled_tails(self, s: Array) -> list[Array]:
        least = np.min(s, initial=1e300) / self.d  # a sum above s has a coordinate above s/d
        depth = self.series().depth(float(np.log(least)))
        return [cloud.sum_tail(s) for cloud in replicates(self, _TAIL_POINTS, depth)]

    def cross_moment(self, i: int, j: int) -> float:
        r"""The cross moment :math:`\int v_i v_j\,\rho(dv)`.

        Parameters
        ----------
        i, j : int
            Two different groups.

        Returns
        -------
        float
        """
        # Each cloud is scaled to the known M₂, which cancels much of its noise.
        m2 = self.marginal.m2
        return average([Estimate(2 * m2 * gram[i, j] / (gram[i, i] + gram[j, j])) for gram in self._grams])

    @cached_property
    def _grams(self) -> list[Array]:
        return [cloud.gram() for cloud in replicates(self, _MOMENT_POINTS)]

    @property
    def sampled(self) -> bool:
        """Whether the index comes from sampled jumps. By default it does, unless both formulas are given."""
        return type(self).tail_of_sum is Model.tail_of_sum or type(self).cross_moment is Model.cross_moment

    def spread(self) -> float:
        """M₂ − M₁₁, averaged over pairs. A closed form keeps digits that this difference loses.

        Returns
        -------
        float
        """
        cross = self._mean_cross_moment()
        return Estimate(self.marginal.m2 - cross, cross.error + 4 * EPSILON * self.marginal.m2)

    def _mean_cross_moment(self) -> Estimate:
        """M₁₁, averaged over pairs."""
        cross = [self.cross_moment(*pair) for pair in itertools.combinations(range(self.d), 2)]
        return Estimate(*np.mean([(value, getattr(value, "error", 0)) for value in cross], axis=0))

    def _moment_of_sum(self, p: int, least: float, atol: float) -> float:
        """∫ sᵖ ρ over the jumps whose sum s is above `least`: by parts, from the tail."""
        if atoms := self.mean_jumps():
            means, masses = atoms
            sums = self.d * means
            return float(masses @ np.where(sums > least, sums**p, 0))

        def integrand(log_s: Array) -> Array:
            return np.exp(p * log_s) * self.tail_of_sum(np.exp(log_s))

        edges = np.maximum(math.log(least), np.r_[-np.inf, self.marginal.table.landmarks + math.log(self.d)])
        return p * integrate(integrand, edges, atol=atol) + integrand(edges[:1]).item()

    def mean_jumps(self) -> tuple[Array, Array] | None:
        """The values that the mean coordinate s/d takes, if they are finitely many.

        Returns
        -------
        (ndarray, ndarray) or None
            The values and their masses.
        """
        return None

    def off_diagonal(self, cut: float) -> float | None:
        r"""The cost :math:`\int (\lVert v\rVert^2 - s^2/d)\,\rho(dv)` of moving large jumps to the diagonal.

        Parameters
        ----------
        cut : float
            Only the jumps with sum s > cut count.

        Returns
        -------
        float or None
            None, to have it sampled.
        """
        return None

    def draw_masses(self, t: float, size: int, rng: np.random.Generator) -> Array | None:
        """Exact draws of the masses of a set.

        Parameters
        ----------
        t : float
            aP₀(A).
        size : int
        rng : numpy.random.Generator

        Returns
        -------
        ndarray of shape (size, d), or None
            None, to have the jumps summed.
        """
        return None

    def tie_ratio(self, i: int, j: int) -> Estimate | None:
        """The value of `normalized_correlation`.

        Parameters
        ----------
        i, j : int
            Two different groups.

        Returns
        -------
        Estimate or None
            None, to have it sampled.
        """
        return None

    def latent(self) -> "Latent":
        """What makes the groups independent, for the posteriors.

        By default it is the whole jump, which is sampled. That serves a few groups, or few events.

        Returns
        -------
        Latent
            From `gamma_latent` or `subset_latent`.
        """
        from ..posterior.latent.palm import sampled_latent

        return sampled_latent(self.series())

    def scaled(self, factor: float) -> Self:
        """The model whose jumps are `factor` times as large, up to a constant multiple of ρ.

        By default only the marginal changes, which is right unless a hook holds a size of its own.

        Parameters
        ----------
        factor : float
            Positive.

        Returns
        -------
        Model
        """
        return replace(self, marginal=self.marginal.scaled(factor))

    def series(self) -> JumpSeries:
        """The way to draw jumps.

        Returns
        -------
        JumpSeries
            By default, from `companions`. In place of that, a family may return `directed_series` here.
        """
        return JumpSeries(self.marginal.table, self.d, self.companions)


def checked(model: Model, name: str = "model") -> Model:
    """A model that may be computed with. Every measure, sampler and posterior starts here."""
    instance(name, model, Model, "Compound(2)")
    formula_error(model)
    return model


def replicates(model: Model, size: int, depth: float = 0.0) -> list[Cloud]:
    """Independent clouds of a model's jumps, if it has few enough groups for them to say something."""
    if model.sampled and not SAMPLED_GROUPS.holds(model.d):
        raise ValueError(f"d must be in {SAMPLED_GROUPS} where jumps are sampled, got {model.d}")
    return model.series().replicates(size, depth)


def directed_series(model: Model, directing: Marginal, scores: Callable[[Array], Array]) -> JumpSeries:
    """For `Model.series`, where each jump is one common size times a vector of scores.

    Parameters
    ----------
    model : Model
    directing : Marginal
        The Lévy measure of the common size.
    scores : function
        Turns uniforms of shape (n, d) into the logarithms of the scores, in that shape. Small uniforms
        should give the large scores.

    Returns
    -------
    JumpSeries

    See Also
    --------
    crvdep.GeneralCompound : Independent scores, without a subclass.

    Examples
    --------
    Exponential scores of the jumps of 1/x on (0, 1) make `Compound(1)`:

    >>> from crvdep import MarginalFromDensity, Model, correlation
    >>> directing = MarginalFromDensity(lambda x: 1 / x, support=(0, 1))
    >>> class Scored(Model):
    ...     def series(self):
    ...         return directed_series(self, directing, lambda u: np.log(-np.log(u)))
    >>> round(correlation(Scored()), 2)
    0.5
    """
    moments = {1: model.marginal.m1 / directing.m1, 2: model.marginal.m2 / directing.m2}
    return DirectedSeries(directing.table, model.d, scores=scores, moments=moments)
