"""The Wasserstein index of dependence."""

from functools import lru_cache

from ..core.arguments import one_of
from ..core.estimate import EPSILON, Estimate, clamp, root
from ..marginals.table import Table
from ..models.additive import Independent
from ..models.base import Model, checked
from .levy_cost import cost

DEFINITIONS = ("talk", "published")


@lru_cache(maxsize=32)
def _greatest_costs(table: Table) -> dict[int, Estimate]:
    """The cost at independence for each d so far. A user's marginal need not be hashable; its table is."""
    return {}


def wid(model: Model, *, definition: str = "talk") -> Estimate:
    r"""The Wasserstein index of dependence: 0 for independence, 1 for exchangeability.

    .. math::

        q = \frac{W_*(\rho, \rho^{\mathrm{ex}})}{W_*(\rho^{\mathrm{ind}}, \rho^{\mathrm{ex}})}

    The talk's WID is :math:`1 - q`, and the index I of the authors' published figures is :math:`1 - q^2`.
    Neither depends on a, on the scale of the jumps, or on how the measures are transformed.

    Parameters
    ----------
    model : Model
    definition : {"talk", "published"}
        WID or I.

    Returns
    -------
    Estimate
        In [0, 1].

    Raises
    ------
    AccuracyError
        If the model's jumps are sampled, and are too noisy.

    See Also
    --------
    calibrate : The model that has a given index.
    levy_distance : The numerator of q.

    References
    ----------
    Catalano, Lavenant, Lijoi and Prünster (2021). A Wasserstein index of dependence for random measures.
    arXiv:2109.06646.

    Examples
    --------
    >>> from crvdep import Compound, wid
    >>> round(wid(Compound(1)), 6), round(wid(Compound(1), definition="published"), 6)
    (0.322038, 0.540368)
    """
    one_of("definition", definition, DEFINITIONS)
    return index_from(cost(checked(model)), model, definition)


def _cost_at_independence(model: Model) -> Estimate:
    known = _greatest_costs(model.marginal.table)
    if model.d not in known:
        known[model.d] = cost(Independent(d=model.d, marginal=model.marginal))
    return known[model.d]


def index_from(own: Estimate, model: Model, definition: str) -> Estimate:
    """The index of a model whose W*² is `own`."""
    greatest = _cost_at_independence(model)
    q_squared = own / greatest
    error = (own.error + q_squared * greatest.error) / (greatest - greatest.error)
    ratio = Estimate(q_squared, error)
    if definition == "talk":
        ratio = root(ratio)
    rounding = EPSILON if ratio > 0 else 0.0
    return clamp(Estimate(1 - ratio.unclamped, ratio.error + rounding), 0, 1, "the index")
