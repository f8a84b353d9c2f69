"""The same dependence, on the scale of the reader's data."""

from dataclasses import replace

from ..core.arguments import POSITIVE
from ..measures.index import wid
from ..models.base import TOTAL_MASSES, Model, checked

_INDEX_SLACK = 1e-9  # rounding, beyond the errors of two indices that should be equal
_VARIANCE_SLACK = 1e-6  # relative: the moments of a user's marginal come from quadrature


def _require_only_scale_changed(model: Model, rescaled: Model, sd: float) -> None:
    """A user's model may keep sizes of its own, which the inherited `scaled` does not know of."""
    old = wid(model, definition="published")
    new = wid(rescaled, definition="published")
    index_moved = abs(new - old) > 2 * (old.error + new.error) + _INDEX_SLACK
    variance_miss = abs(rescaled.a * rescaled.marginal.m2 / sd**2 - 1)
    if index_moved or variance_miss > _VARIANCE_SLACK:
        raise ValueError(
            f"{type(model).__name__} must define scaled, to multiply its jumps by a factor: as it stands, "
            f"the index goes from {old:.6f} to {new:.6f}, and the variance is missed by {variance_miss:.1%}"
        )


def match_moments(model: Model, *, mean: float, sd: float) -> Model:
    r"""The same family and index, with this prior mean and standard deviation of a group's total mass.

    They are :math:`a m_1` and :math:`\sqrt{a M_2}`, with the moments of the marginal. So multiplying every
    jump by one number, and choosing `a`, matches both. Use it to compare families on their dependence alone.

    Parameters
    ----------
    model : Model
    mean, sd : float
        Both positive.

    Returns
    -------
    Model

    Raises
    ------
    ValueError
        If `a` or the marginal's rate would leave its range, or if scaling a model of your own changes its
        index; see `Model.scaled`.

    See Also
    --------
    calibrate : Sets the index, which this keeps.

    Examples
    --------
    >>> from crvdep import Hierarchical, match_moments
    >>> match_moments(Hierarchical(2), mean=3, sd=1.5)
    Hierarchical(alpha=2.0, rate=2.0, a=6.0)
    """
    mean = POSITIVE.real("mean", mean)
    sd = POSITIVE.real("sd", sd)
    marginal = checked(model).marginal
    try:
        factor = POSITIVE.real("the factor", sd / mean * sd * marginal.m1 / marginal.m2)
        rescaled = model.scaled(factor)
        a = TOTAL_MASSES.real("a", mean / rescaled.marginal.m1)
        rescaled = replace(rescaled, a=a)
    except ValueError as error:
        raise ValueError(
            f"mean = {mean:g} and sd = {sd:g} are out of reach for {model}: {error}. Another unit may help"
        ) from error
    if not model._tested:
        _require_only_scale_changed(model, rescaled, sd)
    return rescaled
